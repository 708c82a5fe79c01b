"""Spectroscopy of a transmon: a driven open quantum system, swept over the drive's detuning.

    rho' = -i [H, rho] + sum_c (c rho c^H - {c^H c, rho} / 2)
    H = -detuning n + anharmonicity n (n - 1) / 2 + pulse(t) (a + a^H) / 2

The model is plain NumPy, and the pulse is a table of samples. Each detuning is a member of an
ensemble, and `observe` keeps four expectation values at each time instead of the density matrix.
The spectrum has the line from level 0 to 1 and, at half the anharmonicity, the two-photon line to
level 2. Some members are checked against SciPy, which solves the same functions.

    python spectroscopy.py [--detunings N]
"""

import argparse
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import integrate

import gpukern as gk

LEVELS, ANHARMONICITY, DECAY, DEPHASING = 4, -4.0, 0.01, 0.005
TIMES = np.linspace(0, 12, 49)

a = np.diag(np.sqrt(np.arange(1, LEVELS)), 1)
n = a.T @ a
JUMPS = [np.sqrt(DECAY) * a, np.sqrt(2 * DEPHASING) * n]
# A Hamiltonian with the losses as its imaginary part.
STEADY = ANHARMONICITY / 2 * n @ (n - np.eye(LEVELS)) - 0.5j * sum(c.T @ c for c in JUMPS)

# As a waveform generator would play it. Its area is 3 pi, which inverts a qubit at resonance.
SAMPLE_TIMES = np.linspace(0, 12, 25)
SAMPLES = np.pi / 2 * np.sin(np.pi * SAMPLE_TIMES / 12) ** 2

Vector = NDArray[np.complex128]


def lindblad(t: float, y: Vector, detuning: float) -> Any:
    """The master equation, for the flattened density matrix."""
    rho = y.reshape(LEVELS, LEVELS)
    h = STEADY - detuning * n + np.interp(t, SAMPLE_TIMES, SAMPLES) / 2 * (a + a.T)
    change = -1j * (h @ rho - rho @ h.conj().T) + sum(c @ rho @ c.T for c in JUMPS)
    return change.ravel()


def expectations(t: float, y: Vector, detuning: float) -> Any:
    """The populations of levels 1 and 2, the field, and the purity."""
    rho = y.reshape(LEVELS, LEVELS)
    return rho[1, 1], rho[2, 2], np.trace(a @ rho), np.trace(rho @ rho)


def with_scipy(ground: Vector, detuning: float) -> Vector:
    """The same values for one detuning, from every state."""
    options = {"args": (detuning,), "rtol": 1e-11, "atol": 1e-12}
    solution = integrate.solve_ivp(lindblad, TIMES[[0, -1]], ground, "DOP853", TIMES, **options)
    pairs = zip(solution.t, solution.y.T, strict=True)
    return np.array([expectations(t, y, detuning) for t, y in pairs]).T


def main() -> None:
    """Sweep, and print the spectrum after the pulse."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    on_gpu = gk.current_device().kind != "cpu"
    parser.add_argument("--detunings", type=int, default=4001 if on_gpu else 17)
    detunings = np.linspace(-3, 1, parser.parse_args().detunings)
    ground = np.eye(LEVELS**2, dtype=complex)[0]

    start = time.perf_counter()
    sweep = gk.ode.solve_ensemble(
        lindblad,
        TIMES[[0, -1]],
        ground,
        t_eval=TIMES,
        args=(gk.ode.Each(detunings),),
        observe=expectations,
        rtol=1e-7,
        atol=1e-9,
    )
    seconds = time.perf_counter() - start
    if not sweep.success:
        raise RuntimeError(sweep.explain(np.flatnonzero(sweep.status)[0]))
    print(f"{len(detunings):,} detunings on {gk.current_device().name}, {sweep.form}: ", end="")
    print(f"{sweep.nfev.sum():,} evaluations, {seconds:.3f} s with any compiling")

    print(f"{'detuning':>9} {'level 1':>9} {'level 2':>9} {'max |<a>|':>9} {'purity':>9}")
    for member in range(0, len(detunings), max(len(detunings) // 16, 1)):
        first, second, field, purity = sweep.observed[member]
        row = detunings[member], first[-1], second[-1], abs(field).max(), purity[-1]
        print(" ".join(f"{x.real:9.4f}" for x in row))

    peaks = sweep.observed[:, :2, -1].real.argmax(axis=0)
    errors = [abs(sweep.observed[k] - with_scipy(ground, detunings[k])).max() for k in peaks]
    print(f"largest error against SciPy: {np.max(errors):.1e}, at the peaks {detunings[peaks]}")
    if not np.max(errors) < 1e-5:
        raise RuntimeError("the expectation values differ from SciPy's")


if __name__ == "__main__":
    main()
