"""Events that are Python functions, and are called on the host."""

import math

import numpy as np
import pytest
from ode.problems import FALL, PAIR, VAN_DER_POL, van_der_pol, watching
from scipy import integrate

import gpukern as gk
from gpukern.ode import _called_events, _recording

pytestmark = pytest.mark.usefixtures("device")


def solve(fun, *arguments, **options):
    return gk.ode.solve_ivp(fun, *arguments, trace=False, **options)


def event(function, **attributes):
    vars(function).update(attributes)
    return function


def assert_close(ours, theirs):
    assert np.shape(ours) == np.shape(theirs) or np.size(ours) == np.size(theirs) == 0
    np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), 0, 1e-9, equal_nan=False)


def assert_as_scipy(ours, theirs):
    assert (ours.status, ours.nfev) == (theirs.status, theirs.nfev)
    for name in ("t_events", "y_events"):
        for mine, expected in zip(ours[name], theirs[name], strict=True):
            assert_close(np.asarray(mine), expected)
    assert_close(ours.t, theirs.t)
    assert_close(np.asarray(ours.y), theirs.y)


@pytest.mark.parametrize("fun", [PAIR, van_der_pol], ids=["cuda", "python"])
@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ({}, {}, {}),
        ({"direction": -1}, {"direction": 0.5, "terminal": None}, {}),
        ({"terminal": 2.0}, {}, {"dense_output": True}),
        ({"terminal": True}, {}, {"t_span": (0, -np.inf), "y0": [0.5, 0]}),
        ({"terminal": np.True_}, {}, {"y0": [0, 1]}),
        ({"terminal": True, "direction": -1}, {}, {"y0": [0, 1]}),
        ({}, {"terminal": True, "direction": -1}, {"t_eval": np.arange(0, 10, 0.125)}),
    ],
)
def test_python_events_are_scipys(monkeypatch, fun, first, second, options):
    monkeypatch.setattr(_recording, "MAX_ENTRIES", 7)
    events = [
        event(lambda t, y, _, a: y[0], **first),
        event(lambda t, y, _, a: y[1] - a / 3, **second),
    ]
    common = {"t_span": (0, 10), "y0": [2, 0], "args": (VAN_DER_POL, 1.5), "events": events}
    ours, theirs = (
        solve(fun, **common | options),
        integrate.solve_ivp(van_der_pol, **common | options),
    )
    assert len(ours.t_events[0]) > 0
    assert_as_scipy(ours, theirs)
    assert (ours.sol is None) == (theirs.sol is None)
    if ours.sol:
        assert (ours.sol.t_min, ours.sol.t_max) == (0, ours.t_events[0][-1])
        assert_close(ours.sol(ours.t - ours.t / 100), theirs.sol(ours.t - ours.t / 100))


@pytest.mark.parametrize("terminal", [None, 0, 1, 2, 3])
def test_events_of_both_kinds_in_one_step(terminal):
    """The fall is one step, in which the height passes 3, 4, 1 and 2 in the opposite order."""
    heights = [3, 4, 1, 2]
    functions = [
        event(lambda t, y, *_, height=height: y[0] - height, terminal=place == terminal)
        for place, height in enumerate(heights)
    ]
    events = [
        functions[0],
        watching("y[0] - 4", terminal=terminal == 1),
        watching("y[0] - 1", terminal=terminal == 2),
        gk.ode.Event(functions[3]),
    ]
    options = {"args": (FALL, 2), "first_step": 3}
    ours = solve(PAIR, (0, 3), gk.asarray([5.0, 0]), events=iter(events), **options)
    theirs = integrate.solve_ivp(
        lambda t, y, _, a: [y[1], -a], (0, 3), [5, 0], events=functions, **options
    )
    assert all(isinstance(states, gk.DeviceArray) for states in ours.y_events)
    assert_as_scipy(ours, theirs)


def test_the_right_hand_side_is_not_called_beyond_the_step_of_a_terminal_event():
    calls = []

    def fall(t, y):
        calls.append(t)
        return [y[1], -2]

    ground = gk.ode.Event(event(lambda t, y: y[:1], direction=1), terminal=True, direction=-1)
    sol = solve(fall, (0, 100), [4.0, 0], events=ground, max_step=0.3, global_error=True)
    assert (sol.status, sol.message) == (1, f"A terminal event occurred at t = {sol.t[-1]}.")
    assert_close([sol.t[-1], *sol.y[:, -1], *sol.global_error[:, -1]], [2, 0, -4, 0, 0])
    assert max(calls) < 2.3


