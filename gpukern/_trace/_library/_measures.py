"""SciPy's norms, distances between points, and running integrals."""

import math
from typing import Any

import numpy as np

from gpukern._trace._run import refuse
from gpukern._trace._values import as_array, implements, known, node_of, stand_in


@implements("scipy.linalg.norm")
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    a = as_array(a)
    norm = np.linalg.norm(a, ord, axis, keepdims)
    is_from_blas = a.ndim == 1 and ord in (None, 2) and axis is None and not keepdims
    return stand_in(node_of(norm), python=is_from_blas and a.dtype.kind in "fc")


def _points(value: Any) -> Any:
    points = as_array(value)
    if points.ndim != 2 or points.dtype.kind == "c":
        raise ValueError("Points must be the rows of a real array.")
    return points.astype(float)


def _lengths(differences: Any, metric: Any) -> Any:
    if metric not in ("euclidean", "sqeuclidean"):
        refuse("it measures distances that are not Euclidean")
    squares = (differences * differences).sum(-1)
    return np.sqrt(squares) if metric == "euclidean" else squares


@implements("scipy.spatial.distance.cdist")
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    a, b = _points(XA), _points(XB)
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns.")
    return _lengths(a[:, None] - b, metric)


@implements("scipy.spatial.distance.pdist")
def _pdist(X: Any, metric: Any = "euclidean") -> Any:
    points = _points(X)
    first, second = np.triu_indices(len(points), 1)
    return _lengths(points[first] - points[second], metric)


@implements("scipy.spatial.distance.squareform")
def _squareform(X: Any) -> Any:
    pairs = as_array(X)
    side = math.isqrt(2 * pairs.size) + 1
    if pairs.shape != (side * (side - 1) // 2,):
        refuse("it calls squareform on something other than a vector of distances")
    places = np.zeros((side, side), int)
    places[np.triu_indices(side, 1)] = np.arange(1, pairs.size + 1)
    return np.insert(pairs, 0, 0)[places + places.T]


@implements("scipy.integrate.cumulative_trapezoid")
def _cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None
) -> Any:
    lines: Any = as_array(y).swapaxes(axis, -1)
    if x is not None:
        if as_array(x).shape != lines.shape[-1:]:
            refuse("it integrates over points that are not one vector of the axis's length")
        dx = np.diff(as_array(x))
    sums = np.cumsum(dx * (lines[..., 1:] + lines[..., :-1]) / 2.0, -1)
    if known(initial) not in (None, 0):
        raise ValueError("`initial` must be `None` or `0`.")
    sums = sums if initial is None else np.insert(sums, 0, 0, -1)
    return stand_in(node_of(sums.swapaxes(-1, axis)))
