"""Random numbers, all from the Philox generator of gk.random. They differ from those of cuRAND."""

import functools
import math
import operator
import random
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern._compile import KERNELS
from gpukern.pycuda import _errors
from gpukern.pycuda._array import GPUArray, require_array
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda.driver import get_version as get_curand_version
from gpukern.pycuda.gpuarray import to_gpu

__all__ = [
    "MRG32k3aRandomNumberGenerator",
    "XORWOWRandomNumberGenerator",
    "get_curand_version",
    "rand",
    "seed_getter_uniform",
    "seed_getter_unique",
]

_UNSUPPORTED = """
    Sobol32RandomNumberGenerator Sobol64RandomNumberGenerator ScrambledSobol32RandomNumberGenerator
    ScrambledSobol64RandomNumberGenerator direction_vector_set generate_direction_vectors
    generate_scramble_constants32 generate_scramble_constants64"""
globals().update((x, _errors.placeholder("quasi-random numbers", x)) for x in _UNSUPPORTED.split())

_FLOATS = ("float32", "float64")
_WORDS = (*_FLOATS, "int32", "uint32")
_GENERATORS = 1024
_SEED, _SEQUENCE, _POSITION = range(3)  # the members of a Generator in kernels/pycuda/random.cu


def _require_dtype(dtype: DTypeLike, names: tuple[str, ...], what: str) -> None:
    if np.dtype(dtype) not in names:
        raise NotImplementedError(f"{what} gives {', '.join(names)}, not {np.dtype(dtype)}")


def rand(shape: Any, dtype: DTypeLike = np.float32, stream: Stream | None = None) -> GPUArray:
    """Uniform floats in [0, 1), or integers of 32 random bits. `numpy.random.seed` seeds it."""
    _require_dtype(dtype, _WORDS, "rand()")
    result, queue = GPUArray(shape, dtype), native_stream(stream)
    generator = gk.random.default_rng(int(np.random.randint(2**64, dtype=np.uint64)))
    if result.dtype.kind == "f":
        generator.random(dtype=dtype, out=result._flat(), stream=queue)
    else:
        bits = generator.integers(2**32, size=result.size, dtype=np.uint32, stream=queue)
        result._flat(bits.dtype).set(bits, stream=queue)
    return result


def seed_getter_uniform(n: int) -> GPUArray:
    """One seed from Python's `random`, `n` times."""
    return to_gpu(np.full(n, random.getrandbits(31), np.int32))


def seed_getter_unique(n: int) -> GPUArray:
    """`n` seeds from `numpy.random`."""
    return to_gpu(np.random.randint(2**31 - 1, size=n, dtype=np.int32))


@functools.cache
def _kernel(distribution: str, dtype: np.dtype[Any]) -> gk.Kernel:
    params = {"T": dtype, "DISTRIBUTION": distribution, "GENERATORS": _GENERATORS}
    return gk.Module.load(KERNELS / "pycuda" / "random.cu", params)["fill_randomly"]


def _count(i: int) -> int:
    if not 0 <= (count := operator.index(i)) < 2**64:
        raise OverflowError(f"a count to skip must be from 0 to 2^64 - 1, not {count}")
    return count


