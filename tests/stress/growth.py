"""Measurements for test_growth.py, which need a process that does nothing else."""

import ctypes
import gc
import pickle
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from stress import jobs

import gpukern as gk
from gpukern import _core


def resident_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])


def _levels(watched, fake):
    gc.collect()
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # They keep names alive.
    device = gk.current_device()
    device.synchronize()
    levels = {
        "references": sum(map(sys.getrefcount, watched)),
        "objects": len(gc.get_objects()),
        "blocks": sys.getallocatedblocks(),
        "resident": resident_bytes(),
        "cached": device.memory_info().cached,
    }
    if fake:
        library = ctypes.CDLL("libcuda.so.1")
        for name in ("handle_count", "pinned_count"):
            levels[name] = ctypes.c_int.in_dll(library, f"fake_{name}").value
    return levels


def find_leaks(launches, arrays, rounds, fake=False):
    """What grew in each of two runs, by more than noise. A leak does; a cache that fills, once."""
    add, x, stream = jobs.add_kernel(), gk.asarray(np.zeros(1, np.float32)), gk.Stream()
    watched = [add, x, stream, x.device, x.dtype, np.dtype("u1"), jobs.axpy, gk.DeviceArray]
    watched += [gk.Stream, gk.Event, gk.Graph, gk.Kernel, _core.Memory, _core.Image]

    def launch():
        x.fill(0)
        for _ in range(launches // 2):
            add(x, 1, 1, grid=1, block=1, stream=stream)
        assert fake or x.item() == launches // 2

    def allocate():
        for count in range(arrays // 2):
            y = gk.empty(count % 1000 + 1, np.float32)
            add(y[:1], 1, 1, size=1, stream=stream)
            if count % 100 == 0:
                stream.synchronize()

    def refuse():
        for _ in range(10 * rounds):
            for wrong in (lambda: add(x, x, 1, size=1), lambda: gk.sum(x, 1), lambda: x[:0] + [1]):  # noqa: RUF005
                try:
                    wrong()
                except (TypeError, ValueError):
                    continue
                raise AssertionError("it was not refused")

    runs = {"launches": launch, "arrays": allocate, "refusals": refuse}
    for name, job in jobs.JOBS.items():
        runs[name] = lambda job=job: [job(seed) and None for seed in range(rounds)]
    noise = {"objects": rounds // 2, "blocks": rounds // 2 + 4, "resident": 4 << 20}
    noise["cached"] = rounds * jobs.SIZE  # A quarter of an array a round: timing decides on a few.
    for _ in range(5000):  # The CPU device keeps 16 MiB of freed memory, to find uses of it.
        gk.empty(4000, np.uint8)
    leaks = {}
    for name, run in runs.items():
        if name in jobs.JOBS:
            jobs.JOBS[name](0)
        gc.collect()
        gc.freeze()
        history = [_levels(watched, fake)]
        for _ in range(2):
            run()
            history.append(_levels(watched, fake))
        for key in history[0]:
            growth = min(np.diff([levels[key] for levels in history]).tolist())
            # Timing decides how many of `allocate`'s arrays are in flight, up to 100 of 4 kB.
            in_flight = 400_000 * ((name, key) == ("arrays", "cached"))
            if growth > noise.get(key, 0) + in_flight:
                leaks[f"{name}: {key}"] = growth
    return leaks


def _cost(work, size):
    """The least processor time of a few runs, and the most memory that Python and NumPy held."""
    work(size)
    times = []
    for _ in range(2):
        start = time.thread_time()
        work(size)
        gk.synchronize()
        times.append(time.thread_time() - start)
    tracemalloc.start()
    work(size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([min(times) + 1e-3, peak + 1e4])


def ratios(scale):
    """How time and memory grow when each job is made ten times as large."""
    add, x = jobs.add_kernel(), gk.asarray(np.zeros(1, np.float32))

    def graph(size):
        with gk.Graph() as captured:
            for _ in range(size):
                add(gk.empty(1, np.float32), 1, 1, size=1)
        captured.launch()

    def profile(size):
        with gk.profile():
            for count in range(size):
                add(x, 1, 1, grid=count % 3 + 1, block=count % 32 + 1)

    def streams(size):
        for stream in [gk.Stream() for _ in range(size)]:
            add(gk.empty(1, np.float32), 1, 1, size=1, stream=stream)

    def kernels(size):
        module = gk.Module("".join(f"__global__ void k{n}() {{}}\n" for n in range(size)))
        return [module[name] for name in module]

    def on_array(function):
        return lambda size: function(gk.asarray(jobs.numbers(0, size)))

    works = {
        "live arrays": (500, lambda size: [gk.empty(1) for _ in range(size)]),
        "loans": (200, lambda size: [gk.from_dlpack(jobs.Lender(x)) for _ in range(size)]),
        "graph": (200, graph),
        "profile": (200, profile),
        "streams": (20, streams),
        "kernels": (10, kernels),
        "template": (500, lambda size: gk.render("%(a)s %% x\n" * size, {"a": 1})),
        "concatenate": (100, lambda size: gk.concatenate([x] * size)),
        "arithmetic": (20_000, on_array(lambda y: y + y)),
        "reduction": (20_000, on_array(gk.sum)),
        "axis": (20_000, on_array(lambda y: gk.sum(y.reshape(2, -1), axis=1))),
        "scan": (20_000, on_array(gk.cumsum)),
        "pickle": (20_000, on_array(lambda y: pickle.loads(pickle.dumps(y)))),
    }
    gc.disable()
    return {
        name: (_cost(work, 10 * size * scale) / _cost(work, size * scale)).round(1).tolist()
        for name, (size, work) in works.items()
    }


def slowdown_by_imports():
    """How much longer a launch takes while many arrays are alive that named their stream."""
    x, stream, add = gk.empty(1, np.float32), gk.Stream(), jobs.add_kernel()

    class Foreign:
        __cuda_array_interface__ = x.__cuda_array_interface__ | {"stream": stream.handle}

    def launch(count):
        for _ in range(count):
            add(imports[0], 1, 1, grid=1, block=1)

    imports = [gk.asarray(Foreign())]
    alone = _cost(launch, 3000)[0]
    imports += [gk.asarray(Foreign()) for _ in range(10_000)]
    return _cost(launch, 3000)[0] / alone
