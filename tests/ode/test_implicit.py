"""Rodas5P and Radau: their orders, published problems, and what misleads an implicit method."""

import concurrent.futures
import functools
import pickle

import numpy as np
import pytest
from ode import stiff_problems as stiff
from ode.problems import component, watching
from ode.stiff_problems import IMPLICIT, PUBLISHED, TRIO, assert_close, solve_trio, wave
from scipy import integrate
from support import EXHAUSTIVE, sanitized, sweep

import gpukern as gk
from gpukern import _libraries
from gpukern.ode import Each, _build, _engine, _linear, _strategy

pytestmark = pytest.mark.usefixtures("device")
both = pytest.mark.parametrize("method", IMPLICIT)
exhaustive = pytest.mark.skipif(not EXHAUSTIVE, reason="compiles for long")


@pytest.mark.parametrize(
    ("method", "at_end", "inside", "estimate"), [("Rodas5P", 6, 5, 5), ("Radau", 6, 4, 4)]
)
@pytest.mark.slow
def test_orders_within_a_step(method, at_end, inside, estimate):
    def errors(h):
        # This rtol makes Newton's iteration go furthest, and atol just lets the step pass.
        found, options = [], {"first_step": h, "rtol": 2e-10, "atol": h**4 / 4}
        for t in (0, 0.375, 0.75, 1.125):
            sol = solve_trio(stiff.SMOOTH, (t, t + h), stiff.smooth_solution(t), method, **options)
            (error,), times = sol.steps.error, t + h * np.array([1, 0.3])
            actual = abs(sol.sol(times) - stiff.smooth_solution(times)).max(axis=0)
            found.append([*actual, error * options["atol"]])
        return np.linalg.norm(found, axis=0)

    assert_close(np.log2(errors(1 / 8) / errors(1 / 16)), [at_end, inside, estimate], atol=0.5)


@both
@pytest.mark.parametrize(
    ("name", "which"),
    [
        ("Robertson", stiff.ROBERTSON),
        ("Oregonator", stiff.OREGONATOR),
        ("van der Pol", stiff.VAN_DER_POL),
    ],
)
def test_published_problems(method, name, which):
    end, y0, expected = PUBLISHED[name]
    sol = solve_trio(which, (0, end), y0, method, 1e6, rtol=1e-5, atol=1e-14)
    assert_close(sol.y[:, -1], expected, rtol=2e-5)
    assert len(sol.steps) < 800


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "name", "function"),
    [
        ("Rodas5P", "pollution", stiff.pollution),
        pytest.param("Rodas5P", "HIRES", stiff.hires, marks=exhaustive),
        pytest.param("Radau", "pollution", stiff.pollution, marks=exhaustive),
        pytest.param("Radau", "HIRES", stiff.hires, marks=exhaustive),
    ],
)
def test_an_ensemble_of_a_published_problem(method, name, function):
    end, y0, expected = PUBLISHED[name]
    options = {"args": (Each([2.0, 1]),), "rtol": 1e-6, "atol": 1e-12}
    with sanitized():
        ensemble = gk.ode.solve_ensemble(function, (0, end), y0, method, **options)
    other = integrate.solve_ivp(function, (0, end), y0, "LSODA", args=(2,), rtol=1e-9, atol=1e-15)
    assert_close(ensemble.y[:, :, 0], [other.y[:, -1], expected], rtol=1e-5, atol=1e-11)
    again = pickle.loads(pickle.dumps(ensemble))
    assert np.all(ensemble.nfev > ensemble.nlu)
    assert np.all(ensemble.nlu >= ensemble.njev)
    assert np.all(ensemble.njev > 0)
    assert_close([again.njev, again.nlu], [ensemble.njev, ensemble.nlu])


def test_a_member_that_ends_in_the_first_launch_reads_nothing_unwritten(monkeypatch):
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    problem = (lambda t, y, rate: -rate * y, (0, 1), [1.0], "Rodas5P")
    with sanitized():
        ensemble = gk.ode.solve_ensemble(*problem, args=(Each([0.0, 5]),), first_step=1)
    assert_close(ensemble.y[:, 0, 0], np.exp([0, -5]), rtol=0.01)


