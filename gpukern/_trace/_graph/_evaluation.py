"""What a graph means, in NumPy. It serves to check a trace, and wherever the host needs a value."""

import collections
import functools
import importlib
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace._graph._nodes import Fold, Node, Op, Region, in_order
from gpukern._trace._graph._structure import Slot

Array = NDArray[Any]

MAX_TERMS = 2**22  # of a sparse product, formed at a time


# These can be in a graph though SciPy is not installed.
_IN_MATH = {"erf": math.erf, "erfc": math.erfc, "gamma": math.gamma, "gammaln": math.lgamma}


def _or_nan(function: Any, x: float) -> Any:
    try:
        return function(x)
    except (ValueError, OverflowError):
        return math.nan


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
        case "marked":
            return inputs[0]
        case "times_i":
            return 1j * inputs[0]
        case "finite_or_zero":
            return np.where(np.isfinite(inputs[0]), inputs[0], 0)
        case name if hasattr(np, name):
            return getattr(np, name)(*inputs)
        case name if name in _IN_MATH and "scipy.special" not in sys.modules:
            return np.vectorize(functools.partial(_or_nan, _IN_MATH[name]), [float])(*inputs)
        case name:
            return getattr(importlib.import_module("scipy.special"), name)(*inputs)


def _view(node: Node, x: Array) -> Array:
    if not node.size:
        return np.empty(node.shape, x.dtype)
    region: Region = node.detail
    return region.view_of(np.ascontiguousarray(x).reshape(-1))


def _assemble(node: Node, *pieces: Array) -> Array:
    flat = np.empty(node.size, node.dtype)
    for region, piece in zip(node.detail, pieces, strict=True):
        flat[region.indices()] = piece
    return flat.reshape(node.shape)


def _sparse(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    lines, count = x.reshape(len(x), math.prod(x.shape[1:])), starts[-1]
    result = np.zeros((len(starts) - 1, lines.shape[1]), x.dtype)
    filled = np.flatnonzero(np.diff(starts))
    width = max(MAX_TERMS // len(values), 1)
    for first in range(0, lines.shape[1], width):
        terms = values[:count, None] * lines[columns[:count], first : first + width]
        result[filled, first : first + width] = np.add.reduceat(terms, starts[filled])
    return result.reshape(len(result), *x.shape[1:])


def _factors(node: Node) -> tuple[Node, ...] | None:
    """Of a sum of products, before any widening. Its terms may be far too many to form."""
    if node.op is not Op.REDUCE or node.detail is not Fold.SUM:
        return None
    terms = node.inputs[0]
    if terms.function != "multiply":
        return None
    return tuple(x.inputs[0] if _only_widens(x) else x for x in terms.inputs)


def _only_widens(node: Node) -> bool:
    return node.function == "cast" and bool(np.can_cast(node.inputs[0].dtype, node.dtype))


def _sum_of_products(node: Node, *factors: Array) -> Array:
    shape, operands = node.inputs[0].shape, []
    for factor in factors:
        full = np.broadcast_to(factor, shape)
        varies = [stride != 0 for stride in full.strides[:-1]]
        core = full[(*(slice(None) if v else slice(1) for v in varies), ...)]
        operands.append(core.astype(node.dtype, copy=False))
    return np.broadcast_to(np.einsum("...k,...k->...", *operands, optimize=True), node.shape)


def value_of(node: Node, inputs: Sequence[Array], arguments: Mapping[int, Any]) -> Any:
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
            if _factors(node):
                return _sum_of_products(node, *inputs)
            if node.detail is Fold.PEAK:
                heights = inputs[0].real
                return inputs[0].mean(-1, where=heights == heights.max(-1, keepdims=True))
            return getattr(np, node.detail.value).reduce(inputs[0], axis=-1)
        case Op.SCAN:
            return np.cumsum(inputs[0], axis=-1)
        case Op.SPARSE:
            return _sparse(*inputs)
        case Op.FFT:
            return np.fft.ifft(inputs[0], norm="forward") if node.detail else np.fft.fft(inputs[0])


def with_constants(constants: Sequence[Any]) -> Callable[..., Any]:
    """`value_of` for the nodes of a Structure. The constants are by Slot."""

    def compute(node: Node, inputs: Sequence[Array], arguments: Mapping[int, Any]) -> Any:
        if isinstance(node.detail, Slot):
            return np.asarray(constants[node.detail.number])
        return value_of(node, inputs, arguments)

    return compute


def evaluate(
    roots: Sequence[Node], arguments: Mapping[int, Any], compute: Callable[..., Any] = value_of
) -> list[Array]:
    """`arguments` are by number."""
    order = in_order(roots)
    sources = {node: _factors(node) or node.inputs for node in order}
    uses = collections.Counter(roots)
    for node in reversed(order):
        if uses[node]:
            uses.update(sources[node])
    values: dict[Node, Array] = {}
    with np.errstate(all="ignore"):
        for node in [node for node in order if uses[node]]:
            value = np.asarray(compute(node, [values[x] for x in sources[node]], arguments))
            assert value.shape == node.shape, node
            values[node] = value.astype(node.dtype, copy=False)
            for x in sources[node]:
                uses[x] -= 1
                if not uses[x]:
                    del values[x]
    return [values[root] for root in roots]
