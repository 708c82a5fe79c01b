"""GPUArray, and the functions that make, combine and reduce it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern.pycuda._arithmetic import Ufunc, assign, common_dtype
from gpukern.pycuda._array import (
    Allocator,
    GPUArray,
    apply,
    empty_as,
    empty_for,
    new_result,
    reduce,
    require_array,
    to_gpu,
    to_native,
    wrap,
)
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda._dtypes import vec
from gpukern.pycuda._errors import TEXTURES, placeholder
from gpukern.pycuda._memory import mem_alloc, order_of
from gpukern.pycuda._occupancy import splay

__all__ = [
    "GPUArray", "all", "any", "arange", "concatenate", "dot", "empty", "empty_like", "if_positive",
    "logical_and", "logical_not", "logical_or", "max", "maximum", "min", "minimum", "ones",
    "ones_like", "reshape", "splay", "stack", "subset_dot", "subset_max", "subset_min",
    "subset_sum", "sum", "take", "to_gpu", "to_gpu_async", "transpose", "vec", "where", "zeros",
    "zeros_like",
]  # fmt: skip

empty = GPUArray
multi_take = placeholder(TEXTURES, "multi_take")
multi_take_put = placeholder(TEXTURES, "multi_take_put")


def to_gpu_async(
    ary: Any, allocator: Allocator = mem_alloc, stream: Stream | None = None
) -> GPUArray:
    """As `to_gpu`, on a stream. From page-locked memory it does not wait."""
    result = empty_for(ary, allocator)
    result.set_async(ary, stream)
    return result


def _memcpy_discontig(dst: Any, src: Any, async_: bool = False, stream: Any = None) -> None:
    """PyCUDA's own copy, which subclasses of GPUArray call."""
    if isinstance(dst, GPUArray):
        GPUArray.set(dst, src, async_, stream)
    else:
        GPUArray.get(require_array(src), dst, async_=async_, stream=stream)


def zeros(
    shape: Any, dtype: DTypeLike = np.float64, allocator: Allocator = mem_alloc, order: str = "C"
) -> GPUArray:
    """An array of zeros."""
    return GPUArray(shape, dtype, allocator, order=order).fill(np.zeros((), dtype))


def ones(
    shape: Any, dtype: DTypeLike = np.float64, allocator: Allocator = mem_alloc, order: str = "C"
) -> GPUArray:
    """An array of ones."""
    return GPUArray(shape, dtype, allocator, order=order).fill(np.ones((), dtype))


