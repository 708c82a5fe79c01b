"""Sharing arrays and streams with other libraries, without copies."""

import functools
import operator
import sys
from typing import Any

import numpy as np

from gpukern import _core, _devices
from gpukern._array._neighbours import Consumer, consumer_in, is_immutable
from gpukern._core import Device, DeviceArray, Stream

# DLPack's device types.
_CPU, _CUDA = 1, 2
_HOST_MEMORY = (_CPU, 3)  # pageable, pinned
_GPU_MEMORY = (_CUDA, 13)  # device, managed
# In both protocols. It is ordered against every stream of ours, both ways.
_DEFAULT_STREAM = 1
_NO_STREAM = -1  # A DLPack consumer that orders its work itself.
# CUDA's special streams are 0, 1 and 2. Any other is a pointer.
_LAST_SPECIAL_STREAM, _FIRST_POINTER = 2, 4096


def _stream_handle(value: Any, device: Device) -> int:
    """Refuses what cannot be a stream, since the driver would follow it as a pointer."""
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise TypeError(f"a stream's handle is an integer, not {type(value).__name__}")
    handle = operator.index(value)
    if not 0 <= handle < 2**64 or (
        device.kind == "cuda" and _LAST_SPECIAL_STREAM < handle < _FIRST_POINTER
    ):
        raise ValueError(f"{handle} is not the handle of a stream")
    return handle


def from_dlpack(obj: Any, /) -> DeviceArray:
    """A device array over the memory of any DLPack array. It never copies.

    Host memory, such as a NumPy array's, lands on the CPU device.
    """
    if isinstance(obj, DeviceArray):
        return obj
    if not hasattr(type(obj), "__dlpack__"):
        raise TypeError(f"{type(obj).__name__} does not support DLPack")
    return _from_dlpack(obj, *obj.__dlpack_device__())


@functools.cache
def _gpu(index: int) -> Device:
    return _devices.find_device(f"cuda:{index}")


def _adopt(array: DeviceArray, source: object, producer: int = 0) -> DeviceArray:
    """What any import ends with. `producer` is the handle of a stream that `source` named."""
    _core.adopt_array(array, producer)
    return array._readonly_view() if is_immutable(source) or _is_broadcast(array) else array


def _is_broadcast(array: DeviceArray) -> bool:
    """Threads that wrote to such an array's elements would race for the same bytes."""
    if array._contiguous:
        return False
    steps = zip(array.shape, array.strides, strict=True)
    return any(extent > 1 and stride == 0 for extent, stride in steps)


def _from_dlpack(obj: Any, kind: int, index: int) -> DeviceArray:
    if kind in _HOST_MEMORY:
        device, stream = _devices.cpu(), None
    elif kind in _GPU_MEMORY:
        device, stream = _gpu(index), _DEFAULT_STREAM
        _core.forbid_library_capture(device)  # Their __dlpack__ would spoil the capture.
    else:
        raise BufferError(f"DLPack's device type {int(kind)} is neither the host nor a CUDA GPU")
    if hasattr(obj, "resolve_neg") and obj.is_neg():  # PyTorch 2.11 exports it without its sign.
        raise BufferError("the tensor's negation is still pending; pass its resolve_neg()")
    try:
        capsule = obj.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # This is how the protocol detects a producer from before version 1.
        capsule = obj.__dlpack__(stream=stream)
    return _adopt(_core.borrow_dlpack(device, capsule), obj)


def _from_cuda_interface(owner: object, interface: dict[str, Any]) -> DeviceArray:
    if interface.get("mask") is not None:
        raise TypeError("a masked __cuda_array_interface__ cannot become a device array")
    address, readonly = interface["data"]
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    shape, strides = interface["shape"], interface.get("strides")
    if 0 in shape:
        return _core.empty(shape, dtype)
    gpus = _devices.driver().gpus
    index = _core.gpu_index_of(address) if gpus else -1
    if index < 0:
        raise ValueError(f"__cuda_array_interface__ gives {address:#x}, which is on no GPU")
    array = _core.borrow_memory(gpus[index], owner, address, dtype, shape, strides, readonly)
    if (stream := interface.get("stream")) in (None, _DEFAULT_STREAM):
        return _adopt(array, owner)
    return _adopt(array, owner, _stream_handle(stream, array.device))


def share_array(obj: Any) -> DeviceArray | None:
    """`obj` as a device array if its data is on a device already."""
    if isinstance(obj, DeviceArray):
        return obj
    if hasattr(type(obj), "__dlpack_device__") and hasattr(type(obj), "__dlpack__"):
        kind, index = obj.__dlpack_device__()
        # A GPUArray on the CPU device is a device array too.
        if kind in _GPU_MEMORY or (kind == _CPU and hasattr(obj, "__cuda_array_interface__")):
            return _from_dlpack(obj, kind, index)
    interface = getattr(obj, "__cuda_array_interface__", None)
    return _from_cuda_interface(obj, interface) if isinstance(interface, dict) else None


def dlpack_device(array: DeviceArray) -> tuple[int, int]:
    """DeviceArray.__dlpack_device__"""
    if array.device.kind == "cuda":
        return _CUDA, _devices.driver().gpus.index(array.device)
    return _CPU, 0


def _pair(name: str, value: Any) -> tuple[int, int]:
    if not isinstance(value, tuple) or len(value) != 2:
        raise TypeError(f"{name} must be None or a tuple of two integers, not {value!r}")
    return operator.index(value[0]), operator.index(value[1])


