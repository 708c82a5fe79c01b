"""gpuarray's reductions. Each gives a 0-d GPUArray, and waits for nothing."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern.pycuda._arithmetic import Ufunc, assign, common_dtype
from gpukern.pycuda._array import Allocator, GPUArray, empty_as, reduce, require_array
from gpukern.pycuda._context import Stream, native_stream


def _accumulate(
    reduction: Ufunc,
    arrays: list[GPUArray],
    subset: GPUArray | None,
    dtype: DTypeLike | None,
    stream: Stream | None,
    allocator: Allocator | None,
) -> GPUArray:
    """Reduces the arrays, or their elements at `subset`, in `dtype`."""
    queue, first = native_stream(stream), require_array(arrays[0])
    dtype = common_dtype(*map(require_array, arrays)) if dtype is None else np.dtype(dtype)
    if subset is not None:
        indices = require_array(subset)._native()
        natives = [gk.take(x._flat(), indices, stream=queue).reshape(-1) for x in arrays]
    elif len(arrays) == 1:
        natives = [first._native()]
    else:
        natives = [x._native().reshape(-1) if not x.flags.forc else x._flat() for x in arrays]
    out = empty_as(first, dtype, (), allocator)
    natives = [x.astype(dtype, copy=False, stream=queue) for x in natives]
    if dtype.kind in "fc":
        reduction(*natives, out=out._native(), stream=queue)
    else:  # NumPy's sum of integers is wider than they are, and PyCUDA's is not.
        wide = reduction is gk.sum and np.zeros(1, dtype).sum().dtype
        total = gk.empty((), wide or dtype, device=out._wrapped.device, stream=queue)
        assign(out._native(), reduction(*natives, out=total, stream=queue), queue)
    return out


def sum(
    a: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """The sum, in `dtype` or the array's own."""
    return _accumulate(gk.sum, [a], None, dtype, stream, allocator)


def subset_sum(
    subset: GPUArray,
    a: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """The sum of the elements whose flat indices are in `subset`."""
    return _accumulate(gk.sum, [a], subset, dtype, stream, allocator)


def dot(
    a: GPUArray,
    b: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """The sum of the products of the elements, in the order of memory. Neither is conjugated."""
    return _accumulate(gk.dot, [a, b], None, dtype, stream, allocator)


def subset_dot(
    subset: GPUArray,
    a: GPUArray,
    b: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """As `dot`, over the flat indices in `subset`."""
    return _accumulate(gk.dot, [a, b], subset, dtype, stream, allocator)


def max(a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """The largest element that is not NaN."""
    return reduce(gk.nanmax, a, None, stream, None)


def min(a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """The smallest element that is not NaN."""
    return reduce(gk.nanmin, a, None, stream, None)


def subset_max(subset: GPUArray, a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """As `max`, over the flat indices in `subset`."""
    return _accumulate(gk.nanmax, [a], subset, None, stream, None)


def subset_min(subset: GPUArray, a: GPUArray, stream: Stream | None = None) -> GPUArray:
    """As `min`, over the flat indices in `subset`."""
    return _accumulate(gk.nanmin, [a], subset, None, stream, None)


def any(a: GPUArray, stream: Stream | None = None, allocator: Any = None) -> GPUArray:
    """Whether some element is not zero."""
    return require_array(a).any(stream, allocator)


def all(a: GPUArray, stream: Stream | None = None, allocator: Any = None) -> GPUArray:
    """Whether no element is zero."""
    return require_array(a).all(stream, allocator)
