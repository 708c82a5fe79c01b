"""Functions that Numba compiles. Their Python code is followed."""

import functools
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpukern._trace._world._foreign import Foreign
from gpukern._trace._world._reads import Reads
from gpukern._trace._world._world import World


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names_in(inner)


@functools.lru_cache(maxsize=256)
def _first_seen(function: types.FunctionType) -> Reads:
    """Numba keeps the values that globals had when it compiled. The check against a real call
    shows whether those are the ones that we see first."""
    reads, names = Reads(), set(_names_in(function.__code__))
    pending = [reads.attribute(cell, "cell_contents") for cell in function.__closure__ or ()]
    pending += [reads.item(function.__globals__, name) for name in names]
    seen = set()
    while pending:
        value = pending.pop()
        if isinstance(value, np.ndarray):
            reads.array(value)
        elif isinstance(value, tuple):
            pending += value
        elif isinstance(value, types.ModuleType) and value not in seen:
            seen.add(value)
            pending += [reads.item(vars(value), name) for name in names if name in vars(value)]
    return reads


def jitted(world: World, real: Any) -> Any:
    """None if it is some other object of Numba's."""
    function = getattr(real, "py_func", None)
    if type(function) is not types.FunctionType:
        return None
    if not getattr(real, "_can_compile", True):
        return Foreign("it calls a function that Numba has compiled for stated types")
    if not _first_seen(function).are_current():
        return Foreign("it calls a function whose globals may have changed since Numba compiled it")
    return world.substitute(function)
