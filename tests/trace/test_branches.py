"""Branches on traced values go down both sides."""

import itertools
import math
from trace.surroundings import T, Y, assert_same, count_of, refusal_of, traced, value_of

import numpy as np
import pytest
import scipy.interpolate

from gpukern._trace import Untraceable, Variable, trace

TIMES = (-1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0)
STATES = [np.array(signs) * Y for signs in itertools.product([1, -1], repeat=3)] + [0 * Y]


def ladder(t, y):
    if t < 0:
        return [0, 0, 0]
    elif t < 1 and y[0] > 0:
        return y
    elif not y[1] or 1 < t <= 2:
        return np.sin(y)
    return -y


def assigning(t, y):
    slope = np.sin(y)
    if y[0] > 0:
        slope[0] = t
    else:
        slope[1:] *= 2
    if y[2] > y[1]:
        slope[::2] += slope[1]
    return slope


def counting(t, y):
    positive = [x for x in y if x > 0]
    return [len(positive), sum(positive), (t > 1) and y[0], y[1] or 5, [3, 4][bool(t > 1)]]


def halving(t, y):
    x, steps = abs(y[2]) + t, 0
    while x > 0.3 and steps < 10:
        x, steps = x / 2, steps + 1
    return [x, steps]


def guarded(t, y):
    return [math.log(y[0]) if y[0] > 0 else 0, 1 / t if t != 0 else 1, math.sqrt(t) if t > 0 else t]


def without_else(t, y):
    if t < 1:
        k = 1.0
    elif t == 1:
        k = 5.0
    elif t > 1:
        k = 2.0
    if y[0] <= y[1]:
        return k * y
    if y[1] < y[0]:
        return -k * y


def pulses(t, y):
    current = 0
    for start in range(20):
        if start / 2 <= t < start / 2 + 0.25:
            current += start
    return current - y


def sorting(t, y):
    return sorted(y) if np.any(y > t) else np.array([1j, 2, t])


@pytest.mark.parametrize(
    "function", [ladder, assigning, counting, halving, guarded, without_else, pulses, sorting]
)
def test_each_path_gives_what_the_function_does(function):
    assert_same(function, TIMES, STATES)


def test_a_path_that_only_a_nan_takes_gives_nan_where_the_function_fails():
    assert np.isnan(value_of(traced(without_else), math.nan, Y)).all()


def test_a_nan_goes_the_way_it_does_in_python():
    def slope(t, y):
        return 1 if t < 1 else 2 if t >= 1 else 3 if t == t else 4 if t != 5 else 5

    assert_same(slope, (0.0, 1.0, math.inf, -math.inf, math.nan))


def test_comparisons_imply_only_what_they_do():
    rng = np.random.default_rng(0)
    times = [-math.inf, -1.0, 0.0, 5e-324, 0.5, 1.0, 2.0, math.inf, math.nan]
    sides, signs = ["t", "t", "y[0]", "0.0", "1", "math.inf"], ["<", "<=", ">", ">=", "==", "!="]
    for _ in range(20):
        tests = [f"{rng.choice(sides)} {rng.choice(signs)} {rng.choice(sides)}" for _ in range(4)]
        function = eval(f"lambda t, y: [{', '.join(f'1 if {x} else 0' for x in tests)}]")
        assert_same(function, times, [np.array([x]) for x in (0.5, math.inf, math.nan)])


def test_what_the_sides_share_is_computed_once():
    def slope(t, y):
        current = 10 if t > 1 else 0
        return np.exp(np.sin(y) + current) * (2 if y[0] > 0 else 3)

    result = assert_same(slope, TIMES, STATES)
    assert [count_of(result, name) for name in ("sin", "exp", "where")] == [1, 1, 2]


def test_a_path_that_raises_makes_it_untraceable():
    def slope(t, y):
        if y[0] < 0:
            raise ValueError("negative")
        return y

    refusal = refusal_of(slope)
    assert refusal.reason == "it can raise ValueError: negative"
    assert (refusal.file, refusal.line) == (__file__, slope.__code__.co_firstlineno + 2)


