import contextvars
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import DELAY, assert_same, output_of

import gpukern as gk

AXPY = """__global__ void axpy(double *y, double a, const double *x, int n) {
    if (gk::thread_index() < n) y[gk::thread_index()] += a * x[gk::thread_index()];
}"""
RAMP = np.arange(8.0)


@pytest.fixture
def axpy(device):
    kernel = gk.Module(AXPY)["axpy"]
    return lambda y, a, x, **options: kernel(y, a, x, x.size, size=x.size, **options)


@pytest.fixture
def x(device):
    return gk.asarray(RAMP)


@pytest.fixture
def y(device):
    return gk.zeros(8)


def test_work_runs_at_each_launch_and_not_at_capture(device, axpy, x, y):
    with gk.Graph() as graph:
        for a in (1, 2, 4):
            axpy(y, a, x)
    assert (graph.device, repr(graph)) == (device, f"<Graph of 3 steps on {device}>")
    assert_same(y, 0 * RAMP)
    graph.launch()
    x.set(10 * RAMP)
    graph.launch(stream=gk.Stream())
    assert_same(y, 77 * RAMP)


def test_copies_fills_and_new_arrays(x, y):
    with gk.Graph() as graph:
        y.fill(0)
        y[::2] = x[1::2]
        y[1] = 5
        x[1:] = x[:-1]
        ones, narrow = gk.ones(3), y.astype(np.float32)
    for expected in ([1, 5, 3, 0, 5, 0, 7, 0], [0, 5, 2, 0, 4, 0, 6, 0]):
        y.fill(9)
        ones.fill(9)
        graph.launch()
        assert_same(narrow, np.float32(expected))
        assert_same(ones, np.ones(3))


def test_arithmetic_scans_and_reductions_along_an_axis(x, y):
    with gk.Graph() as graph:
        y += 2 * x + x
        running, rows = gk.cumsum(y), gk.sum(y.reshape(2, 4), axis=1)
    for turn in (1, 2):
        graph.launch()
        assert_same(running, np.cumsum(3 * turn * RAMP))
        assert_same(rows, 3 * turn * RAMP.reshape(2, 4).sum(axis=1))


def test_reductions_keep_their_own_scratch(device):
    host = np.random.default_rng(0).random(20_000)
    x, largest, streams = gk.asarray(host), gk.empty(()), [gk.Stream(), gk.Stream()]
    with gk.Graph() as graph:
        gk.max(x, out=largest)
    for turn, stream in enumerate(streams * 2):
        x[turn] = turn + 2
        graph.launch(stream=stream)
        assert gk.max(x[4:], stream=gk.Stream()) == host[4:].max()
        assert largest.item() == turn + 2


def test_a_graph_keeps_what_it_needs(device, y):
    host = RAMP.copy()
    with gk.Graph() as graph:
        kernel = gk.Module(AXPY)["axpy"]
        kernel(y, 1, gk.asarray(host), 8, size=8)
        kernel(y, 1, gk.In(host), 8, size=8)
    alive = weakref.ref(kernel)
    del kernel
    host[:] = -1
    gc.collect()
    device.trim_memory()
    others = [gk.full(8, -1.0) for _ in range(8)]
    graph.launch()
    del graph
    gc.collect()
    assert alive() is None
    assert_same(y, 2 * RAMP)
    for other in others:
        assert_same(other, host)


def test_a_graph_keeps_the_zeros_that_it_fills(x):
    with gk.Graph() as graph:
        assert x.imag.shape == x.shape
    streams = [gk.Stream() for _ in range(8)]  # One has the cache that the capture allocated from.
    others = [gk.ones(x.shape, x.dtype, stream=stream) for stream in streams]
    graph.launch()
    assert all(other.get().all() for other in others)


def test_a_dropped_graph_finishes_before_its_memory_is_reused(device):
    store, stream = gk.Module(DELAY)["delayed_store"], gk.Stream()
    with gk.Graph() as graph:
        store(gk.empty(1, np.int32), 1, 20_000_000)
    graph.launch(stream=stream)
    del graph
    fresh = [gk.full(1, 2, np.int32, stream=other) for other in [gk.Stream(), gk.Stream()]]
    gk.synchronize()
    assert [array.item() for array in fresh] == [2, 2]


def test_pinned_copies_are_repeated(axpy, x, y):
    source, result = gk.pinned_empty(8), gk.pinned_empty(8)
    with gk.Graph() as graph:
        x.set(source, wait=False)
        axpy(y, 1, x)
        y.get(result, wait=False)
    for value, total in [(1, 1), (5, 6)]:
        source[:] = value
        graph.launch()
        gk.synchronize()
        assert result.tolist() == [total] * 8
    alive = weakref.ref(source)
    del source
    assert alive() is not None
    del graph
    assert alive() is None


def test_work_for_any_stream_is_captured_in_order(axpy, x, y):
    first, second = gk.Stream(), gk.Stream()
    with gk.Graph() as graph:
        axpy(y, 1, x, stream=first)
        second.wait(first)
        with second:
            axpy(x, 1, y)
    assert_same(y, 0 * RAMP)
    graph.launch()
    assert_same(x, 2 * RAMP)


