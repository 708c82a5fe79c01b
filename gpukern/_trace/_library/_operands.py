"""Reading the arguments of a library's function."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op
from gpukern._trace._run import current, refuse
from gpukern._trace._values import is_traced, known, node_of, stand_in


def copy_of(value: Any, dtype: DTypeLike | None = None) -> Any:
    """As np.array: a stand-in with a dtype of its own, which shares no memory."""
    node = node_of(value)
    return stand_in(node if dtype is None else _graph.cast(node, dtype))


def must_know(value: Any, what: str) -> Any:
    """The real object."""
    if is_traced(value):
        refuse(f"{what} must not depend on the time or the state")
    return known(value)


def refuse_options(function: str, **options: Any) -> None:
    """Unless each is None."""
    for name, value in options.items():
        if value is not None:
            refuse(f"it gives {name}= to {function}")


def deliver(result: Any, out: Any) -> Any:
    """For a product's `out=`."""
    if out is None:
        return result
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        refuse("the out= of a product has another shape or dtype than its result")
    out[...] = result
    return out


def require(holds: Any, value: Any) -> Any:
    """For where SciPy would raise an error, which a kernel cannot. The function's whole result is
    then NaN, even if it would have hidden a NaN in `value`."""
    if run := current.get(None):
        run.require(node_of(np.all(holds)))
    return value


def seamless(comparison: Any) -> Any:
    """For one whose sides differ only in rounding, so that sensitivities take it for no jump."""
    node = node_of(comparison)
    if node.op is not Op.MAP:
        return comparison
    marked = node.detail._replace(is_seamless=True)
    return stand_in(Node(node.op, node.inputs, node.shape, node.dtype, marked))
