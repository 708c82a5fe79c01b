"""Finding the sums, maxima and minima that were taken one term at a time."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from gpukern._trace._graph import Node, Op

LONG = 8  # terms of one form, from which on they are taken for a loop


class Kind(enum.Enum):
    """Each has the name of the function that takes in one more term."""

    SUM = "add"
    MAXIMUM = "maximum"
    MINIMUM = "minimum"
    GREATEST = "greater"  # Python's max, which passes over a NaN unless that comes first
    LEAST = "less"


class Link(NamedTuple):
    """A node that takes in one more term."""

    kind: Kind
    earlier: Node
    term: Node
    is_negated: bool
    length: int  # the number of terms so far; if it is 2, `earlier` is the first


class Chain(NamedTuple):
    kind: Kind
    terms: list[Node]
    negated: list[bool]
    inside: list[Node]  # the partial results, which nothing else uses


_KINDS = {"add": Kind.SUM, "subtract": Kind.SUM, "maximum": Kind.MAXIMUM, "minimum": Kind.MINIMUM}
_CHOICES = {"greater": (Kind.GREATEST, Kind.LEAST), "less": (Kind.LEAST, Kind.GREATEST)}


def _kind_of_choice(node: Node, uses: dict[Node, int]) -> Kind | None:
    test, term, earlier = node.inputs
    if test.function not in _CHOICES or uses[test] > 1:
        return None
    if node.dtype.kind not in "fi" or test.inputs not in ((term, earlier), (earlier, term)):
        return None
    return _CHOICES[test.detail.name][test.inputs[0] is earlier]


def find_links(order: Sequence[Node], uses: dict[Node, int]) -> dict[Node, Link]:
    links: dict[Node, Link] = {}

    def length(x: Node, node: Node, kind: Kind, own_uses: int = 1) -> int:
        link = links.get(x)
        goes_on = link and link.kind is kind and uses[x] == own_uses and x.shape == node.shape
        return link.length if link and goes_on else 1

    for node in order:
        if node.op is not Op.MAP:
            continue
        name = node.detail.name
        if name == "where" and (kind := _kind_of_choice(node, uses)):
            _, term, earlier = node.inputs
            links[node] = Link(kind, earlier, term, False, length(earlier, node, kind, 2) + 1)
        elif (kind := _KINDS.get(name)) and node.dtype.kind in (
            "fic" if kind is Kind.SUM else "fi"
        ):
            earlier, term = node.inputs
            if not earlier.dtype == term.dtype == node.dtype:
                continue
            count = length(earlier, node, kind)
            # In `0 + (a + b)` a sum starts, but in `term + total` one goes on.
            may_swap = term in links and name != "subtract" and earlier.op is not Op.CONSTANT
            if may_swap and (other := length(term, node, kind)) > count:
                earlier, term, count = term, earlier, other
            links[node] = Link(kind, earlier, term, name == "subtract", count + 1)
    return links


def find_chains(links: dict[Node, Link]) -> dict[Node, Chain]:
    """By the node of their result."""
    inside = {link.earlier for link in links.values() if link.length > 2}
    chains = {}
    for node, link in links.items():
        if node in inside:
            continue
        chain = Chain(link.kind, [link.term], [link.is_negated], [])
        while link.length > 2:
            chain.inside.append(link.earlier)
            link = links[link.earlier]
            chain.terms.append(link.term)
            chain.negated.append(link.is_negated)
        chain.terms.append(link.earlier)
        chain.negated.append(False)
        chain.terms.reverse()
        chain.negated.reverse()
        if chain.kind in (Kind.GREATEST, Kind.LEAST):
            chain.inside.extend([x.inputs[0] for x in (node, *chain.inside)])
        chains[node] = chain
    return chains
