"""Sums, products and extremes, whole or along axes, and their cumulative forms."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpukern._trace import _graph
from gpukern._trace._graph import Fold, Node, Shape
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import as_array, known, node_of
from gpukern._trace._values._memory import checked
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._shapes import along
from gpukern._trace._values._stand_ins import Selection, array_from, result_from
from gpukern._trace._values._ufuncs import fitted, mask_of

_FOLDS: dict[np.ufunc, Fold] = {
    np.add: Fold.SUM,
    np.multiply: Fold.PRODUCT,
    np.maximum: Fold.MAX,
    np.minimum: Fold.MIN,
    np.logical_or: Fold.MAX,
    np.logical_and: Fold.MIN,
}
_BETWEEN_BOOLS = {Fold.SUM: Fold.MAX, Fold.PRODUCT: Fold.MIN}


def axes_of(axis: Any, ndim: int) -> Shape:
    axis = known(axis)
    if axis is None or (not ndim and axis in (0, -1)):
        return tuple(range(ndim))
    return normalize_axis_tuple(axis, ndim)


def unselected(a: Any, axis: Any, where: Any) -> tuple[Any, Any]:
    """The array and the `where` that a reduction of `a`, which may be x[mask], comes to."""
    if type(a) is not Selection:
        return as_array(a), where
    is_flat = len(a.axes) == len(a.node.shape)
    if where is not True or not (axis is None or (is_flat and axis in (0, -1))):
        a.to_node()
    flat = (1,) * (len(a.node.shape) - len(a.axes)) + (a.node.size,)
    return array_from(_graph.reshape(a.node, flat)), array_from(_graph.reshape(a.mask, flat))


@functools.cache
def _result_dtype(ufunc: np.ufunc, own: np.dtype[Any], asked: Any) -> np.dtype[Any]:
    dtype = checked(ufunc.reduce(np.zeros(1, own), dtype=asked).dtype)
    if dtype.kind == "c" and ufunc in (np.maximum, np.minimum):
        refuse("it asks which of several complex numbers is the largest")
    return dtype


def _in_result_dtype(ufunc: np.ufunc, a: Any, dtype: Any) -> Node:
    asked = None if dtype is None else np.dtype(known(dtype))
    return node_of(a, _result_dtype(ufunc, a.dtype, asked))


def _identity(fold: Fold, dtype: np.dtype[Any]) -> Node:
    if fold in (Fold.SUM, Fold.PRODUCT) or dtype.kind == "b":
        return _graph.constant(fold in (Fold.PRODUCT, Fold.MIN), dtype)
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return _graph.constant(low if fold is Fold.MAX else high, dtype)


def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    may_be_empty = type(a) is Selection
    a, where = unselected(a, axis, where)
    node, axes = _in_result_dtype(ufunc, a, dtype), axes_of(axis, a.ndim)
    fold = _FOLDS[ufunc]
    fold = _BETWEEN_BOOLS.get(fold, fold) if node.dtype == bool else fold
    kept = tuple(n for k, n in enumerate(a.shape) if k not in axes)
    is_empty = not math.prod(a.shape[k] for k in axes)
    needs_elements = ufunc.identity is None and initial is None
    if needs_elements and (is_empty or (where is not True and not may_be_empty)):
        raise ValueError(f"reduction operation {ufunc.__name__} has no identity: give `initial`")
    if where is not True:
        node = _graph.where(fitted(mask_of(where), a.shape), node, _identity(fold, node.dtype))
    if is_empty:
        node = _graph.broadcast(_identity(fold, node.dtype), kept)
    else:
        node = _graph.reduce(fold, node, axes)
    if type(initial) is int:
        initial = node.dtype.type(initial)  # It raises where a cast would wrap.
    if initial is not None:
        first = _graph.reshape(node_of(as_array(initial).reshape(()), node.dtype), ())
        node = _graph.elementwise(fold.value, [first, node], node.dtype)
    elif needs_elements and may_be_empty:
        if node.dtype.kind != "f":
            refuse("it takes an extreme of integers selected by a mask, and there may be none")
        # NumPy raises if there are none, which a kernel cannot.
        node = _graph.where(node_of(where.any()), node, _graph.constant(np.nan, node.dtype))
    if keepdims:
        shape = tuple(1 if k in axes else n for k, n in enumerate(a.shape))
        node = _graph.reshape(node, shape)
    return result_from(node, a, where)


def _without_dtype(ufunc: np.ufunc, a: Any, axis: Any = None, **keywords: Any) -> Any:
    return reduce(ufunc, a, axis, None, **keywords)


def _reduce_method(ufunc: np.ufunc, array: Any, axis: Any = 0, *rest: Any, **keywords: Any) -> Any:
    return reduce(ufunc, array, axis, *rest, **keywords)


forwarding(np.sum, reduce, np.add)
forwarding(np.prod, reduce, np.multiply)
_ufunc: np.ufunc
for _function, _ufunc in [
    (np.max, np.maximum),
    (np.amax, np.maximum),
    (np.min, np.minimum),
    (np.amin, np.minimum),
    (np.any, np.logical_or),
    (np.all, np.logical_and),
]:
    forwarding(_function, _without_dtype, _ufunc)


def _accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None) -> Any:
    a = as_array(array)
    axis = normalize_axis_index(axis, a.ndim)
    node = _in_result_dtype(ufunc, a, dtype)
    if ufunc is np.add and node.dtype != bool:
        return array_from(_graph.cumulative_sum(node, axis), a)
    # The graph scans only sums. In each round here an element takes in twice as many.
    partial, reach = array_from(node), 1
    while reach < a.shape[axis]:
        earlier = along(partial, axis, slice(-reach))
        later = along(partial, axis, slice(reach, None))
        later[...] = ufunc(earlier, later)
        reach *= 2
    return array_from(partial.to_node(), a)


for _ufunc in _FOLDS:
    forwarding(_ufunc.reduce, _reduce_method, _ufunc)
    forwarding(_ufunc.accumulate, _accumulate, _ufunc)


def _cumulative(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    a = as_array(a)
    return _accumulate(ufunc, a.ravel() if axis is None or not a.ndim else a, axis or 0, dtype)


forwarding(np.cumsum, _cumulative, np.add)
forwarding(np.cumprod, _cumulative, np.multiply)


@implements("numpy.cumulative_sum")
def _cumulative_sum(
    x: Any, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    if axis is None and as_array(x).ndim > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    sums = _cumulative(np.add, x, axis, dtype)
    return np.insert(sums, 0, 0, axis) if include_initial else sums
