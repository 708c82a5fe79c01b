"""Checking what the solvers are given."""

import math
import operator
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern._array._creation import asarray
from gpukern._array._interop import share_array
from gpukern._core import DeviceArray

MAX_COMPONENTS = 2**30
MAX_STEPS = 2**31 - 1


class Start(NamedTuple):
    y: DeviceArray  # contiguous
    on_host: bool  # so results go back to the host

    def deliver(self, array: DeviceArray) -> Any:
        return array.get() if self.on_host else array


State = DeviceArray | NDArray[Any]


def checked_state(y0: Any, ranks: tuple[int, ...], shapes: str, name: str = "y0") -> State:
    """`y0` with the solver's dtype, on the host or the device as it came."""
    shared = share_array(y0)
    given = np.asanyarray(y0) if shared is None else shared
    if given.dtype.kind not in "biufc" or given.dtype == np.float16:
        raise TypeError(
            f"{name} must be float32, float64, complex64 or complex128, not {given.dtype}"
        )
    if given.ndim not in ranks or not 1 <= given.shape[-1] <= MAX_COMPONENTS:
        hint = "; flatten it with reshape(-1)" * (given.ndim > 1 and ranks == (1,))
        raise ValueError(
            f"{name} must have shape {shapes}, N from 1 to 2^30, not {given.shape}{hint}"
        )
    if hasattr(given, "mask") and np.any(given.mask):
        raise TypeError(f"{name} cannot have a mask; pass the masked array's filled()")
    dtype = float if given.dtype.kind in "biu" else given.dtype.newbyteorder("=")
    return np.asarray(given, dtype) if shared is None else shared.astype(dtype, copy=False)


def start_from(y: State) -> Start:
    if isinstance(y, DeviceArray):
        return Start(contiguous(y), on_host=False)
    return Start(asarray(y), on_host=True)


def initial_state(y0: Any, ranks: tuple[int, ...], shapes: str, name: str = "y0") -> Start:
    return start_from(checked_state(y0, ranks, shapes, name))


def contiguous(array: DeviceArray) -> DeviceArray:
    return array if array._contiguous else array.copy()


def real_number(name: str, value: Any) -> float:
    plain = isinstance(value, float | int)
    if not plain and (isinstance(value, str | bytes) or np.iscomplexobj(value) or np.ndim(value)):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    if math.isnan(number := float(value)):
        raise ValueError(f"{name} is NaN")
    return number


def time_span(t_span: Any) -> tuple[float, float]:
    if not hasattr(t_span, "__len__") or len(t_span) != 2:
        raise ValueError(f"t_span must be (start, end), not {t_span!r}")
    start, end = real_number("the start time", t_span[0]), real_number("the end time", t_span[1])
    if math.isinf(start):
        raise ValueError("the start time must be finite")
    return start, end


def output_times(t_eval: ArrayLike, start: float, end: float) -> NDArray[np.float64]:
    times = np.array(t_eval, float)
    if times.ndim != 1:
        raise ValueError(f"t_eval must be 1-D, not of shape {times.shape}")
    rising = times if end >= start else times[::-1]
    if times.size > 1 and not (rising[:-1] <= rising[1:]).all():
        raise ValueError("t_eval must be sorted in the direction from the start to the end")
    low, high = sorted((start, end))
    # 0.1 * 3 is meant to be 0.3.
    slack = 4 * math.ulp(max(abs(start), abs(end) if math.isfinite(end) else 0))
    if times.size and not low - slack <= rising[0] <= rising[-1] <= high + slack:
        raise ValueError(f"t_eval, from {times[0]} to {times[-1]}, leaves the span {start, end}")
    return times


def _tolerance(name: str, value: Any, size: int, least: float, most: float) -> dict[str, Any]:
    """The Job's field for a number, or for an array with one for each component."""
    if isinstance(value, float) and least <= value <= most:
        return {name: value}
    tolerance = np.asarray(value)
    if tolerance.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a real number or an array of them")
    if tolerance.shape not in ((), (size,)):
        raise ValueError(f"{name} must be a number or have shape ({size},), not {tolerance.shape}")
    if not np.all(tolerance >= 0):
        raise ValueError(f"{name} must not be negative or NaN")
    if np.any(tolerance < least):
        warnings.warn(f"{name} is too small for this precision; using {least:.3g}", stacklevel=4)
    tolerance = np.clip(tolerance.astype(float), least, most)
    return {f"{name}s": tolerance} if tolerance.ndim else {name: tolerance}


def step_options(
    y: State,
    span: tuple[float, float],
    rtol: Any,
    atol: Any,
    first_step: Any,
    max_step: Any,
    step_limit: Any,
) -> dict[str, Any]:
    """The fields of a Job (kernels/ode/job.cuh) that control its steps, for upload_options."""
    epsilon = 2.0**-23 if y.real.itemsize == 4 else 2.0**-52
    options: dict[str, Any] = {"t0": span[0], "t_end": span[1]}
    # An infinite tolerance, which ignores a component, would look like a state that has blown up.
    options |= _tolerance("rtol", rtol, y.shape[-1], 100 * epsilon, 1e100)
    options |= _tolerance("atol", atol, y.shape[-1], 0, 1e300)
    options["max_step"] = real_number("max_step", max_step)
    if options["max_step"] <= 0:
        raise ValueError(f"max_step must be positive, not {max_step}")
    if first_step is not None:
        options["first_step"] = real_number("first_step", first_step)
        if not 0 < options["first_step"] <= abs(span[1] - span[0]):
            raise ValueError(f"first_step must be positive and within the span, not {first_step}")
    if operator.index(step_limit) < 1:
        raise ValueError(f"step_limit must be at least 1, not {step_limit}")
    return options | {"step_limit": min(operator.index(step_limit), MAX_STEPS)}


def upload_options(options: dict[str, Any]) -> dict[str, Any]:
    return options | {x: asarray(options[x]) for x in ("rtols", "atols") if x in options}


def uses_max_norm(norm: Any) -> bool:
    if not isinstance(norm, str) or norm not in ("rms", "max"):
        raise ValueError(f"norm must be 'rms' or 'max', not {norm!r}")
    return norm == "max"
