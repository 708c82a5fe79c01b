"""x[index] where the index has masks or arrays of integers, with NumPy's meaning."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from gpukern import _core
from gpukern._array._creation import asarray
from gpukern._array._interop import share_array
from gpukern._array._moving import Selection, gather, scatter
from gpukern._array._searching import flatnonzero
from gpukern._array._ufuncs import copy_where
from gpukern._array._views import as_numpy_gives, restrided
from gpukern._core import DeviceArray

_VALID = "integers, slices, ..., None, and arrays of integers or bools"


class _Indexer(NamedTuple):
    """An array in an index, on the host or the device."""

    array: Any
    axes: range  # that it indexes, in the view that the rest of the index gives
    axis: int  # the first of those in the array itself, for messages


def _is_array(item: Any) -> bool:
    return isinstance(item, DeviceArray | np.ndarray)


def _item(item: Any, target: DeviceArray) -> Any:
    """None, ..., a slice, an int, or an array: of bools, or of integers with dimensions."""
    if item is None or item is ... or type(item) in (slice, int):
        return item
    array: Any = share_array(item)
    if array is not None and array.device != target.device:
        raise ValueError(
            f"an index is on {array.device}, but the array is on {target.device}; move it with "
            "to_device()"
        )
    if array is None:
        array = np.asarray(item)
        if not array.size and not isinstance(item, np.ndarray):
            array = array.astype(np.int64)
        elif array.dtype == object and not array.ndim and hasattr(item, "__index__"):
            return operator.index(item)
    if array.dtype.kind not in "biu":
        kind = f"an array of {array.dtype}" if array.ndim else type(item).__name__
        raise IndexError(f"a device array's indices are {_VALID}, not {kind}")
    return array if array.ndim or array.dtype == bool else int(array)


def _axes_used(item: Any) -> int:
    if _is_array(item):
        return int(item.ndim) if item.dtype == bool else 1
    return 0 if item is None or item is ... else 1


class _Index:
    """The arrays of an index, and the view that is left for them to index."""

    def __init__(self, array: DeviceArray, index: Any) -> None:
        items = [_item(item, array) for item in (index if isinstance(index, tuple) else [index])]
        used = sum(map(_axes_used, items))
        if used > array.ndim:
            raise IndexError(f"too many indices: {used} for an array of {array.ndim} dimensions")
        self.has_ellipsis = any(item is ... for item in items)
        self.indexers: list[_Indexer] = []
        basic: list[Any] = []
        # The place of each array in the index, and the axes of the view before it. Beside an
        # array, an integer counts as one.
        places: dict[int, int] = {}
        axis = kept = 0
        for place, item in enumerate(items):
            count = array.ndim - used if item is ... else _axes_used(item)
            if _is_array(item) or type(item) is int:
                places[place] = kept
            if _is_array(item):
                self.indexers.append(_Indexer(item, range(kept, kept + count), axis))
                basic += [slice(None)] * count
            else:
                basic.append(item)
            axis += count
            kept += 1 if item is None else 0 if type(item) is int else count
        self.view = array._view_at(tuple(basic))
        # The arrays' axes take their place if they are side by side, and otherwise come first.
        are_adjacent = places and max(places) - min(places) < len(places)
        self.first = min(places.values()) if are_adjacent else 0
        for indexer in self.indexers:
            if indexer.array.dtype == bool:
                self._check_mask(indexer)

    def _extents(self, indexer: _Indexer) -> list[int]:
        return [self.view.shape[axis] for axis in indexer.axes]

    def _check_mask(self, mask: _Indexer) -> None:
        for k, (own, wanted) in enumerate(zip(mask.array.shape, self._extents(mask), strict=True)):
            if own not in (wanted, 0):  # NumPy lets an empty mask pass.
                raise IndexError(
                    f"boolean index did not match indexed array along axis {mask.axis + k}; size "
                    f"of axis is {wanted} but size of corresponding boolean axis is {own}"
                )

    @property
    def lone_mask(self) -> _Indexer | None:
        is_lone = len(self.indexers) == 1 and self.indexers[0].array.dtype == bool
        return self.indexers[0] if is_lone else None

    def _positions(self) -> DeviceArray:
        found = [_true_places(x.array) if x.array.dtype == bool else x.array for x in self.indexers]
        try:
            shape = (
                found[0].shape if len(found) == 1 else np.broadcast_shapes(*map(np.shape, found))
            )
        except ValueError:
            shapes = " ".join(str(x.shape) for x in found)
            raise IndexError(
                "shape mismatch: indexing arrays could not be broadcast together with shapes "
                + shapes
            ) from None
        if 0 in shape:
            return _core.empty(shape, np.int64)
        positions = None
        for indexer, indices in zip(self.indexers, found, strict=True):
            length = math.prod(self._extents(indexer))
            if indexer.array.dtype != bool:
                check_range(indices, indexer.axis, length)
            own = as_positions(indices)
            positions = own if positions is None else positions * length + own % length
        return asarray(0, np.int64) if positions is None else positions

    def selection(self) -> Selection:
        view, first = self.view, self.first
        indexed = [axis for indexer in self.indexers for axis in indexer.axes]
        others = [axis for axis in range(view.ndim) if axis not in indexed]
        order = others[:first] + indexed + others[first:]
        view = restrided(view, [view.shape[d] for d in order], [view.strides[d] for d in order])
        is_distinct = self.lone_mask is not None
        return Selection(view, first, first + len(indexed), self._positions(), is_distinct)


def _true_places(mask: Any) -> Any:
    return flatnonzero(mask) if isinstance(mask, DeviceArray) else np.flatnonzero(mask)


def check_range(indices: Any, axis: int, length: int) -> None:
    """It waits if they are on the device."""
    for index in (int(indices.max()), int(indices.min())) if indices.size else ():
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


def as_positions(indices: Any) -> DeviceArray:
    """Contiguous and aligned int64, on the current device if they were on the host."""
    positions = asarray(indices, np.int64)
    return positions if positions._contiguous and not positions._address % 8 else positions.copy()


def selection_of(array: DeviceArray, index: Any) -> Selection:
    """For any index. The array's device is current."""
    return _Index(array, index).selection()


