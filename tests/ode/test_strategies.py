"""Each way of running a method gives SciPy's answer, with every kind of output."""

import numpy as np
import pytest
from ode.problems import CHAIN, beyond_registers, chain, chain_start
from scipy import integrate

import gpukern as gk
from gpukern.ode import _engine, _strategy, _system

CROSSING = """
__device__ double event(double t, gk::State y) { return imag(y[2] + y.wrap(%(N)s + 3)) - 2.5; }"""
# The chain, written so that its reach is no constant.
OPAQUE_CHAIN = CHAIN.replace("y.wrap(i + 1)", "y[(i + 1) % y.size()]")
OPTIONS = {"args": (1.0,), "rtol": 1e-5, "atol": 1e-7}


@pytest.fixture
def chosen(monkeypatch):
    """The team and store of each solve."""
    names, start = [], _engine.Engine.__init__

    def spy(engine, solver, *others, **options):
        names.append(solver.strategy.team.name.title() + solver.strategy.store.name.title())
        start(engine, solver, *others, **options)

    monkeypatch.setattr(_engine.Engine, "__init__", spy)
    return names


@pytest.mark.parametrize(
    ("strategy", "size", "reach", "method"),
    [
        ("BlockResident", 777, "far", "RK45"),
        ("GridResident", 1025, "far", "RK23"),
        ("GridStreaming", None, "far", "RK45"),
        ("GridSliced", 901, None, "DOP853"),
        ("GridTiled", None, 1, "RK23"),
    ],
)
@pytest.mark.slow
def test_one_system(device, chosen, monkeypatch, strategy, size, reach, method):
    y0, times = chain_start(size or beyond_registers(device)), np.linspace(0, 0.5, 4)
    options = {"method": method, "t_eval": times, "dense_output": True, **OPTIONS}

    source, reach = (OPAQUE_CHAIN, None) if reach == "far" else (CHAIN, reach)

    def solve():
        event = gk.ode.Event(CROSSING)
        return gk.ode.solve_ivp(source, (0, 0.5), y0, events=event, reach=reach, **options)

    ours = solve()
    theirs = integrate.solve_ivp(
        chain, (0, 0.5), y0, events=lambda t, y, g: (y[2] + y[3]).imag - 2.5, **options
    )
    assert (chosen, ours.nfev) == ([strategy], theirs.nfev)
    assert len(ours.t_events[0]) > 0
    for mine, expected in [
        (ours.y, theirs.y),
        (ours.sol(0.321), theirs.sol(0.321)),
        (ours.t_events, theirs.t_events),
        (ours.y_events, theirs.y_events),
    ]:
        np.testing.assert_allclose(mine, expected, rtol=0, atol=1e-10, equal_nan=False)

    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is now a launch.
    paused = solve()
    np.testing.assert_allclose(paused.y, ours.y, rtol=0, atol=1e-12, equal_nan=False)
    assert (paused.nfev, len(paused.t_events[0])) == (ours.nfev, len(ours.t_events[0]))
    if device.kind == "cpu":
        with gk.sanitize():
            np.testing.assert_array_equal(solve().y, paused.y)


def test_a_python_function_on_the_whole_grid(device, chosen):
    y0 = chain_start(_strategy.MAX_STREAMING_BLOCK + 1)
    ours = gk.ode.solve_ivp(lambda t, y, g: chain(t, y.get(), g), (0, 0.2), y0, **OPTIONS)
    theirs = integrate.solve_ivp(chain, (0, 0.2), y0, **OPTIONS)
    assert (chosen, ours.nfev) == (["GridStreaming"], theirs.nfev)
    np.testing.assert_allclose(ours.y, theirs.y, rtol=0, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
def test_output_that_cannot_fit_points_to_t_eval(device, place):
    y0 = place(chain_start(_strategy.MAX_STREAMING_BLOCK + 1))
    times = np.linspace(0, 1, 20_000_000)
    with pytest.raises(gk.OutOfMemoryError, match="fewer times in t_eval"):
        gk.ode.solve_ivp(lambda t, y: y, (0, 1), y0, t_eval=times, trace=False)


WHOLE_CHAIN = """
__device__ void rhs(double t, gk::State y, %(T)s *dy, double g) {
    for (int i = 0; i < %(N)s; ++i)
        dy[i] = %(T)s(0, 1) * (y.wrap(i - 1) + y.wrap(i + 1) + g * norm(y[i]) * y[i]);
}"""


@pytest.mark.parametrize(
    ("strategy", "size", "source"),
    [
        ("ThreadPrivate", 3, CHAIN),
        ("ThreadStreaming", 20, WHOLE_CHAIN),
        ("BlockResident", 70, CHAIN),
        ("BlockStreaming", 1100, CHAIN),
    ],
    ids=lambda value: str(value)[:16].strip(),
)
def test_ensembles(device, chosen, monkeypatch, strategy, size, source):
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)
    y0, strengths = chain_start(size) * [[1], [0.5], [1.5]], [1.0, 0, 2]
    options = OPTIONS | {"t_eval": [0.1, 0.3], "args": (gk.ode.Each(strengths),)}
    ours = gk.ode.solve_ensemble(source, (0, 0.3), y0, **options)
    assert chosen == [strategy]
    for member, g in enumerate(strengths):
        theirs = integrate.solve_ivp(chain, (0, 0.3), y0[member], **options | {"args": (g,)})
        assert ours.nfev[member] == theirs.nfev
        np.testing.assert_allclose(ours.y[member], theirs.y, rtol=0, atol=1e-10, equal_nan=False)


