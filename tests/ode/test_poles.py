"""A step must not pass over the pole of a saturating term, wherever that lies."""

import math

import numpy as np
import pytest
from ode.problems import beyond_registers
from ode.stiff_problems import IMPLICIT, assert_close
from scipy import optimize
from support import sanitized, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


def switch(t, y, constant):
    """After Goldbeter and Koshland. y is the share of a protein that is modified."""
    return 2 * (1 - y) / (constant + 1 - y) - y / (constant + y)


def balance(constant):
    return optimize.brentq(lambda y: switch(0, y, constant), 0, 1)


@pytest.mark.parametrize("method", sweep(["RK45"], ["RK23", "DOP853", "RKC2"]))
def test_a_share_stays_below_one(method):
    """SciPy's RK45 succeeds with 3.1."""
    sol = gk.ode.solve_ivp(switch, (0, 3), [0.1], method, args=(1e-3,))
    assert sol.success
    assert_close(sol.y[0, -1], balance(1e-3), atol=2e-3)


@pytest.mark.parametrize("method", sweep(["auto"], [*IMPLICIT, "BDF"]))
@pytest.mark.slow
def test_a_pole_within_the_tolerances_of_the_solution(method):
    constants = np.geomspace(1e-9, 1e-3, 7)
    options = {"args": (gk.ode.Each(constants),), "step_limit": 5000}
    sols = gk.ode.solve_ensemble(switch, (0, 3), [0.1], method, **options)
    done = sols.status == 0
    assert done[-2 if method == "Radau" else 0 :].all()
    assert_close(sols.y[done], 1, atol=2e-3)


@pytest.mark.parametrize("method", sweep([], IMPLICIT))
def test_an_algebraic_unknown_that_runs_out(method):
    def model(t, y):
        return [y[1] / (1e-4 + y[1]), y[0] + y[1] - 1]

    sol = gk.ode.solve_ivp(model, (0, 3), [0.0, 1], method, mass=[1, 0])
    assert sol.success
    assert_close(sol.y[:, -1], [1, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("size", "method"), sweep([(904, "RK45")], [(100, "RK45"), (100, "BDF"), (None, "RK23")])
)
@pytest.mark.slow
def test_one_pole_among_many_components(device, size, method):
    def model(t, y, rates):
        return rates * (1 - y) / (1.01 - y) + 1e-9 * np.roll(y, 1)

    rates = np.zeros(size or beyond_registers(device))
    rates[-3] = 1
    with sanitized():
        sol = gk.ode.solve_ivp(model, (0, 1.3), 0 * rates, method, [1.3], args=(rates,), rtol=0.01)
    assert sol.success
    assert_close(sol.y[:, -1], rates, atol=0.05)


def test_a_pole_that_the_numerator_cancels_is_crossed():
    sol = gk.ode.solve_ivp(lambda t, y: (y * y - 1) / (y - 1), (0, 2), [0.0])
    assert sol.success
    assert_close(sol.y[0, -1], np.expm1(2), rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("atol", [1e-16, 1e-6])
@pytest.mark.parametrize("method", ["Rodas5P", "Radau"])
def test_a_titration_keeps_to_the_positive_root(method, atol):
    def titration(t, y):
        base, acid = y
        return [1e-3, acid + base - 1e-14 / acid - 1e-3]

    times = np.array([0.5, 1.5, 2])
    options = {"mass": [1, 0], "atol": atol, "trace": True}
    sol = gk.ode.solve_ivp(titration, (0, 2), [0, 1e-3], method, times, **options)
    excess = 1e-3 * (1 - times)
    exact = 2e-14 / (np.sqrt(excess**2 + 4e-14) - excess)
    assert sol.success or atol > exact[-1]  # It may fail, if that root is lost in the tolerance.
    assert_close(sol.y[1], exact[: sol.t.size], 1e-3, atol)


@pytest.mark.slow
def test_a_start_is_corrected_to_the_root_on_its_side_of_a_pole():
    def basic(t, y):
        return [0, y[1] + y[0] - 1e-14 / y[1]]

    sol = gk.ode.solve_ivp(basic, (0, 1), [1e-3, 1e-7], "Rodas5P", mass=[1, 0], atol=1e-16)
    assert_close(sol.y[1], 1e-11, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("trace", [True, False])
def test_an_algebraic_unknown_may_cross_zero_beside_a_pole(trace):
    def model(t, y):
        return [1, y[1] / (2 + y[1]) - np.sin(y[0]) / 3]

    options = {"mass": [1, 0], "rtol": 1e-6, "atol": 1e-9, "trace": trace}
    sol = gk.ode.solve_ivp(model, (0, 20), [0.0, 0], "Rodas5P", **options)
    assert_close(sol.y[1], 2 * np.sin(sol.t) / (3 - np.sin(sol.t)), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize(
    "term",
    [lambda v: v / (1 - math.exp(-v)) - 1, lambda v: 1 / math.tanh(v / 0.3) - 0.3 / v],
    ids=["Goldman", "Langevin"],
)
def test_an_algebraic_unknown_crosses_a_pole_that_cancels(term, trace):
    def model(t, y):
        return [1, term(y[1]) + y[1] - 3 * np.cos(y[0])]

    sol = gk.ode.solve_ivp(model, (0, 10), [0.0, 2], "Rodas5P", mass=[1, 0], trace=trace)
    expected = optimize.brentq(lambda v: model(0, [10, v])[1], -5, -0.1)
    assert_close([sol.t[-1], sol.y[1, -1]], [10, expected], 2e-3)


@pytest.mark.slow
def test_a_fold_is_named():
    sol = gk.ode.solve_ivp(
        lambda t, y: [1, y[1] ** 3 - y[1] - y[0]], (0, 4), [-2, -1.5], "Rodas5P", mass=[1, 0]
    )
    assert_close(sol.t[-1], 2 + 2 / 27**0.5, 1e-3)
    assert not sol.success
    assert "constraints" in sol.message
