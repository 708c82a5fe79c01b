"""The CPU device's speed and memory: python -m benchmarks.cpu_device"""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks.harness import duration

REPEATS = 7
THREADS, STEPS = 2**16, 500


def median_seconds(run: Callable[[], object], clock: Callable[[], float]) -> float:
    times = []
    for _ in range(REPEATS):
        start = clock()
        run()
        times.append(clock() - start)
    return statistics.median(times)


def count_instructions(ptx: str, name: str, steps: int) -> int:
    """The PTX instructions that one thread executes, if its one loop runs `steps` times."""
    body = ptx.split(f".entry {name}(")[1].split("\n}")[0]
    lines = re.findall(r"^\s*(\$\w+:|[@a-z].*;)$", body, re.MULTILINE)
    labels = [i for i, line in enumerate(lines) if line.endswith(":")]
    branches = [i for i, line in enumerate(lines) if re.search(r"\bbra\b", line)]
    if len(labels) > 1 or len(branches) != len(labels) or branches < labels:
        raise ValueError(f"{name} is not straight code with at most one loop")
    loop = branches[0] - labels[0] if labels else 0
    return len(lines) - len(labels) + (steps - 1) * loop


def instruction_rates(module: gk.Module) -> Iterator[tuple[str, str]]:
    """Each kernel is checked once, then timed by the processor time of all threads."""

    def rate(name: str, steps: int, expected: NDArray[Any], *arguments: Any, **shape: Any) -> str:
        module[name](*arguments, **shape)
        result = [x for x in arguments if isinstance(x, gk.DeviceArray)][-1].get()
        tolerance = 0 if expected.dtype.kind == "u" else 1e-5
        np.testing.assert_allclose(result, expected, rtol=tolerance, equal_nan=False)
        seconds = median_seconds(lambda: module[name](*arguments, **shape), time.process_time)
        total = count_instructions(module.ptx or "", name, steps) * expected.size
        return f"{total / seconds / 1e9:.1f} G thread-instructions/s per core"

    random, line = np.random.default_rng(0), {"size": THREADS, "block": 256}
    for name, dtype in (("iterate_float", "float32"), ("iterate_double", "float64")):
        v = random.uniform(0, 0.5, THREADS).astype(dtype)
        limit = (0.5 * v + 0.25) / (1 - v * v)
        yield f"{dtype} arithmetic", rate(name, STEPS, limit, gk.asarray(v), STEPS, **line)

    bits = random.integers(1, 2**32, THREADS, np.uint32)
    seeds = gk.asarray(bits)
    for _ in range(STEPS):
        bits ^= bits << 13
        bits ^= bits >> 17
        bits ^= bits << 5
    yield "integer arithmetic", rate("xorshift", STEPS, bits, seeds, STEPS, **line)

    x = random.random(2**24, np.float32)
    yield (
        "one element a thread, 2^24 float32",
        rate("twice_plus_one", 1, 2 * x + 1, gk.asarray(x), size=x.size, block=256),
    )

    a = random.random((384, 384), np.float32)
    arguments = gk.asarray(a), gk.empty(a.shape, a.dtype), 24
    yield (
        "matrix product through shared memory",
        rate("square", 24, a @ a, *arguments, grid=(24, 24), block=(16, 16)),
    )


def reduction_times() -> Iterator[tuple[str, str]]:
    for power in (24, 10):
        host = np.random.default_rng(0).normal(size=2**power).astype(np.float32)
        x = gk.asarray(host)
        np.testing.assert_equal(gk.max(x), host.max())
        yield f"gk.max, 2^{power} float32", duration(median_seconds(x.max, time.perf_counter))


def peak_kibibytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def peak_memory(module: gk.Module) -> Iterator[tuple[str, str]]:
    kernel = module["count_blocks"]
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the compiler's peak.
    for blocks in (10**3, 10**5, 10**6):
        count = gk.asarray(np.zeros(1, np.uint32))
        kernel(count, grid=blocks, block=64)
        np.testing.assert_equal(count.item(), blocks)
        peak = peak_kibibytes() / 1024
        yield f"the process's peak memory after {blocks:,} blocks", f"{peak:.1f} MiB"


def main() -> None:
    with gk.Device("cpu") as device:
        module = gk.Module.load(Path(__file__).with_suffix(".cu"))
        print(f"{device.name}, {device.attributes['multiprocessor_count']} cores\n")
        print("| workload | result |\n|---|---|")
        # Memory comes first, before large arrays raise the peak.
        for rows in (peak_memory(module), instruction_rates(module), reduction_times()):
            for name, result in rows:
                print(f"| {name} | {result} |", flush=True)


if __name__ == "__main__":
    main()
