"""Finding what may make a smooth pulse of the time, such as the `exp` of a Gaussian.

Such a function is nearly flat for most of its operand's values, so a long step can pass over the
rest. But not if steps end wherever the operand turns back: then each has the extremes at its ends.
"""

from collections.abc import Sequence

from gpukern._trace._emit._lowering import lower
from gpukern._trace._graph import ORDERS, Fold, Node, Op, dependents, in_order

LEAST_SHARP_POWER = 6  # sin(t) ** 4 is large for a third of the time.

# How far its operand is from 0 where each has come within about 1e-4 of being flat.
EXPONENTIALS = {"exp": 9, "exp2": 13, "expm1": 9, "cosh": 9}
# Two edges make a pulse whose operands never turn back.
EDGES = {"tanh": 4.5, "erf": 3, "erfc": 3, "ndtr": 4, "arctan": 10}
REACHES = EXPONENTIALS | EDGES
# Steps end at these multiples of that. The error estimate of a long one that touches a flank can be
# a hundredth of its error.
MARKS = (-3, -1, -1 / 3, 0, 1 / 3, 1, 3)
_STEEP = {*REACHES, "power", "float_power", "logaddexp"}
# With the state, as in a diode's max(sin(t) - y, 0), one of these is no switch.
_THRESHOLDS = ORDERS | {"maximum", "minimum", "fmax", "fmin", "sign", "heaviside"}


def is_wave(node: Node) -> bool:
    is_complex_exp = node.function == "exp" and node.dtype.kind == "c"
    return is_complex_exp or node.function in ("sin", "cos", "tan")


def _divides(node: Node) -> bool:
    """By its last input."""
    is_negative_power = node.function == "whole_power" and node.detail.exponent < 0
    return is_negative_power or node.function in ("divide", "reciprocal")


def _sharpened_by(node: Node, has_state: bool) -> Sequence[Node]:
    if node.op is Op.REDUCE:
        return node.inputs if node.detail in (Fold.MAX, Fold.MIN) and node.dtype.kind == "f" else ()
    if _divides(node):
        return node.inputs[-1:]
    if node.function == "whole_power":
        return node.inputs if node.detail.exponent >= LEAST_SHARP_POWER else ()
    is_sharp = node.function in _STEEP or (has_state and node.function in _THRESHOLDS)
    return node.inputs if is_sharp else ()


def is_sharp_power(node: Node) -> bool:
    is_high = node.function == "whole_power" and node.detail.exponent >= LEAST_SHARP_POWER
    return is_high or node.function in ("power", "float_power")


def _phases(nodes: Sequence[Node]) -> set[Node]:
    """Those that are exp(1j * x), which is never flat."""
    complex_ones = [x for x in nodes if x.function == "exp" and x.dtype.kind == "c"]
    pairs = zip(complex_ones, lower(complex_ones, for_team=False), strict=True)
    return {node for node, lowered in pairs if lowered.function == "unit_circle"}


def _above_the_line(nodes: Sequence[Node]) -> set[Node]:
    """All that they depend on, but not through a denominator."""
    found = set(nodes)
    for node in reversed(in_order(nodes)):
        if node in found:
            found.update(node.inputs[:-1] if _divides(node) else node.inputs)
    return found


def sharpened(order: Sequence[Node], time: Node, state: Node | None) -> set[Node]:
    """What those functions' operands are made of, if they depend on the time.

    A wave would end steps for ever. So one that only makes a distance or a temperature swing does
    not count: in a denominator, or beside the state in a power. `order` is from `in_order`."""
    of_time, of_state = dependents(order, [time]), dependents(order, [state] if state else [])
    nodes = [x for x in order if x in of_time]
    phases = _phases(nodes)
    operands: list[Node] = []
    of_waves: list[Node] = []
    for node in nodes:
        own = [x for x in _sharpened_by(node, node in of_state) if x in of_time]
        if node in phases or not own:
            continue
        operands += own
        if not _divides(node) and not ("power" in node.function and node.inputs[0] in of_state):
            of_waves += own
    sharp_waves = _above_the_line(of_waves)
    return {x for x in in_order(operands) if x in sharp_waves or not is_wave(x)}
