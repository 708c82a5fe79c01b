"""Arrays that must not be written, and consumers with needs of their own.

The libraries are stand-ins; tests/test_libraries.py has the real ones.
"""

import sys
import threading
import types

import numpy as np
import pytest
from support import assert_same

import gpukern as gk

SOURCE = """
extern "C" __global__ void clear(double *x) { *x = 0; }
__global__ void first(double *out, const double *x) { *out = *x; }
"""


def from_module(name, expression):
    """A function of `x` that seems to be in that module."""
    return eval(f"lambda x: {expression}", {"__name__": name})


give_to_jax = from_module("jax._src.dlpack", "x.__dlpack__()")


@pytest.fixture
def jax_array(monkeypatch, device):
    class Array:
        base = gk.ones(4)

        def __dlpack__(self, **options):
            return self.base.__dlpack__()

        def __dlpack_device__(self):
            return self.base.__dlpack_device__()

    monkeypatch.setitem(sys.modules, "jax", types.SimpleNamespace(Array=Array))
    return Array()


def test_an_array_of_jax_is_read_only(jax_array, tmp_path):
    x, out, module = gk.from_dlpack(jax_array), gk.zeros(1), gk.Module(SOURCE)
    for write in (module["clear"], lambda x: x[1:].fill(0), lambda x: gk.negative(x, out=x)):
        with pytest.raises(ValueError, match="read-only"):
            write(x)
    (tmp_path / "module.ptx").write_text(module.ptx)
    with pytest.raises(ValueError, match="do not say what is const"):
        gk.Module.load(tmp_path / "module.ptx")["clear"](x, grid=1, block=1)
    module["first"](out, x)
    assert out.item() == 1
    assert_same(jax_array.base, np.ones(4))


def test_a_broadcast_import_is_read_only(cpu):
    x = gk.from_dlpack(np.lib.stride_tricks.as_strided(np.ones(1), (4,), (0,)))
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert gk.sum(x) == 4


def test_what_jax_shares_is_not_written_until_it_is_given_back(device):
    x, clear = gk.ones((2, 4)), gk.Module(SOURCE)["clear"]
    with gk.Graph() as graph:
        x.fill(0)
    taken = [give_to_jax(x[1])]
    x[0].fill(2)
    for write in (lambda: clear(x), lambda: x[1, 2:].fill(0), graph.launch):
        with pytest.raises(ValueError, match="while JAX shares it"):
            write()
    assert gk.sum(x) == 12
    threading.Timer(0.01, taken.clear).start()  # JAX does so from its own thread.
    x += 1
    assert gk.sum(x) == 20


def test_jax_gets_a_copy_of_a_read_only_array(device):
    x = gk.ones(4)
    taken = give_to_jax(x._readonly_view())
    x.fill(0)
    producer = types.new_class("Producer")
    producer.__dlpack__ = lambda self, **options: taken
    producer.__dlpack_device__ = lambda self: x.__dlpack_device__()
    assert_same(gk.from_dlpack(producer()), np.ones(4))


def test_pytorch_is_refused_a_negative_stride(device):
    with pytest.raises(BufferError, match="negative strides"):
        from_module("torch.utils.dlpack", "x.__dlpack__()")(gk.ones(4)[::-1])


def test_an_array_that_a_graph_has_yet_to_compute_is_not_exported(device):
    class Forwarder:
        def __dlpack__(self, **options):
            return y.__dlpack__(**options)

        def __dlpack_device__(self):
            return y.__dlpack_device__()

    with gk.Graph() as graph:
        y = gk.zeros(4)
        with pytest.raises(RuntimeError, match="another library's work"):
            y.__dlpack__()
        gk.from_dlpack(Forwarder()).fill(3)
    graph.launch()
    assert_same(y, np.full(4, 3.0))
