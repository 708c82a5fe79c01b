"""From a Python function in NumPy to a graph, and from that to CUDA C."""

from typing import TYPE_CHECKING

from gpukern._trace import _library  # noqa: F401
from gpukern._trace._checking import check
from gpukern._trace._emit import (
    Kind,
    Model,
    Parameter,
    Teamwork,
    action,
    event,
    observable,
    right_hand_side,
    vector,
)
from gpukern._trace._graph import Graph, Node, Structure, separate
from gpukern._trace._places import noting_lines
from gpukern._trace._results import as_level, as_slope, as_values
from gpukern._trace._run import Untraceable
from gpukern._trace._tracer import Trace, Variable, trace

if TYPE_CHECKING:
    from gpukern._trace._derivative import (
        Derivative,
        Facts,
        Linearisation,
        NoRule,
        Variation,
        Varied,
        at_event,
        derivative,
        evaluated,
        extended,
        has_rivals,
        moving_jump,
        place_of_jump,
        reads_state,
    )
    from gpukern._trace._fuse import Eager, Fused
else:

    def __getattr__(name: str) -> object:
        """A first solve waits for no import that it does not need."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name in ("Eager", "Fused"):
            from gpukern._trace import _fuse

            return getattr(_fuse, name)
        from gpukern._trace import _derivative

        return getattr(_derivative, name)


__all__ = [
    "Derivative",
    "Eager",
    "Facts",
    "Fused",
    "Graph",
    "Kind",
    "Linearisation",
    "Model",
    "NoRule",
    "Node",
    "Parameter",
    "Structure",
    "Teamwork",
    "Trace",
    "Untraceable",
    "Variable",
    "Variation",
    "Varied",
    "action",
    "as_level",
    "as_slope",
    "as_values",
    "at_event",
    "check",
    "derivative",
    "evaluated",
    "event",
    "extended",
    "has_rivals",
    "moving_jump",
    "noting_lines",
    "observable",
    "place_of_jump",
    "reads_state",
    "right_hand_side",
    "separate",
    "trace",
    "vector",
]
