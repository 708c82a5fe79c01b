"""Rewriting a graph of a few values, so that a whole team has work and seldom meets.

A right-hand side has a component for each thread. An expectation value has not: it is one long row
of a sparse matrix, the diagonal of a product, or one of many separate sums.
"""

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Fold, Node, Op, Region, in_order

ENTRIES_OF_PART = 4  # of a sparse row, which one thread takes in turn
MIN_SPLIT_ENTRIES = 32  # in the mean row
MANY_ROWS = 16384  # So many keep a grid busy as they are.
# A team meets for every two to four separate totals, but once or twice for all rows of an array.
MIN_STACKED, MIN_STACKED_LENGTH = 5, 17


def _in_parts(node: Node) -> Node:
    """A sparse product with few, long rows, as sums over parts of each."""
    starts, columns, values, x = node.inputs
    rows = node.shape[0]
    is_long = values.size >= MIN_SPLIT_ENTRIES * rows
    if not is_long or node.size >= MANY_ROWS or not _graph.is_known(starts):
        return node
    parts, first = values.size // (ENTRIES_OF_PART * rows), starts.detail.astype(np.int64)
    cuts = first[:-1, None] + np.diff(first)[:, None] * np.arange(parts) // parts
    finer = _graph.constant(np.append(cuts, first[-1]).astype(np.int32))
    partials = _graph.sparse_product(finer, columns, values, x)
    return _graph.reduce(Fold.SUM, _graph.reshape(partials, (rows, parts, *node.shape[1:])), [1])


def _only_those_read(node: Node) -> Node:
    """A view of some results of a reduction, such as the diagonal of a product."""
    (whole,), region = node.inputs, node.detail
    (terms,) = whole.inputs
    length = terms.shape[-1]
    strides = (*(x * length for x in region.strides), 1)
    chosen = _graph.view(terms, Region(region.offset * length, (*region.shape, length), strides))
    return _graph.reduce(whole.detail, chosen, [len(region.shape)])


def _is_sum(node: Node) -> bool:
    return node.op is Op.REDUCE and node.detail is Fold.SUM


def _simplified(node: Node, is_sole_reader: bool) -> Node:
    if node.op is Op.SPARSE:
        return _in_parts(node)
    if not is_sole_reader:
        return node
    x = node.inputs[0]
    if node.op is Op.VIEW and x.op is Op.REDUCE and 0 < 2 * node.size <= x.size:
        return _only_those_read(node)
    if _is_sum(node) and _is_sum(x) and x.inputs[0].size < 2**30:
        return _graph.reduce(Fold.SUM, x.inputs[0], [len(node.shape), len(x.shape)])
    return node


def _stacked(root: Node) -> Node:
    """Totals that are alike, and need no other, become the rows of one reduction."""
    order = in_order([root])
    follows_total: dict[Node, bool] = {}
    groups: dict[object, list[Node]] = {}
    for node in order:
        is_later = any(follows_total[x] for x in node.inputs)
        length = node.inputs[0].size if node.op is Op.REDUCE and node.size == 1 else 0
        follows_total[node] = is_later or length >= MIN_STACKED_LENGTH
        if length >= MIN_STACKED_LENGTH and not is_later:
            groups.setdefault((node.detail, node.dtype, length), []).append(node)
    new: dict[Node, Node] = {}
    for group in groups.values():
        terms = [_graph.reshape(x.inputs[0], (x.inputs[0].size,)) for x in group]
        if len(group) >= MIN_STACKED and len(group) * terms[0].size < 2**30:
            totals = _graph.reduce(group[0].detail, _graph.stack(terms), [1])
            new |= {x: _graph.view(totals, Region.whole(x.shape, k)) for k, x in enumerate(group)}
    for node in order:
        if node not in new:
            new[node] = node.with_inputs(tuple(new[x] for x in node.inputs))
    return new[root]


def spread(root: Node) -> Node:
    """It means the same, up to the order of sums. The constants must still have their values."""
    order = in_order([root])
    readers: dict[Node, set[Node]] = {x: set() for x in order}
    for node in order:
        for x in node.inputs:
            readers[x].add(node)
    new: dict[Node, Node] = {}
    for node in order:
        is_sole_reader = len(node.inputs) == 1 and len(readers[node.inputs[0]]) == 1
        new[node] = _simplified(
            node.with_inputs(tuple(new[x] for x in node.inputs)), is_sole_reader
        )
    return _stacked(new[root])
