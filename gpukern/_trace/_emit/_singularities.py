"""Where a model may be singular in its state; see signs.cuh and sides.cuh in kernels/ode."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpukern._trace._graph import Fold, Node, Op, in_order

MOST_TERMS = 32  # of a sum in a denominator

_SINGULAR_AT_ZERO = {"reciprocal", "power", "float_power", "sqrt", "cbrt", "xlogy"} | {
    *("log", "log2", "log10", "log1p")
}
_LINEAR = {"add", "subtract", "multiply", "negative", "positive", "cast"}
_MOVES = (Op.VIEW, Op.ROLL, Op.ASSEMBLE)


class Saturation(NamedTuple):
    size: int
    denominator: Node
    factors: list[Node]  # of the numerator, as far as they are polynomials
    subtracts: bool  # Otherwise, as with K + y, it is 0 only where a component is negative.


def _critical_operands(node: Node) -> Sequence[Node]:
    if node.op is not Op.MAP:
        return ()
    if node.detail.name == "divide":
        return node.inputs[1:]
    is_singular = node.detail.name in _SINGULAR_AT_ZERO or node.detail.exponent < 0
    return node.inputs if is_singular else ()


def has_poles(order: Sequence[Node], argument: Node | None) -> bool:
    """Whether it divides by what depends on the argument, or takes a root, a power or a logarithm
    of that. Each node comes after its inputs."""
    moving = {argument}
    for node in order:
        if not moving.isdisjoint(_critical_operands(node)):
            return True
        if not moving.isdisjoint(node.inputs):
            moving.add(node)
    return False


def _name(node: Node) -> str | None:
    return node.detail.name if node.op is Op.MAP else None


def _linear_operands(node: Node) -> Sequence[Node]:
    """Those whose poles stay poles."""
    if _name(node) == "divide" or node.op is Op.GATHER:
        return node.inputs[:1]
    is_sum = node.op is Op.REDUCE and node.detail is Fold.SUM
    return node.inputs if is_sum or _name(node) in _LINEAR or node.op in _MOVES else ()


def _reached(root: Node, operands: Callable[[Node], Sequence[Node]]) -> list[Node]:
    found, pending = {root: None}, [root]
    while pending:
        new = [x for x in operands(pending.pop()) if x not in found]
        found |= dict.fromkeys(new)
        pending += new
    return list(found)


def _factors(numerator: Node, polynomials: set[Node]) -> list[Node]:
    def parts(node: Node) -> Sequence[Node]:
        is_product = _name(node) in ("multiply", "divide", "negative")
        return _linear_operands(node) if is_product and node not in polynomials else ()

    return [x for x in _reached(numerator, parts) if x in polynomials]


def _polynomials(order: Sequence[Node], time: Node | None, state: Node) -> set[Node]:
    """Real ones in the state alone, whose elements one thread can compute."""
    fixed: set[Node] = set()
    found = {state}
    for node in order:
        is_long = node.op is Op.REDUCE and node.inputs[0].shape[-1] > MOST_TERMS
        if node in (time, state) or is_long or node.op in (Op.SCAN, Op.FFT, Op.SPARSE):
            continue
        moving = [x for x in node.inputs if x not in fixed]
        is_power = _name(node) in ("square", "whole_power") and node.detail.exponent >= 0
        allowed = set(node.inputs if is_power else _linear_operands(node))
        if not moving:
            fixed.add(node)
        elif node.dtype.kind == "f" and found.issuperset(moving) and allowed.issuperset(moving):
            found.add(node)
    return found


def saturations(root: Node, time: Node | None, state: Node) -> list[Saturation]:
    """The quotients of polynomials in the root, such as (1 - y) / (K + 1 - y). One of those is
    nearly constant on both sides of its pole, so that a step can pass over that unawares."""
    quotients = [x for x in _reached(root, _linear_operands) if _name(x) == "divide"]
    if not quotients or state.dtype.kind != "f":
        return []
    polynomials = _polynomials(in_order(quotients), time, state)
    found = []
    for quotient in quotients:
        numerator, denominator = quotient.inputs
        if denominator not in polynomials or not (factors := _factors(numerator, polynomials)):
            continue
        names = {_name(x) for x in _reached(denominator, _linear_operands) if x in polynomials}
        if not names.isdisjoint(("add", "subtract")):
            subtracts = not names.isdisjoint(("subtract", "negative"))
            found.append(Saturation(quotient.size, denominator, factors, subtracts))
    return found
