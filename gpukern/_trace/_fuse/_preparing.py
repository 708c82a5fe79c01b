"""Rewriting a trace into what the kernels for arrays can compute and be given."""

import collections
from collections.abc import Sequence

import numpy as np

from gpukern._core import DeviceArray
from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, Region, in_order
from gpukern._trace._run import Untraceable

MAX_NUMBERS = 32  # that are each a parameter. More go in a table.
RADICES = (4, 2, 3, 5)


def _transform(x: Node, roots: np.typing.NDArray[np.complexfloating]) -> Node:
    """Stockham's FFT. Its passes read only strided views, so those of a radix share a kernel."""
    length, rows = x.shape[-1], x.size // x.shape[-1]
    factors = _graph.constant(np.tile(roots, max(r for r in RADICES if length % r == 0) - 1))
    done = 1  # x[row, k, j] is term k of the transform of every (length / done)th element from j.
    while done < length:
        radix = next(r for r in RADICES if length // done % r == 0)
        rest = length // done // radix
        shape, strides = (rows, radix, done, rest), (length, 0, radix * rest, 1)
        total = _graph.view(x, Region(0, shape, strides))
        for q in range(1, radix):
            part = _graph.view(x, Region(q * rest, shape, strides))
            factor = _graph.view(factors, Region(0, shape, (0, q * rest * done, q * rest, 0)))
            term = _graph.elementwise("multiply", [factor, part], x.dtype)
            total = _graph.elementwise("add", [total, term], x.dtype)
        x, done = total, done * radix
    return x


def _tables(order: Sequence[Node]) -> dict[Node, Node]:
    numbers = [node for node in order if _graph.is_known(node) and not node.shape]
    if len(numbers) <= MAX_NUMBERS:
        return {}
    by_dtype = collections.defaultdict(list)
    for node in numbers:
        by_dtype[node.dtype].append(node)
    elements: dict[Node, Node] = {}
    for nodes in by_dtype.values():
        table = _graph.constant([node.detail for node in nodes])
        elements |= {node: _graph.view(table, Region(k, (), ())) for k, node in enumerate(nodes)}
    return elements


def _may_have_negative_exponent(node: Node) -> bool:
    """For integers that is an error, which only gk.power() can report."""
    if node.function != "power" or node.dtype.kind != "i":
        return False
    leaves = [x for x in in_order(node.inputs[1:]) if not x.inputs]
    return not all(map(_graph.is_known, leaves))


def prepare(roots: Sequence[Node]) -> list[Node]:
    """Afterwards there is no FFT, and a leaf of shape () is a number on the host."""
    order = in_order(roots)
    if any(map(_may_have_negative_exponent, order)):
        raise Untraceable("it raises integers to powers that may be negative")
    new = _tables(order)
    for old in order:
        if old in new:
            continue
        node = old.with_inputs(tuple([new[x] for x in old.inputs]))
        if node.op is Op.FFT:
            unity = node.inputs[1].detail
            result = _transform(node.inputs[0], unity.conj() if node.detail else unity)
            node = _graph.reshape(result, node.shape)
        elif node.op is Op.INPUT and not node.shape and node.dtype.kind in "iu":
            # It is only ever cast to floating point, and may be too large for any integer type.
            node = _graph.argument(node.detail, (), float)
        elif type(node.detail) is DeviceArray and not node.shape:
            node = _graph.reshape(Node(Op.CONSTANT, (), (1,), node.dtype, node.detail), ())
        new[old] = node
    return [new[root] for root in roots]
