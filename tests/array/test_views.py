import numpy as np
import pytest
from support import assert_same, random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("axes", [(0, 1), (2, 0), (-1, 1)])
@pytest.mark.parametrize("index", [np.s_[:], np.s_[::-1, 1:, ::2], np.s_[:1], np.s_[:0]], ids=str)
def test_diagonal(axes, index):
    host = random_array((5, 4, 3), "float32")
    x = gk.asarray(host)
    for offset in (0, 1, -2, 3, 9, -9):
        assert_same(gk.diagonal(x[index], offset, *axes), np.diagonal(host[index], offset, *axes))


def test_a_diagonal_is_a_view_that_outlives_its_array():
    x = gk.zeros((3, 3))
    gk.diagonal(x)[...] = 1
    gk.diagonal(x.T, 1)[...] = 2
    assert_same(x, np.eye(3) + 2 * np.eye(3, k=-1))
    main, below = gk.diagonal(x), gk.diagonal(x.T, 1)
    del x
    gk.zeros((3, 3))
    assert (main.get().tolist(), below.get().tolist()) == ([1, 1, 1], [2, 2])


def test_the_diagonal_of_a_read_only_array_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        gk.diagonal(gk.zeros((2, 2)).imag).fill(1)


def test_what_has_no_diagonal():
    with pytest.raises(ValueError, match=r"two dimensions, not shape \(3,\)"):
        gk.diagonal(gk.zeros(3))
    with pytest.raises(ValueError, match="two different axes, not 1 and -1"):
        gk.diagonal(gk.zeros((3, 3)), 0, 1, -1)
    with pytest.raises(TypeError, match=r"diagonal\(\) takes device arrays, not ndarray"):
        gk.diagonal(np.eye(2))


def test_ravel_copies_only_what_is_not_contiguous():
    host = random_array((4, 6), "float32")
    x = gk.asarray(host)
    assert gk.ravel(x).ptr == x.ptr
    assert gk.ravel(x[:, ::2]).strides == (4,)
    assert_same(gk.ravel(x.T), host.T.ravel())


def test_real_and_imag_are_views():
    z = gk.zeros(2, complex)
    gk.real(z).fill(1)
    gk.imag(z).fill(2)
    assert_same(z, np.full(2, 1 + 2j))
