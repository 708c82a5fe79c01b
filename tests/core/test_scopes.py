"""A `with` is for its own thread, even where a new thread inherits the context."""

import contextvars
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same

import gpukern as gk


def in_inheriting_thread(call):
    """As threading.Thread does in Python 3.14t, or with -X thread_inherit_context=1."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, call).result()


def test_a_new_thread_is_not_captured(device):
    x = gk.ones(4)

    def clear():
        x.fill(0)
        return x.get()

    with gk.Graph() as graph:
        assert not in_inheriting_thread(clear).any()
    x.fill(1)
    graph.launch()
    assert_same(x, np.ones(4))


def test_a_new_thread_has_its_own_stream(device):
    def look():
        before = device._uses_default_stream
        with gk.Stream(device):
            inside = device._uses_default_stream
        with pytest.raises(RuntimeError, match="innermost"):
            stream.__exit__(None, None, None)
        return before, inside, device._uses_default_stream

    with gk.Stream() as stream:
        assert in_inheriting_thread(look) == (True, False, True)
        assert not contextvars.copy_context().run(lambda: device._uses_default_stream)


def test_a_new_thread_is_not_sanitized(cpu):
    source = "__global__ void race(int *x) { *x = threadIdx.x; }"
    race, x = gk.Module(source)["race"], gk.full(1, -1, np.int32)
    with gk.sanitize():
        in_inheriting_thread(lambda: race(x, grid=1, block=2))
        assert x.item() in (0, 1)
        with pytest.raises(gk.KernelFault):
            race(x, grid=1, block=2)
