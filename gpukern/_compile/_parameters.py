"""The plan that tells the C core how to convert and check each argument of a kernel."""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile._types import CType, declaration, holds, is_const, split_arrays, to_dtype


class Kind(enum.IntEnum):
    """As gk_parameter_kind in csrc/python/kernel/parameter.h."""

    BOOL = 0
    SIGNED = 1
    UNSIGNED = 2
    REAL = 3
    COMPLEX = 4
    POINTER = 5
    STRUCT = 6
    ARRAY = 7
    UNTYPED = 8
    OPAQUE = 9
    BITS = 10
    ADDRESS = 11


_NUMBERS = {
    "b": Kind.BOOL,
    "i": Kind.SIGNED,
    "u": Kind.UNSIGNED,
    "f": Kind.REAL,
    "c": Kind.COMPLEX,
}


class Parameter(NamedTuple):
    """Read in this order by gk_read_parameter."""

    kind: Kind
    name: str
    declaration: str
    key: str | None  # in a dict for the struct around it; None for a kernel's own parameter
    offset: int
    size: int
    members: tuple["Parameter", ...] = ()
    accepts: Callable[[np.dtype[Any]], bool] | None = None  # None accepts every dtype
    alignment: int = 1  # of what a pointer points to
    # Bytes that a pointer's array must be a multiple of, or the length of an ARRAY. An UNTYPED
    # parameter has 1 if it may be a pointer.
    multiple: int = 0
    writes: bool = False
    adapt: Callable[[Any], Any] | None = None  # for BITS and ADDRESS; see addresses.c


class _Holds:
    """Tells whether a dtype suits a type. As text, it is the advice for one that does not."""

    def __init__(self, ctype: CType) -> None:
        self.ctype = ctype
        # Comparing the layouts of structs takes a hundred times as long as a launch.
        self._holds = functools.lru_cache(8)(functools.partial(holds, ctype))

    def __call__(self, dtype: np.dtype[Any]) -> bool:
        return self._holds(dtype)

    def __str__(self) -> str:
        if self.ctype.dtype:
            return "convert it with astype(), or change the kernel"
        return f"the dtype of {self.ctype.name} is np.dtype({to_dtype(self.ctype)})"


def _pointer(parameter: Parameter, target: CType) -> Parameter:
    element, _ = split_arrays(target)
    takes_any = element.kind == "void" or element.name == "char"
    return parameter._replace(
        kind=Kind.POINTER,
        accepts=None if takes_any else _Holds(element),
        alignment=target.alignment,
        multiple=target.size,
        writes=not is_const(target),
    )


def typed(name: str, ctype: CType, key: str | None, offset: int) -> Parameter:
    parameter = Parameter(Kind.STRUCT, name, declaration(ctype), key, offset, ctype.size)
    if ctype.kind == "pointer":
        return _pointer(parameter, ctype.inner)
    if ctype.dtype:
        parameter = parameter._replace(kind=_NUMBERS[ctype.dtype[0]])
    if ctype.kind == "array":
        element = typed(f"{name}[]", ctype.inner, "", 0)
        return parameter._replace(kind=Kind.ARRAY, members=(element,), multiple=ctype.length)
    if ctype.kind != "struct" and not ctype.members:
        return parameter._replace(kind=Kind.OPAQUE) if ctype.kind == "opaque" else parameter
    # The one member of __nv_bfloat16 and its like is their bits, which (2,) would not mean.
    if ctype.name.startswith("__nv_") and [x.name for x in ctype.members] == ["__x"]:
        return parameter._replace(kind=Kind.OPAQUE, accepts=_Holds(ctype))
    members = (typed(f"{name}.{x}", part, x, start) for x, start, part in ctype.members)
    return parameter._replace(members=tuple(members), accepts=_Holds(ctype))


def _suits(ptx_type: str, dtype: np.dtype[Any]) -> bool:
    kinds = {"f": "f", "s": "biu", "u": "biu"}.get(ptx_type[0], "biufcV")
    return dtype.kind in kinds and not dtype.hasobject


def _untyped(name: str, ptx_type: str, size: int) -> Parameter:
    accepts = functools.partial(_suits, ptx_type)
    pointer = size == 8 and not ptx_type.startswith("f")
    return Parameter(Kind.UNTYPED, name, ptx_type, None, 0, size, (), accepts, 1, pointer)


# Kernels have many parameters in common, such as `float *x`.
@functools.lru_cache(1024)
def _of_kernel(name: str, ctype: CType) -> Parameter:
    return typed(name, ctype, None, 0)


def checked(
    slots: Sequence[tuple[str, int]], declared: Sequence[tuple[str, CType]] | None
) -> list[Parameter]:
    """`slots` has the PTX types and sizes, and `declared` the names and C++ types, if known."""
    if declared is None:
        return [_untyped(f"#{i + 1}", *slot) for i, slot in enumerate(slots)]
    return [_of_kernel(name or f"#{i + 1}", ctype) for i, (name, ctype) in enumerate(declared)]


def plan(slots: Sequence[tuple[str, int]], parameters: Sequence[Parameter]) -> Parameter:
    """A kernel's parameters as the members of one struct."""
    members, offset = [], 0
    for i, (_, size) in enumerate(slots):
        members.append(parameters[i]._replace(offset=offset))
        offset += -(-max(size, parameters[i].size) // 8) * 8
    return Parameter(Kind.STRUCT, "", "", None, 0, offset, tuple(members))
