"""Members of an ensemble that one device solves together."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._core import DeviceArray, empty
from gpukern.ode import _system
from gpukern.ode._build import Task, build
from gpukern.ode._engine import Engine
from gpukern.ode._inputs import Each, Norm, Start, StepOptions, needs_interpolation
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._memory import FEWER_TIMES, allocate_output, require_host_bytes
from gpukern.ode._methods import Method
from gpukern.ode._observing import observe_members
from gpukern.ode._progress import Progress
from gpukern.ode._recording import Recording
from gpukern.ode._system import EagerFunction, Refusal, Sources

if TYPE_CHECKING:
    from gpukern.ode._mass import Mass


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

    @property
    def task(self) -> Task:
        """For one member."""
        return Task(
            self.norm,
            needs_interpolation(self.times, self.options.t0, self.options.t_end),
            has_breakpoints=self.options.has_breakpoints,
            mass=self.mass.shape if self.mass else None,
        )

    @property
    def kept_times(self) -> int:
        """How many states of each member the solution has."""
        observes = self.observer is not None or self.sources.observer is not None
        return min(self.times.size, 1) if observes else self.times.size

    def solution(self, y: Any, records: Any, observed: Any = None) -> EnsembleSolution:
        source, method = self.sources.rhs_text, self.method_name
        return EnsembleSolution(
            self.times, y, records, form=self.form, source=source, method=method, observed=observed
        )


def _delivered(
    plan: Plan,
    start: Start,
    args: Sequence[Any],
    outputs: DeviceArray,
    last_states: DeviceArray | None,
    controls: Any,
) -> EnsembleSolution:
    """With `last_states`, the outputs are those of `observe`."""
    if plan.observer:
        reached, first = np.asarray(controls["outputs"]).tolist(), (plan.options.t0, start.y)
        own = args[plan.sources.first_argument :]
        y = outputs[:, :, -1:].copy()
        outputs = observe_members(plan.observer, plan.times, outputs, reached, own, first)
    elif last_states is not None:
        y = last_states[:, :, None][:, :, : plan.kept_times]
    else:
        return plan.solution(start.deliver(outputs), controls)
    if start.on_host:
        require_host_bytes(outputs.nbytes, FEWER_TIMES)
    return plan.solution(start.deliver(y), controls, start.deliver(outputs))


def _solve_in_turn(
    plan: Plan,
    start: Start,
    args: Sequence[Any],
    members: int,
    progress: bool | None,
    refusal: Refusal | None,
) -> EnsembleSolution:
    """Each member has its own times, so a function that is called serves one at a time."""
    assert plan.function
    y0, rows = start.y, {k: x._rows() for k, x in enumerate(args) if isinstance(x, Each)}
    solver = build(_system.problem_for(plan.sources, y0), plan.method, plan.task)
    observed = solver.system.observed
    size = observed.length if observed else y0.shape[-1]
    states = allocate_output((members, size, plan.times.size), observed or y0, FEWER_TIMES)
    last_states = empty((members, y0.shape[-1]), y0.dtype) if observed else None
    controls = np.empty(members, solver.records["control"])
    with Progress(progress, "solve_ensemble") as bar:
        for member in range(members):
            own = [rows[k][member] if k in rows else x for k, x in enumerate(args)]
            eager = EagerFunction(plan.function, own, True, None if member else refusal)
            y = y0[member] if y0.ndim == 2 else y0
            engine = Engine(solver, y, own, eager, mass=plan.mass, jac=plan.jac)
            recording = Recording(engine, plan.options.job(), y)
            outputs = recording.keep_times(plan.times, time_last=True)
            outputs.fill(np.nan)
            recording.run(False, "member")
            if recording.needs_second_try():
                outputs.fill(np.nan)
                recording.run(False, "member")
            states[member], controls[member] = outputs[0], engine.fetch_controls()[0]
            if last_states is not None and recording.last_states is not None:
                is_reached = controls[member]["outputs"] == plan.times.size
                last_states[member] = recording.last_states[0] if is_reached else np.nan
            plan = plan._replace(form=eager.form)
            bar.update((member + 1) / members)
    return _delivered(plan, start, args, states, last_states, controls)


def solve_batch(
    plan: Plan,
    start: Start,
    args: Sequence[Any],
    members: int,
    progress: bool | None,
    refusal: Refusal | None = None,
) -> EnsembleSolution:
    y0 = start.y
    if start.on_host:
        require_host_bytes(members * y0.shape[-1] * plan.kept_times * y0.itemsize, FEWER_TIMES)
    with y0.device:
        if plan.function:
            return _solve_in_turn(plan, start, args, members, progress, refusal)
        task = plan.task._replace(
            ensemble=True, per_member=tuple(isinstance(x, Each) for x in args)
        )
        solver = build(_system.problem_for(plan.sources, y0), plan.method, task)
        engine = Engine(
            solver, y0, args, members=members, mass=plan.mass, jac=plan.jac, graph=plan.graph
        )
        recording = Recording(engine, plan.options.job(members), y0)
        states = recording.keep_times(plan.times, time_last=True)
        recording.run(progress, "solve_ensemble")
        if recording.needs_second_try():
            recording.run(progress, "second try")
        return _delivered(plan, start, args, states, recording.last_states, engine.controls)
