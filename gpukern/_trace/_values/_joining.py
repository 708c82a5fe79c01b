"""Arrays made of others, end to end."""

import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpukern._trace import _graph
from gpukern._trace._graph import Node
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import (
    as_array,
    as_operand,
    common_dtype,
    is_traced,
    known,
    node_of,
)
from gpukern._trace._values._memory import checked
from gpukern._trace._values._regions import blank
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._shapes import along, broadcast_to
from gpukern._trace._values._stand_ins import Array, array_from, new_array

MAX_INSERTIONS = 8  # beyond which a table of indices is smaller than the pieces


def _piece(part: Array, dtype: np.dtype[Any]) -> Node:
    """A lone number, such as the [0] at a chain's end, needs no table."""
    if part.size == 1 and not part.is_traced():
        return _graph.broadcast(node_of(part.unwrapped().flat[0], dtype), part.shape)
    return node_of(part, dtype)


@implements(np.concatenate, np.concat)
def concatenate(
    arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    parts = [as_array(x) for x in arrays]
    if axis is None:
        parts, axis = [x.reshape(-1) for x in parts], 0
    if not all(x.ndim for x in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, parts[0].ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise ValueError(
            "all the input array dimensions except for the concatenation axis must match exactly"
        )
    dtypes = dict.fromkeys(x.dtype for x in parts)
    dtype = checked(np.result_type(*dtypes) if dtype is None else np.dtype(known(dtype)))
    for own in dtypes:
        if not np.can_cast(own, dtype, casting):
            raise TypeError(f"Cannot cast array data from {own!r} to {dtype!r} by {casting!r}")
    return array_from(_graph.concatenate([_piece(x, dtype) for x in parts], axis), *parts)


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    parts = [as_array(x) for x in arrays]
    if len({x.shape for x in parts}) > 1:
        raise ValueError("all input arrays must have the same shape")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    return concatenate([along(x, axis, None) for x in parts], axis, dtype=dtype, casting=casting)


def _stack_at_least(widen: Any, axis: int, tup: Any, **keywords: Any) -> Array:
    parts = [x.reshape(widen(blank(x.shape)).shape) for x in map(as_array, tup)]
    return concatenate(parts, min(axis, parts[0].ndim - 1), **keywords)


def _as_column(x: Any) -> Any:
    return x if x.ndim > 1 else x.reshape(-1, 1)


forwarding(np.vstack, _stack_at_least, np.atleast_2d, 0)
forwarding(np.hstack, _stack_at_least, np.atleast_1d, 1)
forwarding(np.dstack, _stack_at_least, np.atleast_3d, 2)
forwarding(np.column_stack, _stack_at_least, _as_column, 1)


@implements("numpy.unstack")
def _unstack(x: Any, *, axis: int = 0) -> tuple[Any, ...]:
    return tuple(np.moveaxis(x, axis, 0))


@implements(np.block)
def _block(arrays: Any) -> Any:
    def hollow(item: Any) -> Any:
        if type(item) is tuple:
            raise TypeError("Only lists can be used to arrange blocks.")
        return [hollow(x) for x in item] if type(item) is list else blank(as_array(item).shape)

    def depth(item: Any) -> int:
        return 1 + depth(item[0]) if type(item) is list else 0

    def joined(item: Any) -> Any:
        if type(item) is list:
            return concatenate([joined(x) for x in item], -depth(item))
        return _widened(item, ndim)

    ndim = np.block(hollow(arrays)).ndim
    return new_array(node_of(joined(arrays)))


def _widened(value: Any, ndim: int) -> Any:
    array = as_array(value)
    return array.reshape((1,) * (ndim - array.ndim) + array.shape)


def _bracketed(real: Any, key: Any) -> Array:
    """np.r_[key] or np.c_[key]."""
    items = key if type(key) is tuple else (key,)
    if any(type(x) is str or (type(x) is slice and is_traced(x)) for x in items):
        refuse("it gives np.r_ or np.c_ a string, or a slice that depends on its arguments")
    operands = [as_operand(np.r_[x] if type(x) is slice else x) for x in items]
    dtype = common_dtype(*operands)
    parts = [array_from(node_of(x, dtype), x) for x in operands]
    if real is np.c_:
        return concatenate([_as_column(x) for x in parts], -1)
    return concatenate([_widened(x, 1) for x in parts])


for _real in (np.r_, np.c_):
    forwarding(_real.__getitem__, _bracketed, _real)


@implements(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([arr, values], axis)


def _with_axis(value: Any, axis: Any) -> tuple[Any, int]:
    """With no axis, NumPy works on the flattened array."""
    a = as_array(value)
    return (a.reshape(-1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))


@implements(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    (a, axis), obj = _with_axis(arr, axis), known(obj)
    length = a.shape[axis]
    places = np.arange(*obj.indices(length)) if type(obj) is slice else np.asarray(obj)
    if places.dtype.kind not in "iu" or places.ndim > 1:
        refuse("it calls np.insert with places that are not integers")
    if ((places < -length) | (places > length)).any():
        raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {length}")
    places = np.where(places < 0, places + length, places)
    values = array_from(node_of(values, a.dtype))
    count = places.size
    if count == 1:
        values = _widened(values, a.ndim)
        values = values if places.ndim else np.moveaxis(values, 0, axis)
        count = values.shape[axis]
    new = np.broadcast_to(values, (*a.shape[:axis], count, *a.shape[axis + 1 :]))
    if places.size == 1:
        before, after = np.split(a, [places.item()], axis)
        return concatenate([before, new, after], axis)
    if count > MAX_INSERTIONS:
        order = np.insert(np.arange(length), places, length + np.arange(count))
        return along(concatenate([a, new], axis), axis, order)
    order = np.argsort(places, kind="stable")
    first, *others = np.split(a, places[order], axis)
    pairs = [(along(new, axis, slice(k, k + 1)), x) for k, x in zip(order, others, strict=True)]
    return concatenate([first, *itertools.chain(*pairs)], axis)


@implements(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    (a, axis), obj = _with_axis(arr, axis), known(obj)
    length = a.shape[axis]
    if type(obj) is int or isinstance(obj, np.integer):
        place = range(length)[obj]
        before, _, after = np.split(a, [place, place + 1], axis)
        return concatenate([before, after], axis)
    return along(a, axis, np.delete(np.arange(length), obj))


@implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Array:
    a = as_array(a)
    if is_traced(shift):
        refuse("it rolls an array by an amount that depends on its arguments")
    node = a.to_node() if axis is not None else _graph.reshape(a.to_node(), (a.size,))
    shift, axes = known(shift), 0 if axis is None else known(axis)
    pairs: Any = [(shift, axes)]
    if type(shift) is not int or type(axes) is not int:
        pairs = np.broadcast(shift, axes)
        if pairs.ndim > 1:
            raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    for amount, number in pairs:
        number = normalize_axis_index(number, len(node.shape))
        node = _graph.roll(node, operator.index(amount), number)
    return array_from(_graph.reshape(node, a.shape), None if axis is None else a)


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    counts = np.atleast_1d(known(reps)).tolist()
    a = _widened(A, len(counts))
    pairs = list(zip([1] * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    spaced = a.reshape([n for _, length in pairs for n in (1, length)])
    node = broadcast_to(spaced, [n for pair in pairs for n in pair]).to_node()
    return array_from(_graph.reshape(node, tuple(map(math.prod, pairs))), a)


@implements(np.resize)
def _resize(a: Any, new_shape: Any) -> Array:
    a = as_array(a)
    if not a.size:
        refuse("it resizes an empty array")
    return array_from(_graph.take(a.to_node(), np.resize(np.arange(a.size), known(new_shape))))


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    (a, axis), counts = _with_axis(a, axis), np.asarray(known(repeats))
    if counts.size != 1:
        return along(a, axis, np.repeat(np.arange(a.shape[axis]), counts))
    count = operator.index(counts.item())
    before, length, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    node = broadcast_to(along(a, axis + 1, None), (*before, length, count, *after)).to_node()
    return array_from(_graph.reshape(node, (*before, length * count, *after)))


@implements(np.meshgrid)
def _meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    lines = [as_array(x) for x in xi]
    hollow = [blank(x.shape) for x in lines]
    forms = np.meshgrid(*hollow, copy=False, sparse=True, indexing=indexing)  # type: ignore[call-overload]
    grids = [x.reshape(form.shape) for x, form in zip(lines, forms, strict=True)]
    shape = np.broadcast_shapes(*(x.shape for x in grids))
    return tuple((x if sparse else np.broadcast_to(x, shape)).copy() for x in grids)
