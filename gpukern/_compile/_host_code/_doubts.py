"""Whether a header that is left out could have changed the device's code without an error.

A name that it declares is an error where it is used. But a macro of its that an #if tests would
only choose another branch, and one after a struct would only declare a variable.
"""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from gpukern._compile._cpp import Directive, Shape, words
from gpukern._compile._host_code._branches import CONTINUING, OPENING, File, Stream
from gpukern._compile._host_code._headers import Fate, Headers, Include
from gpukern._compile._host_code._items import Item
from gpukern._compile._host_code._selection import Selection
from gpukern._compile._host_code._texts import STAYS
from gpukern._compile._includes import PRELUDE_FOLDER

# No header of a user's defines these.
_OF_THE_SYSTEM = re.compile(
    r"_[_A-Z]\w*|CUDA(?:RT)?_VERSION|WIN(?:32|64)|NDEBUG|defined|true|false"
)
_WORD = re.compile(r"\w+")
_AFTER_STRUCT = re.compile(r"\}\s*+(__\w++|[A-Z][A-Z\d_]++)\s*;")


class Doubt(NamedTuple):
    file: File
    directive: Directive
    macro: str
    headers: list[str]  # those that may define it


class _Group(NamedTuple):
    conditions: list[Directive]
    first: Directive | None  # the directive after the opening one
    end: int

    @property
    def guarded(self) -> str:
        """The macro that it defines first, as after an #ifndef."""
        return _macro(self.first) if self.first and self.first.keyword == "define" else ""


@functools.cache
def _our_macros() -> set[str]:
    texts = (path.read_text(encoding="utf-8") for path in PRELUDE_FOLDER.rglob("*.h"))
    return {name for text in texts for name in re.findall(r"#define (\w+)", text)}


def _macro(directive: Directive) -> str:
    """The one that it defines or removes."""
    found = directive.keyword in ("define", "undef") and _WORD.search(directive.rest)
    return found[0] if found else ""


def _groups(file: File) -> Iterator[_Group]:
    unclosed: list[tuple[list[Directive], Directive | None]] = []
    for directive, following in zip(file.directives, [*file.directives[1:], None], strict=False):
        if directive.keyword in OPENING:
            unclosed.append(([directive], following))
        elif directive.keyword in CONTINUING and unclosed:
            unclosed[-1][0].append(directive)
        elif directive.keyword == "endif" and unclosed:
            yield _Group(*unclosed.pop(), directive.end)


def _mattering(file: File, mask: bytearray, stream: Stream, macros: Collection[str]) -> bytearray:
    """The mask, with STAYS also for what would matter in a branch that is not taken."""
    mask = mask.copy()
    for word in _WORD.finditer(file.code):
        if word[0] in stream.macros.on_device and not mask[word.start()]:
            mask[word.start()] = STAYS
    for each in file.directives:
        is_users_header = each.keyword == "include" and file.header(each) in stream.files
        is_packing = each.keyword == "pragma" and "pack" in each.rest
        if is_users_header or is_packing or _macro(each) in macros:
            mask[each.start] = STAYS
    return mask


def doubtful_struct(stream: Stream, selection: Selection) -> tuple[Item, str] | None:
    """One that ends as in `} PACKED;`. If nothing else has that name, it is hardly a variable's."""
    uses = Counter(_WORD.findall(_AFTER_STRUCT.sub("", stream.code)))
    for item in selection.items:
        declaration = item.declaration
        is_outer_class = declaration.shape is Shape.CLASS and not item.parent
        if is_outer_class and item in selection.kept and "typedef" not in item.head_words:
            tail = _AFTER_STRUCT.match(stream.code, declaration.body[1] - 1)
            if tail and not uses[tail[1]] and tail[1] not in stream.macros.words:
                return item, tail[1]
    return None


def first_doubt(
    stream: Stream, headers: Headers, masks: Mapping[File, bytearray], wanted: set[str]
) -> Doubt | None:
    """An #if that bears on what stays, and tests a macro that an earlier header may define."""
    left_out = {x[:2]: x for fate in Fate if fate is not Fate.STAYS for x in headers.having(fate)}
    groups = {(file, x.conditions[0].start): x for file in masks for x in _groups(file)}
    tested = {
        name
        for group in groups.values()
        for condition in group.conditions
        for name in words(condition.rest) - {group.guarded}
    }
    macros = wanted | tested
    mattering = {file: _mattering(file, mask, stream, macros) for file, mask in masks.items()}
    known = set(_our_macros())
    passed: list[Include] = []
    settled: set[str] = set()  # Whatever these lead to is known.

    def unknown(directive: Directive) -> Iterator[str]:
        waiting = sorted(words(directive.rest))
        while waiting:
            if (name := waiting.pop()) in known and name not in settled:
                settled.add(name)
                waiting += (
                    stream.macros.words.get(name, ()) if "def" not in directive.keyword else ()
                )
            elif name not in known and not _OF_THE_SYSTEM.fullmatch(name):
                yield name

    def suspects(name: str) -> list[str]:
        return [each.name for each in passed if headers.may_define(each, name)]

    def is_guard(group: _Group, name: str) -> bool:
        if not group.first or group.guarded != name or name in wanted:
            return False
        return group.first.rest.strip() == name or name not in tested

    for file, directive in stream.directives:
        known.add(_macro(directive))
        if include := left_out.pop((file, directive), None):
            passed.append(include)
        group = groups.get((file, directive.start))
        if passed and group and mattering[file].find(STAYS, directive.start, group.end) >= 0:
            for condition in group.conditions:
                for name in unknown(condition):
                    if not is_guard(group, name) and (found := suspects(name)):
                        return Doubt(file, condition, name, found)
    return None
