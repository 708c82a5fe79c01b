"""An ensemble's events, spans, grids, errors and plots are those of its members' own solves."""

import concurrent.futures
import multiprocessing
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from support import sanitized, sweep

import gpukern as gk
from gpukern.ode import Each, Event, _engine, solve_ensemble, solve_ivp

pytestmark = pytest.mark.usefixtures("device")

SPRING = """__device__ void rhs(double t, const double *y, double *dy, double w) {
    dy[0] = y[1], dy[1] = -w * w * y[0];
}"""
POSITION = "__device__ double event(double t, gk::State y) { return y[0]; }"
# Each is a compile or more.
SWEPT = pytest.mark.skipif(not sweep([], [True]), reason="GPUKERN_TEST_EXHAUSTIVE=1 runs it")
W = np.array([0.1, 1, 2.5, 9])
TIGHT = {"rtol": 1e-8, "atol": 1e-10}
ARRAYS = (
    "t",
    "y",
    "status",
    "nfev",
    "event_counts",
    "t_events",
    "y_events",
    "global_error",
    "observed",
)


def spring(t, y, w):
    return [y[1], -w * w * y[0]]


def position(t, y, w):
    return y[0]


def speed(t, y, w):
    return y[1] + 0.5


def kick(t, y, w):
    return [y[0], y[1] / 2]


def assert_same_bits(ours, expected):
    for name in ARRAYS:
        mine, theirs = getattr(ours, name), getattr(expected, name)
        assert type(mine) is type(theirs)
        assert_array_equal(np.array(mine), np.array(theirs), strict=True)


@pytest.fixture
def solve(device, monkeypatch):
    """Also checks that an executor, pauses and a pickle change nothing."""

    def solve(*arguments, **options):
        with sanitized():
            ensemble = solve_ensemble(*arguments, **options)
        assert_same_bits(pickle.loads(pickle.dumps(ensemble)), ensemble)
        pool = concurrent.futures.ThreadPoolExecutor(1, initializer=device.__enter__)
        with pool, monkeypatch.context() as patch:
            patch.setattr(_engine, "LAUNCH_NANOSECONDS", 0)
            assert_same_bits(
                solve_ensemble(*arguments, **options, executor=pool, batch_size=3), ensemble
            )
        return ensemble

    return solve


def test_events_are_counted_and_the_first_are_kept(solve):
    ensemble = solve(
        SPRING, (0, 4), [1, 0], args=(Each(W),), events=Event(POSITION), max_events=5, **TIGHT
    )
    assert ensemble.event_counts.tolist() == [[0], [1], [3], [11]]
    roots = (np.arange(5) + 0.5) * np.pi / W[:, None]
    roots[roots > 4] = np.nan
    assert_allclose(ensemble.t_events[0], roots, rtol=1e-7)
    assert_allclose(
        ensemble.y_events[0][..., 1], -W[:, None] * np.sin(W[:, None] * roots), rtol=1e-6
    )
    assert "0 to 11 times a member" in ensemble._repr_html_()


@pytest.mark.parametrize("room", [0, 16])
def test_terminal_events_on_the_device(solve, room):
    options = {"args": (Each(W),), "events": Event(POSITION, 2), "max_events": room}
    ensemble = solve(SPRING, (0, 4), gk.asarray([1.0, 0]), **options, **TIGHT)
    assert (ensemble.status.get().tolist(), ensemble.success) == ([0, 0, 1, 1], True)
    assert ensemble.event_counts.get().tolist() == [[0], [1], [2], [2]]
    assert ensemble.y_events[0].shape == (4, room, 2)
    assert np.isfinite(ensemble.t_events[0].get()).sum() == min(room, 5)
    assert np.isnan(ensemble.y.get()[2:]).all()
    assert "terminal event occurred at t = 1.88495" in ensemble.explain(2)


METHODS = ["RK23", "RK45", "Tsit5", "DOP853", "Rodas5P", "Radau", "BDF", "auto"]


@SWEPT
@pytest.mark.parametrize(("method", "trace"), [("RK45", False), *[(x, True) for x in METHODS]])
def test_actions_equal_those_of_single_solves(solve, method, trace):
    events = [Event(position, 4, action=kick), Event(speed, direction=1)]
    options = {"method": method, "t_eval": [0, 1, 3], "events": events, "trace": trace}
    ensemble = solve(spring, (0, 3), [1, 0], args=(Each(W),), **options)
    assert ensemble.event_counts[:, 0].tolist() == [0, 1, 2, 4]
    for member, w in enumerate(W):
        alone = solve_ivp(spring, (0, 3), [1, 0], args=(w,), **options)
        assert (ensemble.status[member], ensemble.nfev[member]) == (alone.status, alone.nfev)
        assert_allclose(ensemble.y[member, :, : alone.t.size], alone.y, atol=1e-9, equal_nan=False)
        for event, times in enumerate(alone.t_events):
            assert ensemble.event_counts[member, event] == len(times)
            assert_allclose(ensemble.t_events[event][member, : len(times)], times, equal_nan=False)


