"""Each provider of Jacobians gives the right entries, products and df/dt, on each team."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special
from ode.stiff_problems import PUBLISHED, REACTIONS, assert_close, pollution
from support import EXHAUSTIVE, sanitized

import gpukern as gk
from gpukern.ode import _jacobians, _linear, _methods, _strategy, _system
from gpukern.ode._inputs import JacobianOptions
from gpukern.ode._linear import Offer
from gpukern.ode._strategy import Store, Strategy, Team

T0 = 0.5
NO_SOLVER = "struct NoSolver { static constexpr bool reads_entries = true; };"
TEAMS = {
    "thread": _strategy.for_thread,
    "block": lambda demand: _strategy.for_block(demand, 64),
    "grid": lambda demand: Strategy(Team.GRID, Store.STREAMING, 64, 0, 1, 2),
}


def wide(*cases):
    return cases if EXHAUSTIVE else ()


class Shown:
    """Solves with tests/ode/showing.cuh, which needs no linear solver."""

    def __init__(self, monkeypatch):
        self._monkeypatch, self.need = monkeypatch, None

    def __call__(self, team, fun, y, local=False, **options):
        """J w by the entries and by a product, and df/dt."""

        def offer(need):
            self.need = need
            assert team != "thread" or not need.demand.needs_warps
            return Offer(
                TEAMS[team](need.demand),
                {"<no solver>": NO_SOLVER},
                lambda workspace, scalar: "NoSolver",
                is_literal=team == "thread" and need.unknowns <= 8,
                reads_local=local,
            )

        headers = (("implicit.cuh", ()), (str(Path(__file__).with_name("showing.cuh")), ()))
        # Builds are remembered by the method, so each offer needs one of its own.
        method = _methods.Method("showing", headers, id(offer), 1, 4, 1, is_implicit=True)
        name = f"showing {id(offer)}"
        OFFERS.append(offer)
        self._monkeypatch.setitem(_methods._MAKERS, name, lambda name: method)
        self._monkeypatch.setattr(_linear, "choose", offer)
        options |= {"rtol": 1e-7 if y.dtype != np.float32 else 1e-3, "atol": 1e-7}
        with sanitized():
            return [
                gk.ode.solve_ivp(fun, (T0, T0 + h), y, name, first_step=h, **options).y[:, -1]
                for h in (1, 2, 3)
            ]


OFFERS = []  # so that no id is used again


@pytest.fixture
def shown(device, monkeypatch):
    return Shown(monkeypatch)


def state(size, dtype=float):
    y = np.cos(np.arange(size) + 0.5) + 1.5
    return (y * np.exp(1j * y) if np.dtype(dtype).kind == "c" else y).astype(dtype)


def expected(f, y):
    """J w and df/dt, to about 1e-10."""

    def slope_of(g, h=2e-4):
        values = [np.asarray(g(k * h)) for k in (-2, -1, 1, 2)]
        return (8 * (values[2] - values[1]) - (values[3] - values[0])) / (12 * h)

    y = y.astype(np.promote_types(y.dtype, float))
    return slope_of(lambda h: f(T0, y + h * (y * y + 1))), slope_of(lambda h: f(T0 + h, y))


def assert_shows(found, f, y, of_entries=1e-9, of_rest=None):
    product, drift = expected(f, y)
    for one, value, tolerance in zip(
        found, (product, product, drift), (of_entries, *[of_rest or of_entries] * 2), strict=True
    ):
        assert_close(one, value, 0, tolerance * max(1, abs(value).max()))


def small(t, y):
    return [y[1] * abs(y[0]) * np.sin(t), np.exp(-y[0] * t) - y[2], np.conj(y[2]) / y[0]]


def stencil(t, y):
    return np.roll(y, 1) * abs(y) - np.roll(y, -2) ** 2 * t


def kept(t, y):
    """Its components share the work of an array, though each depends on few."""
    return np.repeat(np.sin(t * y).reshape(-1, 20).sum(1), 20) * y


def mean_field(t, y):
    return stencil(t, y) + np.mean(y * y) * t


def spectral(t, y):
    return np.fft.ifft(np.fft.fft(y) * np.linspace(0, t, y.size)) * abs(y)


@pytest.mark.parametrize(
    ("team", "f", "size", "dtype"),
    [
        ("thread", small, 3, complex),
        ("block", stencil, 70, complex),
        ("grid", kept, 80, float),
        *wide(
            ("block", small, 3, float),
            ("thread", stencil, 20, float),
            ("block", stencil, 20, complex),
            ("thread", stencil, 70, float),
            ("grid", stencil, 300, np.float32),
            ("block", kept, 80, complex),
            ("block", mean_field, 40, float),
            ("grid", spectral, 30, complex),
        ),
    ],
)
def test_a_trace_gives_exact_derivatives(shown, team, f, size, dtype):
    y = state(size, dtype)
    assert_shows(shown(team, f, y), f, y, 1e-5 if dtype == np.float32 else 1e-9)
    if f is stencil:
        assert shown.need.jacobian.entries == 3 * size * (4 if dtype is complex else 1)


def test_a_wide_coupling_is_in_the_product_and_not_in_the_local_entries(shown):
    y = state(600)
    by_entries, product, drift = shown("block", mean_field, y, local=True)
    assert shown.need.jacobian.is_full
    assert shown.need.local.entries == 3 * y.size
    assert_close(by_entries, expected(stencil, y)[0], 0, 1e-8)
    assert_shows([product, product, drift], mean_field, y)


def test_a_pattern_follows_an_index_array_that_changes_in_place(shown):
    y, indices = state(70), np.arange(70) ** 2 % 70

    def f(t, y):
        return y[indices] * y

    for _ in range(2):
        assert_shows(shown("block", f, y), f, y)
        indices[:] = (indices + 9) % 70


@pytest.mark.skipif(not EXHAUSTIVE, reason="one more compile")
def test_a_function_with_no_rule_is_differenced(shown):
    def f(t, y):
        return scipy.special.psi(y * t)[::-1]

    assert_shows(shown("thread", f, state(2)), f, state(2), 1e-6)


CHAIN = """
__device__ %(T)s rhs(int i, double t, gk::State y, double rate) {
    return (i > 0 ? y[i - 1] * y[i] : 0) + (i + 2 < %(N)s ? rate * t * y[i + 2] : 0);
}"""
RING = (
    "__device__ double rhs(int i, double t, gk::State y) { return y.wrap(i - 9) * y.wrap(i + 1); }"
)


def chain(t, y, rate=3):
    return np.pad(y[:-1] * y[1:], (1, 0)) + np.pad(rate * t * y[2:], (0, 2))


def chain_jac(t, y, rate=3):
    return np.diag(y[1:], -1) + np.diag(np.pad(y[:-1], (1, 0))) + rate * t * np.eye(len(y), k=2)


def chain_packed(t, y, rate=3):
    above = np.full(len(y), rate * t) + 0 * y
    return np.array([above, 0 * y, np.pad(y[:-1], (1, 0)), np.pad(y[1:], (0, 1))])


BY_PLACE = """
__device__ %(T)s jac(int i, int j, double t, gk::State y, double rate) {
    return j == i - 1 ? y[i] : j == i && i > 0 ? y[i - 1] : %(T)s(j == i + 2 ? rate * t : 0);
}"""
AT_ONCE = """
__device__ void jac(double t, const %(T)s *y, %(T)s *J, double rate) {
    for (int i = 1; i < %(N)s; ++i) J[PLACE(i, i - 1)] = y[i], J[PLACE(i, i)] = y[i - 1];
    for (int i = 2; i < %(N)s; ++i) J[PLACE(i - 2, i)] = rate * t;
}"""
SQUARE = "#define PLACE(i, j) (i) * %(N)s + (j)" + AT_ONCE
PACKED = "#define PLACE(i, j) (2 + (i) - (j)) * %(N)s + (j)" + AT_ONCE
BANDS = {"lband": 1, "uband": 2}


def test_cuda_c_has_the_pattern_of_its_reads(shown):
    y = state(30)
    assert_shows(shown("block", CHAIN, y, args=(3,)), chain, y, 1e-6, 1e-5)
    assert list(shown.need.jacobian.places()) == list(
        zip(*np.nonzero(chain_jac(1, y) + np.eye(30)), strict=True)
    )


@pytest.mark.skipif(not EXHAUSTIVE, reason="one more compile")
def test_reads_that_wrap_give_a_periodic_pattern(shown):
    y = state(30)
    found = shown("block", RING, y)
    assert_shows(found, lambda t, y: np.roll(y, 9) * np.roll(y, -1), y, 1e-6, 1e-5)
    assert shown.need.jacobian.entries == 3 * y.size


@pytest.mark.parametrize(
    ("team", "size", "dtype", "options"),
    [
        ("block", 30, complex, {"jac": BY_PLACE}),
        ("block", 30, float, {"jac": chain_packed, **BANDS}),
        *wide(
            ("thread", 5, float, {"jac": BY_PLACE}),
            ("thread", 4, float, {"jac": SQUARE}),
            ("block", 30, complex, {"jac": SQUARE}),
            ("grid", 30, float, {"jac": PACKED, **BANDS}),
            ("thread", 4, complex, {"jac": chain_jac}),
            ("grid", 30, float, {"jac": chain_jac, **BANDS}),
            ("block", 30, float, {"jac": lambda t, y, rate: sp.csc_array(chain_jac(t, y, rate))}),
            ("block", 30, complex, {"jac": sp.csc_array(chain_jac(T0, state(30, complex)))}),
            ("thread", 5, float, {"jac": chain_packed(T0, state(5)), **BANDS}),
        ),
    ],
)
def test_the_users_jac_with_cuda_c(shown, team, size, dtype, options):
    y = state(size, dtype)
    assert_shows(shown(team, CHAIN, y, args=(3,), **options), chain, y, 1e-11, 1e-5)
    assert not shown.need.is_exact


@pytest.mark.parametrize(
    ("dtype", "options", "entries"),
    [
        (complex, {"jac": lambda t, y: sp.csr_matrix(chain_jac(t, y))}, 4 * 207),
        *wide(
            (float, {"jac": chain_jac}, 70**2),
            (float, {"jac": chain_packed, **BANDS}, 276),
            (float, {"jac": chain_jac, "jac_sparsity": chain_jac(1, state(70))}, 207),
            (float, {"jac": BY_PLACE.replace(", double rate", "").replace("rate", "3")}, 70**2),
            (float, {"jac_sparsity": sp.coo_array(chain_jac(1, state(70)))}, 207),
            (complex, BANDS, 4 * 276),
        ),
    ],
)
def test_the_options_with_a_function_that_is_called(shown, dtype, options, entries):
    y = state(70, dtype)
    y[5] = 0  # A sparse matrix then drops entries.
    found = shown("block", chain, y, trace=False, **options)
    assert_shows(found, chain, y, 1e-11 if "jac" in options else 1e-2, 1e-5)
    assert shown.need.jacobian.entries == entries


def test_a_reaction_network_is_spelled_out_with_no_tables_and_no_zeros():
    y = np.array(PUBLISHED["pollution"][1])
    equations = _system.read_equations(pollution, (0, 1), y, (), None, True)
    context = _jacobians.Context((0, 1), y, None, None, "Rodas5P")
    options = JacobianOptions(None, None, None, None)
    exact = _jacobians.with_jacobian(equations, options, context).sources.jacobian
    assert equations.sources.rhs.form == _system.Form.WHOLE
    assert exact.pattern.entries == 86  # with the whole diagonal
    # Each of the second-order reactions has two partial derivatives.
    assert exact.alone.matrix.text.count(" * ") <= 2 * sum(len(x[1]) == 2 for x in REACTIONS)
