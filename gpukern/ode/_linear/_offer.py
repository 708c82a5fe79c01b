"""What the host knows of a linear solver; kernels/ode/linear/linear.cuh has the device's side."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpukern.ode._patterns import Pattern
from gpukern.ode._strategy import Demand, Strategy
from gpukern.ode._workspace import Workspace


class Need(NamedTuple):
    """All that the choice of a linear solver depends on."""

    jacobian: Pattern
    mass: Pattern | None  # the further entries that a mass matrix brings
    demand: Demand
    has_complex_shift: bool  # as well as a real one
    needs_pivoting: bool = False  # With its mass, a diagonal entry may be 0 for every shift.
    local: Pattern | None = None  # the Jacobian's without its wide couplings, if that is known
    is_exact: bool = True  # The entries leave nothing out.
    can_wait: bool = False  # for the host, within a solve

    @property
    def unknowns(self) -> int:
        return self.jacobian.size

    @property
    def parts(self) -> int:
        """The real unknowns of a component."""
        return self.unknowns // self.demand.size

    @property
    def matrix(self) -> Pattern | None:
        """That of shift M - J, unless it is full."""
        if self.jacobian.is_full:
            return None
        if not self.mass or self.mass.entries == self.unknowns:
            return self.jacobian
        both = self.jacobian, self.mass
        rows, columns = np.hstack([x.rows() for x in both]), np.hstack([x.columns for x in both])
        return Pattern.of_entries(self.unknowns, rows, columns)


class Offer(NamedTuple):
    """A linear solver that suits a Need."""

    strategy: Strategy  # with a Private, Resident or Streaming store
    headers: Mapping[str, str]  # by name
    # Takes memory for a solver whose Scalar has that dtype, and gives the solver's C++ type.
    write: Callable[[Workspace, np.dtype[Any]], str]
    reads_entries: bool = True  # as in C++; if not, the Jacobian's take no memory
    is_literal: bool = False  # It indexes them only with constants, so they may be in registers.
    is_cheap: bool = False  # so each stage may have its own copy of a solve
    reads_local: bool = False  # Its Pattern and its entries are those of Need.local.
