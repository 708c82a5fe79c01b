import gc
import sys
import threading
import weakref

import numpy as np
import pytest
from support import DELAY

import gpukern as gk
from gpukern._timing import _advice

SOURCE = """
__global__ void add(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += 1;
}
__global__ void tenth(float *x) { x[gk::thread_index()] *= 0.1; }
__global__ void sine(float *x) { x[gk::thread_index()] = sinf(x[0]); }
__global__ void indexed(float *x, int n) {
    float a[64];
    for (int i = 0; i < n; ++i) a[i] = x[i];
    x[0] = a[n / 2];
}
__device__ __noinline__ void mix(float *x) {
    float a[48];
#pragma unroll
    for (int i = 0; i < 48; ++i) a[i] = x[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 48; ++i) x[48 + threadIdx.x] += a[i] * x[i];
}
__global__ void __launch_bounds__(1024, 2) cramped(float *x) { mix(x); }
__global__ void roomy(float *x) { mix(x); }
__global__ void hog(float *x) {
    __shared__ float tile[12000];
    tile[threadIdx.x] = 1;
    __syncthreads();
    *x = tile[int(*x)];
}"""


@pytest.fixture
def module(device):
    return gk.Module(SOURCE)


def rows_of(profile, kind):
    return {row.name: row for row in profile.rows if row.kind == kind}


def calls_of(profile):
    return {name: row.calls for name, row in rows_of(profile, "kernel").items()}


