"""Rates that are huge at the start of a solve, or just beside a switch."""

import math

import numpy as np
import pytest
from ode.problems import beyond_registers, component
from ode.stiff_problems import assert_close
from support import sanitized, sweep

import gpukern as gk
from gpukern.ode import Each

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.slow]

SHAPES = np.linspace(0.3, 0.95, 14)
METHODS = sweep(["RK45", "Rodas5P", "Radau", "BDF"], ["Tsit5", "DOP853", "auto"])


def weibull(t, y, shape, lag):
    """y is exp(-(t - lag) ** shape)."""
    return -(shape * (t - lag) ** (shape - 1) if t > lag else 0.0) * y


@pytest.mark.parametrize("method", METHODS)
def test_a_weibull_hazard(method):
    for lag in 0.0, 1.0:
        sols = gk.ode.solve_ensemble(weibull, (0, 2 + lag), [1.0], method, args=(Each(SHAPES), lag))
        assert_close(sols.y[:, 0, -1], np.exp(-(2**SHAPES)), 0.015)


def test_a_step_may_end_at_one():
    sols = gk.ode.solve_ensemble(weibull, (2, 0), [1.0], args=(Each(SHAPES), 0.0))
    assert_close(sols.y[:, 0, -1], np.exp(2**SHAPES), 3e-3)


def test_a_logarithm():
    sol = gk.ode.solve_ivp(lambda t, y: np.log(t) * y if t > 0 else 0 * y, (0, 3), [1.0])
    assert_close(sol.y[0, -1], np.exp(3 * np.log(3) - 3), 1e-3)


@pytest.mark.parametrize("trace", [True, False])
def test_one_that_a_tiny_offset_keeps_finite(trace):
    """SciPy's RK45 is 7% low."""
    sol = gk.ode.solve_ivp(lambda t, y: -0.5 * y / (t + 1e-14) ** 0.5, (0, 2), [1.0], trace=trace)
    assert_close(sol.y[0, -1], np.exp(-(2**0.5)), 1e-3)


def test_one_at_a_breakpoint_of_cuda_c():
    source = component("t > 1 ? -0.5 * y[i] / sqrt(t - 1) : 0")
    sol = gk.ode.solve_ivp(source, (0, 3), [1.0], breakpoints=[1])
    assert_close(sol.y[0, -1], np.exp(-(2**0.5)), 1e-3)


@pytest.mark.parametrize("size", [904, None])
def test_one_component_among_many(device, size):
    def model(t, y, shares):
        return shares * weibull(t, y, 0.9, 0.01) + 1e-12 * np.roll(y, 1)

    shares = np.zeros(size or beyond_registers(device))
    shares[-3] = 1
    with sanitized():
        options = {"args": (shares,), "norm": "max", "first_step": 0.01}
        sol = gk.ode.solve_ivp(model, (0, 0.11), 1 + 0 * shares, t_eval=[0.11], **options)
    assert_close(sol.y[:, -1], np.exp(-shares * 0.1**0.9), 2e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("method", ["Radau", "BDF", "Rodas5P"])
def test_a_jacobian_that_was_huge_does_not_freeze_the_solution(method, dtype):
    def tank(t, y, volume):
        return [(np.exp(-t) - y[0]) / (t + volume), np.cos(t)]

    volumes = Each(np.geomspace(1e-25, 1e-6, 20))
    sols = gk.ode.solve_ensemble(tank, (0, 5), np.array([1, 0], dtype), method, args=(volumes,))
    assert_close(sols.y[:, 0, -1], -np.expm1(-5) / 5, 5e-3)


@pytest.mark.parametrize("method", ["Radau", "BDF", "Rodas5P"])
def test_nor_does_one_from_just_after_a_switch(method):
    def tank(t, y, start):
        return (np.exp(start - t) - y) / (t - start) if t > start else 0 * y

    starts = np.linspace(0, 1, 11)
    sols = gk.ode.solve_ensemble(tank, (0, 5), [1.0], method, args=(Each(starts),))
    assert_close(sols.y[:, 0, -1], -np.expm1(starts - 5) / (5 - starts), 5e-3)


@pytest.mark.parametrize("method", ["Radau", "BDF"])
def test_nor_does_one_that_fades_while_its_component_is_at_rest(method):
    def freeze_out(t, y, rate):
        return [rate * np.exp(-10 * t) * (1 - y[0]) - y[0], 5 * y[2], -5 * y[1]]

    rates = np.geomspace(1e4, 1e28, 25)
    sols = gk.ode.solve_ensemble(freeze_out, (0, 8), [1.0, 1, 0], method, args=(Each(rates),))
    assert_close(sols.y[:, 0, -1], np.exp(-8) * (rates / 10) ** 0.1 * math.gamma(0.9), 0.01)


def test_rounding_at_rest_takes_few_jacobians():
    def model(t, y):
        return [1e10 * (2 - y[0] ** 2), y[2], -y[0] * y[1]]

    sol = gk.ode.solve_ivp(model, (0, 10), [1.0, 1, 0], "BDF", rtol=1e-9, atol=1e-12)
    assert_close(sol.y[1, -1], np.cos(10 * 2**0.25), atol=1e-6)
    assert sol.njev < sol.t.size / 6


@pytest.mark.parametrize("method", ["Radau", "Rodas5P"])
@pytest.mark.parametrize("power", [1, 0.5], ids=["plain", "with a root of the time"])
def test_rounding_at_rest_does_not_stop_a_solve_at_a_switch(method, power):
    def model(t, y):
        return [1e18 * (2 - y[0] ** 2), (t if power == 1 else np.sqrt(t)) * (t > 1)]

    sol = gk.ode.solve_ivp(model, (0.5, 4), np.float32([2**0.5, 0]), method)
    assert_close(sol.y[:, -1], [2**0.5, (4 ** (power + 1) - 1) / (power + 1)], 1e-3)


def test_a_rate_that_is_huge_at_the_first_state():
    sol = gk.ode.solve_ivp(lambda t, y: [-0.5 * y[0] / (y[1] + 1e-14) ** 0.5, 1], (0, 2), [1.0, 0])
    assert_close(sol.y[0, -1], np.exp(-(2**0.5)), 1e-3)
