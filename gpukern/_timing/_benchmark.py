"""gpukern.benchmark"""

import math
import operator
import time
from collections.abc import Callable, Sequence

import numpy as np

from gpukern import _core
from gpukern._units import format_seconds

# A sample has calls enough to last this long, so that the wait at its end adds little.
_SAMPLE_SECONDS = 0.002


class Timing:
    """What `benchmark` measured. All times are seconds for one call.

    `median` and `best` are over `samples`, each of which is the mean of `calls` calls in a row.
    `host` is the median time until a call returned. If that is close to `median`, the device was
    waiting for Python, or the function waits for the device.
    """

    def __init__(self, samples: Sequence[float], calls: int, host: float) -> None:
        self.samples, self.calls, self.host = tuple(samples), calls, host
        self.median, self.best = float(np.median(samples)), min(samples)

    def __repr__(self) -> str:
        median, best, host = map(format_seconds, (self.median, self.best, self.host))
        return (
            f"<Timing: {median} a call (best {best}, host {host}), from {len(self.samples)} "
            f"samples of {self.calls:,}>"
        )


def benchmark(fn: Callable[[], object], *, seconds: float = 0.2, samples: int = 3) -> Timing:
    """Time `fn()`, together with the work that it queues on the current device.

    The first call, which may compile, is not counted. Then it is called for about `seconds`, and
    for at least `samples` samples.
    """
    if not callable(fn):
        raise TypeError(
            f"benchmark() takes a function, not {type(fn).__name__}; write `lambda: ...` for a call"
        )
    if not 0 <= seconds < math.inf or operator.index(samples) < 1:
        raise ValueError(f"cannot measure for {seconds} seconds and at least {samples} samples")
    device = _core.current_device()

    def measure(calls: int) -> tuple[float, float]:
        start = time.perf_counter()
        for _ in range(calls):
            fn()
        returned = time.perf_counter()
        device.synchronize()
        return (time.perf_counter() - start) / calls, (returned - start) / calls

    measure(1)
    calls = 1
    while (first := measure(calls))[0] * calls < _SAMPLE_SECONDS:
        calls *= 2
    found, deadline = [first], time.perf_counter() + seconds
    while len(found) < samples or time.perf_counter() < deadline:
        found.append(measure(calls))
    totals, hosts = zip(*found, strict=True)
    return Timing(totals, calls, float(np.median(hosts)))


Timing.__module__ = "gpukern"
