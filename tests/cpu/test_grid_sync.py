"""The checks on grid.sync(). They share a module, since its header takes seconds to compile."""

import numpy as np
import pytest

import gpukern as gk

pytestmark = pytest.mark.usefixtures("cpu")

SOURCE = """#include <cooperative_groups.h>
__global__ void meet(int absent) {
    if (blockIdx.x != absent) cooperative_groups::this_grid().sync();
}
__global__ void mirror(int *x, int *out, bool whole_grid) {
    auto sync = [=] { whole_grid ? cooperative_groups::this_grid().sync() : __syncthreads(); };
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int j = 1; j < 4; j++) { x[i] = i * j; sync(); out[i] += x[191 - i]; sync(); }
}"""


def test_it_needs_a_cooperative_launch_and_every_block():
    meet = gk.Module(SOURCE)["meet"]
    meet(-1, grid=3, block=32, cooperative=True)
    with pytest.raises(gk.KernelFault, match="cooperative=True"):
        meet(-1, grid=3, block=32)
    for absent in range(3):
        with pytest.raises(gk.KernelFault, match="grid barrier that can never complete"):
            meet(absent, grid=3, block=32, cooperative=True)


def test_it_orders_blocks_and_a_block_barrier_does_not():
    mirror, x, out = gk.Module(SOURCE)["mirror"], gk.zeros(192, "i4"), gk.zeros(192, "i4")
    with gk.sanitize():
        mirror(x, out, True, grid=3, block=64, cooperative=True)
        np.testing.assert_array_equal(out.get(), 6 * np.arange(192)[::-1])
        with pytest.raises(gk.KernelFault, match="race in global memory"):
            mirror(x, out, False, grid=3, block=64, cooperative=True)
