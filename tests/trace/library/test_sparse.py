import numpy as np
import pytest
import scipy.sparse as sp

from gpukern._trace import Untraceable, Variable, _graph, trace

rng = np.random.default_rng(0)
DENSE = rng.normal(size=(3, 5, 5)) * (rng.random((3, 5, 5)) < 0.5)
REAL = rng.normal(size=(5, 5))
STATES = [REAL, REAL + 1j * rng.normal(size=(5, 5))]

EXPRESSIONS = {
    "vector": lambda a, b, t, y: a @ y[0] + b.dot(y[1]),
    "on the right": lambda a, b, t, y: y[0] @ a + y @ b,
    "list": lambda a, b, t, y: a @ [t, 1, 2, 3, y[0, 0]],
    "varying sum": lambda a, b, t, y: (h := a + np.cos(t) * b - a / t) @ y - y @ h,
    "adjoint": lambda a, b, t, y: b @ y @ b.conj().T + (1j * t * b).conj().T @ y,
    "known product": lambda a, b, t, y: -0.5j * b.conj().T @ b @ y + (a - 2 * b) @ y,
    "varying product": lambda a, b, t, y: y @ ((a + t * b) @ (b * y[0, 0])),
    "builtin sum": lambda a, b, t, y: sum(c * m for c, m in zip(y[0], [a, b], strict=False)) @ y,
    "made dense": lambda a, b, t, y: ((t * a + b.conj()) @ b).toarray() + a.todense(),
    "plus an array": lambda a, b, t, y: (a + y) * (y - t * b) * (a - REAL),
    "multiply": lambda a, b, t, y: a.multiply(y) @ y + y @ b.multiply(y[0]).tocsr(),
    "sums": lambda a, b, t, y: a.multiply(y[:, :1]).sum(axis=1) + (t * b).sum(0) + (t * a).sum(),
    "known methods": lambda a, b, t, y: abs(a.tocsr()[:2]) @ y * a.diagonal() * a.shape[0],
    "known functions": lambda a, b, t, y: sp.kron(a, sp.eye(5)) @ y.ravel() * sp.issparse(b),
}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csr_array])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expressions_are_scipys(assert_traces, name, kind):
    a, b, expression = kind(DENSE[0]), kind(DENSE[1] + 1j * DENSE[2]), EXPRESSIONS[name]
    for y in STATES:
        assert_traces(lambda t, y: expression(a, b, t, y), y)


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "dia", "bsr", "lil", "dok"])
def test_each_format_is_taken_and_star_depends_on_the_class(assert_traces, name):
    matrix, array = (getattr(sp, f"{name}_{kind}")(DENSE[0]) for kind in ("matrix", "array"))
    assert_traces(lambda t, y: matrix * y + y[0] * (t * matrix) + array.T @ y, REAL)
    assert_traces(lambda t, y: (array * y).toarray() + (y[0] * array) @ y, REAL)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, np.complex64])
@pytest.mark.parametrize("state", [np.float32, np.float64, np.complex64])
def test_dtypes_promote_as_in_scipy(assert_traces, dtype, state):
    a = sp.csr_array((40 * DENSE[0]).astype(dtype))
    assert_traces(lambda t, y: (a + a) @ y + (4 * a) @ y, REAL.astype(state))


@pytest.mark.parametrize(
    "make",
    [
        lambda t, y: sp.diags(y[0]) + sp.diags([t, -2, y[1, 1:]], [-1, 0, 1], (5, 5), "csr"),
        lambda t, y: sp.diags_array([y[0, :3], y[1]], offsets=[2, 0]).T,
        lambda t, y: sp.spdiags(y[:2], [-1, 2], 5, 5) + sp.dia_array((y[:1], [1]), shape=(5, 5)),
        lambda t, y: sp.csr_matrix((y[0], ([4, 0, 4, 2, 0], [1, 3, 1, 2, 0])), shape=(5, 5)),
        lambda t, y: sp.csc_array((y[0, :3], [2, 2, 0], [0, 2, 2, 2, 3, 3]), shape=(5, 5)),
        lambda t, y: sp.csr_array(t * sp.coo_matrix(y), dtype=complex),
    ],
)
def test_matrices_are_made_of_traced_values(assert_traces, make):
    for y in STATES:
        assert_traces(lambda t, y: make(t, y) @ y + make(t, y).toarray(), y)


def test_a_matrix_may_be_empty_or_oblong(assert_traces):
    empty, wide = sp.csr_array((3, 5)), sp.csc_array(DENSE[0, :3])
    assert_traces(lambda t, y: (empty + t * wide) @ y + (y[:3, :3] @ wide), REAL)


def test_large_matrices_are_used_where_they_lie():
    a = sp.eye_array(100_000, format="csr")
    arguments = [Variable((), float, True), Variable((100_000,), complex)]
    roots = trace(lambda t, y: (-1j * a + 2 * a.conj() + t * a) @ y, arguments).roots
    tables = [x for x in _graph.separate(roots)[1] if x.size > 1]
    own = [a.indptr, a.indices, a.data]
    assert len(tables) == 3
    assert all(any(np.shares_memory(table, x) for x in own) for table in tables)


def test_a_change_in_place_is_seen():
    a = sp.csc_array(DENSE[0])
    arguments = [Variable(REAL.shape, float)]
    first = trace(lambda y: a @ y, arguments)
    a.data *= 2
    assert not first.is_current()
    (found,) = _graph.evaluate(trace(lambda y: a @ y, arguments).roots, {0: REAL})
    np.testing.assert_allclose(found, 2 * DENSE[0] @ REAL, equal_nan=False)


def test_unsorted_and_repeated_entries_are_left_as_they_are(traced):
    a = sp.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    y = np.array([1.0, 10.0])
    graph = traced(lambda t, y: a @ y + y @ a + abs(a) @ y + a.astype(np.float32) @ y + a.max(), y)
    assert graph(0.0, y).tolist() == [3 * 42 + 2 + 4, 4 + 4]
    assert (a.indices.tolist(), a.data.tolist()) == ([1, 0, 1], [1, 2, 3])


def scale(a, t):
    a *= t


def scale_entries(a, t):
    a.data *= 2


def assign(a, t):
    a[0, 0] = 1


@pytest.mark.parametrize("change", [scale, scale_entries, assign, lambda a, t: a.setdiag(1)])
def test_a_function_that_changes_a_matrix_is_refused(traced, change):
    a = sp.csr_array(DENSE[0])
    with pytest.raises(Untraceable, match=r"in place|writes to"):
        traced(lambda t, y: change(a, t) or a @ y, REAL)
    assert np.array_equal(a.toarray(), DENSE[0])
