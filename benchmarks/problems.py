"""The ODEs that are timed, in CUDA C and as array code, with reference solutions.

A peer's process imports this too, so it does not import gpukern.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import optional

scipy, sparse = optional("scipy.integrate"), optional("scipy.sparse")
linalg = optional("scipy.linalg")

RTOL, ATOL = 1e-8, 1e-10

LORENZ = """
__device__ void rhs(double t, const double *y, double *dy, double rho) {
    dy[0] = 10 * (y[1] - y[0]);
    dy[1] = y[0] * (rho - y[2]) - y[1];
    dy[2] = y[0] * y[1] - 8.0 / 3 * y[2];
}"""

CHAIN = """
__device__ %(T)s rhs(int i, double t, gk::State y) {
    return %(T)s(0, 1) * (y.wrap(i - 1) + y.wrap(i + 1) + norm(y[i]) * y[i]);
}"""
PERIOD = 100  # of the chain's start, and so of its solution

CONDENSATE = """
__device__ %(T)s rhs(int i, double t, gk::State y) {
    constexpr double spacing = 16.0 / SIDE;
    int row = unsigned(i) / SIDE, column = i & (SIDE - 1), first = i - column;
    double a = row * spacing - 8, b = column * spacing - 8;
    %(T)s around = y.wrap(i - SIDE) + y.wrap(i + SIDE) + y[first + ((column - 1) & (SIDE - 1))] +
                   y[first + ((column + 1) & (SIDE - 1))];
    double potential = (a * a + b * b) / 2 + 10 * norm(y[i]);
    return %(T)s(0, 1) * (0.5 / (spacing * spacing) * (around - 4.0 * y[i]) - potential * y[i]);
}"""

LINDBLAD = """
__device__ %(T)s rhs(int i, double t, gk::State y,
                     const int *starts, const int *columns, const %(T)s *values,
                     const int *drive_starts, const int *drive_columns, const %(T)s *drive_values) {
    %(T)s steady = 0, driven = 0;
    for (int k = starts[i]; k < starts[i + 1]; ++k) steady += values[k] * y[columns[k]];
    for (int k = drive_starts[i]; k < drive_starts[i + 1]; ++k)
        driven += drive_values[k] * y[drive_columns[k]];
    return steady + cos(2 * t) * driven;
}"""


@dataclass
class Problem:
    source: str | None  # None if it cannot be written in CUDA C
    slope: Callable[..., Any]  # of the array module, t, y and `args`
    start: NDArray[Any]
    end: float
    checked: slice  # the components that stand for a state
    expected: Callable[[], NDArray[Any]]  # those, at the end
    args: tuple[Any, ...] = ()  # numbers and CSR matrices


def converged(slope: Callable[..., Any], end: float, y0: Any, *args: Any, **options: Any) -> Any:
    """SciPy's solution, by default far more accurate than those that are timed."""
    tight = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-15, "t_eval": [end]}
    return scipy.solve_ivp(functools.partial(slope, np), (0, end), y0, args=args, **tight | options)


def _extrapolated(split: Callable[[int], Any], steps: int) -> Any:
    """A reference by Strang's splitting and Richardson's rule, where SciPy would take too long."""
    return (4 * split(2 * steps) - split(steps)) / 3


def _lorenz_slope(module: Any, t: Any, y: Any, rho: Any) -> Any:
    return module.stack(
        [10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]
    )


def lorenz(rho: float = 14.0, end: float = 20.0) -> Problem:
    start = np.array([1.0, 0, 0])

    def expected() -> Any:
        return converged(_lorenz_slope, end, start, rho).y[:, -1]

    return Problem(LORENZ, _lorenz_slope, start, end, slice(None), expected, (rho,))


def chain(size: int = 1000) -> Problem:
    j, end = np.arange(size) % PERIOD, 5.0
    start = (1 + np.cos(2 * np.pi * j / 50) / 2) * np.exp(2j * np.pi * j / 20)

    def slope(module: Any, t: Any, y: Any) -> Any:
        return 1j * (module.roll(y, 1) + module.roll(y, -1) + (y.real**2 + y.imag**2) * y)

    def expected() -> Any:
        return converged(slope, end, start[:PERIOD]).y[:, -1]

    return Problem(CHAIN, slope, start, end, slice(PERIOD), expected)


