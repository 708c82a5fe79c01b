"""Arrays and streams shared with CuPy, PyTorch and JAX, where they are installed."""

import contextlib
import os
import weakref

import numpy as np
import pytest
from support import DELAY, DTYPES, assert_same, output_of, random_array

import gpukern as gk

# Each library takes seconds to start, so one process does it.
pytestmark = [pytest.mark.xdist_group("libraries"), pytest.mark.unsanitizable]

DOUBLE = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"
DECAY = "__device__ double rhs(int i, double t, gk::State y) { return -y[i]; }"
LONG = 200_000_000  # nanoseconds


class Interface:
    def __init__(self, owner, **changes):
        self.owner = owner
        self.__cuda_array_interface__ = {**owner.__cuda_array_interface__, **changes}


class CuPy:
    def __init__(self):
        self.module = cupy = pytest.importorskip("cupy")
        self.upload, self.download, self.share = cupy.asarray, cupy.asnumpy, cupy.from_dlpack
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.using_stream = lambda: self.stream

    def address(self, array):
        return array.data.ptr

    @contextlib.contextmanager
    def capturing(self):
        with self.stream:
            self.stream.begin_capture()
            try:
                yield lambda: graph.launch()
            finally:
                graph = self.stream.end_capture()


class PyTorch:
    def __init__(self):
        self.module = torch = pytest.importorskip("torch")
        self.upload = lambda host: torch.from_numpy(host).cuda()
        self.download, self.share = lambda tensor: tensor.cpu().numpy(), torch.from_dlpack
        self.stream = torch.cuda.Stream()
        self.using_stream = lambda: torch.cuda.stream(self.stream)

    def address(self, tensor):
        return tensor.data_ptr()

    @contextlib.contextmanager
    def capturing(self):
        graph = self.module.cuda.CUDAGraph()
        with self.module.cuda.graph(graph):
            yield graph.replay


class Jax:
    def __init__(self):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.module = jax = pytest.importorskip("jax")
        jax.config.update("jax_enable_x64", True)
        self.upload, self.download, self.share = jax.numpy.array, np.asarray, jax.numpy.from_dlpack

    def address(self, array):
        return array.unsafe_buffer_pointer()


def start(kind, gpu):
    if gpu != "cuda:0":
        pytest.skip("the libraries default to the first GPU")
    return kind()


@pytest.fixture(params=[CuPy, PyTorch, Jax])
def library(request, gpu):
    return start(request.param, gpu)


@pytest.fixture(params=[CuPy, PyTorch])
def streaming(request, gpu):
    """A library with a non-blocking stream. Its kernels are loaded, since loading one waits."""
    library = start(request.param, gpu)
    with library.using_stream():
        library.download(library.upload(np.zeros(1, np.int32)) + 0)
    return library


@pytest.fixture
def store(gpu):
    return gk.Module(DELAY)["delayed_store"]


def store_on(stream, address, value):
    """A slow store that is on `stream` alone, and of which gpukern knows nothing."""
    cupy = pytest.importorskip("cupy")
    kernel = cupy.RawKernel('extern "C"' + DELAY, "delayed_store")
    with cupy.cuda.Stream.from_external(gk.Stream.wrap(stream)):
        kernel((1,), (1,), (np.uint64(address), np.int32(value), np.int64(LONG)))


def test_arrays_go_both_ways_without_copies(library):
    for dtype in DTYPES:
        host = random_array((3, 4), dtype)
        theirs, ours = library.upload(host), gk.asarray(host)
        assert gk.asarray(theirs).ptr == gk.from_dlpack(theirs).ptr == library.address(theirs)
        assert_same(gk.asarray(theirs), host)
        assert library.address(library.share(ours)) == ours.ptr
        np.testing.assert_array_equal(library.download(library.share(ours)), host, strict=True)


