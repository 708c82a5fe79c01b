"""One graph for many tangents, which lie along a new first axis. Its code is as short as one's."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, Region, in_order


class CannotStack(Exception):
    pass


def _for_each(region: Region, count: int, stride: int) -> Region:
    return Region(region.offset, (count, *region.shape), (stride, *region.strides))


def _spread(original: Node, x: Node, shape: tuple[int, ...]) -> Node:
    """`x` is the stacked `original`, or that itself."""
    if x is original:
        return _graph.broadcast(x, shape) if x.shape else x
    if not original.shape:
        x = _graph.reshape(x, (shape[0], *[1] * (len(shape) - 1)))
    return _graph.broadcast(x, shape)


def _of_gather(node: Node, x: Node, count: int) -> Node:
    table, indices = node.inputs
    dtype = indices.dtype if indices.dtype.itemsize >= 4 else np.dtype(np.int32)
    if x.size > np.iinfo(dtype).max:
        raise CannotStack
    inside = _graph.cast(indices, dtype)
    for name, limit in ("maximum", 0), ("minimum", table.size - 1):
        inside = _graph.elementwise(name, [inside, _graph.constant(limit, dtype)], dtype)
    starts = np.arange(count, dtype=dtype).reshape(-1, *[1] * len(node.shape)) * table.size
    return _graph.gather(x, _graph.elementwise("add", [inside, _graph.constant(starts)], dtype))


def _of_sparse(node: Node, inputs: Sequence[Node]) -> Node:
    starts, columns, values, x = inputs
    if values is not node.inputs[2]:
        raise CannotStack
    axes = [1, 0, *range(2, len(x.shape))]
    product = _graph.sparse_product(starts, columns, values, _graph.transpose(x, axes))
    return _graph.transpose(product, axes)


def _of_node(node: Node, inputs: Sequence[Node], count: int) -> Node:
    shape, detail, pairs = (count, *node.shape), node.detail, zip(node.inputs, inputs, strict=True)
    match node.op:
        case Op.VIEW:
            return _graph.view(inputs[0], _for_each(detail, count, node.inputs[0].size))
        case Op.GATHER:
            return _of_gather(node, inputs[0], count)
        case Op.SPARSE:
            return _of_sparse(node, inputs)
        case Op.MAP:
            inputs = [_spread(*pair, shape) for pair in pairs]
        case Op.ROLL:
            detail = (detail[0] + 1, detail[1])
        case Op.ASSEMBLE:
            detail = tuple(_for_each(region, count, node.size) for region in detail)
            inputs = [_spread(*pair, x.shape) for pair, x in zip(pairs, detail, strict=True)]
    return Node(node.op, tuple(inputs), shape, node.dtype, detail)  # Others use the last axis.


def stacked(root: Node, leaves: Mapping[Node, Node], count: int) -> Node:
    """The root for each of the `count` rows that take the places of those leaves."""
    made = dict(leaves)
    for node in in_order([root], leaves):
        if any(x in made for x in node.inputs):
            made[node] = _of_node(node, [made.get(x, x) for x in node.inputs], count)
    return made.get(root) or _graph.broadcast(root, (count, *root.shape))
