"""Events whose actions change the state."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ode.problems import beyond_registers
from scipy import integrate
from support import sanitized, sweep

import gpukern as gk
from gpukern.ode import Event, _engine, _recording

pytestmark = pytest.mark.usefixtures("device")

FALL = """__device__ void rhs(double t, const double *y, double *dy, double, double) {
    dy[0] = y[1], dy[1] = -9.8;
}"""
GROUND = (
    "__device__ double event(double t, gk::State y, double, double floor) { return y[0] - floor; }"
)
IN_PLACE = "__device__ void action(double t, double *y, double e) { y[1] *= -e; }"
TO_COPY = (
    "__device__ void action(double t, gk::State y, double *next, double e) { next[1] = -e * y[1]; }"
)
BY_COMPONENT = """__device__ double action(int i, double t, gk::State y, double e) {
    return i ? -e * y[1] : y[0];
}"""
# Each is a compile or more.
SWEPT = pytest.mark.skipif(not sweep([], [True]), reason="GPUKERN_TEST_EXHAUSTIVE=1 runs it")
ON_BOTH = pytest.mark.parametrize("trace", [True, False])


def fall(t, y, e, floor):
    return [y[1], -9.8]


def ground(t, y, e, floor):
    return y[0] - floor


def bounce(t, y, e, floor):
    y[1] *= -e
    return y


def drop(end, e=0.5, floor=0.0, event=None, fun=fall, y0=None, **options):
    """It lands at t = 1, and then at 1 + 2e, 1 + 2e + 2e^2 and so on."""
    y0 = [floor + 4.9, 0] if y0 is None else y0
    event = event or Event(ground, action=bounce)
    return gk.ode.solve_ivp(fun, (0, end), y0, args=(e, floor), events=event, **options)


def height(t):
    """With e = 1/2, up to t = 2.75."""
    landings = np.array([-1, 1, 2, 2.5, 2.75])
    flight = np.searchsorted(landings, t) - 1
    return 4.9 * (t - landings[flight]) * (landings[flight + 1] - t)


def assert_bounces(sol):
    assert sol.status == 0
    assert_allclose(sol.t_events[0], [1, 2, 2.5], rtol=1e-12)
    assert_allclose(sol.y_events[0], [[0, -9.8], [0, -4.9], [0, -2.45]], atol=1e-11)
    assert_allclose(sol.y[0], height(sol.t), atol=1e-11)


@ON_BOTH
def test_every_step_has_both_sides_of_an_action(trace):
    sol = drop(2.7, trace=trace, dense_output=True)
    assert_bounces(sol)
    assert_allclose(sol.y[1, sol.t == sol.t_events[0][1]], [-4.9, 2.45])
    times = np.linspace(0, 2.7, 100)
    for solution in (sol, pickle.loads(pickle.dumps(sol))):
        assert_allclose(solution.sol(times)[0], height(times), atol=1e-11)
    assert_allclose(sol.sol(sol.t_events[0])[1], [-9.8, -4.9, -2.45])


@SWEPT
@pytest.mark.parametrize("trace", [True, False])
def test_outputs_and_pauses(trace, monkeypatch):
    times = np.linspace(0, 2.7, 50)
    sol = drop(2.7, trace=trace, t_eval=times)
    assert_bounces(sol)
    assert_array_equal(sol.t, times)
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", 0)
    monkeypatch.setattr(_recording, "MAX_ENTRIES", 1)
    assert_array_equal(drop(2.7, trace=trace, t_eval=times).y, sol.y)


@ON_BOTH
@pytest.mark.parametrize("direction", [0, -1])
@pytest.mark.parametrize(("e", "floor"), [(0.6, 0.0), (0.6, 100.0), (0.0, 0.0), (1e-9, 1.0)])
def test_the_ball_never_falls_through_the_floor(trace, direction, e, floor):
    event = Event(ground, direction=direction, action=bounce)
    sol = drop(10, e, floor, event, trace=trace, dense_output=True)
    assert (sol.status, "event 0 and its action pile up" in sol.message) == (-1, True)
    assert sol.t[-1] == pytest.approx((1 + e) / (1 - e), abs=1e-5)
    assert sol.y[0].min() > floor - 1e-11
    assert np.all(np.diff(sol.t_events[0]) > 0)


@pytest.mark.parametrize("trace", sweep([True], [False]))
@pytest.mark.parametrize(
    ("method", "dtype"),
    sweep([("BDF", "f8")], [("Rodas5P", "f4"), ("Radau", "f4"), ("RKC2", "f8"), ("DOP853", "f4")]),
)
def test_the_ball_stays_above_the_floor_with_other_methods(trace, method, dtype):
    for e in (0, 0.3, 0.8):
        sol = drop(20, e, y0=np.array([4.9, 0], dtype), method=method, trace=trace)
        assert (sol.status, "pile up" in sol.message) == (-1, True)
        assert sol.y[0].min() > -1e4 * np.finfo(dtype).eps


@ON_BOTH
def test_a_ball_that_starts_on_the_floor(trace):
    options = {"trace": trace, "dense_output": True}
    assert_allclose(drop(1.2, y0=[0, 4.9], **options).t_events[0], [1])
    falling = drop(1.2, y0=[0, -9.8], event=Event(ground, None, -1, bounce), **options)
    assert_allclose(falling.t_events[0], [0, 1], atol=1e-12)


@ON_BOTH
def test_a_terminal_count_ends_before_the_last_action(trace):
    sol = drop(np.inf, event=Event(ground, 3, action=bounce), trace=trace, dense_output=True)
    assert sol.status == 1
    assert_allclose([sol.t[-1], *sol.y[:, -1]], [2.5, 0, -2.45], atol=1e-11)


@SWEPT
@ON_BOTH
@pytest.mark.parametrize("end", [3.5, -3.5])
def test_doses_fire_once_and_other_events_see_no_jump(trace, end):
    def is_due(t, y):
        return np.sin(np.pi * t)

    events = [Event(is_due, action=lambda t, y: y + 1), is_due, lambda t, y: y[0] - 0.5]
    options = {"events": events, "trace": trace, "rtol": 1e-9, "atol": 1e-12}
    sol = gk.ode.solve_ivp(lambda t, y: -np.sign(end) * y, (0, end), [0.0], **options)
    doses, sign = np.arange(1, 4), np.sign(end)
    levels = np.cumsum(np.exp(1.0 - doses))
    assert sol.status == 0
    assert_allclose(sol.t_events[0], sign * doses)
    assert_allclose(sol.t_events[1], sign * np.arange(4))
    assert_allclose(sol.t_events[2], [sign * (1 + np.log(2))])
    assert_allclose(sol.y[0, -1], levels[-1] * np.exp(-0.5))


@SWEPT
@pytest.mark.parametrize("trace", [True, False])
def test_neurons_that_reach_the_threshold_together_are_all_reset(trace):
    start = np.repeat([0.0, 0.5], 20) + 1e-16 * np.arange(40) ** 2
    spike = Event(lambda t, v: v.max() - 1, action=lambda t, v: np.where(v >= 1, 0, v))
    sol = gk.ode.solve_ivp(
        lambda t, v: 2 - v, (0, 2), start, events=spike, rtol=1e-9, atol=1e-12, trace=trace
    )
    since = (2 - np.log(2 - start)) % np.log(2)
    assert sol.status == 0
    assert_allclose(sol.y[:, -1], 2 - 2 * np.exp(-since), atol=1e-7)


def reset_above(t, v, current):
    return np.where(v > 1, 0, v)


def reset_highest(t, v, current):
    return np.where(np.arange(len(v)) == v.argmax(), 0, v)


@ON_BOTH
@pytest.mark.parametrize(
    ("reset", "dtype", "method"),
    sweep(
        [(reset_above, float, "RK45")],
        [
            *[(reset_highest, float, "RK45"), (reset_above, float, "BDF")],
            *[(reset_above, np.float32, "RK45"), (reset_above, np.float32, "Rodas5P")],
        ],
    ),
)
def test_a_neuron_that_is_left_at_the_threshold_has_its_own_event(trace, reset, dtype, method):
    spike = Event(lambda t, v, current: v.max() - 1, direction=1, action=reset)
    options = {"events": spike, "trace": trace, "rtol": 2e-5, "atol": 1e-8}
    for spread in np.finfo(dtype).eps * np.array([0, 2, 4, 16]):
        current = (2 + spread * np.arange(8)).astype(dtype)
        sol = gk.ode.solve_ivp(
            lambda t, v, x: x - v, (0, 5.3), 0 * current, method, args=(current,), **options
        )
        assert sol.status == 0
        assert_allclose(sol.y[:, -1], 2 - 2 * np.exp(-(5.3 % np.log(2))), atol=2e-3)


@SWEPT
@ON_BOTH
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_strict_comparison_holds_where_a_step_ends_on_the_threshold(trace, dtype):
    def spike(k):
        def reset(t, v):
            v[k] = 0 if v[k] > 1 else v[k]
            return v

        return Event(lambda t, v: v[k] - 1, direction=1, action=reset)

    heun = gk.ode.Tableau([[], [1]], [0.5, 0.5], [1, 0], order=2, error_order=1)
    options = {"events": [spike(0), spike(1)], "first_step": 0.5, "max_step": 0.5, "trace": trace}
    for lag in np.finfo(dtype).eps / 2 * np.arange(10):
        y0 = np.array([0.5, 0.5 - lag], dtype)
        sol = gk.ode.solve_ivp(lambda t, v: np.ones_like(v), (0, 2.75), y0, heun, **options)
        assert_allclose(sol.t_events, [[0.5, 1.5, 2.5]] * 2, rtol=1e-5)
        assert_allclose(sol.y[:, -1], 0.25, rtol=1e-4)


@SWEPT
@ON_BOTH
def test_a_strict_comparison_holds_at_a_slow_crossing(trace):
    spike = Event(lambda t, v, _: v.max() - 1, direction=1, action=reset_above)
    options = {"events": spike, "trace": trace, "args": (1.001,), "max_step": 0.05}
    sol = gk.ode.solve_ivp(lambda t, v, x: x - v, (0, 30), np.float32([0]), **options)
    assert_allclose(sol.t_events[0], np.log(1001) * np.arange(1, 5), rtol=1e-3)


@SWEPT
@ON_BOTH
@pytest.mark.parametrize(
    ("level", "action"),
    [
        (lambda t, y: y[0] - 1, lambda t, y: [1, y[1], y[2] + 1]),
        (lambda t, y: y[:2].max() - 1, lambda t, y: [y[0], y[1], y[2] + 1]),
        (lambda t, y: np.sin(2 * y[0] - 2), lambda t, y: [y[0] - np.pi, y[1], y[2] + 1]),
        (lambda t, y: y[0] ** 2 + y[1] ** 2 - 1, lambda t, y: [0, 1, y[2] + 1]),
    ],
)
def test_an_action_that_moves_along_the_root_fires_once(trace, level, action):
    options = {"events": Event(level, direction=1, action=action), "trace": trace}
    sol = gk.ode.solve_ivp(lambda t, y: [y[0], y[1], 0], (0, 1), [0.5, 0, 0], **options)
    assert (sol.status, sol.y[2, -1]) == (0, 1)


@pytest.mark.parametrize(
    ("fun", "event", "action", "trace"),
    sweep(
        [(FALL, GROUND, IN_PLACE, None)],
        [
            (FALL, GROUND, bounce, False),
            *[(FALL, GROUND, TO_COPY, None), (FALL, GROUND, BY_COMPONENT, None)],
            *[(fall, GROUND, IN_PLACE, False), (fall, ground, IN_PLACE, None)],
            *[(FALL, ground, bounce, None), (FALL, ground, bounce, False)],
        ],
    ),
)
def test_cuda_c_and_python_mix(fun, event, action, trace, monkeypatch):
    monkeypatch.setattr(_recording, "MAX_ENTRIES", 1)
    with sanitized():
        assert_bounces(drop(2.7, event=Event(event, action=action), fun=fun, trace=trace))


def kinetics(t, y):
    return [-y[0] - 200 * (y[0] - y[1]), 200 * (y[0] - y[1])]


METHODS = ["RK23", "RK45", "Tsit5", "DOP853", "RKC2", "Rodas5P", "Radau", "BDF", "auto"]


@SWEPT
@pytest.mark.parametrize(("method", "trace"), [(x, y) for x in METHODS for y in (True, False)])
def test_every_method_goes_on_as_a_new_solve_would(method, trace):
    def is_low(t, y):
        return y[1] - 0.25

    is_low.terminal, is_low.direction = True, -1
    t, y, expected = 0, [1, 1], []
    while t < 9:
        part = integrate.solve_ivp(kinetics, (t, 9), y, "Radau", events=is_low, rtol=1e-10)
        t, y = part.t[-1], part.y[:, -1] + [part.status, 0]
        expected += list(part.t_events[0])
    dose = Event(is_low, False, action=lambda t, y: [y[0] + 1, y[1]])
    options = {"events": dose, "rtol": 1e-7, "atol": 1e-9, "trace": trace, "breakpoints": [4]}
    with sanitized():
        sol = gk.ode.solve_ivp(kinetics, (0, 9), [1, 1], method, [9], **options)
    assert_allclose(sol.t_events[0], expected, rtol=1e-4)
    assert_allclose(sol.y[:, -1], y, rtol=1e-4)


RING = """__device__ %(T)s rhs(int i, double t, gk::State y) {
    return 1 + (y.wrap(i - 1) + y.wrap(i + 1) - 2 * y[i]) / 4;
}"""


@SWEPT
@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
@pytest.mark.parametrize("size", [40, 2000, None])
@pytest.mark.parametrize("has_reach", [True, False])
def test_every_store_takes_the_new_state(device, size, has_reach, dtype):
    source = RING if has_reach else RING.replace("y.wrap(i + 1)", "y[(i + 1) % y.size()]")
    event = Event(
        "__device__ double event(double t, gk::State y) { return real(y[7]) - 1; }",
        action="__device__ %(T)s action(int i, double t, gk::State y) { return y[i / 2] - 1; }",
    )
    y0 = np.zeros(size or beyond_registers(device), dtype)
    with sanitized():
        sol = gk.ode.solve_ivp(source, (0, 2.5), y0, t_eval=[2.5], events=event, first_step=0.7)
    assert_allclose(sol.t_events[0], [1, 2], rtol=1e-5)
    assert_allclose(sol.y, 0.5, rtol=1e-5)


@SWEPT
@pytest.mark.parametrize("trace", [True, False])
def test_constraints_are_met_again(trace):
    refill = Event(lambda t, y: y[0] - 0.5, action=lambda t, y: [1, y[1]])
    options = {"events": refill, "mass": np.diag([1, 0]), "rtol": 1e-8, "trace": trace}
    sol = gk.ode.solve_ivp(
        lambda t, y: [-y[1], y[1] - 2 * y[0]], (0, 1), [1, 0], "Rodas5P", **options
    )
    assert_allclose(sol.t_events[0], np.log(2) * np.array([0.5, 1]), rtol=1e-5)
    assert_allclose(sol.y[:, [0, -1]], [[1, 4 * np.exp(-2)], [2, 8 * np.exp(-2)]], rtol=1e-5)


@SWEPT
@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("times", [None, np.linspace(0, 2.7, 20)])
def test_observables(trace, times):
    sol = drop(2.7, trace=trace, t_eval=times, observe=lambda t, y, *_: y[0])
    assert np.all(np.diff(sol.t) > 0)
    assert_allclose(sol.observed[0], height(sol.t), atol=1e-11)
    assert_allclose(sol.y[0], [height(2.7)])


@ON_BOTH
def test_a_state_that_is_not_finite_ends_the_solve(trace):
    sol = drop(2, np.inf, trace=trace, dense_output=True)
    assert (sol.status, sol.t[-1]) == (-1, pytest.approx(1))
    assert "action gave a state that is not finite in component 1" in sol.message


@pytest.mark.parametrize(
    ("action", "options", "error", "message"),
    [
        (1, {}, TypeError, "an action is a function or CUDA C"),
        (lambda t, y, *_: None, {}, TypeError, "must return the state"),
        (lambda t, y, *_: 0, {}, ValueError, r"returned shape \(\), not \(2,\)"),
        (lambda t, y, *_: 1j * y, {}, TypeError, "returned complex128"),
        (bounce, {"global_error": True}, ValueError, "global_error cannot be estimated across"),
        (IN_PLACE, {"trace": False}, TypeError, "cannot be mixed"),
        (IN_PLACE.replace("double *y", "float *y"), {}, TypeError, "An action defines"),
    ],
)
@pytest.mark.filterwarnings("ignore::gpukern.PerformanceWarning")
def test_mistakes(action, options, error, message):
    with pytest.raises(error, match=message):
        drop(2, event=Event(ground, action=action), dense_output=True, **options)


@SWEPT
@ON_BOTH
@pytest.mark.parametrize("method", ["Rodas5P", "Radau"])
def test_a_root_in_an_algebraic_unknown_fires_once(method, trace):
    def circle(t, y):
        return [y[1], -y[0], y[2] ** 3 + y[2] - y[0], 0]

    count = Event(lambda t, y: y[2] - 0.3, action=lambda t, y: y + np.array([0, 0, 0, 1]))
    options = {"events": count, "mass": np.diag([1, 1, 0, 1]), "trace": trace}
    sol = gk.ode.solve_ivp(circle, (0, 10 * np.pi), [1, 0, 0, 0], method, **options)
    assert (sol.status, sol.y[3, -1]) == (0, pytest.approx(10))


@SWEPT
@ON_BOTH
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", ["RK45", "BDF"])
def test_a_slow_crossing_far_from_the_origin_fires_once(method, dtype, trace):
    def circle(t, y):
        return [y[1], 1000 - y[0], 0]

    count = Event(lambda t, y: y[0] - 1000.3, action=lambda t, y: [y[0], y[1], y[2] + 1])
    y0 = np.array([1001, 0, 0], dtype)
    options = {"events": count, "trace": trace, "rtol": 2e-5, "max_step": 0.2}
    sol = gk.ode.solve_ivp(circle, (0, 10 * np.pi), y0, method, **options)
    assert (sol.status, sol.y[2, -1]) == (0, pytest.approx(10))


@SWEPT
@ON_BOTH
def test_a_mode_lets_the_ball_come_to_rest(trace):
    def land(t, y):
        return [0, -0.5 * y[1], 1] if y[1] < -1e-3 else [0, 0, 0]

    options = {"events": Event(lambda t, y: y[0], direction=-1, action=land), "trace": trace}
    sol = gk.ode.solve_ivp(lambda t, y: [y[1], -9.8 * y[2], 0], (0, 10), [4.9, 0, 1], **options)
    assert (sol.status, len(sol.t_events[0]), sol.y[:, -1].tolist()) == (0, 15, [0, 0, 0])


@SWEPT
@ON_BOTH
@pytest.mark.parametrize("method", ["RK45", "BDF"])
def test_doses_at_breakpoints_and_at_the_end(method, trace):
    doses = [Event(lambda t, y, at=at: t - at, action=lambda t, y: 2 * y + 1) for at in (1, 1, 2)]
    options = {"events": doses, "breakpoints": [1], "trace": trace}
    sol = gk.ode.solve_ivp(lambda t, y: float(t > 1), (0, 2), [0], method, **options)
    assert [x.tolist() for x in sol.t_events] == [[1], [1], [2]]
    assert_allclose(sol.y[0, np.isin(sol.t, [1, 2])], [0, 3, 4, 9])


@SWEPT
@ON_BOTH
@pytest.mark.parametrize("period", [1e-15, 1e-12, 1e-9, 1e-6])
@pytest.mark.parametrize("e", [0, 0.5])
def test_other_actions_do_not_hide_how_a_root_is_left(trace, period, e):
    """A clock starts at the landing, and ticks 60 times."""

    def land(t, y, period, e):
        return [y[0], -e * y[1], t + period, 0]

    def tick(t, y, period, e):
        return [y[0], y[1], np.where(y[3] < 60, t + period, 9), y[3] + 1]

    events = [
        Event(lambda t, y, *_: y[0] - 1, action=land),
        Event(lambda t, y, *_: t - y[2], direction=1, action=tick),
    ]
    options = {"events": events, "args": (period, float(e)), "trace": trace}
    sol = gk.ode.solve_ivp(lambda t, y, *_: [y[1], -9.8, 0, 0], (0, 1.9), [5.9, 0, 9, 0], **options)
    assert (sol.status, len(sol.t_events[0])) == (0 if e else -1, 1)
    assert sol.y[0].min() > 1 - 1e-11
