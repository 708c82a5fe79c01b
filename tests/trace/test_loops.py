"""What a Python loop leaves in a graph becomes the array expression that it stands for."""

import cProfile
import math
import pstats
import random

import numpy as np
import pytest

from gpukern._trace import Variable, _graph, _tracer, trace
from gpukern._trace._graph import Fold, Op, Region, evaluate, in_order, separate
from gpukern._trace._loops import _rerolling, reroll


def ring(y, k):
    n, d = len(y), np.zeros_like(y)
    for i in range(n):
        d[i] = k[i] * (y[i - 1] - 2 * y[i] + y[(i + 1) % n]) - np.sin(y[i])
    return d


def fixed_ends(y, k):
    n, d = len(y), np.zeros_like(y)
    d[0] = y[1] - y[0]
    for i in range(1, n - 1):
        d[i] = (y[i - 1] - 2 * y[i] + y[i + 1]) / k[0] ** 2
    d[-1] = -y[-1]
    return d


def comprehension(y, k):
    n = len(y)
    return [(y[(i + 1) % n] - y[i - 2]) * y[i - 1] - y[i] + k[0] for i in range(n)]


def interleaved(y, k):
    d = []
    for i in range(0, len(y), 2):
        d += [y[i + 1], k[i] * (y[i - 2] - y[i])]
    return d


def backwards(y, k):
    d = np.zeros_like(y)
    for i in reversed(range(len(y))):
        d[i] = k[i] * y[i - 1]
    return d


def bonds(y, k):
    d = np.zeros_like(y)
    for i in range(len(y) - 1):
        force = k[i] * (y[i + 1] - y[i]) ** 3
        d[i] += force
        d[i + 1] -= force
    return d


def torus(y, k):
    side = round(len(y) ** 0.5)
    u = y.reshape(side, side)
    d = np.zeros_like(u)
    for i in range(side):
        for j in range(side):
            around = u[i - 1, j] + u[(i + 1) % side, j] + u[i, j - 1] + u[i, (j + 1) % side]
            d[i, j] = k[0] * (around - 4 * u[i, j])
    return d.ravel()


