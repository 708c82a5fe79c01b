"""Laying out an implicit method's matrices and tables; see kernels/ode/workspace.cuh."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukern._compile import C_TYPES
from gpukern.ode._strategy import Strategy, Team

ALIGNMENT = 16
# A device sets aside a kernel's local memory for every thread that it could run.
MOST_LOCAL_BYTES = 16384


def aligned(size: int) -> int:
    return size + -size % ALIGNMENT


class Workspace:
    """Each request gives the C++ type through which the kernel reaches that memory."""

    def __init__(
        self, strategy: Strategy, shared_taken: int, shared_room: int, *, is_literal: bool
    ) -> None:
        """Of the block's dynamic shared memory, so many bytes are taken, of so many in all.
        `is_literal` says that a thread indexes its arrays only with constants."""
        self.strategy, self._shared_room, self._is_literal = strategy, shared_room, is_literal
        self.local_bytes = 0
        self.shared_bytes = shared_taken
        self.member_bytes = 0  # in global memory
        self.tables = bytearray()

    def table(self, values: NDArray[Any]) -> str:
        """Constants, which all solves with the kernel share."""
        offset = len(self.tables)
        self.tables += values.tobytes().ljust(aligned(values.nbytes), b"\0")
        return f"Table<{C_TYPES[values.dtype.name]}, {offset}>"

    def in_memory(self, dtype: DTypeLike, count: int) -> str:
        """A member's array in global memory."""
        offset, element = self.member_bytes, np.dtype(dtype)
        self.member_bytes += aligned(count * element.itemsize)
        return f"InMemory<{self.strategy.cpp_team}, {C_TYPES[element.name]}, {offset}>"

    def lasting(self, dtype: DTypeLike, count: int) -> str:
        """A member's array that outlives a launch, as part of the method's `memory`."""
        return self.near(dtype, count) if self._is_literal else self.in_memory(dtype, count)

    def near(self, dtype: DTypeLike, count: int) -> str:
        """A member's array, as near to its team as there is room. The first to ask get that."""
        element = np.dtype(dtype)
        name, size = C_TYPES[element.name], count * element.itemsize
        if self._is_literal:
            return f"InThread<{name}, {count}>"
        if self.strategy.team == Team.THREAD and self.local_bytes + size <= MOST_LOCAL_BYTES:
            offset, self.local_bytes = self.local_bytes, self.local_bytes + aligned(size)
            return f"InLocal<{name}, {offset}>"
        is_block = self.strategy.team == Team.BLOCK
        return self.of_each_block(dtype, count) if is_block else self.in_memory(dtype, count)

    def of_each_block(self, dtype: DTypeLike, count: int) -> str:
        """In shared memory if there is room. Otherwise the blocks' arrays follow one another."""
        in_all = count * max(self.strategy.blocks, 1)
        return self.shared(dtype, count) or self.in_memory(dtype, in_all)

    def shared(self, dtype: DTypeLike, count: int) -> str | None:
        """A block's array in shared memory, if there is room."""
        element, offset = np.dtype(dtype), aligned(self.shared_bytes)
        if (end := offset + count * element.itemsize) > self._shared_room:
            return None
        self.shared_bytes = end
        return f"InShared<{C_TYPES[element.name]}, {offset}>"
