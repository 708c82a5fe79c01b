"""`@` and its relatives."""

import numpy as np
import pytest
from support import assert_same, random_array, sanitized, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


def whole(shape, dtype="float64", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    values = random_array(shape, "int8", seed) // 32
    imaginary = 1j * (random_array(shape, "int8", seed + 9) // 32)
    return (values + imaginary if np.dtype(dtype).kind == "c" else values).astype(dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        *sweep(
            [((5,), (5,)), ((6, 8), (8,)), ((6,), (6, 8)), ((2, 1, 3, 5), (3, 5, 7))],
            [((3, 1), (1, 5)), ((1, 4), (4, 1)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,))],
        ),
        *[((0, 8), (8,)), ((3, 0), (0, 7)), ((0,), (0,))],
    ],
)
def test_shapes_are_numpys(left, right):
    a, b = whole(left), whole(right, seed=1)
    with sanitized():
        product = gk.asarray(a) @ gk.asarray(b)
    assert isinstance(product, gk.DeviceArray if (a @ b).ndim else np.float64)
    assert_same(gk.asarray(product), a @ b)


@pytest.mark.parametrize("dtype", sweep(["float64"], ["float32", "complex64", "complex128"]))
@pytest.mark.parametrize(
    "shape", sweep([(4, 3000), (67, 1031)], [(3000, 4), (3001, 3), (257, 129), (512, 512)])
)
def test_products_with_a_vector_in_either_order(dtype, shape):
    a, x, y = whole(shape, dtype), whole(shape[1], dtype, 1), whole(shape[0], dtype, 2)
    for matrix in (gk.asarray(a), gk.asarray(a.T.copy()).T):
        with sanitized():
            assert_same(matrix @ gk.asarray(x), a @ x)
            assert_same(gk.asarray(y) @ matrix, y @ a)


@pytest.mark.parametrize(
    ("left", "right"),
    sweep([("int8", "int8"), ("float32", "complex64")], [("bool", "bool"), ("int64", "float32")]),
)
def test_dtypes_are_numpys(left, right):
    a, b = whole((6, 8), left) * np.array(50).astype(left), whole(8, right, 1)
    assert_same(gk.asarray(a) @ gk.asarray(b), a @ b)


def test_sums_have_64_bits():
    row = np.array([2**24, 1, 1, 1, 1, 1, 1, -(2**24)], np.float32)
    assert (gk.asarray([row, row]) @ gk.ones(8, np.float32)).tolist() == [6, 6]


def test_in_place_and_out():
    host, b = whole((3, 5)), whole((5, 5), seed=1)
    a = same = gk.asarray(host)
    a @= gk.asarray(b)
    assert a is same
    assert_same(a, host @ b)
    out = gk.empty(())
    with gk.Graph() as graph:
        assert np.matmul(a[0], a[1], out=out) is out
    graph.launch()
    assert out.item() == (host @ b)[0] @ (host @ b)[1]
    stream = gk.Stream()
    assert gk.matmul(gk.ones((6, 8)), gk.ones(8), stream=stream).tolist(stream=stream) == [8] * 6


def test_a_new_shape_compiles_nothing():
    gk.ones((6, 8)) @ gk.ones(8)
    matrix, vector = gk.ones((10, 400)), gk.ones(400)
    with gk.profile() as profile:
        matrix @ vector
    assert [row.kind for row in profile.rows] == ["kernel"]


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("m @ m", ValueError, r"\(2, 3\) and \(2, 3\) are not aligned"),
        ("m @ gk.ones(1)", ValueError, "not aligned"),
        ("m @ m[0, 0]", ValueError, "not aligned"),
        ("gk.ones((2, 1, 1)) @ gk.ones((3, 1, 1))", ValueError, "broadcast"),
        ("m @ np.ones(3)", TypeError, "device arrays, not ndarray"),
        ("np.ones(2) @ m", TypeError, "device arrays, not ndarray"),
        ("m @ 'text'", TypeError, "unsupported operand"),
        ("m @= gk.ones((3, 1))", ValueError, "but out has"),
        ("m @= gk.ones((3, 3), complex)", TypeError, "cannot cast"),
    ],
)
def test_bad_operands_are_named(statement, error, message):
    with pytest.raises(error, match=message):
        exec(statement, {"gk": gk, "np": np, "m": gk.ones((2, 3))})


@pytest.mark.parametrize(
    "shapes",
    [
        [(1500, 1100), (1100, 900)],
        [(2**21, 4), (4,)],
        [(2**21,), (2**21, 4)],
        [(2001, 9001), (9001,)],
        [(9001,), (9001, 2001)],
    ],
)
def test_large_products(gpu, shapes):
    a, b = (whole(shape, seed=k) for k, shape in enumerate(shapes))
    assert_same(gk.asarray(a) @ gk.asarray(b), a @ b)
