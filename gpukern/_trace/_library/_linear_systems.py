"""Solving, inverting and determinants. A known matrix is inverted once, on the host."""

import functools
import importlib
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._library._adopting import Adopted, adopts
from gpukern._trace._library._operands import copy_of, must_know, refuse_options, seamless
from gpukern._trace._library._products import matmul
from gpukern._trace._run import refuse
from gpukern._trace._values import implements, is_traced, known, node_of, stand_in, wrap

MAX_TRACED_ORDER = 8  # of a traced matrix, whose elimination is written out
MAX_KNOWN_ORDER = 1024  # of a factorised, banded or sparse matrix, whose inverse is dense

Rows = list[list[Any]]  # each element holds that entry of every matrix in a stack


def _dtypes(*arrays: Any) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """That of the result, and that which np.linalg computes in."""
    dtypes = [node_of(array).dtype for array in arrays]
    result = np.result_type(*(x if x.kind in "fc" else np.float64 for x in dtypes))
    return result, np.promote_types(result, np.float64)


def _rows(a: Any) -> Rows:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if not 0 < (order := a.shape[-1]) <= MAX_TRACED_ORDER:
        limit = f"{MAX_TRACED_ORDER} x {MAX_TRACED_ORDER}"
        refuse(f"it factorises a {order} x {order} matrix that varies, and the limit is {limit}")
    entries = [[a[..., i, j] for j in range(order)] for i in range(order)]
    return [[copy_of(x) for x in row] for row in entries]


def _pivot(rows: Rows, column: int) -> list[Any]:
    """Brings up the row with the largest entry. Gives, for each exchange, whether it was made."""
    exchanges = []
    for other in rows[column + 1 :]:
        top, is_larger = rows[column], seamless(abs(other[column]) > abs(rows[column][column]))
        for k in range(column, len(top)):
            top[k], other[k] = (
                _choose(is_larger, other[k], top[k]),
                _choose(is_larger, top[k], other[k]),
            )
        exchanges.append(is_larger)
    return exchanges


def _choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return stand_in(_graph.where(node_of(condition), node_of(if_true), node_of(if_false)))


def _eliminate(rows: Rows) -> list[Any]:
    """Leaves an upper triangle, and nothing of meaning below it. Gives the exchanges."""
    exchanges = []
    for column, top in enumerate(rows):
        exchanges += _pivot(rows, column)
        for row in rows[column + 1 :]:
            # A singular matrix has the determinant 0, not 0 / 0.
            factor = _choose(seamless(top[column] == 0), row[column], row[column] / top[column])
            for k in range(column + 1, len(row)):
                row[k] = row[k] - factor * top[k]
    return exchanges


def _solve_by_elimination(a: Any, b: Any) -> Any:
    """b is a vector, or a stack of matrices. So is each entry beside a's rows, less an axis."""
    rows = _rows(a if b.ndim == 1 or a.ndim == 2 else a[..., None, :, :])
    sides = list(b if b.ndim == 1 else np.moveaxis(b, -2, 0))
    if len(sides) != len(rows):
        raise ValueError(f"solve: shapes {a.shape} and {b.shape} not aligned")
    for row, side in zip(rows, sides, strict=True):
        row.append(side)
    _eliminate(rows)
    for k in reversed(range(len(rows))):
        for j in range(k + 1, len(rows)):
            rows[k][-1] = rows[k][-1] - rows[k][j] * rows[j][-1]
        rows[k][-1] = rows[k][-1] / rows[k][k]
    return np.stack([row[-1] for row in rows], axis=-1 if b.ndim == 1 else -2)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    dtype, wide = _dtypes(a, b)
    if is_traced(a):
        return copy_of(_solve_by_elimination(copy_of(a, wide), copy_of(b, wide)), dtype)
    matrix = np.asarray(known(a))
    return copy_of(matmul(np.linalg.inv(matrix.astype(_dtypes(a)[1], copy=False)), b), dtype)


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = copy_of(a)
    return solve(a, np.eye(a.shape[-1] if a.ndim else 0, dtype=a.dtype))


