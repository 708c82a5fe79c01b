"""Running one solve, and putting together its steps, its outputs and both kinds of event."""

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
from gpukern.ode._recording import Recording
from gpukern.ode._relay import Leg
from gpukern.ode._solution import Vector
from gpukern.ode._system import Event


class Watched(NamedTuple):
    """A solve's events."""

    events: Sequence[Event]
    on_device: tuple[int, ...]  # the places of those that are compiled, in the kernel's order
    args: Sequence[Any]  # for the others
    shows_new_states: bool = True  # Where each step is kept, so is what an action gives.

    @property
    def on_host(self) -> list[int]:
        return [place for place in range(len(self.events)) if place not in self.on_device]

    @property
    def has_actions(self) -> bool:
        return any(event.action is not None for event in self.events)

    def called(self) -> CalledEvents | None:
        if not (on_host := self.on_host):
            return None
        kind = ActingEvents if self.has_actions else CalledEvents
        return kind([self.events[i] for i in on_host], self.args)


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
    occurrences = recording.occurrences.of(0)
    return _Found(places, occurrences["t"], occurrences["event"], recording.event_states.of(0))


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
        due.extend(recording.occurrences.latest(0).tolist())
        t, last = due[-1]
        if last == NEW_STATE:
            places = sorted(watched.on_device[event] for time, event in due[:-1] if time == t)
            row = recording.event_states.latest(0)[-1]
            engine.update_originals()
            row[...] = act((watched.events[place] for place in places), t, row.get(), watched.args)
            job.acted[0, : row.size] = row
            due.clear()

    return after_launch


def _with_actions(
    t: Vector, states: DeviceArray, found: _Found, job: Job, shows_new_states: bool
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
    if shows_new_states:
        t, rows = np.insert(t, steps + 1, t[steps]), np.insert(rows, steps + 1, len(t) + after)
    return t, take(both, rows, axis=0)


def follow(
    engine: Engine,
    job: Job,
    y0: DeviceArray,
    times: Vector | None,
    dense: bool,
    watched: Watched,
    progress: bool | None,
) -> Path:
    recording, on_host = Recording(engine, job, y0), watched.on_host
    called = watched.called()
    at_times = None if times is None else recording.keep_times(times)
    recording.keep_steps(states=times is None, polynomials=dense, called=called)
    if watched.on_device:
        recording.watch([watched.events[i] for i in watched.on_device])
    job.acts_on_host = watched.has_actions and not engine.solver.system.actions
    if isinstance(called, ActingEvents):
        recording.call_actions = _act_for_host_events(called, engine, job, times)
    elif job.acts_on_host:
        recording.call_actions = _act_for_device_events(watched, recording, engine, job)
    recording.run(progress, "solve_ivp")
    recording.call_actions = None  # It may refer to the recording.
    if not (called and called.stop) and recording.needs_second_try():
        del recording, at_times
        return follow(engine, job, y0, times, dense, watched, progress)

    control = engine.fetch_controls()[0]
    kinds = [_found_on_device(recording, watched.on_device)] if watched.on_device else []
    kinds += [_found_on_host(called, on_host, y0)] if called else []
    last: Any = kinds[0].states[-1] if control["status"] == Status.STOPPED_BY_EVENT else None
    if control["status"] == Status.PILED_UP:
        control["worst"] = watched.on_device[control["worst"]]
    if called and called.stop:
        last, control["t"], control["status"] = (
            called.stop.y,
            called.stop.t,
            Status.STOPPED_BY_EVENT,
        )
        if called.has_piled_up:
            control["status"], control["worst"] = Status.PILED_UP, called.stop.event
        if times is not None:
            control["outputs"] = _count_reached(times[: control["outputs"]], called.stop.t, job)

    assert recording.log
    log = recording.log.of(0)
    ends = np.concatenate([[job.t0], log["end"][log["accepted"]]])
    if watched.has_actions:
        ends[:-1] = log["t"][log["accepted"]]
    if recording.steps:
        t, states = np.append(ends[:-1], control["t"]), recording.steps.of(0)
        if last is not None and recording.last_states is None:
            states[-1] = last
        if watched.has_actions and recording.last_states is None:
            t, states = _with_actions(t, states, kinds[0], job, watched.shows_new_states)
    else:
        assert times is not None
        assert at_times is not None
        t, states = times[: control["outputs"]], at_times[0, : control["outputs"]]
    polynomials = recording.polynomials.of(0) if recording.polynomials else None
    legs = recording.relay.legs if recording.relay else []
    found = _by_event(kinds, control["t"], job)
    observed = None
    if recording.last_states is not None:
        observed, states = states, recording.last_states[: len(t)]
    return Path(control, log, ends, t, states, polynomials, legs, *found, observed=observed)
