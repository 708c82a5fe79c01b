"""Substitutes for the few functions that need one of their own."""

import builtins
import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._trace import _values
from gpukern._trace._run import refuse
from gpukern._trace._world._foreign import Foreign
from gpukern._trace._world._vectorizing import Vectorized
from gpukern._trace._world._world import World

_ONLY_REPORT = frozenset({None, "ignore", "warn"})  # among the settings of np.errstate
_ACTS = "it asks NumPy to act on errors in arithmetic, which the device does not report"


class _Type:
    """`type`, which would otherwise tell a substitute from the real thing."""

    __slots__ = ("_world",)

    def __init__(self, world: World) -> None:
        self._world = world

    def __call__(self, value: Any, *rest: Any) -> Any:
        world = self._world
        if rest:
            refuse("it makes a class with type()")
        if id(value) in world.originals:
            return world.substitute(type(world.original(value)))
        cls = value.__class__
        is_own = cls.__module__ != "builtins" and not isinstance(value, _values.Substitute)
        return cls if is_own and not isinstance(value, np.generic) else world.substitute(cls)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(self._world.original(value), type)


def _errstate(**settings: Any) -> contextlib.AbstractContextManager[None]:
    if not _ONLY_REPORT.issuperset(settings.values()):
        refuse(_ACTS)
    return contextlib.nullcontext()


def under_errstate(world: World, real: types.FunctionType) -> Any:
    """For a function that np.errstate decorates."""
    cells = dict(zip(real.__code__.co_freevars, real.__closure__ or (), strict=True))
    state, function = cells["self"].cell_contents, world.substitute(cells["func"].cell_contents)
    settings = [getattr(state, f"_{x}") for x in ("all", "divide", "over", "under", "invalid")]
    if _ONLY_REPORT.issuperset(settings):
        return function
    return Foreign(_ACTS)


BY_ID: dict[int, Callable[[World], Any]] = {
    id(type): _Type,
    id(builtins.callable): lambda world: lambda value: callable(world.original(value)),
    id(np.vectorize): lambda world: functools.partial(Vectorized, world),
    id(np.errstate): lambda world: _errstate,
}
