"""Following one system through its launches, and collecting what each leaves."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array._creation import asarray
from gpukern._core import DeviceArray
from gpukern._devices import cpu
from gpukern._errors import OutOfMemoryError
from gpukern.ode._engine import Engine, Status, allocate_output
from gpukern.ode._inputs import Start
from gpukern.ode._progress import Progress
from gpukern.ode._system import Event

LOG_ROOM = 4096  # attempts in one launch
# A buffer for steps or events has up to this many entries and bytes.
MAX_ENTRIES = 512
BUFFER_BYTES = 64 << 20

EVERY_STEP = "Every step is kept: pass t_eval for only the times you need, and no dense_output."
FEWER_TIMES = "Pass fewer times in t_eval."


def require_host_memory(start: Start, count: int, advice: str) -> None:
    if start.on_host:
        require_host_bytes(count * start.y.itemsize, advice)


def require_host_bytes(needed: int, advice: str) -> None:
    """The system would promise the memory, and kill the process when it is used."""
    if needed > BUFFER_BYTES and needed > (free := cpu().memory_info().free):
        raise OutOfMemoryError(
            f"the solution needs {needed:,} bytes on the host, which has {free:,} free. {advice}"
        )


class Rows:
    """Vectors, or stacks of them, that launches write one after another."""

    def __init__(self, shape: tuple[int, ...], like: DeviceArray, least: int = 1) -> None:
        self._shape, self._like, self._least = shape, like, least
        fitting = BUFFER_BYTES // (math.prod(shape) * like.itemsize)
        self._room = max(least, min(MAX_ENTRIES, fitting))
        self._full: list[DeviceArray] = []
        self._buffer, self._used = self._allocate(0), 0

    def _allocate(self, rows: int) -> DeviceArray:
        return allocate_output((rows, *self._shape), self._like, EVERY_STEP)

    def free(self) -> DeviceArray:
        """Where the next rows go."""
        if len(self._buffer) - self._used < self._least:
            self._full.append(self._buffer[: self._used])
            self._buffer, self._used = self._allocate(self._room), 0
        return self._buffer[self._used :]

    def advance(self, rows: int) -> None:
        self._used += rows

    def join(self) -> DeviceArray:
        pieces = [*self._full, self._buffer[: self._used]]
        whole, row = self._allocate(sum(map(len, pieces))), 0
        for piece in pieces:
            whole[row : row + len(piece)] = piece
            row += len(piece)
        return whole


class Trajectory:
    """After `run`: `states` has a row for each output, and `log` a record for each attempt."""

    def __init__(
        self, engine: Engine, times: NDArray[np.float64] | None, dense: bool, events: list[Event]
    ) -> None:
        self._engine, job = engine, engine.job
        y0, size = job["y0"], job["y0"].size
        self._every_step = self.polynomials = self._event_states = None
        if times is None:
            self._every_step = Rows((size,), y0)
            self._every_step.free()[0] = y0
            self._every_step.advance(1)
            job["time_count"] = -1
        else:
            job["out"] = allocate_output((times.size, size), y0, FEWER_TIMES)
            job["times"] = asarray(times)
            job["time_count"] = times.size
        if dense:
            self.polynomials = Rows(
                (engine.solver.problem.method._constants["DEGREE"] + 1, size), y0
            )
        if events:
            self._event_states = Rows((size,), y0, least=len(events))
            crossings = np.zeros(1, engine.solver.records["crossings"])
            crossings["directions"] = [np.sign(event.direction) for event in events]
            crossings["left"] = [int(event.terminal) for event in events]
            job["may_end_early"] = any(event.terminal for event in events)
            job["crossings"] = asarray(crossings)
            engine.reserve("occurrences", MAX_ENTRIES)
        job["log_room"] = len(engine.reserve("log", LOG_ROOM))

    def _provide_room(self) -> None:
        job = self._engine.job
        buffers = {"out": self._every_step, "dense": self.polynomials}
        free = {field: rows.free() for field, rows in buffers.items() if rows}
        job.update(free, step_room=min(map(len, free.values()), default=-1))
        if self._event_states:
            job["event_states"] = self._event_states.free()
            job["event_room"] = len(job["event_states"])

    def run(self, progress: Progress) -> None:
        job = self._engine.job
        attempts = steps = 0
        logs: list[NDArray[Any]] = []
        occurrences: list[NDArray[Any]] = []
        while True:
            self._provide_room()
            summary = self._engine.launch()
            self.control: np.void = self._engine.control
            new_attempts, new_steps = (
                int(self.control["attempts"]) - attempts,
                int(self.control["accepted"]) - steps,
            )
            attempts, steps = attempts + new_attempts, steps + new_steps
            if new_attempts or not logs:
                logs.append(job["log"][:new_attempts].get())
            for rows in filter(None, (self._every_step, self.polynomials)):
                rows.advance(new_steps)
            if self._event_states and (summary["events"] or not occurrences):
                self._event_states.advance(int(summary["events"]))
                occurrences.append(job["occurrences"][: summary["events"]].get())
            if new_attempts:
                progress.update((self.control["t"] - job["t0"]) / (job["t_end"] - job["t0"]))
            if self.control["status"] != Status.RUNNING:
                break
        self.log: NDArray[Any] = logs[0] if len(logs) == 1 else np.concatenate(logs)
        self.states = (
            self._every_step.join() if self._every_step else job["out"][: self.control["outputs"]]
        )
        if self._event_states:
            self.occurrences: NDArray[Any] = np.concatenate(occurrences)
            self.event_states = self._event_states.join()