def as_values(value: Any, target: DeviceArray) -> DeviceArray:
    """What is to be stored in it, converted as for any assignment."""
    shared = share_array(value)
    if shared is not None and (shared.dtype, shared.device) == (target.dtype, target.device):
        return shared
    if shared is None and not isinstance(value, np.ndarray) and target.dtype.names:
        value = np.asarray(value, target.dtype)  # A tuple is a record, and no axis.
    shape = np.shape(value) if shared is None else shared.shape
    values = _core.empty(shape, target.dtype, device=target.device)
    values[...] = value if shared is None else shared
    return values


def require_writable(array: DeviceArray) -> None:
    if array._readonly:
        array.fill(0)  # This raises, and says why it is read-only.


def select_by_arrays(array: DeviceArray, index: Any) -> DeviceArray:
    """DeviceArray.__getitem__"""
    with array.device:
        parsed = _Index(array, index)
        result = gather(parsed.selection())
        return result if parsed.has_ellipsis else as_numpy_gives(result)


def assign_by_arrays(array: DeviceArray, index: Any, value: Any) -> None:
    """DeviceArray.__setitem__"""
    require_writable(array)
    with array.device:
        parsed = _Index(array, index)
        values, mask, view = as_values(value, array), parsed.lone_mask, parsed.view
        is_plain = not values.ndim and not array.dtype.names
        if mask and isinstance(mask.array, DeviceArray) and mask.array.size and is_plain:
            # One value needs no count of the places, and so no wait.
            condition = mask.array[(..., *[None] * (view.ndim - mask.axes.stop))]
            copy_where(condition, values, view)
        else:
            scatter(parsed.selection(), values)
