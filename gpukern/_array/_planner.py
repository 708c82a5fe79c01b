"""From a user's expressions, and the types of one call's arguments, to a plan for the C core."""

import enum
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._array import _declarations
from gpukern._array._declarations import Declaration
from gpukern._array._plans import (
    DType,
    Plan,
    Role,
    body_struct,
    computed_type,
    elementwise_builder,
    reduction_builder,
    scan_builder,
    stored_type,
)
from gpukern._compile import (
    KERNELS,
    CType,
    Parameter,
    Program,
    Unit,
    expand,
    holds,
    read_source,
    render,
    to_dtype,
)
from gpukern._core import Device

MAX_STATE_BYTES = 64  # as in csrc/python/compute/reduction.h
_FRAME = KERNELS / "array/generated.cu"


class Kind(enum.IntEnum):
    """As in csrc/python/compute/generated.c."""

    ELEMENTWISE = 0
    REDUCTION = 1
    SCAN = 2


def _file_name(label: str) -> str:
    return "<your preamble>" if label == "preamble" else f"<{label}>"  # A Unit has one of its own.


def _members(declarations: Sequence[Declaration], types: Sequence[CType]) -> Parameter:
    body = body_struct({x.name: ctype for x, ctype in zip(declarations, types, strict=True)})
    members = []
    for declaration, member in zip(declarations, body.members, strict=True):
        # The array decided the type, which for records says nothing of their fields.
        is_decided = declaration.is_generic and declaration.type.count("*") == 1
        members.append(member._replace(accepts=None) if is_decided else member)
    return body._replace(members=tuple(members))


def _walked(roles: Sequence[Role]) -> list[Role]:
    return [role for role in roles if role != Role.MEMBER]


def _is_stored_as(ctype: CType, dtype: DType) -> bool:
    return ctype.size == dtype.itemsize and holds(ctype, dtype)


class Planner(NamedTuple):
    kind: Kind
    name: str
    declarations: list[Declaration]
    texts: Mapping[str, str]  # the preamble, and the operation or the map, reduce and identity
    options: list[str]
    include_dirs: list[str]
    dtype: DType | None = None
    exclusive: bool = False

    def _roles(self, kinds: Sequence[Any]) -> list[Role]:
        if len(kinds) != len(self.declarations):
            names = ", ".join(each.name for each in self.declarations)
            raise TypeError(
                f"{self.name}({names}) takes {len(self.declarations)} arguments, but {len(kinds)} "
                f"{'was' if len(kinds) == 1 else 'were'} given"
            )
        roles = []
        for each, kind in zip(self.declarations, kinds, strict=True):
            is_array = isinstance(kind, np.dtype)
            if not is_array and (each.is_output or (kind is np.ndarray and each.is_generic)):
                raise TypeError(
                    f"{self.name}: argument {each} takes a device array, not {kind.__name__}; "
                    "see gk.asarray()"
                )
            if each.is_output:
                roles.append(Role.OUTPUT)
            else:
                roles.append(Role.INPUT if is_array and not each.is_pointer else Role.MEMBER)
        if len(_walked(roles)) > (limit := _declarations.MAX_ELEMENTWISE_ARRAYS):
            raise TypeError(f"{self.name} can walk {limit} arrays at once; take more as pointers")
        return roles

    def _located(self, label: str, ending: str = "") -> str:
        """A text that the compiler's messages, and faults, name by its label and own lines."""
        text = self.texts.get(label, "").rstrip()
        last_line_is_open = not re.search("//|#", text.rpartition("\n")[2])
        text += ending if last_line_is_open and not text.endswith(ending) else f"\n{ending}"
        return f'\n#line 1 "{_file_name(label)}"\n{text}\n'

    def _unit(self, generics: Mapping[str, str], roles: list[Role], indexed: bool) -> Unit:
        pairs = list(zip(self.declarations, roles, strict=True))
        elements = [
            f"{each.type} &{each.name}" if each.is_output else f"const {each.type} {each.name}"
            for each, role in pairs
            if role != Role.MEMBER
        ]
        if indexed:
            elements.append("const long long i")
        natural = self.dtype is None or self.dtype.names
        fields = {
            "folder": str(_FRAME.parent),
            "preamble": self._located("preamble"),
            "generic_types": "".join(f"using {x} = {type_};" for x, type_ in generics.items()),
            "members": "".join(f"{x.type} {x.name};" for x, role in pairs if role == Role.MEMBER),
            "elements": ", ".join(elements),
            "operation": self._located("operation", ";"),
            "folds": self.kind != Kind.ELEMENTWISE,
            **{label: self._located(label) for label in ("map", "reduce", "identity")},
            "has_identity": "identity" in self.texts,
            "state": "gk_Natural" if natural else computed_type(np.dtype(self.dtype)),
            "declarations": "".join(f", {each.type} {each.name}" for each in self.declarations),
        }
        source = expand(render(read_source(_FRAME), fields), None)
        quoted = {_file_name(label): text for label, text in self.texts.items()}
        return Unit(source, f"<kernel {self.name}>", self.options, self.include_dirs, quoted=quoted)

    def _result(self, state: CType) -> DType:
        if state.size > MAX_STATE_BYTES:
            raise TypeError(
                f"{self.name}: {state.name} has {state.size} bytes, and the values that are "
                f"combined may have {MAX_STATE_BYTES}"
            )
        if self.dtype is None:
            return to_dtype(state)
        if self.dtype.names and not _is_stored_as(state, self.dtype):
            raise TypeError(f"{self.name}: map gives {state.name}, which is not {self.dtype}")
        return self.dtype

    def plan(self, device: Device, *kinds: Any) -> Plan:
        """A kind is an array's dtype, or any other argument's type."""
        roles = self._roles(kinds)
        generics = _declarations.bind(self.name, self.declarations, kinds)
        macros = re.findall(r"#\s*define(?:.*\\\r?\n)*.*", self.texts["preamble"])
        code = "\n".join([self.texts.get("operation", ""), self.texts.get("map", ""), *macros])
        indexed = bool(re.search(r"\bi\b", code)) or not _walked(roles)
        unit = self._unit(generics, roles, indexed)
        declared = unit.functions(device.compute_capability, ())["gk_declaration"].parameters
        state, *ctypes = (ctype for _, ctype in declared)

        types, members, member_types = [], [], []
        for each, role, kind, ctype in zip(self.declarations, roles, kinds, ctypes, strict=True):
            if role == Role.MEMBER:
                members.append(each)
                member_types.append(ctype)
            elif each.is_generic or _is_stored_as(ctype, kind):
                types.append(stored_type(kind))
            else:
                raise TypeError(
                    f"{self.name}: argument {each} does not match an array of {kind}; its dtype is "
                    f"{to_dtype(ctype)}"
                )
        program = Program(unit)
        results: tuple[DType, ...] = ()
        if self.kind == Kind.ELEMENTWISE:
            outputs = [k for k, role in enumerate(_walked(roles)) if role == Role.OUTPUT]
            build = elementwise_builder(program, self.name, "gk_Body", types, outputs)
        else:
            results = (self._result(state),)
            result = "gk_State" if self.dtype != np.float16 else "gk::Half"
            arguments = (program, self.name, "gk_Body", "gk_Fold", types, result)
            if self.kind == Kind.SCAN:
                build = scan_builder(*arguments, exclusive=self.exclusive)
            else:
                build = reduction_builder(*arguments)
        return Plan(
            build,
            results,
            # Without an identity, a state also says whether it holds a value.
            state_bytes=2 * -(-state.size // 4) * 4,
            roles=bytes(roles),
            members=_members(members, member_types),
            indexed=indexed,
        )
