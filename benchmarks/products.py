"""Products of a vector with square, tall and wide matrices, beside a copy of as many bytes."""

import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks.harness import OURS, Workload
from benchmarks.peers import cupy, finished, to_host, torch

# Each matrix has 1 GiB.
MATRICES = [
    (14, 14, "float32"),
    (24, 4, "float32"),
    (4, 24, "float32"),
    (13, 14, "float64"),
    (13, 14, "complex64"),
    (13, 13, "complex128"),
]


def _product(name: str, *hosts: NDArray[Any]) -> Workload:
    arrays = list(map(gk.asarray, hosts))
    operands = {OURS: arrays}
    if cupy:
        operands["CuPy"] = list(map(cupy.from_dlpack, arrays))
    if torch:
        operands["PyTorch"] = list(map(torch.from_dlpack, arrays))
    expected = hosts[0] @ hosts[1]
    traffic = expected.nbytes + sum(host.nbytes for host in hosts)
    source = gk.zeros(traffic // 2, np.uint8)
    return Workload(
        name,
        expected,
        {library: finished(partial(operator.matmul, *pair)) for library, pair in operands.items()},
        bytes_read=traffic,
        references={"a copy": finished(source.copy)},
        others_expected={"a copy": 0},
        fetch=to_host,
    )


def _bits(size: int, dtype: str) -> NDArray[Any]:
    """Zeros and ones, in both parts if complex. Sums of their products are exact in any order."""
    part = np.finfo(dtype).dtype
    count = size * np.dtype(dtype).itemsize // part.itemsize
    return np.random.default_rng(0).integers(2, size=count, dtype=np.uint8).astype(part).view(dtype)


def workloads() -> Iterator[Workload]:
    for rows, columns, dtype in MATRICES:
        bits = _bits(2 ** (rows + columns), dtype)
        a, shape = bits.reshape(2**rows, 2**columns), f"(2^{rows}, 2^{columns}) {dtype}"
        yield _product(f"`A @ x`, {shape}", a, bits[-(2**columns) :])
        yield _product(f"`x @ A`, {shape}", bits[-(2**rows) :], a)
