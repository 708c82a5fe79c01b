import math

import numpy as np
import pytest
from support import assert_same, groups_module, output_of, run_python

import gpukern as gk

SOURCE = """
__global__ void count(int *x, long long n) { auto i = gk::thread_index(); if (i < n) ++x[i]; }
__global__ void loop(int *x, long long n) { for (auto i : gk::grid_stride(n)) ++x[i]; }
__global__ void count_3d(int *v, int nx, int ny, int nz) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
        z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < nx && y < ny && z < nz) ++v[(z * ny + y) * nx + x];
}
__global__ void by_thread(int *x) { atomicAdd(x + threadIdx.x, 1); }
__global__ void by_block(int *x) { atomicAdd(x + blockIdx.x, 1); }
__global__ void alone(int *x) { atomicAdd(x, 1); }
__device__ __noinline__ int lane() { return threadIdx.x; }
__global__ void indirect(int *x) { x[lane()] = 1; }
__global__ void __launch_bounds__(96) bounded(int *x) {
    __shared__ int s[96];
    s[threadIdx.x] = blockDim.x;
    __syncthreads();
    if (!gk::thread_index()) *x = s[95];
}
__global__ void tiled(int *x) {
    __shared__ int s[64];
    s[threadIdx.x] = 1;
    __syncthreads();
    x[gk::thread_index()] = s[63 - threadIdx.x];
}
__global__ void total(int *x) {
    int sum = gk::block_reduce(1, gk::plus);
    if (!threadIdx.x) x[blockIdx.x] = sum;
}
__global__ void flat(int *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(x + i, 1);
}
__global__ void fixed(int *x) { ++x[blockIdx.x * 512 + threadIdx.x]; }
__global__ void __launch_bounds__(512) fixed_bounded(int *x) {
    ++x[blockIdx.x * 512 + threadIdx.x];
}
__global__ void __launch_bounds__(256) square(int *x) {
    __shared__ int s[16][16];
    s[threadIdx.y][threadIdx.x] = 1;
    __syncthreads();
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    x[row * 32 + column] = s[threadIdx.x][threadIdx.y];
}
__global__ void one_tile(int x[][4]) { x[threadIdx.y][threadIdx.x] = 1; }
__global__ void dynamic(int *x, int words) {
    extern __shared__ int s[];
    for (int i = threadIdx.x; i < words; i += blockDim.x) s[i] = i;
    __syncthreads();
    if (!gk::thread_index()) x[0] = s[words - 1], x[1] = blockDim.x;
}
"""


@pytest.fixture
def module(device):
    return gk.Module(SOURCE)


def counters(shape):
    return gk.zeros(shape, np.int32)


@pytest.mark.parametrize("size", [1, 31, 257, 1000, 300_001])
@pytest.mark.parametrize(
    ("name", "keywords"), [("count", {}), ("count", {"block": 96}), ("loop", {"grid_stride": True})]
)
def test_size_covers_every_element_once(module, size, name, keywords):
    x = counters(size)
    module[name](x, size, size=size, **keywords)
    assert_same(x, np.ones(size, np.int32))


@pytest.mark.parametrize(
    "size", [(100, 37, 1), (3, 1000, 1), (1, 1, 300), (17, 9, 5), (1, 600_000, 1), (2, 2, 70_000)]
)
def test_size_covers_two_and_three_dimensions(module, size):
    x = counters(size[::-1])
    module["count_3d"](x, *size, size=size)
    assert_same(x, np.ones(size[::-1], np.int32))


@pytest.mark.parametrize("name", ["count", "loop"])
def test_flat_indices_span_any_grid(module, name):
    x = counters(720)
    module[name](x, 720, grid=(2, 3, 4), block=[5, 3, 2])
    assert_same(x, np.ones(720, np.int32))


def test_size_zero_checks_arguments_and_does_nothing(module):
    x = counters(1)
    module["alone"](x, size=0)
    module["alone"](x, size=(4, 0))
    module["alone"](x, **module["alone"].launch_config(0))
    module["count"](x[:0], 0, size=0)
    assert x.get()[0] == 0
    with pytest.raises(TypeError):
        module["alone"](gk.zeros(1), size=0)


def test_a_kernel_that_reads_no_index_runs_once(module):
    x = counters(1)
    module["alone"](x)
    assert x.get()[0] == 1


@pytest.mark.parametrize("name", ["by_thread", "by_block", "indirect"])
def test_a_kernel_that_reads_an_index_needs_a_configuration(module, name):
    with pytest.raises(TypeError, match="needs size="):
        module[name](counters(1))


@pytest.mark.parametrize("name", ["by_thread", "by_block"])
def test_size_suits_a_kernel_that_reads_one_kind_of_index(module, name):
    x = counters(1000)
    module[name](x, size=1000)
    assert_same(x, np.ones(1000, np.int32))


