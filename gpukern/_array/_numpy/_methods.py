"""The array's methods that are NumPy's functions. csrc/python/array/methods.h lists them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._array._numpy._entries import entries
from gpukern._array._numpy._table import Lacking
from gpukern._array._views import place_of
from gpukern._core import DeviceArray


def _flatten(array: DeviceArray, order: str = "C") -> DeviceArray:
    flat: DeviceArray = entries()[np.ravel].run(array, order)
    return flat.copy() if np.may_share_memory(flat, array) or not flat.size else flat


def _transpose(array: DeviceArray, *axes: Any) -> Any:
    return np.transpose(array, axes[0] if len(axes) == 1 else axes or None)


def _tolist(array: DeviceArray) -> Any:
    return array.get().tolist()


_UNLIKE_THE_FUNCTION: dict[str, Callable[..., Any]] = {
    "flatten": _flatten,
    "transpose": _transpose,
    "tolist": _tolist,
}


def array_method(
    array: DeviceArray, name: str, args: tuple[Any, ...], kwargs: dict[str, Any] | None
) -> Any:
    """Where NumPy's function would download the array, its method refuses."""
    options = dict(kwargs or {})
    place = place_of(array, options.pop("stream", None))
    run = _UNLIKE_THE_FUNCTION.get(name) or entries()[getattr(np, name)].run
    try:
        with place:
            return run(array, *args, **options)
    except Lacking as reason:
        raise TypeError(f"{name}(): {reason}; numpy.{name} computes it on the host") from None
