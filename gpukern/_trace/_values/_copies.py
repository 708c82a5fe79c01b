"""An array's elements in another form: copies, other dtypes, and real and imaginary parts."""

from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Region, part_dtype
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import (
    as_array,
    as_operand,
    known,
    node_of,
    wrap,
)
from gpukern._trace._values._memory import checked
from gpukern._trace._values._regions import blank, halved, scaled
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._shapes import is_contiguous, like, transpose, twin_of
from gpukern._trace._values._stand_ins import Array, Selection, new_array, stand_in


def _in_real_numbers(a: Array) -> Region:
    """The places of a complex array's real parts."""
    return scaled(a.region, 2) if a.dtype == a.memory.dtype else a.region


def _part(name: str, val: Any) -> Any:
    x = as_operand(val)
    dtype = part_dtype(x.dtype)
    if x.dtype.kind != "c" and name == "real":
        return x
    if type(x) is Array and x.dtype.kind == "c":
        return x.at(scaled(_in_real_numbers(x), 1, name == "imag"), dtype)
    if type(x) is Array:
        return wrap(blank(x.shape, dtype))
    if x.dtype.kind == "c":
        node = _graph.elementwise(name, [x.node], dtype)
    else:
        node = _graph.broadcast(_graph.constant(0, dtype), x.node.shape)
    return Selection(node, x.mask, x.axes) if type(x) is Selection else stand_in(node, x.is_python)


for _name in ("real", "imag"):
    forwarding(getattr(np, _name), _part, _name)
    forwarding(getattr(np.ndarray, _name), _part, _name)


@implements(np.ndarray.view)
def _view(a: Any, dtype: Any = None) -> Any:
    if type(a) is not Array:
        refuse("it views a number as another type")
    dtype = known(dtype)
    dtype = a.dtype if dtype is None or dtype is np.ndarray else np.dtype(dtype)
    if dtype == a.dtype:
        return a.at(a.region)
    if part_dtype(dtype) != part_dtype(a.dtype):
        refuse(f"it views an array of {a.dtype} as {dtype}")
    offset, shape, strides = _in_real_numbers(a) if a.dtype.kind == "c" else a.region
    if not shape or (shape[-1] > 1 and strides[-1] != (2 if a.dtype.kind == "c" else 1)):
        refuse(f"it views an array as {dtype}, and its last axis is not contiguous")
    if a.dtype.kind == "c":
        return a.at(Region(offset, (*shape[:-1], 2 * shape[-1]), (*strides[:-1], 1)), dtype)
    if shape[-1] % 2:
        raise ValueError("When changing to a larger dtype, its size must divide the last axis.")
    pairs = Region(offset, (*shape[:-1], shape[-1] // 2), (*strides[:-1], 2))
    if dtype != a.memory.dtype:
        return a.at(pairs, dtype)
    if offset % 2 or not (region := halved(pairs)):
        refuse("it makes complex numbers of the parts of different complex numbers")
    return a.at(region, dtype)


def copied(a: Array, dtype: np.dtype[Any], order: Any) -> Array:
    order = (order or "K").upper()
    if order == "F":
        return transpose(copied(transpose(a), dtype, "C"))  # type: ignore[no-any-return]
    return new_array(node_of(a, dtype), order == "C" or a.is_in_c_order())


@implements(np.ndarray.astype, np.astype)
def _astype(
    a: Any, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Any:
    dtype = checked(np.dtype(known(dtype)))
    if not np.can_cast(a.dtype, dtype, casting):
        raise TypeError(f"Cannot cast array data from {a.dtype!r} to {dtype!r} by {casting!r}")
    if type(a) is Selection:
        return Selection(_graph.cast(a.node, dtype), a.mask, a.axes)
    if not copy and dtype == a.dtype:
        return in_order(a, order) if type(a) is Array else a
    return like(a, copied(as_array(a), dtype, order))


def in_order(a: Array, order: Any) -> Array:
    """The array itself if it is laid out in that order, and otherwise a copy."""
    order = (order or "K").upper()
    if order in "AK":
        return a
    if not a.memory.has_known_order:
        return twin_of(a, a.shape)
    return a if is_contiguous(transpose(a) if order == "F" else a) else copied(a, a.dtype, order)


@implements(np.ndarray.copy)
def _copy_method(a: Any, order: Any = "C") -> Any:
    return _astype(a, a.dtype, order)


@implements(np.ndarray.fill)
def _fill(a: Array, value: Any) -> None:
    a[...] = as_array(value).reshape(())


@implements(np.ndarray.item)
def _item(a: Any, *index: Any) -> Any:
    a = as_array(a)
    if not index and a.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    place = index[0] if len(index) == 1 else index or 0
    return stand_in(node_of(a[place] if type(place) is tuple else a.flatten()[place]), python=True)


@implements(np.ndarray.tolist)
def _tolist(a: Any) -> Any:
    if not a.shape:
        return stand_in(node_of(a), python=True)
    return [_tolist(row) for row in a]
