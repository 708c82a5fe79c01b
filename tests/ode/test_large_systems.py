"""Whole solves of stiff systems that are too large for a dense Jacobian."""

import numpy as np
import pytest
import scipy.sparse as sp
from ode.stiff_problems import assert_close, robertson
from support import EXHAUSTIVE, output_of, sweep

import gpukern as gk
from gpukern.ode import _build, _engine, _linear, _methods, _system

pytestmark = pytest.mark.usefixtures("device")
exhaustive = pytest.mark.skipif(not sweep([], [1]), reason="needs a GPU or GPUKERN_TEST_EXHAUSTIVE")


def methods(usual):
    return sweep([usual], [x for x in ("Rodas5P", "Radau", "BDF") if x != usual])


def line(t, y):
    u, v = y[::2], y[1::2]

    def bend(w, edge):
        return (len(w) + 1) ** 2 / 50 * np.diff(np.concatenate([[edge], w, [edge]]), 2)

    return np.stack([1 + u * u * v - 4 * u + bend(u, 1), 3 * u - u * u * v + bend(v, 3)], 1).ravel()


@pytest.mark.parametrize("method", methods("Rodas5P"))
def test_the_brusselator_on_a_line(method):
    y0 = np.full(1000, 3.0)
    y0[::2] = 1 + np.sin(2 * np.pi * np.arange(1, 501) / 501) / 2
    sol = gk.ode.solve_ivp(line, (0, 10), y0, method, [10], rtol=1e-6, atol=1e-6)
    hairers = [0.9949197002317599, 3.0213845767604077, 0.4427777991494095, 3.526580454401727]
    assert_close(sol.y[[0, 7, 490, 497], -1], hairers, atol=3e-5)


def laplacian(w):
    around = np.roll(w, 1, 0) + np.roll(w, -1, 0) + np.roll(w, 1, 1) + np.roll(w, -1, 1)
    return len(w) ** 2 * (around - 4 * w)


@pytest.mark.slow
@pytest.mark.parametrize("method", methods("BDF"))
def test_the_brusselator_on_a_square(method):
    x = np.arange(32) / 32
    spot, bump = 5.0 * ((x[:, None] - 0.3) ** 2 + (x - 0.6) ** 2 <= 0.01), x * (1 - x) ** 1.5

    def square(t, y):
        u, v = y.reshape(2, 32, 32)
        du = 1 + u * u * v - 4.4 * u + 0.1 * laplacian(u) + spot * (t >= 1.1)
        return np.stack([du, 3.4 * u - u * u * v + 0.1 * laplacian(v)]).ravel()

    y0 = np.stack(np.broadcast_arrays(22 * bump, 27 * bump[:, None])).ravel()
    tolerance = 1e-7 if EXHAUSTIVE else 1e-3
    sol = gk.ode.solve_ivp(square, (0, 1.5), y0, method, [1.5], rtol=tolerance, atol=tolerance)
    u, v = sol.y.reshape(2, -1)
    scipys = [1.19934753137, 1.98030199015, 1.25205462421, 1.96511757695]
    assert_close(
        [u[0], v[0], u.mean(), v.mean()], scipys, atol=(30 if EXHAUSTIVE else 10) * tolerance
    )


def heat(t, y, rate):
    return rate * (np.roll(y, 1) + np.roll(y, -1) - 2 * y)


def heat_solution(y0, times, rate):
    rates = rate * (2 * np.cos(2 * np.pi * np.fft.fftfreq(len(y0))) - 2)
    return np.fft.ifft(np.fft.fft(y0)[:, None] * np.exp(np.outer(rates, times)), axis=0)


