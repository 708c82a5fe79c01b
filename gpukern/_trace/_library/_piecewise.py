"""Piecewise polynomials, which all of SciPy's splines are."""

import importlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Op
from gpukern._trace._library._operands import copy_of
from gpukern._trace._library._peaks import with_peaks_marked
from gpukern._trace._library._tables import held, look_up, search
from gpukern._trace._run import refuse

Table = NDArray[Any]


def column(x: Any, like: Any) -> Any:
    """With axes added, so that each element goes with a row of `like`."""
    extra = like.ndim - x.ndim
    return x[(..., *[None] * extra)] if extra and x.ndim else x


def may_be_varied(x: Any) -> bool:
    """Sensitivities must know of a jump that the state or a parameter can move."""
    return any(k.op is Op.INPUT and k.detail for k in _graph.in_order([x.to_node()]))


def _jumps(breaks: Table, coefficients: Any) -> bool:
    rows = np.asarray(coefficients)
    widths = np.diff(breaks)[:-1].reshape(-1, *[1] * (rows.ndim - 2))
    ends, sizes = np.polyval(rows[:, :-1], widths), np.polyval(abs(rows[:, :-1]), widths)
    return bool(np.any(abs(ends - rows[-1, 1:]) > 1e-10 * sizes))


def _at_breaks(breaks: Table, coefficients: Any) -> Table:
    end = np.polyval([row[-1] for row in coefficients], breaks[-1] - breaks[-2])
    return np.concatenate([coefficients[-1], [end]])


def evaluate(breaks: Table, coefficients: Any, x: Any, extrapolate: Any) -> Any:
    """As scipy.interpolate.PPoly, whose highest power comes first. x's axes come first too."""
    x, first, last = copy_of(x, float), breaks[0], breaks[-1]
    if extrapolate == "periodic":
        x = first + (x - first) % (last - first)
    piece = search(breaks[1:-1], x, "right")
    piece = with_peaks_marked(piece, _at_breaks(breaks, coefficients), breaks)
    offset = x - look_up(_graph.constant(breaks), piece)
    has_steps = len(coefficients) == 1 or (may_be_varied(x) and _jumps(breaks, coefficients))
    read = held if has_steps else look_up
    value, *lower = (read(_graph.constant(row), piece) for row in coefficients)
    for coefficient in lower:
        value = value * column(offset, value) + coefficient
    if extrapolate and extrapolate != "periodic":
        return value if lower else np.where(column(np.isnan(x), value), np.nan, value)
    return np.where(column((x >= first) & (x <= last), value), value, np.nan)


def of_spline(knots: Table, weights: Table, degree: int, order: int) -> tuple[Table, list[Table]]:
    """The breaks and coefficients of that derivative of a sum of B-splines."""
    breaks = knots[degree : len(knots) - degree]
    if breaks[0] == breaks[1] or (degree and breaks[-2] == breaks[-1]):
        refuse("it uses a spline whose first or last interval is empty")
    spline = importlib.import_module("scipy.interpolate").BSpline(knots, weights, degree)
    powers = range(max(degree - order, 0), -1, -1)
    return breaks, [spline(breaks[:-1], power + order) / math.factorial(power) for power in powers]
