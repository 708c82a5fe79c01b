"""The stencils of scipy.ndimage and scipy.signal, as shifted views of a padded array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpukern._trace._run import refuse
from gpukern._trace._values import as_array, implements, known

MAX_TAPS = 49  # of a filter that is written out; a larger one is a reduction

# np.pad's names for them.
_IMAGE_MODES = {
    "constant": "constant",
    "nearest": "edge",
    "wrap": "wrap",
    "reflect": "symmetric",
    "mirror": "reflect",
}
_SIGNAL_MODES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


def _padded(x: Any, widths: Sequence[tuple[int, int]], mode: str | None, value: Any) -> Any:
    if mode == "constant":
        return np.pad(x, widths, constant_values=value)
    if mode is None or any(max(pair) >= n for pair, n in zip(widths, x.shape, strict=True)):
        refuse("it filters an array with an unusual boundary, or with a filter that is longer")
    return np.pad(x, widths, mode)  # type: ignore[call-overload]


def _correlated(padded: Any, weights: Any, is_used: Any = None) -> Any:
    windows: Any = np.lib.stride_tricks.sliding_window_view(padded, weights.shape)
    places = [k for k in np.ndindex(weights.shape) if is_used is None or is_used[k]]
    if not 0 < len(places) <= MAX_TAPS:
        terms = windows * weights if is_used is None else np.where(is_used, windows * weights, 0)
        return terms.sum(tuple(range(-weights.ndim, 0)))
    first, *others = (weights[k] * windows[(..., *k)] for k in places)
    return sum(others, first)


def _image_filter(
    image: Any, weights: Any, mode: Any, cval: Any, *, flips: bool, skips_zeros: bool
) -> Any:
    image, weights = as_array(image), np.asarray(known(weights))
    if image.dtype.kind not in "fc" or weights.dtype.kind == "c" or weights.ndim != image.ndim:
        refuse("it filters an image of integers, or with weights that are complex or lack an axis")
    weights = (np.flip(weights) if flips else weights).astype(float)
    widths = [((n - 1) // 2, n // 2) if flips else (n // 2, (n - 1) // 2) for n in weights.shape]
    padded = _padded(image, widths, _IMAGE_MODES.get(mode) if type(mode) is str else None, cval)
    is_used = abs(weights) > np.finfo(float).eps if skips_zeros else None  # as SciPy has it
    return _correlated(padded, weights, is_used).astype(image.dtype)


def _line_filter(image: Any, weights: Any, axis: int, mode: Any, cval: Any, flips: bool) -> Any:
    ndim = as_array(image).ndim
    shape = [-1 if k == normalize_axis_index(axis, ndim) else 1 for k in range(ndim)]
    weights = np.reshape(known(weights), shape)
    return _image_filter(image, weights, mode, cval, flips=flips, skips_zeros=False)


def _register(name: str, flips: bool) -> None:
    @implements(f"scipy.ndimage.{name}")
    def whole(input: Any, weights: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
        return _image_filter(input, weights, mode, cval, flips=flips, skips_zeros=True)

    @implements(f"scipy.ndimage.{name}1d")
    def along_axis(
        input: Any, weights: Any, axis: int = -1, *, mode: Any = "reflect", cval: Any = 0.0
    ) -> Any:
        return _line_filter(input, weights, axis, mode, cval, flips)


_register("convolve", flips=True)
_register("correlate", flips=False)


@implements("scipy.ndimage.laplace")
def _laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    axes = range(as_array(input).ndim)
    first, *others = (_line_filter(input, [1, -2, 1], k, mode, cval, False) for k in axes)
    return sum(others, first)


def _convolved(signal: Any, kernel: Any, mode: str, boundary: str, value: Any) -> Any:
    signal, kernel = as_array(signal), as_array(kernel)
    dtype = np.result_type(signal.dtype, kernel.dtype)
    if (
        dtype.kind not in "fc"
        or signal.ndim != kernel.ndim
        or mode not in ("full", "same", "valid")
    ):
        refuse("it convolves integers or arrays with different axes, or in an unknown mode")
    widths = [
        {"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}[mode]
        for n in kernel.shape
    ]
    padded = _padded(signal.astype(dtype), widths, _SIGNAL_MODES.get(boundary), value)
    return _correlated(padded, np.flip(kernel))


@implements("scipy.signal.convolve")
def _convolve(in1: Any, in2: Any, mode: str = "full") -> Any:
    return _convolved(in1, in2, mode, "fill", 0)


@implements("scipy.signal.convolve2d")
def _convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    if as_array(in1).ndim != 2:
        raise ValueError("convolve2d inputs must both be 2-D arrays")
    return _convolved(in1, in2, mode, boundary, fillvalue)
