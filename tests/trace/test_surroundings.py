"""What a function reads from around it is seen, afresh in each trace."""

import abc
import argparse
import collections
import concurrent.futures
import copy
import dataclasses
import enum
import functools
import gc
import itertools
import math
import numbers
import operator
import sys
import types
import typing
import weakref
from trace.surroundings import Y, assert_same, refusal_of, traced, value_of

import numpy as np
import pytest
import scipy.constants
import scipy.sparse

import gpukern as gk
from gpukern._trace import Variable, _graph, trace

RATE, WEIGHTS = 0.5, np.array([1.0, 2.0, 3.0])
TABLE = {"k": 2.0, "rows": [WEIGHTS, (1, 2)], "f": np.sin}
Point = collections.namedtuple("Point", "a b")


class Typed(typing.NamedTuple):
    a: float
    b: float = 2.0

    def total(self):
        return self.a + self.b


@dataclasses.dataclass(frozen=True)
class Frozen:
    k: float = 3.0
    w: np.ndarray = dataclasses.field(default_factory=lambda: np.arange(3.0))


@dataclasses.dataclass(slots=True)
class Slotted:
    k: float = 3.0


class Mode(enum.Enum):
    FAST = 2.0
    SLOW = 0.5


class Place(enum.IntEnum):
    FIRST = 0
    LAST = 2


class Base(abc.ABC):
    scale = 2.0
    report, identity = staticmethod(print), property(id)  # They do no harm unless they are used.

    def __init__(self, k):
        self.k = k

    def __call__(self, t, y):
        return self.force(y) * self.scale

    @abc.abstractmethod
    def force(self, y): ...


class Spring(Base):
    def __init__(self, k):
        super().__init__(k)
        self.__rest = WEIGHTS

    @property
    def stiffness(self):
        return self.k**2

    @functools.cached_property
    def doubled(self):
        return 2 * self.__rest

    @staticmethod
    def cube(x):
        return x**3

    @classmethod
    def default(cls):
        return cls(cls.scale)

    def force(self, y):
        return -self.stiffness * self.cube(y - self.__rest) + self.doubled

    def slope(self, t, y):
        return super().__call__(t, y)


class Attributes(dict):
    __getattr__ = dict.__getitem__


