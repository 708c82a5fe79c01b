"""Our kernels around a body that was written in full, as those of gk.fuse are."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpukern import _core
from gpukern._array._planner import Kind
from gpukern._array._plans import (
    DType,
    Plan,
    Role,
    body_struct,
    elementwise_builder,
    reduction_builder,
    scan_builder,
    stored_type,
)
from gpukern._compile import (
    Parameter,
    Program,
    Unit,
    expand,
    number_type,
    pointer_to,
)
from gpukern._core import Device


class Argument(NamedTuple):
    role: Role
    dtype: DType
    is_pointer: bool = False
    writes: bool = False  # through the pointer


def _members(arguments: tuple[Argument, ...]) -> Parameter:
    types = {}
    for k, (role, dtype, is_pointer, writes) in enumerate(arguments):
        if role == Role.MEMBER:
            ctype = number_type(stored_type(dtype), dtype.str[1:])
            types[f"p{k}"] = pointer_to(ctype._replace(const=not writes)) if is_pointer else ctype
    return body_struct(types)


@functools.lru_cache(maxsize=256)
def kernel_around(
    source: str,
    name: str,
    kind: Kind,
    arguments: tuple[Argument, ...],
    result: DType | None,
    *,
    state_bytes: int,
    is_indexed: bool,
) -> Callable[..., Any]:
    """It is called as a generated kernel of its kind is. The source defines `Body` and, for a
    reduction or a scan, `Fold` and `Result`."""
    program = Program(Unit(expand(source, None), f"<fused {name}>", ours=True, minimal=True))
    walked = [argument for argument in arguments if argument.role != Role.MEMBER]
    types = [stored_type(argument.dtype) for argument in walked]
    if kind == Kind.ELEMENTWISE:
        outputs = [k for k, argument in enumerate(walked) if argument.role == Role.OUTPUT]
        build = elementwise_builder(program, name, "::Body", types, outputs)
    else:
        builder = scan_builder if kind == Kind.SCAN else reduction_builder
        build = builder(program, name, "::Body", "::Fold", types, "::Result")
    plan = Plan(
        build,
        () if result is None else (result,),
        state_bytes,
        roles=bytes(argument.role for argument in arguments),
        members=_members(arguments),
        indexed=is_indexed,
    )

    def planner(device: Device, *kinds: Any) -> Plan:
        for argument, given in zip(arguments, kinds, strict=True):  # The C core trusts the roles.
            is_array = isinstance(given, np.dtype)
            if argument.role != Role.MEMBER and not (is_array and given == argument.dtype):
                raise TypeError(f"{name}() was compiled for an array of {argument.dtype}")
        return plan

    return _core.make_generated(name, kind, planner)
