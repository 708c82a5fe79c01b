"""NumPy's functions that work element by element, or on neighbours, but are no ufuncs."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpukern._array import _assembly, _composites, _functions
from gpukern._array._numpy._table import (
    Lacking,
    as_numbers,
    as_operand,
    as_output,
    implements,
)
from gpukern._core import DeviceArray

_MAX_EXACT_POWER = 22  # of ten, in float64


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ValueError("clip() got a bound under both of its names")
    bounds = (a_min if min is None else min, a_max if max is None else max)
    low, high = (None if bound is None else as_operand(bound) for bound in bounds)
    return _functions.clip(as_numbers(a), low, high, as_output(out))


def _rounded(array: DeviceArray, decimals: int) -> Any:
    """With the steps, and so the rounding errors, of NumPy's."""
    scale = float(10 ** abs(decimals))
    if decimals == 0:
        return _functions.rint(array)
    if array.dtype.kind == "c":
        result = array.copy()
        result.real, result.imag = _rounded(array.real, decimals), _rounded(array.imag, decimals)
        return result
    if decimals > 0:
        return _functions.rint(array * scale) / scale
    return (_functions.rint(array / scale) * scale).astype(array.dtype, copy=False)


@implements(np.round, np.around)
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    array, decimals, out = as_numbers(a), operator.index(decimals), as_output(out)
    if (array.dtype == bool and decimals) or abs(decimals) > _MAX_EXACT_POWER:
        raise Lacking(f"it cannot round {array.dtype} to {decimals} decimals")
    is_whole = array.dtype.kind in "iu" and decimals >= 0
    result = array.copy() if is_whole else _rounded(array, decimals)
    return result if out is None else _functions.positive(result, out=out)


@implements(np.angle)
def angle(z: DeviceArray, deg: bool = False) -> DeviceArray:
    return _composites.angle(as_numbers(z), deg)


@implements(np.iscomplex)
def iscomplex(x: DeviceArray) -> DeviceArray:
    return as_numbers(x).imag != 0


@implements(np.isreal)
def isreal(x: DeviceArray) -> DeviceArray:
    return as_numbers(x).imag == 0


@implements(np.isposinf)
def isposinf(x: Any) -> DeviceArray:
    return as_numbers(x) >= np.inf


@implements(np.isneginf)
def isneginf(x: Any) -> DeviceArray:
    return as_numbers(x) <= -np.inf


@implements(np.nan_to_num)
def nan_to_num(
    x: DeviceArray, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> DeviceArray:
    result = x.copy() if copy else x
    if x.dtype.kind not in "fc":
        return result
    limits = np.finfo(x.dtype)
    highest = limits.max if posinf is None else posinf
    lowest = limits.min if neginf is None else neginf
    values = [as_operand(value) for value in (nan, highest, lowest)]
    for part in (result.real, result.imag) if x.dtype.kind == "c" else (result,):
        masks = [_functions.isnan(part), isposinf(part), isneginf(part)]
        for mask, value in zip(masks, values, strict=True):
            _functions.where(mask, value, part, out=part)
    return result


def _cut(array: DeviceArray, axis: int, start: int | None, stop: int | None) -> DeviceArray:
    return array[(slice(None),) * axis + (slice(start, stop),)]


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n == 0:
        return a
    array = as_numbers(a)
    if n < 0 or array.ndim == 0:
        raise ValueError(f"diff() has no order {n} for shape {array.shape}")
    axis = normalize_axis_index(axis, array.ndim)
    if prepend is not None or append is not None:
        layer = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
        parts: list[Any] = [as_numbers(x) for x in (prepend, array, append) if x is not None]
        array = _assembly.concatenate(
            [x if x.ndim else np.broadcast_to(x, layer) for x in parts], axis
        )
    difference = _functions.not_equal if array.dtype == bool else _functions.subtract
    for _ in range(min(n, max(array.shape[axis], 1))):
        array = difference(_cut(array, axis, 1, None), _cut(array, axis, None, -1))
    return array
