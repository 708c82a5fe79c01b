"""Which entries a matrix has; see kernels/ode/jacobians/patterns.cuh."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern.ode._workspace import Workspace

Indices = NDArray[np.int32]


def count_unknowns(size: int, dtype: np.dtype[Any]) -> int:
    return 2 * size if dtype.kind == "c" else size


class Pattern:
    """Compressed rows over the real unknowns, sorted, and each with its diagonal.

    With no `rows` it is full, and forms its indices only if they are asked for. Patterns with the
    same indices are equal, so they can key a compile.
    """

    def __init__(self, unknowns: int, rows: tuple[ArrayLike, ArrayLike] | None = None) -> None:
        """`rows` are the `starts` and the `columns`."""
        self.unknowns, self.is_full = unknowns, rows is None
        self._rows = rows and tuple(np.asarray(x, np.int32).tobytes() for x in rows)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pattern):
            return NotImplemented
        return (self.unknowns, self._rows) == (other.unknowns, other._rows)

    def __hash__(self) -> int:
        return hash((self.unknowns, self._rows))

    @property
    def starts(self) -> Indices:
        """The first entry of each row, and then the number of entries."""
        if self._rows:
            return np.frombuffer(self._rows[0], np.int32)
        return np.arange(self.unknowns + 1, dtype=np.int32) * self.unknowns

    @property
    def columns(self) -> Indices:
        if self._rows:
            return np.frombuffer(self._rows[1], np.int32)
        return np.tile(np.arange(self.unknowns, dtype=np.int32), self.unknowns)

    @property
    def rows(self) -> Indices:
        """Of each entry."""
        return np.repeat(np.arange(self.unknowns, dtype=np.int32), np.diff(self.starts))

    @property
    def entry_count(self) -> int:
        return self.unknowns**2 if self.is_full else len(self.columns)

    def places(self) -> Iterator[tuple[int, int]]:
        """Each entry's row and column."""
        return zip(self.rows.tolist(), self.columns.tolist(), strict=True)

    @functools.cached_property
    def colours(self) -> Indices:
        """Of each column. Those of one colour have no row in common."""
        return np.arange(self.unknowns, dtype=np.int32)

    def cpp_type(self, workspace: Workspace, *, literal: bool, coloured: bool = True) -> str:
        """With `literal`, a row that is known at compile time has entries that are."""
        if self.is_full:
            return f"FullPattern<{str(literal).lower()}>"
        colours = self.colours if coloured else np.zeros(1, np.int32)
        arrays, count = (self.starts, self.columns, colours), colours.max() + 1
        if not literal:
            return f"TabledPattern<{', '.join(map(workspace.table, arrays))}, {count}>"
        lists = ", ".join(f"Literal<{', '.join(map(str, x.tolist()))}>" for x in arrays)
        return f"LiteralPattern<{lists}, {count}, {np.diff(self.starts).max()}>"
