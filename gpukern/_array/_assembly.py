"""Arrays made of other arrays' elements."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _functions
from gpukern._array._creation import asarray
from gpukern._array._interop import share_array
from gpukern._array._moving import Selection, gather
from gpukern._array._subscripts import as_positions, check_range
from gpukern._array._views import as_numpy_gives, device_array, place_of, ravel
from gpukern._core import DeviceArray, Stream


def _check_out(function: str, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if out.shape != shape:
        raise ValueError(f"{function}() gives shape {shape}, but out has {out.shape}")
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"{function}() cannot cast {dtype} to {out.dtype}")


def _parts(function: str, arrays: Iterable[Any]) -> list[DeviceArray]:
    if not (parts := [device_array(function, array) for array in arrays]):
        raise ValueError(f"{function}() needs at least one array")
    if len(devices := {str(part.device) for part in parts}) > 1:
        raise ValueError(f"{function}(): the arrays are on {' and '.join(sorted(devices))}")
    return parts


def _join(
    function: str,
    parts: list[DeviceArray],
    axis: int,
    out: Any,
    dtype: DTypeLike | None,
    stream: Stream | None,
) -> DeviceArray:
    first = parts[0].shape
    axis = normalize_axis_index(axis, len(first))
    for part in parts:
        same = (*part.shape[:axis], first[axis], *part.shape[axis + 1 :]) == first
        if part.ndim != len(first) or not same:
            raise ValueError(f"cannot join shapes {first} and {part.shape} along axis {axis}")
    shape = (*first[:axis], sum(part.shape[axis] for part in parts), *first[axis + 1 :])
    common = np.result_type(*{part.dtype for part in parts})
    result = _core.empty(
        shape, common if dtype is None else dtype, device=parts[0].device, stream=stream
    )
    for part in parts:
        _check_out(function, result, shape, part.dtype)
    if out is not None:
        out = device_array(function, out)
        _check_out(function, out, shape, result.dtype)
    start = 0
    with stream or result.device:
        for part in parts:
            stop = start + part.shape[axis]
            result[(slice(None),) * axis + (slice(start, stop),)] = part
            start = stop
        if out is not None:  # It may overlap a part.
            out[...] = result
    return result if out is None else out


def concatenate(
    arrays: Iterable[Any],
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """Device arrays joined along an axis that they have; with `axis=None`, flattened and joined."""
    parts = _parts("concatenate", arrays)
    if axis is None:
        parts, axis = [ravel(part, stream=stream) for part in parts], 0
    return _join("concatenate", parts, axis, out, dtype, stream)


def stack(
    arrays: Iterable[Any],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """Device arrays of one shape, joined along a new axis. Among 0-d arrays may be numbers."""
    items = list(arrays)
    if device := next((item.device for item in items if isinstance(item, DeviceArray)), None):
        items = [asarray(x, None, device, stream=stream) if np.isscalar(x) else x for x in items]
    parts = _parts("stack", items)
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"stack() needs arrays of one shape, not {sorted(shapes)}")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    parts = [part[(slice(None),) * axis + (None,)] for part in parts]
    return _join("stack", parts, axis, out, dtype, stream)


def roll(
    x: Any,
    shift: int | Sequence[int],
    axis: int | Sequence[int] | None = None,
    *,
    stream: Stream | None = None,
) -> DeviceArray:
    """A copy with the elements shifted periodically along axes, or in flat order, as numpy.roll."""
    array = device_array("roll", x)
    if axis is None:
        return roll(ravel(array, stream=stream), shift, 0, stream=stream).reshape(array.shape)
    pairs = np.broadcast(np.array(shift, object), np.array(axis, object))
    if pairs.ndim > 1:
        raise ValueError("roll() takes integers or sequences of them for shift and axis")
    shifts = [0] * array.ndim
    for distance, along in pairs:
        shifts[normalize_axis_index(along, array.ndim)] += operator.index(distance)
    result = _core.empty(array.shape, array.dtype, device=array.device, stream=stream)
    with stream or result.device:
        for pieces in itertools.product(*map(_rolled_pieces, array.shape, shifts)):
            result[tuple(to for _, to in pieces)] = array[(*(source for source, _ in pieces), ...)]
    return result


def _rolled_pieces(length: int, shift: int) -> list[tuple[slice, slice]]:
    """Where each run of an axis comes from, and where it goes."""
    if length == 0 or (shift := shift % length) == 0:
        return [(slice(None), slice(None))]
    return [(slice(-shift), slice(shift, None)), (slice(-shift, None), slice(shift))]


def positions_in_range(indices: Any, axis: int, length: int, mode: str) -> DeviceArray:
    """Each is then from -length to length - 1."""
    shared = share_array(indices)
    given: Any = np.asarray(indices) if shared is None else shared
    if given.size and given.dtype.kind not in "iu":
        raise TypeError(f"take() and put() need integer indices, not {given.dtype}")
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise" or length == 0:
        check_range(given, axis, length)
    positions = as_positions(given)
    if mode == "wrap":
        return positions % length
    return _functions.clip(positions, 0, length - 1) if mode == "clip" else positions


def take(
    x: Any,
    indices: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
    *,
    stream: Stream | None = None,
) -> DeviceArray:
    """The elements at `indices` along an axis, or of the flattened array, as numpy.take gives.

    Checking indices that are on the device waits for it; "wrap" and "clip" do not.
    """
    array = device_array("take", x)
    if axis is None:
        axis, stop = 0, array.ndim
    else:
        axis = normalize_axis_index(operator.index(axis), array.ndim)
        stop = axis + 1
    with place_of(array, stream):
        positions = positions_in_range(indices, axis, math.prod(array.shape[axis:stop]), mode)
        selection = Selection(array, axis, stop, positions)
        if out is None:
            return as_numpy_gives(gather(selection))
        target = device_array("take", out)
        _check_out("take", target, selection.shape, array.dtype)
        target[...] = gather(selection)
        return target
