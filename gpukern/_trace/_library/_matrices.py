"""The substitute for np.matrix, which has two axes whatever is done to it."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._trace._library._adopting import Adopted, adopts
from gpukern._trace._values import (
    Overriding,
    StandIn,
    as_array,
    implements,
    is_traced,
    known,
    outer,
    replacement,
    wrap,
)

# Given a matrix, these give a matrix...
_KEEP_CLASS = {np.dot, np.kron, np.transpose, np.real, np.imag, np.reshape, np.asanyarray}
_KEEP_CLASS |= {np.zeros_like, np.ones_like, np.linalg.inv}
# ...and these do not.
_DROP_CLASS = {np.array, np.asarray, np.ravel, np.diag, np.outer, np.shape, np.ndim, np.size}
_DROP_CLASS |= {np.trace, np.linalg.norm, np.linalg.det}
_AS_METHODS = {np.sum: "sum", np.mean: "mean", np.max: "max", np.min: "min", np.squeeze: "squeeze"}

_METHODS = ("astype", "conj", "conjugate", "copy", "dot", "flatten", "ravel", "reshape")
_METHODS_OF_ROWS = ("sum", "mean", "max", "min", "prod")
_ATTRIBUTES = ("T", "real", "imag", "shape", "dtype", "ndim", "size", "item", "tolist")


def plain(value: Any) -> Any:
    """With an array for each matrix."""
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return value._array if type(value) is Matrix else value


def _as_result(value: Any) -> Any:
    return Matrix(value) if isinstance(value, StandIn) and value.ndim else value


class Matrix(Adopted, Overriding):
    def __init__(self, array: Any) -> None:
        if array.ndim > 2:
            raise ValueError("matrix must be 2-dimensional")
        self._array = array[(None,) * (2 - array.ndim)] if array.ndim < 2 else array

    A = property(lambda self: self._array)
    A1 = property(lambda self: self._array.ravel())
    H = property(lambda self: Matrix(self._array.conj().T))
    I = property(lambda self: self**-1)  # noqa: E741

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.matrix

    def is_traced(self) -> bool:
        return bool(self._array.is_traced())

    def unwrapped(self) -> Any:
        return self._array.unwrapped().view(np.matrix)

    def override(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if function in _AS_METHODS:
            return getattr(args[0], _AS_METHODS[function])(*args[1:], **keywords)
        keeps_class = function in _KEEP_CLASS or isinstance(function, np.ufunc)
        if "out" in keywords or not (keeps_class or function in _DROP_CLASS):
            self._refuse(f"calls {getattr(function, '__name__', 'a function')} with")
        result = replacement(function)(*plain(args), **keywords)
        return _as_result(result) if keeps_class else result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        return replacement(ufunc if method == "__call__" else getattr(ufunc, method))(
            *args, **keywords
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.matrix, name):
            raise AttributeError(f"'matrix' object has no attribute {name!r}")
        if name in _ATTRIBUTES:
            return _as_result(getattr(self._array, name))
        if name in _METHODS_OF_ROWS:
            return functools.partial(self._reduce, name)
        if name in (*_METHODS, "transpose", "squeeze"):
            method = getattr(self._array, name)
            return lambda *args, **keywords: _as_result(method(*plain(args), **keywords))
        if name in ("getA", "getA1", "getH", "getI", "getT"):
            return lambda: getattr(self, name.removeprefix("get"))
        self._refuse(f"uses .{name} of")

    def _reduce(self, name: str, axis: Any = None) -> Any:
        return _as_result(getattr(self._array, name)(axis=axis, keepdims=axis is not None))

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __getitem__(self, key: Any) -> Any:
        part = self._array[plain(key)]
        is_column = type(key) is tuple and len(key) > 1 and isinstance(key[1], int | np.integer)
        return _as_result(part[:, None] if part.ndim == 1 and is_column else part)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._array[plain(key)] = plain(value)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray | list | tuple):
            return Matrix(self._array @ Matrix(as_array(plain(other)))._array)
        return NotImplemented if isinstance(other, Adopted) else Matrix(self._array * other)

    def __rmul__(self, other: Any) -> Any:
        return Matrix(replacement(np.dot)(other, self._array))

    def __imul__(self, other: Any) -> Any:
        self[:] = self * other
        return self

    def __pow__(self, exponent: Any) -> Any:
        return Matrix(replacement(np.linalg.matrix_power)(self._array, exponent))


def _operator(real: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if any(isinstance(x, Adopted) and type(x) is not Matrix for x in operands):
            return NotImplemented
        result = real(*plain(operands[::-1] if reflected else operands))
        return operands[0] if result is plain(operands[0]) else _as_result(result)

    return method


for _name in ("add", "sub", "truediv", "matmul"):
    setattr(Matrix, f"__{_name}__", _operator(getattr(operator, _name)))
    setattr(Matrix, f"__r{_name}__", _operator(getattr(operator, _name), reflected=True))
for _name in ("iadd", "isub", "itruediv", "neg", "pos", "abs", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Matrix, f"__{_name}__", _operator(getattr(operator, _name)))


@adopts("numpy", "matrix")
def _adopt(matrix: Any) -> Matrix:
    return Matrix(outer(matrix.view(np.ndarray)))


@implements(np.matrix, always=True)
def _matrix(data: Any, dtype: Any = None, copy: bool = True) -> Matrix:
    if is_traced(data) or isinstance(data, np.ndarray):
        return Matrix(replacement(np.array)(plain(data), dtype, copy=copy or None))
    return Matrix(wrap(np.array(np.matrix(known(data), known(dtype)))))


implements(np.asmatrix, always=True)(lambda data, dtype=None: _matrix(data, dtype, copy=False))
