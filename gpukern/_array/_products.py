"""Products of matrices and vectors. Each is one reduction along an axis of broadcast views."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _reductions
from gpukern._array._builtins import own_program
from gpukern._array._interop import share_array
from gpukern._array._planner import Kind
from gpukern._array._plans import DType, Plan, Role, body_struct
from gpukern._array._views import device_array, place_of
from gpukern._core import Device, DeviceArray, Stream


def _plan(device: Device, *dtypes: DType) -> Plan:
    plan = _reductions.plan(own_program("array/reductions.cu"), "dot", None, dtypes)
    return plan._replace(roles=bytes([Role.INPUT] * 2), members=body_struct({}))


@functools.cache
def _reduction() -> Callable[..., Any]:
    return _core.make_generated("matmul", Kind.REDUCTION, _plan)


def sum_of_products(a: DeviceArray, b: DeviceArray) -> Any:
    """Along their last axes, which are as long; the others broadcast. Two vectors give a scalar."""
    return _core.dot(a, b) if a.ndim == b.ndim == 1 else _reduction()(a, b, axis=-1)


def _product(a: DeviceArray, b: DeviceArray) -> Any:
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"matmul(): shapes {a.shape} and {b.shape} are not aligned")
    if b.ndim == 1:
        return sum_of_products(a, b)
    if a.ndim == 1:
        return sum_of_products(b.mT, a)
    if a.shape[:-2] != b.shape[:-2]:
        np.broadcast_shapes(a.shape[:-2], b.shape[:-2])  # Its error has the shapes as given.
    return sum_of_products(a[..., None, :], b.mT[..., None, :, :])


def matmul(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    stream: Stream | None = None,
) -> Any:
    """`a @ b`, as numpy.matmul gives it. Two vectors give a NumPy scalar, unless `out` is given.

    A product with a vector runs at the speed of memory. Two large matrices are cuBLAS's job.
    """
    left, right = device_array("matmul", a), device_array("matmul", b)
    if out is None and dtype is None and stream is None:
        return _product(left, right)
    with place_of(left, stream):
        if dtype is not None:
            for x in (left, right):
                _check_cast(x.dtype, np.dtype(dtype))
            left, right = left.astype(dtype, copy=False), right.astype(dtype, copy=False)
        if out is None:
            return _product(left, right)
        target = device_array("matmul", out[0] if isinstance(out, tuple) else out)
        natural = np.result_type(left.dtype, right.dtype)
        _check_cast(natural, target.dtype)
        if left.ndim == right.ndim == 1:
            result = _core.dot(left, right, out=_core.empty((), natural))
        else:
            result = _product(left, right)
        if result.shape != target.shape:
            raise ValueError(f"matmul() gives shape {result.shape}, but out has {target.shape}")
        target[...] = result
        return target


def _check_cast(source: DType, target: DType) -> None:
    if not np.can_cast(source, target, "same_kind"):
        raise TypeError(f"matmul() cannot cast {source} to {target} by the rule 'same_kind'")


def matrix_product(a: Any, b: Any, out: DeviceArray | None = None) -> Any:
    """DeviceArray.__matmul__, reflected too, and in place with `out`."""
    if out is None and type(a) is DeviceArray and type(b) is DeviceArray:
        return _product(a, b)
    known = (np.ndarray, np.generic, int, float, complex, list, tuple)
    if any(share_array(x) is None and not isinstance(x, known) for x in (a, b)):
        return NotImplemented
    return matmul(a, b, out)
