"""Order and graph capture beside other libraries, with stand-ins for them and for the driver.

tests/test_libraries.py has the same with the real ones.
"""

import pytest
from support import output_of

# `current[name]` is that library's stream. `trace(call)` lists the work and waits that it queues.
LIBRARIES = """
    import ctypes, sys, types, weakref
    driver = ctypes.CDLL("libcuda.so.1")
    def state(name, kind=ctypes.c_int):
        return kind.in_dll(driver, f"fake_{name}")
    def trace(call):
        text = state("trace", ctypes.c_char * 4096)
        text.value = b""
        call()
        return text.value.decode().strip()
    def refusal(call):
        try:
            call()
        except gk.DeviceError as error:
            return "is capturing a CUDA graph" in str(error)
    class Foreign:
        def __init__(self, owner, **changes):
            self.owner = owner
            self.__cuda_array_interface__ = owner.__cuda_array_interface__ | changes
    Names = types.SimpleNamespace
    current, capturing = {"torch": 0, "cupy": 0}, state("capturing", ctypes.c_void_p)
    def import_libraries():
        core = Names(_cuda_getCurrentRawStream=lambda index: current["torch"])
        torch = Names(_C=core, version=Names(hip=None))
        sys.modules["torch.cuda"] = Names(is_initialized=lambda: True, torch=torch)
        sys.modules["cupy.cuda"] = Names(get_current_stream=lambda i: Names(ptr=current["cupy"]))
    kernel = gk.Module("__global__ void k(double *a, double *b) {}")["k"]
    own, theirs = gk.zeros(4), gk.asarray(Foreign(gk.zeros(4)))
"""

# Each touches `x`.
WORK = """
    pinned = gk.pinned_empty(4)
    def work_on(x):
        with gk.Graph() as graph:
            kernel(x, None)
        return [
            lambda: kernel(x[1:], None),
            lambda: gk.negative(x, out=own),
            lambda: x.fill(0),
            lambda: x.copy(),
            lambda: x.set(np.ones(4)),
            lambda: x.set(pinned, wait=False),
            lambda: x.get(),
            graph.launch,
        ]
"""


def test_work_on_shared_memory_is_ordered_with_current_streams(fake):
    code = """
    exported = gk.zeros(4)
    calls = work_on(theirs) + work_on(exported)
    exported.__dlpack__()
    kernel(own, None)
    import_libraries()
    print({trace(call) for call in calls})
    for library in current:
        current[library] = 7
        print({trace(call) for call in calls}, {trace(call) for call in work_on(own)})
        current[library] = 0
    current.update(torch=7, cupy=8)
    print(trace(lambda: kernel(theirs, exported)))
    """
    assert output_of(LIBRARIES + WORK + code, **fake).splitlines() == [
        "{'work@0'}",
        "{'0<7 work@0 7<0'} {'work@0'}",
        "{'0<7 work@0 7<0'} {'work@0'}",
        "0<7 0<8 work@0 7<0 8<0",
    ]


def test_named_streams_are_ordered_both_ways_and_only_with_their_arrays(fake):
    code = """
    import_libraries()
    named = gk.asarray(Foreign(own, stream=2))
    print(trace(lambda: kernel(named, named)), "|", trace(lambda: kernel(own, None)))
    current["torch"] = 7
    print(trace(lambda: own.__cuda_array_interface__))
    """
    assert output_of(LIBRARIES + code, **fake) == "0<2 work@0 2<0 | work@0\n7<0\n"


def test_a_library_that_has_not_started_cuda_is_not_asked(fake):
    code = """
    def no_driver(index):
        raise RuntimeError("cudaErrorInsufficientDriver")
    import_libraries()
    sys.modules["cupy.cuda"].get_current_stream = no_driver
    sys.modules["torch.cuda"].is_initialized = lambda: started
    current["torch"] = 7
    for started in (False, True):
        print(trace(lambda: kernel(theirs, None)))
    """
    assert output_of(LIBRARIES + code, **fake) == "work@0\n0<7 work@0 7<0\n"


