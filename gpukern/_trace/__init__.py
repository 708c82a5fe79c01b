"""From a Python function in NumPy to a graph, and from that to CUDA C."""

from gpukern._trace import _library  # noqa: F401
from gpukern._trace._checking import check
from gpukern._trace._emit import Kind, Model, Parameter, Teamwork, event, right_hand_side
from gpukern._trace._fuse import Fused
from gpukern._trace._graph import Node, Structure, separate
from gpukern._trace._results import as_level, as_slope
from gpukern._trace._run import Untraceable
from gpukern._trace._tracer import Trace, Variable, trace

__all__ = [
    "Fused",
    "Kind",
    "Model",
    "Node",
    "Parameter",
    "Structure",
    "Teamwork",
    "Trace",
    "Untraceable",
    "Variable",
    "as_level",
    "as_slope",
    "check",
    "event",
    "right_hand_side",
    "separate",
    "trace",
]
