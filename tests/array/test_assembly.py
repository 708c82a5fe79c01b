import numpy as np
import pytest
from support import assert_same, random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("axis", [0, -1, None])
def test_concatenate(axis):
    hosts = [random_array((3, 3), "float32"), random_array((3, 3), "int32").T, np.ones((3, 3))]
    arrays = [gk.asarray(hosts[0]), gk.asarray(hosts[1].T).T, gk.asarray(hosts[2])]
    assert_same(gk.concatenate(arrays, axis), np.concatenate(hosts, axis))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_stack(axis):
    host = random_array((3, 4, 5), "float32")
    assert_same(gk.stack(gk.asarray(host), axis), np.stack(host, axis))


def test_numbers_stack_with_elements():
    assert_same(gk.stack([gk.arange(3.0)[1], -1.0]), np.array([1.0, -1]))


def test_joining_into_an_output_that_is_also_an_input():
    x = gk.arange(6.0)
    assert gk.concatenate([x[2:], x[:0], x[:2]], out=x) is x
    assert_same(x, np.roll(np.arange(6.0), -2))


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("indices", [2, [[0, -1], [2, 2]], []])
def test_take(axis, indices):
    host = random_array((5, 4, 3), "float32")
    x, expected = gk.asarray(host).T, np.asarray(np.take(host.T, indices, axis))
    assert_same(gk.take(x, indices, axis), expected)
    assert_same(gk.take(x, gk.asarray(indices, int), axis), expected)


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_take_can_wrap_or_clip(mode):
    host, indices = np.arange(5, dtype=np.float32), np.array([-11, -1, 4, 5, 99], np.int8)
    out = gk.empty(5, np.float32)
    gk.take(gk.asarray(host), gk.asarray(indices), out=out, mode=mode)
    assert_same(out, np.take(host, indices, mode=mode))


def test_records_can_be_taken_and_joined():
    host = np.array([(1, 2.5), (3, 4.5)], "u1,f8")
    x = gk.asarray(host)
    assert_same(gk.take(gk.concatenate([x, x[::-1]]), [2, 0]), host[[1, 0]])


def test_transpose_is_a_view():
    host = random_array((2, 3, 4), "float32")
    x = gk.asarray(host)
    view = gk.transpose(x, (1, -1, 0))
    assert (view.ptr, gk.transpose(x).strides) == (x.ptr, host.T.strides)
    assert_same(view, host.transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: gk.concatenate([]), ValueError, "at least one"),
        (lambda x: gk.concatenate([x, np.ones((2, 3))]), TypeError, "gk.asarray"),
        (lambda x: gk.concatenate([x, x.T]), ValueError, "cannot join shapes"),
        (lambda x: gk.concatenate([x, x[:, 0]], 1), ValueError, "cannot join shapes"),
        (lambda x: gk.concatenate([x, x], out=x), ValueError, r"gives shape \(4, 3\)"),
        (lambda x: gk.concatenate([x], dtype=int), TypeError, "cannot cast"),
        (lambda x: gk.stack([x, x[:1]]), ValueError, "one shape"),
        (lambda x: gk.stack([x], 3), np.exceptions.AxisError, "out of bounds"),
        (lambda x: gk.take(x, [6]), IndexError, "index 6 is out of bounds"),
        (lambda x: gk.take(x, gk.asarray([0, -3]), 0), IndexError, "index -3 is out of bounds"),
        (lambda x: gk.take(x[:0], [0], 0, mode="wrap"), IndexError, "size 0"),
        (lambda x: gk.take(x, [1.0]), TypeError, "integer indices"),
        (lambda x: gk.take(x, [1], mode="reflect"), ValueError, "mode must be"),
        (lambda x: gk.transpose(x, (0,)), ValueError, "no order"),
        (lambda x: gk.transpose(x, (0, 0)), ValueError, "repeated"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(gk.ones((2, 3)))


@pytest.mark.parametrize(
    ("shift", "axis"),
    [(7, None), (-1, 0), (4, 1), ((1, -7), (2, 0)), (1, (0, 1)), ((1, 2), -1), (10**18 + 1, 0)],
)
def test_roll(shift, axis):
    host = random_array((5, 4, 3), "float32")
    x = gk.asarray(host)
    rolled = gk.roll(x.T, shift, axis)
    assert_same(rolled, np.roll(host.T, shift, axis))
    rolled.fill(0)
    assert_same(x, host)
    assert_same(gk.roll(x[:0], shift, axis), host[:0])


def test_roll_refuses_what_is_no_shift_or_axis():
    x = gk.zeros((2, 3))
    with pytest.raises(TypeError, match="'float' object cannot be interpreted as an integer"):
        gk.roll(x, 0.5)
    with pytest.raises(np.exceptions.AxisError):
        gk.roll(x, 1, 2)
    with pytest.raises(ValueError, match="broadcast"):
        gk.roll(x, (1, 2, 3), (0, 1))
    with pytest.raises(ValueError, match="integers or sequences"):
        gk.roll(x, [[1]], 0)
