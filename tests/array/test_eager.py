"""The functions that only the tracer has, called on device arrays outside any trace."""

import numpy as np
import pytest
import scipy.special
from layouts import assert_close
from support import random_array, sweep

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

HOST = {"v": random_array(4, "float64"), "m": random_array((3, 4), "float64", 1)}


def evaluate(case, make):
    arrays = {name: make(x) for name, x in HOST.items()}
    return eval(case, {"np": np, "special": scipy.special, **arrays})


@pytest.mark.parametrize(
    "case",
    sweep(
        [
            "np.fft.fft(v)",
            "np.einsum('ij,j', m, v)",
            "special.erf(v)",
            "np.maximum.accumulate(v)",
            "np.sum(m, 1, where=v > 0, initial=2)",
        ],
        [
            "np.block([[m, m], [v, v]])",
            "np.gradient(v, [0, 1, 3, 4])",
            "np.interp(m, [-1, 0, 1], v[:3])",
            "np.convolve(v, [1, -2, 1], 'same')",
            "np.kron(m, m)",
            "np.maximum.reduce(m, initial=0.5)",
            "np.std(m, 1, where=v < v.max(keepdims=True))",
            "np.linalg.det(m.reshape(3, 2, 2))",
            "np.cross(v[:3], m[:, 0])",
            "np.multiply.outer(v, m)",
            "np.piecewise(v, [v > 0], [np.sqrt, 2])",
            "np.linalg.norm(m, 3, axis=0)",
            "np.pad(v, 2, 'reflect', reflect_type='odd')",
        ],
    ),
)
def test_it_runs_on_the_device(case):
    with gk.Graph() as graph:  # It refuses whatever waits.
        result = evaluate(case, gk.asarray)
    graph.launch()
    assert_close(result, evaluate(case, np.asarray), ulps=16, scale=8)


def test_a_new_shape_compiles_nothing():
    np.gradient(gk.arange(8.0))
    x = gk.arange(16.0)
    with gk.profile() as profile:
        slopes = np.gradient(x)
    assert "compile" not in {row.kind for row in profile.rows}
    assert slopes.tolist() == [1] * 16


@pytest.mark.parametrize(
    "case",
    [
        "np.interp(v, [0, 1], [2, 3], period=3)",
        "np.sinc(v.astype(np.float16))",
        "np.linalg.matrix_power(m[:, 1:], -1)",
        "np.linalg.inv(m[:, 1:])",
    ],
)
def test_a_use_that_is_not_traced_gives_a_device_array_too(case):
    assert_close(evaluate(case, gk.asarray), evaluate(case, np.asarray))


@pytest.mark.parametrize(
    "case", ["np.einsum('ii->i', m)", "np.einsum(m, [1, 0])", "np.linalg.matrix_power(m, 1)"]
)
def test_what_is_a_view_in_numpy_can_be_written_through(case):
    host = HOST["m"][:, 1:].copy()
    array = gk.asarray(host)
    for m in (host, array):
        eval(case, {"np": np, "m": m})[1] = 7
    assert_close(array, host)


def test_out_is_written():
    out = gk.empty(4)
    assert scipy.special.erf(gk.asarray(HOST["v"]), out=out) is out
    assert_close(out, scipy.special.erf(HOST["v"]), ulps=16)


def test_a_stack_of_small_systems_is_solved_on_the_device():
    matrices, side = HOST["m"].reshape(3, 2, 2), HOST["v"][:2]
    on_device = gk.asarray(matrices), gk.asarray(side)
    np.linalg.solve(*on_device)  # The first call is checked on the host.
    with gk.profile() as profile:
        result = np.linalg.solve(*on_device)
    assert {row.kind for row in profile.rows} == {"kernel"}
    assert_close(result, np.linalg.solve(matrices, side), ulps=64, scale=8)
    on_device[0][1] = 1
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        np.linalg.solve(*on_device)


@pytest.mark.skipif(not hasattr(np, "matvec"), reason="NumPy has them from 2.2")
@pytest.mark.parametrize("case", sweep(["np.vecmat(v * 1j, m.mT)"], ["np.matvec(m[None], v)"]))
def test_products_of_stacks_of_vectors(case):
    assert_close(evaluate(case, gk.asarray), evaluate(case, np.asarray), ulps=16, scale=8)


@pytest.mark.parametrize("ufunc", [np.negative, scipy.special.erf])
def test_where_leaves_the_other_elements_of_out(ufunc):
    v, out = gk.asarray(HOST["v"]), gk.asarray(HOST["m"])
    mask = np.array([True, False, False, True])
    assert ufunc(v, out=out, where=gk.asarray(mask)) is out
    assert_close(out, np.where(mask, ufunc(HOST["v"]), HOST["m"]), ulps=16)


def test_where_may_overlap_the_outputs():
    x, whole = gk.asarray([True, True]), gk.asarray([True, False])
    np.logical_not(x, out=whole, where=whole[::-1])
    assert whole.tolist() == [True, False]
    fractions, wholes = np.modf(v := gk.asarray([1.5, 2.5]), out=(v, gk.zeros(2)), where=whole)
    assert (fractions.tolist(), wholes.tolist()) == ([0.5, 2.5], [1, 0])


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        ("special.erf(v * 1j)", TypeError, "cannot run erf on the device.*complex"),
        ("np.sqrt(v, where=v > 0)", TypeError, "needs out="),
        ("np.sqrt(v, out=v, where=v)", TypeError, "must be of bools"),
        ("np.maximum.accumulate(v, out=m)", ValueError, "but out has"),
        ("np.max(v.astype(np.uint8), initial=300)", OverflowError, "out of bounds"),
        ("v.mT", ValueError, "two dimensions or more"),
        ("special.airy(v)", TypeError, "cannot run airy on the device"),
        ("np.multiply.outer(v, np.ones(2))", TypeError, "on the host"),
        ("np.average(v, weights=[1.0, -1.0, 0.0, 0.0])", ZeroDivisionError, "sum to zero"),
        ("np.linalg.inv(m[:, 1:] * 0)", np.linalg.LinAlgError, "Singular"),
    ],
)
def test_what_has_no_answer_raises(case, error, message):
    with pytest.raises(error, match=message):
        evaluate(case, gk.asarray)
