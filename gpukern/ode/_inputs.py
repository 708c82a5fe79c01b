"""Checking what the solvers are given."""

import enum
import math
import operator
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern._array import asarray, share_array
from gpukern._core import DeviceArray
from gpukern._errors import users_stacklevel
from gpukern.ode._job import Job, Tolerances

MAX_COMPONENTS = 2**30
MAX_STEPS = 2**31 - 1
MAX_NESTING = 4  # of lists in which masks are looked for


class Each:
    """An argument of solve_ensemble with a value, or a row of values, for each member."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def _rows(self) -> "State":
        shared = share_array(self.values)
        return np.asarray(self.values) if shared is None else shared


def are_python_ints(rows: "State") -> bool:
    """Whether a model gets each as an int, for which `10 ** -k` is a fraction and not an error."""
    return rows.ndim == 1 and rows.dtype == np.int64


def row_of(rows: "State", member: int) -> Any:
    """What a Python function gets of an Each. A number is on the host."""
    if rows.ndim > 1:
        return rows[member]
    number = np.asarray(rows[member])[()]
    return int(number) if are_python_ints(rows) else number


class Vary:
    """An argument by which the solution is differentiated: a real number, an array or an Each.

    The result's `sensitivities` has a column for each of the values, in the order of `args`.
    """

    def __init__(self, value: Any) -> None:
        self.value = value


class Start(NamedTuple):
    y: DeviceArray  # contiguous
    on_host: bool  # so results go back to the host

    def deliver(self, array: DeviceArray) -> Any:
        return array.get() if self.on_host else array


State = DeviceArray | NDArray[Any]
_DTYPES = frozenset(map(np.dtype, ["f4", "f8", "c8", "c16"]))


def refuse_mask(name: str, value: Any) -> None:
    """NumPy's conversions drop a mask, also from the items of a list, and leave what it hid."""
    masked_arrays = sys.modules.get("numpy.ma")  # There are none unless it has been imported.
    if masked_arrays is None or type(value) in (np.ndarray, DeviceArray):
        return
    pending = [value]
    for _ in range(MAX_NESTING):
        kinds = set(map(type, pending))
        if any(issubclass(kind, masked_arrays.MaskedArray) for kind in kinds) and any(
            isinstance(x, masked_arrays.MaskedArray) and masked_arrays.flatten_mask(x.mask).any()
            for x in pending
        ):
            raise TypeError(f"{name} cannot have a mask; pass the masked array's filled()")
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            return
        pending = [item for x in pending if isinstance(x, list | tuple) for item in x]


def _refuse_wrappers(name: str, state: State) -> None:
    kinds = set(map(type, state.flat)) if isinstance(state, np.ndarray) else set()
    if Vary in kinds:
        raise TypeError(
            f"gk.ode.Vary goes among args, and not in {name}. To vary a starting value, pass it "
            "among args, and solve for y less that value"
        )
    if Each in kinds:
        raise TypeError(
            f"gk.ode.Each goes among args, and not in {name}. To give each member of an ensemble "
            "its own start, pass an array of shape (members, N)"
        )


def checked_state(
    y0: Any, ranks: tuple[int, ...], shapes: str, name: str = "y0", least: int = 1
) -> State:
    """`y0` with the solver's dtype, on the host or the device as it came."""
    refuse_mask(name, y0)
    shared = share_array(y0)
    given = np.asanyarray(y0) if shared is None else shared
    if given.dtype.kind not in "biufc" or given.dtype == np.float16:
        _refuse_wrappers(name, given)
        raise TypeError(
            f"{name} must be float32, float64, complex64 or complex128, not {given.dtype}"
        )
    if given.ndim not in ranks or not least <= given.shape[-1] <= MAX_COMPONENTS:
        hint = "; flatten it with reshape(-1)" if given.ndim > 1 and ranks == (1,) else ""
        hint = hint if given.ndim else "; put one number in a list"
        raise ValueError(
            f"{name} must have shape {shapes}, N from {least} to 2^30, not {given.shape}{hint}"
        )
    dtype = float if given.dtype.kind in "biu" else given.dtype.newbyteorder("=")
    return np.asarray(given, dtype) if shared is None else shared.astype(dtype, copy=False)


