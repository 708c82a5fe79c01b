"""Making nodes. Arguments have been checked, and have the dtypes that NumPy would compute in."""

import contextvars
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukern._core import DeviceArray
from gpukern._trace._graph._nodes import Fold, Function, Node, Op, Placed, Region, Shape, part_dtype

MAX_WHOLE_EXPONENT = 16  # up to which a power is multiplied out
FFT_FACTORS = (2, 3, 5)

# While it is set, each Function is Placed where this says. That is slow, and only for messages.
locator: contextvars.ContextVar[Callable[[], tuple[str, int] | None] | None]
locator = contextvars.ContextVar("gpukern's locator", default=None)


def _function(name: str, exponent: int = 0) -> Function:
    if (locate := locator.get()) is None:
        return Function(name, exponent)
    placed = Placed(name, exponent)
    placed.place = locate()
    return placed


def argument(number: int, shape: Shape, dtype: DTypeLike) -> Node:
    return Node(Op.INPUT, (), shape, np.dtype(dtype), number)


def constant(value: Any, dtype: DTypeLike | None = None) -> Node:
    """It is not copied, so it must not change while the graph is in use."""
    array = value if isinstance(value, DeviceArray) else np.asarray(value, dtype)
    return Node(Op.CONSTANT, (), array.shape, array.dtype, array)


def is_known(node: Node) -> bool:
    """Whether `detail` is its value, on the host."""
    return node.op is Op.CONSTANT and isinstance(node.detail, np.ndarray)


def _is_truncation(x: Node) -> bool:
    """Of one real number, to an integer of Python's."""
    is_cast = x.function == "cast"
    return is_cast and not x.shape and x.dtype == np.int64 and x.inputs[0].dtype.kind == "f"


def cast(x: Node, dtype: DTypeLike) -> Node:
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if dtype.kind in "fc" and _is_truncation(x):
        # Python's round() and int() hold 1e20, which 64 bits do not. The 0 is for the sign of -0.0.
        whole = elementwise("trunc", x.inputs, x.inputs[0].dtype)
        return cast(elementwise("add", [whole, constant(0, whole.dtype)], whole.dtype), dtype)
    if is_known(x) and not x.shape:
        # A real factor of a complex number stays visible as one.
        stays_real = dtype.kind == "c" and x.dtype.kind != "c"
        x = constant(x.detail.astype(part_dtype(dtype) if stays_real else dtype))
    return x if x.dtype == dtype else Node(Op.MAP, (x,), x.shape, dtype, _function("cast"))


def _power(base: Node, exponent: Node) -> Node | None:
    """For the exponents that need no logarithm."""
    while exponent.function == "cast" and exponent.dtype.kind == "c":
        exponent = exponent.inputs[0]
    if base.dtype.kind not in "fc" or exponent.shape or not is_known(exponent):
        return None
    value = complex(exponent.detail)
    if value == 0.5:
        return elementwise("sqrt", [base], base.dtype)
    if value.imag or not abs(value) <= MAX_WHOLE_EXPONENT or not value.real.is_integer():
        return None
    return Node(Op.MAP, (base,), base.shape, base.dtype, _function("whole_power", int(value.real)))


def elementwise(name: str, inputs: Sequence[Node], dtype: DTypeLike) -> Node:
    """The inputs are broadcast together; `dtype` is the result's."""
    if name == "power" and (quicker := _power(*inputs)):
        return quicker
    shapes = {x.shape for x in inputs if x.shape}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    if len(shapes) > 1:
        inputs = [broadcast(x, shape) if x.shape else x for x in inputs]
    return Node(Op.MAP, tuple(inputs), shape, np.dtype(dtype), _function(name))


def where(condition: Node, if_true: Node, if_false: Node) -> Node:
    return elementwise("where", [condition, if_true, if_false], if_true.dtype)


def view(x: Node, region: Region) -> Node:
    """The Region is of x's flat indices."""
    if x.op is Op.VIEW and x.detail.is_run():
        return view(x.inputs[0], region._replace(offset=region.offset + x.detail.offset))
    if region.shape == x.shape and region.is_run():
        return x
    return Node(Op.VIEW, (x,), region.shape, x.dtype, region)


def reshape(x: Node, shape: Shape) -> Node:
    return view(x, Region.whole(shape))


def transpose(x: Node, axes: Sequence[int]) -> Node:
    strides = Region.whole(x.shape).strides
    return view(x, Region(0, tuple(x.shape[k] for k in axes), tuple(strides[k] for k in axes)))


def broadcast(x: Node, shape: Shape) -> Node:
    own = Region.whole((1,) * (len(shape) - len(x.shape)) + x.shape)
    strides = tuple(0 if n == 1 else s for n, s in zip(own.shape, own.strides, strict=True))
    return view(x, Region(0, shape, strides))


def roll(x: Node, shift: int, axis: int) -> Node:
    """`axis` is not negative."""
    shift = shift % x.shape[axis] if x.size else 0
    return Node(Op.ROLL, (x,), x.shape, x.dtype, (axis, shift)) if shift else x


def gather(x: Node, indices: Node) -> Node:
    return Node(Op.GATHER, (x, indices), indices.shape, x.dtype, None)


