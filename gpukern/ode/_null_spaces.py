"""What a sparse mass matrix turns to 0, from the left and from the right.

It falls into blocks that share no row or column. A block is plain if each row's largest entry, its
pivot, has a column to itself among the pivots, and outweighs the row's entries in the other pivots'
columns. Such rows are independent, however many there are. Other blocks are factored."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SMALL_BLOCK = 32  # rows or columns; up to here, factors are as quick as an iteration
LARGEST_BLOCK = 2048
MOST_SQUARES = 2**25  # of the sizes of the factored blocks that are not small, added up
MOST_SWEEPS = 200

Indices = NDArray[np.integer[Any]]


class Entries(NamedTuple):
    rows: Indices
    columns: Indices
    values: NDArray[Any]

    def where(self, which: NDArray[Any]) -> "Entries":
        return Entries(self.rows[which], self.columns[which], self.values[which])

    def transposed(self) -> "Entries":
        return Entries(self.columns, self.rows, self.values)


class NullSpaces(NamedTuple):
    constraints: Entries  # For each redundant row, weights for the rows that add up to 0.
    freedoms: Entries  # For each redundant column, a direction that the matrix turns to 0.


def _units(places: Indices) -> Entries:
    return Entries(places, places, np.ones(len(places)))


def joined(parts: Iterable[Entries]) -> Entries:
    return Entries(*map(np.hstack, zip(*parts, strict=True)))


def _summed(entries: Entries, size: int) -> Entries:
    places, which = np.unique(entries.rows * size + entries.columns, return_inverse=True)
    return Entries(places // size, places % size, np.bincount(which, entries.values, len(places)))


def runs(starts: Indices, counts: Indices) -> Indices:
    """So many consecutive numbers from each start."""
    return np.asarray(
        np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
    )


def _pivots(matrix: Entries, size: int) -> Indices:
    """For each entry, the number of its row's pivot."""
    sizes = abs(matrix.values)
    largest, pivots = np.zeros(size, sizes.dtype), np.zeros(size, np.int64)
    np.maximum.at(largest, matrix.rows, sizes)
    candidates = np.flatnonzero(sizes == largest[matrix.rows])
    pivots[matrix.rows[candidates]] = candidates
    return pivots[matrix.rows]


def _labels(ends: Indices, others: Indices, size: int) -> Indices:
    """For each place, the first of those that these links connect it to."""
    labels = np.arange(size)
    while (is_apart := labels[ends] != labels[others]).any():
        ends, others = labels[ends[is_apart]], labels[others[is_apart]]
        np.minimum.at(labels, np.maximum(ends, others), np.minimum(ends, others))
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return labels


