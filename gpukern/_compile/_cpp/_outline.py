"""Cutting code into its declarations, by brackets alone. Errors inside a body do not matter."""

import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpukern._compile._cpp._macros import Macros, words
from gpukern._errors import CompileError

MAX_SCOPES = 100  # namespaces and classes within each other

_TOKEN = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|::|->|<<|[<>=!]=|\S""")
_BRACKET = re.compile(r"[(){}\[\]]")
_OPENING = {")": "(", "]": "["}
_TYPES = ("struct", "class", "union", "enum")
_ACCESS = ("public", "protected", "private")
_NO_FUNCTIONS = ("decltype", "typeof", "__typeof__", "explicit", "requires")


class Shape(enum.Enum):
    FUNCTION = enum.auto()  # with its body
    CLASS = enum.auto()  # with its members
    MACRO = enum.auto()  # one that stands for whole declarations, or for a pragma
    OTHER = enum.auto()
    BROKEN = enum.auto()  # it has no end, or is a brace that closes nothing


@dataclass(eq=False)
class Declaration:
    shape: Shape
    start: int
    end: int
    body: tuple[int, int]  # with its braces, and a constructor's initialisers; or empty, at the end
    members: list["Declaration"] = field(default_factory=list)
    namespace: str = ""  # the innermost that has a name


def _group_ends(code: str) -> dict[int, int]:
    """By where a bracket opens. One that is left open within braces ends with them."""
    ends: dict[int, int] = {}
    braces: list[int] = []
    others: list[list[int]] = [[]]
    for match in _BRACKET.finditer(code):
        bracket, place = match[0], match.start()
        if bracket == "{":
            braces.append(place)
            others.append([])
        elif bracket == "}" and braces:
            ends[braces.pop()] = place + 1
            others.pop()
        elif bracket in "([":
            others[-1].append(place)
        elif others[-1] and code[others[-1][-1]] == _OPENING.get(bracket):
            ends[others[-1].pop()] = place + 1
    return ends


@dataclass
class _Head:
    """What the tokens of a declaration have shown so far. A group counts as its opening bracket."""

    macros: Macros
    tokens: list[str] = field(default_factory=list)
    angles: int = 0
    type_keyword: str = ""
    has_parameters: bool = False
    has_value: bool = False
    in_operator: bool = False
    initialisers: int | None = None  # where a constructor's begin

    @property
    def last(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def add(self, token: str, place: int) -> None:
        if self.has_value:
            pass
        elif self.in_operator:
            self.in_operator = token != "("
            self.has_parameters = not self.in_operator
        elif token == "<" and self.last.isidentifier():
            self.angles += 1
        elif self.angles:
            self.angles -= token == ">"
        elif token == "operator":
            self.in_operator = True
        elif token == "=":
            self.has_value = True
        elif token == "(":
            self.has_parameters |= not self._is_attribute()
        elif token == ":" and self.has_parameters and self.initialisers is None:
            self.initialisers = place
        elif token in _TYPES and not self.type_keyword:
            self.type_keyword = token
        self.tokens.append(token)

    def _is_attribute(self) -> bool:
        follows_keyword = len(self.tokens) > 1 and self.tokens[-2] in _TYPES
        is_known = self.last in self.macros.specifiers and self.last in self.macros.take_arguments
        return follows_keyword or is_known or self.last in _NO_FUNCTIONS

    def opens_scope(self) -> bool:
        is_linkage = len(self.tokens) == 2 and self.tokens[0] == "extern" and self.last[0] == '"'
        return is_linkage or "namespace" in self.tokens[:2]

    def opens_function(self) -> bool:
        if self.initialisers is not None and (self.last.isidentifier() or self.last == ">"):
            return False  # The braces are a member's value.
        follows_macro = self.last == "(" and not self.type_keyword  # Not `struct __align__(8) {`.
        return not self.has_value and (self.has_parameters or follows_macro)


class _Cutter:
    def __init__(self, code: str, macros: Macros) -> None:
        self._code = code
        self._macros = macros
        self._ends = _group_ends(code)

    def _next(self, place: int, limit: int) -> tuple[str, int, int]:
        """A token and its span, which takes in the group that it opens. At the end it is ""."""
        match = _TOKEN.search(self._code, place, limit)
        if not match:
            return "", limit, limit
        return match[0], match.start(), self._ends.get(match.start(), match.end())

    def _skip(self, token: str, place: int, limit: int) -> int:
        found, _, end = self._next(place, limit)
        return end if found == token else place

    def scope(self, place: int, limit: int, depth: int) -> Iterator[Declaration]:
        if depth > MAX_SCOPES:
            raise CompileError(
                f"the source's namespaces and classes nest more than {MAX_SCOPES} deep"
            )
        while True:
            token, start, place = self._next(place, limit)
            if not token:
                return
            if token in _ACCESS:
                place = self._skip(":", place, limit)
            elif macro := self._macro(token, start, place, limit):
                yield macro
                place = macro.end
            elif token != ";":
                found, place = self._declaration(start, limit, depth)
                yield from found

    def _macro(self, name: str, start: int, end: int, limit: int) -> Declaration | None:
        is_pragma = name in self._macros.pragmas
        if name not in self._macros.words and not is_pragma:
            return None
        if name in self._macros.take_arguments:
            end = self._skip("(", end, limit)
        if self._macros.whole_declarations.isdisjoint(words(self._code[start:end])):
            return Declaration(Shape.MACRO, start, end, (end, end)) if is_pragma else None
        end = self._skip(";", self._skip("{", end, limit), limit)
        return Declaration(Shape.MACRO, start, end, (end, end))

    def _declaration(self, start: int, limit: int, depth: int) -> tuple[list[Declaration], int]:
        """It, or all those in the namespace that starts here, and where it ends."""
        head, place = _Head(self._macros), start
        declaration = Declaration(Shape.OTHER, start, limit, (limit, limit))
        while True:
            token, opening, place = self._next(place, limit)
            if token in ("", "}") or (token == "{" and opening not in self._ends):
                end = place if token == "}" else limit
                return [Declaration(Shape.BROKEN, start, end, (end, end))], end
            if token == ";":
                break
            if token == "{":
                if head.opens_scope():
                    inner = list(self.scope(opening + 1, place - 1, depth + 1))
                    if head.last.isidentifier() and head.last != "namespace":
                        for each in inner:
                            each.namespace = each.namespace or head.last
                    return inner, place
                if head.opens_function():
                    end = self._after_handlers(place, limit)
                    body = opening if head.initialisers is None else head.initialisers
                    return [Declaration(Shape.FUNCTION, start, end, (body, end))], end
                if self._ends_with_braces(declaration, head, (opening, place), limit, depth):
                    break
            head.add(token, opening)
        declaration.end = place
        if declaration.body[0] == limit:
            declaration.body = place, place
        return [declaration], place

    def _after_handlers(self, place: int, limit: int) -> int:
        while (end := self._skip("catch", place, limit)) != place:
            place = self._skip("{", self._skip("(", end, limit), limit)
        return place

    def _ends_with_braces(
        self, declaration: Declaration, head: _Head, span: tuple[int, int], limit: int, depth: int
    ) -> bool:
        """Takes in a type's members or a value. Other braces follow a macro that we do not know."""
        keyword, head.type_keyword = head.type_keyword, "taken" if head.type_keyword else ""
        if keyword in _TYPES and keyword != "enum" and not head.has_value:
            declaration.shape, declaration.body = Shape.CLASS, span
            declaration.members = list(self.scope(span[0] + 1, span[1] - 1, depth + 1))
        elif not keyword and declaration.body[0] == limit and head.initialisers is None:
            declaration.body = span
        goes_on = keyword or head.has_value or head.initialisers is not None
        return not goes_on and self._next(span[1], limit)[0] not in (";", ",")


def outline(code: str, macros: Macros) -> list[Declaration]:
    """Those of all namespaces and `extern "C"` blocks, in order."""
    return list(_Cutter(code, macros).scope(0, len(code), 0))
