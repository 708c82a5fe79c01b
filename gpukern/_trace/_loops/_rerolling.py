"""The passes in their order, and whether they are worth it."""

from collections.abc import Sequence

from gpukern._trace._graph import Node, Op, in_order
from gpukern._trace._loops._batching import batch
from gpukern._trace._loops._chains import LONG
from gpukern._trace._loops._forms import classify
from gpukern._trace._loops._pieces import MIN_LANES
from gpukern._trace._loops._tidying import tidy

# Scalar code has no index arithmetic and fits in registers, so it is kept unless it shrinks a lot.
MIN_NODES = 150
MIN_GAIN = 1.25

_FOLDING = frozenset(["add", "subtract", "maximum", "minimum", "where"])


def _may_have_loops(order: Sequence[Node]) -> bool:
    pieces = sum(len(node.inputs) for node in order if node.op is Op.ASSEMBLE)
    links = sum(node.detail.name in _FOLDING for node in order if node.op is Op.MAP)
    return pieces >= MIN_LANES or links >= LONG - 1


def reroll(roots: Sequence[Node]) -> list[Node]:
    """Nodes with the same values, but for the rounding of sums, in which the elements and terms
    that have one expression are computed by one array expression."""
    order = in_order(roots)
    if len(order) < MIN_NODES or not _may_have_loops(order):
        return list(roots)
    tidied, tidy_order = tidy(list(roots), order)
    rerolled = batch(tidied, classify(tidied, tidy_order))
    return rerolled if len(in_order(rerolled)) * MIN_GAIN <= len(order) else list(roots)
