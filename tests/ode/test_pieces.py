"""Right-hand sides that jump: at breakpoints, and at switches that the solver finds."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ode.problems import beyond_registers, watching
from scipy import integrate

import gpukern as gk
from gpukern.ode import _engine

pytestmark = pytest.mark.usefixtures("device")

# The slope is constant in each piece, so a solve that never mixes two of them is exact.
LEVELS = """
__device__ double level(double t, int which, double a) {
    switch (which) {
    case 0: return t > a;
    case 1: return t >= a;
    case 2: return 0.1 * t > 0.1 * a;
    case 3: return a < t && t < a + 0.001 ? 1000 : 0;
    case 4: return fmod(floor(t * a), 2);
    default: return t > 0 ? exp(1 / t) / exp(1 / t) : 1;
    }
}
__device__ void rhs(double t, const double *y, double *dy, int which, double a) {
    dy[0] = level(t, which, a);
}"""
ABOVE, FROM, ROUNDED, PULSE, SQUARE, SINGULAR = range(6)
SWITCHES = """
__device__ int side(double t, double a) { return (t > a) - (t < a); }
__device__ bool is_same_piece(double t, double later, int which, double a) {
    if (which == 4) return floor(t * a) == floor(later * a);
    if (which == 3 && side(t, a + 0.001) != side(later, a + 0.001)) return false;
    return side(t, a) == side(later, a);
}"""


def assert_exact(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11, equal_nan=False)


@pytest.mark.parametrize("span", [(0, 50), (50, 0), (30, 50), (0, 30), (30, 0), (50, 30)])
@pytest.mark.parametrize("which", [ABOVE, FROM, ROUNDED])
def test_a_step_ends_at_a_breakpoint_and_sees_one_side(which, span):
    breakpoints = [70, 30, 0.3, 30, 0.1 * 3, -np.inf]
    sol = gk.ode.solve_ivp(LEVELS, span, [0.0], args=(which, 30), breakpoints=breakpoints)
    assert {x for x in breakpoints if min(span) <= x <= max(span)} <= set(sol.t)
    assert sol.steps.accepted.all()
    assert_exact(sol.y[0], np.maximum(sol.t, 30) - max(span[0], 30))


def test_a_short_piece_does_not_shrink_the_steps():
    options = {"args": (ABOVE, 9), "first_step": 1, "breakpoints": [1e-9, 2e-9]}
    sol = gk.ode.solve_ivp(LEVELS, (0, 1), [0.0], **options)
    assert (sol.t.tolist(), sol.nfev) == ([0, 1e-9, 2e-9, 1], 3 * 7)


@pytest.mark.parametrize("span", [(0, 3), (3, 0)])
def test_every_output_of_a_python_function_with_breakpoints(span):
    seen = []

    def forced(t, y):
        seen.append(t)
        return (1 <= t <= 2) - y

    def exact(t):
        return np.exp(-t) * (1 + np.exp(np.clip(t, 1, 2)) - np.e)

    times, event = np.linspace(*span, 31), watching("y[0] - 0.7")
    options = {"dense_output": True, "global_error": True, "rtol": 1e-6, "atol": 1e-9}
    options |= {"t_eval": times, "events": event, "breakpoints": range(4), "trace": False}
    sol = gk.ode.solve_ivp(forced, span, [exact(span[0])], **options)
    assert set(seen).isdisjoint(range(4))
    error = sol.y[0] - exact(times)
    assert abs(error).max() < 5e-6
    assert abs(sol.global_error[0] - error).max() < 0.1 * abs(error).max()
    between = np.linspace(0, 3, 100)
    assert abs(sol.sol(between)[0] - exact(between)).max() < 5e-6
    np.testing.assert_allclose(exact(sol.t_events[0]), [0.7] * 3, atol=5e-6, equal_nan=False)


@pytest.mark.parametrize(
    ("breakpoints", "error", "message"),
    [
        ([np.nan], ValueError, "NaN"),
        ([[1, 2]], ValueError, "1-D"),
        ([1j], TypeError, "real numbers"),
        (["1"], TypeError, "real numbers"),
        (np.ma.array([1.0], mask=True), TypeError, "mask"),
    ],
)
def test_bad_breakpoints(breakpoints, error, message):
    with pytest.raises(error, match=message):
        gk.ode.solve_ivp(LEVELS, (0, 1), [0.0], args=(ABOVE, 1), breakpoints=breakpoints)


def switched(which, a, span, **options):
    return gk.ode.solve_ivp(LEVELS + SWITCHES, span, [0.0], args=(which, a), **options)


@pytest.mark.parametrize("a", [0, 0.3, 30])
@pytest.mark.parametrize("which", [ABOVE, FROM])
def test_a_step_ends_exactly_at_a_switch(which, a):
    for span in itertools.permutations([-10, a, 50], 2):
        sol = switched(which, a, span)
        assert a in sol.t
        assert sol.steps.accepted.all()
        assert abs(sol.steps.h).min() > 1e-7
        assert_exact(sol.y[0], np.maximum(sol.t, a) - max(span[0], a))


@pytest.mark.parametrize("breakpoints", [(), [1, 1.0005, 50]])
def test_a_short_pulse_is_not_missed(breakpoints):
    sol = switched(PULSE, 1, (0, 100), breakpoints=breakpoints, t_eval=[100], global_error=True)
    assert_exact([sol.y, sol.global_error], [[[1]], [[0]]])
    assert len(sol.steps) < 16


@pytest.mark.parametrize("span", [(0, 100), (100, 0)])
def test_a_square_wave_takes_a_step_for_each_level(span):
    sol = switched(SQUARE, 1, span, first_step=1)
    assert sol.t.tolist() == np.linspace(*span, 101).tolist()
    assert sol.steps.accepted.all()
    assert_exact(sol.y[0], sol.t // 2 - span[0] // 2)


def test_a_slope_that_is_not_finite_just_after_a_switch():
    assert_exact(switched(SINGULAR, 0, (0, 5), first_step=1).y[0, -1], 5)


def test_switches_that_are_too_dense_are_left_to_the_step_control():
    with pytest.warns(RuntimeWarning, match="switches too often") as caught:
        sol = switched(SQUARE, 1e9, (0, 1e-5), step_limit=1000, atol=1e-3)
    assert (sol.status, caught[0].filename) == (0, __file__)
    assert abs(sol.y[0, -1] - 0.5e-5) < 1e-3


def test_each_member_has_its_own_switches(monkeypatch):
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    starts = np.array([0, 1, 2.5, 9.9995, 20])
    options = {"args": (PULSE, gk.ode.Each(starts)), "breakpoints": [5]}
    with ThreadPoolExecutor(1, initializer=gk.current_device().__enter__) as pool:
        for executor in (None, pool):
            sol = gk.ode.solve_ensemble(
                LEVELS + SWITCHES, (0, 10), [0.0], executor=executor, **options
            )
            assert_exact(sol.y[:, 0, 0], [1, 1, 1, 0.5, 0])


DRIFT = """
__device__ double rhs(int i, double t, gk::State y) { return (t > 0.1 ? 2 : -1) * %s; }
__device__ bool is_same_piece(double t, double later) { return (t > 0.1) == (later > 0.1); }"""


@pytest.mark.parametrize(
    ("neighbour", "size"),
    [("y.wrap(i + 1)", 2100), ("y.wrap(i + 1)", None), ("y[(i + 1) % y.size()]", None)],
    ids=["slices", "tiles", "memory"],
)
@pytest.mark.slow
def test_a_grid_starts_afresh_in_each_piece(device, monkeypatch, neighbour, size):
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    y = y0 = np.sin(np.arange(size or beyond_registers(device)))
    options = {"method": "RK23", "first_step": 0.1, "rtol": 1, "atol": 1}
    sol = gk.ode.solve_ivp(DRIFT % neighbour, (0, 0.375), y0, breakpoints=[0.25], **options)
    assert sol.t.tolist() == [0, 0.1, 0.25, 0.375]
    for span, rate in zip(itertools.pairwise(sol.t), [-1, 2, 2], strict=True):
        options |= {"first_step": span[1] - span[0], "args": (rate,)}
        y = integrate.solve_ivp(lambda t, y, a: a * np.roll(y, -1), span, y, **options).y[:, -1]
    assert_exact(sol.y[:, -1], y)
