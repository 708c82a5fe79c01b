"""Shared fixtures. Those for devices are short names for what gpukern's pytest plugin gives."""

import os
from pathlib import Path

import pytest
from support import build_driver

import gpukern as gk

HERE = Path(__file__).parent


def pytest_configure(config):
    # Keep the tests' many kernels out of the user's cache.
    default = config.rootpath / ".pytest_cache" / "kernels"
    os.environ.setdefault("GPUKERN_CACHE_DIR", str(default))
    # Idle BLAS threads spin, in each of the many processes that the tests start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    if "gpu" in metafunc.fixturenames:
        metafunc.definition.add_marker("gpu")  # which the plugin's own hook reads


def pytest_itemcollected(item):
    if "gpu" in item.fixturenames:
        item.add_marker("gpu")  # for `-m gpu`


@pytest.fixture
def device(gpukern_device):
    """Each device in turn, made current."""
    return gpukern_device


@pytest.fixture
def gpu(gpukern_device):
    """Each GPU in turn, for what only real hardware can show. It implies the marker."""
    return gpukern_device


@pytest.fixture
def cpu():
    with gk.Device("cpu") as device:
        yield device


@pytest.fixture(scope="session")
def fake(tmp_path_factory):
    """The environment in which a process gets fake_driver.c for its CUDA driver."""
    return build_driver("fake_driver.c", tmp_path_factory.mktemp("driver"))
