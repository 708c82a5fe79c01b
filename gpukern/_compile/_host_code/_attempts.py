"""Compiling what stays, and learning from the errors, until none is left that is the host's."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from gpukern._background import start as in_background
from gpukern._compile import _diagnostics
from gpukern._compile._cpp import Shape, words
from gpukern._compile._host_code._branches import IMPLICIT, File, Stream
from gpukern._compile._host_code._compiler import IMPLICIT_NAMES, SOURCE, Compiler
from gpukern._compile._host_code._doubts import doubtful_struct, first_doubt
from gpukern._compile._host_code._headers import Fate, Headers
from gpukern._compile._host_code._items import Item
from gpukern._compile._host_code._launchers import launchers
from gpukern._compile._host_code._selection import Selection
from gpukern._compile._host_code._texts import DISABLED, Texts
from gpukern._compile._nvrtc import PREAMBLE
from gpukern._compile._results import Compiled
from gpukern._errors import CompileError

MAX_ATTEMPTS = 16

_ONLY_ON_HOST = re.compile(r"\bmain\s*\(|<<\s*<|\b__host__\b|\bcuda[A-Z]\w*\s*\(|\bstd\s*::")
_ERROR = re.compile(
    r"^(?P<file>\S.*?)\((?P<line>\d+)\): (?:catastrophic )?error[^:\n]*: (?P<message>.*)"
    r"(?:\n +[^\s^].*)*+(?:\n  (?P<indent>[ \t]*)\^)?(?:\n(?! *\^).+)*+",
    re.MULTILINE,
)
_INSTANTIATED = re.compile(r" at line (\d+)(?: of (.+))?$", re.MULTILINE)
_UNKNOWN_NAME = re.compile(r'identifier "(\w+)" is undefined|has no member (?:class )?"(\w+)"')
# Wherever these stand, it is the device's code that is wrong.
_NEVER_THE_HOSTS = re.compile("static assertion failed|referenced but not defined")
_CALL_OF_DISABLED = re.compile(rf"{DISABLED}(\d+)_")


class _Place(NamedTuple):
    item: Item
    in_body: bool


class Attempts:
    def __init__(
        self, name: str, texts: dict[str, str], instance: str | None, compiler: Compiler
    ) -> None:
        self._name, self._compiler = name, compiler
        self._title = f"could not compile {instance or name}:"
        self._stream = Stream(texts, compiler.translate)
        self._selection = Selection(self._stream, words(instance or ""))
        self._headers = Headers(self._stream)
        self._launchers = launchers(self._stream, self._selection)
        self._has_tried_headers = False

    def run(self, failure: CompileError) -> Compiled:
        self._selection.update()
        if not self._is_program():
            lacks_only_names = not self._headers.having(Fate.MISSING)
            if not lacks_only_names or IMPLICIT_NAMES.isdisjoint(self._selection.wanted):
                raise failure
            self._selection.keep_all()
        for _ in range(MAX_ATTEMPTS):
            texts = Texts(self._stream, self._selection, self._headers, self._launchers)
            try:
                compiled = self._compiler.build(self._with_stand_ins(texts))
            except CompileError as error:
                failure = error
            else:
                return self._checked(compiled, texts)
            if not self._learn(_diagnostics.log_of(failure), texts):
                raise self._explained(failure)
            self._selection.update()
        raise CompileError(
            f"{self._explained(failure)}\nThe host's code was not all left out after "
            f"{MAX_ATTEMPTS} compiles. Put the kernels in a file without it."
        )

    def _is_program(self) -> bool:
        """If nothing shows that, the source is all for the device, and its errors all count."""
        selection = self._selection
        others = [item for item in selection.items if not item.on_device]
        left_out = any(x.declaration.shape is Shape.FUNCTION for x in set(others) - selection.kept)
        return bool(
            self._headers.having(Fate.HOSTS)
            or self._launchers
            or (left_out and self._headers.having(Fate.MISSING))
            or any(_ONLY_ON_HOST.search(selection.text(x)) for x in others if not x.parent)
            or any(item.is_disabled for item in others)
        )

    def _with_stand_ins(self, texts: Texts) -> dict[str, str]:
        selection, macros = self._selection, self._stream.macros
        code = [
            selection.text(x) for x in selection.kept if x.on_device and not x.declaration.members
        ]
        code += [selection.text(x) for x in selection.kept if x.may_be_constant]
        code += [body for name in selection.wanted for body in macros.bodies.get(name, ())]
        lines = [IMPLICIT, *self._headers.stand_ins("\n".join(code), selection.wanted), ""]
        result = {name: rendering.text for name, rendering in texts.renderings.items()}
        return result | {PREAMBLE: "\n".join(lines) + result[PREAMBLE]}

    def _file_name(self, file: File) -> str:
        return self._name if file.name == SOURCE else file.name

    def _at(self, file: File, place: int) -> str:
        return f"{self._file_name(file)}({file.line(place)})"

    def _message(self, file: File, place: int, text: str) -> str:
        """As NVRTC would give it."""
        line = file.line(place)
        quoted = file.text[file.place(line) :].partition("\n")[0].rstrip()
        indent = " " * (place - file.place(line))
        return f"{self._at(file, place)}: {text}\n  {quoted}\n  {indent}^"

    def _places(self, texts: Texts, name: str, line: int, column: int | None) -> Iterator[_Place]:
        """The declarations that stay at a place in the compiled text, from the innermost."""
        file = self._stream.files.get(SOURCE if name == self._name else name)
        if file is None:
            return
        rendering = texts.renderings[file.name]
        text = "".join(rendering.text.split("\n")[line - 1 : line])
        # NVRTC counts columns in bytes.
        before = text.encode()[:column].decode(errors="ignore") if column is not None else None
        line, column = rendering.locate(
            line, len(text) - len(text.lstrip()) if before is None else len(before)
        )
        for place in self._stream.places(file, file.place(line) + column):
            for item in self._selection.around(place):
                yield _Place(item, item.declaration.body[0] <= place < item.declaration.body[1])

    def _learn(self, log: str, texts: Texts) -> bool:
        """Whether the errors have shown something that another attempt can do better."""
        errors = list(_ERROR.finditer(log))
        selection = self._selection
        # A macro may put a name together.
        names = {a or b for x in errors for a, b in _UNKNOWN_NAME.findall(x["message"])}
        if hidden := (names & selection.by_name.keys()) - selection.wanted:
            selection.roots |= hidden
            return True
        elsewhere = [x for x in errors if x["file"] not in (self._name, *self._stream.files)]
        if any(not _INSTANTIATED.search(x[0]) for x in elsewhere) and self._try_headers():
            return True
        changes = [self._blame(error, texts) for error in errors]
        return any(changes)

    def _blame(self, error: re.Match[str], texts: Texts) -> bool:
        # A clash with the prelude is mended once it is the first error.
        if _NEVER_THE_HOSTS.search(error["message"]) or _diagnostics.clashing_name(error[0]):
            return False
        column = None if error["indent"] is None else len(error["indent"])
        place = next(self._places(texts, error["file"], int(error["line"]), column), None)
        if place and not place.item.on_device:
            return self._selection.fail(*place, error[0])
        for line, file in _INSTANTIATED.findall(error[0])[-1:]:
            place = next(self._places(texts, file or error["file"], int(line), None), None)
            if place and place.item.declaration.shape is Shape.FUNCTION:
                return self._selection.fail(place.item, True, error[0])
        return False

    def _try_headers(self) -> bool:
        """Compile each of CUDA's by itself, since an error does not say which include led to it."""

        def fails(name: str) -> bool:
            try:
                self._compiler.translate({SOURCE: f"#include <{name}>", PREAMBLE: IMPLICIT})
            except CompileError:
                return True
            return False

        if self._has_tried_headers:
            return False
        self._has_tried_headers = True
        wanted = self._selection.wanted
        names = [
            x.name
            for x in self._headers.having(Fate.STAYS)
            if not self._headers.goes(x.name, wanted)
        ]
        trials = {name: in_background(functools.partial(fails, name)) for name in names}
        failing = [name for name, result in trials.items() if result()]
        self._headers.fates |= dict.fromkeys(failing, Fate.FAILS)
        return bool(failing)

    def _header_notes(self) -> list[str]:
        reasons = {Fate.MISSING: "was not found", Fate.FAILS: "does not compile with NVRTC"}
        return [
            self._message(file, directive.start, f"warning: {name} {reason}, so it was left out")
            for fate, reason in reasons.items()
            for file, directive, name in self._headers.having(fate)
        ]

    def _about(self, item: Item, text: str) -> str:
        file, place, _ = self._stream.spans(item.declaration.start, item.declaration.end)[0]
        return self._message(file, place, text)

    def _refusal(self, message: str, advice: str) -> CompileError:
        return CompileError(f"{self._title}\n{self._compiler.retell(message)}\n{advice}")

    def _refuse_doubts(self, texts: Texts) -> None:
        if doubt := first_doubt(self._stream, self._headers, texts.masks, self._selection.wanted):
            file, directive, macro, headers = doubt
            names = " or ".join(headers)
            problem = f"error: the device's code depends on {macro}, which {names} may define"
            raise self._refusal(
                self._message(file, directive.start, problem),
                "That header was not found, or is the host's. Pass its folder in include_dirs, or "
                f"settle the macro with options=['-U{macro}'] or ['-D{macro}=...'].",
            )
        missing = " or ".join(x.name for x in self._headers.having(Fate.MISSING))
        if missing and (struct := doubtful_struct(self._stream, self._selection)):
            item, macro = struct
            problem = f"error: this struct's layout may depend on {macro}, from {missing}"
            raise self._refusal(
                self._about(item, problem),
                "That header was not found. Pass its folder in include_dirs.",
            )

    def _refuse_host_variables(self, compiled: Compiled) -> None:
        """As nvcc does. The kernel would get a copy, without what the host's code puts in it."""
        used = (x for info in compiled.kernels.values() if info.entry for x in info.entry.variables)
        for variable in map(compiled.variables.__getitem__, dict.fromkeys(used)):
            name = variable.name.rpartition("::")[2]
            item = self._selection.host_variable(variable.name) if variable.may_change else None
            if item and (variable.ctype or not item.may_be_constant):
                raise self._refusal(
                    self._about(item, f"error: device code uses the host's variable {name}"),
                    "Pass it as an argument, or declare it const, __device__ or __constant__.",
                )

    def _checked(self, compiled: Compiled, texts: Texts) -> Compiled:
        if DISABLED.encode() in compiled.ptx:  # There was no assembler to refuse it.
            raise self._explained(_diagnostics.with_log("", compiled.ptx.decode(errors="replace")))
        self._refuse_doubts(texts)
        self._refuse_host_variables(compiled)
        log = "\n\n".join([*self._header_notes(), compiled.log])
        return compiled._replace(log=log, is_whole=False)

    def _why_it_failed(self, item: Item) -> list[str]:
        return item.errors or [self._about(item, "error: this function is marked __host__ alone")]

    def _causes(self, log: str) -> list[str]:
        """The errors of the declarations that the device's code turns out to need."""
        items = self._selection.items
        found = {items[int(number)]: None for number in _CALL_OF_DISABLED.findall(log)}
        waiting = [log, *(error for item in found for error in item.errors)]
        while waiting:
            # A message may have the name only in the line that it quotes.
            names = words(" ".join(x[0].partition(": ")[2] for x in _ERROR.finditer(waiting.pop())))
            for item in (
                x for name in sorted(names) for x in self._selection.by_name.get(name, ())
            ):
                if item.errors and item not in found:
                    found[item] = None
                    waiting += item.errors
        return list(dict.fromkeys(error for item in found for error in self._why_it_failed(item)))

    def _explained(self, failure: CompileError) -> CompileError:
        log = _diagnostics.log_of(failure)
        causes = self._causes(log)[: _diagnostics.MAX_ERRORS]
        if DISABLED in log:
            lines = [self._title, "The device's code calls a function that only the host can run:"]
        else:
            hint = "That may follow from these errors, in code that is not marked __device__:"
            lines = [str(failure), hint] if causes else [str(failure)]
        lines += [self._compiler.retell("\n\n".join(causes))] if causes else []
        lines += [self._compiler.retell(note) for note in self._header_notes()]
        if self._headers.having(Fate.MISSING):
            lines.append("If the device's code needs a header, pass its folder in include_dirs.")
        error = CompileError("\n".join(lines))
        for note in getattr(failure, "__notes__", ()):
            error.add_note(note)
        return error
