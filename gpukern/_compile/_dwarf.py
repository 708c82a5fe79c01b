"""The C++ declarations of kernels and variables, from the DWARF in a debug compile's PTX."""

import inspect
import io
import re
from collections.abc import Collection
from typing import Any

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from gpukern._compile import _source_text, _symbols
from gpukern._compile._types import (
    CType,
    Declarations,
    Function,
    Member,
    is_pair_of_reals,
    pointer_to,
)
from gpukern._errors import CompileError

MAX_DEPTH = 64
MAX_TYPES = 50_000  # in one declaration
# Through a pointer's pointer, only the size of a struct matters. This also ends recursive types.
_POINTERS_FOLLOWED = 2

_KINDS = {2: "b", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}  # by DW_AT_encoding
_VECTOR = re.compile(r"(?:u?(?:char|short|int|long|longlong)|float|double)[24](?:_(16|32)a)?")


def _section(ptx: str, name: str) -> DebugSectionDescriptor:
    """Assemble a section. Its references to labels become 0: none is needed."""
    match = re.search(rf"\.section\s+\.{name}\s*\{{([^}}]*)\}}", ptx)
    data = bytearray()
    for bits, values in re.findall(r"^\s*\.b(\d+)\s+([^/\n]*)", match[1] if match else "", re.M):
        for value in values.split(","):
            number = int(value) if value.strip().lstrip("-").isdigit() else 0
            data += (number % (1 << int(bits))).to_bytes(int(bits) // 8, "little")
    return DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)


def _attribute(entry: Any, name: str, default: Any = None) -> Any:
    found = entry.attributes.get(f"DW_AT_{name}")
    return default if found is None else found.value


def _text(entry: Any, name: str = "name") -> str:
    return str(_attribute(entry, name, b"").decode(errors="replace"))


def _children(entry: Any, *tags: str) -> list[Any]:
    return [x for x in entry.iter_children() if x.tag in [f"DW_TAG_{tag}" for tag in tags]]


def _member_offset(member: Any) -> int:
    location = _attribute(member, "data_member_location", 0)
    if isinstance(location, int):
        return location
    # DW_OP_plus_uconst, then the offset in LEB128.
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(location[1:]))


def _opaque(name: str, size: int) -> CType:
    return CType(kind="opaque", name=name, size=size, alignment=1)


def _number(name: str, dtype: str, size: int, alignment: int) -> CType:
    return CType(kind="number", name=name, size=size, alignment=alignment, dtype=f"{dtype}{size}")


