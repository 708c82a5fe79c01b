"""Views of one array: its shape, the order of its axes, and its pieces."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpukern._trace import _graph
from gpukern._trace._graph import Region, Shape
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import (
    NUMBERS,
    as_array,
    as_operand,
    common_dtype,
    known,
    node_of,
)
from gpukern._trace._values._regions import blank, long_axes, permuted, reshaped
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._stand_ins import Array, Scalar, StandIn, new_array


def traced_array(value: Any) -> Array:
    array = as_array(value)
    return array if array.is_traced() else new_array(array.to_node(), array.is_in_c_order())


def like(source: Any, result: Array) -> Any:
    """A NumPy scalar's methods give a scalar for shape ()."""
    is_scalar = type(source) is Scalar and not source.is_python and not result.shape
    return result[()] if is_scalar else result


def is_contiguous(a: Array) -> bool:
    step = 2 if a.dtype.kind == "c" and a.memory.dtype.kind != "c" else 1
    return a.region.merged().strides in ((), (step,))


def _is_fortran(a: Array, order: Any) -> bool:
    order = (order or "C").upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    if order in "AK" and not a.is_in_c_order():
        if not (a.memory.has_known_order and is_contiguous(transpose(a))):
            refuse(f"it uses order={order!r}, which depends on how NumPy has laid an array out")
        return True
    return bool(order == "F")


def twin_of(a: Array, shape: Shape) -> Array:
    result = new_array(_graph.reshape(a.to_node(), shape))
    result.memory.is_outer = a.memory.is_outer
    a.memory.twin(result.memory)
    return result


@implements(np.reshape)
def reshape(a: Any, shape: Any = None, order: Any = "C", *, newshape: Any = None) -> Any:
    array = traced_array(a)
    shape = blank(array.shape).reshape(known(newshape if shape is None else shape)).shape
    if order != "C" and _is_fortran(array, order):
        return transpose(reshape(transpose(array), shape[::-1]))
    keeps_axes = [n for n in shape if n != 1] == [n for n in array.shape if n != 1]
    if not (array.memory.has_known_order or keeps_axes or long_axes(array.shape) < 2):
        return twin_of(array, shape)
    if region := reshaped(array.region, shape):
        return like(a, array.at(region))
    return new_array(_graph.reshape(array.to_node(), shape), in_c_order=True)


@implements(np.ndarray.reshape)
def _reshape_method(a: Any, first: Any, *others: Any, order: Any = "C") -> Any:
    return reshape(a, (first, *others) if others else first, order)


@implements(np.ravel)
def ravel(a: Any, order: Any = "C") -> Array:
    array = traced_array(a)
    if order != "C" and _is_fortran(array, order):
        array = transpose(array)
    if not array.memory.has_known_order:
        return twin_of(array, (array.size,))
    return reshape(array, -1) if is_contiguous(array) else _flatten(array)


@implements(np.ndarray.flatten)
def _flatten(a: Any, order: Any = "C") -> Array:
    array = traced_array(a)
    node = (transpose(array) if _is_fortran(array, order) else array).to_node()
    return new_array(_graph.reshape(node, (node.size,)))


@implements(np.transpose, np.ndarray.T)
def transpose(a: Any, axes: Any = None) -> Any:
    array = traced_array(a)
    order = (
        range(array.ndim)[::-1] if axes is None else normalize_axis_tuple(known(axes), array.ndim)
    )
    if len(order) != array.ndim:
        raise ValueError("axes don't match array")
    return like(a, array.at(permuted(array.region, order)))


@implements(np.ndarray.transpose)
def _transpose_method(a: Any, *axes: Any) -> Any:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range((a := as_array(a)).ndim))
    i, j = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return transpose(a, order)


