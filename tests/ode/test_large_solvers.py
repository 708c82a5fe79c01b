"""The band solver and GMRES solve their equations, on each team and with either kind of shift."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from ode.stiff_problems import assert_close
from scipy.sparse.linalg import spsolve
from support import EXHAUSTIVE, sanitized, sweep

import gpukern as gk
from gpukern.ode import _build, _linear, _methods
from gpukern.ode._linear import _band
from gpukern.ode._patterns import Pattern

SOLVING = _methods.Method(
    "solving",
    (("implicit.cuh", ()), (str(Path(__file__).with_name("solving.cuh")), ())),
    *(1, 1, 6, 1),
    is_implicit=True,
    has_complex_shift=True,
    takes_mass=True,
)
# It reads the matrix's rows from its arguments, so the solver knows only what `jac` tells it.
LINEAR = """
__device__ %(T)s rhs(int i, double t, gk::State y, const int *starts, const int *columns,
                     const %(T)s *values) {
    %(T)s sum = 0;
    for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * y[columns[k]];
    return sum;
}"""


def wide(*cases):
    return sweep((), cases)


@pytest.fixture
def chosen(device, monkeypatch):
    """The team and the linear solver of the last solve."""
    names, choose = [], _linear.choose

    def spy(need):
        offer = choose(need)
        name = f"{offer.strategy.team.name.lower()} {Path(*offer.headers).stem}"
        names[:] = [name]
        return offer

    _build.build.cache_clear()
    monkeypatch.setattr(_linear, "choose", spy)
    monkeypatch.setitem(_methods._MAKERS, "solving", lambda name: SOLVING)
    return names


def random_like(pattern, dtype=float):
    matrix, random = sp.csr_array(pattern, dtype=dtype), np.random.default_rng(1)
    matrix.data = (
        random.normal(size=2 * matrix.nnz).astype(matrix.real.dtype).view(dtype)[: matrix.nnz]
    )
    return matrix


def banded(size, lower, upper, is_periodic=False):
    pattern = Pattern.banded(size, lower, upper, is_periodic=is_periodic)
    return sp.csr_array((np.ones(pattern.entries), pattern.columns, pattern.starts))


def fields(count, neighbours):
    """One after another, and coupled at each site."""
    own = sp.kron(np.ones((count, count)), sp.eye(neighbours.shape[0]))
    return sp.csr_array(sp.kron(sp.eye(count), neighbours) + own)


def torus(side):
    ring = banded(side, 1, 1, True)
    return sp.kronsum(ring, ring)


def start_for(matrix):
    y = np.cos(np.arange(matrix.shape[0]))
    return (y * np.exp(1j * y) if matrix.dtype.kind == "c" else y).astype(matrix.dtype)


def step(matrix, h, *, tells=True, atol=1e-9, **options):
    args = matrix.indptr.astype("i4"), matrix.indices.astype("i4"), matrix.data
    options |= {"first_step": h, "args": args, "jac": matrix if tells else None, "step_limit": 1}
    options |= {"atol": atol, "rtol": 1e-13 if matrix.real.dtype == float else 2e-5}
    with sanitized() if h < 1e6 else contextlib.nullcontext():
        return gk.ode.solve_ivp(LINEAR, (0, h), start_for(matrix), "solving", **options)


def expected(matrix, h, mass=None):
    y = start_for(matrix).astype(complex)
    mass = sp.eye(len(y)) if mass is None else mass

    def solve(shift, b):
        return spsolve(sp.csc_array(shift * mass - matrix, dtype=complex), b)

    # The shift's i is not that of a complex state: the two conjugate shifts give Re z and Im z.
    up, down = solve((1 + 1j) / h, y + 1j * y * y), solve((1 - 1j) / h, y - 1j * y * y)
    return solve(1 / h, y) + (up + down) + 1.5 * (up - down) / 1j


@pytest.mark.parametrize(
    ("team", "pattern", "dtype"),
    [
        ("block", banded(203, 3, 2), float),
        ("grid", fields(2, banded(2051, 1, 1, True)), float),
        ("block", banded(131, 12, 7), float),
        ("grid", torus(21), float),
        *wide(
            ("block", fields(3, banded(37, 1, 1, True)), complex),
            ("grid", banded(4099, 2, 1, True), float),
            ("block", banded(211, 0, 0), float),
            ("block", banded(128, 1, 1, True), float),
            ("block", banded(129, 0, 1), "f4"),
            ("block", banded(131, 32, 7), float),
            ("grid", sp.kronsum(banded(35, 1, 1), banded(36, 1, 1)), float),
            ("grid", banded(290, 14, 13, True), complex),
            ("block", banded(55, 11, 11, True), float),
            ("grid", banded(257, 9, 9, True), "c8"),
            ("block", banded(2000, 4, 4), float),
            ("grid", banded(2000, 5, 5), float),
            ("grid", fields(2, banded(9001, 1, 1)), complex),
        ),
    ],
    ids=lambda x: str(x.shape[0]) if sp.issparse(x) else str(getattr(x, "__name__", x)),
)
@pytest.mark.slow
def test_bands(chosen, team, pattern, dtype):
    matrix = random_like(pattern, dtype)
    is_double = matrix.real.dtype == float
    h = 100 if is_double else 0.05  # A long step leaves the diagonal no larger than the rest.
    found, wanted = step(matrix, h).y[:, -1], expected(matrix, h)
    assert chosen == [f"{team} band"]
    assert_close(found, wanted, atol=(1e-8 if is_double else 1e-5) * abs(wanted).max())


@pytest.mark.slow
@pytest.mark.parametrize("width", [3, pytest.param(9, marks=pytest.mark.slow)])
def test_a_band_with_a_singular_group_or_tiny_pivots_fails_the_step(chosen, width):
    pattern, group = banded(203, width, width - 1), range(99, 99 + width)
    matrix = random_like(pattern)
    for pivot in (0, 1e-13):
        own = matrix.toarray()
        own[np.ix_(group, group)] = np.diag([1 - pivot] + [3] * (width - 1))
        matrix.data = own[pattern.nonzero()]
        sol = step(matrix, 1, jac_sparsity=pattern)
        assert np.isnan(sol.steps.error).all()
        assert int(re.search(r"component is (\d+)", sol.message)[1]) in group


@pytest.mark.parametrize("size", range(8, 70, 1 if EXHAUSTIVE else 7))
@pytest.mark.parametrize("is_periodic", [False, True])
def test_groups_hold_each_unknown_once_and_only_couple_neighbours(size, is_periodic):
    for reach in range(1, size // 4):
        pattern = Pattern.banded(size, reach, reach // 2, is_periodic=is_periodic)
        if groups := _band.groups_for(pattern, 1):
            assert sorted(groups.places) == list(range(groups.number * groups.width))
            apart = np.subtract(
                *(groups.places[np.array(list(pattern.places())).T] // groups.width)
            )
            assert set(abs(apart)) <= {0, 1, (groups.number - 1) * is_periodic}
        assert groups or size < reach * (reach + 1)


def diffusion(pattern, dtype=float):
    """With reactions that are far faster, and do not commute with it."""
    matrix = abs(random_like(pattern)).astype(dtype)
    matrix = (matrix + matrix.T) * (1 + 0.3j if np.dtype(dtype).kind == "c" else 1)
    return sp.csr_array(matrix - sp.diags(matrix.sum(1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("team", "pattern", "dtype", "tells"),
    [
        ("grid", fields(2, torus(33)), float, True),
        *wide(
            ("block", torus(23), complex, False),
            ("block", fields(2, torus(20)), float, True),
            ("block", fields(3, torus(20)), "f4", True),
            ("grid", torus(40), complex, True),
            ("grid", torus(50), float, False),
        ),
    ],
    ids=lambda x: str(x.shape[0]) if sp.issparse(x) else str(getattr(x, "__name__", x)),
)
def test_gmres_meets_its_tolerance_after_restarts(chosen, team, pattern, dtype, tells):
    matrix = diffusion(pattern, dtype)
    atol = 1e-5 if tells else 1e-4
    found = step(matrix, 1, tells=tells, atol=atol).y[:, -1]
    assert chosen == [f"{team} gmres"]
    error = np.sqrt(np.mean(abs(found - expected(matrix, 1)) ** 2))
    assert error < 5 * atol  # Each of the two solves may be off by one.


def test_gmres_that_does_not_converge_fails_the_step(chosen):
    sol = step(random_like(fields(2, torus(33))), 1e6)
    assert np.isnan(sol.steps.error).all()
    assert sol.status == -1


@pytest.mark.parametrize(
    ("name", "pattern"),
    wide(("band", banded(300, 2, 2)), ("gmres", torus(34))),
    ids=wide("band", "gmres"),
)
def test_a_mass_matrix(chosen, name, pattern):
    matrix, size = diffusion(pattern), pattern.shape[0]
    mass = 1e-3 * (banded(size, 1, 1) + 3 * sp.eye(size))
    found = step(matrix, 1e-3, mass=mass, atol=1e-9).y[:, -1]
    assert chosen == [f"block {name}"]
    assert_close(found, expected(matrix, 1e-3, mass), atol=1e-8)
