"""Moving the elements that positions select, to or from an array of the selection's shape."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpukern import _core
from gpukern._array._builtins import own_kernel
from gpukern._array._creation import zeros
from gpukern._array._views import restrided
from gpukern._core import DeviceArray

Axis = tuple[int, ...]  # an extent, and strides
Shape = tuple[int, ...]

_FILE = "array/indexing.cu"
_WIDEST_WORD = 16


class Selection(NamedTuple):
    """The axes of `view` from `first` up to `stop` give way to those of `positions`. Those are
    contiguous int64, and flat indices into these axes; a negative one counts from the end."""

    view: DeviceArray
    first: int
    stop: int
    positions: DeviceArray
    is_distinct: bool = False  # whether it is known that no position is repeated

    @property
    def shape(self) -> Shape:
        return (
            *self.view.shape[: self.first],
            *self.positions.shape,
            *self.view.shape[self.stop :],
        )

    @property
    def length(self) -> int:
        return math.prod(self.view.shape[self.first : self.stop])


@functools.cache
def _move_dtype() -> np.dtype[np.void]:
    """gk::Move"""
    names = "size word_bytes is_bool indexed_size from_start to_start displaces_from rank"
    fields = [(name, np.int64) for name in [*names.split(), "indexed_rank"]]
    return np.dtype([*fields, ("axes", np.int64, (33, 4)), ("indexed_axes", np.int64, (32, 2))])


def bytes_of(array: DeviceArray) -> tuple[DeviceArray, int]:
    """All from its lowest address to its highest, and where its first element is among them."""
    if array._contiguous:
        return restrided(array, (array.nbytes,), (1,), 0, np.uint8), 0
    spans = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    start = -sum(span for span in spans if span < 0)
    size = sum(map(abs, spans)) + array.itemsize
    return restrided(array, (size,), (1,), -start, np.uint8), start


def _merged(axes: Iterable[Axis]) -> list[Axis]:
    """The same addresses in the same order with as few axes as possible, and the fastest first."""
    merged: list[Axis] = []
    for axis in reversed([axis for axis in axes if axis[0] > 1]):
        if merged and axis[1:] == tuple([merged[-1][0] * stride for stride in merged[-1][1:]]):
            merged[-1] = (axis[0] * merged[-1][0], *merged[-1][1:])
        else:
            merged.append(axis)
    return merged


def _move(selection: Selection, other: DeviceArray, *, reads: bool) -> None:
    """`other` has the selection's shape and dtype, and is not empty."""
    view, first, stop, positions, _ = selection
    unmoved, after = (0,) * positions.ndim, view.strides[stop:]
    strides = [(*view.strides[:first], *unmoved, *after), other.strides]
    steps = (*[0] * first, *[x // 8 for x in positions.strides], *[0] * len(after))
    source, target = (view, other) if reads else (other, view)
    walked = zip(other.shape, *(strides if reads else strides[::-1]), steps, strict=True)
    axes = _merged([*walked, (view.itemsize, 1, 1, 0)])
    indexed = _merged(zip(view.shape[first:stop], view.strides[first:stop], strict=True))
    # Adjacent bytes go as the widest words that all addresses allow. A bool becomes 0 or 1.
    word, is_bool = 1, view.dtype == bool
    if axes and axes[0][1:] == (1, 1, 0) and not is_bool:
        others = [x for axis in axes[1:] for x in axis[1:3]] + [stride for _, stride in indexed]
        word = math.gcd(_WIDEST_WORD, axes[0][0], view._address, other._address, *others)
        words = axes.pop(0)[0] // word
        if words > 1:
            axes.insert(0, (words, word, word, 0))
    (from_bytes, from_start), (to_bytes, to_start) = bytes_of(source), bytes_of(target)
    size = other.nbytes // word
    move = np.zeros((), _move_dtype())
    numbers = move.reshape(1).view(np.int64)
    numbers[:7] = size, word, is_bool, selection.length, from_start, to_start, reads
    numbers[7:9] = len(axes), len(indexed)
    for name, rows in (("axes", axes), ("indexed_axes", indexed)):
        if rows:
            move[name][: len(rows)] = rows
    kernel = own_kernel(view.device, _FILE, "gk::move_selected", "gk.index")
    kernel(from_bytes, to_bytes, positions, move[()], size=size, grid_stride=True)


def gather(selection: Selection) -> DeviceArray:
    result = _core.empty(selection.shape, selection.view.dtype, device=selection.view.device)
    if result.size:
        _move(selection, result, reads=True)
    return result


def last_of_each(selection: Selection, lasts: DeviceArray | None = None) -> DeviceArray:
    """The positions, with a mark in place of each that comes again later. `lasts` gets, for each,
    the flat place where it comes last."""
    positions, length = selection.positions, selection.length
    count, device = positions.size, positions.device
    table = zeros(min(length, 2 * count), np.uint64, device=device)
    kept = _core.empty(positions.shape, np.int64, device=device)
    kernel = own_kernel(device, _FILE, "gk::keep_last", "gk.index")
    for outputs in ((None, None), (kept, lasts)):
        kernel(positions, count, length, table, table.size, *outputs, size=count, grid_stride=True)
    return kept


def broadcast_values(values: DeviceArray, shape: Shape) -> DeviceArray:
    """As an assignment does, which may drop leading axes of extent 1."""
    extra = max(values.ndim - len(shape), 0)
    missing = len(shape) - values.ndim + extra
    extents, strides = (
        (1,) * missing + values.shape[extra:],
        (0,) * missing + values.strides[extra:],
    )
    fits = all(n in (1, wanted) for n, wanted in zip(extents, shape, strict=True))
    if not fits or math.prod(values.shape[:extra]) != 1:
        raise ValueError(
            f"shape mismatch: value array of shape {values.shape} could not be broadcast to "
            f"indexing result of shape {shape}"
        )
    steps = [0 if n == 1 else stride for n, stride in zip(extents, strides, strict=True)]
    return restrided(values, shape, steps)


def _apart_from(array: DeviceArray, target: DeviceArray) -> DeviceArray:
    (own, _), (other, _) = bytes_of(array), bytes_of(target)
    overlaps = -own.size < own._address - other._address < other.size
    return array.copy() if overlaps else array


def scatter(selection: Selection, values: DeviceArray) -> None:
    """The values have the view's dtype. Where positions are equal, the last wins."""
    view, first, _, positions, is_distinct = selection
    if not broadcast_values(values, selection.shape).size:
        return
    values = broadcast_values(_apart_from(values, view), selection.shape)
    if (
        is_distinct
        or positions.size == 1
        or not any(values.strides[first : first + positions.ndim])
    ):
        positions = _apart_from(positions, view)
    else:
        positions = last_of_each(selection)
    _move(selection._replace(positions=positions), values, reads=False)
