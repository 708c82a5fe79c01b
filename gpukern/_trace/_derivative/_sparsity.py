"""Which components of a graph's result can change with which of an argument's.

It goes from the result back to the argument, with the elements that each row needs of each node.
Those pass through elementwise functions untouched, so a stencil is sorted only once, by its user.
"""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpukern._trace._derivative._facts import Array, Facts, source_places
from gpukern._trace._derivative._tangents import moving_inputs
from gpukern._trace._graph import Node, Op

# A node is wide if it couples more pairs than this, for each row, or in all for a small system.
MOST_FOR_EACH_ROW, MOST_IN_ALL = 64, 2**17
MOST_IN_ONE_ROW = 512  # Each takes a colour of its own.
MOST_UNJOINED = 16
CHUNK = 2**20  # pairs that are tested against a matrix's zeros at a time


class Needs:
    """Row rows[k] of the result needs a node's element at the flat index places[k]."""

    __slots__ = ("places", "rows")

    def __init__(self, rows: Array, places: Array) -> None:
        self.rows, self.places = rows, places

    def only(self, chosen: Array) -> "Needs":
        return Needs(self.rows[chosen], self.places[chosen])

    def at(self, places: Array) -> "Needs":
        return Needs(self.rows, places)

    def runs(self, firsts: Array, counts: Array) -> "Needs":
        """Each row with so many places in turn."""
        ends = np.cumsum(counts)
        places = np.arange(counts.sum()) + np.repeat(firsts + counts - ends, counts)
        return Needs(np.repeat(self.rows, counts), places)


class Sparsity(NamedTuple):
    """The entries are in no order, and may repeat. They leave out what passes through a wide node,
    such as a long sum or an FFT. With one of those the Jacobian is dense, or too nearly so."""

    rows: Array
    columns: Array
    wide: frozenset[Node]


def _joined(all_needs: Iterable[Needs]) -> Needs:
    rows, places = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    for needs in all_needs:
        rows.append(needs.rows)
        places.append(needs.places)
    return Needs(np.concatenate(rows), np.concatenate(places))


def _without_repeats(needs: Needs, size: int) -> Needs:
    if not needs.rows.size or (int(needs.rows.max()) + 1) * size >= 2**63:
        return needs
    pairs = np.sort(needs.rows.astype(np.int64) * size + needs.places)
    rows, places = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], size)
    return Needs(rows.astype(np.int32), places)


class _Wide(Exception):
    pass


