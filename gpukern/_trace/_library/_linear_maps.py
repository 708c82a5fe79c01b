"""What a sparse matrix is made of. Sums and products that vary are applied term by term, and never
formed. These work on nodes."""

import abc
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Shape
from gpukern._trace._run import refuse

Indices = NDArray[np.int32]


class LinearMap(abc.ABC):
    entries = 0  # in SciPy's matrices among its parts

    @abc.abstractmethod
    def apply(self, x: Node) -> Node:
        """To x's first axis. x has the dtype of the result."""

    @abc.abstractmethod
    def transposed(self) -> "LinearMap": ...

    @abc.abstractmethod
    def dense(self, dtype: np.dtype[Any]) -> Node: ...


def _conjugate(x: Node) -> Node:
    return _graph.elementwise("conjugate", [x], x.dtype) if x.dtype.kind == "c" else x


def _product(starts: Node, columns: Node, values: Node, x: Node) -> Node:
    stays_real = x.dtype.kind == "c" and values.dtype.kind != "c"
    dtype = np.finfo(x.dtype).dtype if stays_real else x.dtype
    return _graph.sparse_product(starts, columns, _graph.cast(values, dtype), x)


class Stored(LinearMap):
    """One of SciPy's matrices. In CSR form with 32-bit indices, it is neither copied nor read."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.entries = matrix, matrix.nnz

    @functools.cached_property
    def _rows(self) -> list[Node]:
        rows = self.matrix
        if rows.format != "csr" or rows.indices.dtype != np.int32:
            if max(rows.nnz, *rows.shape) > np.iinfo(np.int32).max:
                refuse("it uses a sparse matrix that needs 64-bit indices")
            # SciPy may sort the original in place, so either all three arrays are shared or none.
            rows = rows.tocsr(copy=True)
        indices = [_graph.constant(x, np.int32) for x in (rows.indptr, rows.indices)]
        return [*indices, _graph.constant(rows.data)]

    @functools.cached_property
    def _transposed(self) -> "Stored":
        return Stored(self.matrix.transpose())

    def apply(self, x: Node) -> Node:
        starts, columns, values = self._rows
        return _product(starts, columns, values, x)

    def transposed(self) -> LinearMap:
        return self._transposed

    def dense(self, dtype: np.dtype[Any]) -> Node:
        return _graph.cast(_graph.constant(self.matrix.toarray()), dtype)


class Entries(LinearMap):
    """Traced values at known places. Those at one place add up."""

    def __init__(self, shape: Shape, rows: Indices, columns: Indices, values: Node) -> None:
        self.shape, self.rows, self.columns, self.values = shape, rows, columns, values

    def apply(self, x: Node) -> Node:
        order = np.argsort(self.rows, kind="stable")
        starts = np.searchsorted(self.rows[order], np.arange(self.shape[0] + 1))
        indices = [_graph.constant(k, np.int32) for k in (starts, self.columns[order])]
        return _product(indices[0], indices[1], _graph.take(self.values, order), x)

    def transposed(self) -> LinearMap:
        return Entries((self.shape[1], self.shape[0]), self.columns, self.rows, self.values)

    def dense(self, dtype: np.dtype[Any]) -> Node:
        places = np.ravel_multi_index((self.rows, self.columns), self.shape).astype(np.int32)
        column = Entries((self.shape[0] * self.shape[1], 1), places, 0 * places, self.values)
        return _graph.reshape(column.apply(_graph.constant([1], dtype)), self.shape)


class Conjugate(LinearMap):
    def __init__(self, inner: LinearMap) -> None:
        self.inner, self.entries = inner, inner.entries

    def apply(self, x: Node) -> Node:
        return _conjugate(self.inner.apply(_conjugate(x)))

    def transposed(self) -> LinearMap:
        return Conjugate(self.inner.transposed())

    def dense(self, dtype: np.dtype[Any]) -> Node:
        return _conjugate(self.inner.dense(dtype))


class Scaled(LinearMap):
    def __init__(self, factor: Node, inner: LinearMap) -> None:
        self.factor, self.inner, self.entries = factor, inner, inner.entries

    def _times(self, x: Node) -> Node:
        return _graph.elementwise("multiply", [_graph.cast(self.factor, x.dtype), x], x.dtype)

    def apply(self, x: Node) -> Node:
        return self._times(self.inner.apply(x))

    def transposed(self) -> LinearMap:
        return Scaled(self.factor, self.inner.transposed())

    def dense(self, dtype: np.dtype[Any]) -> Node:
        return self._times(self.inner.dense(dtype))


class Sum(LinearMap):
    def __init__(self, *terms: LinearMap) -> None:
        self.terms: list[LinearMap] = []
        for term in terms:
            self.terms += term.terms if isinstance(term, Sum) else [term]
            self.entries += term.entries

    @staticmethod
    def _total(parts: list[Node]) -> Node:
        return functools.reduce(lambda a, b: _graph.elementwise("add", [a, b], a.dtype), parts)

    def apply(self, x: Node) -> Node:
        return self._total([term.apply(x) for term in self.terms])

    def transposed(self) -> LinearMap:
        return Sum(*(term.transposed() for term in self.terms))

    def dense(self, dtype: np.dtype[Any]) -> Node:
        return self._total([term.dense(dtype) for term in self.terms])


class Product(LinearMap):
    def __init__(self, left: LinearMap, right: LinearMap) -> None:
        self.left, self.right = left, right

    def apply(self, x: Node) -> Node:
        return self.left.apply(self.right.apply(x))

    def transposed(self) -> LinearMap:
        return Product(self.right.transposed(), self.left.transposed())

    def dense(self, dtype: np.dtype[Any]) -> Node:
        return self.left.apply(self.right.dense(dtype))
