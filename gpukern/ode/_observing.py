"""An `observe` that is not compiled, and so is called for each kept state after the solve."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray
from gpukern._core import DeviceArray
from gpukern.ode._inputs import Each, refuse_mask
from gpukern.ode._loans import read_only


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


def observe_states(
    function: Callable[..., Any], times: NDArray[Any], states: Any, args: Sequence[Any]
) -> NDArray[Any]:
    """`states` has a row for each time, of which there is at least one. Gives (K, times)."""
    seen = [read_only(x) for x in args]
    columns = [
        _checked(function(t, np.array(states[row]), *seen)) for row, t in enumerate(times.tolist())
    ]
    if len(counts := {len(x) for x in columns}) > 1:
        raise ValueError(f"observe must always return as many values, but gave {sorted(counts)}")
    return np.stack(columns, axis=1)


def observe_solve(
    function: Callable[..., Any],
    times: NDArray[Any],
    states: Any,
    args: Sequence[Any],
    start: tuple[float, Any],
) -> NDArray[Any]:
    """With no outputs, only a call at the `start` tells how many values there would be."""
    if len(times):
        return observe_states(function, times, states, args)
    return observe_states(function, np.array([start[0]]), [start[1]], args)[:, :0]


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
        own = [rows[k][member] if k in rows else x for k, x in enumerate(args)]
        first = t0, y0[member] if y0.ndim == 2 else y0
        t = (times[member] if times.ndim == 2 else times)[some]
        parts.append(observe_solve(function, t, states[member].get().T[some], own, first))
    if len(counts := {len(x) for x in parts}) > 1:
        raise ValueError(f"observe must always return as many values, but gave {sorted(counts)}")
    dtype = np.result_type(*{x.dtype for x in parts} or [float])
    observed = np.full((len(parts), max(counts, default=0), times.shape[-1]), np.nan, dtype)
    for member, part in enumerate(parts):
        observed[member, :, reached[member]] = part
    return asarray(observed)
