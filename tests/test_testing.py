import numpy as np
import pytest
from support import random_array

import gpukern as gk
from gpukern.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("device")


def failure_of(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        assert_allclose(*arguments, **options)
    return str(caught.value)


def test_it_names_the_element_that_exceeds_its_tolerance_most():
    desired = np.full((100, 10), 2.0)
    desired[0, 1] = 1000
    actual = desired.copy()
    actual[0, 1], actual[7, 3], actual[9, 9] = 1001, 2.5, 2 + 1e-8
    assert failure_of(gk.asarray(actual), desired, err_msg="step 4").splitlines() == [
        "2 of 1,000 elements differ by more than rtol=1e-07, atol=0",
        "the worst is at index (7, 3):",
        "  actual      2.5",
        "  desired     2.0",
        "  difference  0.5",
        "  allowed     2e-07",
        "step 4",
    ]
    assert "index (0, 1)" in failure_of(gk.asarray(actual), desired, rtol=0)
    assert_allclose(gk.asarray(actual), desired, rtol=0.25)
    assert_allclose(gk.asarray(actual), desired, rtol=0, atol=1)


@pytest.mark.parametrize("equal_nan", [False, True])
def test_each_pair_of_special_values_is_judged_as_isclose_does(equal_nan):
    values = [0.0, -0.0, 1, 1 + 1e-9, 5e-324, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
    for a in values:
        for b in values:
            with np.errstate(over="ignore"):
                is_close = np.isclose(a, b, 1e-7, 0, equal_nan)
            if is_close:
                assert_allclose(np.array([a], float), [float(b)], equal_nan=equal_nan)
            else:
                assert "1 of 1" in failure_of(np.array([a], float), [float(b)], equal_nan=equal_nan)


def test_nan_fails_by_default_and_is_the_worst():
    x = gk.asarray([np.inf, np.nan, np.nan])
    assert "equal_nan=True" in failure_of(x, x)
    assert "index 1:\n  actual      nan\n  desired     0.0" in failure_of(x, np.zeros(3), atol=9)


@pytest.mark.parametrize(("dtype", "other"), [("f2", "c16"), ("c8", "i1"), ("?", "f4")])
def test_mixed_dtypes_that_broadcast_on_any_strides(dtype, other):
    actual, desired = random_array((7, 3, 10), dtype)[::-1, :, ::2], random_array((3, 1), other, 1)
    on_device = gk.asarray(random_array((7, 3, 10), dtype))[::-1, :, ::2]
    ratios = abs(actual.astype("c16") - desired) / (0.1 + 0.3 * abs(desired.astype("c16")))
    index = tuple(map(int, np.unravel_index(ratios.argmax(), ratios.shape)))
    message = failure_of(on_device, desired, 0.3, 0.1)
    assert message.startswith(f"{np.count_nonzero(ratios > 1)} of 105 elements")
    assert f"{index}:\n  actual      {actual[index]!s}\n" in message
    assert f"desired     {desired[index[1], 0]!s}\n" in message
    assert_allclose(on_device, desired, atol=1000)


def test_large_integers_are_compared_exactly():
    actual = gk.asarray(np.array([2**62 + 1, -1], "i8"))
    message = failure_of(actual, np.array([2**62, 2**64 - 1], "u8"), rtol=0)
    assert "2 of 2 elements" in message
    assert "difference  1.84467e+19" in message


def test_numbers_empty_arrays_and_other_devices():
    x = gk.asarray(np.full(5, 0.1))
    assert_allclose(x, 0.1)
    assert_allclose(x[:0], 7.0)
    assert_allclose(x, x.to_device("cpu"), strict=True)
    assert "index ():" in failure_of(0.2, x[0, ...])


def test_shapes_and_dtypes_that_do_not_match():
    x = gk.empty(5)
    assert failure_of(x, np.zeros(4)) == "actual has shape (5,), but desired has shape (4,)"
    for shape, other in [(0, 1), (1, 1000), ((3, 1), 3)]:
        assert "but desired has shape" in failure_of(gk.zeros(shape), np.zeros(other))
    assert "desired is float64 of shape ()" in failure_of(x, 0.0, strict=True)
    assert "desired is float32 of shape (5,)" in failure_of(x, np.zeros(5, "f4"), strict=True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rtol": np.nan}, ValueError, "rtol must be finite"),
        ({"atol": -1}, ValueError, "atol must be finite and not negative"),
        ({"atol": [1]}, TypeError, "atol must be a real number, not list"),
        ({"desired": None}, TypeError, "desired must hold numbers"),
        ({"actual": np.zeros(2, "f4,f4")}, TypeError, "actual must hold numbers"),
        ({"desired": np.ma.masked_array([1.0], [True])}, TypeError, "mask"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        assert_allclose(**{"actual": 1.0, "desired": 1.0} | options)
