"""Running one solve, and putting together its steps, its outputs and both kinds of event."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray, take
from gpukern._core import DeviceArray
from gpukern.ode._called_actions import NEW_STATE, ActingEvents, act
from gpukern.ode._called_events import CalledEvents
from gpukern.ode._engine import Engine
from gpukern.ode._job import Job, Status
from gpukern.ode._memory import EVERY_STEP, allocate_output
from gpukern.ode._observing import CalledObserver
from gpukern.ode._recording import Recording, StepReader
from gpukern.ode._relay import Leg
from gpukern.ode._solution import Vector
from gpukern.ode._system import Event


class Watched(NamedTuple):
    """A solve's events, and its `observe` if that is called."""

    events: Sequence[Event]
    on_device: tuple[int, ...]  # the places of those that are compiled, in the kernel's order
    args: Sequence[Any]  # for the others
    observe: Callable[..., Any] | None = None

    @property
    def on_host(self) -> list[int]:
        return [place for place in range(len(self.events)) if place not in self.on_device]

    @property
    def has_actions(self) -> bool:
        return any(event.action is not None for event in self.events)

    @property
    def needs_polynomials(self) -> bool:
        """What is called on the host takes its states from those."""
        return bool(self.on_host) or self.observe is not None

    def called(self, job: Job) -> CalledEvents | None:
        if not (on_host := self.on_host):
            return None
        kind = ActingEvents if self.has_actions else CalledEvents
        return kind([self.events[i] for i in on_host], self.args, (job.t0, job.t_end))


class Path(NamedTuple):
    """One solve, with its vectors still on the device."""

    control: np.void
    log: NDArray[Any]
    ends: Vector  # the start, and the end of each step, which an action may bring forward
    t: Vector
    states: DeviceArray  # a row for each of t, or with `observe` for the last
    polynomials: DeviceArray | None
    legs: list[Leg]  # of "auto"
    t_events: list[Vector]
    y_events: list[DeviceArray]
    observed: DeviceArray | None = None  # a row for each of t


class _Found(NamedTuple):
    """Occurrences of the events at some places, in the order of their times."""

    places: Sequence[int]
    t: Vector
    events: NDArray[np.integer[Any]]  # which of `places` each is
    states: DeviceArray


def _count_reached(times: Vector, stop: float, job: Job) -> int:
    return int(np.count_nonzero(times >= stop if job.t_end < job.t0 else times <= stop))


def _found_on_device(recording: Recording, places: Sequence[int]) -> _Found:
    assert recording.occurrences
    assert recording.event_states
    occurrences = recording.occurrences.whole()
    return _Found(places, occurrences["t"], occurrences["event"], recording.event_states.whole())


def _found_on_host(called: CalledEvents, places: Sequence[int], y0: DeviceArray) -> _Found:
    found = called.occurrences
    states = np.array([x.y for x in found], y0.dtype).reshape(-1, y0.size)
    times, events = np.array([x.t for x in found], float), np.array([x.event for x in found], int)
    return _Found(places, times, events, asarray(states))


def _by_event(
    kinds: Sequence[_Found], stop: float, job: Job
) -> tuple[list[Vector], list[DeviceArray]]:
    """The device may have found some beyond where an event on the host stopped the solve."""
    results = {}
    for found in kinds:
        events = found.events[: _count_reached(found.t, stop, job)]
        for event, place in enumerate(found.places):
            rows = np.flatnonzero(events == event)
            results[place] = found.t[rows], take(found.states, rows, axis=0)
    ordered = [results[place] for place in sorted(results)]
    return [times for times, _ in ordered], [states for _, states in ordered]


def _follow_events(called: CalledEvents, engine: Engine) -> StepReader:
    def after_launch(steps: NDArray[Any], polynomials: DeviceArray) -> None:
        called.follow(steps, polynomials, float(engine.fetch_controls()["t"][0]))
        if called.stop:
            engine.unfinished = 0

    return after_launch


