"""The C++ that passes the kernel's parameters on to the user's functions."""

from collections.abc import Sequence
from typing import NamedTuple

from gpukern._compile import CType, declaration, number_type, pointer_to
from gpukern.ode._system import System


class Glue(NamedTuple):
    placeholders: dict[str, str]  # of solve.cu and step.cu
    declared: list[tuple[str, CType]]  # the kernel's parameters for `args`
    own_arguments: dict[str, str]  # by function: those after the leading ones, each after a comma


def glue(system: System, per_member: Sequence[bool]) -> Glue:
    """`per_member` tells which of `args` are Each."""
    texts: list[str] = []
    declared: list[tuple[str, CType]] = []
    calls, preparation, of_jac = [], "", ""
    own_arguments = {}
    for call in system.calls:
        arguments = list(call.leading)
        for i, (given, ctype) in enumerate(call.parameters, call.first_argument):
            name, cpp = f"a{len(texts)}", f"Parameter<&::{call.name}, {len(arguments)}>"
            if call is system.rhs and system.is_traced:  # With many, looking each up is slow.
                cpp = f"Value<{declaration(ctype)}>::type"
            label = given or f"args[{i - call.first_argument}]"
            if not (i < len(per_member) and per_member[i]):
                # Otherwise each thread would copy a struct that it indexes.
                qualifiers = "const" if ctype.dtype else "const __grid_constant__"
                texts.append(f"{qualifiers} {cpp} {name}")
                declared.append((label, ctype))
                arguments.append(name)
            elif ctype.kind == "pointer":
                texts += [f"{cpp} {name}", f"long long {name}_bytes"]
                declared += [(label, ctype), ("row_bytes", number_type("long long", "i8"))]
                arguments.append(f"({cpp})((const char *){name} + member * {name}_bytes)")
            else:
                texts.append(f"const {cpp} *__restrict__ {name}")
                declared.append((label, pointer_to(ctype._replace(const=True))))
                arguments.append(f"{name}[member]")
        calls.append(f"::{call.name}({', '.join(arguments)})")
        own = "".join(f", {x}" for x in arguments[len(call.leading) :])
        own_arguments[call.name] = own
        if call is system.observer:
            calls.pop()
        elif call is system.rhs:
            preparation = own
        elif call is system.jac:
            of_jac = own
    jac = calls.pop() if system.jac else ""
    same_piece = f"::is_same_piece(t, later{preparation})" if system.has_switches else "true"
    sides = f"::sides_of(first, stride, has_constraints, t, y{preparation})"
    placeholders = {
        "PARAMETERS": "".join(f", {text}" for text in texts),
        "RHS_ARGUMENTS": preparation,
        "RHS_CALL": calls[0] if system.rhs else "0",
        "JAC_ARGUMENTS": of_jac,
        "JAC_CALL": jac,
        "SAME_PIECE_CALL": same_piece,
        "SIDES_CALL": sides if system.survey.saturates or system.survey.has_jumps else "{}",
    }
    return Glue(placeholders, declared, own_arguments)