class _PseudoRandomNumberGeneratorBase:
    """Fills arrays from 1,024 generators in turn, alike on every device.

    `seed_getter(n)` gives their seeds as a GPUArray of int32. Each starts `offset` values in.
    """

    block_count, generators_per_block = 1, _GENERATORS
    _sequence_step = 1

    def __init__(
        self, seed_getter: Callable[[int], GPUArray] | None = None, offset: int = 0
    ) -> None:
        seeds = (seed_getter or seed_getter_unique)(_GENERATORS)
        if not isinstance(seeds, GPUArray) or seeds.dtype != np.int32 or seeds.size != _GENERATORS:
            raise TypeError(f"seed_getter must give a GPUArray of {_GENERATORS} int32")
        table = np.zeros((_GENERATORS, 3), np.uint64)
        table[:, _SEED], table[:, _SEQUENCE] = seeds.get().ravel().view("u4"), range(_GENERATORS)
        self._generators = gk.asarray(table)
        self._shared = {_SEQUENCE: 0, _POSITION: _count(offset)}  # added to every generator's
        self._lock = threading.Lock()

    @property
    def state(self) -> NoReturn:
        """There are no states of cuRAND's to pass to a kernel."""
        _errors.refuse("cuRAND's states (call curand_init in a kernel instead)", "`state`")

    def _advance(self, member: int, count: int) -> int:
        with self._lock:
            before = self._shared[member]
            self._shared[member] = (before + count) % 2**64
        return before

    def _advance_each(self, member: int, counts: GPUArray, step: int, stream: Any) -> None:
        if require_array(counts).dtype.kind not in "iu" or counts.size != _GENERATORS:
            raise TypeError(f"the counts to skip must be a GPUArray of {_GENERATORS} integers")
        with native_stream(stream) or self._generators.device:
            self._generators[:, member] += counts._flat().astype(np.uint64) * np.uint64(step)

    def _fill(
        self, data: GPUArray, distribution: str, stream: Any, first: float = 0, second: float = 0
    ) -> None:
        values, queue = data._flat(), native_stream(stream)
        position = self._advance(_POSITION, -(-data.size // _GENERATORS))
        where = self._generators, self._shared[_SEQUENCE], position
        arguments = values, data.size, *where, float(first), float(second)
        _kernel(distribution, data.dtype)(
            *arguments, size=data.size, grid_stride=True, stream=queue
        )

    def fill_uniform(self, data: GPUArray, stream: Stream | None = None) -> None:
        """Floats in (0, 1], or integers of 32 random bits."""
        _require_dtype(require_array(data).dtype, _WORDS, "fill_uniform()")
        self._fill(data, "Uniform", stream)

    def fill_normal(self, data: GPUArray, stream: Stream | None = None) -> None:
        """With mean 0 and standard deviation 1."""
        _require_dtype(require_array(data).dtype, _FLOATS, "fill_normal()")
        self._fill(data, "Normal", stream)

    def fill_log_normal(
        self, data: GPUArray, mean: float, stddev: float, stream: Stream | None = None
    ) -> None:
        """`mean` and `stddev` are those of the logarithm."""
        _require_dtype(require_array(data).dtype, _FLOATS, "fill_log_normal()")
        self._fill(data, "LogNormal", stream, mean, stddev)

    def fill_poisson(
        self, data: GPUArray, lambda_value: float | None = None, stream: Stream | None = None
    ) -> None:
        """Without `lambda_value`, each element is its own mean. An invalid one gives NaN."""
        _require_dtype(require_array(data).dtype, (*_FLOATS, "uint32"), "fill_poisson()")
        if lambda_value is None:
            self._fill(data, "PoissonInPlace", stream)
        elif 0 <= lambda_value < math.inf:
            self._fill(data, "Poisson", stream, lambda_value)
        else:
            raise ValueError(f"lambda_value must be finite and not negative, not {lambda_value}")

    def gen_uniform(self, shape: Any, dtype: DTypeLike, stream: Stream | None = None) -> GPUArray:
        """As `fill_uniform`, in a new array."""
        self.fill_uniform(result := GPUArray(shape, dtype), stream)
        return result

    def gen_normal(self, shape: Any, dtype: DTypeLike, stream: Stream | None = None) -> GPUArray:
        """As `fill_normal`, in a new array."""
        self.fill_normal(result := GPUArray(shape, dtype), stream)
        return result

    def gen_log_normal(
        self, shape: Any, dtype: DTypeLike, mean: float, stddev: float, stream: Stream | None = None
    ) -> GPUArray:
        """As `fill_log_normal`, in a new array."""
        self.fill_log_normal(result := GPUArray(shape, dtype), mean, stddev, stream)
        return result

    def gen_poisson(
        self, shape: Any, dtype: DTypeLike, lambda_value: float, stream: Stream | None = None
    ) -> GPUArray:
        """As `fill_poisson`, in a new array."""
        self.fill_poisson(result := GPUArray(shape, dtype), float(lambda_value), stream)
        return result

    def call_skip_ahead(self, i: int, stream: Stream | None = None) -> None:
        """Every generator skips `i` values."""
        self._advance(_POSITION, _count(i))

    def call_skip_ahead_array(self, i: GPUArray, stream: Stream | None = None) -> None:
        """Each generator skips its own number of values."""
        self._advance_each(_POSITION, i, 1, stream)

    def call_skip_ahead_sequence(self, i: int, stream: Stream | None = None) -> None:
        """Every generator moves on by `i` sequences."""
        self._advance(_SEQUENCE, _count(i) * self._sequence_step)

    def call_skip_ahead_sequence_array(self, i: GPUArray, stream: Stream | None = None) -> None:
        """Each generator moves on by its own number of sequences."""
        self._advance_each(_SEQUENCE, i, self._sequence_step, stream)


class XORWOWRandomNumberGenerator(_PseudoRandomNumberGeneratorBase):
    """Pseudo-random numbers. Generator k starts at sequence k of its seed."""


class MRG32k3aRandomNumberGenerator(_PseudoRandomNumberGeneratorBase):
    """Pseudo-random numbers. Generator k starts at subsequence k of its seed's first sequence."""

    # In subsequences. It is odd, so that no two counts lead to the same one.
    _sequence_step = 2**32 + 1

    def call_skip_ahead_subsequence(self, i: int, stream: Stream | None = None) -> None:
        """Every generator moves on by `i` subsequences."""
        self._advance(_SEQUENCE, _count(i))

    def call_skip_ahead_subsequence_array(self, i: GPUArray, stream: Stream | None = None) -> None:
        """Each generator moves on by its own number of subsequences."""
        self._advance_each(_SEQUENCE, i, 1, stream)
