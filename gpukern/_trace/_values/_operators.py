"""Python's operators on traced values. Between Python numbers they follow Python's rules."""

import operator
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._run import current, refuse
from gpukern._trace._values._calls import call_ours
from gpukern._trace._values._conversion import NUMBERS, as_operand, dtype_key
from gpukern._trace._values._registry import count_operation
from gpukern._trace._values._stand_ins import Array, Scalar, Selection, python_number, result_from
from gpukern._trace._values._ufuncs import ORDERING, apply, compute

ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
_KEEP_BOOLS = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def is_python(x: Any) -> bool:
    return x.is_python if type(x) is Scalar else type(x) in NUMBERS


def as_python(x: Any, cls: type) -> Any:
    """A number, traced or not, as one of Python's types."""
    return Scalar(_graph.cast(x.node, cls), True) if type(x) is Scalar else cls(x)


def _between_python_numbers(ufunc: np.ufunc, operands: list[Any]) -> Any:
    if ufunc not in _KEEP_BOOLS:
        operands = [as_python(x, int) if x.__class__ is bool else x for x in operands]
    if ufunc.__name__ in ORDERING and complex in map(dtype_key, operands):
        raise TypeError("complex numbers have no order")
    if ufunc is np.power and all(x.__class__ is int for x in operands):
        # The power may be a fraction, or too large for any integer of the device's.
        exponent = operands[1]
        if type(exponent) is not int or not 0 <= exponent <= 2:
            operands = [as_python(operands[0], float), exponent]
    elif any(type(x) is int and not -(2**31) <= x < 2**31 for x in operands):
        if ufunc is np.multiply:
            operands = [as_python(x, float) if x.__class__ is int else x for x in operands]
    elif ufunc is np.left_shift:
        refuse("it shifts a Python integer, which may outgrow 64 bits")
    if ufunc is np.multiply and all(x.__class__ is int for x in operands):
        _require_room(*operands)
    return python_number(compute(ufunc, operands))


def _require_room(a: Any, b: Any) -> None:
    """Python's product of two traced integers may outgrow 64 bits. It is NaN then, not wrapped."""
    if type(a) is Scalar and type(b) is Scalar and (run := current.get(None)):
        run.require((abs(as_python(a, float) * as_python(b, float)) < 2.0**63).node)


def operate(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """One of them is traced."""
    if ufunc is np.matmul:
        return call_ours(ufunc, (a, b), {})
    count_operation()
    if is_python(a):
        if is_python(b):
            return _between_python_numbers(ufunc, [a, b])
        if a.__class__ is complex and b.__class__ is np.float64:
            # It is a float, so Python's complex number takes it.
            return _between_python_numbers(ufunc, [a, as_python(b, float)])
    for x, other in (a, b), (b, a):
        is_sequence = type(x) is list or type(x) is tuple
        if is_sequence and type(other) is Scalar and (other.is_python or ufunc is np.multiply):
            refuse("it does arithmetic with a number and a list, where it needs an array")
    if type(a) is Selection or type(b) is Selection:
        return apply(ufunc, a, b)
    a, b = as_operand(a), as_operand(b)
    if ufunc is np.power and type(a) is Array and a.dtype == bool and type(b) in NUMBERS:
        # What NumPy makes of such a power differs between its versions.
        like = operator.pow(np.ones(1, bool), b).dtype
        return apply(ufunc, a.astype(like), b)
    return result_from(compute(ufunc, (a, b)), a, b)


def operate_on_one(ufunc: np.ufunc, x: Any) -> Any:
    count_operation()
    if ufunc is np.invert and x.__class__ is bool:
        # SciPy's t is a Python float in its first call and NumPy's later, where this means `not`.
        refuse("it applies ~ to a Python bool, which gives -1 or -2; write `not`", is_pitfall=True)
    return _between_python_numbers(ufunc, [x]) if is_python(x) else apply(ufunc, x)
