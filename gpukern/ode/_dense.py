"""A solution at any time in its span."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern._builtins import typed_kernel
from gpukern._core import DeviceArray, empty
from gpukern._creation import asarray


class Interpolant:
    """`sol.sol`: call it with a time for shape (N,), or with an array of them for (N, times).

    The result is a NumPy array if `y0` was one. Outside `t_min` to `t_max`, the first or last step
    is extrapolated.
    """

    def __init__(
        self, ends: NDArray[np.float64], stop: float, polynomials: DeviceArray, on_host: bool
    ) -> None:
        """`ends` has the start and each step's end; a terminal event may `stop` before the last."""
        self._ends, self._polynomials, self._on_host = ends, polynomials, on_host
        self.t_min, self.t_max = sorted((float(ends[0]), stop))

    def __call__(self, t: ArrayLike) -> Any:
        times, ends = np.asarray(t, float), self._ends
        if times.ndim > 1:
            raise ValueError(f"t must be a number or 1-D, not of shape {times.shape}")
        flat, sign = times.reshape(-1), np.sign(ends[-1] - ends[0])
        steps = np.clip(np.searchsorted(sign * ends, sign * flat) - 1, 0, len(ends) - 2)
        fractions = (flat - ends[steps]) / np.diff(ends)[steps]
        _, terms, size = self._polynomials.shape
        with self._polynomials.device as device:
            out = empty((flat.size, size), self._polynomials.dtype)
            kernel = typed_kernel(device, "ode/vectors.cu", "interpolate", out.dtype)
            arguments = (
                self._polynomials,
                asarray(steps),
                asarray(fractions),
                flat.size,
                size,
                terms - 1,
            )
            kernel(out, *arguments, size=out.size, grid_stride=True)
        result = out.get() if self._on_host else out
        return result.T if times.ndim else result[0]
