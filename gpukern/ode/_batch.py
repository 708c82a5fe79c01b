"""Members of an ensemble that one device solves together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern.ode import _system
from gpukern.ode._arguments import Each
from gpukern.ode._build import Task, build
from gpukern.ode._engine import Engine
from gpukern.ode._inputs import Norm, Start, StepOptions, needs_interpolation
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._memory import FEWER_TIMES, require_host_bytes
from gpukern.ode._methods import Method
from gpukern.ode._recording import Recording
from gpukern.ode._system import Sources


class Plan(NamedTuple):
    """What all members share, checked. It refers to no device, file or number of members, so a
    member gets the same kernel and the same bits in any batch."""

    sources: Sources
    method: Method
    norm: Norm
    options: StepOptions
    times: NDArray[np.float64]
    method_name: str
    form: str = "cuda"

    def solution(self, y: Any, records: Any) -> EnsembleSolution:
        source, method = self.sources.rhs_text, self.method_name
        return EnsembleSolution(
            self.times, y, records, form=self.form, source=source, method=method
        )


def solve_batch(
    plan: Plan, start: Start, args: Sequence[Any], members: int, progress: bool | None
) -> EnsembleSolution:
    y0 = start.y
    if start.on_host:
        require_host_bytes(members * y0.shape[-1] * plan.times.size * y0.itemsize, FEWER_TIMES)
    task = Task(
        plan.norm,
        interpolates=needs_interpolation(plan.times, plan.options.t0, plan.options.t_end),
        ensemble=True,
        per_member=tuple(isinstance(x, Each) for x in args),
    )
    with y0.device:
        solver = build(_system.problem_for(plan.sources, y0), plan.method, task)
        engine = Engine(solver, y0, args, members=members)
        recording = Recording(engine, plan.options.job(members), y0)
        states = recording.keep_times(plan.times, time_last=True)
        recording.run(progress, "solve_ensemble")
        return plan.solution(start.deliver(states), engine.controls)
