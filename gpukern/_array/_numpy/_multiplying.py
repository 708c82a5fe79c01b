"""NumPy's products that are one launch. The tracer has the rest, such as einsum."""

import operator
from typing import Any

import numpy as np

from gpukern import _core
from gpukern._array import _functions, _products, _views
from gpukern._array._numpy._table import Lacking, as_numbers, as_output, implements
from gpukern._core import DeviceArray


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return _core.vdot(as_numbers(a), as_numbers(b))


def _inner(a: DeviceArray, b: DeviceArray, shapes: str) -> Any:
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"shapes {shapes} are not aligned")
    return _products.sum_of_products(a[(..., *[None] * (b.ndim - 1), slice(None))], b)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    left, right = as_numbers(a), as_numbers(b)
    if left.ndim == 0 or right.ndim == 0:
        return left * right
    return _inner(left, right, f"{left.shape} and {right.shape}")


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    left, right, out = as_numbers(a), as_numbers(b), as_output(out)
    if left.ndim == 0 or right.ndim == 0:
        return _functions.multiply(left, right, out=out)
    if left.ndim == right.ndim == 1:
        return _core.dot(left, right, out=out)
    lines = right if right.ndim == 1 else right.mT
    result = _inner(left, lines, f"{left.shape} and {right.shape}")
    if out is None:
        return result
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(f"dot() needs an out of {result.dtype} with shape {result.shape}")
    out[...] = result
    return out


@implements(np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    return _products.matmul(as_numbers(x1), as_numbers(x2))


@implements(np.linalg.matrix_power, or_traced=True)
def matrix_power(a: DeviceArray, n: int) -> Any:
    if n < 0:
        return np.linalg.matrix_power(np.linalg.inv(a), -n)
    if operator.index(n) == 1 and a.ndim >= 2 and a.shape[-1] == a.shape[-2]:
        return a  # and no copy, as in NumPy
    raise Lacking("it takes several products")


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    left, right = _views.ravel(as_numbers(a)), _views.ravel(as_numbers(b))
    return _functions.multiply(left[:, None], right, out=as_output(out))
