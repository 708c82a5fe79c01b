import copy
import weakref

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from hypothesis.extra import numpy as arrays
from support import DTYPES, assert_same, random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

RECORD = np.dtype([("id", "u1"), ("position", "f8", (2,)), ("inner", [("z", "c8")])])
seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5, 7)])
def test_round_trip_and_attributes(device, dtype, shape):
    host = random_array(shape, dtype)
    x = gk.asarray(host)
    assert_same(x, host)
    for name in ("shape", "dtype", "size", "ndim", "nbytes", "itemsize"):
        assert getattr(x, name) == getattr(host, name)
    assert x.device is device
    assert repr(x) == f"<DeviceArray {dtype} {shape} on {device}>"


def test_asarray_takes_what_numpy_does():
    host = np.arange(12.0).reshape(3, 4)
    for source in (host.T, host[::-1, ::2], host.astype(">f8"), host.tolist(), 2.5):
        assert_same(gk.asarray(source), np.array(source, float))
    assert_same(gk.asarray([1, 2], np.uint8), np.array([1, 2], np.uint8))
    x = gk.asarray(host)
    assert gk.asarray(x) is x
    assert_same(gk.asarray(x, np.float32), host.astype(np.float32))


@pytest.mark.parametrize(
    "source",
    [["a"], [object()], np.zeros(1, np.longdouble), np.zeros(1, "M8[s]"), np.zeros(1, "f4,O")],
)
def test_unsupported_dtypes_are_named(source):
    with pytest.raises(TypeError, match="device arrays cannot have"):
        gk.asarray(source)


def test_masked_values_are_not_unmasked():
    with pytest.raises(TypeError, match="no mask"):
        gk.asarray(np.ma.masked_invalid([1, np.nan]))


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        (-1, ValueError, "negative"),
        (1.5, TypeError, "integer"),
        ((2**40, 2**40), ValueError, "too big"),
        ((0, 2**62, 2**62), ValueError, "too big"),
        (2**70, OverflowError, "64 bits"),
        ((1,) * 33, ValueError, "at most 32"),
    ],
)
def test_impossible_shapes(shape, error, message):
    with pytest.raises(error, match=message):
        gk.empty(shape)


@pytest.mark.parametrize("dtype", [None, "bool", "int8", "float16", "complex128", RECORD])
def test_filled_arrays(dtype):
    assert_same(gk.zeros((2, 3), dtype), np.zeros((2, 3), dtype))
    assert_same(gk.ones(5, dtype), np.ones(5, dtype))
    assert_same(gk.ones_like(gk.empty((), dtype)), np.ones((), dtype))


def test_full_and_like():
    assert_same(gk.full(3, 7), np.full(3, 7))
    assert_same(gk.full((2, 3), [1.0, 2, 3]), np.full((2, 3), [1.0, 2, 3]))
    assert np.signbit(gk.full(3, -0.0).get()).all()
    assert_same(gk.full_like(np.empty(4, "f4"), 2), np.full(4, 2, "f4"))
    assert_same(gk.zeros_like(gk.ones(3), "i2", shape=2), np.zeros(2, "i2"))
    assert gk.empty_like(gk.ones((2, 3)).T).strides == (16, 8)
    with pytest.raises(OverflowError):
        gk.full(3, 300, np.uint8)
    with pytest.raises(TypeError):
        gk.full(3, 1j, float)


@pytest.mark.parametrize(
    "arguments",
    [
        (5,),
        (0,),
        (3, 4),
        (5, 1),
        (10, -3, -4),
        (2**62, 2**62 + 5),
        (0.1, 100, 0.3),
        (0.1, 100, 0.3, "float32"),
        (0, 9, 0.1, "float16"),
        (250, 0, -7, "uint8"),
        (0, 5, 1.5, "int64"),
        (0, 3, 1, "complex128"),
    ],
)
def test_arange(arguments):
    assert_same(gk.arange(*arguments), np.arange(*arguments))


@pytest.mark.parametrize(
    ("arguments", "dtype"),
    [
        ((0, 1), None),
        ((0.1, -7, 1000, False), None),
        ((2, 3, 1), None),
        ((2, 3, 0), None),
        ((0, 21, 333), "float32"),
        ((-5, 5, 7), "int32"),
        ((1j, 2, 9), None),
    ],
)
def test_linspace(arguments, dtype):
    assert_same(gk.linspace(*arguments, dtype=dtype), np.linspace(*arguments, dtype=dtype))


