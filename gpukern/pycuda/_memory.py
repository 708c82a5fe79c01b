"""Device memory, known by its address, and copies to and from it."""

import operator
import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

import gpukern as gk
from gpukern import _core
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda._errors import LogicError

_BYTE = np.dtype(np.uint8)
_PITCH_ALIGNMENT = 512
_FEW_ARRAYS = 16


def new_array(shape: Any, dtype: DTypeLike, device: gk.Device | None = None) -> gk.DeviceArray:
    """An empty native array that any stream may use by its address."""
    array = gk.empty(shape, dtype, device=device)
    # The pool cannot see streams that used this memory by its address in an earlier life. Any
    # work on the default stream puts their later work after that.
    if array.device in Stream._devices:
        with array.device:
            gk.Event().record()
    return array


class DeviceAllocation(_core.Wrapper):
    """Device memory from `mem_alloc`. `int()` gives its address."""

    __slots__ = ("__weakref__", "_arrays", "_most_arrays")

    def __init__(self, size: int) -> None:
        self._hold(new_array(size, _BYTE))

    def _hold(self, memory: gk.DeviceArray) -> Self:
        self._wrapped, self._is_raw = memory, True
        self._arrays: list[weakref.ref[Any]] = []  # A weak set would cost more than a launch.
        self._most_arrays = _FEW_ARRAYS
        return self

    def _add_array(self, array: Any) -> None:
        """Notes a GPUArray whose view of this memory `free` must take away."""
        self._arrays.append(weakref.ref(array))
        if len(self._arrays) > self._most_arrays:
            living = {id(x): x for x in self._arrays if x() is not None}
            self._arrays, self._most_arrays = list(living.values()), 2 * len(living) + _FEW_ARRAYS

    def _live(self) -> gk.DeviceArray:
        memory: gk.DeviceArray | None = self._wrapped
        if memory is None:
            raise LogicError("this device memory was freed")
        return memory

    def __index__(self) -> int:
        return self._live().ptr

    __int__ = __index__

    def free(self) -> None:
        """Release the memory now, rather than with the last reference to it."""
        self._live()
        self._wrapped = None
        for reference in self._arrays:
            if (array := reference()) is not None:
                array._let_go(self)


class PointerHolderBase:
    """Subclass it, and define `get_pointer`, to pass memory that something else owns."""

    def get_pointer(self) -> int:
        """The device address."""
        raise NotImplementedError(f"{type(self).__name__} must define get_pointer()")

    def __index__(self) -> int:
        return int(self.get_pointer())

    __int__ = __index__


def managed_allocation(value: Any) -> DeviceAllocation | None:
    """The allocation under a NumPy array in managed memory, or under a view of one."""
    owner = value
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if owner is not value and isinstance(owner, DeviceAllocation) else None


def address_of(pointer: Any) -> int:
    """Takes a device array, an integer, or what stands for one, as an allocation does."""
    if isinstance(pointer, DeviceAllocation):
        return pointer._live().ptr
    if isinstance(pointer, gk.DeviceArray):
        return pointer.ptr
    if allocation := managed_allocation(pointer):
        allocation._live()
        return int(pointer.ctypes.data)
    # Arrays come first, since int() of one may be its element.
    if interface := getattr(pointer, "__cuda_array_interface__", None):
        return int(interface["data"][0])
    if hasattr(pointer, "gpudata"):
        return address_of(pointer.gpudata)
    kind = type(pointer)
    if hasattr(kind, "__index__") and not isinstance(pointer, np.ndarray | bool):
        address = operator.index(pointer)
    elif hasattr(kind, "__int__") and not hasattr(kind, "__float__"):
        address = int(pointer)
    else:
        raise TypeError(f"a device pointer is expected, not {kind.__name__}")
    if not 0 <= address < 2**64:
        raise OverflowError(f"an address must be from 0 to 2^64 - 1, not {address}")
    return address


def device_of(pointer: Any) -> gk.Device:
    if isinstance(pointer, DeviceAllocation):
        return pointer._live().device
    return pointer.device if isinstance(pointer, gk.DeviceArray) else gk.current_device()


def _span(
    pointer: Any, dtype: np.dtype[Any], width: int, rows: int = 1, pitch: int = 0
) -> gk.DeviceArray:
    """An array of `width` elements at the pointer, or of several such rows."""
    if min(width, rows, pitch) < 0:
        raise ValueError(f"a size cannot be negative ({min(width, rows, pitch)})")
    address, size = address_of(pointer), (rows - 1) * pitch + width * dtype.itemsize
    if isinstance(pointer, DeviceAllocation) and size > (room := pointer._live().size):
        raise LogicError(f"cannot access {size} bytes of an allocation of {room} bytes")
    if allocation := managed_allocation(pointer):
        pointer = allocation._live()[address - int(allocation) :]
    readonly = False
    if isinstance(pointer, gk.DeviceArray):
        steps = zip(pointer.shape, pointer.strides, strict=True)
        room = pointer.size and pointer.itemsize + sum((n - 1) * max(s, 0) for n, s in steps)
        if size > room:
            raise LogicError(f"cannot access {size} bytes of an array that spans {room} bytes")
        readonly = pointer._readonly
    if address % dtype.itemsize or pitch % dtype.itemsize:
        raise LogicError(f"the address and the pitch must be multiples of {dtype.itemsize} bytes")
    shape, strides = ((width,), None) if rows == 1 else ((rows, width), (pitch, dtype.itemsize))
    owner = pointer._live() if isinstance(pointer, DeviceAllocation) else pointer
    return _core.borrow_memory(device_of(pointer), owner, address, dtype, shape, strides, readonly)


