"""Running a solve, and collecting what its launches leave."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core
from gpukern._array import asarray, guarded_rows
from gpukern._core import DeviceArray, empty
from gpukern._errors import users_stacklevel
from gpukern.ode._engine import Engine
from gpukern.ode._job import Job
from gpukern.ode._memory import EVERY_STEP, FEWER_EVENTS, FEWER_TIMES, allocate_output
from gpukern.ode._progress import Progress
from gpukern.ode._relay import Leg, Relay
from gpukern.ode._system import Event

LOG_ROOM = 4096  # attempts in one launch
# A launch's buffer for steps or events has up to this many entries, and bytes.
MAX_ENTRIES = 512
BUFFER_BYTES = 64 << 20


def _room(entry_bytes: int) -> int:
    return max(1, min(MAX_ENTRIES, BUFFER_BYTES // entry_bytes))


class Entries:
    """A buffer that each launch fills from its start, and the pieces that were taken out of it."""

    def __init__(self, buffer: DeviceArray, *, on_host: bool = False) -> None:
        self.buffer, self._on_host = buffer, on_host
        self.pieces: list[Any] = []

    def take(self, count: int, *, is_last: bool) -> None:
        """The last launch's entries can stay where they are."""
        if not count:
            return
        piece = self.buffer[:count]
        if self._on_host:
            self.pieces.append(piece.get())
        else:
            self.pieces.append(piece if is_last else self._joined([piece]))

    def whole(self) -> Any:
        """All of them, in a new array. The pieces are freed."""
        pieces, self.pieces = self.pieces, []
        if not self._on_host:
            return self._joined(pieces)
        if len(pieces) == 1:
            return pieces[0]
        return np.concatenate([np.empty(0, self.buffer.dtype), *pieces])

    def _joined(self, pieces: Sequence[DeviceArray]) -> DeviceArray:
        shape = (sum(map(len, pieces)), *self.buffer.shape[1:])
        whole, row = allocate_output(shape, self.buffer, EVERY_STEP), 0
        for piece in pieces:
            whole[row : row + len(piece)] = piece
            row += len(piece)
        return whole


# It is called with a launch's accepted steps, as lines of the log, and with their polynomials.
StepReader = Callable[[NDArray[Any], DeviceArray], None]


