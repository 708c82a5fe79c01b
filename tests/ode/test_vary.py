"""gk.ode.Vary, beside closed forms and differences of SciPy's solutions."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import support
from scipy import integrate, interpolate, optimize, sparse, special
from support import sanitized

import gpukern as gk
from gpukern import _trace
from gpukern.ode import Each, Event, Vary, _build, solve_ensemble, solve_ivp
from gpukern.ode._system._varying import Varying

pytestmark = pytest.mark.usefixtures("device")

TIGHT = {"rtol": 1e-8, "atol": 1e-10}
TIMES = np.array([0.5, 1, 2])


def assert_close(ours, expected, atol=1e-6):
    assert np.shape(ours) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(ours), expected, rtol=0, atol=atol, equal_nan=False)


def differences(result, values):
    """Of result(values), which is (rows, times), as (rows, P, times)."""
    values = np.asarray(values, float)
    moves = 1e-5 * np.diag(values)
    return np.stack([(result(values + h) - result(values - h)) / (2 * h.sum()) for h in moves], 1)


def by_scipy(fun, y0, values, times=TIMES, method="DOP853"):
    def result(p):
        tight = {"rtol": 1e-12, "atol": 1e-14}
        return integrate.solve_ivp(fun, (0, times[-1]), y0, method, times, args=(p,), **tight).y

    return differences(result, values)


def relaxing(t, y, rate, level):
    return rate * (level - y)


def relaxed(rate, level, t=TIMES):
    """From y = 1: the state and its sensitivities."""
    decay = np.exp(-rate * t)
    return (level + (1 - level) * decay)[None], np.array([[(level - 1) * t * decay, 1 - decay]])


def robertson(t, y, k):
    slow, fast = k[0] * y[0] - k[2] * y[1] * y[2], k[1] * y[1] ** 2
    return [-slow, slow - fast, fast]


@pytest.mark.parametrize(
    "method",
    support.sweep(["RK45"], ["RK23", "Tsit5", "DOP853", "RKC2", "Rodas5P", "Radau", "BDF", "auto"]),
)
def test_each_method_gives_the_closed_form(method):
    sol = solve_ivp(relaxing, (0, 2), [1], method, TIMES, args=(Vary(1.5), Vary(3)), **TIGHT)
    y, sensitivities = relaxed(1.5, 3)
    assert_close(sol.y, y, 1e-5)
    assert_close(sol.sensitivities, sensitivities, 1e-5)
    assert sol.form == "traced"


def test_new_values_compile_nothing():
    solve_ivp(relaxing, (0, 2), [1], t_eval=TIMES, args=(Vary(1.5), Vary(3)), **TIGHT)
    misses = _build.build.cache_info().misses
    for rate, level in (0, 0), (1, 1), (2, -40.0):
        sol = solve_ivp(
            relaxing, (0, 2), [1], t_eval=TIMES, args=(Vary(rate), Vary(level)), **TIGHT
        )
        assert_close(sol.sensitivities, relaxed(rate, level)[1])
    assert _build.build.cache_info().misses == misses


def test_their_error_is_controlled_where_the_state_rests():
    sol = solve_ivp(relaxing, (0, 2), [1], t_eval=TIMES, args=(Vary(9), Vary(1)), **TIGHT)
    assert_close(sol.sensitivities, relaxed(9, 1)[1], 1e-7)


def test_a_device_state_gives_device_arrays_and_results_pickle():
    args = (Vary(1.5), Vary(3))
    sol = solve_ivp(relaxing, (0, 2), gk.asarray([1.0]), t_eval=TIMES, args=args, **TIGHT)
    assert isinstance(sol.sensitivities, gk.DeviceArray)
    assert_close(pickle.loads(pickle.dumps(sol))["sensitivities"], relaxed(1.5, 3)[1])
    with sanitized():
        assert solve_ivp(relaxing, (0, 2), [1], t_eval=TIMES, args=args).success


def test_a_failure_names_a_component_of_the_state():
    sol = solve_ivp(relaxing, (0, 2), [1], t_eval=TIMES, args=(Vary(-1e3), Vary(1)))
    assert not sol.success
    assert "component 0" in sol.message.replace(" is ", " ")


@pytest.mark.parametrize("method", support.sweep([], ["Rodas5P", "Radau", "BDF", "auto"]))
def test_stiff_kinetics_with_rates_of_all_sizes(method):
    rates, times = np.array([0.04, 3e7, 1e4]), np.array([1e-2, 1, 100])
    options = {"args": (Vary(rates),), "rtol": 1e-7, "atol": 1e-12}
    sol = solve_ivp(robertson, (0, 100), [1, 0, 0], method, times, **options)
    expected = by_scipy(robertson, [1, 0, 0], rates, times, "LSODA")
    units = rates[:, None] / np.array([1, 1e-5, 1])[:, None, None]
    assert_close(sol.sensitivities * units, expected * units, 1e-5)


def ring(t, y, p):
    return 1j * (p[0] * (np.roll(y, 1) + np.roll(y, -1)) + p[1] * abs(y) ** 2 * y)


def spectral(t, y, p):
    return p[0] * np.fft.ifft(-1j * np.fft.fft(y) * np.arange(len(y))) - p[1] * y * np.mean(abs(y))


def linear(t, y, p):
    return p.reshape(4, 4) @ np.tanh(y) - y * y.max()


WAVE = np.exp(2j * np.pi * np.arange(40) / 8) * np.linspace(0.5, 1, 40)
MODELS = [
    (ring, WAVE, [0.7, 1.3]),
    (spectral, WAVE[:20], [0.2, 1.3]),
    (linear, [1, -0.5, 0.2, 0.4], np.linspace(-1, 1.1, 16)),
]


@pytest.mark.parametrize(
    ("fun", "y0", "values", "method"),
    support.sweep(
        [], [(*model, method) for model in MODELS for method in ("RK45", "Rodas5P", "BDF")]
    ),
)
def test_models_agree_with_differences(fun, y0, values, method):
    # For `linear`, the compiler reads y[0] from both buffers before it chooses one.
    with contextlib.nullcontext() if fun is linear else sanitized():
        sol = solve_ivp(fun, (0, 2), y0, method, TIMES, args=(Vary(values),), rtol=1e-7, atol=1e-9)
    assert_close(sol.sensitivities, by_scipy(fun, y0, values), 2e-4)


def rectified(t, y, p):
    drive = np.interp(t - p[0], [0, 0.7, 3], [0, 1, -1])
    return [drive - (y[0] if y[0] > 0 else 0.1 * y[0]), max(t - p[1], 0) - y[1] * (t > 1)]


@pytest.mark.parametrize("method", support.sweep([], ["RK45", "Rodas5P", "BDF"]))
def test_corners_that_move_agree_with_the_closed_form(method):
    """Differences of SciPy's solutions are off by 2e-4 here, as its steps cross the corners."""

    def relax(start, rate, source, time):  # of s' = source - rate * s
        return start * np.exp(-rate * time) - source / rate * np.expm1(-rate * time)

    def while_negative(t):
        ramp = t - 0.3
        return -0.1 * np.exp(-0.1 * t) + (ramp - relax(0, 0.1, 1, ramp)) / 0.07

    root, rise, fall = optimize.brentq(while_negative, 0.5, 1), 1 / 0.7, -2 / 2.3
    at_peak = relax(relax(0, 0.1, -rise, root - 0.3), 1, -rise, 1 - root)
    expected = np.zeros((2, 2, 3))
    expected[0, 0] = relax(0, 0.1, -rise, 0.2), at_peak, relax(at_peak, 1, -fall, 1)
    expected[1, 1] = 0, -0.4, relax(-0.4, 1, -1, 1)
    with sanitized():
        sol = solve_ivp(
            rectified, (0, 2), [-0.1, 1], method, TIMES, args=(Vary([0.3, 0.6]),), **TIGHT
        )
    assert_close(sol.sensitivities, expected, 1e-5)


