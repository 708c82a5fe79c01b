"""A concentration that turns negative by mistake must not run away in a solve that succeeds."""

import numpy as np
import pytest
from ode import stiff_problems as stiff
from ode.problems import beyond_registers, component
from ode.stiff_problems import IMPLICIT, PUBLISHED, assert_close, solve_trio
from scipy import integrate, linalg
from support import EXHAUSTIVE, sweep

import gpukern as gk
from gpukern.ode import _system

pytestmark = pytest.mark.usefixtures("device")
STIFF = [*IMPLICIT, "BDF", "RKC2", "auto"]
RAN_AWAY = "is running away, though it would not fall at 0. Use a smaller atol"


def assert_right_or_refused(sol, expected, atol):
    if sol.success:
        assert_close(sol.y[:, -1], expected, atol=atol)
    else:
        assert RAN_AWAY in sol.message


@pytest.mark.parametrize("method", IMPLICIT)
@pytest.mark.parametrize("atol", [1e-2, 1e-4, 1e-5, 1e-6])
@pytest.mark.parametrize(
    ("which", "mass"), [(stiff.ROBERTSON, None), (stiff.ROBERTSON_DAE, np.diag([1.0, 1, 0]))]
)
@pytest.mark.slow
def test_a_loose_atol_does_not_turn_concentrations_negative(method, atol, which, mass):
    end, y0, expected = PUBLISHED["Robertson"]
    sol = solve_trio(which, (0, end), y0, method, atol=atol, mass=mass)
    assert_close(sol.y[:, -1], expected, atol=atol)
    assert len(sol.steps) < 150  # A negative radical grows, which the guard for seeds follows.


@pytest.mark.parametrize("method", [*stiff.IMPLICIT, "BDF"])
def test_a_saturated_enzyme_stops_when_its_substrate_runs_out(method):
    """Until then the substrate falls in a straight line, and the free enzyme is below atol."""
    for rate in np.geomspace(1e6, 1e9, 7):
        sol = stiff.solve_trio(stiff.ENZYME, (0, 1e3), [1, 0.01, 0], method, rate)
        assert sol.success
        assert_close(sol.y[:, -1], [0, 0.01, 0], atol=1e-6)


@pytest.mark.slow
def test_substrates_that_diffuse_run_out_together():
    """Each would fall at 0 if its neighbours were left negative."""

    def enzymes(t, y):
        substrate, free, bound = y.reshape(3, -1)
        binding, inflow = 1e8 * substrate * free, 0.1 * (np.roll(substrate, 1) - substrate)
        return np.concatenate([bound - binding + inflow, 2 * bound - binding, binding - 2 * bound])

    sol = gk.ode.solve_ivp(enzymes, (0, 300), np.repeat([1, 0.01, 0], 12), "BDF")
    assert sol.success
    assert_close(sol.y[:, -1], np.repeat([0, 0.01, 0], 12), atol=1e-6)


@pytest.mark.parametrize("method", STIFF if EXHAUSTIVE else STIFF[:3])
def test_uptake_that_saturates_below_atol(method):
    """Beyond the pole at -K, the substrate would fall for ever."""
    for constant in np.geomspace(1e-10, 1e-5, 6):
        problem = (stiff.UPTAKE, (0, 3), [1.0, 0, 0], method, constant)
        assert_right_or_refused(solve_trio(*problem), [0, 0, 1], 1e-3)
    assert_close(solve_trio(*problem, atol=1e-9).y[:, -1], [0, 0, 1], atol=1e-3)


@pytest.mark.parametrize("method", STIFF if EXHAUSTIVE else ["auto"])
@pytest.mark.parametrize(("size", "trace"), sweep([(1, False)], [(200, True)]))
@pytest.mark.slow
def test_uptake_in_a_called_model_or_a_large_one(method, size, trace):
    def uptake(t, y):
        return -y / (1e-8 + y)

    y0, times = np.linspace(1, 1.001, size), np.linspace(0, 1.1, 100)
    sol = gk.ode.solve_ivp(uptake, (0, 1.1), y0, method, times, trace=trace)
    assert_right_or_refused(sol, np.zeros(size), 1e-5)


def reactors(t, y, rates):
    a, b, c = y.reshape(3, -1)
    slow, fast = rates * a - 1e4 * b * c, 3e7 * b * b
    return np.concatenate([-slow, slow - fast, fast])


