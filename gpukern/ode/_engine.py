"""Running a solver: a series of bounded launches, and a Python right-hand side between them."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpukern._array._interop import share_array
from gpukern._core import DeviceArray, empty
from gpukern._errors import OutOfMemoryError
from gpukern.ode._solver import Solver, bind
from gpukern.ode._system import Each, Form

# A launch ends after about this long, for Ctrl-C, progress bars and a display's watchdog.
LAUNCH_NANOSECONDS = 100_000_000


class Status(enum.IntEnum):
    """As in kernels/ode/job.cuh. Pickles of ensembles hold these numbers, so they stay."""

    RUNNING = 0
    FINISHED = 1
    STOPPED_BY_EVENT = 2
    BAD_STATE = 3
    BAD_SLOPE = 4
    STEP_TOO_SMALL = 5
    NOT_FINITE = 6
    TOO_MANY_STEPS = 7
    STIFF = 8


_CAUSES = {
    Status.BAD_STATE: "y0 is not finite in component {worst}",
    Status.BAD_SLOPE: "the right-hand side is not finite at the start, in component {worst}",
    Status.STEP_TOO_SMALL: "the step size fell to the spacing of numbers near t. The solution may "
    "be singular there, or the tolerances too tight; the worst component is {worst}",
    Status.NOT_FINITE: "every further step, however small, gives values that are not finite, first "
    "in component {worst}",
    Status.TOO_MANY_STEPS: "step_limit was reached, after {attempts} attempts; the worst component "
    "is {worst}",
    Status.STIFF: "the problem looks stiff. Stability holds the steps near {step:.3g}, too small "
    "to finish within step_limit; raise it, or use an implicit solver. The worst component is "
    "{worst}",
}


def describe_end(control: Any) -> str:
    """Why a solve ended, from its Control."""
    status = Status(int(control["status"]))
    if status == Status.FINISHED:
        return "The solver reached the end of the span."
    if status == Status.STOPPED_BY_EVENT:
        return f"A terminal event occurred at t = {control['t']}."
    fields = {name: control[name] for name in ("worst", "attempts", "step")}
    return f"The solve failed at t = {control['t']}: {_CAUSES[status].format(**fields)}."


def count_evaluations(solver: Solver, job: dict[str, Any], controls: Any) -> Any:
    """As SciPy counts them. A tile or a resumed launch repeats some, which are not counted."""
    constants = solver.problem.method._constants
    attempts, interpolated = (np.int64(controls[x]) for x in ("attempts", "interpolated"))
    at_start = 1 + (attempts > 0) * (not job["first_step"])
    extra = constants["SLOPES"] - constants["LAST"] - 1
    return at_start + constants["LAST"] * attempts + extra * interpolated


def allocate_output(shape: tuple[int, ...], like: DeviceArray, advice: str) -> DeviceArray:
    try:
        return empty(shape, like.dtype)
    except OutOfMemoryError as error:
        raise OutOfMemoryError(f"the solution does not fit in memory. {advice}\n{error}") from None


class Engine:
    """One solve of `members` systems. `job` is what the next launch gets."""

    def __init__(
        self,
        solver: Solver,
        fun: Callable[..., Any] | str,
        args: Sequence[Any],
        y0: DeviceArray,
        members: int = 1,
    ) -> None:
        problem, strategy = solver.problem, solver.strategy
        self.solver, self._fun, self._args = solver, fun, args
        self._bound = bind(solver.system, args)
        self._grid = strategy.grid(members)
        self._work = empty((members * strategy.vectors(problem), problem.size), problem.dtype)
        attributes = problem.device.attributes
        # Blocks run in waves, which share the launch's time. Registers allow at least this many.
        waves = math.ceil(
            self._grid * strategy.threads / (256 * attributes["multiprocessor_count"])
        )
        self.job: dict[str, Any] = solver.blank_job | {
            "y0": y0,
            "y0_stride": problem.size * (y0.ndim - 1),
            "members": members,
            "slice": LAUNCH_NANOSECONDS // (1 if strategy.team == "Grid" else max(waves, 1)),
            "work": self._work,
            "component_stride": 1,
            "time_stride": problem.size,
            "step_room": -1,
            "log_room": -1,
        }
        # They are adjacent so that one copy fetches the summary and the first system's control.
        summary, control = solver.records["summary"], solver.records["controls"]
        board = empty(summary.itemsize + members * control.itemsize, np.uint8)
        self._summary, self._news = (
            board[: summary.itemsize],
            board[: summary.itemsize + control.itemsize],
        )
        self.job["summary"] = self._summary.view(summary)
        self.job["controls"] = board[summary.itemsize :].view(control)
        if strategy.team == "Grid":
            self.reserve("partials", strategy.scratch_bytes(problem) // 4)

    def reserve(self, field: str, count: int) -> DeviceArray:
        """Give one of the Job's pointers a new array."""
        self.job[field] = array = empty(count, self.solver.records[field])
        return array

    def release(self) -> None:
        """Give the work vectors back, once the solve is over."""
        del self._work, self.job["work"]

    def _start_kernel(self) -> None:
        strategy = self.solver.strategy
        self._summary.fill(0)
        self.solver.kernel(
            self.job,
            *self._bound,
            grid=self._grid,
            block=strategy.threads,
            cooperative=strategy.team == "Grid",
        )

    def launch(self) -> np.void:
        """Launch, serve that launch's requests for slopes, and return its Summary.

        `control` is then the first system's.
        """
        self._start_kernel()
        news, split = self._news.get(), self._summary.size
        summary: np.void = news[:split].view(self.solver.records["summary"])[0]
        self.control: np.void = news[split:].view(self.solver.records["controls"])[0]
        if summary["misread"]:
            raise self._misread(int(summary["misread"]))
        self.job.update(resume=True, supplied=int(summary["supplied"]))
        if count := summary["request_count"]:
            for i, (t, state, slope) in enumerate(summary["requests"][:count].tolist()):
                if i:
                    self._start_kernel()
                    # The function may read y on any stream, and only the default one leads all.
                    if not self._work.device._uses_default_stream:
                        self._news.get()
                self._evaluate(t, self._work[state], self._work[slope])
                self.job["supplied"] += 1
        return summary

    def _evaluate(self, t: float, y: DeviceArray, slope: DeviceArray) -> None:
        assert callable(self._fun)
        result = self._fun(t, y, *self._args)
        shared = share_array(result)
        values = np.asarray(result) if shared is None else shared
        if values.dtype.kind not in ("biufc" if y.dtype.kind == "c" else "biuf"):
            given = type(result).__name__ if values.dtype.kind == "O" else values.dtype
            hint = "; make y0 complex" * (values.dtype.kind == "c")
            raise TypeError(f"the right-hand side returned {given}, but y0 is {y.dtype}{hint}")
        if values.shape != y.shape and not (values.size == 1 == y.size):
            raise ValueError(f"the right-hand side returned shape {values.shape}, not {y.shape}")
        slope[...] = values

    def _misread(self, report: int) -> Exception:
        problem = self.solver.problem
        site, index = (report >> 32) - 2, int(np.uint32(report & 0xFFFFFFFF).view(np.int32))
        reader = f"rhs, for component {site}," if site >= 0 else "rhs or an event"
        if 0 <= index < problem.size:
            return ValueError(f"{reader} read y[{index}], which is beyond reach={problem.reach}")
        if self.solver.system.form == Form.WHOLE:
            return IndexError(f"rhs or an event uses component {index}, but y0 has {problem.size}")
        return IndexError(
            f"{reader} read y[{index}], but y has {problem.size} components; y.wrap(j) is periodic"
        )


def refuse_each(args: Sequence[Any]) -> None:
    if any(isinstance(value, Each) for value in args):
        raise TypeError("gk.ode.Each is for solve_ensemble")
