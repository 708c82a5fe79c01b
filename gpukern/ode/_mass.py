"""The mass matrix of M y' = f, and the constraints that a singular one sets."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import share_array
from gpukern.ode._inputs import State, refuse_mask
from gpukern.ode._patterns import Pattern

# Its rank takes a dense factorisation of the rows that share a column with another.
MOST_COUPLED_ROWS = 2048
# Up to here a singular mass gets a dense LU, so its pattern may widen.
MOST_DENSE_UNKNOWNS = 256

Indices = NDArray[np.integer[Any]]


class MassShape(NamedTuple):
    """What a kernel is compiled for."""

    pattern: Pattern  # over the real unknowns, of all three matrices of a MassEntry together
    has_constraints: bool
    # Each row whose constraint takes in another row of f, with that row.
    mixed_rows: tuple[tuple[int, int], ...]

    @property
    def is_diagonal(self) -> bool:
        return self.pattern.entries == self.pattern.size

    def reached_with(self, jacobian: Pattern) -> Pattern:
        """With the entries that the constraints' own matrix has; see methods/consistency.cuh."""
        rows, columns = [self.pattern.rows()], [self.pattern.columns]
        for row, other in self.mixed_rows:
            columns.append(jacobian.columns[jacobian.starts[other] : jacobian.starts[other + 1]])
            rows.append(np.full_like(columns[-1], row))
        return Pattern.of_entries(self.pattern.size, np.hstack(rows), np.hstack(columns))


class Mass(NamedTuple):
    shape: MassShape
    values: NDArray[Any]  # a MassEntry of kernels/ode/linear/mass.cuh in each row


class Repeated(NamedTuple):
    """The user's matrix for each of so many parts of the state."""

    mass: Any
    copies: int


class _Entries(NamedTuple):
    rows: Indices
    columns: Indices
    values: NDArray[Any]

    def where(self, mask: NDArray[np.bool_]) -> "_Entries":
        return _Entries(self.rows[mask], self.columns[mask], self.values[mask])

    def transposed(self) -> "_Entries":
        return _Entries(self.columns, self.rows, self.values)


