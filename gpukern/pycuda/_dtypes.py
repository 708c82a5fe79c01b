"""The C names of dtypes, and C declarations of arguments."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpukern.pycuda._errors import TEXTURES, refuse

_dtypes: dict[str, np.dtype[Any]] = {}
_names: dict[np.dtype[Any], str] = {}

_QUALIFIER = re.compile(r"\b(?:const|volatile|restrict|__restrict|__restrict__)\b")
_DECLARATION = re.compile(
    r"(?P<type>[^*]*[^*\s])\s*(?P<stars>[*\s]*)\b(?P<name>\w+)\s*(?P<brackets>(?:\[[\d\s]*\]\s*)*)"
)


class TypeNameNotKnown(RuntimeError):
    """No dtype is registered for a C type's name."""


def _key(name: str) -> str:
    """One spelling for `long unsigned int` and `unsigned long`."""
    words = name.split()
    if not set(words) <= {"signed", "unsigned", "char", "short", "int", "long"}:
        return "".join(words)
    return " ".join(sorted(word for word in words if word not in ("signed", "int")))


def get_or_register_dtype(
    c_names: str | Iterable[str], dtype: DTypeLike | None = None
) -> np.dtype[Any]:
    """The dtype of these C types. Given a `dtype`, it is registered for them first."""
    names = [c_names] if isinstance(c_names, str) else list(c_names)
    if dtype is None:
        if _key(names[0]) not in _dtypes:
            raise TypeNameNotKnown(f"no dtype is registered for {names[0]}")
        return _dtypes[_key(names[0])]
    wanted = np.dtype(dtype)
    for name in names:
        if (known := _dtypes.setdefault(_key(name), wanted)) != wanted:
            raise RuntimeError(f"{name} is already registered, as {known}")
    _names.setdefault(wanted, names[0])
    return wanted


def register_dtype(dtype: DTypeLike, c_names: str | Iterable[str], alias_ok: bool = False) -> None:
    """Give a dtype its C names. One that has another already needs `alias_ok`."""
    names = [c_names] if isinstance(c_names, str) else list(c_names)
    if (known := _names.get(np.dtype(dtype), names[0])) not in names and not alias_ok:
        raise RuntimeError(f"{np.dtype(dtype)} is already registered, as {known}")
    get_or_register_dtype(names, dtype)


def dtype_to_ctype(dtype: DTypeLike, with_fp_tex_hack: bool = False) -> str:
    """The C name of a dtype."""
    if with_fp_tex_hack:
        refuse(TEXTURES, "with_fp_tex_hack")
    if dtype is None or np.dtype(dtype) not in _names:
        raise ValueError(f"{dtype} has no C type; name one with register_dtype()")
    return _names[np.dtype(dtype)]


class Argument:
    """A parameter of a generated kernel."""

    def __init__(self, dtype: DTypeLike, name: str) -> None:
        self.dtype, self.name = np.dtype(dtype), name
        self._ctype: str | None = None  # as it was written, since `long long` is not `long`

    def declarator(self) -> str:
        """Its C declaration."""
        star = "*" if isinstance(self, VectorArg) else ""
        return f"{self._ctype or dtype_to_ctype(self.dtype)} {star}{self.name}"

    @property
    def struct_char(self) -> str:
        """Its format for `Function.prepare`."""
        if isinstance(self, VectorArg):
            return "P"
        return f"{self.dtype.itemsize}s" if self.dtype.kind == "V" else self.dtype.char

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.dtype})"


class VectorArg(Argument):
    """A pointer to elements of this dtype."""


class ScalarArg(Argument):
    """A value of this dtype."""


def parse_c_arg(c_arg: str) -> Argument:
    """Read a declaration such as `const float *x`."""
    match = _DECLARATION.fullmatch(_QUALIFIER.sub(" ", c_arg).strip())
    if not match:
        raise ValueError(f"{c_arg.strip()!r} is not a type followed by a name")
    if _key(match["type"]) not in _dtypes:
        raise ValueError(f"the type {match['type']} is unknown; name it with register_dtype()")
    kind = VectorArg if "*" in match["stars"] or match["brackets"] else ScalarArg
    argument = kind(_dtypes[_key(match["type"])], match["name"])
    # A source sees the names of stdint.h only if it includes that.
    argument._ctype = None if match["type"].endswith("_t") else " ".join(match["type"].split())
    return argument


def get_arg_type(c_arg: str) -> str:
    """The format of a declaration, for `Function.prepare`."""
    return parse_c_arg(c_arg).struct_char


def parse_arguments(arguments: str | Iterable[Argument]) -> list[Argument]:
    return list(map(parse_c_arg, arguments.split(",")) if isinstance(arguments, str) else arguments)


class vec:
    """CUDA's vector types as dtypes, `vec.float4`, and their values, `vec.make_float4(...)`."""


def _add_vector(name: str, scalar: str, count: int) -> None:
    dtype = get_or_register_dtype(name, [(field, scalar) for field in "xyzw"[:count]])

    def make(*values: Any, **named: Any) -> NDArray[Any]:
        fields = dict(zip("xyzw", values, strict=False)) | named
        if len(values) + len(named) != count or set(fields) != set("xyzw"[:count]):
            raise TypeError(f"make_{name}() takes {', '.join('xyzw'[:count])}")
        return np.array(tuple(fields[field] for field in "xyzw"[:count]), dtype)

    setattr(vec, name, dtype)
    setattr(vec, f"make_{name}", staticmethod(make))


def _register_built_ins() -> None:
    for code, names in {
        "?": ["bool"],
        "i1": ["signed char", "int8_t"],
        "u1": ["unsigned char", "uint8_t"],
        "i2": ["short", "int16_t"],
        "u2": ["unsigned short", "ushort", "uint16_t"],
        "i4": ["int", "int32_t"],
        "u4": ["unsigned", "uint", "uint32_t"],
        "i8": ["long", "long long", "int64_t", "ptrdiff_t"],
        "u8": ["unsigned long", "unsigned long long", "ulong", "uint64_t", "size_t"],
        "f4": ["float"],
        "f8": ["double"],
        "c8": ["pycuda::complex<float>"],
        "c16": ["pycuda::complex<double>"],
    }.items():
        get_or_register_dtype(names, code)
    scalars = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "longlong": "i8"}
    scalars |= {f"u{name}": f"u{code[1]}" for name, code in scalars.items()}
    for name, code in {**scalars, "float": "f4", "double": "f8"}.items():
        for count in range(1, 5):
            _add_vector(f"{name}{count}", code, count)


_register_built_ins()
