"""The waveforms of scipy.signal."""

from typing import Any

import numpy as np

from gpukern._trace._library._operands import copy_of
from gpukern._trace._values import implements


def _phase(t: Any, share: Any) -> tuple[Any, Any]:
    """And whether the share of the period is invalid, which gives NaN."""
    return np.mod(copy_of(t), 2 * np.pi), (share > 1) | (share < 0)


@implements("scipy.signal.square")
def square(t: Any, duty: Any = 0.5) -> Any:
    phase, is_invalid = _phase(t, duty := copy_of(duty))
    return np.where(is_invalid, np.nan, np.where(phase < duty * 2 * np.pi, 1.0, -1.0))


@implements("scipy.signal.sawtooth")
def sawtooth(t: Any, width: Any = 1) -> Any:
    phase, is_invalid = _phase(t, width := copy_of(width, float))
    rising = phase / (np.pi * width) - 1
    falling = (np.pi * (width + 1) - phase) / (np.pi * (1 - width))
    return np.where(is_invalid, np.nan, np.where(phase < width * 2 * np.pi, rising, falling))
