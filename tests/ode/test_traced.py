"""Right-hand sides in NumPy that are compiled, beside SciPy's solutions of the same functions."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ode.problems import LORENZ, beyond_registers, chain, chain_start, component, watching
from scipy import integrate, sparse

import gpukern as gk
from gpukern import _core
from gpukern.ode import Each, _build, _strategy

pytestmark = pytest.mark.usefixtures("device")


def assert_close(ours, expected, atol=1e-9):
    np.testing.assert_allclose(np.asarray(ours), expected, rtol=0, atol=atol, equal_nan=False)


def assert_as_scipy(fun, y0, end=1, **options):
    ours = gk.ode.solve_ivp(fun, (0, end), y0, norm="rms", **options)
    theirs = integrate.solve_ivp(fun, (0, end), y0, **options)
    assert (ours.form, ours.nfev) == ("traced", theirs.nfev)
    assert_close(ours.y, theirs.y)
    return ours


@pytest.fixture
def chosen(monkeypatch):
    """The team and store of each solver that is built."""
    names, choose = [], _strategy.choose

    def recording(demand):
        strategy = choose(demand)
        names.append(f"{strategy.team.name} {strategy.store.name}".lower())
        return strategy

    monkeypatch.setattr(_strategy, "choose", recording)
    _build.build.cache_clear()
    return names


def lorenz(t, y, rho):
    x, v, z = y
    return [10 * (v - x), x * (rho - z) - v, x * v - 8 / 3 * z]


def kuramoto(t, theta, omega):
    z = np.mean(np.exp(1j * theta))
    return omega + 2 * abs(z) * np.sin(np.angle(z) - theta)


def soliton(t, u):
    k = 2 * np.pi * np.fft.fftfreq(u.size)
    return 1j * (np.fft.ifft(-(k**2) * np.fft.fft(u)) / 2 + abs(u) ** 2 * u)


def test_a_stencil_shows_its_reach_and_its_source(chosen):
    sol = assert_as_scipy(chain, chain_start(1500), 0.2, args=(1.0,))
    assert chosen[0] == "grid sliced"
    assert "y.wrap(i - 1)" in sol.source


def test_changed_numbers_are_seen_and_do_not_recompile(monkeypatch):
    rates, scale = np.array([1.0, 2]), {"all": 1.5}

    def decay(t, y, shift):
        return -scale["all"] * rates * y + shift

    assert_as_scipy(decay, [1.0, 1], args=(0.25,))
    monkeypatch.setattr(_core, "compile", None)
    rates[0], scale["all"] = 3, 0.7
    assert_as_scipy(decay, [1.0, 1], args=(4.0,))


@pytest.mark.parametrize(
    ("size", "strategy"),
    [(64, "block resident"), (3000, "block streaming"), (None, "grid streaming")],
)
def test_a_mean_field(device, chosen, monkeypatch, size, strategy):
    monkeypatch.setattr(_strategy, "WORK_OF_BARRIER", 10**7 if size else 0)
    size = size or beyond_registers(device)
    assert_as_scipy(kuramoto, np.arange(size) % 5.0, 0.2, args=(np.cos(np.arange(size)),))
    assert chosen[0] == strategy


@pytest.mark.parametrize(("work", "strategy"), [(10**7, "block resident"), (0, "grid resident")])
@pytest.mark.slow
def test_transforms_with_outputs_between_steps(chosen, monkeypatch, work, strategy):
    monkeypatch.setattr(_strategy, "WORK_OF_BARRIER", work)
    assert_as_scipy(soliton, chain_start(600), 0.3, t_eval=[0.1, 0.3])
    assert chosen[0] == strategy


def test_a_driven_density_matrix_with_sparse_operators():
    lower = sparse.diags_array(np.sqrt(np.arange(1.0, 6)), offsets=1).tocsr()
    number, times = lower.T @ lower, np.linspace(0, 1, 100)

    def lindblad(t, y):
        rho, h = y.reshape(6, 6), number + np.interp(t, times, times**2) * (lower + lower.T)
        loss = lower @ rho @ lower.T - (number @ rho + rho @ number) / 2
        return (-1j * (h @ rho - rho @ h) + 0.2 * loss).ravel()

    assert_as_scipy(lindblad, np.eye(1, 36, dtype=complex)[0])


def test_a_loop_over_sites_becomes_its_array_form():
    def springs(t, y):
        d = np.zeros(len(y))
        for i in range(len(y)):
            d[i] = math.sin(y[i - 1] - y[i]) + math.sin(y[(i + 1) % len(y)] - y[i])
        return d

    assert len(assert_as_scipy(springs, np.arange(300.0) ** 2).source) < 2000


def test_a_loop_of_steps_does_not_wait():
    reference = integrate.RK45(soliton, 0, chain_start(32), 1, max_step=0.01, first_step=0.01)
    y, _ = gk.ode.step(soliton, 0, gk.asarray(reference.y), 0.01)
    with gk.profile() as profile:
        y, _ = gk.ode.step(soliton, 0.01, y, 0.01)
    assert not {row.kind for row in profile.rows} & {"download", "compile"}
    reference.step()
    reference.step()
    assert_close(y, reference.y, 1e-13)


def members(fun, y0, rows):
    return [integrate.solve_ivp(fun, (0, 1), y0, t_eval=[1], args=(x,)).y for x in rows]


@pytest.mark.parametrize(
    ("fun", "y0", "rows"),
    [
        (lorenz, [1.0, 0, 0], [0, 14, 21]),
        (kuramoto, np.arange(40.0), np.cos(np.arange(120)).reshape(3, 40)),
    ],
    ids=["values", "rows"],
)
def test_an_ensemble_here_and_on_an_executor(fun, y0, rows):
    here = gk.ode.solve_ensemble(fun, (0, 1), y0, args=(Each(rows),))
    with ThreadPoolExecutor(2, initializer=gk.current_device().__enter__) as pool:
        there = gk.ode.solve_ensemble(fun, (0, 1), y0, args=(Each(rows),), executor=pool)
    assert (here.form, there.form) == ("traced", "traced")
    assert_close(here.y, members(fun, y0, rows))
    np.testing.assert_array_equal(there.y, here.y)


def test_members_take_turns_with_a_function_that_cannot_be_traced():
    seen = set()

    def noting(t, y, rho):
        seen.add(rho)
        return lorenz(t, y, rho)

    with pytest.warns(gk.PerformanceWarning, match="noting cannot be traced") as caught:
        ensemble = gk.ode.solve_ensemble(noting, (0, 1), [1, 0, 0], args=(Each([5, np.nan, 14]),))
    assert (len(caught), ensemble.form, ensemble.status.tolist()) == (1, "numpy", [0, -1, 0])
    assert_close(ensemble.y[::2], members(lorenz, [1, 0, 0], [5, 14]))
    assert np.isnan(ensemble.y[1]).all()
    assert {5, 14} < seen


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
def test_falling_back_warns_once_at_the_users_line(place):
    times = []

    def logging(t, y):
        times.append(t)
        return -np.asarray(y)

    line = logging.__code__.co_firstlineno + 1
    with pytest.warns(gk.PerformanceWarning, match="logging cannot be traced, since") as caught:
        sol = gk.ode.solve_ivp(logging, (0, 1), place([1.0, 2]), rtol=1e-8, atol=1e-10)
    assert [(x.filename, x.lineno) for x in caught] == [(__file__, line)]
    assert (len(times), sol.source) == (sol.nfev, None)
    assert_close(sol.y[:, -1], np.exp(-1) * np.array([1, 2]), 1e-7)
    with pytest.raises(TypeError, match=f"logging cannot be traced.*line {line}"):
        gk.ode.solve_ivp(logging, (0, 1), place([1.0, 2]), trace=True)


def test_an_event_that_writes_to_an_argument_is_seen_by_the_function():
    rate, event = np.zeros(1), watching("a[0] = t > 0.5, 1", ", double *a")
    with pytest.warns(gk.PerformanceWarning, match="CUDA C writes"):
        sol = gk.ode.solve_ivp(
            lambda t, y, a: a + 0 * y, (0, 1), [0.0], args=(rate,), events=event, max_step=0.02
        )
    assert sol.y[0, -1] == pytest.approx(0.5, abs=0.05)


def test_an_event_in_cuda_c_takes_the_users_arguments():
    event = watching("y[0] - rho / 4", ", double rho")
    ours = gk.ode.solve_ivp(lorenz, (0, 1), [1.0, 0, 0], args=(10.0,), events=event)
    theirs = integrate.solve_ivp(
        lorenz, (0, 1), [1.0, 0, 0], args=(10.0,), events=lambda t, y, rho: y[0] - rho / 4
    )
    assert (ours.form, len(theirs.t_events[0]) > 0) == ("traced", True)
    assert_close(ours.t_events, theirs.t_events)


def test_events_in_python_are_traced_with_any_right_hand_side():
    def crossing(t, y, rho):
        return y[0] - rho / 4

    def far(t, y, rho):
        return 1 if np.linalg.norm(y) < rho else -1

    far.terminal = True
    options = {"args": (10.0,), "events": [crossing, far], "rtol": 1e-6}
    theirs = integrate.solve_ivp(lorenz, (0, 1), [1.0, 0, 0], **options)
    for fun in (lorenz, LORENZ):
        ours = gk.ode.solve_ivp(fun, (0, 1), [1.0, 0, 0], trace=True, **options)
        assert (ours.status, ours.nfev) == (1, theirs.nfev)
        assert_close(ours.t_events, theirs.t_events)


def test_an_event_with_effects_leaves_the_right_hand_side_untraced_too():
    valve = {"flow": 1.0}

    def closing(t, y):
        valve["flow"] = float(y[0] < 0.5)
        return 1

    with pytest.warns(gk.PerformanceWarning, match="closing cannot be traced"):
        sol = gk.ode.solve_ivp(
            lambda t, y: [valve["flow"]], (0, 1), [0.0], events=closing, max_step=0.02
        )
    assert sol.y[0, -1] == pytest.approx(0.5, abs=0.05)


def test_an_event_on_the_host_cannot_write_to_what_cuda_c_reads():
    def writing(t, y, a):
        a[0] = 0

    source = component("a[0]", ", const double *a")
    with pytest.raises(ValueError, match="read-only"):
        gk.ode.solve_ivp(source, (0, 1), [0.0], args=(np.ones(1),), events=writing)


@pytest.mark.parametrize(
    ("fun", "integral"),
    [
        (lambda t, y: 1000 if 1 < t < 1.001 else 0, 1),
        (lambda t, y: np.where(t % 7 < 0.01, 100, 0), 15),
        (lambda t, y: np.sin(t) > 0.9999, 32 * np.arccos(0.9999)),
    ],
)
def test_no_switch_is_stepped_over(fun, integral):
    assert_close(gk.ode.solve_ivp(fun, (0, 100), [0.0]).y[0, -1], integral)


def test_bad_options():
    with pytest.raises(TypeError, match="trace must be"):
        gk.ode.solve_ivp(lambda t, y: -y, (0, 1), [1.0], trace="yes")
    with pytest.raises(TypeError, match="reach needs"):
        gk.ode.solve_ivp(chain, (0, 1), chain_start(50), args=(1,), reach=1)


def test_a_sine_and_a_cosine_of_one_angle_are_computed_together():
    sol = assert_as_scipy(lambda t, y: np.sin(y) - 2 * np.cos(y), np.array([0.0, 1, -40]))
    assert (sol.source.count("unit_circle("), sol.source.count("sin(")) == (3, 0)


def test_the_products_of_a_small_system_are_not_spelled_out():
    hamiltonian = np.add.outer(np.arange(4.0), np.arange(4)) / 8

    def von_neumann(t, y):
        density = y.reshape(4, 4)
        return -1j * (hamiltonian @ density - density @ hamiltonian).ravel()

    sol = assert_as_scipy(von_neumann, np.eye(1, 16, dtype=complex)[0])
    assert len(sol.source.splitlines()) < 100


@pytest.mark.slow
@pytest.mark.parametrize("trace", [True, False])
def test_each_gives_python_its_integers(trace):
    def model(t, y, k, n):
        return -(10**-k) * n**4 * 1e-24 * y

    args = Each([0, 1, 2]), Each(np.full(3, 10**6))
    ensemble = gk.ode.solve_ensemble(model, (0, 1), [1.0], args=args, rtol=1e-8, trace=trace)
    np.testing.assert_allclose(ensemble.y.ravel(), np.exp([-1, -0.1, -0.01]), 1e-5, equal_nan=False)


@pytest.mark.slow
def test_a_negative_power_of_numpys_integers_fails_where_numpy_raises():
    exponents = np.array([0, -1, -2])
    sol = gk.ode.solve_ivp(lambda t, y: -(10 ** exponents[int(t)]) * y, (0, 2.9), [1.0], trace=True)
    assert (sol.status, sol.t[-1]) == (-1, 1)


@pytest.mark.slow
def test_a_product_of_integers_that_outgrows_64_bits_fails():
    def model(t, y, n):
        return [n * n * n * n / 1e4]

    ensemble = gk.ode.solve_ensemble(model, (0, 1), [0.0], args=(Each([10, 10**5]),), trace=True)
    assert ensemble.status.tolist() == [0, -1]
    np.testing.assert_allclose(ensemble.y[0], 1, 1e-12, equal_nan=False)
