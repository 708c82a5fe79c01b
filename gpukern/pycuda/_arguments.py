"""Kernel arguments by PyCUDA's rules: pointers are addresses, and values are their bytes."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

import gpukern as gk
from gpukern._compile import CType, declaration, holds, split_arrays
from gpukern.pycuda._errors import warn
from gpukern.pycuda._memory import (
    DeviceAllocation,
    TypedMemory,
    address_of,
    host_bytes,
    mem_alloc,
    memcpy_dtoh,
    memcpy_htod,
)

ADDRESS = np.dtype(np.uint64)
_CODE = re.compile(r"(\d*)(\S)")


class ArgumentHandler:
    """A host array that a launch passes through a temporary allocation."""

    def __init__(self, ary: Any) -> None:
        self.array = ary
        self.dev_alloc: DeviceAllocation | None = None

    def get_device_alloc(self) -> DeviceAllocation:
        """The allocation, made on first use."""
        if self.dev_alloc is None:
            self.dev_alloc = mem_alloc(host_bytes(self.array).size)
        return self.dev_alloc

    def pre_call(self, stream: Any) -> None:
        """Runs before the launch."""

    def post_call(self, stream: Any) -> None:
        """Runs after the launch."""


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


def _is_dtype_at_home(dtype: np.dtype[Any], target: CType) -> bool:
    """Whether an array of this dtype is no surprise behind a pointer to `target`."""
    element, _ = split_arrays(target)
    if element.kind == "void" or element.name == "char":
        return True
    return holds(element, dtype)


class Parameter:
    """A kernel's parameter, which turns an argument into what the native kernel takes."""

    def __init__(self, kernel: str, name: str, ctype: CType) -> None:
        self._ctype = ctype
        self._label = f"{kernel}: argument '{name}' ({declaration(ctype)})"
        self._is_pointer = ctype.kind == "pointer"
        self.size = size = ctype.size
        if self._is_pointer or (ctype.name in ("u64", "s64", "b64", "b8[8]")):
            self._dtype = ADDRESS
        else:
            self._dtype = np.dtype(ctype.dtype or f"V{size}")
        self._is_bits = not ctype.dtype and not self._is_pointer

    def native_type(self) -> CType:
        name, size = declaration(self._ctype), self.size
        if self._dtype.kind == "V":
            return CType(kind="opaque", name=name, size=size, alignment=1)
        code = f"{self._dtype.kind}{size}"
        return CType(kind="number", name=name, size=size, alignment=size, dtype=code)

    def _takes_addresses(self) -> bool:
        return self._dtype.kind in "iu" and self.size == ADDRESS.itemsize

    def check_dtype(self, dtype: np.dtype[Any]) -> None:
        if self._is_pointer and not _is_dtype_at_home(dtype, self._ctype.inner):
            warn(f"{self._label} is given an array of {dtype}, whose bytes it will reinterpret")

    def convert(self, value: Any, usual: set[object], stated: np.dtype[Any] | None = None) -> Any:
        """`stated` is the dtype from prepare().

        If values of this kind need no more than unwrapping, the kind is added to `usual`.
        """
        if isinstance(value, np.ndarray | np.generic | int | float | complex | bytes):
            return self._convert_value(value, usual, stated)
        if not self._takes_addresses():
            raise TypeError(f"{self._label} takes a number, not {type(value).__name__}")
        if value is None:
            return 0
        if isinstance(value, ArgumentHandler):
            if isinstance(value.array, np.ndarray | np.generic):
                self.check_dtype(value.array.dtype)
            return int(value.get_device_alloc())
        try:
            address = address_of(value)
        except TypeError as error:
            raise TypeError(f"{self._label}: {error}") from None
        if isinstance(value, TypedMemory | gk.DeviceArray) and value.dtype not in usual:
            self.check_dtype(value.dtype)
            usual.add(value.dtype)
        elif isinstance(value, DeviceAllocation):
            usual.add(type(value))
        return address

    def _convert_value(self, value: Any, usual: set[object], stated: np.dtype[Any] | None) -> Any:
        kind = type(value)
        if isinstance(value, np.ndarray) and value.size == 1 and not value.dtype.hasobject:
            if self._is_pointer and value.dtype not in (np.int64, np.uint64):
                raise self._refuse_array()
            value = value.reshape(())[()]
        if isinstance(value, np.ndarray) or kind is bytes or isinstance(value, np.void):
            return self._convert_bytes(value)
        if stated is not None and stated.kind != "V":
            value = self._as_stated(value, stated)
        if self._is_pointer and not isinstance(value, int | np.integer):
            raise TypeError(f"{self._label} takes device memory or an address, not {kind.__name__}")
        if not isinstance(value, np.generic):
            if self._is_bits and not (self._takes_addresses() and isinstance(value, int)):
                raise TypeError(f"{self._label} takes a NumPy scalar, not {kind.__name__}")
            usual.add(kind)
            return value
        # A kind is usual if the native kernel converts it alike. That refuses an integer with the
        # wrong sign, which then comes here to be wrapped.
        converted, is_usual = self._convert_scalar(value)
        if is_usual and kind is not np.ndarray and (kind is type(value) or not self._is_bits):
            usual.add(kind)
        return converted

    def _as_stated(self, value: Any, stated: np.dtype[Any]) -> Any:
        if stated.kind in "iu" and not isinstance(value, int | np.integer | np.bool_):
            raise TypeError(f"{self._label} was prepared as {stated}, but is given {value!r}")
        try:
            return stated.type(int(value) if stated.kind in "iu" else value)
        except (OverflowError, TypeError) as error:
            raise type(error)(f"{self._label} was prepared as {stated}: {error}") from None

    def _convert_scalar(self, value: np.generic) -> tuple[Any, bool]:
        given, wanted = value.dtype, self._dtype
        integers = given.kind in "biu" and wanted.kind in "biu"
        if integers and wanted.kind == "b":
            return bool(value), True
        if given == wanted or (integers and given.itemsize == self.size):
            return value.view(wanted), True
        if self._is_bits:
            return self._convert_bytes(value), wanted.kind == "V"
        if given.itemsize == self.size:
            warn(f"{self._label} is given a {given}, whose bytes it will reinterpret")
            return value.view(wanted), False
        # PyCUDA would pass a part of it, or shift every later argument.
        warn(f"{self._label} is given a {given}, which is converted")
        return value, True

    def _refuse_array(self) -> TypeError:
        return TypeError(
            f"{self._label} takes device memory, not a NumPy array; wrap it in In, Out or InOut, "
            "or upload it with to_gpu()"
        )

    def _convert_bytes(self, value: Any) -> Any:
        if self._is_pointer and isinstance(value, np.ndarray):
            raise self._refuse_array()
        data = host_bytes(value if isinstance(value, bytes) else np.asarray(value))
        if data.size != self.size:
            raise TypeError(f"{self._label} has {self.size} bytes, but is given {data.size}")
        return data.view(self._dtype)[0]
