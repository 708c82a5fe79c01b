"""Finding the times at which a function jumps, such as `t > 30` or the end of `t % period`."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import ORDERS, SAWS, STAIRS, Fold, Node, Op, in_order

MAX_SWITCHES = 4096  # in one array; each is tested in every step

_OF_SIGN = {"sign", "signbit", "heaviside"}
# These are continuous, but turn back. A switch beyond one could go on and off within a step.
_TURNS_AT_ZERO = {"absolute", "fabs", "square", "whole_power", "cosh", "hypot", "multiply"}
_WAVES = {"sin": "turns_of_sin", "cos": "turns_of_cos", "tan": "turns_of_sin"}
_CORNERS = {"maximum", "minimum", "fmax", "fmin"}  # as in a ramp, where a pulse may begin


def _jumps(node: Node) -> bool:
    if node.op is not Op.MAP or node.inputs[0].dtype.kind != "f":
        return False
    if node.detail.name in _CORNERS:
        return node.size == 1
    is_truncation = node.detail.name == "cast" and node.dtype.kind in "iu"
    return is_truncation or node.detail.name in ORDERS | _OF_SIGN | STAIRS | SAWS


def _side(a: Node, b: Node) -> list[Node]:
    """Equality is a side of its own, so that the switch is at 30 for t > 30 and for t >= 30."""
    return [_graph.elementwise(name, [a, b], bool) for name in ("less", "greater")]


def _turns(node: Node, timed: set[Node]) -> bool:
    if node.op is not Op.MAP or node.inputs[0].dtype.kind != "f":
        return False
    if node.detail.name == "multiply":  # as in (t - start) * (stop - t) > 0
        return timed.issuperset(node.inputs)
    return node.detail.name in _TURNS_AT_ZERO or node.detail.name in _WAVES


def _levels(node: Node) -> list[Node]:
    """What is constant between two jumps or turns of the node, and differs across one."""
    if node.op is Op.GATHER:
        return [node.inputs[1]]
    name, x = node.detail.name, node.inputs[0]
    if name in ORDERS | _CORNERS:
        return _side(*node.inputs)
    if name in SAWS:
        return [_graph.elementwise("floor_divide", node.inputs, x.dtype)]
    if name in _WAVES:
        return [_graph.elementwise(_WAVES[name], [x], x.dtype)]
    if name in _TURNS_AT_ZERO:
        return [side for x in node.inputs for side in _side(x, _graph.constant(0, x.dtype))]
    if name in _OF_SIGN:
        return _side(x, _graph.constant(0, x.dtype))
    return [node]


def _of_time_alone(
    order: Sequence[Node], time: Node, state: Node | None, hides: Callable[[Node, set[Node]], bool]
) -> set[Node]:
    """But not what follows a node that `hides` the time, given those found so far."""
    timed, spoiled = {time}, {state}
    for node in order:
        is_spoiled = node.op in (Op.SCAN, Op.FFT) or not spoiled.isdisjoint(node.inputs)
        if is_spoiled or hides(node, timed):
            spoiled.add(node)
        elif not timed.isdisjoint(node.inputs):
            timed.add(node)
    return timed


def _is_lookup(node: Node, timed: set[Node]) -> bool:
    return node.op is Op.GATHER and node.inputs[1] in timed


def _is_large(node: Node, timed: set[Node]) -> bool:
    return node.size > MAX_SWITCHES and not timed.isdisjoint(node.inputs)


def _held_values(order: Sequence[Node], time: Node, state: Node | None) -> list[Node]:
    """Lookups by the time that jump from entry to entry. Those within a search or an interpolation
    have int32 indices: a knot is no jump, and there are too many to stop at."""
    timed = _of_time_alone(order, time, state, _is_large)
    return [x for x in order if _is_lookup(x, timed) and x.inputs[1].dtype == np.intp]


def _switches(root: Node, time: Node, state: Node | None) -> Iterator[Node]:
    order = in_order([root])
    timed = _of_time_alone(order, time, state, _is_lookup)
    as_values = {root}  # and not only in the search of a table
    for node in reversed(order):
        if node in as_values:
            as_values.update(node.inputs[:1] if node.op is Op.GATHER else node.inputs)
    jumps = [
        node
        for node in order
        if node in timed and _jumps(node) and node.size <= MAX_SWITCHES
        if node in as_values or node.detail.name not in ORDERS
    ]
    jumps += _held_values(order, time, state)
    yield from jumps
    yield from (node for node in in_order(jumps) if node in timed and _turns(node, timed))


def same_piece(root: Node, time: Node, later: Node, state: Node | None) -> Node | None:
    """Whether the root has no switch from `time` to `later`. None if it never has one."""
    levels = [x for node in _switches(root, time, state) for x in _levels(node) if x.size]
    if not levels:
        return None
    then = {time: later}
    for node in in_order(levels):
        then.setdefault(node, node.with_inputs(tuple(then[x] for x in node.inputs)))
    differences = []
    for level in levels:  # NaN is no switch.
        differs = _graph.elementwise("logical_or", _side(level, then[level]), bool)
        differences.append(_graph.reduce(Fold.MAX, differs, range(len(differs.shape))))
    any_differs = differences[0]
    for differs in differences[1:]:
        any_differs = _graph.elementwise("logical_or", [any_differs, differs], bool)
    return _graph.elementwise("logical_not", [any_differs], bool)