def doubling(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return 2 * function(*args, **keywords)

    return wrapper


@doubling
def decorated(t, y, k=RATE, *, w=WEIGHTS):
    return k * w * y


@np.errstate(divide="ignore")
def quiet(t, y):
    with np.errstate(all="ignore"):
        return 1 / y


@functools.cache
def ramp(n):
    return np.arange(n)


def filled(t, y):
    slope = np.zeros(len(y))
    for i, x in enumerate(y):
        slope[i] = math.sin(x) * max(t, 0.1) + abs(float(x)) - min(x, 0) + sum(y)
    return slope


def importing(t, y):
    import math as m

    from numpy.linalg import norm

    return [m.exp(t), norm(y)]


def nested(t, y):
    total = 0

    def add(x: float) -> None:
        nonlocal total
        total += x

    class Pair:
        def __init__(self, a):
            self.a = a

    for x in y:
        add(Pair(x).a * RATE)
    return total


def with_default(t, y):
    try:
        k = TABLE["missing"]
    except KeyError:
        k = 3
    return k * y


def matching(t, y):
    match TABLE["rows"]:
        case [w, (_, b)]:
            return w * y * b


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def squares(y):
    yield from (x * x for x in y)


def module_from(source):
    module = types.ModuleType("model")
    exec(source, vars(module))
    return module


MODULE = module_from("from numpy import *\nk = 2\ndef f(t, y): return k * array([sin(y[0]), pi])")
SPRING, FROZEN, SLOTTED, POINT, TYPED = (
    Spring(1.5),
    Frozen(),
    Slotted(),
    Point(1, WEIGHTS),
    Typed(1),
)
SPACE, DOTTED = types.SimpleNamespace(k=2, inner=FROZEN), Attributes(k=3.0)
BY_MODE, GET, DOT = {Mode.FAST: 5.0}, TABLE.get, np.eye(3)[::-1].dot
SPARSE_DOT = scipy.sparse.csr_array(np.eye(3)[::-1]).dot
OPTIONS, OPERATORS = argparse.Namespace(k=2), np.array([np.eye(3), np.sin, None], object)
SHRUNK = set(range(100))  # A copy has another order.
for member in SHRUNK - {7, 33, 64}:
    SHRUNK.remove(member)
CYCLE = [2.0]
CYCLE.append(CYCLE)

FUNCTIONS = {
    "globals": lambda t, y: RATE * WEIGHTS * y,
    "closure": (lambda k, w: lambda t, y: k * w * y)(2, WEIGHTS),
    "containers": lambda t, y: TABLE["f"](TABLE["k"] * y) * TABLE["rows"][0] + CYCLE[1][1][0],
    "bound builtins": lambda t, y: GET("k") * DOT(y) + SPARSE_DOT(y),
    "copies": lambda t, y: (TABLE | {"k": t})["k"] + copy.copy(TABLE["rows"]).pop()[0] * y,
    "deep copy": lambda t, y: copy.deepcopy(FROZEN).w * y + copy.copy(SLOTTED).k,
    "item assignment": filled,
    "imports": importing,
    "star import": MODULE.f,
    "module": lambda t, y: MODULE.f(t, y) * MODULE.k * scipy.constants.g,
    "nested": nested,
    "KeyError": with_default,
    "match": matching,
    "recursion": lambda t, y: power(y, 4),
    "generators": lambda t, y: list(squares(y)),
    "decorator": decorated,
    "errstate": quiet,
    "partial": functools.partial(decorated, k=3, w=WEIGHTS[::-1]),
    "own partial": lambda t, y: functools.partial(power, n=2)(y),
    "cache": lambda t, y: ramp(3) * y,
    "callable": SPRING,
    "method": SPRING.slope,
    "own object": lambda t, y: Spring(t).slope(t, y) + Spring.default()(t, y),
    "dataclasses": lambda t, y: FROZEN.k * FROZEN.w * y + SLOTTED.k + Frozen(t).w + Slotted(t).k,
    "replace": lambda t, y: dataclasses.replace(FROZEN, k=t).k * dataclasses.astuple(SLOTTED)[0],
    "named tuples": lambda t, y: POINT.b * POINT._replace(a=t).a + TYPED.total() + Point(*y[:2]).b,
    "returned tuple": lambda t, y: Typed(y[0], Typed(t).total()),
    "namespaces": lambda t, y: SPACE.k * SPACE.inner.k * y + DOTTED.k + vars(SPACE)["k"],
    "enum": lambda t, y: y * Mode.SLOW.value * BY_MODE[Mode.FAST] * (Mode.FAST is not Mode.SLOW),
    "named places": lambda t, y: [y[Place.LAST] * OPTIONS.k, y[Place(0)], *(y[k] for k in Place)],
    "array of objects": lambda t, y: OPERATORS[0] @ OPERATORS[1](y),
    "order of a set": lambda t, y: y * list(SHRUNK),
    "functional": lambda t, y: [functools.reduce(operator.mul, y), *itertools.accumulate(y)],
    "isinstance": lambda t, y: [
        *(isinstance(t, float), isinstance(y, np.ndarray), isinstance(t, numbers.Real)),
        *(isinstance(SPRING, Base), isinstance(TABLE, dict), isinstance(POINT, tuple)),
        *(isinstance(RATE, int | float), isinstance(y, (list, tuple)), isinstance(Base, type)),
    ],
    "type": lambda t, y: [
        *(type(t) is float, type(y) is np.ndarray, type(y[0]) is np.float64, type(RATE) is float),
        *(
            type(TABLE) is dict,
            type([]) is list,
            type(SPRING) is Spring,
            type(Point(1, 2)) is Point,
        ),
    ],
    "callable()": lambda t, y: list(map(callable, [t, y, SPRING, FROZEN, np.sin, sys.stdout, np])),
    "limits": lambda t, y: y + np.finfo(float).eps + sys.float_info.epsilon + np.r_[1, 2, t],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_graph_gives_what_the_function_does(name):
    assert_same(FUNCTIONS[name])


def test_real_arguments_are_read_as_globals_are():
    def slope(t, y, k, w, p, f):
        return f(k * w * y) + p["k"]

    assert_same(slope, args=(2, WEIGHTS, TABLE, np.cos))


def test_a_device_array_is_held_by_reference():
    w = gk.asarray(WEIGHTS)
    result = traced(lambda t, y: w * y)
    (constant,) = _graph.separate(result.roots)[1]
    assert constant is w
    assert result.is_current()


def test_several_results_are_the_items_of_a_tuple():
    result = trace(lambda x: (x + 1, x.sum()), [Variable((3,), float)], several=True)
    first, second = _graph.evaluate(result.roots, {0: Y})
    assert (first.tolist(), second) == ((Y + 1).tolist(), Y.sum())
    assert not trace(lambda x: [x, x], [Variable((3,), float)], several=True).is_tuple


CHANGING = """
import functools, types, numpy as np, scipy.sparse
k, w, items, table, members = 2.0, np.array([1.0, 2, 3]), [1.0], {"a": 1.0}, {1}
other, space = types.ModuleType("other"), types.SimpleNamespace(a=1.0)
other.a = 1.0
class Base:
    shared = 1.0
    def method(self): return 1.0
class Thing(Base): pass
class Sibling(Base): shared = 7.0
class Slotted: __slots__ = ("a",)
thing, slotted, matrix = Thing(), Slotted(), scipy.sparse.csr_array(np.eye(3))
thing.own = slotted.a = 1.0
def helper(a=1.0, *, b=1.0): return a * b
helper.a, bound = 1.0, functools.partial(helper, b=2.0)
def make(c): return lambda: c
closure = make(1.0)
def f(t, y):
    number = k + sum(items) + table.get("b", table["a"]) + len(members) + other.a + space.a
    number += thing.own + thing.shared + thing.method() + slotted.a + abs(-1)
    return (number + helper() + helper.a + bound() + closure() + w[0] + w.ndim) * (2 * matrix @ y)
"""
CHANGES = [
    *("k = 3.0", "w = w + 1", "w[0] = 5", "w.resize(3, 1, refcheck=False)"),
    *("items[0] = 2.0", "items.append(1.0)", "table['a'] = 2.0", "table['b'] = 2.0"),
    *("members.add(2)", "other.a = 2.0", "space.a = 2.0", "thing.own = 2.0", "thing.shared = 2.0"),
    *("Base.shared = 2.0", "Thing.shared = 2.0", "Base.method = lambda self: 2.0"),
    *("thing.method = lambda: 2.0", "thing.__class__ = Sibling", "Thing.__bases__ = (Sibling,)"),
    *("thing.__dict__ = {'own': 2.0}", "slotted.a = 2.0", "abs = lambda x: x"),
    *("helper.__defaults__ = (2.0,)", "helper.__kwdefaults__['b'] = 2.0", "helper.a = 2.0"),
    *("helper.__code__ = (lambda a, *, b: a + b).__code__", "bound.keywords['b'] = 3.0"),
    *("closure.__closure__[0].cell_contents = 2.0", "matrix.data[0] = 2", "matrix *= 3"),
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen(change):
    module = module_from(CHANGING)
    old, before = assert_same(module.f), module.f(0, Y)
    assert old.is_current()
    exec(change, vars(module))
    assert not np.array_equal(module.f(0, Y), before)
    assert not old.is_current()
    assert assert_same(module.f).is_current()


def test_a_trace_that_read_a_large_array_is_not_taken_for_current():
    large = np.ones(10**6)
    result = traced(lambda t, y: large.sum() * y)
    large[-1] = 2
    assert not result.is_current()


def test_new_numbers_keep_the_structure():
    def structure(k, limit):
        return _graph.separate(traced(lambda t, y: k * y if t > limit else y / k).roots)[0]

    assert structure(2.0, 1.0) == structure(3.0, 3.0)


def test_nothing_holds_on_to_what_was_read():
    module = module_from("def g(y): return w[0] * y\ndef f(t, y): return g(y)")
    module.w = np.ones(3)
    reference = weakref.ref(module.w)
    gc.disable()
    try:
        traced(module.f)
        del module.w
        assert reference() is None
    finally:
        gc.enable()


def test_threads_trace_at_once_while_others_make_real_calls():
    def work(k):
        def slope(t, y):
            return filled(t, y) * (k if t > 1 else WEIGHTS) + SPRING(t, y)

        return [(value_of(traced(slope), 2.0, Y), slope(2.0, Y)) for _ in range(5)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            pairs = [pair for part in pool.map(work, range(4)) for pair in part]
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_allclose(*np.swapaxes(pairs, 0, 1), rtol=1e-13, equal_nan=False)


class Dispatcher:
    """As much of what numba.njit returns as the tracer reads."""

    __module__ = "numba.core.registry"

    def __init__(self, function):
        self.py_func = function

    def __call__(self, *args):
        return self.py_func(*args)


def test_a_jitted_function_is_followed_until_a_global_that_it_froze_changes():
    module = module_from("k = 2.0\ndef f(t, y): return k * y")
    jitted = Dispatcher(module.f)
    assert_same(jitted)
    module.k = 3.0
    assert "since Numba compiled it" in refusal_of(jitted).reason
