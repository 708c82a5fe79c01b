"""A call's arguments as one flat list of values, and back."""

import operator
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._array import share_array
from gpukern._core import DeviceArray
from gpukern._trace._run import Transparent, refuse

MAX_ITEMS = 32  # of a tuple or a list whose items are values of their own
MAX_DEPTH = 2

_PLAIN = (int, float, complex, str, type(None), np.generic, np.dtype, type)

# None for one value; otherwise tuple or list, and the Nesting of each item.
Nesting = tuple[type, tuple["Nesting", ...]] | None


class Layout(NamedTuple):
    arguments: tuple[Nesting, ...]
    names: tuple[str, ...]  # of the last arguments


def is_plain(value: Any) -> bool:
    """Whether it holds no array, and so can be part of a key."""
    is_kind = isinstance(value, _PLAIN) and not isinstance(value, np.void)
    return is_kind and type(value).__module__.partition(".")[0] in ("builtins", "numpy")


def _flatten(value: Any, values: list[Any], depth: int) -> Nesting:
    cls = type(value)
    if cls in (tuple, list) and len(value) <= MAX_ITEMS and depth < MAX_DEPTH:
        return cls, tuple([_flatten(item, values, depth + 1) for item in value])
    shared = None if cls is np.ndarray or isinstance(value, _PLAIN) else share_array(value)
    values.append(value if shared is None else shared)
    return None


def flatten(args: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Layout, list[Any]]:
    """Other libraries' device arrays become ours."""
    values: list[Any] = []
    arguments = tuple([_flatten(x, values, 0) for x in (*args, *keywords.values())])
    return Layout(arguments, tuple(keywords)), values


def is_array(value: Any) -> bool:
    return type(value) is DeviceArray or type(value) is np.ndarray


def is_in_c_order(array: Any) -> bool:
    return bool(array._contiguous if type(array) is DeviceArray else array.flags.c_contiguous)


def _rebuilt(nesting: Nesting, values: Iterator[Any], lists: list[list[Any]]) -> Any:
    if nesting is None:
        return next(values)
    container = nesting[0]([_rebuilt(item, values, lists) for item in nesting[1]])
    if type(container) is list:
        lists.append(container)
    return container


class FlatCall(Transparent):
    """The function, of a call's values. Those at `points` are arrays without dimensions, and are
    given with one: the tracer would take them for scalars, which `+=` does not write to."""

    def __init__(self, function: Any, layout: Layout, points: Container[int]) -> None:
        self.__wrapped__, self._layout, self._points = function, layout, points

    def substituted(self, substitute: Callable[[Any], Any]) -> "FlatCall":
        return FlatCall(substitute(self.__wrapped__), self._layout, self._points)

    def __call__(self, *values: Any) -> Any:
        remaining = (x.reshape(()) if k in self._points else x for k, x in enumerate(values))
        lists: list[list[Any]] = []
        given = [_rebuilt(nesting, remaining, lists) for nesting in self._layout.arguments]
        before = [items.copy() for items in lists]
        count = len(given) - len(self._layout.names)
        keywords = dict(zip(self._layout.names, given[count:], strict=True))
        result = self.__wrapped__(*given[:count], **keywords)
        for old, new in zip(before, lists, strict=True):
            if len(old) != len(new) or not all(map(operator.is_, old, new)):
                refuse("it changes a list that it is given")
        if result.__class__ is not tuple and isinstance(result, tuple | list):
            refuse(f"it returns a {result.__class__.__name__}, and not an array or a plain tuple")
        if isinstance(result, tuple) and any(isinstance(x, tuple | list) for x in result):
            refuse("it returns a tuple with a tuple or a list in it")
        return result