def _follow_outputs(
    observer: CalledObserver,
    called: CalledEvents | None,
    engine: Engine,
    job: Job,
    times: Vector | None,
) -> StepReader:
    sign = -1 if job.t_end < job.t0 else 1

    def after_launch(steps: NDArray[Any], polynomials: DeviceArray) -> None:
        control = engine.fetch_controls()[0]
        stop = called.stop if called else None
        # An event may have cut a step short.
        ends = np.append(steps["t"][1:], stop.t if stop else control["t"])
        if times is None:
            due, rows = ends, np.arange(len(steps))
            if not observer.count:
                due, rows = np.append(job.t0, due), np.append(0, rows)
        else:
            due = times[observer.count : control["outputs"]]
            due = due[: _count_reached(due, stop.t, job)] if stop else due
            rows = np.searchsorted(sign * ends[:-1], sign * due)
        observer.take_within(due, rows, steps, polynomials)

    return after_launch


def _act_for_host_events(
    called: ActingEvents, engine: Engine, job: Job, times: Vector | None
) -> Callable[[], None]:
    """The kernel has taken the whole step, and perhaps finished. It is put back to the action."""
    done: set[float] = set()

    def after_launch() -> None:
        if not called.acted or called.acted.t in done:
            return
        t, _, y = called.acted
        done.clear()
        done.add(t)
        assert job.acted is not None
        job.acted[0, : y.size] = y
        control = engine.fetch_controls()[0]
        rows = 0 if times is None else _count_reached(times[: control["outputs"]], t, job)
        status = control["status"]
        if status == Status.FINISHED and t != job.t_end:
            status, engine.unfinished = Status.RUNNING, 1
        engine.amend_control(t=t, status=status, outputs=rows, written=rows, has_acted=True)

    return after_launch


def _act_for_device_events(
    watched: Watched, recording: Recording, engine: Engine, job: Job
) -> Callable[[], None]:
    """The kernel has ended its launch where it would have acted, and has kept the same state."""
    due: list[tuple[float, int]] = []

    def after_launch() -> None:
        assert recording.occurrences
        assert recording.event_states
        assert job.scans is not None
        assert job.acted is not None
        if not job.scans.get()["recorded"][0]:
            return
        due.extend(recording.occurrences.pieces[-1].tolist())
        t, last = due[-1]
        if last == NEW_STATE:
            places = sorted(watched.on_device[event] for time, event in due[:-1] if time == t)
            row = recording.event_states.pieces[-1][-1]
            engine.update_originals()
            row[...] = act((watched.events[place] for place in places), t, row.get(), watched.args)
            job.acted[0, : row.size] = row
            due.clear()

    return after_launch


def _with_actions(
    t: Vector, states: DeviceArray, found: _Found, job: Job
) -> tuple[Vector, DeviceArray]:
    """A step that an action has ended gets the state before that, and a row for the one after."""
    after = np.flatnonzero(found.events == NEW_STATE)
    if not after.size:
        return t, states
    sign = -1 if job.t_end < job.t0 else 1
    steps = np.searchsorted(sign * t, sign * found.t[after])
    rows = np.arange(len(t))
    rows[steps] = len(t) + after - 1
    both = allocate_output((len(t) + len(found.t), states.shape[1]), states, EVERY_STEP)
    both[: len(t)], both[len(t) :] = states, found.states
    t, rows = np.insert(t, steps + 1, t[steps]), np.insert(rows, steps + 1, len(t) + after)
    return t, take(both, rows, axis=0)


def _stop_on_host(control: np.void, called: CalledEvents, times: Vector | None, job: Job) -> None:
    """The kernel knows nothing of that."""
    assert called.stop
    control["t"], control["status"] = called.stop.t, Status.STOPPED_BY_EVENT
    if called.has_piled_up:
        control["status"], control["worst"] = Status.PILED_UP, called.stop.event
    if times is not None:
        control["outputs"] = _count_reached(times[: control["outputs"]], called.stop.t, job)


