"""Page-locked and aligned host arrays."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import gpukern as gk
from gpukern.pycuda._memory import order_of


class HostAllocation:
    """The `base` of a page-locked or aligned array."""

    def __init__(self, array: NDArray[Any], flags: int) -> None:
        self._array, self._flags = array, flags
        # NumPy's own description would turn a struct's padding into fields.
        self.__array_interface__ = {**array.__array_interface__, "descr": array.dtype}

    def get_device_pointer(self) -> int:
        """The address by which kernels reach page-locked memory."""
        return self._array.ctypes.data

    def get_flags(self) -> int:
        """The `host_alloc_flags` that it was made with."""
        return self._flags

    def free(self) -> None:
        """The memory is released with its last array, so that none is left dangling."""


def _array_over(memory: Any, shape: Any, dtype: DTypeLike, order: Any, flags: int) -> NDArray[Any]:
    return np.asarray(HostAllocation(np.ndarray(shape, dtype, memory, order=order), flags))


def _byte_count(shape: Any, dtype: DTypeLike) -> int:
    if np.dtype(dtype).hasobject:
        raise TypeError("an array of Python objects cannot be shared with a device")
    return math.prod(map(operator.index, np.atleast_1d(shape))) * np.dtype(dtype).itemsize


def pagelocked_empty(
    shape: Any, dtype: DTypeLike, order: str = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """A NumPy array in page-locked memory, which asynchronous copies need."""
    memory = gk.pinned_empty(_byte_count(shape, dtype), np.uint8)
    return _array_over(memory, shape, dtype, order, mem_flags)


def aligned_empty(
    shape: Any, dtype: DTypeLike, order: str = "C", alignment: int = 4096
) -> NDArray[Any]:
    """A NumPy array whose address is a multiple of `alignment`."""
    if alignment < 1 or alignment & (alignment - 1):
        raise ValueError(f"the alignment must be a power of two, not {alignment}")
    memory = np.empty(_byte_count(shape, dtype) + alignment, np.uint8)
    return _array_over(memory[-memory.ctypes.data % alignment :], shape, dtype, order, 0)


def _zeroed(array: NDArray[Any]) -> NDArray[Any]:
    array[...] = np.zeros((), array.dtype)
    return array


def pagelocked_zeros(
    shape: Any, dtype: DTypeLike, order: str = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """As `pagelocked_empty`, filled with zeros."""
    return _zeroed(pagelocked_empty(shape, dtype, order, mem_flags))


def pagelocked_empty_like(array: Any, mem_flags: int = 0) -> NDArray[Any]:
    """As `pagelocked_empty`, with the shape, dtype and order of another array."""
    return pagelocked_empty(array.shape, array.dtype, order_of(array), mem_flags)


def pagelocked_zeros_like(array: Any, mem_flags: int = 0) -> NDArray[Any]:
    """As `pagelocked_empty_like`, filled with zeros."""
    return _zeroed(pagelocked_empty_like(array, mem_flags))


def aligned_zeros(
    shape: Any, dtype: DTypeLike, order: str = "C", alignment: int = 4096
) -> NDArray[Any]:
    """As `aligned_empty`, filled with zeros."""
    return _zeroed(aligned_empty(shape, dtype, order, alignment))


def aligned_empty_like(array: Any, alignment: int = 4096) -> NDArray[Any]:
    """As `aligned_empty`, with the shape, dtype and order of another array."""
    return aligned_empty(array.shape, array.dtype, order_of(array), alignment)


def aligned_zeros_like(array: Any, alignment: int = 4096) -> NDArray[Any]:
    """As `aligned_empty_like`, filled with zeros."""
    return _zeroed(aligned_empty_like(array, alignment))
