"""No step passes over a smooth pulse of a traced model, with no hint from `t_eval`."""

import math

import numpy as np
import pytest
from ode.stiff_problems import assert_close
from scipy import integrate, interpolate, special

import gpukern as gk

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.slow]

ROOT_PI = math.sqrt(math.pi)
TIMES = np.linspace(0, 100, 2001)
SAMPLED = np.exp(-(((TIMES - 37) / 0.3) ** 2)) / (0.3 * ROOT_PI)
ON_GRID = interpolate.RegularGridInterpolator((TIMES, [0, 1]), np.column_stack([SAMPLED] * 2))
CENTRES = np.arange(5.0, 100, 10)


def since_dose(t):
    doses = CENTRES - 5
    return t - doses[np.searchsorted(doses, t, "right") - 1]


# Each has an area of 1 between 0 and 100.
SHAPES = {
    "Gaussian": lambda t: math.exp(-((t - 37) ** 2)) / ROOT_PI,
    "power of 2": lambda t: 2.0 ** (-(t - 37) * (t - 37)) * math.sqrt(math.log(2)) / ROOT_PI,
    "flat top": lambda t: np.exp(-((2 * (t - 37)) ** 20)) / math.gamma(1.05),
    "cusp": lambda t: 5 * np.exp(-10 * abs(t - 37)),
    "with a carrier": lambda t: np.exp(0.25 - (t - 37) ** 2 + 1j * (t - 37)).real / ROOT_PI,
    "sech": lambda t: 10 / np.cosh(10 * (t - 37)) / np.pi,
    "Lorentzian": lambda t: 1e-6 / np.pi / (1e-12 + (t - 37) ** 2),
    "two tanh": lambda t: (np.tanh(9 * (t - 37)) - np.tanh(9 * (t - 38))) / 2,
    "two expit": lambda t: special.expit(20 * (t - 37)) - special.expit(20 * (t - 38)),
    "two erf": lambda t: (special.erf(9 * (t - 37)) - special.erf(9 * (t - 38))) / 2,
    "train": lambda t: np.exp(-100 * (t - CENTRES) ** 2).sum() / ROOT_PI,
    "loop": lambda t: sum(math.exp(-100 * (t - c) ** 2) for c in CENTRES) / ROOT_PI,
    "periodic": lambda t: np.exp(-25 * (t % 20 - 10) ** 2) / ROOT_PI,
    "von Mises": lambda t: np.exp(500 * (np.cos(np.pi * t / 50 - 2) - 1)) / 100 / special.i0e(500),
    "alpha": lambda t: 100 * max(t - 37, 0) * np.exp(-10 * max(t - 37, 0)),
    "Bateman": lambda t: 10 * (np.exp(-5 * (t - 37)) - np.exp(-10 * (t - 37))) if t > 37 else 0,
    "alpha train": lambda t: 1000 * (t % 10) * np.exp(-100 * (t % 10)),
    "after a lookup": lambda t: np.exp(-100 * (since_dose(t) - 3) ** 2) / ROOT_PI,
    "window after a lookup": lambda t: 3 < since_dose(t) < 3.1,
    "of a ramp": lambda t: np.exp(-((np.interp(t, TIMES, TIMES) - 37) ** 2)) / ROOT_PI,
    "two Hill functions": lambda t: 1 / (1 + (t / 38) ** 200) - 1 / (1 + (t / 37) ** 200),
    "grid": lambda t: ON_GRID([t, 0.5])[0],
    "triangle": lambda t: np.interp(t, [36, 37, 38], [0, 1, 0]),
    "delayed samples": lambda t: np.interp(t - 5, TIMES, SAMPLED),
    "interp1d": interpolate.interp1d(TIMES, SAMPLED, fill_value="extrapolate"),
    "spline": interpolate.CubicSpline(TIMES, SAMPLED),
    "B-spline": interpolate.make_interp_spline(TIMES, SAMPLED),
}


def gaussian(t, y, centre, width):
    return [np.exp(-(((t - centre) / width) ** 2)) / (width * ROOT_PI)]


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_integrated_whole(name):
    shape = SHAPES[name]
    for rtol in (1e-3, 1e-6):
        options = {"rtol": rtol, "atol": rtol / 1000, "trace": True}
        sol = gk.ode.solve_ivp(lambda t, y: [shape(t)], (0, 100), [0.0], **options)
        # Between its peaks, a linear table's corners are left to the step control.
        has_corners = name in ("delayed samples", "interp1d", "grid")
        assert_close(sol.y[0, -1], 1, max(20 * rtol, 5e-4 if has_corners else 1e-4))


