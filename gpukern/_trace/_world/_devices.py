"""Telling that a function is meant for the device, when it was refused before it got that far."""

import functools
import types
from typing import Any

from gpukern._trace._world._catalogue import is_for_device, module_of


def _is_of_device(value: Any) -> bool:
    if type(value) is types.ModuleType:
        return is_for_device(value.__name__)
    is_routine = type(value) in (types.FunctionType, types.BuiltinFunctionType)
    return is_for_device(module_of(value if is_routine else type(value)))


def mentions_device(function: Any) -> bool:
    """Whether its own code names a kernel, a device array or a module for the device."""
    while type(function) in (functools.partial, types.MethodType):
        function = function.func if type(function) is functools.partial else function.__func__
    if type(function) is not types.FunctionType:
        return False
    values = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # It is empty.
            continue
    return any(map(_is_of_device, values))
