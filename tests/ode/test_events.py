import numpy as np
import pytest
from ode.problems import FALL, PAIR, VAN_DER_POL, component, van_der_pol, watching
from scipy import integrate

import gpukern as gk
from gpukern.ode import _recording

pytestmark = pytest.mark.usefixtures("device")

POSITION = "__device__ double event(double t, gk::State y) { return y[0]; }"
SPEED = "__device__ double event(double t, const %(T)s *y, int, double a) { return y[1] - a / 3; }"


def solve(settings, **options):
    events = [
        gk.ode.Event(x, **setting) for x, setting in zip((POSITION, SPEED), settings, strict=True)
    ]
    return gk.ode.solve_ivp(PAIR, events=events, **options)


@pytest.mark.parametrize("method", ["RK45", "DOP853"])
@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ([{}, {}], {}),
        ([{"direction": -1}, {"direction": 0.5}], {}),
        ([{"terminal": 3}, {}], {}),
        ([{}, {"terminal": True, "direction": -1}], {"t_eval": np.arange(0, 20, 0.25)}),
        ([{"terminal": True}, {}], {"t_span": (0, -20), "y0": [0.5, 0]}),
    ],
)
def test_events_are_scipys(method, settings, options):
    functions = [lambda t, y, _, a: y[0], lambda t, y, _, a: y[1] - a / 3]
    for function, setting in zip(functions, settings, strict=True):
        vars(function).update(setting)
    common = {"t_span": (0, 20), "y0": [2, 0], "args": (VAN_DER_POL, 1.5), "rtol": 1e-6}
    options = common | {"method": method} | options
    ours, theirs = (
        solve(settings, **options),
        integrate.solve_ivp(van_der_pol, events=functions, **options),
    )
    assert (ours.status, ours.nfev) == (theirs.status, theirs.nfev)
    assert len(ours.t_events[0]) > 0
    pairs = zip(
        [ours.t, ours.y, *ours.t_events, *ours.y_events],
        [theirs.t, theirs.y, *theirs.t_events, *theirs.y_events],
        strict=True,
    )
    for mine, expected in pairs:
        np.testing.assert_allclose(mine, expected.reshape(mine.shape), atol=1e-5, equal_nan=False)


def test_a_terminal_event_ends_an_endless_span():
    sol = solve(
        [{"terminal": True}, {}],
        t_span=(0, np.inf),
        y0=gk.asarray([10.0, 0]),
        args=(FALL, 9.8),
        global_error=True,
    )
    assert (sol.status, sol.success) == (1, True)
    assert sol.t[-1] == sol.t_events[0][0] == pytest.approx(np.sqrt(20 / 9.8), rel=1e-14)
    assert (sol.y_events[0].shape, sol.y_events[1].shape) == ((1, 2), (0,))
    assert gk.max_error(sol.global_error) < 1e-12


def test_more_events_than_one_launch_holds():
    sol = solve([{}, {}], t_span=(0, 1000), y0=[1, 0], args=(VAN_DER_POL, 0), t_eval=[], rtol=1e-6)
    np.testing.assert_allclose(sol.t_events[0], np.arange(np.pi / 2, 1000, np.pi), atol=1e-3)
    assert abs(sol.y_events[1][:, 1]).max() < 1e-12


def test_mistakes_in_events():
    def attempt(events):
        gk.ode.solve_ivp(PAIR, (0, 1), [1, 1], events=events, args=(FALL, 1))

    with pytest.raises(TypeError, match=r"gk\.ode\.Event"):
        attempt(POSITION)
    with pytest.raises(gk.CompileError, match=r"<event 1>\(2\).*oops"):
        attempt([gk.ode.Event(POSITION), gk.ode.Event("\n" + POSITION.replace("y[0]", "oops"))])
    with pytest.raises(TypeError, match="real number that passes through 0"):
        attempt(gk.ode.Event(POSITION.replace("double event", "bool event")))
    with pytest.raises(ValueError, match="terminal"):
        gk.ode.Event(POSITION, terminal=-1)


# y is t, and its steps grow tenfold. `shape` chooses the event function.
SHAPES = """__device__ double event(double t, gk::State y, int shape) {
    double x = y[0];
    switch (shape) {
    case 0: return (x - 4) * (x - 6);
    case 1: return (x - 5) * (x - 5.001) * (x - 5.002);
    case 2: return sin(200 * x + 1);
    case 3: return fabs(x - 7) - 1e-4;
    case 4: return x > 4 && x < 4.5 ? 1 : -1;
    case 5: return (x - 5) * (x - 5) + 1e-9;
    case 6: return t - 0.5;
    case 7: return fmin(t - 2, 0.0) + fmax(t - 3, 0.0);
    case 8: return x * x;
    case 10: return log(x - 3) + 3;
    default: return (t + 0.1) - 0.1 - t;
    }
}"""