def _expanded(rows: Rows) -> Any:
    """The determinant with no division. Each minor of the last rows is worked out once."""
    order = len(rows)
    minors: dict[tuple[int, ...], Any] = {(k,): entry for k, entry in enumerate(rows[-1])}
    for count in range(2, order + 1):
        for columns in itertools.combinations(range(order), count):
            terms = [
                rows[-count][k] * minors[columns[:place] + columns[place + 1 :]]
                for place, k in enumerate(columns)
            ]
            minors[columns] = functools.reduce(lambda rest, term: term - rest, reversed(terms))
    return minors[tuple(range(order))]


@implements(np.linalg.det)
def det(a: Any) -> Any:
    dtype, wide = _dtypes(a)
    rows = _rows(copy_of(a, wide))
    expanded = _expanded(rows)
    exchanges = _eliminate(rows)
    product = functools.reduce(operator.mul, [row[k] for k, row in enumerate(rows)])
    if exchanges:
        product = _choose(functools.reduce(operator.xor, exchanges), -product, product)
    # Past a pivot of 0, the elimination has the right value but not its derivative.
    for k, row in enumerate(rows[:-1]):
        product = _choose(seamless(row[k] == 0), expanded, product)
    return copy_of(product, dtype)


def _of_scipy(name: str, function: Callable[..., Any], arity: int) -> None:
    @implements(f"scipy.linalg.{name}")
    def plainly(*arrays: Any, **options: Any) -> Any:
        for hint in ("check_finite", "overwrite_a", "overwrite_b"):
            options.pop(hint, None)
        refuse_options(f"scipy.linalg.{name}", **options)
        dtypes = [node_of(array).dtype for array in arrays]
        if len(arrays) != arity or not all(x.char in "dDlq" for x in dtypes):
            refuse(f"it calls scipy.linalg.{name} with options, or not in double precision")
        return function(*arrays)


_of_scipy("solve", solve, 2)
_of_scipy("inv", inv, 1)
_of_scipy("det", det, 1)


def through_inverse(solve_for: Callable[[Any], Any], b: Any, name: str) -> Any:
    """`solve_for` is a real solver with a known matrix."""
    b = copy_of(b)
    if b.ndim not in (1, 2) or len(b) > MAX_KNOWN_ORDER:
        refuse(f"it calls {name} with a stack, or with more than {MAX_KNOWN_ORDER} unknowns")
    identity = np.eye(len(b), dtype=b.real.dtype)
    return matmul(np.reshape(solve_for(identity), identity.shape), b)


def _with_known_matrix(name: str, place: int) -> None:
    """For one of SciPy's solvers, whose argument number `place` is the right-hand side."""
    module, _, function = name.rpartition(".")

    @implements(name)
    def solve_known(*args: Any, **options: Any) -> Any:
        b = args[place] if len(args) > place else options.pop("b")
        given = (args[:place], args[place + 1 :], options)
        before, after, options = must_know(given, f"the matrix of {function}")
        real = getattr(importlib.import_module(module), function)
        x = through_inverse(lambda b: real(*before, b, *after, **options), b, function)
        return x[:, 0] if function == "spsolve" and x.shape[1:] == (1,) else x


for _name in ("lu_solve", "cho_solve", "solve_triangular", "solveh_banded", "cho_solve_banded"):
    _with_known_matrix(f"scipy.linalg.{_name}", 1)
_with_known_matrix("scipy.linalg.solve_banded", 2)
_with_known_matrix("scipy.sparse.linalg.spsolve", 1)


@adopts("scipy.sparse.linalg", "SuperLU")
class Factors(Adopted):
    def __init__(self, real: Any) -> None:
        self._real = real

    shape = property(lambda self: self._real.shape)

    def unwrapped(self) -> Any:
        return self._real

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        if not is_traced(rhs):
            return wrap(self._real.solve(known(rhs), trans))
        if not np.can_cast(node_of(rhs).dtype, self._real.L.dtype):
            raise TypeError("Cannot cast array data to the dtype of the factors")
        return through_inverse(lambda b: self._real.solve(b, trans), rhs, "SuperLU.solve")
