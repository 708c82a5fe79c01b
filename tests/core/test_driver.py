"""The GPU device against a fake driver: what one real GPU, or none, cannot show."""

import pytest
from support import output_of, run_python

from gpukern import _libraries


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"FAKE_VERSION": "11080"}, "supports CUDA 11.8, and gpukern needs 12.0"),
        ({"FAKE_INIT_RESULT": "803"}, "could not start the CUDA driver"),
        ({"FAKE_INIT_RESULT": "3"}, "spawn"),
    ],
)
def test_a_driver_that_fails_is_an_error_and_no_fallback(fake, setting, message):
    last_line = run_python("gk.empty(1)", **fake, **setting).stderr.splitlines()[-1]
    assert last_line.startswith("gpukern.DeviceError")
    assert message in last_line
    assert (
        output_of("gk.set_device('cpu'); print(gk.empty(1).device)", **fake, **setting) == "cpu\n"
    )


@pytest.mark.parametrize(
    "setting", [{"FAKE_INIT_RESULT": "100"}, {"FAKE_INIT_RESULT": "34"}, {"FAKE_GPUS": "0"}]
)
def test_a_driver_with_no_gpu_falls_back(fake, setting):
    result = run_python("print(gk.current_device())", **fake, **setting)
    assert result.stdout == "cpu\n"
    assert "NoGPUWarning" in result.stderr


def test_several_gpus_from_several_threads(fake):
    code = """
    import ctypes
    from concurrent.futures import ThreadPoolExecutor
    first, second, _ = gk.devices()
    kernel = gk.Module("__global__ void k(double *a, double *b) {}")["k"]
    x = gk.asarray([1.0, 2])
    y = x.to_device("cuda:1")
    print(x.device, y.device, second.name, second.compute_capability)
    with ThreadPoolExecutor(2) as pool:
        print(*pool.map(lambda a: kernel(a, a) or a.get(), [x, y, y, x]))
    try:
        kernel(x, y)
    except ValueError as error:
        print(error)

    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuCtxSetCurrent(ctypes.c_void_p(77))
    y.get()
    driver.cuCtxGetCurrent(ctypes.byref(context))
    print("another library's context:", context.value)
    """
    assert output_of(code, **fake).splitlines() == [
        "cuda:0 cuda:1 Fake 1 (9, 0)",
        "[1. 2.] [1. 2.] [1. 2.] [1. 2.]",
        "k: argument 'b' (double*) is on cuda:1, but another argument is on cuda:0; move it with "
        "to_device()",
        "another library's context: 77",
    ]


def test_the_pool_collects_trims_and_stops_rounding_before_it_gives_up(fake):
    code = """
    import gc
    gc.disable()
    total = gk.current_device().memory_info().total
    gk.empty(total // 4, np.uint8)
    print(gk.current_device().memory_info().cached == total // 4)
    kept, cycle = gk.empty(1000, np.uint8), [gk.empty(total // 2, np.uint8)]
    cycle.append(cycle)
    del cycle
    almost_all = gk.empty(total - 2000, np.uint8)
    try:
        gk.empty(4096, np.uint8)
    except gk.OutOfMemoryError as error:
        print(error)
    del almost_all
    print(gk.empty(4096, np.uint8).size)
    """
    cached, message, retry = output_of(code, **fake).splitlines()
    assert (cached, retry) == ("True", "4096")
    assert message.startswith("could not allocate 4096 bytes (4.0 KiB) on cuda:0: 1.0 KiB of 16.0")


def test_a_sticky_error_names_the_latest_kernels(fake):
    code = """
    names = [f"k{i}" for i in range(20)] + ["crash"]
    module = gk.Module("".join(f"__global__ void {name}() {{}}" for name in names))
    for kernel in [module[name] for name in names]:
        kernel()
    gk.synchronize()
    """
    message = run_python(code, **fake).stderr.partition("gpukern.KernelFault: ")[2]
    for part in ("CUDA_ERROR_ILLEGAL_ADDRESS", "crash", "k19", "and earlier ones", "must restart"):
        assert part in message


