"""Actions whose Python functions are called on the host, between launches."""

import copy
import math
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern.ode._called_events import CalledEvents, Occurrence, Step, has_crossed
from gpukern.ode._departure import BLURRED, Departure, Progression, is_at_root
from gpukern.ode._inputs import refuse_mask
from gpukern.ode._sampling import Levels
from gpukern.ode._system import Event

NEW_STATE = -1  # in place of an Occurrence's event
# As in kernels/ode/stops.cuh and actions.cuh, which give the reasons.
MOST_CROWDED, CROWDED_SHARE, MOST_WAITS = 100, 2.0**-42, 4
SHORT_OF_ROOT = 2.0**-500
REVERSED, PARTLY_ACTED = -1 / 64, 0.381966

Root = tuple[float, int, int]  # its time, its event, and the side that the function crosses to


def act(events: Iterable[Event], t: float, y: NDArray[Any], args: Sequence[Any]) -> NDArray[Any]:
    """The state that these events' actions leave, one after another."""
    for action in (event.action for event in events if callable(event.action)):
        result = action(t, y.copy(), *args)
        if result is None:
            raise TypeError("an action must return the state to go on from, but returned None")
        refuse_mask("an action's result", result)
        state = np.asarray(result)
        if state.dtype.kind not in ("biufc" if y.dtype.kind == "c" else "biuf"):
            raise TypeError(f"an action returned {state.dtype}, but y0 is {y.dtype}")
        if state.shape != y.shape and state.size * y.size != 1:
            raise ValueError(f"an action returned shape {state.shape}, not {y.shape}")
        y = state.astype(y.dtype).reshape(y.shape)
    return y


def _later_states(step: Step, root: float, end: float) -> Iterator[tuple[float, NDArray[Any]]]:
    """Ever further past a root. At the step's end, only the state can go on."""
    distance = 8 * sys.float_info.epsilon * max(abs(root), abs(step.end - step.t) / 1024)
    while distance < abs(end - root):
        t = root + math.copysign(distance, end - root)
        yield t, step.state(t)
        distance *= 4
    leads = 4.0 ** np.arange(*((-11, -1) if step.is_single else (-25, -9)))
    for later in [end, *(end + leads * (step.end - step.t)).tolist()]:
        yield end, step.state(later)


