"""Making device arrays."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpukern._array._builtins import sequence_kernel
from gpukern._array._interop import share_array
from gpukern._core import Device, DeviceArray, Stream, empty

Shape = SupportsIndex | Sequence[SupportsIndex]
Place = Device | str | None


def asarray(
    obj: Any, dtype: DTypeLike | None = None, device: Place = None, *, stream: Stream | None = None
) -> DeviceArray:
    """`obj` as a device array.

    Host data is copied to `device`, or to the current one. Data on a device (a DeviceArray, or
    a GPU array with DLPack or __cuda_array_interface__) is shared, unless `dtype` or `device`
    asks for another.
    """
    array = share_array(obj)
    if array is not None:
        if device is not None:
            array = array.to_device(device, stream=stream)
        return array if dtype is None else array.astype(dtype, copy=False, stream=stream)
    host = np.asanyarray(obj, dtype)  # A mask must reach set(), which refuses it.
    if host.dtype == object and hasattr(obj, "tocsr"):
        raise TypeError(
            "device arrays are dense. Upload the sparse matrix's toarray(), or the data, indices "
            "and indptr of its tocsr()"
        )
    array = empty(host.shape, host.dtype.newbyteorder("="), device=device, stream=stream)
    array.set(host, stream=stream)
    return array


def upload_tolerance(name: str, value: Any, device: Device, stream: Stream | None) -> DeviceArray:
    """A tolerance of error_norm that is not a plain number, as a device array."""
    array = share_array(value)
    data = np.asarray(value) if array is None else array
    if data.dtype.kind not in "iuf":
        given = type(value).__name__ if data.dtype.kind in "OU" else data.dtype
        raise TypeError(f"{name} must be a real number or an array of them, not {given}")
    if isinstance(data, DeviceArray):
        return data
    if not np.all(np.isfinite(data) & (data >= 0)):
        raise ValueError(f"every element of {name} must be finite and not negative")
    return asarray(data, None, device, stream=stream)


def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """A new array whose elements are all `fill_value`, which gives the default dtype."""
    if dtype is None:
        shared = share_array(fill_value)
        dtype = (np.asarray(fill_value) if shared is None else shared).dtype
    array = empty(shape, dtype, device=device, stream=stream)
    if np.ndim(fill_value) == 0 or array.dtype.names:
        array.fill(fill_value, stream=stream)
    else:
        with stream or array.device:
            array[...] = fill_value
    return array


def zeros(
    shape: Shape,
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """A new array of zeros. The default dtype is float64."""
    return full(shape, np.zeros((), dtype), dtype, device=device, stream=stream)


def ones(
    shape: Shape,
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """A new array of ones. The default dtype is float64."""
    return full(shape, np.ones((), dtype), dtype, device=device, stream=stream)


class _Form(NamedTuple):
    shape: Shape
    dtype: DTypeLike
    device: Place


def _like(prototype: Any, dtype: DTypeLike | None, shape: Shape | None, device: Place) -> _Form:
    array = share_array(prototype)
    model = np.asarray(prototype) if array is None else array
    return _Form(
        model.shape if shape is None else shape,
        model.dtype.newbyteorder("=") if dtype is None else dtype,
        array.device if device is None and array is not None else device,
    )


def empty_like(
    prototype: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """`empty`, with the shape, dtype and device of a device or host array."""
    form = _like(prototype, dtype, shape, device)
    return empty(form.shape, form.dtype, device=form.device, stream=stream)


def zeros_like(
    prototype: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """`zeros`, with the shape, dtype and device of a device or host array."""
    form = _like(prototype, dtype, shape, device)
    return zeros(form.shape, form.dtype, device=form.device, stream=stream)


def ones_like(
    prototype: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """`ones`, with the shape, dtype and device of a device or host array."""
    form = _like(prototype, dtype, shape, device)
    return ones(form.shape, form.dtype, device=form.device, stream=stream)


def full_like(
    prototype: Any,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """`full`, with the shape, dtype and device of a device or host array."""
    form = _like(prototype, dtype, shape, device)
    return full(form.shape, fill_value, form.dtype, device=form.device, stream=stream)


def _new_sequence(size: int, dtype: DTypeLike, device: Place, stream: Stream | None) -> DeviceArray:
    if np.dtype(dtype).kind not in "iufc":
        raise TypeError(f"evenly spaced values need a dtype of numbers, not {np.dtype(dtype)}")
    return empty(size, dtype, device=device, stream=stream)


def _fill_sequence(
    array: DeviceArray, first: Any, step: Any, exact: tuple[int, Any], stream: Stream | None
) -> DeviceArray:
    """The NumPy scalar `first` gives the type to compute in."""
    floor = array.dtype.kind in "iu" and first.dtype.kind == "f"
    if array.size:
        kernel = sequence_kernel(array.device, array.dtype, first.dtype, floor)
        size = array.size
        kernel(array, size, first, step, *exact, size=size, grid_stride=True, stream=stream)
    return array


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """The values of numpy.arange, computed on the device. The arguments are real."""
    if stop is None:
        start, stop = 0, start
    given = [np.asarray(value) for value in (start, stop, step)]
    if any(value.ndim or value.dtype.kind not in "biuf" for value in given):
        raise TypeError(f"arange() takes real numbers, not {start!r}, {stop!r} and {step!r}")
    # The count is worked out in the precision of NumPy's floats, if there are any.
    start, stop, step = (
        value if isinstance(value, np.floating) else array.item()
        for value, array in zip((start, stop, step), given, strict=True)
    )
    if step == 0 or not all(map(math.isfinite, (start, stop, step))):
        raise ValueError(f"cannot count from {start} to {stop} in steps of {step}")
    if dtype is None:
        dtype = np.result_type(np.int64, *given)
    size = max(0, math.ceil((stop - start) / step))
    array = _new_sequence(size, dtype, device, stream)
    # NumPy takes its step from the first two elements, as the dtype holds them.
    ends = np.array([start if size > 0 else 0, start + step if size > 1 else 0], array.dtype)
    ends = ends.astype(np.float32 if array.dtype == np.float16 else array.dtype)
    return _fill_sequence(array, ends[0], np.diff(ends)[0], (1, ends[1]), stream)


def linspace(
    start: complex,
    stop: complex,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: Place = None,
    stream: Stream | None = None,
) -> DeviceArray:
    """The values of numpy.linspace, computed on the device. The ends are scalars."""
    size = operator.index(num)
    if size < 0 or np.ndim(start) or np.ndim(stop):
        raise ValueError("linspace() takes two scalars and a count that is not negative")
    natural = np.linspace(start, stop, 0).dtype
    first, last = np.array([start, stop], np.result_type(natural, np.float32))
    intervals = size - bool(endpoint)
    step = (last - first) / max(intervals, 1)
    array = _new_sequence(size, natural if dtype is None else dtype, device, stream)
    return _fill_sequence(array, first, step, (intervals if intervals > 0 else -1, last), stream)
