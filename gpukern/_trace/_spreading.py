"""Rewriting a graph of a few values, so that a whole team has work and seldom meets.

A right-hand side has a component for each thread. An expectation value has not: it is one long row
of a sparse matrix, the diagonal of a product, or one of many separate sums.
"""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpukern._trace import _graph
from gpukern._trace._graph import Fold, Node, Op, Region, in_order

ENTRIES_OF_PART = 4  # of a sparse row, which one thread takes in turn
MIN_SPLIT_ENTRIES = 32  # in the mean row
MAX_TERMS = 2**30  # that an int counts
MANY_ROWS = 16384  # So many keep a grid busy as they are.
# A team meets for every two to four separate totals, but once or twice for all rows of an array.
MIN_STACKED, MIN_STACKED_LENGTH = 5, 17


def _rewritten(root: Node, rule: Callable[[Node, Node], Node]) -> Node:
    """The rule gets each node as it was, and with its inputs rewritten."""
    new: dict[Node, Node] = {}
    for node in in_order([root]):
        new[node] = rule(node, node.with_inputs(tuple(new[x] for x in node.inputs)))
    return new[root]


def _is_known_sparse(node: Node) -> bool:
    return node.op is Op.SPARSE and all(map(_graph.is_known, node.inputs[:3]))


def _is_sum(node: Node) -> bool:
    return node.op is Op.REDUCE and node.detail is Fold.SUM


def _sparse(starts: ArrayLike, columns: ArrayLike, values: ArrayLike, x: Node) -> Node:
    places = _graph.constant(starts, np.int32), _graph.constant(columns, np.int32)
    return _graph.sparse_product(*places, _graph.constant(values), x)


def _chosen_of_sparse(product: Node, region: Region) -> Node:
    """Each is one row of entries, times all of the other factor."""
    starts, columns, values = (x.detail for x in product.inputs[:3])
    x = product.inputs[3]
    width = product.size // product.shape[0]
    rows, offsets = np.divmod(region.indices().ravel(), width)
    lengths = starts[rows + 1] - starts[rows]
    ends = np.cumsum(lengths)
    if ends[-1] > MAX_TERMS or x.size > MAX_TERMS:
        return _graph.view(product, region)
    entries = np.arange(ends[-1]) + np.repeat(starts[rows] - (ends - lengths), lengths)
    places = columns[entries] * width + np.repeat(offsets, lengths)
    chosen = _sparse(np.append(0, ends), places, values[entries], _graph.reshape(x, (x.size,)))
    return _graph.reshape(chosen, region.shape)


def _chosen_of_reduction(reduction: Node, region: Region) -> Node:
    (terms,) = reduction.inputs
    length = terms.shape[-1]
    strides = (*(x * length for x in region.strides), 1)
    chosen = _graph.view(terms, Region(region.offset * length, (*region.shape, length), strides))
    return _graph.reduce(reduction.detail, chosen, [len(region.shape)])


def _fused(node: Node) -> Node:
    """With its one input, which nothing else reads. So a trace takes only a product's diagonal."""
    (x,) = node.inputs
    if node.op is Op.VIEW and 0 < 2 * node.size <= x.size:
        if x.op is Op.REDUCE:
            return _chosen_of_reduction(x, node.detail)
        if _is_known_sparse(x):
            return _chosen_of_sparse(x, node.detail)
    if _is_sum(node) and _is_sum(x) and x.inputs[0].size <= MAX_TERMS:
        return _graph.reduce(Fold.SUM, x.inputs[0], [len(node.shape), len(x.shape)])
    if _is_sum(node) and _is_known_sparse(x) and len(x.shape) == 1:
        row = _graph.constant(x.inputs[0].detail[[0, -1]])
        return _graph.reshape(_graph.sparse_product(row, *x.inputs[1:]), ())
    return node


def _with_fused_sums(root: Node) -> Node:
    readers = collections.Counter(x for node in in_order([root]) for x in set(node.inputs))

    def rule(old: Node, node: Node) -> Node:
        return _fused(node) if len(old.inputs) == 1 and readers[old.inputs[0]] == 1 else node

    return _rewritten(root, rule)


def _with_joined_rows(root: Node) -> Node:
    """Sparse rows that multiply the same vector become one matrix, and so share their code."""
    groups: dict[Node, list[Node]] = {}
    for node in in_order([root]):
        if _is_known_sparse(node) and node.shape == (1,):
            groups.setdefault(node.inputs[3], []).append(node)
    places = {x: k for group in groups.values() if len(group) > 1 for k, x in enumerate(group)}
    joined: dict[Node, Node] = {}

    def entries(row: Node, part: int) -> Any:
        return row.inputs[part].detail[slice(*row.inputs[0].detail)]

    def rule(old: Node, node: Node) -> Node:
        if old not in places:
            return node
        if (x := old.inputs[3]) not in joined:
            columns, values = ([entries(row, part) for row in groups[x]] for part in (1, 2))
            starts = np.cumsum([0, *map(len, columns)])
            joined[x] = _sparse(starts, np.hstack(columns), np.hstack(values), node.inputs[3])
        return _graph.view(joined[x], Region.whole((1,), places[old]))

    return _rewritten(root, rule)


def _in_parts(_: Node, node: Node) -> Node:
    """A sparse product with few, long rows, as sums over parts of each."""
    if node.op is not Op.SPARSE:
        return node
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
        if len(group) >= MIN_STACKED and len(group) * terms[0].size <= MAX_TERMS:
            totals = _graph.reduce(group[0].detail, _graph.stack(terms), [1])
            new |= {x: _graph.view(totals, Region.whole(x.shape, k)) for k, x in enumerate(group)}
    return _rewritten(root, lambda old, node: new.get(old, node))


def spread(root: Node) -> Node:
    """It means the same, up to the order of sums. Only sparse matrices with known values change."""
    return _stacked(_rewritten(_with_joined_rows(_with_fused_sums(root)), _in_parts))