def start_from(y: State) -> Start:
    if isinstance(y, DeviceArray):
        return Start(contiguous(y), on_host=False)
    return Start(asarray(y), on_host=True)


def initial_state(
    y0: Any, ranks: tuple[int, ...], shapes: str, name: str = "y0", least: int = 1
) -> Start:
    is_ready = type(y0) is DeviceArray and y0.dtype in _DTYPES and y0.ndim in ranks
    if is_ready and 1 <= y0.shape[-1] <= MAX_COMPONENTS:
        return Start(contiguous(y0), False)
    return start_from(checked_state(y0, ranks, shapes, name, least))


def contiguous(array: DeviceArray) -> DeviceArray:
    return array if array._contiguous else array.copy()


def real_number(name: str, value: Any) -> float:
    if not isinstance(value, float | int):
        refuse_mask(name, value)
        if isinstance(value, str | bytes) or np.iscomplexobj(value) or np.ndim(value):
            raise TypeError(f"{name} must be a real number, not {value!r}")
    if math.isnan(number := float(value)):
        raise ValueError(f"{name} is NaN")
    return number


def time_span(t_span: Any) -> tuple[float, float]:
    if isinstance(t_span, tuple | list) and any(isinstance(x, Each) for x in t_span):
        raise TypeError("gk.ode.Each is for solve_ensemble")
    if not hasattr(t_span, "__len__") or len(t_span) != 2:
        raise ValueError(f"t_span must be (start, end), not {t_span!r}")
    start, end = real_number("the start time", t_span[0]), real_number("the end time", t_span[1])
    if math.isinf(start):
        raise ValueError("the start time must be finite")
    return start, end


def output_times(t_eval: ArrayLike, start: float, end: float) -> NDArray[np.float64]:
    if isinstance(t_eval, Each):
        raise TypeError("t_eval cannot be an Each. Members share it, so pass all their times")
    refuse_mask("t_eval", t_eval)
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


def needs_interpolation(times: NDArray[np.float64] | None, start: float, end: float) -> bool:
    if times is None or not times.size:
        return False
    return bool(times[0] < end if end >= start else times[0] > end)


def breakpoints_within(
    breakpoints: ArrayLike | None, start: float, end: float
) -> NDArray[np.float64] | None:
    """In the span's direction, and each once. None if there are none."""
    if breakpoints is None or (isinstance(breakpoints, tuple) and not breakpoints):
        return None
    refuse_mask("breakpoints", breakpoints)
    times = np.asarray(breakpoints)
    if times.dtype.kind not in "iuf":
        raise TypeError(f"breakpoints must be real numbers, not {times.dtype}")
    if times.ndim > 1:
        raise ValueError(f"breakpoints must be 1-D, not of shape {times.shape}")
    if np.isnan(times).any():
        raise ValueError("a breakpoint is NaN")
    times = np.unique(times.astype(float))
    times = times[(times >= min(start, end)) & (times <= max(start, end)) & np.isfinite(times)]
    if not times.size:
        return None
    return np.ascontiguousarray(times if end >= start else times[::-1])


Tolerance = float | NDArray[np.float64]  # for all components, or for each


def _tolerance(name: str, value: Any, size: int, least: float, most: float) -> Tolerance:
    if isinstance(value, float) and least <= value <= most:
        return value
    refuse_mask(name, value)
    tolerance = np.asarray(value)
    if tolerance.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a real number or an array of them")
    if tolerance.shape not in ((), (size,)):
        raise ValueError(f"{name} must be a number or have shape ({size},), not {tolerance.shape}")
    if not np.all(tolerance >= 0):
        raise ValueError(f"{name} must not be negative or NaN")
    if name == "rtol" and np.any(tolerance < least):
        warnings.warn(
            f"rtol is too small for this precision; using {least:.3g}",
            stacklevel=users_stacklevel(),
        )
    tolerance = np.clip(tolerance.astype(float), least, most)
    return tolerance if tolerance.ndim else float(tolerance)


def least_rtol(y: State) -> float:
    return 100 * (2.0**-23 if y.real.itemsize == 4 else 2.0**-52)


