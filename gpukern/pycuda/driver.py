"""Devices, memory, streams and launches, under PyCUDA's names."""

import gpukern as _gk
from gpukern import _devices, _libraries
from gpukern.pycuda import _errors
from gpukern.pycuda._arguments import ArgumentHandler, In, InOut, Out
from gpukern.pycuda._boxes import Memcpy2D, Memcpy3D
from gpukern.pycuda._constants import (
    compute_mode,
    ctx_flags,
    device_attribute,
    event_flags,
    func_cache,
    function_attribute,
    host_alloc_flags,
    jit_input_type,
    jit_option,
    limit,
    mem_attach_flags,
    mem_host_register_flags,
    shared_config,
)
from gpukern.pycuda._context import Context, Device, Event, Stream
from gpukern.pycuda._errors import CompileError, UnsupportedError
from gpukern.pycuda._function import Function, Module, module_from_buffer, module_from_file
from gpukern.pycuda._host import (
    HostAllocation,
    ManagedAllocation,
    RegisteredHostMemory,
    aligned_empty,
    aligned_empty_like,
    aligned_zeros,
    aligned_zeros_like,
    managed_empty,
    managed_empty_like,
    managed_zeros,
    managed_zeros_like,
    pagelocked_empty,
    pagelocked_empty_like,
    pagelocked_zeros,
    pagelocked_zeros_like,
    register_host_memory,
)
from gpukern.pycuda._linker import Linker
from gpukern.pycuda._memory import (
    DeviceAllocation,
    PointerHolderBase,
    from_device,
    from_device_like,
    mem_alloc,
    mem_alloc_like,
    mem_alloc_pitch,
    mem_get_info,
    memcpy_dtod,
    memcpy_dtod_async,
    memcpy_dtoh,
    memcpy_dtoh_async,
    memcpy_htod,
    memcpy_htod_async,
    memset_d2d8,
    memset_d2d16,
    memset_d2d32,
    memset_d8,
    memset_d16,
    memset_d32,
    to_device,
)

__all__ = [
    "AlignedHostAllocation",
    "ArgumentHandler",
    "CompileError",
    "Context",
    "Device",
    "DeviceAllocation",
    "Error",
    "Event",
    "Function",
    "HostAllocation",
    "In",
    "InOut",
    "LaunchError",
    "Linker",
    "LogicError",
    "ManagedAllocation",
    "Memcpy2D",
    "Memcpy3D",
    "MemoryError",
    "Module",
    "Out",
    "PagelockedHostAllocation",
    "PointerHolderBase",
    "RegisteredHostMemory",
    "RuntimeError",
    "Stream",
    "UnsupportedError",
    "aligned_empty",
    "aligned_empty_like",
    "aligned_zeros",
    "aligned_zeros_like",
    "compute_mode",
    "ctx_flags",
    "device_attribute",
    "event_flags",
    "from_device",
    "from_device_like",
    "func_cache",
    "function_attribute",
    "get_driver_version",
    "get_version",
    "host_alloc_flags",
    "init",
    "jit_input_type",
    "jit_option",
    "limit",
    "managed_empty",
    "managed_empty_like",
    "managed_zeros",
    "managed_zeros_like",
    "mem_alloc",
    "mem_alloc_like",
    "mem_alloc_pitch",
    "mem_attach_flags",
    "mem_get_info",
    "mem_host_register_flags",
    "memcpy_dtod",
    "memcpy_dtod_async",
    "memcpy_dtoh",
    "memcpy_dtoh_async",
    "memcpy_htod",
    "memcpy_htod_async",
    "memset_d2d8",
    "memset_d2d8_async",
    "memset_d2d16",
    "memset_d2d16_async",
    "memset_d2d32",
    "memset_d2d32_async",
    "memset_d8",
    "memset_d8_async",
    "memset_d16",
    "memset_d16_async",
    "memset_d32",
    "memset_d32_async",
    "module_from_buffer",
    "module_from_file",
    "pagelocked_empty",
    "pagelocked_empty_like",
    "pagelocked_zeros",
    "pagelocked_zeros_like",
    "register_host_memory",
    "shared_config",
    "to_device",
]  # fmt: skip

Error = _gk.Error
LogicError = RuntimeError = _gk.DeviceError
LaunchError = _gk.LaunchError
MemoryError = _gk.OutOfMemoryError

PagelockedHostAllocation = AlignedHostAllocation = HostAllocation
memset_d8_async, memset_d16_async, memset_d32_async = memset_d8, memset_d16, memset_d32
memset_d2d8_async, memset_d2d16_async, memset_d2d32_async = memset_d2d8, memset_d2d16, memset_d2d32

_UNSUPPORTED = {
    _errors.TEXTURES: """
        Array ArrayDescriptor ArrayDescriptor3D SurfaceReference TextureReference address_mode
        array3d_flags array_format filter_mode TRSA_OVERRIDE_FORMAT TRSF_NORMALIZED_COORDINATES
        TRSF_READ_AS_INTEGER TR_DEFAULT bind_array_to_texref dtype_to_array_format gpuarray_to_array
        make_multichannel_2d_array matrix_to_array matrix_to_texref np_to_array memcpy_atoa
        memcpy_atod memcpy_atoh memcpy_dtoa memcpy_htoa""",
    _errors.SHARING: """
        IPCMemoryHandle ipc_mem_flags mem_get_ipc_handle memcpy_peer memcpy_peer_async
        Memcpy3DPeer""",
    "controlling a profiler": "initialize_profiler start_profiler stop_profiler",
}
globals().update(
    (name, _errors.placeholder(feature, name))
    for feature, names in _UNSUPPORTED.items()
    for name in names.split()
)


def init(flags: int = 0) -> None:
    """Find the devices. Any other call does so too."""
    _gk.current_device()


def get_version() -> tuple[int, int, int]:
    """The version of CUDA that compiles kernels."""
    return (*_libraries.compiler().version, 0)


def get_driver_version() -> int:
    """As in 13000 for CUDA 13.0. With no driver, it is the compiler's version."""
    major, minor, _ = get_version()
    return _devices.driver().version or 1000 * major + 10 * minor
