"""The results of earlier solves and fits, whose fields a model may read as parameters."""

import sys
from typing import Any, NoReturn

from gpukern._trace._run import refuse
from gpukern._trace._world._world import World

# By module and name. Reading an attribute of one changes nothing that a caller can see.
_CLASSES = {
    ("gpukern.ode._solution", "Solution"),
    ("gpukern.ode._solution", "Steps"),
    ("gpukern.ode._members", "EnsembleSolution"),
    ("scipy.optimize._optimize", "OptimizeResult"),
    ("scipy.integrate._ivp.ivp", "OdeResult"),
}


def is_result(cls: type) -> bool:
    return any(
        cls.__name__ == name and getattr(sys.modules.get(module), name, None) is cls
        for module, name in _CLASSES
    )


def _item(real: Any, key: Any, default: Any) -> Any:
    return real.get(key, default)


class Result:
    __slots__ = ("__real", "__world")
    __real: Any
    __world: World

    def __init__(self, world: World, real: Any) -> None:
        object.__setattr__(self, "_Result__world", world)
        object.__setattr__(self, "_Result__real", real)

    def _refuse(self, *_: Any) -> NoReturn:
        refuse(f"it does more with a {type(self.__real).__name__} than read its fields")

    __setattr__ = __delattr__ = __setitem__ = __delitem__ = _refuse
    __len__ = __iter__ = __contains__ = __bool__ = __eq__ = __reduce_ex__ = _refuse

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__real)

    def __getattr__(self, name: str) -> Any:
        if callable(getattr(type(self.__real), name, None)):
            self._refuse()
        self.__world.reads.attribute(self.__real, name)
        return self.__world.substitute(getattr(self.__real, name))

    def __getitem__(self, key: Any) -> Any:
        value = self.__real[key]
        self.__world.reads.attribute(self.__real, key, _item)
        return self.__world.substitute(value)
