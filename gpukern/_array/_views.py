"""NumPy's functions that look at an array's memory in another way."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array._interop import share_array
from gpukern._core import Device, DeviceArray, Stream


def device_array(function: str, value: Any) -> DeviceArray:
    if (array := share_array(value)) is None:
        name = type(value).__name__
        raise TypeError(f"{function}() takes device arrays, not {name}; see gk.asarray()")
    return array


def place_of(array: DeviceArray, stream: Stream | None) -> Stream | Device:
    """What to make current for work on the array."""
    array.to_device(array.device, stream=stream)  # This only checks the stream.
    return stream or array.device


def as_numpy_gives(result: DeviceArray) -> DeviceArray:
    """A result without dimensions is a value, since NumPy's would be a scalar."""
    return result if result.ndim else result[()]


def restrided(
    array: DeviceArray,
    shape: Sequence[int],
    strides: Sequence[int],
    offset: int = 0,
    dtype: DTypeLike | None = None,
) -> DeviceArray:
    """A view that starts `offset` bytes on. The caller sees that it stays among the elements."""
    return _core.restride(array, offset, array.dtype if dtype is None else dtype, shape, strides)


def transpose(x: Any, axes: Sequence[int] | None = None) -> DeviceArray:
    """A view with the axes in this order, or reversed."""
    array = device_array("transpose", x)
    if axes is None:
        return array.T
    order = normalize_axis_tuple(axes, array.ndim)
    if len(order) != array.ndim:
        raise ValueError(f"{axes} is no order of the {array.ndim} axes of the array")
    return restrided(array, [array.shape[d] for d in order], [array.strides[d] for d in order])


def ravel(x: Any, *, stream: Stream | None = None) -> DeviceArray:
    """The elements in C order, contiguous: a view if they are so already, and otherwise a copy."""
    array = device_array("ravel", x)
    array = array.to_device(array.device, stream=stream)  # This only checks the stream.
    return (array if array._contiguous else array.copy(stream=stream)).reshape(-1)


def real(x: Any) -> DeviceArray:
    """`x.real`: a view of the real parts."""
    return device_array("real", x).real


def imag(x: Any) -> DeviceArray:
    """`x.imag`: a view of the imaginary parts, or zeros for a real array."""
    return device_array("imag", x).imag


def diagonal(
    x: Any, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
) -> DeviceArray:
    """A view of the elements [i, i + offset] of two axes, along a new last axis."""
    array, offset = device_array("diagonal", x), operator.index(offset)
    if array.ndim < 2:
        raise ValueError(f"a diagonal needs at least two dimensions, not shape {array.shape}")
    pair = [normalize_axis_index(operator.index(axis), array.ndim) for axis in (axis1, axis2)]
    if pair[0] == pair[1]:
        raise ValueError(f"a diagonal needs two different axes, not {axis1} and {axis2}")
    others = [axis for axis in range(array.ndim) if axis not in pair]
    corner = transpose(array, others + pair)[..., max(-offset, 0) :, max(offset, 0) :]
    shape = (*corner.shape[:-2], min(corner.shape[-2:]))
    if corner.size == 0:
        return corner.reshape(shape)
    return restrided(corner, shape, (*corner.strides[:-2], sum(corner.strides[-2:])))