class _Walk:
    def __init__(self, size: int, facts: Facts) -> None:
        self._facts = facts
        self._most = max(MOST_FOR_EACH_ROW * size, MOST_IN_ALL) + 2 * facts.table_size

    def _limit(self, pairs: int, most: int | None = None) -> None:
        if pairs > (most or self._most):
            raise _Wide

    def _runs(self, needs: Needs, firsts: Array, counts: Array | int) -> Needs:
        counts = np.broadcast_to(counts, firsts.shape)
        self._limit(int(counts.sum()))
        return needs.runs(firsts, counts)

    def _of_map(self, node: Node, place: int, needs: Needs) -> Needs:
        needs = self._without_zeros(node, needs)
        if node.function == "where" and self._facts.knows(node.inputs[0]):
            needs = needs.only(self._facts.values(node.inputs[0], needs.places) == (place == 1))
        return needs if node.inputs[place].shape else needs.at(np.zeros_like(needs.places))

    def _of_assembly(self, node: Node, needs: Needs) -> Iterator[tuple[int, Needs]]:
        owners, positions = np.empty(node.size, np.int32), np.empty(node.size, np.int64)
        for number, (region, piece) in enumerate(zip(node.detail, node.inputs, strict=True)):
            places = region.indices().ravel()
            owners[places], positions[places] = number, np.arange(piece.size)
        owner = owners[needs.places]
        order = np.argsort(owner, kind="stable")
        ends = np.cumsum(np.bincount(owner, minlength=len(node.inputs)))
        needs = needs.at(positions[needs.places])
        for number, own in enumerate(np.split(order, ends[:-1])):
            yield number, needs.only(own)

    def _of_reduction(self, node: Node, needs: Needs) -> Needs:
        (terms,), length = node.inputs, node.inputs[0].shape[-1]
        if self._facts.varies(terms, np.empty(0, int)) is None:
            return self._runs(needs, needs.places * length, length)
        # A matrix may be mostly zeros, so it is read once, a part at a time.
        self._limit(
            needs.rows.size * length, self._most + MOST_FOR_EACH_ROW * self._facts.matrix_size
        )
        kept, step = [], CHUNK // length + 1
        for first in range(0, needs.rows.size, step):
            part = Needs(needs.rows[first : first + step], needs.places[first : first + step])
            part = part.runs(part.places * length, np.full(part.rows.size, length))
            kept.append(self._without_zeros(terms, part))
            self._limit(sum(x.rows.size for x in kept))
        return _joined(kept)

    def _without_zeros(self, node: Node, needs: Needs) -> Needs:
        varies = self._facts.varies(node, needs.places)
        return needs if varies is None else needs.only(varies)

    def _of_sparse(self, node: Node, place: int, needs: Needs) -> Needs:
        starts, columns, _, _ = node.inputs
        width = node.size // node.shape[0]
        if not (self._facts.knows(starts) and self._facts.knows(columns)):
            return self._runs(needs, np.zeros_like(needs.places), node.inputs[place].size)
        row, within = np.divmod(needs.places, width)
        firsts = self._facts.values(starts, row).astype(np.int64)
        counts = self._facts.values(starts, row + 1) - firsts
        self._limit(int(counts.sum()), self._most + 2 * columns.size * width)
        entries = needs.runs(firsts, counts)
        if place == 2:
            return entries
        column = self._facts.values(columns, entries.places).astype(np.int64)
        return entries.at(column * width + np.repeat(within, counts))

    def _of_input(self, node: Node, place: int, needs: Needs) -> Needs:
        x, places = node.inputs[place], needs.places
        match node.op:
            case Op.MAP:
                return self._of_map(node, place, needs)
            case Op.VIEW | Op.ROLL:
                return needs.at(source_places(node, places))
            case Op.GATHER if self._facts.knows(node.inputs[1]):
                indices = self._facts.values(node.inputs[1], places).astype(np.int64)
                return needs.at(np.clip(indices, 0, x.size - 1))
            case Op.GATHER:
                needs = _without_repeats(needs.at(np.zeros_like(places)), 1)
                return self._runs(needs, needs.places, x.size)
            case Op.REDUCE:
                return self._of_reduction(node, needs)
            case Op.SPARSE:
                return self._of_sparse(node, place, needs)
        length = x.shape[-1]
        counts = places % length + 1 if node.op is Op.SCAN else length
        return self._runs(needs, places // length * length, counts)

    def step(
        self, node: Node, places: Sequence[int], all_needs: list[Needs]
    ) -> list[tuple[Node, Needs]]:
        """What is needed of the inputs at these places. It raises _Wide."""
        if len(all_needs) > MOST_UNJOINED or node.op not in (Op.MAP, Op.VIEW, Op.ROLL):
            joined = _joined(all_needs)
            if len(all_needs) > 1 or node.op is not Op.ASSEMBLE:
                joined = _without_repeats(joined, node.size)
            self._limit(joined.rows.size, 4 * self._most)
            all_needs = [joined]
        if node.op is Op.ASSEMBLE:
            wanted, pieces = set(places), self._of_assembly(node, all_needs[0])
            return [(node.inputs[k], needs) for k, needs in pieces if k in wanted]
        found = [(node.inputs[k], self._of_input(node, k, x)) for k in places for x in all_needs]
        if node.op not in (Op.MAP, Op.VIEW, Op.ROLL):
            for _, needs in found:
                self._limit(int(np.bincount(needs.rows).max(initial=0)), MOST_IN_ONE_ROW)
        return found


def sparsity(order: Sequence[Node], moving: set[Node], facts: Facts) -> Sparsity:
    """`order` ends with the result, and `moving` are the nodes that the argument moves."""
    root, walk = order[-1], _Walk(order[-1].size, facts)
    pending: dict[Node, dict[Needs, None]] = collections.defaultdict(dict)
    pending[root][Needs(np.arange(root.size, dtype=np.int32), np.arange(root.size))] = None
    found: list[Needs] = []
    wide = set()
    for node in reversed(order):
        all_needs = [x for x in pending.pop(node, ()) if x.rows.size]
        if not all_needs or node not in moving:
            continue
        if not node.inputs:
            found += all_needs
            continue
        try:
            for x, needs in walk.step(node, moving_inputs(node, moving), all_needs):
                pending[x][needs] = None
        except _Wide:
            wide.add(node)
    entries = _joined(found)
    return Sparsity(entries.rows, entries.places, frozenset(wide))
