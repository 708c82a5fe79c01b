import numpy as np
import pytest
from scipy import sparse
from support import assert_same, random_array, sweep

import gpukern as gk
from gpukern.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("device")


def assert_close(actual, expected, rtol=1e-14):
    host = actual.get() if isinstance(actual, gk.DeviceArray) else actual
    np.testing.assert_allclose(host, expected, rtol, equal_nan=False, strict=True)


def test_angle():
    host = np.array([1, 1j, -1, complex(-1, -0.0), 0, 3 - 4j])
    assert_close(gk.angle(gk.asarray(host)), np.angle(host))
    assert_close(gk.angle(gk.asarray(host), deg=True), np.angle(host, deg=True))
    assert_close(gk.angle(gk.asarray(host.real)), np.angle(host.real))


def test_trace():
    host = random_array((3, 4, 4), "float64")
    x = gk.asarray(host)
    assert isinstance(gk.trace(x[0]), np.float64)
    assert_close(gk.trace(x[0], 1), np.trace(host[0], 1))
    assert_close(gk.trace(x, axis1=1, axis2=2), np.trace(host, axis1=1, axis2=2))
    assert gk.trace(x[0], 7) == 0


@pytest.mark.parametrize("dtype", sweep(["int8", "complex64"], ["bool", "float16"]))
def test_variance_has_numpys_dtype(dtype):
    host = random_array(100, dtype)
    result = gk.var(gk.asarray(host))
    assert type(result) is type(np.var(host))
    assert_allclose(result, np.var(host.astype(complex)), np.finfo(result.dtype).eps * 4)


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize("axis", [None, -1, (0, 1)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_spread_along_axes(name, axis, keepdims):
    host = random_array((5, 8), "float64")
    result = getattr(gk, name)(gk.asarray(host), axis, ddof=1, keepdims=keepdims)
    assert isinstance(result, gk.DeviceArray) == (keepdims or axis is not None)
    assert_close(result, getattr(np, name)(host, axis, ddof=1, keepdims=keepdims))


def test_a_large_mean_does_not_hide_the_variance():
    assert gk.var(gk.asarray(1e9 + np.array([-1.0, 0, 1]))) == 2 / 3


def test_spread_into_an_output():
    x, out = gk.asarray([1.0, 5.0]), gk.empty(())
    assert gk.std(x, out=out) is out
    assert_same(out, np.array(2.0))
    with pytest.raises(ValueError, match=r"float64 of shape \(\), but out is .* shape \(2,\)"):
        gk.std(x, out=x)
    with pytest.raises(TypeError, match="but out is float32"):
        gk.std(x, out=gk.empty((), np.float32))


def test_spread_without_degrees_of_freedom_warns():
    with pytest.warns(RuntimeWarning, match="degrees of freedom"):
        assert np.isnan(gk.var(gk.ones(1), ddof=1))
    with pytest.warns(RuntimeWarning):
        assert np.isnan(gk.std(gk.ones(0)))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("array", "; use gk.asarray"),
        ("float32", "; use numpy.float32"),
        ("sort", "; share the array with CuPy"),
        *((x, f"; numpy.{x} takes device arrays") for x in ("tile", "fft", "interp", "radians")),
        ("gcd", "; write it as a gk.Elementwise"),
        ("eye", "; numpy.eye works on the host"),
        ("nonsense", "$"),
    ],
)
def test_a_missing_name_of_numpys_says_what_to_use(name, advice):
    with pytest.raises(AttributeError, match=f"no attribute '{name}'{advice}"):
        getattr(gk, name)


def test_a_sparse_matrix_is_told_how_to_be_uploaded():
    with pytest.raises(TypeError, match="data, indices and indptr"):
        gk.asarray(sparse.eye_array(3))