def test_a_thread_with_no_context_still_defaults_to_the_first_gpu(fake):
    code = """
    import ctypes
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    for name in ("cuda:1", "cuda:0", "cuda:1"):
        gk.asarray([1.0], device=name).get()
        driver.cuCtxGetCurrent(ctypes.byref(context))
        print(context.value)
    """
    assert output_of(code, **fake).split() == ["None", "1", "1"]


def test_a_load_that_fails_says_if_nvrtc_is_too_new(fake):
    code = """
    from gpukern import _libraries
    newer = _libraries.compiler()._replace(version=(13, 0))
    _libraries.compiler = lambda: newer
    gk.Module("__global__ void k() {}")
    """
    if _libraries.compiler().version < (12, 9):
        pytest.skip("this NVRTC cannot pass for version 13")
    for version, hinted in [("12000", True), ("13000", False)]:
        message = run_python(code, **fake, FAKE_LOAD_RESULT="200", FAKE_VERSION=version).stderr
        assert "could not load the code" in message
        assert ("pip install 'gpukern[cu12]'" in message) == hinted


# Gives `state(name)`, a variable of the fake, and `Foreign`, another library's array.
FAKE_STATE = """
    import ctypes, weakref
    def state(name, kind=ctypes.c_int):
        return kind.in_dll(ctypes.CDLL("libcuda.so.1"), f"fake_{name}")
    class Foreign:
        def __init__(self, owner, **changes):
            self.owner = owner
            self.__cuda_array_interface__ = owner.__cuda_array_interface__ | changes
    kernel = gk.Module("__global__ void k(double *a, double *b) {}")["k"]
"""


def test_shared_memory_is_held_while_work_is_queued(fake):
    code = """
    stream, pinned, x = gk.Stream(), gk.pinned_empty(4), gk.empty(4)
    theirs = gk.Stream().handle
    foreign, exported, private = Foreign(x, stream=theirs), gk.empty(1000), gk.empty(1000)
    alive, addresses = [weakref.ref(foreign), weakref.ref(pinned)], [private.ptr, exported.ptr]
    exported.__dlpack__()
    state("busy").value = 1
    kernel(foreign, None, stream=stream)
    print("the producer waits:", state("waiting_stream", ctypes.c_void_p).value == theirs)
    x.set(pinned, stream=stream, wait=False)
    del foreign, pinned, exported, private
    new = [gk.empty(1000), gk.empty(1000)]
    print([a() is None for a in alive], [a.ptr in addresses for a in new], state("pinned_count"))
    state("busy").value = 0
    print(gk.empty(1000).ptr == addresses[1], [a() for a in alive], state("pinned_count"))
    """
    assert output_of(FAKE_STATE + code, **fake, FAKE_VERSION="13000").splitlines() == [
        "the producer waits: True",
        "[False, False] [True, False] c_int(1)",
        "True [None, None] c_int(0)",
    ]


def test_a_producer_follows_only_the_streams_that_use_its_arrays(fake):
    code = """
    theirs, used, other, x = gk.Stream(), gk.Stream(), gk.Stream(), gk.empty(4)
    def follows(array, stream):
        waiting = state("waiting_stream", ctypes.c_void_p)
        waiting.value = None
        kernel(array, None, stream=stream)
        return waiting.value == theirs.handle
    first, second = [gk.asarray(Foreign(x, stream=theirs.handle)) for _ in range(2)]
    print(follows(None, used), follows(first, used), follows(None, other))
    del first
    print(follows(second, other), follows(second, used))
    del second
    print(follows(None, used))
    """
    assert output_of(FAKE_STATE + code, **fake) == "False True False\nTrue True\nFalse\n"


def test_a_number_that_points_nowhere_is_no_stream(fake):
    code = """
    x = gk.empty(4)
    lend, borrow = lambda n: x.__dlpack__(stream=n), lambda n: gk.asarray(Foreign(x, stream=n))
    for call in (gk.Stream.wrap, lend, borrow):
        try:
            call(2**62)
        except ValueError as error:
            print(error)
    """
    assert output_of(FAKE_STATE + code, **fake) == f"{2**62} is not the handle of a stream\n" * 3


def test_shared_memory_is_kept_if_no_event_can_be_had(fake):
    code = """
    foreign = Foreign(gk.empty(4))
    x, alive = gk.asarray(foreign), weakref.ref(foreign)
    kernel(x, None)
    state("countdown", ctypes.c_long).value = 0
    del foreign, x
    print(alive() is None)
    gk.synchronize()
    print(alive() is None)
    """
    assert output_of(FAKE_STATE + code, **fake) == "False\nTrue\n"


