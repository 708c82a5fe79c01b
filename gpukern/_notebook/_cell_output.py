"""What kernels print, shown in the notebook cell that launched them.

Both devices print to the process's standard output. ipykernel forwards that from a thread which
nothing waits for, so text can arrive out of order, in a later cell, or not at all.
"""

import codecs
import contextlib
import os
import select
import sys
import threading
from typing import Any, TextIO

STDOUT = 1


class _InOrder:
    """A sys.stdout that lets earlier output of kernels go first."""

    def __init__(self, stream: TextIO, output: "CellOutput") -> None:
        self.stream, self._output = stream, output

    def write(self, text: str) -> int:
        self._output.forward()
        return self.stream.write(text)

    def flush(self) -> None:
        self._output.forward()
        self.stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class CellOutput:
    """From start() to stop(), the process's standard output goes to sys.stdout."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._lock, self._process = threading.RLock(), os.getpid()
        self._original: int | None = None
        # Without a reader, a kernel that prints more than the pipe holds would never end.
        threading.Thread(target=self._watch, name="gpukern printf", daemon=True).start()

    def _watch(self) -> None:
        pipe = select.poll()
        pipe.register(self._reader, select.POLLIN)
        while pipe.poll():
            # The cell may have made sys.stdout a file, and closed it.
            with contextlib.suppress(OSError, ValueError):
                self.forward()

    def forward(self) -> None:
        if os.getpid() != self._process:  # A forked child leaves the pipe to its parent.
            return
        with self._lock, contextlib.suppress(BlockingIOError):
            text = self._decoder.decode(os.read(self._reader, 2**20))  # all that a pipe can hold
            (sys.stdout.stream if isinstance(sys.stdout, _InOrder) else sys.stdout).write(text)

    def start(self) -> None:
        if self._original is None:
            self._original = os.dup(STDOUT)
            os.dup2(self._writer, STDOUT)
            sys.stdout = _InOrder(sys.stdout, self)

    def stop(self) -> None:
        if self._original is not None:
            os.dup2(self._original, STDOUT)
            os.close(self._original)
            self._original = None
        self.forward()
        if isinstance(sys.stdout, _InOrder):
            sys.stdout = sys.stdout.stream
