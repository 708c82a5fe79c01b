"""Where an implicit method gets its Jacobian; see kernels/ode/jacobians/jacobian.cuh."""

import typing

from gpukern.ode._jacobians._differences import Differences
from gpukern.ode._jacobians._options import Context, exact_recipe, with_jacobian
from gpukern.ode._jacobians._pattern_types import pattern_type
from gpukern.ode._jacobians._provider import Code, Provider, Recipe
from gpukern.ode._system import System

__all__ = [
    "Code",
    "Context",
    "Provider",
    "exact_recipe",
    "pattern_type",
    "provider_for",
    "with_jacobian",
]


def provider_for(system: System) -> Provider:
    return typing.cast(Recipe, system.problem.sources.jacobian or Differences()).provider(system)
