import collections

import numpy as np
import pytest
from support import assert_same

import gpukern as gk

SOURCE = """
// Every launch takes 15 ms longer unless its block has this shape.
__device__ void dawdle_unless(int x, int y) {
    if (gk::thread_index() || (blockDim.x == x && blockDim.y == y)) return;
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < 15000000);
}
__global__ void likes(int *x, int n, int block) {
    for (auto i : gk::grid_stride(n)) x[i] += 1;
    dawdle_unless(block, 1);
}
__global__ void plane(int *x, int width, int height) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < width && j < height) x[j * width + i] += 1;
    dawdle_unless(16, 4);
}

// It likes 64 threads only if its data is fresh, and b is a + 1 and aligned as it was.
struct Pair { int *a; const int *b[1]; };
__device__ int launches;
__device__ int table[4];
template <int> __global__ void picky(Pair p, int *own, int *host) {
    if (gk::thread_index()) return;
    bool fresh = p.a[1]++ == 0 && launches++ == 7 && (*host)++ == 5 && own == table;
    bool aliased = p.b[0] == p.a + 1 && (size_t)p.a % 256 == 12;
    ++*own;
    dawdle_unless(fresh && aliased ? 64 : 128, 1);
}
template __global__ void picky<0>(Pair, int *, int *);
template <int> __global__ void count() {
    if (!gk::thread_index()) dawdle_unless(launches++ == 7 ? 64 : 128, 1);
}

__global__ void tiled(int *x) {
    __shared__ int tile[128];
    tile[threadIdx.x] = 1;
    __syncthreads();
    x[gk::thread_index()] = tile[0];
    dawdle_unless(64, 1);
}
__global__ void dynamic(int *x) {
    extern __shared__ int cells[];
    cells[threadIdx.x] = 1;
    __syncthreads();
    if (!gk::thread_index()) *x = cells[blockDim.x - 1];
    dawdle_unless(512, 1);
}
__global__ void one_block(int *x) { x[threadIdx.x] = 1; }
__global__ void rows(int **x) { if (!gk::thread_index()) **x = 1; }
"""

pytestmark = pytest.mark.unsanitizable


@pytest.fixture
def module(device):
    return gk.Module(SOURCE)


@pytest.mark.parametrize(("block", "grid_stride"), [(32, False), (1024, True)])
def test_finds_the_fastest_block(module, block, grid_stride):
    x, likes = gk.zeros(2000, np.int32), module["likes"]
    config = likes.tune(x, x.size, block, size=x.size, grid_stride=grid_stride)
    assert config == likes.launch_config(x.size, block=block, grid_stride=grid_stride)
    likes(x, x.size, block, **config)
    assert_same(x, np.ones(2000, np.int32))


def test_finds_a_shape(module):
    x = gk.zeros((20, 50), np.int32)
    config = module["plane"].tune(x, 50, 20, size=(50, 20), stream=gk.Stream())
    assert (config["block"], config["grid"]) == ((16, 4, 1), (4, 5, 1))
    assert not x.get().any()


@pytest.mark.parametrize(
    "struct", [lambda a, b: (a, b), collections.namedtuple("Pair", "a b"), lambda a, b: locals()]
)
def test_every_launch_sees_the_same_data_and_none_of_it_changes(module, struct):
    x, host, table = gk.zeros(8, np.int32), np.array([5], np.int32), module.variable("table")
    module.variable("launches").fill(7)
    config = module["picky<0>"].tune(struct(x[3:6], [x[4:]]), table, gk.InOut(host), size=1024)
    assert config["block"] == (64, 1, 1)
    assert (x.get().any(), table.get().any(), host[0]) == (False, False, 5)
    assert module.variable("launches").item() == 7


def test_an_instance_leaves_the_modules_variables_alone(module):
    module.variable("launches").fill(7)
    assert module["count<1>"].tune(size=1024)["block"] == (64, 1, 1)
    assert module.variable("launches").item() == 7


