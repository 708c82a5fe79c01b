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

POWERS = [(14, 14), (24, 4), (4, 24)]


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


def workloads() -> Iterator[Workload]:
    # Sums of zeros and ones are exact in any order.
    bits = np.random.default_rng(0).integers(2, size=2**28, dtype=np.uint8).astype(np.float32)
    for rows, columns in POWERS:
        a, shape = bits.reshape(2**rows, 2**columns), f"(2^{rows}, 2^{columns}) float32"
        yield _product(f"`A @ x`, {shape}", a, bits[-(2**columns) :])
        yield _product(f"`x @ A`, {shape}", bits[-(2**rows) :], a)
