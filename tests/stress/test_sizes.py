"""More elements than 32 bits can count, and more bytes than there are."""

import numpy as np
import pytest
from stress.jobs import script_output
from support import EXHAUSTIVE

import gpukern as gk

pytestmark = [pytest.mark.unsanitizable, pytest.mark.xdist_group("large")]

N = 2**32 + 1  # 641 * 6700417
MARKS = {0: 2, 2**31 - 1: 3, 2**31: 4, 2**32 - 1: 5, 2**32: 9}
TOTAL = N + sum(value - 1 for value in MARKS.values())


@pytest.fixture
def huge(gpu):
    """Ones, but for the marks."""
    if gpu.memory_info().free < 3.2 * N:
        pytest.skip("needs 14 GB")
    x = gk.ones(N, np.uint8)
    for place, value in MARKS.items():
        x[place] = value
    yield x
    del x
    gpu.trim_memory()


def marks_of(x):
    return [x[place].item() for place in MARKS]


def test_arithmetic(huge):
    y = huge + huge[::-1]
    assert (y[0].item(), y[-1].item(), y[2**31].item(), gk.sum(y)) == (11, 11, 8, 2 * TOTAL)
    y -= huge
    assert (gk.argmax(y), gk.argmax(y[::-1]), gk.sum(y)) == (0, N - 1, TOTAL)
    gk.Elementwise("T& y", "y = (i >> 32) + 2 * (i == n - 2)")(y)
    assert (y[-2:].get().tolist(), gk.sum(y)) == ([2, 1], 3)


def test_reductions(huge):
    assert (gk.sum(huge), gk.argmax(huge), gk.min(huge)) == (TOTAL, N - 1, 1)
    table = huge.reshape(641, -1)
    for axis in (0, 1):
        expected = np.full(table.shape[1 - axis], table.shape[axis], np.uint64)
        for place, value in MARKS.items():
            expected[np.unravel_index(place, table.shape)[1 - axis]] += np.uint64(value - 1)
        np.testing.assert_array_equal(gk.sum(table, axis).get(), expected)
    assert gk.argmax(huge[None], axis=1).item() == N - 1


def test_scans(huge):
    def expected(first, place):
        marks = sum(value - 1 for at, value in MARKS.items() if first <= at <= place)
        return (place - first + 1 + marks) % 256

    y = gk.cumsum(huge, dtype=np.uint8)
    assert marks_of(y) == [expected(0, place) for place in MARKS]
    width = N // 641
    gk.cumsum(huge.reshape(641, -1), 1, dtype=np.uint8, out=y.reshape(641, -1))
    assert marks_of(y) == [expected(place - place % width, place) for place in MARKS]


