"""An implicit step must not damp a component that is below atol and should grow."""

import numpy as np
import pytest
from ode.stiff_problems import assert_close
from scipy import optimize
from support import sanitized, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

RATES = gk.ode.Each(np.geomspace(3, 1e5, 40))


def outbreak(t, y, rate):
    healthy, exposed, ill = y[:3]
    infections = rate * healthy * ill
    return [-infections, infections - rate / 2 * exposed, rate * (exposed / 2 - ill / 5)]


def spared():
    """The share that an outbreak from a tiny seed never reaches."""
    return optimize.brentq(lambda share: share - np.exp(5 * (share - 1)), 0, 0.5)


def test_an_outbreak_starts_from_any_seed_but_none():
    for seed, healthy in [(1e-7, spared()), (1e-10, spared()), (0, 1)]:
        ends = gk.ode.solve_ensemble(outbreak, (0, 100), [1, 0, seed], "Rodas5P", args=(RATES,))
        assert ends.success
        assert_close(ends.y[:, 0, -1], np.full(40, healthy), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", sweep(["BDF"], ["Rodas5P", "Radau"]))
def test_a_slow_reaction_seeds_a_fast_one(method):
    def slope(t, y, rate):
        made = y[0] * (1e-12 + rate * y[1])
        return [-made, made]

    ends = gk.ode.solve_ensemble(slope, (0, 100), [1, 0], method, args=(RATES,))
    assert ends.success
    assert_close(ends.y[:, 1, -1], np.ones(40), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("sign", sweep([1], [-1]))
@pytest.mark.parametrize(("size", "members"), sweep([(40, ())], [(16, (2,))]))
def test_a_seed_in_a_dense_system(size, members, sign):
    """A block's LU takes the larger one, and a thread's the smaller. Time may run backward."""
    mixing = 1e-3 * (np.full((size, size), 1 / size) - np.eye(size))

    def slope(t, y):
        return sign * (100 * y[0] * (1 - y[0]) * np.eye(size)[0] + mixing @ y)

    start = np.full((*members, size), 1e-14)
    solve = gk.ode.solve_ensemble if members else gk.ode.solve_ivp
    with sanitized():
        sol = solve(slope, (0, 10 * sign), start, "Rodas5P")
    assert sol.success
    assert_close(sol.y[..., 0, -1], np.ones(members), atol=1e-3)


@pytest.mark.slow
def test_a_stable_activator_costs_few_steps():
    def slope(t, y, rate):
        return [rate * (y[0] - 3 * y[1]), rate * (2 * y[0] - 3 * y[1]), -1e-3 * y[2]]

    ends = gk.ode.solve_ensemble(slope, (0, 100), [1e-10, 0, 1], "Rodas5P", args=(RATES,))
    assert ends.nlu.max() < 100
    assert_close(ends.y[:, :, -1], np.tile([0, 0, np.exp(-0.1)], (40, 1)), atol=1e-6)