def test_size_that_one_block_cannot_cover_is_refused(module):
    with pytest.raises(gk.LaunchError, match=r"2000.*1024 threads.*never reads blockIdx\.x"):
        module["by_thread"](counters(2000), size=2000)


@pytest.mark.parametrize("keywords", [{}, {"block": 32}, {"grid_stride": True}])
def test_size_along_an_axis_that_the_kernel_ignores_is_refused(module, keywords):
    x = counters((4, 6))
    with pytest.raises(gk.LaunchError, match=r"size\.y is 6.*no index along y"):
        module["flat"](x, x.size, size=x.shape, **keywords)
    module["flat"](x, x.size, size=(x.size, 1), **keywords)
    assert_same(x, np.ones((4, 6), np.int32))


def test_a_two_dimensional_kernel_refuses_a_flat_size(module):
    x = counters(24)
    with pytest.raises(gk.LaunchError, match=r"along y.*size=\(width, height\)"):
        module["count_3d"](x, 6, 4, 1, size=24)
    with pytest.raises(gk.LaunchError, match="along y"):
        module["one_tile"](x, size=(24,))
    module["count_3d"](x, 24, 1, 1, size=(24, 1))
    assert gk.sum(x) == 24


def test_a_kernel_that_never_reads_its_block_size_needs_a_stated_one(module):
    x = counters(2048)
    with pytest.raises(TypeError, match=r"never blockDim.*block="):
        module["fixed"](x, size=2048)
    module["fixed"](x, size=2048, block=512)
    module["fixed_bounded"](x, size=2048)
    assert_same(x, np.full(2048, 2, np.int32))


def test_launch_bounds_do_not_give_the_shape_of_a_tile(module):
    x = counters((32, 32))
    for size in [(32, 32), (32, 1)]:
        with pytest.raises(TypeError, match=r"block shape.*block="):
            module["square"](x, size=size)
    module["square"](x, size=(32, 32), block=(16, 16))
    assert gk.sum(x) == 1024


def test_automatic_blocks(module, device):
    kernel, limits = module["loop"], device.attributes
    covering, capped = (kernel.launch_config(10**9, grid_stride=flag) for flag in (False, True))
    threads = covering["block"][0]
    assert threads in (32, 64, 128, 256, 512, 1024)
    assert covering["grid"] == (math.ceil(10**9 / threads), 1, 1)
    capacity = limits["multiprocessor_count"] * limits["max_threads_per_multiprocessor"]
    assert capacity // 2 <= capped["grid"][0] * threads <= capacity
    x = counters(1000)
    kernel(x, 1000, **kernel.launch_config(1000))
    assert gk.sum(x) == 1000


def test_launch_bounds_are_the_automatic_block(module):
    x = counters(1)
    module["bounded"](x, size=1000)
    assert x.get()[0] == 96


def test_static_shared_arrays_need_a_stated_block(module):
    x = counters(128)
    with pytest.raises(TypeError, match=r"static shared.*block="):
        module["tiled"](x, size=128)
    module["tiled"](x, size=128, block=64)
    assert gk.sum(x) == 128
    assert module["tiled"].attributes["static_shared_bytes"] == 256


def test_the_preludes_shared_memory_suits_any_block(module):
    x = counters(64)
    module["total"](x, size=2048)
    assert gk.sum(x) == 2048


def test_dynamic_shared_memory_opts_in(module, device):
    x = counters(2)
    for size in (4, device.attributes["max_shared_memory_per_block_optin"], 49152):
        module["dynamic"](x, size // 4, grid=2, block=64, shared=size)
        assert x.get()[0] == size // 4 - 1


def test_shared_memory_may_depend_on_the_block(module, device):
    per_thread = device.attributes["max_shared_memory_per_block_optin"] // 64
    config = module["dynamic"].launch_config(1000, shared=lambda threads: per_thread * threads)
    assert config["block"][0] <= 64
    assert config["shared"] == per_thread * config["block"][0]
    x = counters(2)
    module["dynamic"](x, 100, size=1000, block=100, shared=lambda threads: 4 * threads)
    assert x.get().tolist() == [99, 100]


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("alone", {"grid": 1, "block": 2000}, r"block\.x is 2000.*1024 \(max_block_dim_x\)"),
        ("alone", {"grid": 1, "block": (64, 32)}, r"2048 threads.*1024 \(max_threads_per_block\)"),
        ("alone", {"grid": 1, "block": (1, 1, 65)}, r"block\.z is 65.*64"),
        ("alone", {"grid": (1, 70000), "block": 1}, r"grid\.y is 70000.*65535 \(max_grid_dim_y\)"),
        ("alone", {"grid": 2**32 + 1, "block": 1}, r"grid\.x is 4294967297.*2147483647"),
        ("alone", {"grid": 0, "block": 1}, r"grid\.x is 0"),
        ("alone", {"size": 1, "block": -1}, r"block\.x is -1"),
        ("alone", {"size": 2**62}, "max_grid_dim_x"),
        ("alone", {"shared": 10**6}, r"1000000 bytes.*allows \d+.*optin"),
        ("alone", {"size": 1, "shared": 10**6}, "1000000 bytes"),
        ("alone", {"grid": 10**6, "block": 256, "cooperative": True}, r"1000000 blocks.*holds \d+"),
        ("bounded", {"grid": 1, "block": 128}, "128 threads.*__launch_bounds__ allow 96"),
    ],
)
def test_impossible_configurations_name_the_limit(module, name, keywords, message):
    with pytest.raises(gk.LaunchError, match=f"cannot launch {name}: .*{message}"):
        module[name](counters(1), **keywords)


