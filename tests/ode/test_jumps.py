"""A step across a jump in the state must be as accurate as any other."""

import numpy as np
import pytest
from ode.problems import beyond_registers
from ode.stiff_problems import assert_close
from scipy import integrate
from support import sanitized, sweep

import gpukern as gk
from gpukern.ode import Each

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.slow]

BEFORE, AFTER = 10 ** np.random.default_rng(0).uniform([-0.3, -2], [1, 2], (400, 2)).T
AT_THREE = 1 + AFTER * (3 - 1 / BEFORE)


def two_speeds(t, y, before, after):
    return [before if y[0] < 1 else after]


def assert_within_tolerances(model, method="RK45", dtype=float, rtols=(1e-3, 1e-7), **options):
    """Within six times atol + rtol * abs(y)."""
    for rtol in rtols:
        options |= {"args": (Each(BEFORE), Each(AFTER)), "rtol": rtol, "atol": rtol}
        sols = gk.ode.solve_ensemble(model, (0, 3), np.zeros(1, dtype), method, **options)
        assert_close(sols.y[:, 0, -1], AT_THREE, 6 * rtol, 6 * rtol)


@pytest.mark.parametrize(
    "method",
    sweep(["RK45", "Rodas5P", "Radau"], ["RK23", "Tsit5", "DOP853", "BDF", "auto"]),
)
def test_a_threshold(method):
    """SciPy's RK45 is off by up to 300 tolerances, and its Radau by millions."""
    assert_within_tolerances(two_speeds, method)


@pytest.mark.parametrize("method", ["Rodas5P", "Radau"])
def test_a_threshold_with_a_mass(method):
    assert_within_tolerances(lambda t, y, a, b: [4 * a if y[0] < 1 else 4 * b], method, mass=[4])


@pytest.mark.parametrize("mass", [None, [1, 0], [[1, 0], [1, 1]]], ids=["stiff", "DAE", "mixed"])
def test_a_threshold_of_a_fast_sensor(mass):
    def model(t, y, before, after):
        slope = before if y[1] < 1 else after
        return [slope, 1e8 * (y[0] - y[1]) + (slope if np.ndim(mass) == 2 else 0)]

    options = {"args": (Each(BEFORE), Each(AFTER)), "mass": mass, "step_limit": 1000}
    sols = gk.ode.solve_ensemble(model, (0, 3), [0.0, 0], "Rodas5P", **options)
    assert_close(sols.y[:, 0, -1], AT_THREE, 3e-3)


def test_a_threshold_in_single_precision():
    assert_within_tolerances(two_speeds, dtype=np.float32, rtols=[1e-3])


def test_a_threshold_of_a_complex_state():
    assert_within_tolerances(lambda t, y, a, b: np.where(abs(y) < 1, a, b) + 0j, dtype=complex)


STEPS = {
    "product": lambda t, y, a: y >= 1,
    "sign": lambda t, y, a: (1 + np.sign(y - 1)) / 2,
    "heaviside": lambda t, y, a: np.heaviside(y - 1, 1),
    "copysign": lambda t, y, a: 0.5 + np.copysign(0.5, y - 1),
    "quotient": lambda t, y, a: (1 + (y - 1) / abs(y - 1)) / 2,
    "inverse": lambda t, y, a: (1 + abs(y - 1) / (y - 1)) / 2,
    "softened": lambda t, y, a: (1 + (y - 1) / np.sqrt((y - 1) ** 2 + 1e-30)) / 2,
    "cut": lambda t, y, a: 0.5 + np.arctan2(1e-12 * (y - 1), -1) / (2 * np.pi),
    "search": lambda t, y, a: np.digitize(y, np.r_[-np.arange(200, 0, -1), 1]) - 200,
    "floor": lambda t, y, a: np.floor((y + 999) / 1000),
    "remainder": lambda t, y, a: (y + 999 - (y + 999) % 1000) / 1000,
    "lookup": lambda t, y, a: np.array([0.0, 1])[np.searchsorted([1.0], y)],
    "clip": lambda t, y, a: np.clip(1e10 * (y - 1), 0, 1),
    "moving": lambda t, y, a: 2 * y - a * t / 1000 >= 2 - 1e-3,
}


