import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import output_of, run_python

import gpukern as gk

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "GPUKERN_DEVICE": ""}


def test_devices_describe_themselves(device):
    assert gk.Device(str(device)) is device is gk.current_device()
    assert device.name in repr(device)
    assert device.kind == str(device).partition(":")[0]
    assert device.compute_capability >= (5, 0)
    assert device.attributes["warp_size"] == 32
    assert device.attributes["multiprocessor_count"] >= 1
    free, total = device.memory_info()
    assert 0 < free <= total


def test_with_blocks_nest_and_belong_to_their_thread(device):
    with ThreadPoolExecutor(1) as pool:
        default = pool.submit(gk.current_device).result()
        with gk.Device("cpu") as cpu:
            assert gk.empty(1).device is cpu
            with gk.Stream(device):
                assert gk.empty(1).device is device
            assert gk.current_device() is cpu
            assert pool.submit(gk.current_device).result() is default
    assert gk.current_device() is device


@pytest.mark.parametrize(
    ("name", "error"), [("cuda:99", gk.DeviceError), ("gpu", ValueError), (0, TypeError)]
)
def test_unknown_devices(name, error):
    with pytest.raises(error, match="cuda"):
        gk.Device(name)


def test_the_default_is_the_first_device_or_the_chosen_one():
    code = """
    import warnings; warnings.simplefilter("ignore")
    print(gk.current_device()); gk.set_device("cpu"); print(gk.current_device())
    """
    assert output_of(code, GPUKERN_DEVICE="").split() == [str(gk.devices()[0]), "cpu"]
    assert output_of("print(gk.current_device())", "cpu") == "cpu\n"
    assert "GPUKERN_DEVICE=cuda:99" in run_python("gk.empty(1)", "cuda:99").stderr


def test_falling_back_to_the_cpu_is_announced_once():
    result = run_python("print(gk.asarray([1]).device, gk.empty(1).device)", **NO_GPU)
    assert result.stdout == "cpu cpu\n"
    assert result.stderr.count("NoGPUWarning") == 1
    assert ".py:" not in result.stderr, "it names the user's line, and none of ours"


def test_import_touches_neither_driver_nor_compiler():
    code = """
    import sys
    maps = open("/proc/self/maps").read()
    slow = {"cuda.pathfinder", "elftools", "html", "json", "gpukern._compile._linking"}
    slow |= {"gpukern._array._numpy._viewing"}
    print("libcuda" in maps, "nvrtc" in maps, slow & set(sys.modules))
    """
    assert output_of(code) == "False False set()\n"


def test_a_forked_child_is_told_to_spawn(gpu):
    code = """
    import os, sys, warnings
    warnings.simplefilter("ignore")
    x, kernel = gk.ones(3), gk.Module("__global__ void k() {}")["k"]
    if os.fork() == 0:
        try:
            x.get()
        except gk.DeviceError as error:
            print(error)
        sys.exit()
    print(os.wait()[1], gk.sum(x))
    """
    child, parent = output_of(code, gpu).splitlines()
    assert "spawn" in child
    assert parent == "0 3.0"


def test_a_gpu_cannot_sanitize(gpu):
    with pytest.raises(gk.DeviceError, match="compute-sanitizer"), gk.sanitize():
        pass
    x = gk.ones(3)
    with gk.Device("cpu"), gk.sanitize(), pytest.raises(gk.DeviceError, match="cannot check"):
        gk.sum(x)


def test_errors_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(gk.CompileError("why")))
    assert (type(error), str(error)) == (gk.CompileError, "why")


def test_every_public_name_is_listed_and_documented():
    unlisted = {name for name in vars(gk) if name[0] != "_"} - set(gk.__all__)
    assert unlisted <= {"load_ipython_extension", "pycuda", "kernels"}
    assert [name for name in gk.__all__ if not getattr(gk, name).__doc__] == []


def test_a_device_equals_its_full_name(device):
    assert device == str(device)
    assert {str(device): 1}[device] == 1
    assert device != "cuda"
    assert device != 0
