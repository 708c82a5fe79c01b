"""Arrays among `args` that the user's code gets a copy of. What it writes there must arrive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array import share_array
from gpukern._core import DeviceArray


def changed(before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.bool_]:
    """Which elements differ in any bit, so that a NaN equals itself."""
    raw = np.dtype((np.void, before.itemsize))
    return np.asarray(before.view(raw) != after.astype(before.dtype, copy=False).view(raw))


def read_only(value: Any) -> Any:
    """A view of a NumPy array, or anything else as it is."""
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


def write_back(original: Any, where: Any, values: NDArray[Any], name: str) -> None:
    """original[where] = values"""
    shared = share_array(original)
    if shared is not None and not shared._readonly:
        if isinstance(where, slice):
            shared[where] = values
        else:
            whole = shared.get()
            whole[where] = values
            shared[...] = whole
    elif isinstance(original, np.ndarray) and original.flags.writeable:
        original[where] = values
    else:
        raise ValueError(
            f"the right-hand side or an event wrote to {name}, which cannot take it. Pass an array "
            "that is not read-only, and to an executor, one in Each with a row for each member"
        )


class Loan:
    def __init__(self, original: Any, copy: DeviceArray, name: str) -> None:
        """`copy` was made of `original` just now."""
        self._original, self._copy, self.name = original, copy, name
        self._agreed = np.array(original)  # what both last held

    def give_back(self) -> None:
        """Only what changed is written, since another argument may overlap the original."""
        now = self._copy.get()
        if (where := changed(self._agreed, now)).any():
            write_back(self._original, where, now[where], self.name)
            self._agreed[where] = now[where]

    def is_stale(self) -> bool:
        """Whether the original has been changed by another name."""
        return bool(changed(self._agreed, np.asarray(self._original)).any())

    def renew(self) -> None:
        if self.is_stale():
            self._agreed = np.array(self._original)
            self._copy[...] = self._agreed