def tolerances(y: State, rtol: Any, atol: Any) -> tuple[Tolerance, Tolerance]:
    # An infinite tolerance, which ignores a component, would look like a state that has blown up.
    # The solver divides by their sum, so that must not be 0.
    return (
        _tolerance("rtol", rtol, y.shape[-1], least_rtol(y), 1e100),
        _tolerance("atol", atol, y.shape[-1], sys.float_info.min, 1e300),
    )


def _split(tolerance: Tolerance) -> tuple[float, DeviceArray | None]:
    return (tolerance, None) if isinstance(tolerance, float) else (1.0, asarray(tolerance))


class StepOptions(NamedTuple):
    """What controls the steps. It belongs to no device."""

    t0: float
    t_end: float
    rtol: Tolerance
    atol: Tolerance
    first_step: float  # 0 to have it chosen
    max_step: float
    step_limit: int
    breakpoints: NDArray[np.float64] | None
    min_step: float = 0

    @property
    def has_breakpoints(self) -> bool:
        return self.breakpoints is not None

    @property
    def has_scalar_tolerances(self) -> bool:
        return isinstance(self.rtol, float) and isinstance(self.atol, float)

    def job(self, members: int = 1) -> Job:
        """On the current device."""
        (rtol, rtols), (atol, atols) = _split(self.rtol), _split(self.atol)
        return Job(
            members=members,
            t0=self.t0,
            t_end=self.t_end,
            first_step=self.first_step,
            max_step=self.max_step,
            min_step=self.min_step,
            tolerances=Tolerances(rtol, atol, rtols, atols),
            step_limit=self.step_limit,
            breakpoint_count=0 if self.breakpoints is None else self.breakpoints.size,
            breakpoints=None if self.breakpoints is None else asarray(self.breakpoints),
        )


def step_options(
    y: State,
    span: tuple[float, float],
    rtol: Any,
    atol: Any,
    first_step: Any,
    max_step: Any,
    step_limit: Any,
    breakpoints: ArrayLike | None = None,
    min_step: Any = None,
) -> StepOptions:
    rtol, atol = tolerances(y, rtol, atol)
    longest = real_number("max_step", max_step)
    if longest <= 0:
        raise ValueError(f"max_step must be positive, not {max_step}")
    first = 0.0 if first_step is None else real_number("first_step", first_step)
    if first_step is not None and not 0 < first <= abs(span[1] - span[0]):
        raise ValueError(f"first_step must be positive and within the span, not {first_step}")
    shortest = 0.0 if min_step is None else real_number("min_step", min_step)
    if not 0 <= shortest <= longest or math.isinf(shortest):
        raise ValueError(f"min_step must be finite, and from 0 to max_step, not {min_step}")
    if operator.index(step_limit) < 1:
        raise ValueError(f"step_limit must be at least 1, not {step_limit}")
    limit = min(operator.index(step_limit), MAX_STEPS)
    times = breakpoints_within(breakpoints, *span)
    return StepOptions(*span, rtol, atol, first, longest, limit, times, shortest)


class JacobianOptions(NamedTuple):
    """SciPy's, as they were given."""

    jac: Any
    jac_sparsity: Any
    lband: Any
    uband: Any

    @property
    def are_given(self) -> bool:
        return any(value is not None for value in self)


def warn_of_unused_options(
    method: str, takes_hints: bool, hints: JacobianOptions, min_step: Any
) -> None:
    """SciPy's methods ignore one another's, with a warning."""
    unused = {} if takes_hints else hints._asdict()
    unused["min_step"] = None if method == "auto" else min_step
    if given := [f"`{name}`" for name, value in unused.items() if value is not None]:
        kind = method if takes_hints else "an explicit method"
        warnings.warn(
            f"these arguments have no effect with {kind}: {', '.join(given)}",
            stacklevel=users_stacklevel(),
        )


class Norm(enum.Enum):
    BOUNDED_RMS = None  # the larger of the RMS and a tenth of the max
    RMS = "rms"
    MAX = "max"


def find_norm(norm: Any) -> Norm:
    if norm is not None and not (isinstance(norm, str) and norm in ("rms", "max")):
        raise ValueError(f"norm must be None, 'rms' or 'max', not {norm!r}")
    return Norm(norm)