def test_work_is_refused_while_a_current_stream_captures(fake):
    code = """
    import_libraries()
    calls = work_on(theirs) + work_on(own) + [gk.synchronize, own.__dlpack__, gk.Event().record]
    current["cupy"] = capturing.value = 7
    print(repr(trace(lambda: print({refusal(call) for call in calls}))))
    print(state("capture_spoiled").value, state("captured_count").value)
    """
    assert output_of(LIBRARIES + WORK + code, **fake) == "{True}\n''\n0 0\n"


def test_a_capture_is_seen_after_a_wait_or_a_pause_and_at_once_with_shared_memory(fake):
    code = """
    import time
    import_libraries()
    capturing.value, nothing = 7, lambda: None
    cases = [(own.get, own), (lambda: time.sleep(1e-4), own), (nothing, theirs)]
    def is_seen(between, x):
        current["cupy"] = 0
        kernel(own, None)
        between()
        current["cupy"] = 7
        return refusal(lambda: kernel(x, None))
    print({is_seen(*case) for case in 100 * cases})
    """
    assert output_of(LIBRARIES + code, **fake) == "{True}\n"


@pytest.mark.parametrize(
    "setup",
    [
        "stream = gk.Stream(); handle = stream.handle",
        "other = gk.Stream(); handle = other.handle; stream = gk.Stream.wrap(handle)",
    ],
    ids=["ours", "wrapped"],
)
def test_work_is_refused_on_a_stream_that_is_captured(fake, setup):
    code = f"""
    {setup}
    calls, visited = work_on(own) + [stream.synchronize, lambda: stream.done], gk.empty(1000)
    kernel(visited, None, stream=stream)
    address, capturing.value = visited.ptr, handle
    with stream:
        print({{refusal(call) for call in calls}})
    del visited
    print(state("capture_spoiled").value, state("captured_count").value)
    capturing.value = None
    gk.synchronize()
    print(address in [gk.empty(1000).ptr for _ in range(2)])
    """
    assert output_of(LIBRARIES + WORK + code, **fake) == "{True}\n0 0\nTrue\n"


def test_an_unknown_capture_is_left_alone_and_frees_nothing_early(fake):
    code = """
    given, exported = Foreign(own), gk.empty(1000)
    alive = weakref.ref(given)
    exported.__dlpack__()
    kernel(given, None)
    state("busy").value, capturing.value = 1, 7
    del given
    gk.empty(10_000), gk.pinned_empty(1), gk.Stream().done
    del exported
    gk.asarray(Foreign(own))
    print(alive() is None, state("capture_spoiled").value)
    state("busy").value = 0
    """
    assert output_of(LIBRARIES + code, **fake) == "False 0\n"


@pytest.mark.parametrize("pool", ["0", "1"])
def test_memory_outlives_a_capture_that_keeps_us_from_waiting(fake, pool):
    code = """
    x = gk.empty(1000)
    if pooled:
        x.__dlpack__()
    address, device, capturing.value = x.ptr, x.device, 7
    free = device.memory_info().free
    del x
    kept = device.memory_info().free == free
    print(kept, gk.empty(1000).ptr != address)
    capturing.value = None
    device.trim_memory()
    print(device.memory_info().free >= free + 8000)
    """
    setting = f"    pooled = {pool}\n"
    assert output_of(LIBRARIES + setting + code, **fake, GPUKERN_POOL=pool) == "True True\nTrue\n"


def test_allocating_beside_a_librarys_capture_leaves_it_alone(fake):
    code = """
    import_libraries()
    x = gk.empty(1000)
    x.__dlpack__()
    address = x.ptr
    current["torch"] = capturing.value = 7
    del x
    print(gk.empty(1000).ptr != address, state("capture_spoiled").value)
    """
    assert output_of(LIBRARIES + code, **fake) == "True 0\n"