def test_the_host_does_not_run_ahead_holding_everything(fake):
    code = """
    import threading
    x = gk.empty(1)
    state("busy").value = 1
    threading.Timer(0.2, setattr, (state("busy"), "value", 0)).start()
    for _ in range(4):
        kernel(Foreign(x, shape=(2**27,)), None)
    print(state("busy").value)
    """
    assert output_of(FAKE_STATE + code, **fake) == "0\n"


def test_a_graph_is_one_launch_on_its_own_gpu(fake):
    code = """
    x = gk.empty(4, device="cuda:1")
    with gk.Graph("cuda:1") as graph:
        x.fill(0)
        kernel(x, x.copy())
    graph.launch()
    print(state("node_count").value, state("graph_launches").value, x.__dlpack_device__())
    """
    assert output_of(FAKE_STATE + code, **fake) == "3 1 (2, 1)\n"


@pytest.mark.parametrize("pinning", [True, False])
def test_staged_copies_from_several_threads(fake, pinning):
    code = """
    from concurrent.futures import ThreadPoolExecutor
    def round_trip(seed):
        host = np.random.default_rng(seed).integers(256, size=(5 << 20) + seed, dtype=np.uint8)
        return np.array_equal(gk.asarray(host, device=f"cuda:{seed % 2}").get(), host)
    with ThreadPoolExecutor(3) as pool:
        print(all(pool.map(round_trip, range(6))), state("pinned_count").value > 0)
    """
    settings = {"FAKE_MEBIBYTES": "64", "FAKE_NO_PINNING": str(int(not pinning))}
    assert output_of(FAKE_STATE + code, **fake, **settings) == f"True {pinning}\n"


@pytest.mark.parametrize("pinning", [True, False])
def test_small_downloads_from_more_threads_than_there_are_buffers(fake, pinning):
    code = """
    import threading
    from concurrent.futures import ThreadPoolExecutor
    hosts = [np.full(2**16 - 8 + k, k, np.uint8) for k in range(40)]
    hosts += [np.full(k + 1, k, np.uint8) for k in range(20)]
    arrays = list(map(gk.asarray, hosts))
    state("busy").value = 1
    threading.Timer(0.1, setattr, [state("busy"), "value", 0]).start()
    with ThreadPoolExecutor(len(arrays)) as pool:
        print(all(map(np.array_equal, pool.map(gk.DeviceArray.get, arrays), hosts)))
    print(state("pinned_count").value <= 16)
    """
    assert output_of(FAKE_STATE + code, **fake, FAKE_NO_PINNING=str(int(not pinning))) == (
        "True\nTrue\n"
    )


def test_a_small_download_is_queued_at_once_and_ctrl_c_leaves_its_buffer_to_it(fake):
    code = """
    import signal
    x = gk.asarray([1.0])
    trace = (ctypes.c_char * 4096).from_address(ctypes.addressof(state("trace")))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    state("busy").value, trace.value = 1, b""
    for _ in range(2):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            x.get()
        except KeyboardInterrupt:
            print(trace.value.count(b"work"), state("pinned_count").value)
    state("busy").value = 0
    print(x.get(), x.get(), state("pinned_count").value)
    """
    assert output_of(FAKE_STATE + code, **fake) == "1 1\n2 2\n[1.] [1.] 2\n"


def test_a_card_that_reads_pageable_memory_is_waited_for(fake):
    code = """
    host = np.ones(4)
    x = gk.asarray(host)
    host[:] = 2
    print(x.get())
    """
    assert output_of(code, **fake, FAKE_HOST_PAGE_TABLES="1") == "[1. 1. 1. 1.]\n"


def test_a_reduction_submits_its_launch_before_it_polls(fake):
    code = """
    x, delays = gk.empty(4), []
    for _ in range(10):
        gk.max(x)
        delays.append(state("nanoseconds_to_query", ctypes.c_long).value)
    print(min(delays))
    """
    assert 0 < int(output_of(FAKE_STATE + code, **fake)) < 500_000
