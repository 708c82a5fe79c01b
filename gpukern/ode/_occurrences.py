"""The events of an ensemble's members, with no more padding than the busiest member needs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array import typed_kernel
from gpukern._core import DeviceArray, empty
from gpukern.ode._inputs import Start
from gpukern.ode._job import Job
from gpukern.ode._memory import FEWER_EVENTS, allocate_output, require_host_bytes
from gpukern.ode._observing import require_one_count


def nans(shape: tuple[int, ...], like: Any) -> Any:
    if not isinstance(like, DeviceArray):
        return np.full(shape, np.nan, like.dtype)
    array = empty(shape, like.dtype, device=like.device)
    array.fill(np.nan)
    return array


def padded(array: Any, axis: int, width: int) -> Any:
    """A copy, with NaN up to that width."""
    whole = nans((*array.shape[:axis], width, *array.shape[axis + 1 :]), array)
    if array.size:
        whole[(*[slice(None)] * axis, slice(array.shape[axis]))] = array
    return whole


def from_job(job: Job, start: Start, places: Sequence[int]) -> dict[str, Any]:
    """These are among an EnsembleSolution's arrays. `places` are those of the kernel's events."""
    assert job.event_counts is not None
    counts = start.deliver(job.event_counts)
    width = min(int(counts.max()) if counts.size else 0, job.event_room)

    def kept(buffer: Any) -> Any:
        out = allocate_output((*buffer.shape[:2], width, *buffer.shape[3:]), buffer, FEWER_EVENTS)
        if out.size:
            kernel = typed_kernel(out.device, "ode/vectors.cu", "keep_counted", out.dtype)
            sizes = out.size, job.event_room, width, math.prod(out.shape[3:])
            kernel(out, buffer, job.event_counts, *sizes, size=out.size, grid_stride=True)
        if start.on_host:
            require_host_bytes(out.nbytes, FEWER_EVENTS)
        return start.deliver(out)

    times, states = kept(job.event_times), kept(job.event_states)
    arrays = {"event_counts": counts, "_event_times": times, "_event_states": states}
    if list(places) == sorted(places):
        return arrays
    return {name: np.take(x, np.argsort(places), 1) for name, x in arrays.items()}


def from_lists(
    times: Sequence[NDArray[np.float64]], states: Sequence[NDArray[Any]], room: int
) -> dict[str, Any]:
    """The same for one member, from those of each event."""
    width = min(max(map(len, times)), room)
    return {
        "event_counts": np.array([list(map(len, times))], np.int32),
        "_event_times": np.stack([padded(x[:width], 0, width) for x in times])[None],
        "_event_states": np.stack([padded(x[:width], 0, width) for x in states])[None],
    }


def joined(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The arrays of some members, and then of the next."""
    whole = {}
    for name in parts[0]:
        arrays = [part[name] for part in parts]
        if name in ("_event_times", "_event_states"):
            width = max(x.shape[2] for x in arrays)
            arrays = [padded(x, 2, width) for x in arrays]
        if name == "observed":
            require_one_count({x.shape[1] for x in arrays})
        whole[name] = np.concatenate(arrays)
    return whole
