import numpy as np
import pytest
import scipy.linalg
from scipy.sparse.linalg import factorized, splu, spsolve

from gpukern._trace import Untraceable

rng = np.random.default_rng(0)
A, WIDE, CUBE = rng.normal(size=(4, 4)), rng.normal(size=(3, 4)), rng.normal(size=(2, 4, 4))
REAL = rng.normal(size=(4, 4))
STATES = [REAL, REAL + 1j * rng.normal(size=(4, 4))]
LU, CHOLESKY = scipy.linalg.lu_factor(A), scipy.linalg.cho_factor(A @ A.T)
SPARSE = scipy.sparse.csc_array(A)
FACTORS, FACTORIZED = splu(SPARSE), factorized(SPARSE)
M, COLUMN = A.view(np.matrix), WIDE[:1].T.view(np.matrix)

PRODUCTS = {
    "vector": lambda t, y: WIDE @ y[0],
    "on the right": lambda t, y: y[0] @ WIDE.T,
    "commutator": lambda t, y: (A + t * A.T) @ y - y @ y.conj().T,
    "stacks": lambda t, y: CUBE[:, None] @ y.reshape(2, 4, 2),
    "method of a known array": lambda t, y: A.dot(y).dot(A[0]),
    "dot of lists": lambda t, y: np.dot([[t, 1], [0, y[0, 0]]], [2, t]),
    "dot of a number": lambda t, y: np.dot(t, y),
    "dot of stacks": lambda t, y: np.dot(CUBE, y.reshape(2, 4, 2)),
    "into out": lambda t, y: np.matmul(A, y, out=np.empty_like(y)),
    "inner": lambda t, y: np.inner(WIDE, y),
    "vdot": lambda t, y: np.vdot(y, y.T),
    "vecdot": lambda t, y: np.vecdot(y, y[0]),
    "tensordot": lambda t, y: np.tensordot(CUBE, y, ([2, 1], [0, 1])),
    "kron": lambda t, y: np.kron(y[0], WIDE) + np.kron(WIDE, y[:1]),
    "cross": lambda t, y: np.cross(y[:, :3], [0, t, 1]),
    "multi_dot": lambda t, y: np.linalg.multi_dot([A[0], y, WIDE.T]),
    "matrix_power": lambda t, y: np.linalg.matrix_power(y, 5),
    "einsum": lambda t, y: np.einsum("aij,jk,aik->ai", CUBE, y, CUBE),
    "einsum with no output": lambda t, y: np.einsum("...ji,jA", CUBE, y),
    "einsum of a trace": lambda t, y: np.einsum("ii", y),
    "einsum of a diagonal": lambda t, y: np.einsum("ii->i", y),
    "einsum by numbers": lambda t, y: np.einsum(y, [0, 1], WIDE, [2, 1], [2, 0]),
    "bools": lambda t, y: (A > 0) @ (y.real > 0) * 1.0,
    "solve with a known matrix": lambda t, y: np.linalg.solve(A, y[0]),
    "solve": lambda t, y: np.linalg.solve(y, A[0]),
    "solve that must pivot": lambda t, y: scipy.linalg.solve([[0, t], [y[0, 0], 1]], y[:2]),
    "solve of stacks": lambda t, y: np.linalg.solve(y.reshape(4, 2, 2), y.reshape(4, 2, 2) + 1),
    "inv": lambda t, y: np.linalg.inv(y),
    "det": lambda t, y: np.linalg.det(y),
    "lu_solve": lambda t, y: scipy.linalg.lu_solve(LU, y[0]),
    "cho_solve": lambda t, y: scipy.linalg.cho_solve(CHOLESKY, y),
    "solve_triangular": lambda t, y: scipy.linalg.solve_triangular(A, y[0], lower=True),
    "spsolve": lambda t, y: spsolve(SPARSE, y[:, :1]) + FACTORS.solve(y[0].real, "T"),
    "factorized": lambda t, y: FACTORIZED(y.real) / scipy.linalg.norm(y),
    "solve_banded": lambda t, y: scipy.linalg.solve_banded((1, 1), WIDE, y[0]),
}
MATRICES = {
    "star is a product": lambda t, y: M * y + y * M * t,
    "a vector gives a row": lambda t, y: M @ y[0] + np.dot(M, y[1]) + M.dot(y[2]),
    "made of the state": lambda t, y: (M * np.matrix(y[0]).T + COLUMN * t).A1,
    "made of a list": lambda t, y: np.asarray(np.matrix([[t, 1], [2, y[0, 0]]]).I ** 2).ravel(),
    "through ufuncs": lambda t, y: np.multiply(np.sin(M - y), y).H * M,
    "indexed": lambda t, y: (M + y)[:, 1] * (M / t)[2] * (M * y)[0, 1],
    "summed": lambda t, y: (M + y).sum(1) * np.sum(M + y, axis=0) / (M * y).sum(),
    "flattened": lambda t, y: np.ravel(M * y) * np.array((M * y).flatten())[0],
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_products_are_numpys(assert_traces, name):
    for y in STATES:
        assert_traces(PRODUCTS[name], y)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", MATRICES)
def test_matrices_keep_their_rules(assert_traces, name):
    for y in STATES:
        assert_traces(MATRICES[name], y)


def test_single_precision_stays_single(assert_traces):
    single = A.astype(np.float32)
    assert_traces(lambda t, y: np.linalg.solve(single, single @ y * t), REAL.astype(np.float32))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda t, y: A @ y[0, :1], "not aligned"),
        (lambda t, y: np.einsum("ij,kj", WIDE.T, y), "broadcast"),
        (lambda t, y: np.linalg.inv(np.kron(y, y)), "16 x 16"),
        (lambda t, y: np.cumsum(M + y), "cumsum"),
    ],
)
def test_the_rest_is_refused(traced, function, reason):
    with pytest.raises(Untraceable, match=reason):
        traced(function, REAL)
