"""Arithmetic on native arrays by C's rules, which PyCUDA's kernels follow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import gpukern as gk

Ufunc = Callable[..., Any]

SCALARS = (int, float, complex, np.number, np.bool_)
_linear_combination = gk.Elementwise(
    "T a, T x, T b, T y, T& z", "z = a * x + b * y", name="mul_add"
)


def common_dtype(*operands: Any) -> np.dtype[Any]:
    return np.result_type(*[getattr(x, "dtype", x) for x in operands])


def assign(target: gk.DeviceArray, source: gk.DeviceArray, stream: gk.Stream | None) -> None:
    """Copies with any cast."""
    with stream or target.device:
        target[...] = source


def gives_its_like(array: gk.DeviceArray, other: Any) -> bool:
    """A quick test that an operator's native result has the array's shape, strides and dtype."""
    dtype = array.dtype
    if not array._contiguous or not array.ndim:
        return False
    if type(other) is gk.DeviceArray:
        return other.dtype is dtype and other.shape == array.shape and dtype.kind in "iufc"
    return type(other) in (int, float, dtype.type) and dtype.kind in "fc"


def divide(a: Any, b: Any, *, out: Any = None, stream: gk.Stream | None = None) -> Any:
    """The quotient of integers is rounded toward zero."""
    if common_dtype(a, b).kind not in "biu":
        return gk.divide(a, b, out=out, stream=stream)
    multiple = gk.subtract(a, gk.fmod(a, b, stream=stream), stream=stream)
    return gk.floor_divide(multiple, b, out=out, stream=stream)


def combine_linearly(
    terms: Sequence[Any], dtype: np.dtype[Any], out: gk.DeviceArray, stream: gk.Stream | None
) -> None:
    """`a * x + b * y` of the four terms, computed in `dtype`."""
    terms = [
        x.astype(dtype, copy=False, stream=stream) if isinstance(x, gk.DeviceArray) else x
        for x in terms
    ]
    fits = out.dtype == dtype
    result = out if fits else gk.empty(out.shape, dtype, device=out.device, stream=stream)
    _linear_combination(*terms, result, stream=stream)
    if not fits:
        assign(out, result, stream)
