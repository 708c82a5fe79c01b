"""SciPy's jac, jac_sparsity, lband and uband, in whole solves."""

import concurrent.futures
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from ode.stiff_problems import IMPLICIT, assert_close
from scipy import integrate
from scipy.linalg import expm
from support import EXHAUSTIVE, sweep

import gpukern as gk
from gpukern._trace import _derivative

pytestmark = pytest.mark.usefixtures("device")

MATRIX = np.array([[-1.0, 2], [1, -300]])
START, END = np.array([1.0, 1]), expm(MATRIX) @ [1, 1]
LINEAR = """
__device__ void rhs(double t, const double *y, double *dy) {
    dy[0] = 2 * y[1] - y[0], dy[1] = y[0] - 300 * y[1];
}"""
METHODS = IMPLICIT if EXHAUSTIVE else ["Radau"]


def linear(t, y):
    return MATRIX @ y


def solve(fun=linear, method="Radau", **options):
    return gk.ode.solve_ivp(fun, (0, 1), START, method, rtol=1e-5, atol=1e-8, **options)


def counting(calls, result=MATRIX):
    def jac(t, y):
        calls.append(t)
        return result

    return jac


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_njev_is_the_calls_of_a_function(method):
    calls = []
    sol = solve(method=method, trace=False, jac=counting(calls))
    assert_close(sol.y[:, -1], END, 1e-5)
    assert sol.njev == len(calls) > 0
    members = gk.ode.solve_ensemble(
        linear, (0, 1), [START, 2 * START], method, trace=False, jac=counting(calls), rtol=1e-5
    )
    assert_close(members.y[..., -1], [END, 2 * END], 1e-4)
    assert members.njev.sum() == len(calls) - sol.njev


@pytest.mark.parametrize("jac", [MATRIX, MATRIX.tolist(), sp.csc_matrix(MATRIX)], ids=type)
def test_a_constant_is_never_evaluated(jac):
    sol = solve(jac=jac)
    assert_close(sol.y[:, -1], END, 1e-5)
    assert (sol.njev, sol.form) == (0, "traced")


def test_a_trace_needs_no_jac_and_only_checks_it():
    calls = []
    sol, plain = solve(jac=counting(calls, 0 * MATRIX), lband=0, uband=0), solve()
    assert calls == [0]
    assert sol.njev == plain.njev > 0
    assert_close(sol.y, plain.y)


def test_a_warm_solve_derives_nothing(monkeypatch):
    expected = solve().y
    for name in ("entries", "sparsity", "product"):
        monkeypatch.delattr(_derivative.Derivative, name)
    assert_close(solve(lambda t, y: MATRIX @ y).y, expected)


@pytest.mark.skipif(not EXHAUSTIVE, reason="more compiles")
@pytest.mark.parametrize("fun", [linear, LINEAR], ids=["traced", "CUDA C"])
def test_the_options_reach_an_executors_workers(fun):
    class Pickling(concurrent.futures.ThreadPoolExecutor):
        def submit(self, function, batch):
            return super().submit(function, pickle.loads(pickle.dumps(batch)))

    starts, options = [START, 2 * START], {"jac": MATRIX, "rtol": 1e-6, "atol": 1e-9}
    with Pickling(1) as pool:
        members = gk.ode.solve_ensemble(fun, (0, 1), starts, "Rodas5P", executor=pool, **options)
    assert_close(members.y[..., -1], [END, 2 * END], 1e-5)


@pytest.mark.skipif(not EXHAUSTIVE, reason="more compiles")
def test_cuda_c_takes_differences_if_jac_cannot_be_traced():
    with pytest.warns(gk.PerformanceWarning, match="jac cannot be traced.*takes differences"):
        sol = solve(LINEAR, jac=counting([]))
    assert_close(sol.y[:, -1], END, 1e-5)
    with pytest.raises(TypeError, match="jac cannot be traced"):
        solve(LINEAR, jac=counting([]), trace=True)


@pytest.mark.slow
def test_an_entry_outside_the_pattern_is_told_and_spoils_nothing():
    with pytest.warns(RuntimeWarning, match="outside its pattern"):
        sol = solve(trace=False, jac=lambda t, y: MATRIX, jac_sparsity=[[1, 1], [0, 1]])
    assert_close(sol.y[:, -1], END, 1e-5)


