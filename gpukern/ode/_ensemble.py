"""solve_ensemble"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern import _core
from gpukern._creation import asarray
from gpukern.ode import _engine, _inputs, _solver, _system
from gpukern.ode._engine import Engine, Status
from gpukern.ode._inputs import Start
from gpukern.ode._methods import find_method
from gpukern.ode._progress import Progress
from gpukern.ode._system import Each
from gpukern.ode._tableau import Tableau
from gpukern.ode._trajectory import FEWER_TIMES, require_host_memory

MAX_MEMBERS = 2**31 - 1


class EnsembleSolution:
    """What solve_ensemble returns.

    `y` has shape (members, N, len(t)), and is NaN at the times that a failed member did not reach.
    It, `status` and `nfev` are NumPy arrays if `y0` was one, and otherwise device arrays.
    """

    def __init__(self, t: NDArray[np.float64], engine: Engine, start: Start) -> None:
        self.t = t
        self.y: Any = start.deliver(engine.job["out"])
        self._controls: _core.DeviceArray = engine.job["controls"]
        self._count = functools.partial(
            _engine.count_evaluations, engine.solver, {"first_step": engine.job["first_step"]}
        )
        self._on_host = start.on_host

    def _place(self, values: NDArray[Any]) -> Any:
        return values if self._on_host else asarray(values, device=self._controls.device)

    @functools.cached_property
    def status(self) -> Any:
        """For each member, 0 if it reached the end and -1 if it failed."""
        return self._place(-(self._controls["status"].get() != Status.FINISHED).astype(np.int32))

    @functools.cached_property
    def nfev(self) -> Any:
        """For each member, the evaluations of the right-hand side."""
        return self._place(self._count(self._controls.get()))

    @property
    def success(self) -> bool:
        """Whether every member reached the end."""
        return not self._controls.size or bool(
            _core.max(self._controls["status"]) == Status.FINISHED
        )

    def explain(self, member: int) -> str:
        """How one member's solve ended: for a failure, the time, cause and worst component."""
        return _engine.describe_end(self._controls[member].get()[()])

    def __repr__(self) -> str:
        return f"<EnsembleSolution of shape {self.y.shape}>"

    def _repr_html_(self) -> str:
        from gpukern import _display

        return _display.to_html(self)


def _count_members(start: Start, args: Sequence[Any]) -> int:
    shapes = [
        x.values.shape if hasattr(x.values, "shape") else np.shape(x.values)
        for x in args
        if isinstance(x, Each)
    ]
    if () in shapes:
        raise ValueError("Each needs an array with an entry for each member, not one value")
    counts = {shape[0] for shape in shapes} | {*start.y.shape[:-1]}
    if len(counts) > 1:
        raise ValueError(f"y0 and the Each arguments disagree on the members: {sorted(counts)}")
    if not counts or max(counts) > MAX_MEMBERS:
        raise ValueError("give up to 2^31 - 1 members, through y0 of shape (members, N) or Each")
    return int(counts.pop())


def solve_ensemble(
    fun: str,
    t_span: Sequence[float],
    y0: Any,
    method: str | Tableau = "RK45",
    t_eval: ArrayLike | None = None,
    *,
    args: Sequence[Any] | None = None,
    rtol: ArrayLike = 1e-3,
    atol: ArrayLike = 1e-6,
    first_step: float | None = None,
    max_step: float = math.inf,
    norm: Literal["rms", "max"] = "rms",
    step_limit: int = 1_000_000,
    params: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> EnsembleSolution:
    """Solve many systems at once, each with its own steps, parameters and status.

    `y0` has shape (members, N), or (N,) if all start alike. An argument wrapped in `Each` has a
    value for each member; for a pointer parameter, a row. `t_eval` is the end time by default.
    `fun` is CUDA C; it and the rest are as for solve_ivp. A member's failure leaves the others
    alone.
    """
    if not isinstance(fun, str):
        raise TypeError(
            "an ensemble's right-hand side is CUDA C, since each member has its own time"
        )
    start, span = (
        _inputs.initial_state(y0, (1, 2), "(N,) or (members, N)"),
        _inputs.time_span(t_span),
    )
    times = _inputs.output_times([span[1]] if t_eval is None else t_eval, *span)
    problem = _system.equations(fun, start.y, find_method(method), params, None)
    with start.y.device:
        options = _inputs.step_options(start.y, span, rtol, atol, first_step, max_step, step_limit)
        arguments = _solver.upload(args)
        members = _count_members(start, arguments)
        shape = (members, problem.size, times.size)
        require_host_memory(start, math.prod(shape), FEWER_TIMES)
        per_member = tuple(isinstance(value, Each) for value in arguments)
        task = _solver.Task(_inputs.uses_max_norm(norm), ensemble=True, per_member=per_member)
        engine = Engine(_solver.build(problem, task), fun, arguments, start.y, members)
        engine.job.update(
            options,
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
                reached = _core.mean(engine.job["controls"]["t"]) if unfinished else span[1]
                bar.update((reached - span[0]) / (span[1] - span[0]) if unfinished else 1)
        return EnsembleSolution(times, engine, start)