def test_members_have_their_own_and_an_executor_gives_the_same_bits():
    rates = np.array([0, 0.5, 4])
    options = {"t_eval": TIMES, "args": (Vary(Each(rates)), Vary(3)), **TIGHT}
    ensemble = solve_ensemble(relaxing, (0, 2), [1], **options)
    assert_close(ensemble.y, [relaxed(rate, 3)[0] for rate in rates])
    assert_close(ensemble.sensitivities, [relaxed(rate, 3)[1] for rate in rates])
    options["args"] = (Each(Vary(rates)), Vary(3))
    with ThreadPoolExecutor(1, initializer=gk.current_device().__enter__) as pool:
        spread = solve_ensemble(relaxing, (0, 2), [1], **options, executor=pool, batch_size=2)
    assert_close(pickle.loads(pickle.dumps(spread)).sensitivities, ensemble.sensitivities, 0)


@pytest.mark.parametrize("dtype", support.sweep([], [np.float32, np.complex64]))
def test_single_precision_stays_single(dtype):
    y0, args = np.ones(1, dtype), (Vary(1.5), Vary(np.float32(3)))
    sol = solve_ivp(relaxing, (0, 2), y0, t_eval=TIMES, args=args, rtol=2e-5, vectorized=True)
    assert sol.sensitivities.dtype == dtype
    assert_close(sol.sensitivities, relaxed(1.5, 3)[1], 1e-4)


