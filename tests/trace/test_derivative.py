"""A graph's derivatives and pattern, evaluated in NumPy, against differences of the function."""

import subprocess
import sys
import time
from trace.programs import programs

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special as special
from hypothesis import given
from layouts import seeded

from gpukern._trace import Variable, _graph, as_slope, derivative, separate, trace
from gpukern._trace._derivative import Algebra, forward
from gpukern._trace._derivative._functions import PARTIALS
from gpukern._trace._graph import Op, Slot


class Traced:
    def __init__(self, f, y):
        arguments = [Variable((), float, is_python=True), Variable(y.shape, y.dtype)]
        root = as_slope(trace(f, arguments).roots[0], y.shape, y.dtype)
        structure, self.constants = separate([root])
        self.derivative = derivative(structure)
        self.facts = self.derivative and self.derivative.facts(self.constants)

    def evaluate(self, roots, t, y, v=None):
        def compute(node, inputs, arguments):
            if isinstance(node.detail, Slot):
                return self.constants[node.detail.number]
            return _graph.value_of(node, inputs, arguments)

        return _graph.evaluate(roots, {0: t, 1: y, -1: v}, compute)

    def product(self, t, y, v):
        return self.evaluate([self.derivative.of_state], t, y, v)[0]

    def of_time(self, t, y):
        node = self.derivative.of_time
        return self.evaluate([node], t, y)[0] if node else 0 * y

    def by_products(self, t, y):
        """Over the real unknowns, as is by_entries."""
        units = np.eye(y.view(float).size).view(y.dtype)
        return np.array([self.product(t, y, v) for v in units]).view(float).T

    def by_entries(self, t, y):
        entries = self.derivative.entries(self.facts)
        matrix = np.zeros((y.view(float).size,) * 2)
        for place, value in zip(entries, self.evaluate(list(entries.values()), t, y), strict=True):
            matrix[place] = value
        return matrix

    def pattern(self):
        rows, columns, wide = self.derivative.sparsity(self.facts)
        size = self.derivative.root.size
        return sp.coo_array((np.ones(len(rows), bool), (rows, columns)), (size, size)).tocsr(), wide


def slope_of(g, h=1e-5):
    """Of g at 0, to fourth order."""
    with np.errstate(all="ignore"):
        values = [np.asarray(g(k * h)) for k in (-2, -1, 1, 2)]
    return (8 * (values[2] - values[1]) - (values[3] - values[0])) / (12 * h)


def differenced(f, t, y):
    units = np.eye(y.view(float).size).view(y.dtype)
    slopes = [slope_of(lambda h, v=v: f(t, y + h * v)) for v in units]
    return np.array(slopes, y.dtype).view(float).T


def assert_close(found, expected, tolerance=1e-7):
    np.testing.assert_allclose(found, expected, tolerance, tolerance, equal_nan=False)


def assert_jacobian(f, y, expected=None, t=0.3):
    y = np.asarray(y, np.result_type(np.asarray(y), float))
    traced, expected = Traced(f, y), differenced(f, t, y) if expected is None else expected
    assert_close(traced.by_products(t, y), expected)
    assert_close(traced.by_entries(t, y), expected)


HOLOMORPHIC = """reciprocal square sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh
    tanh arcsin arccos arctan arcsinh arctanh arccosh negative positive""".split()  # noqa: SIM905
NOT_HOLOMORPHIC = ["absolute", "sign", "conjugate", "real", "imag", "angle", "rint"]
OF_REALS = ["cbrt", "deg2rad", "rad2deg", "fabs", "floor", "ceil", "trunc"]
SPECIAL = "erf erfc erfcx erfinv erfcinv ndtr ndtri gamma gammaln j0 j1 y0 y1 i0 i1".split()  # noqa: SIM905
OF_TWO = ["add", "subtract", "multiply", "divide", "power", "float_power"]
OF_TWO_REALS = """remainder fmod floor_divide logaddexp arctan2 hypot copysign heaviside maximum
    minimum fmax fmin""".split()  # noqa: SIM905
REALS = np.array([0.3, 0.8])
COMPLEX = np.array([0.3 + 0.4j, -1.2 + 0.1j, -0.7 - 1.6j, 1.4 - 0.2j])