def follow(shape, *, end=10, event=None, **options):
    events = gk.ode.Event(SHAPES, **event or {})
    source = component("1", ", int shape")
    return gk.ode.solve_ivp(source, (0, end), [0.0], events=events, args=(shape,), **options)


@pytest.mark.parametrize("first_step", [None, 10])
@pytest.mark.parametrize(
    ("shape", "roots"),
    [
        (0, [4, 6]),
        (1, [5, 5.001, 5.002]),
        (2, (np.pi * np.arange(1, 637) - 1) / 200),
        (3, [6.9999, 7.0001]),
        (4, [4, 4.5]),
        (5, []),
        (10, [3 + np.exp(-3)]),
    ],
)
def test_every_root_within_a_step_is_found(shape, roots, first_step):
    sol = follow(shape, first_step=first_step)
    assert len(sol.steps) < 10
    np.testing.assert_allclose(sol.t_events[0], roots, rtol=1e-12, equal_nan=False)
    np.testing.assert_allclose(
        sol.y_events[0].reshape(-1, len(sol.y))[:, 0], roots, rtol=1e-12, equal_nan=False
    )


def test_direction_and_terminal_count_the_roots_within_a_step():
    sol = follow(2, first_step=10, event={"direction": 1, "terminal": 3})
    np.testing.assert_allclose(sol.t_events[0], (np.pi * np.array([2, 4, 6]) - 1) / 200)
    assert (sol.status, sol.t[-1], sol.y[0, -1]) == (1, sol.t_events[0][-1], sol.y_events[0][-1, 0])


def test_a_root_counts_once():
    assert follow(6, end=1, first_step=0.25, max_step=0.25).t_events[0].tolist() == [0.5]
    assert follow(6, end=0.5).t_events[0].tolist() == [0.5]
    (on_a_plateau,) = follow(7, max_step=0.1).t_events[0]
    assert 2 <= on_a_plateau <= 2.1


def test_a_root_at_the_start_counts_in_its_direction_as_in_scipy():
    assert follow(8, event={"direction": 1}).t_events[0].tolist() == [0]
    assert follow(8, event={"direction": -1, "terminal": True}).status == 0


def test_a_function_that_is_only_rounding_does_not_stall_the_solve():
    sol = follow(9, max_step=1)
    assert (sol.status, len(sol.t_events[0]) < 2000) == (0, True)


def test_a_pause_within_a_step_changes_nothing(monkeypatch):
    expected = follow(2, end=1)
    monkeypatch.setattr(_recording, "MAX_ENTRIES", 3)
    sol = follow(2, end=1)
    assert (sol.nfev, sol.t_events[0].tolist()) == (expected.nfev, expected.t_events[0].tolist())


def test_outputs_end_at_the_first_of_two_terminal_events_in_a_step():
    events = [watching("y[0] - 6", terminal=True), watching("y[0] - 4.5", terminal=True)]
    for fun in (component("1"), lambda t, y: [1]):
        options = {"t_eval": np.arange(11), "first_step": 10, "events": events}
        sol = gk.ode.solve_ivp(fun, (0, 10), [0.0], trace=False, **options)
        assert [len(times) for times in sol.t_events] == [0, 1]
        np.testing.assert_allclose(sol.y, [np.arange(5)], atol=1e-14, equal_nan=False)


def test_the_interpolant_is_not_extrapolated():
    options = {"events": watching("y[0] - 0.5", terminal=True), "dense_output": True}
    sol = gk.ode.solve_ivp(component("cos(t)"), (0, 20), [0.0], **options)
    assert sol.sol(sol.t[-1] * (1 + 1e-15))[0] == pytest.approx(0.5)
    for time in (10, sol.t[-1] + 1e-3, -1e-3, np.nan, [0.1, 1]):
        with pytest.raises(ValueError, match=r"known from t = 0\.0 to 0\.52"):
            sol.sol(time)
    with pytest.raises(TypeError, match="mask"):
        sol.sol(np.ma.array([0.1, 0.2], mask=[0, 1]))
