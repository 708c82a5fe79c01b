import gc

import numpy as np
import pytest
from support import DELAY, output_of

import gpukern as gk

# These tests fill the card, so parallel runs must keep them in one process.
pytestmark = pytest.mark.xdist_group("large")


def test_an_impossible_allocation_is_explained_and_harmless(device):
    with pytest.raises(gk.OutOfMemoryError, match=rf"{2**60} bytes \(1.0 EiB\) on {device}.*free"):
        gk.empty(2**60, np.uint8)
    assert issubclass(gk.OutOfMemoryError, MemoryError)
    assert gk.sum(gk.ones(10)) == 10


def test_dead_arrays_are_reused_until_trimmed(gpu):
    code = """
    device, address = gk.current_device(), gk.empty(100_000).ptr
    print(800_000 <= device.memory_info().cached <= 900_000, gk.empty(99_000).ptr == address)
    device.trim_memory()
    print(device.memory_info().cached)
    """
    assert output_of(code, gpu, GPUKERN_POOL="1") == "True True\n0\n"


def test_the_pool_can_be_switched_off(gpu):
    code = "gk.empty(100); print(gk.current_device().memory_info().cached)"
    assert output_of(code, gpu, GPUKERN_POOL="0") == "0\n"


@pytest.mark.unsanitizable
def test_garbage_and_cache_are_released_before_giving_up(gpu):
    gpu.trim_memory()
    free, _ = gpu.memory_info()
    gc.disable()
    try:
        gk.empty(int(0.25 * free), np.uint8)
        cycle = [gk.empty(int(0.4 * free), np.uint8)]
        cycle.append(cycle)
        del cycle
        assert gk.empty(int(0.7 * free), np.uint8).size == int(0.7 * free)
    finally:
        gc.enable()
        gpu.trim_memory()


def test_memory_in_use_on_another_stream_is_not_recycled(device):
    store, busy, other = gk.Module(DELAY)["delayed_store"], gk.Stream(), gk.Stream()
    x = gk.empty(1, np.int32, stream=other)
    store(x, 1, 30_000_000, stream=busy)
    del x
    y = gk.full(1, 2, np.int32, stream=other)
    gk.synchronize()
    assert y.get()[0] == 2


def test_recycled_memory_waits_for_its_last_owner(device):
    store, busy, other = gk.Module(DELAY)["delayed_store"], gk.Stream(), gk.Stream()
    with busy:
        store(gk.empty(1, np.int32), 1, 30_000_000)
        y = gk.empty(1, np.int32)
    store(y, 2, 0, stream=other)
    gk.synchronize()
    assert y.get()[0] == 2


def test_arrays_come_and_go_on_many_streams(device):
    store, random = gk.Module(DELAY)["delayed_store"], np.random.default_rng(0)
    streams, kept = [gk.Stream() for _ in range(4)], []
    for turn in range(200):
        home, visitor, writer = (streams[i] for i in random.integers(4, size=3))
        store(gk.empty(1, np.int32, stream=home), -1, int(random.integers(300_000)), stream=visitor)
        kept.append(gk.empty(1, np.int32, stream=home))
        store(kept[-1], turn, 0, stream=writer)
        if turn % 16 == 0:
            streams[turn // 16 % 4] = gk.Stream()
    assert [x.item() for x in kept] == list(range(200))


@pytest.mark.unsanitizable
def test_more_than_four_billion_elements(gpu):
    n = 2**32 + 5
    if gpu.memory_info().total < 3 * n:
        pytest.skip("needs 13 GB")
    x = gk.ones(n, np.uint8)
    x[-2] = 7
    assert (gk.argmax(x), gk.max(x), gk.sum(x)) == (n - 2, 7, n + 6)
    assert gk.argmax(x[::-1]) == 1
    source = """__global__ void k(uint8_t *x, size_t n) {
        if (gk::thread_index() < n) ++x[gk::thread_index()];
    }"""
    gk.Module(source)["k"](x, n, size=n)
    assert x[2**32 :].get().tolist() == [2, 2, 2, 8, 2]
    del x
    gpu.trim_memory()
