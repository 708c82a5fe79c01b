"""The CUDA C of a derivative computes what its graph does in NumPy. Each test compiles."""

from trace.emitted import slope
from trace.programs import SIZES, program
from trace.test_derivative import Traced, assert_close

import numpy as np
import pytest
from support import EXHAUSTIVE, random_array

pytestmark = pytest.mark.usefixtures("device")


def assert_product(f, t, y, tolerance=1e-9):
    traced, v = Traced(f, y), random_array(y.size, y.dtype)
    model, prepares_direction = traced.derivative.product(is_whole=False)
    assert_close(slope(model, traced.constants, t, y, v), traced.product(t, y, v), tolerance)
    return traced, prepares_direction


@pytest.mark.parametrize("seed", range(200) if EXHAUSTIVE else [5, 10])
def test_random_programs(seed):
    is_complex = (seed + seed // len(SIZES)) % 2 == 1
    drawn = program(seed, 2 + seed % 11, SIZES[seed % len(SIZES)], is_complex)
    print(drawn)
    t, y = drawn.points[0]
    traced, _ = assert_product(drawn.function(), t, y)
    if traced.derivative.of_time:
        model = traced.derivative.time_derivative(is_whole=False)
        assert_close(slope(model, traced.constants, t, y), traced.of_time(t, y), 1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64] if EXHAUSTIVE else [np.float32])
def test_extremes_products_and_infinite_slopes(dtype):
    def f(t, y):
        rows = y.reshape(3, -1)
        across = rows.min(1, keepdims=True) + np.prod(rows, 0) + np.sqrt(abs(rows))
        return across.ravel() + np.max(np.minimum(y * y, 0.5))

    y = random_array(150, dtype)
    y[7] = 0
    assert assert_product(f, 0.0, y, 1e-5)[1]
