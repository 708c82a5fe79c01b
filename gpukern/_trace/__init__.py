"""From a Python function in NumPy to a graph, and from that to CUDA C."""

from gpukern._trace._checking import check
from gpukern._trace._run import Untraceable
from gpukern._trace._tracer import Trace, Variable, trace

__all__ = ["Trace", "Untraceable", "Variable", "check", "trace"]
