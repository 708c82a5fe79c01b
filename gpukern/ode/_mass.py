"""The mass matrix of M y' = f, and the constraints that a singular one sets."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import share_array
from gpukern.ode._inputs import State, refuse_mask
from gpukern.ode._null_spaces import Entries, joined, null_spaces, runs
from gpukern.ode._patterns import Pattern


class MassShape(NamedTuple):
    """What a kernel is compiled for. The patterns are over the real unknowns."""

    pattern: Pattern  # of the mass and the constraints together
    freedoms: Pattern  # which no linear solver need make room for
    has_constraints: bool
    mixing: Pattern | None  # of the constraints, if any takes in several rows of f

    @property
    def is_diagonal(self) -> bool:
        return self.pattern.entries == self.pattern.size

    def reached_with(self, jacobian: Pattern) -> Pattern:
        """With the entries that the constraints' own matrix has; see methods/consistency.cuh."""
        if not self.mixing or jacobian.is_full:
            return self.pattern
        others = self.mixing.columns
        counts = np.diff(jacobian.starts)[others]
        rows = self.pattern.rows(), self.mixing.rows().repeat(counts)
        columns = self.pattern.columns, jacobian.columns[runs(jacobian.starts[others], counts)]
        return Pattern.of_entries(self.pattern.size, np.hstack(rows), np.hstack(columns))


class Mass(NamedTuple):
    shape: MassShape
    values: NDArray[Any]  # a MassEntry of kernels/ode/linear/mass.cuh in each row


class Repeated(NamedTuple):
    """The user's matrix for each of so many parts of the state."""

    mass: Any
    copies: int


def _given(mass: Any, y0: State) -> Entries:
    if isinstance(mass, Repeated):
        one = _given(mass.mass, y0[..., : y0.shape[-1] // mass.copies])
        starts = np.arange(mass.copies)[:, None] * (y0.shape[-1] // mass.copies)
        moved = ((starts + one.rows).ravel(), (starts + one.columns).ravel())
        return Entries(moved[0], moved[1], np.tile(one.values, mass.copies))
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
    return Entries(rows.astype(np.int64), columns.astype(np.int64), values)


def _over_unknowns(given: Entries) -> Entries:
    """A complex entry is a block of four."""
    rows, columns, values = given
    if values.dtype.kind == "c":
        rows = np.add.outer([0, 0, 1, 1], 2 * rows).ravel()
        columns = np.add.outer([0, 1, 0, 1], 2 * columns).ravel()
        values = np.hstack([values.real, -values.imag, values.imag, values.real])
    return Entries(rows, columns, values).where(values != 0)


def read_mass(mass: Any, y0: State) -> Mass:
    size = y0.shape[-1] * (2 if y0.dtype.kind == "c" else 1)
    matrix = _over_unknowns(_given(mass, y0))
    constraints, freedoms = null_spaces(matrix, size)

    def pattern_of(*parts: Entries) -> Pattern:
        return Pattern.of_entries(size, *joined(parts)[:2])

    is_mixed = (constraints.rows != constraints.columns).any()
    shape = MassShape(
        pattern_of(matrix, constraints),
        pattern_of(freedoms),
        has_constraints=len(constraints.rows) > 0,
        mixing=pattern_of(constraints) if is_mixed else None,
    )
    values = np.zeros((max(shape.pattern.entries, shape.freedoms.entries), 3), matrix.values.dtype)
    sides = (matrix, shape.pattern), (constraints, shape.pattern), (freedoms, shape.freedoms)
    for side, (part, pattern) in enumerate(sides):
        values[pattern.entries_at(part.rows, part.columns), side] = part.values
    return Mass(shape, values)