@pytest.mark.parametrize(
    "mass", support.sweep([], [[1, 0], np.diag([1, 0]), sparse.diags([1.0, 0])])
)
def test_algebraic_unknowns_have_them_from_the_start(mass):
    def reactor(t, y, k):
        return [-y[1], y[1] - k * y[0]]

    t = np.array([0, 1])
    sol = solve_ivp(reactor, (0, 1), [1, 0], "Rodas5P", t, args=(Vary(2),), mass=mass, **TIGHT)
    assert_close(sol.sensitivities[:, 0], np.array([-t, 1 - 2 * t]) * np.exp(-2 * t))


def falling(t, y, gravity, floor):
    return [y[1], -gravity]


def landing(t, y, gravity, floor):
    return y[0] - floor


@pytest.mark.parametrize("method", support.sweep([], ["RK45", "DOP853"]))
def test_the_state_at_a_terminal_event_follows_the_event(method):
    options = {"args": (Vary(8), Vary(1)), "dense_output": True, "global_error": True}
    sol = solve_ivp(falling, (0, 9), [5, 0], method, events=Event(landing, True), **options)
    # The speed there is -sqrt(2 gravity (5 - floor)).
    assert_close(sol.sensitivities[..., -1], [[0, 1], [-0.5, 1]], 1e-12)
    assert_close(sol.sensitivities[:, 0, :-1], [-(sol.t[:-1] ** 2) / 2, -sol.t[:-1]], 1e-12)
    assert_close(sol.y_events[0], [[1, -8]], 1e-12)
    assert_close(sol.sol(0.5), [4, -4], 1e-12)
    assert_close(sol.global_error, np.zeros_like(sol.y), 1e-12)


def test_observables_have_theirs():
    def observe(t, y, gravity, floor):
        return t, y[1] ** 2 / 2 + gravity * y[0]

    stop, args = Event(landing, terminal=True), (Vary(8), Vary(1))
    sol = solve_ivp(falling, (0, 9), [5, 0], events=stop, args=args, observe=observe)
    assert_close(sol.observed, [sol.t, np.full_like(sol.t, 40)], 1e-12)
    expected = np.zeros((2, 2, len(sol.t)))
    expected[1, 0], expected[0, :, -1] = 5, [-1 / 16, -1 / 8]  # It lands at sqrt(8 / gravity).
    assert_close(sol.observed_sensitivities, expected, 1e-12)
    assert_close(sol.sensitivities, [[[0], [1]], [[-0.5], [1]]], 1e-12)


@pytest.mark.parametrize("method", support.sweep([], ["RK45", "Rodas5P"]))
def test_members_observe_real_values_of_a_complex_state(method):
    def observe(t, y, p):
        return np.sum(abs(y) ** 2) * p[0], y[0].real

    def observed(p):
        y = integrate.solve_ivp(ring, (0, 2), WAVE[:6], "DOP853", TIMES, args=(p,), rtol=1e-12).y
        return np.transpose([observe(0, x, p) for x in y.T])

    rows = np.array([[0.7, 1.3, 1, 1], [2, 0.2, 1, 1]])
    options = {"args": (Vary(Each(rows)),), "observe": observe, **TIGHT}
    with sanitized():
        ensemble = solve_ensemble(ring, (0, 2), WAVE[:6], method, TIMES, **options)
    assert_close(ensemble.observed_sensitivities, [differences(observed, p) for p in rows], 1e-4)


