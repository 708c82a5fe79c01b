"""The C library's functions, for each element of a GPUArray."""

from typing import Any

import numpy as np

import gpukern as gk
from gpukern.pycuda._arithmetic import Ufunc
from gpukern.pycuda._array import GPUArray, apply, require_array
from gpukern.pycuda._context import Stream, native_stream

__all__ = [
    "acos", "asin", "atan", "ceil", "cos", "cosh", "exp", "fabs", "floor", "fmod", "frexp", "ldexp",
    "log", "log10", "modf", "sin", "sinh", "sqrt", "tan", "tanh",
]  # fmt: skip


def _unary(name: str, ufunc: Ufunc) -> Ufunc:
    def function(
        array: GPUArray,
        stream_or_out: Any = None,
        *,
        out: GPUArray | None = None,
        stream: Stream | None = None,
    ) -> GPUArray:
        if isinstance(stream_or_out, GPUArray):
            out = stream_or_out
        elif stream_or_out is not None:
            stream = stream_or_out
        if require_array(array).dtype.kind in "fc":
            return apply(ufunc, [array], array.dtype, out, stream)
        # As in C, an integer goes through a double and back.
        out = array._new_like_me() if out is None else out
        return apply(ufunc, [array.astype(np.float64, stream)], array.dtype, out, stream)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"C's {name}, in the array's dtype. `out` or `stream` may come second."
    return function


fabs, ceil, floor = _unary("fabs", gk.absolute), _unary("ceil", gk.ceil), _unary("floor", gk.floor)
exp, sqrt = _unary("exp", gk.exp), _unary("sqrt", gk.sqrt)
log, log10 = _unary("log", gk.log), _unary("log10", gk.log10)
sin, cos, tan = _unary("sin", gk.sin), _unary("cos", gk.cos), _unary("tan", gk.tan)
asin, acos, atan = _unary("asin", gk.arcsin), _unary("acos", gk.arccos), _unary("atan", gk.arctan)
sinh, cosh, tanh = _unary("sinh", gk.sinh), _unary("cosh", gk.cosh), _unary("tanh", gk.tanh)


def fmod(arg: GPUArray, mod: GPUArray, stream: Stream | None = None) -> GPUArray:
    """The remainder of `arg / mod`, with the sign of `arg`."""
    return apply(gk.fmod, (arg, mod), require_array(arg).dtype, None, stream)


def ldexp(significand: GPUArray, exponent: GPUArray, stream: Stream | None = None) -> GPUArray:
    """`significand * 2**exponent`. An exponent's fraction is dropped."""
    whole = require_array(exponent).astype(np.int32, stream)
    return apply(gk.ldexp, (significand, whole), require_array(significand).dtype, None, stream)


def _split(ufunc: Ufunc, arg: GPUArray, stream: Stream | None) -> tuple[GPUArray, GPUArray]:
    queue = native_stream(stream)
    results = require_array(arg)._new_like_me(), arg._new_like_me()
    for result, part in zip(results, ufunc(arg._native(), stream=queue), strict=True):
        result._native().set(part, stream=queue)
    return results


def frexp(arg: GPUArray, stream: Stream | None = None) -> tuple[GPUArray, GPUArray]:
    """Significands and exponents, both in the dtype of `arg`."""
    return _split(gk.frexp, arg, stream)


def modf(arg: GPUArray, stream: Stream | None = None) -> tuple[GPUArray, GPUArray]:
    """Fractional and whole parts."""
    return _split(gk.modf, arg, stream)