@implements(np.matrix_transpose, np.ndarray.mT)
def _matrix_transpose(a: Any) -> Any:
    return swapaxes(a, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    a = as_array(a)
    numbered = np.moveaxis(blank(tuple(range(a.ndim))), known(source), known(destination))
    return transpose(a, numbered.shape)


@implements(np.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    return reshape(a, blank(shape_of(a)).squeeze(axis).shape)


@implements(np.expand_dims)
def _expand_dims(a: Any, axis: Any) -> Any:
    return reshape(a, np.expand_dims(blank(shape_of(a)), axis).shape)


def _at_least(function: Any, *values: Any) -> Any:
    arrays = [a.reshape(function(blank(a.shape)).shape) for a in map(as_array, values)]
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


for _function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    forwarding(_function, _at_least, _function)


@implements(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    a = as_array(m)
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    return a[tuple(slice(None, None, -1 if k in axes else 1) for k in range(a.ndim))]


implements(np.flipud)(lambda m: _flip(m, 0))
implements(np.fliplr)(lambda m: _flip(m, 1))


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Array:
    a = traced_array(array)
    shape = np.broadcast_to(blank(a.shape), known(shape)).shape
    own = [0 if n == 1 else stride for n, stride in zip(a.shape, a.region.strides, strict=True)]
    result = a.at(Region(a.region.offset, shape, (*[0] * (len(shape) - a.ndim), *own)))
    result.is_writeable = False
    return result


@implements(np.broadcast_arrays)
def _broadcast_arrays(*values: Any) -> tuple[Any, ...]:
    arrays = list(map(as_array, values))
    shape = np.broadcast_shapes(*(a.shape for a in arrays))
    return tuple(a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays)


@implements(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    a = traced_array(a)
    shape = blank(a.shape).diagonal(offset, axis1, axis2).shape
    start, _, (*others, down, across) = moveaxis(a, (axis1, axis2), (-2, -1)).region
    start += (offset * across if offset > 0 else -offset * down) if shape[-1] else 0
    result: Array = a.at(Region(start, shape, (*others, down + across)))
    result.is_writeable = False
    return result


def along(a: Any, axis: int, part: Any) -> Any:
    return a[(*[slice(None)] * axis, part)]


@implements(np.array_split)
def _array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    a, cuts = as_array(ary), known(indices_or_sections)
    axis = normalize_axis_index(axis, a.ndim)
    if not np.ndim(cuts):
        pieces = np.array_split(blank((a.shape[axis],)), cuts)
        cuts = list(itertools.accumulate(map(len, pieces)))[:-1]
    return [along(a, axis, slice(*ends)) for ends in itertools.pairwise([0, *cuts, None])]


@implements(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    cuts = known(indices_or_sections)
    if not np.ndim(cuts) and shape_of(ary)[axis] % cuts:
        raise ValueError("array split does not result in an equal division")
    return _array_split(ary, cuts, axis)


@implements(np.hsplit)
def _hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    return _split(ary, indices_or_sections, 1 if len(shape_of(ary)) > 1 else 0)


@implements(np.vsplit)
def _vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    if len(shape_of(ary)) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return _split(ary, indices_or_sections)


@implements(np.shape)
def shape_of(a: Any) -> Shape:
    shape: Shape = a.shape if type(a) in (Array, Scalar) else node_of(a).shape
    return shape


def _for_promotion(value: Any) -> Any:
    is_value = type(value) in NUMBERS or isinstance(value, StandIn)
    return value if is_value else blank((), np.result_type(known(value)))


implements(np.ndim)(lambda a: len(shape_of(a)))
implements(np.size)(lambda a, axis=None: np.size(blank(shape_of(a)), axis))
implements(np.ndarray.itemsize)(lambda a: a.dtype.itemsize)
implements(np.ndarray.nbytes)(lambda a: a.dtype.itemsize * math.prod(shape_of(a)))
implements(np.isscalar)(lambda element: type(element) is Scalar)
implements(np.iterable)(lambda y: type(y) is not Scalar and (type(y) is not Array or y.ndim > 0))
implements(np.result_type)(lambda *values: common_dtype(*map(_for_promotion, values)))
implements(np.iscomplexobj)(lambda x: as_operand(x).dtype.kind == "c")
implements(np.isrealobj)(lambda x: as_operand(x).dtype.kind != "c")
