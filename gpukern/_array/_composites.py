"""NumPy's functions that are a few of our ufuncs and reductions in a row."""

import functools
import math
import warnings
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _functions
from gpukern._array._generated import Reduction
from gpukern._array._views import as_numpy_gives, device_array, diagonal
from gpukern._core import DeviceArray, Stream

Axes = int | tuple[int, ...] | None


def angle(z: Any, deg: bool = False, *, stream: Stream | None = None) -> DeviceArray:
    """The argument of each complex number, in radians from -pi to pi, or in degrees."""
    array = device_array("angle", z)
    imag = array.imag if array.dtype.kind == "c" else 0
    result: DeviceArray = _functions.arctan2(imag, array.real, stream=stream)
    if deg:
        _functions.rad2deg(result, out=result, stream=stream)
    return result


def trace(
    x: Any,
    offset: SupportsIndex = 0,
    axis1: SupportsIndex = 0,
    axis2: SupportsIndex = 1,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    stream: Stream | None = None,
) -> Any:
    """The sum along a diagonal: a NumPy scalar for a matrix, or else a device array."""
    elements = diagonal(device_array("trace", x), offset, axis1, axis2)
    axis = None if elements.ndim == 1 else -1
    return _core.sum(elements, axis, dtype=dtype, out=out, stream=stream)


@functools.cache
def _squared_deviations() -> Reduction:
    return Reduction(
        "T x, M mean", map="gk::norm(M(x) - mean)", reduce="a + b", identity="0", name="gk.var"
    )


def _spread(
    name: str, x: Any, axis: Axes, out: Any, ddof: float, keepdims: bool, stream: Stream | None
) -> Any:
    """Two passes in float64, since a sum of squares minus a squared sum cancels."""
    array = device_array(name, x)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name}() needs numbers, not {array.dtype}")
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    freedom = max(math.prod(array.shape[d] for d in axes) - ddof, 0)
    dtype = np.finfo(array.dtype).dtype if array.dtype.kind in "fc" else np.dtype(float)
    wide = np.result_type(array.dtype, float)
    mean = _core.mean(array, axis, dtype=wide, keepdims=True, stream=stream)
    total = _squared_deviations()(array, mean, axis=axis, keepdims=True, stream=stream)
    if not keepdims:
        total = total[(*(0 if d in axes else slice(None) for d in range(array.ndim)), ...)]
    result = (
        _core.empty(total.shape, dtype, device=array.device, stream=stream)
        if out is None
        else device_array(name, out)
    )
    if (result.shape, result.dtype) != (total.shape, dtype):
        raise (TypeError if result.shape == total.shape else ValueError)(
            f"{name}() gives {dtype} of shape {total.shape}, but out is {result.dtype} of shape "
            f"{result.shape}"
        )
    if not freedom:
        warnings.warn(f"{name}() has no degrees of freedom", RuntimeWarning, stacklevel=3)
    _functions.divide(total, freedom, out=total if name == "std" else result, stream=stream)
    if name == "std":
        _functions.sqrt(total, out=result, stream=stream)
    if out is not None or keepdims:
        return result
    with stream or result.device:
        return result.get()[()] if axis is None else as_numpy_gives(result)


def var(
    x: Any,
    axis: Axes = None,
    *,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> Any:
    """The variance: the sum of `abs(x - mean) ** 2`, divided by the count less `ddof`.

    Returns a NumPy scalar or, with `axis`, `out` or `keepdims`, a device array.
    """
    return _spread("var", x, axis, out, ddof, keepdims, stream)


def std(
    x: Any,
    axis: Axes = None,
    *,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> Any:
    """The standard deviation: the square root of what `var` gives."""
    return _spread("std", x, axis, out, ddof, keepdims, stream)
