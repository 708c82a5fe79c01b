"""One small job for each part of gpukern, which the tests of this folder run under stress.

A job takes a seed, works on the current device and stream, and returns what it got and what NumPy
gets. Whatever the seed, it needs the same few kernels.
"""

import functools
import os
import pickle
from pathlib import Path

import numpy as np
from support import output_of

import gpukern as gk

SCRIPT_PATH = f"{os.environ.get('PYTHONPATH', '')}:{Path(__file__).parents[1]}".lstrip(":")
SIZE = 2048
ADD = """__global__ void add(float *x, float value, long long n) {
    for (auto i : gk::grid_stride(n)) x[i] += value;
}"""
# For scripts: gives `fresh()`, the source of a kernel that was never compiled.
FRESH = """
    import itertools, os, signal, threading, time, warnings
    warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
    numbers = itertools.count(time.time_ns())
    def fresh():
        return "__global__ void k(long long *x) { *x = %d; }" % next(numbers)
    def compile_for_ever():
        while True:
            gk.Module(fresh(), prelude=False)
"""
JOBS = {}

axpy = gk.Elementwise("T alpha, T x, T& y", "y += alpha * x")


def job(function):
    JOBS[function.__name__] = function
    return function


def run_job(name, seed=0):
    actual, expected = JOBS[name](seed)
    assert np.array_equal(actual, expected), f"{name} gave {actual}, not {expected}"


def run_jobs(seed=0):
    for name in JOBS:
        run_job(name, seed)


def script_output(code, device=None, **environment):
    """As `output_of`, for code that imports from this folder."""
    return output_of(code, device, PYTHONPATH=SCRIPT_PATH, PYTHONFAULTHANDLER="1", **environment)


@functools.cache
def add_kernel():
    return gk.Module(ADD)["add"]


def numbers(seed, size=SIZE):
    """Small whole numbers, so that every order of adding them gives the same sum."""
    return np.arange(size, dtype=np.float32) % 7 + seed % 100


@job
def launch(seed):
    host = numbers(seed)
    add_kernel()(gk.InOut(host), 2, SIZE, size=SIZE)
    return host, numbers(seed) + 2


@job
def arithmetic(seed):
    host = numbers(seed)
    x = gk.asarray(host)
    y = x + x
    y[4:] += y[:-4]  # The overlap needs a temporary.
    return y.get()[4:], 2 * (host[4:] + host[:-4])


@job
def elements(seed):
    host = numbers(seed, 4)
    x = gk.asarray(host)
    x[3], x[2], x[1], x[0] = x
    x[0] += x[1]
    return np.flip(x).flatten().get(), host + np.float32([0, 0, 0, host[2]])


@job
def reduction(seed):
    host = numbers(seed, 16 * SIZE)
    return gk.sum(gk.asarray(host)), host.sum()


@job
def axis(seed):
    host = numbers(seed, 16 * SIZE).reshape(2, -1)
    return gk.sum(gk.asarray(host), axis=1).get(), host.sum(axis=1)


@job
def scan(seed):
    host = numbers(seed, 4 * SIZE)
    return gk.cumsum(gk.asarray(host)).get(), host.cumsum()


@job
def selection(seed):
    host, index = numbers(seed), np.arange(SIZE) // 2
    x = gk.asarray(host)
    x[index], host[index] = x, host.copy()
    return x[host > host[0]].get(), host[host > host[0]]


@job
def generated(seed):
    host = numbers(seed)
    return axpy(3, gk.asarray(host), gk.asarray(host)).get(), 4 * host


@functools.cache
def fused_function():
    return gk.fuse(lambda a, x: (a * x + x, x.max()))


@job
def fused(seed):
    host = numbers(seed)
    y, largest = fused_function()(3.0, gk.asarray(host))
    return np.append(y.get(), largest), np.append(4 * host, host.max())


@job
def graph(seed):
    x, total, add = gk.asarray(numbers(seed)), gk.empty((), np.float32), add_kernel()
    captured = gk.Graph()
    with captured:
        add(x, 1, SIZE, size=SIZE)
        gk.sum(x + x, out=total)
    captured.launch()
    captured.launch()
    return total.item(), 2 * (numbers(seed) + 2).sum()


@job
def streams(seed):
    first, second = gk.Stream(), gk.Stream()
    wrapped = gk.Stream.wrap(second.handle)
    x = gk.asarray(numbers(seed), stream=first)
    wrapped.wait(gk.Event().record(first))
    add_kernel()(x, 1, SIZE, size=SIZE, stream=wrapped)
    return x.get(stream=second), numbers(seed) + 1


class Lender:
    """Another library's array, which lends on the memory that it was lent."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@job
def dlpack(seed):
    shared = gk.from_dlpack(Lender(gk.asarray(numbers(seed))))
    add_kernel()(shared, 1, SIZE, size=SIZE)
    return shared.get(), numbers(seed) + 1


@job
def pinned(seed):
    host, x, stream = gk.pinned_empty(SIZE, np.float32), gk.empty(SIZE, np.float32), gk.Stream()
    host[:] = numbers(seed)
    x.set(host, stream=stream, wait=False)
    del host
    result = x.get(stream=stream, wait=False)
    stream.synchronize()
    return result, numbers(seed)


@job
def staged(seed):
    host = np.full(600_000, seed, np.int32)
    host[::1001] = -1
    return gk.asarray(host).get(), host


@job
def profile(seed):
    x, add = gk.asarray(numbers(seed)), add_kernel()
    with gk.profile() as recorded:
        add(x, 1, SIZE, size=SIZE)
    return any(row.name == "add" for row in recorded.rows), True


@job
def pickling(seed):
    return pickle.loads(pickle.dumps(gk.asarray(numbers(seed)))).get(), numbers(seed)


@job
def module(seed):
    loaded = gk.Module(ADD + "\n__device__ float values[8];")
    values = loaded.variable("values")
    loaded["add"](values, seed, 8, size=8)
    return values.get(), np.full(8, seed)


@job
def tuning(seed):
    x, add = gk.asarray(numbers(seed)), add_kernel()
    add(x, 1, SIZE, **add.tune(x, 1, SIZE, size=SIZE, blocks=[64, 128]))
    return x.get(), numbers(seed) + 1


@functools.cache
def pycuda_add():
    from gpukern.pycuda.compiler import SourceModule

    source = "__global__ void add(float *x, float value) { x[threadIdx.x] += value; }"
    return SourceModule(source).get_function("add")


@job
def pycuda(seed):
    from gpukern.pycuda import gpuarray

    x = gpuarray.to_gpu(numbers(seed, 64))
    pycuda_add()(x, np.float32(1), block=(64, 1, 1))
    return x.get(), numbers(seed, 64) + 1


@job
def shared_with_the_host(seed):
    from gpukern.pycuda import driver

    managed = driver.managed_empty(64, np.float32)
    registered = driver.register_host_memory(driver.aligned_zeros(1024, np.float32))
    managed[:] = numbers(seed, 64)
    pycuda_add()(managed, np.float32(1), block=(64, 1, 1))
    copy = driver.Memcpy2D()
    copy.set_src_unified(managed)
    copy.set_dst_host(registered)
    copy.width_in_bytes, copy.height, copy.src_pitch, copy.dst_pitch = 4, 64, 4, 64
    copy()
    return registered[::16].copy(), numbers(seed, 64) + 1
