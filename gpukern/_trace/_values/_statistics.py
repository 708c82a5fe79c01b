"""Means, spreads and norms, which are composed of reductions."""

import math
from typing import Any

import numpy as np

from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import as_array, known
from gpukern._trace._values._reductions import axes_of, reduce, unselected
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._stand_ins import Selection, stand_in


def _inexact(a: Any) -> Any:
    return a if a.dtype.kind in "fc" else a.astype(float)


def _squared_modulus(a: Any) -> Any:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


def _count(a: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    if where is True:
        return math.prod(a.shape[k] for k in axes_of(axis, a.ndim))
    return reduce(np.add, np.broadcast_to(as_array(where), a.shape), axis, keepdims=keepdims)


def _divided(total: Any, count: Any) -> Any:
    return (total / count).astype(total.dtype, copy=False)


@implements(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Any:
    a, where = unselected(a, axis, where)
    if dtype is None and a.dtype.kind not in "fc":
        dtype = float
    total = reduce(np.add, a, axis, dtype, keepdims=keepdims, where=where)
    return _divided(total, _count(a, axis, keepdims, where))


@implements(np.var)
def _var(
    a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False, where: Any = True
) -> Any:
    a, where = unselected(a, axis, where)
    squares = _squared_modulus(a - _mean(a, axis, keepdims=True, where=where))
    total = reduce(np.add, squares, axis, keepdims=keepdims, where=where)
    freedom = _count(a, axis, keepdims, where) - ddof
    return _divided(total, max(freedom, 0) if type(freedom) is int else np.maximum(freedom, 0))


@implements(np.std)
def _std(
    a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False, where: Any = True
) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims, where=where))


@implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    a, weights = as_array(a), as_array(weights)
    if weights.shape != a.shape:
        axes = () if axis is None else axes_of(axis, a.ndim)
        if not axes or weights.shape != tuple(a.shape[k] for k in axes):
            raise ValueError("Shape of weights must be consistent with shape of a along the axis.")
        shape = [n if k in axes else 1 for k, n in enumerate(a.shape)]
        weights = weights.transpose(np.argsort(axes)).reshape(shape)
    dtype = np.result_type(a.dtype, weights.dtype, bool if a.dtype.kind in "fc" else float)
    total = np.multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims)
    return total / reduce(np.add, weights, axis, dtype, keepdims=keepdims)


@implements(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    high, low = (reduce(ufunc, a, axis, keepdims=keepdims) for ufunc in (np.maximum, np.minimum))
    return high - low


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    count = reduce(
        np.add, np.not_equal(a if type(a) is Selection else as_array(a), 0), axis, keepdims=keepdims
    )
    # Before NumPy 2.3 a whole count is a Python number.
    is_python = axis is None and not keepdims and not isinstance(np.count_nonzero(0), np.generic)
    return stand_in(count.to_node(), is_python) if is_python else count


@implements(np.ndarray.size)
def _size_of_selection(a: Selection) -> Any:
    return stand_in(reduce(np.add, stand_in(a.mask)).to_node(), python=True)


def _ignoring_nan(function: Any, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    return function(a, axis, keepdims=keepdims, where=a == a)


forwarding(np.nansum, _ignoring_nan, np.sum)
forwarding(np.nanmean, _ignoring_nan, np.mean)


def _extreme_ignoring_nan(ufunc: Any, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    if a.dtype.kind != "f" or not a.size:
        return reduce(ufunc, a, axis, keepdims=keepdims)
    is_number, worst = a == a, -np.inf if ufunc is np.maximum else np.inf
    extreme = reduce(ufunc, np.where(is_number, a, worst), axis, keepdims=keepdims)
    return np.where(is_number.any(axis, keepdims=keepdims), extreme, np.nan)[()]


def _place_of_extreme(ufunc: Any, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    """The first, where NaN is more extreme than any number."""
    a = as_array(a)
    is_extreme = (a == reduce(ufunc, a, axis, keepdims=True)) | (a != a)
    axes = axes_of(axis, a.ndim)
    shape = [n if k in axes else 1 for k, n in enumerate(a.shape)]
    places = np.arange(math.prod(shape)).reshape(shape)
    return np.where(is_extreme, places, a.size).min(axis, keepdims=keepdims)


forwarding(np.nanmax, _extreme_ignoring_nan, np.maximum)
forwarding(np.nanmin, _extreme_ignoring_nan, np.minimum)
forwarding(np.argmax, _place_of_extreme, np.maximum)
forwarding(np.argmin, _place_of_extreme, np.minimum)


@implements(np.linalg.vector_norm)
def _vector_norm(x: Any, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    x, ord = _inexact(x if type(x) is Selection else as_array(x)), known(ord)
    if ord is None or ord == 2:
        return np.sqrt(_squared_modulus(x).sum(axis, keepdims=keepdims))
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    sizes = abs(x)
    if ord == np.inf:
        return sizes.max(axis, keepdims=keepdims, initial=0)
    if ord == -np.inf:
        return sizes.min(axis, keepdims=keepdims)
    if ord in (0, 1):
        return (sizes if ord else sizes != 0).sum(axis, sizes.dtype, keepdims=keepdims)
    return (sizes ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    ord = known(ord)
    if ord is None and axis is None:
        return _vector_norm(x, keepdims=keepdims)
    x = as_array(x)
    axes = axes_of(axis, x.ndim)
    if len(axes) not in (1, 2):
        raise ValueError("Improper number of dimensions to norm.")
    if len(axes) == 1 or ord in (None, "fro", "f"):
        return _vector_norm(x, axis=axes, keepdims=keepdims, ord=ord if len(axes) == 1 else 2)
    if ord not in (1, -1, np.inf, -np.inf):
        refuse(f"it takes a matrix's norm of order {ord!r}")
    sums = abs(_inexact(x)).sum(axes[0] if ord in (1, -1) else axes[1], keepdims=True)
    return reduce(np.maximum if ord > 0 else np.minimum, sums, axes, keepdims=keepdims)


@implements(np.linalg.matrix_norm)
def _matrix_norm(x: Any, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return _norm(x, ord, (-2, -1), keepdims)
