"""Running the compiler in another thread, so that the caller stays free to notice Ctrl-C.

concurrent.futures would refuse the work once the main thread has ended. The threads are daemons:
csrc/python/kernel/compile.c makes exit wait for NVRTC, unless Ctrl-C is what ends the process.
"""

import contextlib
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

T = TypeVar("T")


def fork_safe_lock() -> AbstractContextManager[object]:
    """A lock that a fork waits for, so that no child finds it held by a thread that it lacks."""
    lock = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


def _wait_for_all() -> None:
    """A child that was forked during a compile would find NVRTC's own locks held for ever."""
    # Those that are running may start more.
    while threads := [x for x in threading.enumerate() if x.name == _NAME and x.is_alive()]:
        for thread in threads:
            thread.join()


_NAME = "gpukern compiler"
os.register_at_fork(before=_wait_for_all)  # These run last to first, so it has the lock by then.
_starting = fork_safe_lock()


def start(call: Callable[[], T]) -> Callable[[], T]:
    """Returns a function that waits for the call, and returns or raises what it did."""
    results: list[T] = []
    failures: list[BaseException] = []
    finished = threading.Event()

    def work() -> None:
        try:
            results.append(call())
        except BaseException as failure:
            failures.append(failure)
        finished.set()

    def wait() -> T:
        while not finished.wait(0.1):  # The signal may have gone to another thread.
            pass
        if failures:
            raise failures.pop()
        return results[0]

    if sys.is_finalizing():  # A new thread would never run.
        return call
    # A fork holds the lock while it waits for our threads, so they must not need it.
    is_nested = threading.current_thread().name == _NAME
    try:
        with contextlib.nullcontext() if is_nested else _starting:
            threading.Thread(target=work, name=_NAME, daemon=True).start()
    except RuntimeError:  # The interpreter is shutting down, or has no thread to spare.
        return call
    return wait


_under_way: weakref.WeakValueDictionary[Hashable, Callable[[], Any]] = weakref.WeakValueDictionary()


def shared(key: Hashable, call: Callable[[], T]) -> Callable[[], T]:
    """The call, made only once for all who ask with this key while it is under way.

    NVRTC cannot be stopped. So a retry after Ctrl-C waits for the compile that was left behind,
    where it would otherwise compete with it for the processor.
    """
    lock, remembering = threading.Lock(), functools.cache(call)

    def once() -> T:
        with lock:
            return remembering()

    return _under_way.setdefault(key, once)