def _numbered(blocks: Indices, places: Indices, size: int) -> tuple[Indices, Indices]:
    """For each entry, the number of its row or column in its block, and how many that has."""
    distinct, which = np.unique(blocks * size + places, return_inverse=True)
    counts = np.bincount(distinct // size)
    return which - (counts.cumsum() - counts)[blocks], counts[blocks]


def _reduced(basis: NDArray[Any], scales: NDArray[Any], places: Indices, least: float) -> Entries:
    """Each block's vectors as rows that have 1 in a place of their own, where the others have 0."""
    each, owns = np.arange(len(basis)), np.zeros(basis.shape[:2], int)
    for number in range(basis.shape[1]):  # Gauss-Jordan elimination
        owns[:, number] = own = np.argmax(abs(basis[:, number]), axis=1)
        unit = basis[:, number] / basis[each, number, own][:, None]
        basis -= basis[each, :, own][:, :, None] * unit[:, None]
        basis[:, number] = unit
    block, vector, other = np.nonzero(abs(basis) > least)
    own = owns[block, vector]
    values = basis[block, vector, other] * scales[block, other] / scales[block, own]
    return Entries(places[block, own], places[block, other], values)


def _of_stack(
    stack: NDArray[Any], rows: Indices, columns: Indices, rounding: float
) -> Iterator[NullSpaces]:
    """For blocks of one shape, whose places in the whole matrix are given."""
    row_scales = 1 / abs(stack).max(axis=2)  # Units must not decide the rank.
    stack = stack * row_scales[:, :, None]
    column_scales = 1 / abs(stack).max(axis=1)
    left, sizes, right = np.linalg.svd(stack * column_scales[:, None])
    ranks = np.count_nonzero(sizes > rounding * sizes[:, :1], axis=1)
    for rank in np.unique(ranks):
        at = ranks == rank
        yield NullSpaces(
            _reduced(left[at, :, rank:].swapaxes(1, 2), row_scales[at], rows[at], rounding),
            _reduced(right[at, rank:], column_scales[at], columns[at], rounding).transposed(),
        )


def _by_factors(matrix: Entries, blocks: Indices, size: int) -> Iterator[NullSpaces]:
    if not len(blocks):
        return
    row_numbers, heights = _numbered(blocks, matrix.rows, size)
    column_numbers, widths = _numbered(blocks, matrix.columns, size)
    extents = np.maximum(heights, widths)[np.unique(blocks, return_index=True)[1]]
    if extents.max() > LARGEST_BLOCK or (extents[extents > SMALL_BLOCK] ** 2).sum() > MOST_SQUARES:
        raise ValueError(
            f"mass couples {extents.sum():,} rows, in blocks of up to {extents.max():,}, which is "
            "too many to find its rank. Each row that is not 0 should have a diagonal entry that "
            "outweighs its others together"
        )
    shapes = heights * (size + 1) + widths
    order = np.argsort(shapes)
    for alike in np.split(order, np.flatnonzero(np.diff(shapes[order])) + 1):
        distinct, block = np.unique(blocks[alike], return_inverse=True)
        stack = np.zeros((len(distinct), heights[alike[0]], widths[alike[0]]))
        rows, columns = np.zeros_like(stack[:, :, 0], int), np.zeros_like(stack[:, 0], int)
        row, column = row_numbers[alike], column_numbers[alike]
        rows[block, row], columns[block, column], stack[block, row, column] = matrix.where(alike)
        rounding = 4 * np.finfo(matrix.values.dtype).eps * max(stack.shape[1:]) ** 0.5
        yield from _of_stack(stack, rows, columns, rounding)


def _by_sweeps(others: Entries, free: Indices, size: int) -> Entries:
    """The freedoms of plain blocks, by Jacobi's iteration. In `others`, each entry beside a pivot
    is divided by that, and has its column for a row.

    A large block spreads them ever wider and fainter. They are cut off where they would take
    several times as long to apply as the matrix does."""
    others = others.where(np.argsort(others.columns))
    starts = np.searchsorted(others.columns, np.arange(size + 1))
    sweeps, room = [_units(free)], 4 * len(others.rows) + 2**17
    while len(sweeps) < MOST_SWEEPS and (abs(sweeps[-1].values) > np.finfo(float).eps).any():
        last = sweeps[-1]
        counts = starts[last.rows + 1] - starts[last.rows]
        if (room := room - counts.sum()) < 0:
            break
        met = others.where(runs(starts[last.rows], counts))
        terms = -met.values * last.values.repeat(counts)
        sweeps.append(_summed(Entries(met.rows, last.columns.repeat(counts), terms), size))
    return _summed(joined(sweeps), size)


def _of_coupled(matrix: Entries, size: int) -> Iterator[NullSpaces]:
    """All but those of the rows and columns of zeros."""
    pivots = _pivots(matrix, size)
    is_pivot, pivot_columns = pivots == np.arange(len(pivots)), matrix.columns[pivots]
    claims = np.bincount(matrix.columns[is_pivot], minlength=size)
    shares = matrix.values.astype(float) / matrix.values[pivots]
    is_free = claims[matrix.columns] == 0
    rivals = np.bincount(matrix.rows, abs(shares) * ~(is_pivot | is_free), size)
    is_plain = (claims[pivot_columns] == 1) & (1.001 * rivals[matrix.rows] < 1)
    if is_plain.all() and not is_free.any():
        return

    labels = _labels(matrix.columns, pivot_columns, size)
    blocks = labels[matrix.columns]
    is_small = np.bincount(labels)[blocks] <= SMALL_BLOCK
    is_factored = np.isin(blocks, blocks[~is_plain | (is_small & is_free)])
    yield from _by_factors(matrix.where(is_factored), blocks[is_factored], size)
    others = Entries(pivot_columns, matrix.columns, shares).where(~(is_factored | is_pivot))
    free = np.unique(matrix.columns[is_free & ~is_factored])
    yield NullSpaces(_units(free[:0]), _by_sweeps(others, free, size))


def null_spaces(matrix: Entries, size: int) -> NullSpaces:
    """The entries are distinct, and none is 0."""
    empty = (np.flatnonzero(np.bincount(x, minlength=size) == 0) for x in matrix[:2])
    parts = [NullSpaces(*map(_units, empty)), *_of_coupled(matrix, size)]
    return NullSpaces(*map(joined, zip(*parts, strict=True)))
