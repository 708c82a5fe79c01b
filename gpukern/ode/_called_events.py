"""Events whose Python functions are called on the host, after the steps that they look at."""

import functools
import math
import sys
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._core import DeviceArray
from gpukern.ode._inputs import refuse_mask
from gpukern.ode._sampling import Levels, Sampler
from gpukern.ode._system import Event

# Beyond this, a step's polynomial is only downloaded if it is sampled inside.
MOST_BYTES_AT_ONCE = 1 << 18
MOST_TURNS = 200


class Occurrence(NamedTuple):
    t: float
    event: int
    y: NDArray[Any]


class Step:
    """`terms` are its start and the coefficients of x, x(1 - x), x^2(1 - x) and so on."""

    def __init__(self, t: float, end: float, terms: DeviceArray | NDArray[Any]) -> None:
        self.t, self.end, self._terms = t, end, terms
        self.size, self.is_single = terms.shape[-1], np.finfo(terms.dtype).bits == 32

    def state(self, time: float) -> NDArray[Any]:
        if time == self.end:
            start, change = np.asarray(self._terms[:2])
            return np.asarray(start + change)
        self._terms = terms = np.asarray(self._terms)
        x = (time - self.t) / (self.end - self.t)
        factors = np.cumprod([1 - x if power % 2 else x for power in range(len(terms) - 1)])
        return np.asarray(terms[0] + factors @ terms[1:], terms.dtype)


def _root(
    function: Callable[[float], float], a: float, at_a: float, b: float, at_b: float
) -> float:
    """Regula falsi in the Illinois form, with a bisection every third turn so that it ends."""
    if at_a == 0:
        return a
    tolerance = 4 * sys.float_info.epsilon * max(abs(a), abs(b))
    for turn in range(MOST_TURNS):
        if at_b == 0 or abs(b - a) <= tolerance:
            break
        t = b - (b - a) * (at_b / (at_b - at_a)) if at_b != at_a else math.nan
        if turn % 3 == 2 or not min(a, b) < t < max(a, b):
            t = a + (b - a) / 2
        value = function(t)
        if (value < 0) == (at_b < 0):
            at_a /= 2
        else:
            a, at_a = b, at_b
        b, at_b = t, value
    return b


def _real_level(result: Any) -> float:
    if isinstance(result, float):
        return float(result)
    refuse_mask("an event's result", result)
    level = np.asarray(result)
    if level.dtype.kind not in "biuf" or level.size != 1:
        given = f"{level.dtype} of shape {level.shape}" if level.ndim else type(result).__name__
        raise TypeError(f"an event must return a real number that passes through 0, not {given}")
    return float(level.item())


def has_crossed(before: float, after: float, direction: float, may_leave: bool) -> bool:
    """A root counts in the interval that reaches it, and one at the start if it `may_leave`."""
    leaves_start = may_leave and before == 0
    rises = (before < 0 or leaves_start) and after >= 0
    falls = (before > 0 or leaves_start) and after <= 0
    return (rises and direction >= 0) or (falls and direction <= 0)


class CalledEvents:
    """Follows them along one solve. `occurrences` are in the order of their times."""

    def __init__(
        self, events: Sequence[Event], args: Sequence[Any], span: tuple[float, float]
    ) -> None:
        self._events, self._args = events, args
        self._sampler = Sampler(len(events), *span)
        self._left = [int(event.terminal) for event in events]  # until it ends the solve
        self._levels: Levels = []  # at the last sample
        self._may_leave: list[bool] = []  # a root at the start of the solve
        self.may_stop = any(self._left)
        self.occurrences: list[Occurrence] = []
        self.stop: Occurrence | None = None
        self.has_piled_up = False  # and that is why it stops

    def follow(self, steps: NDArray[Any], polynomials: DeviceArray, reached: float) -> None:
        """`steps` are lines of the log. The last ends at `reached`, or another event stops it."""
        terms = polynomials.get() if polynomials.nbytes <= MOST_BYTES_AT_ONCE else polynomials
        starts, ends = steps["t"].tolist(), steps["end"].tolist()
        for row, stop in enumerate([*ends[:-1], reached]):
            if not self.stop:
                self._follow_step(Step(starts[row], ends[row], terms[row]), stop)

    def _level(self, event: int, t: float, y: NDArray[Any]) -> float:
        function = self._events[event].source
        assert callable(function)
        return _real_level(function(t, y, *self._args))

    def _levels_at(self, step: Step, t: float) -> Levels:
        y = step.state(t)
        return [self._level(event, t, y.copy()) for event in range(len(self._events))]

    def _sample(self, step: Step, end: float, t: float) -> Levels:
        """Between two steps' ends, the interpolant may stray beyond a function's domain."""
        if t == end:
            return self._levels_at(step, t)
        y, levels = step.state(t), []
        for event in range(len(self._events)):
            try:
                with np.errstate(all="ignore"):
                    levels.append(self._level(event, t, y.copy()))
            except (ValueError, ArithmeticError):
                levels.append(math.nan)
        return levels

    def _follow_step(self, step: Step, end: float) -> None:
        is_first, t = not self._levels, step.t
        self._levels = self._levels or self._levels_at(step, t)
        self._may_leave = [is_first and level == 0 for level in self._levels]
        levels_at = functools.partial(self._sample, step, end)
        while True:
            later, levels = self._sampler.next_sample(
                (step.t, end), t, self._levels, levels_at, self._ignored()
            )
            goes_on = self._follow_interval(step, t, later, levels, is_last=later == end)
            if not goes_on or later == end:
                return
            t = later

    def _ignored(self) -> Container[int]:
        """The events whose bends call for no closer samples."""
        return ()

    def _leaves_start(self, event: int, level: float, *, is_last: bool) -> bool:
        """A root at the very start counts once the function or the first step has moved on."""
        leaves = self._may_leave[event] and (level != 0 or is_last)
        self._may_leave[event] &= not leaves
        return leaves

    def _follow_interval(
        self, step: Step, start: float, end: float, levels: Levels, *, is_last: bool
    ) -> bool:
        """Gives whether the step goes on."""
        earlier, self._levels = self._levels, levels
        roots = []
        for event, (before, after) in enumerate(zip(earlier, levels, strict=True)):
            leaves = self._leaves_start(event, after, is_last=is_last)
            if has_crossed(before, after, self._events[event].direction, leaves):
                root = step.t if leaves else self._locate(event, step, start, before, end, after)
                roots.append((root, event))
        for t, event in sorted(roots, key=lambda root: root[0], reverse=end < start):
            self._record(Occurrence(t, event, step.state(t)))
        return not self.stop

    def _locate(
        self, event: int, step: Step, start: float, before: float, end: float, after: float
    ) -> float:
        return _root(lambda t: self._level(event, t, step.state(t)), start, before, end, after)

    def _record(self, occurrence: Occurrence) -> None:
        """After a terminal event, only others at the same time count."""
        if self.stop and occurrence.t != self.stop.t:
            return
        self.occurrences.append(occurrence)
        self._left[occurrence.event] -= 1
        if self._left[occurrence.event] == 0:
            self.stop = occurrence
