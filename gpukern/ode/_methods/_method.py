"""All that the host knows of a method. kernels/ode/methods/method.cuh has the device's side."""

from typing import NamedTuple


class Method(NamedTuple):
    namespace: str  # in gk::ode, of its Needs and its Method
    # Its headers in order, by their paths from kernels/ode/methods, with values to fill in.
    headers: tuple[tuple[str, tuple[tuple[str, object], ...]], ...]
    order: int  # of the solution
    degree: int  # of the interpolant
    live_vectors: int  # that a step works on at once, the state included
    depth: int  # as in its Needs
    is_local: bool = True  # `depth` bounds a step, so a part of the system can take one alone
    is_implicit: bool = False  # It needs a Jacobian and a linear solver...
    has_complex_shift: bool = False  # ...and another for these.
    waits_in_solves: bool = False  # An attempt goes on from a solve that waited for the host.
    keeps_jacobian: bool = True  # from one attempt to the next
    takes_mass: bool = False
    misjudges_jumps: bool = False  # in the state; see kernels/ode/sides.cuh
    parks_vectors: bool = False  # Its Needs name some for kernels/ode/stores/parked.cuh.
    leg_name: str = ""  # It has one if it solves a leg for "auto"; see kernels/ode/switching.cuh...
    others_degree: int = 0  # ...and this is the highest of the other legs' methods.

    @property
    def may_switch(self) -> bool:
        return bool(self.leg_name)

    @property
    def kept_degree(self) -> int:
        """Of the polynomials that it writes for dense output."""
        return max(self.degree, self.others_degree)
