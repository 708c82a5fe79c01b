import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import COMPLEXES, DTYPES, REALS, assert_same, random_array, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

SAMPLE = ["bool", "int8", "uint16", "int64", "float16", "float32", "complex64"]
SAMPLED = sweep(SAMPLE, [dtype for dtype in DTYPES if dtype not in SAMPLE])
ORDERED = ["max", "min", "nanmax", "nanmin", "argmax", "argmin"]
VIEWS = {
    "whole": lambda x: x,
    "misaligned": lambda x: x.reshape(-1)[1:],
    "reversed": lambda x: x[::-1, ::-1, ::-1],
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, ::2, 3:-1],
    "column": lambda x: x[2, :, 5],
    "single": lambda x: x[1, 2, 3, ...],
}


def wide(host):
    return host.astype(np.clongdouble if host.dtype.kind == "c" else np.longdouble)


def assert_close(result, expected, dtype):
    """The result is a NumPy scalar of this dtype, exact if it is an integer."""
    assert type(result) is np.dtype(dtype).type
    if np.dtype(dtype).kind in "biu":
        assert result == expected
    else:
        tolerance = max(np.finfo(dtype).eps, 1e-13)
        np.testing.assert_allclose(wide(result), expected, rtol=tolerance, equal_nan=False)


@pytest.mark.parametrize("dtype", [dtype for dtype in SAMPLED if dtype not in COMPLEXES])
def test_extremes_of_every_dtype(dtype):
    host = random_array(5003, dtype)
    x = gk.asarray(host)
    # Each pair shares a fold, so one of each goes with every dtype, by turns.
    for name in ORDERED[DTYPES.index(dtype) % 2 :: 2]:
        expected = getattr(np, name)(host)
        assert type(getattr(gk, name)(x)) is type(expected)
        assert getattr(gk, name)(x) == getattr(x, name)() == expected


@pytest.mark.parametrize("dtype", SAMPLED)
def test_sums_and_truths_of_every_dtype(dtype):
    host = random_array(5003, dtype)
    x, exact = gk.asarray(host), host if host.dtype.kind in "biu" else wide(host)
    assert_close(gk.sum(x), exact.sum(), host.sum().dtype)
    assert_close(gk.prod(x[:9]), exact[:9].prod(), host.sum().dtype)
    assert_close(gk.mean(x), wide(host).mean(), host.mean().dtype)
    x.fill(0)
    x[4000] = 1
    assert gk.any(x) is np.True_
    assert gk.any(x[:4000]) is np.False_


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "complex128"])
def test_all(dtype):
    x = gk.ones(5003, dtype)
    assert gk.all(x) is np.True_
    x[-1] = 0
    assert gk.all(x) is np.False_


