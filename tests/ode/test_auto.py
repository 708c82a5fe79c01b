"""method="auto" changes methods where that pays, and nothing is lost at a change."""

import concurrent.futures
import pickle

import numpy as np
import pytest
from ode.problems import BLOW_UP, PAIR, RELAXATION, ROBERTSON, VAN_DER_POL, beyond_registers
from ode.rings import FALLING, RING, on_ring, wave
from ode.stiff_problems import assert_close
from scipy import integrate
from support import EXHAUSTIVE, sanitized, sweep

import gpukern as gk
from gpukern.ode import _build, _engine

pytestmark = pytest.mark.usefixtures("device")
exhaustive = pytest.mark.skipif(not EXHAUSTIVE, reason="needs GPUKERN_TEST_EXHAUSTIVE")


def solve(which, a, t_span, y0, method="auto", **options):
    return gk.ode.solve_ivp(PAIR, t_span, y0, method, args=(which, a), **options)


def names(sol):
    return [name for _, name in sol.methods]


def fading(t, y, rate):
    """Stiff near 0 and near 60. The solution is sin t."""
    return np.cos(t) - rate * (np.exp(-abs(t)) + np.exp(abs(t) - 60)) * (y - np.sin(t))


@pytest.mark.parametrize("method", ["auto", "LSODA", integrate.LSODA])
def test_a_problem_that_is_not_stiff_takes_the_explicit_steps(method):
    sol = solve(VAN_DER_POL, 1, (0, 300), [2, 0], method, rtol=1e-6)
    explicit = solve(VAN_DER_POL, 1, (0, 300), [2, 0], "RK45", rtol=1e-6)
    assert (sol.method, sol.methods) == ("auto", ((0, "RK45"),))
    assert (sol.nfev, sol.njev) == (explicit.nfev, 0)
    np.testing.assert_allclose(sol.y, explicit.y, rtol=0, atol=1e-7, equal_nan=False)


def saturating(t, y):
    """It settles at 1e-6, with a rate of 5e5."""
    return 1 - 2 * y / (1e-6 + y)


def test_stiffness_that_the_stages_do_not_show_is_no_failure():
    """Near atol, RK45's stages are far enough apart for the term to saturate between them."""
    for atol in np.logspace(-7.5, -5, 30):
        sol = gk.ode.solve_ivp(saturating, (0, 5), [0.0], "auto", atol=atol, step_limit=5000)
        assert sol.success, (atol, sol.message)
        assert abs(sol.y[0, -1] - 1e-6) < atol


@pytest.mark.slow
@pytest.mark.parametrize("size", sweep([19], [1, 150]))
@pytest.mark.parametrize("uptake", [lambda x: x / (1 + x), np.tanh], ids=["enzyme", "friction"])
def test_steps_that_chatter_about_a_saturating_term_give_way(uptake, size):
    def slope(t, y, width, supply):
        return np.concatenate([[7 * (supply - uptake(y[0] / width))], 1 - y[1:]])

    widths, supplies = (x.ravel() for x in np.meshgrid([1e-7, 3e-7, 1e-6, 3e-6], [0, 1e-3]))
    each = gk.ode.Each(widths), gk.ode.Each(supplies)
    ends = gk.ode.solve_ensemble(slope, (0, 30), np.ones(size), "auto", args=each, step_limit=4000)
    assert ends.success, ends.message
    assert abs(ends.y[:, 0, -1] - supplies * widths).max() < 1e-5


@pytest.mark.slow
def test_a_fast_oscillation_that_dies_down_can_come_back():
    """Rodas5P's long steps would damp it for good."""

    def flutter(t, y):
        return [100 * y[1], -100 * (y[0] - 1) + (0.02 * (t - 35) - (y[0] - 1) ** 2) * y[1]]

    sol = gk.ode.solve_ivp(flutter, (0, 200), [1.01, 0], "auto", [200])
    assert_close(np.hypot(sol.y[0] - 1, sol.y[1]), 2 * np.sqrt(0.02 * 165), 0.05)


