import ctypes
import weakref

import numpy as np
import pytest
from support import DELAY, DTYPES, assert_same, output_of, random_array

import gpukern as gk

DOUBLE = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Capsule:
    """A producer that hands over a capsule that has been made already."""

    def __init__(self, array, **options):
        self.capsule, self.device = array.__dlpack__(**options), array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.capsule

    def __dlpack_device__(self):
        return self.device


class Interface:
    def __init__(self, owner):
        self.owner, self.__cuda_array_interface__ = owner, owner.__cuda_array_interface__


def address_in(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")


def header_of(capsule):
    """A versioned capsule's version and flags."""
    words = (ctypes.c_uint32 * 8).from_address(address_in(capsule))
    return (words[0], words[1]), words[6]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_arrays_land_on_the_cpu_device(cpu, dtype):
    host = random_array((4, 6), dtype)[::-1, 1::2]
    x = gk.from_dlpack(host)
    assert (x.device, x.ptr, x.strides) == (cpu, host.ctypes.data, host.strides)
    assert_same(x, host)


@pytest.mark.parametrize("wrap", [lambda array: array, Legacy])
def test_shared_memory_is_written_in_place_and_kept_alive(cpu, wrap):
    host = np.ones(4, np.float32)
    x, alive = gk.from_dlpack(wrap(host))[1:], weakref.ref(host)
    gk.Module(DOUBLE)["twice"](x, size=3)
    assert host.tolist() == [1, 2, 2, 2]
    del host
    assert alive() is not None
    del x
    assert alive() is None


def test_read_only_stays_read_only(cpu):
    x = gk.from_dlpack(np.broadcast_to(np.float32(1), 1))
    with pytest.raises(ValueError, match="read-only"):
        gk.Module(DOUBLE)["twice"](x, size=1)


def test_host_tensors_are_not_device_arrays(device):
    with pytest.raises(TypeError, match="device array"):
        gk.Module(DOUBLE)["twice"](Legacy(np.ones(1, np.float32)), size=1)
    with pytest.raises(TypeError, match="DLPack"):
        gk.from_dlpack([1.0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_shares_arrays_of_the_cpu_device(cpu, dtype):
    host = random_array((4, 6), dtype)
    x = gk.asarray(host)
    for index in [..., (slice(None, None, -1), slice(1, None, 2)), (1, 2, ...), slice(0)]:
        shared = np.from_dlpack(x[index])
        np.testing.assert_array_equal(shared, host[index], strict=True)
        assert shared.size == 0 or shared.ctypes.data == x[index].ptr


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0), (2, 5)])
def test_a_capsule_keeps_the_array_until_its_consumer_is_done(device, max_version):
    x = gk.asarray(np.arange(6.0).reshape(2, 3)).T
    producer, alive, address = Capsule(x, max_version=max_version), weakref.ref(x), x.ptr
    assert ("versioned" in repr(producer.capsule)) == ((max_version or (0,)) >= (1,))
    del x
    y = gk.from_dlpack(producer)
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        gk.from_dlpack(producer)
    del producer
    assert (y.device, y.ptr, alive() is None) == (device, address, False)
    assert_same(y, np.arange(6.0).reshape(2, 3).T)
    del y
    gk.synchronize()
    assert alive() is None


def test_a_negative_stride_as_cupy_exports_it(device):
    producer = Capsule(gk.asarray([1.0, 2, 3])[::-1], max_version=(1, 0))
    strides = ctypes.c_void_p.from_address(address_in(producer.capsule) + 64)
    stride = ctypes.c_int64.from_address(strides.value)
    assert stride.value == -1
    stride.value = (2**64 - 8) // 8
    assert_same(gk.from_dlpack(producer), np.array([3.0, 2, 1]))


def test_a_capsule_of_a_later_major_version_is_refused_and_released(device):
    x = gk.zeros(1)
    producer, alive = Capsule(x, max_version=(1, 0)), weakref.ref(x)
    ctypes.c_uint32.from_address(address_in(producer.capsule)).value = 2
    del x
    with pytest.raises(BufferError, match="version 2"):
        gk.from_dlpack(producer)
    assert alive() is None


def test_a_tensor_that_would_lose_its_sign_is_refused(cpu):
    class Negated(Legacy):
        resolve_neg = None

        def is_neg(self):
            return True

    with pytest.raises(BufferError, match="resolve_neg"):
        gk.from_dlpack(Negated(np.ones(1)))


def test_an_unused_capsule_lets_the_array_go(device):
    x = gk.zeros(1)
    capsule, alive = x.__dlpack__(), weakref.ref(x)
    del x, capsule
    assert alive() is None


def test_read_only_and_copied_are_flagged(device):
    x = gk.zeros(3)
    assert header_of(x.__dlpack__(max_version=(1, 3))) == ((1, 0), 0)
    assert header_of(x.imag.__dlpack__(max_version=(1, 0))) == ((1, 0), 1)
    assert header_of(x.imag.__dlpack__(max_version=(1, 0), copy=True)) == ((1, 0), 2)
    with pytest.raises(BufferError, match="read-only"):
        x.imag.__dlpack__()


