"""The text that the compiler reaches: the branches that are taken, with headers in their places.

The compiler decides. It is given only the directives, with a number in quotes after each that
changes the course. The string that those make up shows the way that it took.
"""

import bisect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from gpukern._compile._cpp import Directive, Macros, directives, without_directives
from gpukern._compile._host_code import _platform
from gpukern._compile._host_code._compiler import SOURCE
from gpukern._compile._includes import PRELUDE_FOLDER
from gpukern._compile._nvrtc import PREAMBLE
from gpukern._compile._source_text import logical_lines
from gpukern._errors import CompileError
from gpukern._libraries import KERNELS

MAX_CHARACTERS = 8 << 20

STAND_INS = PRELUDE_FOLDER / "gpukern" / "host"
IMPLICIT = f'#include "{STAND_INS / "implicit.h"}"\n{_platform.DEFINITIONS}'

OPENING = ("if", "ifdef", "ifndef")
CONTINUING = ("elif", "elifdef", "elifndef", "else")
_TURNS = (*OPENING, *CONTINUING, "endif", "include")
_PRAGMA_OF_PREPROCESSOR = re.compile(r"\s*(?:once|push_macro|pop_macro)\b")
_HEADER = re.compile(r'"([^"\n]+)"|<([^>\n]+)>')
_BEFORE_MARKS = f"""#include "{PRELUDE_FOLDER / "float.h"}"
#include "{PRELUDE_FOLDER / "stdint.h"}"
{IMPLICIT}__global__ void gk_trail() {{ asm volatile("// gk_pieces"
"""
_AFTER_MARKS = "); }"
_MARKS = re.compile(r"// gk_pieces([ \d]*)")


class File:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = _platform.as_for_nvcc(text)
        self.lines = logical_lines(self.text)
        self.code = without_directives(self.lines)
        self.directives = directives(self.lines)
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def line(self, place: int) -> int:
        return bisect.bisect_right(self._line_starts, place)

    def place(self, line: int) -> int:
        return self._line_starts[min(max(line, 1), len(self._line_starts)) - 1]

    def _header(self, directive: Directive) -> re.Match[str] | None:
        return _HEADER.match(self.text, directive.end - len(directive.rest.lstrip()))

    def header(self, directive: Directive) -> str | None:
        """The name in an #include, unless a macro gives it."""
        match = self._header(directive)
        return match and (match[1] or match[2])

    def end_of_header(self, directive: Directive) -> int:
        """A comment that follows it may be unclosed, and have the rest of the file."""
        match = self._header(directive)
        return match.end() if match else directive.end


class Piece(NamedTuple):
    """Text that is reached as a whole. Only its last directive may change the course."""

    file: File
    start: int
    end: int
    directives: list[Directive]


def _pieces(file: File) -> Iterator[Piece]:
    start, found = 0, []
    for directive in file.directives:
        found.append(directive)
        if directive.keyword in _TURNS:
            yield Piece(file, start, directive.end, found)
            start, found = directive.end, []
    yield Piece(file, start, len(file.text), found)


def _steers(file: File, directive: Directive, files: Mapping[str, File]) -> bool:
    """CUDA's headers take seconds. They are left out, and the real compile has the last word."""
    if directive.keyword == "include":
        return file.header(directive) in files
    if directive.keyword == "pragma":
        return bool(_PRAGMA_OF_PREPROCESSOR.match(directive.rest))
    return directive.keyword in (*_TURNS, "define", "undef")


def _skeleton(piece: Piece, number: int, files: Mapping[str, File]) -> Iterator[str]:
    yield f'" {number}"\n'
    for directive in piece.directives:
        if _steers(piece.file, directive, files):
            # A comment before the directive may have begun on an earlier line.
            start = piece.file.lines.index("#", directive.start)
            yield f"#line {piece.file.line(start)}\n{piece.file.text[start : directive.end]}\n"


class Stream:
    """`code` has the pieces that are reached, in order. `preprocess` gives PTX for some texts."""

    def __init__(
        self, texts: Mapping[str, str], preprocess: Callable[[dict[str, str]], str]
    ) -> None:
        _check_size(sum(map(len, texts.values())))
        self.files = {name: File(name, text) for name, text in texts.items()}
        pieces = [piece for file in self.files.values() for piece in _pieces(file)]
        skeletons: dict[str, list[str]] = {name: [] for name in texts}
        skeletons[PREAMBLE].append(_BEFORE_MARKS)
        for number, piece in enumerate(pieces):
            skeletons[piece.file.name] += _skeleton(piece, number, self.files)
        skeletons[SOURCE].append(_AFTER_MARKS)
        try:
            ptx = preprocess({name: "".join(parts) for name, parts in skeletons.items()})
        except CompileError as error:  # What follows an unclosed #if is about our own text.
            raise CompileError(str(error).partition("\n\nAt end of source")[0]) from None
        reached = [pieces[int(number)] for number in "".join(_MARKS.findall(ptx)).split()]
        _check_size(sum(piece.end - piece.start for piece in reached))
        self.directives = [(piece.file, each) for piece in reached for each in piece.directives]
        self.macros = Macros(each.rest for _, each in self.directives if each.keyword == "define")
        self._pieces = [piece for piece in reached if not piece.file.name.startswith(str(KERNELS))]
        self.code = "".join(f"{x.file.code[x.start : x.end]}\n" for x in self._pieces)
        self._starts = [0]
        for piece in self._pieces:
            self._starts.append(self._starts[-1] + piece.end - piece.start + 1)

    def places(self, file: File, place: int) -> Iterator[int]:
        """Where a place in a file is in `code`, for each time that it is reached."""
        for piece, start in zip(self._pieces, self._starts, strict=False):
            if piece.file is file and piece.start <= place < piece.end:
                yield start + place - piece.start

    def spans(self, start: int, end: int) -> list[tuple[File, int, int]]:
        """Where part of `code` is. It takes in the branches within it that are not reached."""
        found: list[tuple[File, int, int]] = []
        index = bisect.bisect_right(self._starts, start) - 1
        while index < len(self._pieces) and self._starts[index] < end:
            piece = self._pieces[index]
            shift = piece.start - self._starts[index]
            low, high = max(start + shift, piece.start), min(end + shift, piece.end)
            if found and found[-1][0] is piece.file and found[-1][2] <= low:
                low = found.pop()[1]
            found.append((piece.file, low, high))
            index += 1
        return found


def _check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise CompileError(
            f"the source does not compile as it is, and with its headers it has more than "
            f"{MAX_CHARACTERS:,} characters; put its kernels in a file without host code"
        )
