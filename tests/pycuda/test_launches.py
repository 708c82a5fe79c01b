"""Kernels called as PyCUDA calls them. Calls are repeated, since a parameter remembers a dtype."""

import numpy as np
import pytest

import gpukern as gk
from gpukern.pycuda import driver, gpuarray
from gpukern.pycuda.compiler import SourceModule, compile

SOURCE = """
__constant__ float factors[4];
struct Pair { int count; float scale; };
__global__ void scale(float *out, const float *x, int n, float factor) {
    if (threadIdx.x < n) out[threadIdx.x] = factor * x[threadIdx.x];
}
__global__ void store(unsigned *out, unsigned value) { *out = value; }
__global__ void by_value(float *out, Pair pair, float3 v) { *out = pair.count * pair.scale + v.z; }
__global__ void constants(float *out) { out[threadIdx.x] = factors[threadIdx.x]; }
__global__ void previous(float *out, const float *x) { *out = x[-1]; }
__global__ void mirror(float *x) {
    extern __shared__ float dynamic[];
    __shared__ float fixed[8];
    dynamic[threadIdx.x] = fixed[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = dynamic[7 - threadIdx.x] + fixed[7 - threadIdx.x];
}"""
X = np.arange(1, 9, dtype=np.float32)
BLOCK = (8, 1, 1)
N, TWO = np.int32(8), np.float32(2)


@pytest.fixture
def module(device):
    return SourceModule(SOURCE)


@pytest.fixture
def scale(module):
    return module.get_function("scale")


class Holder(driver.PointerHolderBase):
    def __init__(self, array):
        self.array = array

    def get_pointer(self):
        return self.array.ptr


class Foreign:
    def __init__(self, array):
        self.__cuda_array_interface__ = array.__cuda_array_interface__


POINTERS = {
    "array": lambda x: x,
    "allocation": lambda x: x.gpudata,
    "int": lambda x: x.ptr,
    "intp": lambda x: np.intp(x.gpudata),
    "holder": Holder,
    "interface": Foreign,
    "native": gk.from_dlpack,
    "In": lambda x: driver.In(x.get()),
}


@pytest.mark.parametrize("form", POINTERS.values(), ids=POINTERS)
def test_every_form_of_pointer(scale, form):
    x, out = gpuarray.to_gpu(X), gpuarray.zeros(8, np.float32)
    for factor in (2, 3):
        scale(out, form(x), N, np.float32(factor), block=BLOCK)
        np.testing.assert_array_equal(out.get(), factor * X)


def test_host_arrays_go_in_and_out_in_the_order_of_memory(scale):
    matrix = np.asfortranarray(X.reshape(2, 4))
    out, both = np.empty(8, np.float32), driver.InOut(matrix)
    scale(driver.Out(out), driver.In(matrix), N, TWO, block=BLOCK, stream=driver.Stream())
    np.testing.assert_array_equal(out, 2 * matrix.ravel("F"))
    scale(both, both, N, TWO, block=BLOCK, grid=(1, 1))
    np.testing.assert_array_equal(matrix, 2 * X.reshape(2, 4))


def test_a_view_is_a_pointer_into_its_whole_allocation(module):
    x, out = gpuarray.to_gpu(X), gpuarray.zeros(1, np.float32)
    previous = module.get_function("previous")
    for start in (3, 5):
        previous(out, x[start:], block=(1, 1, 1))
        assert out.get() == X[start - 1]


def test_another_dtype_warns_once_at_the_callers_line(scale):
    bits, out = gpuarray.to_gpu(X.view(np.int32)), gpuarray.zeros(8, np.float32)
    with pytest.warns(UserWarning, match=r"'x' \(const float\*\).*int32") as caught:
        scale(out, bits, N, TWO, block=BLOCK)
    assert caught[0].filename == __file__
    scale(out, bits, N, TWO, block=BLOCK)
    np.testing.assert_array_equal(out.get(), 2 * X)
    with pytest.warns(UserWarning, match="float64"):
        scale(out, driver.In(np.zeros(8)), N, TWO, block=BLOCK)


def test_scalars_keep_their_bits_or_are_converted(module):
    store, out = module.get_function("store"), gpuarray.zeros(1, np.uint32)

    def stored(value):
        store(out, value, block=(1, 1, 1))
        return out.get()[0]

    assert [stored(np.int32(x)) for x in (5, 6, -1)] == [5, 6, 2**32 - 1]
    assert [stored(x) for x in (7, np.array(8, np.uint32))] == [7, 8]
    for _ in range(2):
        with pytest.warns(UserWarning, match="float32, whose bytes"):
            assert stored(np.float32(1)) == 0x3F800000
    with pytest.warns(UserWarning, match="int64, which is converted"):
        assert stored(np.int64(9)) == 9
    with pytest.raises(OverflowError, match="'value'"):
        stored(2**40)


def test_structs_are_their_bytes(module):
    function, out = module.get_function("by_value"), gpuarray.zeros(1, np.float32)
    pair, vector = np.array((3, 2.5), "i4,f4"), gpuarray.vec.make_float3(0, 0, z=1)
    for given in (pair, pair[()], pair.tobytes(), np.frombuffer(pair.tobytes(), np.uint8)):
        function(out.fill(0), given, vector, block=(1, 1, 1))
        assert out.get() == 8.5
    function.prepare(["P", pair.dtype, gpuarray.vec.float3])
    function.prepared_call((1, 1), (1, 1, 1), out.fill(0).gpudata, pair, vector)
    assert out.get() == 8.5
    with pytest.raises(TypeError, match="'pair'.*8 bytes, but is given 12"):
        function(out, vector, vector, block=(1, 1, 1))


