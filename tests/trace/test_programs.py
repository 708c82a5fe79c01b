"""Random right-hand sides mean in a graph what they do in NumPy."""

from trace.programs import TOLERANCE, programs

import numpy as np
from hypothesis import given
from layouts import seeded

from gpukern._trace import Variable, _graph, trace


def assert_traces_as_numpy(program):
    f, y0 = program.function(), program.y0
    roots = trace(f, [Variable((), float, is_python=True), Variable(y0.shape, y0.dtype)]).roots
    for t, y in program.points:
        (ours,) = _graph.evaluate(roots, {0: t, 1: y})
        with np.errstate(all="ignore"):
            expected = np.asarray(f(t, y))
        np.testing.assert_allclose(ours, expected, 0, TOLERANCE, equal_nan=False, strict=True)


@seeded(60)
@given(programs())
def test_a_program_traces_to_what_numpy_computes(program):
    assert_traces_as_numpy(program)
