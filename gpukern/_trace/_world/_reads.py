"""What a function read from outside, so that its trace can be reused while none of it changes."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSING: Any = object()
# Of all host arrays together. To compare more would take about as long as to trace again.
MAX_BYTES = 2**20

_UNCHANGING = (bool, int, float, complex, str, type(None), np.generic, np.dtype)


def _state(array: NDArray[Any]) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype, array.tobytes()


def _has_state(array: NDArray[Any], state: tuple[Any, ...]) -> bool:
    if not array.flags.c_contiguous or array.dtype.char not in "fdFD":
        return _state(array) == state
    # Unlike ==, startswith takes the array's memory with no copy.
    return (array.shape, array.strides, array.dtype) == state[:3] and state[3].startswith(
        array.data
    )


class Reads:
    __slots__ = ("_arrays", "_bytes", "_collections", "_reads", "is_incomplete")

    def __init__(self) -> None:
        self._reads: dict[Any, tuple[Callable[[Any, Any, Any], Any], Any, Any, Any]] = {}
        self._collections: list[tuple[Callable[[], Iterable[Any]], list[Any]]] = []
        self._arrays: list[tuple[NDArray[Any], tuple[Any, ...]]] = []
        self._bytes = 0
        self.is_incomplete = False  # Something could change without our seeing it.

    def item(self, mapping: dict[str, Any], key: str) -> Any:
        """Gives MISSING if there is none."""
        value = dict.get(mapping, key, MISSING)
        self._reads.setdefault((id(mapping), key), (dict.get, mapping, key, value))
        return value

    def attribute(self, owner: object, name: Any, get: Callable[..., Any] = getattr) -> Any:
        value = get(owner, name, MISSING)
        self._reads.setdefault((id(owner), name, get), (get, owner, name, value))
        return value

    def items(self, get: Callable[[], Iterable[Any]]) -> list[Any]:
        items = list(get())
        self._collections.append((get, items))
        return items

    def array(self, array: NDArray[Any]) -> None:
        """Its values count: the graph may hold what was computed from them."""
        self._bytes += array.nbytes
        if self._bytes > MAX_BYTES:
            self.is_incomplete = True
        elif not self.is_incomplete:
            self._arrays.append((array, _state(array)))

    def whole(self, thing: Any) -> None:
        """For an object such as a sparse matrix, any of whose attributes may have been read."""
        has_slots = any(vars(cls).get("__slots__") for cls in type(thing).__mro__)
        if (
            has_slots
            or isinstance(thing, np.ndarray | dict | list)
            or not hasattr(thing, "__dict__")
        ):
            self.is_incomplete = True
        else:
            for value in self.items(lambda: vars(thing).values()):
                for part in value if type(value) is tuple else (value,):
                    if type(part) is np.ndarray and not part.dtype.hasobject:
                        self.array(part)
                    elif not isinstance(part, _UNCHANGING):
                        self.is_incomplete = True

    def are_current(self) -> bool:
        if self.is_incomplete:
            return False
        try:
            for get, owner, key, value in self._reads.values():  # all() is twice as slow
                if get(owner, key, MISSING) is not value:
                    return False
        except ValueError:  # A cell has been emptied.
            return False
        for get_items, before in self._collections:
            now = list(get_items())
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                return False
        return not self._arrays or all(_has_state(*x) for x in self._arrays)
