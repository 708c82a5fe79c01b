"""Checking a distribution's parameters, as numpy.random.Generator does.

A parameter becomes a NumPy scalar or a device array. Checking one that is on the device waits.
"""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern._array import asarray, share_array
from gpukern._core import DeviceArray

DType = np.dtype[Any]


def real_dtype(function: str, dtype: DTypeLike) -> DType:
    if (found := np.dtype(dtype)) not in (np.float32, np.float64):
        raise TypeError(f"Unsupported dtype {found!r} for {function}: it has float32 and float64")
    return found


def integer_dtype(dtype: DTypeLike) -> DType:
    if (found := np.dtype(dtype)).kind not in "biu":
        raise TypeError(f"Unsupported dtype {found!r} for integers")
    if not found.isnative:
        raise ValueError(f"integers() cannot give {found!r}, whose byte order is not native")
    return found


def as_given(value: Any) -> Any:
    """An array on the device if it is there, and otherwise on the host."""
    is_number = isinstance(value, int | float | np.generic)
    shared = None if is_number else share_array(value)
    return np.asarray(value) if shared is None else shared


def as_bound(value: Any) -> Any:
    """The same, but a list's integers stay exact: NumPy would make floats of [-1, 2**63]."""
    return np.array(value, object) if isinstance(value, list | tuple) else as_given(value)


def shape_of(size: Any, *parameters: Any) -> tuple[int, ...]:
    shapes = [parameter.shape for parameter in parameters if parameter.shape]
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = tuple(map(operator.index, size if np.iterable(size) else [size]))
    if shapes and np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"size {shape} is not compatible with parameters of shapes {shapes}")
    return shape


def placed(value: Any, dtype: DType) -> Any:
    if isinstance(value, DeviceArray):
        return value.astype(dtype, copy=False)
    with np.errstate(over="ignore"):
        return asarray(value.astype(dtype)) if value.ndim else dtype.type(value)


def _side_by_side(first: Any, second: Any) -> tuple[Any, Any]:
    """Both on the host, or both fit for arithmetic on the device."""
    if isinstance(first, DeviceArray) or isinstance(second, DeviceArray):
        return placed(first, first.dtype), placed(second, second.dtype)
    return first, second


def real(name: str, value: Any) -> Any:
    if value.dtype.kind not in "biufO":
        raise TypeError(f"{name} must be real, not {value.dtype}")
    if value.dtype == object:  # astype would make NaN of None.
        return np.reshape([float(item) for item in value.flat], value.shape)
    return value.astype(float, copy=False)


def check_scale(scale: Any) -> None:
    if (np.signbit(scale) & (scale == scale)).any():
        raise ValueError("scale < 0")


def uniform_parameters(low: Any, high: Any, dtype: DType) -> tuple[Any, Any]:
    """The lower end and the width."""
    low, high = _side_by_side(low, high)
    with np.errstate(all="ignore"):
        width = high - low
    largest = np.finfo(dtype).max
    if not ((abs(width) <= largest) & (abs(low) <= largest) & (abs(high) <= largest)).all():
        raise OverflowError(f"high - low range exceeds valid bounds for {dtype}")
    if (width < 0).any():
        raise ValueError("high - low < 0")
    # The width is that between the rounded ends, or a draw could pass the upper one.
    low, high = placed(low, dtype), placed(high, dtype)
    with np.errstate(over="ignore"):
        return low, np.minimum(high - low, largest)


def _integer_bound(name: str, value: Any, shift: int, dtype: DType) -> Any:
    """`value` less `shift`, in the dtype and where it was. A fraction is dropped, as in NumPy."""
    if value.dtype.kind not in "biufO":
        raise TypeError(f"{name} must be an integer, not {value.dtype}")
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    ends = (value.min(), value.max()) if value.ndim else (value.item(),) * 2
    smallest, largest = (int(end) - shift for end in ends)
    if name == "high" and smallest < least:
        raise ValueError("low >= high" if shift else "low > high")
    if smallest < least or largest > most:
        raise ValueError(f"{name} is out of bounds for {dtype}")
    if not value.ndim:
        return dtype.type(smallest)
    if value.dtype.kind in "fO":  # 2**64 fits no dtype of integers.
        return np.array([int(x) - shift for x in np.asarray(value).flat], dtype).reshape(
            value.shape
        )
    return (value.astype(np.uint64) - shift).astype(dtype)


def integer_parameters(low: Any, high: Any, dtype: DType, endpoint: bool) -> tuple[Any, Any]:
    """The lowest and the highest value."""
    lowest, highest = _side_by_side(
        _integer_bound("low", low, 0, dtype), _integer_bound("high", high, int(not endpoint), dtype)
    )
    if (lowest > highest).any():
        raise ValueError("low > high" if endpoint else "low >= high")
    return placed(lowest, dtype), placed(highest, dtype)
