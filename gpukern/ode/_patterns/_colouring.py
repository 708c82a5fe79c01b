"""Colouring columns so that no row has two of one colour. One product then gives all of those."""

import functools

import numpy as np

from gpukern.ode._patterns._pattern import Indices, Pattern

MOST_OFFSETS = 2048  # different distances from the diagonal, in a pattern that counts as regular
# Up to this size a loop in Python takes milliseconds, and may find fewer colours than a cycle.
FEW_ENTRIES = 50_000
LONG_ROW = 4096  # With one, each column gets its own colour: a search would take too much memory.


def _cyclic(size: int, count: int) -> Indices:
    return np.arange(size, dtype=np.int32) % np.int32(count)


def _gaps(pattern: Pattern) -> Indices | None:
    """Each distance between two columns of one row, and perhaps more. None if it is irregular."""
    size, rows = pattern.size, pattern.rows()
    is_found = np.zeros(2 * size, bool)
    if pattern.longest_row > 16:
        is_found[pattern.columns - rows + size] = True
        if len(offsets := np.flatnonzero(is_found)) > MOST_OFFSETS:
            return None
        return np.setdiff1d(abs(offsets[:, None] - offsets), [0]).astype(np.int32)
    for apart in range(1, pattern.longest_row):
        gaps = pattern.columns[apart:] - pattern.columns[:-apart]
        is_found[gaps[rows[apart:] == rows[:-apart]]] = True
    gaps = np.flatnonzero(is_found).astype(np.int32)
    return gaps if len(gaps) <= MOST_OFFSETS else None


def _shortest_cycle(pattern: Pattern) -> int | None:
    """A stencil's columns can take a few colours in turn."""
    if pattern.longest_row >= min(pattern.size, LONG_ROW):
        return pattern.size
    if (gaps := _gaps(pattern)) is None:
        return None
    counts = range(pattern.longest_row, min(3 * pattern.longest_row, pattern.size) + 1)
    return next((count for count in counts if np.all(gaps % count)), None)


def _greedy(pattern: Pattern) -> Indices:
    """Each column in turn takes the first colour that none of its rows has."""
    by_column = pattern.rows()[np.argsort(pattern.columns, kind="stable")].data
    ends = np.cumsum(np.bincount(pattern.columns, minlength=pattern.size)).tolist()
    used, colours = [0] * pattern.size, []  # for each row, a bit for each colour
    for start, end in zip([0, *ends], ends, strict=False):
        rows, taken = by_column[start:end].tolist(), 0
        for row in rows:
            taken |= used[row]
        free = ~taken & (taken + 1)
        for row in rows:
            used[row] |= free
        colours.append(free.bit_length() - 1)
    return np.array(colours, np.int32)


@functools.lru_cache(maxsize=8)
def colouring_of(pattern: Pattern) -> Indices:
    """The colour of each column, from 0. There are at least pattern.longest_row."""
    cycle = _shortest_cycle(pattern)
    is_large = pattern.entries > FEW_ENTRIES or pattern.longest_row >= LONG_ROW
    if cycle and (cycle == pattern.longest_row or is_large):
        return _cyclic(pattern.size, cycle)
    greedy = _greedy(pattern)
    return _cyclic(pattern.size, cycle) if cycle and cycle <= greedy.max() + 1 else greedy
