"""The implicit methods."""

import numpy as np

from gpukern.ode._methods._explicit import braces
from gpukern.ode._methods._method import Method


def rodas(name: str) -> Method:
    return Method(
        namespace="rodas",
        headers=(("rodas.cuh", ()),),
        order=5,
        degree=4,
        live_vectors=10,
        depth=10,
        is_implicit=True,
        takes_mass=True,
        keeps_jacobian=False,
        misjudges_jumps=True,
        parks_vectors=True,
    )


def _radau_constants() -> dict[str, object]:
    """For kernels/ode/methods/radau_tableau.cuh. All follow from the nodes."""
    x = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
    # Of the interpolant's three terms, at the nodes.
    values = np.column_stack([x, x * (1 - x), x * x * (1 - x)])
    slopes = np.column_stack([x**0, 1 - 2 * x, 2 * x - 3 * x * x])
    shifts, vectors = np.linalg.eig(slopes @ np.linalg.inv(values))
    vectors = vectors / vectors[-1]
    real, lower = np.argmin(abs(shifts.imag)), np.argmin(shifts.imag)
    to_stages = np.column_stack(
        [vectors[:, real].real, vectors[:, lower].real, -vectors[:, lower].imag]
    )
    return {
        "NODES": braces(x),
        "REAL_SHIFT": shifts[real].real,
        "COMPLEX_SHIFT": braces([shifts[lower].real, shifts[lower].imag]),
        "TO_SIDES": braces(np.linalg.inv(to_stages)),
        "TO_COEFFICIENTS": braces(np.linalg.solve(values, to_stages)),
    }


def radau(name: str) -> Method:
    return Method(
        namespace="radau",
        headers=(("radau_tableau.cuh", tuple(_radau_constants().items())), ("radau.cuh", ())),
        order=5,
        degree=3,
        live_vectors=14,
        depth=1,
        is_implicit=True,
        has_complex_shift=True,
        waits_in_solves=True,
        takes_mass=True,
    )


def bdf(name: str) -> Method:
    """Its order varies from 1 to 5. For the global error, a usual one is near enough."""
    return Method(
        namespace="bdf",
        headers=(("bdf.cuh", ()),),
        order=4,
        degree=5,
        live_vectors=14,
        depth=1,
        is_implicit=True,
        waits_in_solves=True,
    )
