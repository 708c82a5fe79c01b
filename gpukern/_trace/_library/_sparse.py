"""The substitute for scipy.sparse's matrices and arrays, known or varying."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node
from gpukern._trace._library._adopting import Adopted, adopts, read_only
from gpukern._trace._library._linear_maps import (
    Conjugate,
    Entries,
    LinearMap,
    Product,
    Scaled,
    Stored,
    Sum,
)
from gpukern._trace._library._matrices import Matrix, plain
from gpukern._trace._run import refuse
from gpukern._trace._values import is_traced, known, node_of, stand_in, wrap

FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
CLASS_NAMES = [f"{name}_{kind}" for name in FORMATS for kind in ("matrix", "array")]
# Known matrices with more entries stay apart in a sum: SciPy would take about 0.5 ms to add them.
MAX_ADDED_ENTRIES = 50_000

_IN_PLACE = frozenset(
    "setdiag resize set_shape sort_indices sum_duplicates eliminate_zeros prune check_format "  # noqa: SIM905
    "clear pop popitem setdefault update".split()
)


def is_number(x: Any) -> bool:
    """As SciPy has it, which takes an array with no axes for one."""
    return isinstance(x, int | float | complex | np.generic) or getattr(x, "shape", None) == ()


class Sparse(Adopted):
    __array_ufunc__ = None  # NumPy's scalars then leave their operators to ours.

    def __init__(
        self,
        cls: type,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        linear_map: LinearMap,
        make: Callable[[], Any] | None = None,
    ) -> None:
        """`make` has SciPy compute it, if it is known."""
        self._cls, self._shape, self._dtype, self._map = cls, shape, dtype, linear_map
        self._make = make

    shape = property(lambda self: self._shape)
    dtype = property(lambda self: self._dtype)
    ndim = property(lambda self: len(self._shape))
    T = property(lambda self: self.transpose())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._cls

    @property
    def _is_matrix(self) -> bool:
        return self._cls.__name__.endswith("matrix")

    def is_traced(self) -> bool:
        return self._make is None

    def _real(self) -> Any:
        """Only for operations that leave it as it is."""
        return self._make() if self._make else self._refuse("needs the entries of")

    def unwrapped(self) -> Any:
        return self._real().copy()  # Much of SciPy sorts its operands in place.

    def _derive(
        self,
        linear_map: LinearMap,
        operation: Callable[..., Any],
        *others: Any,
        shape: tuple[int, ...] | None = None,
        dtype: np.dtype[Any] | None = None,
    ) -> "Sparse":
        """The result of operation(self, *others), which SciPy computes only if it must."""
        shape, dtype = shape or self._shape, self._dtype if dtype is None else dtype
        if is_traced((self, others)):
            if dtype.char not in "lfdFD" or self.ndim != 2:
                self._refuse("computes with small integers, or with other than two axes, in")
            return Sparse(self._cls, shape, dtype, linear_map)
        reals = [x._real if type(x) is Sparse else _fixed(x) for x in (self, *others)]
        make = functools.cache(lambda: operation(*(real() for real in reals)))
        # Term by term, narrower types would round or overflow in other ways.
        if dtype.char not in "dD" or self.ndim != 2:
            return _stored(make())
        return Sparse(self._cls, shape, dtype, linear_map, make)

    def _times_array(self, linear_map: LinearMap, length: int, x: Node) -> Node:
        if len(x.shape) not in (1, 2) or self.ndim != 2:
            self._refuse("takes a product with an unusual number of axes and")
        if x.shape[0] != length:
            raise ValueError(f"matmul: dimension mismatch, {self._shape} and {x.shape}")
        if (dtype := np.promote_types(self._dtype, x.dtype)).kind == "b":
            self._refuse("multiplies bools by")
        return linear_map.apply(_graph.cast(x, dtype))

    def __matmul__(self, other: Any) -> Any:
        if not is_traced((self, other)):
            return _real_operation(operator.matmul, self, other)
        if is_number(other):
            raise ValueError("Scalar operands are not allowed, use '*' instead")
        if type(other) is not Sparse:
            product = self._times_array(self._map, self._shape[-1], node_of(plain(other)))
            return self._dense_result(product, type(other) is Matrix)
        if self._shape[-1] != other._shape[0] or other.ndim != 2:
            raise ValueError(f"matmul: dimension mismatch, {self._shape} and {other._shape}")
        return self._derive(
            Product(self._map, other._map),
            operator.matmul,
            other,
            shape=(self._shape[0], other._shape[1]),
            dtype=np.promote_types(self._dtype, other._dtype),
        )

    def __rmatmul__(self, other: Any) -> Any:
        if not is_traced((self, other)):
            return _real_operation(operator.matmul, other, self)
        return (self.transpose() @ _transposed(other)).T

    def _dense_result(self, node: Node, was_matrix: bool) -> Any:
        return Matrix(stand_in(node)) if was_matrix and self._is_matrix else stand_in(node)

    def dot(self, other: Any) -> Any:
        return self * other if is_number(other) else self @ other

    def _scaled(self, factor: Any) -> "Sparse":
        product = wrap(np.ones(1, self._dtype)) * factor
        node = node_of(factor)
        node = node if product.dtype.kind == "c" else _graph.cast(node, product.dtype)
        return self._derive(Scaled(node, self._map), operator.mul, factor, dtype=product.dtype)

    def __mul__(self, other: Any) -> Any:
        return self @ other if self._is_matrix and not is_number(other) else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        is_product = self._is_matrix and not is_number(other)
        return self.__rmatmul__(other) if is_product else self.multiply(other)

    def multiply(self, other: Any) -> Any:
        if is_number(other):
            return self._scaled(other)
        if not is_traced((self, other)):
            return wrap(self.unwrapped().multiply(known(other)))
        entries, factors = self.unwrapped().tocoo(), node_of(plain(other))
        if self.ndim != 2 or np.broadcast_shapes(self._shape, factors.shape) != self._shape:
            self._refuse("broadcasts")
        places = np.ravel_multi_index((entries.row, entries.col), self._shape)
        own = _graph.Region.whole((1,) * (2 - len(factors.shape)) + factors.shape)
        if own.shape != self._shape:
            places = entries.row % own.shape[0] * own.shape[1] + entries.col % own.shape[1]
        values = node_of(wrap(entries.data) * stand_in(_graph.take(factors, places)))
        linear_map = Entries(self._shape, entries.row, entries.col, values)
        return self._derive(linear_map, operator.mul, other, dtype=values.dtype)

    def __truediv__(self, other: Any) -> Any:
        if not is_traced((self, other)):
            return _real_operation(operator.truediv, self, other)
        if not is_number(other):
            self._refuse("divides, by an array,")
        return (self.astype(float) if np.can_cast(self._dtype, float) else self)._scaled(1 / other)

    def __neg__(self) -> Any:
        return self._derive(Scaled(_graph.constant(-1.0), self._map), operator.neg)

    def __add__(self, other: Any) -> Any:
        if is_number(other):
            if is_traced(other) or other != 0:
                self._refuse("adds a number to")
            return self.copy()
        if type(other) is not Sparse:
            total = self.toarray() + np.broadcast_to(plain(other), self._shape)
            return Matrix(total) if self._is_matrix else total
        if self._shape != other._shape:
            raise ValueError("inconsistent shapes")
        dtype = np.promote_types(self._dtype, other._dtype)
        total = self._derive(Sum(self._map, other._map), operator.add, other, dtype=dtype)
        is_small = not total.is_traced() and total._map.entries <= MAX_ADDED_ENTRIES
        return _stored(total._real()) if is_small else total

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if is_traced((self, other)) or (type(other) is Sparse and other._dtype.kind in "fc"):
            return self + _negated(other)
        return _real_operation(operator.sub, self, other)

    def __rsub__(self, other: Any) -> Any:
        return _negated(self) + other

    def transpose(self, axes: None = None, copy: bool = False) -> "Sparse":
        if axes is not None:
            self._refuse("gives axes to transpose")
        transposed = operator.methodcaller("transpose")
        return self._derive(self._map.transposed(), transposed, shape=self._shape[::-1])

    def conjugate(self, copy: bool = True) -> "Sparse":
        linear_map = Conjugate(self._map) if self._dtype.kind == "c" else self._map
        return self._derive(linear_map, operator.methodcaller("conjugate"))

    conj = conjugate

    def toarray(self) -> Any:
        if self.is_traced():
            return stand_in(self._map.dense(self._dtype))
        return wrap(self._real().toarray())

    def todense(self) -> Any:
        return Matrix(self.toarray()) if self._is_matrix else self.toarray()

    def copy(self) -> "Sparse":
        return Sparse(self._cls, self._shape, self._dtype, self._map, self._make)

    def as_class(self, cls: type) -> "Sparse":
        """Of one that varies."""
        return Sparse(cls, self._shape, self._dtype, self._map)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(self._cls, name) or hasattr(self._real(), name)):
            raise AttributeError(f"{self._cls.__name__!r} object has no attribute {name!r}")
        if name in _IN_PLACE:
            self._refuse_change()
        if not callable(getattr(self._cls, name, None)):
            return read_only(getattr(self._real(), name))
        return functools.partial(self._call, name)

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        if not self.is_traced():
            if name == f"to{self._real().format}":
                return self
            return wrap(getattr(self.unwrapped(), name)(*known(args), **known(keywords)))
        if name.removeprefix("to") in FORMATS:
            kind = "matrix" if self._is_matrix else "array"
            return self.as_class(getattr(sys.modules["scipy.sparse"], f"{name[2:]}_{kind}"))
        if name not in _OF_VARYING:
            self._refuse(f"uses .{name} of")
        return _OF_VARYING[name](self, *args, **keywords)

    def _refuse_change(self, *_: Any) -> NoReturn:
        self._refuse("changes, in place,")

    __setitem__ = __imul__ = __itruediv__ = _refuse_change

    def _update(self, other: Any) -> Any:
        """Only these two formats add in place. For the rest, Python makes a new matrix."""
        return self._refuse_change() if self._cls.__name__[:3] in ("lil", "dok") else NotImplemented

    __iadd__ = __isub__ = _update

    def __bool__(self) -> bool:
        return bool(self._real())


def _fixed(number: Any) -> Callable[[], Any]:
    value = known(number)
    value = value[()] if isinstance(value, np.ndarray) else value  # The array may change.
    return lambda: value


def _negated(x: Any) -> Any:
    if getattr(x, "dtype", np.dtype(int)).kind in "bu":
        refuse("it subtracts bools or unsigned integers from a sparse matrix, or the reverse")
    return -x


def _transposed(x: Any) -> Any:
    return x.T if hasattr(x, "T") else np.transpose(stand_in(node_of(x)))


def _real_operation(operation: Callable[..., Any], *operands: Any) -> Any:
    """For one that leaves its operands as they are."""
    return wrap(operation(*(x._real() if type(x) is Sparse else known(x) for x in operands)))


def _sum(matrix: Sparse, axis: Any = None) -> Any:
    if axis is None:
        return (matrix @ np.ones(matrix.shape[1], matrix.dtype)).sum()
    ones = np.ones(matrix.shape[axis], matrix.dtype)
    sums = matrix @ ones if axis % 2 else ones @ matrix
    return Matrix(np.expand_dims(sums, axis)) if matrix._is_matrix else sums


def _astype(matrix: Sparse, dtype: Any, copy: bool = True) -> Sparse:
    if not np.can_cast(matrix.dtype, dtype := np.dtype(known(dtype))):
        matrix._refuse("narrows")
    return Sparse(matrix._cls, matrix.shape, dtype, matrix._map)


_OF_VARYING: dict[str, Callable[..., Any]] = {"sum": _sum, "astype": _astype}


def _of_known(name: str) -> Callable[..., Any]:
    def method(self: Sparse, *args: Any) -> Any:
        return wrap(getattr(self.unwrapped(), name)(*known(args)))

    return method


for _name in ("getitem", "pow", "abs", "len", "round", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Sparse, f"__{_name}__", _of_known(f"__{_name}__"))


def _stored(matrix: Any) -> Sparse:
    return Sparse(type(matrix), matrix.shape, matrix.dtype, Stored(matrix), lambda: matrix)


adopts("scipy.sparse", *CLASS_NAMES)(_stored)
