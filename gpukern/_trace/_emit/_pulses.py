"""Finding what may make a smooth pulse of the time, such as the `exp` of a Gaussian.

Such a function is nearly flat for most of its operand's values, so a long step can pass over the
rest. But not if steps end wherever the operand turns back: then each has the extremes at its ends.
"""

from collections.abc import Sequence

from gpukern._trace._emit._lowering import lower
from gpukern._trace._graph import ORDERS, Fold, Node, Op, dependents

LEAST_SHARP_POWER = 6  # sin(t) ** 4 is large for a third of the time.

# How far its operand is from 0 where each has come within about 1e-4 of being flat. Steps end there
# and at 0, since the error estimate of a long one that only touches a flank can be far too low.
EXPONENTIALS = {"exp": 9, "exp2": 13, "expm1": 9, "cosh": 9}
# Two edges make a pulse whose operands never turn back.
EDGES = {"tanh": 4.5, "erf": 3, "erfc": 3, "ndtr": 4, "arctan": 10}
REACHES = EXPONENTIALS | EDGES
_STEEP = {*REACHES, "power", "float_power", "reciprocal", "logaddexp"}
# With the state, as in a diode's max(sin(t) - y, 0), one of these is no switch.
_THRESHOLDS = ORDERS | {"maximum", "minimum", "fmax", "fmin", "sign", "heaviside"}


def _sharpened_by(node: Node, has_state: bool) -> Sequence[Node]:
    if node.op is Op.REDUCE:
        return node.inputs if node.detail in (Fold.MAX, Fold.MIN) and node.dtype.kind == "f" else ()
    if node.function == "divide":
        return node.inputs[1:]
    if node.function == "whole_power":
        return () if 0 <= node.detail.exponent < LEAST_SHARP_POWER else node.inputs
    is_sharp = node.function in _STEEP or (has_state and node.function in _THRESHOLDS)
    return node.inputs if is_sharp else ()


def _phases(nodes: Sequence[Node]) -> set[Node]:
    """Those that are exp(1j * x), which is never flat."""
    complex_ones = [x for x in nodes if x.function == "exp" and x.dtype.kind == "c"]
    pairs = zip(complex_ones, lower(complex_ones, for_team=False), strict=True)
    return {node for node, lowered in pairs if lowered.function == "unit_circle"}


def sharpened(order: Sequence[Node], time: Node, state: Node | None) -> list[Node]:
    """The operands of those functions, if they depend on the time. `order` is from `in_order`."""
    of_time, of_state = dependents(order, [time]), dependents(order, [state] if state else [])
    nodes = [x for x in order if x in of_time]
    phases = _phases(nodes)
    return [
        operand
        for node in nodes
        if node not in phases
        for operand in _sharpened_by(node, node in of_state)
        if operand in of_time
    ]
