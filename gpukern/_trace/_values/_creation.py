"""New arrays: of nested lists, and filled with one number."""

import functools
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._run import refuse
from gpukern._trace._values._calls import call_real, name_of
from gpukern._trace._values._conversion import as_array, is_traced, known, node_of, wrap
from gpukern._trace._values._copies import copied, in_order
from gpukern._trace._values._memory import DTYPES, checked
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._shapes import shape_of
from gpukern._trace._values._stand_ins import Array, Scalar, Selection, new_array
from gpukern._trace._values._ufuncs import fitted
from gpukern._unassigned import UNASSIGNED

_UNSET = object()


@implements(np.array)
def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Any:
    dtype = None if dtype is None else checked(np.dtype(known(dtype)))
    if type(object) is Selection and ndmin <= 1:
        return object.astype(object.dtype if dtype is None else dtype) if copy or dtype else object
    if type(object) is not Array:
        result = in_order(new_array(node_of(object, dtype), in_c_order=True), order)
    elif copy or (dtype is not None and dtype != object.dtype):
        result = copied(object, object.dtype if dtype is None else dtype, order)
    else:
        result = in_order(object, order)
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


@implements(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray)
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def _asfortranarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.copy)
def _copy(a: Any, order: Any = "K") -> Any:
    return _array(a, order=order)


@implements(np.fromiter, always=True)
def _fromiter(iter: Any, dtype: Any, count: int = -1) -> Any:
    items = list(iter) if count < 0 else [x for _, x in zip(range(count), iter, strict=False)]
    if is_traced(items) and len(items) >= count:
        return _array(items, dtype)
    return call_real(np.fromiter, (items, dtype, count), {})


def _scalar_of(cls: type, value: Any) -> Any:
    result = _asarray(value, cls)
    return result if type(result) is Selection or result.shape else Scalar(result.to_node())


for _dtype in DTYPES:
    forwarding(_dtype.type, _scalar_of, _dtype.type)


def _filled(host: Any, value: Any) -> Any:
    """`host` is from np.empty. It is not written to until its values are needed."""
    if value is _UNSET:
        # A component that the function never assigns is then loud.
        value = {"f": UNASSIGNED, "c": complex(UNASSIGNED, UNASSIGNED)}.get(host.dtype.kind, 0)
    array = wrap(host)
    if is_traced(value) or np.ndim(value):
        array[...] = value
    else:
        array.memory.deferred = [(host, np.full((), known(value), host.dtype))]
    return array


def _new(
    function: Any, value: Any, shape: Any, dtype: Any = None, order: Any = "C", **rest: Any
) -> Any:
    dtype = np.dtype(known(dtype))
    if rest or dtype not in DTYPES:
        values = (value,) if function is np.full else ()
        return call_real(function, (shape, *values, dtype, order), rest)
    return _filled(np.empty(known(shape), dtype, order), value)


@implements(np.full, always=True)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    if dtype is None:
        dtype = (node_of if is_traced(fill_value) else np.asarray)(fill_value).dtype
    return _new(np.full, fill_value, shape, dtype, order)


def _new_like(
    function: Any,
    value: Any,
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Any:
    if not is_traced(a):
        host = np.empty_like(
            a.host if type(a) is Array else known(a), known(dtype), order, subok, known(shape)
        )
        if type(host) is np.ndarray and host.dtype in DTYPES:
            return _filled(host, value)
        values = (value,) if function is np.full_like else ()
        return call_real(function, (a, *values, dtype, order, subok, shape), {})
    if type(a) is Selection:
        if shape is not None or value is _UNSET or shape_of(value):
            refuse(f"it calls {name_of(function)} on a selection whose length is not known")
        node = node_of(value, a.dtype if dtype is None else np.dtype(known(dtype)))
        return Selection(_graph.broadcast(node, a.node.shape), a.mask, a.axes)
    a = as_array(a)
    dtype = checked(a.dtype if dtype is None else np.dtype(known(dtype)))
    shape = a.shape if shape is None else known(shape)
    result = _filled(np.empty(shape, dtype, "F" if order == "F" else "C"), value)
    if order in ("C", "F") or a.is_in_c_order():
        return result
    return new_array(fitted(result.to_node(), result.shape))


@implements(np.full_like, always=True)
def _full_like(a: Any, fill_value: Any, *args: Any, **keywords: Any) -> Any:
    return _new_like(np.full_like, fill_value, a, *args, **keywords)


for _name, _value in ("zeros", 0), ("ones", 1), ("empty", _UNSET):
    for _function, _make in (getattr(np, _name), _new), (getattr(np, f"{_name}_like"), _new_like):
        implements(_function, always=True)(functools.partial(_make, _function, _value))
