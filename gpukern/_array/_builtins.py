"""Our own kernels, compiled on first use from the files in `kernels`."""

import functools

from gpukern._array import _reductions
from gpukern._array._plans import (
    DType,
    Plan,
    computed_type,
    elementwise_builder,
    instance,
    load_instance,
    stored_type,
)
from gpukern._compile._compiler import Unit
from gpukern._compile._includes import read_source
from gpukern._compile._program import Program
from gpukern._compile._template import expand
from gpukern._core import Device, Kernel
from gpukern._libraries import KERNELS, compiler


@functools.cache
def own_program(file: str, *options: str) -> Program:
    path = KERNELS / file
    if compiler().version >= (12, 4):
        options += ("-minimal",)  # The same code, a fifth sooner: no textures or device runtime.
    return Program(Unit(expand(read_source(path), None), str(path), options))


def plan_builtin(operation: str, wanted: DType | None, *dtypes: DType | None) -> Plan:
    """For a copy, a reduction or a scan."""
    if operation != "copy":
        return _reductions.plan(own_program("array/reductions.cu"), operation, wanted, dtypes)
    types = list(map(stored_type, dtypes))
    return Plan(elementwise_builder(own_program("array/copy.cu"), "gk.copy", "gk::Copy", types, 1))


@functools.cache
def typed_kernel(device: Device, file: str, name: str, dtype: DType) -> Kernel:
    """A kernel template of one type."""
    expression = f"{name}<{stored_type(dtype)}>"
    return load_instance(own_program(file), device, expression, f"gk.{name}", typed=True)


@functools.cache
def sequence_kernel(device: Device, dtype: DType, value: DType, floor: bool) -> Kernel:
    """Fills an array of `dtype` with evenly spaced numbers that are computed as `value`."""
    expression = instance("sequence", stored_type(dtype), computed_type(value), floor)
    program = own_program("array/sequence.cu", "--fmad=false")
    return load_instance(program, device, expression, "gk.sequence", typed=True)