def empty_like(other_ary: GPUArray, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
    """An array of the same shape. `order` is NumPy's: "C", "F", "A" or "K"."""
    if order == "K":
        return empty_as(require_array(other_ary), dtype)
    dtype = other_ary.dtype if dtype is None else dtype
    order = order_of(other_ary) if order == "A" else order
    return GPUArray(other_ary.shape, dtype, require_array(other_ary).allocator, order=order)


def zeros_like(other_ary: GPUArray, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
    """As `empty_like`, filled with zeros."""
    result = empty_like(other_ary, dtype, order)
    return result.fill(np.zeros((), result.dtype))


def ones_like(other_ary: GPUArray, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
    """As `empty_like`, filled with ones."""
    result = empty_like(other_ary, dtype, order)
    return result.fill(np.ones((), result.dtype))


def _adopt(array: gk.DeviceArray, allocator: Allocator | None, stream: Any = None) -> GPUArray:
    """`array` is new. Memory from a stream's own cache is not for use by its address."""
    if allocator in (None, mem_alloc) and stream is None and array.ndim and array._contiguous:
        return wrap(array)
    with array.device:
        result = GPUArray(array.shape, array.dtype, allocator)
    result._native().set(array, stream=stream)
    return result


def arange(*args: Any, **kwargs: Any) -> GPUArray:
    """`arange([start,] stop[, step][, dtype])`; any of them may be given by name."""
    if args and isinstance(args[-1], np.dtype | type):
        *numbers, kwargs["dtype"] = args
        args = tuple(numbers)
    names = ["stop"] if len(args) == 1 and "stop" not in kwargs else ["start", "stop", "step"]
    given = {"start": 0, "step": 1} | dict(**dict(zip(names, args, strict=False)), **kwargs)
    dtype: Any = given.pop("dtype", None)
    if len(args) > len(names) or set(given) != {"start", "stop", "step"}:
        raise ValueError("arange() takes [start,] stop[, step][, dtype]")
    return _adopt(gk.arange(given["start"], given["stop"], given["step"], dtype=dtype), None)


def take(
    a: GPUArray, indices: GPUArray, out: GPUArray | None = None, stream: Stream | None = None
) -> GPUArray:
    """The elements at these flat indices."""
    queue = native_stream(stream)
    taken = gk.take(require_array(a)._flat(), require_array(indices)._native(), stream=queue)
    if out is None:
        return _adopt(taken, a.allocator, queue)
    assign(require_array(out)._native(), taken, queue)
    return out


def _join(join: Ufunc, arrays: Sequence[GPUArray], axis: int, allocator: Any) -> GPUArray:
    joined = join([require_array(x)._native() for x in arrays], axis=axis)
    return _adopt(joined, allocator or arrays[0].allocator)


def concatenate(
    arrays: Sequence[GPUArray], axis: int = 0, allocator: Allocator | None = None
) -> GPUArray:
    """Join arrays along one of their axes."""
    return _join(gk.concatenate, arrays, axis, allocator)


def stack(
    arrays: Sequence[GPUArray], axis: int = 0, allocator: Allocator | None = None
) -> GPUArray:
    """Join arrays along a new axis. Unless that is the first, the result has Fortran's order."""
    if axis == 0 or not arrays:
        return _join(gk.stack, arrays, axis, allocator)
    rank = require_array(arrays[0]).ndim + 1
    axis = np.lib.array_utils.normalize_axis_index(axis, rank)
    return _join(gk.stack, [x.T for x in arrays], rank - 1 - axis, allocator).T


def transpose(a: GPUArray, axes: Sequence[int] | None = None) -> GPUArray:
    """See `GPUArray.transpose`."""
    return a.transpose(axes)


def reshape(a: GPUArray, *shape: Any, order: str = "C") -> GPUArray:
    """See `GPUArray.reshape`."""
    return a.reshape(*shape, order=order)


def _choose(condition: Any, then_: Any, else_: Any, out: Any, stream: Stream | None) -> GPUArray:
    dtype = common_dtype(then_, else_)
    out = new_result((then_, else_, condition), dtype) if out is None else out
    return apply(gk.where, (condition, then_, else_), dtype, out, stream)


def if_positive(
    criterion: GPUArray,
    then_: GPUArray,
    else_: GPUArray,
    out: GPUArray | None = None,
    stream: Stream | None = None,
) -> GPUArray:
    """`then_` where the criterion is above zero, and `else_` elsewhere."""
    condition = gk.greater(to_native(criterion), 0, stream=native_stream(stream))
    return _choose(condition, then_, else_, out, stream)


def where(
    criterion: GPUArray,
    then_: GPUArray,
    else_: GPUArray,
    out: GPUArray | None = None,
    stream: Stream | None = None,
) -> GPUArray:
    """`then_` where the criterion is not zero, and `else_` elsewhere."""
    return _choose(criterion, then_, else_, out, stream)


def maximum(a: Any, b: Any, out: GPUArray | None = None, stream: Stream | None = None) -> GPUArray:
    """The larger of each pair, skipping NaN, in the first array's dtype."""
    return apply(gk.fmax, (a, b), require_array(b if np.isscalar(a) else a).dtype, out, stream)


def minimum(a: Any, b: Any, out: GPUArray | None = None, stream: Stream | None = None) -> GPUArray:
    """The smaller of each pair, skipping NaN, in the first array's dtype."""
    return apply(gk.fmin, (a, b), require_array(b if np.isscalar(a) else a).dtype, out, stream)


def _logical(ufunc: Ufunc, operands: list[Any], out: Any, allocator: Any) -> GPUArray:
    if not [x for x in operands if isinstance(x, GPUArray)]:
        operands[0] = to_gpu(np.bool_(operands[0]))
    out = new_result(operands, np.bool_, allocator) if out is None else out
    return apply(ufunc, operands, np.bool_, out)


def logical_and(
    x1: Any, x2: Any, /, out: GPUArray | None = None, *, allocator: Allocator | None = None
) -> GPUArray:
    """Where both are not zero, as bool."""
    return _logical(gk.logical_and, [x1, x2], out, allocator)


def logical_or(
    x1: Any, x2: Any, /, out: GPUArray | None = None, *, allocator: Allocator | None = None
) -> GPUArray:
    """Where either is not zero, as bool."""
    return _logical(gk.logical_or, [x1, x2], out, allocator)


def logical_not(
    x: Any, /, out: GPUArray | None = None, *, allocator: Allocator | None = None
) -> GPUArray:
    """Where it is zero, as bool."""
    return _logical(gk.logical_not, [x], out, allocator)


# Reductions. Each gives a 0-d array, and waits for nothing.


def _accumulate(
    reduction: Ufunc, arrays: list[GPUArray], dtype: Any, stream: Stream | None, allocator: Any
) -> GPUArray:
    """A sum or a dot product, in `dtype`."""
    queue = native_stream(stream)
    dtype = common_dtype(*map(require_array, arrays)) if dtype is None else np.dtype(dtype)
    out = empty_as(require_array(arrays[0]), dtype, (), allocator)
    natives = [require_array(x)._native() for x in arrays]
    if len(arrays) > 1:
        # Only arrays of two shapes pair up by position in memory.
        a, b = arrays
        by_memory = a.shape != b.shape or (a.flags.f_contiguous and b.flags.f_contiguous)
        natives = [
            x._flat() if by_memory and x.flags.forc else x._native().reshape(-1) for x in arrays
        ]
    natives = [x.astype(dtype, copy=False, stream=queue) for x in natives]
    if dtype.kind in "fc" or reduction is gk.dot:
        reduction(*natives, out=out._native(), stream=queue)
    else:  # NumPy's sum of integers is wider than they are, and PyCUDA's is not.
        wide = gk.empty((), np.zeros(1, dtype).sum().dtype, device=natives[0].device, stream=queue)
        assign(out._native(), reduction(*natives, out=wide, stream=queue), queue)
    return out


def sum(a: GPUArray, dtype: Any = None, stream: Any = None, allocator: Any = None) -> GPUArray:
    """The sum, in `dtype` or the array's own."""
    return _accumulate(gk.sum, [a], dtype, stream, allocator)


def dot(
    a: GPUArray, b: GPUArray, dtype: Any = None, stream: Any = None, allocator: Any = None
) -> GPUArray:
    """The sum of the products of the elements. Neither is conjugated."""
    return _accumulate(gk.dot, [a, b], dtype, stream, allocator)


def max(a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """The largest element that is not NaN."""
    return reduce(gk.nanmax, a, None, stream)


def min(a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """The smallest element that is not NaN."""
    return reduce(gk.nanmin, a, None, stream)


def any(a: GPUArray, stream: Stream | None = None, allocator: Any = None) -> GPUArray:
    """Whether some element is not zero."""
    return require_array(a).any(stream, allocator)


def all(a: GPUArray, stream: Stream | None = None, allocator: Any = None) -> GPUArray:
    """Whether no element is zero."""
    return require_array(a).all(stream, allocator)


def subset_sum(
    subset: GPUArray, a: GPUArray, dtype: Any = None, stream: Any = None, allocator: Any = None
) -> GPUArray:
    """The sum of the elements whose flat indices are in `subset`."""
    return sum(take(a, subset, None, stream), dtype, stream, allocator)


def subset_dot(
    subset: GPUArray,
    a: GPUArray,
    b: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """As `dot`, over the flat indices in `subset`."""
    a, b = take(a, subset, None, stream), take(b, subset, None, stream)
    return dot(a, b, dtype, stream, allocator)


def subset_max(subset: GPUArray, a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """As `max`, over the flat indices in `subset`."""
    return max(take(a, subset, None, stream), stream)


def subset_min(subset: GPUArray, a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """As `min`, over the flat indices in `subset`."""
    return min(take(a, subset, None, stream), stream)
