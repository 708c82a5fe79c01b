"""The parameters through which generated code gets its constants and the user's Each arguments."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._core import DeviceArray
from gpukern._trace._emit._functions import type_name
from gpukern._trace._emit._indices import Index
from gpukern._trace._emit._writer import Reader, Writer
from gpukern._trace._graph import Node, Op, Slot


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    is_pointer: bool
    slots: tuple[int, ...]  # of the constants that it has, one after another
    argument: int | None = None  # or else the function's argument that it is

    @property
    def declaration(self) -> str:
        ctype = type_name(self.dtype)
        return f"const {ctype} *{self.name}" if self.is_pointer else f"{ctype} {self.name}"

    def value(self, constants: Sequence[Any], arguments: Mapping[int, Any]) -> Any:
        if self.argument is not None:
            return arguments[self.argument]
        first = constants[self.slots[0]]
        if not self.is_pointer:
            return np.asarray(first).item()
        if len(self.slots) > 1:
            return np.concatenate([np.asarray(constants[k]).ravel() for k in self.slots])
        if isinstance(first, DeviceArray):  # Another library's need not be aligned.
            return first.copy()
        return first.reshape(1) if first.ndim == 0 else first


def variable(name: str) -> Reader:
    return lambda writer, index: name


def memory(pointer: str, offset: int = 0) -> Reader:
    """Of our own, where a complex number is aligned to its size."""

    def read(writer: Writer, index: Index) -> str:
        return f"gk::trace::load({pointer}, {writer.index(index + offset)})"

    return read


def _row(pointer: str) -> Reader:
    return lambda writer, index: f"{pointer}[{writer.index(index)}]"


def lay_out(leaves: Sequence[Node], most: int) -> tuple[tuple[Parameter, ...], dict[Node, Reader]]:
    """A kernel's parameters have little room, so past `most` constants, those of a dtype share one.
    Large arrays stay apart while they can, since joining them is a copy."""
    parameters: list[Parameter] = []
    readers: dict[Node, Reader] = {}
    constants = [x for x in leaves if x.op is Op.CONSTANT and isinstance(x.detail, Slot)]
    apart = set(sorted(constants, key=lambda x: -x.size)[:most])
    joined: dict[np.dtype[Any], list[Node]] = {}
    for node in constants:
        if node in apart:
            name = f"{'a' if node.shape else 'c'}{node.detail.number}"
            parameters.append(Parameter(name, node.dtype, bool(node.shape), (node.detail.number,)))
            readers[node] = memory(name) if node.shape else variable(name)
        else:
            joined.setdefault(node.dtype, []).append(node)
    for dtype, nodes in joined.items():
        name, offset = f"more_{dtype.name}", 0
        parameters.append(Parameter(name, dtype, True, tuple(x.detail.number for x in nodes)))
        for node in nodes:
            readers[node] = memory(name, offset)
            offset += node.size
    for node in leaves:
        if node.op is Op.INPUT:
            name = f"each{node.detail}"
            parameters.append(Parameter(name, node.dtype, bool(node.shape), (), node.detail))
            readers[node] = _row(name) if node.shape else variable(name)
    return tuple(parameters), readers
