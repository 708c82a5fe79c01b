"""Waveforms, filters, running integrals and distances, from several parts of SciPy."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _values
from gpukern._trace._library._operands import as_array, must_know, refuse_options
from gpukern._trace._run import refuse
from gpukern._trace._values import implements

MAX_TAPS = 256  # of a filter, each of which is written out

# What np.pad calls each way of continuing an array.
_NDIMAGE_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}
_NDIMAGE_MODES |= {"wrap": "wrap", "grid-wrap": "wrap", "constant": "constant"}
_SIGNAL_MODES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


def _phase(t: Any, share: Any) -> tuple[Any, Any]:
    """And whether the share of the period is invalid, which gives NaN."""
    return np.mod(as_array(t), 2 * np.pi), (share > 1) | (share < 0)


@implements("scipy.signal.square")
def square(t: Any, duty: Any = 0.5) -> Any:
    phase, is_invalid = _phase(t, duty := as_array(duty))
    return np.where(is_invalid, np.nan, np.where(phase < duty * 2 * np.pi, 1.0, -1.0))


@implements("scipy.signal.sawtooth")
def sawtooth(t: Any, width: Any = 1) -> Any:
    phase, is_invalid = _phase(t, width := as_array(width, float))
    rising = phase / (np.pi * width) - 1
    falling = (np.pi * (width + 1) - phase) / (np.pi * (1 - width))
    return np.where(is_invalid, np.nan, np.where(phase < width * 2 * np.pi, rising, falling))


def _filter(x: Any, weights: NDArray[Any], widths: Any, mode: str | None, fill: Any) -> Any:
    """A correlation, after padding. Weights that are zero cost nothing."""
    taps = np.argwhere(weights).tolist()
    if x.dtype.kind not in "fc" or weights.ndim != x.ndim or not 0 < len(taps) <= MAX_TAPS:
        refuse(f"it filters integers, or with no weights or more than {MAX_TAPS}")
    if mode is None or any(map(operator.gt, weights.shape, x.shape)):
        refuse("it filters with an unusual mode, or with weights that are wider than the array")
    pad: Any = np.pad
    x = pad(x, widths, mode, **({"constant_values": fill} if mode == "constant" else {}))
    lengths = np.subtract(x.shape, weights.shape) + 1
    windows = [x[tuple(map(slice, tap, (tap + lengths).tolist()))] for tap in taps]
    terms = [weights[tuple(tap)] * window for tap, window in zip(taps, windows, strict=True)]
    return functools.reduce(operator.add, terms)


def _of_ndimage(x: Any, weights: NDArray[Any], mode: Any, cval: Any, *, flips: bool) -> Any:
    x = as_array(x)
    if weights.dtype.kind == "c":
        refuse("it gives complex weights to scipy.ndimage")
    widths = [(n // 2, (n - 1) // 2)[:: -1 if flips else 1] for n in weights.shape]
    mode = _NDIMAGE_MODES.get(mode) if isinstance(mode, str) else None
    return as_array(_filter(x, np.flip(weights) if flips else weights, widths, mode, cval), x.dtype)


def _weights(weights: Any) -> NDArray[Any]:
    return np.asarray(must_know(weights, "the weights of a filter"))


def _register_filters(name: str, *, flips: bool) -> None:
    @implements(f"scipy.ndimage.{name}")
    def whole(input: Any, weights: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
        return _of_ndimage(input, _weights(weights), mode, cval, flips=flips)

    @implements(f"scipy.ndimage.{name}1d")
    def along(
        input: Any, weights: Any, axis: int = -1, *, mode: Any = "reflect", cval: Any = 0.0
    ) -> Any:
        shape = [1] * np.ndim(as_array(input))
        (shape[axis],) = _weights(weights).shape
        return _of_ndimage(input, _weights(weights).reshape(shape), mode, cval, flips=flips)


_register_filters("convolve", flips=True)
_register_filters("correlate", flips=False)


@implements("scipy.ndimage.laplace")
def laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    x = as_array(input)
    distances = abs(np.indices([3] * x.ndim) - 1).sum(0)
    return _of_ndimage(
        x, (distances == 1) - 2.0 * x.ndim * (distances == 0), mode, cval, flips=False
    )


@implements("scipy.signal.convolve2d")
def convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    weights, x = _weights(in2), as_array(in1)
    if x.ndim != 2:
        raise ValueError("convolve2d inputs must both be 2-D arrays")
    widths = [
        {"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}[mode]
        for n in weights.shape
    ]
    return _filter(x, np.flip(weights), widths, _SIGNAL_MODES.get(boundary), fillvalue)


@implements("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None
) -> Any:
    y = np.moveaxis(as_array(y), axis, -1)
    if x is not None:
        x = _values.as_array(x)
        dx = np.diff(np.moveaxis(x, axis, -1) if x.ndim > 1 else x)
    sums = np.cumsum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, axis=-1)
    if initial is not None:
        if initial != 0:
            raise ValueError("`initial` must be `None` or `0`.")
        sums = np.concatenate([np.zeros_like(sums[..., :1]), sums], axis=-1)
    return np.moveaxis(sums, -1, axis)


def _distances(differences: Any, metric: Any) -> Any:
    if metric not in ("euclidean", "sqeuclidean") or differences.dtype.kind == "c":
        refuse("it measures distances that are not Euclidean")
    squares = np.sum(differences**2, axis=-1)
    return np.sqrt(squares) if metric == "euclidean" else squares


def _points(points: Any) -> Any:
    points = as_array(points)
    if points.ndim != 2:
        raise ValueError("A 2-dimensional array must be passed.")
    return as_array(points, np.promote_types(points.dtype, float))


@implements("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    refuse_options("cdist", **options)
    a, b = _points(XA), _points(XB)
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns")
    return _distances(a[:, None] - b, metric)


@implements("scipy.spatial.distance.pdist")
def pdist(X: Any, metric: Any = "euclidean") -> Any:
    points = _points(X)
    first, second = np.triu_indices(len(points), 1)
    return _distances(points[first] - points[second], metric)


@implements("scipy.spatial.distance.squareform")
def squareform(X: Any) -> Any:
    pairs = as_array(X)
    count = int(np.ceil(np.sqrt(2 * pairs.size)))
    if pairs.ndim != 1 or not pairs.size or count * (count - 1) != 2 * pairs.size:
        refuse("it calls squareform with other than a vector of all pairs")
    places = np.zeros((count, count), np.intp)
    places[np.triu_indices(count, 1)] = np.arange(1, pairs.size + 1)
    return np.concatenate([np.zeros(1, pairs.dtype), pairs])[places + places.T]
