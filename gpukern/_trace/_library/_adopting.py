"""Substitutes for objects of NumPy's and SciPy's classes, which let nothing change the original."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from gpukern._trace._run import refuse
from gpukern._trace._values import Substitute, adopters, outer, wrap

Adopter = Callable[[Any], Any]


def adopts(module: str, *names: str) -> Callable[[Adopter], Adopter]:
    """For instances of these very classes, since a subclass may mean anything. The module is not
    imported: if the user has not, there are none."""

    def register(adopter: Adopter) -> Adopter:
        def adopt(value: Any) -> Any:
            cls = type(value)
            is_ours = cls.__name__ in names and cls is getattr(
                sys.modules.get(module), cls.__name__, None
            )
            return adopter(value) if is_ours else NotImplemented

        adopters.append(adopt)
        return adopter

    return register


def read_only(value: Any) -> Any:
    """What the user's code gets for a part of an adopted object."""
    if type(value) is tuple:
        return tuple(map(read_only, value))
    is_table = type(value) is np.ndarray and value.dtype != object
    if not is_table and isinstance(value, list | dict | np.ndarray):
        refuse("it reads the lists within one of SciPy's objects")
    return outer(value) if is_table else wrap(value)


class Adopted(Substitute):
    """Its own attributes start with an underscore, and only those may be assigned to."""

    def _refuse(self, use: str) -> NoReturn:
        name = self.__class__.__name__
        refuse(f"it {use} a {name}{' that varies' if self.is_traced() else ''}")

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            self._refuse(f"assigns to .{name} of")
        object.__setattr__(self, name, value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        self._refuse("makes an array of")

    def __repr__(self) -> str:
        return repr(self.unwrapped())