def test_graphs_nest_and_may_be_empty(axpy, x, y):
    with gk.Graph() as empty:
        pass
    with gk.Graph() as outer:
        with gk.Graph() as inner:
            axpy(y, 1, x.copy())
        for graph in (inner, empty, inner):
            graph.launch()
    del inner, graph
    empty.launch()
    outer.launch()
    assert_same(y, 2 * RAMP)


def test_other_threads_are_not_captured(axpy, x, y):
    seen = []
    thread = threading.Thread(target=lambda: (axpy(y, 1, x), seen.append(y.get())))
    with gk.Graph() as graph:
        thread.start()
        thread.join()
        later = contextvars.copy_context()
    assert "0 steps" in repr(graph)
    np.testing.assert_array_equal(seen, [RAMP])
    later.run(axpy, y, 1, x)
    assert_same(y, 2 * RAMP)


@pytest.mark.unsanitizable  # It stalls under memcheck.
def test_launches_from_several_threads_take_turns(device, axpy, x, y):
    with gk.Graph() as graph:
        before = y.copy()
        axpy(before, 1, x)
        y[...] = before
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: graph.launch(stream=gk.Stream(device)), range(40)))
    assert_same(y, 40 * RAMP)


@pytest.mark.parametrize(
    "wait",
    [
        "x.get()",
        "np.asarray(x)",
        "float(x[0])",
        "gk.max(x)",
        "gk.synchronize()",
        "stream.synchronize()",
        "event.synchronize()",
        "event.record()",
        "stream.wait(event)",
        "axpy(gk.InOut(np.ones(8)), 1, x)",
        "x.get(np.empty(8), wait=False)",
        "x.set(np.ones(8), wait=False)",
    ],
)
def test_whatever_waits_is_refused(axpy, x, wait):
    names = {"stream": gk.Stream(), "event": gk.Event().record(), "axpy": axpy, "x": x}
    graph = gk.Graph()
    with pytest.raises(RuntimeError, match="Graph"), graph:
        eval(wait, globals(), names)
    with pytest.raises(RuntimeError, match="ended with an exception"):
        graph.launch()
    assert gk.max(x, stream=gk.Stream()) == 7


def test_a_graph_is_captured_once_and_then_launched(device):
    graph = gk.Graph()
    with pytest.raises(RuntimeError, match="captured nothing"):
        graph.launch()
    with graph, pytest.raises(RuntimeError, match="still being captured"):
        graph.launch()
    with pytest.raises(RuntimeError, match="only once"), graph:
        pass
    with pytest.raises(RuntimeError, match="innermost"):
        graph.__exit__(None, None, None)


def test_a_graph_has_one_device(gpu):
    x = gk.zeros(1, device="cpu")
    with gk.Graph() as graph, pytest.raises(ValueError, match=f"on {gpu}, but the work is on cpu"):
        x.fill(0)
    with pytest.raises(ValueError, match="the stream is on cpu"):
        graph.launch(stream=gk.Stream("cpu"))


def test_a_fault_in_a_replay_names_its_argument_and_line(cpu):
    with gk.Graph() as graph:
        gk.Module(AXPY)["axpy"](gk.zeros(8), 1, gk.zeros(7), 8, size=8)
    with pytest.raises(gk.KernelFault, match=r"(?s)'x'.*\+= a \* x"):
        graph.launch()


def test_cooperative_launches_and_large_shared_memory(gpu):
    source = """#include <cooperative_groups.h>
    __global__ void mirror(int *x, int *y) {
        extern __shared__ int far[];
        far[15000] = x[blockIdx.x] = blockIdx.x;
        cooperative_groups::this_grid().sync();
        y[blockIdx.x] = x[gridDim.x - 1 - far[15000]];
    }"""
    x, y = gk.zeros(4, np.int32), gk.zeros(4, np.int32)
    with gk.Graph() as graph:
        gk.Module(source)["mirror"](x, y, grid=4, block=1, shared=60_004, cooperative=True)
    graph.launch()
    assert y.get().tolist() == [3, 2, 1, 0]


@pytest.mark.unsanitizable
@pytest.mark.xdist_group("large")
def test_copies_and_fills_of_more_than_four_gibibytes(gpu):
    n = 2**32 + 5
    if gpu.memory_info().free < 3 * n:
        pytest.skip("needs 13 GB")
    x, y = gk.ones(n, np.uint8), gk.ones(n, np.uint8)
    with gk.Graph() as graph:
        x[:-1].fill(0)
        y[...] = x
    graph.launch()
    assert gk.sum(y) == 1


def test_sync_mode_pins_a_fault_to_one_kernel_of_a_graph(gpu):
    code = """
    module = gk.Module("__global__ void fine() {} __global__ void bad(int *x) { *x = 1; }")
    with gk.Graph() as graph:
        module["fine"]()
        module["bad"](None)
    try:
        graph.launch()
        gk.synchronize()
    except gk.KernelFault as error:
        print(str(error).splitlines()[1].rpartition(": ")[2])
    """
    assert output_of(code, gpu) == "fine, bad\n"
    assert output_of(code, gpu, GPUKERN_SYNC="1") == "bad\n"
