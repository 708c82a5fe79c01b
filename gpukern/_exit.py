"""Waiting for the GPUs when the process ends, so that no output and no fault is lost."""

import atexit
import sys
from collections.abc import Iterable

from gpukern import _core
from gpukern._core import Device
from gpukern._errors import KernelFault

_watched: list[Device] = []


def watch(gpus: Iterable[Device]) -> None:
    _watched.extend(gpus)
    # A forked worker of multiprocessing ends with os._exit, after only these finalizers.
    if "multiprocessing.util" in sys.modules:
        import multiprocessing.util

        if multiprocessing.parent_process() is not None:
            multiprocessing.util.Finalize(None, _finish, exitpriority=0)


@atexit.register
def _finish() -> None:
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    _core.wait_after_launches()  # Other exit handlers and destructors may yet launch.
    for gpu in _watched:
        try:
            _core.finish_device(gpu)
        except KernelFault as fault:
            print(f"gpukern.KernelFault, found at exit: {fault}", file=sys.stderr, flush=True)
