"""Each function's values and dtypes, against NumPy's."""

import inspect
import pickle

import numpy as np
import pytest
from layouts import assert_close
from support import COMPLEXES, DTYPES, EXHAUSTIVE, random_array

import gpukern as gk
from gpukern._array import _functions

pytestmark = pytest.mark.usefixtures("device")

NAMES = {name for name in vars(_functions) if isinstance(getattr(np, name, None), np.ufunc)}
UFUNCS = sorted({getattr(np, name) for name in NAMES}, key=lambda ufunc: ufunc.__name__)
ORDERINGS = "less less_equal greater greater_equal maximum minimum fmax fmin".split()  # noqa: SIM905
# NumPy's own complex log1p, and its powers, lose digits.
ULPS = {"power": 64, "float_power": 64, "exp2": 16, "tan": 16, "tanh": 16, "log1p": 16}


def samples(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        edges = [limits.min, limits.max, 0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 100]
        return np.array(edges + [-1, -2, -7] * (dtype.kind == "i"), dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        edges = [0, 0.5, 1, 1.5, 2, 2.5, 3, 7.25, np.inf, np.nan, limits.max / 2, limits.tiny]
        values = np.array([*edges, *random_array(6, dtype)], dtype)
        return np.concatenate([values, -values])
    # Both sides of every branch cut, and points near the origin and the poles.
    parts = [0.0, -0.0, 0.3, -0.3, 1.0, -1.0, 2.5, -2.5]
    return np.array(
        [complex(x, y) for x in parts for y in parts if abs(complex(x, y)) not in (0, 1)], dtype
    )


def cases():
    """By default, each function gets one integer, one real and one complex dtype."""
    for number, ufunc in enumerate(UFUNCS):
        chosen = [["int8", "uint16", "int32", "uint64"][number % 4], "float64", "complex128"]
        if number % 5 == 0:
            chosen[1:] = ["float32", "complex64"]
        for dtype in map(np.dtype, DTYPES if EXHAUSTIVE else chosen):
            native = any(loop.startswith(dtype.char) for loop in ufunc.types)
            if (native or EXHAUSTIVE) and not (dtype.kind == "c" and ufunc.__name__ in ORDERINGS):
                yield pytest.param(ufunc, dtype, id=f"{ufunc.__name__}-{dtype}")


@pytest.mark.parametrize(("ufunc", "dtype"), list(cases()))
def test_a_function_gives_what_numpy_does(ufunc, dtype):
    first = second = samples(dtype)
    name = ufunc.__name__
    if name == "ldexp":
        second = np.array([-(2**40), -1030, -3, 0, 5, 1023, 2**40])
    if name == "power" and dtype.kind == "i":
        second = second[second >= 0]
    if name == "reciprocal" and dtype.kind in "biu":
        first = first[first != 0]  # NumPy's result is then undefined.
    if name == "float_power" and dtype.kind in "iu":
        second = second[abs(second.astype(float)) < 100]
    inputs = [np.repeat(first, second.size), np.tile(second, first.size)][: ufunc.nin]
    on_device = list(map(gk.asarray, inputs))
    try:
        with np.errstate(all="ignore"):
            expected = ufunc(*inputs)
    except TypeError:
        with pytest.raises(TypeError):
            ufunc(*on_device)
        return
    results = ufunc(*on_device)
    pairs = zip(results, expected, strict=True) if ufunc.nout == 2 else [(results, expected)]
    for result, wanted in pairs:
        assert_close(result, wanted, ULPS.get(name, 6), scale=float(dtype.kind == "c"))
        if wanted.dtype.kind == "f" and name not in ORDERINGS:
            zeros = wanted == 0
            assert np.array_equal(np.signbit(result.get()[zeros]), np.signbit(wanted[zeros]))


@pytest.mark.parametrize("name", ["add", "multiply", "invert", "sqrt", "floor_divide", "absolute"])
@pytest.mark.parametrize("dtype", ["bool", "float16"])
def test_bool_and_half_follow_numpy(name, dtype):
    test_a_function_gives_what_numpy_does(getattr(np, name), np.dtype(dtype))


@pytest.mark.parametrize("name", ["arcsin", "arctanh", "arccosh", "sqrt", "absolute", "divide"])
def test_complex_functions_keep_their_accuracy_at_extreme_magnitudes(name):
    z = np.array([1e200 + 3e199j, -1e-200 + 2e-201j, 1e-9 - 1e-9j, 1 + 1e-170j, -4e10 + 1j])
    ufunc = getattr(np, name)
    inputs = [z, z * (1 - 2j)][: ufunc.nin]
    assert_close(ufunc(*map(gk.asarray, inputs)), ufunc(*inputs), 8)


def test_the_sign_of_a_complex_zero_or_infinity():
    z = np.array([0, complex(np.inf, 2), complex(3, -np.inf), 3 + 4j])
    assert_close(gk.sign(gk.asarray(z)), np.sign(z))


@pytest.mark.parametrize("name", ["less", "equal", "greater_equal"])
def test_signed_and_unsigned_integers_compare_by_value(name):
    a, b = samples("int64")[:, None], samples("uint64")
    ufunc = getattr(np, name)
    assert_close(ufunc(gk.asarray(a), gk.asarray(b)), ufunc(a, b))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_scalar_exponent_of_a_half_is_a_root():
    host = np.array([-np.inf, -0.0, 2])
    assert repr((gk.asarray(host) ** 0.5).get()) == repr(host**0.5)


EDGES = "sqrt exp log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", COMPLEXES if EXHAUSTIVE else ["complex128"])
@pytest.mark.parametrize("name", EDGES.split())
def test_a_complex_function_at_the_edges_of_its_range(name, dtype):
    limits, ufunc = np.finfo(dtype), getattr(np, name)
    overflow = np.log(limits.max)
    sizes = [0.0, 3 * limits.smallest_subnormal, 1e-10, 1, overflow + 0.3, 1.5 * overflow]
    sizes += [0.9 * limits.max, np.inf]
    parts = [*sizes, *np.negative(sizes), np.nan]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    result, expected = ufunc(gk.asarray(z)).get(), ufunc(z)
    # Beside a NaN, C leaves the sign of an infinity open.
    has_nan = np.isnan(expected)
    for ours, theirs in (result.real, expected.real), (result.imag, expected.imag):
        np.testing.assert_allclose(
            np.where(has_nan, abs(ours), ours),
            np.where(has_nan, abs(theirs), theirs),
            rtol=32 * limits.eps,
            atol=limits.tiny,
        )


def test_complex_powers_and_signs_whose_modulus_overflows():
    z = gk.asarray([1.5e308 + 1.5e308j, complex(np.inf, 1)])
    assert_close(gk.sign(z), [(1 + 1j) / np.sqrt(2), 1])
    assert_close(z**-0.25, [1.5e308**-0.25 * (1 + 1j) ** -0.25, 0], ulps=1000)


def test_where_and_clip():
    host = np.array([-2, np.nan, 0, 0.5, 3], np.float32)
    x = gk.asarray(host)
    assert_close(gk.where(x, x, 7), np.where(host, host, 7))
    assert_close(gk.where(x[:, None] > 0, 1j, x), np.where(host[:, None] > 0, 1j, host))
    assert_close(gk.where(x > 0, 1, 2.5), np.where(host > 0, 1, 2.5))
    assert_close(gk.clip(x, -1, 1), np.clip(host, -1, 1))
    assert_close(gk.clip(x, None, 1), np.clip(host, None, 1))
    assert_close(gk.clip(gk.asarray([0, 200], "u1"), 5, 300), np.array([5, 200], "u1"))
    with pytest.raises(TypeError, match="cannot cast float32 to int64"):
        gk.where(x, x, x, out=gk.empty(5, int))


def test_the_functions_have_numpys_names_and_can_be_inspected():
    for name in NAMES:
        assert getattr(gk, name).__name__ == getattr(np, name).__name__
    assert pickle.loads(pickle.dumps(gk.sin)) is gk.sin
    assert list(inspect.signature(gk.add).parameters) == ["x1", "x2", "out", "dtype", "stream"]
    assert set(gk.__all__) >= NAMES
