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


def _is_negative(x: Node) -> Node:
    return _graph.elementwise("less", [x, _graph.constant(0, x.dtype)], bool)


def _level(node: Node, moving: set[Node]) -> Node | None:
    """What is constant between two jumps of the node, and differs across one."""
    if node.op is Op.GATHER:  # An interpolation has int32 indices.
        return node.inputs[1] if node.inputs[1].dtype == np.intp else None
    if node.op is not Op.MAP or node.detail.is_seamless or node.inputs[-1].dtype.kind != "f":
        return None
    name, last = node.function, node.inputs[-1]
    if name in ORDERS:
        return None if is_entry(last, moving) else node
    if name in CORNERS:
        return _graph.elementwise("less", node.inputs, bool)
    if name in OF_SIGN | STAIRS or (name == "cast" and node.dtype.kind in "iu"):
        return node
    if name in SAWS:
        return _graph.elementwise("floor_divide", node.inputs, node.dtype)
    if name == "copysign":
        return _is_negative(last)
    is_sign = name == "divide" and last.function in ("absolute", "fabs")  # as in v / abs(v)
    return _is_negative(last.inputs[0]) if is_sign and last.inputs[0].dtype.kind == "f" else None


def _corners(order: Sequence[Node], moving: set[Node]) -> Iterator[Node]:
    """Those of max and min, and the comparisons in the likes of `np.where(x > 0, x, 0.1 * x)`."""
    for node in order:
        if node.function in CORNERS:
            yield node
        elif node.function == "where":
            test, *sides = node.inputs
            sides += [x for side in sides if side.function == "multiply" for x in side.inputs]
            if any(x in moving and x in sides for x in test.inputs):
                yield test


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
    of_fields = {x for x in _corners(order, moving) if x.size > MOST_CORNERS}
    candidates = (moving & as_values) - of_fields
    found = (_level(x, moving) for x in order if x in candidates)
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
