"""An element is a value, as NumPy's scalars are."""

import heapq
import random

import numpy as np
import pytest
from support import assert_same

import gpukern as gk

pytestmark = pytest.mark.usefixtures("device")

STORE = "__global__ void store(double *x, const double *from) { *x = *from; }"


def swap(x):
    x[0], x[1] = x[1], x[0]


def swap_in_a_matrix(x):
    m = x.reshape(2, 3)
    m[0, 1], m[1][2] = m[1][2], m[0, 1]


def keep_a_history(x):
    history = []
    for _ in range(3):
        history.append(x[0])
        x += 1
    x[3], x[4], x[5] = history


def accumulate(x):
    total = alias = x[0]
    for element in x:
        element *= 2
        total += element
    x[4], x[5] = total, alias


def accumulate_a_result(x):
    total = alias = x[0] * x[1]
    total **= 2
    line = other = x.sum(axis=0)
    line -= 1
    x[0], x[1], x[2], x[3] = total, alias, line, other


def unpack(x):
    a, b = x[:2]
    x.fill(0)
    x[2] = a - b


def write_ahead_of_a_loop(x):
    for i, element in enumerate(x[:-1]):
        x[i + 1] += element


def reverse(x):
    for i, element in enumerate(list(reversed(x))):
        x[i] = element


def shuffle(x):
    random.Random(1).shuffle(x)


def sort_with_a_heap(x):
    heap = list(x)
    heapq.heapify(heap)
    for i in range(len(x)):
        x[i] = heapq.heappop(heap)


def write_through_views(x):
    one = x[0, ...]
    one += 10
    x[1] *= 3
    for row in x.reshape(3, 2):
        row += 1


def write_through_a_view_of_a_result(x):
    result = (x[0] + x[1]).reshape(1)
    view = result[0, ...]
    view += 1
    x[0] = result[0]


@pytest.mark.parametrize(
    "program",
    [
        swap,
        swap_in_a_matrix,
        keep_a_history,
        accumulate,
        accumulate_a_result,
        unpack,
        write_ahead_of_a_loop,
        reverse,
        shuffle,
        sort_with_a_heap,
        write_through_views,
        write_through_a_view_of_a_result,
    ],
)
def test_a_program_means_what_it_does_in_numpy(program):
    host = np.array([3.0, 1, 4, 1.5, 9, 2])
    x = gk.asarray(host)
    program(host)
    program(x)
    assert_same(x, host)


def test_parts_and_fields_of_an_element_are_values():
    z, records = gk.asarray([1 + 2j]), gk.ones(2, [("a", "f8"), ("b", "i4", 2)])
    kept = [z[0].imag, z.real[0], records[0]["a"], records["a"][1], records[1]["b"][1]]
    z.fill(0)
    records.fill(np.zeros((), records.dtype))
    assert [element.item() for element in kept] == [2, 1, 1, 1, 1]


def test_a_long_iteration_keeps_every_value():
    x = gk.arange(1500.0)[::-1]
    elements = list(x)
    x.fill(0)
    assert [element.item() for element in elements] == list(range(1499, -1, -1))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: gk.sum(x, out=x[0]),
        lambda x: gk.add(x[1], 1, out=x[0]),
        lambda x: np.sin(x[1], out=next(iter(x))),
        lambda x: gk.cumsum(x[:1], out=x[0].reshape(1)),
        lambda x: gk.std(x, out=x[0]),
        lambda x: gk.take(x, 1, out=x[0]),
        lambda x: gk.Elementwise("T& y", "y = 5")(x[0]),
        lambda x: gk.Elementwise("T* y", "y[i] = 5")(x[0], size=1),
        lambda x: gk.Module(STORE)["store"](x[0], x),
        lambda x: x[0].fill(5),
        lambda x: x[0].set(5.0),
        lambda x: x[0].__setitem__(..., 5),
        lambda x: x[0].view(np.int64).fill(5),
        lambda x: setattr(x[0], "real", 5),
    ],
)
def test_an_element_is_refused_as_an_output(write):
    x = gk.arange(2.0)
    with pytest.raises(ValueError, match=r"x\[i, \.\.\.\] is the view"):
        write(x)
    assert_same(x, np.arange(2.0))


def test_a_kernel_reads_an_element_and_writes_its_view():
    x = gk.arange(3.0)
    gk.Module(STORE)["store"](x[0, ...], x[2])
    assert_same(x, np.array([2.0, 1, 2]))
    assert x[1, ...].ptr == x.ptr + 8
    with pytest.raises(AttributeError, match="no ptr"):
        _ = x[1].ptr


def test_nothing_waits_for_an_element():
    x = gk.arange(3.0)
    with gk.Graph() as graph:  # It refuses whatever waits.
        a, b, c = x
        x[0], x[1], x[2] = b, c, a
    graph.launch()
    graph.launch()
    assert_same(x, np.array([2.0, 0, 1]))


def test_an_element_serves_as_a_number():
    order, x = gk.asarray([2, 0]), gk.asarray([0.25, 1.5, 2.5])
    assert ("abc"[order[0]], x[order[0]].item(), gk.zeros(order[0]).shape) == ("c", 2.5, (2,))
    assert (round(x[2]), round(x[0], 1)) == (2, 0.2)
    assert np.array([x[1], 1j * x[0]]).tolist() == [1.5, 0.25j]
    with pytest.raises(IndexError, match="indices are integers"):
        x[x[0]]
    with pytest.raises(TypeError, match="not one integer"):
        range(x[0])
