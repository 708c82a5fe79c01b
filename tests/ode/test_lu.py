"""The LU solvers. Newton's iteration solves a linear problem at once if they are right, and a step
of Radau is then a Pade approximant. That takes a real and a complex matrix."""

import numpy as np
import pytest
from ode.stiff_problems import assert_close
from support import EXHAUSTIVE, sanitized

import gpukern as gk
from gpukern.ode import Each, _linear
from gpukern.ode._linear import _dense, _unrolled

BY_COMPONENT = """
__device__ %(T)s rhs(int i, double t, gk::State y, const %(T)s *matrix) {
    %(T)s sum = 0;
    for (int j = 0; j < %(N)s; ++j) sum += matrix[i * %(N)s + j] * y[j];
    return sum;
}"""
AT_ONCE = """
__device__ void rhs(double t, const %(T)s *y, %(T)s *dy, const %(T)s *matrix) {
    for (int i = 0; i < %(N)s; ++i) {
        dy[i] = 0;
        for (int j = 0; j < %(N)s; ++j) dy[i] += matrix[i * %(N)s + j] * y[j];
    }
}"""

CASES = {
    "a thread": (_dense.offer_thread, AT_ONCE, 5, "f8"),
    "a block": (_dense.offer_block, BY_COMPONENT, 37, "f8"),
}
if EXHAUSTIVE:
    CASES |= {
        "registers": (_unrolled.offer, BY_COMPONENT, 5, "f8"),
        "registers, complex": (_unrolled.offer, AT_ONCE, 2, "c16"),
        "registers, single": (_unrolled.offer, AT_ONCE, 3, "f4"),
        "a thread, complex": (_dense.offer_thread, BY_COMPONENT, 3, "c8"),
        "a thread, global memory": (_dense.offer_thread, AT_ONCE, 32, "f8"),
        "one unknown": (_dense.offer_block, BY_COMPONENT, 1, "f8"),
        "a warp": (_dense.offer_block, BY_COMPONENT, 16, "c16"),
        "a block, single": (_dense.offer_block, BY_COMPONENT, 65, "f4"),
        "a block with one caller": (_dense.offer_block, AT_ONCE, 33, "f8"),
        "a block, global memory": (_dense.offer_block, BY_COMPONENT, 261, "f8"),
    }


@pytest.mark.parametrize(("offer", "source", "size", "dtype"), CASES.values(), ids=CASES)
@pytest.mark.slow
def test_a_step_is_the_pade_approximant(device, monkeypatch, offer, source, size, dtype):
    monkeypatch.setattr(_linear, "_DIRECT", [offer])
    random, unit = np.random.default_rng(size), np.eye(size)
    parts = random.normal(size=(2, 2, size, size)) / size**0.5 / 2  # Fast growth cuts the step.
    matrices = (parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0]).astype(dtype)
    matrices[1] *= random.random((size, size)) < 3 / size
    # Rows of M and J in another order need pivots, and leave the solution as it is.
    order = np.arange(size) if offer is _unrolled.offer else np.roll(np.arange(size), 2)
    mass = np.diag(np.linspace(1, 2, size))
    y0 = (np.cos(np.arange(size)) / 2 - 0.6).astype(dtype)  # A fall through 0 may halve the step.
    with sanitized():
        ensemble = gk.ode.solve_ensemble(
            *(source, (0, 1), y0, "Radau"),
            args=(Each((mass @ matrices)[:, order].astype(dtype)),),
            mass=mass[order],
            first_step=1,
            atol=1,
        )
    assert ensemble.nfev.tolist() == [8, 8]  # the first slope, two iterations, and the last slope
    for y1, z in zip(ensemble.y[:, :, 0], matrices, strict=True):
        above, below = unit + z * 2 / 5 + z @ z / 20, unit - z * 3 / 5 + z @ z * 3 / 20
        expected = np.linalg.solve(below - z @ z @ z / 60, above @ y0)
        assert_close(y1, expected, atol=1e-12 if dtype in ("f8", "c16") else 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("offer", "source", "size", "dtype"), CASES.values(), ids=CASES)
def test_a_pivot_that_is_only_rounding_is_singular(device, monkeypatch, offer, source, size, dtype):
    """The components' sum is conserved, so the matrix is regular only by its shift."""
    if size == 1:
        pytest.skip("nothing cancels")
    monkeypatch.setattr(_linear, "_DIRECT", [offer])
    matrix = np.random.default_rng(size).integers(1, 9, (size, size)).astype(dtype)
    matrix -= np.diag(matrix.sum(axis=0))
    order = np.arange(size) if offer is _unrolled.offer else np.roll(np.arange(size), 2)
    options = {"args": (Each(matrix[None, order]),), "mass": np.eye(size)[order], "step_limit": 1}
    for step, is_singular in [(1e25, True), (1, False)]:
        problem = (source, (0, step), np.zeros(size, dtype), "Radau")
        ensemble = gk.ode.solve_ensemble(*problem, first_step=step, atol=1, **options)
        assert (ensemble.nfev[0] == 1) == is_singular  # No stage is taken then.
