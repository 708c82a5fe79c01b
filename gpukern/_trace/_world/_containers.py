"""Copies of the containers outside a function, which refuse to be changed."""

import collections
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpukern._trace._run import refuse
from gpukern._trace._values import Scalar, item_at
from gpukern._trace._world._world import PLAIN, World


def _refusing(kind: str) -> Callable[..., NoReturn]:
    def change(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(f"it changes a {kind} that exists outside it")

    return change


class OuterList(list[Any]):
    __slots__ = ()
    append = clear = extend = insert = pop = remove = reverse = sort = _refusing("list")
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refusing("list")

    def __getitem__(self, key: Any) -> Any:
        return item_at(self, key) if type(key) is Scalar else list.__getitem__(self, key)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)  # A copy is the function's own.


class OuterDict(dict[Any, Any]):
    __slots__ = ()
    clear = pop = popitem = setdefault = update = _refusing("dict")
    __setitem__ = __delitem__ = __ior__ = _refusing("dict")

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return dict, (dict(self),)


class OuterDefaultDict(OuterDict):
    __slots__ = ()
    __missing__ = _refusing("defaultdict")


class OuterSet(set[Any]):
    __slots__ = ("_order",)

    def __init__(self, items: list[Any]) -> None:
        super().__init__(items)
        self._order = items

    def __iter__(self) -> Iterator[Any]:
        return iter(self._order)  # The real set's order depends on its history.

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return set, (self._order,)

    add = clear = discard = pop = remove = update = _refusing("set")
    difference_update = intersection_update = symmetric_difference_update = _refusing("set")
    __iand__ = __ior__ = __isub__ = __ixor__ = _refusing("set")


def substitutes(world: World, items: Iterable[Any]) -> list[Any]:
    items = list(items)
    return items if PLAIN.issuperset(map(type, items)) else [world.substitute(x) for x in items]


def _audit(world: World, kind: str, contents: Callable[[], Iterable[Any]]) -> None:
    """list.append(outer, x) and the like get past the guards."""
    before = list(contents())

    def audit() -> None:
        after = list(contents())
        if len(after) != len(before) or not all(map(operator.is_, before, after)):
            _refusing(kind)()

    world.audits.append(audit)


def fill_list(world: World, real: list[Any], copy: list[Any]) -> None:
    list.extend(copy, substitutes(world, world.reads.items(lambda: list.__iter__(real))))
    _audit(world, "list", lambda: list.__iter__(copy))


def fill_dict(world: World, real: dict[Any, Any], copy: dict[Any, Any]) -> None:
    # An OrderedDict keeps its order apart from the dict's.
    cls: Any = collections.OrderedDict if type(real) is collections.OrderedDict else dict
    keys = substitutes(world, world.reads.items(lambda: cls.keys(real)))
    values = substitutes(world, world.reads.items(lambda: cls.values(real)))
    dict.update(copy, zip(keys, values, strict=True))
    _audit(world, "dict", lambda: dict.values(copy))


def outer_list(world: World, real: list[Any]) -> OuterList:
    copy = world.remember(real, OuterList())
    fill_list(world, real, copy)
    return copy


def outer_dict(world: World, real: dict[Any, Any]) -> OuterDict:
    kind = OuterDefaultDict if type(real) is collections.defaultdict else OuterDict
    copy = world.remember(real, kind())
    fill_dict(world, real, copy)
    return copy


def outer_objects(world: World, real: NDArray[Any]) -> NDArray[Any]:
    """An array of objects, such as a table of operators."""
    world.reads.is_incomplete = True
    copy = world.remember(real, np.empty_like(real))
    for index in np.ndindex(real.shape):
        copy[index] = world.substitute(real[index])
    _audit(world, "NumPy array", lambda: copy.flat)
    return copy


def outer_set(world: World, real: set[Any]) -> OuterSet:
    copy = OuterSet(substitutes(world, world.reads.items(lambda: real)))
    _audit(world, "set", lambda: set.__iter__(copy))
    return copy
