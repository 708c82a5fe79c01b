"""Functions that read, write or add at lists of indices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import as_array, is_traced, known, node_of
from gpukern._trace._values._indexing import flat_indices
from gpukern._trace._values._memory import refuse_outer_write
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._shapes import along
from gpukern._trace._values._stand_ins import Array, Selection, Substitute, array_from
from gpukern._trace._values._ufuncs import fitted


@implements(np.take)
def _take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, indices = as_array(a), as_array(indices)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if indices.dtype.kind not in "iu" or mode not in ("raise", "wrap", "clip"):
        refuse("it calls np.take with indices that are not integers, or an unknown mode")
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else indices.clip(0, a.shape[axis] - 1)
    return along(a, axis, indices).copy()


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    a, indices = as_array(arr), as_array(indices)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    if indices.ndim != a.ndim or indices.dtype.kind not in "iu":
        raise ValueError("`indices` must be integers, with as many dimensions as `arr`")
    key: list[Any] = list(np.indices(a.shape, sparse=True))
    key[axis] = indices
    return a[tuple(key)]


def _sums_by_index(indices: NDArray[Any], values: Node, length: int) -> Node:
    """A product with a sparse matrix of ones: each sum is then made by one thread."""
    starts = np.concatenate([[0], np.bincount(indices, minlength=length).cumsum()])
    columns = np.argsort(indices, kind="stable")
    tables = [_graph.constant(x, np.int32) for x in (starts, columns)]
    ones = _graph.constant(np.ones(indices.size, _graph.part_dtype(values.dtype)))
    return _graph.sparse_product(tables[0], tables[1], ones, values)


def _at(ufunc: np.ufunc, a: Any, indices: Any, b: Any, /) -> None:
    if type(a) is not Array:
        refuse_outer_write()
    if is_traced(indices):
        refuse(f"it calls np.{ufunc.__name__}.at with indices that depend on its arguments")
    b = as_array(b)
    if a.dtype.kind not in "fc" or not np.can_cast(b.dtype, a.dtype, "same_kind"):
        refuse(f"it calls np.{ufunc.__name__}.at with values of {b.dtype} on an array of {a.dtype}")
    places = flat_indices(a.shape, indices if type(indices) is tuple else (indices,))
    values = _graph.broadcast(fitted(node_of(b, a.dtype), places.shape), places.shape)
    sums = _sums_by_index(places.ravel(), _graph.reshape(values, (places.size,)), a.size)
    ufunc(a, array_from(_graph.reshape(sums, a.shape)), out=a)


for _ufunc in (np.add, np.subtract):
    forwarding(_ufunc.at, _at, _ufunc)


@implements(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    if is_traced(x):
        refuse("it calls np.bincount with indices that depend on its arguments")
    indices, weights = np.asarray(known(x)), as_array(weights)
    if weights.shape != indices.shape or weights.dtype.kind == "c":
        raise ValueError("The weights must be real, and as many as the indices.")
    length = len(np.bincount(indices, minlength=minlength))
    return array_from(_sums_by_index(indices, node_of(weights, np.dtype(float)), length))


@implements(np.nonzero, np.ndarray.nonzero)
def _nonzero(a: Any) -> tuple[Selection, ...]:
    mask = node_of(a, np.dtype(bool))
    if not mask.shape:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    results = []
    for axis, line in enumerate(np.indices(mask.shape, sparse=True)):
        node = _graph.broadcast(_graph.constant(line), mask.shape)
        results.append(Selection(node, mask, range(len(mask.shape))))
        results[-1].positions = (node, axis)
    return tuple(results)


implements(np.flatnonzero)(lambda a: _nonzero(as_array(a).reshape(-1))[0])


@implements(np.ndarray.flat)
class Flat(Substitute):
    """x.flat, which reads and writes x as it is at the time."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array: Any = as_array(array)

    def is_traced(self) -> bool:
        return bool(self._array.is_traced())

    def unwrapped(self) -> Any:
        return self._array.unwrapped().flat

    def __len__(self) -> int:
        return int(self._array.size)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return self._array.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        line, value = self._array.reshape(-1), as_array(value)
        if line.memory is not self._array.memory or value.size not in (1, line[key].size):
            refuse("it assigns to .flat of an array with gaps, or values that must be repeated")
        line[key] = value.reshape(line[key].shape if value.size > 1 else ())

    def __eq__(self, other: object) -> Any:
        return self[:] == other

    def __ne__(self, other: object) -> Any:
        return self[:] != other
