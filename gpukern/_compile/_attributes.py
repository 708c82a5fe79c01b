"""Attributes after a struct's closing brace, as in `} __align__(16) Point;`.

nvcc applies them to the struct. NVRTC ignores them or applies them to the typedef, which gives
another layout, so they are moved to follow the keyword, where the two agree.
"""

import re
from collections import defaultdict

from gpukern import _regex
from gpukern._compile._source_text import PARENTHESES, without_comments_and_strings
from gpukern._errors import CompileError

_BUILT_IN = ("__align__", "__builtin_align__", "__attribute__")
_DEFINE = _regex.lazy(r"#[ \t]*define[ \t]+(\w+)(?:\([^()]*\))?(.*)")
_GROUP = _regex.lazy(PARENTHESES)
_ALIGNMENT = _regex.lazy(
    rf"__(?:builtin_)?align__\s*({PARENTHESES})"
    rf"|__attribute__\s*\(\(\s*(?:aligned|__aligned__)\s*({PARENTHESES})\s*\)\)"
)
_KEYWORD = _regex.lazy(r"\b(?:struct|class|union|enum)\b")
_PUNCTUATION = _regex.lazy(r"[{};]")
_STATEMENT = _regex.lazy(r"\s*(?:(?:if|else|for|while|switch|try|catch)\b|$)")
_ENDS_DECLARATION = _regex.lazy(r"\s*\w*\s*;")


def names(source: str) -> list[str]:
    """What can begin an attribute: CUDA's names, and the source's macros for them."""
    if not any(name in source for name in _BUILT_IN):
        return []
    code = without_comments_and_strings(re.sub(r"\\\r?\n", "", source))
    bodies = [(name, set(_GROUP.sub(" ", body).split())) for name, body in _DEFINE.findall(code)]
    users = defaultdict(list)
    for name, words in bodies:
        for word in words:
            users[word].append((name, words))
    found, waiting = set(_BUILT_IN), list(_BUILT_IN)
    while waiting:
        word = waiting.pop()
        for name, unknown_words in users[word]:
            unknown_words.remove(word)
            if not unknown_words and name not in found:
                found.add(name)
                waiting.append(name)
    return sorted(found)


def _heads(code: str) -> dict[int, tuple[int, int]]:
    """For each closing brace, the span of what comes before its opening one."""
    heads, unclosed, start = {}, [], 0
    for mark in _PUNCTUATION.finditer(code):
        if mark[0] == "{":
            unclosed.append((start, mark.start()))
        elif mark[0] == "}" and unclosed:
            heads[mark.start()] = unclosed.pop()
        start = mark.end()
    return heads


def _after_keyword(code: str, head: tuple[int, int], attribute: str) -> int | None:
    """Where attributes belong, if this is the head of a type rather than of a function."""
    keywords = list(_KEYWORD.finditer(code, *head))
    if not keywords:
        return None
    rest = re.sub(rf"{attribute}|alignas\s*{PARENTHESES}", "", code[keywords[-1].end() : head[1]])
    return None if "(" in rest or "=" in rest else keywords[-1].end()


def moved(text: str, attribute_names: list[str], file: str) -> str:
    """The text with those attributes moved. Its lines keep their numbers."""
    code = re.sub(r"\\(?=\r?\n)", " ", without_comments_and_strings(text))
    attribute = rf"\b(?:{'|'.join(attribute_names)})\b(?:\s*{PARENTHESES})?"
    trailing = rf"\}}(?P<directives>(?:\s*#.*\n)*)(?P<attributes>(?:\s*{attribute})+)"
    matches = list(re.finditer(trailing, code))
    heads = _heads(code) if matches else {}
    edits = []
    for match in matches:
        head = heads.get(match.start())
        if head and _STATEMENT.match(code, *head):
            continue  # They are a statement of their own, such as an assumption.
        place = _after_keyword(code, head or (0, 0), attribute)
        if place is None and not _ENDS_DECLARATION.match(code, match.end()):
            continue  # They begin the declaration that follows a function.
        if place is None or match["directives"]:
            line = code.count("\n", 0, match.end()) + 1
            raise CompileError(
                f"{file}({line}): NVRTC, unlike nvcc, ignores {match['attributes'].strip()} after "
                "a closing brace. Put it after `struct` instead"
            )
        start, end = match.span("attributes")
        # NVRTC would let __align__ lower an alignment. With alignas, that is an error.
        written = _ALIGNMENT.sub(lambda x: f"alignas{x[1] or x[2]}", match["attributes"])
        edits.append((place, place, f" {' '.join(written.split())} "))
        edits.append((start, end, " " + "".join(re.findall(r"\\?\r?\n", text[start:end]))))
    pieces, position = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])
