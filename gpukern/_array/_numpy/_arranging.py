"""NumPy's functions that copy elements into a new arrangement."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from gpukern._array import _assembly, _creation, _functions, _views
from gpukern._array._numpy._table import (
    Axes,
    Lacking,
    as_array,
    as_dtype,
    as_numbers,
    as_output,
    implements,
)
from gpukern._core import DeviceArray

_MAX_DIMENSIONS = 32  # as GK_MAX_DIMENSIONS


def _arrays(values: Iterable[Any]) -> list[Any]:
    return [as_array(value) for value in values]


def _along(a: Any, axis: int | None) -> tuple[DeviceArray, int]:
    """Without an axis, these functions work on the flattened array."""
    array = as_array(a)
    if axis is None or array.ndim == 0:
        return _views.ravel(array), normalize_axis_index(axis or 0, 1)
    return array, normalize_axis_index(axis, array.ndim)


@implements(np.concatenate)
def concatenate(
    arrays: Iterable[Any],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
) -> DeviceArray:
    return _assembly.concatenate(_arrays(arrays), axis, as_output(out), dtype=as_dtype(dtype))


@implements(np.stack)
def stack(
    arrays: Iterable[Any], axis: int = 0, out: Any = None, *, dtype: DTypeLike | None = None
) -> DeviceArray:
    return _assembly.stack(_arrays(arrays), axis, as_output(out), dtype=as_dtype(dtype))


@implements(np.hstack)
def hstack(tup: Iterable[Any], *, dtype: DTypeLike | None = None) -> DeviceArray:
    parts = [np.atleast_1d(part) for part in _arrays(tup)]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.vstack)
def vstack(tup: Iterable[Any], *, dtype: DTypeLike | None = None) -> DeviceArray:
    return concatenate([np.atleast_2d(part) for part in _arrays(tup)], 0, dtype=dtype)


@implements(np.dstack)
def dstack(tup: Iterable[Any]) -> DeviceArray:
    return concatenate([np.atleast_3d(part) for part in _arrays(tup)], 2)


@implements(np.column_stack)
def column_stack(tup: Iterable[Any]) -> DeviceArray:
    return concatenate([x if x.ndim > 1 else x.reshape(x.size, 1) for x in _arrays(tup)], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> DeviceArray:
    return concatenate([arr, values], axis)


@implements(np.roll)
def roll(a: DeviceArray, shift: Any, axis: Any = None) -> DeviceArray:
    if np.asarray(shift).dtype.kind not in "iuO":
        raise Lacking("the shift is no integer")
    return _assembly.roll(a, shift, axis)


def _roll_halfway(x: DeviceArray, axes: Axes, sign: int) -> DeviceArray:
    along = tuple(range(x.ndim)) if axes is None else normalize_axis_tuple(axes, x.ndim, None, True)
    return _assembly.roll(x, [sign * (x.shape[axis] // 2) for axis in along], along)


@implements(np.fft.fftshift)
def fftshift(x: DeviceArray, axes: Axes = None) -> DeviceArray:
    return _roll_halfway(x, axes, 1)


@implements(np.fft.ifftshift)
def ifftshift(x: DeviceArray, axes: Axes = None) -> DeviceArray:
    return _roll_halfway(x, axes, -1)


@implements(np.take)
def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: Any = "raise"
) -> DeviceArray:
    array, axis = _along(a, axis)
    return _assembly.take(array, indices, axis, as_output(out), mode)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> DeviceArray:
    array, axis = _along(arr, axis)
    removed = np.asarray(obj) if isinstance(obj, DeviceArray) else obj
    return _assembly.take(array, np.delete(np.arange(array.shape[axis]), removed), axis)


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> DeviceArray:
    array, axis = _along(a, axis)
    before, length, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    counts = np.asarray(repeats)
    if counts.ndim or counts.dtype.kind not in "iu":
        return _assembly.take(array, np.repeat(np.arange(length), repeats), axis)
    result = _creation.empty_like(array, shape=(*before, length, int(counts), *after))
    result[...] = array.reshape(*before, length, 1, *after)
    return result.reshape(*before, length * int(counts), *after)


@implements(np.tile)
def tile(A: Any, reps: Any) -> DeviceArray:
    array, counts = as_array(A), [operator.index(count) for count in np.ravel(reps)]
    rank = max(array.ndim, len(counts))
    if 2 * rank > _MAX_DIMENSIONS:
        raise Lacking("it would take too many dimensions")
    counts = [1] * (rank - len(counts)) + counts
    extents = (1,) * (rank - array.ndim) + array.shape
    pairs = list(zip(counts, extents, strict=True))
    result = _creation.empty_like(array, shape=[n for pair in pairs for n in pair])
    result[...] = array.reshape([n for extent in extents for n in (1, extent)])
    return result.reshape([count * extent for count, extent in pairs])


@implements(np.pad, or_traced=True)
def pad(
    array: DeviceArray, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None
) -> DeviceArray:
    widths = np.asarray(pad_width)
    if widths.dtype.kind != "i" or (widths < 0).any() or not array.size or not array.ndim:
        raise Lacking("the widths are not counts, or there is nothing to pad")
    pairs = np.broadcast_to(widths, (array.ndim, 2)).tolist()
    if mode in ("edge", "reflect", "symmetric", "wrap") and constant_values is None:
        for axis, pair in enumerate(pairs):
            array = _assembly.take(array, np.pad(np.arange(array.shape[axis]), pair, mode), axis)
        return array
    if mode != "constant" or np.ndim(constant_values):
        raise Lacking("the device lacks this way to pad")
    shape = [before + n + after for n, (before, after) in zip(array.shape, pairs, strict=True)]
    value = 0 if constant_values is None else constant_values
    result = _creation.full_like(array, value, shape=shape)
    inside = (slice(before, before + n) for n, (before, _) in zip(array.shape, pairs, strict=True))
    result[tuple(inside)] = array
    return result


@implements(np.meshgrid)
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grids: list[Any] = [
        x.reshape([x.size if d == axis else 1 for d in range(len(xi))])
        for x, axis in zip(_arrays(xi), axes, strict=True)
    ]
    if not sparse:
        shape = np.broadcast_shapes(*(grid.shape for grid in grids))
        grids = [np.broadcast_to(grid, shape) for grid in grids]
    return tuple(grid.copy() if copy else grid for grid in grids)


def _diagonal_numbers(matrix: DeviceArray) -> DeviceArray:
    """Column less row, for each element of the last two axes."""
    if matrix.ndim < 2:
        raise Lacking("the array is no matrix")
    rows, columns = matrix.shape[-2:]
    return _creation.arange(columns) - _creation.arange(rows)[:, None]


@implements(np.tril)
def tril(m: DeviceArray, k: int = 0) -> Any:
    return _functions.where(_diagonal_numbers(m) <= k, as_numbers(m), m.dtype.type(0))


@implements(np.triu)
def triu(m: DeviceArray, k: int = 0) -> Any:
    return _functions.where(_diagonal_numbers(m) >= k, as_numbers(m), m.dtype.type(0))
