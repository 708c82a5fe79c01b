"""What the compiler does not report about a source, read from its text. Macros are not expanded."""

import re

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_BRACE = re.compile(r"[{}]")
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"

_PRELUDE_NAME = r"(?P<name>real|imag|conj|norm)"
_MAYBE_DECLARED = re.compile(rf"\b{_PRELUDE_NAME}\s*[(;]")
_DECLARED = re.compile(
    rf"(?:[\w>&]\s*\b{_PRELUDE_NAME}\s*{_PARENTHESES}\s*(?:[{{;]|->|noexcept))"
    r"|\busing\s+(?!gk::)(?:\w*::)+(?P<used>real|imag|conj|norm)\s*;"
)
_SCOPE = re.compile(r"(?:\bextern|(?P<inline>\binline\s+)?\bnamespace\b\s*(?P<name>[\w:]*))\s*$")

_ALIGNMENT = re.compile(
    r"\b(?:__align__|__builtin_align__|alignas|aligned|__aligned__)\s*\(\s*(\d+)\s*\)"
)
_ATTRIBUTES = rf"(?:\s*(?:__align__|__builtin_align__|alignas|__attribute__)\s*{_PARENTHESES})*"
_STRUCT = re.compile(
    rf"(?P<typedef>\btypedef\s+)?\b(?:struct|class|union)\b(?P<attributes>{_ATTRIBUTES})"
    r"\s*(?P<name>\w*)\s*(?:final\s*)?(?::[^{};()]*)?\{"
)
_AFTER_STRUCT = re.compile(rf"(?P<attributes>{_ATTRIBUTES})\s*(?P<alias>\w*)(?P<own>{_ATTRIBUTES})")
_NO_MEMBER = re.compile(r"\b(?:struct|class|union|static|typedef|using)\b")


def without_comments_and_strings(source: str) -> str:
    return _NOT_CODE.sub(" ", source)


def _opens_into_global_scope(code: str, brace: int) -> bool:
    scope = _SCOPE.search(code, max(0, brace - 100), brace)
    if not scope or not scope["name"] or scope["inline"]:
        return bool(scope)
    name = scope["name"].rpartition(":")[2]
    return bool(re.search(rf"\busing\s+namespace\s+[\w:]*\b{name}\s*;", code))


def _outline(code: str, start: int = 0) -> tuple[str, int]:
    """The scope that `start` is in, with the blocks inside it emptied, and where it ends."""
    pieces, depth, open_namespaces = [], 0, 0
    for brace in _BRACE.finditer(code, start):
        if depth == 0:
            pieces.append(code[start : brace.end()])
        start = brace.end()
        if brace[0] == "{" and depth == 0 and _opens_into_global_scope(code, brace.start()):
            open_namespaces += 1
        elif brace[0] == "{":
            depth += 1
        elif depth:
            depth -= 1
            pieces.append(";" * (depth == 0))
        elif open_namespaces:
            open_namespaces -= 1
        else:
            return "".join(pieces), start
    return "".join(pieces) + code[start:] * (depth == 0), len(code)


def redeclared_prelude_names(source: str) -> list[str]:
    """Those of the prelude's global functions that the source has its own versions of."""
    if not _MAYBE_DECLARED.search(source):
        return []
    names = set()
    outline, _ = _outline(_NOT_CODE.sub(" ", source))
    for match in _DECLARED.finditer(outline):
        head = outline[outline.rfind(";", 0, match.start()) + 1 : match.end()]
        # A plain kernel competes with ours neither in a call nor in a lookup.
        if "__global__" not in head or "template" in head:
            names.add(match["name"] or match["used"])
    return sorted(names)


def _largest_alignment(*texts: str) -> int:
    return max(map(int, _ALIGNMENT.findall(" ".join(texts))), default=1)


def alignments(source: str) -> dict[str, int]:
    """The alignments that structs and their typedefs declare, by name. DWARF 2 has none."""
    if not _ALIGNMENT.search(source):
        return {}
    code, found = _NOT_CODE.sub(" ", source), {}
    for struct in _STRUCT.finditer(code):
        body, end = _outline(code, struct.end())
        members = [text for text in body.split(";") if not _NO_MEMBER.search(text)]
        after = _AFTER_STRUCT.match(code, end)
        assert after  # All of it is optional.
        alignment = _largest_alignment(struct["attributes"], after["attributes"], *members)
        found[struct["name"]] = alignment
        if struct["typedef"]:
            found[after["alias"]] = max(alignment, _largest_alignment(after["own"]))
    return {name: alignment for name, alignment in found.items() if name and alignment > 1}
