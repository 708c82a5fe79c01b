"""Diagonals and triangles."""

from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Region
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import as_array, node_of
from gpukern._trace._values._memory import refuse_outer_write
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._shapes import diagonal
from gpukern._trace._values._stand_ins import Array, array_from, new_array
from gpukern._trace._values._ufuncs import fitted


@implements(np.diag)
def _diag(v: Any, k: int = 0) -> Array:
    v = as_array(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    side = int(v.size + abs(k))
    line = Region(int(k if k >= 0 else -k * side), v.shape, (side + 1,))
    pieces = [(Region.whole((side, side)), _graph.constant(0, v.dtype)), (line, v.to_node())]
    return array_from(_graph.assemble((side, side), pieces))


implements(np.diagflat)(lambda v, k=0: _diag(as_array(v).reshape(-1), k))


@implements(np.trace)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if type(a) is not Array:
        refuse_outer_write()
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError("array must be 2-d, or have more dimensions that are all of equal length")
    length, values = min(a.shape), node_of(val, a.dtype)
    if (wrap and a.shape[0] > length) or values.size not in (1, length):
        refuse("it calls np.fill_diagonal with `wrap`, or with values of another length")
    values = _graph.reshape(values, (length,) if values.size > 1 else ())
    a.store(fitted(values, (length,)), Region(a.region.offset, (length,), (sum(a.region.strides),)))


def _triangle(keeps: np.ufunc, m: Any, k: int = 0) -> Any:
    m = as_array(m)
    # As nodes, so that the mask is not a table of the matrix's size.
    rows, columns = (new_array(node_of(np.arange(n))) for n in (m.shape * 2)[-2:])
    return np.where(keeps(columns, rows[:, None] + k), m, m.dtype.type(0))


forwarding(np.triu, _triangle, np.greater_equal)
forwarding(np.tril, _triangle, np.less_equal)


@implements(np.rot90)
def _rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    np.rot90(np.empty((0,) * m.ndim), k, axes)  # for NumPy's error
    for _ in range(k % 4):
        m = np.swapaxes(np.flip(m, axes[1]), *axes)
    return m[...]
