"""Making each allocation of a piece of work fail in turn. Each sweep needs a process of its own."""

import contextlib
import contextvars
import ctypes
import gc
import itertools
from pathlib import Path

import gpukern as gk
from gpukern import _core


class Countdown:
    """Fails through a C variable: that of failing_malloc.c, or that of the fake driver."""

    def __init__(self, library, name):
        self.variable = ctypes.c_long.in_dll(ctypes.CDLL(library), name)

    def run(self, work, survivors):
        self.variable.value = survivors
        try:
            return work()
        finally:
            self.reached, self.variable.value = self.variable.value < 0, -1


def c_allocations():
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if line.endswith(_core.__file__)]
    for name, address in [("failing_from", spans[0][0]), ("failing_to", spans[-1][1])]:
        ctypes.c_size_t.in_dll(ctypes.CDLL(None), name).value = int(address, 16)
    return Countdown(None, "failing_countdown")


def driver_calls():
    return Countdown("libcuda.so.1", "fake_countdown")


class PythonAllocations:
    """CPython's hook does not say whether it was reached, so a run of successes ends the sweep."""

    def __init__(self):
        import _testcapi

        self.hooks, self.successes = _testcapi, 0

    def run(self, work, survivors):
        self.successes = self.successes if survivors else 0
        successes, self.successes, self.reached = self.successes, 0, True
        self.hooks.set_nomemory(survivors, survivors + 1)
        try:
            result = work()
        finally:
            self.hooks.remove_mem_hooks()
        self.successes, self.reached = successes + 1, successes < 20
        return result


def sweep(source, work, errors, check=lambda result: None, step=1):
    """Each failure must be one of `errors` or do no harm. Returns how many were raised."""
    check(work())
    raised = 0
    for survivors in itertools.count(0, step):
        gk.current_device().trim_memory()
        try:
            # Leaving a `with` allocates too. If that fails, the block stays open in this copy.
            result = contextvars.copy_context().run(source.run, work, survivors)
        except errors:
            raised += 1
        else:
            check(result)
        if not source.reached:
            break
    check(work())
    return raised


def settle():
    gc.collect()
    with contextlib.suppress(gk.Error):
        gk.current_device().trim_memory()
