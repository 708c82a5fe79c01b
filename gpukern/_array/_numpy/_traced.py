"""The functions that have no entry in our table, but that the tracer has in its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._array._creation import asarray
from gpukern._array._numpy._host import on_host
from gpukern._array._numpy._table import Lacking, as_dtype
from gpukern._core import DeviceArray

# Code for the host, such as Matplotlib, calls these on a device array or its elements.
_FOR_THE_HOST = frozenset({np.broadcast_arrays, np.linspace})
_FACTORISE = frozenset({np.linalg.solve, np.linalg.inv, np.linalg.det})
# The device divides by zero where NumPy raises: for weights that sum to it, or a singular matrix.
_MAY_RAISE = frozenset({np.average, np.linalg.solve, np.linalg.inv})
_GIVE_PYTHON_BOOLS = frozenset({np.allclose, np.array_equal})
_MOST_ITEMS, _MOST_LEVELS = 32, 2  # of the lists that a fused function looks into
_MOST_ORDER = 4  # An inverse compiles for 3 s at order 5, and for 13 s at order 8.
_PLAIN = (int, float, complex, str, type(None), np.generic, np.dtype)


class _Tracer:
    find: Callable[..., Callable[..., Any] | None]


def connect_tracer(find: Callable[..., Callable[..., Any] | None]) -> None:
    """The tracer is a layer above. `find` is its eager()."""
    _Tracer.find = find


def _holds_device_array(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(_holds_device_array, value))
    return type(value) is DeviceArray


def _for_tracer(value: Any, level: int = 0) -> Any:
    if type(value) in (DeviceArray, np.ndarray) or isinstance(value, _PLAIN) or callable(value):
        return value
    if type(value) in (list, tuple):
        if len(value) <= _MOST_ITEMS and level < _MOST_LEVELS:
            return type(value)([_for_tracer(item, level + 1) for item in value])
        if not _holds_device_array(value):
            return np.asarray(value)
    raise Lacking(f"it is given a {type(value).__name__}")


def _uploaded(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_uploaded, result))
    if type(result) is not np.ndarray:
        return result
    try:
        array = asarray(result, as_dtype(result.dtype))
    except Lacking:
        return result
    return array if result.flags.writeable else array._readonly_view()


def _through_host(function: Any, args: Any, keywords: dict[str, Any], reason: str) -> Any:
    """For a use that cannot be traced. Where the result is does not depend on that."""
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        raise Lacking(reason)
    result = on_host(function, args, keywords)
    return result if any(result is x for x in (*args, *keywords.values())) else _uploaded(result)


def _factorises_on_host(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Only a stack of small matrices is worth the compile of an elimination."""
    if function not in _FACTORISE:
        return False
    shape = np.shape(args[0] if args else keywords["a"])
    return len(shape) <= 2 or shape[-1] > _MOST_ORDER


def traced_version(function: Any) -> Callable[..., Any] | None:
    return None if function in _FOR_THE_HOST else _Tracer.find(function, _through_host)


def run_traced(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """It raises Lacking, before anything is written, if the tracer has no such function."""
    if (run := traced_version(function)) is None:
        raise Lacking("it has no code for the device")
    if _factorises_on_host(function, args, keywords):
        return _through_host(function, args, keywords, "it factorises a matrix")
    if keywords.get("out") is not None:
        raise Lacking("it is given out=")
    try:
        given = [_for_tracer(x) for x in args]
        options = {name: _for_tracer(x) for name, x in keywords.items() if name != "out"}
    except Lacking as reason:
        return _through_host(function, args, keywords, str(reason))
    result = run(*given, **options)
    if function in _MAY_RAISE and type(result) is not tuple and not np.isfinite(result).all():
        return _through_host(function, args, keywords, "NumPy may raise")
    return bool(result) if function in _GIVE_PYTHON_BOOLS else result
