import re
import threading
from pathlib import Path

import numpy as np
import pytest
from support import DELAY

import gpukern as gk
from gpukern import _libraries
from gpukern.pycuda import compiler, curandom, driver, gpuarray, tools


def test_devices(device):
    dev = driver.Context.get_device()
    assert dev in [driver.Device(i) for i in range(driver.Device.count())]
    assert dev == driver.Device(dev.pci_bus_id())
    assert (dev.name(), dev.total_memory()) == (device.name, device.memory_info().total)
    values = dev.get_attributes()
    assert set(values) == set(driver.device_attribute)
    assert values[driver.device_attribute.WARP_SIZE] == dev.warp_size == 32
    assert (dev.compute_capability_major, dev.COMPUTE_CAPABILITY_MINOR) == dev.compute_capability()
    assert dev.compute_mode in driver.compute_mode
    assert str(driver.device_attribute.CLOCK_RATE) == "CLOCK_RATE"
    assert driver.get_version() >= (12,)
    assert driver.get_driver_version() >= 12000
    for number in (-1, driver.Device.count()):
        with pytest.raises(driver.LogicError, match="there is no device"):
            driver.Device(number)


def test_constants_are_those_of_the_header():
    header = Path(_libraries.toolkit_headers().folders["cudart"], "cuda.h").read_text("latin-1")
    numbers = {x: int(y, 0) for x, y in re.findall(r"(CU_\w+) +=? *(0x[0-9a-f]+|\d+)\b", header)}
    # This enumeration's members are numbered by their order.
    inputs = re.findall(r"^ +(CU_JIT_INPUT_\w+)", header, re.MULTILINE)
    numbers = {x: i for i, x in enumerate(inputs)} | numbers
    for prefix, constants in {
        "DEVICE_ATTRIBUTE": driver.device_attribute,
        "FUNC_ATTRIBUTE": driver.function_attribute,
        "COMPUTEMODE": driver.compute_mode,
        "CTX": driver.ctx_flags,
        "EVENT": driver.event_flags,
        "MEMHOSTALLOC": driver.host_alloc_flags,
        "MEMHOSTREGISTER": driver.mem_host_register_flags,
        "MEM_ATTACH": driver.mem_attach_flags,
        "FUNC_CACHE": driver.func_cache,
        "SHARED_MEM_CONFIG": driver.shared_config,
        "JIT_INPUT": driver.jit_input_type,
        "JIT": driver.jit_option,
        "LIMIT": driver.limit,
    }.items():
        for constant in constants:
            assert numbers[f"CU_{prefix}_{constant.name}"] == constant, constant


def test_peers_are_denied_and_refused_by_name(device):
    dev = driver.Context.get_device()
    assert dev.can_access_peer(dev) is False
    for use in (dev.retain_primary_context().enable_peer_access, driver.Event().ipc_handle):
        with pytest.raises(driver.UnsupportedError, match="between devices or processes"):
            use()


def test_each_thread_has_its_own_stack_of_contexts(device):
    before, dev = driver.Context.get_current(), driver.Context.get_device()
    first, primary = dev.make_context(), dev.retain_primary_context()
    assert driver.Context.get_current() is first
    primary.push()
    seen = []

    def look():
        seen.append(driver.Context.get_current())
        with pytest.raises(driver.LogicError, match="no context"):
            driver.Context.pop()
        first.push()
        seen.append(gk.current_device())
        first.pop()

    thread = threading.Thread(target=look)
    thread.start()
    thread.join()
    assert seen == [None, device]
    primary.detach()
    first.pop()
    first.detach()
    assert driver.Context.get_current() is before


def test_the_environment_chooses_the_device(device, monkeypatch):
    monkeypatch.setenv("CUDA_DEVICE", "0")
    assert tools.get_default_device() == driver.Device(0)
    for value, error in (("99", driver.LogicError), ("first", TypeError)):
        monkeypatch.setenv("CUDA_DEVICE", value)
        with pytest.raises(error, match=value):
            tools.make_default_context()


def test_results_are_remembered_for_each_context(device):
    make = tools.context_dependent_memoize(lambda size: [size])
    outer = make(1)
    assert make(1) is outer
    assert make(2) == [2]
    assert tools.mark_cuda_test(make)(1) is not outer
    assert make(1) is not outer