def _dlpack_target(array: DeviceArray, dl_device: Any) -> Device:
    if dl_device is None:
        return array.device
    kind, index = _pair("dl_device", dl_device)
    if (kind, index) == (_CPU, 0):
        return _devices.cpu()
    if kind == _CUDA and 0 <= index < len(gpus := _devices.driver().gpus):
        return gpus[index]
    raise BufferError(f"cannot export to DLPack's device {(kind, index)}: there is no such device")


def _consumer_stream(stream: Any, device: Device) -> int:
    """The stream that must be made to follow our work, or 0."""
    if stream is None or stream == _NO_STREAM:
        return 0
    if device.kind != "cuda":
        raise ValueError(f"stream must be None for an array on {device}, not {stream!r}")
    handle = _stream_handle(stream, device)
    if handle == 0:
        raise ValueError("DLPack forbids stream=0; the default stream is 1")
    return 0 if handle == _DEFAULT_STREAM else handle


def _check_strides(array: DeviceArray, consumer: Consumer) -> None:
    steps = zip(array.shape, array.strides, strict=True)
    used = [stride for extent, stride in steps if extent > 1 and array.size]
    if any(stride % array.itemsize for stride in used):
        raise BufferError(
            f"DLPack counts strides in elements, and {array.strides} are not multiples of "
            f"{array.itemsize} bytes; copy the array"
        )
    if consumer is Consumer.PYTORCH and any(stride < 0 for stride in used):
        # PyTorch 2.11 would abort the process.
        raise BufferError(f"PyTorch has no negative strides, as in {array.strides}; copy the array")


def _lend(array: DeviceArray, consumer: Consumer, stream: int = 0) -> None:
    if consumer is not Consumer.GPUKERN:
        _core.forbid_captured(array)
    _core.lend_array(array, stream)


def to_dlpack(
    array: DeviceArray,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """DeviceArray.__dlpack__"""
    versioned = max_version is not None and _pair("max_version", max_version)[0] >= 1
    if copy is not None and not isinstance(copy, bool | np.bool_):
        raise TypeError(f"copy must be True, False or None, not {copy!r}")
    device = _dlpack_target(array, dl_device)
    handle = _consumer_stream(stream, device)
    consumer = consumer_in(sys._getframe().f_back)
    if consumer is Consumer.JAX and array._readonly and copy is None:
        copy = True  # JAX asks for a capsule that cannot be read-only.
    moved = device != array.device
    if moved and copy is not None and not copy:
        raise BufferError(f"the array is on {array.device}, so it reaches {device} only as a copy")
    if moved:
        array = array.to_device(device)
    elif copy:
        array = array.copy()
    if array._readonly and not versioned:
        raise BufferError("DLPack before version 1 cannot say that an array is read-only; copy it")
    _check_strides(array, consumer)
    _lend(array, consumer, handle)
    copied, immutable = moved or bool(copy), consumer is Consumer.JAX
    return _core.export_dlpack(array, dlpack_device(array), versioned, copied, immutable)


def cuda_interface(array: DeviceArray) -> dict[str, Any]:
    """DeviceArray.__cuda_array_interface__"""
    if array.device.kind != "cuda":
        raise AttributeError(
            f"an array on {array.device} has no __cuda_array_interface__; it has __dlpack__"
        )
    consumer = consumer_in(sys._getframe().f_back)
    if consumer is Consumer.JAX:  # Without the attribute, jax.numpy.asarray makes a copy.
        raise AttributeError("JAX would use the memory without keeping the array alive")
    try:
        fields = array.dtype.descr
    except ValueError:  # They overlap or are out of order. NumPy also gives plain bytes then.
        fields = [("", array.dtype.str)]
    _lend(array, consumer)
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "descr": fields,
        "data": (array._address if array.size else 0, array._readonly),
        "strides": None if array._contiguous else array.strides,
        "stream": _DEFAULT_STREAM,
    }


def cuda_stream(stream: Stream) -> tuple[int, int]:
    """Stream.__cuda_stream__"""
    if stream.device.kind != "cuda":
        raise TypeError(f"a stream on {stream.device} is not a CUDA stream")
    return 0, stream.handle


def _foreign_handle(stream: Any) -> Any:
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        version, handle = protocol() if callable(protocol) else protocol
        if version != 0:
            raise ValueError(f"__cuda_stream__ version {version!r} is not supported; 0 is")
        return handle
    if hasattr(stream, "cuda_stream"):  # PyTorch
        return stream.cuda_stream
    # CuPy, whose arrays have `ptr` too
    if hasattr(stream, "ptr") and hasattr(stream, "wait_event"):
        return stream.ptr
    raise TypeError(
        "Stream.wrap() takes an object with __cuda_stream__, CuPy's or PyTorch's stream, or an "
        f"integer handle, not {type(stream).__name__}"
    )


def _gpu_of(stream: Any) -> Device:
    """The GPU that a library's stream names, or else the current one, or else the first."""
    place = getattr(stream, "device", stream)  # CuPy's has `device_id` itself.
    index = getattr(place, "device_id", getattr(place, "index", None))
    if isinstance(index, int) and index >= 0:
        return _gpu(index)
    current = _core.current_device()
    return current if current.kind == "cuda" else _devices.find_device("cuda")


def wrap_stream(cls: type[Stream], stream: Any, /, *, device: Device | str | None = None) -> Stream:
    """Stream.wrap"""
    place = None if device is None else Device(device)
    if isinstance(stream, Stream):
        if place not in (None, stream.device):
            raise ValueError(f"the stream is on {stream.device}, not on {place}")
        return stream
    if isinstance(stream, int | np.integer):
        handle, place = stream, place or _core.current_device()
    else:
        handle, place = _foreign_handle(stream), place or _gpu_of(stream)
    return cls._from_handle(place, _stream_handle(handle, place), stream)
