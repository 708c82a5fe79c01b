"""What this package needs of a Unit."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpukern._compile._results import Compiled

SOURCE = ""  # the key of the source's own text, among those of its headers and the preamble

# What nvcc gives a source that has no host code, and NVRTC does not.
IMPLICIT_NAMES = frozenset(
    ("uint", "ushort", "ulong", "register", "std", "CUtexObject", "CUsurfObject")
)


class Compiler(NamedTuple):
    """The first two take all the texts, and raise CompileError."""

    build: Callable[[Mapping[str, str]], Compiled]
    translate: Callable[[Mapping[str, str]], str]  # only to PTX
    retell: Callable[[str], str]  # a log, in terms of what the user wrote
