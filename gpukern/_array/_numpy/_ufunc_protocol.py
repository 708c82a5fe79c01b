"""NumPy's ufuncs on device arrays, and the turn that other types get (NEP 13)."""

from typing import Any

import numpy as np

from gpukern import _core
from gpukern._array import _functions
from gpukern._array._interop import share_array
from gpukern._core import DeviceArray

_ON_DEVICE: dict[np.ufunc, Any] = {
    ufunc: function
    for name, function in vars(_functions).items()
    if isinstance(ufunc := vars(np).get(name), np.ufunc)
}
_ON_DEVICE |= {np.radians: _functions.deg2rad, np.degrees: _functions.rad2deg}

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


def array_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """DeviceArray.__array_ufunc__, once C has seen that no operand overrides ufuncs."""
    if method == "__call__" and ufunc in _ON_DEVICE:
        return _ON_DEVICE[ufunc](*inputs, **options)
    if reduction := _REDUCTIONS.get((ufunc, method)):
        (out,) = options.pop("out", (None,))
        return reduction(*inputs, **{"axis": 0, "out": out, **options})
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    raise TypeError(
        f"gpukern cannot run {name} on the device. Write it as a gk.Elementwise, gk.Reduction or "
        "gk.Scan, or download the array with get()"
    )
