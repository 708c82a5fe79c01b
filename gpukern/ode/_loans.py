"""Arrays among `args` that the user's code gets a copy of. What it writes there must arrive."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpukern._array import share_array
from gpukern._core import DeviceArray


def differ(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """In any bit, so that a NaN equals itself."""
    return first.tobytes() != second.astype(first.dtype, copy=False).tobytes()


def write_back(original: Any, values: NDArray[Any], name: str, rows: slice = slice(None)) -> None:
    shared = share_array(original)
    if shared is not None and not shared._readonly:
        shared[rows] = values
    elif isinstance(original, np.ndarray) and original.flags.writeable:
        original[rows] = values
    else:
        raise ValueError(
            f"the right-hand side or an event wrote to {name}, which cannot take it. Pass an array "
            "that is not read-only, and to an executor, one in Each with a row for each member"
        )


class Loan(NamedTuple):
    give_back: Callable[[], object]

    @classmethod
    def of_upload(cls, original: Any, copy: DeviceArray, name: str) -> Self:
        """`copy` was made of `original` just now, which is left alone unless the copy changes."""
        before = np.array(original)

        def give_back() -> None:
            if differ(after := copy.get(), before):
                write_back(original, after, name)

        return cls(give_back)
