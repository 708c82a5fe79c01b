"""Running one of NumPy's functions on downloaded copies of its arrays."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._core import DeviceArray

_MAX_DEPTH = 64  # of NumPy's arrays, and so of the lists that it takes

# The functions that write to their first argument, and its name.
_WRITERS: dict[Callable[..., Any], str] = {
    np.copyto: "dst",
    np.fill_diagonal: "a",
    np.place: "arr",
    np.put: "a",
    np.put_along_axis: "arr",
    np.putmask: "a",
}


def _downloaded(value: Any, depth: int = 0) -> Any:
    """Copies are read-only, as is any view of them, since a write would not reach the device."""
    if isinstance(value, DeviceArray):
        host = np.asarray(value)
        host.flags.writeable = False
        return host[()] if value._is_value and not value.ndim else host
    if type(value) in (list, tuple) and depth < _MAX_DEPTH:
        return type(value)(_downloaded(item, depth + 1) for item in value)
    return value


@functools.cache
def _written_by(function: Callable[..., Any]) -> list[str | int]:
    """The names and the positions of the arguments that a function writes to."""
    keys: list[str | int] = ["out", _WRITERS[function], 0] if function in _WRITERS else ["out"]
    # Before NumPy 2.4, functions that are written in C have no signature.
    with contextlib.suppress(ValueError):
        parameters = inspect.signature(function).parameters.values()
        positional = [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
        if "out" in positional:
            keys.append(positional.index("out"))
    return keys


def on_host(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    given.pop("overwrite_input", None)  # It only allows what a read-only copy does not.
    written = _written_by(function)
    targets = {key: given[key] for key in written if isinstance(given.get(key), DeviceArray)}
    copies = {key: np.asarray(target) for key, target in targets.items()}
    host = {key: copies[key] if key in copies else _downloaded(x) for key, x in given.items()}
    positional = tuple(host.pop(i) for i in range(len(args)))
    # This does not dispatch again, as it would for a device array in some other container.
    result = np.empty(0).__array_function__(function, (np.ndarray,), positional, host)
    for key, target in targets.items():
        target.set(copies[key])
        if result is copies[key]:
            result = target
    return result
