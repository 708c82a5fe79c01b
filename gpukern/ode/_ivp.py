"""solve_ivp"""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern import _pickling
from gpukern._array._builtins import typed_kernel
from gpukern._array._creation import asarray, zeros
from gpukern._array._interop import share_array
from gpukern._core import DeviceArray, empty
from gpukern.ode import _engine, _inputs, _solver, _system
from gpukern.ode._dense import Interpolant
from gpukern.ode._engine import Engine, Status
from gpukern.ode._inputs import Start
from gpukern.ode._methods import find_method
from gpukern.ode._progress import Progress
from gpukern.ode._solver import Task
from gpukern.ode._system import Event
from gpukern.ode._tableau import Tableau
from gpukern.ode._trajectory import EVERY_STEP, FEWER_TIMES, Trajectory, require_host_memory

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Vector = NDArray[np.float64]


class _Record:
    """It is pickled as its fields."""

    def __getstate__(self) -> _pickling.State:
        return _pickling.stamp(vars(self))

    def __setstate__(self, state: _pickling.State) -> None:
        vars(self).update(_pickling.unstamp(state, type(self).__name__))


@dataclass(frozen=True, eq=False, kw_only=True)
class Steps(_Record):
    """Every attempted step: its start `t`, signed size `h` and error norm, as NumPy arrays.

    An attempt is `accepted` if its `error` is below 1.
    """

    t: Vector
    h: Vector
    error: Vector
    accepted: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.t)


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution(_Record):
    """What solve_ivp returns: SciPy's result, with `steps` and `global_error`.

    `y` has shape (N, len(t)). It, `y_events` and `global_error` are NumPy arrays if `y0` was one,
    and otherwise device arrays. `status` is 0 at the end of the span, 1 after a terminal event and
    -1 after a failure, which `message` explains.
    """

    t: Vector
    y: Any
    sol: Interpolant | None
    t_events: list[Vector] | None
    y_events: list[Any] | None
    nfev: int
    status: int
    message: str
    steps: Steps
    global_error: Any
    njev: int = 0
    nlu: int = 0

    @property
    def success(self) -> bool:
        """Whether it reached the end of the span or a terminal event."""
        return self.status >= 0

    def __getitem__(self, name: str) -> Any:
        """As with SciPy's result, `sol["y"]` is `sol.y`."""
        if name != "success" and name not in vars(self):
            raise KeyError(name)
        return getattr(self, name)

    def plot(
        self, components: int | Iterable[int] | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the solution against time with matplotlib, on `ax` or in a new figure.

        Each of `components` is a line; by default all are, up to 10. A larger system is an image
        of y, or of its modulus. Returns the Axes.
        """
        from gpukern.ode import _plots

        return _plots.plot(self, components, ax=ax)

    def plot_errors(self, *, axes: "Iterable[Axes] | None" = None) -> "list[Axes]":
        """Draw every attempt's step size and error norm against time, with the rejections marked.

        With `global_error=True`, a third panel has the largest estimate among the components.
        `axes` has an Axes for each panel; by default they are in a new figure. Returns them.
        """
        from gpukern.ode import _plots

        return _plots.plot_errors(self, axes=axes)

    def _repr_html_(self) -> str:
        from gpukern._notebook import _display

        return _display.to_html(self)

    def __repr__(self) -> str:
        return (
            f"<Solution of shape {self.y.shape} after {len(self.steps)} attempts: {self.message}>"
        )


def _event_list(events: Any) -> list[Event]:
    listed = (
        [] if events is None else list(events) if isinstance(events, list | tuple) else [events]
    )
    if not all(isinstance(event, Event) for event in listed):
        raise TypeError("events run on the device: give each as gk.ode.Event(source)")
    return listed


def _by_columns(fun: Callable[..., Any]) -> Callable[..., Any]:
    """A vectorized function takes, and returns, states as columns."""

    def call(t: float, y: DeviceArray, *args: Any) -> Any:
        result = fun(t, y[:, None], *args)
        shared = share_array(result)
        return (np.asarray(result) if shared is None else shared).reshape(-1)

    return call


def _split_events(path: Trajectory, count: int, start: Start) -> tuple[list[Vector], list[Any]]:
    times, states = [], []
    for event in range(count):
        rows = np.flatnonzero(path.occurrences["event"] == event)
        chosen = empty((len(rows), start.y.size), start.y.dtype)
        for to, row in enumerate(rows):
            chosen[to] = path.event_states[row]
        times.append(path.occurrences["t"][rows])
        states.append(start.deliver(chosen))
    return times, states


def _interpolant(path: Trajectory, ends: Vector, start: Start) -> Interpolant | None:
    if path.polynomials is None:
        return None
    stop = float(path.control["t"])
    if len(ends) > 1:
        return Interpolant(ends, stop, path.polynomials.join(), start.on_host)
    constant = start.y.copy().reshape(1, 1, -1)
    return Interpolant(np.array([stop, np.nextafter(stop, np.inf)]), stop, constant, start.on_host)


def _global_error(
    engine: Engine, coarse: DeviceArray, times: Vector, ends: Vector, progress: bool | None
) -> DeviceArray:
    """Solve again with each step halved, and compare (Richardson extrapolation)."""
    if len(ends) == 1:
        return zeros(coarse.shape, coarse.dtype)
    mesh = np.column_stack([ends[:-1] + np.diff(ends) / 2, ends[1:]]).reshape(-1)
    mesh = mesh[np.diff(mesh, prepend=ends[0]) != 0]  # A step of one ulp has no middle.
    engine.job.update(
        mesh=asarray(mesh),
        t_end=ends[-1],
        first_step=1,
        max_step=math.inf,
        step_limit=_inputs.MAX_STEPS,
    )
    path = Trajectory(engine, times, False, [])
    with Progress(progress, "global error") as bar:
        path.run(bar)
    if path.control["status"] != Status.FINISHED:
        reason = _engine.describe_end(path.control)
        warnings.warn(f"global_error is partly NaN. With halved steps: {reason}", stacklevel=3)
    fine: DeviceArray = engine.job["out"]  # NaN wherever it did not get to
    factor = 1 / (1 - 0.5**engine.solver.problem.method._order)
    kernel = typed_kernel(fine.device, "ode/vectors.cu", "estimate_error", fine.dtype)
    kernel(fine, coarse, factor, fine.size, size=fine.size, grid_stride=True)
    return fine


def solve_ivp(
    fun: str | Callable[..., Any],
    t_span: Sequence[float],
    y0: Any,
    method: str | Tableau = "RK45",
    t_eval: ArrayLike | None = None,
    dense_output: bool = False,
    events: Event | Sequence[Event] | None = None,
    vectorized: bool = False,
    args: Sequence[Any] | None = None,
    *,
    rtol: ArrayLike = 1e-3,
    atol: ArrayLike = 1e-6,
    first_step: float | None = None,
    max_step: float = math.inf,
    norm: Literal["rms", "max"] = "rms",
    reach: int | None = None,
    global_error: bool = False,
    step_limit: int = 1_000_000,
    params: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Solution:
    """Solve y' = fun(t, y) from y0, as scipy.integrate.solve_ivp does, and with its steps.

    `fun` is a Python function `f(t, y, *args)` of device arrays, or CUDA C that defines one of

        __device__ %(T)s rhs(int i, double t, gk::State y, ...)         // component i
        __device__ void rhs(double t, const %(T)s *y, %(T)s *dy, ...)   // all of a small system

    `T` and `N` are filled in from `y0`, and other placeholders from `params`. `args` are checked
    like a kernel's, and NumPy arrays among them are uploaded. `method` is "RK23", "RK45", "Tsit5",
    "DOP853" or a Tableau.

    `norm="max"` holds every component to the tolerances, where the root mean square lets a few
    hide among many. `reach=r` promises that component i reads only within r sites, periodically,
    which makes large systems much faster; reads like `y.wrap(i + 1)` need no such promise.
    `global_error=True` estimates y minus the true solution, at twice the cost again. `step_limit`
    bounds the attempts. `progress` forces or forbids a bar.

    A solve that fails returns what it has, with `status` -1.
    """
    start, span = _inputs.initial_state(y0, (1,), "(N,)"), _inputs.time_span(t_span)
    times = None if t_eval is None else _inputs.output_times(t_eval, *span)
    listed, task = _event_list(events), Task(_inputs.uses_max_norm(norm), bool(dense_output))
    problem = _system.equations(fun, start.y, find_method(method), params, reach, listed)
    if times is not None:
        require_host_memory(start, times.size * start.y.size, FEWER_TIMES)
    if vectorized and callable(fun):
        fun = _by_columns(fun)
    with start.y.device:
        options = _inputs.step_options(start.y, span, rtol, atol, first_step, max_step, step_limit)
        options = _inputs.upload_options(options)
        arguments = _solver.upload(args)
        _engine.refuse_each(arguments)

        def new_engine(problem: _system.Equations, task: Task) -> Engine:
            engine = Engine(_solver.build(problem, task), fun, arguments, start.y)
            engine.job.update(options)
            return engine

        engine = new_engine(problem, task)
        path = Trajectory(engine, times, task.dense, listed)
        with Progress(progress, "solve_ivp") as bar:
            path.run(bar)
        control, log = path.control, path.log
        if control["status"] == Status.BAD_STATE:
            raise ValueError(f"y0 must be finite, but component {control['worst']} is not")
        nfev = int(_engine.count_evaluations(engine.solver, engine.job, control))
        engine.release()

        ends = np.concatenate([span[:1], log["end"][log["accepted"]]])
        t = np.append(ends[:-1], control["t"]) if times is None else times[: len(path.states)]
        require_host_memory(start, path.states.size * (1 + global_error), EVERY_STEP)
        error = None
        if global_error:
            second = new_engine(problem._replace(events=()), task._replace(dense=False))
            error = start.deliver(_global_error(second, path.states, t, ends, progress)).T
        t_events, y_events = _split_events(path, len(listed), start) if listed else ([], [])
        return Solution(
            t=t,
            y=start.deliver(path.states).T,
            sol=_interpolant(path, ends, start),
            t_events=None if events is None else t_events,
            y_events=None if events is None else y_events,
            nfev=nfev,
            status={Status.FINISHED: 0, Status.STOPPED_BY_EVENT: 1}.get(
                Status(int(control["status"])), -1
            ),
            message=_engine.describe_end(control),
            steps=Steps(
                t=log["t"].copy(),
                h=log["end"] - log["t"],
                error=np.sqrt(log["squared_error"]),
                accepted=log["accepted"].copy(),
            ),
            global_error=error,
        )
