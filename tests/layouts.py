"""Seeded strategies for strided views, shared by the tests of this folder."""

import numpy as np
from hypothesis import HealthCheck, settings, strategies as st
from support import EXHAUSTIVE, random_array

import gpukern as gk


def seeded(examples):
    return settings(
        max_examples=examples * (10 if EXHAUSTIVE else 1),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def views(draw, shape, dtype):
    """A host array and a device array with this shape, the same data and the same odd strides."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    starts = [draw(st.sampled_from([0, 0, 1])) for _ in shape]
    extents = [shape[d] * abs(steps[d]) + starts[d] for d in order]
    host = random_array(extents, dtype, draw(st.integers(0, 3)))
    back = tuple(map(int, np.argsort(order)))
    crop = (*(slice(start, None) for start in starts), ...)
    skip = (*(slice(None, None, step) for step in steps), ...)
    return host.transpose(back)[crop][skip], gk.transpose(gk.asarray(host), back)[crop][skip]


def assert_close(array, expected, ulps=4, scale=0.0):
    """It has NumPy's shape and dtype, its NaNs and infinities, and otherwise nearly its values."""
    expected = np.asarray(expected)
    assert isinstance(array, gk.DeviceArray)
    result = array.get()
    if expected.dtype.kind not in "fc":
        return np.testing.assert_array_equal(result, expected, strict=True)
    limits = np.finfo(expected.dtype)
    tolerance = ulps * float(limits.eps)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            result,
            expected,
            rtol=tolerance,
            atol=tolerance * scale + ulps * float(limits.smallest_subnormal),
            strict=True,
        )