@pytest.mark.parametrize("size", [1, 2, 3, 31, 33, 511, 4096, 16385, 100_003, 5_000_001])
def test_every_size_sees_its_first_and_last_element(size):
    x = gk.zeros(size, np.float32)
    for position in {0, size // 2, size - 1}:
        x[position] = 1
        assert (gk.max(x), gk.argmax(x), gk.sum(x)) == (1, position, 1)
        x[position] = 0


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_strides(view):
    host = random_array((7, 30, 101), np.float32)
    x, host = view(gk.asarray(host)), view(host)
    assert (gk.max(x), gk.argmax(x)) == (host.max(), host.argmax())
    assert_close(gk.sum(x), wide(host).sum(), np.float32)


def test_thirty_two_dimensions():
    host = random_array((3,) * 6 + (1,) * 26, np.float32)
    assert gk.argmax(gk.asarray(host).T) == host.T.argmax()


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("position", [0, 777, 40_000])
def test_nan_propagates_or_is_skipped(dtype, position):
    host = random_array(40_001, dtype)
    host[[position, -1]] = np.nan
    x = gk.asarray(host)
    assert np.isnan([gk.max(x), gk.min(x), gk.sum(x)]).all()
    assert gk.argmax(x) == gk.argmin(x) == position
    assert (gk.nanmax(x), gk.nanmin(x)) == (np.nanmax(host), np.nanmin(host))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_all_infinite_and_all_nan(dtype):
    x = gk.full(50_000, -np.inf, dtype)
    assert (gk.max(x), gk.nanmax(x), gk.argmax(x)) == (-np.inf, -np.inf, 0)
    x.fill(np.inf)
    assert (gk.min(x), gk.argmin(x)) == (np.inf, 0)
    x.fill(np.nan)
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(gk.nanmax(x))


def test_the_first_index_wins_a_tie():
    x = gk.zeros(300_000, np.float32)
    x[123_457::1001] = 1
    assert (gk.argmax(x), gk.argmin(x)) == (123_457, 0)
    grid = x.reshape(300, 1000).T[::-1]
    assert (gk.argmax(grid), gk.argmin(grid)) == (grid.get().argmax(), grid.get().argmin())
    assert gk.argmax(gk.full(70_000, -128, np.int8)) == 0


def test_empty_arrays():
    x = gk.empty((3, 0))
    assert (gk.sum(x), gk.prod(x), gk.any(x), gk.all(x)) == (0, 1, False, True)
    assert (gk.norm(x), gk.norm(x[0], np.inf), gk.vdot(x, x), gk.error_norm(x)) == (0, 0, 0, 0)
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(gk.mean(x))
    for name in [*ORDERED, "max_error"]:
        with pytest.raises(ValueError, match=rf"{name}\(\) of an empty array"):
            getattr(gk, name)(x)


def test_narrow_floats_accumulate_wide():
    assert gk.sum(gk.ones(50_000, np.float16)) == np.float16(50_000)
    assert gk.mean(gk.full(70_000, 60_000, np.float16)) == 60_000
    x = gk.ones(100_001, np.float32)
    x[0] = 2**25
    assert gk.sum(x) == 2**25 + 100_000


def test_results_repeat_bit_for_bit_whatever_the_alignment():
    x = gk.asarray(random_array(1_000_001, np.float64))[1:]
    assert len({gk.sum(array).tobytes() for array in [x, x.copy()] * 5}) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("float32", "float32"),
        ("complex128", "float16"),
        ("int8", "int8"),
        ("uint64", "int16"),
        ("bool", "bool"),
    ],
)
def test_dot_products(first, second):
    a, b = random_array(3001, first), random_array(3001, second, seed=1)
    x, y, dtype = gk.asarray(a), gk.asarray(b), np.result_type(a, b)
    if dtype.kind in "fc":
        a, b = wide(a), wide(b)
    assert_close(gk.dot(x, y), np.dot(a, b), dtype)


def test_vdot_conjugates_and_flattens():
    a, b = random_array((6, 10), complex), random_array((4, 15), complex, seed=1)
    x, y = gk.asarray(a), gk.asarray(b)
    assert_close(gk.vdot(x.T, y), np.vdot(a.T, b), complex)
    assert_close(gk.vdot(x.T, y.T), np.vdot(a.T, b.T), complex)


@pytest.mark.parametrize(
    "dtype", sweep(["int32", "float16", "complex128"], ["float64", "complex64"])
)
@pytest.mark.parametrize("order", [1, 2, np.inf])
def test_norms(dtype, order):
    host = random_array(3001, dtype)
    expected = np.linalg.norm(wide(host), order)
    assert_close(gk.norm(gk.asarray(host), order), expected, np.linalg.norm(host[:2]).dtype)


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e-121, 1e120, 1e200, 1e305])
def test_norms_neither_overflow_nor_underflow(scale):
    host = random_array(100, complex) * np.logspace(-2, 1, 100) * scale
    x, expected = gk.asarray(host), math.hypot(*host.view(float))
    assert gk.norm(x) == pytest.approx(expected, rel=1e-12, abs=0)
    assert gk.norm(x, np.inf) == pytest.approx(abs(host).max(), rel=1e-12, abs=0)


def test_norms_of_non_finite_values():
    assert gk.norm(gk.asarray([1e-300, 1, np.inf])) == np.inf
    assert np.isnan(gk.norm(gk.asarray([1e300, np.nan, 1e-300])))
    assert gk.norm(gk.full(4, 1e30, np.float32)) == np.float32(2e30)


