"""Fourier transforms of any length along one axis, with no scaling. These work on nodes."""

import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Region


def _with_length(x: Node, axis: int, length: int) -> tuple[int, ...]:
    return (*x.shape[:axis], length, *x.shape[axis + 1 :])


def _part(x: Node, axis: int, first: int, length: int, step: int = 1) -> Node:
    strides = list(Region.whole(x.shape).strides)
    offset = first * strides[axis]
    strides[axis] *= step
    return _graph.view(x, Region(offset, _with_length(x, axis, length), tuple(strides)))


def resize(x: Node, axis: int, length: int) -> Node:
    """Cuts it short, or pads it with zeros."""
    if length <= x.shape[axis]:
        return _part(x, axis, 0, length)
    zero = _graph.constant(0, x.dtype)
    padding = _graph.broadcast(zero, _with_length(x, axis, length - x.shape[axis]))
    return _graph.concatenate([x, padding], axis)


def _times(x: Node, axis: int, table: NDArray[Any]) -> Node:
    column = _graph.reshape(_graph.constant(table), (table.size, *[1] * len(x.shape[axis + 1 :])))
    return _graph.elementwise("multiply", [x, column], x.dtype)


@functools.lru_cache(maxsize=16)
def _chirp(length: int, inverse: bool, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """And the spectrum of its conjugate, padded to a length that the device transforms."""
    half_turns = np.arange(length) ** 2 % (2 * length) / length
    chirp = np.exp((1j if inverse else -1j) * np.pi * half_turns)
    padded = next(filter(_graph.can_transform, itertools.count(2 * length - 1)))
    kernel = np.concatenate([chirp, np.zeros(padded - 2 * length + 1), chirp[:0:-1]]).conj()
    return chirp.astype(dtype), np.fft.fft(kernel, norm="forward").astype(dtype)


def transform(x: Node, axis: int, *, inverse: bool) -> Node:
    """x is complex. A length with a factor above 5 becomes a convolution, as Bluestein showed."""
    length = x.shape[axis]
    if _graph.can_transform(length):
        return _graph.fft(x, axis, inverse=inverse)
    chirp, kernel = _chirp(length, inverse, x.dtype)
    spectrum = _graph.fft(resize(_times(x, axis, chirp), axis, len(kernel)), axis, inverse=False)
    convolved = _graph.fft(_times(spectrum, axis, kernel), axis, inverse=True)
    return _times(resize(convolved, axis, length), axis, chirp)


def to_real(x: Node, axis: int, length: int) -> Node:
    """The inverse transform of a real signal's spectrum, of which x is the first half."""
    half = resize(x, axis, length // 2 + 1)
    mirrored = _part(half, axis, (length - 1) // 2, (length - 1) // 2, step=-1)
    whole = _graph.concatenate([half, _graph.elementwise("conjugate", [mirrored], x.dtype)], axis)
    return _graph.elementwise(
        "real", [transform(whole, axis, inverse=True)], np.finfo(x.dtype).dtype
    )
