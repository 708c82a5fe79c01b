"""What a graph means, in NumPy. It serves to check a trace; solves and fused calls never use it."""

import collections
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace._graph._nodes import Node, Op, in_order

Array = NDArray[Any]


def _map(node: Node, *inputs: Array) -> Any:
    match node.detail.name:
        case "cast":
            loses_part = inputs[0].dtype.kind == "c" and node.dtype.kind not in "bc"
            return inputs[0].real if loses_part else inputs[0]
        case "whole_power":
            return inputs[0] ** node.detail.exponent
        case "complex":
            result = np.empty(node.shape, node.dtype)
            result.real, result.imag = inputs
            return result
        case name if hasattr(np, name):
            return getattr(np, name)(*inputs)
        case name:
            return getattr(importlib.import_module("scipy.special"), name)(*inputs)


def _view(node: Node, x: Array) -> Array:
    flat, region = np.ascontiguousarray(x).reshape(-1), node.detail
    strides = [stride * flat.itemsize for stride in region.strides]
    if not region.size:
        return np.empty(region.shape, flat.dtype)
    return np.ndarray(region.shape, flat.dtype, flat, region.offset * flat.itemsize, strides)


def _assemble(node: Node, *pieces: Array) -> Array:
    flat = np.empty(node.size, node.dtype)
    for region, piece in zip(node.detail, pieces, strict=True):
        flat[region.indices()] = piece
    return flat.reshape(node.shape)


def _sparse(starts: Array, columns: Array, values: Array, x: Array) -> Any:
    sparse = importlib.import_module("scipy.sparse")  # The matrix came from it.
    matrix = sparse.csr_array((values, columns, starts), (len(starts) - 1, len(x)))
    return (matrix @ x.reshape(len(x), -1)).reshape(len(starts) - 1, *x.shape[1:])


def _value(node: Node, inputs: Sequence[Array], arguments: Mapping[int, Any]) -> Any:
    match node.op:
        case Op.INPUT:
            return arguments[node.detail]
        case Op.CONSTANT:
            return node.detail
        case Op.MAP:
            return _map(node, *inputs)
        case Op.VIEW:
            return _view(node, *inputs)
        case Op.ROLL:
            return np.roll(inputs[0], node.detail[1], node.detail[0])
        case Op.GATHER:
            return np.take(inputs[0], inputs[1], mode="clip")
        case Op.ASSEMBLE:
            return _assemble(node, *inputs)
        case Op.REDUCE:
            return getattr(np, node.detail.value).reduce(inputs[0], axis=-1)
        case Op.SCAN:
            return np.cumsum(inputs[0], axis=-1)
        case Op.SPARSE:
            return _sparse(*inputs)
        case Op.FFT:
            return np.fft.ifft(inputs[0], norm="forward") if node.detail else np.fft.fft(inputs[0])


def evaluate(roots: Sequence[Node], arguments: Mapping[int, Any]) -> list[Array]:
    """`arguments` are by number."""
    order = in_order(roots)
    uses = collections.Counter([*roots, *(x for node in order for x in node.inputs)])
    values: dict[Node, Array] = {}
    with np.errstate(all="ignore"):
        for node in order:
            value = np.asarray(_value(node, [values[x] for x in node.inputs], arguments))
            assert value.shape == node.shape, node
            values[node] = value.astype(node.dtype, copy=False)
            for x in node.inputs:
                uses[x] -= 1
                if not uses[x]:
                    del values[x]
    return [values[root] for root in roots]
