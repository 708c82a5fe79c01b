"""Run your own CUDA C from Python, on a GPU or without one.

PYTEST_DONT_REWRITE: pytest would otherwise treat this package as part of its plugin.
"""

import importlib as _importlib
import typing as _typing

from gpukern import _hooks
from gpukern._arguments import In, InOut, Out, Pointer
from gpukern._array._assembly import (
    concatenate as concatenate,
    roll as roll,
    stack as stack,
    take as take,
)
from gpukern._array._composites import angle as angle, std as std, trace as trace, var as var
from gpukern._array._creation import (
    arange,
    asarray,
    empty_like,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from gpukern._array._functions import *  # noqa: F403
from gpukern._array._generated import Elementwise, Reduction, Scan
from gpukern._array._interop import from_dlpack
from gpukern._array._omissions import instead_of as _instead_of
from gpukern._array._views import (
    diagonal as diagonal,
    imag as imag,
    ravel as ravel,
    real as real,
    transpose as transpose,
)
from gpukern._compile import render
from gpukern._core import (
    Device,
    DeviceArray,
    Event,
    Graph,
    Kernel,
    Stream,
    all,
    any,
    argmax,
    argmin,
    cumprod as cumprod,
    cumsum as cumsum,
    current_device,
    dot,
    empty,
    error_norm,
    max,
    max_error,
    mean,
    min,
    nanmax,
    nanmin,
    norm,
    pinned_empty,
    prod,
    set_device,
    sum,
    synchronize,
    vdot,
)
from gpukern._devices import devices, sanitize
from gpukern._errors import (
    CompileError,
    DeviceError,
    Error,
    KernelFault,
    LaunchError,
    NoGPUWarning,
    OutOfMemoryError,
    PerformanceWarning,
    TemplateError,
)
from gpukern._module import Module
from gpukern._timing._benchmark import Timing, benchmark as benchmark
from gpukern._timing._profile import Profile, ProfileRow, profile as profile

__version__ = "0.1.0"

# A name that is added here replaces that of NumPy, math or the built-ins in programs that use
# `import *`. So functions like cumsum, profile and sin are public without being listed.
__all__ = [
    "CompileError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Elementwise",
    "Error",
    "Event",
    "Graph",
    "In",
    "InOut",
    "Kernel",
    "KernelFault",
    "LaunchError",
    "Module",
    "NoGPUWarning",
    "Out",
    "OutOfMemoryError",
    "PerformanceWarning",
    "Pointer",
    "Profile",
    "ProfileRow",
    "Reduction",
    "Scan",
    "Stream",
    "TemplateError",
    "Timing",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "asarray",
    "current_device",
    "devices",
    "dot",
    "empty",
    "empty_like",
    "error_norm",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "max",
    "max_error",
    "mean",
    "min",
    "nanmax",
    "nanmin",
    "norm",
    "ode",
    "ones",
    "ones_like",
    "pinned_empty",
    "prod",
    "render",
    "sanitize",
    "set_device",
    "sum",
    "synchronize",
    "vdot",
    "zeros",
    "zeros_like",
]

if _typing.TYPE_CHECKING:
    from gpukern import ode, testing as testing
else:

    def __getattr__(name: str) -> object:
        if name in ("ode", "testing"):  # Imported on first use, to keep `import gpukern` quick.
            return _importlib.import_module(f"gpukern.{name}")
        raise AttributeError(f"module 'gpukern' has no attribute {name!r}{_instead_of(name)}")


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext gpukern` calls: it adds the `%%cuda` magic, and shows printf in cells."""
    _importlib.import_module("gpukern._notebook._magic").load(shell)


_hooks.connect()