def ring(size, wide):
    """The pattern of `heat`. A wide one has more, which makes it no band."""
    offsets = [1 - size, -1, 0, 1, size - 1, *([size // 3] if wide else [])]
    return sp.diags([1.0] * len(offsets), offsets, (size, size))


def waves(size):
    angles = 2 * np.pi * np.arange(size) / size
    return 1 + np.cos(9 * angles) + np.sin(50 * angles) / 10


@pytest.mark.parametrize(
    ("method", "size", "options"),
    [
        ("BDF", 1100, {}),
        pytest.param("Radau", 1100, {}, marks=exhaustive),
        pytest.param("BDF", 3000, {}, marks=exhaustive),
        *(
            pytest.param(method, 1100, {"jac_sparsity": ring(1100, wide)}, marks=exhaustive)
            for method in methods("BDF")
            for wide in (False, True)
        ),
    ],
)
@pytest.mark.slow
def test_a_function_that_is_called(method, size, options):
    y0, times = waves(size), np.linspace(0, 1, 12)
    options = options | {"args": (300.0,), "trace": False, "rtol": 1e-4, "atol": 1e-4}
    sol = gk.ode.solve_ivp(heat, (0, 1), y0, method, times, **options)
    assert_close(sol.y, heat_solution(y0, times, 300), atol=1e-3)
    assert len(sol.steps.t) < 60  # Stability would hold an explicit method to 360.
    assert (sol.njev > 0) == (sol.nlu > 0) == ("jac_sparsity" in options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trace": False}, 'pass jac_sparsity, or use method="BDF"'),
        ({"mass": np.arange(1100.0)}, "a `mass` that is singular or not diagonal needs a sparse"),
    ],
)
def test_what_needs_a_pattern_is_refused_without_one(options, words):
    with pytest.raises(ValueError, match=words):
        gk.ode.solve_ivp(lambda t, y: y.mean() - y, (0, 1), waves(1100), "Rodas5P", **options)


@exhaustive
@pytest.mark.parametrize("method", methods("BDF"))
def test_fast_reactions_beside_a_mean_field(method):
    rates, y0 = np.logspace(0, 9, 1500), waves(1500)

    def f(t, y):
        return -rates * (y - np.cos(t)) - np.sin(t) + np.mean(y) - np.cos(t)

    sol = gk.ode.solve_ivp(f, (0, 30), y0, method, [30], rtol=1e-6, atol=1e-6)
    assert_close(sol.y, np.cos(30), atol=2e-5)
    assert len(sol.steps.t) < 1500


@exhaustive
@pytest.mark.parametrize("method", ["Rodas5P", "Radau"])
@pytest.mark.parametrize("shape", [(600, 1), (24, 24)], ids=["band", "gmres"])
def test_constraints_and_a_start_that_breaks_them(method, shape):
    def f(t, y):
        u, z = y.reshape(2, *shape)
        spread = np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1)
        return np.stack([100 * (spread - 4 * z), z**3 + z - u**3 - u]).ravel()

    u0, times = waves(shape[0]), [0, 0.05]
    y0, mass = np.outer([1, 0], np.repeat(u0, shape[1])).ravel(), np.repeat([1, 0], np.prod(shape))
    sol = gk.ode.solve_ivp(f, (0, 0.05), y0, method, times, mass=mass, rtol=1e-6, atol=1e-6)
    wanted = np.tile(np.repeat(heat_solution(u0, times, 100), shape[1], axis=0), (2, 1))
    assert_close(sol.y, wanted, atol=1e-5)


@pytest.mark.parametrize("method", methods("BDF"))
@pytest.mark.parametrize("size", [100, 1100], ids=["band", "gmres"])
@exhaustive
def test_an_ensemble_with_pauses(monkeypatch, method, size):
    y0, rates, times = waves(size), [1.0, 300], [0.3, 1]
    options = {"args": (gk.ode.Each(rates),), "t_eval": times, "rtol": 1e-5, "atol": 1e-5}
    if size > 100:
        options["jac_sparsity"] = ring(size, wide=True)
    whole = gk.ode.solve_ensemble(heat, (0, 1), y0, method, **options)
    assert_close(whole.y, [heat_solution(y0, times, rate) for rate in rates], atol=2e-4)
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is now a launch.
    paused = gk.ode.solve_ensemble(heat, (0, 1), y0, method, **options)
    assert_close(paused.y, whole.y, atol=1e-12)


@pytest.mark.parametrize(("neighbour", "vectors"), [("i + 1", 14), ("i * 7", 27)])
def test_a_million_unknowns_need_only_some_vectors(neighbour, vectors):
    source = (
        f"__device__ double rhs(int i, double t, gk::State y) {{ return y.wrap({neighbour}); }}"
    )
    y0 = gk.zeros(10**6)
    system = _system.describe(_system.problem_for(_system.read_sources(source, y0, None), y0))
    plan = _build.blueprint(system, _methods.find_method("BDF"), _build.Task(), 132)
    assert plan.workspace.member_bytes <= vectors * y0.nbytes


@exhaustive
def test_gmres_keeps_the_signs_of_components_below_their_tolerance(monkeypatch):
    def mixed(t, y):
        y = y.reshape(3, -1)
        return (np.stack(robertson(t, y, np.linspace(1, 2, 32))) + spread(y)).ravel()

    def spread(y):
        return 1e-3 * (np.roll(y, 1, 1) + np.roll(y, -1, 1) - 2 * y)

    monkeypatch.setattr(_linear, "_DIRECT", [])
    for atol in (1e-2, 1e-4, 1e-6):
        sol = gk.ode.solve_ivp(mixed, (0, 1e12), np.repeat([1.0, 0, 0], 32), "BDF", atol=atol)
        # Late on, y[0]' = -3e7 (4e-6 p y[0])^2, and diffusion keeps y[0] even.
        wanted = 1 / (1e12 * 3e7 * np.mean((4e-6 * np.linspace(1, 2, 32)) ** 2))
        assert_close(sol.y[:32, -1], wanted, rtol=0.2)


@pytest.mark.slow
def test_a_large_pattern_does_not_stay_on_the_device(device):
    """In a process of its own, whose heap has nothing from other tests."""
    code = """
    import gc
    import numpy as np
    import gpukern as gk

    sol = gk.ode.solve_ivp(lambda t, y: -y, (0, 1e-6), np.ones(30_000), "BDF", t_eval=[1e-6])
    gc.collect()
    found = (x for holder in gc.get_objects() for x in gc.get_referents(holder))
    held = sum({id(x): x.nbytes for x in found if type(x) is gk.DeviceArray}.values())
    print(np.abs(sol.y - np.exp(-1e-6)).max(), held)
    """
    error, held = map(float, output_of(code, device).split())
    assert error < 1e-9
    assert held < 30_000
