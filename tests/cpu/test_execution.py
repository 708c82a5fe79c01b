"""Control flow and scheduling: what an interpreter could get wrong that a GPU's hardware does."""

import numpy as np
import pytest
from support import output_of

import gpukern as gk

pytestmark = pytest.mark.usefixtures("cpu")

FRAME = """%s
__global__ void k(int *out, int *scratch) {
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, n = gridDim.x * blockDim.x;
    %s
}"""


def run(body, preamble="", grid=1, block=32, options=()):
    out = gk.zeros(grid * block, "i4")
    kernel = gk.Module(FRAME % (preamble, body), options=options)["k"]
    kernel(out, gk.zeros(grid * block, "i4"), grid=grid, block=block)
    return out.get().tolist()


@pytest.mark.parametrize(
    "divergence",
    [
        "if (t % 3) scratch[t] = 1; else atomicAdd(scratch + t, 2);",
        "for (int j = 0; j < t * 999; j++) if (scratch[j % 32] == 7) break; else out[t] += j;",
        "if (__builtin_expect(t == 5, 0)) scratch[t] = sin(1e30 * t) * 9;",
        "switch (t % 4) { case 0: out[t]++; case 1: scratch[t]--; break; case 2: out[t] = 1; }",
    ],
)
def test_lanes_meet_again_after_diverging(divergence):
    assert run(divergence + "out[t] = __activemask();") == [-1] * 32


def test_a_shuffle_pairs_lanes_on_different_branches():
    body = """if (t % 2) asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(n) : "r"(t));
        else asm volatile("shfl.sync.idx.b32 %0, %1, 3, 31, -1;" : "=r"(n) : "r"(-t));
        out[t] = n;"""
    assert run(body) == [1 - t if t % 2 else 3 for t in range(32)]


def test_a_shuffle_waits_for_lanes_that_have_another_mask_first():
    body = """int v = t;
        for (int w = t < 16 ? 16 : 32; w <= 32 + scratch[0]; w *= 2)
            v = __shfl_sync(w == 16 ? 0xffff : ~0u, v + 100, 3);
        out[t] = v;"""
    assert run(body) == [203] * 32


def test_a_warp_barrier_is_not_released_by_a_narrower_one():
    body = """if (t < 16) {
            if (t % 2) asm volatile("bar.warp.sync 0xffff; // odd" ::: "memory");
            else asm volatile("bar.warp.sync 0xffff; // even" ::: "memory");
            scratch[t] = t + 1;
        }
        __syncwarp();
        out[t] = scratch[t % 16];"""
    with gk.sanitize():
        assert run(body) == list(range(1, 17)) * 2


def test_a_kernels_parameters_count_as_global_memory():
    source = """__global__ void k(int *out, const __grid_constant__ int value) {
        __shared__ int s;
        const int *volatile places[] = {out, &value, &s};
        out[threadIdx.x] = __isGlobal(places[threadIdx.x]);
    }"""
    out = gk.zeros(3, "i4")
    gk.Module(source)["k"](out, 0, grid=1, block=3)
    assert out.get().tolist() == [1, 1, 0]


@pytest.mark.parametrize("options", [(), ("-G",)])
def test_lanes_recurse_to_different_depths_and_call_different_functions(options):
    preamble = """
        __device__ __noinline__ int fibonacci(int n) {
            volatile int steps[2] = {1, 2};
            return n < 2 ? n : fibonacci(n - steps[0]) + fibonacci(n - steps[1]);
        }
        struct Plain { __device__ virtual int of(int n) { return fibonacci(n); } };
        struct Negated : Plain { __device__ int of(int n) override { return -fibonacci(n); } };"""
    body = "Plain a; Negated b; Plain *volatile p = t % 3 ? &a : &b; out[t] = p->of(t % 10);"
    numbers = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]
    expected = [numbers[t % 10] * (1 if t % 3 else -1) for t in range(50)]
    assert run(body, preamble, block=50, options=options) == expected


def test_every_thread_gets_a_contended_lock():
    body = """while (atomicCAS(scratch, 0, 1));
        __threadfence(); out[scratch[1]++] = 1; __threadfence();
        atomicExch(scratch, 0);"""
    assert run(body, grid=12, block=70) == [1] * 840


