"""The places of a square matrix's entries."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]

MAX_ENTRIES = 2**27
SAMPLED_ROWS = 2048


def _refuse_too_many(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"the Jacobian's pattern would have {entries:,} entries, and may have {MAX_ENTRIES:,}"
        )


class Pattern:
    """In CSR form, with each row's columns in order and its diagonal among them. It never changes,
    and so can key a cache."""

    def __init__(self, starts: ArrayLike, columns: ArrayLike) -> None:
        self.starts: Indices = np.asarray(starts, np.int32)
        self.columns: Indices = np.asarray(columns, np.int32)
        self.starts.flags.writeable = self.columns.flags.writeable = False
        self.size, self.entries = len(self.starts) - 1, len(self.columns)
        sample = self.columns[:: self.entries // SAMPLED_ROWS + 1]
        self._hash = hash((self.size, self.entries, sample.tobytes()))

    @staticmethod
    def of_entries(size: int, rows: ArrayLike, columns: ArrayLike) -> "Pattern":
        """They may be in any order, and repeat."""
        places = np.ravel(np.asarray(rows, np.int64) * size + np.asarray(columns, np.int64))
        places = np.concatenate([places, np.arange(size, dtype=np.int64) * (size + 1)])
        places.sort()
        places = places[np.diff(places, prepend=-1) != 0]
        _refuse_too_many(len(places))
        starts = np.searchsorted(places, np.arange(size + 1, dtype=np.int64) * size)
        return Pattern(starts, places % max(size, 1))

    @staticmethod
    def banded(size: int, lower: int, upper: int, *, is_periodic: bool = False) -> "Pattern":
        """With so many diagonals below the main one, and above it."""
        rows = np.arange(size, dtype=np.int64)
        if is_periodic and lower + upper + 1 < size:
            _refuse_too_many(size * (lower + upper + 1))
            columns = np.sort((rows[:, None] + np.arange(-lower, upper + 1)) % size)
            return Pattern(np.arange(size + 1) * columns.shape[1], columns.ravel())
        if is_periodic:
            lower = upper = size
        firsts = np.maximum(rows - min(lower, size), 0)
        counts = np.minimum(rows + min(upper, size) + 1, size) - firsts
        starts = np.concatenate([[0], np.cumsum(counts)])
        _refuse_too_many(int(starts[-1]))
        return Pattern(starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], counts))

    @staticmethod
    def dense(size: int) -> "Pattern":
        return Pattern.banded(size, size, size)

    def of_parts(self) -> "Pattern":
        """That of the real and imaginary parts, where this one is of complex components."""
        _refuse_too_many(4 * self.entries)
        counts = np.repeat(np.diff(self.starts), 2)
        starts = np.concatenate([[0], np.cumsum(counts)])
        own = np.arange(starts[-1]) + np.repeat(self.starts[:-1].repeat(2) - starts[:-1], counts)
        return Pattern(2 * starts, np.add.outer(2 * self.columns[own], [0, 1]).ravel())

    def rows(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))

    @functools.cached_property
    def longest_row(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    @functools.cached_property
    def sample(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The rows and columns of some rows' entries, for a guess that need not read them all."""
        rows = np.arange(self.size)
        if self.size > SAMPLED_ROWS:
            # The golden ratio spreads them evenly, and falls in step with no grid.
            rows = (np.arange(SAMPLED_ROWS) * ((5**0.5 - 1) / 2) % 1 * self.size).astype(int)
        counts = self.starts[rows + 1] - self.starts[rows]
        ends = np.cumsum(counts)
        entries = np.arange(counts.sum()) + np.repeat(self.starts[rows + 1] - ends, counts)
        return np.repeat(rows, counts), self.columns[entries].astype(int)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pattern):
            return NotImplemented
        return self is other or (
            np.array_equal(self.starts, other.starts)
            and np.array_equal(self.columns, other.columns)
        )

    def __repr__(self) -> str:
        return f"<Pattern of {self.entries} entries in {self.size} rows>"
