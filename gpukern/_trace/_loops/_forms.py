"""Nodes have the same form if they differ only in their constants and in where they read."""

import collections
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gpukern._trace._graph import Node, Op, is_known
from gpukern._trace._loops._chains import LONG, Chain, Kind, find_chains, find_links
from gpukern._trace._loops._tidying import count_uses

# A larger array is work enough for a device, and stacking many of them would take much memory.
MAX_LANE_SIZE = 1 << 16
# Short sums that come in so many lengths are loops over neighbours, not a stencil and its edges.
MANY_LENGTHS = 4


class Forms(NamedTuple):
    numbers: dict[Node, int]  # Each is greater than those of the node's inputs, or of its terms.
    chains: dict[Node, Chain]  # those whose form leaves out the number and the order of the terms


def identity(node: Node) -> Hashable:
    """Equal for constants that are the same memory."""
    if node.op is not Op.CONSTANT:
        return node
    if isinstance(node.detail, np.ndarray):
        return node.detail.__array_interface__["data"][0], node.detail.strides
    return id(node.detail)


def _chain_form(chain: Chain, numbers: dict[Node, int]) -> Hashable:
    if chain.kind is Kind.SUM:
        return chain.kind, frozenset([numbers[x] for x in chain.terms])
    # These are padded to the longest, so only those of like length go together.
    counts = collections.Counter([numbers[x] for x in chain.terms[1:]])
    sizes = frozenset((form, count.bit_length()) for form, count in counts.items())
    return chain.kind, numbers[chain.terms[0]], sizes


def _numbered(order: Sequence[Node], chains: dict[Node, Chain]) -> dict[Node, int]:
    inside = {x for chain in chains.values() for x in chain.inside}
    numbers: dict[Node, int] = {}
    known: dict[Hashable, int] = {}
    key: Hashable
    for node in [x for x in order if x not in inside] if inside else order:
        op = node.op
        if node.shape and not 0 < math.prod(node.shape) <= MAX_LANE_SIZE:
            key = identity(node)
        elif op is Op.MAP and node in chains:
            key = _chain_form(chains[node], numbers)
        elif op is Op.MAP:
            key = (node.detail, *[numbers[x] for x in node.inputs])
        elif op is Op.VIEW:
            key = ("view", node.detail.strides, numbers[node.inputs[0]])
        elif op is Op.CONSTANT:
            key = "constant" if is_known(node) else identity(node)
        elif op is Op.ROLL:
            key = ("roll", node.detail[0], numbers[node.inputs[0]])
        elif op is Op.SPARSE:
            key = (op, *map(identity, node.inputs[:3]), *[numbers[x] for x in node.inputs])
        else:
            key = (op, node.detail, *[numbers[x] for x in node.inputs])
        numbers[node] = known.setdefault((key, node.shape, node.dtype), len(known))
    return numbers


def _loops_among(chains: dict[Node, Chain], numbers: dict[Node, int]) -> dict[Node, Chain]:
    lengths = collections.defaultdict(set)
    loops = set()
    for node, chain in chains.items():
        form = numbers[node]
        lengths[form].add(len(chain.terms))
        if len(chain.terms) >= LONG and form not in loops:
            repeats = collections.Counter([numbers[x] for x in chain.terms])
            if max(repeats.values()) >= LONG:
                loops.add(form)
    loops.update(form for form, seen in lengths.items() if len(seen) >= MANY_LENGTHS)
    return {node: chain for node, chain in chains.items() if numbers[node] in loops}


def classify(roots: Sequence[Node], order: Sequence[Node]) -> Forms:
    links = find_links(order, count_uses(roots, order))
    if all(link.length <= MANY_LENGTHS for link in links.values()):
        return Forms(_numbered(order, {}), {})
    chains = find_chains(links)
    numbers = _numbered(order, chains)
    loops = _loops_among(chains, numbers)
    return Forms(numbers if len(loops) == len(chains) else _numbered(order, loops), loops)
