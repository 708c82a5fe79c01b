"""The table of NumPy's functions that run on the device, and how they take their arguments.

An entry has the names and the order of NumPy's parameters, but only those that it supports. It is
called with its array's device current.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gpukern._array._assembly import stack
from gpukern._array._creation import asarray
from gpukern._array._interop import share_array
from gpukern._compile import C_TYPES
from gpukern._core import DeviceArray

Function = TypeVar("Function", bound=Callable[..., Any])
Axes = int | tuple[int, ...] | None


class Lacking(Exception):
    """This use of a function needs the host. It is raised before anything is written."""


class Entry(NamedTuple):
    run: Callable[..., Any]
    most_positional: int
    keywords: frozenset[str] | None  # None for any
    or_traced: bool  # whether the tracer is asked for the uses that it lacks

    def takes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if len(args) > self.most_positional:
            return False
        return self.keywords is None or self.keywords.issuperset(kwargs)


FUNCTIONS: dict[Callable[..., Any], Entry] = {}


def implements(
    *functions: Callable[..., Any], or_traced: bool = False
) -> Callable[[Function], Function]:
    def register(run: Function) -> Function:
        code = run.__code__
        names = code.co_varnames[
            code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount
        ]
        entry = Entry(
            run,
            sys.maxsize if code.co_flags & inspect.CO_VARARGS else code.co_argcount,
            None if code.co_flags & inspect.CO_VARKEYWORDS else frozenset(names),
            or_traced,
        )
        FUNCTIONS.update(dict.fromkeys(functions, entry))
        return run

    return register


def as_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    """A dtype of numbers that the device has, or None for None."""
    if dtype is None:
        return None
    dtype = np.dtype(dtype)
    if dtype.name not in C_TYPES or not dtype.isnative:
        raise Lacking(f"the device has no {dtype}")
    return dtype


def as_array(value: Any) -> DeviceArray:
    """Host data is uploaded, with the dtype that numpy.asarray gives it."""
    if isinstance(value, DeviceArray):
        return value
    if isinstance(value, list | tuple) and DeviceArray in map(type, value):
        return stack([as_array(item) for item in value])
    if (shared := share_array(value)) is not None:
        return shared
    host = np.asanyarray(value)
    if np.ma.isMaskedArray(host):
        raise Lacking("the device has no masks")
    return asarray(host, as_dtype(host.dtype.newbyteorder("=")))


def as_numbers(value: Any) -> DeviceArray:
    array = as_array(value)
    if array.dtype.names:
        raise Lacking("the device cannot compute with records")
    return array


def as_operand(value: Any) -> Any:
    """For a ufunc. A Python number stays one, so it takes the arrays' precision."""
    return value if isinstance(value, int | float | complex) else as_numbers(value)


def as_output(out: Any) -> DeviceArray | None:
    if out is not None and not isinstance(out, DeviceArray):
        raise Lacking("out is not a device array")
    return out
