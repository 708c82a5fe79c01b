"""BDF: its order and interpolant, the published problems, its traps, and each option."""

import numpy as np
import pytest
from ode.problems import CHAIN, chain, chain_start, watching
from ode.stiff_problems import (
    BLOW_UP,
    CUSP,
    FOLLOWER,
    OREGONATOR,
    PUBLISHED,
    ROBERTSON,
    SMOOTH,
    TANK,
    TRIO,
    VAN_DER_POL,
    WALL,
    assert_close,
    robertson,
    smooth_solution,
    solve_trio,
    wave,
)
from scipy import integrate
from support import EXHAUSTIVE, sanitized, sweep

import gpukern as gk
from gpukern.ode import _engine

pytestmark = pytest.mark.usefixtures("device")
exhaustive = pytest.mark.skipif(not sweep([], [1]), reason="needs a GPU or GPUKERN_TEST_EXHAUSTIVE")


def test_the_order_reaches_five_at_the_steps_and_between_them():
    counts, errors, times = [], [], np.linspace(0, 4, 999)
    for tolerance in (1e-9, 1e-13):
        sol = solve_trio(SMOOTH, (0, 4), [1.0, 1, 1], "BDF", rtol=tolerance, atol=tolerance)
        at_ends, inside = sol.y - smooth_solution(sol.t), sol.sol(times) - smooth_solution(times)
        errors.append([abs(at_ends).max(), abs(inside).max()])
        counts.append(np.count_nonzero(sol.t > 0.1))  # The first steps are of lower orders.
        assert_close(sol.sol(sol.t), sol.y, rtol=1e-15)
    orders = np.log(np.divide(*errors)) / np.log(counts[1] / counts[0])
    assert orders == pytest.approx([5, 5], abs=0.4)


@pytest.mark.parametrize("span", [(0, 4), (4, 0)])
def test_it_takes_the_steps_of_scipys(span):
    def smooth(t, y):
        return [-2 * t * y[0] ** 2, y[1] * y[0], -(y[2] ** 2)]

    y0, options = smooth_solution(span[0]), {"rtol": 1e-7, "atol": 1e-7}
    ours = solve_trio(SMOOTH, span, y0, integrate.BDF, **options)
    theirs = integrate.solve_ivp(smooth, span, y0, "BDF", **options)
    assert ours.method == "BDF"
    assert_close(ours.t[:6], theirs.t[:6], rtol=1e-4)
    assert_close([len(ours.t), ours.nfev], [len(theirs.t), theirs.nfev], rtol=0.15)
    assert_close([ours.njev, ours.nlu], [theirs.njev, theirs.nlu], rtol=0.3, atol=1)
    assert_close(
        ours.y[:, -1],
        smooth_solution(span[1]),
        atol=2 * abs(theirs.y - smooth_solution(theirs.t)).max(),
    )


@pytest.mark.parametrize(
    ("name", "which"),
    [("Robertson", ROBERTSON), ("Oregonator", OREGONATOR), ("van der Pol", VAN_DER_POL)],
)
def test_published_values(name, which):
    end, y0, expected = PUBLISHED[name]
    sol = solve_trio(which, (0, end), y0, "BDF", 1e6, rtol=1e-9, atol=[1e-16, 1e-20, 1e-9])
    assert_close(sol.y[:, -1], expected, rtol=1e-6)


def test_robertson_keeps_its_signs_at_any_tolerance():
    end, y0, expected = PUBLISHED["Robertson"]
    for atol in np.logspace(-7, -1, 200 if EXHAUSTIVE else 13):
        for rtol in (1e-1, 1e-3, 1e-6):
            sol = solve_trio(ROBERTSON, (0, end), y0, "BDF", rtol=rtol, atol=atol)
            assert sol.success
            assert_close(sol.y[:, -1], expected, atol=1e-7)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6, 1e-9])
def test_a_stiff_component_is_as_accurate_between_steps(tolerance):
    times = np.linspace(0, 10, 2000)
    sol = solve_trio(FOLLOWER, (0, 10), [0.0, 0, 0], "BDF", 1e6, rtol=tolerance, atol=tolerance)
    assert_close(sol.sol(times)[0], wave(times), rtol=2 * tolerance, atol=2 * tolerance)


@pytest.mark.parametrize(("which", "start"), [(TANK, 0), (CUSP, 0), (CUSP, 1)])
def test_an_infinite_derivative_is_no_false_success(which, start):
    sol = solve_trio(which, (0, 1), [start, 0, 1.0], "BDF", start, rtol=1e-7, atol=1e-9)
    assert_close(sol.y[0, -1] - start, 0.48761, atol=2e-5)


@pytest.mark.parametrize(
    ("which", "words"), [(BLOW_UP, "singular there"), (WALL, "not finite, first in component 1")]
)
def test_a_failure_says_why(which, words):
    sol = solve_trio(which, (0, 2), [1.0, 0, 0], "BDF", 1.0, rtol=1e-6)
    assert (sol.status, sol.t[-1]) == (-1, pytest.approx(1, abs=1e-3))
    assert words in sol.message


def test_a_step_that_has_no_root_fails_in_newtons_iteration():
    sol = gk.ode.solve_ivp(lambda t, y: -1e30 * np.sign(y), (1, 2), [1.0], "BDF", trace=False)
    assert sol.status == -1
    assert "Newton's iteration does not converge" in sol.message


def test_the_largest_and_the_first_step_are_obeyed():
    sol = solve_trio(SMOOTH, (0, 1), [1.0, 1, 1], "BDF", first_step=1e-3, max_step=0.01)
    assert (sol.t[1], np.diff(sol.t).max()) == pytest.approx((1e-3, 0.01))
    assert_close(sol.y[:, -1], smooth_solution(1), atol=1e-4)