def test_views_go_both_ways(library):
    host = random_array((3, 4), "float32")
    ours = gk.asarray(host)
    for view, expected in [(ours.T, host.T), (ours[0, 0], host[0, 0]), (ours[:0], host[:0])]:
        theirs = library.share(view)
        np.testing.assert_array_equal(library.download(theirs), expected, strict=True)
        assert_same(gk.asarray(theirs), expected)


def test_their_arrays_go_into_kernels_reductions_and_the_solver(library):
    theirs, total = library.upload(np.arange(1.0, 5)), gk.zeros(1)
    source = "__global__ void ends(const double *x, double *total) { *total = x[0] + x[3]; }"
    gk.Module(source)["ends"](theirs, total)
    assert (total.item(), gk.sum(theirs), gk.dot(theirs, theirs)) == (5, 10, 30)
    solution = gk.ode.solve_ivp(DECAY, (0, 1), theirs, t_eval=[1], rtol=1e-9, atol=1e-12)
    end = library.download(library.share(solution.y.copy()))
    np.testing.assert_allclose(end[:, 0], np.arange(1, 5) / np.e, rtol=1e-7, equal_nan=False)
    assert library.download(theirs).tolist() == [1, 2, 3, 4]


def test_an_export_follows_our_work(library, store):
    x = gk.zeros(1, np.int32)
    library.download(library.share(x) + 0)
    store(x, 1, LONG, stream=gk.Stream())
    with getattr(library, "using_stream", gk.current_device)():
        assert library.download(library.share(x) + 0)[0] == 1


def test_the_cuda_array_interface_is_shared(streaming, store):
    x = gk.zeros(1, np.int32)
    store(x, 1, LONG, stream=gk.Stream())
    if isinstance(streaming, CuPy):
        with streaming.stream:
            theirs = streaming.module.asarray(Interface(x))
            assert streaming.download(theirs)[0] == 1
    else:  # PyTorch ignores the interface's stream.
        theirs = streaming.module.as_tensor(Interface(x), device="cuda")
        assert streaming.download(theirs)[0] == 1
    assert streaming.address(theirs) == x.ptr


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_an_import_follows_their_work(streaming, protocol):
    ours, handle = gk.Stream(), gk.Stream.wrap(streaming.stream).handle
    gk.max(gk.zeros(1, np.int32), stream=ours)
    with streaming.using_stream():
        theirs = streaming.upload(np.zeros(1, np.int32))
        store_on(streaming.stream, streaming.address(theirs), 1)
        given = theirs if protocol == "dlpack" else Interface(theirs, stream=handle)
        assert gk.max(given, stream=ours) == 1


def test_the_stream_of_an_interface_follows_our_work(streaming, store):
    with streaming.using_stream():
        theirs = streaming.upload(np.zeros(1, np.int32))
        x = gk.asarray(Interface(theirs, stream=gk.Stream.wrap(streaming.stream).handle))
        store(x, 1, LONG)
        assert streaming.download(theirs)[0] == 1


def test_exported_memory_is_not_recycled_under_its_consumer(streaming):
    x = gk.zeros(1, np.int32)
    with streaming.using_stream():
        theirs = streaming.share(x)
    store_on(streaming.stream, x.ptr, 1)
    del x, theirs
    fresh = gk.full(1, 2, np.int32)
    gk.synchronize()
    assert fresh.item() == 2


@pytest.mark.parametrize("own_stream", [False, True])
def test_their_memory_is_not_recycled_under_our_work(streaming, store, own_stream):
    with streaming.using_stream():
        theirs = streaming.upload(np.zeros(1, np.int32))
        store(theirs, 1, LONG, stream=gk.Stream() if own_stream else None)
        del theirs
        fresh = streaming.upload(np.full(1, 2, np.int32))
    gk.synchronize()
    assert streaming.download(fresh)[0] == 2


def test_a_result_on_the_host_lets_their_array_go(streaming):
    theirs = streaming.upload(np.ones(4))
    given = Interface(theirs)
    alive = weakref.ref(given)
    assert gk.sum(given) == 4
    del given
    assert alive() is None


