"""One graph from those of a branch's two sides, with `where` only at the places that differ."""

import collections
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, Region, in_order

SAMPLE = 64  # elements of a constant that are hashed
MAX_UNMATCHED_PIECES = 32  # up to which two sides' assignments are merged one by one
_OPERAND = {Op.GATHER: 0, Op.SPARSE: 3, Op.FFT: 0}  # Their other inputs are tables.

Pair = tuple[Node, Node]
Piece = tuple[Region, Node]


def _have_same_bytes(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return a.__array_interface__ == b.__array_interface__ or a.tobytes() == b.tobytes()


class Likeness:
    """Numbers nodes, of any runs, so that those which give the same values are of one kind."""

    def __init__(self) -> None:
        self._of_node: dict[Node, int] = {}
        self._of_key: dict[Hashable, int] = {}
        self._arrays: dict[Hashable, list[NDArray[Any]]] = collections.defaultdict(list)
        self.heights: list[int] = []  # by kind: the longest way down to a leaf

    def kind_of(self, root: Node) -> int:
        known = self._of_node
        pending = [] if root in known else [root]
        while pending:
            node = pending[-1]
            if missing := [x for x in node.inputs if x not in known]:
                pending += missing
                continue
            inputs = tuple([known[x] for x in node.inputs])
            detail = self._value_key(node.detail) if node.op is Op.CONSTANT else node.detail
            key = (node.op, inputs, node.shape, node.dtype, detail)
            known[pending.pop()] = kind = self._of_key.setdefault(key, len(self.heights))
            if kind == len(self.heights):
                self.heights.append(max([self.heights[x] + 1 for x in inputs], default=0))
        return known[root]

    def _value_key(self, value: Any) -> Hashable:
        if not isinstance(value, np.ndarray):
            return id(value)
        if value.size <= SAMPLE:
            return value.tobytes()
        sample = value.flat[:: value.size // SAMPLE].tobytes()
        alike = self._arrays[sample, value.shape, value.dtype]
        for number, other in enumerate(alike):
            if _have_same_bytes(value, other):
                return sample, number
        alike.append(value)
        return sample, len(alike) - 1

    def is_made_from(self, node: Node, part: Node) -> bool:
        wanted = self.kind_of(part)
        pending, seen = [node], set()
        while pending:
            kind = self.kind_of(node := pending.pop())
            if kind == wanted:
                return True
            if kind not in seen and self.heights[kind] > self.heights[wanted]:
                seen.add(kind)
                pending += node.inputs
        return False


def _pieces(node: Node) -> list[Piece]:
    if node.op is Op.ASSEMBLE:
        return list(zip(node.detail, node.inputs, strict=True))
    return [(Region.whole(node.shape), node)]


def _rewriting(node: Node, pieces: list[Piece], region: Region) -> Piece:
    """A piece that writes what `pieces`, the first of which is whole, have left in the region."""
    low, high = region.bounds()
    near = [x for x in pieces if x[0].bounds()[0] <= high and low <= x[0].bounds()[1]]
    if near[-1][0] == region:
        return near[-1]
    if len(near) == 1 and not near[0][1].shape:
        return region, near[0][1]
    return region, _graph.view(_graph.assemble(node.shape, near), region)


def _with_same_regions(a: Node, b: Node) -> Pair:
    """Where only one side assigns to part of an array, the other assigns what was there."""
    left, right = _pieces(a), _pieces(b)
    if left[0][0] != right[0][0] or left[0][0].size != a.size:
        return a, b
    start, end, shorter = 0, 0, min(len(left), len(right))
    while start < shorter and left[start][0] == right[start][0]:
        start += 1
    while start + end < shorter and left[-1 - end][0] == right[-1 - end][0]:
        end += 1
    only_left, only_right = left[start : len(left) - end], right[start : len(right) - end]
    if len(only_left) + len(only_right) > MAX_UNMATCHED_PIECES:
        return a, b
    before = left[: start + len(only_left)]
    left[len(before) : len(before)] = [_rewriting(a, before, region) for region, _ in only_right]
    right[start:start] = [_rewriting(b, right[:start], region) for region, _ in only_left]
    regions = tuple(region for region, _ in left)
    a, b = (
        Node(Op.ASSEMBLE, tuple(x for _, x in side), a.shape, a.dtype, regions)
        for side in (left, right)
    )
    return a, b


class _Merge:
    def __init__(self, likeness: Likeness, condition: Node, given: Collection[Node]) -> None:
        self._likeness, self._condition, self._given = likeness, condition, given
        self._merged: dict[Pair, Node] = {}
        self._opened: dict[Pair, Pair] = {}
        self._opened_nodes: set[Node] = set(given)

    def share(self, true: Sequence[Node], false: Sequence[Node]) -> dict[Node, Node]:
        """The false side's nodes, made of the true side's where those are alike. No node stands
        for two, and no lone number for another: they may be equal only by chance."""
        kind_of = self._likeness.kind_of
        unclaimed: dict[int, list[Node]] = collections.defaultdict(list)
        of_true = in_order(true, self._given)
        for node in reversed(of_true):
            if node.shape or node.op is not Op.CONSTANT:
                unclaimed[kind_of(node)].append(node)
        shared = {node: node for node in (*of_true, *self._given)}
        for node in in_order(false, self._given):
            if node not in shared:
                twins = unclaimed.get(kind_of(node))
                inputs = tuple([shared[x] for x in node.inputs])
                shared[node] = twins.pop() if twins else node.with_inputs(inputs)
        return shared

    def _open(self, a: Node, b: Node) -> Pair | None:
        """The two as one operation on different inputs, if the `where` is better put on those."""
        if a in self._opened_nodes or b in self._given or a.shape != b.shape:
            return None  # With each opened once, the graph stays as small as the two together.
        if Op.ASSEMBLE in (a.op, b.op) and (a.op is not b.op or a.detail != b.detail):
            a, b = _with_same_regions(a, b)
        if a.op is not b.op or not a.inputs or a.detail != b.detail:
            return None
        kind_of, is_made_from = self._likeness.kind_of, self._likeness.is_made_from
        pairs = list(zip(a.inputs, b.inputs, strict=True))
        differing = [k for k, (x, y) in enumerate(pairs) if kind_of(x) != kind_of(y)]
        for k in differing:
            x, y = pairs[k]
            is_table = k != _OPERAND[a.op] if a.op in _OPERAND else False
            broadcasts = a.op in (Op.MAP, Op.ASSEMBLE)
            if is_table or x.dtype != y.dtype or (x.shape != y.shape and not broadcasts):
                return None
        if len(differing) > 1 and (is_made_from(a, b) or is_made_from(b, a)):
            return None  # One side only goes further, as in `if c: total += x`.
        return a, b

    def of(self, true: Node, false: Node) -> Node:
        merged, kind_of = self._merged, self._likeness.kind_of
        pending = [(true, false)]
        while pending:
            a, b = pair = pending[-1]
            if pair in merged:
                pending.pop()
            elif pair in self._opened:
                a, b = self._opened[pair]
                inputs = tuple([merged[x] for x in zip(a.inputs, b.inputs, strict=True)])
                merged[pair] = a.with_inputs(inputs)
            elif kind_of(a) == kind_of(b):
                merged[pair] = a
            elif opened := self._open(a, b):
                self._opened[pair] = opened
                self._opened_nodes.add(a)
                pending += zip(opened[0].inputs, opened[1].inputs, strict=True)
            else:
                merged[pair] = _graph.where(self._condition, a, b)
        return merged[true, false]


def merge(
    likeness: Likeness,
    condition: Node,
    true: Sequence[Node],
    false: Sequence[Node],
    given: Collection[Node] = (),
) -> tuple[Node, ...]:
    """The two nodes of each pair have one dtype and one shape. `given` were made before the sides
    parted, and are left as they are."""
    merging = _Merge(likeness, condition, given)
    shared = merging.share([*true, condition], false)
    return tuple(merging.of(a, shared[b]) for a, b in zip(true, false, strict=True))