@pytest.mark.parametrize(
    "name", sweep(["sign", "lookup", "clip"], sorted(set(STEPS) - {"sign", "lookup", "clip"}))
)
def test_each_way_to_write_one(name):
    assert_within_tolerances(lambda t, y, a, b: a + (b - a) * STEPS[name](t, y, a))


@pytest.mark.parametrize("trace", [True, False])
def test_radau_follows_a_rate_limiter(trace):
    def limiter(t, y):
        return np.clip(100 * (3 * np.sin(t) - y), -1, 1)

    times = np.linspace(0, 20, 41)
    true = integrate.solve_ivp(limiter, (0, 20), [0], "LSODA", times, rtol=1e-10, max_step=0.01)
    sol = gk.ode.solve_ivp(limiter, (0, 20), [0], "Radau", times, rtol=1e-5, trace=trace)
    assert_close(sol.y, true.y, atol=1e-4)


@pytest.mark.parametrize("sense", [1, -1])
def test_a_relay_keeps_its_period_at_the_default_tolerances(sense):
    """SciPy's RK45 ends at [-0.5, -1.1]."""
    end = sense * 9 * 4 * 2**0.5
    sol = gk.ode.solve_ivp(lambda t, y: [y[1], -np.sign(y[0])], (0, end), [1, 0])
    assert_close(sol.y[:, -1], [1, 0], atol=0.1)


@pytest.mark.parametrize(
    ("size", "method"),
    sweep([(904, "RK45"), (None, "RK45")], [(100, "RK45"), (100, "Rodas5P")]),
)
def test_one_jump_among_many_components(device, size, method):
    def model(t, y, rates):
        return rates * (1 if y[-3] < 1 else 0.1) + 1e-12 * np.roll(y, 1)

    rates = np.zeros(size or beyond_registers(device))
    rates[-3] = 1
    with sanitized():
        options = {"args": (rates,), "norm": "max", "first_step": 0.9}
        sol = gk.ode.solve_ivp(model, (0, 3), 0 * rates, method, [3], **options)
    assert_close(sol.y[:, -1], 1.2 * rates, atol=3e-3)


def test_a_threshold_for_each_of_many_components():
    def model(t, y):
        return np.where(y < 1, BEFORE[:40], 0.3 * BEFORE[:40])

    sol = gk.ode.solve_ivp(model, (0, 3), np.zeros(40), norm="max", rtol=1e-5)
    assert_close(sol.y[:, -1], 1 + 0.3 * (3 * BEFORE[:40] - 1), 6e-5)


def test_what_looks_like_a_ramp_may_jump():
    rates = np.linspace(1, 2, 40)
    options = {"norm": "max", "rtol": 1e-7, "atol": 1e-7}
    sol = gk.ode.solve_ivp(
        lambda t, y: np.where(y < 2, rates * y, 0.1 * y), (0, 3), np.ones(40), **options
    )
    assert_close(sol.y[:, -1], 2 * np.exp(0.1 * (3 - np.log(2) / rates)), 6e-7)


def test_a_solution_that_slides_along_a_jump_costs_little_more():
    def control(t, y):
        return [y[1], -1.4 * np.sign(y[0] + y[1])]

    theirs = integrate.solve_ivp(control, (0, 7), [2, 0])
    limit = theirs.nfev // 4  # Some steps are so short that this would seem out of reach.
    sol = gk.ode.solve_ivp(control, (0, 7), [2, 0], step_limit=limit)
    assert sol.success
    assert_close(sol.y[:, -1], theirs.y[:, -1], atol=1e-3)


def test_a_jump_at_a_time_with_few_digits_left_is_crossed():
    options = {"args": (1.0, 2.0), "rtol": 1e-8, "atol": 1e-8}
    sol = gk.ode.solve_ivp(two_speeds, (1e8, 1e8 + 3), [0], **options)
    assert_close([sol.t[-1] - 1e8, sol.y[0, -1]], [3, 5], atol=1e-5)


@pytest.mark.parametrize("ramp", [lambda y: np.maximum(y, 0), lambda y: np.where(y > 0, y, 0)])
def test_the_corners_of_a_field_keep_scipys_steps(ramp):
    def network(t, y):
        return np.roll(ramp(y), 1) - np.roll(y, -1)

    problem = network, (0, 5), np.sin(np.arange(50))
    assert gk.ode.solve_ivp(*problem).nfev == integrate.solve_ivp(*problem).nfev
