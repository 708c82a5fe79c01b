"""Which times a traced function's pieces end at."""

from trace.surroundings import traced

import numpy as np
import pytest
import scipy.interpolate

import gpukern as gk
from gpukern._trace import _graph
from gpukern._trace._emit._switches import same_piece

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


def test_the_knots_of_an_interpolation_are_no_switches():
    assert piece_test(lambda t: np.interp(t, SAMPLES, np.sin(SAMPLES))) is None


def test_steps_end_where_a_held_value_jumps_and_at_a_pole(device):
    sol = gk.ode.solve_ivp(lambda t, y: [HELD(t), np.tan(t / 4) > 100], (0, 10), [0.0, 0.0])
    np.testing.assert_allclose(sol.y[:, -1], [0.1, 4 * np.arctan(0.01)], rtol=1e-11)
