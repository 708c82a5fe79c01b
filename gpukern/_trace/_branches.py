"""Running a function down each side of its branches, and making one result of them all."""

from collections.abc import Callable, Sequence
from typing import Any

from gpukern._trace._graph import Node
from gpukern._trace._knowledge import Knowledge
from gpukern._trace._merging import Likeness
from gpukern._trace._run import refuse

MAX_PATHS = 256

# The result of a path on which the function fails, but which only a NaN can take, or an argument
# that is out of its bounds.
NO_RESULT: Any = object()
_ADVICE = "for an `if` at each site, use np.where or a helper function of numbers"
_VARIES = "it does not do the same each time that it is called"


class _Fork:
    """A condition, and the way to it. The run that finds it takes its true side."""

    def __init__(self, condition: Node, way: "tuple[Turn, ...]") -> None:
        self.condition, self.way = condition, way


Turn = tuple[_Fork, bool]


class Paths:
    def __init__(self, likeness: Likeness, limit: int, outer: "Paths | None" = None) -> None:
        """`outer` are those of the caller, if these are a helper's."""
        self._likeness, self.limit = likeness, limit
        self._outer_knowledge = outer._knowledge if outer else Knowledge(likeness)
        self._knowledge: Knowledge = Knowledge(likeness, self._outer_knowledge)
        self._forks: list[_Fork] = []
        self._way: list[Turn] = []  # of this run
        self._passed = 0  # turns of that
        self.count, self.relies_on_bounds = 1, False
        self.requirements: list[Node] = []  # of this run

    def promise(self, argument: Node, bounds: tuple[float, float]) -> None:
        self._knowledge.promise(argument, bounds)

    def _may_fail(self) -> bool:
        """Whether no real call takes the path of this run."""
        self.relies_on_bounds |= self._knowledge.is_out_of_bounds and not self._knowledge.needs_nan
        return self._knowledge.needs_nan or self._knowledge.is_out_of_bounds

    def decide(self, condition: Node) -> bool:
        answer = self._knowledge.answer(condition)
        if answer is not None:
            return answer
        if self._passed == len(self._way):
            self.count += 1
            if self.count > self.limit:
                refuse(f"its branches make more than {self.limit} paths ({_ADVICE})")
            self._forks.append(_Fork(condition, tuple(self._way)))
            self._way.append((self._forks[-1], True))
        (fork, side), kind_of = self._way[self._passed], self._likeness.kind_of
        if kind_of(fork.condition) != kind_of(condition):
            refuse(_VARIES)
        self._passed += 1
        self._knowledge.learn(condition, side)
        return side

    def _result(self, run: Callable[[], Any]) -> Any:
        try:
            result = run()
        except Exception:
            if self._may_fail():
                return NO_RESULT
            raise
        if self._passed != len(self._way):
            refuse(_VARIES)
        return NO_RESULT if result is None and self._may_fail() else result

    def follow(self, run: Callable[[], Any], merge: Callable[[Node, Any, Any], Any]) -> Any:
        """Calls `run` once for each path. `merge` takes a condition and its two results."""
        results: dict[Turn | None, Any] = {}

        def note(way: Sequence[Turn], result: Any) -> None:
            results[way[-1] if way else None] = result

        note(self._way, self._result(run))
        # The earliest forks have the most behind them, so too many paths show within a few runs.
        for fork in self._forks:  # It grows meanwhile.
            self._knowledge = Knowledge(self._likeness, self._outer_knowledge)
            self._way, self._passed, self.requirements = [*fork.way, (fork, False)], 0, []
            note(self._way, self._result(run))
        for fork in reversed(self._forks):
            true, false = results.pop((fork, True)), results.pop((fork, False))
            note(fork.way, true if true is false else merge(fork.condition, true, false))
        return results[None]
