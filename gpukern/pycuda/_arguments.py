"""Kernel arguments by PyCUDA's rules: pointers are addresses, and values are their bytes."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from gpukern import _core
from gpukern._compile import (
    CType,
    Parameter,
    ParameterKind,
    declaration,
    holds,
    number_type,
    split_arrays,
    typed_parameter,
)
from gpukern.pycuda._errors import warn
from gpukern.pycuda._memory import (
    DeviceAllocation,
    address_of,
    host_bytes,
    managed_allocation,
    mem_alloc,
    memcpy_dtoh,
    memcpy_htod,
)

ADDRESS = np.dtype(np.uint64)
_FLOAT32_LIMIT = 2.0**128 - 2.0**103  # From here on, rounding gives infinity.
_CODE = re.compile(r"(\d*)(\S)")


class ArgumentHandler:
    """A host array that a launch passes through a temporary allocation.

    A subclass may stand for other memory, and then needs only its own `get_device_alloc`. If it has
    `pre_call(stream)` or `post_call(stream)`, those run before and after the launch.
    """

    def __init__(self, ary: Any) -> None:
        self.array = ary
        self.dev_alloc: DeviceAllocation | None = None

    def get_device_alloc(self) -> DeviceAllocation:
        """The allocation, made on first use."""
        if self.dev_alloc is None:
            self.dev_alloc = mem_alloc(host_bytes(self.array).size)
        return self.dev_alloc


class In(ArgumentHandler):
    """Uploaded before the launch."""

    def pre_call(self, stream: Any) -> None:
        """Upload the array."""
        memcpy_htod(self.get_device_alloc(), self.array)


class Out(ArgumentHandler):
    """Downloaded after the launch, which waits for it."""

    def post_call(self, stream: Any) -> None:
        """Download the array."""
        memcpy_dtoh(self.array, self.get_device_alloc())


class InOut(In, Out):
    """Uploaded before the launch, and downloaded after it."""


class NeedsSteps(TypeError):
    """Nothing was launched, since a handler has steps. A plain call catches it, and runs them."""


def without_steps(argument: Any) -> Any:
    """For a handler, one with its memory and no steps."""
    if not isinstance(argument, ArgumentHandler):
        return argument
    idle = ArgumentHandler(getattr(argument, "array", None))
    idle.dev_alloc = argument.get_device_alloc()
    return idle


def _format_dtypes(text: str) -> Iterable[np.dtype[Any]]:
    for count, code in _CODE.findall(text.lstrip("@")):
        if code == "s":
            yield np.dtype(f"V{count or 1}")
        elif code in "?cbBhHiIlLqQnNPefdFD":
            yield from [np.dtype({"c": "b", "n": "q", "N": "Q"}.get(code, code))] * int(count or 1)
        elif code != "x":
            raise ValueError(f"{code!r} in {text!r} is no format character of the struct module")


def prepared_dtypes(arg_types: Iterable[Any]) -> list[np.dtype[Any]]:
    """Takes a format of the struct module, or a list of formats, dtypes and None for pointers."""
    dtypes: list[np.dtype[Any]] = []
    for item in [arg_types] if isinstance(arg_types, str) else arg_types:
        if isinstance(item, str):
            dtypes += _format_dtypes(item)
        elif isinstance(item, np.dtype) or np.generic in getattr(item, "__mro__", ()):
            dtypes.append(np.dtype(item))
        else:
            dtypes.append(ADDRESS)
    return dtypes


def guessed_type(ptx_type: str, size: int) -> CType:
    """The type of a parameter of PTX or a cubin. Any eight bytes may be a pointer."""
    if ptx_type in ("f32", "f64"):
        return CType(kind="number", name=ptx_type, size=size, alignment=size, dtype=f"f{size}")
    return CType(kind="opaque", name=ptx_type, size=size, alignment=1)


class Rules:
    """What one parameter makes of its arguments. `stated` is its dtype from prepare().

    The launch converts the usual ones itself (csrc/python/kernel/addresses.c). It asks here about
    each new dtype, and hands over all other values.
    """

    def __init__(self, kernel: str, name: str, ctype: CType, stated: np.dtype[Any] | None) -> None:
        self._name, self._ctype, self._size = name, ctype, ctype.size
        self._is_prepared, self._is_pointer = stated is not None, ctype.kind == "pointer"
        self._declaration = declaration(ctype) + (
            f", prepared as {stated}" if stated is not None and not self._is_pointer else ""
        )
        self._label = f"{kernel}: argument '{name}' ({self._declaration})"
        self._warned: set[np.dtype[Any]] = set()
        self._has_type = bool(ctype.dtype)
        may_be_pointer = self._is_pointer or ctype.name in ("u64", "s64", "b64", "b8[8]")
        self._dtype = ADDRESS if may_be_pointer else np.dtype(ctype.dtype or f"V{ctype.size}")
        if stated is not None and stated.kind in "biufc" and not self._is_pointer:
            self._prepare(stated)
        self._takes_addresses = self._dtype.kind in "iu" and self._size == ADDRESS.itemsize

    def _is_half(self, given: np.dtype[Any]) -> bool:
        """PyCUDA cannot pass a float16, so programs pass its bits."""
        return self._dtype == np.float16 and given == np.uint16

    def _prepare(self, stated: np.dtype[Any]) -> None:
        integers = stated.kind in "biu" and self._dtype.kind in "biu"
        if integers and self._dtype.kind == "b":
            return
        if stated.itemsize == self._size:
            if self._has_type and not (stated == self._dtype or integers or self._is_half(stated)):
                warn(f"{self._label} will reinterpret the bytes")
            self._dtype, self._has_type = stated, True
        elif self._has_type:
            warn(f"{self._label} has another size, to which it is converted")
        else:
            raise TypeError(f"{self._label} has {self._size} bytes, not {stated.itemsize}")

    def native(self) -> Parameter:
        bits = Parameter(ParameterKind.BITS, self._name, self._declaration, None, 0, self._size)
        bits = bits._replace(accepts=self._accepts_scalar, adapt=self._adapt)
        if self._dtype.kind != "V":
            ctype = number_type(self._declaration, f"{self._dtype.kind}{self._size}")
            bits = bits._replace(members=(typed_parameter(self._name, ctype, None, 0),))
        if not self._takes_addresses:
            return bits
        return bits._replace(kind=ParameterKind.ADDRESS, members=(bits,), accepts=self._check_array)

    def _warn_once(self, dtype: np.dtype[Any], message: str) -> None:
        if dtype not in self._warned:
            warn(f"{self._label} is given {message}")
            self._warned.add(dtype)

    def _check_array(self, dtype: np.dtype[Any]) -> bool:
        if self._is_pointer:
            element, _ = split_arrays(self._ctype.inner)
            if element.kind != "void" and element.name != "char" and not holds(element, dtype):
                self._warn_once(dtype, f"an array of {dtype}, whose bytes it will reinterpret")
        return True

    def _accepts_scalar(self, given: np.dtype[Any]) -> bool:
        """Whether its bits may pass or, if it has another size, its value."""
        same_size, wanted = given.itemsize == self._size, self._dtype
        integers = given.kind in "biu" and wanted.kind in "biu"
        if given.kind not in "biufc" or not self._has_type:
            return same_size and not given.hasobject
        if given == wanted or (integers and (same_size or wanted.kind == "b")):
            return True
        if same_size or (self._is_pointer and not integers):
            return self._is_half(given)
        if not self._is_prepared:  # PyCUDA would pass a part of it, or shift every later argument.
            self._warn_once(given, f"a {given}, which is converted")
        return True

    def _adapt(self, value: Any) -> Any:
        if self._takes_addresses and managed_allocation(value) is not None:
            self._check_array(value.dtype)
            return address_of(value)
        if isinstance(value, np.ndarray | np.generic | int | float | complex | bytes):
            return self._adapt_value(value)
        if not self._takes_addresses:
            raise TypeError(f"{self._label} takes a number, not {type(value).__name__}")
        if isinstance(value, ArgumentHandler):
            return self._adapt_handler(value)
        try:
            address = 0 if value is None else address_of(value)
        except TypeError as error:
            raise TypeError(f"{self._label}: {error}") from None
        if isinstance(value, _core.Wrapper) and hasattr(value, "dtype"):
            self._check_array(value.dtype)
        return address

    def _adapt_handler(self, handler: ArgumentHandler) -> Any:
        if isinstance(array := getattr(handler, "array", None), np.ndarray | np.generic):
            self._check_array(array.dtype)
        if hasattr(handler, "pre_call") or hasattr(handler, "post_call"):
            raise NeedsSteps(f"{self._label}: a prepared call cannot take In, Out or InOut")
        memory = handler.get_device_alloc()
        address = address_of(memory)
        return memory if address and isinstance(memory, DeviceAllocation) else address

    def _adapt_value(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if self._is_pointer and (value.size != 1 or value.dtype not in (np.int64, np.uint64)):
                raise TypeError(
                    f"{self._label} takes device memory, not a NumPy array; wrap it in In, Out or "
                    "InOut, or upload it with to_gpu()"
                )
            if value.size == 1 and not value.dtype.hasobject:
                value = value.reshape(())[()]
        kind = type(value).__name__
        is_number = isinstance(value, np.number | np.bool_ | int | float | complex)
        if not is_number or (isinstance(value, np.generic) and not self._has_type):
            data = host_bytes(value if isinstance(value, bytes) else np.asarray(value)).tobytes()
            if len(data) != self._size:
                raise TypeError(f"{self._label} has {self._size} bytes, but is given {len(data)}")
            return data
        if not self._has_type:
            raise TypeError(f"{self._label} takes a NumPy scalar, not {kind}")
        if isinstance(value, float) and self._dtype == np.float32:
            if not self._is_prepared and math.isfinite(value) and abs(value) >= _FLOAT32_LIMIT:
                raise OverflowError(f"{self._label} cannot hold the {kind} {value}")
            return np.float32(value)
        if not isinstance(value, np.generic) or self._accepts_scalar(value.dtype):
            return value
        if self._is_pointer:
            raise TypeError(f"{self._label} takes device memory or an address, not {kind}")
        if self._is_prepared:
            return value.item()
        warn(f"{self._label} is given a {value.dtype}, whose bytes it will reinterpret")
        return value.tobytes()