OSCILLATOR = """
__device__ void rhs(double t, const double *y, double *dy, const double *) {
    dy[0] = y[1], dy[1] = 100 * ((1 - y[0] * y[0]) * y[1] - y[0]);
}"""
MISTAKEN = """
__device__ void jac(double t, const double *y, double *J, const double *mistake) {
    J[1] = 1, J[2] = -100 * (2 * y[0] * y[1] + 1), J[3] = 100 * (1 - y[0] * y[0]);
    for (int k = 0; k < 4; ++k) J[k] = J[k] * mistake[0] + mistake[k + 1];
}"""
# A factor, and what is added to each entry. The first three are right, or nearly.
MISTAKES = [
    *([factor, 0, 0, 0, 0] for factor in (1, 0.99, 0.9, -1, 100, 1e18)),
    *([0, -1e4, 0, 0, -1e4], [1, -1e3, 0, 0, 0], [1, 0, -1e3, 0, 0], [1, 0, 1e6, 0, 0]),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "mass"),
    sweep([("Radau", None)], [("BDF", None), ("Rodas5P", None), ("Rodas5P", [1, 1])]),
)
def test_a_wrong_jac_gives_the_right_answer_or_is_named(method, mass):
    def oscillator(t, y):
        return [y[1], 100 * ((1 - y[0] ** 2) * y[1] - y[0])]

    expected = integrate.solve_ivp(oscillator, (0, 0.7), [2, 0], rtol=1e-7, atol=1e-9).y[:, -1]
    options = {"jac": MISTAKEN, "mass": mass, "step_limit": 10_000}
    mistakes = gk.ode.Each(np.array(MISTAKES, float))
    sols = gk.ode.solve_ensemble(
        OSCILLATOR, (0, 0.7), [2.0, 0], method, args=(mistakes,), **options
    )
    done = sols.status == 0
    assert done[:3].all()
    assert_close(sols.y[done, :, -1] - expected, 0, atol=0.03)
    assert not done.all()
    assert all("`jac`, or the pattern" in sols.explain(k) for k in np.flatnonzero(~done))


@pytest.mark.parametrize("method", sweep([], [*IMPLICIT, "BDF"]))
@pytest.mark.parametrize("options", [{"jac": -1e6 * np.eye(2)}, {"jac": lambda t, y: MATRIX.T}])
def test_a_wrong_jac_of_a_called_model(method, options):
    sol = gk.ode.solve_ivp(linear, (0, 1), START, method, trace=False, step_limit=1000, **options)
    if sol.success:
        assert_close(sol.y[:, -1], END, 5e-3)
    else:
        assert "`jac`, or the pattern" in sol.message


WRONG = [
    ({"jac": np.eye(3)}, ValueError, r"`jac` is expected to have shape \(2, 2\), but .* \(3, 3\)"),
    ({"jac": sp.eye(3)}, ValueError, r"`jac` is expected to have shape \(2, 2\)"),
    ({"jac": lambda t, y: y}, ValueError, r"actually has \(2,\)"),
    ({"jac": lambda t, y: np.eye(3), "lband": 0}, ValueError, r"or \(1, 2\) if it is packed"),
    ({"jac": lambda t, y: 1j * MATRIX}, TypeError, "`jac` is complex128, but y0 is float64"),
    ({"jac": lambda t, y: None}, TypeError, "must be a matrix of numbers"),
    ({"jac": object()}, TypeError, "must be a matrix of numbers"),
    ({"jac_sparsity": np.ones(2)}, ValueError, r"`jac_sparsity` is expected to have shape"),
    ({"lband": -1}, ValueError, "lband must not be negative"),
    ({"uband": 1.5}, TypeError, "uband must be an integer"),
]


@pytest.mark.parametrize(("options", "error", "message"), WRONG)
@pytest.mark.parametrize("fun", [linear, LINEAR], ids=["traced", "CUDA C"])
def test_wrong_options_are_named(fun, options, error, message):
    with pytest.raises(error, match=message):
        solve(fun, **options)


def test_a_called_jac_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"actually has \(2,\)"):
        solve(trace=False, jac=lambda t, y: y)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("__device__ double jac(int i, double t, gk::State y) { return 0; }", TypeError, "i, j, t"),
        ("__device__ void jac(double t, const double *y, float *J) {}", TypeError, "be its J"),
        ("__device__ void other() {}", gk.CompileError, "A Jacobian defines"),
        ("__device__ void jac(double t, gk::State y, double *J, int k) {}", TypeError, "takes 1"),
        (
            "__device__ void jac(double t, gk::State y, double *J) { __syncthreads(); }",
            TypeError,
            "barriers",
        ),
    ][: None if EXHAUSTIVE else 1],
)
def test_wrong_cuda_c_is_named(source, error, message):
    with pytest.raises(error, match=message):
        solve(LINEAR, jac=source)


def test_an_explicit_method_warns_of_them_in_an_ensemble_too():
    with pytest.warns(UserWarning, match="no effect with an explicit method: `jac`, `lband`"):
        gk.ode.solve_ensemble(linear, (0, 1e-3), [START], trace=False, jac=MATRIX, lband=1)
