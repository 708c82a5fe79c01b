"""size= as an array, and shapes that are passed in its place."""

import numpy as np
import pytest
from support import assert_same, groups_module

import gpukern as gk

SOURCE = """
#define ALONG(a) int(blockIdx.a * blockDim.a + threadIdx.a)
struct Field { int *values; };
__global__ void flat(int *u, int n) { if (ALONG(x) < n) atomicAdd(u + ALONG(x), 1); }
__global__ void numbered(int *u, int n) { if (gk::thread_index() < n) ++u[gk::thread_index()]; }
__global__ void flat_reducing(int *u, int n) {
    int one = gk::block_reduce(1, gk::max);
    if (ALONG(x) < n) atomicAdd(u + ALONG(x), one);
}
__global__ void numbered_with_leader(int *u, int n) {
    if (gk::thread_index() < n) u[gk::thread_index()] = 1 + (threadIdx.x > 5000 - n);
}
__device__ void count(int *u, int h, int w, int by = 1) {
    if (ALONG(x) < w && ALONG(y) < h) atomicAdd(u + ALONG(y) * w + ALONG(x), by);
}
__global__ void plane(int *u, int h, int w) { count(u, h, w); }
__global__ void plane_reducing(int *u, int h, int w) {
    count(u, h, w, gk::warp_reduce(1, gk::max));
}
__global__ void field(Field u, int h, int w) { count(u.values, h, w); }
__global__ void transpose(const int *from, int *to, int h, int w) { count(to, h, w); }
__global__ void volume(int *u, int d, int h, int w) {
    if (ALONG(z) < d) count(u + ALONG(z) * h * w, h, w);
}
__global__ void components(int *u, int h, int w) {
    int one = gk::block_reduce(1, gk::max);
    if (ALONG(x) < w && threadIdx.y < h) atomicAdd(u + threadIdx.y * w + ALONG(x), one);
}
__global__ void looping(int *u, int h, int w) {
    for (int y = ALONG(y); y < h; y += gridDim.y * blockDim.y)
        for (int x = ALONG(x); x < w; x += gridDim.x * blockDim.x) ++u[y * w + x];
}"""


@pytest.fixture
def module(device):
    return gk.Module(SOURCE)


def counters(*shape):
    return gk.zeros(shape, np.int32)


def assert_counted_once(u):
    assert_same(u, np.ones(u.shape, np.int32))


@pytest.mark.parametrize("name", ["flat", "numbered", "flat_reducing", "numbered_with_leader"])
@pytest.mark.parametrize("shape", [(700,), (40, 50), (2, 3, 4, 25), (0, 3)])
def test_an_array_gives_a_flat_kernel_its_size(module, name, shape):
    u = counters(*shape)
    module[name](u, u.size, size=u)
    assert_counted_once(u)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("plane", (8, 300)),
        ("plane", (300, 1)),
        ("plane_reducing", (70, 9)),
        ("components", (3, 500)),
        ("looping", (70, 9)),
        ("volume", (9, 2, 70)),
    ],
)
def test_an_array_puts_x_along_its_last_axis(module, name, shape):
    u, kernel = counters(*shape), module[name]
    kernel(u, *shape, size=u)
    assert_counted_once(u)
    for same in (np.empty(shape), shape[::-1]):
        assert kernel.launch_config(same) == kernel.launch_config(u)


def test_arrays_that_do_not_suit_the_kernel(module):
    u = counters(2, 3, 4, 5)
    with pytest.raises(ValueError, match="this array has 4"):
        module["volume"](u, 6, 4, 5, size=u)
    with pytest.raises(gk.LaunchError, match="first row"):
        module["plane"](u, 24, 5, size=u.reshape(-1))
    for name in ("plane", "plane_reducing"):
        with pytest.raises(gk.LaunchError, match="no index along z"):
            module[name](u, 4, 5, size=u[0])
    with pytest.raises(TypeError, match="its values or its length"):
        module["plane"](u, 4, 5, size=np.array([5, 4]))
    assert not u.get().any()


@pytest.mark.parametrize("size", [(8, 300), [8, 300], (8, 300, 1)])
def test_a_shape_in_place_of_its_reverse_is_refused(module, size):
    u = counters(8, 300)
    for name, argument in [
        ("plane", u),
        ("plane_reducing", u),
        ("field", {"values": u}),
        ("plane", gk.InOut(u.get())),
        ("plane", counters(8, 300, 3)),
        ("plane", counters(5, 8, 300)),
    ]:
        with pytest.raises(gk.LaunchError, match=r"size=u, or its shape reversed"):
            module[name](argument, 8, 300, size=size)
    with pytest.raises(gk.LaunchError, match="reversed"):
        module["plane"].tune(u, 8, 300, size=size)
    assert not u.get().any()


def test_a_shape_of_three_dimensions_is_refused_too(module):
    u = counters(2, 5, 70)
    with pytest.raises(gk.LaunchError, match="reversed"):
        module["volume"](u, *u.shape, size=u.shape)


def test_a_shape_serves_where_its_order_does_not_matter(module):
    square, u, v, w = counters(40, 40), counters(8, 300), counters(8, 300), counters(8, 300)
    module["plane"](square, 40, 40, size=square.shape)
    module["numbered"](u, u.size, size=u.shape)
    module["looping"](v, 8, 300, size=v.shape, grid_stride=True)
    module["transpose"](counters(300, 8), w, 8, 300, size=(300, 8))
    for each in (square, u, v, w):
        assert_counted_once(each)


def test_tuning_takes_an_array(module):
    u, kernel = counters(4, 70), module["plane"]
    kernel(u, 4, 70, **kernel.tune(u, 4, 70, size=u, blocks=[(32, 2), (64, 1)]))
    assert_counted_once(u)


@pytest.mark.parametrize("name", ["flat_reducing", "numbered_with_leader"])
def test_a_librarys_indices_do_not_make_a_kernel_two_dimensional(module, name):
    u = counters(2000)
    with pytest.raises(gk.LaunchError, match="no index along y"):
        module[name](u, 2000, size=(40, 50))


def test_nor_do_they_in_ptx(module, tmp_path):
    (tmp_path / "k.ptx").write_text(module.ptx)
    kernel, u = gk.Module.load(tmp_path / "k.ptx")["flat_reducing"], counters(40, 50)
    with pytest.raises(gk.LaunchError, match="no index along y"):
        kernel(u, np.int32(2000), size=(50, 40))
    kernel(u, np.int32(2000), size=u)
    assert_counted_once(u)


@pytest.mark.slow
def test_cooperative_groups_give_flat_and_plain_indices(device):
    module = groups_module()
    u, v = counters(40, 50), counters(40, 50)
    module["flat"](u, u.size, size=u)
    module["plane"](v, *v.shape, size=v)
    assert_counted_once(u)
    assert_counted_once(v)
