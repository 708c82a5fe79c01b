"""Tracing a function of (t, y), and comparing its graph with real calls."""

import numpy as np
import pytest

from gpukern._trace import Untraceable, Variable, _graph, trace

T = Variable((), float, is_python=True)
Y = np.array([0.5, -1.5, 2.0])


def traced(function, y=Y, args=()):
    return trace(function, [T, Variable(y.shape, y.dtype), *args])


def value_of(result, t, y):
    return _graph.evaluate(result.roots, {0: t, 1: y})[0]


def assert_same(function, times=(0.25,), states=(Y,), args=()):
    result = traced(function, states[0], args)
    for t in times:
        for y in states:
            expected = np.asarray(function(t, y.copy(), *args))
            assert np.isfinite(expected).all()
            assert result.roots[0].shape == expected.shape
            np.testing.assert_allclose(value_of(result, t, y), expected, rtol=1e-13, atol=1e-14)
    return result


def refusal_of(function, y=Y, args=()):
    with pytest.raises(Untraceable) as caught:
        traced(function, y, args)
    return caught.value


def count_of(result, name):
    """Of the elementwise function of that name, in the graph that would be compiled."""
    lines = _graph.separate(result.roots)[0].lines
    return sum(line.op is _graph.Op.MAP and line.detail.name == name for line in lines)
