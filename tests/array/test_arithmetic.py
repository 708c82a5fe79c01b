"""Operators, promotion, broadcasting, strides and overlap."""

import operator

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from layouts import assert_close, seeded, views
from support import DTYPES, assert_same, random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift".split()  # noqa: SIM905
SCALARS = [True, 3, -3, 2.5, 1.5j, np.int8(3), np.float32(2), np.float64(0.1), np.array(2, "u2")]


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (TypeError, OverflowError) as error:
        return error


@seeded(40)
@given(
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.eq, operator.iadd]),
    st.sampled_from(DTYPES),
    st.sampled_from(DTYPES + SCALARS),
    st.booleans(),
)
def test_promotion_is_numpys(function, dtype, other, reflected):
    hosts = [random_array(9, dtype), random_array(9, other, 1) if isinstance(other, str) else other]
    if reflected and function is not operator.iadd:
        hosts.reverse()
    arrays = [gk.asarray(host) if np.ndim(host) else host for host in hosts]
    result, expected = outcome(function, *arrays), outcome(function, *hosts)
    if isinstance(expected, Exception):
        assert type(result) is type(expected)
    else:
        assert_close(result, expected)


@seeded(50)
@given(st.data(), mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=8))
def test_any_shapes_and_strides_broadcast(data, shapes):
    (a, x), (b, y) = (data.draw(views(shape, "float32")) for shape in shapes.input_shapes)
    assert_same(x - y, np.asarray(a - b))
    _, out = data.draw(views(shapes.result_shape, "float32"))
    assert np.subtract(x, y, out=out) is out
    assert_same(out, np.asarray(a - b))


@pytest.mark.parametrize("shape", [(32, 64), (45, 71), (3, 33, 17), (17, 2, 40)])
def test_transposed_operands(shape):
    a, b = random_array(shape, "float32"), random_array(shape[::-1], "float32", 1)
    assert_same(gk.asarray(a) - gk.asarray(b).T, a - b.T)
    assert_same(gk.asarray(b).T.copy(), b.T)


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_every_length_and_offset_around_a_vector_and_a_block(dtype):
    host = random_array(9000, dtype)
    x = gk.asarray(host)
    for size in (1, 3, 4, 15, 16, 17, 255, 1023, 1024, 1025, 4097, 8999):
        for start in (0, 1):
            out = gk.zeros(size + 20, dtype)
            gk.subtract(x[start : start + size], x[:size][::-1].copy(), out=out[:size])
            expected = host[start : start + size] - host[:size][::-1]
            assert_same(out, np.concatenate([expected, np.zeros(20, dtype)]))


@pytest.mark.parametrize("name", BINARY)
def test_each_operator_and_its_reflected_and_in_place_forms(name):
    dtype = float if name == "truediv" else np.int32
    a, b = np.array([9, 2, 7, 1], dtype), np.array([2, 3, 1, 4], dtype)
    x, y = gk.asarray(a), gk.asarray(b)
    function, in_place = getattr(operator, name), getattr(operator, f"i{name.rstrip('_')}")
    assert_same(function(x, y), function(a, b))
    assert_same(function(5, y), function(5, b))
    assert in_place(x, y) is x
    assert_same(x, function(a, b))


def test_unary_operators_comparisons_and_divmod():
    host = np.array([-7, 0, 3, 5], np.int32)
    x = gk.asarray(host)
    for function in (operator.neg, operator.pos, operator.invert, abs):
        assert_same(function(x), function(host))
    for name in ("lt", "le", "eq", "ne", "gt", "ge"):
        assert_same(getattr(operator, name)(3, x), getattr(operator, name)(3, host))
    for result, expected in zip(divmod(x, 3), divmod(host, 3), strict=True):
        assert_same(result, expected)
    assert x.conj() is x
    assert_same(gk.asarray([1 + 2j]).conj(), np.array([1 - 2j]))


@seeded(60)
@given(st.data(), st.integers(1, 3000))
def test_overlapping_operands_give_numpys_answer(data, size):
    def part():
        step = data.draw(st.sampled_from([1, 1, -1, 2]))
        start = data.draw(st.integers(0, 5))
        return lambda x: x[start : start + size * abs(step)][::step]

    target, source, host = part(), part(), random_array(6010, "float32")
    x = gk.asarray(host)
    for array in (x, host):
        operator.isub(target(array), source(array))
    assert_same(x, host)


def test_overlap_through_transposes_broadcasts_and_parts():
    def scramble(m, z):
        m[1:] -= m[:-1]
        m -= m.T
        m -= m[3]
        m -= m[2, 1]
        operator.isub(z.real, z.imag)

    hosts = random_array((40, 40), "float32"), random_array(50, "complex64")
    arrays = list(map(gk.asarray, hosts))
    scramble(*hosts)
    scramble(*arrays)
    for array, host in zip(arrays, hosts, strict=True):
        assert_same(array, host)


