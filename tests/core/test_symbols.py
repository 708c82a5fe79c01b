"""Our declarations of the driver and NVRTC, compiled against NVIDIA's headers."""

import os
import subprocess
from pathlib import Path

from cuda import pathfinder

CSRC = Path(__file__).parents[2] / "csrc"

DRIVER = """
#include <cuda.h>
#include <cudaTypedefs.h>
#include "cuda/driver.h"

#define X(name, value) _Static_assert(name == value, #name);
GK_DRIVER_CONSTANTS(X)
#undef X
#define X(field, name, value) _Static_assert(CU_DEVICE_ATTRIBUTE_##name == value, #name);
GK_DRIVER_ATTRIBUTES(X)
#undef X
#define X(name, version, ...) SAME(PFN_cu##name##_v##version, CUresult (*)(__VA_ARGS__))
GK_DRIVER_FUNCTIONS(X)

SAME(PFN_cuGetProcAddress_v12000, gk_get_proc_address)
SAME(CUdevice, int) SAME(CUdeviceptr, unsigned long long)
SAME(CUresult, unsigned) SAME(CUdevice_attribute, unsigned) SAME(CUfunction_attribute, unsigned)
SAME(CUjit_option, unsigned) SAME(CUpointer_attribute, unsigned)
SAME(CUkernelNodeAttrID, unsigned)
SAME(CUstreamCaptureMode, unsigned) SAME(CUstreamCaptureStatus, unsigned)
_Static_assert(sizeof(CUkernelNodeAttrValue) == 64, "CUkernelNodeAttrValue");

#define DECLARE(type, name) type name;
#define PLACED(type, name) && offsetof(ours, name) == offsetof(theirs, name) \\
    && sizeof(type) == sizeof(((theirs *)0)->name)
#define LAYOUT(name, members) void check_##name(void) { \\
    typedef name theirs; \\
    typedef struct { members(DECLARE) } ours; \\
    _Static_assert(sizeof(ours) == sizeof(theirs) members(PLACED), #name); }
LAYOUT(CUDA_KERNEL_NODE_PARAMS_v1, GK_KERNEL_NODE_MEMBERS)
LAYOUT(CUDA_MEMSET_NODE_PARAMS, GK_MEMSET_NODE_MEMBERS)
LAYOUT(CUDA_MEMCPY3D, GK_MEMCPY_MEMBERS)
"""

NVRTC = """
#include <nvrtc.h>
#include "cuda/compiler.h"

#define X(name, value) _Static_assert(name == value, #name);
GK_NVRTC_CONSTANTS(X)
#undef X
#define X(result, name, ...) SAME(__typeof__(&nvrtc##name), result (*)(__VA_ARGS__))
GK_NVRTC_FUNCTIONS(X)
SAME(nvrtcResult, unsigned)
"""


def complaints(source, package):
    same = "#define SAME(a, ...) _Static_assert(__builtin_types_compatible_p(a, __VA_ARGS__), #a);"
    folder = pathfinder.find_nvidia_header_directory(package)
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{CSRC}", f"-I{folder}", "-xc", "-"]
    return subprocess.run(command, input=same + source, capture_output=True, text=True).stderr


def test_the_driver_table_matches_cuda_h():
    assert complaints(DRIVER, "cudart") == ""


def test_the_nvrtc_table_matches_nvrtc_h():
    assert complaints(NVRTC, "nvrtc") == ""


def test_a_wrong_declaration_would_be_caught():
    wrong = "SAME(PFN_cuMemAlloc_v3020, CUresult (*)(CUdeviceptr *, unsigned))"
    assert "PFN_cuMemAlloc_v3020" in complaints(DRIVER + wrong, "cudart")
