"""Which devices there are, and which is the default."""

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from gpukern import _core, _exit, _libraries
from gpukern._background import fork_safe_lock
from gpukern._core import Device
from gpukern._errors import DeviceError, NoGPUWarning, users_stacklevel

# functools.cache alone would let two threads open a device twice.
_opening = fork_safe_lock()


class Driver(NamedTuple):
    version: int  # 13000 for CUDA 13.0; 0 with no driver
    gpus: tuple[Device, ...]


@functools.cache
def _start_driver() -> Driver:
    path = _libraries.driver_path()
    started = Driver(*_core.open_gpus(path)) if path else Driver(0, ())
    _exit.watch(started.gpus)
    return started


_open_cpu = functools.cache(_core.open_cpu)


def driver() -> Driver:
    with _opening:
        return _start_driver()


def started_gpus() -> tuple[Device, ...]:
    """Every GPU, or none if nothing has started the driver."""
    return driver().gpus if _start_driver.cache_info().currsize else ()


def compiler_mismatch() -> str | None:
    """What to do, if NVRTC is too new for the driver."""
    needed, supported = _libraries.compiler().version[0], driver().version // 1000
    if not 0 < supported < needed:
        return None
    return (
        f"this driver cannot run code from NVRTC {needed}; update the driver, or uninstall "
        f"NVRTC and `pip install 'gpukern[cu{supported}]'`"
    )


def cpu() -> Device:
    with _opening:
        return _open_cpu()


def devices() -> list[Device]:
    """Every GPU, and then the CPU device."""
    return [*driver().gpus, cpu()]


def _default_device() -> Device:
    if name := os.environ.get("GPUKERN_DEVICE"):
        try:
            return find_device(name)
        except (ValueError, DeviceError) as error:
            raise DeviceError(f"GPUKERN_DEVICE={name}: {error}") from None
    if gpus := driver().gpus:
        return gpus[0]
    _core.set_device(cpu())  # First, so that the warning comes once even if it is an error.
    warnings.warn(
        "no GPU was found, so kernels run on the CPU device, which is far slower. Choose it with "
        "GPUKERN_DEVICE=cpu or gk.set_device('cpu') to silence this.",
        NoGPUWarning,
        stacklevel=users_stacklevel(),
    )
    return cpu()


def find_device(name: object) -> Device:
    """The device with this name, or the default one for None."""
    if name is None:
        return _default_device()
    if not isinstance(name, str):
        raise TypeError(f"a device is a Device, 'cuda', 'cuda:N' or 'cpu', not {name!r}")
    if name == "cpu":
        return cpu()
    match = re.fullmatch(r"cuda(?::([0-9]{1,6}))?", name)
    if not match:
        raise ValueError(f"a device is called 'cuda', 'cuda:N' or 'cpu', not {name!r}")
    index, gpus = int(match[1] or 0), driver().gpus
    if index >= len(gpus):
        present = ", ".join(map(str, devices()))
        raise DeviceError(f"there is no device {name}, only {present}; `gpukern info` says more")
    return gpus[index]


@contextlib.contextmanager
def sanitize() -> Iterator[None]:
    """Check this thread's launches for races and for reads of unwritten memory as well.

    Only the CPU device can; on a GPU this raises DeviceError.
    """
    device = _core.current_device()
    if not device._can_sanitize:
        raise DeviceError(
            f"gk.sanitize() cannot check {device}: enter it inside `with gk.Device('cpu')`, or run "
            "the program under NVIDIA's compute-sanitizer"
        )
    token = _core.start_sanitizing()
    try:
        yield
    finally:
        _core.sanitizing.reset(token)
