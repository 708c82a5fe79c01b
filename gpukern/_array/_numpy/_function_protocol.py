"""NumPy's functions on device arrays (NEP 18): from our table, the tracer's, or the host."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from gpukern._array._numpy._entries import entries
from gpukern._array._numpy._host import on_host
from gpukern._array._numpy._table import Lacking, as_array
from gpukern._array._numpy._traced import run_traced
from gpukern._core import DeviceArray

_PLAIN_TYPES = frozenset({DeviceArray, np.ndarray})
_OMITTED = np._NoValue  # Wrappers pass NumPy's defaults on.


def _traced_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not isinstance(out := kwargs.get("out"), DeviceArray):
        return run_traced(function, args, kwargs)
    result = as_array(run_traced(function, args, {**kwargs, "out": None}))
    if (result.shape, result.dtype) != (out.shape, out.dtype):
        raise Lacking("each function has its own rules for such an out")
    out[...] = result
    return out


def array_function(
    array: DeviceArray,
    function: Callable[..., Any],
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """DeviceArray.__array_function__"""
    if kwargs:
        kwargs = {name: value for name, value in kwargs.items() if value is not _OMITTED}
    if not _PLAIN_TYPES.issuperset(types):
        others = [kind for kind in types if kind is not DeviceArray]
        if any(kind.__array_function__ is not np.ndarray.__array_function__ for kind in others):  # type: ignore[attr-defined]
            return NotImplemented
        return on_host(function, args, kwargs)
    entry = entries().get(function)
    with array.device:
        if entry and entry.takes(args, kwargs):
            try:
                return entry.run(*args, **kwargs)
            except Lacking:
                pass
        if entry is None or entry.or_traced:
            try:
                return _traced_function(function, args, kwargs)
            except Lacking:
                pass
    return on_host(function, args, kwargs)