@pytest.mark.parametrize("method", ["RK23", "DOP853", "Rodas5P", "Radau", "BDF", "RKC2", "auto"])
def test_each_method_meets_a_pulse_anywhere(method):
    for centre, width, span, area in [
        (37.0, 1e-6, (0, 100), 1),
        (37.0, 0.01, (100, 0), -1),
        (0.0, 0.01, (-100, 100), 1),
        (0.0, 0.01, (0, 100), 0.5),
        (1e-9, 1e-13, (0, 1e-8), 1),
    ]:
        sol = gk.ode.solve_ivp(gaussian, span, [0.0], method, args=(centre, width))
        assert_close(sol.y[0, -1], area, 1e-2)


def test_each_member_meets_its_own_pulse():
    random = np.random.default_rng(0)
    args = map(gk.ode.Each, (random.uniform(20, 80, 300), 10 ** random.uniform(-3, 0, 300)))
    ensemble = gk.ode.solve_ensemble(gaussian, (0, 100), [1.0], args=tuple(args))
    assert_close(ensemble.y[:, 0, -1], 2, 1e-2)


def test_each_member_meets_the_corners_of_its_own_table():
    def dosed(t, y, height, start):
        return [np.interp(t, start + np.arange(3), [0, height, 0])]

    heights, starts = np.linspace(1, 2, 20), np.linspace(20, 80, 20)
    args = gk.ode.Each(heights), gk.ode.Each(starts)
    assert_close(gk.ode.solve_ensemble(dosed, (0, 100), [0.0], args=args).y.ravel(), heights, 1e-9)


def test_a_pulse_whose_width_depends_on_the_state():
    def widening(t, y):
        return np.exp(-(((t - 370) / (1 + 0.01 * y)) ** 2))

    expected = integrate.solve_ivp(widening, (350, 390), [0.0], rtol=1e-10, max_step=0.1)
    sol = gk.ode.solve_ivp(widening, (0, 1000), [0.0], rtol=1e-6)
    assert_close(sol.y[0, -1], expected.y[0, -1], 1e-4)


def test_a_pulse_turns_a_whole_chain():
    def chain(t, y):
        return 1j * np.exp(-((t - 37) ** 2)) * (np.roll(y, 1) + np.roll(y, -1))

    sol = gk.ode.solve_ivp(chain, (0, 100), np.ones(3000, complex), rtol=1e-6)
    assert_close(sol.y[:, -1], np.exp(2j * ROOT_PI), 1e-4)


def test_a_pulse_in_an_earlier_solution():
    def leaking(t, y):
        return gaussian(t, y, 37, 0.1) - 5 * y

    first = gk.ode.solve_ivp(leaking, (0, 100), [0.0], dense_output=True, rtol=1e-6, atol=1e-9)
    second = gk.ode.solve_ivp(lambda t, y: 5 * first.sol(t), (0, 100), [0.0], rtol=1e-6, trace=True)
    assert_close(second.y[0, -1], 1, 1e-4)


@pytest.mark.parametrize("method", ["RK45", "Rodas5P"])
@pytest.mark.parametrize(
    "current",
    [
        lambda voltage: 1e-5 * np.expm1(voltage / 0.05),
        lambda voltage: 1e4 * np.maximum(voltage, 0),
        lambda voltage: 1e4 * voltage if voltage > 0 else 0.0,
    ],
    ids=["Shockley", "maximum", "if"],
)
def test_a_rectifier_conducts_in_each_period(current, method):
    def circuit(t, y):
        return [current(5 * np.sin(314 * t) - y[0]) - 10 * y[0]]

    expected = integrate.solve_ivp(circuit, (0, 0.2), [0.0], "LSODA", rtol=1e-8, max_step=1e-4)
    sol = gk.ode.solve_ivp(circuit, (0, 0.2), [0.0], method, trace=True)
    assert_close(sol.y[0, -1], expected.y[0, -1], 1e-2)
