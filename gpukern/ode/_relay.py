"""method="auto": passing members from one method's kernel to another's.

The kernels decide when, in kernels/ode/switching.cuh, and this decides to which method. Each is
compiled only once a member needs it.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpukern._core import DeviceArray, empty
from gpukern.ode._build import Solver, build
from gpukern.ode._engine import Engine
from gpukern.ode._job import Job, Kind
from gpukern.ode._methods import for_leg
from gpukern.ode._system import Form, Problem, describe

# Up to so many real unknowns, a new LU in each step costs less than BDF's further steps.
MOST_SMALL_UNKNOWNS = 128
# Below this rtol, order 2 takes too many steps, and their errors add up to a hundred times as much.
LEAST_RKC_RTOL = 1e-8


class Leg(NamedTuple):
    t: float  # at its start
    method: str


def _is_small(solver: Solver) -> bool:
    problem = solver.system.problem
    return problem.size * (2 if problem.dtype.kind == "c" else 1) <= MOST_SMALL_UNKNOWNS


class Relay:
    """`legs` are those of a single solve. With a `route`, it takes those instead of its own."""

    def __init__(self, engine: Engine, job: Job, route: Sequence[Leg] = ()) -> None:
        self._engine, self._job, self._route = engine, job, list(route)
        solver = engine.solver
        self._problem, self._task = solver.system.problem, solver.task
        self._has_left_rkc = False  # for an implicit method
        self.legs = [Leg(job.t0, solver.method.leg_name)]
        job.legs = empty(job.members, solver.records["leg"])
        job.handover = empty((job.members, self._problem.size), self._problem.dtype)
        job.keeps_method |= self._task.mass is not None
        self._aim()

    def pass_on(self) -> None:
        """Set the engine to go on with the members that are switching."""
        engine, job = self._engine, self._job
        name = self._route[len(self.legs)].method if self._route else self._next_name()
        reached = float(engine.fetch_controls()["t"][0]) if job.members == 1 else job.t0
        if reached == self.legs[-1].t and not self._route:
            self.legs.pop()  # It took no step.
        self.legs.append(Leg(reached, name))
        assert job.handover is not None
        self._start(name, job.handover)
        job.is_later_leg = True
        self._aim()

    def begin_again(self, y0: DeviceArray) -> bool:
        """After a run, set the engine for a second try of the members that may have strayed, if
        there are any. For a large system that is dear, so it must have shown some stiffness."""
        engine, job = self._engine, self._job
        if not engine.has_strayed or job.keeps_method:
            return False
        is_cheap = self._task.ensemble or _is_small(engine.solver)
        if not (is_cheap or job.is_later_leg or engine.fetch_controls()["has_looked_stiff"][0]):
            return False
        self._start(self._implicit_name, y0)
        job.is_later_leg, job.is_second_try, job.keeps_method = False, True, True
        return True

    def _start(self, name: str, y0: DeviceArray) -> None:
        method = for_leg(name)
        problem = self._differentiable if method.is_implicit else self._problem
        self._engine.start_with(build(problem, method, self._task), y0)

    @functools.cached_property
    def _differentiable(self) -> Problem:
        from gpukern.ode._jacobians import exact_recipe

        sources = self._problem.sources
        recipe = sources.jacobian or exact_recipe(sources, self._engine.graph)
        return self._problem._replace(sources=sources._replace(jacobian=recipe))

    @functools.cached_property
    def _implicit_name(self) -> str:
        """Rodas5P needs an exact Jacobian in each step, and BDF only a rough one now and then."""
        from gpukern.ode._jacobians import provider_for

        solver = self._engine.solver
        if solver.system.form == Form.PYTHON or not (self._task.ensemble or _is_small(solver)):
            return "BDF"
        return "Rodas5P" if provider_for(describe(self._differentiable)).is_exact else "BDF"

    def _aim(self) -> None:
        coming = self._route[len(self.legs) :]
        self._job.leg_end = coming[0].t if coming else np.nan

    def _next_name(self) -> str:
        solver, job = self._engine.solver, self._job
        present = solver.method.leg_name
        if self._task.ensemble:  # Its members go back and forth together.
            return self._implicit_name if present == "RK45" else "RK45"
        assert job.legs is not None
        wanted = Kind(int(job.legs.get()["wanted"][0]))
        if wanted == Kind.EXPLICIT:
            return "RK45"
        # RKC2 looks at the spectrum before its first step, and passes on any that is oscillatory.
        self._has_left_rkc |= present == "RKC2"
        may_be_rkc = wanted == Kind.STABILISED and not self._has_left_rkc
        return "RKC2" if may_be_rkc and self._suits_rkc(solver) else self._implicit_name

    def _suits_rkc(self, solver: Solver) -> bool:
        rtol, _, rtols, _ = self._job.tolerances
        is_loose = (rtol if rtols is None else rtols.get().max()) >= LEAST_RKC_RTOL
        return bool(is_loose) and not _is_small(solver) and solver.system.form != Form.PYTHON
