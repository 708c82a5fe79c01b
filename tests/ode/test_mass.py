"""M y' = f, where M may be singular."""

import numpy as np
import pytest
from ode import stiff_problems as stiff
from ode.stiff_problems import IMPLICIT, PUBLISHED, assert_close, solve_trio, wave
from scipy import linalg, sparse
from support import EXHAUSTIVE, sanitized, sweep

import gpukern as gk
from gpukern.ode._mass import read_mass

pytestmark = pytest.mark.usefixtures("device")
methods = pytest.mark.parametrize("method", IMPLICIT if EXHAUSTIVE else IMPLICIT[:1])
LAST_IS_ALGEBRAIC = np.diag([1.0, 1, 0])


def solve(which, span, y0, method, a=0.0, **options):
    options = {"mass": LAST_IS_ALGEBRAIC, "breakpoints": [span[1]]} | options  # for one compile
    return solve_trio(which, span, np.array(y0, float), method, a, **options)


@methods
def test_robertson_with_its_conservation_law(method):
    """The last unknown starts at 0, where its differences drown in the others' rounding."""
    end, y0, expected = PUBLISHED["Robertson"]
    sol = solve(stiff.ROBERTSON_DAE, (0, end), y0, method, rtol=1e-5, atol=1e-14)
    assert_close(sol.y[:, -1], expected, rtol=2e-5)
    assert_close(sol.y[:, 0], y0)


@pytest.mark.slow
@methods
def test_both_kinds_of_unknown_keep_their_order(method):
    def errors(h):
        options = {"first_step": h, "max_step": h, "rtol": 2e-10, "atol": h**4}
        sol = solve(stiff.SMOOTH_DAE, (0, 1), [1, 1, 1], method, **options)
        x, y, _ = stiff.smooth_solution(sol.t)
        return abs(sol.y - [x, y, x * x]).max(axis=1)

    assert np.all(np.log2(errors(1 / 8) / errors(1 / 16)) > 4.3)


@methods
def test_an_algebraic_unknown_is_as_accurate_between_steps(method):
    sol = solve(stiff.TIED, (0, 10), [0, 0, 0], method, rtol=1e-6, atol=1e-6)
    times = np.linspace(0, 10, 1001)
    assert_close(sol.sol(times)[2], wave(times), atol=5e-6)


@methods
@pytest.mark.parametrize("z", [1.001, 1.5, 0, -300])
@pytest.mark.parametrize("end", [1, 0])
def test_an_inconsistent_start_is_corrected(method, z, end):
    sol = solve(stiff.CUBIC, (0, end), [1, 5, z], method, rtol=1e-6)
    x, _, z = sol.y
    assert_close(sol.y[:, 0], [1, 5, 1], atol=1e-8)
    assert_close([x, z**3 + z], [np.exp(-sol.t), 2 * np.exp(-sol.t)], atol=1e-5)


@methods
def test_a_correction_that_overshoots_is_damped(method):
    sol = solve(stiff.STEEP, (0, 1), [1, 0, 0.2], method, 512)
    assert_close(sol.y[2], 2, rtol=1e-5)


@methods
def test_an_algebraic_unknown_jumps_at_a_breakpoint(method):
    sol = solve(stiff.JUMP, (0, 2), [0, 0, 0], method, 1, breakpoints=[1])
    assert_close(sol.sol([0.5, 1.5, 2]), [[0.5, 0, -1], [0, 0, 0], [1, -2, -2]], atol=1e-7)


@methods
@pytest.mark.parametrize(
    ("which", "y0", "stop", "cause"),
    [
        (stiff.NO_ROOT, [1, 0, 1], 0, "does not meet the constraints"),
        (stiff.INDEX_3, [0, 2, 0], 0, "index is above 1"),
        (stiff.FOLD, [0, 0, 1], 1, "singular"),
    ],
)
def test_constraints_that_cannot_be_met(method, which, y0, stop, cause):
    sol = solve(which, (0, 2), y0, method, 1.5)
    assert (sol.status, cause in sol.message) == (-1, True), sol.message
    assert "component 2" in sol.message or "component is 2" in sol.message
    assert_close(sol.t[-1], stop, atol=1e-3)


