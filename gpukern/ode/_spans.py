"""Members of an ensemble that each have their own span; see kernels/ode/spans.cuh."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern.ode._inputs import Each, StepOptions, real_number, refuse_mask

Spans = NDArray[np.float64]  # a start and an end for each member
# For members that are solved in turn, so that no kernel shows the layout.
SPAN = np.dtype(
    [
        *[("t0", "f8"), ("t_end", "f8"), ("first_time", "i4"), ("time_count", "i4")],
        *[("first_breakpoint", "i4"), ("breakpoint_count", "i4")],
    ]
)


def has_each(t_span: Any) -> bool:
    if isinstance(t_span, Each):
        raise TypeError("t_span is a pair; give it as (Each(starts), Each(ends))")
    return isinstance(t_span, tuple | list) and any(isinstance(x, Each) for x in t_span)


def _times(given: Any, name: str) -> NDArray[np.float64] | float:
    if not isinstance(given, Each):
        return real_number(name, given)
    refuse_mask("Each", given.values)
    times = np.asarray(given._rows())
    if times.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a real number for each member, not {times.dtype}")
    if np.isnan(times).any():
        raise ValueError(f"{name} is NaN for some member")
    return times.astype(float)


def read_spans(t_span: Any, members: int) -> tuple[Spans, tuple[float, float]]:
    """Also gives the span that covers them all."""
    if len(t_span) != 2:
        raise ValueError(f"t_span must be (start, end), not {len(t_span)} items")
    spans = np.empty((members, 2))
    spans[:, 0], spans[:, 1] = (
        _times(t_span[0], "the start time"),
        _times(t_span[1], "the end time"),
    )
    starts, ends = spans.T
    if np.isinf(starts).any():
        raise ValueError("the start time must be finite")
    is_backward = bool((ends < starts).any())
    if is_backward and (ends > starts).any():
        raise ValueError("all members must go the same way in time; solve the others apart")
    if not members:
        return spans, (-np.finfo(float).max, np.inf)
    low, high = float(spans.min()), float(spans.max())
    return spans, (high, low) if is_backward else (low, high)


def _within(
    times: NDArray[np.float64], spans: Spans, sign: int, slack: Any = 0
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each member, the first of the times in its span, and the first beyond it."""
    starts, ends = sign * spans.T
    first = np.searchsorted(sign * times, starts - slack)
    return first, np.searchsorted(sign * times, ends + slack, side="right")


def span_records(
    dtype: np.dtype[Any], spans: Spans, options: StepOptions, times: NDArray[np.float64] | None
) -> NDArray[Any]:
    """With no `times`, each member's only one is its end. `options` has the span of all."""
    records, sign = np.zeros(len(spans), dtype), -1 if options.t_end < options.t0 else 1
    records["t0"], records["t_end"] = spans.T
    if times is None:
        records["time_count"] = 1
    else:
        slack = 4 * np.spacing(np.where(np.isinf(spans), 0, abs(spans)).max(axis=1))
        records["first_time"], records["time_count"] = _within(times, spans, sign, slack)
    if options.breakpoints is not None:
        first, stop = _within(options.breakpoints, spans, sign)
        records["first_breakpoint"], records["breakpoint_count"] = first, stop - first
    return records