class ActingEvents(CalledEvents):
    """Events on the host of which some have actions. They get one step at a time."""

    def __init__(
        self, events: Sequence[Event], args: Sequence[Any], span: tuple[float, float]
    ) -> None:
        super().__init__(events, args, span)
        self.may_stop = True
        self.acted: Occurrence | None = None  # in the last step
        self._at_root: NDArray[Any] = np.empty(0)  # the state before that
        self._scales = [0.0] * len(events)  # the largest size that each function has had
        # For each function that an action may have left at its root: its side, and the slack.
        self._near: dict[int, tuple[int, float]] = {}
        self._departures: dict[int, Departure] = {}
        self._last_action, self._crowd, self._crowding = math.nan, 0, 0

    def _follow_step(self, step: Step, end: float) -> None:
        if self.acted:
            self._resume(step)
            self._sampler.start_again()
        if not self.stop:
            super()._follow_step(step, end)

    def _ignored(self) -> Container[int]:
        return self._departures

    def _follow_interval(
        self, step: Step, start: float, end: float, levels: Levels, *, is_last: bool
    ) -> bool:
        departures = copy.deepcopy(self._departures)
        starts = [self._depart(event, step, start, end, x) for event, x in enumerate(self._levels)]
        if self.stop:
            return False
        self._levels = levels
        roots = []
        for event, ((t, before), after) in enumerate(zip(starts, self._levels, strict=True)):
            self._scales[event] = max(self._scales[event], abs(before))
            own = self._events[event]
            # A ball that is thrown from the floor does not bounce there.
            leaves = self._leaves_start(event, after, is_last=is_last)
            leaves &= not own.action or bool(own.direction and after)
            if has_crossed(before, after, own.direction, leaves):
                root = step.t if leaves else self._locate(event, step, t, before, end, after)
                roots.append((root, event, int(np.sign(after - before))))
        roots.sort(key=lambda root: root[0], reverse=end < step.t)
        acting = next((x for x in roots if self._events[x[1]].action), None)
        for root, event, _ in roots[: roots.index(acting) if acting else None]:
            if not acting or root != acting[0]:
                self._record(Occurrence(root, event, step.state(root)))
        if acting and not self.stop:
            # What was followed beyond the root will not come to pass.
            beyond = [
                x for x in departures if abs(starts[x][0] - step.t) >= abs(acting[0] - step.t)
            ]
            self._departures = {event: departures[event] for event in beyond}
            rivals = [k for k, (_, level) in enumerate(starts) if level and self._events[k].action]
            self._stop_for_action(step, end, acting, roots, rivals)
        return not acting and not self.stop

    def _past_root(
        self, step: Step, end: float, first: Root, rivals: list[int]
    ) -> tuple[float, NDArray[Any]]:
        """An action finds its function beyond 0, unless that stays there. So should the `rivals`,
        whose actions may come with it."""
        (root, event, side), waits = first, 0
        for t, y in _later_states(step, root, end):
            if side * self._level(event, t, y.copy()) > 0:
                if waits == MOST_WAITS or all(self._level(x, t, y.copy()) for x in rivals):
                    return t, y
                waits += 1
        return end, step.state(end)

    def _stop_for_action(
        self, step: Step, end: float, first: Root, roots: list[Root], rivals: list[int]
    ) -> None:
        t, y = self._past_root(step, end, first, rivals)
        at_end = self._levels
        self._levels = [self._level(event, t, y.copy()) for event in range(len(at_end))]
        if t == end:  # The state may be from a little later.
            for event, (before, after) in enumerate(zip(at_end, self._levels, strict=True)):
                if has_crossed(before, after, self._events[event].direction, may_leave=False):
                    roots.append((t, event, int(np.sign(after - before))))
        self._near = {event: (x.side, 0.0) for event, x in self._departures.items()}
        due = []
        for root, event, side in sorted(roots, key=lambda root: root[1]):
            is_waiting, beyond = (
                abs(root - step.t) >= abs(first[0] - step.t),
                side * self._levels[event],
            )
            if is_waiting and beyond >= 0:
                self._record(Occurrence(t, event, y))
                due.append(self._events[event])
            if beyond >= 0 if is_waiting else beyond <= 0:
                self._scales[event] = self._scales[event] or abs(at_end[event])
                slope = self._scales[event] / abs(step.end - step.t)
                self._near[event] = side, 8 * sys.float_info.epsilon * abs(t) * slope
        if self.stop:
            return
        self._at_root, self.acted = y, Occurrence(t, NEW_STATE, act(due, t, y, self._args))
        self.occurrences.append(self.acted)
        is_near = abs(t - self._last_action) <= CROWDED_SHARE * abs(t)
        self._last_action, self._crowd = t, self._crowd + 1 if is_near else 0
        self._crowding = first[1]

    def _resume(self, step: Step) -> None:
        """A jump through 0 is no event."""
        assert self.acted
        before, acted = self._levels, self.acted.y
        self._levels = self._levels_at(step, step.t)
        visible = 2.0**-12 if step.is_single else 2.0**-26
        earlier, self.acted, self._departures = self._departures, None, {}
        for event, (side, slack) in self._near.items():
            # Constraints may have moved it since, by the tolerances or by far more.
            after, now = self._level(event, step.t, acted.copy()), self._levels[event]
            is_near = now == after or abs(now) <= self._scales[event] / 64
            if is_near and event in earlier and after == before[event]:
                self._departures[event] = earlier[event]
            elif is_near and is_at_root(side, before[event], after, slack, self._scales[event]):
                least = 2 * abs(before[event]) + visible * self._scales[event]
                if self._events[event].action and self._has_rival(
                    event, step.t, acted, side, least
                ):
                    self._levels[event] = -side * SHORT_OF_ROOT
                else:
                    self._departures[event] = Departure(side, step.t, now, visible)
        if self._crowd > MOST_CROWDED + step.size:
            self._give_up(self._crowding, step)

    def _has_rival(
        self, event: int, t: float, acted: NDArray[Any], side: int, least: float
    ) -> bool:
        """Whether its function is at the root through a component that the actions left alone."""

        def level(share: float) -> float:
            return self._level(event, t, self._at_root + share * (acted - self._at_root))

        try:
            with np.errstate(all="ignore"):
                is_flat = level(PARTLY_ACTED) == self._level(event, t, acted.copy())
                return is_flat and side * level(REVERSED) > least
        except (ValueError, ArithmeticError, LookupError):  # These states may be beyond its domain.
            return False

    def _depart(
        self, event: int, step: Step, t: float, end: float, level: float
    ) -> tuple[float, float]:
        """The time and the level from which to look for the event's root, between t and `end`."""
        if not (departure := self._departures.get(event)):
            return t, level
        least = 4 * sys.float_info.epsilon * max(abs(step.t), abs(step.end))
        blur = BLURRED * abs(step.end - step.t) if step.is_single else 0
        while t != end:
            distance = max(3 * abs(t - departure.start), least)
            t = t + math.copysign(distance, end - t) if distance < abs(end - t) else end
            level = self._level(event, t, step.state(t))
            found = departure.follow(t, level, self._scales[event], blur)
            if found == Progression.FALLEN_THROUGH and self._events[event].action:
                self._give_up(event, step)
            if found != Progression.STAYING:
                del self._departures[event]
                return t, level
        return end, 0

    def _give_up(self, event: int, step: Step) -> None:
        self.stop, self.has_piled_up = Occurrence(step.t, event, step.state(step.t)), True
