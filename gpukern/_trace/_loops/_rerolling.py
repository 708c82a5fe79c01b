"""The passes in their order, and whether they are worth it. Only a large graph imports them."""

from collections.abc import Sequence

from gpukern._trace._graph import Node, Op, in_order

# Scalar code has no index arithmetic and fits in registers, so it is kept unless it shrinks a lot.
MIN_NODES = 150
MIN_GAIN = 1.25
# Indices from tables take a small system out of its thread's registers, as in a reaction network.
SMALL_RESULT, SMALL_GRAPH, COST_OF_TABLES = 32, 1000, 4

_FOLDING = frozenset(["add", "subtract", "maximum", "minimum", "where"])


def _may_have_loops(order: Sequence[Node]) -> bool:
    from gpukern._trace._loops._chains import LONG
    from gpukern._trace._loops._pieces import MIN_LANES

    pieces = sum(len(node.inputs) for node in order if node.op is Op.ASSEMBLE)
    links = sum(node.detail.name in _FOLDING for node in order if node.op is Op.MAP)
    return pieces >= MIN_LANES or links >= LONG - 1


def _tables(order: Sequence[Node]) -> int:
    return sum(node.op in (Op.GATHER, Op.SPARSE) for node in order)


def reroll(roots: Sequence[Node]) -> list[Node]:
    """Nodes with the same values, but for the rounding of sums, in which the elements and terms
    that have one expression are computed by one array expression."""
    order = in_order(roots)
    if len(order) < MIN_NODES or not _may_have_loops(order):
        return list(roots)
    from gpukern._trace._loops._batching import batch
    from gpukern._trace._loops._forms import classify
    from gpukern._trace._loops._tidying import tidy

    tidied, tidy_order = tidy(list(roots), order)
    rerolled = batch(tidied, classify(tidied, tidy_order))
    new_order, gain = in_order(rerolled), MIN_GAIN
    is_small = len(order) <= SMALL_GRAPH and sum(x.size for x in roots) <= SMALL_RESULT
    if is_small and _tables(new_order) > _tables(order):
        gain *= COST_OF_TABLES
    return rerolled if len(new_order) * gain <= len(order) else list(roots)
