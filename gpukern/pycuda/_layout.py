"""Shapes, strides and dtypes as PyCUDA has them, for the native arrays behind GPUArrays."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import gpukern as gk

Extents = tuple[int, ...]


class Flags(NamedTuple):
    """An array's contiguity. `forc` is either kind."""

    c_contiguous: bool
    f_contiguous: bool
    forc: bool


def packed_strides(shape: Extents, itemsize: int, axes: Sequence[int]) -> Extents:
    """Strides without gaps. `axes` runs from the slowest to the fastest."""
    strides = [0] * len(shape)
    for axis in reversed(axes):
        strides[axis] = itemsize
        itemsize *= shape[axis] or 1
    return tuple(strides)


def bytes_spanned(shape: Extents, strides: Extents, itemsize: int) -> int:
    if len(strides) != len(shape):
        raise ValueError(f"shape {shape} does not go with strides {strides}")
    return 0 if 0 in shape else sum(map(operator.mul, strides, shape)) - sum(strides) + itemsize


def axes_in_order(order: str, rank: int) -> range:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return range(rank) if order == "C" else range(rank)[::-1]


def axes_of(array: Any) -> Sequence[int]:
    """An array's axes, from the slowest in memory to the fastest."""
    if array.ndim < 2 or (flags := array.flags).c_contiguous:
        return range(array.ndim)
    if flags.f_contiguous:
        return range(array.ndim)[::-1]
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def with_axes(array: gk.DeviceArray, axes: Sequence[int]) -> gk.DeviceArray:
    return array if axes == range(array.ndim) else gk.transpose(array, axes)


@functools.lru_cache(maxsize=256)
def _is_native(dtype: np.dtype[Any]) -> bool:
    try:
        gk.empty(0, dtype)
    except TypeError:
        return False
    return True


def stored_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A dtype that native arrays lack, such as a string's, is stored as bytes that recall it."""
    if _is_native(dtype):
        return dtype
    if dtype.hasobject:
        raise TypeError("a GPUArray cannot hold Python objects")
    return np.dtype([("bytes", np.uint8, (dtype.itemsize,))], metadata={"stands for": dtype})
