"""The one table through which the C core calls Python. core.h lists its names.

The arrays reach the tracer in the same way.
"""

import operator

from gpukern import _array, _core, _devices, _errors, _fusing, _pages, _pickling, _timing
from gpukern._arguments import HostArgument, Pointer
from gpukern._compile import Program
from gpukern._ctypes_structs import as_record


def connect() -> None:
    _array.connect_tracer(_fusing.eager)
    _core.connect(
        # Devices and streams
        find_device=_devices.find_device,
        device_html=_pages.device_html,
        wrap_stream=_array.wrap_stream,
        cuda_stream=_array.cuda_stream,
        stream_finders=_array.stream_finders,
        # Kernels. Each has an origin, which compiled it.
        kernel_html=_pages.kernel_html,
        tune=_timing.tune,
        sibling_kernel=Program.kernel,
        describe_site=Program.describe_site,
        # Their arguments
        pointer=Pointer,
        pointer_address=operator.attrgetter("address"),
        host_argument=HostArgument,
        stage_argument=HostArgument._stage,
        finish_argument=HostArgument._finish,
        as_record=as_record,
        # Arrays
        plan_builtin=_array.plan_builtin,
        upload_tolerance=_array.upload_tolerance,
        array_ufunc=_array.array_ufunc,
        overrides_ufuncs=_array.overrides_ufuncs,
        defer_operator=_array.defer_operator,
        array_function=_array.array_function,
        array_method=_array.array_method,
        matrix_product=_array.matrix_product,
        select_by_arrays=_array.select_by_arrays,
        assign_by_arrays=_array.assign_by_arrays,
        share_array=_array.share_array,
        to_dlpack=_array.to_dlpack,
        dlpack_device=_array.dlpack_device,
        cuda_interface=_array.cuda_interface,
        reduce_array=_pickling.reduce_array,
        array_str=_array.array_str,
        array_html=_array.array_html,
        pretty_array=_array.pretty_array,
        # Exceptions
        CompileError=_errors.CompileError,
        LaunchError=_errors.LaunchError,
        KernelFault=_errors.KernelFault,
        DeviceError=_errors.DeviceError,
        OutOfMemoryError=_errors.OutOfMemoryError,
    )