def test_threads_may_wait_for_later_lanes_warps_and_blocks():
    body = "volatile int *v = out; while (!v[i]) if (i + 1 == n || v[i + 1]) v[i] = n - i;"
    assert run(body, grid=7, block=40) == list(range(280, 0, -1))


def test_a_hand_made_grid_barrier_completes():
    body = """if (t == 0) { atomicAdd(scratch, 1); while (atomicAdd(scratch, 0) < gridDim.x); }
        __syncthreads();
        out[i] = *(volatile int *)scratch;"""
    assert run(body, grid=100, block=64) == [100] * 6400


def test_blocks_wait_for_later_ones_however_they_poll(cpu):
    loops = [
        "while (__syncthreads_or(t == 0 && !flags[gridDim.x - 1]));",
        """for (int sum = 0; t / 32 <= blockIdx.x % 3 && sum < gridDim.x;) {
            sum = 0;
            for (int b = 0; b < gridDim.x; b++) sum += flags[b];
        }""",
        "while (t == 0 && !scratch[1]) __threadfence();",
    ]
    start = "volatile int *flags = scratch; if (t == 0) flags[blockIdx.x] = 1;"
    sources = [FRAME % ("", f"{start} {loop} out[i] = 1;") for loop in loops]
    code = f"""
    import signal
    signal.alarm(60)
    for source, grid in zip({sources!r}, [8, 12, 2]):
        out = gk.zeros(grid * 96, "i4")
        gk.Module(source)["k"](out, gk.zeros(grid, "i4"), grid=grid, block=96)
        print(out.get().all())
    """
    assert output_of(code, cpu, GPUKERN_CPU_THREADS="1") == "True\n" * 3


def test_a_producer_arrives_without_waiting():
    body = """__shared__ int s[32];
        if (t < 32) { s[t] = t + 1; asm volatile("bar.arrive 2, 64;" ::: "memory"); }
        else if (t >= 64) { asm volatile("bar.sync 2, 64;" ::: "memory"); out[t] = s[t - 64]; }"""
    assert run(body, block=96) == [0] * 64 + list(range(1, 33))


def test_malloc_returns_null_when_the_heap_is_exhausted():
    assert run("void *volatile p = malloc(1ull << 40); out[t] = p == nullptr;") == [1] * 32


@pytest.mark.slow
def test_cub_sorts_and_scans_without_an_alarm():
    preamble = """#include <cub/block/block_merge_sort.cuh>
        #include <cub/block/block_scan.cuh>
        struct Less { __device__ bool operator()(int a, int b) { return a < b; } };"""
    body = """int v[1] = {t * 37 % 64};
        cub::BlockMergeSort<int, 64, 1>().Sort(v, Less());
        cub::BlockScan<int, 64>().InclusiveSum(v[0], out[t]);"""
    with gk.sanitize():
        assert run(body, preamble, block=64) == np.arange(64).cumsum().tolist()


def test_printf_formats_as_c_does_and_is_flushed_by_the_launch(cpu):
    code = r'''
        import os
        gk.Module(r"""__global__ void k(const char *none) {
            printf("%d %5.2f|%-4x|%c %s %.2s %lld %hhd %*d %e %s 100%% %y\n",
                   -1, 1.5f, 255, 'z', "text", "cut", -1ll << 40, 257, 3, 7, 1e-3, none);
        }""")["k"](None)
        os._exit(0)'''
    expected = "-1  1.50|ff  |z text cu -1099511627776 1   7 1.000000e-03 (null) 100% %y\n"
    assert output_of(code, cpu) == expected


def test_the_portable_loops_agree_with_the_vector_ones(cpu):
    code = '''
        x = gk.asarray(np.random.default_rng(0).normal(size=1000) * 1e3)
        gk.Module("""__global__ void k(double *x) {
            double v = x[threadIdx.x];
            long long n = v * v * v;
            x[threadIdx.x] = sin(v) + __fmaf_rd(v, v, 0.1f) + fmin(v, rint(v)) + (n >> 3) % 7 +
                             __shfl_down_sync(0xff << threadIdx.x % 32 / 8 * 8, (float)n, 1, 8);
        }""")["k"](x, grid=1, block=1000)
        print(gk.current_device().name, x.get().tobytes().hex())'''
    portable, best = output_of(code, cpu, GPUKERN_CPU_PORTABLE="1"), output_of(code, cpu)
    assert "portable" in portable
    assert portable.split()[-1] == best.split()[-1]
