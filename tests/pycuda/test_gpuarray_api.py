import copy
import operator
import pickle

import numpy as np
import pytest
from support import assert_same, random_array

import gpukern as gk
from gpukern.pycuda import cumath, curandom, driver, gpuarray
from gpukern.pycuda.gpuarray import GPUArray, to_gpu

A, B = (random_array((3, 4), np.float32, seed) for seed in (0, 1))
CUBE = random_array((2, 3, 4), np.float32)


def assert_close(array, expected):
    assert isinstance(array, GPUArray)
    np.testing.assert_allclose(array.get(), expected, rtol=1e-5, equal_nan=False, strict=True)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_the_order_of_axes_is_kept(device, axes):
    host = CUBE.transpose(axes)
    x = to_gpu(host)
    for array in (x, x.copy(), x + 0, copy.deepcopy(x)):
        assert array.strides == array.get().strides == host.strides
        assert_same(array, host)
    assert_same(pickle.loads(pickle.dumps(x)), host)
    assert (x.flags.c_contiguous, x.flags.forc) == (host.flags.c_contiguous, host.flags.forc)
    np.testing.assert_array_equal(driver.from_device_like(x.gpudata, CUBE), CUBE)
    assert gpuarray.zeros_like(x, np.int8).strides == np.zeros_like(host, np.int8).strides
    assert gpuarray.ones_like(x, order="F").flags.f_contiguous


def test_views_share_memory(device):
    x, host = to_gpu(CUBE), CUBE.copy()
    for view in (
        lambda a: a[1, ::-1, None, 1:3],
        lambda a: a.T[2],
        lambda a: a[:1].squeeze(),
        lambda a: a.transpose((1, -1, 0)),
        lambda a: a.reshape(4, -1),
        lambda a: a.view(np.complex64),
        lambda a: a[0, 0, 0, ...],
        lambda a: a[:, 2:2],
    ):
        assert_same(view(x), view(host))
        view(x)[...] = view(host)[...] = len(view(host).shape)
        assert_same(x, host)
    assert x.T.view(np.complex64).shape == (2, 3, 2)
    x[0], host[0] = to_gpu(A), A
    x[1], host[1] = B, B
    assert_same(x.T.ravel(), host.ravel())
    assert_same(x.reshape(4, 3, 2, order="F"), host.T)
    assert_same(x.reverse(), host[::-1, ::-1, ::-1])


def test_memory_of_others_and_for_others(device):
    memory = driver.to_device(A)
    x = GPUArray((4, 3), np.float32, gpudata=memory, order="F")
    gk.from_dlpack(x)[0, 0] = 5
    assert driver.from_device(memory, 1, np.float32) == 5
    assert (x.ptr, x[1:].gpudata, x[1:].base is x) == (int(memory), int(memory) + 4, True)
    view = x[1:][1:]
    memory.free()
    for array in (x, view):
        with pytest.raises(driver.LogicError, match="freed"):
            array.get()


def test_asynchronous_copies(device):
    stream, host = driver.Stream(), driver.pagelocked_empty_like(A)
    host[...] = A
    x = gpuarray.to_gpu_async(host, stream=stream).mul_add(2, to_gpu(B), 3, stream=stream)
    result = x.get_async(stream, host)
    stream.synchronize()
    assert result is host
    np.testing.assert_allclose(host, 2 * A + 3 * B, rtol=1e-5, equal_nan=False)


def test_creation(device):
    assert_same(gpuarray.zeros(np.array([2, 1])), np.zeros((2, 1)))
    assert_same(gpuarray.ones((), np.int8), np.ones((), np.int8))
    assert_same(gpuarray.arange(2, 9, 3, np.dtype("f4")), np.float32([2, 5, 8]))
    assert_same(gpuarray.arange(stop=3, dtype=np.float32), np.float32([0, 1, 2]))
    assert (gpuarray.empty(0, float).gpudata, gpuarray.zeros(0).get().size) == (None, 0)
    value = gpuarray.vec.make_int3(1, 2, 3)
    assert_same(gpuarray.empty(2, gpuarray.vec.int3).fill(value), np.full(2, value))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
def test_arithmetic(device, name):
    plain, in_place, a, b = getattr(operator, name), getattr(operator, f"i{name}"), A, B
    x, y = to_gpu(a), to_gpu(b)
    assert_close(plain(x, y), plain(a, b))
    assert_close(plain(np.float32(3), x), plain(np.float32(3), a))
    assert_close(plain(gpuarray.max(y), x), plain(b.max(), a))
    address = x.ptr
    assert in_place(x, 2).ptr == address
    assert_close(x, plain(a, 2))


def test_dtypes_follow_pycuda(device):
    x, whole = to_gpu(A), to_gpu(np.int32([7, -7, 1]))
    assert_same(x > 0, (A > 0).astype(np.float32))
    assert_same(x == to_gpu(A), np.ones_like(A))
    assert_same(whole / 2, np.int32([3, -3, 0]))
    whole *= 1.5
    assert_same(whole, np.int32([10, -10, 1]))
    assert_same(gpuarray.sum(to_gpu(np.int32([2**31 - 1, 1]))), np.array(-(2**31), np.int32))
    assert_same(gpuarray.logical_and(x > 0, 1.0), A > 0)
    assert_same(gpuarray.logical_not(0), np.array(True))
    assert_close(-(abs(x) ** 0.5), -(abs(A) ** 0.5))


