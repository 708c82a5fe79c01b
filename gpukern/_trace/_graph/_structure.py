"""Parting a graph into its structure, which is compiled, and its constants, which are data."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace._graph._nodes import Node, Op, Shape, in_order


class Slot(NamedTuple):
    """The `detail` of a constant in a Structure."""

    number: int
    is_imaginary: bool  # a scalar such as 1j


class Line(NamedTuple):
    """A node, whose inputs are the numbers of earlier lines."""

    op: Op
    inputs: tuple[int, ...]
    shape: Shape
    dtype: np.dtype[Any]
    detail: Any


@dataclass(frozen=True)
class Structure:
    """It can be hashed and pickled, and is equal for graphs that differ only in their constants."""

    lines: tuple[Line, ...]
    outputs: tuple[int, ...]

    @functools.cached_property
    def _hash(self) -> int:
        """Each solve looks it up several times, and a tuple would work this out for each."""
        return hash((self.lines, self.outputs))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has other hashes."""
        return Structure, (self.lines, self.outputs)

    @functools.cached_property
    def drops_imaginary_parts(self) -> bool:
        """By a conversion, and not by asking for the real part."""
        casts = (x for x in self.lines if x.op is Op.MAP and x.detail.name == "cast")
        of_complex = (x for x in casts if self.lines[x.inputs[0]].dtype.kind == "c")
        return any(x.dtype.kind in "fiu" for x in of_complex)

    def roots(self) -> list[Node]:
        """The graph again, with a Slot in each constant."""
        nodes: list[Node] = []
        for op, inputs, shape, dtype, detail in self.lines:
            nodes.append(Node(op, tuple(nodes[k] for k in inputs), shape, dtype, detail))
        return [nodes[k] for k in self.outputs]


class Graph(NamedTuple):
    structure: Structure
    constants: Sequence[Any]  # by Slot


def _is_imaginary(value: Any) -> bool:
    if isinstance(value, Slot):  # The graph was made from a Structure's.
        return value.is_imaginary
    is_host_scalar = isinstance(value, np.ndarray) and not value.shape
    return is_host_scalar and value.dtype.kind == "c" and bool(value.real == 0)


def separate(roots: Sequence[Node]) -> tuple[Structure, list[Any]]:
    """Gives the constants by Slot. Nodes that compute the same become one, but two constants never
    do: the structure would change when their values part."""
    numbers: dict[Node, int] = {}
    lines: dict[Line, int] = {}
    constants: list[Any] = []
    for node in in_order(roots):
        detail = node.detail
        if node.op is Op.CONSTANT:
            detail = Slot(len(constants), _is_imaginary(detail))
            constants.append(node.detail)
        line = Line(node.op, tuple(numbers[x] for x in node.inputs), node.shape, node.dtype, detail)
        numbers[node] = lines.setdefault(line, len(lines))
    return Structure(tuple(lines), tuple(numbers[root] for root in roots)), constants
