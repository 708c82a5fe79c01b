"""Members of an ensemble that one device solves together."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray
from gpukern._core import DeviceArray
from gpukern.ode import _global_error, _occurrences, _system
from gpukern.ode._build import Task, build
from gpukern.ode._engine import Engine
from gpukern.ode._inputs import (
    Each,
    Norm,
    Start,
    StepOptions,
    breakpoints_within,
    needs_interpolation,
    row_of,
)
from gpukern.ode._job import Job
from gpukern.ode._loans import read_only
from gpukern.ode._members import ENDING, EnsembleSolution
from gpukern.ode._memory import FEWER_TIMES, require_host_bytes
from gpukern.ode._methods import Method
from gpukern.ode._observing import observe_members
from gpukern.ode._path import Watched, follow
from gpukern.ode._progress import Progress
from gpukern.ode._recording import Recording
from gpukern.ode._spans import SPAN, Spans, span_records
from gpukern.ode._system import EagerFunction, Event, Refusal, Sources

if TYPE_CHECKING:
    from gpukern.ode._mass import Mass

# For an `observe` that is called, members that are solved together keep at most so much of states.
MOST_UNOBSERVED_BYTES = 256 << 20

_SpanRecords = NDArray[Any] | None
_Adjustment = Callable[[Job], None] | None


class Plan(NamedTuple):
    """What all members share, checked. It refers to no device, file or number of members, so a
    member gets the same kernel and the same bits in any batch."""

    sources: Sources
    method: Method
    norm: Norm
    options: StepOptions
    times: NDArray[np.float64]
    method_name: str
    form: str
    function: Callable[..., Any] | None  # the right-hand side, if it must be called
    mass: "Mass | None"
    jac: Any = None  # that of the Equations, as is the next
    graph: Any = None
    observer: Callable[..., Any] | None = None  # `observe`, if it must be called
    events: tuple[Event, ...] = ()  # with only the functions that are called
    device_events: tuple[int, ...] = ()  # as in the Equations
    max_events: int = 0
    global_error: bool = False
    ends_are_times: bool = False  # Each member's only time is its own end.

    @property
    def task(self) -> Task:
        """For one member."""
        return Task(
            self.norm,
            needs_interpolation(self.times, self.options.t0, self.options.t_end),
            has_breakpoints=self.options.has_breakpoints,
            mass=self.mass.shape if self.mass else None,
            has_actions=any(event.action is not None for event in self.events),
        )

    @property
    def called_for_events(self) -> list[Callable[..., Any]]:
        return [x for event in self.events for x in (event.source, event.action) if callable(x)]

    @property
    def takes_turns(self) -> bool:
        return bool(self.function or self.called_for_events)

    @property
    def observes(self) -> bool:
        return self.observer is not None or self.sources.observer is not None

    @property
    def kept_times(self) -> int:
        """How many states of each member the solution has."""
        return min(self.times.size, 1) if self.observes else self.times.size

    def span_records(self, dtype: np.dtype[Any], spans: Spans) -> NDArray[Any]:
        return span_records(dtype, spans, self.options, None if self.ends_are_times else self.times)

    def no_arrays(self, y0: Any) -> dict[str, Any]:
        """Those of an ensemble with no members."""
        y = np.empty((0, y0.shape[-1], self.kept_times), y0.dtype)
        arrays = {"y": y, "global_error": y} if self.global_error else {"y": y}
        arrays |= {"observed": np.empty((0, 0, self.times.size))} if self.observes else {}
        if count := len(self.events):
            one = _occurrences.from_lists([np.empty(0)] * count, [y.sum(axis=2)] * count, 0)
            arrays |= {name: x[:0] for name, x in one.items()}
        return arrays

    def solution(
        self, arrays: dict[str, Any], records: Any, spans: Spans | None
    ) -> EnsembleSolution:
        t = spans[:, 1:].copy() if self.ends_are_times and spans is not None else self.times
        origin = {"form": self.form, "source": self.sources.rhs_text, "method": self.method_name}
        return EnsembleSolution(t, arrays, records, max_events=self.max_events, **origin)


class _Members(NamedTuple):
    start: Start
    args: Sequence[Any]
    number: int
    spans: Spans | None

    def part(self, first: int, stop: int) -> "_Members":
        """Its results come on the host."""
        y0, own = self.start.y, slice(first, stop)
        return _Members(
            Start(y0[own] if y0.ndim == 2 else y0, on_host=True),
            [Each(x._rows()[own]) if isinstance(x, Each) else x for x in self.args],
            stop - first,
            None if self.spans is None else self.spans[own],
        )


def _solve_one(
    plan: Plan, y0: DeviceArray, args: Sequence[Any], span: Any, refusal: Refusal | None
) -> tuple[dict[str, Any], np.void, str]:
    """As solve_ivp would. Gives its arrays as an ensemble of one, its Control, and its form."""
    options, times, first = plan.options, plan.times, 0
    if span is not None:
        times = np.array([span["t_end"]]) if plan.ends_are_times else times
        first, times = span["first_time"], times[span["first_time"] : span["time_count"]]
        ends = float(span["t0"]), float(span["t_end"])
        breakpoints = breakpoints_within(options.breakpoints, *ends)
        options = options._replace(t0=ends[0], t_end=ends[1], breakpoints=breakpoints)
    given = args[plan.sources.first_argument :]
    eager = EagerFunction(plan.function, given, True, refusal) if plan.function else None

    def new_engine(sources: Sources, method: Method, task: Task) -> Engine:
        solver = build(_system.problem_for(sources, y0), method, task)
        return Engine(solver, y0, args, eager, mass=plan.mass, jac=plan.jac, graph=plan.graph)

    def at_all_times(rows: NDArray[Any]) -> NDArray[Any]:
        whole = np.full((1, rows.shape[1], plan.times.size), np.nan, rows.dtype)
        whole[0, :, first : first + len(rows)] = rows.T
        return whole

    def spread_out(states: DeviceArray) -> NDArray[Any]:
        if not plan.observes:
            return at_all_times(states.get())
        is_reached = len(path.t) == len(times) > 0
        last = states[-1].get() if is_reached else np.full(y0.size, np.nan, y0.dtype)
        return last[None, :, None][:, :, : plan.kept_times]

    seen = given if eager else list(map(read_only, given))
    watched = Watched(plan.events, plan.device_events, seen, plan.observer)
    task = plan.task._replace(
        dense=watched.needs_polynomials,
        has_breakpoints=options.has_breakpoints,
        global_error=plan.global_error,
    )
    engine = new_engine(plan.sources, plan.method, task)
    path = follow(engine, options.job(), y0, times, False, watched, False)
    arrays = {"y": spread_out(path.states)}
    if path.observed is not None:
        arrays["observed"] = at_all_times(path.observed.get())
    if plan.events:
        states = [x.get() for x in path.y_events]
        arrays |= _occurrences.from_lists(path.t_events, states, plan.max_events)
    if plan.global_error:
        plain = functools.partial(new_engine, plan.sources._replace(events=(), observer=None))
        error = _global_error.of_path(path, options.job(), y0, plan.method, task, plain, False)
        arrays["global_error"] = spread_out(error)
    return arrays, path.control, eager.form if eager else plan.form


def _solve_in_turn(
    plan: Plan, members: _Members, progress: bool | None, refusal: Refusal | None
) -> EnsembleSolution:
    """Each member has its own times, so a function that is called serves one at a time."""
    start, args, count, spans = members
    rows = {k: x._rows() for k, x in enumerate(args) if isinstance(x, Each)}
    own_spans = None if spans is None else plan.span_records(SPAN, spans)
    parts, controls = [], []
    with Progress(progress, "solve_ensemble") as bar:
        for member in range(count):
            own = [row_of(rows[k], member) if k in rows else x for k, x in enumerate(args)]
            y0 = start.y[member] if start.y.ndim == 2 else start.y
            span = None if own_spans is None else own_spans[member]
            arrays, control, form = _solve_one(plan, y0, own, span, None if member else refusal)
            parts.append(arrays)
            controls.append(control)
            plan = plan._replace(form=form)
            bar.update((member + 1) / count)
    whole = _occurrences.joined(parts) if parts else plan.no_arrays(start.y)
    placed = {name: x if start.on_host else asarray(x) for name, x in whole.items()}
    return plan.solution(placed, np.array(controls) if controls else np.empty(0, ENDING), spans)


def _observed_later(
    plan: Plan,
    members: _Members,
    arrays: dict[str, DeviceArray],
    reached: NDArray[Any],
    spans: NDArray[Any] | None,
) -> dict[str, DeviceArray]:
    """Of the `arrays` with all times, only each member's last is kept."""
    assert plan.observer
    count, own = members.number, members.args[plan.sources.first_argument :]
    times = spans["t_end"][:, None] if spans is not None and plan.ends_are_times else plan.times
    firsts = np.zeros(count, int) if spans is None else spans["first_time"]
    rows = list(map(slice, firsts.tolist(), reached.tolist()))
    start = plan.options.t0, members.start.y
    observed = observe_members(plan.observer, times, arrays["y"], rows, own, start)
    if spans is None or not plan.times.size:
        kept = {name: x[:, :, -1:].copy() for name, x in arrays.items()}
    else:
        last = np.maximum(spans["time_count"] - 1, 0)[:, None, None]
        kept = {name: asarray(np.take_along_axis(x.get(), last, 2)) for name, x in arrays.items()}
    return kept | {"observed": observed}


