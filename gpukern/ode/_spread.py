"""An ensemble in batches, on the workers of an executor, which does all the scheduling."""

import concurrent.futures
import math
import operator
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._arguments import InOut, Out, Pointer
from gpukern._array import asarray, share_array
from gpukern._core import DeviceArray
from gpukern._nested import map_values
from gpukern.ode._batch import Plan, solve_batch
from gpukern.ode._inputs import Each, Start
from gpukern.ode._loans import Loan, changed, read_only, write_back
from gpukern.ode._members import ENDING, EnsembleSolution
from gpukern.ode._memory import FEWER_TIMES, require_host_bytes
from gpukern.ode._observing import require_one_count
from gpukern.ode._occurrences import joined
from gpukern.ode._progress import Progress
from gpukern.ode._spans import Spans
from gpukern.ode._strategy import MAX_THREADS

# A batch with this many threads fills the largest GPU, and more would only make a loss dearer.
BATCH_THREADS = 1 << 18
BATCH_OUTPUT_BYTES = 256 << 20


@dataclass
class _Sent:
    """A device array on its way to a worker's device."""

    values: NDArray[Any]


def _send(value: Any) -> Any:
    if isinstance(value, Each):
        return Each(np.asarray(value._rows()))
    if isinstance(value, Pointer | Out | InOut):
        raise TypeError(
            f"a gk.{type(value).__name__} in args cannot reach an executor's workers; pass an array"
        )
    array = share_array(value)
    return value if array is None else _Sent(np.asarray(array))


def _plain(value: Any) -> Any:
    """A struct as dicts and tuples, which pickle even where the user's own class does not."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, tuple | list) else value


def _receive(value: Any) -> Any:
    """A member's row is its own, and can go back. What all share is each worker's copy."""
    if isinstance(value, Each):
        return Each(value.values.copy())
    return read_only(value)


class _Solved(NamedTuple):
    y: NDArray[Any]
    others: dict[str, NDArray[Any]]  # of the solution's arrays
    endings: NDArray[Any]
    written: dict[int, NDArray[Any]]  # the rows of each Each that changed, by its place in args
    observed: NDArray[Any] | None


class _Batch:
    """What a worker calls. Dask would take tuples apart, to look for tasks and keys in them."""

    def __init__(
        self, plan: Plan, y0: NDArray[Any], args: Sequence[Any], rows: range, spans: Spans | None
    ) -> None:
        own = slice(rows.start, rows.stop)
        self.plan, self.members = plan, len(rows)
        self.spans = None if spans is None else spans[own]
        self.y0 = y0[own] if y0.ndim == 2 else y0
        self.args = [Each(x.values[own]) if isinstance(x, Each) else x for x in args]

    def solve(self) -> _Solved:
        uploads: list[Loan] = []

        def receive(value: Any) -> Any:
            if not isinstance(value, _Sent):
                return _receive(value)
            array = asarray(value.values)
            uploads.append(Loan(read_only(value.values), array, "an array in args"))
            return array

        start, args = Start(asarray(self.y0), on_host=True), map_values(receive, self.args)
        solution = solve_batch(self.plan, start, args, self.members, False, spans=self.spans)
        for upload in uploads:
            upload.give_back()
        written = {
            position: used.values
            for position, (used, given) in enumerate(zip(args, self.args, strict=True))
            if isinstance(used, Each) and changed(given.values, used.values).any()
        }
        others = solution._arrays()
        observed = others.pop("observed", None)
        return _Solved(others.pop("y"), others, solution._endings(), written, observed)


def solve_members(batch: _Batch) -> _Solved:
    """Dask shows a task under its function's name."""
    return batch.solve()


def _adapt(executor: Any) -> tuple[concurrent.futures.Executor, int]:
    """It as a standard executor, and how many batches it runs at once."""
    if hasattr(executor, "get_executor"):  # A Dask client. It would hash the data of a pure task.
        return executor.get_executor(pure=False), sum(executor.nthreads().values())
    if not hasattr(executor, "submit"):
        raise TypeError(
            "executor must be a Dask client or a concurrent.futures.Executor, "
            f"not {type(executor).__name__}"
        )
    return executor, getattr(executor, "_max_workers", 0)


def _batch_size(members: int, workers: int, y0: NDArray[Any], times: int) -> int:
    """Each worker gets the same number of batches, as few as their limits allow."""
    workers, size = workers or os.cpu_count() or 1, y0.shape[-1]
    fitting = BATCH_OUTPUT_BYTES // max(size * times * y0.itemsize, 1)
    most = max(min(BATCH_THREADS // min(size, MAX_THREADS), fitting), 1)
    batches = workers * math.ceil(members / (workers * most))
    return math.ceil(members / batches) if members else 1


def _with_part(
    observed: NDArray[Any] | None, members: int, rows: slice, part: NDArray[Any]
) -> NDArray[Any]:
    """Only a worker learns how many values `observe` gives, and of what type."""
    if observed is None:
        require_host_bytes(members * math.prod(part.shape[1:]) * part.itemsize, FEWER_TIMES)
        observed = np.empty((members, *part.shape[1:]), part.dtype)
    require_one_count({part.shape[1], observed.shape[1]})
    observed = observed.astype(np.result_type(observed, part), copy=False)
    observed[rows] = part
    return observed


def solve_on(
    executor: Any,
    plan: Plan,
    y0: NDArray[Any] | DeviceArray,
    args: Sequence[Any],
    members: int,
    batch_size: int | None,
    progress: bool | None,
    spans: Spans | None,
) -> EnsembleSolution:
    """Given host data, this touches no device and compiles nothing."""
    if batch_size is not None and (batch_size := operator.index(batch_size)) < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    pool, workers = _adapt(executor)
    host, sent = np.asarray(y0), map_values(_send, args)
    if not (plan.takes_turns or plan.observer):  # No Python function gets them.
        sent = _plain(sent)
    shape = (members, host.shape[-1], plan.kept_times)
    require_host_bytes(math.prod(shape) * host.itemsize, FEWER_TIMES)
    y, endings = np.empty(shape, host.dtype), np.empty(members, ENDING)
    times = plan.times.size if plan.observer else plan.kept_times  # that a worker keeps
    size = batch_size or _batch_size(members, workers, host, times)
    pending, others, done, observed = {}, {}, 0, None
    try:
        for first in range(0, max(members, 1), size):  # Even with no members, mistakes show.
            rows = range(first, min(first + size, members))
            pending[pool.submit(solve_members, _Batch(plan, host, sent, rows, spans))] = rows
        with Progress(progress, "solve_ensemble") as bar:
            for future in concurrent.futures.as_completed(pending):
                rows, solved = pending.pop(future), future.result()
                own = slice(rows.start, rows.stop)
                y[own], endings[own] = solved.y, solved.endings
                if solved.observed is not None:
                    observed = _with_part(observed, members, own, solved.observed)
                others[rows.start] = solved.others
                for position, values in solved.written.items():
                    write_back(args[position].values, own, values, f"the Each in args[{position}]")
                done += len(rows)
                bar.update(done / members if members else 1)
    finally:
        for future in pending:
            future.cancel()
    arrays = {"y": y} | joined([others[first] for first in sorted(others)])
    arrays |= {} if observed is None else {"observed": observed}
    if isinstance(y0, DeviceArray):
        arrays = {name: asarray(x, device=y0.device) for name, x in arrays.items()}
    return plan.solution(arrays, endings, spans)
