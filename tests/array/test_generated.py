"""gk.Elementwise, gk.Reduction and gk.Scan."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from layouts import assert_close
from support import assert_same, random_array

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

AXPY = gk.Elementwise("T alpha, T x, T& y", "y += alpha * x", name="axpy")
DISTANCE = gk.Reduction("T x, T y", map="abs(x - y)", reduce="gk::max(a, b)", identity="0")
PEAK = gk.Scan("T x", map="x", reduce="gk::max(a, b)", identity="-INFINITY")


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "complex128"])
def test_the_generic_type_comes_from_the_arrays(dtype):
    a, b = np.arange(20).reshape(2, 10).astype(dtype)
    y = gk.asarray(b)
    assert AXPY(3, gk.asarray(a), y) is y
    assert_same(y, b + 3 * a)


def test_inputs_broadcast_and_may_overlap_the_output():
    host = np.arange(12, dtype=np.float32).reshape(3, 4)
    y = gk.asarray(host)
    AXPY(y[:, 1:2], y[0], y)
    assert_same(y, host + host[:, 1:2] * host[0])


def test_the_index_counts_in_c_order_whatever_the_strides():
    number = gk.Elementwise("long long& index, double& count", "index = i; count = n")
    index, count = number(gk.empty((40, 30), int).T[::-1], gk.empty((30, 40)))
    assert_same(index, np.arange(1200).reshape(30, 40))
    assert_same(count, np.full((30, 40), 1200.0))


def test_pointers_are_indexed_by_hand():
    difference = gk.Elementwise("const T* p, T& y", "y = p[(i + 1) % n] - p[i]")
    host = random_array(1001, "float32")
    x = gk.asarray(host)
    assert_same(difference(x, gk.empty_like(x)), np.roll(host, -1) - host)
    with pytest.raises(ValueError, match="'p' overlaps an output"):
        difference(x, x)
    with pytest.raises(ValueError, match="C-contiguous"):
        difference(x[::-1], gk.empty_like(x))


def test_a_call_with_only_pointers_takes_a_size():
    scatter = gk.Elementwise("int* p, unsigned char step", "p[i * step] = i + 1;")
    x = gk.zeros(7, np.int32)
    assert scatter(x, 2, size=3) is None
    assert_same(x, np.array([1, 0, 2, 0, 3, 0, 0], np.int32))
    with pytest.raises(TypeError, match="needs size="):
        scatter(x, 2)
    with pytest.raises(ValueError, match="negative"):
        scatter(x, 2, size=-1)
    with pytest.raises(OverflowError, match="'step'"):
        scatter(x, 256, size=1)
    total = gk.Reduction("const int* in", map="in[i]", reduce="a + b", identity="0")
    assert (total(x, size=3), total(x, size=0)) == (3, 0)


def test_structs_as_elements_scalars_and_results():
    preamble = "\ufeff// größe\r\nstruct Range { float low, high; char pad; };\r\n"
    widen = gk.Elementwise(
        "char c, Range by, Range& r", "r.low -= by.low * c; r.high += by.high", preamble=preamble
    )
    span = gk.Reduction(
        "float x",
        map="Range{x, x}",
        reduce="Range{fmin(a.low, b.low), fmax(a.high, b.high)}",
        identity="{INFINITY, -INFINITY}",
        preamble=preamble,
    )
    host = random_array((3, 5000), "float32")
    whole = span(gk.asarray(host))
    assert (whole["low"], whole["high"]) == (host.min(), host.max())
    rows = widen(2, (1, 3, 0), span(gk.asarray(host), axis=1))
    assert_same(rows["low"], host.min(1) - 2)
    assert_same(rows["high"], host.max(1) + 3)


def test_a_reduction_has_the_type_that_its_expressions_give():
    a, b = random_array((2, 7, 300), "complex64")
    x, y = gk.asarray(a), gk.asarray(b)
    assert type(DISTANCE(x, y)) is np.float32
    assert DISTANCE(x, y) == pytest.approx(abs(a - b).max(), rel=1e-6)
    assert_close(DISTANCE(x, y[0], axis=0, keepdims=True), abs(a - b[0]).max(0, keepdims=True))
    count = gk.Reduction("T a, T b", map="real(a) > real(b)", reduce="a + b", identity="0")
    assert count(x, y) == np.count_nonzero(a.real > b.real)


def test_dtype_is_the_type_that_values_are_combined_in():
    total = gk.Reduction("T x", map="x * i", reduce="a + b", identity="0", dtype=np.int64)
    host = np.full((300, 20), 100, np.int8)
    expected = host * np.arange(6000).reshape(300, 20)
    assert_close(total(gk.asarray(host.T).T, out=gk.empty((), int)), expected.sum())
    assert_close(total(gk.asarray(host), axis=0), expected.sum(0))


@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_a_running_maximum(dtype):
    host = np.sort(random_array(50_000, dtype)).reshape(100, 500)[:, ::-1].copy()
    x = gk.asarray(host)
    assert_same(PEAK(x), np.maximum.accumulate(host.ravel()))
    assert_same(PEAK(x, axis=1, out=x), np.maximum.accumulate(host, 1))


def test_a_scan_keeps_the_order_of_its_operands():
    fill = gk.Scan("T x", map="x", reduce="b != 0 ? b : a")
    host = random_array((70_001, 40), "int32") % 400
    host[host > 3] = 0
    for view, axis in ((host[:, 0], 0), (host[:3000], 0), (host[:300], 1)):
        places = np.indices(view.shape)[axis] * (view != 0)
        expected = np.take_along_axis(view, np.maximum.accumulate(places, axis), axis)
        assert_same(fill(gk.asarray(view), axis=axis), expected)


def test_an_exclusive_scan_starts_with_its_identity():
    offsets = gk.Scan("T x", map="x > 0", reduce="a + b", identity="0", exclusive=True)
    host = random_array(30_001, "float32")
    assert_same(offsets(gk.asarray(host)), (np.cumsum(host > 0) - (host > 0)).astype(np.int32))
    with pytest.raises(ValueError, match="needs an identity"):
        gk.Scan("T x", map="x", reduce="a + b", exclusive=True)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (
            gk.Elementwise("T& y", "T half = y / 2;\ny = hafl"),
            r'<operation>\(2\): error: identifier "hafl" is undefined\n  y = hafl;?\n {6}\^',
        ),
        (gk.Elementwise("T x", "x = 1"), r"<operation>\(1\): error: .*modifiable"),
        (gk.Elementwise("flaot x", ""), r'<parameters>\(1\): error: identifier "flaot"'),
        (gk.Elementwise("T x", "", preamble="\nint f("), r"<your preamble>|<parameters>"),
        (gk.Reduction("T x", map="a", reduce="a + b", identity="0"), r'<map>\(1\).*"a"'),
        (gk.Reduction("T x", map="x", reduce="a + x", identity="0"), r'<reduce>\(1\).*"x"'),
        (gk.Scan("T x", map="x", reduce="a + b", identity="zero"), r'<identity>\(1\).*"zero"'),
    ],
)
def test_a_compile_error_points_into_the_expression(kernel, message):
    with pytest.raises(gk.CompileError, match=message):
        kernel(gk.ones(3))


def test_a_fault_names_the_line_of_the_operation(cpu):
    shift = gk.Elementwise("const T* p, T& y", "y = 0;\ny = p[i + 1]")
    with pytest.raises(gk.KernelFault, match=r"(?s)argument 'p'.*line 2 of <operation>: y = p"):
        shift(gk.ones(4), gk.empty(4))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: AXPY(1, x), TypeError, r"axpy\(alpha, x, y\) takes 3 arguments, but 2"),
        (lambda x: AXPY(1, gk.ones(3), x), TypeError, "'y' .* float32, but 'x' makes T float64"),
        (lambda x: AXPY(1j, x, x), TypeError, "'alpha'.*real number"),
        (lambda x: AXPY(1e300, x, x), OverflowError, "'alpha'"),
        (lambda x: AXPY(1, x.get(), x), TypeError, "'x' .* not ndarray; see gk.asarray"),
        (lambda x: AXPY(1, x, 0.0), TypeError, r"'y' \(T&\) takes a device array"),
        (lambda x: AXPY(1, x, x[:1]), ValueError, "output has shape"),
        (lambda x: AXPY(1, x, x[:2]), ValueError, "do not broadcast"),
        (lambda x: AXPY(1, x, x.imag), ValueError, "read-only"),
        (lambda x: AXPY(1, x, x, size=3), TypeError, "not from size="),
        (lambda x: DISTANCE(1.0, 2.0), TypeError, "nothing else says what T is"),
        (lambda x: gk.Elementwise("double x", "")(x), TypeError, "its dtype is float64"),
        (lambda x: gk.Elementwise("float4 x", "")(x), TypeError, "does not match"),
        (lambda x: pickle.dumps(AXPY), TypeError, "cannot be pickled"),
        (lambda x: gk.Elementwise("x", ""), ValueError, "no parameter like"),
        (lambda x: gk.Elementwise("T x, T x", ""), ValueError, "two parameters"),
        (lambda x: gk.Elementwise("int n", ""), ValueError, "cannot be named n"),
        (lambda x: gk.Elementwise("T x", None), TypeError, "operation must be a str"),
        (lambda x: gk.Elementwise("T x," * 10**5, ""), ValueError, "at most 64"),
        (lambda x: gk.Scan("T& y", map="y", reduce="a"), ValueError, "only an Elementwise"),
        (lambda x: gk.Scan("T x", map="x", reduce="a", dtype=str), TypeError, "dtype"),
    ],
)
def test_mistakes(mistake, error, message):
    x = gk.ones(3, np.float32)
    with pytest.raises(error, match=message):
        mistake(x)
    assert_same(x, np.ones(3, np.float32))


def test_the_limits_are_reached_and_then_refused():
    def total(count):
        names = [f"x{k}" for k in range(count)]
        parameters = ", ".join(f"T {name}" for name in names)
        return gk.Scan(parameters, map="+".join([*names, "i"]), reduce="a + b")(*[x] * count)

    x = gk.ones(3)
    assert_same(total(16), np.cumsum(16.0 + np.arange(3)))
    with pytest.raises(TypeError, match="16 arrays at once"):
        total(17)
    preamble = "struct Big { double v[9]; };"
    with pytest.raises(TypeError, match="72 bytes"):
        gk.Reduction("T x", map="Big{}", reduce="a", identity="{}", preamble=preamble)(x)


def test_a_kernel_is_freed_without_the_cycle_collector():
    kernel = gk.Elementwise("T alpha, T x, T& y", "y += alpha * x", name="axpy")
    kernel(1, gk.ones(4, np.float32), gk.ones(4, np.float32))
    alive = weakref.ref(kernel._run)
    gc.disable()
    try:
        del kernel
        assert alive() is None
    finally:
        gc.enable()
