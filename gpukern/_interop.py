"""Other libraries' arrays as device arrays, without copies."""

from typing import Any

import numpy as np

from gpukern import _core, _devices
from gpukern._core import DeviceArray

# DLPack's device types.
_HOST_MEMORY = (1, 3)  # pageable, pinned
_GPU_MEMORY = (2, 13)  # device, managed
# In both protocols. Every stream of ours is ordered after it.
_DEFAULT_STREAM = 1


def from_dlpack(obj: Any, /) -> DeviceArray:
    """A device array over the memory of any DLPack array. It never copies.

    Host memory, such as a NumPy array's, lands on the CPU device.
    """
    if isinstance(obj, DeviceArray):
        return obj
    if not hasattr(type(obj), "__dlpack__"):
        raise TypeError(f"{type(obj).__name__} does not support DLPack")
    kind, index = obj.__dlpack_device__()
    if kind in _HOST_MEMORY:
        device, stream = _devices.cpu(), None
    elif kind in _GPU_MEMORY:
        device, stream = _devices.find_device(f"cuda:{index}"), _DEFAULT_STREAM
    else:
        raise BufferError(f"DLPack's device type {int(kind)} is neither the host nor a CUDA GPU")
    try:
        capsule = obj.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # This is how the protocol detects a producer from before version 1.
        capsule = obj.__dlpack__(stream=stream)
    return _core.borrow_dlpack(device, capsule)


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
    if (stream := interface.get("stream")) not in (None, _DEFAULT_STREAM):
        _core.follow_stream(gpus[index], stream)
    return _core.borrow_memory(gpus[index], owner, address, dtype, shape, strides, readonly)


def share_array(obj: Any) -> DeviceArray | None:
    """`obj` as a device array if its data is on a device already."""
    if isinstance(obj, DeviceArray):
        return obj
    if hasattr(type(obj), "__dlpack_device__") and obj.__dlpack_device__()[0] in _GPU_MEMORY:
        return from_dlpack(obj)
    interface = getattr(obj, "__cuda_array_interface__", None)
    return _from_cuda_interface(obj, interface) if isinstance(interface, dict) else None
