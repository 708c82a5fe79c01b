"""bincount, histogram, searchsorted and np.add.at, beside NumPy's."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from support import EXHAUSTIVE, assert_same, random_array, sanitized, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("bins", [1, 50, 9000])
def test_bincount(bins):
    host = np.random.default_rng(0).integers(bins, size=3000)
    weights = random_array(3000, "float64")
    with sanitized():
        assert_same(gk.bincount(gk.asarray(host)), np.bincount(host))
    assert_same(
        gk.bincount(gk.asarray(host)[::-2], minlength=60), np.bincount(host[::-2], None, 60)
    )
    sums = gk.bincount(gk.asarray(host), gk.asarray(weights)).get()
    np.testing.assert_allclose(sums, np.bincount(host, weights), atol=1e-11, strict=True)


def assert_same_histogram(host, *args, **options):
    try:
        expected = np.histogram(host, *args, **options)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            gk.histogram(gk.asarray(host), *args, **options)
        return
    for ours, theirs in zip(
        gk.histogram(gk.asarray(host), *args, **options), expected, strict=True
    ):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", sweep(["float32", "float64"], ["float16", "int16"]))
@settings(
    max_examples=1000 if EXHAUSTIVE else 40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.integers(1, 60), st.floats(-100, 100), st.floats(0.5, 100), st.booleans())
def test_values_on_and_beside_the_edges_are_counted_as_in_numpy(dtype, bins, low, width, is_given):
    edges = np.linspace(low, low + width, bins + 1).astype(dtype)
    beside = [
        np.nextafter(edges, edges + k) if edges.dtype.kind == "f" else edges + k for k in (-1, 1)
    ]
    host = np.concatenate([edges, *beside])
    assert_same_histogram(host, bins, (low, low + width) if is_given else None)


@pytest.mark.parametrize(
    ("values", "bins", "limits"),
    [
        ([], 3, None),
        ([2.0, 2.0], 3, None),
        ([1.0, np.nan], 3, None),
        ([1.0, np.inf], 3, None),
        ([1.0, np.nan, np.inf, -np.inf, 2.0], 3, (0, 2)),
        ([1.0, np.nan, np.inf, -np.inf, 2.0], [-np.inf, 1, 1, 2, np.inf], None),
        ([0.0, 1.0, 1.0], [0, 1, 1], None),
        ([1e-300, 1.0, 1e300], [0, 1e-200, 1e200, 1e301], None),
        ([[1.0, 2.0], [3.0, 9.0]], "sturges", None),
        ([1.0], 0, None),
        ([1.0], [2, 1], None),
        ([1.0], [2], None),
        ([1.0], 2, (2, 1)),
        ([2**60, 2**60 + 1, 2**60 + 2], [2**60, 2**60 + 1, 2**60 + 2], None),
        *sweep([], [([-1, 0, 2**60, 2**60 + 1], 4, (0, 2**60))]),
    ],
)
def test_histogram_of_special_values(values, bins, limits):
    assert_same_histogram(np.array(values), bins, limits)


@pytest.mark.parametrize("dtype", sweep(["float64", "complex128"], ["float32", "int32"]))
@pytest.mark.parametrize("density", [False, True])
def test_histogram_with_weights(dtype, density):
    host = random_array((40, 50), "float64")
    weights = (np.arange(2000) % 5 * (1 + 2j if dtype == "complex128" else 1)).astype(dtype)
    options = {"bins": [-3, -1, 0, 0.5, 2], "density": density}
    counts, _ = gk.histogram(gk.asarray(host), weights=weights.reshape(40, 50), **options)
    expected, _ = np.histogram(host, weights=weights.reshape(40, 50), **options)
    np.testing.assert_allclose(counts.get(), expected, 1e-14, strict=True)


def test_a_histogram_with_a_range_can_be_in_a_graph():
    x = gk.zeros(5)
    with gk.Graph() as graph:
        counts, _ = gk.histogram(x, 2, (0, 1))
    x[:2] = 0.75
    graph.launch()
    graph.launch()
    assert counts.tolist() == [3, 2]


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_puts_nan_last(side):
    table = np.array([-np.inf, 0, 1, 1, 1, 2, np.inf, np.nan, np.nan])
    keys = np.array([[-np.inf, -1, -0.0, 1], [1.5, 3, np.inf, np.nan]])
    for size in range(len(table) + 1):
        found = np.searchsorted(gk.asarray(table[:size]), gk.asarray(keys), side)
        assert_same(found, np.searchsorted(table[:size], keys, side))


@pytest.mark.parametrize("dtype", sweep(["float64"], ["float32", "complex64", "uint8", "int64"]))
@pytest.mark.parametrize("ufunc", [np.add, np.subtract])
@pytest.mark.parametrize(
    "index",
    [[0, 0, -1], np.s_[:, [1, 1, 1, 3]], np.s_[[2, 2, 0, 2], [1, 1, 0, 1]], np.s_[1]],
    ids=str,
)
def test_at_takes_each_duplicate(dtype, ufunc, index):
    host, terms = np.arange(12, dtype=dtype).reshape(3, 4), np.array([1, 2, 200, 100], dtype)
    array = gk.asarray(host)
    ufunc.at(host, index, terms)
    ufunc.at(array, index, gk.asarray(terms))
    assert_same(array, host)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("gk.bincount(gk.asarray([1, -1]))", ValueError, "negative"),
        ("gk.bincount(gk.ones(2))", TypeError, "integers, not float64"),
        ("gk.bincount(gk.ones((2, 2), int))", ValueError, "one dimension"),
        ("gk.bincount(gk.ones(2, int), gk.ones(3))", ValueError, "weights of shape"),
        ("gk.bincount(gk.ones(2, int), minlength=-1)", ValueError, "minlength"),
        ("gk.bincount(gk.asarray([2**50]))", gk.OutOfMemoryError, None),
        ("gk.histogram(gk.ones(2, complex))", TypeError, "no order"),
        ("gk.histogram(np.ones(2))", TypeError, "device arrays"),
        ("gk.nonzero(gk.ones(()))", ValueError, "0-d"),
        ("np.add.at(gk.ones(2, int), [0], 0.5)", TypeError, "cannot add float64 to int64"),
        ("np.add.at(gk.ones(2), [2], 1)", IndexError, "out of bounds"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        eval(call)


def test_a_large_histogram(gpu):
    host = random_array(2**24 + 3, "float32")
    for bins in (1, 256, 100_000):
        assert_same_histogram(host, bins)