def linear(t, y, matrix):
    return matrix @ y


RANDOM = np.random.default_rng(0).normal(size=(6, 3, 3))
MASSES = {
    "singular, with no row of zeros": RANDOM[0, :, :2] @ RANDOM[1, :2] * [[1e-6], [1], [1e3]],
    "full": RANDOM[2],
    "twice the identity": 2 * np.eye(3),
    "no diagonal": np.roll(np.eye(3), 1, 0),
    "zero": np.zeros((3, 3)),
    "complex and singular": np.outer(RANDOM[3, 0] + 1j * RANDOM[3, 1], [1, 1j, 2]),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", IMPLICIT if EXHAUSTIVE else IMPLICIT[1:])
@pytest.mark.parametrize("trace", [True, False] if EXHAUSTIVE else [False])
@pytest.mark.parametrize("name", MASSES if EXHAUSTIVE else list(MASSES)[:1])
def test_a_linear_system(method, trace, name):
    mass = MASSES[name]
    scales = np.where(mass.any(axis=1), abs(mass).max(axis=1), 1)[:, None]
    matrix = scales * (RANDOM[4] - 2 * np.eye(3))
    y0 = np.array([1, 2, 3], mass.dtype)
    options = {"args": (matrix,), "mass": mass, "trace": trace, "rtol": 1e-7, "atol": 1e-9}
    with sanitized():
        sol = gk.ode.solve_ivp(linear, (0, 0.3), y0, method, **options)
    # The solution is a sum of the modes with finite rates, and has the M y of the given start.
    rates, modes = linalg.eig(matrix / scales, mass / scales)
    rates, modes = rates[abs(rates) < 1e9], modes[:, abs(rates) < 1e9]
    weights = np.linalg.lstsq(mass / scales @ modes, mass / scales @ y0)[0]
    assert sol.success, sol.message
    assert_close(sol.y, modes * weights @ np.exp(np.outer(rates, sol.t)), rtol=1e-6, atol=1e-6)


def test_the_forms_of_a_mass_matrix():
    y0, dense = np.ones(3), read_mass(LAST_IS_ALGEBRAIC, np.ones(3))
    doubled = sparse.coo_array(([0.5, 0.5, 1, 0], ([0, 0, 1, 0], [0, 0, 1, 2])), (3, 3))
    for mass in ([True, True, False], gk.asarray(LAST_IS_ALGEBRAIC), doubled):
        other = read_mass(mass, y0)
        assert other.shape == dense.shape
        assert_close(other.values, [[1, 0, 0], [1, 0, 0], [0, 1, 1]])


def test_a_large_mass_matrix_is_not_factored():
    size = 100_000
    mass = sparse.diags_array([1.0, 4, 1], offsets=[-1, 0, 1], shape=(size, size))
    assert not read_mass(mass, np.ones(size)).shape.has_constraints
    with pytest.raises(ValueError, match="couples 100,000 rows"):
        read_mass(mass - 3 * sparse.eye_array(size), np.ones(size))


def assert_null_spaces_of(mass, count, rounding=1e-12):
    size = mass.shape[0]
    shape, values = read_mass(mass, np.ones(size))
    constraints, freedoms = (
        sparse.csr_array((x[: p.entries], p.columns, p.starts), (size, size))
        for x, p in ((values[:, 1], shape.pattern), (values[:, 2], shape.freedoms))
    )
    # Ones on the diagonal, with zeros in each other's places, make the vectors independent.
    for vectors, matrix in ((constraints, mass), (freedoms.T.tocsr(), mass.T)):
        own = np.flatnonzero(vectors.diagonal())
        assert len(own) == count
        assert abs(vectors[own][:, own] - sparse.eye_array(count)).sum() < 1e-9
        left, terms = (x.sum(axis=1) for x in (abs(vectors @ matrix), abs(vectors) @ abs(matrix)))
        assert (left <= rounding * terms).all()


def test_blocks_of_any_shape_and_rank_in_any_order():
    random = np.random.default_rng(0)
    shapes = [(random.integers(1, 50), *random.integers(0, 4, 2)) for _ in range(120)]
    blocks = [random.normal(size=(k + m, k)) @ random.normal(size=(k, k + n)) for k, m, n in shapes]
    mass = sparse.block_diag(
        [sparse.coo_array(x * 10.0 ** random.integers(-9, 9)) for x in blocks], "csr"
    )
    size = max(mass.shape) + 3
    mass.resize(size, size)
    mass = mass[random.permutation(size)][:, random.permutation(size)]
    assert_null_spaces_of(mass, size - sum(k for k, _, _ in shapes))


def test_a_blocks_rank_does_not_depend_on_the_others():
    with_stray, singular = map(sparse.coo_array, ([[1 + 2e-5, -1], [-1, 1]], [[1, 0.5], [0, 0]]))
    mass = sparse.block_diag([with_stray] * 200 + [singular] * 500)
    values = read_mass(mass, np.ones(1400, np.float32)).values
    assert np.count_nonzero(values[:, 1]) == 500


def test_very_many_floating_capacitors():
    farads = sparse.diags_array(np.geomspace(1e-12, 1, 50_000))
    assert_null_spaces_of(sparse.kron([[1, -1], [-1, 1]], farads, "csr"), 50_000)


def test_the_freedoms_of_finite_elements_with_fixed_ends_widen_no_band():
    size = 10_000
    mass = sparse.diags_array([1.0, 4, 1], offsets=[-1, 0, 1], shape=(size, size)).tolil()
    mass[0], mass[-1] = 0, 0
    assert_null_spaces_of(sparse.csr_array(mass), 2)
    assert read_mass(mass, np.ones(size)).shape.pattern.longest_row == 3


def test_too_many_large_blocks_are_refused():
    chain = sparse.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(1000, 1000))
    with pytest.raises(ValueError, match="couples 40,000 rows, in blocks of up to 1,000"):
        read_mass(sparse.block_diag([chain] * 40), np.ones(40_000))


