"""Counting values, or adding up their weights, in bins."""

import operator
from typing import Any

import numpy as np

from gpukern import _core
from gpukern._array._builtins import own_kernel
from gpukern._array._creation import asarray, full, zeros
from gpukern._array._interop import share_array
from gpukern._array._plans import computed_type, instance, stored_type
from gpukern._array._searching import compared_dtype
from gpukern._array._views import device_array, place_of, ravel
from gpukern._core import DeviceArray, Stream

_MOST_SHARED_BYTES = 32768
_BLOCK = 256
_EXACT_IN_FLOAT64 = 2**53


def _flat(array: DeviceArray) -> DeviceArray:
    flat = ravel(array)
    return flat.copy() if flat._address % flat.itemsize else flat


def _add_to_bins(
    totals: DeviceArray, values: DeviceArray, edges: DeviceArray | None, weights: DeviceArray | None
) -> DeviceArray:
    """The totals are uint64 or float64, and so are the weights."""
    if not values.size or not totals.size:
        return totals
    edge = "long long" if edges is None else computed_type(edges.dtype)
    total = "double" if totals.dtype.kind == "f" else "unsigned long long"
    name = instance("tally", stored_type(values.dtype), edge, total, weights is not None)
    kernel = own_kernel(values.device, "array/counting.cu", name, "gk.histogram")
    shared = totals.size * (4 if weights is None else 8)
    resident = values.device.attributes["multiprocessor_count"] * 8
    # A block's own bins pay only if each gets several values, and their 32 bits must not overflow.
    in_block = shared <= _MOST_SHARED_BYTES and totals.size < values.size < 2**31 * resident
    share = max(_BLOCK, 4 * totals.size if in_block else 0)
    kernel(
        *(_flat(values), values.size, edges, weights, totals, totals.size, in_block),
        grid=min(-(-values.size // share), resident),
        block=_BLOCK,
        shared=shared if in_block else 0,
    )
    return totals


def tally(
    values: DeviceArray,
    bins: int,
    edges: DeviceArray | None = None,
    weights: DeviceArray | None = None,
    start: float = 0.0,
) -> DeviceArray:
    """For each bin, the count of its values or the sum of their weights: int64 for integers, and
    otherwise in double precision, from `start`. Without edges, a value is the number of its bin."""
    if weights is not None and weights.dtype.kind == "c":
        totals = _core.empty(bins, complex)
        totals.real = tally(values, bins, edges, weights.real, start)
        totals.imag = tally(values, bins, edges, weights.imag, start)
        return totals
    if weights is not None and weights.dtype.kind == "f":
        terms = _flat(weights.astype(float, copy=False))
        return _add_to_bins(full(bins, start, float), values, edges, terms)
    counts = None if weights is None else _flat(weights.astype(np.uint64, copy=False))
    return _add_to_bins(zeros(bins, np.uint64), values, edges, counts).view(np.int64)


def _weights_for(function: str, array: DeviceArray, weights: Any) -> DeviceArray | None:
    if weights is None:
        return None
    shared = asarray(weights)
    if shared.shape != array.shape:
        raise ValueError(f"{function}(): weights of shape {shared.shape} do not fit {array.shape}")
    return shared


def bincount(
    x: Any, /, weights: Any = None, minlength: int = 0, *, stream: Stream | None = None
) -> DeviceArray:
    """How often each of 0, 1, 2, ... occurs, or the sum of its weights, as numpy.bincount gives.

    It waits for the smallest and the largest value.
    """
    array, minlength = device_array("bincount", x), operator.index(minlength)
    if array.ndim != 1:
        raise ValueError(f"bincount() takes one dimension, not shape {array.shape}")
    if array.dtype.kind not in "biu":
        raise TypeError(f"bincount() takes integers, not {array.dtype}")
    if minlength < 0:
        raise ValueError("'minlength' must not be negative")
    with place_of(array, stream):
        if not array.size:
            return zeros(minlength, np.int64)
        if (terms := _weights_for("bincount", array, weights)) is not None:
            if terms.dtype.kind == "c":
                raise TypeError(f"bincount() takes real weights, not {terms.dtype}")
            terms = terms.astype(float, copy=False)
        if array.dtype.kind == "i" and array.min() < 0:
            raise ValueError("bincount() takes no negative elements")
        return tally(array, max(int(array.max()) + 1, minlength), None, terms)


def host_value(value: Any) -> Any:
    shared = share_array(value)
    return value if shared is None else shared.get()[()]


def bin_edges(array: DeviceArray, bins: Any, limits: Any) -> np.ndarray[Any, Any]:
    """NumPy computes them, from as little of the array as it needs."""
    bins = host_value(bins)
    limits = limits if limits is None else [host_value(end) for end in host_value(limits)]
    if isinstance(bins, str):
        sample = array.get()
    elif limits is None and array.size and not np.ndim(bins):
        sample = np.array([array.min(), array.max()], array.dtype)
    else:
        sample = np.empty(0, array.dtype)
    return np.histogram_bin_edges(sample, bins, limits)


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
    *,
    stream: Stream | None = None,
) -> tuple[DeviceArray, DeviceArray]:
    """The counts and the edges of numpy.histogram.

    It waits unless it is given the edges, or their count and range, on the host.
    """
    array = device_array("histogram", a)
    compared_dtype(array.dtype)
    with place_of(array, stream):
        terms = _weights_for("histogram", array, weights)
        if isinstance(bins, str) and terms is not None:
            raise TypeError("the number of bins cannot be estimated for weighted data")
        edges = bin_edges(array, bins, range)
        if array.dtype.kind in "iu" and range is not None and not np.ndim(bins):
            array, terms = _within(array, terms, *map(host_value, range))
        compared = asarray(edges, compared_dtype(array.dtype, edges.dtype))
        counts = tally(array, max(len(edges) - 1, 0), compared, terms)
        if terms is not None:
            counts = counts.astype(terms.dtype, copy=False)
        if density:
            counts = counts / asarray(np.diff(edges), float) / counts.sum(keepdims=True)
        return counts, compared.astype(edges.dtype, copy=False)


def _within(
    array: DeviceArray, weights: DeviceArray | None, low: Any, high: Any
) -> tuple[DeviceArray, DeviceArray | None]:
    """NumPy compares integers with the range itself, which edges in float64 may have rounded."""
    if max(abs(float(low)), abs(float(high))) < _EXACT_IN_FLOAT64 or low == high:
        return array, weights
    is_inside = (array >= low) & (array <= high)
    return array[is_inside], None if weights is None else weights[is_inside]
