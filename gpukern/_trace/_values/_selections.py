"""Computing with x[mask] where the mask is traced: on all of x, with the mask kept beside it."""

from collections.abc import Callable
from typing import Any

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op
from gpukern._trace._run import refuse
from gpukern._trace._values._stand_ins import Selection, new_array


def _have_same_detail(a: Node, b: Node) -> bool:
    if a.op is not Op.CONSTANT:
        return bool(a.detail == b.detail)
    if a.detail is b.detail:
        return True
    return _graph.is_known(a) and _graph.is_known(b) and a.detail.tobytes() == b.detail.tobytes()


def _are_equal(first: Node, second: Node) -> bool:
    """As `y > 0` is each time that it is written."""
    pending, seen = [(first, second)], set()
    while pending:
        a, b = pair = pending.pop()
        if a is b or pair in seen:
            continue
        seen.add(pair)
        is_alike = (a.op, a.shape, a.dtype) == (b.op, b.shape, b.dtype)
        if not is_alike or len(a.inputs) != len(b.inputs) or not _have_same_detail(a, b):
            return False
        pending += zip(a.inputs, b.inputs, strict=True)
    return True


def with_masks(items: tuple[Any, ...]) -> list[Any]:
    """An index, with the mask in place of the indices that np.nonzero() gave for it."""
    places = [k for k, x in enumerate(items) if type(x) is Selection]
    if not places:
        return list(items)
    first = items[places[0]]
    found = items[places[0] : places[-1] + 1]
    if len(found) != len(first.mask.shape) or not all(
        type(x) is Selection and x.mask is first.mask and x.positions == (x.node, axis)
        for axis, x in enumerate(found)
    ):
        first.to_node()
    return [*items[: places[0]], new_array(first.mask), *items[places[-1] + 1 :]]


def spread_selections(operands: list[Any]) -> tuple[list[Any], Callable[[Node], Selection] | None]:
    """Operands of an elementwise function, with all of x for each x[mask]. If there is one, also
    the function that selects from the result."""
    for first in operands:
        if type(first) is Selection:
            break
    else:
        return operands, None
    for x in operands:
        if type(x) is not Selection:
            if getattr(x, "shape", ()):
                first.to_node()
        elif x.axes != first.axes or not _are_equal(x.mask, first.mask):
            refuse("it combines selections by two different masks that depend on its arguments")
    spread = [new_array(x.node) if type(x) is Selection else x for x in operands]
    return spread, lambda node: Selection(node, first.mask, first.axes)
