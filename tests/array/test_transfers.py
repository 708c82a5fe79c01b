import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import DELAY, assert_same, output_of

import gpukern as gk

MEBIBYTE = 1 << 20


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(256, size=size, dtype=np.uint8)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [(5, None), ((2, 3), np.complex64), ((), "i2"), ((0, 2), "f4"), (2, "i4,f8")],
)
def test_pinned_arrays_are_plain_numpy_arrays(device, shape, dtype):
    pinned, model = gk.pinned_empty(shape, dtype), np.ones(shape, dtype)
    assert (type(pinned), pinned.flags.c_contiguous) == (np.ndarray, True)
    assert gk.asarray(model).get(pinned) is pinned
    np.testing.assert_array_equal(pinned, model, strict=True)
    assert_same(gk.asarray(pinned), model)


def test_a_view_keeps_pinned_memory(device):
    view = gk.pinned_empty(MEBIBYTE)[5:]
    view[:] = 1
    gk.pinned_empty(MEBIBYTE)[:] = 2
    assert (view == 1).all()


def test_impossible_pinned_arrays(device):
    with pytest.raises(gk.OutOfMemoryError, match=f"{2**60} bytes of pinned"):
        gk.pinned_empty(2**60, np.uint8)
    with pytest.raises(ValueError, match="negative"):
        gk.pinned_empty(-1)
    with pytest.raises(ValueError, match="too big"):
        gk.pinned_empty((2**40, 2**40))
    with pytest.raises(TypeError):
        gk.pinned_empty(1, object)


@pytest.mark.parametrize("allocate", [gk.pinned_empty, np.empty])
@pytest.mark.parametrize("index", [slice(None), slice(None, None, -2)])
def test_copies_that_do_not_wait(device, allocate, index):
    expected = np.arange(12.0)[index]
    x, source, result = gk.zeros(12)[index], allocate(expected.shape), allocate(expected.shape)
    source[:] = expected
    with gk.Stream() as stream:
        x.set(source, wait=False)
        assert x.get(result, wait=False) is result
        new, strided = x.get(wait=False), x.get(allocate(24)[: 2 * x.size : 2], wait=False)
    stream.synchronize()
    np.testing.assert_array_equal([result, new, strided], [expected] * 3)


def test_set_still_reads_pinned_memory_before_it_returns(device):
    x, source = gk.zeros(2, np.int32), gk.pinned_empty(1, np.int32)
    source[0] = 7
    gk.Module(DELAY)["delayed_store"](x, 1, 20_000_000)
    x[1:].set(source)
    source[0] = 8
    assert x.get().tolist() == [1, 7]


@pytest.mark.unsanitizable
def test_queued_copies_return_at_once_and_keep_the_host_arrays(gpu):
    store, x = gk.Module(DELAY)["delayed_store"], gk.zeros(2, np.int32)
    source, result = gk.pinned_empty(1, np.int32), gk.pinned_empty(2, np.int32)
    source[:], result[:], alive = 7, 0, weakref.ref(source)
    with gk.Stream() as stream:
        store(x, 1, 500_000_000)
        x[1:].set(source, wait=False)
        x.get(result, wait=False)
    del source
    assert (stream.done, alive() is None, result.tolist()) == (False, False, [0, 0])
    stream.synchronize()
    assert (alive(), result.tolist()) == (None, [1, 7])


@pytest.mark.parametrize("size", [MEBIBYTE - 1, 4 * MEBIBYTE, 9 * MEBIBYTE + 3])
def test_large_copies_move_their_own_bytes_and_no_more(device, size):
    host, x, out = noise(size + 1)[1:], gk.zeros(size + 8, np.uint8), np.zeros(size + 8, np.uint8)
    x[3:-5].set(host)
    x[3:-5].get(out[5:-3])
    assert np.array_equal(out, np.pad(host, (5, 3)))
    assert np.array_equal(x.get(), np.pad(host, (3, 5)))


@pytest.mark.parametrize("busy", [None, "other"])
def test_large_copies_follow_earlier_work(gpu, busy):
    store, x = gk.Module(DELAY)["delayed_store"], gk.zeros(4 * MEBIBYTE, np.int32)
    storing, copying = (gk.Stream(), None) if busy else (None, gk.Stream())
    twos = np.full(x.size, 2, np.int32)
    x.get()
    store(x, 1, 100_000_000, stream=storing)
    assert x.get(stream=copying)[0] == 1
    store(x, 1, 100_000_000, stream=storing)
    x.set(twos, stream=copying)
    assert gk.min(x) == 2


@pytest.mark.unsanitizable
def test_large_copies_from_several_threads(gpu):
    def round_trip(seed):
        host = noise(90 * MEBIBYTE * seed + seed, seed)
        with gk.Stream(gpu):
            return np.array_equal(gk.asarray(host).get(), host)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, [1, 2, 3, 4]))


@pytest.mark.unsanitizable
def test_ctrl_c_ends_a_large_copy(gpu):
    code = """
    import signal
    x, host = gk.ones(6 << 30, np.uint8), np.zeros(6 << 30, np.uint8)
    x[: 64 << 20].get()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    try:
        x.get(host)
    except KeyboardInterrupt:
        print(host[0], host[-1], x[: 64 << 20].get().all())
    """
    assert output_of(code, gpu) == "1 0 True\n"


def test_exit_and_fork_during_large_copies(device):
    code = """
    import os, threading, warnings
    warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
    x, pinned, started = gk.zeros(16 << 20, np.uint8), gk.pinned_empty(4), threading.Event()
    def copy():
        while True:
            x.set(x.get())
            started.set()
    threading.Thread(target=copy, daemon=True).start()
    started.wait()
    if child := os.fork():
        print(os.waitpid(child, 0)[1])
    else:
        del pinned
        try:
            x.get()
        except gk.DeviceError as error:
            assert "spawn" in str(error)
    """
    assert output_of(code, device) == "0\n"
