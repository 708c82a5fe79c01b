"""Graphs for a state that carries its own derivatives by some of the arguments.

The extended state is y, and then a column s for each of those values p. Each function of y becomes
one of the extended state, and its result is extended likewise. A column is kept as
max(|p|, 1) dy/dp, so that the absolute tolerances suit that of a large p too.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._derivative._algebra import Algebra, real_dtype
from gpukern._trace._derivative._stacking import CannotStack, stacked
from gpukern._trace._derivative._tangents import unguarded
from gpukern._trace._emit import STATE, TIME
from gpukern._trace._graph import Graph, Node, Op, Region, Shape, Slot, Structure, in_order

# Up to either, each column has code of its own, which leaves out the other parameters' terms.
FEW_COLUMNS, FEW_COMPONENTS = 3, 32


class Varied(NamedTuple):
    number: int  # of the argument
    shape: Shape
    dtype: np.dtype[Any]


class Variation(NamedTuple):
    size: int  # of y
    dtype: np.dtype[Any]
    varied: tuple[Varied, ...]

    @property
    def columns(self) -> int:
        return sum(math.prod(x.shape) for x in self.varied)


class _Column(NamedTuple):
    tangent: Node  # of y
    seeds: dict[Node, Node]  # the tangents of the parameters
    place: int | None = None  # of its own value, if `seeds` has only that parameter


class _Extension:
    """The Slots of the structures are numbered on from one to the next."""

    def __init__(self, variation: Variation, structures: Sequence[Structure], stacks: bool) -> None:
        self._algebra, self._structures = Algebra(), structures
        size, self._count = variation.size, variation.columns
        self._extended = _graph.argument(STATE, ((self._count + 1) * size,), variation.dtype)
        self.y = _graph.view(self._extended, Region.whole((size,)))
        self._time = _graph.argument(TIME, (), float)
        self._arguments = {x.number: _graph.argument(*x) for x in variation.varied}
        self._constants: dict[Slot, Node] = {}
        self._views: dict[tuple[Node, Shape], Node] = {}
        self._rows: dict[Node, Node] = {}  # what each part of a column that stands for all becomes
        self.columns = [self._any_column()] if stacks else self._each_column()

    def _scale(self, value: Node) -> Node:
        one = self._algebra.number(1, value.dtype)
        return self._algebra.call("maximum", self._algebra.call("fabs", value), one)

    def _each_column(self) -> list[_Column]:
        columns = []
        places = [(x, k) for x in self._arguments.values() for k in range(x.size)]
        for number, (parameter, place) in enumerate(places, 1):
            tangent = _graph.view(self._extended, Region.whole(self.y.shape, number * self.y.size))
            own = Region(place, (), ())
            zeros = Region.whole(parameter.shape), self._algebra.number(0, parameter.dtype)
            scale = own, self._scale(_graph.view(parameter, own))
            unit = _graph.assemble(parameter.shape, [zeros, scale])
            columns.append(_Column(tangent, {parameter: unit}, place))
        return columns

    def _stand_in(self, rows: Node) -> Node:
        node = _graph.argument(-1, rows.shape[1:], rows.dtype)
        self._rows[node] = rows
        return node

    def _any_column(self) -> _Column:
        numbers, seeds, first = np.arange(self._count, dtype=np.int32), {}, 0
        for parameter in self._arguments.values():
            own = numbers[first : first + parameter.size].reshape(parameter.shape)
            rows = numbers.reshape(-1, *[1] * own.ndim)
            is_own = _graph.elementwise("equal", list(map(_graph.constant, (rows, own))), bool)
            zero = self._algebra.number(0, parameter.dtype)
            seeds[parameter] = self._stand_in(_graph.where(is_own, self._scale(parameter), zero))
            first += parameter.size
        tangents = Region.whole((self._count, self.y.size), self.y.size)
        return _Column(self._stand_in(_graph.view(self._extended, tangents)), seeds)

    def joined(self, root: Node, columns: Sequence[Node]) -> Graph:
        """Its constants are the Slots of the structures, and literals."""
        if self._rows:
            rows = stacked(columns[0], self._rows, self._count)
            columns = [_graph.reshape(rows, (rows.size,))]
        return Graph(*_graph.separate([_graph.concatenate([root, *columns])]))

    def call(self, which: int, y: Node) -> Node:
        """The result of that structure."""
        earlier = (line for x in self._structures[:which] for line in x.lines)
        first_slot = sum(line.op is Op.CONSTANT for line in earlier)
        (root,) = self._structures[which].roots()
        made: dict[Node, Node] = {}
        for node in in_order([root]):
            if node.op is Op.CONSTANT:
                slot = node.detail._replace(number=node.detail.number + first_slot)
                moved = Node(node.op, (), node.shape, node.dtype, slot)
                made[node] = self._constants.setdefault(slot, moved)
            elif node.op is not Op.INPUT:
                made[node] = node.with_inputs(tuple(made[x] for x in node.inputs))
            elif node.detail in (TIME, STATE):
                made[node] = self._time if node.detail == TIME else self._shaped(y, node.shape)
            else:
                made[node] = self._arguments.setdefault(node.detail, node)
        return made[root]

    def _shaped(self, y: Node, shape: Shape) -> Node:
        """A vectorized function takes a column. Each such view is one node, which can be seeded."""
        return self._views.setdefault((y, shape), _graph.reshape(y, shape))

    def _tangent(self, root: Node, seeds: dict[Node, Node], frozen: set[Node]) -> Node:
        for (y, shape), view in self._views.items():
            if y is self.y:
                seeds[view] = _graph.reshape(seeds[y], shape)
        # One that overflows is to fail the solve, and not to stand still.
        return self._algebra.spread(unguarded(self._algebra, root, seeds, frozen), root)

    def along(self, root: Node, column: _Column, delay: tuple[Node, Node] | None = None) -> Node:
        """The root's own column. `delay` has the column of the time, and the slope then."""
        seeds, frozen = {self.y: column.tangent, **column.seeds}, set()
        # Where the function unpacks its parameters, the others' terms need no factor of 0.
        for node in in_order([root]) if column.place is not None else ():
            if node.op is Op.VIEW and node.inputs[0] in column.seeds and node.size == 1:
                if node.detail.offset == column.place:
                    seeds[node] = self._scale(node)
                else:
                    frozen.add(node)
        if delay:
            seeds[self._time] = delay[0]
            seeds[self.y] = self._algebra.plus(column.tangent, self.during(*delay))
        return self._tangent(root, seeds, frozen)

    def during(self, delay: Node, slope: Node) -> Node:
        factor = self._algebra.cast(self._algebra.cast(delay, real_dtype(slope)), slope.dtype)
        return self._algebra.call("multiply", factor, slope)

    def delays(self, level: Node, slope: Node) -> list[Node]:
        """The columns of the time at which the level is 0."""
        algebra = self._algebra
        zero, one = algebra.number(0, level.dtype), algebra.number(1, level.dtype)
        rate = algebra.negative(self._tangent(level, {self.y: slope, self._time: one}, set()))
        rises = [self.along(level, column) for column in self.columns]
        return [
            _graph.where(algebra.call("equal", x, zero, dtype=bool), zero, _over(x, rate))
            for x in rises
        ]