@pytest.mark.parametrize("method", sweep([], [*IMPLICIT, "BDF", "auto"]))
def test_many_reactors_at_once(method):
    y0, end = np.repeat([[1.0, 0, 0], [0, 0, 1]], 50, axis=1)
    for atol in (1e-6, 1e-2):
        options = {"args": (np.geomspace(0.5, 2, 50),), "atol": atol}
        sol = gk.ode.solve_ivp(reactors, (0, 1e14), y0, method, **options)
        assert_right_or_refused(sol, end, 10 * atol)


@pytest.mark.parametrize("method", STIFF if EXHAUSTIVE else STIFF[:3])
def test_what_rightly_grows_negative_from_below_atol_is_not_refused(method):
    seed = solve_trio(stiff.GROWTH, (0, 10), [-1e-8, 0, 1], method, 1, max_step=0.1)
    spiral = solve_trio(stiff.SPIRAL, (0, 40), [1e-8, 0, 0], method, 0, max_step=0.1)
    assert (seed.success, spiral.success) == (True, True)
    # What starts below atol has few digits.
    sizes = np.array([-seed.y[0, -1], np.hypot(*spiral.y[:2, -1])])
    assert_close(np.log(sizes / 1e-8), 10, atol=1)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["RK45", "auto", "BDF"]))
@pytest.mark.parametrize("sites", sweep([1], [100]))
def test_a_seed_that_crosses_0_while_tiny_is_not_refused(method, sites):
    def van_der_pol(t, y):
        x, speed = y.reshape(2, -1)
        return np.concatenate([speed, 3 * (1 - x * x) * speed - x])

    for seed in (1e-20, 1e-12):
        y0 = np.repeat([seed, 0], sites)
        sol = gk.ode.solve_ivp(van_der_pol, (0, 40), y0, method, trace=method != "RK45")
        assert sol.success, sol.message
        assert_close([sol.y[0].min(), sol.y[0].max()], [-2.02, 2.02], atol=0.05)


@pytest.mark.skipif(not EXHAUSTIVE, reason="compiles for long")
def test_the_ripples_ahead_of_a_front_cost_no_steps():
    def heat(t, u):
        return 20 * (np.roll(u, 1) - 2 * u + np.roll(u, -1))

    sol = gk.ode.solve_ivp(heat, (0, 10), 1.0 * (np.arange(100) < 7), "Rodas5P")
    assert (sol.success, len(sol.steps) < 25) == (True, True)


@pytest.mark.parametrize("method", sweep(["RK45"], ["RK23", "DOP853", "Tsit5"]))
def test_a_runge_kutta_step_does_not_pass_over_the_end_of_a_substrate(method):
    """SciPy succeeds with -2."""
    for constant in (3e-3, 1e-3):
        sol = solve_trio(stiff.UPTAKE, (0, 3), [1.0, 0, 0], method, constant)
        assert sol.success
        assert_close(sol.y[:, -1], [0, 0, 1], atol=1e-3)


def uptake_beside_a_spring(t, y, constant, rate):
    return [-y[0] / (constant + y[0]), rate * y[2], -rate * y[1]]


@pytest.mark.parametrize("method", sweep(["RK45", "Rodas5P"], ["Radau", "BDF", "RKC2", "auto"]))
def test_other_components_may_rightly_change_sign(method):
    constants, rates = np.meshgrid(np.geomspace(1e-10, 1e-2, 9), [0.3, 1.4, 5])
    args = gk.ode.Each(constants.ravel()), gk.ode.Each(rates.ravel())
    sols = gk.ode.solve_ensemble(
        uptake_beside_a_spring, (0, 3), [1.0, 1, 0], method, args=args, step_limit=1000
    )
    done = sols.status == 0
    assert done[constants.ravel() > (1e-4 if method == "RK45" else 1e-5) * 1.1].all()
    assert_close(sols.y[done, 0, -1], 0, atol=1e-5)
    assert_close(sols.y[done, 1, -1], np.cos(3 * rates.ravel()[done]), atol=0.1)


@pytest.mark.parametrize("method", sweep([], [*STIFF, "RK45"]))
def test_a_real_component_of_a_complex_state(method):
    def model(t, y):
        return [-y[0] / (1e-3 + y[0]), 1j * y[1]]

    sol = gk.ode.solve_ivp(model, (0, 3), [1 + 0j, 1], method)
    assert sol.success
    assert_close(sol.y[:, -1], [0, np.exp(3j)], atol=0.02)


