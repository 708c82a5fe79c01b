"""A `jac` on the host, as the entries that kernels/ode/jacobians/given.cuh reads."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._core import DeviceArray
from gpukern._errors import users_stacklevel
from gpukern.ode._inputs import State
from gpukern.ode._jacobians._matrices import Layout, Matrix, is_sparse, read_matrix
from gpukern.ode._patterns import Pattern

NUDGE = 1e-6


class Placing:
    """Puts a matrix in the order of a pattern's entries. The pattern is by component."""

    def __init__(self, pattern: Pattern, dtype: np.dtype[Any]) -> None:
        self.pattern, self._dtype = pattern, dtype

    @functools.cached_property
    def _places(self) -> NDArray[np.int64]:
        return self.pattern.rows().astype(np.int64) * self.pattern.size + self.pattern.columns

    def entries(self, matrix: Matrix) -> tuple[NDArray[Any], bool]:
        """Over the real unknowns. Also whether the pattern has all that are not 0."""
        rows, columns, values = matrix.nonzero()
        places = rows.astype(np.int64) * self.pattern.size + columns
        found = np.searchsorted(self._places, places)  # The last place is on the diagonal.
        is_inside = self._places[found] == places
        entries = np.zeros(self.pattern.entries, self._dtype)
        with np.errstate(all="ignore"):
            np.add.at(entries, found[is_inside], values[is_inside].astype(self._dtype))
        return self._by_parts(entries), bool(is_inside.all())

    def _by_parts(self, entries: NDArray[Any]) -> NDArray[Any]:
        if entries.dtype.kind != "c":
            return entries
        starts, rows = self.pattern.starts.astype(int), self.pattern.rows()
        upper = 2 * (np.arange(len(entries)) + starts[rows])
        lower = upper + 2 * np.diff(starts)[rows]
        parts = np.empty(4 * len(entries), entries.real.dtype)
        parts[upper], parts[upper + 1] = entries.real, -entries.imag
        parts[lower], parts[lower + 1] = entries.imag, entries.real
        return parts


class CalledJac:
    """It gets NumPy arrays, as in SciPy, or device arrays if it cannot work with those."""

    def __init__(self, jac: Callable[..., Any], layout: Layout, dtype: np.dtype[Any]) -> None:
        self._jac, self._layout, self._dtype = jac, layout, dtype
        self.placing = Placing(Pattern(layout.size), dtype)
        self.calls = 0
        self._takes_device = self._has_worked = self._has_warned = False

    def call(self, t: float, y: State, args: Sequence[Any]) -> Any:
        if not self._takes_device:
            try:
                result = self._jac(t, np.array(y), *args)
            except (TypeError, AttributeError) as error:
                if self._has_worked or not isinstance(y, DeviceArray):
                    raise
                result = self._call_on_device(t, y, args, error)
        else:
            result = self._jac(t, y.copy(), *args)
        self.calls, self._has_worked = self.calls + 1, True
        return result

    def _call_on_device(
        self, t: float, y: DeviceArray, args: Sequence[Any], first: Exception
    ) -> Any:
        try:
            result = self._jac(t, y.copy(), *args)
        except Exception:
            raise first from None
        self._takes_device = True
        return result

    def _matrix(self, result: Any) -> Matrix:
        return read_matrix("jac", result, self._layout, self._dtype)

    def find_pattern(self, t: float, y: State, args: Sequence[Any]) -> Pattern:
        """Of a sparse result: its entries here and nearby, since a matrix may drop those that are
        0 by chance."""
        first, size = self.call(t, y, args), self._layout.size
        matrix = self._matrix(first)
        if not is_sparse(first):
            return Pattern(size)
        shares = NUDGE * (1 + np.arange(size) * (5**0.5 - 1) / 2 % 1)
        nearby, host = y.copy(), np.asarray(y)
        nearby[...] = np.where(host == 0, shares, host * (1 - shares)).astype(y.dtype)
        other = self._matrix(self.call(t, nearby, args))
        return Matrix(*map(np.concatenate, zip(matrix, other, strict=True))).pattern(size)

    def entries(self, t: float, y: DeviceArray, args: Sequence[Any]) -> NDArray[Any]:
        entries, is_complete = self.placing.entries(self._matrix(self.call(t, y, args)))
        if not is_complete and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"at t = {t}, `jac` has entries outside its pattern. They are left out, which may "
                "shorten the steps; pass a jac_sparsity that has every entry",
                RuntimeWarning,
                stacklevel=users_stacklevel(),
            )
        return entries
