import os

import pytest

import gpukern as gk

DEVICES = gk.devices()
GPUS = [device for device in DEVICES if device.kind == "cuda"]


def pytest_configure(config):
    # Keep the tests' many kernels out of the user's cache.
    default = config.rootpath / ".pytest_cache" / "kernels"
    os.environ.setdefault("GPUKERN_CACHE_DIR", str(default))


@pytest.fixture(params=DEVICES, ids=str)
def device(request):
    """Each device in turn, made current."""
    with request.param:
        yield request.param
        gk.synchronize()


@pytest.fixture(params=GPUS or [None], ids=lambda gpu: str(gpu or "cuda"))
def gpu(request):
    """Each GPU in turn, for what only real hardware can show."""
    if request.param is None:
        pytest.skip("needs a GPU")
    with request.param:
        yield request.param
        gk.synchronize()


@pytest.fixture
def cpu():
    with gk.Device("cpu") as device:
        yield device
