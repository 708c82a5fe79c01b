"""NumPy's ufuncs on device arrays, and the turn that other types get (NEP 13)."""

from typing import Any

import numpy as np

from gpukern import _core
from gpukern._array import _functions
from gpukern._array._creation import asarray, empty_like
from gpukern._array._interop import share_array
from gpukern._array._numpy._adding import add_at
from gpukern._array._numpy._table import Lacking
from gpukern._array._numpy._traced import run_traced
from gpukern._array._products import matmul
from gpukern._array._ufuncs import copy_where
from gpukern._array._views import device_array
from gpukern._core import DeviceArray

_ON_DEVICE: dict[np.ufunc, Any] = {
    ufunc: function
    for name, function in vars(_functions).items()
    if isinstance(ufunc := vars(np).get(name), np.ufunc)
}
_ON_DEVICE |= {np.radians: _functions.deg2rad, np.degrees: _functions.rad2deg}
_ON_DEVICE[np.matmul] = matmul

_REDUCTIONS: dict[tuple[np.ufunc, str], Any] = {
    (np.add, "reduce"): _core.sum,
    (np.multiply, "reduce"): _core.prod,
    (np.maximum, "reduce"): _core.max,
    (np.minimum, "reduce"): _core.min,
    (np.fmax, "reduce"): _core.nanmax,
    (np.fmin, "reduce"): _core.nanmin,
    (np.logical_or, "reduce"): _core.any,
    (np.logical_and, "reduce"): _core.all,
    (np.add, "accumulate"): _core.cumsum,
    (np.multiply, "accumulate"): _core.cumprod,
}

_NUMPYS_OWN = np.ndarray.__array_ufunc__


def overrides_ufuncs(operand: Any) -> bool:
    """Whether its type decides what a ufunc does. An array that we can share is just an operand."""
    kind = type(operand)
    if getattr(kind, "__array_ufunc__", _NUMPYS_OWN) is _NUMPYS_OWN:
        return False
    # A wrapper may forward these attributes to what it holds, so the type must have them.
    is_array = hasattr(kind, "__cuda_array_interface__") or hasattr(kind, "__dlpack__")
    return not is_array or share_array(operand) is None


def defer_operator(name: str, left: Any, right: Any, out: DeviceArray | None) -> Any:
    """An operator between a device array and an operand that overrides ufuncs, as ndarray's is."""
    ufunc = getattr(np, name)
    if out is not None:
        return ufunc(left, right, out=(out,))
    other = right if isinstance(left, DeviceArray) else left
    return NotImplemented if type(other).__array_ufunc__ is None else ufunc(left, right)


def _traced_ufunc(
    name: str, function: Any, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Its operands are those that our own ufuncs take."""
    out = options.pop("out", ())
    arrays: list[Any] = [x if np.isscalar(x) else share_array(x) for x in inputs]
    if any(x is None for x in arrays) or not any(type(x) is DeviceArray for x in arrays):
        raise Lacking("an operand is on the host; see gk.asarray()")
    with next(x.device for x in arrays if type(x) is DeviceArray):
        result = run_traced(function, tuple(arrays), options)
        if not out:
            return result
        target = device_array(name, out[0])
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise TypeError(f"{name}() cannot cast {result.dtype} to {target.dtype}")
        is_elementwise = isinstance(function, np.ufunc) and function.signature is None
        if not is_elementwise and result.shape != target.shape:
            raise ValueError(f"{name}() gives shape {result.shape}, but out has {target.shape}")
        target[...] = result
        return target


def _only_where(
    ufunc: np.ufunc, inputs: tuple[Any, ...], where: Any, out: Any = (None,), **options: Any
) -> Any:
    """All elements are computed, and those that the mask selects are stored."""
    name = ufunc.__name__
    if any(x is None for x in out):
        raise TypeError(f"{name}() with where= needs out=, for the elements that it leaves out")
    targets = [device_array(name, x) for x in out]
    is_scalar = np.isscalar(where)
    mask = asarray(where, device=targets[0].device) if is_scalar else device_array(name, where)
    if mask.dtype != bool:
        raise TypeError(f"where= of {name}() must be of bools, not {mask.dtype}")
    if len(targets) > 1:
        mask = mask.copy()  # It may overlap the first.
    results = tuple(map(empty_like, targets))
    array_ufunc(ufunc, "__call__", *inputs, out=results, **options)
    for result, target in zip(results, targets, strict=True):
        copy_where(mask, result, target)
    return targets[0] if len(targets) == 1 else tuple(targets)


def array_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """DeviceArray.__array_ufunc__, once C has seen that no operand overrides ufuncs."""
    if options.get("where") is True:
        del options["where"]
    if method == "__call__" and "where" in options:
        return _only_where(ufunc, inputs, **options)
    if method == "__call__" and ufunc in _ON_DEVICE:
        return _ON_DEVICE[ufunc](*inputs, **options)
    reduction = _REDUCTIONS.get((ufunc, method))
    if reduction and "where" not in options and "initial" not in options:
        (out,) = options.pop("out", (None,))
        return reduction(*inputs, **{"axis": 0, "out": out, **options})
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    try:
        if method == "at" and ufunc in (np.add, np.subtract):
            return add_at(ufunc, *inputs)
        if method == "at":
            raise Lacking("of such methods it has only add.at and subtract.at")
        return _traced_ufunc(
            name, ufunc if method == "__call__" else getattr(ufunc, method), inputs, options
        )
    except Lacking as reason:
        raise TypeError(
            f"gpukern cannot run {name} on the device, since {reason}. Write it as a "
            "gk.Elementwise, gk.Reduction or gk.Scan, or download the array with get()"
        ) from None
