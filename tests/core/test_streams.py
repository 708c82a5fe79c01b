import threading
import time

import numpy as np
import pytest
from support import DELAY, output_of

import gpukern as gk

MILLISECOND = 1_000_000


@pytest.fixture
def store(device):
    return gk.Module(DELAY)["delayed_store"]


@pytest.fixture
def x(device):
    return gk.zeros(1, np.int32)


def test_the_default_stream_follows_the_others(store, x):
    with gk.Stream():
        store(x, 1, 20 * MILLISECOND)
    assert x.get()[0] == 1


@pytest.mark.parametrize("through_event", [False, True])
def test_a_stream_waits_for_another(store, x, through_event):
    first, second = gk.Stream(), gk.Stream()
    store(x, 1, 20 * MILLISECOND, stream=first)
    second.wait(gk.Event().record(first) if through_event else first)
    assert gk.max(x, stream=second) == 1
    assert first.done


@pytest.mark.unsanitizable
def test_streams_overlap(gpu):
    store, slow, quick = gk.Module(DELAY)["delayed_store"], gk.Stream(), gk.Stream()
    x, y = gk.zeros(1, np.int32), gk.zeros(1, np.int32)
    store(x, 1, 500 * MILLISECOND, stream=slow)
    store(y, 2, 0, stream=quick)
    end = gk.Event().record(slow)
    assert y.get(stream=quick)[0] == 2
    assert (quick.done, slow.done, end.done) == (True, False, False)
    end.synchronize()
    assert slow.done


def test_events_time_the_work_between_them(store, x):
    start = gk.Event().record()
    store(x, 1, 30 * MILLISECOND)
    end = gk.Event().record()
    assert 0.029 < end.seconds_since(start) < 5
    assert end.done


def test_misused_events_and_streams(device):
    with pytest.raises(ValueError, match="not been recorded"):
        gk.Event().record().seconds_since(gk.Event())
    with pytest.raises(ValueError, match="not been recorded"):
        gk.Stream().wait(gk.Event())
    with pytest.raises(TypeError, match="Event or a Stream"):
        gk.Stream().wait(None)
    with pytest.raises(RuntimeError, match="innermost"):
        gk.Stream().__exit__(None, None, None)


def test_a_dropped_stream_finishes_its_work(store, x):
    store(x, 1, 10 * MILLISECOND, stream=gk.Stream())
    assert gk.Stream().done
    assert x.get()[0] == 1


def test_other_threads_run_during_a_wait(store, x):
    waiter = threading.Thread(target=lambda: (store(x, 1, 200 * MILLISECOND), x.get()))
    ticks = 0
    waiter.start()
    while waiter.is_alive():
        ticks += 1
        time.sleep(0.001)
    assert ticks > 10


@pytest.mark.parametrize(
    "wait", ["gk.synchronize()", "stream.synchronize()", "x.get()", "gk.max(x)"]
)
def test_ctrl_c_ends_a_wait(device, wait):
    code = f"""
    import os, signal, time
    store, x, stream = gk.Module({DELAY!r})["delayed_store"], gk.zeros(1, np.int32), gk.Stream()
    gk.max(x)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    start = time.monotonic()
    try:
        store(x, 1, 3_000_000_000, stream=stream)
        {wait}
    except KeyboardInterrupt:
        print(time.monotonic() - start, flush=True)
    os._exit(0)
    """
    assert float(output_of(code, device)) < 2
