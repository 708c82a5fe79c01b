"""ctypes structs and unions as arguments. Each becomes a NumPy scalar, whose layout is checked."""

import functools
import sys
from typing import Any

import numpy as np

_MOST_TYPES = 256


def _bytes_only(size: int) -> np.dtype[Any]:
    """As a C++ union has, or a struct with bit fields."""
    return np.dtype([("bytes", np.uint8, (size,))])


@functools.lru_cache(maxsize=_MOST_TYPES)
def _dtype(kind: Any) -> np.dtype[Any]:
    """np.dtype(kind) has no pointers or bit fields, and leaves out the fields of a base."""
    import ctypes

    size = ctypes.sizeof(kind)
    if issubclass(kind, ctypes.Array):
        return np.dtype((_dtype(kind._type_), (kind._length_,)))
    if issubclass(kind, ctypes.Union):
        return _bytes_only(size)
    if issubclass(kind, ctypes.Structure):
        owners = reversed(kind.__mro__)
        fields = [(owner, field) for owner in owners for field in vars(owner).get("_fields_", ())]
        if not fields or any(len(field) > 2 for _, field in fields):
            return _bytes_only(size)
        return np.dtype(
            {
                "names": [field[0] for _, field in fields],
                "formats": [_dtype(field[1]) for _, field in fields],
                "offsets": [getattr(owner, field[0]).offset for owner, field in fields],
                "itemsize": size,
            }
        )
    if issubclass(kind, ctypes._Pointer):
        return np.dtype(np.uint64)
    if issubclass(kind, ctypes.c_char):
        return np.dtype(np.int8)
    if getattr(kind, "_type_", "O") in "zZOu":
        raise TypeError(
            f"a kernel cannot use a ctypes field of type {kind.__name__}; "
            "for an address on the device, use c_void_p"
        )
    number: np.dtype[Any] = np.dtype(kind)
    return number


def as_record(value: Any) -> Any:
    """A structured scalar with the bytes of a ctypes struct or union. Other values stay."""
    ctypes = sys.modules.get("ctypes")
    if ctypes is None or not isinstance(value, ctypes.Structure | ctypes.Union):
        return value
    kind: Any = type(value)
    if not (dtype := _dtype(kind)).itemsize:
        raise TypeError(f"the ctypes struct {kind.__name__} has no fields")
    return np.frombuffer(bytes(value), dtype, count=1)[0]