def _solve_together(plan: Plan, members: _Members, progress: bool | None) -> EnsembleSolution:
    start, args, count, spans = members
    y0 = start.y.copy() if plan.global_error else start.y  # The user's code may write to y0.
    task = plan.task._replace(
        ensemble=True,
        per_member=tuple(isinstance(x, Each) for x in args),
        has_spans=spans is not None or plan.global_error,
        goes_forward=spans is None and plan.options.t0 <= plan.options.t_end,
        has_scalar_tolerances=plan.options.has_scalar_tolerances,
    )

    def solve(own: _SpanRecords, adjust: _Adjustment, has_events: bool) -> tuple[Job, Engine]:
        sources = plan.sources if has_events else plan.sources._replace(events=())
        solver = build(_system.problem_for(sources, y0), plan.method, task)
        engine = Engine(
            solver, y0, args, members=count, mass=plan.mass, jac=plan.jac, graph=plan.graph
        )
        job = plan.options.job(count)
        recording = Recording(engine, job, y0)
        states = recording.keep_times(plan.times, time_last=True)
        if own is not None:
            for outputs in (states, recording.last_states):
                if outputs is not None:
                    outputs.fill(np.nan)
            job.spans, job.times = asarray(own), None if plan.ends_are_times else job.times
        if sources.events:
            recording.watch_members([plan.events[i] for i in plan.device_events], plan.max_events)
        if adjust:
            adjust(job)
        recording.run(progress, "global error" if adjust else "solve_ensemble")
        if recording.needs_second_try():
            recording.run(progress, "second try")
        return job, engine

    own = None
    if task.has_spans:
        shared = np.broadcast_to([plan.options.t0, plan.options.t_end], (count, 2))
        dtype = build(_system.problem_for(plan.sources, y0), plan.method, task).records["span"]
        own = plan.span_records(dtype, shared if spans is None else spans)
    job, engine = solve(own, None, True)
    assert job.out is not None
    arrays = {"y": job.out}
    if plan.global_error:
        assert own is not None
        error = _global_error.of_members(job.out, engine.controls.get(), own, plan.method, solve)
        arrays["global_error"] = error
    if plan.observer:
        arrays = _observed_later(plan, members, arrays, engine.controls["outputs"].get(), own)
    elif job.observed is not None:
        arrays = {name: x[:, :, None][:, :, : plan.kept_times] for name, x in arrays.items()}
        arrays["observed"] = job.observed
    if start.on_host and plan.observes:
        require_host_bytes(arrays["observed"].nbytes, FEWER_TIMES)
    arrays = {name: start.deliver(x) for name, x in arrays.items()}
    if plan.events:
        arrays |= _occurrences.from_job(job, start, plan.device_events)
    return plan.solution(arrays, engine.controls, spans)


