"""NumPy's functions that are short formulas in its ufuncs."""

from typing import Any

import numpy as np

from gpukern._trace._run import refuse
from gpukern._trace._values._choosing import as_strong
from gpukern._trace._values._conversion import as_array, as_operand, common_dtype, known, node_of
from gpukern._trace._values._registry import implements
from gpukern._trace._values._stand_ins import Array, stand_in

# Older versions of NumPy round integers by giving back the very array.
_ROUNDING_KEEPS_INTEGERS = np.round(_integers := np.arange(1)) is _integers


def _plain(result: Any) -> Any:
    """A scalar for shape ()."""
    return result[()] if type(result) is Array and not result.ndim else result


@implements(np.ndarray.conj, np.ndarray.conjugate)
def _conjugate(a: Any) -> Any:
    """Unlike the ufunc, it gives a real array itself."""
    return np.conjugate(a) if a.dtype.kind == "c" else a


@implements(np.angle)
def _angle(z: Any, deg: bool = False) -> Any:
    z = as_strong(z)
    angle = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return angle * (180 / np.pi) if deg else angle


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    angle = np.pi * as_strong(x)
    if angle.dtype.kind == "c":
        angle = np.where(angle == 0, 1e-20, angle)
    else:  # It is even, and sensitivities allow a corner where they might refuse a test.
        angle = np.maximum(abs(angle), 1e-20)
    return np.sin(angle) / angle


@implements(np.round, np.around)
def _round(a: Any, decimals: Any = 0) -> Any:
    a, decimals = as_strong(a), known(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return _plain(a if _ROUNDING_KEEPS_INTEGERS else a.copy("K"))
    if a.dtype.kind != "f":
        refuse(f"it rounds values of type {a.dtype}")
    if not decimals:
        return np.rint(a)
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


implements(np.fix)(lambda x: np.trunc(as_strong(x)))
implements(np.isposinf)(lambda x: np.isinf(x := as_strong(x)) & ~np.signbit(x))
implements(np.isneginf)(lambda x: np.isinf(x := as_strong(x)) & np.signbit(x))
implements(np.isreal)(lambda x: as_strong(x).imag == 0)
implements(np.iscomplex)(lambda x: as_strong(x).imag != 0)


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = as_operand(a), as_operand(b)
    b = b * 1.0 if getattr(b, "dtype", np.dtype(int)).kind in "biu" else b
    is_close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return is_close | (np.isnan(a) & np.isnan(b)) if equal_nan else is_close


@implements(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return stand_in(node_of(_isclose(a, b, rtol, atol, equal_nan).all()), python=True)


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    a, b = as_array(a1), as_array(a2)
    return a.shape == b.shape and stand_in(node_of(np.equal(a, b).all()), python=True)


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = as_strong(x)
    value = np.zeros_like(x)
    for coefficient in as_array(p):
        value = value * x + coefficient
    return value


@implements("numpy.polynomial.polynomial.polyval")
def _polyval_rising(x: Any, c: Any) -> Any:
    c = as_array(c)
    if c.ndim != 1:
        refuse("it evaluates several polynomials in one call")
    x, c = as_operand(x), c if c.dtype.kind in "fc" else c.astype(float)
    value = c[-1] + x * 0
    for coefficient in c[-2::-1]:
        value = coefficient + value * x
    return value


@implements(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return as_array(a).reshape(-1, 1) * as_array(b).reshape(1, -1)


@implements(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    if np.ndim(start) or np.ndim(stop) or known(num) < 2:
        refuse("it calls np.linspace with arrays for its ends, or for fewer than two points")
    dtype = common_dtype(as_operand(start), as_operand(stop), 1.0)
    start, stop = (stand_in(node_of(x, dtype)) for x in (start, stop))
    step = (stop - start) / (num - 1 if endpoint else num)
    points = np.arange(num, dtype=dtype) * step + start
    if endpoint:
        points[-1] = stop
    return points