def test_every_rule_is_tried_here():
    tried = {*HOLOMORPHIC, *NOT_HOLOMORPHIC, *OF_REALS, *SPECIAL, *OF_TWO, *OF_TWO_REALS}
    assert set(PARTIALS) - tried == {"ldexp", "jv", "yv", "iv"}  # which are in EXPRESSIONS


@pytest.mark.parametrize("name", HOLOMORPHIC + NOT_HOLOMORPHIC + OF_REALS + SPECIAL)
def test_a_function_of_one(name):
    function = getattr(special if name in SPECIAL else np, name)
    assert_jacobian(lambda t, y: function(y), REALS + (name == "arccosh"))
    if name in NOT_HOLOMORPHIC + OF_REALS:
        assert_jacobian(lambda t, y: function(y), -REALS)
    if name in HOLOMORPHIC + NOT_HOLOMORPHIC:
        assert_jacobian(lambda t, y: function(y), COMPLEX)


@pytest.mark.parametrize("name", OF_TWO + OF_TWO_REALS)
def test_a_function_of_two(name):
    function = getattr(np, name)
    for y in (REALS, COMPLEX if name in OF_TWO else np.array([-0.3, 0.8, 0.35, -1.7])):
        assert_jacobian(lambda t, y: function(y, y[::-1]) + function(y[0], 1.3), y)


