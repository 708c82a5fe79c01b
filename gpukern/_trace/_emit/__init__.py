"""From a graph to CUDA C.

`lower` rewrites it, `choose_kept` says which nodes must be computed ahead, and a `Writer` writes
the statements for one element of any other. `right_hand_side` and `event` do all of that for the
solver.
"""

from gpukern._trace._emit._functions import expression, fold_type, header, type_name
from gpukern._trace._emit._indices import Index
from gpukern._trace._emit._keeping import choose as choose_kept
from gpukern._trace._emit._lowering import lower
from gpukern._trace._emit._models import (
    STATE,
    TIME,
    Kind,
    Model,
    Teamwork,
    action,
    derived,
    event,
    matrix,
    observable,
    right_hand_side,
    vector,
)
from gpukern._trace._emit._parameters import Parameter
from gpukern._trace._emit._passes import Passes
from gpukern._trace._emit._writer import Reader, Writer

__all__ = [
    "STATE",
    "TIME",
    "Index",
    "Kind",
    "Model",
    "Parameter",
    "Passes",
    "Reader",
    "Teamwork",
    "Writer",
    "action",
    "choose_kept",
    "derived",
    "event",
    "expression",
    "fold_type",
    "header",
    "lower",
    "matrix",
    "observable",
    "right_hand_side",
    "type_name",
    "vector",
]
