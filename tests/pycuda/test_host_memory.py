"""Managed and registered memory."""

import functools
import gc
import weakref

import numpy as np
import pytest
from support import output_of

import gpukern as gk
from gpukern.pycuda import driver, gpuarray
from gpukern.pycuda.compiler import SourceModule

SOURCE = """__managed__ int launches;
__global__ void double_up(float *x) {
    x[threadIdx.x] *= 2;
    if (threadIdx.x == 0) ++launches;
}"""


@functools.cache
def module(device):
    return SourceModule(SOURCE)


@pytest.fixture
def double_up(device):
    return module(device).get_function("double_up")


def test_kernels_take_managed_arrays_and_their_views(double_up):
    x = driver.managed_empty(6, np.float32, mem_flags=driver.mem_attach_flags.GLOBAL)
    x[:] = 1
    double_up(x, block=(6, 1, 1))
    double_up(x[2:].reshape(2, 2), block=(4, 1, 1))
    double_up.prepare("P").prepared_call((1, 1), (1, 1, 1), x[5:])
    double_up.prepared_call((1, 1), (1, 1, 1), x.base.get_device_pointer())
    driver.Context.synchronize()
    assert x.tolist() == [4, 2, 4, 4, 4, 8]
    with pytest.warns(UserWarning, match="array of int32"):
        double_up(x.view(np.int32), block=(1, 1, 1))
    with pytest.raises(TypeError, match="not a NumPy array"):
        double_up(x.copy(), block=(1, 1, 1))


def test_managed_memory_is_device_memory_and_host_memory(device):
    model = np.arange(12.0).reshape(3, 4).T
    x = driver.managed_zeros_like(model)
    assert (x.strides, x.any()) == (model.strides, False)
    gpuarray.to_gpu(model).get(x)
    shared = gpuarray.GPUArray(x.shape, x.dtype, gpudata=x.base, order="F")
    shared += gpuarray.to_gpu(x)
    driver.memset_d8(x[:, 2], 0, 32)
    driver.Context.synchronize()
    np.testing.assert_array_equal(x, model * [2, 2, 0])
    with pytest.raises(driver.LogicError, match="33 bytes"):
        driver.memset_d8(x[:, 2], 0, 33)
    assert driver.managed_empty((0, 2), np.int8).shape == (0, 2)


def test_a_freed_managed_array_stays_valid_on_the_host(double_up):
    x = driver.managed_zeros(4, np.float32)
    x.base.free()
    with pytest.raises(driver.LogicError, match="freed"):
        double_up(x, block=(4, 1, 1))
    assert (x + 1).sum() == 4


def test_managed_variables(device, double_up):
    address, size = module(device).get_global("launches")
    driver.memcpy_htod(address, np.int32(40))
    double_up(gpuarray.zeros(1, np.float32), block=(1, 1, 1))
    assert (size, driver.from_device(address, (), np.int32)) == (4, 41)


def test_managed_memory_that_cannot_fit_is_refused(device):
    with pytest.raises(driver.MemoryError):
        driver.managed_empty(device.memory_info().total + 1, np.uint8)


def test_managed_and_device_memory_together_fit_the_card(fake):
    """The driver itself would give any amount."""
    code = """
    import ctypes
    from gpukern.pycuda import driver
    def attempt(allocate, mebibytes):
        try:
            held.append(allocate(mebibytes << 20))
        except driver.MemoryError:
            return "refused"
        return driver.mem_get_info()[0] >> 20
    held, managed = [], lambda size: driver.managed_empty(size, np.uint8)
    print(attempt(managed, 16), attempt(managed, 10), attempt(managed, 6))
    print(attempt(driver.mem_alloc, 8), attempt(driver.mem_alloc, 4), attempt(managed, 2))
    held.clear()
    print(attempt(managed, 14))
    held.clear()
    print(ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "fake_pinned_count").value)
    """
    assert output_of(code, **fake) == "refused 6 refused\nrefused 2 refused\n2\n0\n"


def test_a_card_that_cannot_share_managed_memory_gets_pinned_memory(fake):
    code = """
    from gpukern.pycuda import driver
    x = driver.managed_zeros(20 << 20, np.uint8)
    print(driver.mem_get_info()[0] >> 20)
    """
    assert output_of(code, **fake, FAKE_CONCURRENT_MANAGED="0") == "16\n"


def test_kernels_and_copies_reach_registered_memory(double_up):
    original, stream = driver.aligned_empty((2, 4), np.float32), driver.Stream()
    original[:] = 3
    x = driver.register_host_memory(original, driver.mem_host_register_flags.DEVICEMAP)
    assert (x.shape, x.ctypes.data, x.base.base is original) == ((2, 4), original.ctypes.data, True)
    double_up(np.intp(x.base.get_device_pointer()), block=(4, 1, 1), stream=stream)
    driver.memcpy_dtoh_async(x[1], fives := gpuarray.to_gpu(np.full(4, 5, "f4")), stream)
    stream.synchronize()
    assert original.tolist() == [[6] * 4, fives.get().tolist()]


def test_memory_is_registered_once_at_a_time(device):
    original = np.zeros(5000)
    x = driver.register_host_memory(original[2000:])
    for overlapping in (original, original[3000:], driver.pagelocked_empty(8, float)):
        with pytest.raises(driver.LogicError, match="page-locked already"):
            driver.register_host_memory(overlapping)
    x.base.unregister()
    with pytest.raises(driver.LogicError, match="unregistered"):
        x.base.get_device_pointer()
    driver.register_host_memory(original)  # This ends with its array.
    x, alive = driver.register_host_memory(original), weakref.ref(original)
    del original
    assert alive() is not None
    del x
    gc.collect()
    assert alive() is None


def test_what_cannot_be_registered(device):
    for wrong, message in [
        (np.zeros(8)[::2], "contiguous"),
        (np.zeros(0), "empty"),
        (b"text", "read-only"),
        (np.zeros(1, object), "objects"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            driver.register_host_memory(wrong)


def test_the_driver_is_left_with_no_registration(fake):
    code = """
    import ctypes
    from gpukern.pycuda import driver
    count = ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "fake_registered_count")
    x = driver.register_host_memory(np.zeros(8))
    print(count.value, x.base.get_device_pointer() == x.ctypes.data)
    del x
    print(count.value)
    """
    assert output_of(code, **fake) == "1 True\n0\n"


def test_the_cpu_device_knows_where_registered_memory_ends(cpu):
    x = driver.register_host_memory(np.zeros(8, np.float32)[:4])
    with pytest.raises(gk.KernelFault):
        module(cpu).get_function("double_up")(x.base.get_device_pointer(), block=(5, 1, 1))
