"""The cost of a launch: three arrays and an int, many times in a row."""

from collections.abc import Callable, Iterator
from ctypes import c_void_p
from pathlib import Path
from typing import Any

import numpy as np

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import cuda_core, cupy, native, pycuda

SOURCE = Path(__file__).with_name("add.cu").read_text()
SIZE, BLOCK, GRID, LAUNCHES = 1024, 256, 4, 5000


def workloads() -> Iterator[Workload]:
    host = np.random.default_rng(0).random((2, SIZE), np.float32)
    out, a, b = gk.empty(SIZE, np.float32), gk.asarray(host[0]), gk.asarray(host[1])
    pointers, size, turns = (out.ptr, a.ptr, b.ptr), np.int32(SIZE), range(LAUNCHES)
    kernel = gk.Module(SOURCE)["add"]

    def checked(launch_all: Callable[[], Any]) -> Run:
        """Everyone writes to the same array, which is cleared before and read after."""

        def run() -> Any:
            out.fill(0)
            launch_all()
            return out.get()

        return run

    def ours() -> None:
        for _ in turns:
            kernel(out, a, b, SIZE, grid=GRID, block=BLOCK)

    def automatic() -> None:
        for _ in turns:
            kernel(out, a, b, SIZE, size=SIZE)

    contenders, references = {OURS: ours}, {"with size=": automatic}
    if cupy:
        raw = cupy.RawKernel(SOURCE, "add")
        memories = (cupy.cuda.UnownedMemory(address, 4 * SIZE, out) for address in pointers)
        arrays = [cupy.ndarray(SIZE, "f4", cupy.cuda.MemoryPointer(x, 0)) for x in memories]

        def with_cupy() -> None:
            x, y, z = arrays
            for _ in turns:
                raw((GRID,), (BLOCK,), (x, y, z, size))

        contenders["CuPy"] = with_cupy
    if pycuda:
        function = pycuda.compiler.SourceModule(SOURCE).get_function("add").prepare("PPPi")

        def with_pycuda() -> None:
            x, y, z = pointers
            for _ in turns:
                function.prepared_call((GRID, 1), (BLOCK, 1, 1), x, y, z, SIZE)

        contenders["PyCUDA (prepared)"] = with_pycuda
    if cuda_core:
        device = cuda_core.Device()
        device.set_current()
        options = cuda_core.ProgramOptions(arch=f"sm_{device.arch}")
        code = cuda_core.Program(SOURCE, code_type="c++", options=options).compile("cubin")
        compiled, config = code.get_kernel("add"), cuda_core.LaunchConfig(grid=GRID, block=BLOCK)

        def with_cuda_core() -> None:
            launch, stream, (x, y, z) = cuda_core.launch, device.default_stream, pointers
            for _ in turns:
                launch(stream, config, compiled, x, y, z, size)

        contenders["cuda.core (raw pointers)"] = with_cuda_core
    if library := native():
        references["C"] = lambda: library.launch_from_c(*map(c_void_p, pointers), SIZE, LAUNCHES)
    yield Workload(
        "launch: 3 arrays and an int",
        host[0] + host[1],
        {name: checked(run) for name, run in contenders.items()},
        operations=LAUNCHES,
        references={name: checked(run) for name, run in references.items()},
    )