def test_the_counts():
    rodas = solve_trio(stiff.FOLLOWER, (0, 1), np.zeros(3), "Rodas5P", 1e3)
    attempts = len(rodas.steps)
    assert (rodas.nfev, rodas.njev, rodas.nlu) == (2 + 8 * attempts, attempts, attempts)
    # A linear problem needs one Jacobian, and equal steps share a real and a complex matrix.
    options = {"first_step": 1 / 16, "max_step": 1 / 16}
    radau = solve_trio(stiff.GROWTH, (0, 1), np.ones(3), "Radau", -1, **options)
    assert (len(radau.steps), radau.njev, radau.nlu) == (16, 1, 2)


@both
def test_a_stiff_component_is_as_accurate_between_steps(method):
    sol = solve_trio(stiff.FOLLOWER, (0, 10), np.zeros(3), method, 1e6, rtol=1e-6, atol=1e-6)
    times = np.linspace(0, 10, 1001)
    assert_close(sol.sol(times)[0], wave(times), atol=5e-6)
    assert len(sol.steps) < 60


@both
@pytest.mark.parametrize("first_step", [None, 1])
@pytest.mark.parametrize(
    ("which", "edge", "start"),
    [(stiff.TANK, 0, 0), (stiff.TANK, 0, 1e-30), (stiff.CUSP, 0, 0), (stiff.CUSP, 1, 1)],
)
def test_an_infinite_derivative_is_no_false_success(method, first_step, which, edge, start):
    sol = solve_trio(which, (0, 1), [start, 0, 1.0], method, edge, first_step=first_step)
    assert_close(sol.y[0, -1] - edge, 0.48761, atol=1e-3)  # t = -2 sqrt(y) - 2 log(1 - sqrt(y))
    assert len(sol.steps) < 60


@exhaustive
@both
def test_a_traced_derivative_that_is_infinite_or_nan(method):
    def slope(t, y):
        return [1 - np.sqrt(y[0]), 1 - np.hypot(y[1], y[2]), 0]

    sol = gk.ode.solve_ivp(slope, (0, 1), np.zeros(3), method, rtol=1e-6, atol=1e-9)
    assert_close(sol.y[:, -1], [0.48761, 1 - np.exp(-1), 0], atol=1e-5)
    assert len(sol.steps) < 100


@both
def test_no_step_ends_outside_the_domain(method):
    sol = solve_trio(stiff.FADING, (0, 1e6), [1.0, 0, 0], method, 1e6)
    assert (sol.success, len(sol.steps) < 200) == (True, True)
    assert_close(sol.y[0, -1], 0, atol=1e-6)


@pytest.mark.parametrize("method", ["Rodas5P", pytest.param("Radau", marks=exhaustive)])
@pytest.mark.slow
def test_single_precision(method):
    end, y0, expected = PUBLISHED["Robertson"]
    # In long steps, rounding is most of a pivot. Such steps would end a third of these at -4e7.
    for moved in np.linspace(0, 1e-6, 8):
        start = np.float32(y0) + np.float32([-moved, moved, 0])
        sol = solve_trio(stiff.ROBERTSON, (0, end), start, method)
        assert (sol.success, sol.y.dtype) == (True, np.float32)
        assert_close(sol.y[:, -1], expected, rtol=1e-4, atol=1e-7)
    # No increment is enough to change the state.
    slow = solve_trio(stiff.GROWTH, (0, 1), np.ones(3, "f4"), method, 1e-5, max_step=1 / 256)
    assert_close(slow.y[0, -1], np.exp(1e-5), atol=2e-7)


@pytest.mark.parametrize("method", ["Rodas5P", pytest.param("Radau", marks=exhaustive)])
def test_a_complex_function_need_not_be_holomorphic(method):
    def spin(t, y):
        return 1j * abs(y) ** 2 * y

    sol = gk.ode.solve_ivp(spin, (0, 3), [1 + 0j], method, rtol=1e-8, atol=1e-8)
    assert_close(sol.y[0], np.exp(1j * sol.t), atol=1e-7)
    assert len(sol.steps) < 120  # With a complex derivative, Rodas5P would take thousands.


@both
@pytest.mark.parametrize(
    ("which", "a", "cause", "stop"),
    [
        (stiff.BLOW_UP, 0, "step size fell", 1),
        (stiff.WALL, 1, "not finite", 1),
        (stiff.WALL, 0, "not finite", 0),
    ],
)
def test_a_failure_names_its_cause(method, which, a, cause, stop):
    sol = solve_trio(which, (0, 2), [1.0, 0, 0], method, a)
    assert (sol.status, cause in sol.message) == (-1, True), sol.message
    assert_close(sol.t[-1], stop, atol=1e-3)