def dropping(t, y, p):
    return [y[1], -p[0]]


def bounce(t, y, p):
    y[1] *= -p[2]
    return y


BOUNCE = Event(lambda t, y, p: y[0] - p[1], direction=-1, action=bounce)


def bounced(p, times=(0.5, 1.5, 2.2)):
    """From a height of 5, with its gravity, floor and restitution."""
    gravity, floor, restitution = p
    speed, states = np.sqrt(2 * gravity * (5 - floor)), []
    start = -speed / gravity
    for t in times:
        while t > start + 2 * speed / gravity:
            start, speed = start + 2 * speed / gravity, restitution * speed
        flight = t - start
        states.append([floor + (speed - gravity * flight / 2) * flight, speed - gravity * flight])
    return np.transpose(states)


@pytest.mark.parametrize(
    ("method", "idle"),
    support.sweep([], [("RK45", 0), ("RK45", 16), ("Rodas5P", 0), ("BDF", 0), ("auto", 0)]),
)
def test_they_jump_with_an_action(method, idle):
    """After 16 events, the rest are on the host."""
    p, events = [8, 1, 0.5], [*[lambda t, y, p: 1] * idle, BOUNCE]
    options = {"events": events, "args": (Vary(p),), **TIGHT}
    with sanitized():
        sol = solve_ivp(dropping, (0, 2.2), [5, 0], method, [0.5, 1.5, 2.2], **options)
    assert_close(sol.sensitivities, differences(bounced, p), 1e-5)


@pytest.mark.slow
def test_a_grid_of_members_with_their_own_ends_and_actions():
    p = np.array([[[8, 1, 0.5], [7, 0.5, 0.8]]])
    ends = np.array([[2.2, 1.5]])
    options = {"events": BOUNCE, "args": (Vary(Each(p)),), **TIGHT}
    ensemble = solve_ensemble(dropping, (0, Each(ends)), [5, 0], **options)
    for k, end in enumerate(ends[0]):
        expected = differences(lambda x, end=end: bounced(x, [end]), p[0, k])
        assert_close(ensemble.sensitivities[0, k], expected)
    assert_close(ensemble.y_events[0][0, :, 0], [[1, -8], [0.5, -np.sqrt(63)]])
    assert ensemble.event_counts.tolist() == [[[2], [1]]]


@pytest.mark.parametrize("count", support.sweep([], [1, 12]))
def test_a_complex_state_gets_a_dose_at_a_time_that_moves(count):
    def dose(t, y, start, sizes):
        return y + sizes

    event = Event(lambda t, y, start, sizes: t - start, action=dose)
    options = {"events": event, "args": (Vary(1.5), Vary(np.full(count, 2))), **TIGHT}
    sol = solve_ivp(lambda t, y, *_: 1j * y, (0, 2), np.ones(count, complex), **options)
    expected = np.exp(0.5j) * np.column_stack([np.full(count, -2j), np.eye(count)])
    assert_close(sol.sensitivities[..., -1], expected)


@pytest.mark.parametrize("solve", support.sweep([], [solve_ivp, solve_ensemble]))
def test_two_actions_at_one_time_are_refused(solve):
    reset = Event(lambda t, y, p: y[0] - p, action=lambda t, y, p: [0, y[1]])
    count = Event(reset.source, action=lambda t, y, p: y + np.array([0, 1]))
    p = Vary(1) if solve is solve_ivp else Vary(Each([1]))
    with pytest.raises(ValueError, match="events 0 and 1 both act at t = "):
        solve(lambda t, y, p: [1, -y[1]], (0, 2.5), [0, 0], events=[reset, count], args=(p,))


SPLINE = interpolate.CubicSpline([0, 1, 2, 3], [1, 3, 2, 5])
BROKEN = interpolate.PPoly([[1.0, 1], [0, 5]], [0, 1, 2])
STAIRS = interpolate.interp1d([0, 1, 2], [1, 3, 2], "previous", fill_value="extrapolate")
CLIFF = interpolate.interp1d([0, 1, 1, 2], [0, 0, 1, 1], fill_value="extrapolate")
DOSES = np.array([1.0, 2, 3])


def guarded(t, y, p):
    if np.isnan(np.sqrt(y)).any():
        raise ValueError
    return p * y


