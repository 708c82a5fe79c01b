"""gpukern's pytest plugin.

pytest loads it for every suite in the environment. So it lives outside the package gpukern, and
imports that only for a suite that asks for a device.
"""

from __future__ import annotations

import contextlib
import re
import sys
import warnings
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_gpukern._faults import FaultWatch

if TYPE_CHECKING:
    from gpukern import Device

__all__ = ["gpukern_device"]

_FIXTURE = "gpukern_device"
_GPU_MARKER = "gpu: needs a GPU, and is skipped if gpukern has none"
_WATCH = pytest.StashKey[FaultWatch]()


def _named_devices(config: pytest.Config) -> list[Device]:
    names = [name for text in config.getoption("--gpukern-device") for name in text.split(",")]
    if not names:
        return []
    import gpukern as gk

    try:
        return list(dict.fromkeys(gk.Device(name.strip()) for name in names))
    except (gk.DeviceError, ValueError) as error:
        raise pytest.UsageError(f"--gpukern-device: {error}") from None


def _selected_devices(config: pytest.Config) -> list[Device]:
    import gpukern as gk

    return _named_devices(config) or gk.devices()


def _current_device() -> Device:
    import gpukern as gk

    with warnings.catch_warnings(action="ignore", category=gk.NoGPUWarning):
        return gk.current_device()


def _needs_gpu(item: pytest.Item) -> bool:
    if not item.get_closest_marker("gpu"):
        return False
    if _FIXTURE in getattr(item, "fixturenames", ()):
        return True
    # A suite that has no use for gpukern, or registers the marker, has its own meaning for it.
    if "gpukern" not in sys.modules:
        return False
    lines = item.config.getini("markers")
    return not any(re.match(r"gpu\s*([:(]|$)", line) for line in lines if line != _GPU_MARKER)


def _find_device(item: pytest.Item, name: Device | str | None) -> Device:
    """The device that a test runs on, by default the current one. Skips the test if it cannot."""
    import gpukern as gk

    try:
        device = _current_device() if name is None else gk.Device(str(name))
    except gk.DeviceError as error:
        if name is None:
            raise
        _selected_devices(item.config)  # A driver that fails is no reason to skip.
        pytest.skip(str(error))
    if name is not None and device not in _selected_devices(item.config):
        pytest.skip(f"--gpukern-device leaves out {device}")
    if device.kind == "cuda":
        item.config.stash[_WATCH].skip_if_lost(item)
    elif _needs_gpu(item):
        pytest.skip("needs a GPU")
    return device


def _checks(item: pytest.Item) -> contextlib.AbstractContextManager[None]:
    wanted = item.config.getoption("--gpukern-sanitize")
    if wanted and not item.get_closest_marker("gpukern_no_sanitize"):
        import gpukern as gk

        if _current_device()._can_sanitize:
            return gk.sanitize()
    return contextlib.nullcontext()


@pytest.fixture
def gpukern_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """Each device in turn, made current: all that are present, or those of --gpukern-device."""
    device = _find_device(request.node, getattr(request, "param", None))
    with device, _checks(request.node):
        yield device
    if device.kind != "cuda" or not request.config.stash[_WATCH].fault:
        device.synchronize()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpukern")
    group.addoption(
        "--gpukern-device",
        action="append",
        default=[],
        metavar="NAMES",
        help="test on these devices alone, such as cpu or cuda:0,cuda:1; an absent one is an error",
    )
    group.addoption(
        "--gpukern-sanitize",
        action="store_true",
        help="on the CPU device, check kernels for races and for reads of unwritten memory",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _GPU_MARKER)
    config.addinivalue_line("markers", "gpukern_no_sanitize: --gpukern-sanitize leaves it alone")
    config.stash[_WATCH] = FaultWatch()
    config.pluginmanager.register(config.stash[_WATCH])


@pytest.hookimpl(tryfirst=True)  # before xdist starts its workers
def pytest_sessionstart(session: pytest.Session) -> None:
    if not (named := _named_devices(session.config)):
        return
    if session.config.getoption("--gpukern-sanitize") and not any(x._can_sanitize for x in named):
        raise pytest.UsageError(
            "--gpukern-sanitize checks only the CPU device, which --gpukern-device leaves out"
        )
    import gpukern as gk

    gk.set_device(named[0])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _FIXTURE not in metafunc.fixturenames:
        return
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
        if _FIXTURE in (re.split(r"[, ]+", names) if isinstance(names, str) else names):
            return
    devices = _selected_devices(metafunc.config)
    if _needs_gpu(metafunc.definition):
        devices = [device for device in devices if device.kind == "cuda"]
    cases = [pytest.param(device, id=str(device)) for device in devices]
    absent = pytest.param("cuda", marks=pytest.mark.skip(reason="needs a GPU"))
    metafunc.parametrize(_FIXTURE, cases or [absent], indirect=True)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if _needs_gpu(item) and _FIXTURE not in getattr(item, "fixturenames", ()):
        _find_device(item, None)


@pytest.hookimpl(hookwrapper=True)  # `wrapper` would stop every suite that has an old pluggy
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with _checks(item):
        yield
