import numpy as np
import pytest
from ode.problems import FALL, PAIR, VAN_DER_POL, van_der_pol
from scipy import integrate

import gpukern as gk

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
    assert (sol.y_events[0].shape, sol.y_events[1].shape) == ((1, 2), (0, 2))
    assert gk.max_error(sol.global_error) < 1e-12


def test_more_events_than_one_launch_holds():
    sol = solve([{}, {}], t_span=(0, 1000), y0=[1, 0], args=(VAN_DER_POL, 0), t_eval=[], rtol=1e-6)
    np.testing.assert_allclose(sol.t_events[0], np.arange(np.pi / 2, 1000, np.pi), atol=1e-3)
    assert abs(sol.y_events[1][:, 1]).max() < 1e-12


def test_mistakes_in_events():
    def attempt(events):
        gk.ode.solve_ivp(PAIR, (0, 1), [1, 1], events=events, args=(FALL, 1))

    with pytest.raises(TypeError, match=r"gk\.ode\.Event"):
        attempt(lambda t, y: y[0])
    with pytest.raises(gk.CompileError, match=r"<event 1>\(2\).*oops"):
        attempt([gk.ode.Event(POSITION), gk.ode.Event("\n" + POSITION.replace("y[0]", "oops"))])
    with pytest.raises(TypeError, match="real number that passes through 0"):
        attempt(gk.ode.Event(POSITION.replace("double event", "bool event")))
    with pytest.raises(ValueError, match="terminal"):
        gk.ode.Event(POSITION, terminal=-1)