def test_copies(huge):
    y = huge.copy()
    assert (marks_of(y), gk.sum(y)) == (list(MARKS.values()), TOTAL)
    y.reshape(-1, 641)[...] = huge.reshape(641, -1).T
    moved = [y[place % (N // 641) * 641 + place // (N // 641)].item() for place in MARKS]
    assert (moved, gk.sum(y)) == (list(MARKS.values()), TOTAL)
    with gk.Graph() as graph:
        y.fill(0)
    graph.launch()
    assert not gk.any(y)
    with gk.Graph() as graph:
        y[...] = huge
    graph.launch()
    assert (marks_of(y), gk.sum(y)) == (list(MARKS.values()), TOTAL)
    assert gk.take(huge, gk.asarray(list(MARKS))).get().tolist() == list(MARKS.values())


def test_masks_and_index_arrays(huge):
    assert gk.flatnonzero(huge > 1).tolist() == list(MARKS)
    assert huge[huge > 1].tolist() == list(MARKS.values())
    places = gk.asarray([2**32, -1, 2**31, -N])
    huge[places] = [10, 11, 12, 13]
    np.add.at(huge, places, 1)
    assert marks_of(huge) == [14, 3, 13, 5, 13]
    rows = huge.reshape(641, -1)[gk.arange(641)[::-1]]
    assert (rows[0, -1].item(), rows[-1, 0].item(), gk.sum(rows)) == (13, 14, gk.sum(huge))


def test_counts(huge):
    expected = np.bincount(list(MARKS.values()))
    expected[1] = N - len(MARKS)
    assert gk.bincount(huge).tolist() == expected.tolist()
    assert gk.histogram(huge, 2, (0, 10))[0].tolist() == [N - 2, 2]


def test_products(huge):
    table = huge.reshape(641, -1)
    for matrix in (table, table.T):
        sums = gk.sum(matrix, 1)
        assert ((matrix @ gk.ones(matrix.shape[1], np.uint64)) == sums).all()
        assert (np.einsum("ij,j", matrix, gk.ones(matrix.shape[1], np.uint64)) == sums).all()


def test_draws(huge):
    drawn = gk.random.default_rng(0).integers(1, 256, N, np.uint8)
    assert gk.min(drawn) == 1
    assert abs(gk.mean(drawn) - 128) < 0.01  # nine standard errors
    assert (drawn[:64] != drawn[2**31 : 2**31 + 64]).any()


@pytest.mark.parametrize("pinned", [False, True])
def test_transfers(huge, pinned):
    host = (gk.pinned_empty if pinned else np.empty)(N, np.uint8)
    huge.get(host, wait=not pinned)
    gk.synchronize()
    assert (host[list(MARKS)].tolist(), np.count_nonzero(host)) == (list(MARKS.values()), N)
    huge.fill(0)
    huge.set(host, wait=not pinned)
    assert (marks_of(huge), gk.sum(huge)) == (list(MARKS.values()), TOTAL)


# With the device all but full, each of these needs a new array that does not fit. A GPU may be
# shared with other tests, so it is filled only in an exhaustive run.
OUT_OF_MEMORY = """
    import pickle
    from stress.jobs import JOBS, axpy
    for job in JOBS.values():
        job(0)
    def captured(x):
        with gk.Graph() as graph:
            y = x + x
        graph.launch()
        return y
    calls = [
        lambda x: x + x,
        lambda x: x.copy(),
        lambda x: gk.cumsum(x),
        lambda x: gk.sum(x.reshape(2, -1), axis=0),
        lambda x: gk.concatenate([x, x]),
        lambda x: x[4:].__iadd__(x[:-4]),
        captured,
    ]
    host = np.arange(4096, dtype=np.float32) % 7
    small, device, ballast = gk.asarray(host), gk.current_device(), []
    expected = [call(small.copy()).get() for call in calls]
    device.trim_memory()
    large = gk.empty(device.memory_info().free // 64 * 2, np.float32)
    large[:4096] = small
    try:
        while True:
            ballast.append(gk.empty(large.nbytes // 8, np.uint8))
    except gk.OutOfMemoryError:
        del ballast[-1]
    for call, right in zip(calls, expected):
        try:
            call(large)
        except gk.OutOfMemoryError as error:
            print("are free" in str(error), np.array_equal(call(small.copy()).get(), right) or FAKE)
    del ballast
    intact = np.array_equal(large[:4096].get(), host)
    print(gk.empty(4 * large.size, np.float32).ndim, intact or FAKE)
"""


def test_out_of_memory_and_then_a_smaller_retry(device):
    if not EXHAUSTIVE:
        pytest.skip("takes all the memory there is")
    assert (
        script_output("\n    FAKE = False" + OUT_OF_MEMORY, device)
        == "True True\n" * 7 + "1 True\n"
    )


def test_out_of_memory_and_then_a_smaller_retry_in_a_small_gpu(fake):
    output = script_output(
        "\n    FAKE = True" + OUT_OF_MEMORY, **fake | {"GPUKERN_DEVICE": "cuda:1"}
    )
    assert output == "True True\n" * 7 + "1 True\n"