def test_impossible_sequences():
    for make in (
        lambda: gk.arange(0, 1, 0),
        lambda: gk.arange(np.inf),
        lambda: gk.linspace(0, 1, -1),
    ):
        with pytest.raises(ValueError, match=r"count"):
            make()


@seeded
@given(st.data())
def test_views_match_numpy(data):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5))
    host = random_array(shape, np.complex128)
    x = gk.asarray(host)
    base, host_base = x.ptr, host.ctypes.data
    for _ in range(2):
        index = data.draw(arrays.basic_indices(host.shape, allow_newaxis=True))
        index = index if isinstance(index, tuple) else (index,)
        index = index if Ellipsis in index else (*index, ...)
        x, host = x[index], host[index]
        name = data.draw(st.sampled_from(["T", "real", "imag" if host.dtype.kind == "c" else "T"]))
        x, host = getattr(x, name), getattr(host, name)
    assert_same(x, host)
    if host.size:
        assert x.ptr - base == host.ctypes.data - host_base
        flat = data.draw(st.sampled_from([(-1,), (1, -1, 1), host.shape[::-1]]))
        assert_same(x.reshape(flat), host.reshape(flat))
        assert (x.reshape(flat).ptr == x.ptr) == np.shares_memory(host.reshape(flat), host)


@pytest.mark.parametrize(
    "index", [3, -4, (0, 0, 0), (..., ...), 1.0, [True], [3], np.array([0.0]), "name", 2**70]
)
def test_bad_indices(index):
    with pytest.raises(IndexError):
        gk.zeros((3, 2))[index]


def test_bad_reshapes_and_views():
    x = gk.zeros((3, 4), np.int16)
    for shape in [(5,), (-1, -1), (-1, 5), (0, -1), (2**62, 2**62), (-2, -6)]:
        with pytest.raises(ValueError, match=r"cannot reshape an array of shape \(3, 4\)"):
            x.reshape(shape)
    with pytest.raises(ValueError, match="contiguous"):
        x.T.view(np.int32)
    with pytest.raises(ValueError, match="no multiple"):
        x.view(np.complex128)
    with pytest.raises(ValueError, match="at most 32"):
        x[(None,) * 31]


def test_views_share_memory_and_keep_it_alive():
    x = gk.zeros((2, 4), np.complex64)
    x.imag[1, ::-2].fill(3)
    x.reshape(8)[0] = 1
    view, dead = x.view(np.float32), weakref.ref(x)
    del x
    gk.ones((2, 4), np.complex64)
    assert dead() is None
    assert_same(view, np.array([[1, 0, 0, 0], [0, 3j, 0, 3j]], np.complex64).view(np.float32))


def test_structured_arrays_and_their_misaligned_fields():
    host = np.zeros(5, RECORD)
    host["id"], host["position"] = np.arange(5), random_array((5, 2), float)
    x = gk.asarray(host)
    x["inner"]["z"] = gk.asarray(np.arange(5.0))
    host["inner"]["z"] = np.arange(5.0)
    assert_same(x[::-2], host[::-2])
    assert_same(x["position"].astype("f4"), host["position"].astype("f4"))
    assert gk.max(x["position"]) == host["position"].max()
    with pytest.raises(ValueError, match="no field"):
        x["absent"]


def test_get_and_set():
    x, host = gk.zeros((3, 4)), np.arange(12.0).reshape(3, 4)
    x.T.set(host.T.astype(np.float32))
    out = np.zeros((4, 3)).T
    assert x.get(out) is out
    np.testing.assert_array_equal(out, host)
    np.testing.assert_array_equal(np.asarray(x, np.int8), host.astype(np.int8), strict=True)
    for mistake, error in [
        (lambda: x.set(np.zeros(12)), ValueError),
        (lambda: x.set(np.zeros((3, 4), complex)), TypeError),
        (lambda: x.get(np.zeros((4, 3))), ValueError),
        (lambda: x.get(np.zeros((3, 4), "f4")), TypeError),
        (lambda: x.get(np.broadcast_to(0.0, (3, 4))), ValueError),
        (lambda: x.fill([1, 2, 3, 4]), ValueError),
        (lambda: x.fill(None), TypeError),
        (lambda: x.__setitem__(0, [1, 2]), ValueError),
        (lambda: x.__delitem__(0), ValueError),
        (lambda: np.asarray(x, copy=False), ValueError),
    ]:
        with pytest.raises(error):
            mistake()
    assert_same(x, host)