def test_parts_can_be_assigned():
    z = gk.asarray([1 + 2j, 3j])
    z.real += 1
    z.imag = 7
    assert_same(z, np.array([2 + 7j, 1 + 7j]))
    with pytest.raises(ValueError, match="read-only"):
        z.real.imag = 1


def test_misaligned_fields_are_read_and_written():
    host = np.zeros(5, [("tag", "u1"), ("value", "f4")])
    host["tag"], host["value"] = 9, np.arange(5)
    x = gk.asarray(host)
    for array in (x, host):
        array["value"] -= array["value"][::-1]
    assert_same(x, host)


def test_an_integer_beyond_the_dtype_compares_but_does_not_add():
    host = np.array([0, 200], np.uint8)
    x = gk.asarray(host)
    for value in (-1, 256, 10**30, -(10**400)):
        assert_same(x < value, host < value)
    with pytest.raises(OverflowError, match="300 out of bounds for uint8"):
        x + 300


def test_numpys_functions_stay_on_the_device():
    host = np.array([[1, 2], [3, 4]], np.float32)
    x = gk.asarray(host)
    assert_close(np.float32(2) * x, 2 * host)
    assert_close(np.add(x, x, dtype=float), np.add(host, host, dtype=float))
    assert_close(np.add.reduce(x), host.sum(0))
    assert_close(np.add.accumulate(x, axis=1), host.cumsum(1))
    assert_close(np.max(x, axis=1), host.max(1))


def test_another_type_may_take_over_an_operator():
    class Other:
        def __radd__(self, array):
            return "reflected"

    assert gk.ones(2) + Other() == "reflected"
    assert (gk.ones(2) == None) is False  # noqa: E711


def test_work_goes_to_the_given_stream():
    x, stream = gk.ones(1000, np.float32), gk.Stream()
    y = gk.subtract(gk.subtract(x, x, stream=stream), x, stream=stream)
    assert (y.get(stream=stream) == -1).all()


def read_only():
    return gk.ones(3).imag


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: x + np.ones(3), TypeError, "upload it with gk.asarray"),
        (lambda x: np.ones(3) + x, TypeError, "upload it with gk.asarray"),
        (lambda x: x == [1, 1, 1], TypeError, "not list"),
        (lambda x: x == range(3), TypeError, "cannot be compared with range"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: gk.add(x, None), TypeError, "not NoneType"),
        (lambda x: x + gk.ones(4), ValueError, r"\(3,\) and \(4,\) do not broadcast"),
        (lambda x: operator.iadd(x, gk.ones((2, 3))), ValueError, "output has shape"),
        (lambda x: operator.iadd(x, 1j), TypeError, "Cannot cast"),
        (lambda x: operator.iadd(np.ones(3), x), TypeError, "upload it"),
        (lambda x: operator.iadd(read_only(), x), ValueError, "read-only"),
        (lambda x: np.sin(x, out=np.ones(3)), TypeError, "'out' must be a device array"),
        (lambda x: gk.add(x, x, where=True), TypeError, "unexpected keyword argument 'where'"),
        (lambda x: gk.add(x, x, x, out=x), TypeError, "multiple values"),
        (lambda x: gk.modf(x, out=x), TypeError, "tuple of 2"),
        (lambda x: gk.add(x), TypeError, "takes 2 inputs"),
        (lambda x: gk.add(1, 2), TypeError, "needs a device array"),
        (lambda x: x + np.longdouble(1), TypeError, "cannot compute with"),
        (lambda x: x < 1j, TypeError, "no order"),
        (lambda x: x & x, TypeError, "bitwise_and"),
        (lambda x: pow(x, 2, 3), TypeError, "unsupported operand"),
        (lambda x: np.spacing(x), TypeError, "cannot run spacing"),
        (lambda x: np.maximum.at(x, [0], 1), TypeError, "cannot run maximum.at"),
        (lambda x: -gk.zeros(2, "f4,f4"), TypeError, "select a field"),
        (lambda x: gk.arange(3) ** -1, ValueError, "negative integer powers"),
        (lambda x: 2 ** gk.arange(-1, 3), ValueError, "negative integer powers"),
    ],
)
def test_what_is_not_supported_says_so(mistake, error, message):
    x = gk.ones(3)
    with pytest.raises(error, match=message):
        mistake(x)
    assert_same(x, np.ones(3))


def test_two_devices_do_not_mix(gpu):
    with pytest.raises(ValueError, match="to_device"):
        gk.ones(2) + gk.ones(2, device="cpu")
