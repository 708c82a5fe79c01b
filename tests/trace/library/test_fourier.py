import numpy as np
import pytest
import scipy.fft
import scipy.fftpack

rng = np.random.default_rng(0)
REAL = rng.normal(size=(3, 10, 12))
COMPLEX = REAL + 1j * rng.normal(size=REAL.shape)


@pytest.mark.parametrize("module", [np.fft, scipy.fft])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_transforms_take_lengths_axes_and_norms(assert_traces, module, name):
    one, two, many = (getattr(module, name + suffix) for suffix in ("", "2", "n"))
    y = REAL if name == "rfft" else COMPLEX
    for function in [
        lambda t, y: one(y),
        lambda t, y: one(y, 15, 1, "ortho"),
        lambda t, y: one(y.real, n=8, norm="forward"),
        lambda t, y: one(y[0, 0], 1),
        lambda t, y: two(y),
        lambda t, y: two(y, (4, 9), (2, 0), "ortho"),
        lambda t, y: many(y, norm="forward"),
        lambda t, y: many(y, (-1, 6), (0, 1)),
    ]:
        assert_traces(function, y)
    assert_traces(lambda t, y: one(y), y.astype(np.float32 if name == "rfft" else np.complex64))


@pytest.mark.parametrize("length", [7, 22, 101])
def test_a_length_may_have_large_factors(assert_traces, length):
    assert_traces(lambda t, y: np.fft.ifft(t * np.fft.fft(y, length) ** 2), COMPLEX[0])
    assert_traces(lambda t, y: np.fft.irfft(y, length, axis=0), COMPLEX[0])


@pytest.mark.parametrize("name", ["fft", "ifft", "fft2", "ifftn", "fftshift", "ifftshift"])
def test_fftpack_is_traced(assert_traces, name):
    assert_traces(lambda t, y: getattr(scipy.fftpack, name)(y), COMPLEX)


def test_shifts_take_axes(assert_traces):
    assert_traces(lambda t, y: np.fft.fftshift(y, 0) + 2 * np.fft.ifftshift(y, (0, -1)), REAL)


@pytest.mark.parametrize("order", [-1, 0, 1, 2, 3])
def test_periodic_derivatives_are_fftpacks(assert_traces, order):
    for y in REAL[0, 0], REAL[0, 0, :9], COMPLEX[0, 0]:
        assert_traces(lambda t, y: scipy.fftpack.diff(y, order, period=3.0), y)