def test_too_many_registers_for_the_block(gpu):
    source = """__global__ void heavy(double *x) {
        double v[64];
        _Pragma("unroll") for (int i = 0; i < 64; ++i) v[i] = x[i + threadIdx.x];
        for (int turn = 0; turn < x[0]; ++turn)
            _Pragma("unroll") for (int i = 0; i < 64; ++i) v[i] *= v[(i + 7) % 64];
        _Pragma("unroll") for (int i = 0; i < 64; ++i) x[gk::thread_index() + i] = v[i];
    }"""
    kernel = gk.Module(source)["heavy"]
    with pytest.raises(
        gk.LaunchError, match=rf"1024 threads.*{kernel.attributes['registers']} reg"
    ):
        kernel(gk.zeros(2048), grid=1, block=1024)
    assert kernel.launch_config(1024)["block"][0] <= kernel.attributes["max_threads_per_block"]


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"grid": 1}, TypeError),
        ({"block": 1}, TypeError),
        ({"grid": 1, "size": 1}, TypeError),
        ({"grid": 1, "block": 1, "grid_stride": True}, TypeError),
        ({"grid": 1, "block": 1, "shared": lambda threads: 4}, TypeError),
        ({"size": 1.5}, TypeError),
        ({"size": True}, TypeError),
        ({"size": 1, "shared": lambda threads: None}, TypeError),
        ({"size": 1, "stream": 0}, TypeError),
        ({"size": -1}, ValueError),
        ({"size": ()}, ValueError),
        ({"size": (1, 1, 1, 1)}, ValueError),
        ({"shared": -4}, ValueError),
        ({"size": 2**64}, OverflowError),
    ],
)
def test_malformed_configurations(module, keywords, error):
    with pytest.raises(error):
        module["alone"](counters(1), **keywords)


def test_a_cooperative_grid_can_synchronise(device):
    n, kernel = 500_000, groups_module()["reverse"]
    x = gk.arange(n, dtype=np.int32)
    kernel(x, gk.empty_like(x), n, size=n, grid_stride=True, cooperative=True)
    assert_same(x, np.arange(n, dtype=np.int32)[::-1])


def test_printf_arrives_by_the_next_synchronisation(device):
    code = r"""
    source = '#include <stdio.h>\n__global__ void k(double x) { printf("%d%% of %.1f\\n", 50, x); }'
    gk.Module(source, {})["k"](2.5)
    gk.synchronize()
    print("after", flush=True)
    """
    assert output_of(code, device) == "50% of 2.5\nafter\n"


FAULT = """
module = gk.Module('''
__global__ void earlier(int *x) { *x = 1; }
__global__ void harmless(int *x) { *x = 2; }
__global__ void crash(int *x) { *x = 3; }''')
x = gk.zeros(1, np.int32)
module["earlier"](x)
gk.max(x)
for attempt in range(2):
    try:
        module["harmless"](x)
        module["crash"](gk.Pointer(16))
        %s
    except gk.KernelFault as fault:
        print(repr(str(fault)))
"""


@pytest.mark.parametrize("wait", ["gk.synchronize()", "x.get()", "gk.max(x)"])
def test_a_gpu_fault_names_the_suspects_and_ends_quietly(gpu, wait):
    first, second = output_of(FAULT % wait, gpu).splitlines()
    assert "illegal memory access" in first
    assert "harmless" in first
    assert "crash" in first
    assert "earlier" not in first
    assert "must restart" in first
    assert "must restart" in second


def test_sync_mode_pins_a_fault_to_one_launch(gpu):
    first, _ = output_of(FAULT % "print('not reached')", gpu, GPUKERN_SYNC="1").splitlines()
    assert r"synchronisation: crash\n" in first


def test_exit_with_work_in_flight_is_quiet(device):
    code = """
    x, stream, event = gk.zeros(1000), gk.Stream(), gk.Event().record()
    kernel = gk.Module("__global__ void k(double *x) { x[threadIdx.x] += 1; }")["k"]
    for _ in range(500):
        kernel(x, size=1000, stream=stream)
    """
    result = run_python(code, device)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