def test_too_long_a_span_is_no_stiffness():
    sol = solve(VAN_DER_POL, 1, (0, 1e6), [2, 0], rtol=1e-6, step_limit=3000)
    assert (sol.status, names(sol)) == (-1, ["RK45"])


def upside_down(t, y):
    """Robertson's problem in -y, where no guard on negative values can help."""
    slow = 0.04 * y[0] - 1e4 * y[1] * (1 + y[0] + y[1])
    return [-slow, slow + 3e7 * y[1] ** 2]


@pytest.mark.parametrize("sign", [1, -1])
def test_robertsons_problem_at_any_tolerance(sign):
    """Upside down, RK45 may go astray before it looks stiff, so the solve begins again."""
    starts = set()
    for rtol in np.geomspace(1e-5, 1e-2, 12):
        for atol in np.geomspace(1e-7, 1e-4, 10):
            if sign == 1:
                sol = solve(ROBERTSON, 0, (0, 1e5), [1, 0], rtol=rtol, atol=atol)
            else:
                sol = gk.ode.solve_ivp(upside_down, (0, 1e5), [-1, 0], "auto", rtol=rtol, atol=atol)
            assert (sol.status, names(sol)[-1], len(sol.steps) < 200) == (0, "Rodas5P", True)
            assert sol.y[0, -1] == pytest.approx(sign * 1.78659211421e-2, abs=atol + rtol / 10)
            starts.add(names(sol)[0])
    assert starts == ({"RK45"} if sign == 1 else {"RK45", "Rodas5P"})


def test_a_singularity_is_still_a_failure():
    sol = solve(BLOW_UP, 0, (0, 2), [1, 1], rtol=1e-6)
    assert (sol.status, sol.t[-1]) == (-1, pytest.approx(1, abs=1e-4))
    assert "singular there" in sol.message


@pytest.mark.parametrize(
    ("sign", "trace"), [(1, True), (-1, True), pytest.param(1, False, marks=exhaustive)]
)
@pytest.mark.slow
def test_every_output_across_changes_both_ways(device, monkeypatch, sign, trace):
    times = sign * np.linspace(0, 60, 241)
    options = {"rtol": 1e-8, "atol": 1e-8, "dense_output": True, "global_error": True}
    options |= {"events": lambda t, y, rate: y[0] - 0.5, "breakpoints": [30 * sign], "trace": trace}

    def run():
        span, args = (0, times[-1]), (sign * 1e6,)
        return gk.ode.solve_ivp(fading, span, [0.0], "auto", times, args=args, **options)

    sol, stiff = run(), "Rodas5P" if trace else "BDF"
    assert names(sol) == ["RK45", stiff, "RK45", stiff]
    steps = sol.steps.t[sol.steps.accepted], sol.steps.h[sol.steps.accepted]
    np.testing.assert_allclose(np.add(*steps), [*steps[0][1:], times[-1]], rtol=1e-15)
    assert {t for t, _ in sol.methods} <= {*steps[0]}
    assert 0 < sol.nlu < len(sol.steps) < 3000
    error, everywhere = sol.y[0] - np.sin(times), steps[0] + steps[1] / 2
    assert abs(error).max() < 1e-6
    assert abs(sol.sol(everywhere)[0] - np.sin(everywhere)).max() < 1e-6
    assert abs(sol.global_error[0] - error).max() < 0.5 * abs(error).max()
    crossings = np.count_nonzero(np.diff(np.sin(times) > 0.5))
    assert np.sin(sol.t_events[0]) == pytest.approx([0.5] * crossings, abs=1e-6)
    assert pickle.loads(pickle.dumps(sol)).methods == sol.methods
    if trace and EXHAUSTIVE:
        monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is now a launch.
        with sanitized():
            np.testing.assert_array_equal(run().y, sol.y)


