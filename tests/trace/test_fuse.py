"""gk.fuse gives NumPy's values in few launches. A compile takes a third of a second, so the tests
share kernels where they can."""

import dataclasses
import functools
import pickle
import types

import numpy as np
import pytest
from support import EXHAUSTIVE, output_of, random_array

import gpukern as gk
from gpukern import _trace
from gpukern._trace._fuse import _signatures

X, Y = random_array(50, float, 1), random_array(50, float, 2)
M, COLUMN = random_array((40, 50), float, 3), random_array((40, 1), float, 4)
Z, LONG = random_array(60, complex, 5), random_array(10_001, np.float32, 6)
BYTES, CUBE = random_array(70, np.int8, 7), random_array((5, 6, 20), float, 8)
PLACES = np.arange(30) * 7 % 50
SCALE = 2.0


@gk.fuse
def axpy(a, x, y):
    return a * x + y


def assert_close(actual, expected):
    if isinstance(expected, tuple):
        assert type(actual) is tuple
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
        return
    assert type(actual) is (gk.DeviceArray if expected.shape else type(expected))
    tolerance = 1e-5 if expected.dtype.char in "fF" else 1e-12
    actual = actual.get() if expected.shape else actual
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, equal_nan=False, strict=True)


def work_of(call, kind):
    with gk.profile() as profile:
        call()
    return sum(row.calls for row in profile.rows if row.kind == kind)


@pytest.fixture
def traces(monkeypatch):
    """It has an item for each trace."""
    seen = []

    def counted(*args, **keywords):
        seen.append(None)
        return _trace.trace(*args, **keywords)

    monkeypatch.setattr(_signatures, "trace", counted)
    return seen


