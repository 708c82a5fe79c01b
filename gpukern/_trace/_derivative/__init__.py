"""The derivatives of a graph, and where they can be other than zero.

`forward` gives the tangent of any graph. A `Derivative` is that of a right-hand side, with its
CUDA C. Complex numbers are differentiated over the reals.
"""

from gpukern._trace._derivative._algebra import Algebra
from gpukern._trace._derivative._facts import Facts
from gpukern._trace._derivative._functions import NoRule
from gpukern._trace._derivative._jacobian import Derivative, Linearisation, derivative
from gpukern._trace._derivative._tangents import forward

__all__ = ["Algebra", "Derivative", "Facts", "Linearisation", "NoRule", "derivative", "forward"]
