"""Members of an ensemble that one device solves together."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern import _core
from gpukern._array._creation import asarray
from gpukern.ode import _engine, _inputs, _solver, _system
from gpukern.ode._engine import Engine
from gpukern.ode._inputs import Start
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._methods import find_method
from gpukern.ode._progress import Progress
from gpukern.ode._system import Each, Sources
from gpukern.ode._tableau import Tableau
from gpukern.ode._trajectory import FEWER_TIMES, require_host_memory


class Plan(NamedTuple):
    """What all members share, checked. It refers to no device, file or number of members, so a
    member gets the same kernel and the same bits in any batch."""

    sources: Sources
    method: str | Tableau
    max_norm: bool
    options: dict[str, Any]  # see step_options
    times: NDArray[np.float64]


def solve_batch(
    plan: Plan, start: Start, args: Sequence[Any], members: int, progress: bool | None
) -> EnsembleSolution:
    times, begin, end = plan.times, plan.options["t0"], plan.options["t_end"]
    problem = _system.on_device(plan.sources, start.y, find_method(plan.method), None)
    shape = (members, problem.size, times.size)
    require_host_memory(start, math.prod(shape), FEWER_TIMES)
    task = _solver.Task(
        plan.max_norm, ensemble=True, per_member=tuple(isinstance(x, Each) for x in args)
    )
    with start.y.device:
        engine = Engine(_solver.build(problem, task), "", _solver.upload(args), start.y, members)
        job = engine.job
        job.update(
            _inputs.upload_options(plan.options),
            out=_engine.allocate_output(shape, start.y, FEWER_TIMES),
            times=asarray(times),
            time_count=times.size,
            member_stride=problem.size * times.size,
            component_stride=times.size,
            time_stride=1,
        )
        with Progress(progress, "solve_ensemble") as bar:
            unfinished = members
            while unfinished:
                unfinished = int(engine.launch()["unfinished"])
                reached = _core.mean(job["controls"]["t"]) if unfinished else end
                bar.update((reached - begin) / (end - begin) if unfinished else 1)
        count = functools.partial(
            _engine.count_evaluations, engine.solver, {"first_step": job["first_step"]}
        )
        return EnsembleSolution(times, start.deliver(job["out"]), job["controls"], count)
