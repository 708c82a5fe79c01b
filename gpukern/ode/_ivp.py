"""solve_ivp"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpukern._core import DeviceArray
from gpukern.ode import _global_error, _inputs, _system, _vary
from gpukern.ode._arguments import listed
from gpukern.ode._build import Task, build, mass_matrix
from gpukern.ode._dense import Interpolant
from gpukern.ode._empty import empty_solution
from gpukern.ode._engine import Engine
from gpukern.ode._inputs import Start, StepOptions
from gpukern.ode._job import Status
from gpukern.ode._loans import read_only
from gpukern.ode._memory import EVERY_STEP, FEWER_TIMES, require_host_bytes
from gpukern.ode._methods import Method, Tableau, first_method, method_name
from gpukern.ode._mistakes import explain_end
from gpukern.ode._path import Path, Watched, follow
from gpukern.ode._relay import Leg
from gpukern.ode._solution import Solution, Steps
from gpukern.ode._system import EagerFunction, Equations, Event, Problem

if TYPE_CHECKING:
    from gpukern.ode._mass import Mass


class _Setting(NamedTuple):
    """What a solve and the one for its global error have in common."""

    problem: Problem
    method: Method
    task: Task
    start: Start
    equations: Equations
    eager: EagerFunction | None
    options: StepOptions
    progress: bool | None
    mass: "Mass | None"

    def new_engine(self) -> Engine:
        solver, given = build(self.problem, self.method, self.task), self.equations
        extras = {"mass": self.mass, "jac": given.jac, "graph": given.graph}
        return Engine(solver, self.start.y, given.args, self.eager, **extras)


def _interpolant(path: Path, start: Start) -> Interpolant | None:
    if path.polynomials is None:
        return None
    stop = float(path.control["t"])
    if len(path.ends) > 1:
        steps = path.log[path.log["accepted"]]
        return Interpolant(
            path.ends, stop, path.polynomials, start.on_host, steps["end"] - steps["t"]
        )
    constant = start.y.copy().reshape(1, 1, -1)
    return Interpolant(np.array([stop, np.nextafter(stop, np.inf)]), stop, constant, start.on_host)


def _event_states(path: Path, start: Start) -> list[Any]:
    """As in SciPy, those of an event that never occurred have the shape (0,)."""
    return [start.deliver(rows if len(rows) else rows.reshape(0)) for rows in path.y_events]


def _estimate_error(setting: _Setting, path: Path) -> DeviceArray:
    problem = setting.problem._replace(
        sources=setting.problem.sources._replace(events=(), observer=None)
    )

    def new_engine(method: Method, task: Task) -> Engine:
        return setting._replace(problem=problem, method=method, task=task).new_engine()

    job, y0 = setting.options.job(), setting.start.y
    return _global_error.of_path(
        path, job, y0, setting.method, setting.task, new_engine, setting.progress
    )


def _solution(setting: _Setting, path: Path, method: str, has_events: bool) -> Solution:
    start, equations, control, log = setting.start, setting.equations, path.control, path.log
    source, status = equations.sources.rhs_text, Status(int(control["status"]))
    legs = path.legs or [Leg(setting.options.t0, method)]
    message = explain_end(control, equations.form, source)
    if status == Status.NOT_FINITE and setting.task.mass and setting.task.mass.has_constraints:
        message += " That also happens where the constraints have no solution nearby, as at a fold."
    return Solution(
        t=path.t,
        y=start.deliver(path.states).T,
        observed=None if path.observed is None else start.deliver(path.observed).T,
        sol=_interpolant(path, start),
        t_events=path.t_events if has_events else None,
        y_events=_event_states(path, start) if has_events else None,
        nfev=int(control["nfev"]),
        njev=getattr(equations.jac, "calls", int(control["njev"])),
        nlu=int(control["nlu"]),
        status={Status.FINISHED: 0, Status.STOPPED_BY_EVENT: 1}.get(status, -1),
        message=message,
        steps=Steps(
            t=log["t"].copy(),
            h=log["end"] - log["t"],
            error=np.sqrt(log["squared_error"]),
            accepted=log["accepted"].copy(),
        ),
        global_error=None,
        form=setting.eager.form if setting.eager else equations.form,
        source=source,
        method=method,
        methods=tuple((leg.t, leg.method) for leg in legs),
    )


def solve_ivp(
    fun: str | Callable[..., Any],
    t_span: Sequence[float],
    y0: Any,
    method: str | type | Tableau = "RK45",
    t_eval: ArrayLike | None = None,
    dense_output: bool = False,
    events: Event | Callable[..., Any] | Iterable[Event | Callable[..., Any]] | None = None,
    vectorized: bool = False,
    args: Iterable[Any] | None = None,
    *,
    rtol: ArrayLike = 1e-3,
    atol: ArrayLike = 1e-6,
    first_step: float | None = None,
    max_step: float = math.inf,
    breakpoints: ArrayLike | None = (),
    observe: str | Callable[..., Any] | None = None,
    mass: Any = None,
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: int | None = None,
    uband: int | None = None,
    min_step: float | None = None,
    norm: Literal["rms", "max"] | None = None,
    reach: int | None = None,
    trace: bool | None = None,
    global_error: bool = False,
    step_limit: int = 1_000_000,
    params: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Solution:
    """Solve y' = fun(t, y) from y0 on the device, as scipy.integrate.solve_ivp does on the host.

    Parameters
    ----------
    fun
        The model: a Python function `f(t, y, *args)`, which is traced and compiled. Or CUDA C that
        defines one of::

            __device__ %(T)s rhs(int i, double t, gk::State y, ...)         // component i
            __device__ void rhs(double t, const %(T)s *y, %(T)s *dy, ...)   // a small system

    t_span
        The start and the end. The end may be earlier than the start, or infinite.
    y0
        The starting state: 1-D, and real or complex. Its dtype sets the precision. If it is a
        device array, so are the resulting states.
    method
        "RK23", "RK45", "Tsit5", "DOP853" or a Tableau. For a stiff problem, "auto" ("LSODA"),
        "Rodas5P", "Radau", "BDF" or "RKC2". SciPy's class of such a name will do too.
    t_eval
        The times to keep. By default every step is kept.
    dense_output
        Whether to make `sol.sol`, which interpolates within the solved span.
    events
        Functions whose roots are located: one or a list, each a Python function or an Event.
    vectorized
        As in SciPy: `fun` takes states as the columns of a matrix.
    args
        Further arguments of `fun`. For CUDA C they are checked like a kernel's, and NumPy arrays
        are uploaded. A Vary among them gives the solution's derivatives by that argument.
    rtol, atol
        A step's error must be below `atol + rtol * abs(y)`. Each is a number, or one for each
        component.
    first_step, max_step
        The size of the first attempt, which is chosen by default; and the largest size.
    breakpoints
        Times at which `fun` jumps. A step ends at each.
    observe
        A function `observe(t, y, *args)`, in Python or CUDA C. Its K values are kept at each
        output time instead of the state.
    mass
        A constant M for M y' = fun(t, y): a matrix, or its diagonal. It may be singular, and then
        a y0 that does not meet the constraints is corrected.
    jac, jac_sparsity, lband, uband
        The Jacobian and its pattern, as in SciPy, for an implicit method. A traced function needs
        none of them.
    min_step
        The shortest step that "auto" may take.
    norm
        How the components' errors become one: "rms" as in SciPy, or "max". The default is the
        root mean square, or a tenth of the largest if that is more.
    reach
        A promise that component i of CUDA C reads only within so many sites, periodically. That
        makes a large system much faster. Reads like `y.wrap(i + 1)` need no promise.
    trace
        By default, a Python function that cannot be traced is called for each evaluation, with a
        warning. True raises instead, and False does not try to trace.
    global_error
        Whether to estimate y minus the true solution. That triples the cost.
    step_limit
        The most attempts at a step.
    params
        Values for the placeholders in CUDA C. `T` and `N` come from `y0`.
    progress
        Forces or forbids a progress bar. By default one appears after a second.

    Returns
    -------
    Solution
        A solve that fails returns what it has, with `status` -1.

    Examples
    --------
    >>> import gpukern as gk
    >>> sol = gk.ode.solve_ivp(lambda t, y: -y, (0, 1), [1.0], rtol=1e-6)
    >>> print(sol.success, sol.y[0, -1].round(4))
    True 0.3679
    """
    if _vary.is_wanted(args := listed(args)):
        return _vary.solve_one(solve_ivp, dict(locals()))
    start, span = _inputs.initial_state(y0, (1,), "(N,)", least=0), _inputs.time_span(t_span)
    if global_error and not start.on_host:  # The user's code may write to y0 in the first solve.
        start = start._replace(y=start.y.copy())
    times = None if t_eval is None else _inputs.output_times(t_eval, *span)
    listed_events = _system.listed_events(events)
    has_actions = _system.has_actions(listed_events, global_error)
    if not start.y.size:
        if events is not None:
            raise ValueError("events need a y0 with at least one component")
        if observe is not None:
            raise ValueError("observe needs a y0 with at least one component")
        wanted = {"dense": bool(dense_output), "global_error": global_error}
        return empty_solution(start, span, times, method_name(method), **wanted)
    equations = _system.read_equations(
        fun, span, start.y, args, params, trace, listed_events, vectorized, observe
    )
    equations, called_observer, observer_refusal = _system.with_observer(
        equations, observe, span, start.y, trace, listed_events
    )
    name, hints = method_name(method), _inputs.JacobianOptions(jac, jac_sparsity, lband, uband)
    chosen = first_method(method, has_mass=mass is not None)
    # Otherwise "auto" differentiates only once it needs to.
    if takes_hints := chosen.is_implicit or (name == "auto" and hints.are_given):
        from gpukern.ode._jacobians import Context, with_jacobian

        context = Context(span, start.y, params, trace, name)
        equations = with_jacobian(equations, hints, context)
    eager = None
    if equations.form is None:
        assert callable(fun)
        eager = EagerFunction(fun, args, start.on_host, equations.refusal, vectorized)
    # What an event on the host wrote to an array would not reach its copy on the device.
    seen_on_host = args if eager else list(map(read_only, args))
    watched = Watched(listed_events, equations.device_events, seen_on_host, called_observer)

    shortest = min_step if name == "auto" else None
    options = _inputs.step_options(
        start.y, span, rtol, atol, first_step, max_step, step_limit, breakpoints, shortest
    )
    matrix = mass_matrix(mass, start.y, method)
    problem = _system.problem_for(equations.sources, start.y, reach)
    task = Task(
        _inputs.find_norm(norm),
        _inputs.needs_interpolation(times, *span),
        dense=bool(dense_output) or watched.needs_polynomials,
        has_breakpoints=options.has_breakpoints,
        mass=matrix.shape if matrix else None,
        has_actions=has_actions,
        global_error=bool(global_error),
    )
    setting = _Setting(problem, chosen, task, start, equations, eager, options, progress, matrix)
    _inputs.warn_of_unused_options(name, takes_hints, hints, min_step)
    if times is not None and start.on_host and observe is None:
        require_host_bytes(times.size * start.y.nbytes, FEWER_TIMES)

    with start.y.device:
        dense = bool(dense_output)
        path = follow(setting.new_engine(), options.job(), start.y, times, dense, watched, progress)
        if path.control["status"] == Status.BAD_STATE:
            raise ValueError(f"y0 must be finite, but component {path.control['worst']} is not")
        if equations.refusal and not eager:
            equations.refusal.warn()
        if observer_refusal:
            observer_refusal.warn(_system.OBSERVED_ON_HOST)
        if start.on_host:
            require_host_bytes(path.states.nbytes * (2 if global_error else 1), EVERY_STEP)
        solution = _solution(setting, path, name, has_events=events is not None)
        if not global_error:
            return solution
        error = start.deliver(_estimate_error(setting, path)).T
        return dataclasses.replace(solution, global_error=error)
