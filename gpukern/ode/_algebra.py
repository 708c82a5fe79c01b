"""Joining a Jacobian's provider and a linear solver, for an implicit method."""

import functools
from typing import NamedTuple

import numpy as np

from gpukern.ode import _jacobians, _linear
from gpukern.ode._glue import Glue
from gpukern.ode._jacobians import Code, Provider, pattern_type
from gpukern.ode._linear import Need, Offer
from gpukern.ode._mass import MassShape
from gpukern.ode._methods import Method
from gpukern.ode._strategy import Demand, Team
from gpukern.ode._system import System, filled_in
from gpukern.ode._workspace import Workspace


class Algebra(NamedTuple):
    system: System
    provider: Provider
    mass: MassShape | None
    keeps_jacobian: bool
    need: Need
    offer: Offer

    def write(self, workspace: Workspace, glue: Glue) -> Code:
        """The expression is the provider's. The solvers have the first call on shared memory."""
        offer, pattern, mass = self.offer, self.provider.pattern, self.mass
        real = np.finfo(self.system.problem.dtype).dtype
        solvers = {"REAL_SOLVER": offer.write(workspace, real), "COMPLEX_SOLVER": "void"}
        if self.need.has_complex_shift:
            solvers["COMPLEX_SOLVER"] = offer.write(workspace, np.result_type(real, np.complex64))
        provider = self.provider.write(workspace, glue)
        is_coloured = self.provider.needs_colours and offer.reads_entries
        # In shared memory they would take the room of another block.
        is_passing = workspace.strategy.team == Team.THREAD and self.provider.is_exact
        take = workspace.near if is_passing and not self.keeps_jacobian else workspace.lasting
        matrices = {
            "PATTERN": pattern_type(
                pattern, workspace, literal=offer.is_literal, coloured=is_coloured
            ),
            "ENTRIES": take(real, pattern.entries if offer.reads_entries else 1),
            "IS_GIVEN": not self.provider.is_exact,
            "IS_CONSTANT": self.provider.is_constant,
            "HAS_MASS": mass is not None,
            "MASS_IS_DIAGONAL": mass is None or mass.is_diagonal,
            "MASS_PATTERN": "Pattern",
            "FREEDOM_PATTERN": "Pattern",
        }
        if mass:
            type_of = functools.partial(pattern_type, literal=offer.is_literal, coloured=False)
            matrices["MASS_PATTERN"] = type_of(mass.pattern, workspace)
            if mass.has_constraints and not mass.is_diagonal:
                matrices["FREEDOM_PATTERN"] = type_of(mass.freedoms, workspace)
        before = filled_in("jacobians/patterns.cuh") | filled_in("jacobians/matrices.cuh", matrices)
        before |= {**provider.before, **offer.headers, **filled_in("linear/solvers.cuh", solvers)}
        return provider._replace(before=before)


def choose(system: System, method: Method, demand: Demand, mass: MassShape | None) -> Algebra:
    provider = _jacobians.provider_for(system)
    demand = demand._replace(needs_warps=demand.needs_warps or provider.needs_warps)
    need = Need(provider.pattern, None, demand, method.has_complex_shift)
    if mass:
        need = need._replace(
            mass=mass.reached_with(provider.pattern),
            needs_pivoting=mass.has_constraints or not mass.is_diagonal,
        )
    local = provider.local.pattern if provider.local else None
    need = need._replace(local=local, is_exact=provider.is_exact, can_wait=method.waits_in_solves)
    offer = _linear.choose(need)
    return Algebra(
        system,
        (offer.reads_local and provider.local) or provider,
        mass,
        method.keeps_jacobian,
        need,
        offer,
    )
