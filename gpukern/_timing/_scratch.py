"""Launching a kernel without changing anything that the user can see."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpukern._arguments import HostArgument, Pointer
from gpukern._array import asarray, restrided, share_array
from gpukern._core import DeviceArray, Kernel, empty
from gpukern._nested import map_values
from gpukern._timing._addresses import refusal, refuse_hidden_pointers

_ALIGNMENT = 256  # of an allocation; a copy keeps its original's, on which speed depends


def _overlapping(arrays: Sequence[DeviceArray]) -> Iterator[list[DeviceArray]]:
    """Groups of contiguous arrays that share memory, each in order of address."""
    group: list[DeviceArray] = []
    end = 0
    for array in sorted(arrays, key=lambda array: array._address):
        if group and array._address >= end:
            yield group
            group = []
        group.append(array)
        end = max(end, array._address + array.nbytes)
    if group:
        yield group


def _bytes_of(array: DeviceArray) -> DeviceArray:
    return restrided(array, [array.nbytes], [1], dtype=np.uint8)


class Scratch:
    """Copies of a launch's arrays, which overlap as the originals do, on the current device.

    The module's variables cannot be replaced, so they are saved. `reset` makes all as it was.
    """

    def __init__(self, kernel: Kernel, arguments: Sequence[Any]) -> None:
        refuse_hidden_pointers(kernel, arguments)
        variables = kernel._traits.writable_memory()
        self._restores = [(variable, variable.copy()) for variable in variables]
        arrays: list[DeviceArray] = []

        def as_array(value: Any) -> Any:
            if isinstance(value, Pointer):
                raise refusal(kernel, "a gk.Pointer has no size")
            array = asarray(value._host) if isinstance(value, HostArgument) else share_array(value)
            if array is None:
                return value
            if array.size and not any(0 <= array._address - x._address < x.size for x in variables):
                arrays.append(array)
            return array

        originals = map_values(as_array, tuple(arguments))
        copies = {}
        for group in _overlapping(arrays):
            base = group[0]._address // _ALIGNMENT * _ALIGNMENT
            memory = empty(max(x._address + x.nbytes for x in group) - base, np.uint8)
            for array in group:
                own = memory[array._address - base :][: array.nbytes]
                self._restores.append((own, _bytes_of(array)))
                copies[id(array)] = restrided(own, array.shape, array.strides, dtype=array.dtype)
        self.arguments = map_values(lambda value: copies.get(id(value), value), originals)

    def reset(self) -> None:
        for target, source in self._restores:
            target[...] = source
