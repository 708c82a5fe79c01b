"""The modules math and cmath. Where they would raise, these give NumPy's NaN or infinity."""

import cmath
import functools
import math
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._values._builtins import make_complex, to_python
from gpukern._trace._values._conversion import is_traced, node_of
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._stand_ins import Scalar, python_number

_IN_BOTH = {
    **{name: name for name in ("sqrt", "exp", "log10", "isnan", "isinf", "isfinite")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_OF_ONE = {
    **_IN_BOTH,
    **{name: name for name in ("cbrt", "exp2", "expm1", "log1p", "log2", "fabs")},
    **{name: name for name in ("erf", "erfc", "gamma")},
    "lgamma": "gammaln",
    "degrees": "rad2deg",
    "radians": "deg2rad",
}
_OF_TWO = {"atan2": "arctan2", "copysign": "copysign", "fmod": "fmod", "pow": "power"}


def _computed(cls: type, name: str, *numbers: Any) -> Any:
    nodes = [node_of(to_python(cls, x)) for x in numbers]
    return python_number(_graph.elementwise(name, nodes, bool if name.startswith("is") else cls))


def _of_one(cls: type, name: str, x: Any, /) -> Any:
    return _computed(cls, name, x)


def _of_two(name: str, x: Any, y: Any, /) -> Any:
    return _computed(float, name, x, y)


def _log(cls: type, x: Any, base: Any = None, /) -> Any:
    natural = _computed(cls, "log", x)
    return natural if base is None else natural / _computed(cls, "log", base)


def _whole(name: str, x: Any, /) -> Any:
    is_whole = type(x) is Scalar and x.dtype.kind in "biu"
    return to_python(int, x if is_whole else _computed(float, name, x))


for _name, _ours in _OF_ONE.items():
    forwarding(getattr(math, _name), _of_one, float, _ours)
for _name, _ours in _IN_BOTH.items():
    forwarding(getattr(cmath, _name), _of_one, complex, _ours)
for _name, _ours in _OF_TWO.items():
    forwarding(getattr(math, _name), _of_two, _ours)
for _name in ("floor", "ceil", "trunc"):
    forwarding(getattr(math, _name), _whole, _name)
forwarding(math.log, _log, float)
forwarding(cmath.log, _log, complex)


@implements(math.hypot)
def _hypot(first: Any, /, *others: Any) -> Any:
    if not others:
        return _computed(float, "fabs", first)
    return functools.reduce(functools.partial(_computed, float, "hypot"), others, first)


@implements(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    return _hypot(*(to_python(float, a) - to_python(float, b) for a, b in zip(p, q, strict=True)))


@implements(math.prod)
def _prod(iterable: Any, /, *, start: Any = 1) -> Any:
    return math.prod(iterable, start=start)


@implements(math.modf)
def _modf(x: Any, /) -> tuple[Any, ...]:
    return tuple(to_python(float, part) for part in np.modf(to_python(float, x)))


def _isclose(cls: type, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if not is_traced((rel_tol, abs_tol)):
        math.isclose(0, 0, rel_tol=rel_tol, abs_tol=abs_tol)  # for Python's error
    a, b = to_python(cls, a), to_python(cls, b)
    gap = abs(a - b)
    is_near = (gap <= rel_tol * abs(a)) | (gap <= rel_tol * abs(b)) | (gap <= abs_tol)
    return python_number(node_of((a == b) | (is_near & np.isfinite(a) & np.isfinite(b))))


forwarding(math.isclose, _isclose, float)
forwarding(cmath.isclose, _isclose, complex)


@implements(cmath.phase)
def _phase(z: Any, /) -> Any:
    z = to_python(complex, z)
    return _computed(float, "arctan2", z.imag, z.real)


@implements(cmath.polar)
def _polar(z: Any, /) -> tuple[Any, Any]:
    return abs(to_python(complex, z)), _phase(z)


@implements(cmath.rect)
def _rect(r: Any, phi: Any, /) -> Any:
    r = to_python(float, r)
    return make_complex(r * _computed(float, "cos", phi), r * _computed(float, "sin", phi))
