"""Which nodes are computed ahead and kept. All others are computed anew wherever they are read."""

import collections
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpukern._trace._emit import _functions
from gpukern._trace._graph import Node, Op, in_order

LOAD_COST = 8  # in instructions, like every cost here
# A kept array costs a barrier and a trip through memory, and hides the reach. That is worth this
# much repeated work for each element, or this much repeated code.
MOST_REPEATED_WORK = 200
MOST_REPEATED_CODE = 800
MOST_COPIES = 32
MAX_INLINE_LENGTH = 16  # of a reduction, unless it has many rows
MANY_ROWS, MAX_INLINE_LENGTH_OF_MANY = 16384, 64
FFT_COST = 5  # for each element and factor of 2

# The ways in which a node is read: each is a copy of its code, and evaluates so many elements.
Reads = dict[Hashable, float]


class Keeping(NamedTuple):
    kept: list[Node]  # each after those that it needs
    work: float  # of computing the roots once


def _own_cost(node: Node) -> float:
    match node.op:
        case Op.MAP:
            return _functions.cost(node)
        case Op.INPUT:
            return 1
        case Op.CONSTANT:
            return LOAD_COST if node.shape else 0
        case Op.ASSEMBLE:
            return 3 * min(len(node.inputs), 32)
        case Op.FFT:
            return FFT_COST * node.shape[-1].bit_length()
    return 1


def _reads_for_each(node: Node, place: int) -> float:
    """How many elements of that input each of the node's takes."""
    if node.op is Op.REDUCE:
        return node.inputs[0].shape[-1]
    if node.op is Op.SPARSE:
        return node.inputs[2].size / node.shape[0] if place else 2
    if node.op is Op.ASSEMBLE:
        return float(node.detail[place].size / node.size)
    return 1


def _needs_team(node: Node) -> bool:
    if node.op is not Op.REDUCE:
        return node.op in (Op.SCAN, Op.FFT)
    longest = MAX_INLINE_LENGTH_OF_MANY if node.size >= MANY_ROWS else MAX_INLINE_LENGTH
    return node.inputs[0].shape[-1] > longest


def _costs(order: Sequence[Node]) -> tuple[dict[Node, float], dict[Node, float]]:
    """The work and the code for one element of each node, if only what must be is kept."""
    work: dict[Node, float] = {}
    code: dict[Node, float] = {}
    for node in order:
        work[node] = code[node] = LOAD_COST if _needs_team(node) else _own_cost(node)
        if _needs_team(node):
            continue
        for place, x in enumerate(node.inputs):
            if x not in node.inputs[max(place - 2, 0) : place]:
                # Shared inputs are counted again, which in a deep graph would overflow.
                work[node] = min(work[node] + work[x] * _reads_for_each(node, place), 1e12)
                code[node] = min(code[node] + code[x], 1e12)
    return work, code


def _is_worth_keeping(node: Node, reads: Reads, work: float, code: float) -> bool:
    if not node.inputs:
        return False
    repeats = sum(reads.values()) / max(node.size, 1) - 1
    if len(reads) > MOST_COPIES and node.size > 1:
        return True
    if node.op in (Op.VIEW, Op.ROLL):
        return False
    if node.size == 1:  # It needs only a variable.
        return repeats > 3 and work > 2 * LOAD_COST
    return repeats * work > MOST_REPEATED_WORK or (len(reads) - 1) * code > MOST_REPEATED_CODE


def choose(roots: Sequence[Node]) -> Keeping:
    order = in_order(roots)
    work, code = _costs(order)
    reads: dict[Node, Reads] = collections.defaultdict(dict)
    for root in roots:
        reads[root][root.size] = root.size
    kept, total = [], 0.0
    for node in reversed(order):
        own = reads.pop(node, {})
        if _needs_team(node) or _is_worth_keeping(node, own, work[node], code[node]):
            kept.append(node)
            # All kept scalars are computed in one place, and so share what they have in common.
            own = {"scalars" if node.size == 1 else node: node.size}
        total += sum(own.values()) * _own_cost(node)
        keeps_index = node.op is Op.MAP or (node.op is Op.VIEW and node.detail.is_run())
        for place, x in enumerate(node.inputs):
            is_same_way = keeps_index and (node.op is Op.MAP or x.size == node.size)
            for way, count in own.items():
                key = way if is_same_way else hash((way, node, place))
                reads[x][key] = max(reads[x].get(key, 0), count * _reads_for_each(node, place))
    return Keeping(kept[::-1], total)