def test_copies_and_fills(device):
    host = np.arange(12, dtype=np.uint32).reshape(3, 4, order="F")
    first, second = driver.to_device(host), driver.mem_alloc_like(host)
    np.testing.assert_array_equal(driver.from_device_like(first, host), host)
    driver.memset_d32(second, 0xDEADBEEF, 12)
    driver.memset_d16(int(second) + 4, 0x0102, 2)
    driver.memset_d8(np.uintp(second) + np.uintp(8), 7, 4)
    driver.memcpy_dtod(int(second) + 12, int(first) + 20, 4)
    driver.memcpy_htod(int(second) + 16, b"\1\0\0\0")
    expected = [0xDEADBEEF, 0x01020102, 0x07070707, 5, 1, 0xDEADBEEF]
    assert driver.from_device(second, 6, np.uint32).tolist() == expected
    buffer = bytearray(8)
    driver.memcpy_dtoh(buffer, first)
    assert buffer == b"\0\0\0\0\1\0\0\0"


def test_pitched_memory(device):
    memory, pitch = driver.mem_alloc_pitch(12, 3, 4)
    driver.memset_d8(memory, 0, 3 * pitch)
    driver.memset_d2d32(memory, pitch, 9, 3, 2)
    expected = np.zeros((3, pitch // 4), np.uint32)
    expected[:2, :3] = 9
    np.testing.assert_array_equal(driver.from_device_like(memory, expected), expected)


def test_bad_copies_are_refused(device):
    memory, host = driver.to_device(np.ones(4)), np.zeros(8)
    for call, error, message in [
        (lambda: driver.memcpy_htod(memory, host), driver.LogicError, "64 bytes.*32 bytes"),
        (lambda: driver.memcpy_htod(4096, host), driver.LogicError, None),
        (lambda: driver.memcpy_htod(host, host), TypeError, "device pointer"),
        (lambda: driver.memcpy_dtoh(memory, host), TypeError, "host memory"),
        (lambda: driver.memcpy_dtoh(host[::2], memory), ValueError, "contiguous"),
        (lambda: driver.memcpy_dtoh(b"four", memory), ValueError, "read-only"),
        (lambda: driver.memset_d32(int(memory) + 1, 0, 1), driver.LogicError, "multiples of 4"),
        (lambda: driver.memset_d8(memory, 0, -1), ValueError, "negative"),
        (lambda: driver.mem_alloc(2**60), driver.MemoryError, "could not allocate"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert driver.from_device(memory, 4, float).tolist() == [1] * 4
    memory.free()
    for use in (int, driver.DeviceAllocation.free):
        with pytest.raises(driver.LogicError, match="freed"):
            use(memory)


def test_an_inference_script(device):
    stream = driver.Stream()
    given, result = driver.pagelocked_empty(1000, np.float32), driver.pagelocked_zeros(1000, "f4")
    given[:] = np.arange(1000)
    memory = driver.mem_alloc(given.nbytes)
    start = driver.Event().record(stream)
    driver.memcpy_htod_async(int(memory), given, stream)
    gk.Stream.wrap(stream.handle).synchronize()
    driver.memcpy_dtoh_async(result, memory, stream)
    end = driver.Event().record(stream).synchronize()
    np.testing.assert_array_equal(result, given)
    assert end.query()
    assert 0 < start.time_till(end) == end.time_since(start)
    with pytest.raises(driver.LogicError, match="recorded"):
        driver.Event().time_since(start)


def test_kernels_reach_page_locked_memory(device):
    host = driver.pagelocked_zeros(1, np.int32, mem_flags=driver.host_alloc_flags.DEVICEMAP)
    store = compiler.SourceModule(DELAY).get_function("delayed_store")
    store(np.intp(host.base.get_device_pointer()), 7, 0, block=(1, 1, 1))
    driver.Context.synchronize()
    assert host[0] == 7


@pytest.mark.unsanitizable
def test_freed_memory_is_not_reused_under_a_running_kernel(device):
    store = compiler.SourceModule(DELAY).get_function("delayed_store")
    slow, quick = driver.Stream(), driver.Stream()
    store(driver.mem_alloc(4), 1, 20_000_000, block=(1, 1, 1), stream=slow)
    memory = driver.mem_alloc(4)
    store(memory, 2, 0, block=(1, 1, 1), stream=quick)
    assert driver.from_device(memory, 1, np.int32) == 2


def test_host_arrays(device):
    model = np.ones((3, 5), np.dtype("i2,f8", align=True), order="F")
    for array in (driver.aligned_zeros_like(model, 1024), driver.pagelocked_zeros_like(model)):
        np.testing.assert_array_equal(array, np.zeros_like(model), strict=True)
        assert array.strides == model.strides
        assert array.base.get_device_pointer() == array.ctypes.data
    assert driver.aligned_empty(3, np.uint8, alignment=8192).ctypes.data % 8192 == 0
    assert driver.pagelocked_empty((0, 2), np.float32).shape == (0, 2)


def test_pools(device):
    pool = tools.DeviceMemoryPool()
    x = gpuarray.to_gpu(np.ones(4), pool.allocate)
    y = x + x
    assert (pool.active_blocks, pool.active_bytes, len(y.gpudata)) == (2, 64, 32)
    x.gpudata.free()
    del y
    pool.free_held()
    assert (pool.active_blocks, device.memory_info().cached) == (0, 0)
    for size in [*range(1, 70), 1000, 2**31 - 1, 2**31]:
        rounded = pool.alloc_size(pool.bin_number(size))
        assert size <= rounded <= size * 1.125
        assert pool.bin_number(rounded) == pool.bin_number(size) == pool.bin_number(rounded + 1) - 1
    assert pool.alloc_size(pool.bin_number(0)) == 1
    free, total = driver.mem_get_info()
    assert 0 < free <= total == device.memory_info().total
    assert tools.PageLockedMemoryPool().allocate((2, 3), np.int8).shape == (2, 3)


def test_occupancy(device):
    data = tools.DeviceData()
    assert (data.align(65), data.align_dtype(17, 8), data.coalesce(17)) == (128, 32, 32)
    record = tools.OccupancyRecord(data, 256, registers=128)
    assert (record.tb_per_mp, record.limited_by) == (65536 // (256 * 128), "regs")
    assert record.occupancy == 512 / device.attributes["max_threads_per_multiprocessor"]
    with pytest.raises(ValueError, match="1024 threads"):
        tools.OccupancyRecord(data, 2048)


def test_c_types():
    for text, kind, dtype in [
        ("const float *__restrict__ x", tools.VectorArg, "f4"),
        ("long unsigned int x", tools.ScalarArg, "u8"),
        ("pycuda::complex< double > x[]", tools.VectorArg, "c16"),
        ("char* const x", tools.VectorArg, "i1"),
    ]:
        argument = tools.parse_c_arg(text)
        assert (type(argument), argument.dtype, argument.name) == (kind, dtype, "x")
    with pytest.raises(ValueError, match="Mystery.*register_dtype"):
        tools.parse_c_arg("Mystery *x")
    with pytest.raises(RuntimeError, match="already registered"):
        tools.register_dtype(np.float32, "real")
    assert tools.dtype_to_ctype(gpuarray.vec.uchar4) == "uchar4"


def test_a_limit_that_cannot_be_raised_warns(device):
    driver.Context.set_limit(driver.limit.PRINTF_FIFO_SIZE, 1000)
    with pytest.warns(UserWarning, match="MALLOC_HEAP_SIZE"):
        driver.Context.set_limit(driver.limit.MALLOC_HEAP_SIZE, 2**30)


@pytest.mark.parametrize(
    ("use", "feature"),
    [
        (lambda: driver.matrix_to_texref(None, None, order="C"), "textures"),
        (lambda: driver.filter_mode.LINEAR, "textures"),
        (lambda: driver.SurfaceReference(), "surfaces"),
        (lambda: curandom.Sobol32RandomNumberGenerator(), "quasi-random numbers"),
        (lambda: __import__("gpukern.pycuda.gl"), "OpenGL"),
    ],
)
def test_unsupported_features_are_named(use, feature):
    with pytest.raises(driver.Error, match=f"does not support .*{feature}"):
        use()