def test_complex_parts_are_copies(device):
    host = A + 1j * B
    z = to_gpu(host)
    for part, expected in ((z.real, A), (z.imag, B), (z.conj(), host.conj()), (abs(z), abs(host))):
        assert part.flags.c_contiguous
        assert_close(part, expected)
        part.fill(0)
    assert_same(z, host)


def test_reductions_give_arrays_and_skip_nan(device):
    x, y, subset = to_gpu(A), to_gpu(B), to_gpu(np.int32([1, 4, 7]))
    a, b = A.ravel()[[1, 4, 7]], B.ravel()[[1, 4, 7]]
    assert_close(gpuarray.sum(x), A.sum())
    assert_close(gpuarray.sum(x, np.float64), A.sum(dtype=np.float64))
    assert_close(gpuarray.dot(x, y), np.vdot(A, B))
    assert_close(gpuarray.subset_sum(subset, x), a.sum())
    assert_close(gpuarray.subset_dot(subset, x, y), a @ b)
    assert_close(gpuarray.subset_max(subset, x), a.max())
    assert_close(gpuarray.subset_min(subset, x), a.min())
    holed = to_gpu(np.float32([np.nan, 2, -1]))
    assert_close(gpuarray.max(holed), np.float32(2))
    assert_close(gpuarray.min(holed), np.float32(-1))
    assert_close(gpuarray.maximum(0, holed), np.float32([0, 2, 0]))
    assert_close(gpuarray.minimum(holed, 0), np.float32([0, 0, -1]))
    assert np.isnan(gpuarray.sum(holed).get())
    assert_same(gpuarray.max(x).fill(-np.inf), np.array(-np.inf, np.float32))
    assert (bool((x > 0).any()), bool(gpuarray.all(x > 0))) == (True, False)


def test_choosing_and_joining(device):
    x, y = to_gpu(A), to_gpu(B)
    assert_same(gpuarray.if_positive(x, x, y), np.where(A > 0, A, B))
    assert_same(gpuarray.where(x < 0, x, y), np.where(A < 0, A, B))
    assert_same(gpuarray.take(x, to_gpu(np.int32([5, 0]))), A.take([5, 0]))
    assert_same(gpuarray.concatenate([x, y], 1), np.concatenate([A, B], 1))
    for axis in (0, 1, -1):
        assert_same(gpuarray.stack([x, y], axis), np.stack([A, B], axis))


def test_cumath(device):
    x, out = to_gpu(A), gpuarray.empty(A.shape, np.float32)
    assert cumath.exp(x, out) is out
    assert_close(out, np.exp(A))
    assert_close(cumath.atan(x, driver.Stream()), np.arctan(A))
    assert_close(cumath.sqrt(to_gpu(A + 1j * B)), np.sqrt(A + 1j * B))
    assert_close(cumath.fmod(x, to_gpu(B)), np.fmod(A, B))
    significands, exponents = cumath.frexp(x)
    assert_same(exponents, np.frexp(A)[1].astype(np.float32))
    assert_same(cumath.ldexp(significands, exponents), A)
    for part, expected in zip(cumath.modf(x), np.modf(A), strict=True):
        assert_same(part, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint32])
def test_rand_is_uniform_and_seeded_by_numpy(device, dtype):
    from scipy.stats import kstest

    def draw(seed):
        np.random.seed(seed)
        return curandom.rand((100, 200), dtype).get().ravel() / (2**32 if dtype is np.uint32 else 1)

    values = draw(0)
    assert 0 <= values.min() < values.max() < 1
    assert kstest(values, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.03
    assert np.array_equal(values, draw(0))
    assert abs(np.corrcoef(values, draw(1))[0, 1]) < 0.03


def test_misuse_is_refused(device):
    x = to_gpu(A)
    for call, error, message in [
        (lambda: x.set(A.astype(float)), ValueError, "float64"),
        (lambda: x.set(A[0]), ValueError, r"\(3, 4\).*\(4,\)"),
        (lambda: x.get(np.empty((3, 4))), TypeError, "float64"),
        (lambda: x[:, ::2].reshape(-1), RuntimeError, "contiguous"),
        (lambda: x.transpose((0, 0)), ValueError, "repeated axis"),
        (lambda: x + A, TypeError, "GPUArray"),
        (lambda: x == A, TypeError, "NumPy array"),
        (lambda: x.__imul__(1j), TypeError, "complex"),
        (lambda: bool(x), ValueError, "any"),
        (lambda: gpuarray.sum(A), TypeError, "to_gpu"),
        (lambda: to_gpu([1]), TypeError, "list"),
        (lambda: gpuarray.empty(-1, float), ValueError, "negative"),
        (lambda: GPUArray(99, float, gpudata=x.gpudata), ValueError, "792 bytes.*48"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert_same(x, A)


@pytest.mark.slow
def test_dot_pairs_elements_by_index(device):
    host = np.arange(6.0).reshape(2, 3)
    wide = to_gpu(np.asfortranarray(host.repeat(2, 1)))
    arrays = to_gpu(host), to_gpu(np.asfortranarray(host)), wide[:, ::2]
    assert {gpuarray.dot(a, b).get().item() for a in arrays for b in arrays} == {
        np.vdot(host, host)
    }


@pytest.mark.slow
def test_the_native_functions_share_an_array_on_any_device(device):
    theirs = to_gpu(np.arange(4.0))
    gk.asarray(theirs)[0] = 5
    assert gk.sum(theirs) == theirs.get().sum() == 11
