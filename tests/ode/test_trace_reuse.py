"""A trace serves the next solve only while a new one would be the same."""

import gc
import types
import weakref

import numpy as np
import pytest

import gpukern as gk
from gpukern import _trace

pytestmark = pytest.mark.usefixtures("device")


class Decay:
    def __init__(self, rates):
        self.rates = rates

    def slope(self, t, y, factor=1.0):
        return -(factor * self.rates) * y


@pytest.fixture
def traces(monkeypatch):
    """How many there have been. The garbage collector, which would drop them, is off."""
    counter, trace = types.SimpleNamespace(count=0), _trace.trace

    def counting(*arguments):
        counter.count += 1
        return trace(*arguments)

    monkeypatch.setattr(_trace, "trace", counting)
    gc.disable()
    yield counter
    gc.enable()


def assert_decays(fun, rates, end=1.0, **options):
    sol = gk.ode.solve_ivp(fun, (0, end), np.ones(2), t_eval=[end], rtol=1e-8, **options)
    expected = np.exp(-end * np.array(rates))
    np.testing.assert_allclose(sol.y[:, 0], expected, rtol=1e-4, equal_nan=False)


def test_an_unchanged_model_is_traced_once(traces):
    model = Decay(np.array([1.0, 2]))
    for end in (1, 2, -1):
        assert_decays(model.slope, [1, 2], end)
    assert traces.count == 1


def test_each_change_is_seen(traces):
    model = Decay(np.array([1.0, 2]))
    assert_decays(model.slope, [1, 2])
    model.rates[0] = 3
    assert_decays(model.slope, [3, 2])
    model.rates = np.array([2.0, 1])
    assert_decays(model.slope, [2, 1])
    assert_decays(model.slope, [4, 2], args=(2.0,))
    assert_decays(model.slope, [1, 0.5], args=(0.5,))
    assert_decays(Decay(np.array([2.0, 2])).slope, [1, 1], args=(0.5,))
    assert traces.count == 6


def test_a_schedule_is_traced_again_for_a_longer_span(traces):
    def slope(t, y):
        if t <= 1:
            return -y
        raise LookupError("the schedule has ended")

    assert_decays(slope, [1, 1])
    with pytest.warns(gk.PerformanceWarning), pytest.raises(LookupError, match="has ended"):
        assert_decays(slope, [1, 1], end=2)


@pytest.mark.parametrize("kind", ["on the device", "large", "small"])
def test_a_model_is_not_kept_alive(traces, kind):
    model = Decay(gk.ones(2) if kind == "on the device" else np.ones(2))
    table = np.ones(2**18 if kind == "large" else 1)
    assert_decays(lambda t, y, model: model.slope(t, y, table[0]), [1, 1], args=(model,))
    reference = weakref.ref(model)
    del model
    gc.collect(2 if kind == "small" else 0)  # The copy of its class is young garbage.
    assert reference() is None
