"""What the compiler does not report about a source, read from its text. Macros are not expanded."""

import itertools
import re
from collections.abc import Iterator

from gpukern import _regex

PARENTHESES = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"

# Each may be left open, so that no text is scanned twice. The quote in 1'000 opens nothing.
_NOT_CODE = _regex.lazy(
    r"""/(?P<comment>/(?:\\\r?\n|[^\n])*+ | \*.*?(?:\*/|\Z))
    | "(?:(?<=\bR")|(?<=\b[uUL]R")|(?<=\bu8R"))
        (?P<fence>[^\s()\\"]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
    | "(?:\\\r\n|\\.|[^"\\\n])*+"?
    | '(?!(?<=\w')\w(?!'))(?:\\.|[^'\\\n])*+'?""",
    re.DOTALL | re.VERBOSE,
)
_BRACE = _regex.lazy(r"[{}]")
_BRACKET = _regex.lazy(r"[()\[\]{}]")
_PREFIX = r"[-+!~*&]\s*|\([\w\s*]+\)\s*"  # an operator or a cast
_RIGHT_TO_LEFT = _regex.lazy(r"\?|(?<![=!<>])=(?!=)")

_ALIGNMENT = _regex.lazy(
    r"\b(?:__align__|__builtin_align__|alignas|aligned|__aligned__)\s*\(\s*(\d+)\s*\)"
)
_ATTRIBUTES = rf"(?:\s*(?:__align__|__builtin_align__|alignas|__attribute__)\s*{PARENTHESES})*"
_STRUCT = (
    rf"(?P<typedef>\btypedef\s+)?\b(?:struct|class|union)\b(?P<attributes>{_ATTRIBUTES})"
    r"\s*(?P<name>\w*)\s*(?:final\s*)?(?::[^{};()]*)?\{"
)
_ALIAS = rf"\s*(?P<name>\w*)(?P<attributes>{_ATTRIBUTES})"
_NO_MEMBER = _regex.lazy(r"\b(?:struct|class|union|static|typedef|using)\b")


def without_comments_and_strings(source: str) -> str:
    """They become spaces, so that the rest stays in its place."""

    def blank(match: re.Match[str]) -> str:
        return "\n".join(" " * len(line) for line in match[0].split("\n"))

    return _NOT_CODE.sub(blank, source)


def logical_lines(source: str) -> str:
    """The same places as the preprocessor sees them.

    Comments and continuations become spaces, with their line breaks. A literal keeps its quotes.
    """

    def blank(match: re.Match[str]) -> str:
        length = len(match[0])
        if match["comment"] or length < 3:
            return " " * length if match["comment"] else match[0]
        return f"{match[0][0]}{'0':{length - 2}}{match[0][0]}"

    return _NOT_CODE.sub(blank, source).replace("\\\r\n", "   ").replace("\\\n", "  ")


def string_spans(source: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _NOT_CODE.finditer(source) if match[0][0] == '"')


def _depths(code: str) -> Iterator[int]:
    """Of brackets, and of chains that nest without them, as in `- - x` and `a ? b : c ? d : e`."""
    yield from itertools.accumulate(1 if x in "([{" else -1 for x in _BRACKET.findall(code))
    for run in re.findall(rf"(?:{_PREFIX}){{2,}}", code):
        yield len(re.findall(_PREFIX, run))
    for statement in code.split(";"):
        yield len(_RIGHT_TO_LEFT.findall(statement))


def nests_deeper_than(source: str, limit: int) -> bool:
    return len(source) > limit and max(_depths(_NOT_CODE.sub(" ", source))) > limit


def _outline(code: str, start: int) -> tuple[str, int]:
    """The block that `start` is in, with the blocks inside it emptied, and where it ends."""
    pieces, depth = [], 0
    for brace in _BRACE.finditer(code, start):
        if depth == 0:
            pieces.append(code[start : brace.start()])
        start = brace.end()
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            break
    return ";".join(pieces), start


def _largest_alignment(*texts: str) -> int:
    return max(map(int, _ALIGNMENT.findall(" ".join(texts))), default=1)


def alignments(source: str) -> dict[str, int]:
    """The alignments that structs and their typedefs declare, by name. DWARF 2 has none."""
    if not _ALIGNMENT.search(source):
        return {}
    code, found = _NOT_CODE.sub(" ", source), {}
    for struct in re.finditer(_STRUCT, code):
        body, end = _outline(code, struct.end())
        members = [text for text in body.split(";") if not _NO_MEMBER.search(text)]
        alignment = _largest_alignment(struct["attributes"], *members)
        found[struct["name"]] = alignment
        if struct["typedef"] and (alias := re.compile(_ALIAS).match(code, end)):
            found[alias["name"]] = max(alignment, _largest_alignment(alias["attributes"]))
    return {name: alignment for name, alignment in found.items() if name and alignment > 1}