@pytest.mark.parametrize("types", ["PPif", "2P If", [None, np.intp, np.int32, np.dtype("f4")]])
def test_prepared_calls(scale, types):
    x, out, stream = driver.to_device(X), gpuarray.zeros(8, np.float32), driver.Stream()
    assert scale.prepare(types) is scale
    for factor in (2, 3, 0.5):
        scale.prepared_call((1, 1), BLOCK, out.gpudata, int(x) + 4, 7, factor)
        np.testing.assert_array_equal(out.get()[:7], factor * X[1:])
        scale.prepared_async_call((1, 1), BLOCK, stream, out.gpudata, x, 8, factor)
        np.testing.assert_array_equal(out.get(), factor * X)
    assert 0 < scale.prepared_timed_call((1, 1), BLOCK, out.gpudata, x, 8, 4)() < 10
    np.testing.assert_array_equal(out.get(), 4 * X)


def test_shared_memory_timing_and_attributes(module):
    mirror, x = module.get_function("mirror"), gpuarray.to_gpu(X)
    assert 0 < mirror(x, block=BLOCK, shared=32, time_kernel=True) < 10
    mirror(x, block=BLOCK, shared=32)
    for _ in range(2):
        mirror.prepare("P").prepared_call((1,), BLOCK, x.gpudata, shared_size=32)
    np.testing.assert_array_equal(x.get(), 16 * X)
    assert (mirror.shared_size_bytes, mirror.local_size_bytes) == (32, 0)
    assert mirror.num_regs == mirror.get_attribute(driver.function_attribute.NUM_REGS) > 0
    assert (mirror.const_size_bytes, mirror.max_threads_per_block) == (16, 1024)
    assert not hasattr(mirror, "nonsense")


def test_globals(module):
    address, size = module.get_global("factors")
    assert size == 16
    driver.memcpy_htod(address, X[:4])
    out = np.empty(4, np.float32)
    module.get_function("constants")(driver.Out(out), block=(4, 1, 1))
    np.testing.assert_array_equal(out, X[:4])
    for find in (module.get_global, module.get_function):
        with pytest.raises(driver.LogicError, match="absent.*The module has"):
            find("absent")


@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_compiled_code_loads_without_its_types(device, target, tmp_path):
    code = compile(SOURCE, target=target)
    (tmp_path / "code").write_bytes(code)
    x, out = gpuarray.to_gpu(X), gpuarray.zeros(8, np.float32)
    for module in (driver.module_from_buffer(code), driver.module_from_file(tmp_path / "code")):
        scale = module.get_function("scale").prepare("PPif")
        for factor in (2, 3):
            scale(out, x.gpudata, N, np.float32(factor), block=BLOCK)
            np.testing.assert_array_equal(out.get(), factor * X)
            scale.prepared_call((1, 1), BLOCK, out.gpudata, x.ptr, 8, -factor)
            np.testing.assert_array_equal(out.get(), -factor * X)
        with pytest.raises(TypeError, match="4 bytes, but is given 8"):
            scale(out, x, np.int64(8), TWO, block=BLOCK)
    with pytest.raises(driver.LogicError, match="neither PTX nor a cubin"):
        driver.module_from_buffer(b"nonsense")


def test_misuse_is_refused(scale):
    x, freed = gpuarray.to_gpu(X), driver.mem_alloc(32)
    with pytest.raises(driver.LogicError, match="prepare"):
        scale.prepared_call((1, 1), BLOCK, x, x, 8, 1)
    scale(x, freed, np.int32(0), TWO, block=BLOCK)
    freed.free()
    for arguments, settings, error, message in [
        ((x, x, N), {}, TypeError, r"scale\(float\* out.*takes 4 arguments, but 3 were given"),
        ((x, X, N, TWO), {}, TypeError, "'x'.*In, Out or InOut"),
        ((x, 1.5, N, TWO), {}, TypeError, "'x'.*not float"),
        ((x, "x", N, TWO), {}, TypeError, "'x'.*not str"),
        ((x, x, x, TWO), {}, TypeError, "'n'.*takes a number"),
        ((x, freed, N, TWO), {}, driver.LogicError, "freed"),
        ((x, x, N, TWO), {"block": None}, ValueError, "block"),
        ((x, x, N, TWO), {"blocks": 1}, TypeError, "blocks"),
        ((x, x, N, TWO), {"stream": 3}, TypeError, "Stream"),
    ]:
        with pytest.raises(error, match=message):
            scale(*arguments, **{"block": BLOCK, **settings})
    for error in (driver.LogicError, driver.LaunchError):
        with pytest.raises(error, match="2048"):
            scale(x, driver.mem_alloc(32), N, TWO, block=(2048, 1, 1))
    with pytest.raises(TypeError, match="4 arguments, but 2 were prepared"):
        scale.prepare("PP")
    with pytest.raises(TypeError, match="prepared as int32"):
        scale.prepare("PPif").prepared_call((1, 1), BLOCK, x, x, 1.5, 1)
    np.testing.assert_array_equal(x.get(), X)


def test_the_cpu_device_checks_bounds(cpu):
    scale, short = SourceModule(SOURCE).get_function("scale"), driver.mem_alloc(16)
    with pytest.raises(driver.Error, match=r"(?s)line 5: if \(threadIdx.x < n\)"):
        scale(short, gpuarray.to_gpu(X), N, TWO, block=BLOCK)
