"""The same PyCUDA code, through gpukern.pycuda and through PyCUDA itself."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import gpukern as gk
import gpukern.pycuda
from benchmarks.harness import OURS, Run, Workload
from benchmarks.launch import BLOCK, GRID, LAUNCHES, SIZE, SOURCE
from benchmarks.peers import pycuda

LIBRARIES = {OURS: gpukern.pycuda} | ({"PyCUDA": pycuda} if pycuda else {})
HOST = np.random.default_rng(0).random((2, SIZE), np.float32)


def launches(library: Any, style: str) -> Run:
    add = library.compiler.SourceModule(SOURCE).get_function("add").prepare("PPPi")
    arrays = [library.gpuarray.to_gpu(x) for x in (np.zeros_like(HOST[0]), *HOST)]
    x, y, z = arrays if style == "arrays" else [array.gpudata for array in arrays]
    size, block, grid = np.int32(SIZE), (BLOCK, 1, 1), (GRID, 1)

    def run() -> Any:
        arrays[0].fill(0)
        if style == "prepared":
            for _ in range(LAUNCHES):
                add.prepared_call(grid, block, x, y, z, SIZE)
        else:
            for _ in range(LAUNCHES):
                add(x, y, z, size, block=block, grid=grid)
        return arrays[0].get()

    return run


def native_launches() -> Run:
    add, (x, y, z) = gk.Module(SOURCE)["add"], map(gk.asarray, (HOST[0], *HOST))

    def run() -> Any:
        x.fill(0)
        for _ in range(LAUNCHES):
            add(x, y, z, SIZE, block=BLOCK, grid=GRID)
        return x.get()

    return run


def additions(library: Any) -> Run:
    a, b = map(library.gpuarray.to_gpu, HOST)

    def run() -> Any:
        for _ in range(LAUNCHES):
            result = a + b
        return result.get()

    return run


def maximum(library: Any, host: Any) -> Run:
    gpuarray, x = library.gpuarray, library.gpuarray.to_gpu(host)
    return lambda: gpuarray.max(x).get()


def in_each(make: Callable[..., Run], *arguments: Any) -> dict[str, Run]:
    return {name: make(library, *arguments) for name, library in LIBRARIES.items()}


def workloads() -> Iterator[Workload]:
    total = HOST[0] + HOST[1]
    for style, name in [
        ("arrays", "launch with 3 GPUArrays and an int"),
        ("allocations", "launch with 3 allocations and an int"),
        ("prepared", "`prepared_call`"),
    ]:
        runs, floor = in_each(launches, style), {"the native API": native_launches()}
        yield Workload(f"PyCUDA layer: {name}", total, runs, operations=LAUNCHES, references=floor)
    name = "PyCUDA layer: `a + b`, 1,024 float32"
    yield Workload(name, total, in_each(additions), operations=LAUNCHES)
    for power in (10, 20, 24):
        host = np.random.default_rng(0).random(2**power, np.float32)
        name = f"PyCUDA layer: `gpuarray.max(x).get()`, 2^{power} float32"
        yield Workload(name, host.max(), in_each(maximum, host))
