"""Running a function down each side of its branches, and making one result of them all."""

from collections.abc import Callable
from typing import Any

from gpukern._trace._graph import Node
from gpukern._trace._knowledge import Knowledge
from gpukern._trace._merging import Likeness
from gpukern._trace._run import refuse

MAX_PATHS = 256

# The result of a path on which the function fails, but which only a NaN can take, or an argument
# that is out of its bounds.
NO_RESULT: Any = object()
_VARIES = "it does not do the same each time that it is called"


class _Fork:
    """A condition on the path of the current run. The true side is run first."""

    def __init__(self, condition: Node) -> None:
        self.condition, self.side = condition, True


class Paths:
    def __init__(self, likeness: Likeness, limit: int, outer: "Paths | None" = None) -> None:
        """`outer` are those of the caller, if these are a helper's."""
        self._likeness, self.limit = likeness, limit
        self._outer_knowledge = outer._knowledge if outer else Knowledge(likeness)
        self._knowledge: Knowledge = Knowledge(likeness, self._outer_knowledge)
        self._forks: list[_Fork] = []
        self._passed = 0  # forks, in this run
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
        if self._passed == len(self._forks):
            self.count += 1
            if self.count > self.limit:
                refuse(f"its branches make more than {self.limit} paths")
            self._forks.append(_Fork(condition))
        fork, kind_of = self._forks[self._passed], self._likeness.kind_of
        if kind_of(fork.condition) != kind_of(condition):
            refuse(_VARIES)
        self._passed += 1
        self._knowledge.learn(condition, fork.side)
        return fork.side

    def _result(self, run: Callable[[], Any]) -> Any:
        try:
            result = run()
        except Exception:
            if self._may_fail():
                return NO_RESULT
            raise
        if self._passed != len(self._forks):
            refuse(_VARIES)
        return NO_RESULT if result is None and self._may_fail() else result

    def follow(self, run: Callable[[], Any], merge: Callable[[Node, Any, Any], Any]) -> Any:
        """Calls `run` once for each path. `merge` takes a condition and its two results."""
        steps: list[Any] = []  # Results, and after each two their fork. A refusal skips the merges.
        while True:
            steps.append(self._result(run))
            while self._forks and not self._forks[-1].side:
                steps.append(self._forks.pop())
            if not self._forks:
                break
            self._forks[-1].side = False
            self._knowledge = Knowledge(self._likeness, self._outer_knowledge)
            self._passed, self.requirements = 0, []
        results: list[Any] = []
        for step in steps:
            if type(step) is _Fork:
                false, true = results.pop(), results.pop()
                step = true if true is false else merge(step.condition, true, false)
            results.append(step)
        return results[0]
