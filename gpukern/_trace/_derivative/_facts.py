"""What a pattern takes from a trace's constants: indices, masks, and the zeros of matrices."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, in_order

Array = NDArray[Any]

MAX_DEPTH = 8  # of the operations between a matrix and the product that its zeros thin out
_KEEP_ZERO = {"cast", "negative", "positive", "conjugate", "real", "imag", "absolute", "square"}
_MOVES = (Op.VIEW, Op.ROLL)


def source_places(node: Node, places: Array) -> Array:
    """Where a VIEW or a ROLL finds the elements at these flat indices."""
    if node.op is Op.ROLL:
        axis, shift = node.detail
        stride = _graph.Region.whole(node.shape).strides[axis]
        period = stride * node.shape[axis]
        return np.asarray(
            places + np.where(places % period < shift * stride, period, 0) - shift * stride
        )
    region = node.detail.merged()
    if region.is_run():
        return np.asarray(places + region.offset) if region.offset else places
    found = np.full(places.shape, region.offset)
    for length, stride in zip(region.shape[::-1], region.strides[::-1], strict=True):
        places, digit = np.divmod(places, length)
        found += digit * stride
    return found


def _unmoved(node: Node) -> Node:
    while node.op in _MOVES:
        node = node.inputs[0]
    return node


def _zero_sources(node: Node) -> tuple[Node, ...]:
    """The inputs whose zeros can make the node's."""
    if node.op in _MOVES or node.function in _KEEP_ZERO:
        return node.inputs
    if node.function in ("multiply", "add", "subtract"):
        return node.inputs
    return node.inputs[:1] if node.function == "divide" else ()


def _matrices(node: Node, depth: int = MAX_DEPTH) -> Iterator[Node]:
    if node.op is Op.CONSTANT and len(node.shape) > 1:
        yield node
    elif depth and node.shape:
        for x in _zero_sources(node):
            yield from _matrices(x, depth - 1)


class Questions:
    """The nodes of a structure whose values decide its pattern. A stencil has none."""

    def __init__(self, order: Sequence[Node], moving: Container[Node]) -> None:
        varying = _graph.dependents(order, [x for x in order if x.op is Op.INPUT])
        summed = set(in_order(x for x in order if x.op is Op.REDUCE and x in moving))
        tables: list[Node] = []
        matrices: list[Node] = []
        for node in filter(moving.__contains__, order):
            if node.op is Op.GATHER:
                tables += node.inputs[1:]
            elif node.op is Op.SPARSE:
                tables += node.inputs[:2]
            elif node.function == "where" and node.inputs[0].shape:
                tables += node.inputs[:1]
            elif node in summed and node.function == "power":
                matrices += _matrices(node.inputs[1])
            elif node in summed and node.function == "multiply":
                matrices += _matrices(node)
        self._tables = list({_unmoved(x): None for x in tables if x not in varying})
        self._matrices = list(dict.fromkeys(matrices))

    def answers(self, constants: Sequence[Any]) -> "Facts":
        """`constants` are by Slot."""
        if not self._tables and not self._matrices:
            return _NO_FACTS
        compute = _graph.with_constants(constants)
        tables = _graph.evaluate(self._tables, {}, compute)
        nonzero = [compute(x, (), {}) != 0 for x in self._matrices]
        return Facts(
            {x: value.flatten() for x, value in zip(self._tables, tables, strict=True)},
            {x: k.ravel() for x, k in zip(self._matrices, nonzero, strict=True) if not k.all()},
        )


class Facts:
    """They own their arrays, and are equal if those are. So they can key a cache."""

    def __init__(self, tables: dict[Node, Array], nonzero: dict[Node, Array]) -> None:
        self._tables, self._nonzero = tables, nonzero
        self._arrays = [*tables.values(), *nonzero.values()]
        self._nodes = (*tables, *nonzero)
        self.table_size = sum(x.size for x in tables.values())
        self.matrix_size = sum(x.size for x in nonzero.values())

    def __hash__(self) -> int:
        return hash((self._nodes, *(x[:: x.size // 256 + 1].tobytes() for x in self._arrays)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Facts):
            return NotImplemented
        return self._nodes == other._nodes and all(map(np.array_equal, self._arrays, other._arrays))

    def knows(self, node: Node) -> bool:
        return _unmoved(node) in self._tables

    def values(self, node: Node, places: Array) -> Array:
        """Of a node that it knows, at these flat indices."""
        while node.op in _MOVES:
            node, places = node.inputs[0], source_places(node, places)
        return np.asarray(self._tables[node][places])

    def has_zeros(self, node: Node) -> bool:
        return bool(self._nonzero) and any(x in self._nonzero for x in _matrices(node))

    def may_be_nonzero(self, node: Node, places: Array, depth: int = MAX_DEPTH) -> Array:
        if node in self._nonzero:
            return np.asarray(self._nonzero[node][places])
        if not depth or not self.has_zeros(node):
            return np.ones(places.shape, bool)
        if node.op in _MOVES:
            places = source_places(node, places)
        parts = [self.may_be_nonzero(x, places, depth - 1) for x in _zero_sources(node)]
        return np.asarray((np.all if node.function == "multiply" else np.any)(parts, axis=0))

    def varies(self, node: Node, places: Array) -> Array | None:
        """False where zeros make a product 0, or a power 1. None if that is nowhere."""
        deciding = node.inputs[1] if node.function == "power" else node
        if node.function not in ("power", "multiply"):
            return None
        return self.may_be_nonzero(deciding, places) if self.has_zeros(deciding) else None


_NO_FACTS = Facts({}, {})