def judge(fun, value=0.5):
    return Varying(fun, (0, 2), np.array([0.5, 0.7]), [value], [0], False).right_hand_side()


@pytest.mark.parametrize(
    "fun",
    [
        lambda t, y, p: 1.0 if t > p else 0.0,
        lambda t, y, p: p * (y > 1),
        lambda t, y, p: -p * np.sign(y),
        lambda t, y, p: np.heaviside(t - p, 0.5),
        lambda t, y, p: t % p,
        lambda t, y, p: 0 ** max(t - p, 0),
        lambda t, y, p: 0.0 ** np.maximum(y - p, 0),
        lambda t, y, p: np.floor(t * p),
        lambda t, y, p: DOSES[int(t * p)],
        lambda t, y, p: DOSES[np.searchsorted([1.0, 2], t - p)],
        lambda t, y, p: STAIRS(t - p),
        lambda t, y, p: BROKEN(t * p),
        lambda t, y, p: CLIFF(t - p),
        lambda t, y, p: np.interp(t - p, [0, 1, 1, 2], [0, 0, 1, 1]),
        lambda t, y, p: np.interp(t - p, [0, 1], [0, 1], right=0),
        lambda t, y, p: np.where((y[0] > 1) & (y[1] > 50), p, 0),
        lambda t, y, p: np.where(y > 1, np.where(t > 1.999, p, 0), 0),
        lambda t, y, p: np.where(y[0] > 1, 1e15 * y[1] + p, 1e15 * y[1]),
        lambda t, y, p: np.where(y > p, y - 0.5, 0) + np.where(y > 1, y - 0.9, 0),
        lambda t, y, p: p * np.argmax(y),
        lambda t, y, p: p * (y == y.max()),
        lambda t, y, p: p * np.arctan2(y[0], y[1]),
        lambda t, y, p: np.copysign(p, y),
        lambda t, y, p: p * y / abs(y),
        lambda t, y, p: p * y / np.sqrt(y**2),
        lambda t, y, p: p * np.arctan(y[0] / y[1]),
        lambda t, y, p: p * np.tanh(1 / y),
        lambda t, y, p: np.arctan(1 / y),
        lambda t, y, p: np.arctan(p * (y - 1) ** -3),
        lambda t, y, p: special.expit(1 / (t - p)),
        lambda t, y, p: [1 / y[0], special.erf(y[1] / y[0])],
        lambda t, y, p: np.tanh(np.roll(y, 1) / y),
        lambda t, y, p: np.tanh((1 / y).sum()),
        lambda t, y, p: np.clip(p / y, -1, 1),
        lambda t, y, p: np.arctan(np.tan(p * t)),
        lambda t, y, p: y * np.sqrt(1 + y**-2),
        lambda t, y, p: y * (y * y) ** -0.5,
        lambda t, y, p: (v := y[:1]) / np.linalg.norm(v),
        lambda t, y, p: np.nan_to_num(np.log(y - p)),
        lambda t, y, p: np.fmax(np.sqrt(y - p), -1),
        lambda t, y, p: y if p == 0.5 else 2 * p * y,
        lambda t, y, p: np.interp(t, [0, p, p, 4], [0, 0, 1, 1]),
        lambda t, y, p: np.where((x := (p - 0.5) * t) == 0, 1, np.expm1(x) / x),
    ],
)
def test_a_jump_that_moves_is_refused(fun):
    place = rf"test_vary.py, line {fun.__code__.co_firstlineno}\)"
    with pytest.raises(ValueError, match=rf"may jump, at .*{place}, and gk.ode.Vary moves that"):
        judge(fun)


@pytest.mark.parametrize("line", range(3, 9))
def test_the_refusal_of_a_jump_names_its_line(line):
    def model(t, y, p):
        rate = np.where(y > 0, y, p * y) / (1 + y * y)
        rate[0] = -y[1] if t > 1 else rate[0]
        rate = rate + 1 if line == 3 and t > p else rate
        rate = rate + np.floor(y) if line == 4 else rate
        rate = rate + DOSES[int(t * p)] if line == 5 else rate
        rate = rate + STAIRS(t - p) if line == 6 else rate
        rate = rate + np.tanh(1 / y) if line == 7 else rate
        rate[1] = sum(np.sign(y[0] - k) for k in range(60)) if line == 8 else 0
        return rate

    expected = model.__code__.co_firstlineno + line
    with pytest.raises(ValueError, match=rf"test_vary.py, line {expected}\)"):
        judge(model)


