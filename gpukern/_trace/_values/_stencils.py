"""Differences, paddings and convolutions, as shifted views."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from gpukern._trace._graph import Region
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import as_array, as_operand, known, node_of
from gpukern._trace._values._joining import concatenate
from gpukern._trace._values._reductions import axes_of
from gpukern._trace._values._regions import blank
from gpukern._trace._values._registry import implements
from gpukern._trace._values._shapes import along, broadcast_to, traced_array
from gpukern._trace._values._stand_ins import Array, array_from

MAX_TAPS = 16  # of a convolution that is written out; a longer one is a reduction


def _cut(a: Any, axis: int, start: int | None, stop: int | None = None) -> Any:
    return along(a, axis, slice(start, stop))


def _slab(value: Any, a: Any, axis: int, width: int) -> Array:
    """The value, broadcast to lie beside `a` along the axis."""
    return broadcast_to(value, (*a.shape[:axis], width, *a.shape[axis + 1 :]))


@implements(np.diff)
def _diff(a: Any, n: Any = 1, axis: int = -1, prepend: Any = ..., append: Any = ...) -> Any:
    if n == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    a = as_array(a)
    axis = normalize_axis_index(axis, a.ndim)
    parts = [as_array(x) for x in (prepend, a, append) if x is not ...]
    if len(parts) > 1:
        a = concatenate([x if x.ndim else _slab(x, a, axis, 1) for x in parts], axis)
    for _ in range(n):
        later, earlier = _cut(a, axis, 1), _cut(a, axis, None, -1)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements(np.ediff1d)
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    a = as_array(ary).reshape(-1)
    parts = [x for x in (to_begin, a[1:] - a[:-1], to_end) if x is not None]
    return concatenate(parts, None, dtype=a.dtype)


def _even_slopes(f: Any, axis: int, step: Any, edge_order: int) -> list[Any]:
    """At the first point, the inner ones and the last."""
    inner = (_cut(f, axis, 2) - _cut(f, axis, None, -2)) / (2.0 * step)
    first, last = _ends(f, axis)
    if edge_order == 1:
        return [(first[1] - first[0]) / step, inner, (last[2] - last[1]) / step]
    weights = (-1.5 / step, 2.0 / step, -0.5 / step), (0.5 / step, -2.0 / step, 1.5 / step)
    return [_weighted(weights[0], first), inner, _weighted(weights[1], last)]


def _ends(f: Any, axis: int) -> tuple[list[Any], list[Any]]:
    """The first three layers along the axis, and the last three."""
    layers = [_cut(f, axis, k, k + 1 or None) for k in (0, 1, 2, -3, -2, -1)]
    return layers[:3], layers[3:]


def _weighted(weights: Any, terms: Any) -> Any:
    first, *others = map(operator.mul, weights, terms)
    return sum(others, first)


def _uneven_slopes(f: Any, axis: int, steps: Any, edge_order: int) -> list[Any]:
    """Of the parabola through each three points."""
    spaced = steps.reshape(-1, *[1] * (f.ndim - axis - 1))
    h, k = spaced[:-1], spaced[1:]
    weights = -k / (h * (h + k)), (k - h) / (h * k), h / (k * (h + k))
    inner = _weighted(weights, [_cut(f, axis, None, -2), _cut(f, axis, 1, -1), _cut(f, axis, 2)])
    first, last = _ends(f, axis)
    if edge_order == 1:
        return [(first[1] - first[0]) / steps[0], inner, (last[2] - last[1]) / steps[-1]]
    h, k = steps[0], steps[1]
    at_first = -(2.0 * h + k) / (h * (h + k)), (h + k) / (h * k), -h / (k * (h + k))
    h, k = steps[-2], steps[-1]
    at_last = k / (h * (h + k)), -(k + h) / (h * k), (2.0 * k + h) / (k * (h + k))
    return [_weighted(at_first, first), inner, _weighted(at_last, last)]


def _slopes(f: Any, axis: int, spacing: Any, edge_order: int) -> list[Any]:
    if f.shape[axis] <= edge_order:
        raise ValueError("Shape of array too small to calculate a numerical gradient.")
    if not np.ndim(spacing := as_operand(spacing)):
        return _even_slopes(f, axis, spacing, edge_order)
    if spacing.shape != (f.shape[axis],):
        raise ValueError("distances must be scalars, or match the length of their dimension")
    points = spacing if spacing.dtype.kind in "fc" else spacing.astype(float)
    steps = points[1:] - points[:-1]
    if not steps.is_traced() and (steps == steps[0]).all():
        return _even_slopes(f, axis, steps[0], edge_order)
    return _uneven_slopes(f, axis, steps, edge_order)


@implements(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_array(f)
    f, axes = f if f.dtype.kind not in "iu" else f.astype(float), axes_of(axis, f.ndim)
    is_shared = not varargs or (len(varargs) == 1 and not np.ndim(as_operand(varargs[0])))
    spacings = (varargs or (1.0,)) * len(axes) if is_shared else varargs
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order not in (1, 2):
        raise ValueError("'edge_order' greater than 2 not supported")
    results = tuple(
        concatenate(_slopes(f, k, spacing, edge_order), k, dtype=f.dtype)
        for k, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


@implements(np.trapezoid, "numpy.trapz", "scipy.integrate.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = as_array(y)
    axis = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = as_array(x)
        if x.ndim not in (1, y.ndim):
            refuse("it integrates over points that have neither one axis nor all")
        dx = _diff(x).reshape(-1, *[1] * (y.ndim - axis - 1)) if x.ndim == 1 else _diff(x, 1, axis)
    return (dx * (_cut(y, axis, 1) + _cut(y, axis, None, -1)) / 2.0).sum(axis)


def _pairs(value: Any, ndim: int) -> Any:
    """One for each axis: of before, and after."""
    return np.broadcast_to(as_array(value), (ndim, 2))


def _margin(a: Any, axis: int, width: int, mode: str, is_odd: bool) -> Any:
    """What goes before `a`, which is longer."""
    if mode == "wrap":
        return _cut(a, axis, a.shape[axis] - width)
    edge = _cut(a, axis, 0, 1)
    if mode == "edge":
        return _slab(edge, a, axis, width)
    skipped = int(mode == "reflect")
    mirrored = np.flip(_cut(a, axis, skipped, skipped + width), axis)
    return 2 * edge - mirrored if is_odd else mirrored


def _continued(a: Any, axis: int, widths: list[int], mode: Any, is_odd: bool) -> Any:
    if mode != "edge" and max(widths) >= a.shape[axis]:
        if is_odd:
            refuse("it pads an array by odd reflection, by as much as its length")
        return along(a, axis, np.pad(np.arange(a.shape[axis]), widths, mode))
    before = _margin(a, axis, widths[0], mode, is_odd)
    after = np.flip(_margin(np.flip(a, axis), axis, widths[1], mode, is_odd), axis)
    return concatenate([before, a, after], axis)


_PAD_KEYWORDS = {
    "constant": {"constant_values"},
    "edge": set(),
    "wrap": set(),
    "reflect": {"reflect_type"},
    "symmetric": {"reflect_type"},
}


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **keywords: Any) -> Array:
    source = a = traced_array(array)
    if mode not in _PAD_KEYWORDS:
        refuse(f"it calls np.pad with mode {mode!r}")
    if type(pad_width) is dict or not a.size:
        refuse("it calls np.pad with widths in a dict, or with an empty array")
    if unknown := keywords.keys() - _PAD_KEYWORDS[mode]:
        raise ValueError(f"unsupported keyword arguments for mode '{mode}': {unknown}")
    widths = np.broadcast_to(known(pad_width), (a.ndim, 2))
    if widths.dtype.kind != "i" or (widths < 0).any():
        raise ValueError("`pad_width` must be of integers that are not negative")
    values = _pairs(keywords.get("constant_values", 0), a.ndim)
    for axis, pair in enumerate(widths.tolist()):
        if mode != "constant":
            a = _continued(a, axis, pair, mode, keywords.get("reflect_type") == "odd")
        elif any(pair):
            ends = [array_from(node_of(value, a.dtype)) for value in values[axis]]
            before, after = (_slab(x, a, axis, n) for x, n in zip(ends, pair, strict=True))
            a = concatenate([before, a, after], axis)
    return array_from(a.to_node(), source)


@implements(sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Array:
    a = traced_array(x)
    shape = sliding_window_view(blank(a.shape), known(window_shape), axis).shape
    axes = range(a.ndim) if axis is None else np.atleast_1d(axis)
    offset, _, strides = a.region
    result = a.at(Region(offset, shape, (*strides, *(strides[k] for k in axes))))
    result.is_writeable = False
    return result


def _sliding_products(a: Any, v: Any, mode: str) -> Any:
    """`a` is at least as long as `v`."""
    taps = len(v)
    widths = {"valid": (0, 0), "same": (taps // 2, (taps - 1) // 2), "full": (taps - 1, taps - 1)}
    if mode not in widths or not taps or a.ndim != 1 or v.ndim != 1:
        raise ValueError("it needs two vectors, and a mode that is 'valid', 'same' or 'full'")
    dtype = np.result_type(a.dtype, v.dtype)
    windows = _windows(_pad(a.astype(dtype), widths[mode]), taps)
    if taps > MAX_TAPS:
        return (windows * v).sum(1, dtype)
    return _weighted(v, windows.T)


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = sorted((np.atleast_1d(as_array(x)) for x in (a, v)), key=len, reverse=True)
    return _sliding_products(a, v[::-1], mode)


@implements(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = as_array(a), as_array(v)
    v = v.conj() if v.dtype.kind == "c" else v
    if len(a) < len(v):
        return _sliding_products(v, a, mode)[::-1].copy()
    return _sliding_products(a, v, mode)