def test_a_wrapped_stream_orders_work_every_way(streaming, store):
    x, wrapped = gk.zeros(1, np.int32), gk.Stream.wrap(streaming.stream)
    theirs = streaming.share(x)
    with streaming.using_stream():
        store_on(streaming.stream, x.ptr, 1)
        assert (wrapped.done, x.get(stream=wrapped)[0]) == (False, 1)
        store(x, 2, LONG, stream=wrapped)
        assert streaming.download(theirs)[0] == 2
    store(x, 3, LONG, stream=wrapped)
    assert x.item() == 3
    store(x, 4, LONG)
    assert x.get(stream=wrapped)[0] == 4
    with gk.Graph() as graph:
        store(x, 5, LONG)
    graph.launch(stream=wrapped)
    with streaming.using_stream():
        assert streaming.download(theirs)[0] == 5


def test_a_wrapped_stream_may_be_destroyed_once_its_work_is_queued(gpu, store):
    runtime = start(CuPy, gpu).module.cuda.runtime
    handle, x = runtime.streamCreateWithFlags(runtime.streamNonBlocking), gk.zeros(1, np.int32)
    with gk.Stream.wrap(handle) as wrapped:
        temporary = x.copy()
        store(x, 1, LONG)
    runtime.streamDestroy(handle)
    del wrapped, temporary
    assert x.item() == 1


def test_cupy_arrays_are_checked_like_ours(gpu):
    library, kernel = start(CuPy, gpu), gk.Module(DOUBLE)["twice"]
    with library.stream:
        x = library.module.ones(4, np.float32)
        kernel(x, size=4)
        kernel(Interface(x), size=4)
        assert gk.sum(x) == gk.sum(x[::-1]) == gk.sum(Interface(x[::-1])) == 16
        with pytest.raises(ValueError, match="strided"):
            kernel(x[::2], size=2)
        with pytest.raises(ValueError, match="read-only"):
            kernel(Interface(x, data=(x.data.ptr, True)), size=4)
        with pytest.raises(ValueError, match="on no GPU"):
            kernel(Interface(x, data=(np.ones(4).ctypes.data, False)), size=4)


def test_shared_arrays_may_be_alive_at_exit(library, gpu):
    name = library.module.__name__
    code = f"""
    import {name}
    share = getattr({name}, "numpy", {name}).from_dlpack
    theirs = share(gk.ones(4, np.float32))
    ours = gk.asarray(theirs + 1)
    print(gk.sum(ours), ours.copy().size)
    """
    assert output_of(code, gpu, TF_CPP_MIN_LOG_LEVEL="3") == "8.0 4\n"


