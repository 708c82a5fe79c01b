"""A kernel of the corpus with its arguments, and how it is run."""

import contextlib
import ctypes
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from conformance.answers import Answer
from conformance.tolerances import KERNELS
from support import without_unused_cubin

import gpukern as gk

FOLDER = Path(__file__).parent


class Result(NamedTuple):
    """An argument that starts as zeros, and is compared afterwards."""

    dtype: str
    size: int
    is_exact: bool = True


class Launch:
    """The answers are the Result arguments or, if there are none, the lines printed."""

    def __init__(self, name, *arguments, variables=None, grid=2, block=128, **configuration):
        self.name, self.arguments, self.variables = name, arguments, variables or {}
        self.configuration = {"grid": grid, "block": block, **configuration}

    def results(self, module):
        """Launch the kernel, and return an array for the position of each Result."""
        for name, values in self.variables.items():
            module.variable(name).set(values)
        arguments = [_on_device(argument) for argument in self.arguments]
        module[self.name](*arguments, **self.configuration)
        gk.synchronize()
        return {
            i: x.get() for i, x in enumerate(arguments) if isinstance(self.arguments[i], Result)
        }

    def answers(self, module):
        if not any(isinstance(argument, Result) for argument in self.arguments):
            with _printed_lines() as lines:
                self.results(module)
            # Threads print in any order.
            return {self.name: Answer.of_array(np.frombuffer(b"".join(sorted(lines)), np.uint8))}
        return {
            f"{self.name}, argument {i}": Answer.of_array(
                array, None if self.arguments[i].is_exact else KERNELS[array.dtype.name]
            )
            for i, array in self.results(module).items()
        }


def _on_device(argument):
    if isinstance(argument, Result):
        return gk.zeros(argument.size, argument.dtype)
    return gk.asarray(argument) if isinstance(argument, np.ndarray) else argument


@contextlib.contextmanager
def _printed_lines():
    """Collects what C code writes to standard output."""
    flush, lines, original = ctypes.CDLL(None).fflush, [], os.dup(1)
    with tempfile.TemporaryFile() as file:
        flush(None)
        os.dup2(file.fileno(), 1)
        try:
            yield lines
        finally:
            flush(None)
            os.dup2(original, 1)
            os.close(original)
        file.seek(0)
        lines.extend(file)


def run(file, options, launches):
    """The answers of the current device."""
    module = gk.Module.load(FOLDER / file, options=[*options, *without_unused_cubin()])
    return {name: answer for x in launches for name, answer in x.answers(module).items()}
