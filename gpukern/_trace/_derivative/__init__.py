"""The derivatives of a graph, and where they can be other than zero.

`forward` gives the tangent of any graph. A `Derivative` is that of a right-hand side, with its
CUDA C. `extended` gives a function its sensitivities.
Complex numbers are differentiated over the reals.
"""

from gpukern._trace._derivative._algebra import Algebra
from gpukern._trace._derivative._facts import Facts
from gpukern._trace._derivative._functions import NoRule
from gpukern._trace._derivative._jacobian import Derivative, Linearisation, derivative
from gpukern._trace._derivative._jumps import has_rivals, moving_jump, place_of_jump, reads_state
from gpukern._trace._derivative._sensitivity import Variation, Varied, at_event, evaluated, extended
from gpukern._trace._derivative._tangents import forward

__all__ = [
    "Algebra",
    "Derivative",
    "Facts",
    "Linearisation",
    "NoRule",
    "Variation",
    "Varied",
    "at_event",
    "derivative",
    "evaluated",
    "extended",
    "forward",
    "has_rivals",
    "moving_jump",
    "place_of_jump",
    "reads_state",
]
