"""An explicit embedded Runge-Kutta method, as data that checks itself."""

import copy
import functools
import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike, NDArray

from gpukern import _pickling

Vector = NDArray[np.float64]
Tree = tuple[Any, ...]  # a rooted tree, as the sorted tuple of its subtrees

MAX_STAGES = 40
MAX_ORDER = 12
_TOLERANCE = 1e-10


@functools.cache
def _trees(order: int) -> frozenset[Tree]:
    def grow(tree: Tree) -> Iterator[Tree]:
        yield tuple(sorted((*tree, ())))
        for i, branch in enumerate(tree):
            for grown in grow(branch):
                yield tuple(sorted((*tree[:i], grown, *tree[i + 1 :])))

    return frozenset([()] if order == 1 else (x for tree in _trees(order - 1) for x in grow(tree)))


def _order_of(a: Vector, weights: Vector, most: int, fraction: float = 1.0) -> int:
    """Up to which order the weights, over this fraction of a step, meet Butcher's conditions."""

    @functools.cache
    def expand(tree: Tree) -> tuple[Vector, int, int]:
        product, nodes, density = np.ones(len(a)), 1, 1
        for inner, count, factor in map(expand, tree):
            product, nodes, density = product * (a @ inner), nodes + count, density * factor
        return product, nodes, density * nodes

    for order in range(1, most + 1):
        for product, _, density in map(expand, _trees(order)):
            if not abs(weights @ product - fraction**order / density) < _TOLERANCE:
                return order - 1
    return most


def _numbers(name: str, values: ArrayLike, lengths: tuple[int, ...], length: int) -> Vector:
    """A vector of one of the lengths, padded with zeros."""
    vector = np.array(values, float)
    if vector.ndim != 1 or len(vector) not in lengths or not np.isfinite(vector).all():
        raise ValueError(f"{name} must be {' or '.join(map(str, lengths))} finite numbers")
    return np.pad(vector, (0, length - len(vector)))


def _lower_triangle(rows: Any, size: int) -> Vector:
    matrix = np.zeros((size, size))
    for i, row in enumerate(rows):
        matrix[i] = _numbers(f"row {i} of a", row, tuple(range(i, len(rows) + 1)), size)
    if np.triu(matrix).any():
        raise ValueError("the method must be explicit: a must be 0 on and above its diagonal")
    return matrix


def _basis(degree: int) -> Vector:
    """Column m has the coefficients of x, x^2, ... in x, x(1 - x), x^2(1 - x), and so on."""
    columns, product = np.zeros((degree, degree)), np.ones(1)
    for m in range(degree):
        product = np.convolve(product, [1, -1] if m % 2 else [0, 1])
        columns[: m + 1, m] = product[1:]
    return columns