def _over(top: Node, bottom: Node) -> Node:
    return _graph.elementwise("divide", [top, bottom], top.dtype)


def _built(
    variation: Variation, structures: Sequence[Structure], build: Callable[[_Extension], Graph]
) -> Graph:
    count = variation.columns
    if count > FEW_COLUMNS and (count + 1) * variation.size > FEW_COMPONENTS:
        with contextlib.suppress(CannotStack):
            return build(_Extension(variation, structures, stacks=True))
    return build(_Extension(variation, structures, stacks=False))


def _filled_in(graph: Graph, given: Sequence[Graph]) -> Graph:
    values = [value for x in given for value in x.constants]
    constants = [values[x.number] if isinstance(x, Slot) else x for x in graph.constants]
    return Graph(graph.structure, constants)


@functools.lru_cache(maxsize=64)
def _extended(variation: Variation, structure: Structure, has_columns: bool) -> Graph:
    def build(extension: _Extension) -> Graph:
        root = extension.call(0, extension.y)
        if not has_columns:
            return Graph(*_graph.separate([root]))
        return extension.joined(root, [extension.along(root, x) for x in extension.columns])

    return _built(variation, [structure], build)


def extended(variation: Variation, function: Graph, *, has_columns: bool = True) -> Graph:
    """Of a function whose result is 1-D, unless it is to have no columns. It raises NoRule."""
    return _filled_in(_extended(variation, function.structure, has_columns), [function])


@functools.lru_cache(maxsize=32)
def _at_event(variation: Variation, structures: tuple[Structure, ...], goes_on: bool) -> Graph:
    def build(extension: _Extension) -> Graph:
        slope, level = extension.call(0, extension.y), extension.call(1, extension.y)
        root = extension.call(2, extension.y) if len(structures) > 2 else extension.y
        delays = extension.delays(level, slope)
        pairs = zip(extension.columns, delays, strict=True)
        columns = [extension.along(root, column, (delay, slope)) for column, delay in pairs]
        if goes_on:
            after = extension.call(0, root)
            missed = [extension.during(delay, after) for delay in delays]
            columns = [
                _graph.elementwise("subtract", pair, root.dtype)
                for pair in zip(columns, missed, strict=True)
            ]
        return extension.joined(root, columns)

    return _built(variation, structures, build)


def at_event(
    variation: Variation, rhs: Graph, event: Graph, function: Graph | None, *, goes_on: bool
) -> Graph:
    """Of the function, or y itself, at a root of the event, which moves with the parameters.

    If the solve `goes_on` from that result, its columns are again those at a fixed time."""
    given = [rhs, event, function] if function else [rhs, event]
    return _filled_in(_at_event(variation, tuple(x.structure for x in given), goes_on), given)


def evaluated(graph: Graph, arguments: dict[int, Any]) -> Any:
    """On the host, for one state."""
    compute = _graph.with_constants(graph.constants)
    return _graph.evaluate(graph.structure.roots(), arguments, compute)[0]
