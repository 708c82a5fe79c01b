"""Room for a solution, or an error that says how to need less."""

from typing import Any, Protocol

import numpy as np

from gpukern._core import DeviceArray, empty
from gpukern._devices import cpu
from gpukern._errors import OutOfMemoryError

EVERY_STEP = "Every step is kept: pass t_eval for only the times you need, and no dense_output."
FEWER_EVENTS = "Give a smaller max_events."
FEWER_TIMES = "Pass fewer times in t_eval."
_ALWAYS_FITS = 64 << 20  # bytes


class HasDtype(Protocol):
    @property
    def dtype(self) -> np.dtype[Any]: ...


def allocate_output(shape: tuple[int, ...], like: HasDtype, advice: str) -> DeviceArray:
    try:
        return empty(shape, like.dtype)
    except OutOfMemoryError as error:
        raise OutOfMemoryError(f"the solution does not fit in memory. {advice}\n{error}") from None


def require_host_bytes(needed: int, advice: str) -> None:
    """The system would promise the memory, and kill the process when it is used."""
    if needed > _ALWAYS_FITS and needed > (free := cpu().memory_info().free):
        raise OutOfMemoryError(
            f"the solution needs {needed:,} bytes on the host, which has {free:,} free. {advice}"
        )
