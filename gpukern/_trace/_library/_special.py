"""The functions of scipy.special. kernels/math/special.cuh has those that do not compose."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._library._operands import copy_of, must_know, refuse_options, seamless
from gpukern._trace._run import refuse
from gpukern._trace._values import implements, is_traced, known, node_of, stand_in

MAX_ORDER = 10_000  # of a Bessel function, which takes as many steps

_ERROR_FUNCTIONS = ("erf", "erfc", "erfcx", "erfinv", "erfcinv", "ndtr", "ndtri")
_ON_DEVICE = (*_ERROR_FUNCTIONS, "gamma", "gammaln", "psi", "j0", "j1", "y0", "y1")

Formula = Callable[..., Any]


def _primitive(name: str, *operands: Any) -> Any:
    nodes = [node_of(x) for x in operands]
    return stand_in(_graph.elementwise(name, nodes, nodes[-1].dtype))


def _result_dtype(name: str, operands: tuple[Any, ...]) -> np.dtype[Any]:
    """SciPy says, given empty arrays. A Python number has no dtype of its own."""
    function = getattr(importlib.import_module("scipy.special"), name)
    samples = [
        x.__class__(1) if x.__class__ in (int, float, complex) else np.empty(0, node_of(x).dtype)
        for x in operands
    ]
    return np.asarray(function(*samples)).dtype


def _ufunc(name: str, arity: int = 1) -> Callable[[Formula], Formula]:
    """The formula gets real arrays in the dtype of its result."""

    def register(formula: Formula) -> Formula:
        @implements(f"scipy.special.{name}")
        def checked(*operands: Any, **options: Any) -> Any:
            refuse_options(f"scipy.special.{name}", **options)
            if len(operands) != arity:
                refuse(f"it gives out= to scipy.special.{name}")
            dtype = _result_dtype(name, operands)
            if dtype.kind == "c":
                refuse(f"it calls scipy.special.{name} with a complex argument")
            arrays = [
                copy_of(x, dtype) if is_traced(x) else np.asarray(known(x), dtype) for x in operands
            ]
            with np.errstate(all="ignore"):
                return copy_of(formula(*arrays), dtype)

        return formula

    return register


for _name in _ON_DEVICE:
    _ufunc(_name)(functools.partial(_primitive, _name))


def _order(order: Any, name: str) -> Any:
    """Of a Bessel function. It is known, since it must be whole."""
    orders = np.asarray(must_know(order, f"the order of scipy.special.{name}"))
    if not np.all((orders == np.rint(orders)) & (abs(orders) <= MAX_ORDER)):
        refuse(f"it calls scipy.special.{name} with an order that is not whole, or is huge")
    return orders


def _bessel(name: str, primitive: str) -> None:
    @_ufunc(name, 2)
    def bessel(order: Any, x: Any) -> Any:
        orders = _order(order, name)
        if primitive == "iv" and not np.isin(orders, (0, 1)).all():
            refuse("it calls scipy.special.iv with an order other than 0 and 1")
        return _primitive(primitive, orders.astype(x.dtype), x)


for _name, _as in [("jv", "jv"), ("yv", "yv"), ("yn", "yv"), ("iv", "iv")]:
    _bessel(_name, _as)


def _times_unless_zero(x: Any, factor: Any, y: Any) -> Any:
    # Where the product serves, so does its derivative. Adding 0 makes -0 positive.
    is_undefined = seamless(x == 0) & ~seamless(abs(factor) < np.inf) & ~np.isnan(y)
    return np.where(is_undefined, 0, x * factor + 0)


def _logit(x: Any) -> Any:
    # Near 1/2 the quotient would lose the digits that matter.
    return np.where(seamless(abs(x - 0.5) < 0.2), 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x)))


def _exprel(x: Any) -> Any:
    # Near 0 the quotient's derivative would be mostly rounding.
    series = 1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6 * (1 + x / 7)))))
    quotient = np.where(seamless(x == np.inf), x, np.expm1(x) / x)
    return np.where(seamless(abs(x) < 0.01), series, quotient)


_FORMULAS: dict[str, Formula] = {
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "log_expit": lambda x: -np.logaddexp(0, -x),
    "logit": _logit,
    "exprel": _exprel,
    "expm1": lambda x: np.expm1(x),
    "log1p": lambda x: np.log1p(x),
    "cbrt": lambda x: np.cbrt(x),
    "exp2": lambda x: np.exp2(x),
    "exp10": lambda x: 10**x,
    "cosm1": lambda x: -2 * np.sin(x / 2) ** 2,
    "i0": lambda x: _primitive("iv", x.dtype.type(0), x),
    "i1": lambda x: _primitive("iv", x.dtype.type(1), x),
    "entr": lambda x: np.where(x < 0, -np.inf, _times_unless_zero(x, -np.log(x), x)),
    "xlogy": lambda x, y: _times_unless_zero(x, np.log(y), y),
    "xlog1py": lambda x, y: _times_unless_zero(x, np.log1p(y), y),
}
for _name, _formula in _FORMULAS.items():
    _ufunc(_name, _formula.__code__.co_argcount)(_formula)


@implements("scipy.special.softplus")
def softplus(x: Any) -> Any:
    return np.logaddexp(0, copy_of(x))


@implements("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    x = copy_of(x)
    weights = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return weights / np.sum(weights, axis=axis, keepdims=True)


@implements("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = copy_of(a)
    top = np.max(a, axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    result = np.log(np.sum(np.exp(a - top), axis=axis, keepdims=True)) + top
    return result if keepdims else copy_of(np.squeeze(result, axis))
