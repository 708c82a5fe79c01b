"""NumPy's functions on device arrays. NumPy itself, on the host, gives each expected value."""

import io
import warnings
from collections import deque

import numpy as np
import pytest
from layouts import assert_close
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from support import DTYPES, EXHAUSTIVE, assert_same, random_array

import gpukern as gk
from gpukern._array._numpy import entries

pytestmark = pytest.mark.usefixtures("device")

# In each case, v has shape (4,), m has (3, 4) and c has (2, 3, 4).
VIEWS = """
np.einsum("ii->i", m[:, 1:]); np.linalg.matrix_power(m[:, 1:], 1)
np.transpose(c); np.transpose(c, (1, -1, 0)); np.transpose(a=m); c.transpose(2, 0, 1)
c.transpose((1, 0, 2)); c.transpose(); np.matrix_transpose(c); np.linalg.matrix_transpose(c)
np.swapaxes(c, 0, -1); c.swapaxes(1, 0); np.moveaxis(c, [0, 1], [2, 0]); np.rollaxis(c, 2)
np.squeeze(c[:1, :, 1:2]); c[:1, :1].squeeze(axis=1); np.squeeze(v[1:2]); np.expand_dims(m, (0, 2))
np.expand_dims(c[::-1, :, ::2].T, 1); np.flip(c); np.flip(m, 1); np.fliplr(m); np.flipud(m)
np.rot90(c, 3, (1, 2)); np.split(v, 2); np.split(m, [1, 9], axis=1); np.array_split(v, 3)
np.hsplit(m, 2); np.vsplit(m, 3); np.dsplit(c, [3]); np.atleast_1d(v[2, ...]); np.atleast_2d(v, m)
np.atleast_3d(m); np.ravel(c); c.ravel(); np.ravel(m.T, 'F'); np.ravel(m.T, order='A')
np.ravel(c.transpose(1, 2, 0), 'K'); np.reshape(c, (4, -1)); np.reshape(m.T, (2, 6), order='F')
np.reshape(m[:, ::2], 6); np.real(m); np.diagonal(c, 1, 1, 2); m.diagonal(-1); np.diag(m, 1)
np.linalg.diagonal(c); np.broadcast_to(v, (2, 4)); np.broadcast_to(m[:, :1], (0, 3, 5))
sliding_window_view(m, 2, axis=1); np.asarray(m, like=m); np.asanyarray(m, like=m)
np.astype(m, m.dtype, copy=False); np.nan_to_num(m, copy=False); np.diff(v, 0)
"""
COPIES = """
np.ravel(m.T); np.ravel(m, 'F'); m.flatten(); m.T.flatten('F'); np.reshape(m.T, 12); np.copy(m)
np.array(m, like=m); np.zeros((2, 3), int, like=m); np.ones(2, like=m); np.empty(0, like=m)
np.zeros_like(m); np.ones_like(m, np.int8, shape=5); np.full_like(m, 3); np.full_like(m, v[1])
np.empty_like(m[:0]); np.imag(m.real); np.diag(v, -1); np.concatenate([v, v[::-1]])
np.concatenate((m, m), axis=None); np.concatenate(c, 1); np.concatenate([[0.5], v, [v[0], 2.0]])
np.stack([v, v], -1); np.hstack([v[0], v, 1.0]); np.hstack([m, m]); np.vstack([m, v])
np.dstack([m, m]); np.column_stack([v, m.T]); np.append(m, 1.0); np.append(m, [v], 0); np.roll(m, 1)
np.roll(c, (1, -2), (0, 2)); np.fft.fftshift(m); np.fft.ifftshift(m, 0); np.take(m, [2, 0], 1)
m.take([[5], [-1]]); np.take(v, 1); np.delete(v, [0, -1]); np.delete(m, np.s_[::2], 1)
np.repeat(m, 2); m.repeat(0, 0); np.repeat(m, [1, 0, 2], axis=0); np.tile(v, (2, 3)); np.tile(m, 2)
np.pad(m, 1); np.pad(m, ((0, 1), (2, 0)), constant_values=5); np.pad(v, (6, 1), 'reflect')
np.pad(m, 1, 'wrap'); np.pad(v, 2, 'edge'); np.pad(v, 5, mode='symmetric')
np.meshgrid(v, m, [1.0, 2.0]); np.meshgrid(v, v[:2], sparse=True, indexing='ij'); np.tril(m)
np.triu(m, 1); np.compress([True, False, True], m, 0); np.extract(m > 0, m); np.nonzero(m > 0)
np.flatnonzero(m > 0); np.argwhere(m > 0); np.where(m > 0); np.resize(v, (v != 9).sum(axis=0))
np.take_along_axis(m, np.array([[1], [0], [-1]]), 1); np.pad(v, 1, 'mean')
np.select(deque([v != 0]), [v])
"""
ARITHMETIC = """
np.where(m > 0, m, 5); np.where([True, False] * 2, v, m); np.clip(m, 0, 1); m.clip(max=0.5)
np.clip(m, None, v); np.round(m); m.round(2); np.around(m, -1); np.angle(v); np.iscomplex(v)
np.isreal(v); np.isposinf(v); np.isneginf(v); np.isclose(m, v, atol=0.5); np.isclose(1, v, 1)
np.nan_to_num(m); np.sinc(v); np.polyval([2.0, 0, -1], v); np.diff(m); np.diff(m, 2, 0)
np.diff(v, prepend=0.0, append=[1.0]); np.diff(v, 9); np.gradient(m)
np.gradient(v, 0.5, edge_order=2); np.gradient(m, 2.0, axis=1); np.outer(v, m); np.cumsum(m)
m.cumsum(0); np.cumprod(v); v.cumprod(); np.max(m); np.amax(m, 1); np.min(m)
np.amin(m, axis=1, keepdims=True); np.nanmax(m); np.nanmin(m); np.argmax(m); np.argmin(m); np.any(m)
np.all(m); np.sum(m); np.sum(m, 1, float); np.prod(v); np.mean(m); np.nansum(m); np.nanprod(v)
np.ptp(m); np.ptp(m, 1); np.count_nonzero(m, axis=1); np.std(m); m.std(ddof=1); np.var(m, 1)
m.var(1, float, keepdims=True); np.trace(m); m.trace(1); np.linalg.norm(m); np.linalg.norm(m, 'fro')
np.linalg.norm(v, 1); np.linalg.norm(m, axis=1); np.vdot(m, m); np.dot(v, v); m.dot(v)
np.dot(v, m.T); np.dot(np.ones((2, 4)), v); np.dot(v, 2.0); np.inner(v, m); np.trapezoid(v, dx=0.5)
np.trapezoid(m, v); np.dot(m, m.T); np.linalg.matmul(m, v); np.searchsorted([0, 1], v.real)
np.digitize(v, [1, 0]); np.bincount([0, 2, 2, 1], v); np.histogram_bin_edges(v.real, 3)
np.histogram(v.real, 3)
"""
QUESTIONS = """
np.shape(m); np.ndim(m); np.size(m, 1); np.result_type(m, 1j); np.can_cast(m, int)
np.common_type(v); np.iscomplexobj(m); np.isrealobj(m); np.diag_indices_from(m[:, 1:])
np.tril_indices_from(m); np.triu_indices_from(m); np.shares_memory(m, m.T)
np.shares_memory(v[::2], v[1::2]); np.may_share_memory(v[::2], v[1::2]); np.may_share_memory(v, m)
np.shares_memory(v, np.ones(4))
"""
ON_THE_HOST = """
np.array2string(m, v[0] * 0 + 20); np.linspace(v[0], v[1], 3)
np.allclose(v, v); np.array_equal(m, v); np.sort(m); np.median(m, overwrite_input=False)
np.unique(v); np.linalg.norm(m, 2); np.sum(v, where=[True, False] * 2)
np.max(v, initial=9); np.interp(0, [0, 1], v[:2]); np.zeros_like(m, object)
np.sum(v, dtype=np.longdouble); np.where(v, 'yes', 'no')
np.concatenate([np.ma.array([1.0]), v]); np.copy(m, 'F'); m.tolist()
np.broadcast_arrays(v, m)
"""
WRITES = """
np.median(m, 0, v); np.ptp(m, 0, v)
np.copyto(m, v); np.copyto(m, 2.0, where=[True, False] * 2); np.copyto(m, [1, 2, 3, 4])
np.fill_diagonal(m, 7); np.fill_diagonal(m.T, [1, 2, 3]); np.fill_diagonal(m, [1, 2])
np.put(m, [0, 5], v[:2]); np.putmask(m, m > 0, 9); np.place(m[::2], m[::2] > 0, [1, 2])
np.put_along_axis(arr=m, indices=np.array([[1]]), values=4, axis=1); np.median(m, 0, out=v)
np.clip(m, 0, 1, out=m); np.round(m, 1, m); np.cumsum(v, out=v); np.dot(m[:, :3].T, m, out=c[1])
"""