@pytest.mark.parametrize("method", sweep(["Rodas5P"], ["Radau"]))
@pytest.mark.slow
def test_a_mass_that_mixes_the_equations(method):
    mass = np.array([[1, 0.5, 0], [0.3, 1, 0.2], [1, 1, 2]])

    def model(t, y, constant):
        return mass @ np.array(uptake_beside_a_spring(t, y, constant, 1.4))

    for constant in np.geomspace(1e-9, 1e-3, 4):
        sol = gk.ode.solve_ivp(model, (0, 3), [1.0, 1, 0], method, args=(constant,), mass=mass)
        assert_right_or_refused(sol, [0, np.cos(4.2), -np.sin(4.2)], 0.01)
    assert sol.success


# Every fourth component is a substrate. Each of the others follows the one before it, and the first
# of those is driven, so they cross 0 one after another, perhaps in the same step.
CELLS = """
__device__ double rhs(int i, double t, gk::State y) {
    return i % 4 == 0 ? -y[i] / (0.02 + y[i]) : i % 4 == 1 ? -1 : y.wrap(i - 1);
}"""


@pytest.mark.parametrize(
    ("size", "is_local", "method"),
    sweep(
        [(904, True, "RK45")],
        [
            *((200, True, "RK45"), (904, True, "auto"), (904, True, "DOP853")),
            *((1028, False, "RK45"), (None, True, "RK23"), (None, False, "RK45")),
        ],
    ),
)
@pytest.mark.slow
def test_every_store_tells_false_crossings_from_true_ones(device, size, is_local, method):
    cells = (size or beyond_registers(device) + 3) // 4
    source = CELLS if is_local else CELLS.replace("y.wrap(i - 1)", "y[(i - 1) % y.size()]")
    y0 = np.tile([1.0, 0.5, 0, 0], cells)
    sol = gk.ode.solve_ivp(source, (0, 2), y0, method, [2], rtol=1e-2, atol=1e-4)
    assert sol.success
    assert_close(sol.y[:, -1], np.tile([0, -1.5, -1, -1 / 3], cells), atol=1e-3)


@pytest.mark.parametrize("trace", [True, False])
def test_true_crossings_leave_scipys_steps_as_they_are(trace):
    def model(t, y):
        return [-1 / (1 + y[0] ** 2), y[0], y[1], y[2] - y[3]]

    ours = gk.ode.solve_ivp(model, (0, 5), [0.0, 0, 0, 0], trace=trace)
    assert_close(ours.t, integrate.solve_ivp(model, (0, 5), [0.0, 0, 0, 0]).t, rtol=1e-6)


@pytest.mark.parametrize(
    ("slope", "has_poles"),
    [
        ("y[i] / (a + y.wrap(i + 1))", True),
        ("sin(y[i]) / a + sqrt(a * t)", False),
        *sweep([], [(x, True) for x in ("pow(y[i], a)", "sqrt(y[i])", "log(y[i])", "1 / y[0]")]),
    ],
)
def test_only_a_model_with_poles_pays_for_the_test(slope, has_poles):
    y = gk.zeros(4)
    sources = _system.read_sources(component(slope, ", double a"), y, None, ())
    assert _system.describe(_system.problem_for(sources, y)).survey.has_poles == has_poles


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["Radau"], ["BDF", "Rodas5P"]))
def test_a_substrate_whose_pole_lies_far_within_atol(method):
    for constant in np.geomspace(3e-12, 1e-10, 12):
        sol = stiff.solve_trio(stiff.UPTAKE, (0, 2), [1, 0, 0], method, constant)
        assert sol.success
        assert_close(sol.y[:, -1], [0, 0, 1], atol=1e-5)


@pytest.mark.slow
def test_a_rejected_plunge_is_forgotten():
    """A long chain of decays, of which a thread has several. One that plunged in a rejected step
    must not be blamed when another dips."""
    rates = np.geomspace(1e4, 0.1, 600)
    matrix, start = np.diag(rates[:-1], -1) - np.diag(rates), np.eye(600)[0]

    def slope(t, y):
        return np.roll(rates * y, 1) * (1 - start) - rates * y

    sol = gk.ode.solve_ivp(slope, (0, 1e4), start, "BDF", t_eval=[3, 1e4], atol=1e-4)
    assert sol.success
    assert_close(sol.y[:, 0], linalg.expm(3 * matrix)[:, 0], atol=1e-2)
    assert_close(sol.y[:, 1], np.zeros(600), atol=1e-4)
