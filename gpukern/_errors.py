"""The exceptions and warnings."""

import os
import sys
import warnings

from numpy.exceptions import ComplexWarning

_FOLDER = os.path.dirname(__file__) + os.sep


class Error(Exception):
    """The base of gpukern's own exceptions."""


class TemplateError(Error):
    """A placeholder has no value, or one that cannot be written as CUDA C."""


class CompileError(Error):
    """Source does not compile, or compiled code does not load."""


class LaunchError(Error):
    """The device cannot run this configuration. Nothing was launched."""


class KernelFault(Error):
    """A kernel went wrong while it ran. On a GPU, the process must then restart."""


class DeviceError(Error):
    """A device is absent, or its driver failed."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation does not fit, even after garbage and cached memory were released."""


class NoGPUWarning(UserWarning):
    """There is no GPU, so kernels run on the CPU device."""


class PerformanceWarning(Warning):
    """The result is right, but was computed in a much slower way than it could be."""


def users_stacklevel() -> int:
    """The `stacklevel` with which the caller's warning names the line that called gpukern."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_FOLDER):
        frame, level = frame.f_back, level + 1
    return level


def warn_of_imaginary_parts(name: str, advice: str = "") -> None:
    """In place of NumPy's warning, which a function does not give when only its trace runs."""
    message = f"{name} stores complex numbers as real ones, which discards their imaginary parts"
    warnings.warn(message + advice, ComplexWarning, stacklevel=users_stacklevel())


# Tracebacks and pickles should use the public names.
for _class in (Error, *Error.__subclasses__(), NoGPUWarning, PerformanceWarning):
    _class.__module__ = "gpukern"
