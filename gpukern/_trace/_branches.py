"""Running a function down each side of its branches, and making one graph of the results."""

from collections.abc import Callable
from typing import Generic, TypeVar

from gpukern._trace._graph import Node
from gpukern._trace._merging import Likeness
from gpukern._trace._run import refuse

MAX_PATHS = 256

Result = TypeVar("Result")


class _Fork(Generic[Result]):
    """A condition on the path of the current run. The true side is run first."""

    def __init__(self, condition: Node) -> None:
        self.condition = condition
        self.if_true: list[Result] = []  # holds that side's result, once it is done


class Paths(Generic[Result]):
    def __init__(self, likeness: Likeness) -> None:
        self._likeness = likeness
        self._forks: list[_Fork[Result]] = []
        self._answers: dict[int, bool] = {}  # in this run, by the condition's kind
        self._count = 1

    def decide(self, condition: Node) -> bool:
        kind = self._likeness.kind_of(condition)
        if kind not in self._answers:
            place = len(self._answers)
            if place == len(self._forks):
                self._count += 1
                if self._count > MAX_PATHS:
                    refuse(f"its branches make more than {MAX_PATHS} paths")
                self._forks.append(_Fork(condition))
            elif self._likeness.kind_of(self._forks[place].condition) != kind:
                refuse("it does not do the same each time that it is called")
            self._answers[kind] = not self._forks[place].if_true
        return self._answers[kind]

    def follow(
        self, run: Callable[[], Result], merge: Callable[[Node, Result, Result], Result]
    ) -> Result:
        """Calls `run` once for each path. `merge` takes a condition and its two results."""
        while True:
            self._answers = {}
            result = run()
            if len(self._answers) != len(self._forks):
                refuse("it does not do the same each time that it is called")
            while self._forks and self._forks[-1].if_true:
                fork = self._forks.pop()
                result = merge(fork.condition, fork.if_true[0], result)
            if not self._forks:
                return result
            self._forks[-1].if_true.append(result)
