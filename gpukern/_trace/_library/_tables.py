"""Looking values up in sorted tables: np.searchsorted, np.digitize and np.interp."""

import math
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node
from gpukern._trace._library._operands import copy_of, must_know, refuse_options, seamless
from gpukern._trace._library._peaks import MOST_CORNERS, with_peaks_marked
from gpukern._trace._run import refuse
from gpukern._trace._values import implements, node_of, stand_in


def search(table: Any, x: Any, side: str) -> Any:
    """As np.searchsorted, in int32. Each halving is written out, so the search never branches."""
    entries, keys = node_of(table), node_of(x)
    dtype = np.promote_types(entries.dtype, keys.dtype)
    if len(entries.shape) != 1 or side not in ("left", "right"):
        raise ValueError("a table to search has one axis, and its side is 'left' or 'right'")
    if dtype.kind == "c":
        refuse("it searches among complex numbers")
    if _graph.is_known(entries) and not (entries.detail[1:] >= entries.detail[:-1]).all():
        refuse("it looks a value up in a table that does not ascend")
    entries, keys = _graph.cast(entries, dtype), _graph.cast(keys, dtype)
    passed = _graph.constant(-1, np.int32)
    for bit in reversed(range(entries.size.bit_length())):
        # A probe beyond the end reads the last entry. NaN passes every entry, as in NumPy.
        probe = _graph.elementwise("add", [passed, _graph.constant(1 << bit, np.int32)], np.int32)
        comparison = "less" if side == "right" else "less_equal"
        stops = _graph.elementwise(comparison, [keys, _graph.gather(entries, probe)], bool)
        passed = _graph.where(stops, passed, probe)
    return np.minimum(stand_in(_graph.broadcast(passed, keys.shape)) + 1, entries.size)


def look_up(table: Node, index: Any) -> Any:
    """table[index]. Only in a table of one axis may an index be out of range, and is clamped."""
    rest = table.shape[1:]
    if rest:
        first = stand_in(_graph.reshape(node_of(index), (*index.shape, *[1] * len(rest))))
        count = math.prod(rest)
        index = first * count + np.arange(count, dtype=np.int32).reshape(rest)
    return stand_in(_graph.gather(table, node_of(index)))


def held(table: Node, index: Any) -> Any:
    """As look_up, for a function that jumps from entry to entry. The dtype makes that a switch."""
    return look_up(table, copy_of(index, np.intp))


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    refuse_options("np.searchsorted", sorter=sorter)
    return copy_of(search(a, v, side), np.intp)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    return searchsorted(must_know(bins, "the bins of np.digitize"), x, "left" if right else "right")


def _between(x: Any, knots: tuple[Any, Any], low: Any, high: Any, *, is_finite: bool) -> Any:
    """The values are real."""
    slope = (high - low) / (knots[1] - knots[0])
    value = slope * (x - knots[0]) + low
    if is_finite:
        return value
    # Beside an infinite value NumPy tries from the other end, and then for a level line.
    other = slope * (x - knots[1]) + high
    other = np.where(np.isnan(other) & seamless(low == high) & ~np.isnan(x), low, other)
    return np.where(np.isnan(value), other, value)


def _one_period(xp: Any, values: Node, period: float) -> tuple[Any, Node]:
    """The table within it, and an entry beyond each end."""
    knots = np.asarray(must_know(xp, "the xp of a periodic np.interp"), float) % period
    order = np.argsort(knots)
    order = np.concatenate([order[-1:], order, order[:1]])
    knots = knots[order]
    knots[0] -= period
    knots[-1] += period
    if _graph.is_known(values):
        return knots, _graph.constant(values.detail[order])
    return knots, _graph.take(values, order)


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, knots, values = copy_of(x), node_of(xp), node_of(fp)
    if "c" in (x.dtype.kind, knots.dtype.kind):
        raise TypeError("Cannot cast array data from a complex dtype to float64")
    if len(knots.shape) != 1 or knots.shape != values.shape or not knots.size:
        raise ValueError("fp and xp must be 1-D sequences of the same length, and not empty")
    x, dtype = copy_of(x, float), np.promote_types(values.dtype, float)
    if (period := must_know(period, "the period of np.interp")) is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        xp, values = _one_period(xp, values, abs(period))
        x, knots, left, right = x % abs(period), node_of(xp), None, None
    is_finite = _graph.is_known(values) and bool(np.isfinite(values.detail).all())
    after = search(stand_in(knots) if not _graph.is_known(knots) else knots.detail, x, "right")
    before = after - 1
    if _graph.is_known(values) or values.size <= MOST_CORNERS:  # Those need no values.
        heights = values.detail if _graph.is_known(values) else np.zeros(values.size)
        places = knots.detail if _graph.is_known(knots) else None
        before = with_peaks_marked(before, heights, places, is_linear=True)
    near = tuple(copy_of(look_up(knots, index), float) for index in (before, after))
    low, high = (copy_of(look_up(values, index), dtype) for index in (before, after))
    if dtype.kind == "c":
        pairs = [(low.real, high.real), (low.imag, high.imag)]
        parts = [node_of(_between(x, near, *pair, is_finite=is_finite)) for pair in pairs]
        value = stand_in(_graph.elementwise("complex", parts, dtype))
    else:
        value = _between(x, near, low, high, is_finite=is_finite)
    # Beyond an end both neighbours are that end.
    value = np.where((x <= near[0]) | (x >= near[1]) | (knots.size == 1), low, value)
    if left is not None:
        value = np.where(x < copy_of(stand_in(knots)[0], float), copy_of(left, dtype), value)
    if right is not None:
        value = np.where(x > copy_of(stand_in(knots)[-1], float), copy_of(right, dtype), value)
    return copy_of(value)
