"""What the user's code gets instead of a function or a class of NumPy's, SciPy's or Python's."""

import functools
from typing import Any

import numpy as np

from gpukern._trace._values._calls import call
from gpukern._trace._values._conversion import known
from gpukern._trace._values._registry import implementation_of, unconditional
from gpukern._trace._values._stand_ins import Substitute


class Replacement(Substitute):
    __slots__ = ("_function",)

    def __init__(self, function: Any) -> None:
        self._function = function

    def unwrapped(self) -> Any:
        return self._function

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if ours := unconditional.get(self._function):
            return ours(*args, **keywords)
        return call(self._function, args, keywords)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._function, name)
        is_method = callable(value) and not name.startswith("_")
        return Replacement(value) if is_method else value

    def __eq__(self, other: object) -> bool:
        return bool(self._function == (known(other) if isinstance(other, Replacement) else other))

    def __hash__(self) -> int:
        return hash(self._function)

    def __repr__(self) -> str:
        return repr(self._function)


class ClassReplacement(Replacement):
    """It serves in isinstance(), in annotations and as a dtype too."""

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._function)  # type: ignore[no-any-return]

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._function)

    def __subclasscheck__(self, cls: Any) -> bool:
        return issubclass(known(cls), self._function)

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (self._function,)

    def __or__(self, other: Any) -> Any:
        return self._function | known(other)

    def __ror__(self, other: Any) -> Any:
        return known(other) | self._function

    def __getitem__(self, parameters: Any) -> Any:
        return self._function[known(parameters)]


class IndexReplacement(Replacement):
    """Of np.r_ and its like, which are called with brackets."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        return call(self._function.__getitem__, (key,), {})


@functools.cache
def replacement(function: Any) -> Any:
    """With no traced argument it calls the real one and wraps the result. Otherwise it calls ours,
    or refuses. Builtins that work on stand-ins as they are, such as len, are their own."""
    if getattr(function, "__module__", "") == "builtins" and not implementation_of(function):
        return function
    if isinstance(function, type):
        is_error = issubclass(function, BaseException)  # `except` takes nothing else.
        return function if is_error else ClassReplacement(function)
    return Replacement(function) if callable(function) else IndexReplacement(function)