class Recording:
    """Fills in a Job's outputs. Only a single solve has Entries."""

    def __init__(
        self, engine: Engine, job: Job, y0: DeviceArray, route: Sequence[Leg] = ()
    ) -> None:
        """With a `route`, "auto" takes those legs."""
        self._engine, self._job, self._y0 = engine, job, y0
        self._size, self._records = y0.shape[-1], engine.solver.records
        job.controls = engine.controls
        # With `observe`, an output is its values, and of the states only this one is kept.
        self._observed, self.last_states = engine.solver.system.observed, None
        if self._observed:
            self.last_states = job.out = empty((job.members, self._size), y0.dtype)
        self.relay = Relay(engine, job, route) if engine.solver.method.may_switch else None
        if job.breakpoint_count or engine.solver.system.has_switches:
            job.pieces = empty(job.members, self._records["piece"])
        self.log: Entries | None = None
        self.steps: Entries | None = None
        self.polynomials: Entries | None = None
        self.occurrences: Entries | None = None
        self.event_states: Entries | None = None
        # After each launch, in this order:
        self.call_events: StepReader | None = None
        self.call_actions: Callable[[], None] | None = None
        self.call_observer: StepReader | None = None
        if engine.solver.task.has_actions:
            job.acted = guarded_rows(3 * job.members, self._row_bytes).view(y0.dtype)
        self._attempts = 0  # up to the last launch

    def keep_times(self, times: NDArray[np.float64], *, time_last: bool = False) -> DeviceArray:
        """Gives the states, by member, time and component, or with the time last. With `observe`,
        it gives the values instead."""
        job, size = self._job, self._output_size
        shape = (size, times.size) if time_last else (times.size, size)
        outputs = self._allocate_outputs((job.members, *shape), FEWER_TIMES)
        job.times, job.time_count, job.member_stride = asarray(times), times.size, times.size * size
        job.time_stride, job.component_stride = (1, times.size) if time_last else (size, 1)
        return outputs

    def keep_no_states(self, times: NDArray[np.float64] | None) -> DeviceArray:
        """The steps are those of a solve with these outputs, but each overwrites the last. Gives
        that row, which has the start if no step is taken."""
        job = self._job
        job.out = job.starts = self._y0.copy()
        job.component_stride = 1
        if times is not None:
            job.times, job.time_count = asarray(times), times.size
        return job.out

    def keep_steps(self, *, states: bool, polynomials: bool, one_at_a_time: bool = False) -> None:
        """Keep the log of attempts and, for each step, what is asked for. Any StepReader must have
        been set."""
        job = self._job
        job.log, job.log_room = empty(LOG_ROOM, self._records["attempt"]), LOG_ROOM
        self.log = Entries(job.log, on_host=True)
        terms = self._engine.solver.method.kept_degree + 1
        needs_polynomials = polynomials or self.call_events or self.call_observer
        if one_at_a_time:
            job.step_room = 1
        elif needs_polynomials:
            job.step_room = _room(terms * self._row_bytes)
        elif states:
            job.step_room = _room(self._output_size * (self._observed or self._y0).dtype.itemsize)
        if states:
            self._keep_outputs_of_steps()
        if needs_polynomials:
            entries = self._entries(job.step_room, terms, self._size)
            job.polynomials, self.polynomials = entries.buffer, entries if polynomials else None

    def watch(self, events: Sequence[Event]) -> None:
        """For a single solve."""
        job = self._job
        job.scans, job.event_room = self._first_scan(events), _room(self._row_bytes)
        job.occurrences = empty(job.event_room, self._records["occurrence"])
        self.occurrences = Entries(job.occurrences, on_host=True)
        self.event_states = self._entries(job.event_room, self._size)
        job.event_states = self.event_states.buffer

    def watch_members(self, events: Sequence[Event], room: int) -> None:
        """The Job gets each event's count, and its first times and states."""
        job, shape = self._job, (self._job.members, len(events))
        job.first_scan, job.event_room = self._first_scan(events), room
        job.scans = empty(job.members, self._records["scan"])
        job.event_counts = empty(shape, np.int32)
        job.event_states = allocate_output((*shape, room, self._size), self._y0, FEWER_EVENTS)
        job.event_times = empty((*shape, room), np.float64)

    def _first_scan(self, events: Sequence[Event]) -> DeviceArray:
        scan = np.zeros(1, self._records["scan"])
        scan["watches"]["direction"] = [np.sign(event.direction) for event in events]
        scan["watches"]["left"] = [int(event.terminal) for event in events]
        scan["watches"]["has_action"] = [event.action is not None for event in events]
        self._job.may_end_early |= any(event.terminal for event in events)
        return asarray(scan)

    def run(self, progress: bool | None, description: str) -> None:
        self._fit_to_solver()
        with Progress(progress, description) as bar:
            self._engine.run([vars(self._job)], lambda: self._collect(bar), self._switch)
            bar.finish()
        if self._engine.ignores_switches:
            warnings.warn(
                "the right-hand side switches too often to step to each within step_limit, so the "
                "later switches were left to the step control. Raise step_limit if they matter",
                RuntimeWarning,
                stacklevel=users_stacklevel(),
            )

    def needs_second_try(self) -> bool:
        """If so, the engine is set for that. It writes the outputs at given times afresh, but any
        others need a new Recording."""
        return self.relay is not None and self.relay.begin_again(self._y0)

    @property
    def _output_size(self) -> int:
        return self._observed.length if self._observed else self._size

    def _allocate_outputs(self, shape: tuple[int, ...], advice: str) -> DeviceArray:
        outputs = allocate_output(shape, self._observed or self._y0, advice)
        if self._observed:
            self._job.observed = outputs
        else:
            self._job.out = outputs
        return outputs

    def _keep_outputs_of_steps(self) -> None:
        job, size = self._job, self._output_size
        self.steps = Entries(self._allocate_outputs((job.step_room, size), EVERY_STEP))
        job.time_stride, job.component_stride = size, 1
        if self._observed:
            start = job.first_observed = empty((1, size), self._observed.dtype)
        else:
            start = job.starts = self._y0.copy().reshape(1, size)  # The user's code may write y0.
        self.steps.pieces.append(start)

    def _fit_to_solver(self) -> None:
        job, size = self._job, self._engine.solver.memory_bytes
        job.slice = self._engine.time_slice
        job.memories = empty(job.members * size, np.uint8) if size else None
        if job.marks is None and (each := self._engine.solver.mark_bytes):
            job.marks = empty(job.members * self._size * each, np.uint8)

    def _switch(self) -> None:
        assert self.relay
        self.relay.pass_on()
        self._fit_to_solver()

    @property
    def _row_bytes(self) -> int:
        return self._size * self._y0.itemsize

    def _entries(self, *shape: int) -> Entries:
        return Entries(allocate_output(shape, self._y0, EVERY_STEP))

    def _collect(self, bar: Progress) -> None:
        engine, job = self._engine, self._job
        is_last = not engine.unfinished and not job.acts_on_host
        if self.log:
            self._collect_steps(self.log, is_last=is_last)
        if not is_last and math.isfinite(job.t_end):
            many = job.members > 1
            reached = _core.mean(engine.controls["t"]) if many else engine.fetch_controls()["t"][0]
            bar.update((reached - job.t0) / (job.t_end - job.t0 or 1))

    def _collect_steps(self, log: Entries, *, is_last: bool) -> None:
        job, attempts = self._job, int(self._engine.fetch_controls()["attempts"][0])
        count, self._attempts = attempts - self._attempts, attempts
        log.take(count, is_last=is_last)
        steps = log.pieces[-1][log.pieces[-1]["accepted"]] if count else np.empty(0)
        for entries in filter(None, (self.steps, self.polynomials)):
            entries.take(len(steps), is_last=is_last)
        if job.scans is not None:
            recorded = int(job.scans.get()["recorded"][0])
            for entries in filter(None, (self.occurrences, self.event_states)):
                entries.take(recorded, is_last=is_last)
        self._show(steps, self.call_events)
        if self.call_actions:
            self.call_actions()
        self._show(steps, self.call_observer)

    def _show(self, steps: NDArray[Any], reader: StepReader | None) -> None:
        if reader and len(steps):
            assert self._job.polynomials is not None
            self._engine.update_originals()
            reader(steps, self._job.polynomials[: len(steps)])
