"""Masks and index arrays. NumPy, on the host, gives each expected value and error."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from hypothesis.extra import numpy as hnp
from support import EXHAUSTIVE, assert_same, random_array, sanitized

import gpukern as gk
from gpukern._array import own_kernel

pytestmark = pytest.mark.usefixtures("device")

many = settings(
    max_examples=5000 if EXHAUSTIVE else 150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
KINDS = ["array", "array", "slice", "mask", "int", "none", "dots", "truth"]
RECORD = np.dtype([("a", "i2"), ("b", "f4")])  # of 6 bytes


@st.composite
def subscripts(draw):
    """A shape and an index for it, which is usually valid, and which of its arrays to upload."""
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=4))
    common = draw(
        hnp.array_shapes(max_dims=2, min_side=draw(st.sampled_from([1, 1, 0])), max_side=3)
    )
    items, axis, has_ellipsis = [], 0, False
    while axis < len(shape) or draw(st.integers(0, 4)) == 4:
        kind = draw(st.sampled_from(KINDS))
        extent = shape[axis] if axis < len(shape) else 1
        slack = draw(st.integers(0, 15)) == 15
        numbers = st.integers(-extent - slack, extent - 1 + slack)
        used = 1
        if kind == "array":
            own = [draw(st.sampled_from([n, n, 1])) for n in common[draw(st.integers(0, 1)) :]]
            items.append(draw(hnp.arrays(np.int64, own, elements=numbers, fill=st.nothing())))
        elif kind == "mask":
            used = draw(st.integers(1, 2))
            extents = [n + slack for n in shape[axis : axis + used]]
            items.append(draw(hnp.arrays(bool, extents, fill=st.nothing())))
        elif kind == "dots" and not has_ellipsis:
            used, has_ellipsis = draw(st.integers(0, max(len(shape) - axis, 0))), True
            items.append(...)
        elif kind in ("slice", "int"):
            items.append(draw(st.slices(extent) if kind == "slice" else numbers))
        else:
            used = 0
            items.append(draw(st.sampled_from([True, True, False])) if kind == "truth" else None)
        axis += used
    return shape, tuple(items), draw(st.lists(st.booleans(), min_size=1, max_size=3))


def uploaded(index, choices=(True,)):
    return tuple(
        gk.asarray(x) if isinstance(x, np.ndarray) and choices[k % len(choices)] else x
        for k, x in enumerate(index)
    )


def strided(shape, dtype, is_reversed):
    """The same view of a base on the host and of one on the device, after those bases."""
    base = np.frombuffer(bytearray(random_array(2 * np.prod(shape, dtype=int) * 16, "u1")), "u1")
    base = (base[: base.size // 16 * np.dtype(dtype).itemsize] % 64).view(dtype)
    bases = base, gk.asarray(base)
    parts = [x[::-2] if is_reversed else x[: x.size // 2] for x in bases]
    return *bases, *(x.reshape(shape[::-1]).T if is_reversed else x.reshape(shape) for x in parts)


dtypes = st.sampled_from(["uint8", "float32", "complex128", RECORD])


@many
@given(subscripts(), dtypes, st.booleans())
def test_reading_is_numpys(case, dtype, is_reversed):
    shape, index, choices = case
    _, _, host, array = strided(shape, dtype, is_reversed)
    try:
        expected = host[index]
    except IndexError:
        with pytest.raises(IndexError):
            array[uploaded(index, choices)]
    else:
        assert_same(array[uploaded(index, choices)], expected)


@many
@given(subscripts(), dtypes, st.booleans(), st.data())
def test_assigning_is_numpys(case, dtype, is_reversed, data):
    shape, index, choices = case
    host_base, base, host, array = strided(shape, dtype, is_reversed)
    try:
        selected = host[index].shape
    except IndexError:
        with pytest.raises(IndexError):
            array[uploaded(index, choices)] = np.ones((), dtype)
    else:
        kept = selected[data.draw(st.integers(0, len(selected))) :]
        own = [data.draw(st.sampled_from([n, n, 1])) for n in kept]
        values = (np.arange(np.prod(own, dtype=int)) + 100).astype(dtype).reshape(own)
        # NumPy's order among duplicates follows the memory of its operands, unless they are flat.
        numbers = np.arange(host.size).reshape(shape)[index]
        host.flat[np.ravel(numbers)] = np.broadcast_to(values, selected).ravel()
        array[uploaded(index, choices)] = gk.asarray(values) if data.draw(st.booleans()) else values
    assert_same(base, host_base)


@pytest.mark.parametrize(
    "statement",
    [
        "a[a > 4] += 1",
        "a[a > 4] = -1",
        "a[a > 4] = a[::-1][a > 4]",
        "a[i] += a[:4]",
        "a[i] = a[:4]",
        "a[i] = a[3::-1]",
        "a[a] = a",
        "a[a[::-1]] = a",
        "a[a] = 0",
        "a[[1, 1, -11]] = [7, 8, 9]",
        "a[i] = 2.9",
        "a[i] = [[[1, 2, 3, 4]]]",
        "a[[]] = 5",
        "a[range(3)] = a[[a[0], 2, 1]]",
        "a[(1, 2),] = a[np.True_][0, 0]",
        "a[:2] = a[i.astype(np.uint8)[:2]]",
        "m[m[:, 0] > 2] = m[0]",
        "m[:, m[0] > 2] = 50",
        "m[np.ix_([2, 0], [1, 3])] *= 2",
        "m[m.nonzero()] = 1",
        "m[np.where(m > 5)] = 0",
        "m[0][[True, False, True, False]] = m[1, 1]",
    ],
)
def test_a_statement_does_what_it_does_in_numpy(statement):
    def run(make):
        a = make(np.random.default_rng(0).permutation(12))
        exec(
            statement, {"np": np, "a": a, "m": a.reshape(3, 4), "i": make(np.array([2, 1, 1, -2]))}
        )
        return a

    with sanitized():
        assert_same(run(gk.asarray), run(np.asarray))


@pytest.mark.parametrize("length", [7, 5000, 10**6])
def test_the_last_of_many_duplicates_wins(length):
    index = np.random.default_rng(0).integers(-7, 7, 3000) * (length // 7)
    index[::3] = np.random.default_rng(1).integers(length, size=1000)
    expected, array = np.zeros(length, np.int64), gk.zeros(length, np.int64)
    expected[index] = np.arange(3000)
    array[gk.asarray(index)] = gk.arange(3000)
    assert_same(array, expected)


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        (
            "a[gk.asarray([0, 4])] = 1",
            IndexError,
            "index 4 is out of bounds for axis 0 with size 4",
        ),
        ("a[[0], gk.asarray([-4])] = 1", IndexError, "index -4 is out of bounds for axis 1"),
        ("a[np.array([2**64 - 1])] = 1", IndexError, "out of bounds"),
        ("a[[2**70]] = 1", IndexError, "not an array of object"),
        ("a[:0][[0]]", IndexError, "size 0"),
        ("a[[0, 1], [0, 1, 2]] = 1", IndexError, r"with shapes \(2,\) \(3,\)"),
        ("a[:, gk.ones(4, bool)] = 1", IndexError, "axis 1; size of axis is 3"),
        ("a[[0], [0], [0]] = 1", IndexError, "too many indices"),
        ("a[..., [0], ...] = 1", IndexError, "one ellipsis"),
        ("a[gk.zeros(1)] = 1", IndexError, "not an array of float64"),
        ("a[1.0] = 1", IndexError, "not float"),
        ("a[[0, 1]] = [1, 2]", ValueError, "could not be broadcast"),
        ("a[a == 0] = gk.ones(2)", ValueError, "could not be broadcast"),
        ("a[[0]] = None", TypeError, "None"),
        ("a[[0]] = 300", OverflowError, "300"),
        ("np.broadcast_to(a, (4, 3))[[0]] = 1", ValueError, "read-only"),
    ],
)
def test_an_error_writes_nothing(statement, error, message):
    a = gk.zeros((4, 3), np.int8)
    with pytest.raises(error, match=message):
        exec(statement, {"np": np, "gk": gk, "a": a})
    assert not a.get().any()


def test_records_are_assigned_as_tuples():
    x = gk.zeros(3, RECORD)
    x[gk.asarray([True, False, True])] = (1, 2.5)
    x[[1, 0]] = [(3, 4), (5, 6)]
    assert x.tolist() == [(5, 6), (3, 4), (1, 2.5)]


def test_any_byte_is_a_true_bool():
    mask = gk.asarray(np.array([0, 2, 255], np.uint8)).view(bool)
    assert gk.arange(3)[mask].tolist() == [1, 2]
    assert mask[[2, 1, 0]].view(np.uint8).tolist() == [1, 1, 0]


def test_a_graph_takes_what_need_not_wait():
    x = gk.arange(4.0)
    with gk.Graph() as graph:
        x[x > 2] = -1
        x[[0, 0, 1]] = x[[1, 2, 3]]
        with pytest.raises(RuntimeError, match="cannot be captured"):
            x[x > 0]
        with pytest.raises(RuntimeError, match="cannot be captured"):
            x[gk.zeros(1, int)]
    graph.launch()
    assert x.tolist() == [2, -1, 2, -1]


@pytest.mark.parametrize("shape", [(0,), (1,), (31,), (2048,), (2049,), (3, 0), (7, 50, 60)])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_nonzero(shape, share):
    host = np.where(np.random.default_rng(0).random(shape) < share, np.nan, -0.0).T
    array = gk.asarray(host.T).T
    with sanitized():
        assert_same(gk.flatnonzero(array), np.flatnonzero(host))
    for ours, theirs in zip(gk.nonzero(array), np.nonzero(host), strict=True):
        assert_same(ours, theirs)


def test_no_thread_copies_the_description_of_a_move(device):
    kernel = own_kernel(device, "array/indexing.cu", "gk::move_selected", "gk.index")
    assert kernel.attributes["local_bytes"] == 0


def test_a_large_selection(gpu):
    host = random_array(2**24 + 5, "float32")
    index = np.random.default_rng(0).integers(-(2**20), 2**20, 2**23)
    array, on_device = gk.asarray(host), gk.asarray(index)
    assert_same(array[array > 0], host[host > 0])
    assert_same(array[on_device], host[index])
    array[on_device] = array[: index.size]
    host[index] = host[: index.size].copy()
    assert_same(array, host)


MASKED_STORES = {
    "index": lambda x, mask: x.__setitem__(mask, 1),
    "copyto": lambda x, mask: np.copyto(x, 1, where=mask),
    "putmask": lambda x, mask: np.putmask(x, mask, 1),
    "ufunc": lambda x, mask: np.negative(-gk.ones(x.shape), out=x, where=mask),
}


@pytest.mark.slow
@pytest.mark.parametrize("store", MASKED_STORES.values(), ids=MASKED_STORES)
def test_a_masked_store_reads_nothing_of_its_target(store):
    x, mask = gk.empty((7, 9)), gk.arange(63).reshape(7, 9) % 3 == 0
    with sanitized():
        store(x, mask)
        store(x.T, ~mask.T)
        assert_same(x, np.ones((7, 9)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "store",
    [MASKED_STORES["index"], lambda x, mask: np.add.at(x, gk.flatnonzero(mask).repeat(2), 0.5)],
    ids=["index", "add.at"],
)
def test_threads_that_store_to_other_elements_lose_nothing(device, store):
    x = gk.zeros(300_000)
    masks = [gk.arange(x.size) % 2 == k for k in (0, 1)]
    together = threading.Barrier(2, timeout=60)

    def work(mask):
        with device, gk.Stream() as stream:
            together.wait()
            store(x, mask)
            stream.synchronize()

    for _ in range(10):
        x.fill(0)
        gk.synchronize()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, masks))
        assert gk.all(x == 1)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_float_that_no_integer_holds_is_no_index(dtype):
    indices = gk.asarray([-2.5, np.inf, -np.inf, np.nan, 1e30]).astype(dtype)
    assert indices.tolist() == [-2] + 4 * [np.iinfo(dtype).min]
