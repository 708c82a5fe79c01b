"""A function with an effect is refused before the effect happens."""

import pickle
import random
import types
from trace.surroundings import Y, refusal_of, traced

import numpy as np
import pytest

import gpukern as gk

SURROUNDINGS = """
import collections, ctypes, dataclasses, functools, itertools, logging, operator, os, random, sys
import time, types, warnings, numpy as np, scipy.sparse
from numpy.random import rand
calls, log, table, seen, buffer = 0, [], {}, set(), np.zeros(3)
space, queue, lists = types.SimpleNamespace(n=0), collections.deque(), collections.defaultdict(list)
rng, ticks, numbers = np.random.default_rng(0), itertools.count(), iter([1, 2])
objects, keep, other = np.empty(1, object), log.append, types.ModuleType("other")
matrix = scipy.sparse.csr_array(np.eye(3))
class Model:
    calls = 0
    def remember(self, t): self.last = t
    @property
    def counted(self): self.calls += 1
model = Model()
def count():
    global calls
    calls += 1
def make():
    n = 0
    def bump():
        nonlocal n
        n += 1
    return bump
bump, bound, each = make(), functools.partial(max, key=abs), np.frompyfunc(keep, 1, 1)
def keeping(t, kept=[]): kept.append(t)
@np.errstate(all="ignore")
def quietly(t): log.append(t)
@functools.cache
def cached(t): log.append(t)
def state():
    return [calls, log, table, seen, buffer, space, queue, lists, rng.bit_generator.state, objects,
        vars(model), Model.calls, bump.__closure__[0].cell_contents, keeping.__defaults__,
        vars(keeping), sorted(vars(other)), bound.keywords, matrix.data, np.geterr()]
def f(t, y, given):
    STATEMENT
    return -y
"""
EFFECTS = {
    "count()": "assigns to the global calls",
    "bump()": "assigns to the nonlocal n",
    "log.append(t)": "changes a list",
    "keep(y)": "changes a list",
    "list.append(log, 1)": "changes a list",
    "keeping(t)": "changes a list",
    "quietly(1)": "changes a list",
    "cached(1)": "changes a list",
    "given.append(t)": "changes a list",
    "t > 5 and log.append(1)": "changes a list",
    "np.apply_along_axis(keep, 0, buffer)": "changes a list",
    "table['y'] = y": "changes a dict",
    "operator.setitem(table, 1, 1)": "changes a dict",
    "vars(model)['t'] = t": "changes a dict",
    "lists[0]": "changes a defaultdict",
    "seen.add(1)": "changes a set",
    "set.add(seen, 1)": "changes a set",
    "queue.append(t)": "deque",
    "bound.keywords['key'] = None": "functools.partial",
    "space.n += 1": "attribute n",
    "model.remember(t)": "attribute last",
    "model.counted": "attribute calls",
    "object.__setattr__(model, 'last', t)": "attribute last",
    "type(model).calls += 1": "Model.calls",
    "keeping.last = t": "keeping.last",
    "other.last = t": "other.last",
    "globals()['calls'] = 1": "globals",
    "exec('calls = 1')": "exec",
    "buffer[0] = t": "writes to an array",
    "buffer[1:] += 1": "writes to an array",
    "buffer.fill(1)": "writes to an array",
    "np.sin(y, out=buffer)": "writes to an array",
    "np.copyto(buffer, 1)": "writes to an array",
    "np.add.at(buffer, [0], 1)": "writes to an array",
    "np.asarray(buffer).reshape(3, 1)[0] = 1": "writes to an array",
    "buffer.flat[0] = 1": "writes to an array",
    "buffer.shape = (3, 1)": "shape of an array",
    "matrix.data[0] = 2": "writes to an array",
    "given[0][0] = 1": "writes to an array",
    "y[y < 0] = 0": "writes to an array",
    "y *= 2": "writes to an array",
    "y.shape = (3, 1)": "shape of an array",
    "objects[0] = t": "changes a NumPy array",
    "each(1)": "may have effects",
    "print('called')": "prints",
    "sys.stdout.write('called')": "",
    "logging.getLogger().error('called')": "logs",
    "warnings.warn('called')": "warns",
    "open('written', 'w')": "uses a file",
    "np.save('written', buffer)": "uses a file",
    "buffer.tofile('written')": "",
    "buffer.dump('written')": "",
    "np.ndarray.tofile(buffer, 'written')": "",
    "os.mkdir('written')": "mkdir",
    "time.time()": "reads a clock",
    "random.random()": "draws random numbers",
    "np.random.normal()": "draws random numbers",
    "rand(3)": "draws random numbers",
    "rng.normal()": "draws random numbers",
    "np.random.default_rng()": "draws random numbers",
    "scipy.sparse.random(3, 3, 1)": "random",
    "next(ticks)": "itertools.count",
    "next(numbers)": "iterator",
    "ctypes.c_int(1)": "c_int",
    "np.seterr(all='raise')": "seterr",
    "with np.errstate(all='raise'): pass": "errors in arithmetic",
}


def module_with(statement):
    module = types.ModuleType("model")
    exec(compile(SURROUNDINGS.replace("STATEMENT", statement), "model.py", "exec"), vars(module))
    return module


@pytest.mark.parametrize("statement", EFFECTS)
def test_an_effect_is_refused_and_does_not_happen(statement, capsys, caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, given = module_with(statement), [np.zeros(1)]

    def state():
        return pickle.dumps([module.state(), given, random.getstate(), np.random.get_state()])

    before = state()
    refusal = refusal_of(module.f, args=[given])
    assert EFFECTS[statement] in refusal.reason
    assert (refusal.file, refusal.uses_device) == ("model.py", False)
    assert state() == before
    assert (next(module.ticks), next(module.numbers)) == (0, 1)
    assert (*capsys.readouterr(), caplog.text, list(tmp_path.iterdir())) == ("", "", "", [])


def test_the_same_surroundings_trace_without_an_effect():
    assert traced(module_with("pass").f, args=[[]]).roots[0].shape == Y.shape


def test_the_refusal_names_the_innermost_line_of_the_user():
    def helper(y):
        print(y)

    refusal = refusal_of(lambda t, y: helper(y))
    assert (refusal.file, refusal.line) == (__file__, helper.__code__.co_firstlineno + 1)


def test_a_handler_that_could_hide_an_error_in_arithmetic_is_refused():
    def slope(t, y):
        try:
            return y * (1 / t)
        except ZeroDivisionError:
            return y

    assert "handles exceptions" in refusal_of(slope).reason


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda t, y: y[3], "it can raise IndexError"),
        (lambda t, y: undefined, "it can raise NameError"),  # noqa: F821
        (lambda t: t, "it can raise TypeError"),
        (lambda t, y: None, "it can return None"),
    ],
)
def test_an_error_is_left_for_the_real_call_to_raise(function, reason):
    refusal = refusal_of(function)
    assert refusal.reason.startswith(reason)
    assert (refusal.file, refusal.line) == (__file__, function.__code__.co_firstlineno)


def test_an_interrupt_passes_through():
    def slope(t, y):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        traced(slope)


CALLS = 0


def counting_on_device(t, y):
    global CALLS
    CALLS += 1
    return gk.sin(y)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, y: gk.sin(y),
        lambda t, y: -y.get(),
        lambda t, y: np.from_dlpack(y),
        lambda t, y: y.__cuda_array_interface__,
        counting_on_device,
    ],
)
def test_a_function_for_the_device_is_told_apart(function):
    assert refusal_of(function).uses_device
