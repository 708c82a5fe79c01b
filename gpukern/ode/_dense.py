"""A solution at any time in its span."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern import _pickling
from gpukern._array import asarray, typed_kernel
from gpukern._core import DeviceArray, empty
from gpukern.ode._inputs import refuse_mask


def interpolate(
    polynomials: DeviceArray, steps: NDArray[np.intp], fractions: NDArray[np.float64]
) -> DeviceArray:
    """A state for each of `steps`, at that fraction of it."""
    _, terms, size = polynomials.shape
    with polynomials.device as device:
        out = empty((steps.size, size), polynomials.dtype)
        kernel = typed_kernel(device, "ode/vectors.cu", "interpolate", out.dtype)
        arguments = polynomials, asarray(steps), asarray(fractions), steps.size, size, terms - 1
        kernel(out, *arguments, size=out.size, grid_stride=True)
    return out


class Interpolant:
    """`sol.sol`: call it with a time for shape (N,), or with an array of them for (N, times).

    The result is a NumPy array if `y0` was one. A time outside `t_min` to `t_max` is refused.
    """

    def __init__(
        self,
        ends: NDArray[np.float64],
        stop: float,
        polynomials: DeviceArray,
        on_host: bool,
        sizes: NDArray[np.float64] | None = None,
    ) -> None:
        """`ends` has the start and each step's end; a terminal event may `stop` before the last.
        `sizes` are those of the steps' polynomials, if actions have ended some steps early."""
        self._sizes = np.diff(ends) if sizes is None else sizes
        self._ends, self._on_host = ends, on_host
        self._polynomials: DeviceArray | NDArray[Any] = polynomials
        self.t_min, self.t_max = sorted((float(ends[0]), stop))

    def __getstate__(self) -> _pickling.State:
        """A solution on the host opens without a device."""
        polynomials = np.asarray(self._polynomials) if self._on_host else self._polynomials
        span = {"t_min": self.t_min, "t_max": self.t_max}
        return _pickling.stamp(
            {"ends": self._ends, "sizes": self._sizes, "polynomials": polynomials, **span}
        )

    def __setstate__(self, state: _pickling.State) -> None:
        state = _pickling.unstamp(state, "Interpolant")
        self._ends, self._polynomials = state["ends"], state["polynomials"]
        self._sizes = state["sizes"] if "sizes" in state else np.diff(self._ends)
        self.t_min, self.t_max = state["t_min"], state["t_max"]
        self._on_host = isinstance(self._polynomials, np.ndarray)

    def __call__(self, t: ArrayLike) -> Any:
        refuse_mask("t", t)
        times, ends = np.asarray(t, float), self._ends
        if times.ndim > 1:
            raise ValueError(f"t must be a number or 1-D, not of shape {times.shape}")
        flat, sign = times.reshape(-1), np.sign(ends[-1] - ends[0])
        self._refuse_outside(flat)
        steps = np.clip(np.searchsorted(sign * ends, sign * flat) - 1, 0, len(ends) - 2)
        fractions = (flat - ends[steps]) / self._sizes[steps]
        self._polynomials = asarray(self._polynomials)
        out = interpolate(self._polynomials, steps, fractions)
        result = out.get() if self._on_host else out
        return result.T if times.ndim else result[0]

    def _of_first(self, size: int) -> "Interpolant":
        """For only so many of the components."""
        part = object.__new__(Interpolant)
        vars(part).update(vars(self), _polynomials=self._polynomials[..., :size].copy())
        return part

    def _allowed_span(self) -> tuple[float, float]:
        """A step's polynomial is soon far from the solution. Rounding in the times does no harm."""
        slack = max(1e-9 * (self.t_max - self.t_min), 4 * math.ulp(max(-self.t_min, self.t_max)))
        return self.t_min - slack, self.t_max + slack

    def _refuse_outside(self, times: NDArray[np.float64]) -> None:
        low, high = self._allowed_span()
        outside = ~((times >= low) & (times <= high))
        if outside.any():
            raise ValueError(
                f"the solution is known from t = {self.t_min} to {self.t_max}, "
                f"not at {times[outside][0]}"
            )
