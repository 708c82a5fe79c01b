import weakref

import numpy as np
import pytest
from support import DTYPES, assert_same, random_array

import gpukern as gk

DOUBLE = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Interface:
    def __init__(self, owner, **changes):
        self.owner = owner
        self.__cuda_array_interface__ = {**owner.__cuda_array_interface__, **changes}


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_arrays_land_on_the_cpu_device(cpu, dtype):
    host = random_array((4, 6), dtype)[::-1, 1::2]
    x = gk.from_dlpack(host)
    assert (x.device, x.ptr, x.strides) == (cpu, host.ctypes.data, host.strides)
    assert_same(x, host)


@pytest.mark.parametrize("wrap", [lambda array: array, Legacy])
def test_shared_memory_is_written_in_place_and_kept_alive(cpu, wrap):
    host = np.ones(4, np.float32)
    x, alive = gk.from_dlpack(wrap(host))[1:], weakref.ref(host)
    gk.Module(DOUBLE)["twice"](x, size=3)
    assert host.tolist() == [1, 2, 2, 2]
    del host
    assert alive() is not None
    del x
    assert alive() is None


def test_read_only_stays_read_only(cpu):
    x = gk.from_dlpack(np.broadcast_to(np.float32(1), 1))
    with pytest.raises(ValueError, match="read-only"):
        gk.Module(DOUBLE)["twice"](x, size=1)


def test_host_tensors_are_not_device_arrays(device):
    with pytest.raises(TypeError, match="device array"):
        gk.Module(DOUBLE)["twice"](Legacy(np.ones(1, np.float32)), size=1)
    with pytest.raises(TypeError, match="DLPack"):
        gk.from_dlpack([1.0])


def test_cupy_arrays_are_arguments(gpu):
    cupy = pytest.importorskip("cupy")
    kernel = gk.Module(DOUBLE)["twice"]
    with cupy.cuda.Device(gk.devices().index(gpu)), cupy.cuda.Stream(non_blocking=True):
        x = cupy.ones(4, cupy.float32)
        kernel(x, size=4)
        kernel(Interface(x), size=4)
        assert gk.sum(x) == gk.sum(Interface(x[::-1])) == 16
        assert gk.asarray(x).ptr == x.data.ptr
        with pytest.raises(ValueError, match="strided"):
            kernel(x[::2], size=2)
        with pytest.raises(ValueError, match="read-only"):
            kernel(Interface(x, data=(x.data.ptr, True)), size=4)
        with pytest.raises(ValueError, match="on no GPU"):
            kernel(Interface(x, data=(np.ones(4).ctypes.data, False)), size=4)
