import numpy as np
import pytest
from support import assert_same

from gpukern.pycuda import driver, gpuarray, tools
from gpukern.pycuda.elementwise import ElementwiseKernel, get_elwise_kernel
from gpukern.pycuda.gpuarray import to_gpu
from gpukern.pycuda.reduction import ReductionKernel
from gpukern.pycuda.scan import ExclusiveScanKernel, InclusiveScanKernel

X = np.arange(300, dtype=np.float32)


def test_elementwise_sees_its_surroundings(device):
    kernel = ElementwiseKernel(
        "float a, const float *x, pycuda::complex<float> *z, int *count",
        "z[i] = pycuda::complex<float>(twice(a * x[i]), n); ++mine // a comment",
        "spread",
        preamble="__device__ float twice(float x) { return 2 * x; }",
        loop_prep="int mine = 0",
        after_loop="atomicAdd(count, mine)",
    )
    z, count = gpuarray.empty(300, np.complex64), gpuarray.zeros(1, np.int32)
    for a in (3, 0.5):
        kernel(a, to_gpu(X), z, count, stream=driver.Stream())
        assert_same(z, 2 * a * X + 300j)
    assert count.get() == 600


def test_elementwise_ranges(device):
    kernel = ElementwiseKernel("float *x", "x[i] = -x[i]")
    x, expected = to_gpu(X), X.copy()
    for part in (slice(5, 200, 7), slice(250, 3, -2), slice(None, -290), slice(4, 4)):
        kernel(x, slice=part)
        expected[part] *= -1
        assert_same(x, expected)
    kernel(x, range=slice(1, 3))
    expected[1:3] *= -1
    function = get_elwise_kernel("float *x", "x[i] = -x[i]")
    function.prepared_call(x._grid, x._block, x.gpudata, x.mem_size)
    assert_same(x, -expected)
    for arguments, settings, error, message in [
        ((x, x), {}, TypeError, "1 arguments, not 2"),
        ((X,), {}, TypeError, "GPUArray"),
        ((x[::2],), {}, RuntimeError, "contiguous"),
        ((x,), {"range": slice(1), "slice": slice(1)}, TypeError, "not both"),
    ]:
        with pytest.raises(error, match=message):
            kernel(*arguments, **settings)


def test_arrays_may_have_the_names_of_the_operands(device):
    kernel = ReductionKernel(
        np.float64, "0", "a + b", "c * a[i] * b[i]", "float *a, float *b, int c"
    )
    assert_same(kernel(to_gpu(X), to_gpu(X), 2), np.array(2 * (X.astype(float) ** 2).sum()))
    with pytest.warns(UserWarning, match="'b' takes float32, and is given int32"):
        assert kernel(to_gpu(X), to_gpu(np.ones_like(X).view("i4")), 1).get() == X.sum()
    with pytest.raises(TypeError, match="3 arguments, not 1"):
        kernel(to_gpu(X))


def test_the_default_map_into_out(device):
    kernel = ReductionKernel(np.complex64, 0, "a + b", arguments="pycuda::complex<float> *in")
    host = (X + 1j * X[::-1]).reshape(3, 100)
    x, out = to_gpu(host), gpuarray.empty(3, np.complex64)
    for row in range(3):
        kernel(x[row], out=out[row])
    assert_same(out, host.sum(axis=1))


def test_a_reduction_to_a_struct(device):
    dtype = tools.get_or_register_dtype("Span", [("low", "f4"), ("high", "f4")])
    preamble = """struct Span {
        float low, high;
        __device__ Span() {}
        __device__ Span(float low, float high) : low(low), high(high) {}
        __device__ Span(const Span &s) : low(s.low), high(s.high) {}
    };"""
    merge = "Span(min(a.low, b.low), max(a.high, b.high))"
    kernel = ReductionKernel(
        dtype, "Span(1e9, -1e9)", merge, "Span(x[i], x[i])", "float *x", preamble=preamble
    )
    assert kernel(to_gpu(X - 5)).get().item() == (-5, 294)


def test_scans(device):
    host = np.random.default_rng(0).integers(-9, 9, 5000, np.int32)
    x = to_gpu(host)
    sums = ExclusiveScanKernel(np.int32, "a + b", "0")(x, "new")
    assert_same(sums, np.cumsum(host, dtype=np.int32) - host)
    assert InclusiveScanKernel(np.int32, "max(a, b)")(sums) is sums
    assert_same(sums, np.maximum.accumulate(np.cumsum(host, dtype=np.int32) - host))
    assert_same(x, host)
    with pytest.raises(ValueError, match="neutral"):
        ExclusiveScanKernel(np.int32, "a + b")
