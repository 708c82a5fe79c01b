"""The values inside an argument, which may be a struct written as a tuple, a list or a dict."""

from collections.abc import Callable
from typing import Any

MAX_DEPTH = 64  # as for the types of parameters


def map_values(function: Callable[[Any], Any], value: Any, depth: int = 0) -> Any:
    """The same structure, with `function` applied to all that is in it."""
    if not isinstance(value, tuple | list | dict):
        return function(value)
    if depth > MAX_DEPTH:
        raise ValueError(f"an argument is nested more than {MAX_DEPTH} deep")
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()  # It goes by its names.
    if isinstance(value, dict):
        return {key: map_values(function, item, depth + 1) for key, item in value.items()}
    return tuple(map_values(function, item, depth + 1) for item in value)
