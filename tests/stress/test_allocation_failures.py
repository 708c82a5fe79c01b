"""Memory runs out: on the device, in the driver, in our C code and in CPython."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from stress.jobs import JOBS, script_output
from support import EXHAUSTIVE

SWEEP_JOBS = """
    import json
    from stress import injection
    from stress.jobs import JOBS
    def check(result):
        assert np.array_equal(*result), result
"""


@pytest.fixture(scope="module")
def failing_malloc(tmp_path_factory):
    """The environment in which a process gets failing_malloc.c, ahead of any sanitizer's."""
    library = tmp_path_factory.mktemp("malloc") / "failing_malloc.so"
    source = Path(__file__).with_name("failing_malloc.c")
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    return {
        "LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}",
        "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')} verify_asan_link_order=0",
    }


@pytest.mark.slow
def test_each_allocation_of_our_c_code_may_fail(device, failing_malloc):
    code = """
    source, raised = injection.c_allocations(), {}
    for name, job in JOBS.items():
        # A profile that could not time something says that it is incomplete.
        errors = (MemoryError, gk.DeviceError) if name == "profile" else MemoryError
        raised[name] = injection.sweep(source, lambda: job(1), errors, check)
    print(json.dumps(raised))
    """
    raised = json.loads(script_output(SWEEP_JOBS + code, device, **failing_malloc))
    assert raised["dlpack"] > 0
    assert raised["module"] > 0


def test_each_allocation_of_the_cpu_devices_translator_and_checks_may_fail(failing_malloc):
    code = f"""
    seeds = {str(Path(__file__).parents[1] / "fuzz" / "seeds")!r}
    from pathlib import Path
    from gpukern import _core
    source, cpu = injection.c_allocations(), gk.current_device()
    for path in Path(seeds).glob("*.ptx"):
        print(injection.sweep(source, lambda: _core.Image(cpu, path.read_bytes()), MemoryError))
    kernel = gk.Module('''
        __device__ __noinline__ int fib(int n) {{ return n < 2 ? n : fib(n - 1) + fib(n - 2); }}
        __global__ void k(int *x) {{
            __shared__ int s[64];
            s[threadIdx.x] = fib(threadIdx.x % 6);
            __syncthreads();
            x[gk::thread_index()] = s[63 - threadIdx.x];
        }}''')["k"]
    def work():
        x = gk.empty(128, np.int32)
        with gk.sanitize():
            kernel(x, grid=2, block=64, cooperative=True)
        return x.get(), np.take([0, 1, 1, 2, 3, 5], (63 - np.arange(128) % 64) % 6)
    print(injection.sweep(source, work, MemoryError, check))
    """
    counts = script_output(SWEEP_JOBS + code, "cpu", **failing_malloc).split()
    assert len(counts) > 1
    assert min(map(int, counts)) > 5


def test_each_allocation_around_a_compile_may_fail(failing_malloc):
    code = """
    from gpukern._compile import Unit, expand
    unit = Unit(expand("__global__ void k() {}", None), prelude=False)
    def work():
        return len(unit.compile((9, 0), "k", typed=False, cubin=False).kernels), 1
    print(injection.sweep(injection.c_allocations(), work, MemoryError, check))
    """
    assert int(script_output(SWEEP_JOBS + code, "cpu", **failing_malloc, GPUKERN_CACHE_SIZE="0"))


@pytest.mark.skipif(
    sys.version_info >= (3, 12), reason="CPython frees a lambda's code twice if making it fails"
)
def test_each_allocation_of_cpythons_may_fail(device):
    pytest.importorskip("_testcapi")
    code = f"""
    import sys
    source, sys.unraisablehook = injection.PythonAllocations(), lambda failure: None
    for name, job in JOBS.items():
        if name not in ("module", "tuning") or {EXHAUSTIVE}:
            print(injection.sweep(source, lambda: job(1), Exception, check))
    """
    counts = script_output(SWEEP_JOBS + code, device).split()
    assert min(map(int, counts)) > 5


@pytest.mark.slow
def test_each_call_of_the_driver_may_run_out_of_memory_and_nothing_leaks(fake):
    code = """
    import ctypes
    handles = ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "fake_handle_count")
    source, outcome = injection.driver_calls(), {}
    for _ in range(20):  # A copying thread gets its lasting handles when it first wakes in time.
        gk.asarray(np.zeros(2**21))
    for name, job in JOBS.items():
        job(1)
        injection.settle()
        before = handles.value
        raised = injection.sweep(source, lambda: job(1), (MemoryError, gk.DeviceError))
        injection.settle()
        outcome[name] = raised > 0, handles.value - before
    print(json.dumps(outcome))
    """
    environment = {**fake, "GPUKERN_DEVICE": "cuda:1", "FAKE_VERSION": "13000"}
    outcome = json.loads(script_output(SWEEP_JOBS + code, **environment))
    assert outcome == {name: [True, 0] for name in JOBS}
