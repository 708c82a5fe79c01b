"""An `observe` that is not compiled, and so is called on the host with each output's state."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray
from gpukern._core import DeviceArray
from gpukern.ode._dense import interpolate
from gpukern.ode._inputs import Each, refuse_mask, row_of
from gpukern.ode._loans import read_only

MOST_BYTES_AT_ONCE = 1 << 20  # of states that are downloaded, unless one is larger


def _checked(result: Any) -> NDArray[Any]:
    refuse_mask("observe's result", result)
    try:
        values = np.array(result)
    except ValueError as error:
        raise ValueError(
            "observe must return numbers, but gave items of several shapes; join them with "
            "np.hstack"
        ) from error
    if values.dtype.kind not in "biufc":
        given = type(result).__name__ if values.dtype.kind == "O" else values.dtype
        raise TypeError(f"observe must return numbers, not {given}")
    if values.ndim > 1 or not values.size:
        raise ValueError(
            f"observe must return one number or a 1-D array of some, not the shape {values.shape}"
        )
    is_kept = values.dtype.name in ("float32", "complex64")
    return values.reshape(-1).astype(values.dtype if is_kept else np.result_type(values, float))


def require_one_count(counts: set[int]) -> None:
    if len(counts) > 1:
        raise ValueError(f"observe must always return as many values, but gave {sorted(counts)}")


class CalledObserver:
    """Collects the values along one solve. Of the states, it keeps only the `last`."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any]) -> None:
        self._function, self._args = function, [read_only(x) for x in args]
        self._columns: list[NDArray[Any]] = []
        self.last: NDArray[Any] | None = None

    @property
    def count(self) -> int:
        return len(self._columns)

    def take(self, times: NDArray[np.float64], states: Iterable[NDArray[Any]]) -> None:
        for t, y in zip(times.tolist(), states, strict=False):
            self._columns.append(self._call(t, y))
            self.last = y

    def take_within(
        self,
        times: NDArray[np.float64],
        rows: NDArray[np.intp],
        steps: NDArray[Any],
        polynomials: DeviceArray,
    ) -> None:
        """Each time lies in that row of `steps`, which are lines of the log."""
        fractions = (times - steps["t"][rows]) / (steps["end"] - steps["t"])[rows]
        at_once = max(MOST_BYTES_AT_ONCE // polynomials[0, 0].nbytes, 1)
        for first in range(0, len(times), at_once):
            some = slice(first, first + at_once)
            self.take(times[some], interpolate(polynomials, rows[some], fractions[some]).get())

    def values(self, t0: float, y0: DeviceArray) -> NDArray[Any]:
        """A row for each time. With none, only a call at the start tells how long it would be."""
        columns = self._columns or [self._call(t0, y0)]
        require_one_count(set(map(len, columns)))
        return np.stack(columns)[: self.count]

    def _call(self, t: float, y: Any) -> NDArray[Any]:
        return _checked(self._function(t, np.array(y), *self._args))


def observe_members(
    function: Callable[..., Any],
    times: NDArray[Any],
    states: DeviceArray,
    reached: Sequence[slice],
    args: Sequence[Any],
    start: tuple[float, DeviceArray],
) -> DeviceArray:
    """`states` are by member, component and time, of which each member has `reached` some.
    `times` may have a row for each."""
    rows = {k: np.asarray(x._rows()) for k, x in enumerate(args) if isinstance(x, Each)}
    (t0, y0), parts = start, []
    for member, some in enumerate(reached):
        own = [row_of(rows[k], member) if k in rows else x for k, x in enumerate(args)]
        observer = CalledObserver(function, own)
        observer.take(
            (times[member] if times.ndim == 2 else times)[some], states[member].get().T[some]
        )
        parts.append(observer.values(t0, y0[member] if y0.ndim == 2 else y0).T)
    require_one_count(counts := {len(x) for x in parts})
    dtype = np.result_type(*{x.dtype for x in parts} or [float])
    observed = np.full((len(parts), max(counts, default=0), times.shape[-1]), np.nan, dtype)
    for member, part in enumerate(parts):
        observed[member, :, reached[member]] = part
    return asarray(observed)
