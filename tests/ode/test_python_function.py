"""A right-hand side in Python that is called, and the mistakes that people make in passing one."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.integrate

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")
solve_ivp = partial(gk.ode.solve_ivp, trace=False)


def test_it_is_called_at_scipys_times_with_scipys_states():
    def calls_by(solve):
        calls = []

        def fun(t, y):
            calls.append([t, *np.asarray(y)])
            return np.cos(20 * t) * y

        solve(fun, (0, 1), [1.0, 2.0], rtol=1e-6)
        return calls

    np.testing.assert_allclose(
        calls_by(solve_ivp), calls_by(scipy.integrate.solve_ivp), 1e-7, equal_nan=False
    )


def test_the_host_waits_for_attempts_and_not_for_stages():
    with gk.profile() as profile:
        solution = solve_ivp(lambda t, y: -y, (0, 1), gk.ones(2), max_step=0.05)
    (downloads,) = (row.calls for row in profile.rows if row.kind == "download")
    assert downloads <= 2 * len(solution.steps) + 3
    assert "gk.ode" in [row.name for row in profile.rows]  # so its spills are not the user's


@pytest.mark.parametrize("name", ["models/chain.cu", Path("models/chain.cu")])
def test_a_files_name_is_no_source(name):
    with pytest.raises(TypeError, match=r"pass Path\('models/chain.cu'\).read_text\(\)"):
        solve_ivp(name, (0, 1), [1.0])


def test_a_kernel_is_no_right_hand_side():
    kernel = gk.Module("__global__ void slope() {}")["slope"]
    with pytest.raises(TypeError, match="Launch slope from a Python function"):
        gk.ode.step(kernel, 0, [1.0], 0.1)


def test_a_matrix_must_be_flattened():
    with pytest.raises(ValueError, match=r"^y must have .* not \(2, 2\); flatten it"):
        gk.ode.step(lambda t, y: y, 0, np.eye(2), 0.1)


TIGHT = {"rtol": 1e-8, "atol": 1e-10}
PLACES = pytest.mark.parametrize("place", [np.asarray, gk.asarray])


@PLACES
def test_augmented_assignment_changes_neither_the_state_nor_an_argument(place):
    def fun(t, y, p):
        (x, v), (k, volume) = y, p
        x -= 1
        k /= volume
        return [v, -k * x]

    sol = solve_ivp(fun, (0, 1), place([2.0, 0]), args=(np.array([2.0, 2]),), rtol=1e-6)
    np.testing.assert_allclose(np.asarray(sol.y)[:, -1], [1 + np.cos(1), -np.sin(1)], rtol=1e-5)


@PLACES
def test_what_it_keeps_stays_right_and_what_it_writes_arrives(place):
    seen, latest = [], np.zeros(1)

    def fun(t, y, latest):
        seen.append((t, y))
        latest[0] = t
        return -y

    solve_ivp(fun, (0, 1), place([1.0]), args=(latest,), **TIGHT)
    assert {type(y) for _, y in seen} == {type(place([1.0]))}
    np.testing.assert_allclose([y.item() for _, y in seen], [np.exp(-t) for t, _ in seen], 1e-2)
    assert latest[0] == 1


def test_a_function_that_needs_numpy_gets_it_with_a_warning_at_its_line():
    def fun(t, y):
        y *= -1
        return y

    with pytest.warns(gk.PerformanceWarning, match="gets NumPy arrays.*read-only") as caught:
        sol = solve_ivp(fun, (0, 1), gk.ones(2), **TIGHT)
    (warning,) = caught
    assert (warning.filename, warning.lineno) == (__file__, fun.__code__.co_firstlineno + 1)
    gk.testing.assert_allclose(sol.y[:, -1], np.exp([-1, -1]), rtol=1e-7)


@PLACES
def test_a_function_that_needs_device_arrays_gets_them(place):
    kernel = gk.Module("__global__ void negate(double *y) { *y = -*y; }")["negate"]

    def in_place(t, y):
        kernel(y)
        return y

    for fun in (in_place, lambda t, y: -y if t < 0.5 else -y.get()):
        sol = solve_ivp(fun, (0, 1), place([1.0]), **TIGHT)
        assert float(sol.y[0, -1]) == pytest.approx(np.exp(-1), rel=1e-7)


def test_its_own_errors_pass_through():
    calls = []

    def fun(t, y):
        calls.append(t)
        return -y if t < 0.5 else {}["late"]

    with pytest.raises(KeyError, match="late"):
        solve_ivp(fun, (0, 1), [1.0])
    assert sum(t >= 0.5 for t in calls) == 1
    with pytest.raises(ZeroDivisionError):
        solve_ivp(lambda t, y: (y.get(), 1 / 0), (0, 1), [1.0])
    with pytest.raises(TypeError, match="mask"):
        solve_ivp(lambda t, y: np.ma.log(y), (0, 1), [-1.0])


@pytest.mark.filterwarnings(
    "ignore::PendingDeprecationWarning", "ignore::gpukern.PerformanceWarning"
)
def test_a_matrix_among_args_keeps_its_product():
    def fun(t, y, a):
        return np.asarray(a * y[:, None]).ravel()

    sol = solve_ivp(fun, (0, 1), gk.asarray([1.0, 0]), args=(np.matrix([[0, 1], [-1, 0]]),))
    gk.testing.assert_allclose(sol.y[:, -1], np.array([np.cos(1), -np.sin(1)]), rtol=2e-3)
