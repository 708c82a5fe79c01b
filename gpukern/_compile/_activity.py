"""What the compiler tells open profiles. The devices' own work reaches them through C."""

import weakref
from typing import Protocol

from gpukern._core import Kernel


class Listener(Protocol):
    def add_kernel(self, kernel: Kernel) -> None: ...
    def add_compile(self, name: str, seconds: float) -> None: ...


listeners: list[Listener] = []
_kernels: weakref.WeakValueDictionary[int, Kernel] = weakref.WeakValueDictionary()


def listen(listener: Listener) -> None:
    """Tell the listener of every kernel there is, and from now on of new ones and of compiles."""
    listeners.append(listener)
    for reference in _kernels.valuerefs():
        if kernel := reference():
            listener.add_kernel(kernel)


def report_kernel(kernel: Kernel) -> None:
    _kernels[id(kernel)] = kernel
    for listener in listeners.copy():
        listener.add_kernel(kernel)


def report_compile(name: str, seconds: float) -> None:
    for listener in listeners.copy():
        listener.add_compile(name, seconds)