@pytest.mark.parametrize(
    ("method", "mass", "error", "text"),
    [
        ("RK45", np.eye(2), ValueError, 'mass needs method="Rodas5P"'),
        ("Radau", np.eye(3), ValueError, r"shape \(2, 2\)"),
        ("Radau", 2, ValueError, r"shape \(2, 2\)"),
        ("Radau", [1, np.nan], ValueError, "finite"),
        ("Radau", [1, 1j], TypeError, "make y0 complex"),
        ("Radau", lambda t, y: 1, TypeError, "constant matrix"),
        ("Radau", np.ma.array([1, 1], mask=[0, 1]), TypeError, "mask"),
    ],
)
def test_a_bad_mass_is_refused(method, mass, error, text):
    with pytest.raises(error, match=text):
        gk.ode.solve_ivp(lambda t, y: -y, (0, 1), [1.0, 1], method, mass=mass)


@pytest.mark.skipif(not EXHAUSTIVE, reason="compiles for long")
@methods
def test_finite_elements_with_constrained_ends(method):
    """Heat in a rod, on the band solver. Its slowest mode is a sine."""
    size = 301
    mass = sparse.diags_array([1 / 6, 2 / 3, 1 / 6], offsets=[-1, 0, 1], shape=(size, size)).tolil()
    mass[[0, -1]] = 0

    def heat(t, y):
        return np.concatenate([y[:1], (size - 1) ** 2 * np.diff(y, 2), y[-1:]])

    y0, cosine = np.sin(np.linspace(0, np.pi, size)), np.cos(np.pi / (size - 1))
    sol = gk.ode.solve_ivp(heat, (0, 0.1), y0, method, mass=mass, rtol=1e-6, atol=1e-8)
    rate = (size - 1) ** 2 * 6 * (cosine - 1) / (2 + cosine)
    assert sol.t[-1] == 0.1
    assert_close(sol.y, np.outer(y0, np.exp(rate * sol.t)), atol=1e-6)