@SWEPT
@pytest.mark.parametrize("size", [40])
def test_a_block_for_each_member(solve, size):
    spike = Event(lambda t, v, drive: v.mean() - 1, action=lambda t, v, drive: v - v.mean())
    events = [spike, Event("__device__ double event(double t, gk::State y) { return t - 0.5; }")]
    drives = np.array([0.5, 1.5, 2.5, 3.5])
    ensemble = solve(
        lambda t, v, x: x + 0 * v, (0, 1), np.zeros(size), args=(Each(drives),), events=events
    )
    assert ensemble.event_counts.tolist() == [[0, 1], [1, 1], [2, 1], [3, 1]]
    assert_allclose(ensemble.t_events[0][3, :3], np.arange(1, 4) / 3.5)
    assert_allclose(ensemble.y, 0.5)


@SWEPT
def test_an_event_that_is_called_makes_members_take_turns():
    calls = []

    def watch(t, y, w):
        calls.append(t)
        return y[0]

    with pytest.warns(gk.PerformanceWarning, match="one after another"):
        ensemble = solve_ensemble(SPRING, (0, 4), [1, 0], args=(Each(W),), events=watch)
    assert (ensemble.event_counts.tolist(), ensemble.form) == ([[0], [1], [3], [11]], "cuda")


@pytest.mark.parametrize(("fun", "trace"), [(SPRING, None), (spring, False)])
def test_each_member_has_its_span_and_global_error(solve, fun, trace):
    starts, ends = np.array([0, 1, 2, 0.5]), np.array([3, 1, 2.5, 1])
    options = {"args": (Each(W),), "trace": trace, "global_error": True}
    ensemble = solve(fun, (Each(starts), Each(ends)), [1, 0], **options, rtol=1e-4)
    assert_array_equal(ensemble.t, ends[:, None])
    error = ensemble.y[:, 0, 0] - np.cos(W * (ends - starts))
    assert 1e-6 < abs(error).max() < 1e-3
    assert_allclose(ensemble.global_error[:, 0, 0], error, rtol=0.25, atol=1e-8)


@SWEPT
@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("sign", [1, -1])
def test_times_outside_a_members_span_are_nan(solve, sign, trace):
    starts, ends, times = sign * np.array([[0, 1, 1.2, 0.5], [3, 1, 1.8, 2], [0, 1, 2, 3]])
    options = {"t_eval": times, "breakpoints": sign * np.array([0.7, 2.5]), "global_error": True}
    options |= {"events": Event(position, 3), "trace": trace}
    ensemble = solve(spring, (Each(starts), Each(ends)), [1, 0], args=(Each(W),), **options)
    has_time = np.array([[1, 1, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]], bool)
    assert_array_equal(np.isfinite(ensemble.y[:, 0]), has_time)
    assert_array_equal(np.isfinite(ensemble.global_error[:, 0]), has_time)
    expected = np.cos(W[:, None] * (times - starts[:, None]))
    error = ensemble.y[:, 0] - expected
    assert_allclose(ensemble.global_error[:, 0][has_time], error[has_time], rtol=0.4, atol=1e-5)
    assert abs(error[has_time]).max() < 3e-3


@SWEPT
@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("fun", [SPRING, spring])
@pytest.mark.parametrize("times", [None, [1, 2, 3]])
def test_observables_in_each_members_span(solve, fun, trace, times):
    starts, ends = np.array([0, 2, 1.2, 1.5]), np.array([3, 2, 1.8, 2.5])
    options = {"t_eval": times, "observe": position, "global_error": True, "trace": trace}
    ensemble = solve(fun, (Each(starts), Each(ends)), [1, 0], args=(Each(W),), **options, **TIGHT)
    t = np.broadcast_to(ensemble.t, ensemble.observed[:, 0].shape)
    is_inside = (t >= starts[:, None]) & (t <= ends[:, None])
    expected = np.where(is_inside, np.cos(W[:, None] * (t - starts[:, None])), np.nan)
    assert_allclose(ensemble.observed[:, 0], expected, atol=1e-6)
    last = np.array([3, 2, np.nan, 2]) if times else ends
    assert_allclose(ensemble.y[:, 0, 0], np.cos(W * (last - starts)), atol=1e-6)
    assert_allclose(ensemble.global_error, 0 * ensemble.y, atol=1e-6)


@pytest.mark.parametrize("fun", sweep([SPRING], [spring]))
def test_a_grid_keeps_its_shape(solve, fun):
    w = np.linspace(1, 2, 6).reshape(3, 2).T
    ensemble = solve(fun, (0, 2), [1, 0], args=(Each(w),), events=Event(POSITION), **TIGHT)
    assert ensemble.status.shape == ensemble.nfev.shape == (2, 3)
    assert_allclose(ensemble.y[..., 0, 0], np.cos(2 * w), atol=1e-6, strict=True)
    assert_allclose(ensemble.t_events[0][..., 0], np.pi / 2 / w, rtol=1e-6, strict=True)
    assert "reached the end" in ensemble.explain((1, 2))
    assert "of 6 members" in ensemble._repr_html_()
    (image,) = ensemble.plot(ax=Figure().subplots()).collections
    assert_array_equal(image.get_array(), ensemble.y[..., 0, 0])


