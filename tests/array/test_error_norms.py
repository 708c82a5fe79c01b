import numpy as np
import pytest
from support import random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


def reference(err, y0=0, y1=0, rtol=1e-3, atol=1e-6, norm="rms"):
    err, y0, y1 = (abs(np.asarray(x, np.clongdouble)) for x in (err, y0, y1))
    ratios = err / (atol + rtol * np.maximum(y0, y1))
    return float(np.sqrt(np.mean(ratios**2)) if norm == "rms" else ratios.max())


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
def test_max_error(dtype):
    a, b = random_array((2, 3001), dtype)
    x, y = gk.asarray(a), gk.asarray(b)
    for result, expected in [
        (gk.max_error(x), abs(a).max()),
        (gk.max_error(x, y), abs(a - b).max()),
    ]:
        assert type(result) is type(expected)
        assert result == pytest.approx(expected, rel=2 * float(np.finfo(dtype).eps), abs=0)


def test_max_error_of_integers_does_not_wrap():
    assert gk.max_error(gk.asarray([3], np.uint8), gk.asarray([5], np.uint8)) == 2
    assert gk.max_error(gk.asarray([-(2**63), 0]), gk.asarray([2**63 - 1, 0])) == 2.0**64
    assert gk.max_error(gk.asarray([2**62 + 1]), gk.asarray([2**62])) == 1


def test_max_error_broadcasts_and_never_hides_nan():
    x = gk.asarray([[1.0, 2], [3, np.inf]])
    assert gk.max_error(x[0], x[1, 0]) == 2
    assert np.isnan(gk.max_error(x, x))
    with pytest.raises(ValueError, match=r"\(2, 2\) and \(3,\) do not broadcast"):
        gk.max_error(x, gk.ones(3))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("norm", ["rms", "max"])
@pytest.mark.parametrize("size", [1000, 70_001])
def test_error_norm(dtype, norm, size):
    host = [random_array(size, dtype, seed) for seed in range(3)]
    result = gk.error_norm(*map(gk.asarray, host), rtol=1e-8, atol=1e-10, norm=norm)
    assert type(result) is np.finfo(dtype).dtype.type
    expected = reference(*host, 1e-8, 1e-10, norm)
    assert result == pytest.approx(expected, rel=8 * float(np.finfo(dtype).eps))


def test_omitted_states_count_as_zero():
    err, y = random_array((2, 100), complex)
    e, u = gk.asarray(err), gk.asarray(y)
    assert gk.error_norm(e) == pytest.approx(reference(err), rel=1e-14)
    assert (
        gk.error_norm(e, u) == gk.error_norm(e, y1=u) == pytest.approx(reference(err, y), rel=1e-14)
    )


@pytest.mark.parametrize("place", [gk.asarray, np.asarray, list])
def test_tolerances_may_be_arrays(place):
    err, y = random_array((2, 5, 20), float)
    rtol, atol = np.logspace(-8, -3, 20), np.linspace(0, 1e-6, 20)
    result = gk.error_norm(gk.asarray(err), gk.asarray(y), rtol=place(rtol), atol=place(atol))
    assert result == pytest.approx(reference(err, y, 0, rtol, atol), rel=1e-14)


def test_zero_over_zero_is_zero_and_more_is_infinite():
    y = gk.asarray([0.0, 1])
    assert gk.error_norm(gk.asarray([0.0, 1]), y, y, rtol=1, atol=0, norm="max") == 1
    assert gk.error_norm(gk.asarray([1.0, 0]), y, y, rtol=1, atol=0) == np.inf


@pytest.mark.parametrize("norm", ["rms", "max"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, complex(0, -np.inf), complex(np.inf, np.nan)])
@pytest.mark.parametrize("operand", range(3))
def test_a_non_finite_input_is_never_within_tolerance(norm, bad, operand):
    arrays = [gk.zeros(3000, complex) for _ in range(3)]
    arrays[operand][1234] = bad
    assert not np.isfinite(gk.error_norm(*arrays, norm=norm))


def test_a_negative_tolerance_on_the_device_gives_nan():
    x = gk.ones(2)
    assert np.isnan(gk.error_norm(x, x, rtol=gk.ones(2), atol=gk.asarray([1e-6, -1e-6])))


@pytest.mark.parametrize(("size", "atol"), [(1.0, 1e-200), (1e-200, 1.0), (1e200, 0), (1e-200, 0)])
def test_extreme_scales(size, atol):
    err, y = random_array((2, 100), complex) * size
    rtol = 0 if atol else 1e-3
    result = gk.error_norm(gk.asarray(err), gk.asarray(y), gk.asarray(y), rtol=rtol, atol=atol)
    assert result == pytest.approx(reference(err, y, y, rtol, atol), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"rtol": -1}, ValueError, "rtol must be finite and not negative"),
        ({"atol": np.nan}, ValueError, "atol must be finite"),
        ({"atol": [1, -1, 1]}, ValueError, "every element of atol"),
        ({"atol": 1j}, TypeError, "atol must be a real number"),
        ({"rtol": None}, TypeError, "rtol must be a real number"),
        ({"atol": np.ones((3, 1))}, ValueError, r"\(3, 1\) does not broadcast to it"),
        ({"y0": np.ones(3)}, TypeError, "'y0' must be a device array"),
        ({"norm": "l2"}, ValueError, "'rms' or 'max'"),
    ],
)
def test_mistakes(keywords, error, message):
    with pytest.raises(error, match=message):
        gk.error_norm(gk.ones(3), **keywords)


def test_max_error_refuses_a_column_against_a_row():
    x = gk.arange(3.0)
    with pytest.raises(ValueError, match=r"\(3, 1\) and \(3,\) do not broadcast to one of"):
        gk.max_error(x[:, None], x)
    assert gk.max_error(x, gk.zeros((2, 3))) == gk.max_error(gk.zeros((2, 3)), x) == 2


@pytest.mark.parametrize("norm", ["rms", "max"])
def test_error_norm_is_at_least_float32(norm):
    result = gk.error_norm(gk.ones(2, np.float16), norm=norm)
    assert (result, result.dtype) == (1e6, np.float32)