@pytest.mark.slow
def test_each_member_switches_by_itself(monkeypatch):
    cases = [(VAN_DER_POL, 0), (RELAXATION, 1e7), (ROBERTSON, 0), (BLOW_UP, 0), (VAN_DER_POL, 30)]
    which, a = (np.array(column) for column in zip(*cases, strict=True))
    y0, times = [[1, 0], [1, 0], [1, 0], [1, 1], [2, 0]], np.array([0.5, 3, 150])
    args = gk.ode.Each(which.astype("i4")), gk.ode.Each(a)
    options = {"rtol": 1e-9, "atol": 1e-12}
    ensemble = gk.ode.solve_ensemble(PAIR, (0, 150), y0, "auto", times, args=args, **options)
    assert ensemble.status.tolist() == [0, 0, 0, -1, 0]
    assert (ensemble.nlu[:4] > 0).tolist() == [False, True, True, True]
    np.testing.assert_allclose(ensemble.y[3, 1], [2, np.nan, np.nan], 1e-7, equal_nan=True)
    for member in (0, 1, 2, 4):
        alone = solve(*cases[member], (0, 3), y0[member], **options)
        np.testing.assert_allclose(ensemble.y[member, :, 1], alone.y[:, -1], 1e-6, equal_nan=False)
    np.testing.assert_allclose(ensemble.y[0, 0], np.cos(times), atol=1e-6, equal_nan=False)

    if EXHAUSTIVE:
        monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
        paused = gk.ode.solve_ensemble(PAIR, (0, 150), y0, "auto", times, args=args, **options)
        np.testing.assert_array_equal(paused.y, ensemble.y)


@pytest.mark.parametrize(
    ("size", "dtype", "starts_apart"),
    [
        (200, "c16", False),
        pytest.param(2500, "f8", True, marks=exhaustive),
        pytest.param(None, "f4", True, marks=exhaustive),
    ],
)
def test_a_large_diffusive_system_gets_rkc2(device, monkeypatch, size, dtype, starts_apart):
    monkeypatch.setattr(_build, "_gains_by_starting_apart", lambda device: starts_apart)
    y0, times = wave(size or beyond_registers(device), 100).astype(dtype), [0.01, 0.3, 1]
    options = {"args": (1000, 0), "events": gk.ode.Event(FALLING), "rtol": 1e-4}
    with sanitized():
        sol = gk.ode.solve_ivp(RING, (0, 1), y0, "auto", times, **options)
    assert (names(sol), sol.nlu, sol.nfev < 1000) == (["RK45", "RKC2"], 0, True)
    assert abs(sol.y - on_ring(y0, times, 1000)).max() < 1e-3
    assert on_ring(y0, sol.t_events[0], 1000)[0].real == pytest.approx([1.5], abs=1e-3)


@pytest.mark.parametrize(
    ("spread", "drift", "expected"),
    [
        (1e3j, 0, ["RK45"]),
        (0, 1e3, ["RK45"]),
        pytest.param(1e3 + 1e3j, 0, ["RK45", "BDF"], marks=exhaustive),
    ],
    ids=["waves", "advection", "damped waves"],
)
def test_an_oscillatory_spectrum_never_gets_rkc2(spread, drift, expected):
    y0, times = wave(200, 200).astype(complex), [0.01, 1]
    options = {"args": (spread, drift), "events": gk.ode.Event(FALLING), "rtol": 1e-6}
    sol = gk.ode.solve_ivp(RING, (0, 1), y0, "auto", times, **options)
    assert names(sol) == expected
    assert abs(sol.y - on_ring(y0, times, spread, drift)).max() < 2e-6 * len(sol.steps)