FAR = """
__device__ double rhs(int i, double t, gk::State y, int site, int distance) {
    return y[(i + %(N)s - 2) % %(N)s] - y.wrap(i + (i == site && t > 0.1 ? distance : 2));
}"""


@pytest.mark.parametrize(("size", "strategy"), [(50, "BlockResident"), (2100, "GridSliced")])
def test_reading_beyond_the_reach_is_an_error(device, chosen, size, strategy):
    y0 = np.sin(np.arange(size))
    sol = gk.ode.solve_ivp(FAR, (0, 1), y0, args=(0, 2), reach=2)
    theirs = integrate.solve_ivp(lambda t, y: np.roll(y, 2) - np.roll(y, -2), (0, 1), y0)
    assert chosen == [strategy]
    np.testing.assert_allclose(sol.y, theirs.y, rtol=0, atol=1e-9, equal_nan=False)
    for site, distance in [(7, 3), (0, -3), (size - 1, 20)]:
        message = rf"component {site}, read y\[{(site + distance) % size}\].*beyond reach=2"
        with pytest.raises(ValueError, match=message):
            gk.ode.solve_ivp(FAR, (0, 1), y0, args=(site, distance), reach=2)


@pytest.mark.unsanitizable
def test_ten_million_components(gpu):
    y0 = gk.asarray(np.tile(chain_start(100), 100_000))
    sol = gk.ode.solve_ivp(OPAQUE_CHAIN, (0, 0.5), y0, t_eval=[0.5], **OPTIONS)
    theirs = integrate.solve_ivp(chain, (0, 0.5), chain_start(100), t_eval=[0.5], **OPTIONS)
    assert gk.max_error(sol.y.reshape(-1, 100), gk.asarray(theirs.y.T)) < 1e-10


@pytest.mark.parametrize(
    ("body", "reach", "loops"),
    [
        ("return -y[i] * w[i];", 0, False),
        ("return i %% 2 ? y[i - 1] : i < 998 ? y[i + 2] : sinf(t);", 2, False),
        ("return y.wrap(i + 997) + pow(t, 1.5);", 3, False),
        ("return y.wrap(i - 1) - sin(y[i]) + cos(t);", 1, False),
        ("return y[i / 2];", None, False),
        ("return y.wrap(i + int(t));", None, False),
        ("w[i] += 1; return y.wrap(i + 1);", None, False),
        ('if (t < 0) printf("%%d", i); return y[i];', None, False),
        ("double s = 0; for (int j = 0; j < 1000; ++j) s += w[j] * y[j]; return s;", None, True),
    ],
)
def test_a_reach_is_found_only_where_it_is_certain_and_harmless(device, body, reach, loops):
    source = f"__device__ double rhs(int i, double t, gk::State y, double *w) {{ {body} }}"
    y0 = gk.ones(1000)
    survey = _system.describe(
        _system.problem_for(_system.read_sources(source, y0, None), y0)
    ).survey
    assert (survey.reach, survey.sums_in_loop) == (reach, loops)


@pytest.mark.parametrize("processors", [1, 2, 40, 132])
def test_every_size_and_reach_gets_slices_that_can_work(processors):
    stores = set()
    for size in np.geomspace(100, 10**6, 150).astype(int).tolist():
        for halo in (0, 8, 40, 144, 256, 264, 4000):
            chosen = _strategy.choose(_strategy.Demand(size, 16, 9, processors, halo))
            stores.add(chosen.store.name)
            width = chosen.threads * chosen.slots
            if chosen.store.name in ("SLICED", "TILED"):
                assert 2 * halo < width <= size
            if chosen.store.name == "SLICED":
                assert chosen.blocks <= processors
                assert halo <= size // chosen.blocks
                assert -(-size // chosen.blocks) + 2 * halo <= width
    assert "TILED" in stores
    assert ("SLICED" in stores) == (processors > 1)