def test_a_large_state_is_downloaded_in_parts(monkeypatch):
    monkeypatch.setattr(_called_events, "MOST_BYTES_AT_ONCE", 0)
    options = {"args": (VAN_DER_POL, 1), "events": lambda t, y, *_: y[0]}
    theirs = integrate.solve_ivp(van_der_pol, (0, 5), [2, 0], **options)
    assert_as_scipy(solve(PAIR, (0, 5), [2, 0], **options), theirs)


def test_a_root_at_the_end_of_a_step_counts_once_and_a_jump_is_located():
    def spoiling(t, y, *_):
        y[:] = np.nan
        return t - 0.5

    events = [spoiling, lambda t, y, *_: 1 if y[1] < -0.6 else -1]
    sol = solve(PAIR, (0, 1), [0, 0], args=(FALL, 1), events=events, first_step=0.25, max_step=0.25)
    assert_close(sol.t_events, [[0.5], [0.6]])


@pytest.mark.parametrize(
    ("events", "error", "message"),
    [
        (lambda t, y, *_: y, TypeError, r"real number .* not float64 of shape \(2,\)"),
        (lambda t, y, *_: None, TypeError, "real number .* not NoneType"),
        (lambda t, y, *_: 1j, TypeError, "real number .* not complex"),
        (lambda t, y, *_: np.ma.masked, TypeError, "mask"),
        (lambda t, y, *_: 1 / 0, ZeroDivisionError, "division"),
        (event(lambda t, y, *_: 1, terminal=1.5), ValueError, "a bool or a count"),
        (event(lambda t, y, *_: 1, direction=np.nan), ValueError, "direction is NaN"),
        ([3], TypeError, "a function or CUDA C, not int"),
    ],
)
def test_mistakes_in_python_events(events, error, message):
    with pytest.raises(error, match=message):
        solve(PAIR, (0, 1), [1, 1], args=(FALL, 1), events=events)


@pytest.mark.slow
@pytest.mark.parametrize("end", [30.1, -30.1])
def test_several_roots_in_one_step_are_found(end):
    sol = solve(lambda t, y: -0.01 * y, (0, end), [1.0], events=lambda t, y: np.sin(4 * np.pi * t))
    assert sol.t.size < 10
    assert_close(sol.t_events[0], np.sign(end) * np.arange(121) / 4)


@pytest.mark.slow
@pytest.mark.parametrize("period", [0.25, 1])
def test_no_periodic_dose_is_lost_in_a_long_step(period):
    dose = gk.ode.Event(lambda t, y: np.sin(np.pi * t / period), action=lambda t, y: y + 1)
    sol = solve(lambda t, y: -0.01 * y, (0, 40.1), [0.0], events=dose, rtol=1e-12, atol=1e-12)
    times = np.arange(period, 40.1, period)
    assert_close(sol.t_events[0], times)
    assert_close(sol.y[0, -1], np.exp(0.01 * (times - 40.1)).sum())


@pytest.mark.slow
@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize(
    "level", [lambda t, y: float(y[0] < 1.5), lambda t, y: max(1.5 - y[0], 0)], ids=["truth", "max"]
)
def test_a_function_that_stays_at_zero_has_its_event_on_arrival(level, trace):
    stop = gk.ode.Event(level, terminal=True)
    sol = gk.ode.solve_ivp(lambda t, y: [1], (0, 5), [0.0], events=stop, trace=trace)
    np.testing.assert_allclose(sol.t_events[0], [1.5], 1e-5, equal_nan=False)


@pytest.mark.slow
def test_the_warning_says_that_a_write_to_y_is_lost():
    def clamped(t, y):
        y[y < 0] = 0
        return [-1]

    with pytest.warns(gk.PerformanceWarning, match="writes to y, which is a copy"):
        assert_close(gk.ode.solve_ivp(clamped, (0, 2), [1.0]).y[0, -1], -1)


@pytest.mark.slow
@pytest.mark.parametrize("trace", [True, False])
def test_a_function_that_is_all_rounding_has_few_roots(trace):
    options = {"events": lambda t, y: y[0] + y[1] - 1, "trace": trace}
    sol = gk.ode.solve_ivp(lambda t, y: [-y[0], y[0]], (0, 10), [1.0, 0], **options)
    assert sol.t_events[0].size < 10 * sol.t.size


@pytest.mark.slow
def test_the_interpolant_may_leave_a_functions_domain():
    sol = solve(lambda t, y: -y, (0, 30), [1.0], "Radau", events=lambda t, y: math.log(y[0]) + 50)
    assert (sol.status, sol.t_events[0].size) == (0, 0)
