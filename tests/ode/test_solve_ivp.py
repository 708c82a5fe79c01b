import numpy as np
import pytest
from ode.problems import (
    CHAIN,
    CONSTANT,
    METHODS,
    PAIR,
    SMOOTH,
    VAN_DER_POL,
    chain,
    chain_start,
    smooth_solution,
    van_der_pol,
)
from scipy import integrate, sparse, special

import gpukern as gk
from gpukern import _core
from gpukern.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("device")

ARENSTORF = """
__device__ void rhs(double t, const double *y, double *dy) {
    double mu = %(MU)s, m = 1 - mu;
    double a = pow(hypot(y[0] + mu, y[1]), 3), b = pow(hypot(y[0] - m, y[1]), 3);
    dy[0] = y[2];
    dy[1] = y[3];
    dy[2] = y[0] + 2 * y[3] - m * (y[0] + mu) / a - mu * (y[0] - m) / b;
    dy[3] = y[1] - 2 * y[2] - m * y[1] / a - mu * y[1] / b;
}"""


def assert_like_scipy(ours, theirs):
    assert (ours.nfev, ours.status, ours.y.shape) == (theirs.nfev, theirs.status, theirs.y.shape)
    # An error estimate is a small difference, so rounding shifts the steps a little.
    tolerance = 1e-10 + 10 * abs(ours.t - theirs.t).max()
    np.testing.assert_allclose(ours.t, theirs.t, rtol=1e-4)
    np.testing.assert_allclose(ours.y, theirs.y, rtol=0, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"t_span": (3, 1), "rtol": 1e-6},
        {"t_eval": np.linspace(0, 8, 33), "rtol": 1e-7, "atol": 1e-9},
        {"t_span": (3, 1), "t_eval": [3, 2.5, 1]},
        {"first_step": 1.5, "rtol": 1e-6},
        {"max_step": 0.011},
        {"rtol": [1e-3, 1e-7], "atol": np.array([1e-2, 1e-8])},
        {"dense_output": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_it_takes_scipys_steps(method, options):
    options = {
        "t_span": (0, 8),
        "y0": [2, 0],
        "method": method,
        "args": (VAN_DER_POL, 1.5),
    } | options
    ours, theirs = gk.ode.solve_ivp(PAIR, **options), integrate.solve_ivp(van_der_pol, **options)
    assert_like_scipy(ours, theirs)
    assert (ours.success, ours.t_events, ours.global_error) == (True, None, None)
    if theirs.sol:
        times = np.array([8, 0, 3.3, 0.01])
        np.testing.assert_allclose(ours.sol(times), theirs.sol(times), atol=1e-9)
        np.testing.assert_allclose(ours.sol(3.3), theirs.sol(3.3), atol=1e-9, strict=True)


@pytest.mark.parametrize(
    ("method", "steps", "nfev", "error"), [("RK45", 501, 3056, 3e-5), ("DOP853", 136, 2234, 1e-5)]
)
def test_the_arenstorf_orbit_closes(method, steps, nfev, error):
    y0, period = [0.994, 0, 0, -2.00158510637908252240537862224], 17.0652165601579625588917206249
    options = {"rtol": 1e-9, "atol": 1e-9, "params": {"MU": 0.012277471}}
    sol = gk.ode.solve_ivp(ARENSTORF, (0, period), y0, method, **options)
    assert (len(sol.t) - 1, sol.nfev) == (steps, nfev)
    assert abs(sol.y[:, -1] - y0).max() < error


@pytest.mark.beyond_racecheck
def test_the_tight_binding_chain_and_its_global_error():
    n = np.arange(-512, 512)
    options = {"args": (0,), "rtol": 1e-9, "atol": 1e-9, "global_error": True, "norm": "rms"}
    sol = gk.ode.solve_ivp(CHAIN, (0, 100), (n == 0) + 0j, t_eval=[100], **options)
    error = sol.y[:, 0] - 1j ** (n % 4) * special.jv(n, 200)
    assert sol.nfev == 8726
    assert abs(error).max() < 2e-7
    assert abs(sol.global_error[:, 0] - error).max() < 0.1 * abs(error).max()


def test_the_heat_equation_through_a_sparse_matrix():
    source = """
    __device__ double rhs(int i, double t, const double *y, const int *rows, const int *columns,
                          const double *values) {
        double sum = 0;
        for (int k = rows[i]; k < rows[i + 1]; ++k) sum += values[k] * y[columns[k]];
        return sum;
    }"""
    n = np.arange(-100, 100)
    matrix = sparse.diags([1.0, -2, 1], [-1, 0, 1], (200, 200), "csr")
    args = (matrix.indptr, gk.asarray(matrix.indices), matrix.data)
    sol = gk.ode.solve_ivp(
        source, (0, 50), n == 0, t_eval=[5, 50], args=args, rtol=1e-7, atol=1e-10
    )
    np.testing.assert_allclose(sol.y, special.ive(n[:, None], 2 * sol.t), rtol=0, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rtol", [1e-4, 1e-9])
@pytest.mark.parametrize("t_eval", [None, np.linspace(0, 6, 25)])
def test_the_global_error_is_within_a_factor_of_three(method, rtol, t_eval):
    options = {"args": (SMOOTH, 0), "rtol": rtol, "atol": rtol / 1000, "global_error": True}
    sol = gk.ode.solve_ivp(PAIR, (0, 6), [1, 1], method, t_eval, **options)
    assert sol.global_error.shape == sol.y.shape
    ratios = abs(sol.global_error).max(axis=1) / abs(sol.y - smooth_solution(sol.t)).max(axis=1)
    assert np.all((ratios > 1 / 3) & (ratios < 3))


def test_every_attempt_is_recorded_across_launches():
    sol = gk.ode.solve_ivp(PAIR, (0, 600), [2, 0], "RK23", args=(VAN_DER_POL, 5))
    steps = sol.steps
    assert len(steps) == (sol.nfev - 2) / 3 > 4096
    assert 0 < np.count_nonzero(~steps.accepted) < len(steps)
    np.testing.assert_array_equal(steps.accepted, steps.error < 1)
    np.testing.assert_array_equal(steps.t[steps.accepted], sol.t[:-1])
    np.testing.assert_array_equal(steps.h[steps.accepted], np.diff(sol.t))
    assert sol.y.shape == (2, len(sol.t))


def test_device_data_stays_on_the_device():
    y0 = gk.asarray([1.0, 7, 1])[::2]
    sol = gk.ode.solve_ivp(
        PAIR, (0, 2), y0, args=(SMOOTH, 0), rtol=1e-6, dense_output=True, global_error=True
    )
    assert sol.y.device is sol.sol(1.0).device is sol.global_error.device is y0.device
    assert_allclose(sol.y, smooth_solution(sol.t), rtol=2e-3)
    assert y0.get().tolist() == [1, 1]


def test_single_precision_keeps_time_in_double():
    sol = gk.ode.solve_ivp(
        PAIR, (1e9, 1e9 + 1), np.zeros(2, "f4"), args=(CONSTANT, 3), max_step=0.01
    )
    assert (sol.y.dtype, sol.t.dtype, sol.t[-1]) == (np.float32, np.float64, 1e9 + 1)
    assert sol.y[1, -1] == pytest.approx(3, rel=1e-4)
    with pytest.warns(UserWarning, match="rtol is too small"):
        gk.ode.solve_ivp(PAIR, (0, 1), np.zeros(2, "f4"), args=(CONSTANT, 3), rtol=1e-9)


def test_complex64():
    y0 = chain_start(100)
    sol = gk.ode.solve_ivp(CHAIN, (0, 1), y0.astype("c8"), t_eval=[0.4, 1], args=(1,), rtol=2e-5)
    reference = integrate.solve_ivp(
        chain, (0, 1), y0, t_eval=[0.4, 1], args=(1,), rtol=1e-10, atol=1e-12
    )
    assert sol.y.dtype == np.complex64
    np.testing.assert_allclose(sol.y, reference.y, atol=1e-3)


def test_the_max_norm_does_not_let_one_component_hide():
    source = (
        "__device__ double rhs(int i, double t, gk::State y) { return cos(t) * y[i] * (i == 7); }"
    )
    errors = {}
    for norm in ("rms", "max"):
        sol = gk.ode.solve_ivp(source, (0, 9), np.ones(500), t_eval=[9], rtol=1e-6, norm=norm)
        errors[norm] = abs(sol.y[7, 0] - np.exp(np.sin(9)))
    alone = integrate.solve_ivp(lambda t, y: np.cos(t) * y, (0, 9), [1], rtol=1e-6)
    assert errors["max"] == pytest.approx(abs(alone.y[0, -1] - np.exp(np.sin(9))), rel=1e-3)
    assert errors["rms"] > 10 * errors["max"]


def test_new_values_tolerances_and_times_do_not_recompile(monkeypatch):
    gk.ode.solve_ivp(PAIR, (0, 1), [1, 1], args=(SMOOTH, 0))
    monkeypatch.setattr(_core, "compile", None)
    monkeypatch.setattr(_core, "make_kernel", None)
    options = {"args": (CONSTANT, 2), "rtol": [1e-5, 1e-6], "max_step": 0.1, "global_error": False}
    assert gk.ode.solve_ivp(PAIR, (5, 3), [0, 0], t_eval=[3], **options).y[1, 0] == pytest.approx(
        -4
    )


@pytest.mark.parametrize("method", ["RK45", "DOP853"])
def test_a_python_function_of_device_arrays(method):
    source = """__global__ void slope(double *dy, const double *y, const double *a) {
        dy[0] = y[1], dy[1] = *a * (1 - y[0] * y[0]) * y[1] - y[0];
    }"""
    kernel, out, calls = gk.Module(source)["slope"], gk.empty(2), []

    def fun(t, y, _, a):
        kernel(out, y, a)
        calls.append(t)
        return out

    options = {
        "t_span": (0, 4),
        "y0": [2, 0],
        "method": method,
        "t_eval": [1, 2.5, 4],
        "rtol": 1e-6,
    }
    ours = gk.ode.solve_ivp(fun, args=(None, np.array([1.5])), **options)
    assert_like_scipy(ours, integrate.solve_ivp(van_der_pol, args=(None, 1.5), **options))
    assert len(calls) == ours.nfev + 2  # Each component's first change of sign is tested.


@pytest.mark.parametrize("trace", [True, False])
def test_a_python_function_may_be_vectorized_or_stepped(trace):
    def fun(t, y):
        return -np.asarray(y)

    sol = gk.ode.solve_ivp(
        lambda t, y: fun(t, y)[:, :1], (0, 1), [1, 2], vectorized=True, rtol=1e-8, trace=trace
    )
    np.testing.assert_allclose(sol.y[:, -1], np.exp(-1) * np.array([1, 2]), rtol=1e-6)
    y, error = gk.ode.step(fun, 0, [1, 2], -0.1, trace=trace)
    np.testing.assert_allclose(y, np.exp(0.1) * np.array([1, 2]), rtol=1e-9)
    assert 0 < abs(error).max() < 1e-7


def test_struct_arguments_and_streams():
    source = """struct Rates { float decay; int source; };
    __device__ double rhs(int i, double t, gk::State y, const Rates &r) {
        return r.source - r.decay * y[i];
    }"""
    with gk.Stream():
        sol = gk.ode.solve_ivp(source, (0, 1), [0], args=({"decay": 2, "source": 4},), rtol=1e-8)
    assert sol.y[0, -1] == pytest.approx(2 * (1 - np.exp(-2)), rel=1e-6)


def test_a_progress_bar_appears_when_asked_for(capsys):
    for progress in (None, False, True):
        gk.ode.solve_ivp(PAIR, (0, 1), [1, 1], args=(SMOOTH, 0), progress=progress)
        assert ("solve_ivp: 100%" in capsys.readouterr().err) == bool(progress)
