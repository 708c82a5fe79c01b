"""What a compile gives, and its form in the cache."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gpukern._compile._ptx import Entry
from gpukern._compile._types import CType, Function, Member, is_const

# Variables of the compiler's, such as strings and virtual tables, and of libcu++.
_NOT_THE_USERS = re.compile(r"\$|\.|__cuda|__unnamed|_ZT|_ZZ?N4cuda")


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


def _ctype(fields: list[Any]) -> CType:
    *scalars, element, members = fields
    return CType(*scalars)._replace(
        element=element and _ctype(element),
        members=tuple(Member(name, offset, _ctype(part)) for name, offset, part in members),
    )


def _declared(pairs: list[Any]) -> tuple[tuple[str, CType], ...]:
    return tuple((name, _ctype(fields)) for name, fields in pairs)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _kernel(name: str, entry: Any, declared: Any, resources: Any) -> KernelInfo:
    return KernelInfo(
        name,
        Entry(*_frozen(entry)),
        None if declared is None else _declared(declared),
        resources and Resources(*resources),
    )


def _variable(symbol: str, name: str, ctype: Any, *rest: Any) -> Variable:
    return Variable(symbol, name, ctype and _ctype(ctype), *map(_frozen, rest))


def as_json(value: Any) -> bytes:
    import json  # here, to keep `import gpukern` quick

    return json.dumps(value).encode()


def _from_json(content: bytes) -> Any:
    import json

    return json.loads(content)


def encode(compiled: Compiled) -> bytes:
    """A line of JSON, then the PTX and the cubin."""
    ptx, cubin, log, kernels, variables, instance, is_whole = compiled
    header = [len(ptx), log, dict(kernels), dict(variables), instance, is_whole]
    return as_json(header) + b"\n" + ptx + cubin


def decode(content: bytes) -> Compiled:
    header, _, code = content.partition(b"\n")
    length, log, kernels, variables, instance, is_whole = _from_json(header)
    return Compiled(
        code[:length],
        code[length:],
        log,
        MappingProxyType({symbol: _kernel(*fields) for symbol, fields in kernels.items()}),
        MappingProxyType({symbol: _variable(*fields) for symbol, fields in variables.items()}),
        instance,
        is_whole,
    )


def encode_functions(functions: list[Function]) -> bytes:
    return as_json(functions)


def decode_functions(content: bytes) -> Mapping[str, Function]:
    functions = {
        name: Function(name, _declared(parameters), _ctype(result))
        for name, parameters, result in _from_json(content)
    }
    return MappingProxyType(functions)
