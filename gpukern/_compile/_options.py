"""The user's compiler options, sorted into those that NVRTC gets and those that we act on."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpukern import _regex

_TAKES_VALUE = (
    *("-I", "--include-path", "-include", "--pre-include"),
    *("-D", "--define-macro", "-U", "--undefine-macro"),
    *("-std", "--std", "-arch", "--gpu-architecture"),
)
_INCLUDE_FOLDER = _regex.lazy(r"(?:-I|--include-path)=?\s*(.+)")
_PRE_INCLUDE = _regex.lazy(r"(?:-include|--pre-include)[=\s]\s*(.+)")
_DEFINE = _regex.lazy(
    r"(?:-D|--define-macro)=?\s*(?P<name>\w+)(?P<rest>\(.*?\))?(?:=(?P<value>.*))?"
)
_UNDEFINE = _regex.lazy(r"(?:-U|--undefine-macro)=?\s*(?P<name>\w+)")
# These configure NVRTC's built-in header, which comes before any text of ours.
_EARLY_MACRO = _regex.lazy(r"NDEBUG$|_[_A-Z]|CUDA_")
_BEFORE_17 = _regex.lazy(r"--?std[=\s]\s*c\+\+(?:03|11|14)")


class Options(NamedTuple):
    for_compiler: list[str]
    folders: list[str]
    pre_includes: list[str]
    macros: str  # as directives, to follow the prelude, whose own names they could replace
    definitions: str  # the same, with those that NVRTC gets as options


def list_of_strings(what: str, values: Iterable[str | os.PathLike[str]]) -> list[str]:
    if isinstance(values, str | bytes | os.PathLike):
        raise TypeError(f"{what} must be a list, not a single {type(values).__name__}")
    return [os.fsdecode(value) for value in values]


def _joined(given: Iterable[str]) -> Iterator[str]:
    items = filter(None, map(str.strip, given))
    for item in items:
        value = next(items, None) if item in _TAKES_VALUE else None
        yield item if value is None else f"{item}={value}"


def _directives(macro: re.Match[str]) -> str:
    removal = f"\n#undef {macro['name']}"
    if macro.re.pattern == _UNDEFINE.pattern:
        return removal
    value = "1" if macro["value"] is None else macro["value"]
    return f"{removal}\n#define {macro['name']}{macro['rest'] or ''} {value}"


def parse(given: Iterable[str], prelude: bool) -> Options:
    for_compiler, folders, pre_includes, macros, definitions = [], [], [], "", ""
    for option in _joined(given):
        if macro := _DEFINE.fullmatch(option) or _UNDEFINE.fullmatch(option):
            definitions += _directives(macro)
        if folder := _INCLUDE_FOLDER.fullmatch(option):
            folders.append(folder[1])
        elif header := _PRE_INCLUDE.fullmatch(option):
            pre_includes.append(header[1])
        elif macro and not _EARLY_MACRO.match(macro["name"]):
            macros += _directives(macro)
        elif prelude and _BEFORE_17.fullmatch(option):
            for_compiler.append("-std=c++17")
        else:
            for_compiler.append(option)
    return Options(for_compiler, folders, pre_includes, macros, definitions)
