"""As in NumPy, any byte but 0 is a true bool."""

import numpy as np
import pytest
from support import assert_same

import gpukern as gk
from gpukern.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("device")

BYTES = np.resize(np.uint8([0, 2, 4, 255, 1, 128, 0]), (40, 48))
TRUTH = BYTES != 0


@pytest.mark.parametrize("index", [np.s_[:], np.s_[:, 1::3]], ids=["vectors", "elements"])
@pytest.mark.parametrize(
    "compute",
    [
        lambda lib, x: x.astype(np.int32),
        lambda lib, x: x.T.astype(np.float32),
        lambda lib, x: ~x,
        lambda lib, x: x & x[::-1],
        lambda lib, x: x == x[::-1],
        lambda lib, x: x * 2.5,
        lambda lib, x: x.sum(axis=0),
        lambda lib, x: x.argmax(axis=1),
        lambda lib, x: lib.cumsum(x, axis=1),
        lambda lib, x: lib.take(x, [1, 2, 3]) + 0,
    ],
)
def test_arithmetic_sees_only_truth(compute, index):
    x = gk.asarray(BYTES).view(bool)[index]
    assert_same(compute(gk, x), compute(np, TRUTH[index]))


def test_reductions_and_comparisons_see_only_truth():
    x = gk.asarray(BYTES.view(bool))
    assert (x.sum(), x.mean(), gk.max_error(x, gk.asarray(TRUTH))) == (TRUTH.sum(), TRUTH.mean(), 0)
    assert_allclose(x, TRUTH)
    assert_same(gk.ones(2, int) + np.array(7, np.uint8).view(bool), np.full(2, 2))


def test_a_generated_kernel_sees_only_truth():
    count = gk.Elementwise("bool mask, int& out", "out = mask")
    assert_same(
        count(gk.asarray(BYTES.view(bool)), gk.empty(BYTES.shape, np.int32)), np.int32(TRUTH)
    )


@pytest.mark.parametrize("qualifier", ["const", ""])
def test_a_users_kernel_sees_only_truth(qualifier):
    source = "__global__ void k(%s bool *b, int *out) { out[threadIdx.x] = b[threadIdx.x]; }"
    kernel, host, out = gk.Module(source % qualifier)["k"], BYTES[0], gk.empty(48, np.int32)
    numbers, written = gk.asarray(host), gk.zeros(48, bool)
    written.view(np.uint8).set(host)
    uploaded = gk.asarray(host.view(bool))
    for mask in (uploaded.copy(), uploaded, gk.In(host.view(bool)), numbers.view(bool), written):
        kernel(mask, out, grid=1, block=48)
        assert_same(out, np.int32(TRUTH[0]))
    assert_same(numbers, host if qualifier else np.uint8(TRUTH[0]))
