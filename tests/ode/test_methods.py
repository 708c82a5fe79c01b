import pickle

import numpy as np
import pytest
from ode.problems import METHODS, PAIR, SMOOTH, smooth_solution
from scipy import integrate

import gpukern as gk
from gpukern.testing import assert_allclose

HEUN = {"a": [[], [1]], "b": [0.5, 0.5], "b_hat": [1, 0], "order": 2, "error_order": 1}
# The order of the solution, of the error estimate, and of the interpolant.
ORDERS = {"RK23": (3, 2, 3), "RK45": (5, 4, 4), "Tsit5": (5, 4, 4), "DOP853": (8, 7, 7)}
ARGS = (SMOOTH, 0)


def observed_order(error_at, method):
    """The order of a local error. It is taken at several times, as it may vanish at one."""
    h = 2**-3 if method == "DOP853" else 2**-4
    times = np.arange(0, 2, 0.25)
    coarse, fine = (np.linalg.norm([error_at(t, x) for t in times]) for x in (h, h / 2))
    return np.log2(coarse / fine) - 1


@pytest.mark.parametrize("method", METHODS)
def test_orders_of_the_step_and_of_its_estimate(device, method):
    def step(t, h):
        y, estimate = gk.ode.step(PAIR, t, smooth_solution(t), h, method, ARGS)
        return y - smooth_solution(t + h), estimate

    for which in (0, 1):
        order = observed_order(lambda t, h, which=which: step(t, h)[which], method)
        assert ORDERS[method][which] - 0.5 < order < ORDERS[method][which] + 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_order_of_the_interpolant(device, method):
    def error_at(t, h):
        times, options = t + h * np.array([0.2, 0.5, 0.9]), {"first_step": h, "atol": 1}
        problem = (PAIR, (t, t + h), smooth_solution(t), method)
        sol = gk.ode.solve_ivp(*problem, t_eval=times, args=ARGS, **options)
        dense = gk.ode.solve_ivp(*problem, dense_output=True, args=ARGS, **options)
        assert len(sol.steps) == len(dense.steps) == 1
        np.testing.assert_allclose(dense.sol(times), sol.y, rtol=1e-13, equal_nan=False)
        return sol.y - smooth_solution(times)

    assert observed_order(error_at, method) == pytest.approx(ORDERS[method][2], abs=0.5)


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853"])
def test_a_step_is_scipys(device, method):
    def slope(t, y):
        return [-2 * t * y[0] ** 2, np.cos(t) * y[1]]

    reference = getattr(integrate, method)(slope, 0.3, [1.0, 2], 1, first_step=0.4, rtol=1)
    reference.step()
    y, error = gk.ode.step(PAIR, 0.3, gk.asarray([1.0, 2]), 0.4, method, ARGS)
    assert_allclose(y, reference.y, rtol=1e-14)
    expected = reference._estimate_error(reference.K, 0.4)
    np.testing.assert_allclose(abs(error.get()), abs(expected), rtol=1e-5)


def test_a_tableau_of_ones_own(device):
    sol = gk.ode.solve_ivp(
        PAIR, (0, 2), [1, 1], gk.ode.Tableau(**HEUN), [0.77, 2], args=ARGS, rtol=1e-5
    )
    np.testing.assert_allclose(sol.y, smooth_solution(sol.t), rtol=1e-4)
    assert sol.nfev == 2 + 2 * len(sol.steps)


def test_a_last_stage_at_the_new_state_is_not_taken_twice(device):
    b = [2 / 9, 1 / 3, 4 / 9, 0]
    a = [[0, 0, 0, 0], [1 / 2, 0, 0, 0], [0, 3 / 4, 0, 0], b]
    tableau = gk.ode.Tableau(a, b, [7 / 24, 1 / 4, 1 / 3, 1 / 8], order=3, error_order=2)
    own, built_in = (
        gk.ode.solve_ivp(PAIR, (0, 2), [1, 1], x, args=ARGS) for x in (tableau, "RK23")
    )
    assert own.nfev == built_in.nfev
    np.testing.assert_array_equal(own.y, built_in.y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": 3}, "b has order 2, not 3"),
        ({"b": [0.5, 0.4999]}, "b has order 0"),
        ({"error_order": 2}, "b_hat has order 1, not 2"),
        ({"b_hat": [0.5, 0.5]}, "estimates no error"),
        ({"a": [[0, 1], [1, 0]]}, "explicit"),
        ({"a": [[], [2]]}, "between 0 and 1"),
        ({"a": [[], [np.nan]]}, "finite"),
        ({"b": [1]}, "b must be 2"),
        ({"order": 13}, "orders 1 to 12"),
        ({"interpolant": [[1], [0]]}, "give b at x = 1"),
    ],
)
def test_a_tableau_checks_itself(change, message):
    with pytest.raises(ValueError, match=message):
        gk.ode.Tableau(**HEUN | change)


def test_tableaus_and_host_solutions_pickle_by_their_public_names(device):
    tableau = pickle.loads(pickle.dumps(gk.ode.Tableau(**HEUN)))
    sol = gk.ode.solve_ivp(PAIR, (0, 1), [1, 1], tableau, args=ARGS)
    stored = pickle.dumps((tableau, sol))
    assert b"gpukern.ode._" not in stored
    np.testing.assert_array_equal(pickle.loads(stored)[1].steps.error, sol.steps.error)
