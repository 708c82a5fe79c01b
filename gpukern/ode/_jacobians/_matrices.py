"""The user's matrices: dense, sparse or packed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import share_array
from gpukern.ode._inputs import refuse_mask
from gpukern.ode._patterns import Pattern


class Layout(NamedTuple):
    """With bands, element (upper + i - j, j) of an array is the matrix's (i, j), as for LSODA."""

    size: int
    bands: tuple[int, int] | None = None  # the lower and the upper
    prefers_square: bool = False  # where the two have one shape

    @property
    def shape(self) -> tuple[int, int]:
        return (sum(self.bands) + 1 if self.bands else self.size, self.size)

    def is_packed(self, name: str, shape: tuple[int, ...], is_sparse: bool = False) -> bool:
        """It raises if the shape will not do."""
        is_square = shape == (self.size, self.size)
        may_be_packed = bool(self.bands) and not is_sparse
        if may_be_packed and shape == self.shape and not (is_square and self.prefers_square):
            return True
        if is_square:
            return False
        packed = f", or {self.shape} if it is packed" if may_be_packed else ""
        raise ValueError(
            f"`{name}` is expected to have shape {(self.size, self.size)}{packed}, but actually "
            f"has {shape}"
        )


class Matrix(NamedTuple):
    """Its stored entries. Those at one place add up."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]

    def pattern(self, size: int) -> Pattern:
        """The latest is remembered, as making a large one takes longer than many a solve."""
        global _latest
        known, places = _latest, (self.rows, self.columns)
        if not known or known[0].size != size or not all(map(np.array_equal, known[1:], places)):
            known = _latest = Pattern.of_entries(size, *places), places[0].copy(), places[1].copy()
        return known[0]

    def nonzero(self) -> "Matrix":
        chosen = self.values != 0
        return self if chosen.all() else Matrix(*(x[chosen] for x in self))


_latest: tuple[Pattern, NDArray[Any], NDArray[Any]] | None = None  # with its rows and columns


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocoo")


def checked(name: str, value: Any, layout: Layout, dtype: np.dtype[Any]) -> tuple[Any, bool]:
    """As a NumPy array or one of SciPy's, and whether it is packed. `dtype` is the state's."""
    if not is_sparse(value):
        refuse_mask(name, value)
        shared = share_array(value)
        value = np.asarray(value if shared is None else shared.get())
        if value.size == 1 == layout.size:
            value = value.reshape(1, 1)
    if value.dtype.kind not in "biufc":
        raise TypeError(f"`{name}` must be a matrix of numbers, not of {value.dtype}")
    if value.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"`{name}` is {value.dtype}, but y0 is {dtype}; make y0 complex")
    return value, layout.is_packed(name, tuple(value.shape), is_sparse(value))


def read_matrix(name: str, value: Any, layout: Layout, dtype: np.dtype[Any]) -> Matrix:
    value, is_packed = checked(name, value, layout, dtype)
    if is_sparse(value):
        stored = value.tocoo(copy=False)
        return Matrix(np.asarray(stored.row), np.asarray(stored.col), np.asarray(stored.data))
    rows, columns = np.nonzero(value)
    values = value[rows, columns]
    if not is_packed:
        return Matrix(rows, columns, values)
    assert layout.bands
    rows = rows + columns - layout.bands[1]
    is_inside = (rows >= 0) & (rows < layout.size)
    return Matrix(rows[is_inside], columns[is_inside], values[is_inside])