def softmax(m):
    weights = np.exp(m - m.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def step_and_error(x, y):
    new = x + 0.1 * y
    return new, np.max(abs(new - x) / (1e-3 + 0.1 * np.maximum(abs(x), abs(new))))


# The function, its arguments, and its launches.
CASES = {
    "rms": (lambda x: np.sqrt(np.mean((abs(x) / (1 + abs(x))) ** 2)), [LONG], 1),
    "array_and_total": (step_and_error, [X, Y], 1),
    "several_totals": (lambda z: (z.sum(), abs(z).max(), (z.real > 0).any()), [Z], 1),
    "normalised": (lambda x, y: (x / np.linalg.norm(x), x * y), [X, Y], 2),
    "mean_along_axis": (lambda m, c: (m * c).mean(axis=0), [M, COLUMN], 1),
    "roll": (lambda m: np.roll(m, 1, 0) + np.roll(m, -1, 1) - 2 * m, [M], 1),
    "cumsum": (lambda m, c: np.cumsum(m * c), [M, COLUMN], 1),
    "fft": (lambda z: np.fft.ifft(z[:15]), [Z], 1),
}
MORE_CASES = {
    "variance": (lambda x: (x.mean(), x.var()), [X], 2),
    "softmax": (softmax, [M], 3),
    "norm_of_broadcast": (lambda m, c: np.linalg.norm(m * c), [M, COLUMN], 1),
    "two_axes": (lambda u: u.max(axis=(0, 2)), [CUBE], 1),
    "rolled_lines": (lambda m: np.roll(m, 1, 0).sum(axis=1), [M], 1),
    "joined": (lambda x, y: np.concatenate([x[:3], y[::-1] * x[0]]), [X, Y], 1),
    "product": (lambda m, x: m @ x, [M, X], 1),
    "cumsum_down": (lambda m: np.cumsum(m, axis=0), [M], 2),
    "fft_and_back": (lambda z: np.fft.ifft(2j * np.fft.fft(z)), [Z], 5),
    "gather": (lambda x, k: 2 * x[k], [X, PLACES], 1),
    "wrapping": (lambda x: (x * x, x.sum(), x.min()), [BYTES], 1),
    "argmax": (np.argmax, [X], 2),
    "elements": (lambda x, y: x[3] * y[-1], [X, Y], 1),
    "array_of_totals": (lambda x, y: np.array([x.sum(), y.max(), 3]), [X, Y], 2),
    "loop": (lambda x: np.array([x[i] * x[i - 1] for i in range(50)]), [X], 1),
    "branch": (lambda x, y: x.max() * y if x.sum() > 0 else y, [X, Y], 2),
    "many_answers": (lambda x: tuple(k * x.sum() for k in range(12)), [X], 2),
    "many_numbers": (lambda x: functools.reduce(lambda a, k: a * x + k, range(70), 0), [X], 1),
    "many_arrays": (lambda *xs: functools.reduce(np.hypot, xs), list(M[:20]), 1),
    "many_results": (lambda x: tuple(x + k for k in range(20)), [X], 3),
}
CASES |= MORE_CASES if EXHAUSTIVE else {}


@pytest.mark.parametrize(("function", "hosts", "launches"), CASES.values(), ids=CASES)
def test_numpys_values_in_few_launches(device, function, hosts, launches):
    fused, arrays = gk.fuse(function), list(map(gk.asarray, hosts))
    assert_close(fused(*arrays), function(*hosts))
    assert work_of(lambda: fused(*arrays), "kernel") == launches


def test_broadcast_and_strided_arguments_are_not_copied(device):
    m, column = gk.asarray(M.T.copy()).T, gk.asarray(M)[::-1, 3:4]
    assert_close(axpy(2.5, m, column), 2.5 * M + M[::-1, 3:4])
    assert work_of(lambda: axpy(2.5, m, column), "kernel") == 1


def test_slices_of_a_strided_argument_are_views(device):
    fused, x = gk.fuse(lambda x: x[2:] - 2 * x[1:-1] + x[:-2]), gk.asarray(X)[::-2]
    assert_close(fused(x), np.diff(X[::-2], 2))
    assert work_of(lambda: fused(x), "kernel") == 1


def test_new_numbers_are_not_traced_and_new_sizes_are_not_compiled(device, traces):
    fused, x, y = gk.fuse(axpy.__wrapped__), gk.asarray(X), gk.asarray(Y)
    for a in (2.5, -0.0, 1e300, 3, 10**30):
        assert_close(fused(a, x, y), a * X + Y)
    assert len(traces) == 2  # for floats, and for integers
    assert work_of(lambda: fused(2.5, x[:20], y[:20]), "compile") == 0


def test_keywords_and_containers_hold_arrays_and_numbers(device, traces):
    @gk.fuse
    def combine(terms, *, weights):
        return weights[0] * terms[0] + terms[1]

    x, y = gk.asarray(X), gk.asarray(Y)
    assert_close(combine([x, y], weights=(2.0,)), 2 * X + Y)
    assert_close(combine([y, x], weights=(3.0,)), 3 * Y + X)
    assert len(traces) == 1
    assert_close(axpy(y=y, x=x, a=4.0), 4 * X + Y)
    assert_close(axpy(x=y, y=x, a=4.0), 4 * Y + X)


def test_values_that_shape_the_work_are_traced_once_each(device, traces):
    @gk.fuse
    def head(x, y, count, doubles):
        return (2.0 if doubles else 1.0) * x[:count] + y[:count]

    calls = [(10, True), (20, True), (10, False)]
    x, y = gk.asarray(X), gk.asarray(Y)
    for _ in range(2):
        traces.clear()
        for count, doubles in calls:
            assert_close(head(x, y, count, doubles), head.__wrapped__(X, Y, count, doubles))
    assert not traces


def test_pythons_integers_do_not_wrap(device):
    fused = gk.fuse(lambda n, x, y: n * n * x + y)
    for n in (3, 2**40):
        assert_close(fused(n, gk.asarray(X), gk.asarray(Y)), n * n * X + Y)


def test_what_it_reads_from_outside_may_change(device, monkeypatch):
    table, y = X.copy(), gk.asarray(Y)
    fused = gk.fuse(lambda x: SCALE * x + table)
    assert_close(fused(y), 2 * Y + X)
    assert work_of(lambda: fused(y), "upload") == 0
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert_close(fused(y), 3 * Y + X)
    table[7] = 5
    assert_close(fused(y), 3 * Y + table)


@dataclasses.dataclass
class Model:
    rate: float
    offset: gk.DeviceArray

    @gk.fuse
    def apply(self, x):
        return self.rate * x + self.offset


def test_a_method_sees_its_own_instance_as_it_is_now(device):
    x, first, second = gk.asarray(X), Model(2.0, gk.asarray(Y)), Model(3.0, gk.asarray(X))
    assert_close(first.apply(x), 2 * X + Y)
    assert_close(second.apply(x), 4 * X)
    second.offset.fill(1)
    assert_close(second.apply(x), 3 * X + 1)
    second.rate = 5.0
    assert_close(second.apply(x), 5 * X + 1)


def test_numpy_arrays_are_uploaded_only_beside_device_arrays(device):
    assert_close(axpy(2.0, X, gk.asarray(Y)), 2 * X + Y)
    result = axpy(2.0, X, Y)
    assert type(result) is np.ndarray
    assert np.array_equal(result, 2 * X + Y)


def test_results_share_no_memory(device):
    x = gk.asarray(X)
    first, second = gk.fuse(lambda x: (x, x))(x)
    first.fill(0)
    assert_close((x, second), (X, X))


def test_empty_arrays_need_no_launch(device):
    x = gk.empty((0, 3))
    assert_close(axpy(2.0, x, x), np.empty((0, 3)))
    assert work_of(lambda: axpy(2.0, x, x), "kernel") == 0


def test_a_first_call_in_a_graph_leaves_later_calls_right(device):
    fused, x = gk.fuse(lambda x: 2.0 * x + np.arange(50.0)), gk.asarray(X)
    with gk.Graph() as graph:
        captured = fused(x)
    assert_close(fused(x), 2 * X + np.arange(50))
    x.set(Y)
    graph.launch()
    assert_close(captured, 2 * Y + np.arange(50))


def test_an_untraceable_function_runs_with_one_warning_at_its_line(device):
    log = []

    def logged(x):
        first = x[:3]
        log.append(len(x))
        return first

    fused, x = gk.fuse(logged), gk.asarray(X)
    with pytest.warns(gk.PerformanceWarning, match=r"logged\(\) is not fused, since") as caught:
        results = fused(x), fused(x), fused(x[1:])
    assert_close(results, (X[:3], X[:3], X[1:4]))
    assert log == [50, 50, 49]
    assert [(x.filename, x.lineno) for x in caught] == [
        (__file__, logged.__code__.co_firstlineno + 2)
    ]


@pytest.mark.parametrize("shape", [(), (3,)])
def test_a_write_to_an_argument_arrives(device, shape):
    @gk.fuse
    def advance(t):
        t += 1
        return t

    t = gk.zeros(shape)
    with pytest.warns(gk.PerformanceWarning, match="writes"):
        advance(t)
    assert (t.get() == 1).all()


def test_lists_keep_their_meaning(device):
    x, items = gk.asarray(X), []
    with pytest.warns(gk.PerformanceWarning, match="changes a list"):
        gk.fuse(lambda x, items: items.append(x) or x)(x, items)
    assert len(items) == 1
    with pytest.warns(gk.PerformanceWarning, match="returns a list"):
        assert type(gk.fuse(lambda x: [x, x])(x)) is list


def test_errors_are_the_functions_own(device):
    x = gk.asarray(X)
    with pytest.raises(ValueError, match="broadcast"):
        axpy(2.0, x, x[1:])
    with pytest.raises(IndexError):
        gk.fuse(lambda x, k: x[k])(x, 50)
    with pytest.raises(TypeError, match="takes a function, not int"):
        gk.fuse(3)


def test_a_negative_power_of_integers_is_an_error_at_any_size(device):
    x = gk.asarray(np.full(70_000, -2))
    with pytest.raises(ValueError, match="negative integer powers"):
        gk.fuse(lambda x: x**x)(x)


def test_a_trace_sees_through_a_fused_function():
    traced = _trace.trace(lambda y: axpy(SCALE, y, y), [_trace.Variable((50,), float)])
    assert np.array_equal(_trace._graph.evaluate(traced.roots, {0: X})[0], 3 * X)


def test_it_pickles_as_its_function_would():
    assert pickle.loads(pickle.dumps(axpy)) is axpy
    assert np.array_equal(pickle.loads(pickle.dumps(gk.fuse(softmax)))(M), softmax(M))


def test_importing_gpukern_leaves_the_tracer_alone():
    code = "import sys, gpukern; gpukern.fuse; print('gpukern._trace' in sys.modules)"
    assert output_of(code).strip() == "False"


@pytest.mark.slow
@pytest.mark.parametrize("size", [3, 2**16 + 1], ids=["checked", "too large to check"])
def test_every_call_warns_of_discarded_imaginary_parts(device, size):
    @gk.fuse
    def lossy(z):
        kept = np.zeros(len(z))
        kept[:] = 2 * z
        return kept

    for _ in range(2):
        with pytest.warns(np.exceptions.ComplexWarning):
            kept = lossy(gk.full(size, 1 + 3j))
        assert kept.get().tolist() == [2] * size


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gpukern.PerformanceWarning")
def test_the_order_of_an_argument_is_not_taken_for_granted(device):
    def pinned(a):
        a.T.reshape(-1)[0] = 99
        return a.ravel("K") * 1

    fused = gk.fuse(pinned)
    for view in lambda x: x, np.transpose:
        ours, theirs = gk.asarray(M), M.copy()
        assert_close(fused(view(ours)), pinned(view(theirs)))
        assert_close(ours, theirs)


@pytest.mark.slow
def test_an_argument_may_be_the_array_that_an_object_holds(device):
    holder = types.SimpleNamespace(array=gk.asarray(X))
    fused = gk.fuse(lambda x: x * (2 if x is holder.array else 3))
    with pytest.warns(gk.PerformanceWarning, match="`is`"):
        assert_close(fused(holder.array), 2 * X)
    assert_close(fused(holder.array.copy()), 3 * X)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_a_long_loop_with_numbers_of_its_own(device, dtype):
    def relaxed(x):
        for k in range(500):
            x = x * (0.9 - 1e-3 * k) + k / 7
        return x

    assert_close(gk.fuse(relaxed)(gk.asarray(X, dtype)), relaxed(X.astype(dtype)))
