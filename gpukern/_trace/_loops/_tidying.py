"""Making one ASSEMBLE of each array that was filled bit by bit, and reading it at the source."""

import collections
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, Region, in_order
from gpukern._trace._loops._pieces import MIN_LANES, layers

Graph = tuple[list[Node], list[Node]]  # the roots, and all the nodes in order
# Makes a node's replacement, given the replacements of the nodes before it.
Remake = Callable[[dict[Node, Node]], Node]


def count_uses(roots: Sequence[Node], order: Sequence[Node]) -> collections.Counter[Node]:
    return collections.Counter(itertools.chain(roots, *[node.inputs for node in order]))


def _rewritten(roots: list[Node], order: list[Node], changes: dict[Node, Remake]) -> Graph:
    if not changes:
        return roots, order
    new: dict[Node, Node] = {}
    for node in order:
        if node in changes:
            new[node] = changes[node](new)
        elif not new.keys().isdisjoint(node.inputs):
            new[node] = node.with_inputs(tuple([new.get(x, x) for x in node.inputs]))
    roots = [new.get(root, root) for root in roots]
    return roots, in_order(roots)


def _element(x: Node, index: int) -> Node:
    while x.op is Op.VIEW and x.shape:
        region, rest = x.detail, index
        x, index = x.inputs[0], region.offset
        for length, stride in zip(region.shape[::-1], region.strides[::-1], strict=True):
            rest, place = divmod(rest, length)
            index += place * stride
    if not x.shape:
        return x
    if _graph.is_known(x):
        return _graph.constant(x.detail.flat[index])
    return Node(Op.VIEW, (x,), (), x.dtype, Region(index, (), ()))


def _reading_element(x: Node, index: int) -> Remake:
    return lambda new: _element(new.get(x, x), index)


def _reading_part(x: Node, indices: np.typing.NDArray[np.intp]) -> Remake:
    return lambda new: _graph.take(new.get(x, x), indices)


def _histories(order: list[Node]) -> list[list[Node]]:
    """Each is the states of one array: every one is the one before with more written to it."""
    by_last: dict[Node, list[Node]] = {}
    for node in order:
        if node.op is Op.ASSEMBLE:
            is_update = node.inputs[0].size == node.size and node.detail[0].is_run()
            by_last[node] = by_last.pop(node.inputs[0], []) if is_update else []
            by_last[node].append(node)
    return [history for history in by_last.values() if len(history) >= MIN_LANES]


def _replay(history: list[Node], reads: dict[Node, list[Node]]) -> dict[Node, Remake]:
    """For each read of an unfinished state that lies within one piece, a read of that piece."""
    owners, places = np.zeros((2, history[0].size), np.intp)
    pieces: list[Node] = []
    changes: dict[Node, Remake] = {}
    for state in history[:-1]:
        first = 0 if state is history[0] else 1
        for region, piece in zip(state.detail[first:], state.inputs[first:], strict=True):
            if region.shape:
                region.view_of(owners)[...] = len(pieces)
                region.view_of(places)[...] = np.arange(piece.size).reshape(piece.shape)
            else:
                owners[region.offset], places[region.offset] = len(pieces), 0
            pieces.append(piece)
        for read in reads.get(state, ()):
            region = read.detail
            if not region.size:
                continue
            piece = pieces[owners[region.offset]]
            if not region.shape:
                changes[read] = _reading_element(piece, int(places[region.offset]))
            elif (region.view_of(owners) == owners[region.offset]).all():
                changes[read] = _reading_part(piece, region.view_of(places).copy())
    return changes


def _read_at_source(roots: list[Node], order: list[Node]) -> Graph:
    changes: dict[Node, Remake] = {}
    reads = collections.defaultdict(list)
    for node in order:
        if node.op is Op.VIEW:
            source = node.inputs[0]
            if source.op is Op.ASSEMBLE:
                reads[source].append(node)
            elif source.op is Op.VIEW and not node.shape:
                changes[node] = _reading_element(source, node.detail.offset)
    for history in _histories(order) if reads else ():
        changes |= _replay(history, reads)
    return _rewritten(roots, order, changes)


def _inner_assembly(region: Region, piece: Node, uses: dict[Node, int]) -> Node | None:
    """The ASSEMBLE that is the piece, if its own pieces can take its place."""
    if piece.op is Op.VIEW and uses[piece] == 1 and piece.size == piece.inputs[0].size:
        piece = piece.inputs[0] if piece.detail.is_run() else piece
    fits = piece.op is Op.ASSEMBLE and uses[piece] == 1 and piece.size == region.size
    return piece if fits and region.is_run() else None


def _flattening(node: Node, uses: dict[Node, int], absorbed: set[Node]) -> Remake | None:
    regions: list[Region] = []
    pieces: list[Node] = []
    pending = list(zip(node.detail, node.inputs, strict=True))[::-1]
    while pending:
        region, piece = pending.pop()
        if piece.shape and (inner := _inner_assembly(region, piece, uses)):
            absorbed.add(inner)
            moved = [Region(r.offset + region.offset, r.shape, r.strides) for r in inner.detail]
            pending += list(zip(moved, inner.inputs, strict=True))[::-1]
        else:
            regions.append(region)
            pieces.append(piece)
    seen = sorted(itertools.chain(*layers(regions, node.size)))
    if len(seen) == len(pieces) and tuple(pieces) == node.inputs:
        return None
    return lambda new: _graph.assemble(
        node.shape, [(regions[k], new.get(pieces[k], pieces[k])) for k in seen]
    )


def _flattened(roots: list[Node], order: list[Node]) -> Graph:
    """What was overwritten goes too, so that a partial sum has no use but the next."""
    uses = count_uses(roots, order)
    absorbed: set[Node] = set()
    changes: dict[Node, Remake] = {}
    for node in [node for node in reversed(order) if node.op is Op.ASSEMBLE]:
        if node not in absorbed and (remake := _flattening(node, uses, absorbed)):
            changes[node] = remake
    return _rewritten(roots, order, changes)


def tidy(roots: list[Node], order: list[Node]) -> Graph:
    return _flattened(*_read_at_source(roots, order))
