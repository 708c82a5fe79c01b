"""NumPy's functions that find, pick, put or count elements."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpukern._array import _assembly, _counting, _creation, _functions, _moving, _searching
from gpukern._array._moving import Selection
from gpukern._array._numpy._table import (
    Lacking,
    as_array,
    as_numbers,
    as_operand,
    as_output,
    implements,
)
from gpukern._array._subscripts import as_values, require_writable
from gpukern._array._views import ravel
from gpukern._core import DeviceArray


def _ordered(value: Any) -> DeviceArray:
    if (array := as_numbers(value)).dtype.kind == "c":
        raise Lacking("complex numbers have no order")
    return array


def _target(value: Any) -> DeviceArray:
    if not isinstance(value, DeviceArray):
        raise Lacking("the array to write to is on the host")
    require_writable(value)
    return value


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[DeviceArray, ...]:
    return _searching.nonzero(as_numbers(a))


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> DeviceArray:
    return _searching.flatnonzero(as_numbers(a))


@implements(np.argwhere)
def argwhere(a: Any) -> DeviceArray:
    array = as_numbers(a)
    found = _assembly.stack(_searching.nonzero(array if array.ndim else array[None]), 1)
    return found[:, : array.ndim]


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    return _functions.where(as_numbers(condition), *map(as_operand, choices))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> DeviceArray:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    array, out = as_array(a), as_output(out)
    return _assembly.take(array if array.ndim else array[None], flatnonzero(condition), axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> DeviceArray:
    return _assembly.take(as_array(arr), flatnonzero(condition))


def _along_axis(array: DeviceArray, indices: Any, axis: int) -> tuple[Any, ...]:
    """The index that takes `indices` along the axis, and keeps the place along the others."""
    axis = normalize_axis_index(axis, array.ndim)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    places = np.ogrid[tuple(slice(1 if d == axis else n) for d, n in enumerate(array.shape))]
    return (*places[:axis], indices, *places[axis + 1 :])


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> DeviceArray:
    array = as_array(arr) if axis is not None else ravel(as_array(arr))
    return array[_along_axis(array, indices, axis or 0)]


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    array = _target(arr)
    if axis is None and not array._contiguous:
        raise Lacking("the array has no flat view")
    array = array if axis is not None else array.reshape(-1)
    array[_along_axis(array, indices, axis or 0)] = values


def _put(array: DeviceArray, positions: DeviceArray, values: DeviceArray, **options: bool) -> None:
    """At flat positions. The values are repeated as often as that takes."""
    if values.size not in (1, positions.size):
        values = _assembly.take(values, _creation.arange(positions.size), mode="wrap")
    _moving.scatter(Selection(array, 0, array.ndim, ravel(positions), **options), ravel(values))


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    array = _target(a)
    if (values := as_values(v, array)).size or not array.size:
        _put(array, _assembly.positions_in_range(ind, 0, array.size, mode), values)


def _mask_for(array: DeviceArray, mask: Any) -> DeviceArray:
    if (truths := as_numbers(mask)).size != array.size:
        raise ValueError("mask and data must be the same size")
    return truths.astype(bool, copy=False).reshape(array.shape)


def _safely_cast(values: Any, array: DeviceArray) -> DeviceArray:
    if isinstance(values, DeviceArray | np.ndarray) and not np.can_cast(values.dtype, array.dtype):
        raise TypeError(f"cannot cast {values.dtype} to {array.dtype} by the rule 'safe'")
    return as_values(values, array)


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    array = _target(arr)
    positions, values = flatnonzero(_mask_for(array, mask)), _safely_cast(vals, array)
    if positions.size and not values.size:
        raise ValueError("Cannot insert from an empty array!")
    _put(array, positions, values, is_distinct=True)


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    array = _target(a)
    truths, source = _mask_for(array, mask), _safely_cast(values, array)
    if source.size == 1:
        array[truths] = source.reshape(())
    elif source.size:
        positions = flatnonzero(truths)
        _put(array, positions, _assembly.take(source, positions, mode="wrap"), is_distinct=True)


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> DeviceArray:
    table, keys = _ordered(a), _ordered(v)
    if sorter is not None:
        raise Lacking("the device takes no sorter")
    if table.ndim != 1 or side not in ("left", "right"):
        raise ValueError("a table to search has one axis, and its side is 'left' or 'right'")
    return _searching.search_sorted(table, keys, right=side == "right")


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    keys, edges = _ordered(x), np.asarray(_counting.host_value(bins))
    np.digitize([], edges)  # It checks them.
    side = "left" if right else "right"
    if edges.size and edges[0] > edges[-1]:
        return len(edges) - searchsorted(edges[::-1], keys, side)
    return searchsorted(edges, keys, side)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> DeviceArray:
    terms = None if weights is None else as_numbers(weights)
    return _counting.bincount(as_numbers(x), terms, minlength)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[DeviceArray, DeviceArray]:
    terms = None if weights is None else as_numbers(weights)
    return _counting.histogram(_ordered(a), bins, range, density, terms)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None) -> DeviceArray:
    return as_array(_counting.bin_edges(_ordered(a), bins, range))