_NO_ENTRIES = _Entries(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def _given(mass: Any, y0: State) -> _Entries:
    if isinstance(mass, Repeated):
        one = _given(mass.mass, y0[..., : y0.shape[-1] // mass.copies])
        starts = np.arange(mass.copies)[:, None] * (y0.shape[-1] // mass.copies)
        moved = ((starts + one.rows).ravel(), (starts + one.columns).ravel())
        return _Entries(moved[0], moved[1], np.tile(one.values, mass.copies))
    refuse_mask("mass", mass)
    size, shared = y0.shape[-1], share_array(mass)
    is_sparse, given = hasattr(mass, "tocoo"), mass if shared is None else shared
    matrix: Any = mass.tocoo(copy=True) if is_sparse else np.asarray(given)
    if matrix.dtype.kind not in "biufc":
        raise TypeError(f"mass must be a constant matrix of numbers, not {type(mass).__name__}")
    if matrix.dtype.kind == "c" and y0.dtype.kind != "c":
        raise TypeError(f"mass is {matrix.dtype}, but y0 is {y0.dtype}; make y0 complex")
    if matrix.shape != (size, size) and (is_sparse or matrix.shape != (size,)):
        raise ValueError(
            f"mass must have shape ({size}, {size}), or ({size},) for its diagonal, not "
            f"{matrix.shape}"
        )
    if is_sparse:
        matrix.sum_duplicates()
        rows, columns, values = matrix.row, matrix.col, matrix.data
    else:
        places = np.nonzero(matrix)
        rows, columns, values = places[0], places[-1], matrix[places]
    with np.errstate(over="ignore"):
        values = values.astype(y0.dtype)
    if not np.isfinite(values).all():
        raise ValueError(f"mass must be finite, as {y0.dtype}")
    return _Entries(rows.astype(np.int64), columns.astype(np.int64), values)


def _over_unknowns(given: _Entries) -> _Entries:
    """A complex entry is a block of four."""
    rows, columns, values = given
    if values.dtype.kind == "c":
        rows = np.add.outer([0, 0, 1, 1], 2 * rows).ravel()
        columns = np.add.outer([0, 1, 0, 1], 2 * columns).ravel()
        values = np.hstack([values.real, -values.imag, values.imag, values.real])
    return _Entries(rows, columns, values).where(values != 0)


def _coupled(matrix: _Entries, size: int) -> _Entries:
    """The entries of the rows that may depend on one another."""
    rows, columns, values = matrix
    sizes = abs(values).astype(float)
    excess = np.bincount(rows, np.where(rows == columns, sizes, -1.001 * sizes), size)
    if (excess[rows] > 0).all():  # A dominant diagonal makes them independent.
        return matrix.where(np.zeros(len(rows), bool))
    shares = np.bincount(columns, minlength=size)[columns] > 1
    return matrix.where(np.isin(rows, rows[shares]))


def _dependencies(coupled: _Entries) -> _Entries:
    """For each redundant row, weights for the rows that add up to 0, with 1 for itself."""
    rows, row_places = np.unique(coupled.rows, return_inverse=True)
    columns, column_places = np.unique(coupled.columns, return_inverse=True)
    if not len(rows):
        return coupled
    if max(len(rows), len(columns)) > MOST_COUPLED_ROWS:
        raise ValueError(
            f"mass couples {max(len(rows), len(columns)):,} rows. Above {MOST_COUPLED_ROWS:,}, "
            "each row must be 0 or have a diagonal entry that outweighs its others together"
        )
    block = np.zeros((len(rows), len(columns)))
    block[row_places, column_places] = coupled.values
    scales = 1 / abs(block).max(axis=1)  # Units must not decide the rank.
    block *= scales[:, None]
    left, sizes, _ = np.linalg.svd(block / abs(block).max(axis=0))
    rounding = 4 * np.finfo(coupled.values.dtype).eps * len(rows) ** 0.5
    basis = left[:, np.count_nonzero(sizes > rounding * sizes[0]) :].T
    redundant = np.zeros(len(basis), int)
    for number, weights in enumerate(basis):  # Gauss-Jordan elimination
        redundant[number] = own = np.argmax(abs(weights))
        unit = weights / weights[own]
        basis -= np.outer(basis[:, own], unit)
        basis[number] = unit
    which, others = np.nonzero(abs(basis) > rounding)
    values = basis[which, others] * scales[others] / scales[redundant[which]]
    return _Entries(rows[redundant[which]], rows[others], values)


def _with_empty_rows(dependencies: _Entries, matrix: _Entries, size: int) -> _Entries:
    """A row of zeros is redundant by itself."""
    empty = np.flatnonzero(np.bincount(matrix.rows, minlength=size) == 0)
    plain = _Entries(empty, empty, np.ones(len(empty)))
    return _Entries(*map(np.hstack, zip(plain, dependencies, strict=True)))


def _is_symmetric(matrix: _Entries) -> bool:
    by_row = np.lexsort((matrix.columns, matrix.rows))
    by_column = np.lexsort((matrix.rows, matrix.columns))
    pairs = zip(matrix, matrix.transposed(), strict=True)
    return all(np.array_equal(own[by_row], other[by_column]) for own, other in pairs)


def _freedoms(matrix: _Entries, size: int, constraints: _Entries, is_mixed: bool) -> _Entries:
    """A column for each direction that the matrix turns to 0, or none if those are dear to find."""
    count, columns = len(np.unique(constraints.rows)), matrix.transposed()
    if not count or (is_mixed and _is_symmetric(matrix)):
        return constraints.transposed()
    found = _with_empty_rows(_NO_ENTRIES, columns, size)
    if len(found.rows) < count and (is_mixed or size <= MOST_DENSE_UNKNOWNS):
        coupled = _coupled(columns, size)
        if max(len(np.unique(coupled.rows)), len(np.unique(coupled.columns))) <= MOST_COUPLED_ROWS:
            found = _with_empty_rows(_dependencies(coupled), columns, size)
    return found.transposed() if len(np.unique(found.rows)) == count else _NO_ENTRIES


def read_mass(mass: Any, y0: State) -> Mass:
    size = y0.shape[-1] * (2 if y0.dtype.kind == "c" else 1)
    matrix = _over_unknowns(_given(mass, y0))
    mixed = _dependencies(_coupled(matrix, size))
    constraints = _with_empty_rows(mixed, matrix, size)
    freedoms = _freedoms(matrix, size, constraints, len(mixed.rows) > 0)

    rows, columns, _ = map(np.hstack, zip(matrix, constraints, freedoms, strict=True))
    pattern = Pattern.of_entries(size, rows, columns)
    values = np.zeros((pattern.entries, 3), matrix.values.dtype)
    for side, part in enumerate((matrix, constraints, freedoms)):
        values[pattern.entries_at(part.rows, part.columns), side] = part.values
    pairs = tuple(zip(mixed.rows.tolist(), mixed.columns.tolist(), strict=True))
    return Mass(MassShape(pattern, len(constraints.rows) > 0, pairs), values)