def region_of(indices: NDArray[Any]) -> Region | None:
    """The Region that has these flat indices, if there is one."""
    if not indices.size:
        return Region.whole(indices.shape)
    first = int(indices.flat[0])
    steps = zip(indices.shape, Region.whole(indices.shape).strides, strict=True)
    strides = tuple(int(indices.flat[step]) - first if n > 1 else 0 for n, step in steps)
    region = Region(first, indices.shape, strides)
    return region if np.array_equal(region.indices(), indices) else None


def take(x: Node, indices: NDArray[Any]) -> Node:
    """x's elements at flat indices that are in range. A regular pattern needs no table."""
    if region := region_of(indices):
        return view(x, region)
    for axis in range(indices.ndim):
        line = indices[(0,) * axis + (slice(None),) + (0,) * (indices.ndim - axis - 1)]
        if (shift := int(line.argmin())) and (region := region_of(np.roll(indices, -shift, axis))):
            return roll(view(x, region), shift, axis)
    return gather(x, constant(indices.astype(np.int32)))


def assemble(shape: Shape, pieces: Sequence[tuple[Region, Node]]) -> Node:
    """The pieces have one dtype, and their Regions are nested. See Op.ASSEMBLE."""
    size, dtype = math.prod(shape), pieces[0][1].dtype
    last_whole = max((k for k, (r, _) in enumerate(pieces) if r.size == size), default=0)
    pieces = [piece for piece in pieces[last_whole:] if piece[0].size]
    if not pieces:
        return constant(np.empty(shape, dtype))
    regions, values = zip(*pieces, strict=True)
    if len(pieces) == 1 and regions[0].is_run():
        return reshape(values[0], shape) if values[0].shape else broadcast(values[0], shape)
    return Node(Op.ASSEMBLE, values, shape, dtype, regions)


def concatenate(parts: Sequence[Node], axis: int = 0) -> Node:
    """`axis` is not negative."""
    first = parts[0].shape
    shape = (*first[:axis], sum(x.shape[axis] for x in parts), *first[axis + 1 :])
    strides, start, pieces = Region.whole(shape).strides, 0, []
    for part in parts:
        pieces.append((Region(start * strides[axis], part.shape, strides), part))
        start += part.shape[axis]
    return assemble(shape, pieces)


def stack(parts: Sequence[Node]) -> Node:
    """Along a new first axis."""
    shape, size = parts[0].shape, parts[0].size
    pieces = [(Region.whole(shape, k * size), part) for k, part in enumerate(parts)]
    return assemble((len(parts), *shape), pieces)


def scatter(base: Node, indices: NDArray[Any], values: Node) -> Node:
    """`base` with `values`, of the indices' shape or (), at those flat indices. The last wins."""
    if (region := region_of(indices)) and region.is_nested():
        return assemble(base.shape, [(Region.whole(base.shape), base), (region, values)])
    places = np.full(base.size, -1, np.int32)
    places[indices.ravel()] = np.arange(indices.size)
    places = places.reshape(base.shape)
    chosen = gather(values, constant(np.maximum(places, 0))) if values.shape else values
    return where(constant(places >= 0), chosen, base)


def reduce(fold: Fold, x: Node, axes: Sequence[int]) -> Node:
    """The axes, which are not negative, go. Only a sum and a product may be of no elements."""
    kept = [k for k in range(len(x.shape)) if k not in axes]
    shape = tuple(x.shape[k] for k in kept)
    length = math.prod(x.shape[k] for k in axes)
    if length == 0:
        return constant(np.full(shape, fold is Fold.PRODUCT, x.dtype))
    lines = reshape(transpose(x, [*kept, *sorted(axes)]), (*shape, length))
    return reshape(lines, shape) if length == 1 else Node(Op.REDUCE, (lines,), shape, x.dtype, fold)


def _along_last_axis(op: Op, x: Node, axis: int, extra: tuple[Node, ...], detail: Any) -> Node:
    order = list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    lines = transpose(x, order)
    return transpose(Node(op, (lines, *extra), lines.shape, x.dtype, detail), order)


def cumulative_sum(x: Node, axis: int) -> Node:
    return _along_last_axis(Op.SCAN, x, axis, (), None) if x.size and x.shape[axis] > 1 else x


def sparse_product(starts: Node, columns: Node, values: Node, x: Node) -> Node:
    """`starts` and `columns` are int32. `values` have x's dtype, or are real where x is complex."""
    shape = (starts.size - 1, *x.shape[1:])
    if not values.size:
        return broadcast(constant(0, x.dtype), shape)
    return Node(Op.SPARSE, (starts, columns, values, x), shape, x.dtype, None)


def can_transform(length: int) -> bool:
    for factor in FFT_FACTORS:
        while length > 1 and length % factor == 0:
            length //= factor
    return length == 1


@functools.lru_cache(maxsize=16)
def _roots_of_unity(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    turns = np.arange(length, dtype=np.longdouble) / length
    return np.asarray(np.exp(-8j * np.arctan(np.longdouble(1)) * turns), dtype)


def fft(x: Node, axis: int, *, inverse: bool) -> Node:
    """x is complex, and can_transform() its length along the axis. An inverse is not scaled."""
    if not x.size or x.shape[axis] == 1:
        return x
    roots = constant(_roots_of_unity(x.shape[axis], x.dtype))
    return _along_last_axis(Op.FFT, x, axis, (roots,), inverse)
