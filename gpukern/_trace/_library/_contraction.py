"""Sums of products over labelled axes, which every dense product is. These work on nodes."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Fold, Node, Region

Labels = Sequence[Hashable]
Lengths = dict[Hashable, int]

# NumPy's products of these do not overflow or round at each term.
_SUMMED_AS: dict[np.dtype[Any], type] = {np.dtype(bool): np.int32, np.dtype(np.float16): np.float32}


class Operand(NamedTuple):
    """A label that is repeated takes a diagonal, and an axis of length 1 is broadcast."""

    node: Node
    labels: Labels


def _lengths(operands: Sequence[Operand]) -> Lengths:
    lengths: Lengths = {}
    for node, labels in operands:
        for label, length in zip(labels, node.shape, strict=True):
            if lengths.get(label, 1) == 1:
                lengths[label] = length
            elif length not in (1, lengths[label]):
                shapes = " ".join(str(x.node.shape) for x in operands)
                raise ValueError(f"operands could not be broadcast together with shapes {shapes}")
    return lengths


def _spread(operand: Operand, labels: Labels, lengths: Lengths) -> Node:
    """A view with these axes, which include all of the operand's."""
    node, strides = operand.node, dict.fromkeys(labels, 0)
    own = Region.whole(node.shape)
    for label, length, stride in zip(operand.labels, own.shape, own.strides, strict=True):
        strides[label] += stride if length > 1 else 0
    return _graph.view(node, Region(0, tuple(lengths[x] for x in labels), tuple(strides.values())))


def _lines(operand: Operand, kept: Labels, summed: Labels, lengths: Lengths) -> Node:
    """A view with the kept axes and then one for all that are summed."""
    if len(summed) == 1:
        return _spread(operand, [*kept, *summed], lengths)
    # The axes are merged first, so that what is broadcast is never reshaped.
    own = [label for label in kept if label in operand.labels]
    count = math.prod(lengths[label] for label in summed)
    spread = _spread(operand, [*own, *summed], lengths)
    merged = _graph.reshape(spread, (*spread.shape[: len(own)], count))
    return _spread(Operand(merged, [*own, None]), [*kept, None], lengths | {None: count})


def _sum(operands: Sequence[Operand], kept: Labels, lengths: Lengths, dtype: Any) -> Node:
    """Of one operand, or of the product of two."""
    summed = list({label: None for x in operands for label in x.labels if label not in kept})
    # A cast comes after the view, where it shows that a factor of a complex product is real.
    factors = [_graph.cast(_lines(x, kept, summed, lengths), dtype) for x in operands]
    terms = _graph.elementwise("multiply", factors, dtype) if factors[1:] else factors[0]
    return _graph.reduce(Fold.SUM, terms, [len(kept)])


def contract(operands: Sequence[Operand], result: Labels) -> Node:
    """As np.einsum. Many operands are taken in pairs, and the cheapest pair first."""
    dtype = np.result_type(*(x.node.dtype for x in operands))
    wide, lengths, pending = _SUMMED_AS.get(dtype, dtype), _lengths(operands), list(operands)

    def cost(pair: tuple[int, int]) -> int:
        return math.prod(lengths[x] for x in {*pending[pair[0]].labels, *pending[pair[1]].labels})

    while len(pending) > 2:
        first, second = min(itertools.combinations(range(len(pending)), 2), key=cost)
        pair = [pending.pop(second), pending.pop(first)][::-1]
        needed = {*result, *(label for x in pending for label in x.labels)}
        kept = list({label: None for x in pair for label in x.labels if label in needed})
        pending.append(Operand(_sum(pair, kept, lengths, wide), kept))
    return _graph.cast(_sum(pending, result, lengths, wide), dtype)


def tensordot(a: Node, b: Node, a_axes: Sequence[int], b_axes: Sequence[int]) -> Node:
    """The axes are not negative."""
    a_labels = list(range(len(a.shape)))
    b_labels = list(range(len(a.shape), len(a.shape) + len(b.shape)))
    if [a.shape[k] for k in a_axes] != [b.shape[k] for k in b_axes]:
        raise ValueError(f"shapes {a.shape} and {b.shape} not aligned")
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        b_labels[b_axis] = a_axis
    result = [label for label in a_labels + b_labels if label not in a_axes]
    return contract([Operand(a, a_labels), Operand(b, b_labels)], result)


def matmul(a: Node, b: Node) -> Node:
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} not aligned")
    a_batch, b_batch = range(2 - len(a.shape), 0), range(2 - len(b.shape), 0)
    rows = ["row"] if len(a.shape) > 1 else []
    columns = ["column"] if len(b.shape) > 1 else []
    operands = [Operand(a, [*a_batch, *rows, "inner"]), Operand(b, [*b_batch, "inner", *columns])]
    return contract(operands, [*max(a_batch, b_batch, key=len), *rows, *columns])
