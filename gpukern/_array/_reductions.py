"""The map, the fold and the result's dtype for each of our own reductions and scans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpukern._array._plans import (
    DType,
    Plan,
    computed_type,
    reduction_builder,
    scan_builder,
    stored_type,
)
from gpukern._compile import Program

_STATE_BYTES = 24  # the largest in kernels/math/folds.cuh
_ACCUMULATIONS = {
    "sum": "Sum",
    "prod": "Product",
    "mean": "Mean",
    "cumsum": "Sum",
    "cumprod": "Product",
}


class _Recipe(NamedTuple):
    map: str  # in kernels/math/maps.cuh
    fold: str  # in kernels/math/folds.cuh
    result: DType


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


def _extreme(operation: str, dtype: DType) -> _Recipe:
    if dtype.kind == "c":
        raise TypeError(
            f"complex numbers have no order, so {operation}() cannot take {dtype}. Use "
            f"gk.{operation}(x.real) for the real parts, or gk.max_error(x) for the largest modulus"
        )
    value, largest = computed_type(dtype), str(operation.endswith("max")).lower()
    fold, result = "Extreme", dtype
    if operation.startswith("arg"):
        fold, result = "ExtremeIndex", np.dtype(np.int64)
    elif operation.startswith("nan") and dtype.kind == "f":
        fold = "ExtremeNumber"
    return _Recipe(f"As<{value}>", f"{fold}<{value}, {largest}>", result)


def _accumulation(operation: str, dtype: DType, wanted: DType | None) -> _Recipe:
    fold = _ACCUMULATIONS[operation]
    natural = _inexact(dtype) if operation == "mean" else np.zeros(0, dtype).sum().dtype
    result = natural if wanted is None else wanted
    if result.kind not in ("c" if dtype.kind == "c" else "fc" if operation == "mean" else "biufc"):
        raise TypeError(f"{operation}() of {dtype} cannot give {result}")
    total = _accumulator(result)
    through = total if np.can_cast(dtype, result) or wanted is None else stored_type(result)
    return _Recipe(f"As<{total}, {through}>", f"{fold}<{total}>", result)


def _recipe(operation: str, dtype: DType) -> _Recipe:
    total = _accumulator(dtype)
    match operation:
        case "any" | "all":
            largest = str(operation == "any").lower()
            return _Recipe("As<bool>", f"Extreme<bool, {largest}>", np.dtype(bool))
        case "dot" | "vdot":
            conjugate = str(operation == "vdot").lower()
            return _Recipe(f"Times<{total}, {conjugate}>", f"Sum<{total}>", dtype)
        case "norm_1":
            return _Recipe("Modulus", "Sum<double>", _modulus(dtype))
        case "norm_2":
            value = computed_type(_inexact(dtype))
            return _Recipe(f"As<{value}>", "RootOfSquares<false>", _modulus(dtype))
        case "norm_inf":
            return _Recipe("Modulus", "Peak<double>", _modulus(dtype))
        case "max_error":
            distance = {"f": computed_type(dtype), "c": "double"}.get(dtype.kind, "uint64_t")
            return _Recipe(
                f"Distance<{computed_type(dtype)}>", f"Peak<{distance}>", _modulus(dtype)
            )
        case "error_rms":
            return _Recipe("ErrorRatio<false>", "RootOfSquares<true>", _ratio(dtype))
        case "error_max":
            return _Recipe("ErrorRatio<true>", "Peak<double>", _ratio(dtype))
    return _extreme(operation, dtype)


def plan(
    program: Program, operation: str, wanted: DType | None, dtypes: Sequence[DType | None]
) -> Plan:
    """`wanted` is the call's dtype=. An operand that was left out has no dtype."""
    if any(dtype is not None and dtype.names for dtype in dtypes):
        raise TypeError("a structured array cannot be reduced; select a field, as in x['name']")
    # The tolerances of an error norm do not decide its dtype.
    dtype = np.result_type(*(dtype for dtype in dtypes[:3] if dtype is not None))
    if operation in _ACCUMULATIONS:
        recipe = _accumulation(operation, dtype, wanted)
    elif wanted is None:
        recipe = _recipe(operation, dtype)
    else:
        raise TypeError(f"{operation}() takes no dtype")
    builder = scan_builder if operation.startswith("cum") else reduction_builder
    build = builder(
        program,
        f"gk.{operation}",
        f"gk::{recipe.map}",
        f"gk::{recipe.fold}",
        list(map(stored_type, dtypes)),
        stored_type(recipe.result),
    )
    return Plan(build, (recipe.result,), _STATE_BYTES)
