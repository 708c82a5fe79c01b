"""What cuda.h demands or permits, and a real driver seldom shows; see strict_driver.c."""

import pytest
from support import build_driver, output_of, run_python


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    return build_driver("strict_driver.c", tmp_path_factory.mktemp("strict"))


def test_threads_take_turns_to_launch_a_graph(strict):
    code = """
    from concurrent.futures import ThreadPoolExecutor
    x = gk.empty(4)
    with gk.Graph() as graph:
        x.fill(0)
    with ThreadPoolExecutor(4) as pool:
        print(len(list(pool.map(lambda _: graph.launch(), range(20)))))
    """
    assert output_of(code, **strict) == "20\n"


def test_a_wait_ends_though_others_keep_the_stream_busy(strict):
    code = """
    import ctypes, signal, threading
    x, stream = gk.asarray([1.0]), gk.Stream()
    kernel = gk.Module("__global__ void k(double *a, double *b) {}")["k"]
    ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "strict_fed").value = 1
    signal.alarm(30)
    gk.synchronize()
    print(x.get())

    def feed():
        while not finished.wait(0.001):
            kernel(None, None, stream=stream)

    finished = threading.Event()
    threading.Thread(target=feed).start()
    stream.synchronize()
    print(x.get(stream=stream))
    finished.set()
    """
    assert output_of(code, **strict) == "[1.]\n[1.]\n"


def test_only_the_oldest_drivers_functions_are_required(strict):
    code = "gk.empty(1).__dlpack__(); print(gk.current_device())"
    newest = strict | {"FAKE_VERSION": "13000"}
    assert output_of(code, **newest, STRICT_LACKING="cuCtxRecordEvent") == "cuda:0\n"
    assert "lacks cuMemAlloc" in run_python(code, **newest, STRICT_LACKING="cuMemAlloc").stderr