class Tableau:
    """An explicit embedded Runge-Kutta method, to pass as `method`.

    `a` has a row for each stage, square or without the zeros on and above the diagonal. `b` has
    the weights of the solution, which is of order `order`, and `b_hat` those of the embedded one,
    of order `error_order`. The nodes are the sums of the rows, and must lie in [0, 1].

    The slope at the new state is always taken, and serves the next step too. `b_hat` may have one
    more weight, for that slope; or it may be the last stage of `a`.

    Row s of `interpolant` has the coefficients of x, x^2, ... in the weight of slope s at the
    fraction x of a step. The default is the cubic through both ends.

    A ValueError says which order condition fails. There may be 40 stages, and order 12.
    """

    def __init__(
        self,
        a: Any,
        b: ArrayLike,
        b_hat: ArrayLike,
        *,
        order: int,
        error_order: int,
        interpolant: ArrayLike | None = None,
        name: str = "a custom method",
    ) -> None:
        self._name = name
        self._order, self._error_order = operator.index(order), operator.index(error_order)
        stages = len(a)
        if not (
            1 <= stages <= MAX_STAGES
            and 1 <= min(order, error_order) <= max(order, error_order) <= MAX_ORDER
        ):
            raise ValueError(f"a method has 1 to {MAX_STAGES} stages, and orders 1 to {MAX_ORDER}")
        matrix = _lower_triangle(a, stages + 1)
        matrix[stages] = _numbers("b", b, (stages,), stages + 1)
        embedded = _numbers("b_hat", b_hat, (stages, stages + 1), stages + 1)
        if stages > 1 and np.array_equal(matrix[-2], matrix[-1]):  # It had that slope already.
            embedded[-2] += embedded[-1]
            matrix, embedded = matrix[:-1, :-1], embedded[:-1]
        self._a, self._last = matrix, len(matrix) - 1
        self._error = matrix[-1] - embedded
        self._coarse_error = np.zeros(0)
        self._polynomial = self._hermite() if interpolant is None else self._convert(interpolant)
        self._check()
        arguments = {
            "a": a,
            "b": b,
            "b_hat": b_hat,
            "order": order,
            "error_order": error_order,
            "interpolant": interpolant,
            "name": name,
        }
        self._arguments = copy.deepcopy(arguments)

    def __getstate__(self) -> _pickling.State:
        """A pickle holds only the public arguments."""
        return _pickling.stamp(self._arguments)

    def __setstate__(self, state: _pickling.State) -> None:
        Tableau.__init__(self, **_pickling.unstamp(state, "Tableau"))

    def __repr__(self) -> str:
        return f"<Tableau {self._name}: order {self._order}({self._error_order})>"

    def _hermite(self) -> Vector:
        first, last = np.eye(self._last + 1)[[0, -1]]
        b = self._a[self._last, : self._last + 1]
        return np.array([b, first - b, 2 * b - first - last])

    def _convert(self, interpolant: ArrayLike) -> Vector:
        powers, slopes = np.array(interpolant, float), self._last + 1
        if (
            powers.ndim != 2
            or len(powers) not in (slopes - 1, slopes)
            or not 0 < powers.shape[1] <= MAX_ORDER
        ):
            raise ValueError(
                f"interpolant needs a row for each slope, of up to {MAX_ORDER} numbers"
            )
        powers = np.pad(powers, ((0, slopes - len(powers)), (0, 0)))
        return np.asarray(np.linalg.solve(_basis(powers.shape[1]), powers.T), float)

    def _extended(self, terms: Any, stages: Any = (), coarse: Any = None) -> Self:
        """Add terms to the cubic interpolant, with stages of their own; and a coarser solution."""
        slopes = self._last + 1 + len(stages)

        def pad(*rows: Any) -> Vector:
            return np.array([np.pad(np.array(row, float), (0, slopes - len(row))) for row in rows])

        self._polynomial = pad(*self._hermite(), *terms)
        self._a, self._error = pad(*self._a, *stages), pad(self._error)[0]
        if coarse is not None:
            self._coarse_error = self._a[self._last] - pad(coarse)[0]
        self._check()
        return self

    def _weights_at(self, fraction: float) -> Vector:
        basis = _basis(len(self._polynomial))
        return np.asarray(fraction * polynomial.polyval(fraction, basis) @ self._polynomial)

    def _check(self) -> None:
        b, nodes = self._a[self._last], self._a.sum(axis=1)
        if not np.all((nodes > -_TOLERANCE) & (nodes < 1 + _TOLERANCE)):
            raise ValueError("each row of a must sum to between 0 and 1, to stay within the span")
        for name, weights, order in [
            ("b", b, self._order),
            ("b_hat", b - self._error, self._error_order),
        ]:
            if (found := _order_of(self._a, weights, order)) < order:
                raise ValueError(
                    f"{name} has order {found}, not {order}. Check the coefficients, and give them "
                    "to full precision"
                )
        if not self._error.any():
            raise ValueError("b_hat equals b, so it estimates no error")
        ends_right = np.allclose(self._weights_at(1), b, rtol=0, atol=_TOLERANCE)
        if not ends_right or _order_of(self._a, self._weights_at(0.3), 1, 0.3) < 1:
            raise ValueError("interpolant must be of order 1 at least, and give b at x = 1")
