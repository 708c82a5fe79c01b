"""gk.fuse beside the kernels that were written by hand, and beside the same function unfused."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload

RTOL, ATOL = 1e-6, 1e-8
CALLS = 100  # of a small function, before one wait
_random = np.random.default_rng(0)


def largest(e: Any, a: Any, b: Any) -> Any:
    return np.max(abs(e) / (ATOL + RTOL * np.maximum(abs(a), abs(b))))


def rms(e: Any, a: Any, b: Any) -> Any:
    return np.sqrt(np.mean((abs(e) / (ATOL + RTOL * np.maximum(abs(a), abs(b)))) ** 2))


def axpy(alpha: float, x: Any, y: Any) -> Any:
    return alpha * x + y


def laplace(u: Any) -> Any:
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def _numbers(size: int, dtype: str) -> Any:
    real = np.finfo(dtype).dtype
    return _random.standard_normal(size * np.dtype(dtype).itemsize // real.itemsize, real).view(
        dtype
    )


def _error_norm(function: Any, norm: Any, host: list[Any], label: str) -> Workload:
    e, a, b = map(gk.asarray, host)
    fused = gk.fuse(function)
    return Workload(
        f"fused {norm} error norm, {label} {e.dtype}",
        function(*host),
        {OURS: lambda: fused(e, a, b)},
        tolerance=100 * float(np.finfo(e.dtype).eps),
        bytes_read=3 * e.nbytes * (e.size > 1000),
        references={
            "gk.error_norm": lambda: gk.error_norm(e, a, b, rtol=RTOL, atol=ATOL, norm=norm),
            "unfused": lambda: function(e, a, b),
        },
    )


def _on_device(name: str, function: Any, host: list[Any], calls: int) -> Workload:
    arguments = [gk.asarray(x) if isinstance(x, np.ndarray) else x for x in host]

    def run_of(called: Any) -> Run:
        def run() -> Any:
            for _ in range(calls):
                result = called(*arguments)
            gk.synchronize()
            return result

        return run

    return Workload(
        name,
        function(*host),
        {OURS: run_of(gk.fuse(function))},
        tolerance=1e-12,
        operations=calls,
        references={"unfused": run_of(function)},
        fetch=lambda result: result.get(),
    )


def workloads() -> Iterator[Workload]:
    small = [_numbers(1000, "complex128") for _ in range(3)]
    yield _error_norm(rms, "rms", small, "1,000")
    yield _on_device("fused `a * x + y`, 1,000 complex128", axpy, [2.5, *small[:2]], CALLS)
    for dtype in ("float32", "float64", "complex64", "complex128"):
        host = [_numbers(2**24, dtype) for _ in range(3)]
        yield _error_norm(largest, "max", host, "2^24")
        yield _error_norm(rms, "rms", host, "2^24")
    grid = _numbers(2**24, "float64").reshape(4096, 4096)
    yield _on_device("fused periodic Laplacian, 4,096^2 float64", laplace, [grid], 1)
