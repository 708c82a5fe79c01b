"""The places of a square matrix's entries."""

import functools
from collections.abc import Iterable, Iterator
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

    def __init__(self, size: int, indices: tuple[ArrayLike, ArrayLike] | None = None) -> None:
        """`indices` are the `starts` and the `columns`. With none it is full, has any size, and
        forms them only if they are asked for."""
        self.size, self.entries, sample = size, size**2, b""
        if indices:
            starts, columns = (np.asarray(x, np.int32) for x in indices)
            starts.flags.writeable = columns.flags.writeable = False
            self._indices, self.entries = (starts, columns), len(columns)
        self.is_full = self.entries == size**2
        if not self.is_full:
            sample = self.columns[:: self.entries // SAMPLED_ROWS + 1].tobytes()
        self._hash = hash((size, self.entries, sample))

    @functools.cached_property
    def _indices(self) -> tuple[Indices, Indices]:
        _refuse_too_many(self.entries)
        starts = np.arange(self.size + 1, dtype=np.int32) * np.int32(self.size)
        return starts, np.tile(np.arange(self.size, dtype=np.int32), self.size)

    @property
    def starts(self) -> Indices:
        """The first entry of each row, and then the number of entries."""
        return self._indices[0]

    @property
    def columns(self) -> Indices:
        return self._indices[1]

    @staticmethod
    def of_entries(size: int, rows: ArrayLike, columns: ArrayLike) -> "Pattern":
        """They may be in any order, and repeat."""
        places = np.ravel(np.asarray(rows, np.int64) * size + np.asarray(columns, np.int64))
        places = np.concatenate([places, np.arange(size, dtype=np.int64) * (size + 1)])
        places.sort()
        places = places[np.diff(places, prepend=-1) != 0]
        _refuse_too_many(len(places))
        starts = np.searchsorted(places, np.arange(size + 1, dtype=np.int64) * size)
        return Pattern(size, (starts, places % max(size, 1)))

    @staticmethod
    def banded(size: int, lower: int, upper: int, *, is_periodic: bool = False) -> "Pattern":
        """With so many diagonals below the main one, and above it."""
        rows = np.arange(size, dtype=np.int64)
        if is_periodic and lower + upper + 1 < size:
            _refuse_too_many(size * (lower + upper + 1))
            columns = np.sort((rows[:, None] + np.arange(-lower, upper + 1)) % size)
            return Pattern(size, (np.arange(size + 1) * columns.shape[1], columns.ravel()))
        if is_periodic or min(lower, upper) >= size - 1:
            return Pattern(size)
        firsts = np.maximum(rows - min(lower, size), 0)
        counts = np.minimum(rows + min(upper, size) + 1, size) - firsts
        starts = np.concatenate([[0], np.cumsum(counts)])
        _refuse_too_many(int(starts[-1]))
        columns = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], counts)
        return Pattern(size, (starts, columns))

    @staticmethod
    def of_diagonals(size: int, offsets: Iterable[int], *, is_periodic: bool) -> "Pattern":
        """An offset is a column less its row."""
        steps = np.fromiter(offsets, np.int64)
        _refuse_too_many(size * len(steps))
        rows = np.repeat(np.arange(size), len(steps))
        columns = rows + np.tile(steps, size)
        is_kept = is_periodic | ((columns >= 0) & (columns < size))
        return Pattern.of_entries(size, rows[is_kept], columns[is_kept] % size)

    def of_parts(self) -> "Pattern":
        """That of the real and imaginary parts, where this one is of complex components."""
        if self.is_full:
            return Pattern(2 * self.size)
        _refuse_too_many(4 * self.entries)
        counts = np.repeat(np.diff(self.starts), 2)
        starts = np.concatenate([[0], np.cumsum(counts)])
        own = np.arange(starts[-1]) + np.repeat(self.starts[:-1].repeat(2) - starts[:-1], counts)
        columns = np.add.outer(2 * self.columns[own], [0, 1]).ravel()
        return Pattern(2 * self.size, (2 * starts, columns))

    def rows(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))

    def places(self) -> Iterator[tuple[int, int]]:
        """Each entry's row and column."""
        return zip(self.rows().tolist(), self.columns.tolist(), strict=True)

    def entries_at(self, rows: ArrayLike, columns: ArrayLike) -> NDArray[np.intp]:
        """The numbers of the entries at these places, all of which it has."""
        places = np.asarray(rows, np.int64) * self.size + np.asarray(columns, np.int64)
        if self.is_full:
            return places
        return np.searchsorted(self.rows().astype(np.int64) * self.size + self.columns, places)

    @functools.cached_property
    def longest_row(self) -> int:
        return self.size if self.is_full else int(np.diff(self.starts).max(initial=0))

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
        if self._hash != other._hash or self.is_full or other.is_full:
            return self.is_full and other.is_full and self.size == other.size
        return self is other or all(map(np.array_equal, self._indices, other._indices))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process hashes bytes differently."""
        return Pattern, (self.size, None if self.is_full else self._indices)

    def __repr__(self) -> str:
        return f"<Pattern of {self.entries} entries in {self.size} rows>"
