"""Which side of its poles and jumps a state is on, for kernels/ode/sides.cuh."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._emit._indices import Index
from gpukern._trace._emit._singularities import Saturation
from gpukern._trace._emit._switches import CORNERS, MAX_SWITCHES, OF_SIGN, is_entry, used_as_values
from gpukern._trace._emit._writer import Writer
from gpukern._trace._graph import ORDERS, SAWS, STAIRS, Node, Op, dependents, in_order

MOST_TERMS = 128  # that one thread sums for one side of a comparison
# In one array. A limiter's act as jumps, but those of a field are always at work.
MOST_CORNERS = 16
MOST_SPELLED_OUT = 16  # of an array of denominators


def _compared(name: str, x: Node) -> Node:
    return _graph.elementwise(name, [x, _graph.constant(0, x.dtype)], bool)


def _under_modulus(node: Node, moving: set[Node]) -> Node | None:
    """The real v of abs(v) or sqrt(v**2), to either of which a small number may be added."""
    is_root = False
    while node.function in ("add", "sqrt") and len(parts := moving.intersection(node.inputs)) == 1:
        is_root |= node.function == "sqrt"
        (node,) = parts
    is_square = node.function in ("square", "whole_power", "multiply") and len({*node.inputs}) == 1
    is_modulus = is_square if is_root else node.function in ("absolute", "fabs")
    return node.inputs[0] if is_modulus and node.inputs[0].dtype.kind == "f" else None


def _level(node: Node, moving: set[Node]) -> Node | None:
    """What is constant between two jumps of the node, and differs across one."""
    if node.op is Op.GATHER:  # An interpolation has int32 indices.
        return node.inputs[1] if node.inputs[1].dtype == np.intp else None
    if node.op is not Op.MAP or node.detail.is_seamless:
        return None
    name, last = node.function, node.inputs[-1]
    if last.dtype.kind != "f":  # as for the result of a search, or of argmax
        return last if name == "cast" and last.dtype.kind in "iu" else None
    if name in ORDERS:
        return None if is_entry(last, moving) else node
    if name in CORNERS:
        is_few = node.size <= MOST_CORNERS
        return _graph.elementwise("less", node.inputs, bool) if is_few else None
    if name in OF_SIGN | STAIRS or (name == "cast" and node.dtype.kind in "iu"):
        return node
    if name in SAWS:
        return _graph.elementwise("floor_divide", node.inputs, node.dtype)
    if name == "arctan2":  # Its cut is where x is negative.
        return _graph.elementwise("logical_and", [_compared("less", x) for x in node.inputs], bool)
    if name == "divide" and last in moving:  # as in v / abs(v) and abs(v) / v
        signed = _under_modulus(last, moving) or _under_modulus(node.inputs[0], moving)
        return _compared("less", signed) if signed else None
    return _compared("less", last) if name == "copysign" else None


def _ramps(order: Sequence[Node], moving: set[Node]) -> dict[Node, Node | None]:
    """The comparisons in a field's `np.where(x > c, x, 0.1 * x)` and the like, each with its level.
    Where c is 0, or is the other side, that is only a corner."""
    levels: dict[Node, Node | None] = {}
    for node in order:
        if node.function != "where" or node.size <= MOST_CORNERS:
            continue
        test, *sides = node.inputs
        sides += [x for side in sides if side.function == "multiply" for x in side.inputs]
        if test.function in ORDERS and set(test.inputs) == set(node.inputs[1:]):
            levels[test] = None
        elif test.function in ORDERS and any(x in moving and x in sides for x in test.inputs):
            for threshold in set(test.inputs) - moving:
                operands = [test, _compared("not_equal", threshold)]
                levels[test] = _graph.elementwise("logical_and", operands, bool)
    return levels


def _terms(order: Sequence[Node]) -> dict[Node, float]:
    """How many of them an element of each node takes, if it is worked out from nothing."""
    terms: dict[Node, float] = {}
    for node in order:
        terms[node] = max((terms[x] for x in node.inputs), default=1)
        if node.op is Op.REDUCE:
            terms[node] *= node.inputs[0].shape[-1]
        elif node.op in (Op.SCAN, Op.FFT, Op.SPARSE):
            terms[node] = np.inf
    return terms


def levels_of_jumps(root: Node, state: Node) -> list[Node]:
    """Those that depend on the state, and are cheap enough to test in each step."""
    order = in_order([root])
    moving, as_values = dependents(order, [state]), used_as_values(order)
    ramps = _ramps(order, moving)
    found = (ramps.get(x, _level(x, moving)) for x in order if x in moving and x in as_values)
    levels = list(dict.fromkeys(x for x in found if x and 0 < x.size <= MAX_SWITCHES))
    order = in_order(levels)
    moving, terms = dependents(order, [state]), _terms(order)
    return [x for x in levels if x in moving and terms[x] <= MOST_TERMS]


def _shares(body: Writer, size: int, is_spelled_out: bool) -> Iterator[Index]:
    """The indices for which to write the code of one thread's share of an array."""
    if is_spelled_out:
        yield from map(Index, range(size))
    else:
        with body.block(f"for (int k = first; k < {size}; k += stride)"):
            yield Index.variable("k", size)


def add_poles(body: Writer, terms: Sequence[Saturation], is_alone: bool) -> None:
    """Unless `all` is set, it leaves out the denominators that a positive state keeps positive."""
    for weight, term in enumerate(terms, 1):
        with contextlib.nullcontext() if term.subtracts else body.block("if (all)"):
            for index in _shares(body, term.size, is_alone and term.size <= MOST_SPELLED_OUT):
                signs = [
                    f"({body.element(x, index)} < 0)" for x in (term.denominator, *term.factors)
                ]
                body.line(f"sides.x += {weight} * {signs[0]};")
                body.line(f"sides.y += {weight} * ({' ^ '.join(signs)});")


def add_jumps(body: Writer, levels: Sequence[Node], is_alone: bool) -> None:
    """Each is mixed into a hash, so that two changes do not cancel."""
    for size in dict.fromkeys(x.size for x in levels):
        for index in _shares(body, size, is_alone):
            for level in (x for x in levels if x.size == size):
                value = body.element(level, index)
                body.line(f"sides.z = sides.z * 1000003 + unsigned((long long){value});")