@pytest.mark.slow
def test_the_global_error_across_a_jump():
    def switched(t, y):
        return -1e4 * (y - (1.0 if t < 1 else -1.0)) * [0, 1] + [1, 0] * y[::-1] * np.cos(t)

    options = {"rtol": 1e-6, "atol": 1e-6, "global_error": True}
    sol = gk.ode.solve_ivp(switched, (0, 3), [0.0, 1], "BDF", [0.9, 2, 3], **options)
    lag = 2e-4 * np.cos(1) - 2e-8 * np.sin(1)
    exact = np.where(sol.t < 1, np.sin(sol.t), 2 * np.sin(1) - np.sin(sol.t) + lag)
    error = sol.y[0] - exact
    assert 1e-7 < abs(error).max() < 2e-5
    assert_close(sol.global_error[0], error, atol=0.25 * abs(error).max())


@pytest.mark.slow
def test_the_global_error_where_halved_steps_are_split_again():
    """A split that left a sliver of its step ruined the history, for over half of these."""
    y0, options = np.outer(np.linspace(0.5, 2, 32), [1, 0, 0]), {"global_error": True}
    ensemble = gk.ode.solve_ensemble(robertson, (0, 1e5), y0, "BDF", **options)
    exact = [
        integrate.solve_ivp(robertson, (0, 1e5), y, "Radau", rtol=1e-8, atol=1e-12) for y in y0[::8]
    ]
    assert_close(ensemble.global_error, 0, atol=1e-3)
    errors = ensemble.y[::8, :, -1] - [sol.y[:, -1] for sol in exact]
    assert_close(ensemble.global_error[::8, :, -1], errors, atol=0.5 * abs(errors).max())


@exhaustive
def test_outputs_find_a_pulse_that_the_steps_pass_over():
    def pulse(t, y):
        return np.exp(-(((t - 50) / 0.2) ** 2)) + 0 * y

    sol = gk.ode.solve_ivp(pulse, (0, 100), [1.0], "BDF", np.linspace(0, 100, 301), rtol=1e-6)
    assert_close(sol.y[0, -1], 1 + 0.2 * np.sqrt(np.pi), atol=1e-5)
    assert len(sol.steps.t) < 250


@exhaustive
def test_a_function_that_is_called_takes_the_same_steps():
    options = {"t_eval": np.linspace(0, 40, 60), "rtol": 1e-4, "atol": 1e-8}
    called = gk.ode.solve_ivp(robertson, (0, 40), [1.0, 0, 0], "BDF", trace=False, **options)
    compiled = solve_trio(ROBERTSON, (0, 40), [1.0, 0, 0], "BDF", **options)
    assert (called.nfev, called.njev, called.nlu) == (compiled.nfev, compiled.njev, compiled.nlu)
    assert_close(called.y, compiled.y, rtol=1e-7)


@exhaustive
def test_a_complex_system_on_a_block_with_events_and_pauses(device, monkeypatch):
    y0, times = chain_start(9), np.linspace(0, 2, 30)
    options = {"args": (1.0,), "t_eval": times, "rtol": 1e-7, "atol": 1e-7}

    def solve():
        event = watching("imag(y[0])")
        return gk.ode.solve_ivp(CHAIN, (0, 2), y0, "BDF", events=event, **options)

    ours = solve()
    tight = options | {"rtol": 1e-10, "atol": 1e-10, "events": lambda t, y, g: y[0].imag}
    theirs = integrate.solve_ivp(chain, (0, 2), y0, **tight)
    assert len(theirs.t_events[0]) > 1
    assert_close(ours.y, theirs.y, atol=1e-4)
    assert_close(ours.t_events, theirs.t_events, atol=1e-4)

    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is now a launch.
    with sanitized():
        paused = solve()
    assert (paused.nfev, paused.njev, paused.nlu) == (ours.nfev, ours.njev, ours.nlu)
    assert_close(paused.y, ours.y, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", sweep(["f4"], ["f8"]))
def test_an_ensemble(monkeypatch, dtype):
    times, rates = np.linspace(0, 5, 7), gk.ode.Each(np.logspace(0, 6, 40))
    options = {"args": (FOLLOWER, rates), "t_eval": times, "rtol": 2e-5, "atol": 1e-6}
    whole = gk.ode.solve_ensemble(TRIO, (0, 5), np.zeros(3, dtype), "BDF", **options)
    assert_close(whole.y[:, 0], np.tile(wave(times), (40, 1)), atol=2e-4)
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    paused = gk.ode.solve_ensemble(TRIO, (0, 5), np.zeros(3, dtype), "BDF", **options)
    assert_close(paused.y, whole.y, atol=1e-12)


@exhaustive
def test_the_rounding_at_an_equilibrium_does_not_hold_the_steps_back():
    def binding(t, y):
        """The same rate, rounded in three ways."""
        a, b, c = y
        return [3.3e5 * c - 1e6 * a * b, c * 1.1e5 * 3 - 1e6 * b * a, 1e6 * a * b - c * 1e5 * 3.3]

    sol = gk.ode.solve_ivp(binding, (0, 1e3), [1, 0.7, 0], "BDF", rtol=1e-6, atol=1e-9)
    assert_close(sol.y[2, -1], np.roots([1, -2.03, 0.7]).min(), rtol=1e-6)
    assert len(sol.t) < 300
    starts = np.linspace([1, 0.5, 0], [1, 0.9, 0], 64)  # Each rounds in its own way.
    ends = gk.ode.solve_ensemble(binding, (0, 1e3), starts, "BDF", rtol=1e-6, atol=1e-9)
    assert ends.success
    assert ends.nfev.max() < 600
