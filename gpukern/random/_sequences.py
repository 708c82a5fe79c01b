"""Handing out a key's sequences of random bits, and filling arrays from them."""

import contextvars
import functools
import threading
from typing import Any, Literal

import numpy as np

from gpukern import _core
from gpukern._array import own_kernel, stored_type, zeros
from gpukern._core import Device, DeviceArray, Kernel

Distribution = Literal["Uniform", "Normal", "Integers"]  # in kernels/array/random.cu


def _run_length(dtype: np.dtype[Any]) -> int:
    """How many elements share a sequence. Its first 128 bits usually serve them all."""
    return 2 if dtype.itemsize == 8 else 4


@functools.cache
def _kernel(device: Device, name: str, distribution: Distribution, dtype: np.dtype[Any]) -> Kernel:
    element = stored_type(dtype)
    expression = f"gk::{name}<gk::{distribution}<{element}>, {element}, {_run_length(dtype)}>"
    return own_kernel(device, "array/random.cu", expression, "gk.random")


def _new_counter(device: Device) -> DeviceArray:
    counter = zeros(1, np.uint64, device=device)
    device.synchronize()  # The graph may be launched on any stream.
    return counter


class Sequences:
    def __init__(self, key: int, used: int = 0) -> None:
        self.key, self.used = key, used
        self.lock = threading.Lock()

    def _take(self, count: int) -> int:
        with self.lock:
            first, self.used = self.used, (self.used + count) % 2**64
        return first

    def fill(self, out: DeviceArray, distribution: Distribution, first: Any, second: Any) -> None:
        """`out` is contiguous. Each parameter is a scalar of its dtype, or an array that
        broadcasts to it."""
        if not (size := out.size):
            return
        name, parameters = "fill_randomly", [first, second]
        if isinstance(first, DeviceArray) or isinstance(second, DeviceArray):
            seconds = _core.empty(out.shape, out.dtype, device=out.device)
            out[...], seconds[...] = first, second
            name, parameters = "fill_each_randomly", [seconds]
        kernel = _kernel(out.device, name, distribution, out.dtype)
        # A graph repeats its scalars, so it counts its launches to draw new numbers in each. The
        # counter is made in a context of its own, where the graph does not capture its zeroing.
        launches = None
        if _core.is_capturing():
            launches = contextvars.Context().run(_new_counter, out.device)
        runs = -(-size // _run_length(out.dtype))
        where = self.key, self._take(runs), launches
        kernel(out, size, *parameters, *where, size=runs, grid_stride=True)
        if launches is not None:
            launches += 1