class _TypeReader:
    """Reads the type of one declaration."""

    def __init__(self, alignments: dict[str, int]) -> None:
        self.alignments = alignments
        self.budget = MAX_TYPES

    def type_of(self, owner: Any, depth: int = 0, pointers: int = 0) -> CType:
        self.budget -= 1
        if depth > MAX_DEPTH or self.budget < 0:
            raise CompileError(
                f"a kernel parameter or variable has a type that is nested more than {MAX_DEPTH} "
                f"deep or has more than {MAX_TYPES} parts"
            )
        if "DW_AT_type" not in owner.attributes:
            return CType(kind="void", name="void", size=0, alignment=1)
        entry = owner.get_DIE_from_attribute("DW_AT_type")
        tag = entry.tag.removeprefix("DW_TAG_").removesuffix("_type")
        name, size = _symbols.type_name(_text(entry)), _attribute(entry, "byte_size", 0)
        if tag in ("const", "volatile", "restrict", "typedef"):
            inner = self.type_of(entry, depth + 1, pointers)
            if tag == "const":
                inner = inner._replace(const=True)
            if tag == "typedef" and not inner.name:
                inner = inner._replace(name=name)
            return self._aligned(inner, name) if tag == "typedef" else inner
        if tag in ("pointer", "reference", "rvalue_reference"):
            element = self.type_of(entry, depth + 1, pointers + 1)
            return pointer_to(element)._replace(name="*" if tag == "pointer" else "&")
        if tag == "array":
            return self._array(entry, self.type_of(entry, depth + 1, pointers))
        if tag == "base":
            kind = _KINDS.get(_attribute(entry, "encoding"))
            return _number(name, kind, size, size) if kind and size <= 8 else _opaque(name, size)
        if tag == "enumeration":
            values = [_attribute(x, "const_value", 0) for x in _children(entry, "enumerator")]
            kind = "u" if max(values, default=0) >= 1 << (8 * size - 1) else "i"
            return CType(kind="enum", name=name, size=size, alignment=size, dtype=f"{kind}{size}")
        if tag in ("structure", "class") and size and pointers <= _POINTERS_FOLLOWED:
            return self._aligned(self._struct(entry, name, size, depth, pointers), name)
        if size:
            return self._aligned(_opaque(name, size), name)
        return CType(kind="void", name=name or "function", size=0, alignment=1)

    def _aligned(self, ctype: CType, name: str) -> CType:
        declared = self.alignments.get(name.partition("<")[0], 1)
        if ctype.size % declared == 0:  # If not, another type of this name declared it.
            return ctype._replace(alignment=max(ctype.alignment, declared))
        return ctype

    @staticmethod
    def _array(entry: Any, ctype: CType) -> CType:
        for extent in reversed(_children(entry, "subrange_type")):
            count = _attribute(extent, "count", _attribute(extent, "upper_bound", -1) + 1)
            size = count * ctype.size
            ctype = CType("array", "", size, ctype.alignment, length=count, element=ctype)
        return ctype

    def _struct(self, entry: Any, name: str, size: int, depth: int, pointers: int) -> CType:
        members: list[Member] = []
        for child in _children(entry, "inheritance", "member"):
            if "DW_AT_bit_size" in child.attributes:
                return _opaque(name, size)
            label, offset = _text(child), _member_offset(child)
            ctype = self.type_of(child, depth + 1, pointers)
            # Older versions of NVRTC give a base class as a member.
            is_base = child.tag == "DW_TAG_inheritance" or label.startswith("__b_")
            if is_base and (ctype.kind == "struct" or ctype.members):
                members += [x._replace(offset=offset + x.offset) for x in ctype.members]
            elif not label.startswith("__nv_no_debug_dummy"):  # padding
                members.append(Member(label or f"_{len(members)}", offset, ctype))
        alignment = max((member.ctype.alignment for member in members), default=1)
        if name == "__half":
            return _number(name, "f", 2, 2)
        if vector := _VECTOR.fullmatch(name):
            alignment = int(vector[1] or min(size, 16))
        elif name in ("__half2", "__nv_bfloat162"):
            alignment = size
        struct = CType("struct", name, size, alignment, members=tuple(members))
        if name.partition("<")[0] != "complex" or not is_pair_of_reals(struct):
            return struct
        # libcu++ and Thrust align their complex to its size; they are known by their members.
        if members[0].name in ("__re_", "data"):
            alignment = size
        number = _number(f"complex<{'float' if size == 8 else 'double'}>", "c", size, alignment)
        return number._replace(members=struct.members)


def _top_entries(ptx: str) -> list[Any]:
    # Which other sections there are depends on the version of pyelftools.
    sections: dict[str, Any] = dict.fromkeys(list(inspect.signature(DWARFInfo).parameters)[1:])
    for name in ("debug_info", "debug_abbrev", "debug_str"):
        sections[f"{name}_sec"] = _section(ptx, name)
    info = DWARFInfo(DwarfConfig(True, "x64", 8), **sections)
    entries = [unit.get_top_DIE() for unit in info.iter_CUs()]
    for entry in entries:  # It grows as scopes are opened.
        if entry.tag in ("DW_TAG_compile_unit", "DW_TAG_namespace"):
            entries += entry.iter_children()
    return entries


def read(ptx: str, source: str, functions: Collection[str] = ()) -> Declarations:
    """The declarations of the PTX's kernels and variables, and of the named device functions.

    `source` is all the user's text.
    """
    alignments = _source_text.alignments(source)
    kernels = set(re.findall(r"\.entry\s+([\w$]+)", ptx))
    declared: dict[str, Function] = {}
    variables: dict[str, CType] = {}
    for entry in _top_entries(ptx):
        symbol = _text(entry, "MIPS_linkage_name") or _text(entry, "linkage_name") or _text(entry)
        if entry.tag == "DW_TAG_variable":
            variables[_symbols.identity(symbol)] = _TypeReader(alignments).type_of(entry)
        elif entry.tag == "DW_TAG_subprogram" and (
            symbol in kernels or _symbols.qualified_name(symbol) in functions
        ):
            parameters = [
                (_text(parameter), _TypeReader(alignments).type_of(parameter))
                for parameter in _children(entry, "formal_parameter")
            ]
            _, bracket, arguments = _text(entry).partition("<")
            name = _symbols.qualified_name(symbol) + bracket + arguments
            declared[_symbols.identity(symbol)] = Function(
                name, tuple(parameters), _TypeReader(alignments).type_of(entry)
            )
    return Declarations(declared, variables)