def test_a_schedule_may_end_where_the_times_do():
    def slope(t, y):
        if t < 0:
            raise ValueError
        return y * next(rate for end, rate in [(1, 2.0), (3, 5.0)] if t <= end)

    def within(*bounds):
        return trace(slope, [T._replace(bounds=bounds), Variable(Y.shape, Y.dtype)])

    result = within(0, 3)
    assert [value_of(result, t, Y)[2] for t in (0.0, 1.0, 3.0)] == [4, 4, 10]
    assert np.isnan(value_of(result, 3.5, Y)).all()
    assert not result.is_current()
    for bounds, error in [((0, 3.001), "StopIteration"), ((-1e-9, 3), "ValueError")]:
        with pytest.raises(Untraceable, match=error):
            within(*bounds)


@pytest.mark.parametrize(
    "items",
    [[0.5, 0, 2], [3, 1, 2], list(np.arange(3.0)), [Y, 2 * Y, 1.5], [[1, 2, 3], Y, (4, 5, 6)]],
)
def test_a_list_is_indexed_by_the_time(items):
    result = assert_same(lambda t, y: y * items[math.floor(t)], [-3.0, -0.5, 0.0, 1.5, 2.9])
    for t in (-3.5, 3.0):
        assert np.isnan(value_of(result, t, Y)).all()


def test_paths_must_agree_on_the_shape():
    assert "shape of its result" in refusal_of(lambda t, y: y if t > 1 else y[:2]).reason


def test_a_requirement_holds_on_its_own_path_only():
    table = scipy.interpolate.interp1d([0, 1], [1, 2])
    assert_same(lambda t, y: y * (table(t) if 0 <= t <= 1 else 0), TIMES)


def rectified(x, threshold=0):
    if x > threshold:
        return x - threshold, 1
    return 0, 0.5


class Unit:
    gain = 2.0

    def rate(self, y, i):
        return self.gain * rectified(y[i])[0] if y[i - 1] < 1 else -1


UNIT, SITES = Unit(), list(np.random.default_rng(0).normal(size=(3, 40)))


def test_the_paths_through_a_helper_join_where_it_returns():
    def slope(t, y):
        total = y.mean() if t > 1 else 0
        return [math.prod(rectified(x, total)) + UNIT.rate(y, i) for i, x in enumerate(y)]

    assert_same(slope, (0.0, 2.0), SITES)


def phase(t):
    return 0 if t < 1 else 1


def record(x, log):
    log.append(1 if x > 0 else 2)


def lookup(x):
    return {}["missing"] if x > 0 else x


def fallback(x):
    try:
        return lookup(x)
    except KeyError:
        return 7.0


def part(y, k):
    return y[:1] if y[k] > 0 else y[1:]


def recording(t, y):
    log = []
    for x in y:
        record(x, log)
    return sum(log) * len(log)


@pytest.mark.parametrize(
    "rest",
    [
        lambda t, y: [3, 4][phase(t)],
        recording,
        lambda t, y: fallback(y[0]),
        lambda t, y: part(y, 0).sum(),
    ],
    ids=["index", "changed argument", "caught exception", "array"],
)
def test_paths_that_cannot_join_are_followed_to_the_end(rest):
    def slope(t, y):
        return [rest(t, y), *(rectified(x, 0.75)[0] for x in [*y, t])]

    assert_same(slope, (0.0, 0.8, 2.0), STATES)


STEP = np.vectorize(lambda x, k: k * x if x > 0 else 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, y: STEP(t, 2) * y,
        lambda t, y: STEP(y, t + 3),  # The results are integers if the first is.
        lambda t, y: STEP(y[:, None], [1.5, 2.5]) + STEP(np.arange(2), 2),
        lambda t, y: np.vectorize(lambda x: math.exp(x) if x < t else 1, otypes=[float])(y),
    ],
)
def test_vectorize_means_what_it_does_in_numpy(function):
    assert_same(function, TIMES, SITES)


def test_vectorize_is_refused_if_one_element_can_affect_the_next():
    def slope(t, y):
        seen = []
        return np.vectorize(lambda x: seen.append(x) or len(seen))(y)

    assert "np.vectorize" in refusal_of(slope).reason