def cases(*texts):
    return [case.strip() for text in texts for case in text.strip().replace("\n", ";").split(";")]


def host_arrays(dtype="float64"):
    shapes = {"v": (4,), "m": (3, 4), "c": (2, 3, 4)}
    arrays = {name: random_array(shape, dtype, len(shape)) for name, shape in shapes.items()}
    # Small integers, whose sums and products are the same in any order.
    return {name: x % 7 if x.dtype.kind in "iu" else x for name, x in arrays.items()}


def uploaded(arrays):
    return {name: gk.asarray(x) for name, x in arrays.items()}


def evaluate(case, arrays):
    return eval(
        case, {"np": np, "deque": deque, "sliding_window_view": sliding_window_view, **arrays}
    )


def parts(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def assert_like_numpys(result, expected):
    """Arrays are on the device. A scalar may be either."""
    assert len(parts(result)) == len(parts(expected))
    for ours, theirs in zip(parts(result), parts(expected), strict=True):
        ours = ours if isinstance(theirs, np.ndarray) else gk.asarray(ours)
        assert_close(ours, theirs, ulps=16, scale=8)


@pytest.mark.parametrize("case", cases(VIEWS))
def test_a_view_is_numpys_view(case):
    host = host_arrays()
    arrays = uploaded(host)
    result, expected = evaluate(case, arrays), evaluate(case, host)
    assert_like_numpys(result, expected)
    for ours, theirs in zip(parts(result), parts(expected), strict=True):
        if theirs.flags.writeable:
            ours.fill(0)
            theirs.fill(0)
        else:
            with pytest.raises(ValueError, match="read-only"):
                ours.fill(0)
    for name, array in arrays.items():
        assert_same(array, host[name])
        array.fill(0)
        host[name].fill(0)
    assert_like_numpys(result, expected)


@pytest.mark.parametrize("dtype", DTYPES if EXHAUSTIVE else ["float64"])
@pytest.mark.parametrize("case", cases(COPIES, ARITHMETIC))
def test_a_result_is_numpys_and_stays_on_the_device(case, dtype):
    host = host_arrays(dtype)
    arrays = uploaded(host)
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = evaluate(case, host)
        except TypeError:
            with pytest.raises(TypeError):
                evaluate(case, arrays)
            return
        try:
            result = evaluate(case, arrays)
        except TypeError:
            if np.dtype(dtype).kind != "c":  # which has no order
                raise
            return
    assert_like_numpys(result, expected)
    assert not any(np.shares_memory(x, y) for x in parts(result) for y in arrays.values())


@pytest.mark.parametrize("case", cases(QUESTIONS))
def test_a_question_waits_for_nothing(case):
    host = host_arrays()
    arrays = uploaded(host)
    with gk.Graph():  # It refuses whatever waits.
        answer = evaluate(case, arrays)
    np.testing.assert_equal(answer, evaluate(case, host))


@pytest.mark.parametrize("case", cases(ON_THE_HOST))
def test_what_the_device_lacks_is_computed_on_the_host(case):
    host = host_arrays()
    result, expected = evaluate(case, uploaded(host)), evaluate(case, host)
    assert type(result) is type(expected)
    np.testing.assert_equal(result, expected)


@pytest.mark.parametrize("case", cases(WRITES))
def test_a_write_arrives(case):
    host = host_arrays()
    arrays = uploaded(host)
    result, expected = evaluate(case, arrays), evaluate(case, host)
    assert result is None if expected is None else isinstance(result, gk.DeviceArray)
    for name, array in arrays.items():
        assert_close(array, host[name], scale=8)


def test_every_function_in_the_table_has_a_case():
    text = VIEWS + COPIES + ARITHMETIC + QUESTIONS + WRITES + "unstack("
    assert [f.__name__ for f in entries() if f"{f.__name__}(" not in text] == []


@pytest.mark.parametrize(
    "case",
    [
        "np.trim_zeros(v).fill(0)",
        "np.apply_along_axis(lambda row: row.fill(0), 0, m)",
        "sliding_window_view(v, 2, writeable=True).fill(0)",
        "np.broadcast_arrays(v, m)[0].fill(0)",
        "np.put(np.broadcast_to(v, 4), 0, 1)",
        "np.copyto(v[0], 1)",
    ],
)
def test_a_write_that_cannot_arrive_is_refused(case):
    with pytest.raises(ValueError, match="read-only"):
        evaluate(case, uploaded(host_arrays()))


@pytest.mark.parametrize(
    "case",
    cases("""
    np.dot(m, v[:1]); np.dot(v[:1], m); np.concatenate([v, m]); np.squeeze(m, 0); np.split(v, 3)
    np.reshape(m, 5); np.ravel(m, 'Z'); np.repeat(v, -1); np.tile(v, -1); np.pad(v, -1); np.diag(c)
    np.diff(v[0]); np.gradient(v[:1]); np.take(v, 4); np.delete(v, 4); np.max(v[:0])
    np.moveaxis(m, 2, 0); np.copyto(v, 1j); np.copyto(v, m); np.copyto(v, [1j] * 4)
    np.broadcast_to(v, 3); v.transpose(0, 1); np.insert(v, 9, 0); np.einsum('i,i', v, m)
    np.fft.fft(v[:0]); np.put(v, 4, 0); np.compress([1] * 5, v)
    """),
)
def test_an_error_is_of_numpys_kind(case):
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        evaluate(case, host_arrays())
    with pytest.raises(expected.type):
        evaluate(case, uploaded(host_arrays()))


def test_special_values():
    host = np.array([np.nan, np.inf, -np.inf, 0.0])
    for case in cases("""
    np.nan_to_num(v); np.nan_to_num(v, nan=np.inf, posinf=1); np.nansum(v[::3]); np.isclose(v, v)
    np.isclose(v, v, equal_nan=True); np.isposinf(v); np.sinc(v); np.round(v)
    """):
        with np.errstate(all="ignore"):
            assert_like_numpys(evaluate(case, {"v": gk.asarray(host)}), evaluate(case, {"v": host}))


@pytest.mark.skipif(not hasattr(np, "unstack"), reason="needs NumPy 2.1")
def test_unstack_gives_views_or_values():
    x = gk.zeros((2, 2))
    elements = np.unstack(x[0])
    np.unstack(x, axis=1)[1].fill(3)
    assert (x.tolist(), elements[1].item()) == ([[0, 3], [0, 3]], 0)


def test_a_host_output_is_written():
    out = np.zeros(2)
    assert np.cumsum(gk.ones(2), out=out) is out
    np.copyto(out[:1], gk.full(1, 5.0))
    assert out.tolist() == [5, 2]


def test_functions_and_methods_are_queued_like_any_work():
    x = gk.arange(4.0)
    with gk.Graph() as graph:
        x[...] = np.roll(np.where(x > 0, x, 5), 1).cumsum()
    graph.launch()
    assert x.cumsum(stream=gk.Stream()).tolist() == [3, 11, 20, 31]


def test_a_method_never_downloads():
    with pytest.raises(TypeError, match="has no object; numpy.cumsum computes it"):
        gk.ones(2).cumsum(dtype=object)
    with pytest.raises(TypeError, match="stream must be"):
        gk.ones(2).ravel(stream=0)


def test_another_types_function_gets_its_turn():
    class Other:
        def __array_function__(self, function, types, args, kwargs):
            return function.__name__

    assert np.concatenate([gk.ones(1), Other()]) == "concatenate"
    assert np.allclose(gk.ones(1), Other()) == "allclose"


@pytest.mark.parametrize(
    "call",
    cases("""
    hist(v); boxplot(m); bar(v, v); errorbar(v, v, v * v); scatter(v, v, c=v); axvline(v[0])
    pcolormesh(m); plot_surface(m, m[::-1], m * m); plot_wireframe(m, m[::-1], m * m)
    """),
)
def test_matplotlib_draws_what_it_does_for_numpy(call):
    def pixels(arrays):
        figure, file = Figure((2, 2), 30), io.BytesIO()
        axes = figure.add_subplot(projection="3d" if call.startswith("plot_") else None)
        axes.set_axis_off()
        evaluate(f"axes.{call}", {"axes": axes, **arrays})
        figure.savefig(file, format="raw")
        return file.getvalue()

    assert pixels(uploaded(host_arrays())) == pixels(host_arrays())


def test_saving():
    file = io.BytesIO()
    np.savez(file, x=gk.arange(3))
    assert np.load(io.BytesIO(file.getvalue()))["x"].tolist() == [0, 1, 2]
