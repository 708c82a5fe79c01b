"""Diffusion, waves and advection on a ring, whose solutions an FFT gives."""

import numpy as np

RING = """
__device__ %(T)s rhs(int i, double t, gk::State y, %(T)s spread, double drift) {
    const %(T)s before = y.wrap(i - 1), after = y.wrap(i + 1);
    return spread * (before + after - y[i] - y[i]) + %(T)s(drift) * (before - after);
}"""
FALLING = "__device__ double event(double t, gk::State y) { return real(y[0]) - 1.5; }"


def on_ring(y0, times, spread, drift=0.0):
    angles = 2 * np.pi * np.fft.fftfreq(len(y0))
    rates = spread * (2 * np.cos(angles) - 2) - 2j * drift * np.sin(angles)
    return np.fft.ifft(np.fft.fft(y0)[:, None] * np.exp(np.outer(rates, times)), axis=0)


def wave(size, length):
    return 1 + np.cos(2 * np.pi * (size // length) * np.arange(size) / size)
