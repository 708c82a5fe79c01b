"""Where an implicit method gets its Jacobian; see kernels/ode/jacobians/jacobian.cuh."""

from gpukern.ode._jacobians._differences import differences
from gpukern.ode._jacobians._pattern import Pattern, count_unknowns
from gpukern.ode._jacobians._provider import Code, Provider
from gpukern.ode._system import System

__all__ = ["Code", "Pattern", "Provider", "count_unknowns", "provider_for"]


def provider_for(system: System) -> Provider:
    problem = system.problem
    return differences(Pattern(count_unknowns(problem.size, problem.dtype)), problem.dtype)
