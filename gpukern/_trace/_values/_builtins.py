"""Python's own functions of numbers. Those that only use operators, such as abs, need nothing."""

import functools
import operator
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._run import Identity, keeps, refuse
from gpukern._trace._values._conversion import (
    NUMBERS,
    common_dtype,
    is_traced,
    known,
    node_of,
    operand_node,
)
from gpukern._trace._values._operators import is_python
from gpukern._trace._values._regions import blank
from gpukern._trace._values._registry import count_operation, forwarding, implements
from gpukern._trace._values._stand_ins import Array, Scalar, Selection, stand_in


def to_python(cls: type, x: Any) -> Any:
    """float(x), int(x) or complex(x)."""
    if not is_traced(x):
        return cls(known(x))
    if type(x) is not Scalar and type(x) is not Array:
        refuse(f"it takes a {x.__class__.__name__} for a number")
    if x.dtype.kind == "c" and cls is not complex:
        refuse(f"it converts a complex number to {cls.__name__}")
    if x.shape:
        cls(blank(x.shape, x.dtype))  # for NumPy's error
    return Scalar(_graph.cast(_graph.reshape(x.to_node(), ()), cls), True)


forwarding(float, to_python, float)
forwarding(int, to_python, int)


@implements(complex)
def make_complex(real: Any = 0.0, imag: Any = None) -> Any:
    if imag is None:
        return to_python(complex, real)
    if np.iscomplexobj(real) or np.iscomplexobj(imag):
        return to_python(complex, real) + 1j * to_python(complex, imag)
    parts = [node_of(to_python(float, x)) for x in (real, imag)]
    return Scalar(_graph.elementwise("complex", parts, complex), True)


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if type(number) is not Scalar or number.dtype.kind == "c":
        refuse(f"it calls round on a {number.__class__.__name__}")
    if ndigits is None:
        return to_python(int, np.rint(number) if number.dtype.kind == "f" else number)
    if number.is_python:
        refuse("it rounds a Python number to digits, which is done in decimal (np.round is traced)")
    return np.round(number, ndigits)


def _is_real_number(x: Any) -> bool:
    if type(x) in NUMBERS:
        return type(x) is not complex
    is_number = type(x) is Scalar or isinstance(x, np.generic) or (type(x) is Array and not x.ndim)
    return is_number and x.dtype.kind in "biuf"


def _may_be_held(x: Any, dtype: np.dtype[Any]) -> bool:
    """Whether a number still computes as it did, within rounding, once it has this dtype."""
    if not is_python(x) or dtype.itemsize == 8 or dtype.kind == "b":
        return True
    if dtype.kind != "f":
        return False
    limits = np.finfo(dtype)
    return is_traced(x) or x == 0 or float(limits.tiny) <= abs(x) <= float(limits.max)


def _first_unless_beaten(beats: Any, best: Any, other: Any) -> Any:
    """Python's min and max keep the earlier of two that do not compare, as with NaN."""
    is_beaten, dtype = beats(other, best), common_dtype(best, other)
    may_merge = is_traced(is_beaten) and _may_be_held(best, dtype) and _may_be_held(other, dtype)
    if not may_merge or keeps(Identity.EXTREMES):
        return other if is_beaten else best
    node = _graph.where(is_beaten.node, operand_node(other, dtype), operand_node(best, dtype))
    return Scalar(node, is_python(best) and is_python(other))


def _extreme_of_line(function: Any, line: Any) -> Any:
    extreme, worst = (np.max, -np.inf) if function is max else (np.min, np.inf)
    if line.dtype.kind != "f":
        return extreme(line)
    return np.where(np.isnan(line[0]), line[0], extreme(np.where(np.isnan(line), worst, line)))[()]


def _extreme(function: Any, /, *args: Any, **keywords: Any) -> Any:
    if len(args) == 1 and type(line := args[0]) is Array and line.ndim == 1 and not keywords:
        if not line.is_traced():
            return function(line.unwrapped())
        if line.size:
            count_operation()
            return _extreme_of_line(function, line)
    items = list(args[0]) if len(args) == 1 else args
    if keywords.get("key") or not is_traced(items) or not all(map(_is_real_number, items)):
        return function(items, **keywords) if len(args) == 1 else function(*args, **keywords)
    function(*([[0]] if len(args) == 1 else [0, 0]), **keywords)  # for Python's error
    beats = operator.gt if function is max else operator.lt
    return functools.reduce(functools.partial(_first_unless_beaten, beats), items)


for _function in (min, max):
    implements(_function, always=True)(functools.partial(_extreme, _function))


@implements(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    is_array = type(iterable) is Array and iterable.ndim > 0 and iterable.size > 0
    if not (is_array or type(iterable) is Selection):
        return sum(iterable, start)
    first = start + stand_in(_graph.constant(0, iterable.dtype))
    return start + iterable.sum(0, first.dtype)


def _truth_of_many(function: Any, iterable: Any, /) -> Any:
    """One value, where Python would branch at each item."""
    is_line = type(iterable) is Selection or (type(iterable) is Array and iterable.ndim == 1)
    if is_line:
        truths = iterable
    elif type(iterable) in (list, tuple) and all(map(_is_real_number, iterable)):
        truths = stand_in(node_of(iterable, np.dtype(bool)))
    else:
        return function(iterable)
    return stand_in(node_of(getattr(truths, function.__name__)(0)), python=True)


for _truth in (any, all):
    forwarding(_truth, _truth_of_many, _truth)
