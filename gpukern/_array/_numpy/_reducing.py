"""NumPy's reductions, running totals and products of vectors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _composites, _functions, _views
from gpukern._array._numpy._table import (
    Axes,
    Lacking,
    as_dtype,
    as_numbers,
    as_operand,
    as_output,
    implements,
)
from gpukern._core import DeviceArray


def _implement_reduction(ours: Callable[..., Any], *functions: Callable[..., Any]) -> None:
    @implements(*functions)
    def reduction(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
        return ours(as_numbers(a), axis, out=as_output(out), keepdims=keepdims)


def _implement_accumulation(ours: Callable[..., Any], function: Callable[..., Any]) -> None:
    @implements(function)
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
    @implements(function)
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


@implements(np.linalg.norm)
def norm(x: DeviceArray, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    axes = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if (ord is None and axis is None) or (axes == 2 and ord in (None, "fro")):
        return _core.norm(as_numbers(x), None, axis, keepdims=keepdims)
    if axes == 1 and ord in (None, 1, 2, math.inf):
        return _core.norm(as_numbers(x), ord, axis, keepdims=keepdims)
    raise Lacking("the device lacks this norm")


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return _core.vdot(as_numbers(a), as_numbers(b))


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    left, right, out = as_numbers(a), as_numbers(b), as_output(out)
    if left.ndim == 0 or right.ndim == 0:
        return _functions.multiply(left, right, out=out)
    if left.ndim == right.ndim == 1:
        return _core.dot(left, right, out=out)
    if left.ndim > 1 and right.ndim > 1:
        raise Lacking("gpukern has no product of two matrices")
    dtype = np.result_type(left.dtype, right.dtype)
    if dtype == np.float16:  # Its products could overflow where their sum does not.
        return _functions.positive(dot(left.astype(np.float32), right), out=out, dtype=dtype)
    axis = -1 if right.ndim == 1 else -2
    if left.shape[-1] != right.shape[axis]:
        raise ValueError(f"dot(): shapes {left.shape} and {right.shape} are not aligned")
    products = left * right if right.ndim == 1 else left[:, None] * right
    return products.sum(axis, dtype=dtype, out=out)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    left, right = as_numbers(a), as_numbers(b)
    return dot(right, left) if left.ndim == 1 else dot(left, right)


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    left, right = _views.ravel(as_numbers(a)), _views.ravel(as_numbers(b))
    return _functions.multiply(left[:, None], right, out=as_output(out))


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    heights: Any = np.moveaxis(as_numbers(y), axis, -1)  # type: ignore[type-var]
    if x is None:
        if np.ndim(dx):
            raise Lacking("dx is not one number")
        widths = as_operand(dx)
    else:
        places: Any = as_numbers(x)
        if places.ndim not in (1, heights.ndim):
            raise Lacking("x has neither one dimension nor those of y")
        widths = np.diff(places if places.ndim == 1 else np.moveaxis(places, axis, -1))
    areas = widths * (heights[..., 1:] + heights[..., :-1]) / 2.0
    return areas.sum(None if areas.ndim == 1 else -1)
