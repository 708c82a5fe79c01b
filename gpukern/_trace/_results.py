"""What a function returned, as the solver takes it.

A result that these refuse is a mistake, which the solver reports once it calls the function itself.
"""

import math
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Shape
from gpukern._trace._run import Untraceable
from gpukern._trace._spreading import spread


def as_slope(result: Node, shape: Shape, dtype: np.dtype[Any]) -> Node:
    """`shape` is that of the function's y. One number is the slope of every component."""
    size = math.prod(shape)
    is_column = len(shape) > 1 and result.size in (1, size)
    if not (result.shape in ((size,), (), (1,)) or is_column or result.size == 1 == size):
        raise Untraceable(f"it returns the shape {result.shape}")
    if result.dtype.kind == "c" and dtype.kind != "c":
        raise Untraceable(f"it returns {result.dtype}, but y0 is {dtype}; make y0 complex")
    return _graph.broadcast(_graph.reshape(_graph.cast(result, dtype), (result.size,)), (size,))


def as_level(result: Node) -> Node:
    """Of an event."""
    if result.size != 1 or result.dtype.kind == "c":
        raise Untraceable("it does not return one real number")
    return spread(_graph.cast(_graph.reshape(result, ()), float))


def as_values(result: Node) -> Node:
    """Of an observable. Counts and truth values become floats, so that a missing one can be NaN."""
    if len(result.shape) > 1 or not result.size:
        raise Untraceable(f"it returns the shape {result.shape}")
    is_kept = result.dtype.name in ("float32", "complex64", "complex128")
    return spread(_graph.reshape(result if is_kept else _graph.cast(result, float), (result.size,)))
