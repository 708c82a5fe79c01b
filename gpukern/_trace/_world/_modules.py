"""Substitutes for modules."""

import types
from typing import Any, NoReturn

from gpukern._trace._run import refuse
from gpukern._trace._world._reads import MISSING
from gpukern._trace._world._world import World

_LOAD_LAZILY = ("numpy", "scipy", "gpukern")  # Their own __getattr__ only imports, or raises.


class Module:
    __slots__ = ("__dict__", "__real", "__world")
    __real: types.ModuleType
    __world: World

    def __init__(self, world: World, real: types.ModuleType) -> None:
        object.__setattr__(self, "_Module__world", world)
        object.__setattr__(self, "_Module__real", real)

    def __getattribute__(self, name: str) -> Any:
        if name == "__dict__":
            refuse("it uses a module's __dict__")
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        world, real = self.__world, self.__real
        value = world.reads.item(vars(real), name)
        if value is not MISSING:
            value = world.substitute(value)
        elif "__getattr__" in vars(real) and real.__name__.partition(".")[0] not in _LOAD_LAZILY:
            return world.substitute(vars(real)["__getattr__"])(name)
        else:
            value = world.substitute(getattr(real, name))
        object.__setattr__(self, name, value)
        return value

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        refuse(f"it assigns to {self.__real.__name__}.{name}")

    __delattr__ = __setattr__
