"""Timing contenders, checking their results, and reporting ratios."""

import importlib
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

OURS = "gpukern"
ROUNDS = 7
ROUND_SECONDS = 0.03
ENOUGH_SECONDS = 2.0  # A slow contender gets fewer rounds.

Run = Callable[[], Any]


@dataclass
class Workload:
    name: str
    expected: Any
    contenders: dict[str, Run]  # Each waits for its work, and returns a result on the host.
    tolerance: float = 0.0
    operations: int = 1  # in one run
    bytes_read: int = 0
    # Timed too, but no peers: a floor, or a slower way of our own.
    references: dict[str, Run] = field(default_factory=dict)
    others_expected: dict[str, Any] = field(default_factory=dict)  # if a reference does other work
    fetch: Callable[[Any], Any] = lambda result: result  # to the host, outside the timing
    need_no_warm_up: tuple[str, ...] = ()  # so their first run counts
    runs_once: bool = False  # and that first run is what counts
    shows_errors: bool = False


def optional(name: str) -> Any:
    """The module, or None if it cannot be imported. If it is installed, a warning says why."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        if find_spec(name.partition(".")[0]):
            warnings.warn(f"{name} is left out: {error}", stacklevel=2)
        return None


class Timed(NamedTuple):
    """What a contender returns if it runs in another process, and so must time itself."""

    seconds: float
    result: Any


def _time(run: Run) -> Timed:
    start = time.perf_counter()
    result = run()
    seconds = time.perf_counter() - start
    return result if isinstance(result, Timed) else Timed(seconds, result)


def _round(run: Run) -> Iterator[float]:
    deadline = time.perf_counter() + ROUND_SECONDS
    while time.perf_counter() < deadline:
        yield _time(run).seconds


class Outcome(NamedTuple):
    seconds: float  # the median, for one operation
    error: float


def _checked_error(workload: Workload, name: str, result: Any) -> float:
    expected = workload.others_expected.get(name, workload.expected)
    # For a gigabyte, this takes a small part of the time that the comparison below would.
    if np.shape(expected) in ((), np.shape(result)) and np.all(result == expected):
        return 0.0
    message = f"{name} is wrong on: {workload.name}"
    np.testing.assert_allclose(
        result, expected, rtol=workload.tolerance, equal_nan=False, err_msg=message
    )
    return float(np.max(abs(result - expected)))


def measure(workload: Workload) -> dict[str, Outcome]:
    """Contenders take turns, so that drift affects them alike."""
    runs = workload.contenders | workload.references
    errors: dict[str, float] = {}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for name, run in runs.items():
        seconds, result = _time(run)
        if workload.runs_once or name in workload.need_no_warm_up:
            times[name].append(seconds)
        errors[name] = _checked_error(workload, name, workload.fetch(result))
    for _ in range(0 if workload.runs_once else ROUNDS):
        for name, run in runs.items():
            if sum(times[name]) < ENOUGH_SECONDS:
                times[name] += _round(run)
    return {
        name: Outcome(statistics.median(taken) / workload.operations, errors[name])
        for name, taken in times.items()
    }


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e6, "us") if seconds < 2e-3 else (seconds * 1e3, "ms")
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


HEADING = "| workload | gpukern | best peer | speed-up | others |\n|---|---|---|---|---|"


def report(workload: Workload, outcomes: dict[str, Outcome]) -> str:
    """A row of a Markdown table."""
    times = {name: outcome.seconds for name, outcome in outcomes.items()}
    texts = {
        name: duration(seconds) + f" (error {error:.0e})" * workload.shows_errors
        for name, (seconds, error) in outcomes.items()
    }
    ours = texts[OURS]
    if workload.bytes_read:
        ours += f" ({workload.bytes_read / times[OURS] / 1e9:,.0f} GB/s)"
    peers = sorted((name for name in workload.contenders if name != OURS), key=times.__getitem__)
    others = [f"{name} {texts[name]}" for name in peers]
    others += [
        f"{name} {texts[name]} (we take {times[OURS] / times[name]:.3g}x)"
        for name in workload.references
    ]
    best = ratio = ""
    if peers:
        best, ratio = others.pop(0), f"{times[peers[0]] / times[OURS]:.2f}x"
    return f"| {workload.name} | {ours} | {best} | {ratio} | {', '.join(others)} |"