def test_a_kernel_that_assumes_its_block_needs_a_list(module):
    x, tiled = gk.zeros(256, np.int32), module["tiled"]
    with pytest.raises(TypeError, match="blocks="):
        tiled.tune(x, size=256)
    assert tiled.tune(x, size=256, blocks=[128, 64, 2048])["block"] == (64, 1, 1)
    with pytest.raises(gk.LaunchError, match="2048"):
        tiled.tune(x, size=256, blocks=[2048])
    assert module["one_block"].tune(x, size=100)["block"] == (100, 1, 1)


def test_shared_memory(module):
    x, dynamic = gk.zeros(1, np.int32), module["dynamic"]
    config = dynamic.tune(x, size=1024, shared=lambda threads: 4 * threads)
    assert (config["block"], config["shared"]) == ((512, 1, 1), 2048)
    assert dynamic.tune(x, size=1024, shared=1024)["block"][0] <= 256


def test_cooperative_and_empty_launches(module):
    x, likes = gk.zeros(2000, np.int32), module["likes"]
    config = likes.tune(x, x.size, 128, size=x.size, grid_stride=True, cooperative=True)
    assert (config["block"], config["cooperative"]) == ((128, 1, 1), True)
    likes(x, x.size, 128, **likes.tune(x, 0, 128, size=0))
    assert not x.get().any()


def test_arrays_choose_the_device(module, cpu):
    for device in gk.devices():
        x = gk.zeros(500, np.int32, device=device)
        assert module["likes"].tune(x, x.size, 64, size=x.size)["block"] == (64, 1, 1)


def test_mistakes(module):
    x, likes = gk.zeros(2000, np.int32), module["likes"]
    with pytest.raises(TypeError, match="gk.Pointer"):
        likes.tune(gk.Pointer(x.ptr), 1, 1, size=2000)
    with pytest.raises(TypeError, match="'x' holds pointers"):
        module["rows"].tune(gk.asarray(np.array([x.ptr], np.uint64)), size=2000)
    with pytest.raises(ValueError, match="strided"):
        likes.tune(x[::2], 1, 1, size=2000)
    with pytest.raises(TypeError, match="takes 3 arguments"):
        likes.tune(x, size=2000)
    with pytest.raises(TypeError, match="size"):
        likes.tune(x, 1, 1)
    with pytest.raises(ValueError, match="at least one block"):
        likes.tune(x, 1, 1, size=2000, blocks=128)
    with gk.Graph() as graph, pytest.raises(RuntimeError, match="Graph"):
        likes.tune(x, 1, 1, size=2000)
    assert "0 steps" in repr(graph)
    assert not x.get().any()


def test_an_address_in_an_integer_is_refused(device):
    source = """
    struct Job { int n; unsigned long long at; };
    __device__ unsigned long long stored;
    __global__ void bump(unsigned long long at, Job job, const long long *table) {
        unsigned long long any = at | job.at | *table | stored;
        if (gk::thread_index() == 0 && any > 1ull << 32) ++*(int *)any;
    }"""
    module, x = gk.Module(source), gk.zeros(2, np.int32)
    bump, none, address = module["bump"], gk.zeros(1, np.int64), x[1:].ptr
    for name, arguments in {
        "at": (address, (0, 0), none),
        "job": (0, {"n": 0, "at": np.uint64(address)}, none),
        "table": (0, (0, 0), gk.asarray([address])),
    }.items():
        with pytest.raises(TypeError, match=f"argument '{name}' holds an address"):
            bump.tune(*arguments, size=1024)
    assert "block" in bump.tune(12345, (0, 0), none, size=1024)
    module.variable("stored").fill(address)
    with pytest.raises(TypeError, match="variable 'stored' holds an address"):
        bump.tune(0, (0, 0), none, size=1024)
    assert not x.any()


def test_variables_are_put_back_after_a_fault(cpu):
    module = gk.Module(SOURCE)
    module.variable("launches").fill(7)
    x = gk.zeros(2, np.int32)
    with pytest.raises(gk.KernelFault):
        module["picky<0>"].tune((x, [x]), x, None, size=1024)
    assert module.variable("launches").item() == 7
