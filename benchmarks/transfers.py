"""Copies between the host and the device, and a graph against its launches."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gpukern as gk
from benchmarks import launch
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import cupy, torch

MEBIBYTES = [1, 4, 32, 256, 1024]
SAMPLES = 1024  # elements that stand for a copy's result
STEPS, REPLAYS = 100, 20


def _copies(mebibytes: int) -> Iterator[Workload]:
    host = np.random.default_rng(0).random(mebibytes << 18, np.float32)
    x, pinned, out = gk.asarray(host), gk.pinned_empty(host.shape, host.dtype), np.ones_like(host)
    pinned[...] = host
    some = slice(None, None, host.size // SAMPLES - 1)
    sample, last = host[some], x[-1, ...]

    def upload(copy: Run) -> Run:
        """Everyone writes to the same array, whose end is cleared before and read after."""

        def run() -> Any:
            last.fill(0)
            copy()
            return last.get()

        return run

    def download(copy: Run) -> Run:
        def run() -> Any:
            out[some] = 0
            return copy()[some].copy()

        return run

    up: dict[str, Run] = {OURS: lambda: x.set(host)}
    down: dict[str, Run] = {OURS: lambda: x.get(out)}
    new: dict[str, Run] = {OURS: x.get}
    if cupy:
        shared = cupy.from_dlpack(x)
        up["CuPy"] = lambda: shared.set(host)
        down["CuPy"] = lambda: shared.get(out=out)
        new["CuPy"] = shared.get
    if torch:
        tensor, source, target = torch.from_dlpack(x), torch.from_numpy(host), torch.from_numpy(out)
        up["PyTorch"] = lambda: tensor.copy_(source)
        down["PyTorch"] = lambda: target.copy_(tensor).numpy()
        new["PyTorch"] = lambda: tensor.cpu().numpy()
    largest = mebibytes == MEBIBYTES[-1]
    size = f"{mebibytes // 1024} GiB" if largest else f"{mebibytes} MiB"
    yield Workload(
        f"upload {size}, pageable",
        host[-1],
        {name: upload(run) for name, run in up.items()},
        bytes_read=host.nbytes,
        references={"pinned": upload(lambda: x.set(pinned))},
    )
    yield Workload(
        f"download {size}, pageable",
        sample,
        {name: download(run) for name, run in down.items()},
        bytes_read=host.nbytes,
        references={"pinned": download(lambda: x.get(pinned))},
    )
    if largest:
        contenders = {name: download(run) for name, run in new.items()}
        yield Workload(f"download {size} to a new array", sample, contenders, bytes_read=x.nbytes)


def _graph() -> Workload:
    total, one = gk.empty(launch.SIZE, np.float32), gk.ones(launch.SIZE, np.float32)
    kernel = gk.Module(launch.SOURCE)["add"]

    def steps() -> None:
        for _ in range(STEPS):
            kernel(total, total, one, launch.SIZE, grid=launch.GRID, block=launch.BLOCK)

    with gk.Graph() as graph:
        steps()

    def repeated(queue: Run) -> Run:
        def run() -> Any:
            total.fill(0)
            for _ in range(REPLAYS):
                queue()
            return total.get()

        return run

    return Workload(
        f"a launch in a graph of {STEPS}",
        STEPS * REPLAYS,
        {OURS: repeated(graph.launch)},
        operations=STEPS * REPLAYS,
        references={"one by one": repeated(steps)},
    )


def workloads() -> Iterator[Workload]:
    for mebibytes in MEBIBYTES:
        yield from _copies(mebibytes)
    yield _graph()
