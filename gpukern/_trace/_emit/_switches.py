"""Finding the times at which a step must end: where a function jumps, such as `t > 30` or the end
of `t % period`, and where a pulse peaks."""

import functools
from collections.abc import Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._emit import _pulses
from gpukern._trace._graph import ORDERS, SAWS, STAIRS, Fold, Node, Op, Shape, dependents, in_order

MAX_SWITCHES = 4096  # in one array; each is tested in every step
# In a larger array that is not summed, pulses are a field's, which is seldom flat everywhere.
MAX_PULSES = 16
MAX_TERMS = 4  # of a sum that may still shape one, such as a squared distance
MAX_WAVES = 8  # More make a noise, and would end steps many times in each of its periods.

OF_SIGN = {"sign", "signbit", "heaviside"}
# These are continuous, but turn back. A switch beyond one could go on and off within a step.
_TURNS_AT_ZERO = {"absolute", "fabs", "square", "whole_power", "cosh", "hypot", "multiply"} | {
    *("power", "float_power")
}
_WAVES = {"sin": "turns_of_sin", "cos": "turns_of_cos", "tan": "turns_of_sin"}
# As in a ramp, where a pulse may begin.
CORNERS = {"maximum", "minimum", "fmax", "fmin", "logaddexp"}


def _jumps(node: Node, few: set[Node]) -> bool:
    if node.op is not Op.MAP or node.inputs[0].dtype.kind != "f":
        return False
    if node.detail.name in CORNERS:
        return node.size == 1 or node in few
    is_truncation = node.detail.name == "cast" and node.dtype.kind in "iu"
    return is_truncation or node.detail.name in ORDERS | OF_SIGN | STAIRS | SAWS


def _side(a: Node, b: Node) -> list[Node]:
    """Equality is a side of its own, so that the switch is at 30 for t > 30 and for t >= 30."""
    return [_graph.elementwise(name, [a, b], bool) for name in ("less", "greater")]


def _turns(node: Node, timed: set[Node]) -> bool:
    if node.op is not Op.MAP or node.inputs[0].dtype.kind not in "fc":
        return False
    if node.inputs[0].dtype.kind == "c":
        return node.detail.name in ("absolute", "exp")
    if node.detail.name == "multiply":  # as in (t - start) * (stop - t) > 0
        return timed.issuperset(node.inputs)
    return node.detail.name in _TURNS_AT_ZERO or node.detail.name in _WAVES


def _times(x: Node, factor: float) -> Node:
    return _graph.elementwise("multiply", [x, _graph.constant(factor, x.dtype)], x.dtype)


def _complex_levels(node: Node) -> list[Node]:
    (z,) = node.inputs
    dtype = _graph.part_dtype(z.dtype)
    real, imaginary = (_graph.elementwise(part, [z], dtype) for part in ("real", "imag"))
    if node.function == "exp":
        return [_graph.elementwise(_WAVES[name], [imaginary], dtype) for name in ("sin", "cos")]
    return [side for x in (real, imaginary) for side in _side(x, _graph.constant(0, dtype))]


def _levels(node: Node) -> list[Node]:
    """What is constant between two jumps or turns of the node, and differs across one."""
    if node.op is Op.GATHER or node.function == "marked":
        return [node.inputs[1]]
    name, x = node.detail.name, node.inputs[0]
    if x.dtype.kind == "c":
        return _complex_levels(node)
    if name in ORDERS | CORNERS:
        return _side(*node.inputs)
    if name in SAWS:
        return [_graph.elementwise("floor_divide", node.inputs, x.dtype)]
    if name in _WAVES:
        return [_graph.elementwise(_WAVES[name], [x], x.dtype)]
    if name == "add":  # as in a Hill function's denominator, where one term overtakes the other
        ratios = np.exp(_pulses.REACHES["exp"] * np.array(_pulses.MARKS))
        marks = [_times(node.inputs[1], ratio) for ratio in ratios]
        return [_graph.elementwise("greater", [x, mark], bool) for mark in marks]
    if reach := _pulses.REACHES.get(name):
        marks = [_graph.constant(share * reach, x.dtype) for share in _pulses.MARKS]
        return [_graph.elementwise("greater", [x, mark], bool) for mark in marks]
    if name in _TURNS_AT_ZERO:
        return [side for x in node.inputs for side in _side(x, _graph.constant(0, x.dtype))]
    if name in OF_SIGN:
        return _side(x, _graph.constant(0, x.dtype))
    return [node]


def _of_time_alone(order: Sequence[Node], time: Node, state: Node | None) -> set[Node]:
    transforms = [x for x in order if x.op in (Op.SCAN, Op.FFT)]
    return dependents(order, [time]) - dependents(order, [*transforms, *filter(None, [state])])


def is_entry(node: Node, timed: set[Node]) -> bool:
    """Of a table, within a search or an interpolation. Those have int32 indices."""
    while node.function == "cast":
        node = node.inputs[0]
    return node.op is Op.GATHER and node.inputs[1] in timed and node.inputs[1].dtype == np.int32


