"""The macros that nvcc has from the host's compiler, by which a program may choose its types.

NVRTC lacks them, and CUDA's headers would take them to mean that there is a host. So they are
defined under other names of the same length, which the user's directives get too.
"""

import platform
import re

from gpukern._compile._cpp import directives
from gpukern._compile._source_text import logical_lines

_IS_X86 = platform.machine() == "x86_64"
_VALUES = {
    **{"__GNUC__": 12, "__GNUC_MINOR__": 0, "__GNUC_PATCHLEVEL__": 0, "__GNUG__": 12},
    **dict.fromkeys(("__linux__", "__linux", "__gnu_linux__", "__unix__", "__unix"), 1),
    **{"__ORDER_LITTLE_ENDIAN__": 1234, "__ORDER_BIG_ENDIAN__": 4321, "__BYTE_ORDER__": 1234},
    **{f"__SIZEOF_{name}__": 8 for name in ("POINTER", "LONG", "LONG_LONG", "SIZE_T", "DOUBLE")},
    **{"__SIZEOF_SHORT__": 2, "__SIZEOF_INT__": 4, "__SIZEOF_FLOAT__": 4, "__CHAR_BIT__": 8},
    **dict.fromkeys(("_LP64", "__ELF__", "__NVCC__", f"__{platform.machine()}__"), 1),
    **dict.fromkeys(("__x86_64", "__amd64__", "__amd64") if _IS_X86 else (), 1),
}
_NAME = re.compile(rf"\b(?:{'|'.join(_VALUES)})\b")


def _alias(name: str) -> str:
    return f"_H{name[2:]}"


def _definition(name: str, value: int) -> str:
    """An option may have given it a value."""
    start = f"#define {_alias(name)}"
    return f"#ifdef {name}\n{start} {name}\n#else\n{start} {value}\n#endif\n"


DEFINITIONS = "".join(_definition(*each) for each in _VALUES.items())


def with_aliases(text: str) -> str:
    if not _NAME.search(text):
        return text
    pieces, place = [], 0
    for start, end, keyword, _ in directives(logical_lines(text)):
        if keyword.startswith(("if", "elif", "define", "undef")):
            pieces += [text[place:start], _NAME.sub(lambda x: _alias(x[0]), text[start:end])]
            place = end
    return "".join([*pieces, text[place:]])
