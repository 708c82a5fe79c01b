"""Maxima and error norms, each until its result is on the host."""

from collections.abc import Iterator
from ctypes import c_float, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import cupy, native, pycuda, torch

RTOL, ATOL = 1e-8, 1e-10
_random = np.random.default_rng(0)


def _complex(size: int) -> NDArray[Any]:
    return _random.standard_normal(2 * size).view(complex)


def _max_of_real_parts() -> Workload:
    host = _complex(1000)
    z = gk.asarray(host)
    contenders: dict[str, Run] = {OURS: lambda: gk.max(z.real)}
    if cupy:
        c = cupy.asarray(host)
        contenders["CuPy"] = lambda: c.real.max().item()
    if torch:
        t = torch.from_numpy(host).cuda()
        contenders["PyTorch"] = lambda: t.real.max().item()
    if pycuda:
        p = pycuda.gpuarray.to_gpu(host)
        contenders["PyCUDA"] = lambda: pycuda.gpuarray.max(p.real).get()
    return Workload("`max(z.real)`, 1,000 complex128", host.real.max(), contenders)


def _maxima(power: int) -> Iterator[Workload]:
    host = _random.standard_normal(2**power, np.float32)
    x = gk.asarray(host)
    maxima: dict[str, Run] = {OURS: lambda: gk.max(x)}
    indices: dict[str, Run] = {OURS: lambda: gk.argmax(x)}
    references: dict[str, Run] = {}
    if cupy:
        c = cupy.asarray(host)
        maxima["CuPy"], indices["CuPy"] = lambda: c.max().item(), lambda: c.argmax().item()
    if torch:
        t = torch.from_numpy(host).cuda()
        maxima["PyTorch"], indices["PyTorch"] = lambda: t.max().item(), lambda: t.argmax().item()
    if pycuda:
        p = pycuda.gpuarray.to_gpu(host)
        maxima["PyCUDA"] = lambda: pycuda.gpuarray.max(p).get()
    largest = power == 28
    if library := native():
        library.cub_max.restype, scratch = c_float, gk.empty(1 << 20, np.uint8)
        # CUB is the bar where bandwidth is all that counts; elsewhere the peers are Python's.
        (maxima if largest else references)["CUB from C++"] = lambda: library.cub_max(
            c_void_p(x.ptr), x.size, c_void_p(scratch.ptr)
        )
    name, size = f"2^{power} float32", host.nbytes
    yield Workload(f"max, {name}", host.max(), maxima, bytes_read=size, references=references)
    if largest:
        yield Workload(f"argmax, {name}", host.argmax(), indices, bytes_read=size)


def _error_norm(size: int, label: str) -> Workload:
    host = [_complex(size) for _ in range(3)]

    def expression(module: Any, e: Any, u: Any, v: Any) -> Any:
        scale = ATOL + RTOL * module.maximum(module.abs(u), module.abs(v))
        return module.sqrt(module.mean((module.abs(e) / scale) ** 2)).item()

    e, u, v = map(gk.asarray, host)
    contenders: dict[str, Run] = {OURS: lambda: gk.error_norm(e, u, v, rtol=RTOL, atol=ATOL)}
    if cupy:
        c = list(map(cupy.asarray, host))
        contenders["CuPy"] = lambda: expression(cupy, *c)
    if torch:
        t = [torch.from_numpy(array).cuda() for array in host]
        contenders["PyTorch"] = lambda: expression(torch, *t)
    if pycuda:
        p = list(map(pycuda.gpuarray.to_gpu, host))
        fused = pycuda.reduction.ReductionKernel(
            np.float64,
            neutral="0",
            reduce_expr="a + b",
            map_expr=f"norm(e[i] / ({ATOL} + {RTOL} * sqrt(fmax(norm(u[i]), norm(v[i])))))",
            arguments=", ".join(f"const pycuda::complex<double> *{name}" for name in "euv"),
        )
        contenders["PyCUDA (fused)"] = lambda: (fused(*p).get() / size) ** 0.5
    return Workload(
        f"error norm, {label} complex128",
        expression(np, *host),
        contenders,
        tolerance=1e-12,
        bytes_read=3 * host[0].nbytes * (size > 1000),
    )


def workloads() -> Iterator[Workload]:
    yield _max_of_real_parts()
    for power in (20, 24, 28):
        yield from _maxima(power)
    yield _error_norm(1000, "1,000")
    yield _error_norm(2**24, "2^24")