def _solve_in_groups(
    plan: Plan, members: _Members, most: int, progress: bool | None
) -> EnsembleSolution:
    parts = []
    with Progress(progress, "solve_ensemble") as bar:
        for first in range(0, members.number, most):
            stop = min(first + most, members.number)
            parts.append(_solve_together(plan, members.part(first, stop), False))
            bar.update(stop / members.number)
    whole = _occurrences.joined([part._arrays() for part in parts])
    placed = {name: x if members.start.on_host else asarray(x) for name, x in whole.items()}
    return plan.solution(placed, np.concatenate([x._endings() for x in parts]), members.spans)


def solve_batch(
    plan: Plan,
    start: Start,
    args: Sequence[Any],
    count: int,
    progress: bool | None,
    refusal: Refusal | None = None,
    spans: Spans | None = None,
) -> EnsembleSolution:
    y0, members = start.y, _Members(start, args, count, spans)
    if start.on_host or plan.takes_turns:
        size = count * y0.shape[-1] * plan.kept_times * y0.itemsize
        require_host_bytes(size * (2 if plan.global_error else 1), FEWER_TIMES)
    fitting = MOST_UNOBSERVED_BYTES // max(y0.shape[-1] * plan.times.size * y0.itemsize, 1)
    with y0.device:
        if plan.takes_turns or (plan.observer and not fitting):
            return _solve_in_turn(plan, members, progress, refusal)
        if plan.observer and fitting < count:
            return _solve_in_groups(plan, members, fitting, progress)
        return _solve_together(plan, members, progress)