def test_counts_and_bytes(module):
    x, y, add = gk.empty(1000, np.float32), gk.empty(1000, np.float32), module["add"]
    add(x, 0, size=1)
    with gk.profile() as profile:
        x.set(np.ones(1000, np.float32))
        for size in range(1, 601):
            add(x, 1000, grid=1000 // 32 + 1 + size % 50, block=32)
        y.fill(0)
        y[...] = x
        assert gk.max(y) == 601
        x.get(), x[:10].get()
    add(x, 0, size=1)
    assert calls_of(profile) == {"add": 600, "gk.max": 1}
    moved = {row.kind: (row.calls, row.bytes) for row in profile.rows}
    assert (moved["upload"], moved["download"], moved["copy"]) == ((1, 4000), (2, 4040), (1, 4000))
    assert moved["fill"][1] >= 4000
    seconds = [row.seconds for row in profile.rows]
    assert seconds == sorted(seconds, reverse=True)
    assert 0 < sum(seconds) < profile.seconds
    assert any(line.split()[:3] == ["kernel", "add", "600"] for line in str(profile).split("\n"))


@pytest.mark.unsanitizable
def test_times_are_the_devices_on_any_stream(device):
    delay, x = gk.Module(DELAY)["delayed_store"], gk.zeros(1, np.int32)
    with gk.profile() as profile:
        delay(x, 1, 20_000_000)
        delay(x, 2, 30_000_000, stream=gk.Stream())
    assert 0.049 < rows_of(profile, "kernel")["delayed_store"].seconds < profile.seconds


def test_pinned_and_staged_copies_count_once(device):
    pinned, large = gk.pinned_empty(1000, np.uint8), np.zeros(20 << 20, np.uint8)
    x, y, stream = gk.empty_like(pinned), gk.empty_like(large), gk.Stream()
    with gk.profile() as profile:
        x.set(pinned, stream=stream, wait=False)
        x.get(pinned, stream=stream, wait=False)
        y.set(large)
        y.get(large)
    expected = (2, 1000 + large.size)
    assert {x.kind: (x.calls, x.bytes) for x in profile.rows} == dict.fromkeys(
        ("upload", "download"), expected
    )


def test_a_graph_counts_when_it_is_launched(module):
    x, add = gk.zeros(1, np.float32), module["add"]
    with gk.profile() as profile:
        with gk.Graph() as graph:
            add(x, 1, size=1)
        for _ in range(3):
            graph.launch()
    ((kind, _, calls, seconds, _),) = profile.rows
    assert (kind in ("graph", "kernel"), calls, seconds > 0, x.item()) == (True, 3, True, 3)


def test_compiles_and_kernels_that_die_inside(device, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUKERN_CACHE_DIR", str(tmp_path))
    with gk.profile() as profile:
        for _ in range(3):
            kernel = gk.Module("__global__ void brief() {}", prelude=False)["brief"]
            kernel()
    compiles = rows_of(profile, "compile")
    assert {name: row.calls for name, row in compiles.items()} == {"brief": 1, "brief (cached)": 2}
    assert calls_of(profile) == {"brief": 3}
    kernel = weakref.ref(kernel)
    gc.collect()
    assert kernel() is None


def test_profiles_nest_and_survive_exceptions(module):
    x, add = gk.zeros(1, np.float32), module["add"]
    with gk.profile() as outer:
        add(x, 1, size=1)
        with pytest.raises(gk.LaunchError), gk.profile() as inner:  # noqa: PT012
            add(x, 1, size=1)
            add(x, 1, grid=1, block=4096)
        add(x, 1, size=1)
        assert "block ends" in repr(outer)
    with gk.profile() as later:
        pass
    assert (calls_of(outer), calls_of(inner), later.rows) == ({"add": 3}, {"add": 1}, ())
    with pytest.raises(RuntimeError, match="one block"), outer:
        pass


@pytest.fixture
def quick_turns():
    """Otherwise a thread waits 5 ms for the GIL after each launch."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def test_threads_launch_while_profiles_come_and_go(device, module, quick_turns):
    add, arrays = module["add"], [gk.zeros(1, np.float32) for _ in range(3)]

    def work(x):
        with gk.Stream(device):
            for _ in range(400):
                add(x, 1, size=1)

    def run_threads():
        threads = [threading.Thread(target=work, args=(x,)) for x in arrays]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            with gk.profile():
                pass

    run_threads()
    with gk.profile() as profile:
        run_threads()
    assert calls_of(profile) == {"add": 1200}
    assert [x.item() for x in arrays] == [800] * 3


def test_a_fault_passes_through(cpu):
    add = gk.Module(SOURCE)["add"]
    with pytest.raises(gk.KernelFault, match=r"x\[i\] \+= 1"), gk.profile() as profile:
        add(gk.zeros(1, np.float32), 2, size=2)
    assert calls_of(profile) == {}


def advice_on(kernel, *arguments, **config):
    with gk.profile() as profile:
        kernel(*arguments, **config)
    return "\n".join(profile.advice)


def test_advice_on_launches(device, module):
    processors = device.attributes["multiprocessor_count"]
    x, add = gk.zeros(1024, np.float32), module["add"]
    assert advice_on(add, x, 0, grid=processors, block=64) == ""
    assert "100 threads" in advice_on(add, x, 0, grid=processors, block=(10, 10))
    assert "28 of every 128 lanes" in advice_on(add, x, 0, grid=processors, block=100)
    small = advice_on(add, x, 0, grid=1, block=64)
    assert (f"1 block of 64 threads for {processors}" in small) == (processors > 1)
    assert "cramped spills" in advice_on(module["cramped"], x, grid=1, block=32)
    assert "spills" not in advice_on(module["indexed"], x, 4)
    assert advice_on(gk.max, x) == ""


@pytest.mark.unsanitizable
def test_advice_on_copies(module):
    host = np.zeros(1 << 23, np.float32)
    advice = advice_on(module["add"], gk.InOut(host), 1, size=1)
    assert "(67.1 MB in" in advice
    assert "outweigh the kernels" in advice


@pytest.mark.parametrize(
    ("name", "ratio", "expected"), [("tenth", 64, True), ("tenth", 2, False), ("sine", 64, False)]
)
def test_advice_on_float64(device, module, name, ratio, expected):
    launch = _advice.Tally("kernel", name, 1, 1.0, None, module[name], 1000, 32)
    limits = device.attributes | {"float32_to_float64_speed_ratio": ratio}
    advice = _advice.find_mistakes([launch], limits)
    assert [f"{ratio} times slower" in text for text in advice] == [True] * expected


def test_spills_are_not_local_memory(module):
    indexed, cramped, roomy = (module[x].attributes for x in ("indexed", "cramped", "roomy"))
    assert indexed["local_bytes"] >= 256
    assert indexed["spill_store_bytes"] == indexed["spill_load_bytes"] == 0
    assert min(cramped["spill_store_bytes"], cramped["spill_load_bytes"]) > 0
    assert roomy["spill_store_bytes"] == 0
    assert module.log == ""


def test_the_assemblers_report_shows_only_on_request(device):
    assert "bytes spill stores" in gk.Module(DELAY, options=["--ptxas-options=-v"]).log
    assert "out of range" in gk.Module("__global__ void __launch_bounds__(1024, 9) k() {}").log
    with pytest.raises(gk.CompileError, match="too much shared") as failure:
        gk.Module(SOURCE.replace("12000", "120000"))
    assert "spill stores" not in str(failure.value)


def test_spills_of_ptx_are_unknown(module, tmp_path):
    (tmp_path / "k.ptx").write_text(module.ptx)
    assert gk.Module.load(tmp_path / "k.ptx")["cramped"].attributes["spill_store_bytes"] is None


def test_occupancy(device, module):
    add, hog, limits = module["add"].attributes, module["hog"].attributes, device.attributes
    assert add["occupancy"] == 1
    assert add["occupancy_block"] == module["add"].launch_config(1 << 20)["block"][0]
    blocks = limits["max_shared_memory_per_multiprocessor"] // (48000 + 1024)
    room = limits["max_threads_per_multiprocessor"]
    assert hog["occupancy"] * room % hog["occupancy_block"] == 0
    assert 0 < hog["occupancy"] * room <= blocks * hog["occupancy_block"]


@pytest.mark.unsanitizable
def test_benchmark_waits_for_the_device_and_skips_the_first_call(device):
    delay, x, durations = gk.Module(DELAY)["delayed_store"], gk.zeros(1, np.int32), [300_000_000]
    timing = gk.benchmark(
        lambda: delay(x, 1, durations.pop() if durations else 3_000_000), seconds=0, samples=4
    )
    assert (len(timing.samples), timing.calls) == (4, 1)
    assert 0.0029 < timing.best <= timing.median <= max(timing.samples) < 0.3
    assert 0 < timing.host <= timing.median
    assert "ms a call" in repr(timing)


def test_benchmark_batches_quick_calls(device):
    timing = gk.benchmark(lambda: None, seconds=0.01)
    assert timing.best < 1e-3
    assert len(timing.samples) >= 3


def test_benchmark_mistakes(device):
    with pytest.raises(TypeError, match="lambda"):
        gk.benchmark(None)
    for options in ({"seconds": np.nan}, {"seconds": np.inf}, {"samples": 0}):
        with pytest.raises(ValueError, match="cannot measure"):
            gk.benchmark(print, **options)
