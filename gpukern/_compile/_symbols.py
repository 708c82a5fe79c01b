"""Just enough of C++ name mangling to call kernels and variables by their plain names."""

from gpukern import _regex

# Unnamed namespaces and internal linkage; these differ from one compile to the next.
_PRIVATE = ("_GLOBAL__N_", "_INTERNAL_")
_PRIVATE_COMPONENT = _regex.lazy(rf"(\d{{1,3}})(?={'|'.join(_PRIVATE)})")
_COMPONENT = _regex.lazy(r"L?(\d+)")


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
    text = "::".join(names) + " " + rest
    # Private names are also in the symbol of a function's static variable, and in arguments.
    while match := _PRIVATE_COMPONENT.search(text):
        text = text[: match.start()] + "?" + text[match.end() + int(match[1]) :]
    return text


def type_name(name: str) -> str:
    """A struct's name. NVRTC 12 gives a template's mangled."""
    return qualified_name(name).rpartition("::")[2] if name.startswith("_Z") else name
