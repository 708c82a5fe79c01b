"""Substitutes for the objects of scipy.interpolate, and for NumPy's polynomials."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._trace import _graph, _values
from gpukern._trace._library import _piecewise
from gpukern._trace._library._adopting import Adopted, adopts, read_only
from gpukern._trace._library._operands import copy_of, must_know, refuse_options, require
from gpukern._trace._library._peaks import with_peaks_marked
from gpukern._trace._library._piecewise import column
from gpukern._trace._library._tables import held, interp, look_up, search
from gpukern._trace._run import refuse
from gpukern._trace._values import implements, is_traced, known, wrap

Evaluation = Callable[..., Any]

_SMALL_TABLE_BYTES = 2**16
_PURE_METHODS = frozenset(
    ["derivative", "antiderivative", "derivatives", "integrate", "integral", "deriv", "integ"]
)


class Interpolant(Adopted):
    def __init__(self, evaluation: Evaluation, real: Any) -> None:
        self._evaluation, self._real = evaluation, real

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def unwrapped(self) -> Any:
        return self._real

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if not is_traced((args, keywords)):
            return wrap(self._real(*known(args), **known(keywords)))
        return self._evaluation(self._real, *args, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not callable(value := getattr(self._real, name)):
            return read_only(value)
        if name not in _PURE_METHODS:
            self._refuse(f"uses .{name} of")
        return lambda *args, **keywords: wrap(value(*known(args), **known(keywords)))


def _evaluates(module: str, *names: str) -> Callable[[Evaluation], Evaluation]:
    def register(evaluation: Evaluation) -> Evaluation:
        adopts(module, *names)(functools.partial(Interpolant, evaluation))
        return evaluation

    return register


def _real_array(x: Any) -> Any:
    x = copy_of(x)
    if x.dtype.kind == "c":
        refuse("it interpolates at a complex number")
    return x


def _placed(value: Any, x: Any, axis: int) -> Any:
    """x's axes, which are first, move to where the table's was."""
    if axis and x.ndim:
        value = np.moveaxis(value, list(range(x.ndim)), list(range(axis, axis + x.ndim)))
    return _values.as_array(value)


def _order(nu: Any) -> int:
    if (order := operator.index(must_know(nu, "the order of a derivative"))) < 0:
        raise ValueError("Order of derivative cannot be negative")
    return order


@_evaluates(
    "scipy.interpolate",
    *("PPoly", "CubicSpline", "CubicHermiteSpline", "PchipInterpolator", "Akima1DInterpolator"),
)
def _polynomials(real: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
    x, extrapolate = _real_array(x), real.extrapolate if extrapolate is None else known(extrapolate)
    coefficients = real.derivative(order).c if (order := _order(nu)) else real.c
    if real.x[0] > real.x[-1]:
        refuse("it uses a piecewise polynomial whose breaks descend")
    return _placed(_piecewise.evaluate(real.x, coefficients, x, extrapolate), x, real.axis)


@_evaluates("scipy.interpolate", "BSpline")
def _b_spline(real: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
    x, extrapolate = _real_array(x), real.extrapolate if extrapolate is None else known(extrapolate)
    pieces = _piecewise.of_spline(real.t, real.c, real.k, _order(nu))
    return _placed(_piecewise.evaluate(*pieces, x, extrapolate), x, real.axis)


@implements("scipy.interpolate.splev")
def splev(x: Any, tck: Any, der: Any = 0, ext: Any = 0) -> Any:
    x, (tck, ext) = _real_array(x), must_know((tck, ext), "a spline")
    if not isinstance(tck, tuple | list):
        refuse("it gives a BSpline to splev")
    knots, weights, degree = np.asarray(tck[0], float), np.asarray(tck[1], float), tck[2]
    if weights.ndim > 1:
        return [splev(x, (knots, row, degree), der, ext) for row in weights]
    if _order(der) > degree or ext not in range(4) or (der and ext == 3):
        refuse("it calls a spline with an unusual order of derivative or `ext`")
    breaks, coefficients = _piecewise.of_spline(knots, weights, degree, der)
    x = copy_of(x, float)
    if ext == 3:
        x = np.minimum(np.maximum(x, breaks[0]), breaks[-1])
    value = _piecewise.evaluate(breaks, coefficients, x, extrapolate=True)
    if ext in (1, 2):
        is_outside = (x < breaks[0]) | (x > breaks[-1])
        value = np.where(is_outside, 0.0, value) if ext == 1 else require(~is_outside, value)
    return _values.as_array(value)


@_evaluates(
    "scipy.interpolate", "UnivariateSpline", "InterpolatedUnivariateSpline", "LSQUnivariateSpline"
)
def _fitpack_spline(real: Any, x: Any, nu: Any = 0, ext: Any = None) -> Any:
    modes = {None: real.ext, "extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}
    return splev(x, real._eval_args, nu, modes.get(ext, ext))


def _linear(knots: Any, table: Any, x: Any) -> Any:
    """It extrapolates."""
    before = with_peaks_marked(search(knots[1:-1], x, "left"), table, knots, is_linear=True)
    near = [look_up(_graph.constant(knots), k) for k in (before, before + 1)]
    has_steps = (knots[1:] == knots[:-1]).any() and _piecewise.may_be_varied(x)
    read = held if has_steps else look_up
    low, high = (read(_graph.constant(table), k) for k in (before, before + 1))
    return (high - low) / column(near[1] - near[0], low) * column(x - near[0], low) + low


def _by_kind(real: Any, x: Any) -> Any:
    knots, table = real.x, np.moveaxis(real.y, real.axis, 0)
    match real._call.__name__, real._kind:
        case "_call_linear_np", _:
            return interp(x, knots, table)
        case "_call_linear", _:
            return _linear(knots, table, x)
        case "_call_spline", _:
            spline = real._spline
            weights = spline.c.reshape(len(spline.c), *table.shape[1:])
            return _piecewise.evaluate(
                *_piecewise.of_spline(spline.t, weights, spline.k, 0), x, True
            )
        case _, "nearest" | "nearest-up":
            index = search(real.x_bds, x, real._side)
        case _, "previous":
            index = search(real._x_shift[1:], x, "left")
        case _, "next":
            index = search(real._x_shift[:-1], x, "right")
        case _:
            refuse("it interpolates in a table that has NaN")
    return held(_graph.constant(table), index)


@_evaluates("scipy.interpolate", "interp1d")
def _interp1d(real: Any, x: Any) -> Any:
    x = _real_array(x)
    x = x if x.dtype.kind == "f" else copy_of(x, float)
    value = _by_kind(real, x)
    if not real._extrapolate:
        sides = x < real.x[0], x > real.x[-1]
        if real.bounds_error:
            return _placed(require(~(sides[0] | sides[1]), value), x, real.axis)
        for side, fill in zip(sides, (real._fill_value_below, real._fill_value_above), strict=True):
            fill = np.asarray(fill, value.dtype)
            fill = fill.reshape(() if fill.size == 1 else value.shape[x.ndim :])
            value = np.where(column(side, value), fill, value)
    return _placed(value, x, real.axis)


@_evaluates("scipy.interpolate", "RegularGridInterpolator")
def _on_grid(real: Any, xi: Any, method: Any = None, *, nu: Any = None) -> Any:
    refuse_options("RegularGridInterpolator", nu=nu)
    if (method or real.method) != "linear" or min(map(len, real.grid)) < 2:
        refuse("it interpolates on a grid by a method that is not linear")
    if real.values.dtype.char not in "dD":
        refuse("it interpolates on a grid of values that are not in double precision")
    count = len(real.grid)
    if type(xi) is tuple and len(xi) > 1:
        point = np.broadcast_arrays(*map(_values.as_array, xi))
    else:
        points: Any = _values.as_array(xi[0] if type(xi) is tuple else xi)
        point = np.moveaxis(points.reshape(-1, count) if points.ndim == 1 else points, -1, 0)
    table = _graph.constant(real.values.reshape(-1, *real.values.shape[count:]))
    if len(point) != count:
        raise ValueError(f"the points have {len(point)} coordinates, and the grid has {count}")
    cell, fractions, inside, has_nan = 0, [], [], []
    for axis, knots in enumerate(real.grid):
        x, along = copy_of(_real_array(point[axis]), float), np.moveaxis(real.values, axis, 0)
        before = with_peaks_marked(search(knots[1:-1], x, "right"), along, is_linear=True)
        low, high = (look_up(_graph.constant(knots), k) for k in (before, before + 1))
        cell = cell * len(knots) + before
        fractions.append((x - low) / (high - low))
        inside.append((x >= knots[0]) & (x <= knots[-1]))
        has_nan.append(np.isnan(x))
    value: Any = 0
    for corner in itertools.product((0, 1), repeat=count):
        weights = [f if is_high else 1 - f for f, is_high in zip(fractions, corner, strict=True)]
        entry = look_up(table, cell + int(np.ravel_multi_index(corner, real.values.shape[:count])))
        value = value + entry * column(functools.reduce(operator.mul, weights), entry)
    is_inside = functools.reduce(operator.and_, inside)
    if real.bounds_error:
        value = require(is_inside, value)
    elif real.fill_value is not None:
        stands = is_inside | functools.reduce(operator.or_, has_nan)
        value = np.where(column(stands, value), value, np.asarray(real.fill_value, value.dtype))
    return _values.as_array(value)


def _has_jumps(ends: Any, sizes: Any, polynomials: Any) -> bool:
    """Whether an action cut a step short, or a step starts away from where the last one ended."""
    starts = polynomials[:, 0]
    gaps = abs(polynomials[:-1, :2].sum(axis=1) - starts[1:])
    rounding = 100 * np.finfo(starts.dtype).eps * abs(polynomials[:, :2]).max(axis=(0, 1))
    return bool((np.diff(ends) != sizes)[:-1].any() or (gaps > rounding).any())


@_evaluates("gpukern.ode._dense", "Interpolant")
def _dense_output(real: Any, t: Any) -> Any:
    """Of an earlier solve, as when a controller follows a Riccati equation's solution."""
    t, ends, sizes = copy_of(_real_array(t), float), real._ends, real._sizes
    if not real._on_host or t.ndim > 1:
        refuse("it uses a solution that is on the device", uses_device=not real._on_host)
    polynomials, sign = np.asarray(real._polynomials), np.sign(ends[-1] - ends[0])
    # The tables are padded, so that a solution with a few more steps needs no new compile.
    least = min(256, _SMALL_TABLE_BYTES // max(1, polynomials[0].nbytes))
    rows = 1 << (max(least, len(sizes)) - 1).bit_length()
    padded = np.minimum(np.arange(rows), len(sizes) - 1)
    step = search(
        np.append(sign * ends[1:-1], np.full(rows - len(sizes), np.inf)), sign * t, "left"
    )
    step = with_peaks_marked(step, polynomials[padded, 0])
    read = held if _has_jumps(ends, sizes, polynomials) else look_up
    start, size, terms = (
        read(_graph.constant(x[padded]), step) for x in (ends, sizes, polynomials)
    )
    terms = np.moveaxis(terms, -2, 0)
    fraction, total = column((t - start) / size, terms[0]), 0
    for power in reversed(range(len(terms) - 1)):
        total = (total + terms[power + 1]) * (1 - fraction if power % 2 else fraction)
    low, high = real._allowed_span()
    return require((t >= low) & (t <= high), copy_of(terms[0] + total, polynomials.dtype).T)


def _horner(coefficients: Any, x: Any) -> Any:
    """The highest power comes first."""
    return functools.reduce(lambda value, c: value * x + c, coefficients, np.zeros_like(x))


@_evaluates("numpy", "poly1d")
def _poly1d(real: Any, x: Any) -> Any:
    return _horner(real.coeffs, copy_of(x))


@_evaluates("numpy.polynomial", "Polynomial")
def _power_series(real: Any, x: Any) -> Any:
    offset, scale = real.mapparms()
    return _horner(real.coef[::-1], offset + scale * copy_of(x))
