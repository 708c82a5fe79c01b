"""Where an implicit method gets its Jacobian; see kernels/ode/jacobians/jacobian.cuh."""

from gpukern.ode._jacobians._differences import differences
from gpukern.ode._jacobians._pattern_types import count_unknowns, pattern_type
from gpukern.ode._jacobians._provider import Code, Provider
from gpukern.ode._patterns import Pattern
from gpukern.ode._system import System

__all__ = ["Code", "Provider", "count_unknowns", "pattern_type", "provider_for"]


def provider_for(system: System) -> Provider:
    problem = system.problem
    return differences(Pattern(count_unknowns(problem.size, problem.dtype)), problem.dtype)
