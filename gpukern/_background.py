"""Running a call in another thread, so that the caller stays free to notice Ctrl-C.

concurrent.futures would refuse the work once the main thread has ended.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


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
        finished.wait()
        if failures:
            raise failures.pop()
        return results[0]

    try:
        threading.Thread(target=work, daemon=False).start()  # Exit must not tear NVRTC down.
    except RuntimeError:  # The interpreter is shutting down, or has no thread to spare.
        return call
    return wait
