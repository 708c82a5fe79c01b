"""The traces of the latest solve, which serve the next if nothing that they read has changed.

They refer to the user's objects. So only one solve's are kept, none that read a device array or
much of the host's memory, and a full garbage collection drops them.
"""

import gc
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpukern._trace import Structure, Trace, Variable

_OLDEST_GENERATION = 2


class Recorded(NamedTuple):
    function: Any
    arguments: Sequence[Any]
    trace: Trace | None  # None for a function that came as a graph
    structure: Structure
    constants: Sequence[Any]


# What a function is to its solve: "rhs", or ("event", 2) for one of several.
Role = str | tuple[str, int]

_by_role: dict[Role, Recorded] = {}


def _is_same(a: Any, b: Any) -> bool:
    """Each use of a method, and each solve's Variable, is a new object."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Variable):  # A trace that relies on the bounds is never current.
        return bool((a.shape, a.dtype, a.is_python) == (b.shape, b.dtype, b.is_python))
    return type(a) is types.MethodType and a.__self__ is b.__self__ and a.__func__ is b.__func__


def recall(role: Role, function: Any, arguments: Sequence[Any]) -> Recorded | None:
    known = _by_role.get(role)
    if known is None or len(known.arguments) != len(arguments):
        return None
    is_same = _is_same(known.function, function) and all(map(_is_same, known.arguments, arguments))
    return known if is_same and known.trace and known.trace.is_current() else None


def add(by_role: dict[Role, Recorded]) -> None:
    global _by_role
    _by_role = {role: x for role, x in (_by_role | by_role).items() if x.trace and x.trace.is_light}


def replace(by_role: dict[Role, Recorded], spared: Role | None = None) -> None:
    """Forgets the earlier ones, except that of a role which is traced apart."""
    global _by_role
    _by_role = {role: x for role, x in _by_role.items() if role == spared}
    add(by_role)


def _drop_before_full_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] == _OLDEST_GENERATION:
        replace({})


gc.callbacks.append(_drop_before_full_collection)
