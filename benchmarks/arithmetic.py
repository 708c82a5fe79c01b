"""Elementwise work: what a small call costs, and how near a large one comes to a plain copy."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import cupy, finished, pycuda, to_host, torch

CALLS = 5000
SIDE = 2**13
_random = np.random.default_rng(0)


def _uploads() -> dict[str, Callable[[NDArray[Any]], Any]]:
    uploads: dict[str, Callable[[NDArray[Any]], Any]] = {OURS: gk.asarray}
    if cupy:
        uploads["CuPy"] = cupy.asarray
    if torch:
        uploads["PyTorch"] = lambda host: torch.from_numpy(host).cuda()
    return uploads


def _small_sum() -> Workload:
    a, b = _random.random((2, 1024), np.float32)
    uploads = _uploads() | ({"PyCUDA": pycuda.gpuarray.to_gpu} if pycuda else {})

    def repeated(x: Any, y: Any) -> Run:
        def run() -> Any:
            for _ in range(CALLS):
                total = x + y
            return to_host(total)

        return run

    contenders = {name: repeated(upload(a), upload(b)) for name, upload in uploads.items()}
    return Workload("`a + b`, 1,024 float32", a + b, contenders, operations=CALLS)


def _large(name: str, function: Callable[..., Any], *hosts: NDArray[Any]) -> Workload:
    def contender(upload: Callable[[NDArray[Any]], Any]) -> Run:
        arrays = list(map(upload, hosts))
        return finished(lambda: function(*arrays))

    expected = function(*hosts)
    traffic = expected.nbytes + sum(host.nbytes for host in hosts)
    source = gk.zeros(traffic // 2, np.uint8)
    return Workload(
        name,
        expected,
        {library: contender(upload) for library, upload in _uploads().items()},
        tolerance=1e-9,
        bytes_read=traffic,
        references={"a copy": finished(source.copy)},  # the driver's, with the same traffic
        others_expected={"a copy": 0},
        fetch=to_host,
    )


def workloads() -> Iterator[Workload]:
    yield _small_sum()
    a, b = _random.random((2, SIDE, SIDE), np.float32)
    yield _large("`a + b`, 2^26 float32", operator.add, a, b)
    yield _large(
        "`a[1:] + b[:-1]`, 2^26 float32", lambda x, y: x[1:] + y[:-1], a.ravel(), b.ravel()
    )
    yield _large("`a + column`, (2^13, 2^13) float32", operator.add, a, b[:, :1].copy())
    z = _random.random(2**25).view(complex)
    yield _large("`z * 2j`, 2^24 complex128", lambda x: x * 2j, z)
