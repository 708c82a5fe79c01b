"""NumPy's products of dense arrays."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpukern._trace import _graph
from gpukern._trace._library import _contraction
from gpukern._trace._library._contraction import Operand, contract
from gpukern._trace._library._operands import copy_of, deliver, must_know, refuse_options
from gpukern._trace._values import implements, node_of, stand_in


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /, out: Any = None, **options: Any) -> Any:
    refuse_options("np.matmul", **options)
    product = stand_in(_contraction.matmul(node_of(a), node_of(b)))
    return deliver(product, out[0] if isinstance(out, tuple) else out)


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    x, y = node_of(a), node_of(b)
    if not x.shape or not y.shape:
        return deliver(stand_in(x) * stand_in(y), out)
    product = _contraction.tensordot(x, y, [len(x.shape) - 1], [max(len(y.shape) - 2, 0)])
    return deliver(stand_in(product), out)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = copy_of(a), copy_of(b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def _conjugate(x: Any) -> Any:
    return np.conjugate(x) if x.dtype.kind == "c" else x


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    x, y = (stand_in(_graph.reshape(node, (node.size,))) for node in map(node_of, (a, b)))
    return matmul(_conjugate(x), y)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(a: Any, b: Any, /, *, axis: Any = -1, **options: Any) -> Any:
    refuse_options("np.vecdot", **options)
    x, y = (np.moveaxis(copy_of(operand), axis, -1) for operand in (a, b))
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"vecdot: shapes {x.shape} and {y.shape} not aligned")
    operands = [Operand(node_of(z), range(-z.ndim, 0)) for z in (_conjugate(x), y)]
    return stand_in(contract(operands, range(-max(x.ndim, y.ndim), -1)))


@implements("numpy.matvec")
def matvec(a: Any, x: Any, /, **options: Any) -> Any:
    refuse_options("np.matvec", **options)
    if np.ndim(a) < 2 or np.ndim(x) < 1:
        raise ValueError("matvec takes matrices and vectors")
    return matmul(a, copy_of(x)[..., None])[..., 0]


@implements("numpy.vecmat")
def vecmat(x: Any, a: Any, /, **options: Any) -> Any:
    refuse_options("np.vecmat", **options)
    if np.ndim(x) < 1 or np.ndim(a) < 2:
        raise ValueError("vecmat takes vectors and matrices")
    return matmul(_conjugate(copy_of(x))[..., None, :], a)[..., 0, :]


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    x, y, axes = node_of(a), node_of(b), must_know(axes, "the axes of np.tensordot")
    x_axes, y_axes = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    x_axes = normalize_axis_tuple(x_axes, len(x.shape))
    y_axes = normalize_axis_tuple(y_axes, len(y.shape))
    return stand_in(_contraction.tensordot(x, y, x_axes, y_axes))


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    nodes = [node_of(array) for array in arrays]
    if len(nodes) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(nodes) == 2:
        return dot(arrays[0], arrays[1], out)
    labels = [[k, k + 1] for k in range(len(nodes))]
    result = []
    # The first and the last may be vectors, which lack their outer axis.
    for end, outer in (0, 0), (-1, len(nodes)):
        if len(nodes[end].shape) == 1:
            labels[end].remove(outer)
        else:
            result.append(outer)
    if any(len(node.shape) != len(own) for node, own in zip(nodes, labels, strict=True)):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    if [node.shape[-1] for node in nodes[:-1]] != [node.shape[0] for node in nodes[1:]]:
        raise ValueError(f"shapes {[node.shape for node in nodes]} not aligned")
    return deliver(stand_in(contract(list(map(Operand, nodes, labels)), result)), out)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    base, n = copy_of(a), operator.index(must_know(n, "the exponent of a matrix"))
    if base.ndim < 2 or base.shape[-1] != base.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n == 0:
        identity = _graph.constant(np.eye(base.shape[-1], dtype=base.dtype))
        return stand_in(_graph.broadcast(identity, base.shape))
    if n == 1:
        return base if isinstance(a, list | tuple) else a
    squares = [np.linalg.inv(base) if n < 0 else base]
    while len(squares) < abs(n).bit_length():
        squares.append(matmul(squares[-1], squares[-1]))
    return functools.reduce(matmul, [x for bit, x in enumerate(squares) if abs(n) >> bit & 1])


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    x, y = node_of(a), node_of(b)
    ndim = max(len(x.shape), len(y.shape))
    x_shape, y_shape = ((1,) * (ndim - len(node.shape)) + node.shape for node in (x, y))
    blocks = stand_in(_graph.reshape(x, tuple(k for n in x_shape for k in (n, 1))))
    within = stand_in(_graph.reshape(y, tuple(k for n in y_shape for k in (1, n))))
    shape = tuple(map(operator.mul, x_shape, y_shape))
    return stand_in(_graph.reshape(node_of(blocks * within), shape))


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = list(np.moveaxis(copy_of(a), axisa, 0)), list(np.moveaxis(copy_of(b), axisb, 0))
    if not {len(x), len(y)} <= {2, 3}:
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    last = x[0] * y[1] - x[1] * y[0]
    match len(x), len(y):
        case 2, 2:
            return last
        case 2, 3:
            parts = [x[1] * y[2], -(x[0] * y[2]), last]
        case 3, 2:
            parts = [-(x[2] * y[1]), x[2] * y[0], last]
        case _:
            parts = [x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2], last]
    vectors = np.stack(parts, axis=-1)
    return np.moveaxis(vectors, -1, normalize_axis_index(axisc, vectors.ndim))


@implements(np.linalg.cross)
def cross_in_space(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    if node_of(a).shape[axis] != 3 or node_of(b).shape[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(a, b, axis=axis)
