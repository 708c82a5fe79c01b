"""Finding the loops in a list of offsets, so that reading or writing there needs no table."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Region

Offsets = NDArray[np.intp]

MAX_PARTS = 4  # of a list that is regular only in parts
MIN_PART = 4  # their mean length, below which anything would seem regular


class Axis(NamedTuple):
    length: int
    stride: int
    shift: int  # as np.roll's


def _possible_last_axes(offsets: Offsets) -> Iterator[Axis]:
    steps = offsets[1:] - offsets[:-1]
    stride, others = int(steps[0]), np.flatnonzero(steps != steps[0])
    if not others.size:
        yield Axis(offsets.size, stride, 0)
        return
    run = int(others[0]) + 1
    jump = int(steps[run - 1])
    # A rolled axis has one step that goes back over all the others.
    if stride and not jump % stride and 1 - jump // stride > run:
        yield Axis(1 - jump // stride, stride, run)
    if run == 2 and jump and not stride % jump and 1 - stride // jump > 2:
        yield Axis(1 - stride // jump, jump, 1)
    yield Axis(run, stride, 0)


def _loops(offsets: Offsets) -> tuple[int, list[Axis]] | None:
    """The first offset before any roll, and the nested loops that give the offsets in order."""
    axes: list[Axis] = []
    while offsets.size > 1:
        for axis in _possible_last_axes(offsets):
            if offsets.size % axis.length:
                continue
            rows = offsets.reshape(-1, axis.length)
            starts = rows[:, axis.shift]
            line = (np.arange(axis.length) - axis.shift) % axis.length * axis.stride
            if (rows == starts[:, None] + line).all():
                break
        else:
            return None
        axes.insert(0, axis)
        offsets = starts
    return int(offsets[0]), axes


def _around(inner: Region, first: int, axes: list[Axis]) -> Region:
    shape, strides = tuple(a.length for a in axes), tuple(a.stride for a in axes)
    return Region(first, shape + inner.shape, strides + inner.strides)


def repeated(inner: Region, offsets: Offsets) -> Region | None:
    """The nested Region that is `inner` moved to each offset in turn, if there is one."""
    loops = _loops(offsets)
    if not loops or any(axis.shift for axis in loops[1]):
        return None
    region = _around(inner, *loops)
    return region if region.is_nested() else None


def runs(offsets: Offsets) -> list[slice] | None:
    """A few stretches that each have one stride, if that is all there is."""
    steps = offsets[1:] - offsets[:-1]
    bounds = [0]
    while bounds[-1] < offsets.size:
        if len(bounds) > min(MAX_PARTS, offsets.size // MIN_PART):
            return None
        rest = steps[bounds[-1] :]
        others = np.flatnonzero(rest != rest[:1])
        bounds.append(bounds[-1] + int(others[0]) + 1 if others.size else offsets.size)
    return [slice(*pair) for pair in itertools.pairwise(bounds)]


def _partitions(offsets: Offsets) -> Iterator[list[slice]]:
    if found := runs(offsets):
        yield found
    for count in range(2, min(MAX_PARTS, offsets.size // MIN_PART) + 1):
        length, rest = divmod(offsets.size, count)
        if not rest:  # Several fields, interleaved or one after another, may have one expression.
            yield [slice(k, None, count) for k in range(count)]
            yield [slice(k * length, (k + 1) * length) for k in range(count)]


def _read_in_loops(x: Node, inner: Region, offsets: Offsets) -> Node | None:
    if not (loops := _loops(offsets)):
        return None
    result = _graph.view(x, _around(inner, *loops))
    for number, axis in enumerate(loops[1]):
        result = _graph.roll(result, axis.shift, number)
    return _graph.reshape(result, (offsets.size, *inner.shape))


def read(x: Node, inner: Region, offsets: Offsets) -> Node:
    """Along a new first axis, x's elements in `inner` when that is moved to each offset."""
    if regular := _read_in_loops(x, inner, offsets):
        return regular
    whole = Region.whole((offsets.size, *inner.shape))
    for parts in _partitions(offsets):
        pieces = []
        for part in parts:
            if not (piece := _read_in_loops(x, inner, offsets[part])):
                break
            strides = (inner.size * (part.step or 1), *whole.strides[1:])
            pieces.append((Region(part.start * inner.size, piece.shape, strides), piece))
        else:
            return _graph.assemble(whole.shape, pieces)
    return _graph.take(x, np.add.outer(offsets, inner._replace(offset=0).indices()))
