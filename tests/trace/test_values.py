"""Stand-ins mean what NumPy's arrays and Python's numbers do, or refuse."""

import cmath
import math
from trace.expressions import CONSTANTS, ERRORS, REFUSED, SAME, TRACED

import numpy as np
import pytest
import scipy
from support import output_of

from gpukern._trace import Untraceable, Variable, _graph, trace


def leaves(value):
    if isinstance(value, list | tuple):
        return tuple(leaf for item in value for leaf in leaves(item))
    return (value,)


def function_of(code, arguments=TRACED, **constants):
    """It returns each number and array in the value of the code's last expression."""
    *statements, last = code.split("; ")
    try:
        compile(last, "", "eval")
    except SyntaxError:
        statements, last = [*statements, last], "t"
    body = "; ".join([*statements, f"return leaves(({last}))"])
    names = {
        "np": np,
        "math": math,
        "cmath": cmath,
        "scipy": scipy,
        "leaves": leaves,
        "__name__": "case",
    }
    names |= {name: array.copy() for name, array in CONSTANTS.items()} | constants
    exec(f"def function({', '.join(arguments)}): {body}", names)
    return names["function"]


def variable(value):
    return Variable(np.shape(value), np.result_type(value), type(value) in (float, complex))


def roots_of(function, arguments=TRACED):
    return trace(function, list(map(variable, arguments.values())), several=True).roots


def real_results(function):
    with np.errstate(all="ignore"):
        return function(*(x.copy() if np.ndim(x) else x for x in TRACED.values()))


def with_kinds(value):
    """Being an array decides whether `+=` changes another name's value, and being a Python number
    decides how dtypes promote."""
    found = leaves(value)
    return *found, [isinstance(x, np.ndarray) + 2 * isinstance(x, np.generic) for x in found]


@pytest.mark.filterwarnings("ignore:numpy.fix is deprecated")
@pytest.mark.parametrize("code", SAME, ids=lambda code: code[:60])
def test_values_dtypes_shapes_and_kinds_are_numpys(code):
    function = function_of(code, leaves=with_kinds)
    ours = _graph.evaluate(roots_of(function), dict(enumerate(TRACED.values())))
    for number, (value, expected) in enumerate(zip(ours, real_results(function), strict=True)):
        tolerance = 2e-6 if value.dtype.char in "fF" else 1e-13
        np.testing.assert_allclose(
            value, np.asarray(expected), tolerance, tolerance, err_msg=f"[{number}]", strict=True
        )


@pytest.mark.parametrize("code", ERRORS)
def test_what_raises_in_numpy_is_not_traced(code):
    function = function_of(code)
    with pytest.raises((ValueError, TypeError, IndexError)):
        real_results(function)
    with pytest.raises(Untraceable):
        roots_of(function)


@pytest.mark.parametrize(("code", "reason"), REFUSED.items())
def test_what_cannot_be_traced_is_refused_with_the_reason(code, reason):
    function = function_of(code)
    assert real_results(function)
    with pytest.raises(Untraceable, match=reason):
        roots_of(function)


@pytest.mark.parametrize(
    "code",
    [
        "P * y + Q, P * z * 1j, y / P, np.exp(-Q * t) * X",
        "np.where(y > P, Q, y), np.clip(y, P, Q), max(P, t), min(y[0], Q)",
        "u = np.zeros(6); u[0] = P; u[1:] = y[1:] * Q; u[y < P] = Q; u",
        "np.pad(y, 1, constant_values=(P, Q)), np.r_[P, y, Q], np.array([P, t, Q])",
        "np.convolve(y, [P, Q, P], 'same'), np.polyval([P, Q], y), np.gradient(y, Q + 1)",
        "y.sum(initial=P), np.average(y, weights=X), math.atan2(t, P), complex(P, t)",
        "y * P if t > Q else y + Q",
    ],
)
def test_new_numbers_leave_the_structure_as_it_is(code):
    structures = {
        _graph.separate(roots_of(function_of(code, P=p, Q=q, X=np.linspace(p, q, 6))))[0]
        for p, q in [(0.3, 1.7), (0.0, 1.0), (2.0, 2.0), (-1.0, 0.0)]
    }
    assert len(structures) == 1


@pytest.mark.parametrize(
    "code",
    [
        "np.roll(y, 1), np.roll(m, (1, -1), (0, 1)), np.diff(y, 2, prepend=0), np.gradient(m, 0.1)",
        "[np.pad(m, 2, mode) for mode in ('constant', 'edge', 'wrap', 'reflect', 'symmetric')]",
        "np.convolve(y, [1, -2, 1], 'same'), np.r_[0, y, 0], np.insert(y, 0, 1), np.delete(y, 3)",
        "np.tile(y, 2), np.repeat(y, 2), np.stack(np.split(y, 2), 1), np.diag(m[0]), np.triu(m)",
        "u = np.zeros(len(y)); u[0] = 1; u[1:-1] = y[2:] - y[:-2]; u[u < 0] = 0; u",
        "u = m + np.ones_like(m); np.fill_diagonal(u, 0); u * m.mean(0), max(y), sum(y), y.std()",
    ],
)
def test_stencils_need_no_tables_of_the_states_size(code):
    arguments = {"y": np.broadcast_to(0.0, 2**20), "m": np.broadcast_to(0.0, (2**10, 2**10))}
    nodes = _graph.in_order(roots_of(function_of(code, arguments), arguments))
    assert _graph.Op.GATHER not in {node.op for node in nodes}
    assert max(x.size for x in nodes if x.op is _graph.Op.CONSTANT) <= 2**10


def test_the_error_function_of_math_needs_no_scipy():
    code = """
        import math, sys
        from gpukern._trace import Variable, check, trace
        def f(t): return [math.erf(t), math.gamma(t) if t > 0 else math.lgamma(1 - t)]
        check(trace(f, [Variable((), float, True)]), f, [-1.0])
        print("scipy" in sys.modules)
    """
    assert output_of(code) == "False\n"
