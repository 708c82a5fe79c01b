"""NumPy's views, as Regions."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukern._trace._graph import Region, Shape

_ELEMENT = bytes(32)


def blank(shape: Shape, dtype: DTypeLike = bool) -> NDArray[Any]:
    """Zeros that take no memory, of which NumPy can be asked a shape, a dtype or an error."""
    return np.ndarray(shape, dtype, _ELEMENT, 0, (0,) * len(shape))


def long_axes(shape: Shape) -> int:
    return len(shape) - shape.count(1)


def spelled_out(items: Sequence[Any], used: int, ndim: int) -> list[Any]:
    """An index that has items for `used` axes, with slices for all the others."""
    if used > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {used} were indexed"
        )
    dots = [k for k, item in enumerate(items) if item is ...]
    if len(dots) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    at = dots[0] if dots else len(items)
    return [*items[:at], *[slice(None)] * (ndim - used), *items[at + 1 :]]


def position(index: Any, length: int, axis: int) -> int:
    number = operator.index(index)
    if not -length <= number < length:
        raise IndexError(f"index {number} is out of bounds for axis {axis} with size {length}")
    return number % length


def indexed(region: Region, items: Sequence[Any]) -> Region:
    """The items are integers, slices, None and the ellipsis."""
    used = len([item for item in items if item is not None and item is not ...])
    if not used == len(items) == len(region.shape):
        items = spelled_out(items, used, len(region.shape))
    offset, shape, strides, axis = region.offset, [], [], 0
    for item in items:
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        length, stride = region.shape[axis], region.strides[axis]
        if type(item) is slice:
            chosen = range(*item.indices(length))
            offset += chosen.start * stride if chosen else 0
            shape.append(len(chosen))
            strides.append(stride * chosen.step)
        else:
            offset += position(item, length, axis) * stride
        axis += 1
    return Region(offset, tuple(shape), tuple(strides))


def permuted(region: Region, axes: Sequence[int]) -> Region:
    shape, strides = (tuple(x[k] for k in axes) for x in (region.shape, region.strides))
    return Region(region.offset, shape, strides)


def reshaped(region: Region, shape: Shape) -> Region | None:
    """None where NumPy copies."""
    if region.size <= 1:
        return Region.whole(shape, region.offset)
    merged = region.merged()
    runs = list(zip(merged.shape, merged.strides, strict=True))
    strides: list[int] = []
    left, stride = runs.pop()
    for length in reversed(shape):
        if left == 1 and runs:
            left, stride = runs.pop()
        if left % length:
            return None
        strides.append(stride)
        left, stride = left // length, stride * length
    return Region(region.offset, shape, tuple(reversed(strides)))


def scaled(region: Region, factor: int, shift: int = 0) -> Region:
    strides = tuple(stride * factor for stride in region.strides)
    return Region(region.offset * factor + shift, region.shape, strides)


def halved(region: Region) -> Region | None:
    """Of the pairs that the indices lie in, if they are all first or all second in theirs."""
    if any(n > 1 and stride % 2 for n, stride in zip(region.shape, region.strides, strict=True)):
        return None
    return Region(region.offset // 2, region.shape, tuple(s // 2 for s in region.strides))


def place_in(region: Region, index: int) -> int | None:
    """Which element of a nested Region, in C order, has this index."""
    rest, place = index - region.bounds()[0], 0
    for axis in sorted(range(len(region.shape)), key=lambda k: -abs(region.strides[k])):
        length, stride = region.shape[axis], region.strides[axis]
        if length > 1:
            step, rest = divmod(rest, abs(stride))
            if not 0 <= step < length:
                return None
            step = step if stride > 0 else length - 1 - step
            place += step * math.prod(region.shape[axis + 1 :])
    return None if rest else place


def descends(shape: Shape, strides: Sequence[int]) -> bool:
    """Whether the axes lie in memory in C's order, with or without gaps. One that repeats its
    elements has no place: NumPy's copies make it the innermost."""
    steps = [abs(s) for n, s in zip(shape, strides, strict=True) if n > 1]
    return 0 not in steps and steps == sorted(steps, reverse=True)
