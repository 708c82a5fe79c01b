"""An item of a list at a traced index, as in doses[int(t / 10)]."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._run import current
from gpukern._trace._values._conversion import node_of
from gpukern._trace._values._stand_ins import Scalar, stand_in

# A list of just these classes becomes a table. Integers among floats count as floats.
_TABLES = [{float}, {int, float}, {complex}, {np.float64}, {np.complex128}, {np.float32}]


def item_at(items: Sequence[Any], index: Any) -> Any:
    """An index that is out of range makes the function's result NaN."""
    if index.dtype.kind not in "iu" and index.__class__ is not bool:
        raise TypeError(f"list indices must be integers or slices, not {index.__class__.__name__}")
    if not items:
        raise IndexError("list index out of range")
    index, length = stand_in(node_of(index, np.dtype(np.int64))), len(items)
    current.get().require(node_of((index >= -length) & (index < length)))
    index %= length
    classes = set(map(type, items))
    if classes in _TABLES or (classes == {int} and max(map(abs, items)) < 2**53):
        node = _graph.gather(_graph.constant(list(items)), node_of(index))
        return Scalar(node, not issubclass(classes.pop(), np.generic))
    low, high = 0, length  # Each item is a path of its own.
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if index < middle else (middle, high)
    return items[low]
