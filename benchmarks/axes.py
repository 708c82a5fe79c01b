"""The max along each axis of wide, tall and square arrays, beside that of all their elements."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import gpukern as gk
from benchmarks.harness import OURS, Workload
from benchmarks.peers import cupy, finished, to_host, torch

POWERS = [(14, 14), (24, 4), (4, 24)]


def workloads() -> Iterator[Workload]:
    host = np.random.default_rng(0).standard_normal(2**28, np.float32)
    x, largest = gk.asarray(host), host.max()
    for rows, columns in POWERS:
        shape = (2**rows, 2**columns)
        maxima = {OURS: x.reshape(shape).max}
        if cupy:
            maxima["CuPy"] = cupy.from_dlpack(x).reshape(shape).max
        if torch:
            maxima["PyTorch"] = torch.from_dlpack(x).reshape(shape).amax
        for axis in (0, 1):
            yield Workload(
                f"max along axis {axis} of (2^{rows}, 2^{columns}) float32",
                host.reshape(shape).max(axis),
                {name: finished(partial(maximum, axis)) for name, maximum in maxima.items()},
                bytes_read=host.nbytes,
                references={"our flat max": x.max},
                others_expected={"our flat max": largest},
                fetch=to_host,
            )
