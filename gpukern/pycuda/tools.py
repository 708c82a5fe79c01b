"""The default context, caches by context, C types, pools, occupancy and helpers for tests."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import gpukern as gk
from gpukern.pycuda._context import Context, Device
from gpukern.pycuda._dtypes import (
    Argument,
    ScalarArg,
    TypeNameNotKnown,
    VectorArg,
    dtype_to_ctype,
    get_arg_type,
    get_or_register_dtype,
    parse_c_arg,
    register_dtype,
)
from gpukern.pycuda._occupancy import DeviceData, OccupancyRecord
from gpukern.pycuda._pools import (
    DeviceMemoryPool,
    PageLockedAllocator,
    PageLockedMemoryPool,
    PooledDeviceAllocation,
    bitlog2,
)

__all__ = [
    "Argument", "DeviceData", "DeviceMemoryPool", "OccupancyRecord", "PageLockedAllocator",
    "PageLockedMemoryPool", "PooledDeviceAllocation", "ScalarArg", "TypeNameNotKnown", "VectorArg",
    "bitlog2", "clear_context_caches", "context_dependent_memoize", "dtype_to_ctype",
    "get_arg_type", "get_default_device", "get_or_register_dtype", "init_cuda_context_fixture",
    "make_default_context", "mark_cuda_test", "parse_c_arg", "register_dtype",
]  # fmt: skip

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_memoized: dict[object, Any] = {}


def get_default_device(default: int | None = None) -> Device:
    """The device that `CUDA_DEVICE` or ~/.cuda_device names, else `default` or the current one."""
    number, file = os.environ.get("CUDA_DEVICE"), Path(os.path.expanduser("~/.cuda_device"))
    if number is None and os.path.isfile(file):
        number = file.read_text(encoding="utf-8-sig")
    if number is None:
        return Context.get_device() if default is None else Device(default)
    if not number.strip().isdecimal():
        raise TypeError(f"CUDA_DEVICE or ~/.cuda_device must be a device's number, not {number!r}")
    return Device(int(number))


def make_default_context(ctx_maker: Callable[[Device], Context] | None = None) -> Context:
    """A context on `get_default_device()`, made current."""
    return (ctx_maker or Device.make_context)(get_default_device())


def context_dependent_memoize(
    func: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """Decorates a function so that its results are remembered for each context."""

    @functools.wraps(func)
    def remembering(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        key = (func, Context.get_current(), gk.current_device(), args, frozenset(kwargs.items()))
        if key not in _memoized:
            _memoized[key] = func(*args, **kwargs)
        result: _Result = _memoized[key]
        return result

    return remembering


def clear_context_caches() -> None:
    """Forget all that `context_dependent_memoize` remembered."""
    _memoized.clear()


def init_cuda_context_fixture() -> Iterator[None]:
    """The body of a pytest fixture that gives each test a context of its own."""
    context = make_default_context()
    try:
        yield
    finally:
        context.pop()
        clear_context_caches()


def mark_cuda_test(inner_f: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Decorates a test so that it runs in a context of its own."""
    return contextlib.contextmanager(init_cuda_context_fixture)()(inner_f)