@pytest.mark.parametrize(
    "fun",
    [
        lambda t, y, p: p if t > 1 else t % 0.3,
        lambda t, y, p: t - p if t > p else 0.0,
        lambda t, y, p: np.where(y > 0, y, p * y),
        lambda t, y, p: np.where(y > 1, p * abs(y - 1) ** 1.5, 0),
        lambda t, y, p: p * y * (y > 0),
        lambda t, y, p: -p * np.sign(y) * y**2,
        lambda t, y, p: np.clip(y, -p, p) + abs(t - p),
        lambda t, y, p: np.sin((p * t) % (2 * np.pi)) + np.cos(np.arctan2(y[0], y[1])),
        lambda t, y, p: np.interp(y, [0, 0.6, 2], [0, 1, 4]) + SPLINE(t - p),
        lambda t, y, p: STAIRS(t) * DOSES[int(t)] * p,
        lambda t, y, p: y if p > 1 or p == 0 else p * y,
        lambda t, y, p: special.exprel(p * y) + np.sinc(y),
        lambda t, y, p: np.linalg.solve([[p, y[0]], [y[1], 3]], y) + special.logit(p * y),
        lambda t, y, p: np.linalg.inv(np.outer([*y, p], [1, *y]) + np.eye(3))[:2, 0],
        lambda t, y, p: special.exprel((p - 0.6) * t) + np.sinc((p - 0.6) * y),
        lambda t, y, p: np.linalg.solve([[2, p - 0.6], [p - 0.6, 2]], y),
        lambda t, y, p: np.linalg.det([[100, y[0]], [p - 0.6, y[1]]]),
        lambda t, y, p: np.interp(t, [0, p, 2 * p, 4], [0, 0, 1, 1]),
        lambda t, y, p: np.where(p * t * np.arange(2) == 0, 1, p * y),
        lambda t, y, p: np.interp(t, [0, 2, 4], [0.6, p, p]) + special.xlogy((p - 0.6) * y, 1 + y),
        lambda t, y, p: np.linalg.det([[p - 0.6, y[0]], [p - 0.6, 2]]),
        lambda t, y, p: np.linalg.det([[0, 1, 0], [0, 2, y[1]], [p - 0.6, 1, 3]]),
        guarded,
        lambda t, y, p: np.exp(-p / y) + 1 / (1 + p / y) + np.minimum(y / (p + y), 1),
        lambda t, y, p: np.tanh(p / (p + y**2)) + np.tanh(1 / y**2) + y * np.arctan(1 / y),
        lambda t, y, p: np.tanh(p / np.maximum(y, 1e-30)) + np.tanh(y / p) + np.tanh(y / t),
        lambda t, y, p: y / np.linalg.norm(y) + y**p / (1 + y**p) + np.tanh(y / (1 + np.exp(y))),
        lambda t, y, p: (y + 4) / (1 - np.exp(-(y + 4) / p)) + np.log(y[0] / y[1]),
    ],
)
def test_corners_and_fixed_jumps_have_derivatives(fun):
    y, s = np.array([0.5, 0.7]), np.array([0.3, -2])
    slope = _trace.evaluated(judge(fun, 0.6).graph, {0: 1.1, 1: np.r_[y, s], 2: 0.6})
    ahead, behind = (np.broadcast_to(fun(1.1, y + h * s, 0.6 + h), 2) for h in (1e-7, -1e-7))
    assert_close(slope[2:], (ahead - behind) / 2e-7)


LINKS = sparse.random(12, 12, 0.3, "csr", random_state=0)
ORDER = np.random.default_rng(0).permutation(12)


