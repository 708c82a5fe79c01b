"""C++ types as plain data, and how they relate to NumPy's."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np


class Member(NamedTuple):
    name: str
    offset: int
    ctype: "CType"


class CType(NamedTuple):
    # "opaque" is a union, a struct with bit fields, or anything else known only by its size.
    kind: Literal["void", "number", "enum", "pointer", "array", "struct", "opaque"]
    name: str  # "*" for a pointer, and "&" for a reference
    size: int
    alignment: int = 1
    dtype: str = ""  # of a number, an enum or a pointer
    const: bool = False
    length: int = 0  # of an array
    element: "CType | None" = None  # of a pointer or an array
    members: tuple[Member, ...] = ()  # of a struct, or of the one behind a complex number

    @property
    def inner(self) -> "CType":
        """The element of what is known to be a pointer or an array."""
        assert self.element
        return self.element


class Function(NamedTuple):
    name: str
    parameters: tuple[tuple[str, CType], ...]
    result: CType


class Declarations(NamedTuple):
    """Both are keyed by the identity of a symbol."""

    functions: Mapping[str, Function]
    variables: Mapping[str, CType]


# Adjacent scalars of one dtype: their offset, dtype and total bytes.
Run = tuple[int, str, int]


def number_type(name: str, dtype: str) -> CType:
    """As in `number_type("long long", "i8")`."""
    return CType("number", name, np.dtype(dtype).itemsize, np.dtype(dtype).alignment, dtype)


def pointer_to(element: CType) -> CType:
    return CType("pointer", "*", size=8, alignment=8, dtype="u8", element=element)


def declaration(ctype: CType, name: str = "") -> str:
    """`const float* name`, or `double name[][3]`."""
    if ctype.kind == "array":
        return declaration(ctype.inner, f"{name}[{ctype.length}]")
    if ctype.kind == "pointer" and ctype.inner.kind == "array":
        return declaration(ctype.inner, f"{name}[]")
    if ctype.kind == "pointer":
        text = declaration(ctype.inner) + ctype.name
    else:
        text = f"const {ctype.name}" if ctype.const else ctype.name
    return f"{text} {name}" if name[:1] not in ("", "[") else text + name


def split_arrays(ctype: CType) -> tuple[CType, tuple[int, ...]]:
    """The innermost element type, and the shape."""
    shape = []
    while ctype.kind == "array":
        shape.append(ctype.length)
        ctype = ctype.inner
    return ctype, tuple(shape)


def is_const(ctype: CType) -> bool:
    return ctype.const or (ctype.kind == "array" and is_const(ctype.inner))


def pointees(ctype: CType) -> Iterator[CType]:
    """The types that the pointers in a value point to."""
    element, _ = split_arrays(ctype)
    if element.kind == "pointer":
        yield element.inner
    for member in element.members:
        yield from pointees(member.ctype)


def to_dtype(ctype: CType) -> np.dtype[Any]:
    element, shape = split_arrays(ctype)
    if shape:
        return np.dtype((to_dtype(element), shape))
    if ctype.dtype:
        return np.dtype(ctype.dtype)
    return _record_dtype(ctype)


def _record_dtype(ctype: CType) -> np.dtype[Any]:
    members = ctype.members
    if not members:
        return np.dtype([("bytes", np.uint8, (ctype.size,))])
    names, offsets, types = zip(*members, strict=True)
    formats = list(map(to_dtype, types))
    return np.dtype(
        {"names": names, "offsets": offsets, "formats": formats, "itemsize": ctype.size}
    )


def _scalars(dtype: np.dtype[Any], offset: int) -> Iterator[Run]:
    base = dtype.base
    if base.fields is None:
        part = np.dtype(f"{base.byteorder}f{base.itemsize // 2}") if base.kind == "c" else base
        yield offset, part.str, dtype.itemsize
        return
    for start in range(offset, offset + dtype.itemsize, base.itemsize or 1):
        for name in base.names or ():
            yield from _scalars(base.fields[name][0], start + base.fields[name][1])


def _layout(dtype: np.dtype[Any]) -> list[Run]:
    """Where the scalars are, however they are named and grouped. A complex is two reals."""
    runs: list[Run] = []
    for offset, scalar, size in sorted(_scalars(dtype, 0)):
        if runs and runs[-1][1] == scalar and runs[-1][0] + runs[-1][2] == offset:
            runs[-1] = (runs[-1][0], scalar, runs[-1][2] + size)
        else:
            runs.append((offset, scalar, size))
    return runs


def is_pair_of_reals(ctype: CType) -> bool:
    """Whether a struct has the layout of a complex number."""
    size = ctype.size
    return size in (8, 16) and _layout(_record_dtype(ctype)) == _layout(np.dtype(f"c{size}"))


def _names_agree(first: np.dtype[Any], second: np.dtype[Any]) -> bool:
    """Whether each name that both have is in the same place."""
    ours, theirs = first.base.fields, second.base.fields
    if not ours or not theirs:
        return True
    by_offset = {field[1]: field[0] for field in theirs.values()}
    return all(
        theirs.get(name, field)[1] == field[1]
        and (field[1] not in by_offset or _names_agree(field[0], by_offset[field[1]]))
        for name, field in ours.items()
    )


def holds(ctype: CType, dtype: np.dtype[Any]) -> bool:
    """Whether memory of this dtype may be seen as values of this type."""
    kind, size = ctype.kind, ctype.size
    if kind == "number" and not (dtype.names and ctype.members):
        return dtype == np.dtype(ctype.dtype)
    if kind in ("enum", "pointer"):
        return dtype.kind in "iu" and dtype.itemsize == size
    if kind == "opaque":
        return dtype.itemsize == size
    if dtype.hasobject or not dtype.itemsize or size % dtype.itemsize:
        return False
    if dtype.names is None:
        dtype = np.dtype((dtype, (size // dtype.itemsize,)))
    record = _record_dtype(ctype)
    if dtype == record:
        return True
    same_layout = dtype.itemsize == size and _layout(dtype) == _layout(record)
    return same_layout and _names_agree(dtype, record)
