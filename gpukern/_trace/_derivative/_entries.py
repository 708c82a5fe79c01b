"""A small system's Jacobian, as one scalar expression for each entry that is not always zero."""

import functools
from collections.abc import Container, Iterable, Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._derivative._algebra import Algebra, real_dtype
from gpukern._trace._derivative._facts import Array, Facts, source_places
from gpukern._trace._derivative._tangents import guarded, moved_by, sources, tangent_of
from gpukern._trace._graph import Fold, Node, Op, Region, in_order

MAX_TERMS = 12_000  # partial derivatives of intermediate results; more would compile too slowly


class TooLarge(Exception):
    pass


class _Scalars:
    """Spells out the arrays that move with the state. The rest stay arrays, which are indexed."""

    def __init__(self, algebra: Algebra, facts: Facts, moving: Container[Node]) -> None:
        self._algebra, self._facts, self._moving = algebra, facts, moving
        self._elements: dict[Node, list[Node]] = {}
        self._count = 0

    def _view(self, node: Node, place: int) -> Node:
        return self._algebra.once(_graph.view(node, Region(place, (), ())))

    def at(self, node: Node, places: Iterable[int] | None = None) -> list[Node]:
        places = range(node.size) if places is None else map(int, places)
        if node in self._elements:
            return [self._elements[node][k if node.shape else 0] for k in places]
        return [self._view(node, k if node.shape else 0) for k in places]

    def _fold(self, fold: Fold, terms: Sequence[Node], like: Node) -> Node:
        neutral = self._algebra.number(fold is Fold.PRODUCT, like.dtype)
        if fold in (Fold.SUM, Fold.PRODUCT):
            terms = [x for x in terms if x is not neutral] or [neutral]
        return functools.reduce(functools.partial(self._algebra.call, fold.value), terms)

    def _of_map(self, node: Node, places: Array) -> list[Node]:
        operands = list(zip(*(self.at(x, places) for x in node.inputs), strict=True))
        if node.function == "where" and self._facts.knows(node.inputs[0]):
            holds = self._facts.values(node.inputs[0], places)
            return [x[1] if first else x[2] for x, first in zip(operands, holds, strict=True)]
        name, exponent, _ = node.detail
        call = functools.partial(self._algebra.call, name, dtype=node.dtype, exponent=exponent)
        if (varies := self._facts.varies(node, places)) is None:
            return [call(*x) for x in operands]
        fixed = self._algebra.number(name == "power", node.dtype)
        return [call(*x) if moves else fixed for x, moves in zip(operands, varies, strict=True)]

    def _of_gather(self, node: Node, places: Array) -> list[Node]:
        x, indices = node.inputs
        if x.size == 1:
            return self.at(x) * node.size
        if self._facts.knows(indices):
            return self.at(
                x, np.clip(self._facts.values(indices, places).astype(int), 0, x.size - 1)
            )
        table = _graph.stack(self.at(x))
        return [_graph.gather(table, index) for index in self.at(indices)]

    def _of_assembly(self, node: Node) -> list[Node]:
        elements: dict[int, Node] = {}
        for region, piece in zip(node.detail, node.inputs, strict=True):
            places = region.indices().ravel().tolist()
            elements.update(zip(places, self.at(piece, range(region.size)), strict=True))
        return [elements[k] for k in range(node.size)]

    def _of_sparse(self, node: Node) -> list[Node]:
        algebra, width = self._algebra, node.size // node.shape[0]
        if not all(map(self._facts.knows, node.inputs[:2])):
            raise TooLarge
        starts, columns = (self._facts.values(x, np.arange(x.size)) for x in node.inputs[:2])
        values = [algebra.cast(x, node.dtype) for x in self.at(node.inputs[2])]
        elements = []
        for place in range(node.size):
            row, within = divmod(place, width)
            own = slice(starts[row], starts[row + 1])
            factors = self.at(node.inputs[3], columns[own] * width + within)
            elements.append(
                self._fold(Fold.SUM, list(map(algebra.times, values[own], factors)), node)
            )
        return elements

    def _spelled_out(self, node: Node) -> list[Node]:
        places = np.arange(node.size)
        match node.op:
            case Op.INPUT:
                return self.at(node)
            case Op.MAP:
                return self._of_map(node, places)
            case Op.VIEW | Op.ROLL:
                return self.at(node.inputs[0], source_places(node, places))
            case Op.GATHER:
                return self._of_gather(node, places)
            case Op.ASSEMBLE:
                return self._of_assembly(node)
            case Op.SPARSE:
                return self._of_sparse(node)
            case Op.REDUCE:
                (x,), length = node.inputs, node.inputs[0].shape[-1]
                lines = (self.at(x, range(k * length, (k + 1) * length)) for k in places)
                return [self._fold(node.detail, line, node) for line in lines]
        raise TooLarge

    def add(self, node: Node) -> None:
        if node in self._moving:
            self._count += node.size
            if self._count > 10 * MAX_TERMS:
                raise TooLarge
            self._elements[node] = self._spelled_out(node)


def _gradients(
    algebra: Algebra, results: Sequence[Node], seeds: dict[Node, dict[int, Node]]
) -> list[dict[int, Node]]:
    """Of each result, by column. A node has only the columns that reach it."""
    gradients, count = dict(seeds), 0
    for node in in_order(results, seeds):
        given = [gradients[x] for x in sources(node)]
        columns = sorted(set().union(*given))
        found = {k: tangent_of(algebra, node, [x.get(k) for x in given]) for k in columns}
        gradients[node] = {k: tangent for k, tangent in found.items() if tangent}
        count += sum(all(x.get(k) is not tangent for x in given) for k, tangent in found.items())
        if count > MAX_TERMS:
            raise TooLarge
    return [gradients[x] for x in results]


def entries(
    algebra: Algebra, root: Node, state: Node | None, facts: Facts
) -> dict[tuple[int, int], Node]:
    """By row and column of the real unknowns, in order. It raises NoRule or TooLarge."""
    order = in_order([root])
    scalars = _Scalars(algebra, facts, moved_by(state, order))
    for node in order:
        scalars.add(node)
    one, parts = algebra.number(1, root.dtype), ["real", "imag"] if root.dtype.kind == "c" else [""]
    directions = [one, algebra.call("times_i", one)][: len(parts)]
    seeds = {
        x: dict(enumerate(directions, k * len(parts)))
        for k, x in enumerate(scalars.at(state) if state else [])
    }
    found = {}
    for component, gradient in enumerate(_gradients(algebra, scalars.at(root), seeds)):
        for row, part in enumerate(parts, component * len(parts)):
            for column, entry in gradient.items():
                found[row, column] = (
                    algebra.call(part, entry, dtype=real_dtype(root)) if part else entry
                )
    return dict(zip(found, guarded(algebra, list(found.values())), strict=True))
