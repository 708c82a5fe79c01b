"""x[key] and x[key] = value."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, Region, Shape
from gpukern._trace._run import current, refuse
from gpukern._trace._values._calls import call_real
from gpukern._trace._values._conversion import (
    NUMBERS,
    as_array,
    is_traced,
    known,
    node_of,
)
from gpukern._trace._values._memory import DTYPES, MAX_DEFERRED, checked
from gpukern._trace._values._regions import blank, indexed, position, spelled_out
from gpukern._trace._values._registry import count_operation
from gpukern._trace._values._selections import spread_selections, with_masks
from gpukern._trace._values._stand_ins import Array, Scalar, Selection, new_array
from gpukern._trace._values._ufuncs import fitted

_INTEGERS = {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_BASIC = _INTEGERS | {slice, type(None), type(...)}
Items = tuple[Any, ...]


def _is_basic(items: Items) -> bool:
    return _BASIC.issuperset(map(type, items))


def _scalar(node: Node) -> Any:
    return node.detail[()] if _graph.is_known(node) else Scalar(node)


def flat_indices(shape: Shape, items: Items) -> NDArray[np.intp]:
    """Of the elements that a known index chooses, in the shape of its result."""
    items = known(items)
    if len(shape) == len(items) == 1 and (chosen := np.asarray(items[0])).dtype.kind == "i":
        blank(shape)[chosen]  # for NumPy's error
        return np.asarray(chosen.astype(np.intp) % max(shape[0], 1))
    flat = np.zeros(np.shape(blank(shape)[items]), np.intp)
    for axis, stride in enumerate(Region.whole(shape).strides):
        along = (np.arange(shape[axis]) * stride).reshape(-1, *[1] * (len(shape) - axis - 1))
        flat += np.broadcast_to(along, shape)[items]
    return flat


def _traced(array: Array) -> Array:
    """To read views from."""
    return array if array.is_traced() else new_array(array.to_node())


def _with_arrays(items: Items) -> list[Any]:
    return [x if type(x) in _BASIC else as_array(x) for x in with_masks(items)]


def _is_mask(item: Any) -> bool:
    return type(item) is Array and item.dtype == bool


def _masked(array: Array, items: list[Any]) -> tuple[Array, Node, range]:
    """The view that a traced mask selects from, the mask in its shape, and the axes it spans."""
    mask, *others = [x for x in items if type(x) is Array]
    if others or not mask.ndim or any(x is None for x in items):
        refuse("it combines a mask that depends on its arguments with other arrays in an index")
    used = sum(mask.ndim if x is mask else x is not ... for x in items)
    advanced = [k for k, x in enumerate(items) if type(x) is not slice and x is not ...]
    if advanced[-1] - advanced[0] >= len(advanced):
        refuse("it has a slice between an integer and a mask that depends on its arguments")
    items = spelled_out(items, used, array.ndim)
    at = next(k for k, x in enumerate(items) if x is mask)
    part = get_item(array, (*items[:at], *[slice(None)] * mask.ndim, *items[at + 1 :]))
    first = sum(type(x) is slice for x in items[:at])
    axes = range(first, first + mask.ndim)
    if part.shape[first : axes.stop] != mask.shape:
        refuse(f"it selects from an array of shape {array.shape} by a mask of shape {mask.shape}")
    aligned = _graph.reshape(mask.to_node(), mask.shape + (1,) * (part.ndim - axes.stop))
    return part, _graph.broadcast(aligned, part.shape), axes


def _reads_no_array(root: Node) -> bool:
    """Among the arguments. A condition on one's elements would tie all sites together."""
    pending, seen = [root], {root}
    while pending:
        node = pending.pop()
        if node.op is Op.INPUT and node.shape:
            return False
        pending += (fresh := set(node.inputs) - seen)
        seen |= fresh
    return True


