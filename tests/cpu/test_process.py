"""The CPU device within its process: signals, forks, threads and memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import output_of

import gpukern as gk

COUNT = "__global__ void count(unsigned *x) { atomicAdd(x, 1); }"


def test_ctrl_c_stops_every_kind_of_endless_kernel(cpu):
    code = '''
        import os, signal, threading, time
        module = gk.Module("""
            __global__ void loop(volatile int *x) { for (;;) asm volatile(""); }
            __global__ void spin(volatile int *x) { while (!*x); }
            __global__ void meet(volatile int *x) { for (;;) __syncthreads(); }
            __global__ void last(volatile int *x) { while (blockIdx.x == 999 && !*x); }
            __global__ void many(volatile int *x) { *x = 0; }""")
        x = gk.zeros(1, "i4")
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
        for name in module.kernels:
            kernel, grid = module[name], (2**31 - 1, 65535) if name == "many" else 1000
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            start = time.monotonic()
            try:
                kernel(x, grid=grid, block=64)
            except KeyboardInterrupt:
                print(time.monotonic() - start < 5)
        print(gk.ones(3, "i4").sum())'''
    assert output_of(code, cpu).split() == ["True"] * 5 + ["3"]


def test_a_signal_handler_may_use_the_device_during_a_launch(cpu):
    code = """
        import signal
        wait = gk.Module("__global__ void k(volatile int *x) { while (!*x); x[1] = 2; }")["k"]
        x = gk.zeros(2, "i4")
        signal.signal(signal.SIGALRM, lambda *_: x[:1].fill(1))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        wait(x, grid=4, block=1)
        print(x.get())"""
    assert output_of(code, cpu) == "[1 2]\n"


def test_a_child_forked_during_a_launch_can_use_the_device(cpu):
    code = f"""
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
        count = gk.Module("{COUNT}")["count"]
        wait = gk.Module("__global__ void k(volatile int *x) {{ x[1] = 1; while (!*x); }}")["k"]
        flags, x = gk.zeros(2, "i4"), gk.zeros(1, "u4")
        waiter = threading.Thread(target=lambda: wait(flags, grid=4, block=1))
        waiter.start()
        while not flags.get()[1]:
            pass
        for _ in range(3):
            if os.fork() == 0:
                count(x, grid=1000, block=100)
                os._exit(0 if x.item() == 100_000 else 1)
            print(os.wait()[1], flush=True)
        flags.set(np.ones(2, "i4"))
        waiter.join()"""
    assert output_of(code, cpu).split() == ["0"] * 3


def test_threads_launch_allocate_and_fault_at_once(cpu):
    count = gk.Module(COUNT)["count"]

    def work(blocks):
        with cpu:
            with pytest.raises(gk.KernelFault, match="null pointer"):
                count(None, grid=blocks, block=64)
            x = gk.zeros(blocks * 1000, "u4")
            count(x, grid=blocks, block=64)
            return x[0].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 200))) == list(range(64, 200 * 64, 64))


def test_memory_does_not_grow_with_the_grid(cpu):
    code = '''
        from pathlib import Path
        kernel = gk.Module("""__global__ void k(unsigned *x) {
            __shared__ volatile int s[4096];
            s[threadIdx.x] = 1;
            __syncthreads();
            if (threadIdx.x == 0) atomicAdd(x, s[63]);
        }""")["k"]
        x = gk.zeros(1, "u4")
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the compiler's peak.
        for grid in (2_000, 300_000):
            kernel(x, grid=grid, block=64)
            print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        print(x.item())'''
    before, after, blocks = map(int, output_of(code, cpu, GPUKERN_CPU_THREADS="2").split())
    assert blocks == 302_000
    assert after - before < 2048  # KiB; 8 bytes for each block would be more


@pytest.mark.parametrize("size", [2**45, 2**62])
def test_an_absurd_allocation_is_refused(cpu, size):
    with pytest.raises(gk.OutOfMemoryError):
        gk.empty(size, "u1")


def test_untouched_allocations_still_count_against_memory(cpu):
    size, held = cpu.memory_info().total // 8, []
    with pytest.raises(gk.OutOfMemoryError):
        held.extend(gk.empty(size, "u1") for _ in range(9))
    before = cpu.memory_info().free
    held.clear()
    assert cpu.memory_info().free > before


def test_an_array_may_exceed_4_gib(cpu):
    size = 2**32 + 10
    if cpu.memory_info().free < 2 * size:
        pytest.skip("needs 8 GiB of free memory")
    poke = gk.Module("__global__ void poke(char *x, long long i) { x[i] = 5; }")["poke"]
    x = gk.empty(size, "i1")
    poke(x, size - 1)
    assert x[-1].item() == 5
    with pytest.raises(gk.KernelFault, match=f"just past the end.*element {size}"):
        poke(x, size)


def test_a_kernel_follows_pointers_into_very_many_allocations(cpu):
    arrays = [gk.empty(1, "i4") for _ in range(100_000)]
    source = """__global__ void k(unsigned long long *pointers) {
        *(int *)pointers[gk::thread_index()] = gk::thread_index();
    }"""
    gk.Module(source)["k"](
        gk.asarray(np.array([x.ptr for x in arrays], "u8")), grid=1000, block=100
    )
    assert [x.item() for x in arrays[::997]] == list(range(0, 100_000, 997))
