import numpy as np
import pytest
from scipy import signal


@pytest.mark.parametrize("wave", [signal.square, signal.sawtooth])
def test_waveforms_are_scipys(assert_traces, wave):
    phases = np.linspace(-9, 9, 31)
    assert_traces(lambda t, y: wave(y) + 2 * wave(y, t) + wave(t, 0), phases)
    assert_traces(lambda t, y: wave(y, t), phases, times=[-0.1, 1.0, 1.1], may_be_nan=True)
