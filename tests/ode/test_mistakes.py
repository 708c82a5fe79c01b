"""Messages that name a common mistake, for each form of right-hand side."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.exceptions import ComplexWarning
from support import sweep

import gpukern as gk
from gpukern.ode import Each, Vary, solve_ensemble, solve_ivp

pytestmark = pytest.mark.usefixtures("device")

SPRING = """__device__ void rhs(double t, const double *y, double *slope, double k) {
    slope[0] = y[1], slope[1] = -k * y[0];  // and not slope[2]
}"""
STIFFNESS = np.linspace(1, 2, 3)


def spring(t, y, k):
    x, v = y
    return [v, -k * x]


FORMS = [(spring, None), (spring, False), (SPRING, None)]
FORM_NAMES = ["traced", "called", "cuda"]


def raised(call):
    with pytest.raises((ValueError, TypeError, gk.CompileError)) as caught:
        call()
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


@pytest.mark.parametrize("dtype", sweep([np.float64], [np.complex64]))
@pytest.mark.parametrize("trace", [None, True, False])
def test_a_component_of_np_empty_that_is_not_assigned(trace, dtype):
    def forgetful(t, y):
        dy = np.empty_like(y)
        dy[0], dy[2] = y[1], -y[0]
        return dy if trace is False else 2 * dy

    with pytest.raises(ValueError, match="leaves component 1 and 1 more of the 4 in its result"):
        solve_ivp(forgetful, (0, 1), np.ones(4, dtype), trace=trace)


def test_a_traced_failure_says_how_to_see_pythons_exception():
    def beyond_its_table(t, y):
        return STIFFNESS[int(t)] * y

    assert "trace=False shows why" in solve_ivp(beyond_its_table, (0, 4), [1.0]).message
    with pytest.raises(IndexError):
        solve_ivp(beyond_its_table, (0, 4), [1.0], trace=False)


def test_a_nan_of_the_functions_own_is_not_taken_for_that():
    sol = solve_ivp(lambda t, y: [1, np.nan, 1, 1], (0, 1), np.ones(4), trace=False)
    assert sol.message.endswith("not finite at the start, in component 1.")


def test_a_component_that_cuda_c_does_not_assign():
    ensemble = solve_ensemble(SPRING, (0, 1), np.ones((2, 3)), args=(1.0,))
    assert "rhs never assigns slope[2]. If the members are the columns" in ensemble.explain(0)
    ensemble = solve_ensemble(SPRING, (0, 1), np.ones((4, 3)), args=(1.0,))
    assert ensemble.explain(0).endswith("rhs never assigns slope[2].")
    ensemble = solve_ensemble(SPRING, (0, 1), np.ones((4, 3)), args=(np.nan,))
    assert "never" not in ensemble.explain(0)
    assert solve_ivp(SPRING, (0, 1), [1, 0, 0], args=(1.0,)).message.endswith("assigns slope[2].")


@pytest.mark.parametrize(("fun", "trace"), FORMS, ids=FORM_NAMES)
@pytest.mark.parametrize("y0", [[1, 0], np.ones((3, 2))], ids=["shared y0", "own y0"])
def test_a_forgotten_each(fun, trace, y0):
    text = raised(lambda: solve_ensemble(fun, (0, 1), y0, args=(STIFFNESS,), trace=trace))
    assert "all 3 entries of args[0]. To give each member one, wrap it in gk.ode.Each" in text
    assert "y0.T" not in text


@pytest.mark.parametrize(
    ("fun", "trace", "k"),
    [*[(*x, Each(STIFFNESS)) for x in FORMS], (spring, None, 1.0), (spring, False, 1.0)],
)
def test_a_transposed_y0(fun, trace, k):
    text = raised(lambda: solve_ensemble(fun, (0, 1), np.ones((2, 3)), args=(k,), trace=trace))
    assert "which is 2 members of 3 components each. If the members are its columns" in text


@pytest.mark.parametrize("holder", [dict, SimpleNamespace])
def test_an_each_inside_an_argument(holder):
    def model(t, y, p):
        return spring(t, y, p["k"] if holder is dict else p.k)

    text = raised(lambda: solve_ensemble(model, (0, 1), [1, 0], args=(holder(k=Each(STIFFNESS)),)))
    assert "args[0] has an Each inside it" in text


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"y0": Each(np.ones((3, 2)))}, "pass an array of shape (members, N)"),
        ({"y0": [0, Each(STIFFNESS)]}, "pass an array of shape (members, N)"),
        ({"y0": 1.0}, "put one number in a list"),
        ({"y0": [0, Vary(1)]}, "solve for y less that value"),
        ({"y0": np.ones((3, 2)), "t_eval": Each(np.ones((3, 1)))}, "pass all their times"),
    ],
)
def test_a_start_or_times_of_the_wrong_kind(options, advice):
    assert advice in raised(lambda: solve_ensemble(spring, (0, 1), args=(1.0,), **options))


def test_another_error_gets_no_such_note():
    def failing(t, y, k):
        raise ValueError("no licence")

    text = raised(lambda: solve_ensemble(failing, (0, 1), np.ones((3, 2)), args=(STIFFNESS,)))
    assert text == "no licence"
    varied = (Vary(Each(STIFFNESS)),)
    assert "Each" not in raised(lambda: solve_ensemble(failing, (0, 1), [1, 0], args=varied))


COMPONENT = "__device__ %s rhs(int i, double t, gk::State y, %%(T)s k) { return %s * y[i]; }"


@pytest.mark.parametrize(
    ("fun", "options"),
    [
        *[(lambda t, y, k: 1j * k * y, {"trace": trace}) for trace in (None, True, False)],
        (lambda t, y, k: 1j * k * y, {"args": (Vary(1),)}),
        (COMPONENT % ("gk::complex<double>", "k"), {}),
        (COMPONENT % ("%(T)s", "%(T)s(0, 1)"), {}),
        (COMPONENT % ("%(T)s", "gk::complex<double>(0, 1)"), {}),
        (COMPONENT % ("%(T)s", "k"), {"args": (1j,)}),
        ("__device__ void rhs(double t, gk::State y, gk::complex<double> *dy, double k) {}", {}),
    ],
)
def test_a_real_y0_for_a_complex_model(fun, options):
    text = raised(lambda: solve_ivp(fun, (0, 1), [1.0, 0], **{"args": (1.0,)} | options))
    assert "y0 is float64" in text
    assert "make y0 complex" in text


@pytest.mark.parametrize("trace", [None, True, False])
def test_a_python_complex_that_is_stored_in_a_real_array(trace):
    """NumPy refuses it, so device arrays, which would convert it, must not be tried next."""

    def rotating(t, y):
        dy = np.zeros_like(y)
        dy[0] = 1j * y[0]
        return dy

    assert "make y0 complex" in raised(lambda: solve_ivp(rotating, (0, 1), [1.0, 0], trace=trace))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y0", "rate", "kept"),
    [(1.0, 1.0, float), (1.0, Vary(1.0), float), (1 + 0j, 1.0, float), (1.0, 1.0, int)],
)
def test_every_solve_warns_of_complex_slopes_in_a_real_array(y0, rate, kept):
    def rotating(t, y, rate):
        turn = np.zeros(1, kept)
        turn[:] = 1j * y
        return turn - rate * y

    for _ in range(2):  # The second has the first one's trace, and never calls the function.
        with pytest.warns(ComplexWarning) as caught:
            sol = solve_ivp(rotating, (0, 1), [y0], args=(rate,))
        (ours,) = [x for x in caught if str(x.message).startswith("rotating")]
        assert ours.filename == __file__
        assert ("make y0 complex" in str(ours.message)) == (type(y0) is float)
        assert sol.y[0, -1] == pytest.approx(np.exp(-1), rel=1e-3)
