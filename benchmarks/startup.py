"""The cost of getting a kernel, and of the import."""

import itertools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import cupy, pycuda

SOURCE = 'extern "C" __global__ void store(long long *x) { *x = %dLL; }'
_unused_numbers = itertools.count(time.time_ns())


def _compiles(name: str, number: Callable[[], int]) -> Workload:
    """From source text to a loaded kernel, which is launched once to check it."""
    out = gk.empty(1, np.int64)

    def checked(build_and_launch: Callable[[str], Any]) -> Run:
        def run() -> Any:
            value = number()
            build_and_launch(SOURCE % value)
            return out.item() - value

        return run

    builders: dict[str, Callable[[str], Any]] = {OURS: lambda text: gk.Module(text)["store"](out)}
    address = np.uint64(out.ptr)
    if cupy:

        def with_cupy(text: str) -> None:
            cupy.clear_memo()  # Otherwise a known source would not even reach its disk cache.
            cupy.RawModule(code=text).get_function("store")((1,), (1,), (address,))

        builders["CuPy"] = with_cupy
    if pycuda:
        builders["PyCUDA"] = lambda text: pycuda.compiler.SourceModule(text).get_function("store")(
            address, block=(1, 1, 1)
        )
    return Workload(name, 0, {key: checked(build) for key, build in builders.items()})


def _importer(module: str) -> Run:
    # -P, so that it is the installed package and not the checkout.
    return lambda: subprocess.run([sys.executable, "-P", "-c", f"import {module}"]).returncode


def workloads() -> Iterator[Workload]:
    yield _compiles("compile and load a new small kernel", _unused_numbers.__next__)
    yield _compiles("the same from the disk cache", lambda: 1)
    yield Workload(
        "start Python and import",
        0,
        {OURS: _importer("gpukern")},
        references={"NumPy alone": _importer("numpy")},
    )
