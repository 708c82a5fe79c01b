import numpy as np
import pytest
from scipy import integrate, ndimage, signal
from scipy.spatial import distance

rng = np.random.default_rng(0)
FIELD, WEIGHTS = rng.normal(size=(5, 6)), rng.normal(size=(3, 4))


@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_filters_continue_an_array_as_ndimage_does(assert_traces, name, mode):
    whole, along = getattr(ndimage, name), getattr(ndimage, name + "1d")
    assert_traces(lambda t, y: whole(y, WEIGHTS, mode=mode, cval=t), FIELD)
    assert_traces(lambda t, y: along(y, WEIGHTS[0], 0, mode=mode), FIELD.astype(np.float32))
    assert_traces(lambda t, y: ndimage.laplace(y, mode=mode, cval=2), FIELD)


@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolve2d_is_scipys(assert_traces, mode, boundary):
    for weights in WEIGHTS, 1j * WEIGHTS.T:
        assert_traces(lambda t, y, w=weights: signal.convolve2d(y, w, mode, boundary, 2), FIELD)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, y: signal.square(5 * y) + signal.square(t, 0.05),
        lambda t, y: signal.sawtooth(5 * y) + signal.sawtooth(5 * y, t) + signal.sawtooth(t, 0),
        lambda t, y: integrate.cumulative_trapezoid(y, FIELD[:, 0], axis=0, initial=0),
        lambda t, y: integrate.cumulative_trapezoid(y, dx=t),
        lambda t, y: distance.cdist(y, FIELD[:2]) * distance.cdist(y, y[:1], "sqeuclidean"),
        lambda t, y: distance.squareform(1 / distance.pdist(y)),
        lambda t, y: np.resize(y[0], (4, 2)),
    ],
)
def test_waveforms_integrals_and_distances_are_scipys(assert_traces, function):
    assert_traces(function, FIELD)
