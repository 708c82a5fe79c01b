"""RKC2 gives the right answer on diffusion, and says so where it cannot."""

import numpy as np
import pytest
from ode.problems import BLOW_UP, PAIR, SMOOTH, VAN_DER_POL, beyond_registers, smooth_solution
from ode.rings import FALLING, RING, on_ring, wave
from scipy import integrate
from support import EXHAUSTIVE, sanitized

import gpukern as gk
from gpukern.ode import _build, _engine, _methods, _system

pytestmark = pytest.mark.usefixtures("device")
exhaustive = pytest.mark.skipif(not EXHAUSTIVE, reason="needs GPUKERN_TEST_EXHAUSTIVE")


def tracking(t, y, rate):
    """Prothero and Robinson's: the solution is sin t at any rate."""
    return np.cos(t) - rate * (y - np.sin(t))


def test_the_orders_of_the_steps_and_of_the_curve_between_them():
    errors, times = [], np.linspace(0, 1, 97)
    for h in (1 / 16, 1 / 32):
        options = {"first_step": h, "max_step": h, "atol": 1, "dense_output": True}
        sol = gk.ode.solve_ivp(PAIR, (0, 1), [1, 1], "RKC2", args=(SMOOTH, 0), **options)
        at_ends, inside = sol.y - smooth_solution(sol.t), sol.sol(times) - smooth_solution(times)
        errors.append([abs(at_ends).max(), abs(inside).max()])
    assert np.log2(np.divide(*errors)) == pytest.approx([2, 2], abs=0.15)


@pytest.mark.parametrize("rate", [1e3, 1e5, -1e3])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
def test_outputs_between_stiff_steps_are_accurate_and_cost_no_steps(rate, tolerance):
    times = np.sign(rate) * np.linspace(0, 4, 500)
    options = {"args": (rate,), "rtol": tolerance, "atol": tolerance}
    sol = gk.ode.solve_ivp(tracking, (0, times[-1]), [0.0], "RKC2", times, **options)
    few = gk.ode.solve_ivp(tracking, (0, times[-1]), [0.0], "RKC2", times[-2:], **options)
    assert abs(sol.y[0] - np.sin(times)).max() < 2 * tolerance
    assert (sol.nfev, sol.njev, sol.method) == (few.nfev, 0, "RKC2")


def test_a_function_that_is_called_takes_the_same_steps():
    options = {"args": (300.0,), "t_eval": np.linspace(0, 1, 40)}
    traced = gk.ode.solve_ivp(tracking, (0, 1), [0.0], "RKC2", **options)
    called = gk.ode.solve_ivp(tracking, (0, 1), [0.0], "RKC2", trace=False, **options)
    assert called.nfev == traced.nfev
    np.testing.assert_allclose(called.y, traced.y, rtol=0, atol=1e-8, equal_nan=False)


@pytest.mark.parametrize(
    ("size", "dtype"),
    [
        (100, "c16"),
        pytest.param(100, "f4", marks=exhaustive),
        pytest.param(2500, "f8", marks=exhaustive),
        pytest.param(None, "f8", marks=exhaustive),
        (None, "f4"),
    ],
)
@pytest.mark.slow
def test_diffusion_with_every_kind_of_output(device, monkeypatch, size, dtype):
    y0, times = wave(size or beyond_registers(device), 50).astype(dtype), np.linspace(0, 1, 4)
    options = {"args": (100, 0), "rtol": 1e-3, "atol": 1e-4, "dense_output": True}

    def solve():
        event = gk.ode.Event(FALLING)
        return gk.ode.solve_ivp(RING, (0, 1), y0, "RKC2", times, events=event, **options)

    sol = solve()
    assert sol.y.dtype == dtype
    assert abs(sol.y - on_ring(y0, times, 100)).max() < 4e-3
    assert abs(sol.sol([0.4]) - on_ring(y0, [0.4], 100)).max() < 4e-3
    assert on_ring(y0, sol.t_events[0], 100)[0].real == pytest.approx([1.5], abs=4e-3)
    assert sol.nfev < 200  # Stability holds RK45 to 730.
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is now a launch.
    with sanitized():
        np.testing.assert_array_equal(solve().y, sol.y)