@SWEPT
def test_a_python_function_gets_rows_if_it_can_use_them():
    def decay(t, y, k):
        return -k * y

    rates = np.arange(6.0).reshape(2, 3) / 6
    for y0, shape in [([1], (2, 3, 1)), (np.ones((2, 3, 1)), (2, 3, 1)), ([1, 1, 1], (2, 3))]:
        ensemble = solve_ensemble(decay, (0, 1), y0, args=(Each(rates),))
        assert_allclose(ensemble.y[..., 0], np.exp(-rates).reshape(shape), rtol=1e-3, strict=True)


def test_plots():
    ensemble = solve_ensemble(SPRING, (0, 1), [1, 0], args=(Each(W),))
    lines = ensemble.plot(ax=Figure().subplots()).lines
    assert_array_equal([line.get_ydata() for line in lines], ensemble.y[:, :, 0].T)
    ensemble.t, ensemble.y = np.arange(3.0), gk.asarray(np.arange(24.0).reshape(4, 2, 3))
    ax = ensemble.plot(1, members=[0, -1], ax=Figure().subplots())
    assert_array_equal([line.get_ydata() for line in ax.lines], [[3, 4, 5], [21, 22, 23]])
    ax.figure.draw_without_rendering()
    with pytest.raises(IndexError, match="no member 4"):
        ensemble.plot(members=4)


@pytest.mark.parametrize(("fun", "trace"), sweep([(SPRING, None)], [(spring, False)]))
def test_no_members(solve, fun, trace):
    ensemble = solve(fun, (0, 1), [1, 0], args=(Each([]),), events=Event(POSITION), trace=trace)
    assert (ensemble.event_counts.shape, ensemble.y_events[0].shape) == ((0, 1), (0, 16, 2))


@pytest.mark.parametrize(
    ("span", "options", "message"),
    [
        ((0, Each([1, 2])), {}, "disagree on the members"),
        ((0, Each([1, 2, -1, 1])), {}, "the same way in time"),
        ((0, Each([1, 2, np.nan, 1])), {}, "end time is NaN"),
        ((0, Each([1, 2, 1, 1])), {"t_eval": [3]}, "leaves the span"),
        ((0, 1), {"max_events": -1}, "max_events must be"),
        ((0, 1), {"global_error": True, "events": Event(position, action=kick)}, "across actions"),
    ],
)
def test_mistakes(span, options, message):
    with pytest.raises(ValueError, match=message):
        solve_ensemble(SPRING, span, [1, 0], args=(Each(W),), **options)


@SWEPT
@pytest.mark.parametrize("method", ["RK45", "DOP853", "Rodas5P", "BDF"])
def test_global_errors_equal_those_of_single_solves(solve, method):
    def forced(t, y, w):
        return [y[1], (t > 1 / w) - w * w * y[0]]

    options = {"method": method, "t_eval": [0, 1, 3], "global_error": True}
    ensemble = solve(forced, (0, 3), [1, 0], args=(Each(W),), **options)
    for errors, w in zip(ensemble.global_error, W, strict=True):
        alone = solve_ivp(forced, (0, 3), [1, 0], args=(w,), **options)
        assert_allclose(errors, alone.global_error, rtol=1e-4, atol=1e-10, equal_nan=False)


@SWEPT
def test_members_change_methods_between_their_actions(solve):
    def relaxation(t, y, rate):
        return [1, rate * np.exp(-((y[0] - 1) ** 2) * 20) * (y[0] - y[1])]

    rates, ends = np.array([1e1, 1e7, 1e5, 1e8]), np.array([0.5, 7, 5, 2.5])
    restart = Event(lambda t, y, rate: y[0] - 3, action=lambda t, y, rate: 0 * y)
    options = {"method": "auto", "events": restart, "rtol": 1e-6}
    ensemble = solve(relaxation, (0, Each(ends)), [0, 0], args=(Each(rates),), **options)
    assert ensemble.event_counts[:, 0].tolist() == [0, 2, 1, 0]
    assert ensemble.nlu[1] > 0
    for y, rate, end in zip(ensemble.y, rates, ends, strict=True):
        for trace in (True, False):
            alone = solve_ivp(relaxation, (0, end), [0, 0], args=(rate,), trace=trace, **options)
            assert_allclose(y[:, 0], alone.y[:, -1], rtol=1e-4, equal_nan=False)


@SWEPT
def test_a_worker_needs_none_of_the_traced_functions(device):
    events = Event(lambda t, y, w: y[0], action=lambda t, y, w: [y[0], y[1] / 2])
    problem = {"fun": SPRING, "t_span": (0, 3), "y0": [1, 0], "args": (Each(W),), "events": events}
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context, gk.set_device, (str(device),)) as pool:
        assert_same_bits(solve_ensemble(**problem, executor=pool), solve_ensemble(**problem))
