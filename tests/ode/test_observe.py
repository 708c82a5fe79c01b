"""`observe` gives what the same function makes of the states of the same solve without it."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ode.problems import CHAIN, beyond_registers, chain_start
from scipy import sparse
from support import sanitized, sweep

import gpukern as gk
from gpukern import _trace
from gpukern._trace import _graph
from gpukern.ode import (
    Each,
    Event,
    _batch,
    _build,
    _engine,
    _recording,
    _system,
    solve_ensemble,
    solve_ivp,
)
from gpukern.ode._methods import first_method

TIMES = np.linspace(0, 2, 9)
METHODS = sweep(["RK45"], ["RK23", "Tsit5", "DOP853", "RKC2", "Rodas5P", "Radau", "BDF", "auto"])
OPAQUE_CHAIN = CHAIN.replace("y.wrap(i + 1)", "y[(i + 1) % y.size()]")


def decay(t, y, rate):
    return -rate * y * np.array([1, 2])


def mixed(t, y, rate):
    return [y[0] + 1j * t, rate * y @ y, 1]


def of_states(function, solution, *args):
    columns = zip(solution.t, np.asarray(solution.y).T, strict=True)
    return np.array([np.atleast_1d(function(t, y, *args)) for t, y in columns]).T


def assert_close(actual, expected, tolerance=1e-12):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


def compare(fun, span, y0, observe, reference=None, tolerance=1e-12, **options):
    """Gives the solutions with `observe` and without."""
    ours = solve_ivp(fun, span, y0, observe=observe, **options)
    plain = solve_ivp(fun, span, y0, **options)
    assert (ours.status, ours.nfev, plain.observed) == (plain.status, plain.nfev, None)
    assert_close(ours.t, plain.t, tolerance)
    expected = of_states(reference or observe, plain, *options.get("args", ()))
    assert_close(ours.observed, expected, tolerance)
    assert_close(ours.y, plain.y[:, -1:], tolerance)
    return ours, plain


@pytest.mark.parametrize("method", METHODS)
def test_values_at_given_times_at_each_step_and_in_an_empty_span(device, method):
    options = {"method": method, "args": (1.5,), "rtol": 1e-5, "atol": 1e-8, "trace": True}
    with sanitized():
        ours = solve_ivp(decay, (0, 2), [1.0, 2], t_eval=TIMES, observe=mixed, **options)
    first, second = np.exp(-1.5 * TIMES), 2 * np.exp(-3 * TIMES)
    expected = [first + 1j * TIMES, 1.5 * (first**2 + second**2), np.ones(9)]
    assert_close(ours.observed, np.array(expected), 2e-3)
    assert_close(ours.y, np.array([first[-1:], second[-1:]]), 1e-3)
    for span, times in [
        ((0, 2), [0, 0.1, 0.7]),
        ((0, -1), [-0.5, -1]),
        *sweep([], [((0, 2), None), ((1, 1), None), ((1, 1), [1])]),
    ]:
        compare(decay, span, [1.0, 2], mixed, tolerance=1e-8, t_eval=times, **options)
    nothing = solve_ivp(decay, (0, 2), [1.0, 2], t_eval=[], observe=mixed, **options)
    assert (nothing.observed.shape, nothing.y.shape) == ((3, 0), (2, 0))


@pytest.mark.parametrize("times", sweep([None], [TIMES]))
def test_a_terminal_event_dense_output_and_the_global_error(device, times):
    half = gk.ode.Event(lambda t, y, rate: y[0] - 0.4, terminal=True)
    options = {"events": half, "dense_output": True, "global_error": True, "args": (1.0,)}
    ours, plain = compare(decay, (0, 2), [1.0, 2], mixed, t_eval=times, **options)
    assert ours.status == 1
    assert_close(ours.y_events[0], plain.y_events[0])
    assert_close(ours.sol(0.3), plain.sol(0.3))
    assert_close(ours.global_error, plain.global_error[:, -1:])


@pytest.mark.parametrize("times", sweep([TIMES], [None]))
def test_a_failure_keeps_what_it_reached(device, times):
    options = {"args": (1.0,), "t_eval": times, "step_limit": 3, "max_step": 0.2}
    ours, _ = compare(decay, (0, 2), [1.0, 2], mixed, **options)
    assert (ours.status, 0 < ours.t[-1] < 1) == (-1, True)


def robertson(t, y):
    first, second, third = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return [second - first, first - second - third, third]


SETTINGS = {
    "switching": (robertson, (0, 100), [1.0, 0, 0], {"method": "auto", "atol": 1e-9}),
    "constraints": (
        lambda t, y: [-y[0], y[0] + y[1] - 1],
        (0, 2),
        [1.0, 5],
        {"method": "Radau", "mass": np.diag([1.0, 0])},
    ),
    "pulse": (
        lambda t, y: [np.exp(-25 * (t - 50) ** 2), 0],
        (0, 100),
        [0.0, 1],
        {"t_eval": np.linspace(0, 100, 501)},
    ),
    "launches": (lambda t, y: [y[1], -y[0]], (0, 100), [0.0, 1], {"max_step": 0.07}),
    "two kernels": (CHAIN, (0, 0.3), chain_start(1501), {"args": (1.0,)}),
}


@pytest.mark.parametrize("name", sweep([], SETTINGS))
def test_other_kinds_of_solve(device, monkeypatch, name):
    monkeypatch.setattr(_build, "_gains_by_starting_apart", lambda device: True)
    *problem, options = SETTINGS[name]
    with sanitized():
        compare(*problem, lambda t, y, *_: (y.sum(), t * y[1]), tolerance=1e-7, **options)


def test_a_solution_is_on_the_device_of_y0_and_pickles_and_plots(device):
    figure = pytest.importorskip("matplotlib.figure")
    y0 = gk.asarray([1.0, 2])
    ours = solve_ivp(decay, (0, 2), y0, t_eval=TIMES, args=(1.0,), observe=mixed)
    assert isinstance(ours.observed, gk.DeviceArray)
    assert_close(pickle.loads(pickle.dumps(ours)).observed.get(), ours.observed.get())
    ours = solve_ivp(decay, (0, 2), y0.get(), t_eval=TIMES, args=(1.0,), observe=mixed)
    line = ours.plot(1, ax=figure.Figure().subplots()).lines[0]
    assert line.get_label() == "Re observed[1]"
    assert_close(line.get_ydata(), ours.observed[1].real)


def expectations(size):
    """With a dot product, long sparse rows, and enough separate sums to be stacked."""
    random = np.random.default_rng(0)
    rows = sparse.random_array((3, size), density=0.4, rng=random, format="csr")
    weights = random.normal(size=(5, size))

    def observe(t, y, g):
        sums = [np.sum(w * y**k) for k, w in enumerate(weights, 1)]
        return np.hstack([np.vdot(y, y), rows @ y, *sums, g * t * abs(y).max(), y[-1]]) / size

    return observe


def crossing(t, y, g):
    return np.mean(y.imag**2) - np.mean(y.real**2) + 0.2 * t - 0.05


@pytest.mark.parametrize(
    ("strategy", "size", "source", "method"),
    sweep(
        [("BLOCK RESIDENT", 120, CHAIN, "RK23")],
        [
            ("GRID SLICED", 901, CHAIN, "DOP853"),
            ("GRID RESIDENT", 1025, OPAQUE_CHAIN, "RK23"),
            ("GRID STREAMING", None, OPAQUE_CHAIN, "RK23"),
            ("GRID TILED", None, CHAIN, "RK23"),
            (None, 200, CHAIN, "BDF"),
            (None, 100, CHAIN, "Radau"),
            (None, 100, CHAIN, "Rodas5P"),
        ],
    ),
    ids=lambda value: str(value)[:16].strip(),
)
@pytest.mark.slow
def test_a_team_sums_over_the_state(device, monkeypatch, strategy, size, source, method):
    solvers, start = [], _engine.Engine.__init__

    def spy(engine, solver, *others, **options):
        solvers.append(solver)
        start(engine, solver, *others, **options)

    monkeypatch.setattr(_engine.Engine, "__init__", spy)
    y0 = chain_start(size or beyond_registers(device))
    observe, times = expectations(y0.size), np.linspace(0, 0.3, 12)
    options = {"method": method, "args": (1.0,), "t_eval": times, "trace": True}
    plain = solve_ivp(source, (0, 0.3), y0, **options)
    level = np.mean(plain.y[:, 5].imag * y0.real)
    event = gk.ode.Event(lambda t, y, g: np.mean(y.imag * y0.real) - level)
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    with sanitized():
        ours = solve_ivp(source, (0, 0.3), y0, observe=observe, events=event, **options)
    chosen = solvers[-1].strategy
    assert strategy in (None, f"{chosen.team.name} {chosen.store.name}")
    assert solvers[-1].system.events[0].gauge
    assert_close(ours.observed, of_states(observe, plain, 1.0), 1e-9)
    assert_close(ours.y, plain.y[:, -1:], 1e-9)
    assert_close(ours.t_events[0], times[5:6], 1e-9)


@pytest.mark.parametrize("size", sweep([], [50, 1700, 9000]))
def test_an_event_that_the_team_sums_may_have_an_action(device, size):
    refill = gk.ode.Event(lambda t, y: y.mean() - 0.5, action=lambda t, y: 2 * y)
    y0, options = np.linspace(0.5, 1.5, size), {"rtol": 1e-7, "atol": 1e-9, "trace": True}
    with sanitized():
        ours = solve_ivp(
            lambda t, y: -y, (0, 2), y0, events=refill, observe=lambda t, y: y.mean(), **options
        )
    assert_close(ours.t_events[0], np.log([2, 4]), 1e-6)
    refills = np.searchsorted(ours.t_events[0], ours.t)
    assert_close(ours.observed[0], np.exp(-ours.t) * 2.0**refills, 1e-6)


DECAY = "__device__ %(T)s rhs(int i, double t, gk::State y, double rate) { return -rate * y[i]; }"
WRITTEN = {
    "sums": (
        """__device__ void observe(int i, double t, gk::State y, double (&terms)[6], double rate) {
            terms[0] = y[i] * y[i], terms[1] = rate * t, terms[5] = i * y.wrap(i + 1);
        }""",
        lambda t, y, rate: [y @ y, 40 * rate * t, 0, 0, 0, np.arange(40) @ np.roll(y, -1)],
    ),
    "values": (
        """__device__ void observe(double t, const double *y, gk::complex<double> (&values)[2]) {
            values[0] = y[3], values[1] = {t, y[0]};
        }""",
        lambda t, y, rate: [y[3], t + 1j * y[0]],
    ),
    "sum": (
        "__device__ double observe(int i, double t, gk::State y) { return y[i]; }",
        lambda t, y, rate: y.sum(),
    ),
    "value": (
        "__device__ double observe(double t, gk::State y, double rate) { return rate * y[1]; }",
        lambda t, y, rate: rate * y[1],
    ),
}
TOTAL = "__device__ double event(int i, double t, gk::State y) { return y[i] - 0.75; }"


@pytest.mark.parametrize("form", sweep(["sums"], ["values", "sum", "value"]))
def test_cuda_c(device, form):
    (source, reference), y0 = WRITTEN[form], np.linspace(1, 2, 40)
    options = {"args": (2.0,), "t_eval": TIMES, "rtol": 1e-9, "atol": 1e-9}
    with sanitized():
        ours = solve_ivp(DECAY, (0, 2), y0, observe=source, events=gk.ode.Event(TOTAL), **options)
    expected = np.array([np.atleast_1d(reference(t, y0 * np.exp(-2 * t), 2.0)) for t in TIMES]).T
    assert_close(ours.observed, expected, 1e-6)
    assert_close(ours.t_events[0], np.log([2]) / 2, 1e-7)


def spectrum(t, y, rate):
    """It keeps arrays, which a team of one thread must fill by itself."""
    return np.append(abs(np.fft.fft(np.tile(y, 8) * np.arange(16)))[:2], np.cumsum(y)[-1] * rate)


@pytest.mark.parametrize("observe", sweep([spectrum], [mixed]))
@pytest.mark.parametrize("method", METHODS)
def test_an_ensemble_on_an_executor_too(device, method, observe):
    rates = np.array([0.5, np.nan, 2, 1, 3])
    options = {"method": method, "args": (Each(rates),), "observe": observe, "trace": True}
    options |= {"t_eval": TIMES, "rtol": 1e-5, "atol": 1e-8}
    with sanitized():
        ours = solve_ensemble(decay, (0, 2), [1.0, 2], **options)
    assert (ours.observed.shape, ours.y.shape) == ((5, 3, 9), (5, 2, 1))
    assert np.isnan(ours.observed[1]).all()
    assert np.isnan(ours.y[1]).all()
    for member in (0, 2, 3, 4):
        states = [1, 2] * np.exp(-rates[member] * np.outer(TIMES, [1, 2]))
        expected = [observe(t, y, rates[member]) for t, y in zip(TIMES, states, strict=True)]
        assert_close(ours.observed[member], np.transpose(expected), 5e-3)
        assert_close(ours.y[member, :, 0], states[-1], 1e-3)
    with ThreadPoolExecutor(1, initializer=device.__enter__) as pool:
        spread = solve_ensemble(decay, (0, 2), [1.0, 2], executor=pool, batch_size=2, **options)
    for other in (spread, pickle.loads(pickle.dumps(ours))):
        np.testing.assert_array_equal(other.observed, ours.observed, strict=True)
        np.testing.assert_array_equal(other.y, ours.y, strict=True)


@pytest.mark.parametrize("method", sweep([], ["BDF"]))
def test_sums_and_actions_beside_an_iterative_linear_solver(device, method):
    def field(t, y):
        return 100 * (y.mean() - y) - y

    refill = Event(lambda t, y: y.mean() - 0.5, action=lambda t, y: 2 * y)
    options = {"observe": lambda t, y: y.mean(), "events": refill, "rtol": 1e-5}
    sol = solve_ivp(field, (0, 1), np.linspace(0, 2, 1100), method, [0.5, 1], **options)
    assert_close(sol.observed, np.exp([[-0.5, -1]]) * [1, 2], 1e-3)


def test_memory_does_not_grow_with_the_state_times_the_outputs(device, monkeypatch):
    from gpukern.ode import _memory

    shapes, allocate = [], _memory.empty
    monkeypatch.setattr(_memory, "empty", lambda *x: shapes.append(x[0]) or allocate(*x))
    times = np.linspace(0, 2, 500)
    solve_ivp(decay, (0, 2), [1.0, 2], t_eval=times, args=(1.0,), observe=mixed)
    assert shapes == [(1, 500, 3)]


def test_a_trace_serves_the_next_solve_until_what_it_read_changes(device, monkeypatch):
    weights, calls, trace = np.array([1.0, 2]), [], _trace.trace
    monkeypatch.setattr(_trace, "trace", lambda *given: calls.append(given[0]) or trace(*given))

    def observe(t, y, rate):
        return weights * y

    gc.collect()
    for count in (2, 2, 3):
        weights[0] = count
        y0 = np.ones(2)
        equations = _system.read_equations(decay, (0, 1), y0, [1.0], None, True)
        equations, _, _ = _system.with_observer(equations, observe, (0, 1), y0, True)
        assert_close(equations.args[-2], weights)
        assert len(calls) == count


def test_a_function_with_effects_is_called_at_each_output(device):
    seen = []

    def observe(t, y, rate):
        seen.append(t)
        return mixed(t, y, rate)

    with pytest.warns(gk.PerformanceWarning, match="observe cannot be traced.*is downloaded"):
        ours, _ = compare(decay, (0, 2), [1.0, 2], observe, mixed, t_eval=TIMES, args=(1.0,))
    assert (ours.form, seen) == ("traced", TIMES.tolist())
    with pytest.raises(TypeError, match="observe cannot be traced"):
        solve_ivp(decay, (0, 2), [1.0, 2], args=(1.0,), observe=observe, trace=True)


def halfway(t, y, rate):
    return y[0] - 0.5


@pytest.mark.parametrize("times", [None, TIMES], ids=["steps", "times"])
@pytest.mark.parametrize(
    ("span", "options"),
    [
        ((0, 2), {}),
        ((2, 0), {}),
        ((0, 0), {}),
        ((0, 2), {"step_limit": 2}),
        ((0, 2), {"events": Event(halfway, terminal=True)}),
        *sweep([], [((0, 2), {"method": "Radau", "mass": [1, 0]}), ((0, 2), {"method": "BDF"})]),
    ],
)
def test_a_called_function_sees_the_same_outputs(device, span, options, times):
    if times is not None:
        times = np.linspace(*span, len(times) if span[0] != span[1] else 1)
    compare(decay, span, [1.0, 2], mixed, t_eval=times, args=(1.0,), trace=False, **options)


@pytest.mark.parametrize("trace", sweep([False], [None]))
@pytest.mark.filterwarnings("ignore::gpukern.PerformanceWarning")
def test_a_called_function_with_actions(device, trace):
    def observe(t, y, rate):
        return float(str(y[0]))

    options = {"events": Event(halfway, action=lambda t, y, rate: 2 * y), "args": (1.0,)}
    compare(decay, (0, 2), [1.0, 2], observe, t_eval=TIMES, trace=trace, **options)
    ours = solve_ivp(decay, (0, 2), [1.0, 2], observe=observe, trace=trace, **options)
    assert_close(ours.observed[0, np.isin(ours.t, ours.t_events[0])], np.full(2, 0.5))


@pytest.mark.parametrize("times", [None, np.linspace(0, 2, 500)], ids=["steps", "times"])
def test_a_called_function_needs_no_room_for_all_states(device, monkeypatch, times):
    from gpukern.ode import _memory

    shapes, allocate = [], _memory.empty
    monkeypatch.setattr(_memory, "empty", lambda *x: shapes.append(x[0]) or allocate(*x))
    monkeypatch.setattr(_recording, "MAX_ENTRIES", 3)
    options = {"t_eval": times, "args": (1.0,), "max_step": 0.1, "trace": False}
    sol = solve_ivp(decay, (0, 2), [1.0, 2], observe=lambda t, y, rate: y[0], **options)
    assert_close(sol.observed[0], np.exp(-sol.t), 1e-6)
    assert shapes == [(3, 5, 2)]  # three polynomials


@pytest.mark.parametrize("fitting", sweep([2], [0]))
@pytest.mark.filterwarnings("ignore::gpukern.PerformanceWarning")
def test_members_whose_states_do_not_all_fit_are_observed_in_groups(device, monkeypatch, fitting):
    def solve():
        options = {"t_eval": TIMES, "args": (Each([1, np.nan, 2, 3, 4]),)}
        return solve_ensemble(decay, (0, 2), [1.0, 2], observe=observe, **options)

    def observe(t, y, rate):
        return float(str(rate * y[0]))

    together, counts, start = solve(), [], _engine.Engine.start_with
    monkeypatch.setattr(_batch, "MOST_UNOBSERVED_BYTES", fitting * 16 * len(TIMES))
    monkeypatch.setattr(
        _engine.Engine, "start_with", lambda *x: counts.append(x[0].members) or start(*x)
    )
    apart = solve()
    assert counts == ([2, 2, 1] if fitting else [1] * 5)
    assert apart.status.tolist() == [0, -1, 0, 0, 0]
    assert_close(apart.observed[apart.status == 0], together.observed[together.status == 0])
    assert_close(apart.y[apart.status == 0], together.y[together.status == 0])


@pytest.mark.parametrize("form", sweep([], ["python", "cuda"]))
def test_members_of_a_called_right_hand_side(device, form):
    source, reference = WRITTEN["value"]
    options = {"t_eval": [1, 2], "args": (Each([1.0, np.nan]),), "rtol": 1e-6, "trace": False}
    observe = source if form == "cuda" else reference
    ours = solve_ensemble(decay, (0, 2), [1.0, 2], observe=observe, **options)
    assert_close(ours.observed[0], 2 * np.exp([[-2.0, -4]]), 1e-4)
    assert_close(ours.y[0], np.array([[np.exp(-2)], [2 * np.exp(-4)]]), 1e-4)
    assert np.isnan(ours.observed[1]).all()
    assert np.isnan(ours.y[1]).all()


@pytest.mark.parametrize(
    ("observe", "error", "words"),
    [
        ([mixed], TypeError, "one function, which may return several"),
        (lambda t, y, rate: np.outer(y, y), ValueError, r"1-D array.*\(2, 2\)"),
        (lambda t, y, rate: [y, t], ValueError, "np.hstack"),
        (lambda t, y, rate: None, TypeError, "numbers, not NoneType"),
        (lambda t, y, rate: y[y > 0.5 * y.max()] if t < 1 else y, ValueError, "as many values"),
        ("__device__ void observe(double t, gk::State y, double *v) {}", TypeError, "reference"),
        *sweep(
            [],
            [
                ("__device__ int observe(double t, gk::State y) { return 1; }", TypeError, "int"),
                (
                    "__device__ float observe(float t, gk::State y) { return t; }",
                    TypeError,
                    "round",
                ),
                (WRITTEN["value"][0].replace("y[1]", "y[2]"), IndexError, "component 2"),
                (WRITTEN["value"][0].replace("rate *", "threadIdx.x *"), TypeError, "threadIdx"),
            ],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_mistakes_are_named(device, observe, error, words):
    with pytest.raises(error, match=words):
        solve_ivp(decay, (0, 2), [1.0, 2], t_eval=TIMES, args=(1.0,), observe=observe)


SIDE = 64
_RANDOM = np.random.default_rng(1)
DENSE = _RANDOM.normal(size=(12, SIDE, SIDE))
SPARSE = [sparse.random_array((SIDE, SIDE), density=0.05, rng=_RANDOM, format="csr") for _ in DENSE]
ROWS = sparse.vstack([x.T.reshape(1, -1) for x in SPARSE], format="csr")


@pytest.mark.parametrize(
    ("observe", "barriers"),
    [
        (lambda t, y: np.trace(y.reshape(SIDE, SIDE)), 1),
        (lambda t, y: ROWS @ y, 1),
        (lambda t, y: np.trace(DENSE[0] @ y.reshape(SIDE, SIDE)), 1),
        (lambda t, y: [np.trace(x @ y.reshape(SIDE, SIDE)) for x in SPARSE], 1),
        (lambda t, y: [np.trace(x @ y.reshape(SIDE, SIDE)).real for x in DENSE], 2),
        (lambda t, y: [(ROWS[[k]] @ y)[0] * t for k in range(3)] + [(1j * ROWS @ y).sum()], 1),
        (
            lambda t, y: [
                np.trace(x @ y.reshape(SIDE, SIDE), 1) for x in (SPARSE[0], 1j * SPARSE[1])
            ],
            2,
        ),
        (lambda t, y: np.einsum("kij,ji->k", DENSE, y.reshape(SIDE, SIDE)), 2),
    ],
)
def test_expectation_values_take_few_barriers_and_no_product_of_matrices(observe, barriers):
    y = _RANDOM.normal(size=SIDE**2) * np.exp(1j * np.arange(SIDE**2))
    arguments = [_trace.Variable((), np.dtype(float), True), _trace.Variable(y.shape, y.dtype)]
    root = _trace.as_values(_trace.trace(observe, arguments).roots[0])
    (values,) = _graph.evaluate([root], {0: 2.0, 1: y})
    assert_close(values, np.atleast_1d(observe(2.0, y)))
    teamwork = _trace.observable(_trace.separate([root])[0]).teamwork
    assert teamwork.barriers - 1 <= barriers  # One is for the state.
    assert teamwork.widest >= 32
    assert teamwork.work < 100 * root.size * y.size


@pytest.mark.parametrize("capability", sweep([], [(7, 5), (9, 0)]), ids=str)
def test_it_assembles(device, capability):
    y, span, observe = gk.asarray(chain_start(901)), (0, 1), expectations(901)
    equations = _system.read_equations(CHAIN, span, y, [1.0], None, True, [gk.ode.Event(crossing)])
    equations, _, _ = _system.with_observer(equations, observe, span, y, True)
    system = _system.describe(_system.problem_for(equations.sources, y))
    task = _build.Task(interpolates=True)
    for part in _build.Part.START, _build.Part.STEPS:
        plan = _build.blueprint(system, first_method("RK45", has_mass=False), task, 132, part)
        assert plan.unit.compile(capability, typed=False).cubin[:4] == b"\x7fELF"


@pytest.mark.parametrize("capability", sweep([], [(7, 5), (9, 0)]), ids=str)
@pytest.mark.parametrize("observe", [spectrum, WRITTEN["sums"][0]], ids=["traced", "cuda"])
def test_it_assembles_for_a_team_of_one(device, capability, observe):
    y, span = gk.ones(2), (0, 1)
    equations = _system.read_equations(decay, span, y, [1.0], None, True, observe=observe)
    equations, _, _ = _system.with_observer(equations, observe, span, y, True)
    system = _system.describe(_system.problem_for(equations.sources, y))
    task = _build.Task(interpolates=True, ensemble=True)
    plan = _build.blueprint(system, first_method("RK45", has_mass=False), task, 132)
    assert plan.unit.compile(capability, typed=False).cubin[:4] == b"\x7fELF"