def test_a_singular_matrix_shrinks_the_step():
    def growth(t, y, rate):
        return rate * y

    # With h = 1, nothing that a GPU may fuse is rounded, and 1 / (gamma h) is one of these.
    rates = 1 / 0.21193756319429014 + np.spacing(4.0) * np.arange(-2, 3)
    solutions = [
        gk.ode.solve_ivp(growth, (0, 1), [1.0], "Rodas5P", args=(x,), first_step=1, rtol=1e-6)
        for x in rates
    ]
    assert any(np.isnan(sol.steps.error[0]) for sol in solutions)
    assert_close([sol.y[0, -1] for sol in solutions], np.exp(rates), rtol=1e-5)


@both
def test_backward_time_and_array_tolerances(method):
    tolerances = {"rtol": [1e-8, 1e-2, 1e-2], "atol": [1e-9, 1, 1]}
    sol = solve_trio(stiff.FOLLOWER, (3, -3), [wave(3), 0, 0], method, -1e5, **tolerances)
    times = np.linspace(-3, 3, 101)
    assert_close(sol.sol(times)[0], wave(times), atol=1e-7)


def kicked(t, y):
    """With a switch, and a pulse that only the times of t_eval show."""
    pulse = np.exp(-(((t - 7) / 0.02) ** 2))
    return [-1e4 * (y[0] - np.where(t < 1, 1, 3 * y[2])), pulse, -y[2] / 10]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "trace"),
    [
        ("Radau", True),
        ("Rodas5P", False),
        pytest.param("Rodas5P", True, marks=exhaustive),
        pytest.param("Radau", False, marks=exhaustive),
    ],
)
def test_outputs_events_jumps_and_pauses(monkeypatch, method, trace):
    times, event = np.linspace(0, 20, 401), watching("y[0] - 1.2", direction=-1, terminal=True)
    options = {"t_eval": times, "events": event, "breakpoints": [] if trace else [1], "rtol": 1e-5}
    options["step_limit"] = 1000

    def solve():
        return gk.ode.solve_ivp(kicked, (0, 20), [0, 0, 1.0], method, trace=trace, **options)

    sol = solve()
    lag = 1 / (1 - 1e-5)
    assert sol.status == 1
    assert_close(sol.t_events, [[-10 * np.log(0.4 / lag)]], rtol=1e-5)
    assert_close(sol.y[0, 21:], 3 * lag * np.exp(-sol.t[21:] / 10), rtol=3e-5)
    assert_close(sol.y[1, -1], 0.02 * np.sqrt(np.pi), atol=1e-5)
    if trace:
        monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is a launch.
        paused = solve()
        assert_close(paused.y, sol.y)
        assert (paused.nfev, paused.njev, paused.nlu) == (sol.nfev, sol.njev, sol.nlu)


@exhaustive
@both
def test_the_global_error(method):
    options = {"args": (stiff.SMOOTH, 0), "t_eval": [0.7, 3], "global_error": True}
    sol = gk.ode.solve_ivp(TRIO, (0, 3), np.ones(3), method, rtol=1e-5, **options)
    error = sol.y - stiff.smooth_solution(sol.t)
    assert_close(sol.global_error, error, atol=0.3 * abs(error).max())


@exhaustive
@both
def test_an_executor_gives_the_same_bits(device, method):
    def solve(**options):
        args = (Each([stiff.CUBIC, stiff.NO_ROOT, stiff.TIED]), 1.5)
        problem = (TRIO, (0, 1), [1.0, 0, 2], method, [0, 0.5, 1])
        return gk.ode.solve_ensemble(*problem, args=args, mass=[1, 1, 0], **options)

    with concurrent.futures.ThreadPoolExecutor(2, initializer=device.__enter__) as pool:
        alone, spread = solve(), solve(executor=pool, batch_size=2)
    assert spread.status.tolist() == [0, -1, 0]
    assert_close(spread.y[2, 2], wave(spread.t), atol=1e-3)
    for name in ("y", "nfev", "njev", "nlu"):
        np.testing.assert_array_equal(getattr(spread, name), getattr(alone, name))


