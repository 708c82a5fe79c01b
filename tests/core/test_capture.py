"""Graph captures that another library starts through the driver itself."""

import contextlib
import ctypes
import weakref

import numpy as np
import pytest
from support import DELAY

import gpukern as gk

pytestmark = pytest.mark.unsanitizable

BLOCKING, NON_BLOCKING = 0, 1
GLOBAL_MODE = 0


def new_stream(flags):
    gk.zeros(1)  # This makes the context current.
    stream = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(stream), flags) == 0
    return stream.value


@contextlib.contextmanager
def capture_that_stays_empty(handle):
    driver, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(handle)
    graph, nodes = ctypes.c_void_p(), ctypes.c_size_t()
    assert driver.cuStreamBeginCapture_v2(stream, GLOBAL_MODE) == 0
    try:
        yield
    finally:
        ending = driver.cuStreamEndCapture(stream, ctypes.byref(graph))
    assert ending == 0
    assert driver.cuGraphGetNodes(graph, None, ctypes.byref(nodes)) == 0
    assert nodes.value == 0


@pytest.fixture
def first_gpu(gpu):
    if gpu != "cuda:0":
        pytest.skip("only the first GPU's context stays current")
    return gpu


@pytest.mark.parametrize("kind", ["ours", "blocking", "non-blocking"])
def test_work_on_a_captured_stream_is_refused(first_gpu, kind):
    if kind == "ours":
        stream = gk.Stream()
    else:
        stream = gk.Stream.wrap(new_stream(BLOCKING if kind == "blocking" else NON_BLOCKING))
    x, visited = gk.ones(1000), [gk.ones(1000)]
    calls = [lambda: x * 2, x.copy, x.get, x.max, lambda: x.fill(0), stream.synchronize]
    with stream:
        assert gk.max(visited[0] * 2) == 2
    with capture_that_stays_empty(stream.handle), stream:
        for call in calls:
            with pytest.raises(gk.DeviceError, match="capturing a CUDA graph"):
                call()
        visited.clear()
    assert gk.sum(x) == 1000


def test_a_capture_elsewhere_is_left_alone_and_frees_nothing_early(first_gpu):
    store, base = gk.Module(DELAY)["delayed_store"], gk.zeros(1, np.int32)

    class Theirs:
        __cuda_array_interface__ = base.__cuda_array_interface__

    handle, theirs, exported = new_stream(NON_BLOCKING), Theirs(), gk.zeros(1000)
    alive = weakref.ref(theirs)
    exported.__dlpack__()
    assert gk.max(base) == 0
    store(theirs, 1, 500_000_000)
    with capture_that_stays_empty(handle):
        del theirs, exported
        gk.asarray(Theirs())
        assert alive() is not None
        assert (gk.max(base), base.item(), alive()) == (1, 1, None)
