"""Reductions and scans along axes."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, valid_tuple_axes
from layouts import assert_close, seeded, views
from support import assert_same, random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

# Between them they have teams of every size, with lines split between blocks and not, each way.
SHAPES = [(2, 70000), (70000, 2), (3, 70001), (20001, 3), (16, 4096), (4096, 16), (300, 260)]
SHAPES += [(5000, 128), (1001, 67), (40, 1200), (9000, 8)]


@seeded(30)
@given(st.data(), array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=8), st.booleans())
def test_any_axes_of_any_view(data, shape, keepdims):
    host, x = data.draw(views(shape, "int32"))
    axis = data.draw(valid_tuple_axes(len(shape)))
    assert_close(x.sum(axis, keepdims=keepdims), host.sum(axis, keepdims=keepdims))


@seeded(25)
@given(st.data(), array_shapes(min_dims=1, max_dims=3, max_side=12))
def test_the_first_index_wins_a_tie_in_any_view(data, shape):
    host, x = data.draw(views(shape, "bool"))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assert_close(x.argmax(axis), host.argmax(axis))


@seeded(25)
@given(st.data(), array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=12))
def test_a_scan_of_any_view(data, shape):
    host, x = data.draw(views(shape, "int32"))
    axis = data.draw(st.sampled_from([None, *range(len(shape))]))
    assert_close(gk.cumsum(x, axis), np.cumsum(host, axis))


@pytest.mark.parametrize("shape", SHAPES)
def test_long_and_short_lines_in_both_directions(shape):
    host = random_array(shape, "int32")
    x = gk.asarray(host)
    for axis in (0, 1):
        assert_close(x.sum(axis), host.sum(axis))
        assert_close(x.argmin(axis), host.argmin(axis))
        assert_close(gk.cumsum(x, axis), host.cumsum(axis))
    assert_close(gk.cumsum(x), host.cumsum())


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize(
    "name", ["max", "min", "nanmax", "nanmin", "argmax", "prod", "mean", "any", "all"]
)
def test_each_reduction_takes_an_axis(name):
    host = random_array((8, 12), "float32")
    host[2, 3], host[5], host[:, 7] = np.nan, 0, np.nan
    for axis in (0, 1):
        expected = getattr(np, name)(host, axis)
        assert_close(getattr(gk, name)(gk.asarray(host), axis), expected, 8, scale=1)


def test_norms_and_errors_take_an_axis():
    a, b = random_array((2, 6, 50), "complex128")
    x, y = gk.asarray(a), gk.asarray(b)
    for order in (None, 1, np.inf):
        assert_close(gk.norm(x, order, axis=1), np.linalg.norm(a, order, axis=1), 8)
    assert_close(gk.norm(x, axis=(0, 1), keepdims=True), np.linalg.norm(a, keepdims=True), 8)
    assert_close(gk.max_error(x, y[0], axis=0), abs(a - b[0]).max(0))
    expected = np.sqrt(np.mean(abs(a / (1e-6 + 1e-3 * abs(b))) ** 2, axis=1))
    assert_close(gk.error_norm(x, y, axis=1), expected, 8)


def test_dtype_casts_the_elements_first():
    host = np.array([[1.75, 100.5], [2.75, 100.5]])
    x = gk.asarray(host)
    assert_close(x.sum(0, dtype=np.int8), host.sum(0, dtype=np.int8))
    assert_close(gk.cumsum(x, dtype=complex), host.cumsum(dtype=complex))
    assert np.mean(x, dtype=np.float32) == np.float32(host.mean())


def test_scans_accumulate_in_64_bits_and_repeat_exactly():
    host = abs(random_array(100_003, "float32"))
    x = gk.asarray(host)
    assert_close(gk.cumsum(x), host.cumsum(dtype=float).astype(np.float32), 1)
    assert_same(gk.cumsum(x), gk.cumsum(x).get())
    z = np.exp(1j * host[:500].astype(float))
    assert_close(gk.cumprod(gk.asarray(z)), z.cumprod(), 200)


def test_out_may_be_strided_or_overlap_the_input():
    host = random_array((600, 600), "int64")
    x, out = gk.asarray(host), gk.zeros(1200, int)
    assert x.sum(0, out=out[::-2]).ptr == out[::-2].ptr
    assert_same(out[::-2], host.sum(0))
    x.sum(1, out=x[5])
    host[5] = host.sum(1)
    assert_same(x, host)
    gk.cumsum(x, 1, out=x)
    gk.cumsum(x[:-1], 0, out=x[1:])
    host = host.cumsum(1)
    host[1:] = host[:-1].cumsum(0)
    assert_same(x, host)


def test_integers_can_be_summed_in_place():
    x = gk.arange(100, dtype=np.int32)
    assert_same(gk.cumsum(x, out=x), np.arange(100).cumsum(dtype=np.int32))


def test_pointers_and_the_arrays_that_they_overlap():
    x = gk.ones(5000)
    gk.Scan("const T* p", map="p[n - 1 - i]", reduce="a + b")(x, size=5000, out=x)
    assert_same(x, np.arange(1.0, 5001))
    gk.Elementwise("T x, T* p", "p[n - 1 - i] = x")(x, x)
    assert_same(x, np.arange(5000.0, 0, -1))
    with pytest.raises(ValueError, match="two outputs overlap"):
        gk.Elementwise("T& a, T& b", "a += 1; b += 10")(x, x)


def test_an_empty_axis():
    x = gk.zeros((0, 3))
    assert_same(x.sum(0), np.zeros(3))
    assert_same(x.max(1), np.zeros(0))
    with pytest.raises(ValueError, match="empty axis"):
        x.max(0)
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert_same(x.mean(0), np.full(3, np.nan))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: x.sum(2), np.exceptions.AxisError, "axis 2 is out of bounds"),
        (lambda x: gk.cumsum(x, -3), np.exceptions.AxisError, "axis -3 is out of bounds"),
        (lambda x: x.sum((0, -2)), ValueError, "repeated"),
        (lambda x: x.sum(1.0), TypeError, "must be an integer"),
        (lambda x: x.argmax((0, 1)), TypeError, "must be an integer"),
        (lambda x: x.sum(0, out=gk.empty(2)), ValueError, r"shape \(3,\), but out has \(2,\)"),
        (lambda x: x.sum(0, out=gk.empty(3, "f4")), TypeError, "out has dtype float32"),
        (lambda x: gk.cumsum(x, out=x), ValueError, r"shape \(6,\)"),
        (lambda x: x.mean(dtype=int), TypeError, "cannot give int64"),
        (lambda x: (x * 1j).sum(dtype=float), TypeError, "cannot give float64"),
        (lambda x: gk.norm(x, 1, axis=(0, 1)), ValueError, "matrix norm"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(gk.ones((2, 3)))