class _Follower:
    """One try at a solve."""

    def __init__(
        self,
        engine: Engine,
        job: Job,
        y0: DeviceArray,
        times: Vector | None,
        dense: bool,
        watched: Watched,
    ) -> None:
        self._engine, self._job, self._y0 = engine, job, y0
        self._times, self._watched = times, watched
        self._recording = recording = Recording(engine, job, y0)
        self._called = called = watched.called(job)
        self._observer, self._outputs = None, None
        if watched.observe:
            self._observer = CalledObserver(watched.observe, watched.args)
            recording.call_observer = _follow_outputs(self._observer, called, engine, job, times)
            self._outputs = recording.keep_no_states(times)
        elif times is not None:
            self._outputs = recording.keep_times(times)[0]
        if called:
            recording.call_events = _follow_events(called, engine)
            job.may_end_early |= called.may_stop
        # Further steps might fail beyond an event, or overwrite what the host is to read.
        overwrites = watched.needs_polynomials and engine.solver.system.survey.has_stores
        recording.keep_steps(
            states=self._outputs is None,
            polynomials=dense,
            one_at_a_time=overwrites or bool(called and called.may_stop),
        )
        if watched.on_device:
            recording.watch([watched.events[i] for i in watched.on_device])
        job.acts_on_host = watched.has_actions and not engine.solver.system.actions
        if isinstance(called, ActingEvents):
            recording.call_actions = _act_for_host_events(called, engine, job, times)
        elif job.acts_on_host:
            recording.call_actions = _act_for_device_events(watched, recording, engine, job)

    def run(self, progress: bool | None) -> Path | None:
        """Gives None if the engine is set for a second try."""
        recording, called, watched, job = self._recording, self._called, self._watched, self._job
        recording.run(progress, "solve_ivp")
        recording.call_actions = None  # It may refer to the recording.
        if not (called and called.stop) and recording.needs_second_try():
            return None

        control = self._engine.fetch_controls()[0]
        kinds = [_found_on_device(recording, watched.on_device)] if watched.on_device else []
        kinds += [_found_on_host(called, watched.on_host, self._y0)] if called else []
        last: Any = kinds[0].states[-1] if control["status"] == Status.STOPPED_BY_EVENT else None
        if control["status"] == Status.PILED_UP:
            control["worst"] = watched.on_device[control["worst"]]
        if called and called.stop:
            last = called.stop.y
            _stop_on_host(control, called, self._times, job)

        assert recording.log
        log = recording.log.whole()
        ends = np.concatenate([[job.t0], log["end"][log["accepted"]]])
        if watched.has_actions:
            ends[:-1] = log["t"][log["accepted"]]
        if self._times is None:
            t = np.append(ends[:-1], control["t"])
        else:
            t = self._times[: control["outputs"]]
        if self._observer:
            states, observed = self._observed_on_host(self._observer, t)
        elif recording.last_states is not None:
            states, observed = recording.last_states[: len(t)], self._rows(len(t))
        else:
            states, observed = self._rows(len(t)), None
            if recording.steps and last is not None:
                states[-1] = last
            if recording.steps and watched.has_actions:
                t, states = _with_actions(t, states, kinds[0], job)
        polynomials = recording.polynomials.whole() if recording.polynomials else None
        legs = recording.relay.legs if recording.relay else []
        found = _by_event(kinds, control["t"], job)
        return Path(control, log, ends, t, states, polynomials, legs, *found, observed=observed)

    def _rows(self, count: int) -> DeviceArray:
        """What the kernel has written for each output."""
        if self._outputs is not None:
            return self._outputs[:count]
        assert self._recording.steps
        rows: DeviceArray = self._recording.steps.whole()
        return rows

    def _observed_on_host(
        self, observer: CalledObserver, t: Vector
    ) -> tuple[DeviceArray, DeviceArray]:
        assert self._outputs is not None
        if not observer.count and len(t):  # No step was taken.
            observer.take(t, itertools.repeat(self._outputs.get()))
        last = self._outputs if observer.last is None else asarray(observer.last)
        return last.reshape(1, -1)[: len(t)], asarray(observer.values(self._job.t0, self._y0))


def follow(
    engine: Engine,
    job: Job,
    y0: DeviceArray,
    times: Vector | None,
    dense: bool,
    watched: Watched,
    progress: bool | None,
) -> Path:
    while not (path := _Follower(engine, job, y0, times, dense, watched).run(progress)):
        continue
    return path
