"""What the indices that a kernel reads say about the launches that suit it.

Sets of axes are masks, as in `Entry`.
"""

import enum
import os
from collections.abc import Iterable, Mapping

from gpukern._compile import _ptx, _symbols
from gpukern._compile._ptx import Entry
from gpukern._compile._results import KernelInfo

X, Y, Z = 1, 2, 4
ALL = X | Y | Z


class Indexing(enum.IntEnum):
    """As gk_indexing in csrc/python/kernel/kernel.h."""

    UNKNOWN = 0
    FLAT = 1
    BY_AXIS = 2


# A cubin shows none of its code, so anything is possible.
UNKNOWN_CODE = Entry(
    parameters=(),
    launch_bounds=0,
    required_block=(0, 0, 0),
    thread_indices=ALL,
    block_indices=ALL,
    block_extents=ALL,
    grid_extents=ALL,
    has_shared_arrays=True,
    computes_float64=False,
    calls_pointers=True,
    variables=(),
)


def _flattens(indices: int, extents: int) -> bool:
    """Whether these are all that it takes to number a block's threads, or a grid's blocks."""
    return indices == ALL and extents & (X | Y) == X | Y


def with_own_indices(
    kernels: Mapping[str, KernelInfo], debug_ptx: str, libraries: Iterable[str]
) -> dict[str, KernelInfo]:
    """Tell a kernel's own indices from those of, say, block_reduce, which reads all three.

    Optimised code merges the two, but that from -G does not. `libraries` are folders.
    """
    entries = {symbol: info.entry for symbol, info in kernels.items() if info.entry}
    if not any(ALL in (x.thread_indices, x.block_indices) for x in entries.values()):
        return dict(kernels)
    folders = tuple(os.path.join(folder, "") for folder in libraries)
    contents = _ptx.read(_ptx.without_indices_from(debug_ptx, folders))
    own = {
        _symbols.identity(symbol): entry.thread_indices | entry.block_indices
        for symbol, entry in contents.entries.items()
    }
    return {
        symbol: kernels[symbol]._replace(
            entry=entry._replace(own_indices=own.get(_symbols.identity(symbol)))
        )
        for symbol, entry in entries.items()
    }


def _direct_axes(entry: Entry) -> int:
    """The axes whose indices it reads other than for a library to flatten them."""
    flat_block = _flattens(entry.thread_indices, entry.block_extents)
    flat_grid = _flattens(entry.block_indices, entry.grid_extents)
    read = entry.thread_indices | entry.block_indices
    if entry.own_indices is None:
        return X if flat_block and entry.block_indices == X else read
    by_thread = 0 if flat_block else entry.thread_indices
    by_block = 0 if flat_grid else entry.block_indices
    return read & entry.own_indices | by_thread | by_block


def indexing(entry: Entry) -> Indexing:
    if entry is UNKNOWN_CODE:
        return Indexing.UNKNOWN
    return Indexing.BY_AXIS if _direct_axes(entry) & (Y | Z) else Indexing.FLAT


def axes(entry: Entry) -> int:
    """Those along which a launch may extend without repeating work."""
    read, direct = entry.thread_indices | entry.block_indices, _direct_axes(entry)
    return direct | (read & X) if direct else read


def fixed_block_axes(entry: Entry) -> int:
    """The axes along which it must assume the block's extent, as in blockIdx.x * 512."""
    return entry.thread_indices & entry.block_indices & ~entry.block_extents


def is_two_dimensional(entry: Entry) -> bool:
    """Whether it reads an index along y other than to flatten it.

    Flattening a grid takes gridDim.y. Flattening a block, as block_reduce does, takes blockDim.
    """
    by_block = entry.block_indices & ~entry.grid_extents
    by_thread = 0 if entry.block_extents else entry.thread_indices
    return bool((by_block | by_thread) & Y)