def _held_values(order: Sequence[Node], timed: set[Node]) -> list[Node]:
    """Lookups by the time that jump from entry to entry. An interpolation has too many knots to
    stop at, so only its peaks are marked."""
    cheap = timed - dependents(order, [x for x in timed if x.size > MAX_SWITCHES])
    lookups = [x for x in order if x.op is Op.GATHER and x.inputs[1] in cheap]
    held = [x for x in lookups if x.inputs[1].dtype == np.intp]
    return held + [x for x in order if x in cheap and x.function == "marked"]


def _is_long_sum(node: Node) -> bool:
    is_sum = node.op is Op.REDUCE and node.detail is Fold.SUM
    return node.op is Op.SPARSE or (is_sum and node.inputs[0].shape[-1] > MAX_TERMS)


def _with_few_turns(order: Sequence[Node], timed: set[Node]) -> list[Node]:
    """The nodes in which to look for pulses."""
    summed = in_order(x for x in order if x in timed and x.size <= MAX_PULSES)
    few = [x for x in summed if x in timed and x.size <= MAX_SWITCHES]
    waves = list(filter(_pulses.is_wave, few))
    noise = waves if sum(x.size for x in waves) > MAX_WAVES else []
    # Each test would work a sum out again, and those of a network's layers for each other.
    spoiled = dependents(order, [*noise, *filter(_is_long_sum, few)])
    return [x for x in few if x not in spoiled]


def _flanks(
    few: Sequence[Node], shaping: set[Node], denominators: set[Node], has_onsets: bool
) -> list[Node]:
    """Edges, and the exponentials among the `shaping` nodes. Any other is a plain decay, unless
    that may start late, as after a dose."""
    real = [x for x in few if x.dtype.kind == "f"]
    exponentials = [x for x in real if x.function in _pulses.EXPONENTIALS]
    edges = [x for x in real if x.function in _pulses.EDGES]
    sums = [x for x in real if x.function == "add" and x in denominators]
    edges += [x for x in sums if any(map(_pulses.is_sharp_power, x.inputs))]
    return edges + [x for x in exponentials if has_onsets or x in shaping]


def _centres(order: Sequence[Node], sharpened: set[Node], few: set[Node]) -> list[Node]:
    """The turns of ((t - t0) / w) ** 2 where w is of the state, as those of abs(t - t0)."""
    even = [x for x in order if x in sharpened and x.function in ("square", "whole_power")]
    scaled = [x.inputs[0] for x in even if x.inputs[0].function in ("divide", "multiply")]
    factors = [x for node in scaled if node not in few for x in node.inputs if x in few]
    real = [x for x in factors if x.dtype.kind == "f" and not _pulses.is_wave(x)]
    return [_graph.elementwise("absolute", [x], x.dtype) for x in real]


def used_as_values(order: Sequence[Node]) -> set[Node]:
    """By the last node, and not only in the search of a table."""
    found = {order[-1]}
    for node in reversed(order):
        if node in found:
            found.update(node.inputs[:1] if node.op is Op.GATHER else node.inputs)
    return found


def _switches(root: Node, time: Node, state: Node | None) -> list[Node]:
    order = in_order([root])
    timed, as_values = _of_time_alone(order, time, state), used_as_values(order)
    few = _with_few_turns(order, timed)
    is_few = set(few)
    jumps = [
        node
        for node in order
        if node in timed and _jumps(node, is_few) and node.size <= MAX_SWITCHES
        if node.detail.name not in ORDERS
        or (node in as_values and not is_entry(node.inputs[1], timed))
    ]
    jumps += _held_values(order, timed)
    # A spline's own products change sign at any knot.
    smooth = timed - dependents(order, [x for x in order if is_entry(x, timed)])
    sharpened = _pulses.sharpened(order, time, state)
    candidates = [*in_order(jumps), *(x for x in few if x in sharpened)]
    turns = [x for x in candidates if x in timed and _turns(x, smooth)]
    denominators = {x.inputs[1] for x in order if x.function == "divide"}
    flanks = _flanks(few, sharpened | dependents(order, turns), denominators, bool(jumps))
    return jumps + turns + flanks + _centres(order, sharpened, is_few)


def _any(tests: Sequence[Node]) -> Node:
    return functools.reduce(lambda a, b: _graph.elementwise("logical_or", [a, b], bool), tests)


def same_piece(root: Node, time: Node, later: Node, state: Node | None) -> Node | None:
    """Whether the root has no switch from `time` to `later`. None if it never has one."""
    switches = dict.fromkeys(_switches(root, time, state))
    levels = [x for node in switches for x in _levels(node) if x.size]
    if not levels:
        return None
    then = {time: later}
    for node in in_order(levels):
        then.setdefault(node, node.with_inputs(tuple(then[x] for x in node.inputs)))
    by_shape: dict[Shape, list[Node]] = {}  # so that they share a loop
    for level in levels:  # NaN is no switch.
        by_shape.setdefault(level.shape, []).extend(_side(level, then[level]))
    differences = [
        _graph.reduce(Fold.MAX, _any(sides), range(len(shape))) for shape, sides in by_shape.items()
    ]
    return _graph.elementwise("logical_not", [_any(differences)], bool)
