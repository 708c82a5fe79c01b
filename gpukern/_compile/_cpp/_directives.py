"""The preprocessor's directives, in text whose lines are logical ones."""

import re
from typing import NamedTuple

_DIRECTIVE = re.compile(r"^[ \t\f\v]*+#[ \t]*+(\w*)(.*)", re.MULTILINE)


class Directive(NamedTuple):
    start: int
    end: int
    keyword: str
    rest: str


def directives(lines: str) -> list[Directive]:
    return [Directive(*match.span(), match[1], match[2]) for match in _DIRECTIVE.finditer(lines)]


def without_directives(lines: str) -> str:
    return _DIRECTIVE.sub(lambda match: " " * len(match[0]), lines)
