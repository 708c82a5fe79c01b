"""Jumps that arithmetic alone makes, where a denominator passes through 0, as in tanh(1 / y).

The graph is followed from just either side of such a zero, with one random number for each array
that does not depend on it. Most poles stay infinite, and no solve gets past those. A jump is a gap
between the sides that keeps its size as they come closer.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._derivative._algebra import is_inexact
from gpukern._trace._graph import Fold, Node, Op

_POWERS = {"power", "float_power"}
_OWN_POLES = {"tan", "gamma"}
# These alone make a rational function, which has the same limit from both sides or none.
_RATIONAL = {"add", "subtract", "multiply", "divide", "negative", "positive", "square", "cast"} | {
    *("whole_power", "reciprocal")
}
# Each is 0 where its first operand is.
_KEEP_ZERO = {"cast", "negative", "positive", "absolute", "fabs", "sqrt", "cbrt", "square"} | {
    *("whole_power", "divide", *_POWERS)
}
_NEVER_NEGATIVE = {"absolute", "fabs", "sqrt", "square", "exp", "exp2", "cosh", "hypot"}
_KEEP_SIGN = {"cast", "positive", "add", "multiply", "divide", "reciprocal", "minimum", "fmin"} | {
    *("log1p", "tanh", "sinh", "cbrt")
}
_MOVES = (Op.VIEW, Op.ROLL)
_OFFSETS = np.array([1e-20, -1e-20, 1e-30, -1e-30])  # two pairs of sides


class Pole(NamedTuple):
    node: Node  # that passes through 0, or for a function with poles of its own through infinity
    is_own: bool


def _denominator(node: Node) -> Node | None:
    name = node.function
    if name == "divide":
        return node.inputs[1]
    is_inverse = name == "whole_power" and node.detail.exponent < 0
    return node.inputs[0] if is_inverse or name == "reciprocal" or name in _POWERS else None


def _factors(denominator: Node) -> Iterator[tuple[Node, bool]]:
    """Whatever makes it 0, and whether only rational functions lie between."""
    pending, seen = [(denominator, True)], set()
    while pending:
        node, is_rational = item = pending.pop()
        if item in seen:
            continue
        seen.add(item)
        name = node.function
        is_lone_term = node.op is Op.REDUCE and node.inputs[0].shape[-1] == 1
        if name == "multiply" or name in _KEEP_ZERO:
            operands = node.inputs if name == "multiply" else node.inputs[:1]
            pending += [(x, is_rational and name in _RATIONAL) for x in operands]
        elif is_lone_term or (node.op in _MOVES and node.inputs[0].op is Op.MAP):
            pending.append((node.inputs[0], is_rational))
        else:
            yield item


def find_poles(order: Sequence[Node], moving: set[Node]) -> dict[Pole, Node]:
    """Those among the `moving` nodes that some function could make finite, each with the first
    node that it makes infinite."""
    feeds_function: set[Node] = set()
    for node in reversed(order):
        is_extreme = node.op is Op.REDUCE and node.detail in (Fold.MAX, Fold.MIN)
        if node in feeds_function or is_extreme or node.function not in {"", *_RATIONAL}:
            feeds_function.update(node.inputs)
    poles: dict[Pole, Node] = {}
    for node in filter(moving.__contains__, order):
        if node.function in _OWN_POLES and node in feeds_function:
            poles.setdefault(Pole(node, is_own=True), node)
        elif denominator := _denominator(node):
            is_plain = node not in feeds_function and node.function in _RATIONAL
            for factor, is_rational in _factors(denominator):
                if not (is_plain and is_rational):
                    poles.setdefault(Pole(factor, is_own=False), node)
    return {x: node for x, node in poles.items() if x.node in moving and x.node.dtype.kind == "f"}


def _gaps(sides: Any) -> Any:
    return sides[::2] - sides[1::2]


def _is_jump(sides: Any) -> bool:
    far, near = _gaps(sides)
    return bool(abs(far - near) < 0.01 * abs(near))


class Poles:
    """Of a graph with these `constants`. `values` has those of the arguments that are known."""

    def __init__(
        self, order: Sequence[Node], constants: Sequence[Any], values: Mapping[int, Any]
    ) -> None:
        self._order, self._constants, self._values = order, constants, values

    def _known(self, node: Node) -> Any:
        if node.op is Op.CONSTANT:
            return np.asarray(self._constants[node.detail.number])
        return self._values.get(node.detail) if node.op is Op.INPUT else None

    @functools.cached_property
    def _never_negative(self) -> set[Node]:
        found: set[Node] = set()
        for node in filter(lambda x: x.dtype.kind != "c", self._order):
            name, signs = node.function, [x in found for x in node.inputs]
            if (known := self._known(node)) is not None:
                holds = bool(np.all(known >= 0))
            elif name in ("maximum", "fmax"):
                holds = any(signs)
            elif name == "whole_power" or name in _POWERS:
                holds = signs[0] or (name == "whole_power" and node.detail.exponent % 2 == 0)
            elif name == "multiply" and node.inputs[0] is node.inputs[1]:
                holds = True
            elif name in _KEEP_SIGN or node.op not in (Op.MAP, Op.INPUT):
                holds = all(signs)
            else:
                holds = name in _NEVER_NEGATIVE
            if holds:
                found.add(node)
        return found

    @functools.cached_property
    def _elsewhere(self) -> dict[Node, Any]:
        """Each node's value, if it does not depend on the pole."""
        random, values = np.random.default_rng(0), {}
        for node in self._order:
            if (known := self._known(node)) is not None and np.size(known):
                values[node] = np.ravel(known)[np.argmax(np.abs(known))] * np.float64(1)
            elif node.function == "cast" or (
                node.op in _MOVES and node.inputs[0].op is Op.CONSTANT
            ):
                values[node] = values[node.inputs[0]]
            elif node.function == "negative":
                values[node] = -values[node.inputs[0]]
            else:
                values[node] = np.float64(random.uniform(0.5, 1.5))
        return values

    def _follow(self, pole: Pole, moves_with_it: bool) -> bool:
        """A slice of the very array that passes through 0 may hold that element, or another."""
        apart = {pole.node: 1 / _OFFSETS if pole.is_own else _OFFSETS}
        for node in self._order:
            given = [apart[x] for x in node.inputs if x in apart]
            if node in apart or not given or not is_inexact(node):  # Comparisons are judged apart.
                continue
            inputs = [apart.get(x, self._elsewhere[x]) for x in node.inputs]
            if node.op is not Op.MAP:
                if moves_with_it or pole.is_own or pole.node not in node.inputs:
                    apart[node] = next(filter(_is_jump, given), given[0])
            elif node.function in ("where", "cast"):
                apart[node] = next(filter(_is_jump, given), given[0])
            else:
                wide = np.promote_types(node.dtype, float)
                point = Node(Op.MAP, node.inputs, _OFFSETS.shape, wide, node.detail)
                apart[node] = _graph.value_of(point, inputs, {})
        return self._order[-1] in apart and _is_jump(apart[self._order[-1]])

    def makes_jump(self, pole: Pole) -> bool:
        if not pole.is_own and pole.node in self._never_negative:
            return False
        with np.errstate(all="ignore"):
            return self._follow(pole, moves_with_it=False) or self._follow(pole, moves_with_it=True)
