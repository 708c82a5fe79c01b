"""Marking the peaks of a table that is read by the time, so that no step passes over one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Op
from gpukern._trace._values import node_of, stand_in

MOST_CORNERS = 64  # A longer table is a sampled curve.
MOST_SIGNALS = 16  # Among more, nearly every knot would be a peak of one.
# Noise has a peak at most knots. So beyond this many, a peak must stand out from the usual change.
PLAIN_PEAKS, LEAST_PROMINENCE = 64, 10
LEAST_CHANGE = 1e-9  # of the largest; a spline's ringing never ends


def _peaks(values: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """The knots at which real values turn back, up or down."""
    changes = np.diff(values)
    sizes = np.nan_to_num(abs(changes), posinf=0)
    moving = np.flatnonzero(sizes > LEAST_CHANGE * sizes.max(initial=0))
    rises = changes[moving] > 0
    turns: NDArray[np.intp] = moving[1:][rises[1:] != rises[:-1]]
    if len(turns) <= PLAIN_PEAKS:
        return turns
    swings = abs(np.diff(values[np.r_[0, turns, -1]]))
    heights = np.fmax(swings[:-1], swings[1:])
    is_high = heights > LEAST_PROMINENCE * np.median(sizes)
    is_high[np.argpartition(-heights, PLAIN_PEAKS)[:PLAIN_PEAKS]] = True
    return np.extract(is_high, turns)


def _follows_time(index: _graph.Node) -> bool:
    """Whether it depends on a model's first argument, and not on its second."""
    inputs = {x.detail: x for x in _graph.in_order([index]) if x.op is Op.INPUT}
    return 0 in inputs and not inputs[0].shape and 1 not in inputs


def with_peaks_marked(
    index: Any, table: NDArray[Any], knots: Any = None, *, is_linear: bool = False
) -> Any:
    """The same index, of the knot that starts an interval. `table` has a row for each knot. One
    that is repeated among the `knots` is a jump, and is marked too, as are a few corners."""
    node, columns = node_of(index), math.prod(table.shape[1:])
    if max(node.size, columns) > MOST_SIGNALS or not _follows_time(node):
        return index
    is_marked = np.full(len(table), is_linear and len(table) <= MOST_CORNERS)
    if knots is not None:
        is_marked[1:] |= knots[1:] == knots[:-1]
    with np.errstate(all="ignore"):
        for column in table.reshape(len(table), columns).T:
            for part in (column.real, column.imag) if table.dtype.kind == "c" else (column,):
                is_marked[_peaks(part.astype(float))] = True
    counts = np.cumsum(np.r_[False, is_marked], dtype=np.int32)  # The index is -1 before the first.
    passed = _graph.gather(_graph.constant(counts), node_of(index + 1))
    return stand_in(_graph.elementwise("marked", [node, passed], node.dtype))