@pytest.mark.parametrize("own_stream", [False, True])
@pytest.mark.parametrize("way", ["direct", "imported", "exported", "graph", "generated"])
def test_work_is_ordered_both_ways_with_their_current_stream(streaming, way, own_stream):
    source = DELAY.replace("*x = value", "*x = *x * 10 + value")
    append, stream = gk.Module(source)["delayed_store"], gk.Stream() if own_stream else None
    generated = gk.Elementwise("int *x", "x[0] = x[0] * 10 + 2")
    if way == "exported":
        x = gk.zeros(1, np.int32)
        theirs = streaming.share(x)
    else:
        theirs = streaming.upload(np.zeros(1, np.int32))
        x = theirs if way == "direct" else gk.asarray(theirs)
    with gk.Graph() as graph:
        append(x, 2, LONG // 4)
    scratch = gk.zeros(1, np.int32)
    append(scratch, 0, 0), generated(scratch, size=1), gk.synchronize()
    with streaming.using_stream():
        store_on(streaming.stream, streaming.address(theirs), 1)
        if way == "graph":
            graph.launch(stream=stream)
        elif way == "generated":
            generated(x, size=1, stream=stream)
        else:
            append(x, 2, LONG // 4, stream=stream)
        assert streaming.download(theirs + 0)[0] == 12


def test_copies_and_reductions_follow_their_current_stream(streaming):
    theirs = streaming.upload(np.zeros(1, np.int32))
    x = gk.asarray(theirs)
    reads = [x.item, lambda: gk.max(x), lambda: x.copy().item(), lambda: (x + 0).item()]
    assert [read() for read in reads] == [0] * 4
    with streaming.using_stream():
        for value, read in enumerate(reads, 1):
            store_on(streaming.stream, x.ptr, value)
            assert read() == value


def test_pytorch_follows_our_work_through_the_interface(gpu, store):
    library, x = start(PyTorch, gpu), gk.zeros(1, np.int32)
    with library.using_stream():
        library.download(library.share(x) + 0)
    store(x, 1, LONG)
    with library.using_stream():
        assert library.download(library.module.as_tensor(Interface(x), device="cuda") + 0)[0] == 1


def test_their_capture_refuses_our_work_and_survives(streaming, store):
    theirs, own = streaming.upload(np.zeros(1, np.int32)), gk.zeros(1, np.int32)
    x, dying = gk.asarray(theirs), [gk.zeros(1000), gk.Module(DOUBLE)]
    streaming.share(dying[0])
    store(own, 0, 0)
    theirs += 0
    gk.synchronize()
    calls = [lambda y=y: store(y, 9, 0) for y in (theirs, x, own)]
    calls += [own.get, gk.synchronize, lambda: x.fill(0), lambda: streaming.share(own)]
    with streaming.capturing() as replay:
        theirs += 1
        for call in calls:
            with pytest.raises(gk.DeviceError, match="capturing a CUDA graph"):
                call()
        dying.clear()
        gk.empty(123_456), gk.Module(DOUBLE + "\n")
    for _ in range(3):
        replay()
    gk.synchronize()
    assert (x.item(), own.item()) == (3, 0)


@pytest.mark.parametrize("work", ["store(x, 1, 0)", "store(x, 1, 0, stream=wrapped)", "x.fill(0)"])
def test_a_python_callback_cannot_deadlock_a_launch(gpu, work):
    start(CuPy, gpu)
    code = f"""
    import cupy
    store, x = gk.Module({DELAY!r})["delayed_store"], gk.zeros(1, np.int32)
    wrapped, called = gk.Stream.wrap(cupy.cuda.Stream(non_blocking=True)), []
    store(x, 0, 300_000_000)
    cupy.cuda.Stream.null.launch_host_func(called.append, True)
    for _ in range(10_000):
        {work}
    gk.synchronize()
    print(called)
    """
    assert output_of(code, gpu, timeout=30) == "[True]\n"


def test_an_array_of_jax_is_read_only(gpu):
    library = start(Jax, gpu)
    theirs = library.upload(np.ones(4, np.float32))
    for given in (theirs, gk.asarray(theirs)[1:], Interface(theirs)):
        with pytest.raises(ValueError, match="read-only"):
            gk.Module(DOUBLE)["twice"](given, size=3)
    assert library.download(library.share(gk.asarray(theirs))).tolist() == [1] * 4


def test_what_jax_has_taken_never_changes(gpu):
    library, x = start(Jax, gpu), gk.zeros(1 << 22, np.float32)
    theirs = library.share(x)
    with pytest.raises(ValueError, match="while JAX shares it"):
        x += 1
    del theirs
    sums = []
    for value in range(20):
        x.fill(value)
        sums.append(library.module.numpy.sort(library.share(x)).min())
    assert [float(total) for total in sums] == list(range(20))
    copied = library.module.numpy.asarray(x)
    x.fill(-1)
    assert float(copied.min()) == 19


def test_pytorch_refuses_a_negative_stride_without_aborting(gpu):
    start(PyTorch, gpu)
    code = """
    import torch
    try:
        torch.from_dlpack(gk.ones(4)[::-1])
    except BufferError:
        print("refused")
    """
    assert output_of(code, gpu) == "refused\n"
