"""Joining the paths through a helper where it returns, so that its caller sees no branch.

A helper that is given nothing which it could change may be run again and again. A loop that calls
it for 1,000 sites then has one path, and not 2^1000.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from gpukern._trace import _graph, _values
from gpukern._trace._branches import NO_RESULT, Paths
from gpukern._trace._graph import Node
from gpukern._trace._merging import Likeness, merge
from gpukern._trace._run import Identity, keeps

_NUMBERS = (bool, int, float, complex)


class CannotJoin(BaseException):
    """The caller must go down each path itself."""


def _numbers_in(result: Any) -> list[Any]:
    items = list(result) if type(result) in (tuple, list) else [result]
    for x in items:
        is_number = type(x) in _NUMBERS or issubclass(type(x), np.number | np.bool_)
        if type(x) is not _values.Scalar and not is_number:
            raise CannotJoin
        if type(x) is int and abs(x) > 2**53:
            raise CannotJoin
    return items


def _common_class(a: type, b: type) -> type:
    """A Python number gives way to a floating-point one, as it does in arithmetic."""
    if a is b:
        return a
    for weak, strong in (a, b), (b, a):
        if weak in (int, float) and issubclass(strong, float | np.floating):
            return strong
        if weak is complex and strong is np.complex128:
            return strong
    raise CannotJoin


def _nan_like(result: Any) -> Any:
    items = [float("nan") for _ in _numbers_in(result)]
    return type(result)(items) if type(result) in (tuple, list) else items[0]


def _join(likeness: Likeness, given: Collection[Node], condition: Node, *sides: Any) -> Any:
    a, b = (_nan_like(x) if own is NO_RESULT else own for own, x in (sides, sides[::-1]))
    true, false = _numbers_in(a), _numbers_in(b)
    is_sequence = type(a) in (tuple, list) or type(b) in (tuple, list)
    if len(true) != len(false) or (is_sequence and type(a) is not type(b)):
        raise CannotJoin
    classes = [_common_class(x.__class__, y.__class__) for x, y in zip(true, false, strict=True)]
    if bool in classes and keeps(Identity.TRUTHS):
        raise CannotJoin
    dtypes = list(map(np.dtype, classes))
    nodes = [list(map(_values.node_of, side, dtypes)) for side in (true, false)]
    merged = merge(likeness, condition, nodes[0], nodes[1], given)
    items = [_values.Scalar(x, cls in _NUMBERS) for x, cls in zip(merged, classes, strict=True)]
    return type(a)(items) if is_sequence else items[0]


def joined(
    paths: Paths, likeness: Likeness, call: Callable[[], Any], given: Collection[Node]
) -> Any:
    """`paths` are new, and decide for the call. `given` are the nodes of its arguments."""

    def run() -> Any:
        result = call()
        if paths.count > 1:
            if paths.requirements:
                raise CannotJoin
            if result is not None:
                _numbers_in(result)
        return result

    try:
        result = paths.follow(run, lambda *fork: _join(likeness, given, *fork))
    except Exception:
        if paths.count > 1:
            raise CannotJoin from None  # The caller may handle it, on that path alone.
        raise
    if result is NO_RESULT:
        raise CannotJoin
    return result


def for_all_elements(result: Node, replacements: dict[Node, Node]) -> Node:
    """What computes for arrays what `result` does for the scalars that they replace."""
    nodes = dict(replacements)
    for node in _graph.in_order([result]):
        if node not in nodes and any(x in nodes for x in node.inputs):
            if node.op is not _graph.Op.MAP or node.shape:
                raise CannotJoin
            inputs = tuple([nodes.get(x, x) for x in node.inputs])
            shape = max(x.shape for x in inputs)  # Each has the shape of them all, or ().
            nodes[node] = Node(node.op, inputs, shape, node.dtype, node.detail)
    return nodes.get(result, result)