def test_out_and_keepdims_stay_on_the_device():
    x, out = gk.asarray([[1.0, 5], [3, 2]]), gk.zeros(3)
    assert_same(gk.max(x, keepdims=True), np.array([[5.0]]))
    assert gk.sum(x, out=out[0, ...]).shape == ()
    gk.norm(x.reshape(-1), 1, out=out[1:2])
    gk.max_error(x, out=out[2, ...], stream=gk.Stream())
    assert_same(out, np.array([11.0, 11, 5]))


def test_numpys_functions_call_the_methods():
    x = gk.asarray([1.0, 5, 3])
    assert (np.max(x), np.sum(x), np.mean(x), np.argmin(x), np.all(x)) == (5, 9, 3, 0, True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gk.max(x.view(complex)), TypeError, r"x\.real.*max_error"),
        (lambda x: gk.sum(x.view("f8,f8")), TypeError, "select a field"),
        (lambda x: gk.max(np.ones(3)), TypeError, r"device array, not numpy\.ndarray"),
        (lambda x: gk.max(), TypeError, "needs a device array"),
        (lambda x: gk.max(x, None, None), TypeError, "at most 2"),
        (lambda x: gk.max(x, x=x), TypeError, "multiple values"),
        (lambda x: gk.max(x, dtype=int), TypeError, "takes no dtype"),
        (lambda x: gk.max(x, out=x), ValueError, "4 elements"),
        (lambda x: gk.max(x, out=x.imag[0, ...]), ValueError, "read-only"),
        (lambda x: gk.argmax(x, out=x[0, ...]), TypeError, "gives int64 here.*float64"),
        (lambda x: gk.dot(x, x[1:]), ValueError, r"\(4,\) and \(3,\)"),
        (lambda x: gk.dot(x[None], x), ValueError, "1-D"),
        (lambda x: gk.norm(x, 3), ValueError, "1, 2 or inf"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(gk.ones(4))


@pytest.mark.beyond_racecheck  # It stalls if its threads are the first to use the kernel.
@pytest.mark.parametrize("own_streams", [False, True])
def test_concurrent_calls_share_no_scratch(device, own_streams):
    def work(value):
        with gk.Stream(device) if own_streams else device:
            x = gk.full(100_000, value, np.float32)
            return {gk.sum(x) for _ in range(30)}

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [{100_000 * value} for value in range(6)]


def test_no_temporaries(gpu):
    x = gk.ones((1000, 3000), complex)
    calls = [lambda: gk.max(x.real.T), lambda: gk.error_norm(x, x[::-1], x)]
    for _ in range(2):  # The first turn makes the stream's workspace.
        gpu.trim_memory()
        assert all(call() > 0 for call in calls)
    assert gpu.memory_info().cached == 0


@pytest.mark.parametrize("size", [1000, 100_000])
def test_our_kernels_pass_the_sanitizer(cpu, size):
    host = random_array(size, complex)
    with gk.sanitize():
        x = gk.asarray(host)
        for _ in range(2):
            assert gk.argmax(x.real) == host.real.argmax()
            assert gk.norm(x[::-1].copy()) == pytest.approx(np.linalg.norm(host))
            assert gk.sum(gk.arange(size)) == size * (size - 1) // 2


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_a_product_of_finite_values_with_a_zero_is_zero(dtype):
    x = gk.arange(1000, dtype=dtype)
    assert gk.prod(x) == gk.prod(x[::-1]) == 0
    for value in (np.inf, np.nan):
        x[500] = value
        assert np.isnan(gk.prod(x))


def test_a_product_leaves_the_range_only_if_its_result_does():
    assert gk.prod(gk.asarray(np.tile([2.0**1000, 2.0**-1000], 5000))) == 1
    assert gk.prod(gk.asarray([2.0**-1074, -(2.0**1023), 2.0**-1023])) == -(2.0**-1074)
    assert gk.prod(gk.full(1001, -1e10)) == -np.inf
    assert gk.prod(gk.full(1000, 1e-10)) == 0


@pytest.mark.parametrize("order", [1, 2, np.inf])
def test_an_order_is_refused_where_numpy_means_a_matrix_norm(order):
    with pytest.raises(ValueError, match=r"matrix norm.*reshape"):
        gk.norm(gk.ones((2, 2)), order)
    assert gk.norm(gk.ones((2, 2))) == 2
