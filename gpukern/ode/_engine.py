"""The one host loop: bounded launches of a solver, and a Python right-hand side between them."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray, guarded_rows
from gpukern._core import Device, DeviceArray, empty
from gpukern.ode._arguments import Arguments
from gpukern.ode._build import Solver
from gpukern.ode._job import Space
from gpukern.ode._loans import Loan
from gpukern.ode._strategy import Team
from gpukern.ode._system import EagerFunction, Form

if TYPE_CHECKING:
    from gpukern.ode._mass import Mass

# A launch ends after about this long, for Ctrl-C, progress bars and a display's watchdog.
LAUNCH_NANOSECONDS = 100_000_000


@functools.cache
def _processors(device: Device) -> int:
    return device.attributes["multiprocessor_count"]


class Engine:
    """The memory and the launches of one run of a solver. It needs the solver's device current."""

    def __init__(
        self,
        solver: Solver,
        y0: DeviceArray,
        args: Sequence[Any],
        eager: EagerFunction | None = None,
        members: int = 1,
        mass: "Mass | None" = None,
        jac: Any = None,
        graph: Any = None,
    ) -> None:
        """`jac` and `graph` are those of the Equations."""
        self._jac, self.graph, self._args = jac, graph, args
        self.members, self._eager = members, eager
        self._arguments = Arguments(solver.system, args)
        self.has_strayed = False  # some member may have; see kernels/ode/switching.cuh
        self.ignores_switches = False  # since some member had too many
        self._first_control: NDArray[Any] = np.empty(0)
        # They are adjacent so that one copy fetches the summary and the first member's control.
        summary, control = solver.records["summary"], solver.records["control"]
        board = empty(summary.itemsize + members * control.itemsize, np.uint8)
        self._summary = board[: summary.itemsize]
        self._news = board[: summary.itemsize + control.itemsize]
        self.controls = board[summary.itemsize :].view(control)
        self._space = Space(y0, 0, None, None, self._summary.view(summary))
        self._space.mass = asarray(mass.values) if mass else None
        if isinstance(jac, np.ndarray):
            self._space.jacobian = asarray(jac)
        self.start_with(solver, y0)

    def start_with(self, solver: Solver, y0: DeviceArray) -> None:
        """The next launch is this solver's first. Any before it was for the same system."""
        space, members, size = self._space, self.members, solver.system.problem.size
        space.work = space.intermediates = space.arrays = space.tables = None
        self.solver, self._kernel = solver, solver.fresh_kernel()
        self._grid = solver.strategy.grid(members)
        self.unfinished = members  # after the last launch
        space.y0, space.y0_stride = y0, size if y0.ndim == 2 else 0
        space.work = guarded_rows(members * solver.work_vectors, size * y0.itemsize).view(y0.dtype)
        space.scratch = empty(solver.scratch_bytes, np.uint8) if solver.scratch_bytes else None
        space.resume, space.supplied = False, 0
        if solver.tables is not None:
            space.tables = asarray(solver.tables)
        if solver.array_bytes:
            space.arrays = empty(members * solver.array_bytes, np.uint8)
        if solver.intermediate_bytes:
            space.intermediates = empty(members * solver.intermediate_bytes, np.uint8)

    @property
    def time_slice(self) -> int:
        """A member's nanoseconds in each launch. Blocks run in waves, which share that time."""
        strategy = self.solver.strategy
        if strategy.team == Team.GRID:
            return LAUNCH_NANOSECONDS
        # Registers allow at least so many threads.
        at_once = 256 * _processors(self.solver.system.problem.device)
        return LAUNCH_NANOSECONDS // max(math.ceil(self._grid * strategy.threads / at_once), 1)

    def run(
        self,
        own: Sequence[Any],
        after_launch: Callable[[], object] = lambda: None,
        switch: Callable[[], object] = lambda: None,
    ) -> None:
        """Launch until no member is `unfinished`, which `after_launch` may bring about. `own` are
        the kernel's arguments after the Space. Once all that are left wait for another method,
        `switch` is to `start_with` that."""
        switching = 0
        try:
            while self.unfinished:
                self.queue(own)
                summary = self._fetch_news()
                running, switching = (
                    int(summary["unfinished"]),
                    switching + int(summary["switching"]),
                )
                self.unfinished = running + switching
                self.ignores_switches |= bool(summary["ignores_switches"])
                self.has_strayed |= bool(summary["has_strayed"])
                after_launch()
                self._space.resume, self._space.supplied = True, int(summary["supplied"])
                if self.unfinished and switching and not running:
                    switch()
                    switching = 0
                elif summary["request_count"] and self.unfinished:
                    self._serve(summary["requests"][: summary["request_count"]].tolist(), own)
        except BaseException:
            with contextlib.suppress(Exception):  # After a fault, nothing can be copied.
                self.finish()
            raise
        self.finish()

    def queue(self, own: Sequence[Any]) -> None:
        """Go on from where the last launch ended, with no wait."""
        strategy, kernels = self.solver.strategy, [self._kernel]
        if self.solver.starter and not self._space.resume:
            kernels.insert(0, self.solver.starter)
        self._summary.fill(0)
        for kernel in kernels:
            kernel(
                vars(self._space),
                *own,
                *self._arguments.values,
                grid=self._grid,
                block=strategy.threads,
                shared=self.solver.shared_bytes,
                cooperative=strategy.team == Team.GRID,
            )

    def finish(self) -> None:
        """Free the work vectors, and hand back what the user's code wrote to copies of `args`."""
        self._space.work = self._space.intermediates = self._space.arrays = self._space.tables = (
            None
        )
        self._arguments.give_back()
        if self._eager:
            self._pass_on([], self._eager.loans)
            self._eager.finish()

    def update_originals(self) -> None:
        """Let the host see what the user's code has so far written to copies of `args`."""
        for loan in (*self._arguments.loans, *(self._eager.loans if self._eager else ())):
            loan.give_back()

    def fetch_controls(self) -> NDArray[Any]:
        """Each member's Control, after a launch."""
        return self._first_control if self.members == 1 else self.controls.get()

    def amend_control(self, **fields: Any) -> None:
        """Of a single solve, between launches."""
        for name, value in fields.items():
            self._first_control[name] = value
        self.controls.view(np.uint8)[...] = self._first_control.view(np.uint8)

    def _fetch_news(self) -> np.void:
        news, split = self._news.get(), self._summary.size
        summary: np.void = news[:split].view(self.solver.records["summary"])[0]
        self._first_control = news[split:].view(self.solver.records["control"])
        if summary["misread"]:
            raise self._misread(int(summary["misread"]))
        return summary

    def _serve(self, requests: list[tuple[float, int, int]], own: Sequence[Any]) -> None:
        work, size = self._space.work, self.solver.system.problem.size
        assert self._eager
        assert work is not None
        self._pass_on(self._arguments.loans, self._eager.loans)
        for number, (t, state, slope) in enumerate(requests):
            if slope < 0:
                self._space.jacobian = asarray(self._jac.entries(t, work[state, :size], self._args))
                continue
            if number:
                self.queue(own)  # It makes this request's state from the last one's slope.
            self._eager.evaluate(t, work[state, :size], work[slope, :size])
            self._space.supplied += 1
        self._pass_on(self._eager.loans, self._arguments.loans)

    def _pass_on(self, writers: list[Loan], readers: list[Loan]) -> None:
        """A Python function and the events may each have a copy of one NumPy array."""
        if self._arguments.loans:
            for loan in writers:
                loan.give_back()
            for loan in readers:
                loan.renew()

    def _misread(self, report: int) -> Exception:
        """See gk::State::refuse."""
        problem = self.solver.system.problem
        site, index = (report >> 32) - 2, int(np.uint32(report & 0xFFFFFFFF).view(np.int32))
        reader = f"rhs, for component {site}," if site >= 0 else "rhs or an event"
        if 0 <= index < problem.size:
            return ValueError(f"{reader} read y[{index}], which is beyond reach={problem.reach}")
        if self.solver.system.form == Form.WHOLE:
            return IndexError(f"rhs or an event uses component {index}, but y0 has {problem.size}")
        return IndexError(
            f"{reader} read y[{index}], but y has {problem.size} components; y.wrap(j) is periodic"
        )
