"""The values inside an argument, which may be in tuples, lists and dicts."""

import copy
import operator
from collections.abc import Callable
from typing import Any

MAX_DEPTH = 64  # as for the types of parameters


def map_values(function: Callable[[Any], Any], value: Any, depth: int = 0) -> Any:
    """Containers of the same classes, with `function` applied to all that is in them."""
    if not isinstance(value, tuple | list | dict):
        return function(value)
    if depth > MAX_DEPTH:
        raise ValueError(f"an argument is nested more than {MAX_DEPTH} deep")
    if isinstance(value, tuple):
        items = [map_values(function, item, depth + 1) for item in value]
        if all(map(operator.is_, items, value)):
            return value
        return getattr(type(value), "_make", type(value))(items)
    result = copy.copy(value)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if (new := map_values(function, item, depth + 1)) is not item:
            result[key] = new
    return result
