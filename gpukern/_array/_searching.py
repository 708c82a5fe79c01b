"""Finding where elements are: those that are not zero, and places in a sorted table."""

from typing import Any

import numpy as np

from gpukern import _core
from gpukern._array import _functions
from gpukern._array._builtins import own_kernel
from gpukern._array._moving import bytes_of
from gpukern._array._plans import computed_type
from gpukern._array._views import as_numpy_gives, device_array, place_of, ravel
from gpukern._core import DeviceArray, Stream

_STRETCH = 2048  # of a mask, for one warp
_BLOCK = 256


def flatnonzero(x: Any, *, stream: Stream | None = None) -> DeviceArray:
    """The flat indices of the elements that are not zero, in order. It waits for their count."""
    array = device_array("flatnonzero", x)
    with place_of(array, stream):
        if not array.size:
            return _core.empty(0, np.int64)
        mask, _ = bytes_of(ravel(array.astype(bool, copy=False)))
        totals = _core.empty(-(-mask.size // _STRETCH), np.int64)
        kernel = own_kernel(array.device, "array/indexing.cu", "gk::find_set", "gk.nonzero")
        grid = -(-32 * totals.size // _BLOCK)
        kernel(mask, mask.size, _STRETCH, totals, None, grid=grid, block=_BLOCK)
        if totals.size > 1:
            _core.cumsum(totals, out=totals)
        found = _core.empty(totals._view_at(-1).item(), np.int64)
        if found.size:
            kernel(mask, mask.size, _STRETCH, totals, found, grid=grid, block=_BLOCK)
        return found


def nonzero(x: Any, *, stream: Stream | None = None) -> tuple[DeviceArray, ...]:
    """For each axis, the indices of the elements that are not zero. It waits for their count."""
    array = device_array("nonzero", x)
    if not array.ndim:
        raise ValueError("nonzero() cannot take a 0-d array; give it an axis with x[None]")
    rest, indices = flatnonzero(array, stream=stream), []
    for extent in array.shape[:0:-1]:
        rest, index = _functions.divmod(rest, extent, stream=stream)
        indices.append(index)
    return (rest, *reversed(indices))


def compared_dtype(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """One that our kernels compare in, as NumPy would in the common dtype."""
    dtype = np.result_type(*dtypes)
    if dtype.kind not in "biuf":
        raise TypeError(f"{dtype} has no order on the device")
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def search_sorted(table: DeviceArray, keys: DeviceArray, *, right: bool) -> DeviceArray:
    """As numpy.searchsorted. The table has one axis."""
    dtype = compared_dtype(table.dtype, keys.dtype)
    places = _core.empty(keys.shape, np.int64, device=keys.device)
    if count := keys.size:
        table, keys = (ravel(x.astype(dtype, copy=False)) for x in (table, keys))
        name = f"gk::search_sorted<{computed_type(dtype)}>"
        kernel = own_kernel(keys.device, "array/counting.cu", name, "gk.searchsorted")
        kernel(table, table.size, keys, count, right, places, size=count, grid_stride=True)
    return as_numpy_gives(places)