def test_a_consumer_can_ask_for_a_copy_on_the_host(device):
    x = gk.asarray([1.0, 2])
    host = np.from_dlpack(x, device="cpu", copy=True)
    x.fill(0)
    assert host.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stream": 0}, ValueError, "stream"),
        ({"stream": -2}, ValueError, "stream"),
        ({"stream": 77}, ValueError, "stream"),
        ({"max_version": 1}, TypeError, "max_version"),
        ({"dl_device": "cpu"}, TypeError, "dl_device"),
        ({"dl_device": (2, 999)}, BufferError, "no such device"),
        ({"dl_device": (10, 0)}, BufferError, "no such device"),
        ({"copy": "no"}, TypeError, "copy"),
    ],
)
def test_bad_keywords_of_an_export(device, options, error, message):
    with pytest.raises(error, match=message):
        gk.zeros(1).__dlpack__(**options)


def test_what_dlpack_cannot_describe(device):
    records = gk.asarray(np.array([(1, 2), (3, 4)], "i1,f4"))
    with pytest.raises(BufferError, match="no type"):
        records.__dlpack__()
    with pytest.raises(BufferError, match="multiples of 4"):
        records["f1"].__dlpack__()
    assert_same(gk.from_dlpack(Capsule(records["f1"], copy=True)), np.float32([2, 4]))


def test_deleters_run_on_any_thread_and_after_exit(device):
    code = """
    import ctypes, weakref
    from ctypes import c_void_p, py_object
    libc, api, used = ctypes.CDLL(None), ctypes.pythonapi, b"used_dltensor_versioned"
    api.PyCapsule_GetPointer.restype = c_void_p

    def consume():
        x = gk.zeros(1)
        capsule = py_object(x.__dlpack__(max_version=(1, 0)))
        tensor = api.PyCapsule_GetPointer(capsule, used[5:])
        api.PyCapsule_SetName(capsule, used)
        return weakref.ref(x), c_void_p.from_address(tensor + 16), c_void_p(tensor)

    alive, deleter, tensor = consume()
    ctypes.CFUNCTYPE(None, c_void_p)(deleter.value)(tensor)  # without the GIL
    print(alive())

    alive, deleter, tensor = consume()
    thread = c_void_p()
    libc.pthread_create(ctypes.byref(thread), None, deleter, tensor)
    ctypes.PyDLL(None).pthread_join(thread, None)  # with the GIL, which the deleter must not need
    gk.synchronize()
    print(alive())

    libc["__cxa_atexit"](*consume()[1:], None)
    left_over = gk.zeros(1).__dlpack__()
    """
    assert output_of(code, device) == "None\nNone\n"


def test_the_cpu_device_claims_nothing_of_cuda(cpu):
    assert gk.zeros(1).__dlpack_device__() == (1, 0)
    assert not hasattr(gk.zeros(1), "__cuda_array_interface__")
    with pytest.raises(TypeError, match="not a CUDA stream"):
        gk.Stream().__cuda_stream__()


def test_a_wrapped_handle_is_ordered_like_its_stream(device):
    store, x, ours = gk.Module(DELAY)["delayed_store"], gk.zeros(1, np.int32), gk.Stream()
    wrapped = gk.Stream.wrap(ours.handle)
    assert (wrapped.handle, wrapped.device, gk.Stream.wrap(ours)) == (ours.handle, device, ours)
    for value, (first, second) in enumerate([(ours, wrapped), (wrapped, ours)], 1):
        store(x, value, 20_000_000, stream=first)
        assert x.get(stream=second)[0] == value
    with gk.Stream.wrap(0) as default:
        store(x, 3, 20_000_000)
    assert (x.get(stream=ours)[0], default.handle) == (3, 0)


def test_what_is_not_a_stream(device):
    class Future:
        def __cuda_stream__(self):
            return 1, 0

    for wrong in (None, "0", 1.0, True, gk.zeros(1)):
        with pytest.raises(TypeError, match="integer"):
            gk.Stream.wrap(wrong)
    for wrong in (-1, 2**64):
        with pytest.raises(ValueError, match="not the handle"):
            gk.Stream.wrap(wrong)
    with pytest.raises(ValueError, match="version 1"):
        gk.Stream.wrap(Future())
    with pytest.raises(TypeError, match=r"Stream\.wrap"):
        gk.zeros(1, stream=Future())


def test_the_cuda_array_interface_comes_back_as_it_went(gpu):
    host = np.zeros(4, np.dtype("i1,f8", align=True))
    host["f1"] = range(4)
    x = gk.asarray(host)
    for view, expected in [(x, host), (x["f1"][::-2], host["f1"][::-2]), (x[:0], host[:0])]:
        assert_same(gk.asarray(Interface(view)), expected)
    assert gk.asarray(Interface(x)).ptr == x.ptr
    assert x[:0].__cuda_array_interface__["data"] == (0, False)
    assert x["f1"].imag.__cuda_array_interface__["data"][1] is True
    with pytest.raises(BufferError, match="only as a copy"):
        x["f1"].__dlpack__(dl_device=(1, 0), copy=False)
