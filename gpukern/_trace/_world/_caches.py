"""functools' caches. What they hold outlives the call, so it counts as outside the function."""

import types
from collections.abc import Callable
from typing import Any

from gpukern._trace import _values
from gpukern._trace._world._world import PLAIN, World


def _as_outer(world: World, result: Any) -> Any:
    return result if _values.is_traced(result) else world.substitute(_values.known(result))


class CachedProperty:
    """It is reached only if the instance has no value yet."""

    def __init__(self, world: World, function: Callable[[Any], Any], name: str) -> None:
        self._world, self._function, self._name = world, function, name
        self._of_outer: dict[int, Any] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if id(instance) not in self._world.originals:
            return vars(instance).setdefault(self._name, self._function(instance))
        if id(instance) not in self._of_outer:
            self._of_outer[id(instance)] = _as_outer(self._world, self._function(instance))
        return self._of_outer[id(instance)]


class CachedFunction:
    __slots__ = ("_real", "_results", "_world")

    def __init__(self, world: World, real: Any) -> None:
        self._world, self._real = world, real
        self._results: dict[Any, Any] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        world, given = self._world, (*args, *kwargs.values())
        function = world.substitute(self._real.__wrapped__)
        if not all(map(self._is_outer, given)):
            return _as_outer(world, function(*args, **kwargs))
        key = (given, tuple(kwargs), tuple(map(type, given)))
        if key not in self._results:
            result = _as_outer(world, function(*args, **kwargs))
            world.reads.is_incomplete = True
            # The copy has shown that a call does no harm, and the cache may hold an older result.
            if self._real.cache_info().currsize:
                named = {name: world.original(x) for name, x in kwargs.items()}
                result = world.substitute(self._real(*map(world.original, args), **named))
            self._results[key] = result
        return self._results[key]

    def _is_outer(self, value: Any) -> bool:
        if type(value) is tuple and all(type(x) in PLAIN for x in value):
            return True
        return type(value) in PLAIN or id(value) in self._world.originals
