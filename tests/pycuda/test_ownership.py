"""Who keeps a GPUArray's memory, and the subclasses with which libraries manage that themselves."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same

import gpukern as gk
from gpukern.pycuda import cumath, driver, gpuarray
from gpukern.pycuda.compiler import SourceModule
from gpukern.pycuda.gpuarray import GPUArray, to_gpu

X = np.arange(8, dtype=np.float32)
BLOCK = (8, 1, 1)


@pytest.fixture
def double(device):
    source = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"
    return SourceModule(source).get_function("twice")


class Storage(driver.ArgumentHandler):
    """A handler with no host array, which frees its memory as it dies."""

    def __init__(self, size):
        self.memory = driver.mem_alloc(size)

    def get_device_alloc(self):
        return self.memory

    def __int__(self):
        return int(self.memory)

    def __del__(self):
        self.memory.free()


class Window(GPUArray):
    """Part of a Storage, with a constructor that is not GPUArray's."""

    def __init__(self, storage, start, shape, dtype=np.float32, strides=None):
        super().__init__(shape, dtype, gpudata=int(storage) + start, strides=strides)
        self.storage, self.nbytes = storage, 64

    def __getitem__(self, index):
        part = super().__getitem__(index)
        start = int(part.gpudata) - int(self.storage)
        return Window(self.storage, start, part.shape, part.dtype, part.strides)

    def _new_like_me(self, dtype=None):
        return Window(Storage(64), 0, self.shape, dtype or self.dtype)


def window():
    array = Window(Storage(64), 16, X.shape)
    array.set(X)
    return array


def test_a_handler_needs_only_its_allocation(double):
    storage = Storage(X.nbytes)
    driver.memcpy_htod(storage, X)
    double(storage, block=BLOCK, stream=driver.Stream())
    assert double(storage, block=BLOCK, time_kernel=True) > 0
    double.prepare("P").prepared_call((1, 1), BLOCK, storage)
    np.testing.assert_array_equal(driver.from_device_like(storage, X), 8 * X)


def test_a_handlers_steps_run_once_around_a_plain_call(double):
    steps = []

    class Noted(driver.InOut):
        def pre_call(self, stream):
            steps.append(("before", stream))
            super().pre_call(stream)

        def post_call(self, stream):
            super().post_call(stream)
            steps.append(("after", self.array[1]))

    host, stream = X.copy(), driver.Stream()
    assert double(Noted(host), block=BLOCK, stream=stream) is None
    assert double(Noted(host), block=BLOCK, time_kernel=True) > 0
    with pytest.raises(TypeError, match="prepared call cannot take In"):
        double.prepare("P").prepared_call((1, 1), BLOCK, Noted(host))
    assert steps == [("before", stream), ("after", 2), ("before", None), ("after", 4)]


def test_a_subclass_with_its_own_constructor(double):
    x = window()
    assert (x.nbytes, x.size) == (64, 8)
    for made, expected in [
        (x[1::3], X[1::3]),
        (x + x, 2 * X),
        (1 - x, 1 - X),
        (x.astype(np.int32), X.astype(np.int32)),
        (cumath.floor(x), X),
    ]:
        assert type(made) is Window
        assert_same(made, expected)
    for made, expected in [
        (x.reshape(2, 4).T, X.reshape(2, 4).T),
        (x.view(np.int32), X.view(np.int32)),
        (x.copy(), X),
        (gpuarray.sum(x), X.sum()),
    ]:
        assert type(made) is GPUArray
        assert_same(made, expected)
    double(x, block=BLOCK)
    copy = x._new_like_me()
    gpuarray._memcpy_discontig(copy, x, async_=True, stream=driver.Stream())
    assert_same(copy, 2 * X)


@pytest.mark.parametrize("use", [lambda x: x.reshape(2, 4).T.T, gk.from_dlpack])
def test_a_view_keeps_the_memory_of_others_and_needs_no_collector(device, use):
    gc.disable()
    try:
        x = window()
        storage, view = weakref.ref(x.storage), use(x)
        del x
        assert storage() is not None
        np.testing.assert_array_equal(view.get().ravel(), X)
        del view
        gk.synchronize()
        assert storage() is None
    finally:
        gc.enable()


def test_a_view_keeps_gpudata_that_its_base_does_not(device):
    storage = Storage(X.nbytes)
    x = GPUArray(X.shape, X.dtype, base=to_gpu(X), gpudata=storage)
    x.set(-X)
    storage, view = weakref.ref(storage), x[1:][1:]
    del x
    gk.synchronize()
    assert storage() is not None
    assert_same(view, -X[2:])


def test_free_releases_memory_that_arrays_still_name(double):
    x = gpuarray.empty(2**20, np.uint8)
    arrays = [x, x[8:], x[8:].view(np.float32), GPUArray(8, np.float32, gpudata=x.gpudata)]
    holders = [weakref.ref(held._wrapped) for held in (*arrays, x.gpudata)]
    x.gpudata.free()
    assert [holder() for holder in holders] == [None] * 5
    for array in arrays:
        for use in (GPUArray.get, GPUArray.copy, lambda a: double(a, block=BLOCK), lambda a: a[1:]):
            with pytest.raises(driver.LogicError, match="freed"):
                use(array)


def test_attributes_may_be_assigned(double):
    x, y = to_gpu(X), to_gpu(-X)
    x.gpudata, y.gpudata = y.gpudata, x.gpudata
    y.gpudata.free()
    double(x, block=BLOCK)
    assert_same(x, -2 * X)
    x.shape = (2, 4)
    x.dtype = np.int32
    x.strides = (4, 8)
    assert_same(x, (-2 * X).view(np.int32).reshape(4, 2).T)
    with pytest.raises(ValueError, match="bytes"):
        x.strides = (4, 16)


@pytest.mark.parametrize("dtype", ["S3", ">i4", "M8[s]"])
def test_dtypes_that_native_arrays_lack_are_stored(device, dtype):
    host = np.arange(6).astype(dtype).reshape(2, 3)
    x = to_gpu(host)
    assert_same(x.copy(), host)
    assert_same(x.T, host.T)


def test_threads_share_a_function_and_an_array(double):
    rows = to_gpu(np.tile(X, (40, 1)))
    with ThreadPoolExecutor(4) as pool:
        device = gk.current_device()

        def work(k):
            with device:
                double(rows[k], block=BLOCK)
                return rows[k].get()

        np.testing.assert_array_equal(list(pool.map(work, range(40))), np.tile(2 * X, (40, 1)))
