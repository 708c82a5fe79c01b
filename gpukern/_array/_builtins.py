"""Our own kernels, compiled on first use from the files in `kernels`."""

import functools

from gpukern._array import _reductions
from gpukern._array._plans import (
    DType,
    Plan,
    computed_type,
    elementwise_builder,
    instance,
    stored_type,
)
from gpukern._compile import KERNELS, Program, Unit, expand, read_source
from gpukern._core import Device, Kernel


@functools.cache
def own_program(file: str, *options: str) -> Program:
    path = KERNELS / file
    return Program(
        Unit(expand(read_source(path), None), str(path), options, ours=True, minimal=True)
    )


def plan_builtin(operation: str, wanted: DType | None, *dtypes: DType | None) -> Plan:
    """For a copy, a reduction or a scan."""
    if operation != "copy":
        return _reductions.plan(own_program("array/reductions.cu"), operation, wanted, dtypes)
    types = list(map(stored_type, dtypes))
    return Plan(
        elementwise_builder(own_program("array/copy.cu"), "gk.copy", "gk::Copy", types, [0])
    )


@functools.cache
def own_kernel(device: Device, file: str, expression: str, name: str) -> Kernel:
    """One whose arguments are checked. `name` is for messages and profiles."""
    return own_program(file).load(expression, device, name, typed=True)


@functools.cache
def typed_kernel(device: Device, file: str, name: str, dtype: DType) -> Kernel:
    """A kernel template of one type."""
    return own_kernel(device, file, f"{name}<{stored_type(dtype)}>", f"gk.{name}")


@functools.cache
def sequence_kernel(device: Device, dtype: DType, value: DType, floor: bool) -> Kernel:
    """Fills an array of `dtype` with evenly spaced numbers that are computed as `value`."""
    expression = instance("sequence", stored_type(dtype), computed_type(value), floor)
    program = own_program("array/sequence.cu", "--fmad=false")
    return program.load(expression, device, "gk.sequence", typed=True)