def test_assignment_broadcasts_and_survives_overlap():
    host = np.arange(3000.0).reshape(3, 1000)
    x = gk.asarray(host)
    for array in (x, host):
        array[:, 1:] = array[:, :-1]
        array[0] = array[0, ::-1]
        array[1:, :2] = [[-1], [-2]]
        array[2] = array[None, 1]
    assert_same(x, host)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float64", "float16"),
        ("float16", "complex128"),
        ("float32", "int8"),
        ("int64", "float32"),
        ("int32", "uint8"),
        ("complex64", "bool"),
        ("bool", "float16"),
        ("complex128", "complex64"),
    ],
)
def test_casts(source, target):
    host = random_array(100, source)
    host[0] = 0
    assert_same(gk.asarray(host).astype(target), host.astype(target))


def test_dropping_imaginary_parts_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_same(gk.asarray([1 + 2j]).astype(float), np.array([1.0]))


def test_copies_are_independent():
    x = gk.arange(4.0)
    copies = [x.copy(), copy.copy(x), copy.deepcopy(x), x.astype(float)]
    copies += [x.to_device(other) for other in gk.devices() if other is not x.device]
    x.fill(0)
    for duplicate in copies:
        assert_same(duplicate, np.arange(4.0))
    assert x.astype(float, copy=False) is x is x.to_device(x.device)


def test_in_looks_at_every_element():
    x = gk.asarray([[0, 2.5], [3, 4]])
    assert [value in x for value in (3, 2.5, 1, None)] == [True, True, False, False]
    assert 0 not in gk.zeros(0)


def test_single_values_and_iteration():
    x = gk.asarray([[0, 2.5], [3, 4]])
    assert (len(x), float(x[0, 1]), int(x[1, 0]), complex(x[1, 1])) == (2, 2.5, 3, 4)
    assert [[bool(value) for value in row] for row in x] == [[False, True], [True, True]]
    with pytest.raises(ValueError, match="one element"):
        bool(x)
    with pytest.raises(TypeError):
        list(x[0, 0])


def test_an_array_has_no_hash():
    with pytest.raises(TypeError):
        hash(gk.ones(2))


@pytest.mark.parametrize(
    ("dtype", "values"), [(int, [1.7, 2.9]), ("u8", [1, 2.5]), (float, [1j, 2]), (bool, [0, 2])]
)
def test_set_refuses_a_list_that_would_lose_information(dtype, values):
    with pytest.raises(TypeError, match="lose information"):
        gk.zeros(2, dtype).set(values)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("u1", [1, 2]), ("u8", [2**64 - 1, 1]), ("f8", [10**30, 1]), (int, []), ("i4,f4", [(1, 2.5)])],
)
def test_set_takes_a_list_of_values_that_fit(dtype, values):
    x = gk.empty(len(values), dtype)
    x.set(values)
    assert_same(x, np.array(values, dtype))


def test_a_mask_is_never_dropped():
    x, masked = gk.zeros(2), np.ma.array([1.0, 99], mask=[False, True])
    for store in (x.set, gk.asarray, lambda value: x.__setitem__(..., value)):
        with pytest.raises(TypeError, match="no mask"):
            store(masked)
    x.set(np.ma.array([1.0, 2], mask=False))
    assert_same(x, np.array([1.0, 2]))


def test_an_element_formats_as_its_value():
    x = gk.asarray([1.234, 2])
    assert f"{x[0]:.2f}" == "1.23"
    assert f"{x}" == str(x) == str(x.get())
    with pytest.raises(ValueError, match="one element"):
        format(x, ".2f")


@pytest.mark.slow
def test_arange_counts_in_the_precision_of_its_arguments(device):
    stop, step = np.float32([0.3, 0.1])
    np.testing.assert_array_equal(gk.arange(0, stop, step).get(), np.arange(0, stop, step))