@pytest.mark.slow
@methods
def test_steps_leave_no_sliver_at_the_end(method):
    """Ten steps of 0.1 end at 1 - 1e-16, and in what is left M / h would swamp the constraint."""
    options = {"mass": [[1, -1], [-1, 1]], "first_step": 0.1, "max_step": 0.1}
    sol = gk.ode.solve_ivp(lambda t, y: -y, (0, 1), [1.0, -1], method, **options)
    assert sol.success
    assert_close(sol.y[:, -1], np.exp(-0.5) * np.array([1, -1]), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau"]))
@pytest.mark.parametrize(("sites", "trace"), sweep([(1, True)], [(1, False), (100, True)]))
def test_a_constraint_that_is_nearly_singular_is_not_passed(method, sites, trace):
    """The substrate 1 - x runs out at t = 1, in an even number of sites or in one."""

    def slope(t, y, constant):
        x, z = y.reshape(2, -1)
        return np.concatenate([z, z * (constant + (1 - x)) - (1 - x)])

    start, mass = np.repeat([0.0, 1], sites), np.repeat([1, 0], sites)
    for constant in [1e-4, 1e-6, 1e-9]:
        with sanitized():
            sol = gk.ode.solve_ivp(
                slope, (0, 3), start, method, args=(constant,), mass=mass, trace=trace
            )
        assert sol.success
        assert_close(sol.y[:, -1], start[::-1], atol=1e-3)


SHEAR = np.array([[1, 0.5], [-0.3, 1]])
# Matrices that combine a system's equations, and its unknowns.
DISGUISES = {
    "both": (SHEAR, SHEAR),
    "equations": (SHEAR, np.eye(2)),
    "order": (np.eye(2)[::-1], np.eye(2)),
    "unknowns": (np.eye(2), SHEAR),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau"]))
@pytest.mark.parametrize(
    ("name", "sites"),
    [
        *sweep([("both", 1)], [("both", 6), ("equations", 1), ("order", 1), ("unknowns", 1)]),
        ("unknowns", 130),
    ],
)
def test_a_singular_constraint_is_not_passed_in_any_form(method, name, sites):
    rows, columns = (np.kron(matrix, np.eye(sites)) for matrix in DISGUISES[name])

    def slope(t, y):
        x, z = (columns @ y).reshape(2, -1)
        return rows @ np.concatenate([1 - 2 * z, z * (1e-6 + x) - x])

    start = np.linalg.solve(columns, np.ones(2 * sites))
    with sanitized():
        sol = gk.ode.solve_ivp(
            slope, (0, 3), start, method, mass=rows * np.repeat([1, 0], sites) @ columns
        )
    assert sol.success
    assert_close(columns @ sol.y[:, -1], np.repeat([1e-6, 0.5], sites), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau"]))
@pytest.mark.parametrize("mixing", sweep([0.4], [0]))
@pytest.mark.parametrize("trace", sweep([False], [True]))
def test_constraints_may_turn(method, mixing, trace):
    """Each derivative changes sign twice in a turn, but their matrix stays regular."""
    rows = np.eye(3) + mixing * np.roll(np.eye(3), 1, 0)

    def slope(t, y):
        c, s, u, v = np.cos(t), np.sin(t), y[1] - 1, y[2] - 1e-6
        return rows @ np.stack([y[1] - y[0], c * u - s * v, s * u + c * v])

    sol = gk.ode.solve_ivp(slope, (0, 20), [0.0, 1, 0], method, mass=rows * [1, 0, 0], trace=trace)
    assert sol.success
    assert len(sol.steps.t) < {"Rodas5P": 100, "Radau": 200}[method]
    assert_close(sol.y[:, -1], [1, 1, 1e-6], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau"]))
@pytest.mark.parametrize("order", sweep([[0, 1]], [[1, 0]]), ids=str)
def test_an_equilibrium_with_a_trace_of_one_side(method, order):
    """Nearly all is adsorbed, and so the total decays as that does."""

    def slope(t, y, constant):
        free, bound = y[order]
        return [-bound / 10, bound - free / (constant + free)]

    for constant in (1e-6, 1e-12):
        start = np.array([constant, 0.5])[order]
        sol = gk.ode.solve_ivp(
            slope, (0, 10), start, method, args=(constant,), mass=[[1, 1], [0, 0]]
        )
        assert sol.success
        assert_close(sol.y[order, -1], [0, 0.5 / np.e], atol=1e-3)
