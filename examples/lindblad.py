"""A driven Ising chain whose spins decay: a Lindblad master equation, under our own step control.

    rho' = -i [H, rho] + sum_j (c_j rho c_j^H - {c_j^H c_j, rho} / 2)

SciPy assembles the right-hand side as one sparse complex matrix that acts on the flattened rho.
`gk.ode.step` takes the steps, and a PI controller chooses their sizes. Only scalars leave the
device until the end, when rho is checked against SciPy's matrix exponential.

    python lindblad.py [--spins N]
"""

import argparse
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import expm_multiply

import gpukern as gk
from gpukern.testing import assert_allclose

RHS = Path(__file__).with_suffix(".cu").read_text()
DRIVE, COUPLING, DECAY = 2.0, 1.0, 0.3
TIMES = np.linspace(0, 3, 7)
RTOL, ATOL = 1e-8, 1e-12


def lowering_operators(spins: int) -> list[sparse.csr_array]:
    """For each spin, the operator that takes it from 1 (excited) to 0."""
    lower = sparse.csr_array([[0.0, 1.0], [0.0, 0.0]])
    eye = sparse.eye_array
    return [
        sparse.kron(sparse.kron(eye(2**j), lower), eye(2 ** (spins - 1 - j)), format="csr")
        for j in range(spins)
    ]


def liouvillian(spins: int) -> sparse.csr_array:
    """The matrix L of rho' = L rho. Flattened by rows, A rho B is kron(A, B.T) rho."""
    lowering = lowering_operators(spins)
    number = [c.T @ c for c in lowering]
    hamiltonian = sum(DRIVE / 2 * (c + c.T) for c in lowering)
    hamiltonian += sum(COUPLING * a @ b for a, b in pairwise(number))
    drift = -1j * hamiltonian - DECAY / 2 * sum(number)
    eye = sparse.eye_array(2**spins)
    jumps = sum(DECAY * sparse.kron(c, c, format="csr") for c in lowering)
    return sparse.csr_array(sparse.kron(drift, eye) + sparse.kron(eye, drift.conj()) + jumps)


@dataclass
class Integrator:
    """Dormand and Prince's 5(4) pair, with Gustafsson's PI control of the step size."""

    y: gk.DeviceArray
    args: tuple[gk.DeviceArray, ...]
    t: float = 0.0
    h: float = 1e-3
    last_error: float = 1.0
    accepted: int = 0
    rejected: int = 0

    def advance_to(self, end: float) -> None:
        """Step until the time is exactly `end`."""
        while self.t < end:
            stop = min(self.t + self.h, end)
            h = stop - self.t
            y1, estimate = gk.ode.step(RHS, self.t, self.y, h, "RK45", self.args)
            # The max norm, since few of rho's elements are large and an RMS would hide them.
            error = gk.error_norm(estimate, self.y, y1, rtol=RTOL, atol=ATOL, norm="max")
            if not np.isfinite(error):
                raise FloatingPointError(f"rho is not finite after t = {self.t}")
            error = max(error, 1e-10)
            if error < 1:
                if stop < end:  # a step cut short says little about the next
                    self.h = h * min(0.9 * error**-0.14 * self.last_error**0.08, 5)
                    self.last_error = error
                self.t, self.y = stop, y1
                self.accepted += 1
            else:
                self.h = h * max(0.9 * error**-0.2, 0.2)
                self.rejected += 1


def main() -> None:
    """Integrate from the ground state, print observables, and check the result."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spins", type=int, default=3 if gk.current_device() == "cpu" else 8)
    spins = parser.parse_args().spins
    states = 2**spins

    matrix = liouvillian(spins)
    rho0 = np.zeros(states**2, complex)
    rho0[0] = 1
    print(f"{spins} spins on {gk.current_device().name}: ", end="")
    print(f"{matrix.shape[0]:,} equations, {matrix.nnz:,} nonzeros")

    # Upload the operator once: NumPy arrays among `args` would be uploaded for every step.
    indices = (gk.asarray(a, np.int32) for a in (matrix.indptr, matrix.indices))
    operator = (*indices, gk.asarray(matrix.data))
    excited_share = gk.asarray(np.bitwise_count(np.arange(states)) / spins)
    integrator = Integrator(gk.asarray(rho0), operator)
    Integrator(integrator.y, operator).advance_to(1e-3)  # compile before the clock starts

    seconds = 0.0
    print(f"{'t':>5} {'excited':>10} {'purity':>10} {'|trace - 1|':>12} {'|rho - rho^H|':>14}")
    for t in TIMES:
        start = time.perf_counter()
        integrator.advance_to(t)
        seconds += time.perf_counter() - start
        rho = integrator.y.reshape(states, states)
        excited = gk.dot(gk.diagonal(rho).real, excited_share)
        purity = gk.vdot(rho, rho).real
        drift = abs(gk.trace(rho) - 1)
        asymmetry = gk.max_error(rho, rho.T.conj())
        print(f"{t:5.2f} {excited:10.6f} {purity:10.6f} {drift:12.1e} {asymmetry:14.1e}")
    print(f"{integrator.accepted} steps and {integrator.rejected} rejections in {seconds:.3f} s")

    start = time.perf_counter()
    exact = expm_multiply(matrix * TIMES[-1], rho0)
    seconds = time.perf_counter() - start
    error = gk.max_error(integrator.y, gk.asarray(exact))
    print(f"largest error: {error:.1e}, against SciPy's expm_multiply ({seconds:.3f} s)")
    assert_allclose(integrator.y, exact, rtol=0, atol=RTOL)


if __name__ == "__main__":
    main()
