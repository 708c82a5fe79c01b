"""Drawing 2^26 numbers. The contenders' differ, so their moments are what is checked."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpukern as gk
from benchmarks.harness import OURS, Workload
from benchmarks.peers import cupy, finished, to_host, torch

SIZE = 2**26
# PyTorch's name for each, and the means of x + 1 and of x^2.
DRAWS = {"random": ("rand", [3 / 2, 1 / 3]), "standard_normal": ("randn", [1.0, 1.0])}


def _moments(result: Any) -> Any:
    x = to_host(result)
    return np.array([x.mean(dtype=float) + 1, np.square(x).mean(dtype=float)])


def workloads() -> Iterator[Workload]:
    for name, (in_torch, moments) in DRAWS.items():
        for dtype in ("float32", "float64"):
            sources = {OURS: gk.random.default_rng(0)}
            if cupy:
                sources |= {"CuPy": cupy.random, "CuPy's Generator": cupy.random.default_rng(0)}
            draws: dict[str, Callable[[], Any]] = {
                library: partial(getattr(source, name), SIZE, dtype=np.dtype(dtype))
                for library, source in sources.items()
            }
            if torch:
                draw = getattr(torch, in_torch)
                draws["PyTorch"] = partial(draw, SIZE, dtype=getattr(torch, dtype), device="cuda")
            yield Workload(
                f"`{name}`, 2^26 {dtype}",
                np.array(moments),
                {library: finished(draw) for library, draw in draws.items()},
                tolerance=2e-3,  # ten standard errors or more
                bytes_read=SIZE * np.dtype(dtype).itemsize,
                fetch=_moments,
            )
