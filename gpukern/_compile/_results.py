"""What a compile gives, and its form in the cache."""

import marshal
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gpukern import _regex
from gpukern._compile._ptx import Entry
from gpukern._compile._types import CType, Function, Member, is_const

# Variables of the compiler's, such as strings and virtual tables, and of libcu++.
_NOT_THE_USERS = _regex.lazy(r"\$|\.|__cuda|__unnamed|_ZT|_ZZ?N4cuda")


class Resources(NamedTuple):
    """What a kernel uses, by the assembler's report."""

    registers: int
    static_shared_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int


class KernelInfo(NamedTuple):
    name: str
    entry: Entry | None  # None for a cubin
    declared: tuple[tuple[str, CType], ...] | None  # the parameters' names and types, if known
    resources: Resources | None = None  # if NVRTC assembled it


class Variable(NamedTuple):
    """A `__device__` or `__constant__` variable, or a function's static one."""

    symbol: str
    name: str
    ctype: CType | None = None  # known after a typed compile, except for a function's static
    in_constant_memory: bool = False
    alignment: int = 8
    targets: tuple[str, ...] = ()  # the variables and functions whose addresses it starts with
    address_offsets: tuple[int, ...] = ()  # and where those are

    @property
    def is_the_users(self) -> bool:
        return not _NOT_THE_USERS.match(self.symbol)

    @property
    def may_change(self) -> bool:
        return self.is_the_users and not (self.ctype and is_const(self.ctype))


class Compiled(NamedTuple):
    ptx: bytes
    cubin: bytes
    log: str
    kernels: Mapping[str, KernelInfo]  # by symbol
    variables: Mapping[str, Variable]  # by symbol
    instance: str | None = None  # the symbol of the template instance that was asked for
    is_whole: bool = True  # False if it is of the source without its host code


def _plain(value: Any) -> Any:
    """Without the names of its tuples, which marshal refuses."""
    return tuple(map(_plain, value)) if isinstance(value, tuple | list) else value


def _ctype(fields: tuple[Any, ...]) -> CType:
    *scalars, element, members = fields
    members = tuple([Member(name, offset, _ctype(part)) for name, offset, part in members])
    return CType._make((*scalars, element and _ctype(element), members))


def _declared(pairs: tuple[Any, ...]) -> tuple[tuple[str, CType], ...]:
    return tuple([(name, _ctype(fields)) for name, fields in pairs])


def _kernel(name: str, entry: Any, declared: Any, resources: Any) -> KernelInfo:
    return KernelInfo(
        name, Entry(*entry), declared and _declared(declared), resources and Resources(*resources)
    )


def _variable(symbol: str, name: str, ctype: Any, *rest: Any) -> Variable:
    return Variable(symbol, name, ctype and _ctype(ctype), *rest)


def encode(compiled: Compiled) -> bytes:
    ptx, cubin, log, kernels, variables, instance, is_whole = compiled
    tables = tuple(kernels.items()), tuple(variables.items())
    return marshal.dumps((ptx, cubin, log, *_plain(tables), instance, is_whole))


def decode(content: bytes) -> Compiled:
    ptx, cubin, log, kernels, variables, instance, is_whole = marshal.loads(content)
    return Compiled(
        ptx,
        cubin,
        log,
        MappingProxyType({symbol: _kernel(*fields) for symbol, fields in kernels}),
        MappingProxyType({symbol: _variable(*fields) for symbol, fields in variables}),
        instance,
        is_whole,
    )


def encode_functions(functions: list[Function]) -> bytes:
    return marshal.dumps(_plain(functions))


def decode_functions(content: bytes) -> Mapping[str, Function]:
    functions = {
        name: Function(name, _declared(parameters), _ctype(result))
        for name, parameters, result in marshal.loads(content)
    }
    return MappingProxyType(functions)
