"""For each primitive, one node that does the work of many of the same form."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Function, Node, Op, Region, Shape
from gpukern._trace._loops._forms import identity
from gpukern._trace._loops._lanes import Lanes
from gpukern._trace._loops._patterns import Offsets, read


def mapped(
    function: Function, shape: Shape, dtype: np.dtype[Any], count: int, inputs: Sequence[Lanes]
) -> Lanes:
    if all(x.is_shared for x in inputs):
        return Lanes(Node(Op.MAP, tuple(x.node for x in inputs), shape, dtype, function))
    operands = tuple(x.operand(count, shape) for x in inputs)
    return Lanes.along_first_axis(Node(Op.MAP, operands, (count, *shape), dtype, function))


def _constants(nodes: Sequence[Node]) -> Lanes:
    first = nodes[0]
    if not _graph.is_known(first):
        return Lanes(first)
    if first.shape:
        keys = [identity(node) for node in nodes]
        distinct = dict(zip(keys, nodes, strict=True))
        if len(distinct) == 1:
            return Lanes(first)
        numbers = {key: number for number, key in enumerate(distinct)}
        nodes, rows = list(distinct.values()), np.array([numbers[key] for key in keys])
    else:
        rows = np.arange(len(nodes))
    values = np.array([node.detail for node in nodes], first.dtype)
    bits = values.view(np.uint8).reshape(len(nodes), -1)  # 0.0 is not -0.0, and a NaN is itself.
    return Lanes(first) if (bits == bits[0]).all() else Lanes(_graph.constant(values), rows)


def _windows(x: Lanes, region: Region, offsets: Offsets) -> Lanes:
    if x.rows is not None:
        offsets = offsets + x.rows * (x.node.size // x.node.shape[0])
    if (offsets == offsets[0]).all():
        return Lanes(_graph.view(x.node, region._replace(offset=int(offsets[0]))))
    return Lanes.along_first_axis(read(x.node, region, offsets))


def _rolls(nodes: Sequence[Node], x: Lanes) -> Lanes:
    shape, (axis, shift) = nodes[0].shape, nodes[0].detail
    shifts = np.array([node.detail[1] for node in nodes])
    if (shifts == shift).all():
        if x.is_shared:
            return Lanes(_graph.roll(x.node, shift, axis))
        return Lanes(_graph.roll(x.node, shift, axis + 1), x.rows)
    twice = Lanes(_graph.concatenate([x.node] * 2, axis + (not x.is_shared)), x.rows)
    strides = Region.whole(twice.shape).strides
    return _windows(twice, Region(0, shape, strides), (shape[axis] - shifts) * strides[axis])


def _gathers(count: int, x: Lanes, indices: Lanes) -> Node:
    flat = indices.stacked(count)
    if x.rows is not None:  # An index must be clamped within its own lane.
        size = x.node.size // x.node.shape[0]
        starts = (x.rows * size).reshape(-1, *[1] * len(indices.shape))
        flat = _graph.cast(flat, np.int64)
        for name, other in ("maximum", 0), ("minimum", size - 1), ("add", starts):
            flat = _graph.elementwise(name, [flat, _graph.constant(other, np.int64)], np.int64)
    return _graph.gather(x.node, flat)


def _sparse_products(count: int, inputs: Sequence[Lanes]) -> Node:
    starts, columns, values, x = inputs
    swapped = [1, 0, *range(2, len(x.shape) + 1)]
    lanes_second = _graph.transpose(x.stacked(count), swapped)
    product = _graph.sparse_product(starts.node, columns.node, values.node, lanes_second)
    return _graph.transpose(product, swapped)


def batched(nodes: Sequence[Node], inputs: Sequence[Lanes]) -> Lanes:
    """`inputs` have a lane for each of the nodes. ASSEMBLE has its own file."""
    first, count = nodes[0], len(nodes)
    match first.op:
        case Op.MAP:
            return mapped(first.detail, first.shape, first.dtype, count, inputs)
        case Op.CONSTANT:
            return _constants(nodes)
        case Op.VIEW:
            return _windows(inputs[0], first.detail, np.array([x.detail.offset for x in nodes]))
        case Op.ROLL:
            return _rolls(nodes, inputs[0])
        case _ if all(x.is_shared for x in inputs):
            return Lanes(first.with_inputs(tuple(x.node for x in inputs)))
        case Op.GATHER:
            result = _gathers(count, *inputs)
        case Op.SPARSE:
            result = _sparse_products(count, inputs)
        case _:  # They work along the last axis. An FFT's roots depend only on its form.
            operands = (inputs[0].stacked(count), *[x.node for x in inputs[1:]])
            result = Node(first.op, operands, (count, *first.shape), first.dtype, first.detail)
    return Lanes.along_first_axis(result)