def device_bytes(pointer: Any, size: int) -> gk.DeviceArray:
    """The bytes at a pointer. They are checked against its allocation, if that is known."""
    return _span(pointer, _BYTE, size)


def host_array(buffer: Any) -> NDArray[Any]:
    if isinstance(buffer, np.ndarray):
        return np.asarray(buffer)
    try:
        return np.asarray(memoryview(buffer))
    except TypeError:
        raise TypeError(
            f"host memory must be an array or a buffer, not {type(buffer).__name__}"
        ) from None


def host_bytes(buffer: Any) -> NDArray[np.uint8]:
    """A view of the bytes of a contiguous array or other buffer, in the order of memory."""
    array = host_array(buffer)
    if not array.flags.forc:
        raise ValueError("the host array is not contiguous; pass numpy.ascontiguousarray() of it")
    return array.ravel(order="K").view(np.uint8)


def mem_get_info() -> tuple[int, int]:
    """The current device's free and total bytes. Memory that the pool holds counts as free."""
    memory = gk.current_device().memory_info()
    return memory.free + memory.cached, memory.total


def mem_alloc(bytes: int) -> DeviceAllocation:
    """Allocate on the current device."""
    return DeviceAllocation(operator.index(bytes))


def mem_alloc_like(ary: Any) -> DeviceAllocation:
    """Allocate as many bytes as an array has."""
    return mem_alloc(ary.nbytes)


def mem_alloc_pitch(width: int, height: int, access_size: int) -> tuple[DeviceAllocation, int]:
    """Allocate aligned rows of `width` bytes. Also returns the bytes from one row to the next."""
    pitch = -(-width // _PITCH_ALIGNMENT) * _PITCH_ALIGNMENT
    return mem_alloc(pitch * height), pitch


def memcpy_htod(dest: Any, src: Any) -> None:
    """Copy all of a host buffer to the device."""
    source = host_bytes(src)
    _span(dest, _BYTE, source.size).set(source)


def memcpy_htod_async(dest: Any, src: Any, stream: Stream | None = None) -> None:
    """As `memcpy_htod`, on a stream. From page-locked memory it does not wait."""
    source = host_bytes(src)
    _span(dest, _BYTE, source.size).set(source, stream=native_stream(stream), wait=False)


def memcpy_dtoh(dest: Any, src: Any) -> None:
    """Fill a host buffer from the device."""
    target = host_bytes(dest)
    _span(src, _BYTE, target.size).get(target)


def memcpy_dtoh_async(dest: Any, src: Any, stream: Stream | None = None) -> None:
    """As `memcpy_dtoh`, on a stream. Into page-locked memory it does not wait."""
    target = host_bytes(dest)
    _span(src, _BYTE, target.size).get(target, stream=native_stream(stream), wait=False)


def memcpy_dtod(dest: Any, src: Any, size: int) -> None:
    """Copy `size` bytes within the device."""
    memcpy_dtod_async(dest, src, size)


def memcpy_dtod_async(dest: Any, src: Any, size: int, stream: Stream | None = None) -> None:
    """As `memcpy_dtod`, on a stream."""
    target, source = _span(dest, _BYTE, size), _span(src, _BYTE, size)
    target.set(source.to_device(target.device), stream=native_stream(stream))


def _memset(
    bits: int, dest: Any, data: int, width: int, stream: Any, rows: int = 1, pitch: int = 0
) -> None:
    value = np.dtype(f"u{bits // 8}").type(operator.index(data))
    _span(dest, value.dtype, width, rows, pitch).fill(value, stream=native_stream(stream))


def memset_d8(dest: Any, data: int, count: int, stream: Stream | None = None) -> None:
    """Set `count` bytes."""
    _memset(8, dest, data, count, stream)


def memset_d16(dest: Any, data: int, count: int, stream: Stream | None = None) -> None:
    """Set `count` 16-bit words."""
    _memset(16, dest, data, count, stream)


def memset_d32(dest: Any, data: int, count: int, stream: Stream | None = None) -> None:
    """Set `count` 32-bit words."""
    _memset(32, dest, data, count, stream)


def memset_d2d8(
    dest: Any, pitch: int, data: int, width: int, height: int, stream: Stream | None = None
) -> None:
    """Set `width` bytes in each of `height` rows."""
    _memset(8, dest, data, width, stream, height, pitch)


def memset_d2d16(
    dest: Any, pitch: int, data: int, width: int, height: int, stream: Stream | None = None
) -> None:
    """Set `width` 16-bit words in each of `height` rows."""
    _memset(16, dest, data, width, stream, height, pitch)


def memset_d2d32(
    dest: Any, pitch: int, data: int, width: int, height: int, stream: Stream | None = None
) -> None:
    """Set `width` 32-bit words in each of `height` rows."""
    _memset(32, dest, data, width, stream, height, pitch)


def to_device(bf_obj: Any) -> DeviceAllocation:
    """A new allocation with a copy of a host buffer."""
    source = host_bytes(bf_obj)
    allocation = mem_alloc(source.size)
    memcpy_htod(allocation, source)
    return allocation


def from_device(devptr: Any, shape: Any, dtype: DTypeLike, order: Any = "C") -> NDArray[Any]:
    """A new NumPy array with a copy of device memory."""
    host = np.empty(shape, dtype, order)
    memcpy_dtoh(host, devptr)
    return host


def from_device_like(devptr: Any, other_ary: NDArray[Any]) -> NDArray[Any]:
    """As `from_device`, with the shape, dtype and order of another array."""
    return from_device(devptr, other_ary.shape, other_ary.dtype, order_of(other_ary))


def order_of(array: Any) -> Any:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
