"""NumPy's reductions and running totals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _composites, _functions
from gpukern._array._numpy._table import (
    Axes,
    Lacking,
    as_dtype,
    as_numbers,
    as_output,
    implements,
)
from gpukern._core import DeviceArray


def _implement_reduction(ours: Callable[..., Any], *functions: Callable[..., Any]) -> None:
    @implements(*functions, or_traced=True)
    def reduction(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
        return ours(as_numbers(a), axis, out=as_output(out), keepdims=keepdims)


def _implement_accumulation(ours: Callable[..., Any], function: Callable[..., Any]) -> None:
    @implements(function, or_traced=True)
    def accumulation(
        a: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
    ) -> Any:
        array, dtype = as_numbers(a), as_dtype(dtype)
        return ours(array, axis, dtype=dtype, out=as_output(out), keepdims=keepdims)


def _implement_scan(ours: Callable[..., Any], function: Callable[..., Any]) -> None:
    @implements(function)
    def scan(
        a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        return ours(as_numbers(a), axis, dtype=as_dtype(dtype), out=as_output(out))


def _implement_spread(ours: Callable[..., Any], function: Callable[..., Any]) -> None:
    @implements(function, or_traced=True)
    def spread(
        a: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Any:
        array = as_numbers(a)
        if (wanted := as_dtype(dtype)) is not None:
            if wanted.kind != "f" or not np.can_cast(array.dtype, wanted):
                raise Lacking(f"it cannot compute with {array.dtype} as {wanted}")
            array = array.astype(wanted, copy=False)
        return ours(array, axis, out=as_output(out), ddof=ddof, keepdims=keepdims)


def _skipping_nan(ours: Callable[..., Any], identity: int) -> Callable[..., Any]:
    def skipping(array: DeviceArray, axis: Axes, **options: Any) -> Any:
        if array.dtype.kind in "fc":
            array = _functions.where(_functions.isnan(array), identity, array)
        return ours(array, axis, **options)

    return skipping


_implement_reduction(_core.max, np.max, np.amax)
_implement_reduction(_core.min, np.min, np.amin)
_implement_reduction(_core.nanmax, np.nanmax)
_implement_reduction(_core.nanmin, np.nanmin)
_implement_reduction(_core.argmax, np.argmax)
_implement_reduction(_core.argmin, np.argmin)
_implement_reduction(_core.any, np.any)
_implement_reduction(_core.all, np.all)
_implement_accumulation(_core.sum, np.sum)
_implement_accumulation(_core.prod, np.prod)
_implement_accumulation(_core.mean, np.mean)
_implement_accumulation(_skipping_nan(_core.sum, 0), np.nansum)
_implement_accumulation(_skipping_nan(_core.prod, 1), np.nanprod)
_implement_scan(_core.cumsum, np.cumsum)
_implement_scan(_core.cumprod, np.cumprod)
_implement_spread(_composites.std, np.std)
_implement_spread(_composites.var, np.var)


@implements(np.ptp)
def ptp(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    array = as_numbers(a)
    return np.subtract(array.max(axis, keepdims=keepdims), array.min(axis, keepdims=keepdims))


@implements(np.count_nonzero)
def count_nonzero(a: DeviceArray, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return as_numbers(a).astype(bool, copy=False).sum(axis, keepdims=keepdims)


@implements(np.trace)
def trace(
    a: Any,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    return _composites.trace(as_numbers(a), offset, axis1, axis2, as_dtype(dtype), as_output(out))


@implements(np.linalg.norm, or_traced=True)
def norm(x: DeviceArray, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    axes = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if (ord is None and axis is None) or (axes == 2 and ord in (None, "fro")):
        return _core.norm(as_numbers(x), None, axis, keepdims=keepdims)
    if axes == 1 and ord in (None, 1, 2, math.inf):
        return _core.norm(as_numbers(x), ord, axis, keepdims=keepdims)
    raise Lacking("the device lacks this norm")
