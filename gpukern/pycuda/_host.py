"""NumPy arrays in page-locked, registered, managed and aligned memory."""

import ctypes
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import gpukern as gk
from gpukern import _core
from gpukern.pycuda._errors import LogicError
from gpukern.pycuda._memory import DeviceAllocation, host_array, order_of


def _interface(array: NDArray[Any]) -> dict[str, Any]:
    # NumPy's own description would turn a struct's padding into fields.
    layout = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str}
    return {**layout, "descr": array.dtype, "data": (array.ctypes.data, False), "version": 3}


class HostAllocation:
    """The `base` of a page-locked or aligned array."""

    def __init__(self, array: NDArray[Any], flags: int) -> None:
        self._array, self._flags = array, flags
        self.__array_interface__ = _interface(array)

    def get_device_pointer(self) -> int:
        """The address by which kernels reach page-locked memory."""
        return self._array.ctypes.data

    def get_flags(self) -> int:
        """The `host_alloc_flags` that it was made with."""
        return self._flags

    def free(self) -> None:
        """The memory is released with its last array, so that none is left dangling."""


class RegisteredHostMemory:
    """The `base` of a registered array. Its own `base` is the array that was given."""

    def __init__(self, ary: Any) -> None:
        self._array = array = host_array(ary)
        if array.dtype.hasobject:
            raise TypeError("an array of Python objects cannot be shared with a device")
        self.base, self.__array_interface__ = ary, _interface(array)
        self._registration, self._address = _core.register_host(gk.current_device(), array)

    def get_device_pointer(self) -> int:
        """The address by which kernels reach it."""
        if self._registration is None:
            raise LogicError("this host memory was unregistered")
        return self._address

    def unregister(self) -> None:
        """Wait for the device, and unlock the pages. The array stays valid on the host."""
        self.get_device_pointer()
        self._registration = None


class ManagedAllocation(DeviceAllocation):
    """The `base` of a managed array. After `free`, only the host may use the array."""

    def __init__(self, shape: Any, dtype: DTypeLike, order: Any) -> None:
        device, size = gk.current_device(), _byte_count(shape, dtype)
        # Its arrays keep the capsule even after free(), so that none is left dangling.
        self._capsule, address = _core.allocate_managed(device, size)
        self._hold(_core.borrow_memory(device, self._capsule, address, np.uint8, size, None, False))
        memory: Any = (ctypes.c_byte * size).from_address(address)
        self.__array_interface__ = _interface(np.ndarray(shape, dtype, memory, order=order))

    def get_device_pointer(self) -> int:
        """Its address, for the host and for kernels."""
        return int(self)

    def attach(self, mem_flags: int, stream: Any = None) -> None:
        """Changes nothing: the host and every stream may use the memory at any time."""
        self._live()


def _array_over(memory: Any, shape: Any, dtype: DTypeLike, order: Any, flags: int) -> NDArray[Any]:
    return np.asarray(HostAllocation(np.ndarray(shape, dtype, memory, order=order), flags))


def _byte_count(shape: Any, dtype: DTypeLike) -> int:
    if np.dtype(dtype).hasobject:
        raise TypeError("an array of Python objects cannot be shared with a device")
    extents = [operator.index(extent) for extent in np.atleast_1d(shape)]
    if min(extents, default=0) < 0:
        raise ValueError(f"a shape cannot have a negative extent ({min(extents)})")
    return math.prod(extents) * np.dtype(dtype).itemsize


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


def register_host_memory(ary: Any, flags: int = 0) -> NDArray[Any]:
    """A view of a contiguous array, which is page-locked for as long as the view lives."""
    return np.asarray(RegisteredHostMemory(ary))


def managed_empty(
    shape: Any, dtype: DTypeLike, order: str = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """A NumPy array that kernels take as it is. It must fit in the device's free memory."""
    return np.asarray(ManagedAllocation(shape, dtype, order))


def managed_zeros(
    shape: Any, dtype: DTypeLike, order: str = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """As `managed_empty`, filled with zeros."""
    return _zeroed(managed_empty(shape, dtype, order))


def managed_empty_like(array: Any, mem_flags: int = 0) -> NDArray[Any]:
    """As `managed_empty`, with the shape, dtype and order of another array."""
    return managed_empty(array.shape, array.dtype, order_of(array))


def managed_zeros_like(array: Any, mem_flags: int = 0) -> NDArray[Any]:
    """As `managed_empty_like`, filled with zeros."""
    return _zeroed(managed_empty_like(array))
