"""The less common parts of SciPy's call and result."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ode.problems import PAIR, VAN_DER_POL, van_der_pol
from scipy import integrate

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")


def assert_as_scipy(fun, y0=(2.0, 0.0), place=np.asarray, trace=False, **options):
    ours = gk.ode.solve_ivp(fun, (0, 1), place(y0), trace=trace, **options)
    theirs = integrate.solve_ivp(fun, (0, 1), y0, **options)
    assert ours.nfev == theirs.nfev
    np.testing.assert_allclose(np.asarray(ours.y), theirs.y, rtol=0, atol=1e-9, equal_nan=False)
    return ours


@pytest.mark.parametrize("args", [np.array([0, 1.5]), range(2), {0: "a", 2: "b"}], ids=str)
def test_args_are_any_sequence(args):
    assert_as_scipy(van_der_pol, args=args)


def test_an_array_of_args_reaches_cuda_c():
    ours = gk.ode.solve_ivp(PAIR, (0, 1), [2, 0], args=np.array([VAN_DER_POL, 2]))
    theirs = integrate.solve_ivp(van_der_pol, (0, 1), [2, 0], args=(0, 2))
    np.testing.assert_allclose(ours.y, theirs.y, rtol=0, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("args", [1.5, np.array(1.5)], ids=["number", "0-d"])
def test_args_that_are_no_sequence(args):
    for solve_ivp in (gk.ode.solve_ivp, integrate.solve_ivp):
        with pytest.raises(TypeError, match="Supplied 'args' cannot be unpacked"):
            solve_ivp(van_der_pol, (0, 1), [2, 0], args=args)


def test_scipys_classes_name_methods():
    class RK45(integrate.RK45):
        pass

    assert assert_as_scipy(van_der_pol, args=(0, 1), method=integrate.RK23).method == "RK23"
    for method in (RK45, integrate.OdeSolver):
        with pytest.raises(ValueError, match="method must be one of"):
            gk.ode.solve_ivp(van_der_pol, (0, 1), [2, 0], method)


def test_options_of_implicit_methods_only_warn():
    options = {"jac": np.eye(2), "jac_sparsity": np.eye(2), "lband": 0, "uband": 0, "min_step": 0.5}
    names = "`jac`, `jac_sparsity`, `lband`, `uband`, `min_step`"
    with pytest.warns(UserWarning, match=f"no effect.*{names}") as caught:
        assert_as_scipy(van_der_pol, args=(0, 1), **options)
    assert (len(caught), caught[0].filename) == (2, __file__)  # The second is SciPy's.


@pytest.mark.parametrize(
    ("place", "trace"), [(np.asarray, False), (gk.asarray, False), (list, True)]
)
@pytest.mark.parametrize("fun", [lambda t, y: t, lambda t, y: [2], lambda t, y: -y[:1]])
def test_one_slope_serves_every_component(fun, place, trace):
    assert_as_scipy(fun, place=place, trace=trace)


def test_the_result_is_a_mapping_with_an_identity():
    sol, other = (gk.ode.solve_ivp(lambda t, y: -y, (0, 1), [1, 2], trace=False) for _ in range(2))
    assert isinstance(sol, Mapping)
    assert sol.keys() >= integrate.solve_ivp(lambda t, y: -y, (0, 1), [1, 2]).keys()
    assert all(value is getattr(sol, name) for name, value in sol.items())
    assert (len(dict(sol)), "y" in sol, "plot" in sol, sol.get(0)) == (len(sol), True, False, None)
    assert (sol == sol, sol == other, sol != other, len({sol, other})) == (True, False, True, 2)
    assert (
        np.array([sol, other]).tolist() == np.array([sol, other], object).tolist() == [sol, other]
    )
    with pytest.raises(TypeError, match="no array of float64; its states are in .y"):
        np.asarray(sol, float)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(sol, copy=False)


def test_a_solution_tells_what_ran():
    for place, form in [(np.asarray, "numpy"), (gk.asarray, "device")]:
        sol = gk.ode.solve_ivp(lambda t, y: -y, (0, 1), place([1.0, 2]), trace=False)
        assert (sol.form, sol.source, sol.method) == (form, None, "RK45")
    assert gk.ode.solve_ivp(lambda t, y: -y.get(), (0, 1), [1, 2]).form == "device"
    with ThreadPoolExecutor(1, initializer=gk.current_device().__enter__) as pool:
        for sol in (
            gk.ode.solve_ivp(PAIR, (0, 1), [2, 0], args=(0, 1)),
            gk.ode.solve_ensemble(PAIR, (0, 1), [[2, 0]], args=(0, 1)),
            gk.ode.solve_ensemble(
                PAIR, (0, 1), [[2, 0]], integrate.RK45, args=(0, 1), executor=pool
            ),
        ):
            assert (sol.form, sol.method) == ("cuda", "RK45")
            assert sol.source == PAIR.replace("%(T)s", "double")


@pytest.mark.parametrize("end", [10, np.inf])
def test_a_system_of_no_components(end):
    ours = gk.ode.solve_ivp(lambda t, y: y, (0, end), [], dense_output=True)
    theirs = integrate.solve_ivp(lambda t, y: y, (0, end), [], dense_output=True)
    assert (ours.status, ours.t.tolist(), ours.y.shape) == (0, theirs.t.tolist(), theirs.y.shape)
    assert (ours.sol(10).shape, ours.sol([1, 2, 3]).shape) == ((0,), (0, 3))
