"""The stand-ins that a traced function computes with. They mean what NumPy means, or refuse."""

from gpukern._trace._values import (  # noqa: F401
    _builtins,
    _choosing,
    _copies,
    _creation,
    _formulas,
    _joining,
    _math,
    _matrices,
    _places,
    _protocols,
    _reductions,
    _shapes,
    _statistics,
    _stencils,
)
from gpukern._trace._values._conversion import (
    adopters,
    as_array,
    is_traced,
    known,
    node_of,
    outer,
    wrap,
)
from gpukern._trace._values._lists import item_at
from gpukern._trace._values._registry import implementation_of, implements
from gpukern._trace._values._replacement import replacement
from gpukern._trace._values._stand_ins import (
    Array,
    Overriding,
    Scalar,
    StandIn,
    Substitute,
    stand_in,
)

__all__ = [
    "Array",
    "Overriding",
    "Scalar",
    "StandIn",
    "Substitute",
    "adopters",
    "as_array",
    "implementation_of",
    "implements",
    "is_traced",
    "item_at",
    "known",
    "node_of",
    "outer",
    "replacement",
    "stand_in",
    "wrap",
]
