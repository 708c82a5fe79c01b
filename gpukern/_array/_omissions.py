"""What to tell someone who looks for one of NumPy's names that gpukern does not have."""

import numpy as np

from gpukern._array._numpy import entries, traced_version

_OTHER_LIBRARY = "share the array with CuPy or PyTorch, as in cupy.from_dlpack(x)"
_ON_DEVICE = "takes device arrays, and computes on the device"
_INSTEAD = {
    "array": "use gk.asarray",
    "ndarray": "use gk.DeviceArray",
    "allclose": "use gk.max_error, or gk.testing.assert_allclose",
    "ascontiguousarray": "use x.copy()",
    "copy": "use x.copy()",
    "reshape": "use x.reshape(shape)",
    "fft": f"numpy.fft {_ON_DEVICE}",
    "linalg": f"use gk.norm or numpy.linalg; for large factorisations, {_OTHER_LIBRARY}",
    "sort": _OTHER_LIBRARY,
    "argsort": _OTHER_LIBRARY,
}


def instead_of(name: str) -> str:
    """The end of an AttributeError's message."""
    if name in _INSTEAD:
        return f"; {_INSTEAD[name]}"
    if name.startswith("_") or name not in np.__all__:
        return ""
    found = vars(np).get(name)  # getattr would import a submodule
    if isinstance(found, type | float):
        return f"; use numpy.{name}"
    if callable(found) and (found in entries() or traced_version(found)):
        return f"; numpy.{name} {_ON_DEVICE}"
    if isinstance(found, np.ufunc):
        return "; write it as a gk.Elementwise"
    return f"; numpy.{name} works on the host, and gk.asarray uploads what it gives"