def _look_up(array: Array, items: list[Any]) -> Any:
    """With traced integers. One that is out of range gives NaN, since a kernel cannot raise:
    in its place or, if the table has no NaN, as the function's result."""
    if any(type(x) is Array and x.dtype.kind not in "iu" for x in items):
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    advanced = [k for k, x in enumerate(items) if type(x) is Array or type(x) in _INTEGERS]
    are_adjacent = advanced[-1] - advanced[0] < len(advanced)
    has_dots = any(x is ... for x in items)
    items = spelled_out(items, sum(x is not None and x is not ... for x in items), array.ndim)
    chosen = {k: x for k, x in enumerate(items) if type(x) is Array or type(x) in _INTEGERS}
    rest = [slice(None) if k in chosen else x for k, x in enumerate(items)]
    table = get_item(_traced(array), tuple(rest))
    if not table.size:
        refuse("it looks up an empty table")
    strides = Region.whole(table.shape).strides
    flat: Any = 0
    is_inside: Any = True
    for axis, index in chosen.items():
        length = table.shape[axis]
        if not is_traced(index):
            blank((length,))[known(index)]  # for NumPy's error
        index = as_array(index).astype(np.int64)
        is_inside = is_inside & (index >= -length) & (index < length)
        flat = flat + np.where(index < 0, index + length, index) * strides[axis]
    kept = [axis for axis in range(table.ndim) if axis not in chosen]
    lengths = tuple(table.shape[axis] for axis in kept)
    before = min(chosen) if are_adjacent else 0
    spread = (1,) * before + flat.shape + (1,) * (len(kept) - before)
    offsets = Region(0, lengths, tuple(strides[axis] for axis in kept)).indices()
    flat, is_inside = flat.reshape(spread), np.reshape(is_inside, spread)
    if kept:
        flat = flat + np.expand_dims(offsets, tuple(range(before, before + flat.ndim - len(kept))))
    node = _graph.gather(table.to_node(), node_of(flat))
    if array.dtype.kind in "fc":
        node = _graph.where(node_of(is_inside), node, _graph.constant(np.nan, array.dtype))
        if _reads_no_array(condition := node_of(np.all(is_inside))):  # as in a schedule
            current.get().expect(condition)
    else:
        current.get().require(node_of(np.all(is_inside)))
    return new_array(node) if node.shape or has_dots else Scalar(node)


def get_item(array: Array, key: Any) -> Any:
    memory = array.memory
    items = key if type(key) is tuple else (key,)
    is_basic = type(key) is int or _is_basic(items)
    if memory.contents is None and is_basic:
        assert array.host is not None
        found = array.host[key]
        if type(found) is np.ndarray:
            return Array(memory, found, array.dtype, array.is_writeable)
        return array.unwrapped()[key] if memory.deferred else found
    if memory.contents is None and not is_traced(items):
        return call_real(operator.getitem, (array, key), {})
    count_operation()
    if type(key) is int and array.ndim == 1:
        offset, (length,), (stride,) = array.region
        place = Region(offset + position(key, length, 0) * stride, (), ())
        return _scalar(memory.read(place, array.dtype))
    if is_basic:
        place = indexed(array.region, items)
        if place.shape or any(x is ... for x in items):
            return array.at(place)
        return _scalar(memory.read(place, array.dtype))
    if not is_traced(items):
        node = _graph.take(array.to_node(), flat_indices(array.shape, items))
        return new_array(node) if node.shape or any(x is ... for x in items) else Scalar(node)
    arrays = _with_arrays(items)
    if any(map(_is_mask, arrays)):
        part, mask, axes = _masked(array, arrays)
        return Selection(part.to_node(), mask, axes)
    return _look_up(array, arrays)


def _assigned(value: Any, shape: Shape, dtype: np.dtype[Any]) -> Node:
    node = node_of(value, checked(dtype))
    extra = len(node.shape) - len(shape)
    if extra > 0 and set(node.shape[:extra]) == {1}:
        node = _graph.reshape(node, node.shape[extra:])
    return fitted(node, shape)


def _set_known(array: Array, key: Any, value: Any, is_basic: bool) -> None:
    deferred = array.memory.deferred
    is_number = type(value) in NUMBERS or isinstance(value, np.number)
    may_defer = deferred and len(deferred) <= MAX_DEFERRED and is_basic and is_number
    if may_defer and array.dtype == array.memory.dtype and array.dtype in DTYPES:
        assert deferred
        assert array.host is not None
        number = np.empty((), array.dtype)
        number[()] = value
        items = key if type(key) is tuple else (key,)
        deferred.append((array.host[items if ... in items else (*items, ...)], number))
    else:
        array.unwrapped()[known(key)] = known(value)


def _set_masked(array: Array, items: list[Any], value: Any) -> None:
    part, mask, axes = _masked(array, items)
    before = part.to_node()
    if type(value) is not Selection and (value := as_array(value)).size == 1:
        value = value.reshape(())
    (_, value), _ = spread_selections([Selection(before, mask, axes), value])
    part.store(_graph.where(mask, node_of(value, part.dtype), before))


def set_item(array: Array, key: Any, value: Any) -> None:
    array.check_writeable()
    items = key if type(key) is tuple else (key,)
    is_basic = _is_basic(items)
    has_traced_key = not is_basic and is_traced(items)
    if not (array.is_traced() or has_traced_key or is_traced(value)):
        return _set_known(array, key, value, is_basic)
    count_operation()
    if is_basic:
        place = indexed(array.region, items)
        is_written = type(value) is Array and value.memory is array.memory
        if not (is_written and value.dtype == array.dtype and value.region == place):  # x[i:j] += 1
            array.store(_assigned(value, place.shape, array.dtype), place)
    elif not has_traced_key:
        indices = flat_indices(array.shape, items)
        node = _assigned(value, indices.shape, array.dtype)
        if indices.size:
            array.store(_graph.scatter(array.to_node(), indices, node))
    elif any(map(_is_mask, arrays := _with_arrays(items))):
        _set_masked(array, arrays, value)
    else:
        refuse("it assigns to an element whose index depends on its arguments")
