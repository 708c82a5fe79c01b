"""The checks on grid.sync()."""

import numpy as np
import pytest
from support import groups_module

import gpukern as gk

pytestmark = pytest.mark.usefixtures("cpu")


def test_it_needs_a_cooperative_launch_and_every_block():
    meet = groups_module()["meet"]
    meet(-1, grid=3, block=32, cooperative=True)
    with pytest.raises(gk.KernelFault, match="cooperative=True"):
        meet(-1, grid=3, block=32)
    for absent in range(3):
        with pytest.raises(gk.KernelFault, match="grid barrier that can never complete"):
            meet(absent, grid=3, block=32, cooperative=True)


def test_it_orders_blocks_and_a_block_barrier_does_not():
    mirror, x, out = groups_module()["mirror"], gk.zeros(192, "i4"), gk.zeros(192, "i4")
    with gk.sanitize():
        mirror(x, out, True, grid=3, block=64, cooperative=True)
        np.testing.assert_array_equal(out.get(), 6 * np.arange(192)[::-1])
        with pytest.raises(gk.KernelFault, match="race in global memory"):
            mirror(x, out, False, grid=3, block=64, cooperative=True)
