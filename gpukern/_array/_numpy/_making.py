"""NumPy's functions that make an array like another, or write into one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _creation, _views
from gpukern._array._numpy._table import Lacking, as_array, as_dtype, as_numbers, implements
from gpukern._array._ufuncs import copy_where
from gpukern._core import DeviceArray


def _require_c_order(order: str | None) -> None:
    if order not in ("C", "K", "A", None):
        raise Lacking("new device arrays are in C order")


def _implement_like(function: Callable[..., Any], make: Callable[..., DeviceArray]) -> None:
    @implements(function)
    def like(
        a: Any,
        dtype: DTypeLike | None = None,
        order: str | None = "K",
        subok: bool = True,
        shape: Any = None,
    ) -> DeviceArray:
        _require_c_order(order)
        return make(a, as_dtype(dtype), shape=shape)


def _implement_new(function: Callable[..., Any], make: Callable[..., DeviceArray]) -> None:
    """NumPy asks for these when a device array is its `like=`."""

    @implements(function)
    def new(
        shape: Any, dtype: DTypeLike | None = None, order: str | None = "C", *, device: Any = None
    ) -> DeviceArray:
        _require_c_order(order)
        return make(shape, as_dtype(dtype), device=device)


_implement_like(np.empty_like, _creation.empty_like)
_implement_like(np.zeros_like, _creation.zeros_like)
_implement_like(np.ones_like, _creation.ones_like)
_implement_new(np.empty, _core.empty)
_implement_new(np.zeros, _creation.zeros)
_implement_new(np.ones, _creation.ones)


@implements(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
) -> DeviceArray:
    _require_c_order(order)
    return _creation.full_like(a, fill_value, as_dtype(dtype), shape=shape)


@implements(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: DTypeLike | None = None) -> DeviceArray:
    array = as_array(a)
    return array if dtype is None else astype(array, dtype, copy=False)


@implements(np.array)
def array(object: Any, dtype: DTypeLike | None = None) -> DeviceArray:
    return copy(asarray(object, dtype))


@implements(np.copy)
def copy(a: DeviceArray, order: str | None = "K", subok: bool = False) -> DeviceArray:
    """An array, also of an element."""
    _require_c_order(order)
    result = _creation.empty_like(a)
    result[...] = a
    return result


@implements(np.astype)
def astype(x: DeviceArray, dtype: DTypeLike, /, *, copy: bool = True) -> DeviceArray:
    return x.astype(np.dtype(as_dtype(dtype)), copy=copy)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, DeviceArray):
        raise Lacking("dst is on the host")
    if np.isscalar(src):
        value = np.empty((), dst.dtype)
        np.copyto(value, src, casting)
        src = value
    source = as_array(src)
    if not np.can_cast(source.dtype, dst.dtype, casting):
        raise TypeError(f"cannot cast {source.dtype} to {dst.dtype} by the rule {casting!r}")
    if where is True:
        dst[...] = source
        return
    mask = as_numbers(where)
    if mask.dtype != bool:
        raise Lacking("where is not of bools")
    copy_where(mask, as_numbers(source), dst)


@implements(np.fill_diagonal)
def fill_diagonal(a: DeviceArray, val: Any) -> None:
    if a.ndim != 2 or np.shape(val) not in ((), (min(a.shape),)):
        raise Lacking("the values would be repeated, or the array is no matrix")
    _views.diagonal(a)[...] = val
