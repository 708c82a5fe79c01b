"""Which times a traced function's pieces end at."""

from itertools import pairwise
from trace.surroundings import traced

import numpy as np
import pytest
import scipy.interpolate

import gpukern as gk
from gpukern._trace import _graph
from gpukern._trace._emit._switches import same_piece
from gpukern._trace._library._peaks import PLAIN_PEAKS

HELD = scipy.interpolate.interp1d([0, 5, 5.1, 11], [0, 1, 0, 0], kind="previous")
SAMPLES = np.linspace(0, 10, 1000)


def piece_test(forcing):
    (root,) = traced(lambda t, y: forcing(t) * 1.0).roots
    time = next(x for x in _graph.in_order([root]) if x.op is _graph.Op.INPUT)
    return same_piece(root, time, _graph.argument(2, (), float), None)


@pytest.mark.parametrize(
    "pulse",
    [
        lambda t: (t - 5) * (5.1 - t) > 0,
        lambda t: np.hypot(t - 5, 0.01) < 0.05,
        lambda t: np.linalg.norm([t - 5, 0.01]) < 0.05,
        lambda t: np.cosh(t - 5) < 1.001,
        lambda t: np.clip(1 - 10 * abs(t - 5), 0, 1),
        lambda t: np.interp(t, [5, 5.1], [1, 1], left=0, right=0),
        lambda t: abs(t - 5 + 1j) < 1.001,
        lambda t: np.maximum(0, 1 - 10 * abs(t - np.array([5, 7, 9]))).sum(),
        lambda t: np.max([0, 1 - 10 * abs(t - 5)]),
        lambda t: np.interp(t, [0, 5, 5, 5.1, 5.1, 9], [0, 0, 1, 1, 0, 0]),
        lambda t: np.interp(t, [4.9, 5, 5.1], [0, 1, 0]) > 0.9,
        HELD,
        scipy.interpolate.interp1d(HELD.x, HELD.y, kind="zero"),
        lambda t: np.array([0, 1, 0])[np.searchsorted([5, 5.1], t)],
        lambda t: np.array([0.0, 1, 0])[np.argmin(abs(t - np.array([5, 5.1, 5.2])))],
    ],
)
def test_a_pulse_parts_the_times_before_it_from_those_after(pulse):
    assert pulse(4.5) == pulse(5.5) == 0
    test = piece_test(pulse)
    assert not _graph.evaluate([test], {0: 4.5, 2: 5.5})[0]
    assert _graph.evaluate([test], {0: 4.6, 2: 4.7})[0]


def count_pieces(forcing):
    test = piece_test(forcing)
    times = np.linspace(0.001, 9.999, 1500)
    return 1 + sum(not _graph.evaluate([test], {0: a, 2: b})[0] for a, b in pairwise(times))


def test_of_the_knots_of_an_interpolation_only_peaks_end_steps():
    assert count_pieces(lambda t: np.interp(t, SAMPLES, np.sin(SAMPLES))) == 4


@pytest.mark.slow
def test_a_function_of_a_spline_ends_no_more_steps():
    spline = scipy.interpolate.CubicSpline(SAMPLES, 300 + np.sin(SAMPLES))
    assert count_pieces(lambda t: np.exp(-1000 / spline(t))) == 4


@pytest.mark.slow
def test_only_the_first_layer_of_a_network_ends_steps():
    weights = np.random.default_rng(0).normal(size=(8, 8))
    assert count_pieces(lambda t: np.tanh(weights @ np.tanh(np.ones(8) * (t - 5))).sum()) == 6


@pytest.mark.slow
def test_only_the_largest_peaks_of_noise_end_steps():
    noise = np.random.default_rng(0).normal(size=SAMPLES.size)
    assert count_pieces(lambda t: np.interp(t, SAMPLES, noise)) == 1 + PLAIN_PEAKS


@pytest.mark.parametrize(
    "forcing",
    [
        lambda t: np.exp(-t / 3) * np.sin(2 * t) ** 2,
        lambda t: 1 / (1 + t),
        lambda t: np.exp(16 - 5000 / (300 + np.sin(t))),
        lambda t: np.exp(np.cos(np.arange(20) * t).sum()),
        lambda t: np.exp(-((SAMPLES - t) ** 2)),
    ],
)
def test_what_cannot_hide_between_stages_ends_no_step(forcing):
    assert piece_test(forcing) is None


@pytest.mark.slow
def test_a_phase_ends_steps_only_for_a_comparison(device):
    chirp = gk.ode.solve_ivp(lambda t, y: [np.exp(1j * t**2)], (-1, 1), [0j])
    assert "is_same_piece" not in chirp.source
    dose = gk.ode.solve_ivp(lambda t, y: [np.exp(1j * (t - 5) / 4).real > 0.9999], (0, 20), [0.0])
    np.testing.assert_allclose(dose.y[0, -1], 8 * np.arccos(0.9999), rtol=1e-9)


def test_steps_end_where_a_held_value_jumps_and_at_a_pole(device):
    sol = gk.ode.solve_ivp(lambda t, y: [HELD(t), np.tan(t / 4) > 100], (0, 10), [0.0, 0.0])
    np.testing.assert_allclose(sol.y[:, -1], [0.1, 4 * np.arctan(0.01)], rtol=1e-11)
