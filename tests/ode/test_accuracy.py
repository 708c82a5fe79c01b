"""What an error estimate alone would miss: one component among many, rounding, and pulses."""

import numpy as np
import pytest
from ode.problems import CHAIN, beyond_registers, chain, chain_start, component
from scipy import integrate
from support import sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("method", ["RK45", "DOP853"])
def test_one_oscillator_does_not_hide_among_many_components_at_rest(method):
    y0 = np.eye(1, 20_000, 1)[0]
    source = component("i == 0 ? y[1] : i == 1 ? -y[0] : 0")
    sol = gk.ode.solve_ivp(source, (0, 30), y0, method, t_eval=[30])
    assert abs(sol.y[0, 0] - np.sin(30)) < 0.06


def test_the_default_norm_is_the_larger_of_the_rms_and_a_tenth_of_the_max():
    def first_errors(source, y0, **options):
        solves = (
            gk.ode.solve_ivp(source, (0, 0.3), y0, first_step=0.3, norm=norm, **options)
            for norm in (None, "rms", "max")
        )
        return [sol.steps.error[0] for sol in solves]

    default, rms, largest = first_errors(CHAIN, np.eye(1, 1000, dtype=complex)[0], args=(1,))
    assert rms < default == pytest.approx(largest / 10)
    default, rms, largest = first_errors(CHAIN, chain_start(1000), args=(1,))
    assert default == rms > largest / 10


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_complex_states_of_any_magnitude_take_the_same_steps(scale):
    options = {"args": (0,), "atol": 0, "rtol": 1e-6}
    source = CHAIN.replace(" + g * norm(y[i]) * y[i]", "")
    ours = gk.ode.solve_ivp(source, (0, 3), scale * chain_start(5), **options)
    theirs = integrate.solve_ivp(chain, (0, 3), chain_start(5), **options)
    assert ours.nfev == theirs.nfev
    np.testing.assert_allclose(ours.y[:, -1] / scale, theirs.y[:, -1], rtol=1e-9, equal_nan=False)


# Even components hold the steps so short that each changes an odd one by less than half an ulp.
SLOW = "i % 2 ? -5e-5f * y[{}] : 1e4f * (1 - y[i])"


@pytest.mark.parametrize(
    ("size", "index", "method"),
    [
        (2, "i", "RK45"),
        (2, "i", "Tsit5"),
        (3500, "i", "RK45"),
        (None, "i", "RK23"),
        (None, "i | 1", "RK45"),
    ],
    ids=["a block", "no idle slope", "slices", "tiles", "in memory"],
)
@pytest.mark.slow
def test_a_slow_float32_component_moves(device, size, index, method):
    y0 = np.arange(size or beyond_registers(device) + 1, dtype="f4") % 2
    source = component(SLOW.format(index) + " + 0 * y.wrap(i + 2)")
    sol = gk.ode.solve_ivp(source, (0, 0.1), y0, method, t_eval=[0.1])
    assert abs(sol.y[1::2, 0] - np.exp(-5e-6)).max() < 1e-7


def test_a_slow_component_moves_in_an_ensemble_and_in_python():
    y0, expected = np.array([0, 1j], "c8"), 1j * np.exp(-5e-6)
    ensemble = gk.ode.solve_ensemble(
        component(SLOW.format("i")), (0, 0.1), [y0], t_eval=[0.07, 0.1]
    )
    assert abs(ensemble.y[0, 1] - 1j * np.exp([-3.5e-6, -5e-6])).max() < 1e-7
    sol = gk.ode.solve_ivp(lambda t, y: [1e4 * (1 - y[0]), -5e-5 * y[1]], (0, 0.1), y0, trace=False)
    assert abs(sol.y[1, -1] - expected) < 1e-7


