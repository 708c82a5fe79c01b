"""Choosing the instance of our own kernels that an operation needs. The C core caches them."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compiler import Unit
from gpukern._core import Device, Kernel
from gpukern._includes import read_source
from gpukern._libraries import KERNELS
from gpukern._program import Program
from gpukern._template import C_TYPES, expand

DType = np.dtype[Any]

_VECTOR_BYTES = 16  # the widest load
# Chunks that a thread loads at once; twice as many for a single operand. On an H200, the max of
# 2^28 float32 takes 247, 242, 240 and 241 us with 1, 2, 4 and 8.
_UNROLL = 2


class Reduction(NamedTuple):
    map: str  # in kernels/maps.cuh
    fold: str  # in kernels/folds.cuh
    result: DType


@functools.cache
def _program(file: str, *options: str) -> Program:
    path = KERNELS / file
    return Program(Unit(expand(read_source(path), None), str(path), options))


def _instance(
    program: Program, device: Device, expression: str, name: str, *, typed: bool = False
) -> Kernel:
    build = program.instantiate(expression, device, typed=typed)
    return program.make_kernel(build, str(build.compiled.instance), f"gk.{name}")


def _stored(dtype: DType | None) -> str:
    if dtype is None:
        return "gk::Absent"
    return "gk::Half" if dtype == np.float16 else C_TYPES[dtype.name]


def _computed(dtype: DType) -> str:
    return "float" if dtype == np.float16 else C_TYPES[dtype.name]


def _accumulator(dtype: DType) -> str:
    """Integers are unsigned, which wraps as NumPy's do, and is defined to."""
    return {"f": "double", "c": "gk::complex<double>"}.get(dtype.kind, "uint64_t")


def _inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def _modulus(dtype: DType) -> DType:
    return np.finfo(_inexact(dtype)).dtype


def _ratio(dtype: DType) -> DType:
    """An error over its tolerance soon exceeds float16."""
    return np.promote_types(_modulus(dtype), np.float32)


def _extreme(operation: str, dtype: DType) -> Reduction:
    if dtype.kind == "c":
        raise TypeError(
            f"complex numbers have no order, so {operation}() cannot take {dtype}. Use "
            f"gk.{operation}(x.real) for the real parts, or gk.max_error(x) for the largest modulus"
        )
    value, largest = _computed(dtype), str(operation.endswith("max")).lower()
    fold, result = "Extreme", dtype
    if operation.startswith("arg"):
        fold, result = "ExtremeIndex", np.dtype(np.int64)
    elif operation.startswith("nan") and dtype.kind == "f":
        fold = "ExtremeNumber"
    return Reduction(f"As<{value}>", f"{fold}<{value}, {largest}>", result)


def _reduction(operation: str, dtypes: Sequence[DType | None]) -> Reduction:
    # The tolerances of an error norm do not decide its dtype.
    dtype = np.result_type(*(dtype for dtype in dtypes[:3] if dtype is not None))
    total = _accumulator(dtype)
    match operation:
        case "sum" | "prod":
            fold = "Sum" if operation == "sum" else "Product"
            return Reduction(f"As<{total}>", f"{fold}<{total}>", np.zeros(0, dtype).sum().dtype)
        case "mean":
            total = _accumulator(_inexact(dtype))
            return Reduction(f"As<{total}>", f"Mean<{total}>", _inexact(dtype))
        case "any" | "all":
            largest = str(operation == "any").lower()
            return Reduction("As<bool>", f"Extreme<bool, {largest}>", np.dtype(bool))
        case "dot" | "vdot":
            conjugate = str(operation == "vdot").lower()
            return Reduction(f"Times<{total}, {conjugate}>", f"Sum<{total}>", dtype)
        case "norm_1":
            return Reduction("Modulus", "Sum<double>", _modulus(dtype))
        case "norm_2":
            value = _computed(_inexact(dtype))
            return Reduction(f"As<{value}>", "RootOfSquares<false>", _modulus(dtype))
        case "norm_inf":
            return Reduction("Modulus", "Peak<double>", _modulus(dtype))
        case "max_error":
            distance = {"f": _computed(dtype), "c": "double"}.get(dtype.kind, "uint64_t")
            return Reduction(f"Distance<{_computed(dtype)}>", f"Peak<{distance}>", _modulus(dtype))
        case "error_rms":
            return Reduction("ErrorRatio<false>", "RootOfSquares<true>", _ratio(dtype))
        case "error_max":
            return Reduction("ErrorRatio<true>", "Peak<double>", _ratio(dtype))
    return _extreme(operation, dtype)


def build_kernel(
    device: Device, operation: str, rank: int, dense: bool, names: Sequence[str | None]
) -> tuple[Kernel, DType | None, int]:
    """The kernel, its result's dtype, and the elements that make one turn of a thread's loop."""
    if "struct" in names:
        raise TypeError("a structured array cannot be reduced; select a field, as in x['name']")
    dtypes = [None if name is None else np.dtype(name) for name in names]
    if operation == "copy":
        expression = f"gk::copy<{rank}, {', '.join(map(_stored, dtypes))}>"
        return _instance(_program("copy.cu"), device, expression, operation), None, 1

    reduction = _reduction(operation, dtypes)
    sizes = [dtype.itemsize for dtype in dtypes if dtype is not None]
    width, unroll = _VECTOR_BYTES // max(sizes), _UNROLL if len(sizes) > 1 else 2 * _UNROLL
    # A strided chunk is several loads already. Unrolling changes no order of operations.
    used_unroll = unroll if dense else max(1, 2 * unroll // max(width, 2))
    operands = list(map(_stored, dtypes))
    if operation.startswith("arg") and len(operands) == 2:
        operands[1] = "gk::FlatIndex"
    arguments = [
        *(f"gk::{reduction.map}", f"gk::{reduction.fold}", _stored(reduction.result)),
        *(str(value).lower() for value in (rank, dense, width, used_unroll)),
        *(f"gk::Operand<{i}, {operand}>" for i, operand in enumerate(operands)),
    ]
    expression = f"gk::reduce<{', '.join(arguments)}>"
    kernel = _instance(_program("reduce.cu"), device, expression, operation)
    return kernel, reduction.result, width * unroll


@functools.cache
def typed_kernel(device: Device, file: str, name: str, dtype: DType) -> Kernel:
    """A kernel template of one type, from a file in `kernels`."""
    return _instance(_program(file), device, f"{name}<{_stored(dtype)}>", name, typed=True)


@functools.cache
def sequence_kernel(device: Device, dtype: DType, value: DType, floor: bool) -> Kernel:
    """Fills an array of `dtype` with evenly spaced numbers that are computed as `value`."""
    expression = f"gk::sequence<{_stored(dtype)}, {_computed(value)}, {str(floor).lower()}>"
    program = _program("sequence.cu", "--fmad=false")
    return _instance(program, device, expression, "sequence", typed=True)
