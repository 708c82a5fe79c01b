"""PTX as a list of what it declares and defines at its top level."""

import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpukern._compile import _ptx
from gpukern._errors import CompileError

_NAME = r"[A-Za-z_$%][\w$]*"
_START = re.compile(r"\s*(?=\S)(?:\.(?P<linkage>extern|visible|weak|common)\s+)?")
_ATTRIBUTE = r"\.attribute\s*\([^;{]*?\)\s*"
_FUNCTION = re.compile(
    rf"\.(?P<kind>entry|func)\b\s*(?:{_ATTRIBUTE}\)\s*)?(?:\((?P<results>[^()]*)\)\s*)?"
    rf"(?P<name>{_NAME})\s*(?:\((?P<parameters>[^()]*)\))?[^{{;]*(?=[{{;])"
)
_VARIABLE = re.compile(
    rf"\.(?P<kind>global|const|shared)\s+(?P<type>(?:{_ATTRIBUTE}|\.\w+\s+|\d+\s+)+)"
    rf"(?P<name>{_NAME})\s*(?P<extents>(?:\[[^\]]*\]\s*)*)(?:=[^;]*)?;"
)
_OTHER = re.compile(
    r"\.(?P<line>version|target|address_size|file)\b[^\n]*"
    r"|\.section\s+(?P<section>\S+)\s*\{[^}]*\}|\.(?P<statement>pragma|alias)\b[^;]*;"
)

Linkage = Literal["private", "extern", "visible", "weak", "common"]


class Item(NamedTuple):
    kind: str  # the directive, such as "func", "global" or "file", or a section's name
    text: str  # without its linkage
    name: str = ""
    linkage: Linkage = "private"
    head: str = ""  # a function's, up to its body
    # A function's results and parameters, or a variable, in bytes. An open array has 0.
    sizes: tuple[tuple[int, ...], ...] = ()

    @property
    def is_definition(self) -> bool:
        return self.linkage != "extern" and self.text != f"{self.head};"


def _sizes(declarations: str | None) -> tuple[int, ...]:
    parts = filter(str.strip, (declarations or "").split(","))
    return tuple(_ptx.parameter(part)[1] for part in parts)


def _function(text: str, head: re.Match[str]) -> Item:
    is_defined = text[head.end()] == "{"
    end = _ptx.body_end(text, head.end() + 1) if is_defined else head.end()
    sizes = _sizes(head["results"]), _sizes(head["parameters"])
    return Item(head["kind"], text[head.start() : end + 1], head["name"], head=head[0], sizes=sizes)


def _variable(found: re.Match[str]) -> Item:
    extents = [int(x or 0) for x in re.findall(r"\[\s*(\d*)\s*\]", found["extents"])]
    lanes = [int(x) for x in re.findall(r"\.v(\d)\b", found["type"])]
    size = math.prod([*_sizes(found["type"]), *extents, *lanes])
    return Item(found["kind"], found[0], found["name"], sizes=((size,),))


def items(ptx: str, name: str) -> Iterator[Item]:
    text, position = _ptx.without_comments(ptx), 0
    while start := _START.match(text, position):
        position = start.end()
        if found := _FUNCTION.match(text, position):
            item = _function(text, found)
        elif found := _VARIABLE.match(text, position):
            item = _variable(found)
        elif found := _OTHER.match(text, position):
            item = Item(found["line"] or found["section"] or found["statement"], found[0])
        else:
            unknown = text[position : position + 60].partition("\n")[0]
            raise CompileError(f"cannot link {name}: its PTX has `{unknown}`")
        position += len(item.text)
        yield item._replace(linkage=start["linkage"] or "private")  # type: ignore[arg-type]
