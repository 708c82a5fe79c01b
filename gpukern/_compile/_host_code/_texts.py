"""The files without what goes. It becomes spaces, so that every line keeps its number."""

import re
from collections import defaultdict
from collections.abc import Iterator

from gpukern._compile._cpp import Shape
from gpukern._compile._host_code._branches import File, Stream
from gpukern._compile._host_code._headers import Headers
from gpukern._compile._host_code._items import Item, Remains
from gpukern._compile._host_code._launchers import Span
from gpukern._compile._host_code._selection import Selection
from gpukern._compile._template import Edit, Rendering

# Nothing defines these, so the assembler refuses code that can reach a call of one.
DISABLED = "gk_host_function_"

GOES, STAYS = 1, 2  # in a mask of a file's characters; others are between declarations
_RUN = re.compile(bytes([GOES]) + b"+")
_NOT_NEWLINE = re.compile(r"[^\n]")
_WORD = re.compile(r"\w+")
_ACCESS = re.compile(r"\b(?:public|protected|private)\s*:")
_UNLESS_USED = ("inline", "__inline__", "__inline", "__forceinline__", "static", "template")
_BEFORE_SPECIFIERS = re.compile(r'(?:extern\s*"[^"]*"\s*|\[\[[^]]*\]\]\s*)*+(?=(\w*))')
_LASTING_PRAGMA = re.compile(r"\s*(?:once|push_macro|pop_macro|pack|nv_diag)")


def _depth(item: Item) -> int:
    return 1 + _depth(item.parent) if item.parent else 0


class Texts:
    def __init__(
        self, stream: Stream, selection: Selection, headers: Headers, launchers: list[Span]
    ) -> None:
        self._stream = stream
        self.masks = {file: bytearray(len(file.text)) for file in stream.files.values()}
        self._replacements: dict[File, dict[int, str]] = defaultdict(dict)  # of single characters
        self._unless_used = stream.macros.leading_to(_UNLESS_USED)
        self._linkage_macros = stream.macros.leading_to(["extern", "["]) - {"extern"}
        present = [x for x in selection.items if not x.parent or x.parent in selection.kept]
        # A header may be included twice. What stays for either, stays.
        for item in sorted(present, key=lambda x: (_depth(x), x in selection.kept)):
            fate = STAYS if item in selection.kept else GOES
            self._mark(item.declaration.start, item.declaration.end, fate)
        for number, item in enumerate(selection.items):
            if item.is_disabled and item in selection.kept:
                self._disable(item, number)
            if item in selection.kept and not (item.on_device or item.parent):
                self._make_inline(item)
            if item.remains is Remains.NAME and item in selection.kept:
                self._mark(*item.declaration.body, GOES)
            if item.remains is Remains.NAMESPACE and item in selection.kept:
                self._make_namespace(item)
        for file, mask in self.masks.items():
            for start, end, keyword, rest in file.directives:
                if mask[start] == GOES and (keyword != "pragma" or _LASTING_PRAGMA.match(rest)):
                    mask[start:end] = bytes(end - start)
        for file, directive, name in headers.includes:
            if headers.goes(name, selection.wanted):
                start, end = directive.start, file.end_of_header(directive)
                self.masks[file][start:end] = bytes([GOES]) * (end - start)
        for file, start, end in launchers:
            self.masks[file][start:end] = bytes([GOES]) * (end - start)
            breaks = (place for place in range(start, end) if file.text[place] == "\n")
            self._replacements[file] |= dict.fromkeys(breaks, "\\\n")  # The macro goes on.
        self.renderings = {file.name: self._render(file) for file in self.masks}

    def _mark(self, start: int, end: int, fate: int) -> None:
        for file, low, high in self._stream.spans(start, end):
            self.masks[file][low:high] = bytes([fate]) * (high - low)

    def _disable(self, item: Item, number: int) -> None:
        declaration, refused = item.declaration, self._stream.macros.on_host
        if declaration.shape is Shape.FUNCTION:
            refused = refused | {"constexpr"}
            self._mark(*declaration.body, GOES)
            file, _, end = self._stream.spans(declaration.end - 1, declaration.end)[0]
            name = f"{DISABLED}{number}_"
            self._replacements[file][end - 1] = f"{{ [[noreturn]] void {name}(); {name}(); }}"
        for word in _WORD.finditer(self._stream.code, declaration.start, declaration.body[0]):
            if word[0] in refused:
                self._mark(*word.span(), GOES)

    def _make_namespace(self, item: Item) -> None:
        code, start = self._stream.code, item.declaration.start
        self._mark(start, start + len("struct"), GOES)  # or `class` and a space
        file, place, _ = self._stream.spans(start, start + 1)[0]
        self._replacements[file][place] = "namespace"
        for member in item.declaration.members:
            for label in _ACCESS.finditer(code, start, member.start):
                self._mark(*label.span(), GOES)
            start = member.end
        for label in _ACCESS.finditer(code, start, item.declaration.end):
            self._mark(*label.span(), GOES)

    def _make_inline(self, item: Item) -> None:
        """With -G or -rdc there would be code for it though nothing calls it."""
        is_function = item.declaration.shape is Shape.FUNCTION and item.head.is_readable
        if is_function and self._unless_used.isdisjoint(item.head_words):
            start = _BEFORE_SPECIFIERS.match(self._stream.code, item.declaration.start)
            if start and start[1] not in self._linkage_macros:
                file, place, _ = self._stream.spans(start.end(), start.end() + 1)[0]
                first = " " if self.masks[file][place] == GOES else file.text[place]
                self._replacements[file][place] = f"inline {first}"

    def _blanked(self, file: File) -> Iterator[str]:
        place = 0
        for run in _RUN.finditer(self.masks[file]):
            yield file.text[place : run.start()]
            yield _NOT_NEWLINE.sub(" ", file.text[run.start() : run.end()])
            place = run.end()
        yield file.text[place:]

    def _render(self, file: File) -> Rendering:
        text = "".join(self._blanked(file))
        pieces: list[str] = []
        edits: list[Edit] = []
        place = 0
        for old, new in sorted(self._replacements[file].items()):
            start = old + (edits[-1].new_end - edits[-1].end if edits else 0)
            edits.append(Edit(old, old + 1, start, start + len(new)))
            pieces += [text[place:old], new]
            place = old + 1
        return Rendering(file.text, "".join([*pieces, text[place:]]), tuple(edits))