@exhaustive
def test_a_brusselator_in_numpy():
    n = 24
    bump = (x := np.arange(n) / n) * (1 - x) ** 1.5

    def brusselator(t, y):
        u, v = fields = y.reshape(2, n, n)
        spread = sum(np.roll(fields, s, axis) for s in (1, -1) for axis in (1, 2)) - 4 * fields
        reactions = np.stack([1 + u * u * v - 4.4 * u, 3.4 * u - u * u * v])
        return (reactions + 0.1 * n * n * spread).ravel()

    y0 = np.stack([22 * bump * np.ones((n, 1)), 27 * bump[:, None] * np.ones(n)]).ravel()
    options = {"t_eval": [1.5], "rtol": 1e-6, "atol": 1e-6}
    sol = gk.ode.solve_ivp(brusselator, (0, 1.5), y0, "RKC2", global_error=True, **options)
    error = sol.y - integrate.solve_ivp(brusselator, (0, 1.5), y0, "DOP853", **options).y
    assert (sol.form, abs(error).max() < 1e-4, sol.nfev < 1100) == ("traced", True, True)
    assert abs(sol.global_error - error).max() < 0.2 * abs(error).max()


@pytest.mark.parametrize(("spread", "drift"), [(1e3j, 0), (0, 500)], ids=["waves", "advection"])
def test_an_oscillatory_spectrum_is_no_success(spread, drift):
    options = {"args": (spread, drift), "events": gk.ode.Event(FALLING), "dense_output": True}
    y0 = wave(100, 100) + 0.25 + 0j  # Near 0, the test of signs would add steps of its own.
    sol = gk.ode.solve_ivp(RING, (0, 10), y0, "RKC2", [0, 10], **options)
    assert (sol.status, len(sol.steps) < 200) == (-1, True)
    assert "oscillates" in sol.message
    assert 'method="auto"' in sol.message


def test_a_resolved_wave_is_followed_until_it_has_drifted():
    options = {"args": (VAN_DER_POL, 0), "rtol": 1e-6, "dense_output": True}
    sol = gk.ode.solve_ivp(PAIR, (0, 1e4), [1, 0], "RKC2", **options)
    assert (sol.status, sol.t[-1] > 50) == (-1, True)
    assert abs(sol.y[0] - np.cos(sol.t)).max() < 0.02
    options["args"] = (BLOW_UP, 0)
    assert "singular there" in gk.ode.solve_ivp(PAIR, (0, 2), [1, 1], "RKC2", **options).message


def test_the_growth_of_a_wave_does_not_count_as_damping():
    def spiral(t, y, growth):
        return [growth * y[0] - 300 * y[1], 300 * y[0] + growth * y[1]]

    for growth, span, success in (5, 1, False), (-5, -1, False), (-100, 1, True), (100, -1, True):
        sol = gk.ode.solve_ivp(spiral, (0, span), [0.01, 0], "RKC2", args=(float(growth),))
        assert (sol.success, "oscillates" in sol.message) == (success, not success)


def test_each_member_has_its_own_stages_in_single_precision():
    """The second component's increments are too small to change it, unless they are carried."""

    def slow_beside_fast(t, y, rate):
        return [tracking(t, y[0], rate), 1e-5 + 0 * y[1]]

    rates, y0 = gk.ode.Each(np.array([1, 1e3, 1e5])), np.array([0, 1], "f4")
    options = {"args": (rates,), "max_step": 0.002, "breakpoints": [0.5]}
    ensemble = gk.ode.solve_ensemble(slow_beside_fast, (0, 1), y0, "RKC2", **options)
    assert abs(ensemble.y[:, :, 0] - [np.sin(1), 1 + 1e-5]).max() < 2e-6
    assert ensemble.nfev[2] > 5 * ensemble.nfev[0]


def test_it_holds_at_most_eight_vectors(device):
    y = gk.zeros(beyond_registers(device), "f4")
    problem = _system.problem_for(_system.read_sources(RING, y, None, [gk.ode.Event(FALLING)]), y)
    task = _build.Task(interpolates=True, dense=True)
    assert _build.build(problem, _methods.find_method("RKC2"), task).work_vectors == 8


def test_one_step_is_refused():
    with pytest.raises(ValueError, match="not 'RKC2'"):
        gk.ode.step(PAIR, 0, [1, 1], 0.1, "RKC2", (SMOOTH, 0))


@pytest.mark.slow
def test_a_fixed_component_is_read_from_one_buffer_alone(device):
    """The sanitizer would fault on a load from the other."""
    y0 = np.linspace(1, 2, 300)
    with sanitized():
        sol = gk.ode.solve_ivp(lambda t, y: 50 * (y[0] - y) + 0 * y.mean(), (0, 1), y0, "RKC2")
    np.testing.assert_allclose(sol.y[:, -1], 1, 1e-3, equal_nan=False)
