"""The limits are above what people write, and what is beyond them is refused at once."""

from trace.surroundings import assert_same, refusal_of

import numpy as np

from gpukern._trace import _tracer


def signs(t, y):
    return [1 if x > 0 else -x for x in y]


def test_a_loop_over_many_sites_traces():
    def slope(t, y):
        result = np.empty(len(y))
        for i in range(len(y)):
            result[i] = y[i - 1] - 2 * y[i]
        return result

    assert_same(slope, states=[np.sin(np.arange(2000.0))])


def test_eight_independent_branches_trace_and_nine_do_not():
    assert_same(signs, states=np.random.default_rng(0).normal(size=(10, 8)))
    assert refusal_of(signs, np.ones(9)).reason.startswith("its branches make more than 256 paths")


def test_a_branch_at_each_of_many_sites_is_refused_within_the_first_run(monkeypatch):
    monkeypatch.setattr(_tracer, "MAX_OPERATIONS", 1000)
    refusal = refusal_of(signs, np.ones(10_000))
    assert "more than 256 paths" in refusal.reason
    assert refusal.line == signs.__code__.co_firstlineno + 1


def test_too_many_paths_show_within_a_few_runs(monkeypatch):
    monkeypatch.setattr(_tracer, "MAX_OPERATIONS", 1000)
    assert "more than 256 paths" in refusal_of(signs, np.ones(100)).reason


def test_a_loop_with_no_bound_is_refused():
    def slope(t, y):
        while t > 1:
            t -= 1
        return t * y

    assert "more than 256 paths" in refusal_of(slope).reason


def long(t, y):
    for _ in range(1000):
        y = np.sin(y)
    return y


def test_too_many_operations_are_refused(monkeypatch):
    monkeypatch.setattr(_tracer, "MAX_OPERATIONS", 999)
    assert refusal_of(long).reason == "it does more than 999 operations"


def test_too_large_a_graph_is_refused(monkeypatch):
    monkeypatch.setattr(_tracer, "MAX_NODES", 999)
    assert refusal_of(long).reason == "its graph has more than 999 nodes"


def test_endless_recursion_is_refused():
    def slope(t, y):
        return slope(t, y)

    assert "nested more than 100 deep" in refusal_of(slope).reason
