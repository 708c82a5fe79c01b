"""The parameter list of a generated kernel, and what a call binds its generic types to."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern import _regex
from gpukern._array._plans import DType, computed_type
from gpukern._compile import C_TYPES

MAX_PARAMETERS = 64  # as in csrc/python/compute/work.h
MAX_ELEMENTWISE_ARRAYS = 16

_COMMENT = _regex.lazy(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DECLARATION = _regex.lazy(r"(?P<type>[\w:<][\w\s:<>,*&]*[\s>*&])(?P<name>[^\W\d]\w*)")
_QUALIFIERS = _regex.lazy(r"\b(?:const|volatile|__restrict__|__restrict)\b|[*&]")
_GENERIC = _regex.lazy(r"[A-Z]\d*")


class Declaration(NamedTuple):
    name: str
    type: str  # without a reference's &
    base: str  # and without qualifiers and stars
    is_pointer: bool
    is_output: bool

    @property
    def is_generic(self) -> bool:
        return bool(_GENERIC.fullmatch(self.base))

    def __str__(self) -> str:
        written = f"{self.type}&" if self.is_output else self.type
        return f"'{self.name}' ({written})"


def _split(text: str) -> list[str]:
    """At the commas that are not between a template's arguments."""
    pieces: list[str] = []
    for piece in text.split(","):
        if pieces and pieces[-1].count("<") > pieces[-1].count(">"):
            pieces[-1] += f",{piece}"
        else:
            pieces.append(piece)
    return [" ".join(piece.split()) for piece in pieces]


def _parse_one(text: str) -> Declaration:
    match = _DECLARATION.fullmatch(text)
    if not match or not _QUALIFIERS.sub("", match["type"]).strip():
        raise ValueError(f"{text!r} is no parameter like 'T x', 'T& y' or 'const T* p'")
    name, written = match["name"], match["type"].strip()
    if name in ("i", "n") or name.startswith("gk_"):
        raise ValueError(f"a parameter cannot be named {name}: i, n and gk_... are taken")
    if "&" in written and "*" in written:
        raise ValueError(f"{text!r} is both a pointer and a reference")
    base = " ".join(_QUALIFIERS.sub(" ", written).split())
    is_output = "&" in written and "const" not in re.findall(r"\w+", written)
    return Declaration(name, written if "*" in written else base, base, "*" in written, is_output)


def parse(text: str) -> list[Declaration]:
    if not isinstance(text, str):
        raise TypeError(f"the parameters must be a str, not {type(text).__name__}")
    bare = _COMMENT.sub(" ", text.removeprefix("\ufeff")).strip()
    if bare.count(",") >= 4 * MAX_PARAMETERS or len(pieces := _split(bare)) > MAX_PARAMETERS:
        raise ValueError(f"a generated kernel has at most {MAX_PARAMETERS} parameters")
    declarations = [_parse_one(piece) for piece in pieces] if bare else []
    names = [declaration.name for declaration in declarations]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two parameters are named {repeated[0]}")
    return declarations


def _scalar_dtype(kind: Any) -> DType | None:
    is_number = isinstance(kind, type) and issubclass(kind, np.number | np.bool_)
    return np.dtype(kind) if is_number and np.dtype(kind).name in C_TYPES else None


def bind(
    function: str, declarations: Sequence[Declaration], kinds: Sequence[Any]
) -> dict[str, str]:
    """A C type for each generic one. A kind is an array's dtype, or any other argument's type."""
    bound: dict[str, str] = {}
    for generic in dict.fromkeys(each.base for each in declarations if each.is_generic):
        uses = [use for use in zip(declarations, kinds, strict=True) if use[0].base == generic]
        arrays = [(each, kind) for each, kind in uses if isinstance(kind, np.dtype)]
        for each, dtype in arrays:
            if dtype != arrays[0][1]:
                raise TypeError(
                    f"{function}: argument {each} has dtype {dtype}, but '{arrays[0][0].name}' "
                    f"makes {generic} {arrays[0][1]}. Convert one with astype(), or declare them "
                    "with different letters"
                )
        dtypes = [*(dtype for _, dtype in arrays), *(_scalar_dtype(kind) for _, kind in uses)]
        if not (known := [dtype for dtype in dtypes if dtype is not None]):
            raise TypeError(
                f"{function}: argument {uses[0][0]} must be a device array or a NumPy scalar, not "
                f"{uses[0][1].__name__}, since nothing else says what {generic} is"
            )
        # A pointer must have the type that is stored.
        is_half = known[0] == np.float16 and any(each.is_pointer for each, _ in uses)
        bound[generic] = "__half" if is_half else computed_type(known[0])
    return bound
