"""The transforms of np.fft, scipy.fft and scipy.fftpack."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpukern._trace import _graph
from gpukern._trace._graph import Node
from gpukern._trace._library._operands import copy_of, must_know, refuse_options
from gpukern._trace._library._transforms import resize, to_real, transform
from gpukern._trace._run import refuse
from gpukern._trace._values import implements, node_of, stand_in


class Kind(NamedTuple):
    is_inverse: bool
    is_real: bool  # the signal, so that the last axis has half of its spectrum


_KINDS = {
    "fft": Kind(is_inverse=False, is_real=False),
    "ifft": Kind(is_inverse=True, is_real=False),
    "rfft": Kind(is_inverse=False, is_real=True),
    "irfft": Kind(is_inverse=True, is_real=True),
}


def _lengths(kind: Kind, x: Node, sizes: Any, axes: Any) -> dict[int, int]:
    """Of the signal, by axis."""
    if axes is None:
        axes = range(-len(x.shape if sizes is None else sizes), 0)
    axes = normalize_axis_tuple(axes, len(x.shape))
    if sizes is None:
        lengths = {axis: x.shape[axis] for axis in axes}
        if kind.is_real and kind.is_inverse:
            lengths[axes[-1]] = 2 * (lengths[axes[-1]] - 1)
    else:
        lengths = dict(zip(axes, map(operator.index, sizes), strict=True))
    if min(lengths.values()) < 1:
        raise ValueError(f"Invalid number of FFT data points {list(lengths.values())} specified.")
    return lengths


def _scale(kind: Kind, count: int, norm: str | None) -> float:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"Invalid norm value {norm!r}")
    if norm == "ortho":
        return 1 / math.sqrt(count)
    return 1 / count if (norm == "forward") != kind.is_inverse else 1


def _transform(kind: Kind, x: Node, lengths: dict[int, int], norm: str | None) -> Any:
    if x.dtype == np.float16:
        refuse("it takes a Fourier transform of float16")
    if kind.is_real and not kind.is_inverse and x.dtype.kind == "c":
        raise TypeError("x must be a real sequence")
    x = _graph.cast(x, np.result_type(x.dtype, 1j))
    *others, last = lengths
    if not (kind.is_real and kind.is_inverse):
        x = transform(resize(x, last, lengths[last]), last, inverse=kind.is_inverse)
        x = resize(x, last, lengths[last] // 2 + 1) if kind.is_real else x
    for axis in others:
        x = transform(resize(x, axis, lengths[axis]), axis, inverse=kind.is_inverse)
    if kind.is_real and kind.is_inverse:
        x = to_real(x, last, lengths[last])
    scale = _scale(kind, math.prod(lengths.values()), norm)
    return stand_in(x) if scale == 1 else stand_in(x) * scale


def _one_axis(kind: Kind, a: Any, n: Any, axis: Any, norm: str | None) -> Any:
    x, (n, axis) = node_of(a), must_know((n, axis), "the length and axis of an FFT")
    return _transform(kind, x, _lengths(kind, x, None if n is None else [n], [axis]), norm)


def _many_axes(kind: Kind, a: Any, s: Any, axes: Any, norm: str | None) -> Any:
    x, (s, axes) = node_of(a), must_know((s, axes), "the lengths and axes of an FFT")
    if s is not None:
        s = list(s) if np.iterable(s) else [s]
        own = range(-len(s), 0) if axes is None else normalize_axis_tuple(axes, len(x.shape))
        s = [x.shape[axis] if n == -1 else n for n, axis in zip(s, own, strict=True)]
    return _transform(kind, x, _lengths(kind, x, s, axes), norm)


def _register_one_axis(name: str, kind: Kind) -> None:
    @implements(getattr(np.fft, name))
    def of_numpy(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
        refuse_options(f"np.fft.{name}", out=out)
        return _one_axis(kind, a, n, axis, norm)

    @implements(f"scipy.fft.{name}")
    def of_scipy(
        x: Any,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        return _one_axis(kind, x, n, axis, norm)

    def of_fftpack(x: Any, n: Any = None, axis: Any = -1, overwrite_x: bool = False) -> Any:
        return _one_axis(kind, x, n, axis, None)

    if not kind.is_real:  # fftpack's real transforms pack their results in another way.
        implements(f"scipy.fftpack.{name}")(of_fftpack)


def _register_many_axes(name: str, kind: Kind, default: tuple[int, int] | None) -> None:
    @implements(getattr(np.fft, name))
    def of_numpy(
        a: Any, s: Any = None, axes: Any = default, norm: Any = None, out: Any = None
    ) -> Any:
        refuse_options(f"np.fft.{name}", out=out)
        return _many_axes(kind, a, s, axes, norm)

    @implements(f"scipy.fft.{name}")
    def of_scipy(
        x: Any,
        s: Any = None,
        axes: Any = default,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        return _many_axes(kind, x, s, axes, norm)

    def of_fftpack(
        x: Any, shape: Any = None, axes: Any = default, overwrite_x: bool = False
    ) -> Any:
        return _many_axes(kind, x, shape, axes, None)

    if not kind.is_real:
        implements(f"scipy.fftpack.{name}")(of_fftpack)


for _name, _kind in _KINDS.items():
    _register_one_axis(_name, _kind)
    _register_many_axes(f"{_name}2", _kind, (-2, -1))
    _register_many_axes(f"{_name}n", _kind, None)


def _shift(direction: int) -> Callable[..., Any]:
    def shift(x: Any, axes: Any = None) -> Any:
        node, axes = node_of(x), must_know(axes, "the axes of fftshift")
        ndim = len(node.shape)
        for axis in range(ndim) if axes is None else normalize_axis_tuple(axes, ndim, None, True):
            node = _graph.roll(node, direction * (node.shape[axis] // 2), axis)
        return stand_in(node)

    return shift


implements(np.fft.fftshift, "scipy.fft.fftshift", "scipy.fftpack.fftshift")(_shift(1))
implements(np.fft.ifftshift, "scipy.fft.ifftshift", "scipy.fftpack.ifftshift")(_shift(-1))


@implements("scipy.fftpack.diff")
def periodic_derivative(x: Any, order: Any = 1, period: Any = None) -> Any:
    order, period = must_know((order, period), "the order and period of fftpack.diff")
    if order == 0:
        return x
    if len((node := node_of(x)).shape) != 1:
        refuse("it calls scipy.fftpack.diff with more than one axis")
    waves = np.fft.fftfreq(node.size, 1 / node.size) * (1 if period is None else 2 * np.pi / period)
    # The mean is dropped, and so is the highest mode of an even length, whatever the order.
    kept = (waves != 0) & (2 * np.arange(node.size) != node.size)
    factors = np.where(kept, np.where(kept, waves, 1.0) ** order * 1j ** (order % 4), 0)
    result = np.fft.ifft(factors * np.fft.fft(copy_of(x, np.complex128)))
    return result if node.dtype.kind == "c" else copy_of(result.real)