@exhaustive
def test_radau_writes_out_no_elimination_that_would_compile_for_minutes(monkeypatch):
    offers, choose = [], _linear.choose
    monkeypatch.setattr(_linear, "choose", lambda need: offers.append(choose(need)) or offers[-1])
    sol = gk.ode.solve_ivp(lambda t, y: np.roll(y, 1) - 2 * y, (0, 1), np.ones(32), "Radau")
    assert not offers[-1].is_literal
    assert_close(sol.y[:, -1], np.exp(-1), rtol=1e-3)


def test_scipys_class_selects_radau():
    assert solve_trio(stiff.SMOOTH, (0, 1), np.ones(3), integrate.Radau).method == "Radau"


@both
def test_a_single_step_is_refused(method):
    with pytest.raises(ValueError, match="takes the explicit methods"):
        gk.ode.step(TRIO, 0, np.ones(3), 0.1, method, (stiff.SMOOTH, 0))


def relaxing(t, y):
    """Each component follows the one before it, and the first a switch."""
    rates = np.logspace(0, 4, y.size)
    return rates * (np.concatenate([[np.where(t < 1, 1, 2)], y[:-1]]) - y)


@exhaustive
@pytest.mark.parametrize(("size", "dtype"), [(32, "f8"), (14, "c16"), (40, "f4")])
def test_stages_in_shared_memory(monkeypatch, size, dtype):
    stores, choose = [], _linear.choose
    monkeypatch.setattr(_linear, "choose", lambda need: stores.append(choose(need)) or stores[-1])
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    problem = (relaxing, (0, 3), np.linspace(0, 1, size).astype(dtype))
    options = {"t_eval": [0.5, 2, 3], "events": lambda t, y: y[-1].real - 1.1}
    with sanitized():
        sol = gk.ode.solve_ivp(*problem, "Rodas5P", rtol=1e-4, **options)
    other = integrate.solve_ivp(*problem, "BDF", rtol=1e-9, atol=1e-9, **options)
    assert stores[-1].strategy.store == _strategy.Store.PARKED
    assert_close(sol.y, other.y, atol=2e-4)
    assert_close(sol.t_events, other.t_events, atol=1e-3)


def seed_and_substrate(t, y, rate):
    """With a chain of followers, for which a thread has too few registers."""
    own = [rate * y[0] * (1 - y[0]), -y[1] / (1e-6 + y[1]), (rate - 1) * y[2] ** 2 / 1e3]
    return np.concatenate([own, np.logspace(0, 3, 17) * (y[2:-1] - y[3:])])


@pytest.mark.slow
@pytest.mark.parametrize("starts_apart", sweep([True], [False]))
def test_members_with_their_stages_in_shared_memory_are_guarded(monkeypatch, starts_apart):
    plans, blueprint = [], _build.blueprint
    monkeypatch.setattr(_build, "blueprint", lambda *x: plans.append(blueprint(*x)) or plans[-1])
    monkeypatch.setattr(_build, "_gains_by_starting_apart", lambda device: starts_apart)
    _build.build.cache_clear()
    y0, onset = np.tile(np.r_[1e-12, np.ones(19)], (4, 1)), np.log(1e12)
    y0[2, 2] = 1e200
    rates = Each([1.0, 10, 10, 1e3])  # The third cannot start, and the last blows up at t = 1.
    with sanitized():
        ends = gk.ode.solve_ensemble(
            seed_and_substrate, (0, onset), y0, "Rodas5P", [0.5, onset / 10, onset], args=(rates,)
        )
    assert [plan.strategy.store for plan in plans] == [_strategy.Store.PARKED] * (1 + starts_apart)
    assert ends.status.tolist() == [0, 0, -1, -1]
    assert_close([ends.y[0, 0, 2], ends.y[1, 0, 1]], [0.5, 0.5], atol=0.05)
    assert_close(ends.y[:2, 1], [[0.5, 0, 0]] * 2, atol=1e-3)
    assert_close(ends.y[3, 2, 0], 1 / (1 - 0.999 * 0.5), rtol=1e-2)
    assert np.isnan(ends.y[2]).all()
    assert np.isnan(ends.y[3, :, 1:]).all()


