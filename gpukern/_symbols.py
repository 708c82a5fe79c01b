"""Just enough of C++ name mangling to call kernels and variables by their plain names."""

import re

# Unnamed namespaces and internal linkage; these differ from one compile to the next.
_PRIVATE = ("_GLOBAL__N_", "_INTERNAL_")
_COMPONENT = re.compile(r"L?(\d+)")


def _components(symbol: str) -> tuple[list[str], str]:
    """The parts of a qualified name, and the rest of the symbol."""
    if not symbol.startswith("_Z"):
        return [symbol], ""
    nested = symbol.startswith("_ZN")
    names: list[str] = []
    position = 2 + nested
    while (nested or not names) and (match := _COMPONENT.match(symbol, position)):
        position = match.end() + int(match[1])
        names.append(symbol[match.end() : position])
    return [name for name in names if not name.startswith(_PRIVATE)] or [symbol], symbol[position:]


def qualified_name(symbol: str) -> str:
    """`ns::kernel`, without template arguments."""
    return "::".join(_components(symbol)[0])


def identity(symbol: str) -> str:
    """What two compiles of one source agree on."""
    names, rest = _components(symbol)
    return "::".join(names) + " " + rest


def type_name(name: str) -> str:
    """A struct's name. NVRTC 12 gives a template's mangled."""
    return qualified_name(name).rpartition("::")[2] if name.startswith("_Z") else name
