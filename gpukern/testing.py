"""Assertions about device arrays, for any test framework."""

import functools
import math
import numbers
from typing import Any

import numpy as np

from gpukern._array import Elementwise, Reduction, asarray, share_array
from gpukern._compile import KERNELS, read_source
from gpukern._core import DeviceArray, argmax, empty

__all__ = ["assert_allclose"]

_PARAMETERS = "A actual, B desired, double rtol, double atol, bool equal_nan"
_BADNESS = "gk::testing::badness(actual, desired, rtol, atol, equal_nan)"


@functools.cache
def _kernels() -> tuple[Reduction, Elementwise]:
    """One counts the elements that differ, and the other says how badly each does."""
    preamble = read_source(KERNELS / "testing.cuh")
    count = Reduction(
        _PARAMETERS,
        map=f"{_BADNESS} != 0",
        reduce="a + b",
        identity="0",
        dtype=np.int64,
        preamble=preamble,
    )
    rate = Elementwise(f"{_PARAMETERS}, double& out", f"out = {_BADNESS}", preamble=preamble)
    return count, rate


def _tolerance(name: str, value: float) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return float(value)


def _numeric(name: str, value: Any) -> Any:
    """A device array if `value` is on a device, and otherwise a NumPy array."""
    shared = share_array(value)
    array = np.asanyarray(value) if shared is None else shared
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, but its dtype is {array.dtype}")
    return array


def _element(array: DeviceArray, index: tuple[int, ...]) -> Any:
    """What broadcasting puts at `index`."""
    own = zip(index[len(index) - array.ndim :], array.shape, strict=True)
    return array[(*(i % size for i, size in own), ...)].get()[()]


def _describe(actual: Any, desired: Any, rtol: float, atol: float) -> list[str]:
    difference = actual.item() - desired.item()
    rows = {"actual": str(actual), "desired": str(desired)}
    if np.isfinite(actual) and np.isfinite(desired):
        allowed = rtol * desired.item()
        rows["difference"] = f"{math.hypot(difference.real, difference.imag):.6g}"
        rows["allowed"] = f"{atol + math.hypot(allowed.real, allowed.imag):.6g}"
    lines = [f"  {name:12}{text}" for name, text in rows.items()]
    if np.isnan(actual) and np.isnan(desired):
        lines.append("NaN matches NaN only with equal_nan=True")
    return lines


def _stretches(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    """As broadcasting does, but an element is never stretched to none."""
    pairs = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(own == other or own == 1 < other for own, other in pairs)


def _disagreement(
    actual: Any, desired: Any, rtol: float, atol: float, equal_nan: bool, strict: bool
) -> list[str]:
    """The lines of a report, or none if the arrays agree."""
    if strict and (actual.shape, actual.dtype.name) != (desired.shape, desired.dtype.name):
        return [
            f"actual is {actual.dtype} of shape {actual.shape}, "
            f"but desired is {desired.dtype} of shape {desired.shape}"
        ]
    shape = actual.shape or desired.shape
    if desired.shape and not _stretches(desired.shape, shape):
        return [f"actual has shape {actual.shape}, but desired has shape {desired.shape}"]

    device = next((x.device for x in (actual, desired) if isinstance(x, DeviceArray)), None)
    actual, desired = asarray(actual, device=device), asarray(desired, device=device)
    count, rate = _kernels()
    if not (wrong := count(actual, desired, rtol, atol, equal_nan)):
        return []
    badness = empty(shape, device=actual.device)
    rate(actual, desired, rtol, atol, equal_nan, badness)
    index = tuple(map(int, np.unravel_index(argmax(badness), shape)))
    return [
        f"{wrong:,} of {badness.size:,} elements differ by more than rtol={rtol:g}, atol={atol:g}",
        f"the worst is at index {index[0] if len(index) == 1 else index}:",
        *_describe(_element(actual, index), _element(desired, index), rtol, atol),
    ]


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: float = 1e-7,
    atol: float = 0,
    equal_nan: bool = False,
    err_msg: str = "",
    *,
    strict: bool = False,
) -> None:
    """Raise AssertionError unless all `abs(actual - desired) <= atol + rtol * abs(desired)`.

    Either may be a device array, host data or a number, and `desired` broadcasts to `actual`;
    with `strict`, their shapes and dtypes must be equal. They are compared on the device, and the
    message names the worst element. NaN fails, unless `equal_nan` lets it match NaN. An infinity
    matches only itself.
    """
    __tracebackhide__ = True  # for pytest
    arrays = _numeric("actual", actual), _numeric("desired", desired)
    tolerances = _tolerance("rtol", rtol), _tolerance("atol", atol)
    if lines := _disagreement(*arrays, *tolerances, bool(equal_nan), strict):
        raise AssertionError("\n".join([*lines, str(err_msg)] if err_msg else lines))
