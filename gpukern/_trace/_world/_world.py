"""The substitutes of one trace. Nothing in them can change, so all its runs share them."""

import collections
import types
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpukern._trace._run import Identity, refuse
from gpukern._trace._world._reads import Reads

T = TypeVar("T")

# Objects of these very types cannot change and lead to nothing that can, so they serve as they are.
PLAIN = frozenset(
    {bool, int, float, complex, str, bytes, range, object}
    | {types.NoneType, types.EllipsisType, types.NotImplementedType}
    | {np.dtype(code).type for code in np.typecodes["All"] if code not in "OV"}
)


class World:
    def __init__(
        self, make: Callable[["World", Any], Any], *, is_on_host: bool, joins_paths: bool
    ) -> None:
        self._make = make
        self.is_on_host = is_on_host  # whether device arrays are replaced with NumPy's
        self.joins_paths = joins_paths  # through each helper, where it returns
        self._substitutes: dict[int, Any] = {}  # by the id of the real object
        self.originals: dict[int, Any] = {}  # by the id of the substitute
        self._kept: list[Any] = []  # so that no id is used twice
        self.reads = Reads()
        self.uses_device = False  # whether it met a device array or one of gk's functions
        self.identities_tested = Identity.NONE  # by the functions that were called
        # How many arguments and other arrays from outside it has met, by shape and dtype.
        self.arrays: collections.Counter[tuple[Any, ...]] = collections.Counter()
        self.depth = 0  # of calls
        # Each refuses if a substitute was changed past its guard, as by object.__setattr__.
        self.audits: list[Callable[[], None]] = []
        self.to_clear: list[Any] = [self._substitutes, self.originals, self._kept, self.audits]

    def close(self) -> None:
        """Breaks the cycles, so that the user's arrays need not wait for the garbage collector."""
        while self.to_clear:
            self.to_clear.pop().clear()

    def substitute(self, real: Any) -> Any:
        """It never refuses: a substitute does that, once it is used."""
        if type(real) in PLAIN:
            return real
        if id(real) in self._substitutes:
            return self._substitutes[id(real)]
        return self.remember(real, self._make(self, real))

    def keeping_shape(self, array: Any) -> Any:
        """For the stand-in of an array that exists outside the function."""
        shape = array.shape
        self.arrays[shape, array.dtype] += 1

        def audit() -> None:
            if array.shape != shape:
                refuse("it assigns to the shape of an array that exists outside it")

        self.audits.append(audit)
        return array

    def has_substitute(self, real: Any) -> bool:
        return id(real) in self._substitutes

    def remember(self, real: Any, substitute: T) -> T:
        """What may contain itself is remembered before it is filled."""
        self._substitutes[id(real)] = self._substitutes[id(substitute)] = substitute
        self.originals.setdefault(id(substitute), real)
        self._kept.append(real)
        return substitute

    def original(self, value: Any) -> Any:
        return self.originals.get(id(value), value)