def plate(y, k):
    side = round(len(y) ** 0.5)
    u = y.reshape(side, side)
    d = np.zeros_like(u)
    for i in range(1, side - 1):
        for j in range(1, side - 1):
            d[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
    return d.ravel()


def rows(y, k):
    u = y.reshape(-1, 2)
    d = np.zeros_like(u)
    for i in range(len(u)):
        d[i] = k[i] * (u[i - 1] - u[i]) * np.sum(u[i] ** 2)
    return d.ravel()


def mean_field(y, k):
    total = 0
    for i in range(len(y)):
        total += k[i] * y[i] ** 2
    return total - y


def largest(y, k):
    return y / max(y[i] * k[i] for i in range(len(y)))


def all_pairs(y, k):
    n = round(len(y) ** 0.5)
    return [k[i] + sum(np.sin(y[j] - y[i]) for j in range(n)) for i in range(n)]


def other_sites(y, k):
    n = round(len(y) ** 0.5)
    return [sum(1 / (1 + (y[j] - y[i]) ** 2) for j in range(n) if j != i) for i in range(n)]


def network(y, k):
    n = len(y)
    neighbours = [[(i * i + 7 * j * j + 1) % n for j in range(1 + i % 6)] for i in range(n)]
    return [sum(np.tanh(y[j] - y[i]) for j in neighbours[i]) - y[i] for i in range(n)]


def upwind(y, k):
    d = np.zeros(len(y))
    for i in range(len(y)):
        d[i] = math.exp(-k[i]) * max(y[i] - 1, 0) - math.sqrt(abs(y[i - 1]))
    return d


def second_loop(y, k):
    n, flux, d = len(y), np.zeros_like(y), np.zeros_like(y)
    for i in range(n):
        flux[i] = k[i] * y[i] * (1 - y[i - 1])
    for i in range(n):
        d[i] = flux[i - 1] - flux[i]
    return d


REGULAR = [
    *(ring, fixed_ends, comprehension, interleaved, backwards, bonds, torus, plate, rows),
    *(mean_field, largest, all_pairs, upwind, second_loop),
]
LOOPS = [*REGULAR, other_sites, network]


def numbers(size, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, size)


def graph_of(function, size, k=None):
    return trace(function, [Variable((size,), float), numbers(size) if k is None else k]).roots


def assert_same(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("function", LOOPS)
def test_a_loop_becomes_a_few_nodes_with_numpys_values(function):
    roots, y = graph_of(function, 100), numbers(100, 1)
    assert len(in_order(roots)) < 50
    assert_same(evaluate(roots, {0: y})[0], np.asarray(function(y, numbers(100))))


@pytest.mark.parametrize("function", REGULAR)
def test_a_regular_loop_needs_no_table_of_indices(function):
    ops = {node.op for node in in_order(graph_of(function, 100))}
    assert not ops & {Op.GATHER, Op.SPARSE}


@pytest.mark.parametrize("function", LOOPS)
def test_other_numbers_give_the_same_structure(function):
    special = numbers(100, 2)
    special[1:6] = 0, 1, -1, 2, 2
    first, second = (separate(graph_of(function, 100, k))[0] for k in (None, special))
    assert first == second


def test_a_number_that_every_site_has_stays_a_number():
    constants = separate(graph_of(ring, 100))[1]
    assert sorted(x.shape for x in constants) == [(), (100,)]


def test_zeros_of_both_signs_are_not_taken_for_one_number():
    k = np.zeros(100)
    k[77] = -0.0
    roots = graph_of(lambda y, k: [y[i] / k[i] for i in range(100)], 100, k)
    assert np.flatnonzero(evaluate(roots, {0: numbers(100)})[0] < 0).tolist() == [77]


@pytest.mark.parametrize("choose", [max, min])
@pytest.mark.parametrize("place", [0, 1, 99])
def test_pythons_max_keeps_only_a_nan_that_comes_first(choose, place):
    def function(y, k):
        return choose(y[i] * k[i] for i in range(100))

    y = numbers(100, 1)
    y[place] = np.nan
    roots = graph_of(function, 100)
    assert len(in_order(roots)) < 30
    np.testing.assert_array_equal(evaluate(roots, {0: y})[0], function(y, numbers(100)))


def test_a_recurrence_keeps_its_values():
    def function(y, k):
        d = np.zeros_like(y)
        for i in range(len(y)):
            d[i] = np.tanh(d[i - 1]) * k[i] + y[i]
        return d

    y = numbers(64, 1)
    assert_same(evaluate(graph_of(function, 64), {0: y})[0], function(y, numbers(64)))


def test_a_small_system_stays_scalar():
    assert [x.shape for x in graph_of(comprehension, 5)[0].inputs] == [()] * 5


@pytest.mark.parametrize("function", [bonds, torus, mean_field, network])
def test_the_work_is_in_proportion_to_the_graph(function, monkeypatch):
    monkeypatch.setattr(_tracer, "reroll", list)

    def calls_for_each_node(size):
        roots, profile = graph_of(function, size), cProfile.Profile()
        profile.runcall(reroll, roots)
        return pstats.Stats(profile).total_calls / len(in_order(roots))

    assert calls_for_each_node(196) <= 1.1 * calls_for_each_node(49)


class RandomLoops:
    """Arrays that loops fill from earlier ones, with every primitive in their bodies."""

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.dtype = np.dtype(self.draw.choice([float, float, complex, np.int64]))
        self.arrays = [_graph.argument(0, (self.draw.randint(12, 30),), self.dtype)]

    def numbers(self, size):
        parts = np.random.default_rng(self.draw.getrandbits(32)).uniform(-2, 2, (2, size))
        return (parts[0] + 1j * parts[1] if self.dtype.kind == "c" else parts[0]).astype(self.dtype)

    def places(self, count):
        a, b, width = self.draw.randint(-2, 3), self.draw.randint(-3, 3), self.draw.randint(2, 6)
        table = [self.draw.randrange(count) for _ in range(61)]
        return self.draw.choice(
            [
                lambda i: (i + b) % count,
                lambda i: (a * i + b) % count,
                lambda i: min(max(i + b, 0), count - 1),
                lambda i: (i // width * width + (i + b) % width) % count,
                lambda i: (i // width * a + i % width * b) % count,
                lambda i: table[i % 61],
            ]
        )

    def leaf(self, shape):
        size = shape[0] if shape else 1
        if self.draw.random() < 0.3:
            table, place = self.numbers(5 * size).reshape(5, *shape), self.places(5)
            return lambda i: _graph.constant(table[place(i)])
        x = self.draw.choice(self.arrays)
        place = self.places(x.size - size + 1)
        return lambda i: _graph.view(x, Region.whole(shape, place(i)))

    def apply(self, name, *inputs):
        if name in ("greater", "less"):
            test = _graph.elementwise(name, inputs[::-1], bool)
            return _graph.where(test, inputs[1], inputs[0])
        return _graph.elementwise(name, inputs, self.dtype)

    def chain(self, shape, depth):
        names = [["add"], ["add", "subtract"], ["subtract"]]
        if self.dtype.kind != "c":
            names += [["maximum"], ["minimum"], ["greater"], ["less"]]
        names, start = self.draw.choice(names), self.body(self.draw.choice([(), shape]), 0)
        terms = [self.body(shape, depth - 2) for _ in range(self.draw.randint(1, 2))]
        fewest, place = self.draw.choice([1, 3, 8, 17]), self.places(self.draw.choice([1, 1, 6]))
        step, order = self.draw.choice([0, 1, 9]), self.draw.choice([1, 1, -1])

        def total(i):
            result = start(i)
            for j in range(fewest + place(i)):
                pair = result, terms[j % len(terms)](i * step + j)
                result = self.apply(names[(i + j) % len(names)], *pair[::order])
            return result

        return total

    def on_vectors(self, shape, depth):
        x, place = self.body((4,), depth - 1), self.places(4)
        if not shape:
            fold = self.draw.choice([Fold.SUM, Fold.PRODUCT])
            if self.draw.random() < 0.5:
                return lambda i: _graph.reduce(fold, x(i), [0])
            return lambda i: _graph.view(x(i), Region(place(i), (), ()))
        scalar, indices = self.body((), depth - 1), np.array([3, -1, 0, 5], np.int32)
        matrix = np.int32([0, 2, 2, 3, 5]), np.int32([0, 3, 1, 2, 2]), self.numbers(5)
        choices = [
            lambda i: _graph.roll(x(i), place(i), 0),
            lambda i: _graph.cumulative_sum(x(i), 0),
            lambda i: _graph.gather(x(i), _graph.constant(indices + place(i))),
            lambda i: _graph.sparse_product(*map(_graph.constant, matrix), x(i)),
            lambda i: _graph.stack([scalar(i + j) for j in range(4)]),
            lambda i: _graph.scatter(x(i), np.array(place(i)), scalar(i)),
            lambda i: _graph.broadcast(scalar(i), shape),
        ]
        if self.dtype.kind == "c":
            choices.append(lambda i: _graph.fft(x(i), 0, inverse=False))
        return self.draw.choice(choices)

    def body(self, shape, depth):
        """A function from the number of a turn to a node."""
        kind = self.draw.choice(["map", "map", "chain", "vector", "edge", "shared"])
        if depth <= 0:
            return self.leaf(shape)
        if kind == "chain":
            return self.chain(shape, depth)
        if kind == "vector":
            return self.on_vectors(shape, depth)
        first = self.body(shape, depth - 1)
        name, place = self.draw.choice(["add", "subtract", "multiply"]), self.places(9)
        if kind == "shared":
            nodes = [first(i) for i in range(9)]
            return lambda i: self.apply(name, nodes[i % 9], nodes[place(i)])
        if kind == "edge":
            other = self.body(shape, depth - 1)
            return lambda i: first(i) if place(i) else other(i)
        second = self.body(self.draw.choice([(), shape]), depth - 1)
        return lambda i: self.apply(name, first(i), second(i))

    def add_array(self):
        size = self.draw.randint(12, 30)
        array = _graph.broadcast(_graph.constant(1, self.dtype), (size,))
        for _ in range(self.draw.randint(1, 3)):
            shape = self.draw.choice([(), (), (4,)])
            body = self.body(shape, self.draw.randint(0, 3))
            place = self.places(size - 3 if shape else size)
            regions = [Region.whole(shape, place(i)) for i in range(self.draw.randint(3, size))]
            whole = Region.whole((size,))
            if self.draw.random() < 0.6:
                pieces = [(region, body(i)) for i, region in enumerate(regions)]
                array = _graph.assemble((size,), [(whole, array), *pieces])
                continue
            for i, region in enumerate(regions):
                piece = self.apply("add", _graph.view(array, region), body(i))
                array = _graph.assemble((size,), [(whole, array), (region, piece)])
        self.arrays.append(array)


@pytest.mark.parametrize("seed", range(25))
def test_random_loops_keep_their_values(seed, monkeypatch):
    monkeypatch.setattr(_rerolling, "MIN_NODES", 0)
    monkeypatch.setattr(_rerolling, "MIN_GAIN", 0)
    loops = RandomLoops(seed)
    for _ in range(loops.draw.randint(1, 3)):
        loops.add_array()
    roots, arguments = loops.arrays[-2:], {0: loops.numbers(loops.arrays[0].size)}
    for actual, expected in zip(
        *(evaluate(x, arguments) for x in (reroll(roots), roots)), strict=True
    ):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert np.all(abs(actual - expected) <= 1e-10 * abs(expected).max())
