"""The derivatives of a right-hand side f(t, y), in the forms that the solver takes."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpukern._trace import _emit, _graph
from gpukern._trace._derivative import _entries, _sparsity
from gpukern._trace._derivative._algebra import Algebra, real_dtype
from gpukern._trace._derivative._facts import Facts, Questions
from gpukern._trace._derivative._functions import NoRule
from gpukern._trace._derivative._sparsity import Sparsity
from gpukern._trace._derivative._tangents import forward, moved_by
from gpukern._trace._emit import Model
from gpukern._trace._graph import Node, Op, Structure, in_order
from gpukern._trace._run import Untraceable

DIRECTION = -1  # the number of the argument v


class Linearisation(NamedTuple):
    """The code for J v."""

    model: Model
    # Whether `prepare` serves for one v only. If not, each component may have a v of its own.
    prepares_direction: bool


class Derivative:
    """Each Model has the parameters of the right-hand side's. It is None if it is too much code."""

    def __init__(self, structure: Structure) -> None:
        (self.root,) = structure.roots()
        self._order = in_order([self.root])
        arguments = {x.detail: x for x in self._order if x.op is Op.INPUT}
        self._time, self._state = arguments.get(_emit.TIME), arguments.get(_emit.STATE)
        self._moving = moved_by(self._state, self._order)
        self._questions = Questions(self._order, self._moving)
        self._direction = _graph.argument(DIRECTION, (self.root.size,), self.root.dtype)
        self.of_time = self._of_time()
        self.of_state = self.along_direction()

    def _of_time(self) -> Node | None:
        if self.root not in moved_by(self._time, self._order):
            return None
        assert self._time
        algebra = Algebra()
        return forward(algebra, self.root, {self._time: algebra.number(1, self._time.dtype)})

    def along_direction(self, frozen: frozenset[Node] = frozenset()) -> Node:
        """J v, less what passes through the frozen nodes."""
        state = self._state
        seeds = {state: _graph.reshape(self._direction, state.shape)} if state else {}
        return forward(Algebra(), self.root, seeds, frozen)

    def facts(self, constants: Sequence[Any]) -> Facts:
        """What the pattern takes from the values of the constants, which are by Slot."""
        return self._questions.answers(constants)

    def sparsity(self, facts: Facts) -> Sparsity:
        """By component, complex or not."""
        return _sparsity.sparsity(self._order, self._moving, facts)

    def entries(self, facts: Facts) -> dict[tuple[int, int], Node] | None:
        """By row and column of the real unknowns. None if there are too many to spell out."""
        try:
            return _entries.entries(Algebra(), self.root, self._state, facts)
        except _entries.TooLarge:
            return None

    def matrix(self, entries: Sequence[Node | None]) -> Model | None:
        """For one thread: `void jacobian(t, y, put, ...)`. An entry that is None is 0."""
        zero = _graph.constant(0, real_dtype(self.root))
        try:
            return _emit.matrix(self.root, [x or zero for x in entries])
        except Untraceable:
            return None

    def _written(
        self, result: Node, direction: Node | None, is_whole: bool
    ) -> Linearisation | None:
        try:
            model, prepares = _emit.derived(self.root, result, direction, is_whole=is_whole)
        except Untraceable:
            return None
        return Linearisation(model, prepares)

    def product(
        self, frozen: frozenset[Node] = frozenset(), *, is_whole: bool
    ) -> Linearisation | None:
        """Like a right-hand side that also takes `V v`, where v(j) is a component."""
        result = self.along_direction(frozen) if frozen else self.of_state
        return self._written(result, self._direction, is_whole)

    def time_derivative(self, *, is_whole: bool) -> Model | None:
        """Like a right-hand side. There must be an `of_time`."""
        assert self.of_time
        written = self._written(self.of_time, None, is_whole)
        return written.model if written else None


@functools.lru_cache(maxsize=32)
def derivative(structure: Structure) -> Derivative | None:
    try:
        return Derivative(structure)
    except NoRule:
        return None
