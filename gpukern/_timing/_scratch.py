"""Launching a kernel without changing anything that the user can see."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpukern._arguments import HostArgument, Pointer
from gpukern._array import asarray, share_array
from gpukern._compile import CType, is_const, pointees
from gpukern._core import DeviceArray, Kernel, empty
from gpukern._nested import map_values

_ALIGNMENT = 256  # of an allocation; a copy keeps its original's, on which speed depends


def _can_write(ctype: CType) -> bool:
    """Whether a value of this type may lead to memory that is not const."""
    return any(
        target.name != "function" and (not is_const(target) or _can_write(target))
        for target in pointees(ctype)
    )


def _refuse(kernel: Kernel, what: str) -> TypeError:
    return TypeError(
        f"cannot tune {kernel.name}: {what}, and the memory there cannot be copied. Pass it as an "
        "array, or compare blocks with gk.benchmark() on data that you can spare"
    )


def _refuse_hidden_pointers(kernel: Kernel, arguments: Sequence[Any]) -> None:
    for (name, ctype), value in zip(kernel._traits.info.declared or (), arguments, strict=False):
        in_memory = value is not None and any(map(_can_write, pointees(ctype)))
        if in_memory or (isinstance(value, np.generic | np.ndarray) and _can_write(ctype)):
            raise _refuse(kernel, f"argument '{name}' holds pointers that are not to const")
    for variable in kernel._traits.variables():
        if variable.ctype and _can_write(variable.ctype):
            raise _refuse(
                kernel, f"variable '{variable.name}' holds pointers that are not to const"
            )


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
    return array.reshape(-1).view(np.uint8)


class Scratch:
    """Copies of a launch's arrays, which overlap as the originals do, on the current device.

    The module's variables cannot be replaced, so they are saved. `reset` makes all as it was.
    """

    def __init__(self, kernel: Kernel, arguments: Sequence[Any]) -> None:
        _refuse_hidden_pointers(kernel, arguments)
        variables = kernel._traits.writable_memory()
        self._restores = [(variable, variable.copy()) for variable in variables]
        arrays: list[DeviceArray] = []

        def as_array(value: Any) -> Any:
            if isinstance(value, Pointer):
                raise _refuse(kernel, "a gk.Pointer has no size")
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
                copies[id(array)] = own.view(array.dtype).reshape(array.shape)
        self.arguments = map_values(lambda value: copies.get(id(value), value), originals)

    def reset(self) -> None:
        for target, source in self._restores:
            target[...] = source