PULSES = """__device__ void rhs(double t, const double *y, double *dy, int shape, double decay) {
    double box = t > 30 && t < 50 ? 0.05 : 0, x = t - 70;
    dy[0] = (shape == 0 ? box : exp(-x * x) / sqrt(M_PI)) - decay * y[0];
}"""
TIMES = np.linspace(0, 100, 201)


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853"])
@pytest.mark.parametrize(
    ("shape", "decay", "expected"),
    [
        (0, 0, 2),
        (1, 0, 2),
        (1, 0.002, np.exp(-0.2) + np.exp(-0.06)),
    ],
)
def test_a_pulse_that_the_outputs_resolve_is_not_stepped_over(method, shape, decay, expected):
    sol = gk.ode.solve_ivp(PULSES, (0, 100), [1.0], method, TIMES, args=(shape, decay), rtol=1e-4)
    assert sol.y[0, -1] == pytest.approx(expected, abs=0.05)
    np.testing.assert_array_equal(sol.steps.accepted, sol.steps.error < 1)
    assert np.diff(sol.y[0]).max() < 0.3  # No output is left from a step that was taken back.


def test_pulses_backwards_in_python_in_ensembles_and_by_a_clock_component():
    backwards = gk.ode.solve_ivp(PULSES, (100, 0), [1.0], t_eval=TIMES[::-1], args=(1, 0))
    assert backwards.y[0, -1] == pytest.approx(0, abs=0.01)
    python = gk.ode.solve_ivp(
        lambda t, y: [0.05 * (30 < t < 50)], (0, 100), [0.0], t_eval=TIMES, trace=False
    )
    assert python.y[0, -1] == pytest.approx(1, abs=0.05)
    args = (gk.ode.Each([0, 1]), 0)
    ensemble = gk.ode.solve_ensemble(PULSES, (0, 100), [0.0], t_eval=TIMES, args=args)
    np.testing.assert_allclose(ensemble.y[:, 0, -1], 1, atol=0.05, equal_nan=False)
    clocked = component("i == 0 ? 1 : y[0] > 30 && y[0] < 50 ? 0.05 : 0")
    sol = gk.ode.solve_ivp(clocked, (0, 100), [0.0, 0], t_eval=TIMES)
    assert sol.y[1, -1] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("reach", [0, None], ids=["tiles", "in memory"])
@pytest.mark.slow
def test_a_pulse_in_one_component_of_many(device, reach):
    source = component(
        "(i == 77) * exp(-(t - 70) * (t - 70)) / sqrt(M_PI) + 0 * y[i ^ k]", ", int k"
    )
    y0 = np.zeros(beyond_registers(device) + 1)
    sol = gk.ode.solve_ivp(source, (0, 100), y0, t_eval=TIMES[::4], args=(0,), reach=reach)
    assert abs(sol.y[:, -1] - np.eye(1, y0.size, 77)[0]).max() < 0.02


@pytest.mark.parametrize("method", sweep(["RK45", "DOP853"], ["RK23"]))
def test_outputs_do_not_change_the_steps_of_a_smoothly_forced_system(method):
    source = component("i == 0 ? y[1] : cos(3 * t) - y[0] - 0.1 * y[1]")
    options = {"method": method, "t_eval": TIMES / 5, "rtol": 1e-6}
    ours = gk.ode.solve_ivp(source, (0, 20), [1.0, 1], **options)
    theirs = integrate.solve_ivp(
        lambda t, y: [y[1], np.cos(3 * t) - y[0] - 0.1 * y[1]], (0, 20), [1.0, 1], **options
    )
    assert ours.nfev == theirs.nfev
    np.testing.assert_allclose(ours.y, theirs.y, rtol=0, atol=1e-9, equal_nan=False)


def test_a_thin_barrier_in_an_autonomous_system():
    source = component("i == 0 ? y[1] : -(0.01 + exp(-4 * (y[0] - 30) * (y[0] - 30))) * y[1]")
    sol = gk.ode.solve_ivp(source, (0, 100), [0, 1.0], t_eval=np.linspace(0, 100, 1001))
    assert sol.y[0, -1] == pytest.approx(30.28, abs=0.1)


@pytest.mark.parametrize("centre", [13, 38, 61, 97])
def test_a_small_pulse_in_one_of_a_hundred_components(centre):
    source = component("i == 0 ? 0.03 * exp(-4 * (t - c) * (t - c)) : 0", ", double c")
    options = {"t_eval": np.linspace(0, 100, 401), "args": (centre,)}
    sol = gk.ode.solve_ivp(source, (0, 100), np.ones(100), **options)
    assert sol.y[0, -1] == pytest.approx(1 + 0.015 * np.sqrt(np.pi), abs=0.01)
