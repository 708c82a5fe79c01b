"""PyCUDA's memory pools, as faces of gpukern's, which serves every allocation anyway."""

import operator
import weakref
from typing import Any

from numpy.typing import DTypeLike, NDArray

import gpukern as gk
from gpukern.pycuda._host import pagelocked_empty
from gpukern.pycuda._memory import DeviceAllocation

_MANTISSA_BITS = 3


def bitlog2(value: int) -> int:
    """The position of the highest set bit, or 0."""
    return max(operator.index(value).bit_length() - 1, 0)


class PooledDeviceAllocation(DeviceAllocation):
    """Device memory from a `DeviceMemoryPool`. `len()` gives its bytes."""

    def __len__(self) -> int:
        return self._live().size


class _Pool:
    held_blocks = 0  # Freed memory goes straight to gpukern's pool.

    @staticmethod
    def bin_number(size: int) -> int:
        """The class of a size: its exponent, and its next few bits."""
        shift = max(bitlog2(size) - _MANTISSA_BITS, 0)
        return (shift << _MANTISSA_BITS) + (max(size, 1) >> shift)

    @staticmethod
    def alloc_size(bin_number: int) -> int:
        """The largest size in a class."""
        shift = max((bin_number >> _MANTISSA_BITS) - 1, 0)
        return (bin_number - (shift << _MANTISSA_BITS) + 1 << shift) - 1

    def free_held(self) -> None:
        """Give cached memory back to the device."""
        gk.current_device().trim_memory()

    def stop_holding(self) -> None:
        """As `free_held`."""
        self.free_held()


class DeviceMemoryPool(_Pool):
    """Pass its `allocate` as an `allocator`."""

    def __init__(self, leading_bits_in_bin_id: int = 4) -> None:
        self._allocations: weakref.WeakSet[DeviceAllocation] = weakref.WeakSet()

    def allocate(self, size: int) -> PooledDeviceAllocation:
        """`size` bytes on the current device."""
        allocation = PooledDeviceAllocation(operator.index(size))
        self._allocations.add(allocation)
        return allocation

    @property
    def active_blocks(self) -> int:
        """How many of its allocations are in use."""
        return sum(x._wrapped is not None for x in self._allocations)

    @property
    def active_bytes(self) -> int:
        """The size of its allocations that are in use."""
        return sum(x._wrapped.size for x in self._allocations if x._wrapped is not None)


class PageLockedAllocator:
    """The flags for a `PageLockedMemoryPool`."""

    def __init__(self, flags: int = 0) -> None:
        self.flags = flags


class PageLockedMemoryPool(_Pool):
    """Gives page-locked arrays."""

    def __init__(self, allocator: PageLockedAllocator | None = None) -> None:
        self._flags = allocator.flags if allocator else 0
        self._allocations: weakref.WeakSet[Any] = weakref.WeakSet()

    def allocate(self, shape: Any, dtype: DTypeLike, order: str = "C") -> NDArray[Any]:
        """As `pagelocked_empty`."""
        array = pagelocked_empty(shape, dtype, order, self._flags)
        self._allocations.add(array.base)
        return array

    @property
    def active_blocks(self) -> int:
        """How many of its allocations are in use."""
        return len(self._allocations)