EXPRESSIONS = {
    "whole powers": lambda t, y: y**0 + y**1 + y**2 + y**3 + y**-1 + y**-4,
    "ldexp": lambda t, y: np.ldexp(y, 3),
    "bessel": lambda t, y: special.jv(3, y) + special.jv(0, y) + special.yv(2, 1 + y),
    "product": lambda t, y: y * np.prod(y) + np.prod(np.outer(y, y + 1), axis=0),
    "extremes": lambda t, y: np.max(y * y) * y + np.min(np.outer(y, 0.5 - y), axis=1),
    "norm": lambda t, y: y / np.linalg.norm(y),
    "solve": lambda t, y: np.linalg.solve(np.outer(y, y) + np.eye(3), y),
    "table": lambda t, y: np.interp(y, [0, 0.5, 1], [1, 3, 2]),
    "table that moves": lambda t, y: y * np.interp(t + y[0], [0, 0.5, 1], y),
    "chosen by the state": lambda t, y: y[np.argmax(y)] * y,
    "sparse that moves": lambda t, y: sp.diags([y[1:] ** 2, y], [1, 0]) @ np.sin(y),
    "through complex": lambda t, y: abs(np.exp(1j * y).sum() + y) ** 2,
    "no state": lambda t, y: [t, 1, 2],
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression(name):
    assert_jacobian(EXPRESSIONS[name], [0.35, 0.9, 0.6])


AT_THE_EDGE = {
    "root": (lambda t, y: 1 - np.sqrt(y) - y[::-1], [0, 4], [[0, -1], [-1, -0.25]]),
    "root beside a term": (lambda t, y: np.sqrt(y[0]) + 3 * y, [0, 1], [[3, 0], [0, 3]]),
    "fractional power": (lambda t, y: y**0.3 + y**1.5, [0], [[0]]),
    "power of zero": (lambda t, y: [y[0] ** y[1], 0], [0, 1], [[1, 0], [0, 0]]),
    "abs": (lambda t, y: abs(y), [0], [[1]]),
    "complex abs": (lambda t, y: abs(y) * y + abs(y) + np.sign(y) + y, [0j], np.eye(2)),
    "norm": (lambda t, y: -y * np.linalg.norm(y) - y, [0, 0], -np.eye(2)),
    "hypot": (lambda t, y: np.hypot(*y) - y, [0, 0], -np.eye(2)),
    "angle": (lambda t, y: np.arctan2(*y) - y, [0, 0], -np.eye(2)),
    "arcsin": (lambda t, y: np.arcsin(y) + np.arccosh(y), [1], [[0]]),
    "floor of zero": (lambda t, y: np.maximum(0, y) + np.maximum(y, 0), [0], [[2]]),
    "clip": (lambda t, y: np.clip(y, 0, 1), [0, 1, 2], np.diag([1, 1, 0])),
    "tie": (lambda t, y: [np.maximum(*y), np.minimum(*y)], [1, 1], [[1, 0], [1, 0]]),
    "side not taken": (lambda t, y: np.where(y > 0, np.log(y), 2 * y), [0, -1], 2 * np.eye(2)),
    "overflow": (lambda t, y: 1 / (1 + y[0] * np.exp(y[1])) - y, [1, 900], -np.eye(2)),
    "one zero factor": (lambda t, y: np.prod(y), [2, 0, 3], [[0, 6, 0]] * 3),
    "two zero factors": (lambda t, y: np.prod(y), [2, 0, 0], np.zeros((3, 3))),
    "bessel": (lambda t, y: special.i1(y) + special.j1(y), [0], [[1]]),
}


@pytest.mark.parametrize("name", AT_THE_EDGE)
def test_a_slope_that_is_not_finite_is_zero_and_a_kink_takes_one_side(name):
    assert_jacobian(*AT_THE_EDGE[name])


def test_a_computed_index_into_one_component():
    assert_jacobian(lambda t, y: y[int(t) % 1] ** 2, [3], [[6]])


def test_equal_maxima_share_the_slope():
    traced = Traced(lambda t, y: np.max(y), y := np.array([2.0, 1, 2]))
    assert_close(traced.by_products(0, y), [[0.5, 0, 0.5]] * 3)


def test_a_function_with_no_rule_has_no_derivative_unless_it_is_constant():
    assert Traced(lambda t, y: special.psi(y), REALS).derivative is None
    assert_jacobian(lambda t, y: special.psi(np.floor(y) + 1) * y, REALS)


def test_any_argument_can_have_a_tangent():
    arguments = [Variable((), float), Variable((2,), float), Variable((2,), np.float32)]
    (root,) = trace(lambda t, y, p: np.sin(p[0] * y) * p[1] * t, arguments).roots
    (p,) = [x for x in _graph.in_order([root]) if x.op is Op.INPUT and x.detail == 2]
    tangent = forward(Algebra(), root, {p: _graph.argument(3, (2,), np.float32)})
    (found,) = _graph.evaluate([tangent], {0: 2.0, 1: REALS, 2: [3, 5], 3: [1, -1]})
    assert_close(found, 2 * (5 * REALS * np.cos(3 * REALS) - np.sin(3 * REALS)), 1e-14)


@seeded(40)
@given(programs())
def test_the_derivatives_of_a_program(program):
    f, (t, y) = program.function(), program.points[0]
    traced, random = Traced(f, y), np.random.default_rng(0)
    v = random.uniform(-1, 1, y.view(float).size).view(y.dtype)
    for found, g in [
        (traced.product(t, y, v), lambda h: f(t, y + h * v)),
        (traced.of_time(t, y), lambda h: f(t + h, y)),
    ]:
        assert_close(found, slope_of(g, 1e-7), 1e-5)
    if y.size <= 36:
        matrix, (pattern, wide) = traced.by_products(t, y), traced.pattern()
        parts = np.ones((len(matrix) // y.size,) * 2)
        assert wide or abs(matrix[np.kron(pattern.toarray(), parts) == 0]).sum() < 1e-12
        if y.size <= 8 and traced.derivative.entries(traced.facts) is not None:
            assert_close(traced.by_entries(t, y), matrix, 1e-10)


RANDOM = np.random.default_rng(1)
SPARSE = sp.random_array((24, 24), density=0.1, rng=RANDOM, format="csr")
THIN, OTHER = SPARSE.toarray(), SPARSE.toarray()[::-1].copy()
INDICES, MASK = RANDOM.integers(24, size=24), RANDOM.random(24) < 0.5


def scattered(t, y):
    dy = y * y
    dy[INDICES[:9]] = y[15:]
    np.add.at(dy, INDICES, y[::-1])
    return dy


def looped(t, y):
    return [np.sin(y[k - 1]) * y[k] - y[(k + 5) % 24] ** 2 + t * k for k in range(24)]


TIGHT = {
    "stencil": lambda t, y: np.diff(np.pad(y, 1), 2),
    "rolled grid": lambda t, y: (np.roll(u := y.reshape(4, 6), 1, 0) * np.roll(u, -2, 1)).ravel(),
    "transposed": lambda t, y: y.reshape(2, 3, 4).T[::-1].ravel(),
    "row sums": lambda t, y: np.repeat(y.reshape(6, 4).sum(1), 4),
    "running sum": lambda t, y: np.cumsum(y.reshape(4, 6), 0).ravel(),
    "sparse": lambda t, y: SPARSE @ y,
    "sparse of columns": lambda t, y: (SPARSE[:8, :8] @ y.reshape(8, 3)).ravel(),
    "matrix": lambda t, y: THIN @ y,
    "matrices that vary": lambda t, y: y @ (THIN + np.cos(t) * OTHER),
    "couplings": lambda t, y: (THIN * np.sin(y - 2 * y[:, None])).sum(1),
    "mass action": lambda t, y: OTHER @ np.prod(y ** np.ceil(THIN), axis=1),
    "indices": lambda t, y: y[INDICES],
    "mask": lambda t, y: np.where(MASK, y[::-1], y[INDICES]),
    "scatter": scattered,
    "loop": looped,
    "steps": lambda t, y: y * np.floor(9 * y[::-1]) + (y[0] > 0),
}


@pytest.mark.parametrize("name", TIGHT)
def test_a_pattern_has_what_is_not_zero_and_no_more(name):
    traced = Traced(TIGHT[name], y := np.linspace(0.51, 1.5, 24))
    pattern, wide = traced.pattern()
    expected = abs(differenced(TIGHT[name], 0.3, y)) > 1e-9
    assert not wide
    np.testing.assert_array_equal(pattern.toarray(), expected)
    if name != "running sum":
        assert list(traced.derivative.entries(traced.facts)) == list(
            zip(*expected.nonzero(), strict=True)
        )


def test_facts_follow_indices_and_zeros_but_not_other_values():
    matrix, indices, rates = THIN.copy(), INDICES.copy(), np.ones(24)

    def facts():
        return Traced(lambda t, y: matrix @ y + rates * y[indices], np.ones(24)).facts

    first = facts()
    matrix *= 2
    rates[3] = 0
    assert {first: 1}[facts()] == 1
    indices[:2] += 1 - 2 * (indices[:2] > 0)
    assert (second := facts()) != first
    matrix[matrix.argmin() // 24, matrix.argmin() % 24] = 1
    assert facts() != second


@pytest.mark.parametrize(
    "coupling",
    [
        lambda y: np.mean(y),
        lambda y: np.cumsum(y),
        lambda y: np.fft.ifft(np.fft.fft(y) ** 2).real,
        lambda y: np.sin(y - 2 * y[:, None]).sum(1) - np.max(y),
        lambda y: y[np.argmax(y)],
    ],
)
def test_a_wide_coupling_is_left_out_of_the_pattern_and_its_product(coupling):
    traced = Traced(lambda t, y: np.roll(y, 1) * y + coupling(y), y := np.linspace(1, 2, 2**17))
    pattern, wide = traced.pattern()
    assert wide
    assert pattern.nnz == 2 * y.size
    (local,) = traced.evaluate([traced.derivative.along_direction(wide)], 0, y, y[::-1])
    assert_close(local, np.roll(y, 1) * y[::-1] + np.roll(y[::-1], 1) * y, 1e-14)


def test_the_time_for_a_pattern_is_in_proportion_to_its_size():
    def seconds(n):
        def f(t, y):
            u, v = y.reshape(2, n, n)
            around = [sum(np.roll(w, k, axis) for k in (1, -1) for axis in (0, 1)) for w in (u, v)]
            return np.stack([u * v + around[0], around[1] - u * v]).ravel()

        traced, start = Traced(f, np.ones(2 * n * n)), time.process_time()
        assert traced.pattern()[0].nnz == 12 * n * n
        return time.process_time() - start

    assert seconds(512) < 16 * 4 * seconds(128) + 0.5


def test_tracing_alone_imports_neither_the_rules_nor_fusing():
    unused = {f"gpukern._trace.{x}" for x in ("_derivative", "_fuse", "_loops._batching")}
    code = f"import sys, gpukern._trace; sys.exit(not {unused}.isdisjoint(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