@exhaustive
@both
@pytest.mark.parametrize("size", [4, 40])
def test_one_kernel_may_start_a_solve_for_another(monkeypatch, method, size):
    monkeypatch.setattr(_build, "_gains_by_starting_apart", lambda device: True)
    source = component("i == 0 ? -y[0] : y[i - 1] * 2 - y[i] * y[i] * y[i] - y[i]") + "// apart"
    sol = gk.ode.solve_ivp(
        source, (0, 1), np.r_[1, np.full(size - 1, 1.3)], method, mass=np.eye(size)[0]
    )
    assert_close(sol.y[:, 0], 1, atol=1e-5)
    assert_close(sol.y[0], np.exp(-sol.t), rtol=1e-3)
    assert_close(sol.y[1:] ** 3 + sol.y[1:], 2 * sol.y[:-1], atol=3e-3)


@exhaustive
@pytest.mark.parametrize("capability", [(7, 5), (9, 0), (12, 0)], ids=str)
@pytest.mark.parametrize(
    ("function", "size", "most_spilled"),
    [(stiff.robertson, 3, 60), (stiff.hires, 8, 200), (stiff.pollution, 20, 1000)],
)
def test_the_ensembles_fit_the_registers(monkeypatch, capability, function, size, most_spilled):
    if 10 * capability[0] + capability[1] not in _libraries.compiler().architectures:
        pytest.skip("NVRTC is older than the card")
    plans, blueprint = [], _build.blueprint
    monkeypatch.setattr(_build, "blueprint", lambda *x: plans.append(blueprint(*x)) or plans[-1])
    _build.build.cache_clear()
    gk.ode.solve_ensemble(function, (0, 0), np.ones(size), "Rodas5P", args=(Each([1.0]),))
    used = plans[0].unit.compile(capability, typed=False).kernels["gk_solve"].resources
    assert used.spill_store_bytes <= most_spilled


@pytest.mark.parametrize("method", [*stiff.IMPLICIT, "BDF"])
@pytest.mark.parametrize("rate", [1e4, 1e6])
@pytest.mark.slow
def test_the_global_error_of_a_relaxation_oscillation(method, rate):
    """With halved steps the jumps come at other times, where those steps are far too long."""
    problem = (stiff.VAN_DER_POL, (0, 2), [2.0, 0, 0])
    sol = stiff.solve_trio(*problem, method, rate, t_eval=[2], global_error=True)
    true = stiff.solve_trio(*problem, "Rodas5P", rate, t_eval=[2], rtol=1e-8, atol=1e-8)
    assert_close(sol.global_error[0], sol.y[0] - true.y[0], rtol=0.5, atol=1e-3)


@functools.cache
def rectified(amplitude):
    def rectifier(t, y):
        current = 1e-11 * np.expm1(min(40 * (y[0] - y[1]), 100))
        return [1e4 * (amplitude * np.sin(6 * t) - y[0] - current), 10 * current - y[1]]

    return integrate.solve_ivp(rectifier, (0, 0.7), [0, 0], "LSODA", rtol=1e-8, atol=1e-8).y[1, -1]


@pytest.mark.parametrize("method", [*stiff.IMPLICIT, "BDF"])
def test_a_diode_turns_off_within_a_step(method):
    amplitudes = range(20, 100, 5)
    ends = [
        stiff.solve_trio(stiff.RECTIFIER, (0, 0.7), np.zeros(3), method, float(a)).y[1, -1]
        for a in amplitudes
    ]
    assert_close(ends, list(map(rectified, amplitudes)), rtol=0.01)


@both
@pytest.mark.slow
def test_a_steep_constraint_that_a_step_leaves_unmet_is_solved_again(method):
    for amplitude in range(20, 50, 5):
        problem = (stiff.RECTIFIER_DAE, (0, 0.7), np.zeros(3), method, float(amplitude))
        sol = stiff.solve_trio(*problem, mass=np.diag([1.0, 1, 0]), breakpoints=[0.7])
        assert sol.success
        assert_close(sol.y[1, -1], rectified(amplitude), rtol=0.01)


@both
def test_friction_that_saturates_within_a_step(method):
    problem = (stiff.FRICTION, (0, 20), np.zeros(3))
    true = solve_trio(*problem, "Radau", 1e4, rtol=1e-7, atol=1e-9)
    # Where the steps fall decides how late it slips, so one solve would show little.
    ends = [solve_trio(*problem, method, a).y[:, -1] for a in np.linspace(1e4, 1.01e4, 11)]
    errors = abs(ends - true.y[:, -1]).max(axis=1)
    assert errors[0] < 0.04
    assert np.median(errors) < 0.01
    assert errors.max() < 0.1
