"""Arithmetic on nodes that makes each expression once, and leaves out factors of one."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Function, Node, Op, in_order

GUARD = "finite_or_zero"

# These are finite where their inputs are, short of an overflow that would spoil the function too.
_POLYNOMIAL = {
    *("add", "subtract", "multiply", "negative", "positive", "square"),
    *("conjugate", "real", "imag", "complex", "cast", "times_i"),
}
_PIECEWISE = {
    *("absolute", "fabs", "where", "maximum", "minimum", "fmax", "fmin", "copysign"),
    *("floor", "ceil", "trunc", "rint", "deg2rad", "rad2deg"),
}
_BOUNDED = {"sin", "cos", "tanh", "arctan", "sign", "heaviside", "erf", "erfc", "hypot"}


def is_inexact(node: Node) -> bool:
    return node.dtype.kind in "fc"


def real_dtype(node: Node) -> np.dtype[Any]:
    return np.finfo(node.dtype).dtype


def is_polynomial(node: Node) -> bool:
    if node.op is not Op.MAP:
        return True
    if node.detail.name == "whole_power":
        return bool(node.detail.exponent >= 0)
    return node.detail.name in _POLYNOMIAL


def _stays_finite(node: Node) -> bool:
    if is_polynomial(node) or node.detail.name in _PIECEWISE:
        return True
    return node.detail.name in _BOUNDED and node.dtype.kind == "f"


class Algebra:
    """All its operands are real or complex floating point, and those of one call have one dtype."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Node] = {}
        self._ones: set[Node] = set()
        self._is_finite: dict[Node, bool] = {}

    def once(self, node: Node) -> Node:
        """The node, or an equal one that was made before."""
        if not node.inputs:
            return node
        key = node.op, node.inputs, node.shape, node.dtype, node.detail
        return self._made.setdefault(key, node)

    def number(self, value: float, dtype: np.dtype[Any]) -> Node:
        """A literal, which unlike a trace's constants is compiled in."""
        if (key := (value, dtype)) not in self._made:
            self._made[key] = _graph.cast(_graph.constant(value, np.finfo(dtype).dtype), dtype)
            if value == 1:
                self._ones.add(self._made[key])
        return self._made[key]

    def call(self, name: str, *inputs: Node, dtype: Any = None, exponent: int = 0) -> Node:
        """The inputs have one shape, or (). The default dtype is that of the last."""
        shape = max(x.shape for x in inputs)
        dtype = np.dtype(dtype or inputs[-1].dtype)
        return self.once(Node(Op.MAP, inputs, shape, dtype, Function(name, exponent)))

    def cast(self, x: Node, dtype: np.dtype[Any]) -> Node:
        if x in self._ones:
            return self.number(1, dtype)
        return x if x.dtype == dtype else self.call("cast", x, dtype=dtype)

    def spread(self, x: Node, like: Node) -> Node:
        """A scalar stands for any shape in a MAP, but nowhere else."""
        return x if x.shape == like.shape else self.once(_graph.broadcast(x, like.shape))

    # A factor of i is kept outermost. Then the derivatives of a holomorphic function by the real
    # and the imaginary part share all their work.

    def times(self, a: Node, b: Node) -> Node:
        if a.function == "times_i":
            return self.call("times_i", self.times(a.inputs[0], b))
        return b if a in self._ones else a if b in self._ones else self.call("multiply", a, b)

    def plus(self, a: Node, b: Node) -> Node:
        if a.function == "times_i" and b.function == "times_i":
            return self.call("times_i", self.plus(a.inputs[0], b.inputs[0]))
        return self.call("add", a, b)

    def negative(self, x: Node) -> Node:
        if x.function == "times_i":
            return self.call("times_i", self.negative(x.inputs[0]))
        return x.inputs[0] if x.function == "negative" else self.call("negative", x)

    def finite(self, x: Node) -> Node:
        """With 0 for what is not. Arguments and constants are taken to be finite."""
        known = self._is_finite
        for node in in_order([x], known):
            is_safe = not is_inexact(node) or node.function == GUARD
            known[node] = is_safe or (_stays_finite(node) and all(known[k] for k in node.inputs))
        return x if known[x] else self.call(GUARD, x)


class Value:
    """A node with Python's operators, for writing formulas."""

    def __init__(self, algebra: Algebra, node: Node) -> None:
        self.algebra, self.node = algebra, node

    def _operand(self, other: "Value | float") -> Node:
        if isinstance(other, Value):
            return other.node
        return self.algebra.number(other, self.node.dtype)

    def call(self, name: str, *others: "Value | float", dtype: Any = None) -> "Value":
        inputs = (self.node, *map(self._operand, others))
        return Value(self.algebra, self.algebra.call(name, *inputs, dtype=dtype))

    def literal(self, value: float) -> "Value":
        return Value(self.algebra, self._operand(value))

    def test(self, name: str, *others: "Value | float") -> "Value":
        """1 where it holds, and otherwise 0."""
        holds = self.call(name, *others, dtype=bool)
        return Value(self.algebra, self.algebra.cast(holds.node, self.node.dtype))

    def __add__(self, other: "Value | float") -> "Value":
        return self.call("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.call("subtract", other)

    def __rsub__(self, other: float) -> "Value":
        return self.literal(other) - self

    def __mul__(self, other: "Value | float") -> "Value":
        return Value(self.algebra, self.algebra.times(self.node, self._operand(other)))

    def __truediv__(self, other: "Value | float") -> "Value":
        return self.call("divide", other)

    def __rtruediv__(self, other: float) -> "Value":
        return self.literal(other) / self

    def __neg__(self) -> "Value":
        return Value(self.algebra, self.algebra.negative(self.node))

    def __pow__(self, exponent: int) -> "Value":
        if exponent == 1:
            return self
        return Value(self.algebra, self.algebra.call("whole_power", self.node, exponent=exponent))

    __radd__, __rmul__ = __add__, __mul__