def condensate(side: int) -> Problem:
    """The Gross-Pitaevskii equation in a harmonic trap. `side` is a power of two."""
    x, spacing = np.linspace(-8, 8, side, endpoint=False, retstep=True)
    trap = np.add.outer(x**2, x**2) / 2
    start, end, hopping = np.exp(-trap).astype(complex), 0.02, 0.5 / spacing**2
    centre = side // 2 * (side + 1)
    checked = slice(centre - side // 8, centre + side // 8)

    def potential(u: Any) -> Any:
        return trap + 10 * (u.real**2 + u.imag**2)

    def slope(module: Any, t: Any, y: Any) -> Any:
        u = y.reshape(side, side)
        around = [module.roll(u, shift, axis) for axis in (0, 1) for shift in (1, -1)]
        laplacian = functools.reduce(operator.add, around) - 4 * u
        return (1j * (hopping * laplacian - potential(u) * u)).ravel()

    def split(steps: int) -> Any:
        h, u = end / steps, start
        eigenvalues = 2 * np.cos(2 * np.pi * np.fft.fftfreq(side)) - 2
        half_hop = np.exp(0.5j * h * hopping * np.add.outer(eigenvalues, eigenvalues))
        for step in range(steps):
            u = np.fft.ifft2(np.fft.fft2(u) * (half_hop**2 if step else half_hop))
            u = u * np.exp(-1j * h * potential(u))
        return np.fft.ifft2(np.fft.fft2(u) * half_hop).ravel()[checked]

    source = CONDENSATE.replace("SIDE", str(side))
    return Problem(source, slope, start.ravel(), end, checked, lambda: _extrapolated(split, 2))


def kuramoto(size: int) -> Problem:
    """Oscillators that feel their mean field."""
    random, end = np.random.default_rng(0), 20.0
    omega, start = random.standard_normal(size), random.uniform(0, 2 * np.pi, size)
    # Those near the edge of the locked group amplify errors, so the fastest are checked.
    order = np.argsort(-abs(omega))
    omega, start, checked = omega[order], start[order], slice(100)

    def slope(module: Any, t: Any, y: Any) -> Any:
        sine, cosine = module.sin(y), module.cos(y)
        return omega + 2 * (module.mean(sine) * cosine - module.mean(cosine) * sine)

    def expected() -> Any:
        return converged(slope, end, start, rtol=1e-8, atol=1e-10).y[checked, -1]

    return Problem(None, slope, start, end, checked, expected)


def spectral(size: int) -> Problem:
    """A second-order soliton of the nonlinear Schrodinger equation."""
    x, spacing = np.linspace(-20, 20, size, endpoint=False, retstep=True)
    squares, end = (2 * np.pi * np.fft.fftfreq(size, spacing)) ** 2, 0.2
    checked = slice(3 * size // 8, 5 * size // 8)

    def slope(module: Any, t: Any, y: Any) -> Any:
        curvature = module.fft.ifft(-squares * module.fft.fft(y))
        return 1j * (curvature / 2 + (y.real**2 + y.imag**2) * y)

    def expected() -> Any:
        """Satsuma and Yajima's closed form."""
        top = 4 * np.exp(0.5j * end) * (np.cosh(3 * x) + 3 * np.exp(4j * end) * np.cosh(x))
        return (top / (np.cosh(4 * x) + 4 * np.cosh(2 * x) + 3 * np.cos(4 * end)))[checked]

    return Problem(None, slope, 2 / np.cosh(x) + 0j, end, checked, expected)


def brusselator(side: int) -> tuple[Callable[..., Any], NDArray[np.float64], float]:
    """On a periodic square: its slope, its start and its end. SciPy would take hours for it."""
    x = np.arange(side) / side
    bump = x * (1 - x) ** 1.5

    def slope(module: Any, t: Any, y: Any) -> Any:
        def spread(w: Any) -> Any:
            around = sum(module.roll(w, shift, axis) for axis in (0, 1) for shift in (1, -1))
            return 0.1 * side**2 * (around - 4 * w)

        u, v = y.reshape(2, side, side)
        slopes = [1 + u * u * v - 4.4 * u + spread(u), 3.4 * u - u * u * v + spread(v)]
        return module.stack(slopes).ravel()

    return slope, np.stack(np.broadcast_arrays(22 * bump, 27 * bump[:, None])).ravel(), 1.5


def _liouvillians(spins: int) -> tuple[Any, Any]:
    """The steady and the driven part, for a density matrix that is stored row after row."""
    states = 2**spins
    index, identity = np.arange(states, dtype=np.int32), sparse.eye_array(states)

    def kron(left: Any, right: Any) -> Any:
        return sparse.kron(left, right, format="csr")

    def commutator(hamiltonian: Any) -> Any:
        return -1j * (kron(hamiltonian, identity) - kron(identity, hamiltonian))

    steady = commutator(sparse.diags_array(_excited_neighbours(spins)))
    drive = sparse.csr_array((states, states))
    for spin in range(spins):
        up = index[index >> spin & 1 == 1]
        lower = sparse.csr_array((np.ones(up.size), (up - 2**spin, up)), shape=(states, states))
        number = lower.T @ lower
        steady += 0.3 * (kron(lower, lower) - (kron(number, identity) + kron(identity, number)) / 2)
        drive += lower + lower.T
    return steady, commutator(drive)


def _excited_neighbours(spins: int) -> Any:
    return np.array([(state & state >> 1).bit_count() for state in range(2**spins)], float)


def _split_spins(spins: int, end: float, steps: int, outputs: int) -> Iterator[Any]:
    """The states at so many times, by splitting between the interaction, which is diagonal, and
    what each spin does alone."""
    h, energies = end / steps, _excited_neighbours(spins)
    steady, driven = (matrix.toarray() for matrix in _liouvillians(1))
    # An order of the components in which a spin's bits of row and column are adjacent.
    axes = np.arange(2 * spins).reshape(2, spins).T.ravel()
    order = np.arange(4**spins).reshape((2,) * axes.size).transpose(axes).ravel()
    half_turn = np.exp(-0.5j * h * np.subtract.outer(energies, energies)).ravel()[order]
    y, places = np.eye(1, 4**spins, dtype=complex)[0], np.argsort(order)
    for step in range(steps):
        alone = linalg.expm(h * (steady + np.cos(2 * h * (step + 0.5)) * driven))
        y = y * half_turn
        for _ in range(spins):  # Each acts on the first spin, and moves it to the end.
            y = (y.reshape(4, -1).T @ alone.T).ravel()
        y = y * half_turn
        if (step + 1) % (steps // outputs) == 0:
            yield y[places]


def lindblad(spins: int) -> Problem:
    """A driven line of spins that decay, and whose excited neighbours interact."""
    start, end = np.zeros(4**spins, complex), 10.0
    start[0] = 1
    populations = slice(None, None, 2**spins + 1)

    def slope(module: Any, t: Any, y: Any, steady: Any, driven: Any) -> Any:
        return steady @ y + module.cos(2 * t) * (driven @ y)

    def split(steps: int) -> Any:
        return next(_split_spins(spins, end, steps, 1))[populations]

    expected = functools.partial(_extrapolated, split, 200)
    return Problem(LINDBLAD, slope, start, end, populations, expected, _liouvillians(spins))


def spin_observables(spins: int, end: float, outputs: int) -> tuple[Callable[..., Any], Any]:
    """For each spin of `lindblad`, the chances that it is excited and that it points along x. Also
    gives their values, at so many times after the start."""
    states = 2**spins
    index, operators = np.arange(states), []
    for spin in range(spins):
        flip = sparse.csr_array((np.ones(states), (index, index ^ 2**spin)))
        operators += [sparse.diags_array(index >> spin & 1, dtype=float)]
        operators += [(sparse.eye_array(states) + flip) / 2]
    # The trace of A rho is A's transpose, flattened, times y.
    rows = sparse.vstack([x.T.reshape(1, -1) for x in operators], format="csr")

    def observe(t: Any, y: Any, *args: Any) -> Any:
        return (rows @ y).real

    def split(steps: int) -> Any:
        return np.array([observe(0, y) for y in _split_spins(spins, end, steps, outputs)]).T

    return observe, _extrapolated(split, 2 * outputs)
