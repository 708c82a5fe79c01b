"""All that the host knows of a method. kernels/ode/methods/method.cuh has the device's side."""

from typing import NamedTuple


class Method(NamedTuple):
    namespace: str  # in gk::ode, of its Needs and its Method
    # Its headers in kernels/ode/methods, in order, each with the values of its placeholders.
    headers: tuple[tuple[str, tuple[tuple[str, object], ...]], ...]
    order: int  # of the solution
    degree: int  # of the interpolant
    live_vectors: int  # that a step works on at once, the state included
    depth: int  # as in its Needs