def test_min_step():
    sol = solve(RELAXATION, 1e7, (0, 1), [1, 1], min_step=0.01)
    assert (sol.status, names(sol), sol.steps.h[:-1].min() > 0.0099) == (0, ["Rodas5P"], True)
    assert sol.y[:, -1] == pytest.approx(np.exp(-1), rel=1e-3)
    sol = solve(VAN_DER_POL, 0, (0, 10), [1, 0], min_step=2, rtol=1e-8)
    assert (sol.status, "below min_step" in sol.message) == (-1, True)
    for wrong in (-1, 2, np.inf):
        with pytest.raises(ValueError, match="min_step"):
            solve(VAN_DER_POL, 0, (0, 10), [1, 0], min_step=wrong, max_step=1)


@exhaustive
@pytest.mark.parametrize("min_step", [None, 1e-9])
def test_a_mass_matrix_gets_rodas5p_throughout(min_step):
    sol = solve(VAN_DER_POL, 0, (0, 200), [1, 0], mass=2 * np.eye(2), rtol=1e-8, min_step=min_step)
    assert (names(sol), sol.y[0, -1]) == (["Rodas5P"], pytest.approx(np.cos(100), abs=1e-4))


def test_a_variable_that_a_change_would_reset_is_refused():
    source = "__device__ double rhs(int i, double t, gk::State y) { static int n; return ++n; }"
    with pytest.raises(TypeError, match='method="auto" would reset'):
        gk.ode.solve_ivp(source, (0, 1), [0.0], "auto")


@exhaustive
def test_a_decay_too_fast_for_rkc2_gets_bdf():
    x = np.arange(200) / 200

    def held(t, y):
        return 400 * (np.roll(y, 1) + np.roll(y, -1) - 2 * y) - 1e9 * (y - np.sin(t + x))

    sol = gk.ode.solve_ivp(held, (0, 1), np.sin(x), "auto", [1], rtol=1e-5)
    assert (names(sol)[-1], sol.nfev < 3000) == ("BDF", True)
    assert abs(sol.y[:, 0] - np.sin(1 + x)).max() < 1e-5


@exhaustive
def test_workers_switch_as_one_device_does():
    def run(**options):
        rates = gk.ode.Each(np.geomspace(1, 1e6, 9))
        return gk.ode.solve_ensemble(fading, (0, 9), [0.0], "auto", args=(rates,), **options)

    with concurrent.futures.ThreadPoolExecutor(
        2, initializer=gk.current_device().__enter__
    ) as executor:
        spread = run(executor=executor, batch_size=4)
    assert (spread.nlu[0], spread.nlu[-1] > 0) == (0, True)
    np.testing.assert_array_equal(spread.y, run().y)


def test_its_explicit_steps_stop_where_a_substrate_runs_out():
    """Past the pole at -limit, the substrate would go on falling as before."""
    limits = gk.ode.Each(np.geomspace(1e-5, 1e-3, 8))
    uptake = "__device__ double rhs(int i, double t, gk::State y, double limit)"
    uptake += "{ return -y[0] / (limit + y[0]); }"
    ensemble = gk.ode.solve_ensemble(uptake, (0, 2), [1.0], "auto", args=(limits,))
    assert ensemble.success
    np.testing.assert_allclose(ensemble.y, 0, atol=1e-5, equal_nan=False)


def fading_stiffness(t, y, rate):
    """From 1, the solution is cos t. It is stiff in the middle of the span, if at all."""
    return -rate * np.exp(-4 * (t - 4) ** 2) * (y - np.cos(t)) - np.sin(t)


@pytest.mark.slow
def test_the_global_error_of_members_that_change_methods_at_their_own_times():
    rates, times = np.array([0, 1e5, 1e6, 1e8]), np.array([1, 4, 300.0])
    options = {"method": "auto", "t_eval": times, "rtol": 1e-6, "global_error": True}
    sols = gk.ode.solve_ensemble(
        fading_stiffness, (0, 300), [1.0], args=(gk.ode.Each(rates),), **options
    )
    assert sols.success
    assert (sols.njev > 0).tolist() == [False, True, True, True]
    errors = sols.y - np.cos(times)
    assert_close(sols.global_error, errors, rtol=0.3, atol=1e-8)
