"""The traces of the latest solve, which serve the next if nothing that they read has changed.

They refer to the user's objects. So only one solve's are kept, none that read a device array or
much of the host's memory, and a full garbage collection drops them.
"""

import gc
import types
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from gpukern._trace import Structure, Trace, Variable

_OLDEST_GENERATION = 2


class Recorded(NamedTuple):
    function: Any
    arguments: Sequence[Any]
    trace: Trace | None  # None for a function that came as a graph
    structure: Structure
    constants: Sequence[Any]


_by_role: dict[int, Recorded] = {}


def _is_same(a: Any, b: Any) -> bool:
    """Each use of a method, and each solve's Variable, is a new object."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Variable):  # A trace that relies on the bounds is never current.
        return bool(a._replace(bounds=None) == b._replace(bounds=None))
    return type(a) is types.MethodType and a.__self__ is b.__self__ and a.__func__ is b.__func__


def recall(role: int, function: Any, arguments: Sequence[Any]) -> Recorded | None:
    """`role` tells a solve's functions apart."""
    known = _by_role.get(role)
    if known is None or len(known.arguments) != len(arguments):
        return None
    is_same = _is_same(known.function, function) and all(map(_is_same, known.arguments, arguments))
    return known if is_same and known.trace and known.trace.is_current() else None


def keep(by_role: dict[int, Recorded], spared: Container[int] = ()) -> None:
    """In place of the earlier ones, except those of roles that are traced apart and so `spared`."""
    global _by_role
    by_role = {role: x for role, x in _by_role.items() if role in spared} | by_role
    _by_role = {role: x for role, x in by_role.items() if x.trace and x.trace.is_light}


def _drop_before_full_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] == _OLDEST_GENERATION:
        keep({})


gc.callbacks.append(_drop_before_full_collection)
