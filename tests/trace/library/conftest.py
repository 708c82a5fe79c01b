import functools
from trace import surroundings

import numpy as np
import pytest


@pytest.fixture
def traced():
    """Gives the graph of function(t, y), as a function again."""

    def make(function, y):
        return functools.partial(surroundings.value_of, surroundings.traced(function, y))

    return make


@pytest.fixture
def assert_traces(traced):
    def compare(function, y, times=(0.7,), *, may_be_nan=False):
        graph = traced(function, y)
        for t in times:
            with np.errstate(all="ignore"):
                expected, found = np.asarray(function(t, y)), graph(t, y)
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            precision = 1e3 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
            scale = np.max(abs(expected), where=np.isfinite(expected), initial=0)
            np.testing.assert_allclose(found, expected, precision, precision * scale, may_be_nan)

    return compare
