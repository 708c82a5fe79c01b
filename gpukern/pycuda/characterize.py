"""Facts about the platform and the device."""

import sys

import numpy as np

from gpukern.pycuda.elementwise import ElementwiseKernel
from gpukern.pycuda.gpuarray import empty

__all__ = ["has_double_support", "has_stack", "platform_bits", "sizeof"]


def platform_bits() -> int:
    """The width of a pointer."""
    return sys.maxsize.bit_length() + 1


def has_stack() -> bool:
    """Whether device functions may recurse, as they may on every supported device."""
    return True


def has_double_support() -> bool:
    """Whether the device has float64, as every supported one does."""
    return True


def sizeof(type_name: str, preamble: str = "") -> int:
    """The size in device code of a C type, which `preamble` may declare."""
    size = empty((), np.uint64)
    ElementwiseKernel("size_t *size", f"*size = sizeof({type_name})", preamble=preamble)(size)
    return int(size.get())
