"""A method in one header runs on every store, with every kind of output."""

from pathlib import Path

import numpy as np
import pytest
from ode.problems import CHAIN, beyond_registers, chain, chain_start, watching
from scipy import integrate

import gpukern as gk
from gpukern.ode import _engine, _methods

DOUBLING = _methods.Method(
    namespace="doubling",
    headers=(("first_step.cuh", ()), (str(Path(__file__).with_name("doubling.cuh")), ())),
    order=2,
    degree=2,
    live_vectors=5,
    depth=3,
)


@pytest.fixture(autouse=True)
def named(device, monkeypatch):
    monkeypatch.setitem(_methods._MAKERS, "doubling", lambda name: DOUBLING)
    monkeypatch.setattr(_engine, "LAUNCH_NANOSECONDS", -1)  # Every attempt is a launch.


@pytest.mark.parametrize(
    ("fun", "size"),
    [(CHAIN, 20), (CHAIN, 1500), (CHAIN, None), (chain, 20)],
    ids=["a block", "slices", "tiles", "Python"],
)
@pytest.mark.slow
def test_a_solve(device, fun, size):
    y0 = chain_start(size or beyond_registers(device))
    options = {"t_eval": [0.1, 0.2], "dense_output": True, "args": (1,), "first_step": 0.2}
    ours = gk.ode.solve_ivp(
        fun, (0, 0.2), y0, "doubling", events=watching("real(y[0]) - 1.2"), trace=False, **options
    )
    theirs = integrate.solve_ivp(
        chain, (0, 0.2), y0, events=lambda t, y, g: y[0].real - 1.2, rtol=1e-9, **options
    )
    for mine, expected in [
        (ours.y, theirs.y),
        (ours.sol(0.123), theirs.sol(0.123)),
        (ours.t_events, theirs.t_events),
    ]:
        np.testing.assert_allclose(mine, expected, rtol=0, atol=2e-3, equal_nan=False)
    rejections = np.count_nonzero(~ours.steps.accepted)
    assert rejections > 0
    assert ours.nfev == 1 + 2 * len(ours.steps) + rejections  # Its memory lasts through pauses.


def test_a_step_and_an_ensemble():
    y0 = chain_start(3)
    midpoint = y0 + 0.1 * chain(0, y0 + 0.05 * chain(0, y0, 1), 1)
    y1, _ = gk.ode.step(CHAIN, 0, y0, 0.1, "doubling", (1,))
    options = {"args": (1,), "first_step": 0.1, "atol": 1}
    ensemble = gk.ode.solve_ensemble(CHAIN, (0, 0.1), [y0], "doubling", **options)
    np.testing.assert_allclose([y1, ensemble.y[0, :, 0]], [midpoint] * 2, 1e-14, equal_nan=False)