@pytest.mark.parametrize("count", [2, 12])
@pytest.mark.parametrize(
    "fun",
    [
        lambda t, y, p, q: q * np.roll(y, 1) * p.sum() - np.cumsum(y * p[0]),
        lambda t, y, p, q: LINKS @ (p[1] * y) + y[ORDER] * p[ORDER % len(p)] + q,
        lambda t, y, p, q: (LINKS * p[0] + sparse.diags(y * q)) @ y,
        lambda t, y, p, q: np.fft.ifft(np.fft.fft(y * q) ** 2).real * p.prod() / y.max(),
        lambda t, y, p, q: np.concatenate([[p[0] * y[3], q], np.diff(y)[1:] * p[-1]]),
        lambda t, y, p, q: np.interp(t, np.linspace(0, 2, len(p)), p) - np.outer(y, p) @ p,
        lambda t, y, p, q: 1.0,
    ],
)
def test_columns_are_the_same_whether_they_share_code_or_not(fun, count):
    random = np.random.default_rng(1)
    y, values = random.uniform(1, 2, 12), random.uniform(0.2, 1.5, count + 1)
    tangents = random.normal(size=(count + 1, 12))
    args = [values[:-1], float(values[-1])]
    graph = Varying(fun, (0, 2), y, args, [0, 1], False).right_hand_side().graph
    given = {0: 1.1, 1: np.r_[y, tangents.ravel()], 2: args[0], 3: args[1]}
    columns = _trace.evaluated(graph, given).reshape(-1, 12)[1:]
    for column, s, unit in zip(columns, tangents, np.diag(np.maximum(values, 1)), strict=True):
        moved = [(y + h * s, values + h * unit) for h in (1e-6, -1e-6)]
        ahead, behind = (np.broadcast_to(fun(1.1, x, p[:-1], p[-1]), 12) for x, p in moved)
        assert_close(column, (ahead - behind) / 2e-6)


def noisy(t, y, p):
    print(t)
    return p * y


LEVEL, STEP, PEAK = (lambda t, y, p: y[0]), (lambda t, y, p: np.sign(y[0])), lambda t, y, p: y.max()
CUDA = "__device__ double rhs(int i, double t, gk::State y, double p) { return p * y[i]; }"
CUDA_EVENT = Event("__device__ double event(double t, gk::State y) { return y[0]; }")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"fun": CUDA}, TypeError, "cannot go with a right-hand side in CUDA C"),
        ({"trace": False}, TypeError, "cannot go with trace=False"),
        ({"fun": noisy}, TypeError, "from a trace, but noisy cannot be traced, since it prints"),
        ({"events": noisy}, TypeError, "noisy cannot be traced"),
        ({"events": CUDA_EVENT}, TypeError, "events must be Python functions"),
        ({"events": Event(LEVEL, action="")}, TypeError, "so must actions"),
        ({"events": Event(LEVEL, action=noisy)}, TypeError, "noisy cannot be traced"),
        ({"events": Event(LEVEL, action=guarded), "mass": [1]}, ValueError, "mass and an action"),
        ({"events": Event(STEP, action=guarded)}, ValueError, "may jump, at np.sign"),
        ({"events": Event(PEAK, action=guarded), "y0": [1, 1]}, ValueError, "each its own event"),
        ({"observe": CUDA}, TypeError, "observe must be a Python function"),
        ({"observe": noisy}, TypeError, "noisy cannot be traced"),
        ({"fun": lambda t, y, p: special.psi(y)}, TypeError, "no derivative for psi"),
        ({"args": (Vary(1j),)}, TypeError, "real and imaginary parts"),
        ({"args": (Vary({"k": 1}),)}, TypeError, "array of them, not dict"),
        ({"args": (Vary([]),)}, ValueError, "1 to 1024 values in all, not 0"),
        ({"args": (Vary(np.ones(1025)),)}, ValueError, "not 1025"),
        ({"args": (Vary(Each([1, 2])),)}, TypeError, "Each is for solve_ensemble"),
        ({"y0": Vary([1])}, TypeError, "goes among args"),
        ({"atol": [1, 2]}, ValueError, r"shape \(1,\)"),
    ],
)
def test_what_has_no_sensitivities_is_refused(changes, error, message):
    call = {"fun": lambda t, y, p: p * y, "t_span": (0, 1), "y0": [1], "args": (Vary(1),)}
    with pytest.raises(error, match=message):
        solve_ivp(**call | changes)


def test_a_step_takes_none():
    with pytest.raises(TypeError, match="Vary is for solve_ivp and solve_ensemble"):
        gk.ode.step(relaxing, 0, [1], 0.1, args=(Vary(1), 2))
