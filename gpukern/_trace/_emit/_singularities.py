"""Whether a model may be singular in its state; see kernels/ode/signs.cuh."""

from collections.abc import Sequence

from gpukern._trace._graph import Node, Op

_SINGULAR_AT_ZERO = {"reciprocal", "power", "float_power", "sqrt", "cbrt", "xlogy"} | {
    *("log", "log2", "log10", "log1p")
}


def _critical_operands(node: Node) -> Sequence[Node]:
    if node.op is not Op.MAP:
        return ()
    if node.detail.name == "divide":
        return node.inputs[1:]
    is_singular = node.detail.name in _SINGULAR_AT_ZERO or node.detail.exponent < 0
    return node.inputs if is_singular else ()


def has_poles(order: Sequence[Node], state: Node | None) -> bool:
    """Whether it divides by what depends on the state, or takes a root, a power or a logarithm of
    that. Each node comes after its inputs."""
    moving = {state}
    for node in order:
        if not moving.isdisjoint(_critical_operands(node)):
            return True
        if not moving.isdisjoint(node.inputs):
            moving.add(node)
    return False
