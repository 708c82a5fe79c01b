"""Running one solve, and putting together its steps, its outputs and both kinds of event."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray, take
from gpukern._core import DeviceArray
from gpukern.ode._called_events import CalledEvents
from gpukern.ode._engine import Engine
from gpukern.ode._job import Job, Status
from gpukern.ode._recording import Recording
from gpukern.ode._relay import Leg
from gpukern.ode._solution import Vector
from gpukern.ode._system import Event


class Watched(NamedTuple):
    """A solve's events."""

    events: Sequence[Event]
    on_device: tuple[int, ...]  # the places of those that are compiled, in the kernel's order
    args: Sequence[Any]  # for the others

    @property
    def on_host(self) -> list[int]:
        return [place for place in range(len(self.events)) if place not in self.on_device]


class Path(NamedTuple):
    """One solve, with its vectors still on the device."""

    control: np.void
    log: NDArray[Any]
    ends: Vector  # the start, and the end of each step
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
    called = CalledEvents([watched.events[i] for i in on_host], watched.args) if on_host else None
    at_times = None if times is None else recording.keep_times(times)
    recording.keep_steps(states=times is None, polynomials=dense, called=called)
    if watched.on_device:
        recording.watch([watched.events[i] for i in watched.on_device])
    recording.run(progress, "solve_ivp")
    if not (called and called.stop) and recording.needs_second_try():
        del recording, at_times
        return follow(engine, job, y0, times, dense, watched, progress)

    control = engine.fetch_controls()[0]
    if control["status"] == Status.BAD_STATE:
        raise ValueError(f"y0 must be finite, but component {control['worst']} is not")
    kinds = [_found_on_device(recording, watched.on_device)] if watched.on_device else []
    kinds += [_found_on_host(called, on_host, y0)] if called else []
    stopper = kinds[0] if control["status"] == Status.STOPPED_BY_EVENT else None
    if called and called.stop:
        stopper, control["t"], control["status"] = kinds[-1], called.stop.t, Status.STOPPED_BY_EVENT
        if times is not None:
            control["outputs"] = _count_reached(times[: control["outputs"]], called.stop.t, job)

    assert recording.log
    log = recording.log.of(0)
    ends = np.concatenate([[job.t0], log["end"][log["accepted"]]])
    if recording.steps:
        t, states = np.append(ends[:-1], control["t"]), recording.steps.of(0)
        if stopper and recording.last_states is None:
            states[-1] = stopper.states[-1]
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
