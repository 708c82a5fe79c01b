"""Uniform random numbers. cuRAND's generator classes are not supported."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern._compile import KERNELS
from gpukern.pycuda._array import GPUArray
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda._errors import placeholder

_DTYPES = ("float32", "float64", "int32", "uint32")
_UNSUPPORTED = """
    XORWOWRandomNumberGenerator MRG32k3aRandomNumberGenerator Sobol32RandomNumberGenerator
    Sobol64RandomNumberGenerator ScrambledSobol32RandomNumberGenerator direction_vector_set
    ScrambledSobol64RandomNumberGenerator generate_direction_vectors seed_getter_uniform
    seed_getter_unique"""
globals().update((x, placeholder("cuRAND's generator classes", x)) for x in _UNSUPPORTED.split())


@functools.cache
def _kernel(dtype: np.dtype[Any]) -> gk.Kernel:
    return gk.Module.load(KERNELS / "pycuda" / "random.cu", {"T": dtype})["fill_randomly"]


def rand(shape: Any, dtype: DTypeLike = np.float32, stream: Stream | None = None) -> GPUArray:
    """Uniform floats in [0, 1), or integers of 32 random bits. `numpy.random.seed` seeds it."""
    if np.dtype(dtype).name not in _DTYPES:
        raise NotImplementedError(f"rand() gives {', '.join(_DTYPES)}, not {np.dtype(dtype)}")
    result = GPUArray(shape, dtype)
    seed, size = np.random.randint(2**64, dtype=np.uint64), result.size
    _kernel(result.dtype)(
        result._flat(), size, seed, size=size, grid_stride=True, stream=native_stream(stream)
    )
    return result


def get_curand_version() -> None:
    """None, which tells programs that there are no generator classes."""
