"""The check against one real call allows for rounding, and for nothing else."""

from trace.surroundings import Y, traced

import numpy as np
import pytest
import scipy.sparse

import gpukern as gk
from gpukern._trace import Untraceable, check

N = 240
WAVE = np.sin(2 * np.pi * np.arange(N) / N)
LAPLACIAN = 1e6 / 3 * (np.eye(N, k=1) + np.eye(N, k=-1) - 2 * np.eye(N))
SPARSE = scipy.sparse.csr_array(LAPLACIAN)

CANCELLING = {
    "sum": lambda t, y: np.sum(y) + sum(y),
    "axis": lambda t, y: y.reshape(-1, 2).mean(axis=0),
    "variance": lambda t, y: np.var(y + 100) - 0.5,
    "powers": lambda t, y: (y + 1) ** 3 - y**3 - 3 * y**2 - 3 * y - 1,
    "dense": lambda t, y: LAPLACIAN.astype(y.dtype) @ (0 * y + 0.1) + np.vdot(y, np.roll(y, 60)),
    "sparse": lambda t, y: np.arange(N) / 7 @ SPARSE * t - SPARSE @ (0 * y + np.arange(N) / 7),
    "transform": lambda t, y: np.fft.ifft(np.fft.fft(y)) - y + np.fft.rfft(y)[5],
    "cumulative": lambda t, y: np.cumsum(y)[-1],
    "edge of a domain": lambda t, y: np.sqrt(y**3 - y * y * y),
    "tie": lambda t, y: np.where(y**3 > y * y * y, 1, 2),
    "not finite": lambda t, y: np.concatenate([y / 0, np.log(y), 0 * y / 0]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CANCELLING)
def test_rounding_is_no_difference_but_a_small_error_is(name, dtype):
    function, y = CANCELLING[name], WAVE.astype(dtype)
    result = traced(function, y)
    check(result, function, [0.5, y])
    if name not in ("edge of a domain", "tie"):
        error = 1e-3 if dtype is np.float64 else 30
        with pytest.raises(Untraceable, match="where a real call gives"):
            check(result, lambda t, y: function(t, y) + error, [0.5, y])


SCALES = np.array([1e12, 1, 1e-12])


@pytest.mark.parametrize(
    "real",
    [
        lambda t, y: SCALES * y * [1, 1, 1 + 1e-9],
        lambda t, y: SCALES * y.astype(np.float32) * np.float32(1.1) / 1.1,
        lambda t, y: SCALES * y * [1, np.nan, 1],
        lambda t, y: SCALES * y * [1, np.inf, 1],
        lambda t, y: SCALES * y + 0j,
        lambda t, y: (SCALES * y)[None],
        lambda t, y: 1 / (t - 0.5),
    ],
    ids=["smallest", "precision", "nan", "infinity", "dtype", "shape", "error"],
)
def test_a_difference_is_refused_with_the_line(real):
    with pytest.raises(Untraceable) as caught:
        check(traced(lambda t, y: SCALES * y), real, [0.5, Y])
    assert (caught.value.file, caught.value.line) == (__file__, real.__code__.co_firstlineno)


def test_a_nan_in_the_trace_alone_is_a_difference():
    with pytest.raises(Untraceable, match=r"gives nan at \[1\]"):
        check(traced(lambda t, y: np.sqrt(y)), lambda t, y: np.sqrt(abs(y)), [0.5, Y])


def test_the_real_call_cannot_change_what_it_is_given():
    y, w = Y.copy(), Y.copy()
    result = traced(lambda t, y, w: y, args=[w])
    for real in (lambda t, y, w: y.fill(0), lambda t, y, w: w.fill(0)):
        with pytest.raises(Untraceable):
            check(result, real, [0.5, y, w])
    assert y.tolist() == w.tolist() == Y.tolist()


def test_device_arrays_are_checked_by_their_values():
    outer, given = gk.asarray(SCALES), gk.asarray(Y)

    def slope(t, y, w):
        return np.cumsum(outer * y) + w

    result = traced(slope, args=[given])
    check(result, slope, [0.5, gk.asarray(Y), given])
    with pytest.raises(Untraceable, match="where a real call gives"):
        check(result, lambda t, y, w: 2 * slope(t, y, w), [0.5, Y, given])
