"""A source, and compiling it to code with its declarations, through the disk cache."""

import copy
import functools
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from gpukern import _background, _libraries, _regex
from gpukern._compile import (
    _activity,
    _assembler,
    _attributes,
    _cache,
    _diagnostics,
    _host_code,
    _indexing,
    _nvrtc,
    _options,
    _ptx,
    _redirect,
    _results,
    _source_text,
)
from gpukern._compile._includes import PRELUDE_FOLDER, Includes, Snapshot, Source
from gpukern._compile._options import list_of_strings
from gpukern._compile._precompiled import describe_ptx
from gpukern._compile._results import Compiled
from gpukern._compile._template import Rendering
from gpukern._compile._types import Declarations, Function
from gpukern._errors import CompileError
from gpukern._libraries import KERNELS

# The starts of the names that -minimal leaves out.
_NOT_MINIMAL = _regex.lazy(r"tex(?:[123CF]|ture)|surf(?:[123C]|ace)|cuda[A-Z]|CUuuid|<<<")
# NVRTC takes 10 kB of stack for each level; csrc/cuda/compiler.c gives it room for this many.
MAX_NESTING = 20_000

T = TypeVar("T")


@functools.cache
def _own_digest() -> str:
    """Covers our headers, the code that decides what an entry of the cache holds, and the Python
    whose marshal writes it."""
    paths = sorted([*PRELUDE_FOLDER.rglob("*"), *Path(__file__).parent.rglob("*.py")])
    contents = [x.read_bytes() for x in paths if x.is_file()]
    return _cache.sha256(b"".join([sys.version.encode(), *contents])).hex()


@functools.cache
def wake_compiler() -> None:
    """Has another thread do what only a process's first compile must, for a caller with much to do
    before that. A failure is left for that compile to meet again."""

    def wake() -> None:
        _own_digest()
        _cache.folder()
        _nvrtc.page_in()

    _libraries.compiler()  # Loading it holds the GIL, and two threads might find different ones.
    _background.start(wake)


def _include_lines(names: Iterable[str]) -> str:
    return "".join(f'\n#include "{name}"' for name in names)


class Unit:
    """A source with its options and headers, as they were when it was made.

    `before` and `after` are further texts, by name, that are compiled around the source. A
    `snapshot` of its headers takes the place of the folders that they were found in.

    `ours` says that none of it is the user's, so that profiles give no advice on it. `minimal`
    spares a compile a fifth of its time, by leaving out textures and the device runtime, unless
    the source may use them. `quoted` holds the texts that `#line` directives name, for
    messages. With `whole_program`, a source that does not compile is tried without its host code.
    """

    def __init__(
        self,
        source: Rendering,
        path: str | None = None,
        options: Iterable[str] = (),
        include_dirs: Iterable[str | os.PathLike[str]] = (),
        prelude: bool = True,
        *,
        before: Mapping[str, str] | None = None,
        after: Mapping[str, str] | None = None,
        snapshot: Snapshot | None = None,
        ours: bool = False,
        minimal: bool = False,
        quoted: Mapping[str, str] | None = None,
        whole_program: bool = False,
    ) -> None:
        self.source = source
        self.path = path
        self.name = path or "<source>"
        self.prelude = prelude
        self.ours = ours
        self._whole_program = whole_program
        self._preamble: str | None = None  # if it is not the usual one
        self._quoted = dict(quoted or {})
        self.given_options = list_of_strings("options", options)
        self.options = _options.parse(self.given_options, prelude)
        folders = list_of_strings("include_dirs", include_dirs) + self.options.folders
        home = os.path.dirname(path) if path else os.curdir
        extras = {**(before or {}), **(after or {})}
        sources = [
            Source(source.text, (home,)),
            Source(_include_lines(self.options.pre_includes), (home, os.curdir)),
            *(Source(text, (os.path.dirname(name) or home,)) for name, text in extras.items()),
            Source(self.options.definitions, (home,)),
        ]
        folders = [] if snapshot else list(map(os.path.abspath, folders))
        self.includes = Includes(sources, folders, snapshot, provided=extras)
        text, forced, *rest, _ = self.includes.texts
        self.text = text + _include_lines(after or {})
        self._headers = self.includes.headers | dict(zip(extras, rest, strict=True))
        self._first_includes = forced + _include_lines(before or {})
        all_text = self.all_text()
        self.uses_half = prelude and "__half" in all_text
        # Its header would add a twentieth to every small compile.
        self.uses_random = prelude and ("Random" in all_text or not self.includes.is_complete)
        if not ours:
            self._check_text(all_text)
            if names := _attributes.names(all_text):
                self._move_attributes(names)
        self._minimal = minimal and (
            ours or not (self.includes.needs_toolkit or _NOT_MINIMAL.search(self.all_text()))
        )

    def _move_attributes(self, names: list[str]) -> None:
        self.text = _attributes.moved(self.text, names, self.name)
        for name, text in self._headers.items():
            if not name.startswith(str(KERNELS)):
                self._headers[name] = _attributes.moved(text, names, name)

    def _check_text(self, all_text: str) -> None:
        if "\0" in all_text:
            raise CompileError(f"{self.name} or a header has NUL characters; save it as UTF-8")
        for name, text in {self.name: self.text, **self._headers}.items():
            if _source_text.nests_deeper_than(text, MAX_NESTING):
                raise CompileError(
                    f"{name} has brackets or operators that nest more than {MAX_NESTING:,} deep; "
                    "split the expression into statements"
                )

    def all_text(self) -> str:
        return "\n".join([self.text, *self._headers.values(), self.options.macros])

    @property
    def headers(self) -> dict[str, str]:
        lines = [f'#include "{PRELUDE_FOLDER}/gpukern.cuh"'] if self.prelude else []
        if self.uses_random:
            lines.append(f'#include "{PRELUDE_FOLDER}/gpukern/random.cuh"')
        lines.append(self.options.macros)
        if self.uses_half:
            lines.append("#include <cuda_fp16.h>")
        lines.append(self._first_includes)
        return {**self._headers, _nvrtc.PREAMBLE: self._preamble or "\n".join(lines) + "\n"}

    def quote(self, file: str, line: int) -> str | None:
        """A line of the source or of a header, as the user wrote it, for a message."""
        if file.endswith(self.name):
            return "line {}: {}".format(*_diagnostics.quote_line(self.source, line))
        for name, text in {**self.headers, **self._quoted}.items():
            if file.endswith(name):
                quoted = "".join(text.split("\n")[line - 1 : line]).strip()
                return f"line {line} of {name}: {quoted}"
        return None

    def warnings(self, compiled: Compiled) -> str:
        """The compiler's log, in terms of the text that the user wrote."""
        return _diagnostics.retell(compiled.log, self.name, self.source)

    @property
    def _needs_toolkit(self) -> bool:
        return self.includes.needs_toolkit or self.uses_half

    @property
    def _library_folders(self) -> list[str]:
        toolkit = _libraries.toolkit_headers().folders.values() if self._needs_toolkit else ()
        return [str(PRELUDE_FOLDER), *toolkit]

    def compile(
        self,
        capability: tuple[int, int],
        instance: str | None = None,
        *,
        typed: bool = True,
        cubin: bool = True,
        meanwhile: Callable[[], object] | None = None,
    ) -> Compiled:
        """Compile for an architecture, and with `typed`, find the C++ declarations too.

        `meanwhile` is called whenever NVRTC has been started, for work that would have delayed it.
        """
        for name, flag in (("__half", "uses_half"), ("Random", "uses_random")):
            if self.prelude and not getattr(self, flag) and name in (instance or ""):
                with_header = copy.copy(self)
                setattr(with_header, flag, True)
                return with_header.compile(
                    capability, instance, typed=typed, cubin=cubin, meanwhile=meanwhile
                )

        def build(unit: Unit, options: list[str]) -> Compiled:
            if not cubin:
                options = _nvrtc.for_ptx(options)
            elif self.ours:  # Line numbers take a tenth of the time, and are of no use to users.
                options = [x for x in options if x != "-lineinfo"]
            return unit._without_clashes(
                lambda x: unit._build(x, instance, typed, meanwhile), options
            )

        def build_either(options: list[str]) -> bytes:
            try:
                return _results.encode(build(self, options))
            except CompileError as error:
                failure = error
            # An instance is of the same code as its module, whatever the reason that it failed.
            if not self._may_have_host_code() or (instance and self.compile(capability).is_whole):
                raise failure
            return _results.encode(self._build_device_part(build, options, instance, failure))

        start = time.perf_counter()
        content, cached = self._cached(capability, (instance, typed, cubin), build_either)
        compiled = _results.decode(content)
        names = [instance] if instance else [info.name for info in compiled.kernels.values()]
        self._report(names, cached, start)
        return compiled

    def functions(
        self, capability: tuple[int, int], names: Sequence[str]
    ) -> Mapping[str, Function]:
        """The declarations of the kernels, and of the named functions if their address is taken."""

        def build(options: list[str]) -> bytes:
            debug = self._start_debug_compile(options, None)
            declarations = self._declarations(debug, options, None, names)
            return _results.encode_functions(list(declarations.functions.values()))

        start = time.perf_counter()
        without_clashes = functools.partial(self._without_clashes, build)
        content, cached = self._cached(capability, {"functions": names}, without_clashes)
        self._report(names, cached, start)
        return _results.decode_functions(content)

    def assemble(self, capability: tuple[int, int], ptx: str) -> bytes:
        """A cubin from PTX of its own that has been edited."""

        def build(options: list[str]) -> bytes:
            kept = [x for x in _nvrtc.without_debugging(options) if x != _nvrtc.PRE_INCLUDE]
            source = _redirect.as_source(ptx)
            output = _nvrtc.start(source, self.name, {}, kept, None)()
            if output.failure:
                raise CompileError(f"its edited PTX does not assemble:\n{output.log}")
            return output.cubin

        return self._cached(capability, {"ptx": ptx}, build)[0]

    def _report(self, names: Sequence[str], cached: bool, start: float) -> None:
        if not _activity.listeners:
            return
        # Our own templates' arguments are long, and mean nothing to a user.
        plain = [x.partition("<")[0] if x.startswith("gk::") else x for x in names]
        shown = plain if len(plain) <= 3 else [*plain[:3], "..."]
        label = ", ".join(shown) or os.path.basename(self.name)
        seconds = time.perf_counter() - start
        _activity.report_compile(f"{label} (cached)" if cached else label, seconds)

    def _cached(
        self, capability: tuple[int, int], wanted: object, build: Callable[[list[str]], bytes]
    ) -> tuple[bytes, bool]:
        """What `build` gives, and whether it came from the cache."""
        folders = [*self.includes.folders, *self._library_folders]
        options = _nvrtc.all_options(self.options.for_compiler, folders, capability, self._minimal)
        tools: list[object] = [_own_digest(), _libraries.compiler().fingerprint]
        if self._needs_toolkit:
            tools += _libraries.toolkit_headers().fingerprint, self.includes.reachable_by_toolkit()
        headers = self.headers
        texts = [self.text, *headers.values()]
        rest = (tools, self.name, list(headers), list(map(len, texts)), options, wanted)
        key = _cache.sha256("".join([repr(rest), *texts]).encode(errors="surrogatepass")).hex()
        if self.includes.is_complete and (content := _cache.load(key)):
            return content, True
        content = build(options)
        if self.includes.is_complete:
            _cache.store(key, content)
        return content, False

    def _without_clashes(self, build: Callable[[list[str]], T], options: list[str]) -> T:
        """Build, hiding those of the prelude's global names that the source has too."""
        try:
            return build(options)
        except CompileError as error:
            failure = error
        clash = _diagnostics.clashing_name(str(failure)) if self.prelude else None
        if not clash or (hide := f"-DGK_HIDE_{clash}") in options:
            raise failure
        try:
            return self._without_clashes(build, [*options, hide])
        except CompileError as error:
            had_another_cause = _diagnostics.first_error(str(failure)) in str(error)
            if had_another_cause or f'"gk" has no member "{clash}"' in str(error):
                raise failure from None
            raise

    def _may_have_host_code(self) -> bool:
        return self._whole_program and _host_code.may_help(self.all_text())

    def _with_texts(self, texts: Mapping[str, str]) -> "Unit":
        """`texts` has the source, the preamble and the headers, by name."""
        unit = copy.copy(self)
        unit._headers = dict(texts)
        unit.text, unit._preamble = map(unit._headers.pop, (_host_code.SOURCE, _nvrtc.PREAMBLE))
        return unit

    def _build_device_part(
        self,
        build: Callable[["Unit", list[str]], Compiled],
        options: list[str],
        instance: str | None,
        failure: CompileError,
    ) -> Compiled:
        def translate(texts: Mapping[str, str]) -> str:
            unit, plain = self._with_texts(texts), _nvrtc.for_ptx(_nvrtc.without_debugging(options))
            output = unit._start(plain, None)()
            if output.failure:
                raise unit._failure(output, plain, None)
            return output.ptx.decode(errors="replace")

        compiler = _host_code.Compiler(
            build=lambda texts: build(self._with_texts(texts), options),
            translate=translate,
            retell=lambda log: _diagnostics.retell(log, self.name, self.source),
        )
        texts = {**self.headers, _host_code.SOURCE: self.text}
        return _host_code.build_device_part(self.name, texts, instance, compiler, failure)

    def _start(self, options: Sequence[str], instance: str | None) -> Callable[[], _nvrtc.Output]:
        self_contained = self.includes.is_complete and not self._needs_toolkit
        return _nvrtc.start(
            self.text, self.name, self.headers, options, instance, self_contained=self_contained
        )

    def _start_debug_compile(
        self, options: Sequence[str], instance: str | None
    ) -> Callable[[], _nvrtc.Output]:
        kept = _nvrtc.without_debugging(options)
        return self._start([*_nvrtc.for_ptx(kept), "-G"], instance)

    def _declarations(
        self,
        debug_compile: Callable[[], _nvrtc.Output],
        options: list[str],
        instance: str | None,
        functions: Sequence[str] = (),
    ) -> Declarations:
        from gpukern._compile import _dwarf  # It takes as long as the compile, which is under way.

        output = debug_compile()
        if output.failure:
            raise self._failure(output, options, instance)
        return _dwarf.read(output.ptx.decode(errors="replace"), self.all_text(), functions)

    def _build(
        self,
        options: list[str],
        instance: str | None,
        typed: bool,
        meanwhile: Callable[[], object] | None,
    ) -> Compiled:
        code = self._start([*options, _assembler.VERBOSE], instance)
        if meanwhile:
            meanwhile()
        declarations = debug_failure = None
        if typed:
            try:
                debug = functools.cache(self._start_debug_compile(options, instance))
                declarations = self._declarations(debug, options, instance)
            except CompileError as failure:
                failure.add_note("This is from the compile with -G, which gives the signatures.")
                debug_failure = failure
        output = code()
        if output.failure and "ptxas" in output.log:  # NVRTC drops its errors for the report.
            output = self._start(options, instance)()
        resources = _assembler.resources(output.log)
        output = output._replace(log=_assembler.as_asked(output.log, options))
        if output.failure:
            raise self._failure(output, options, instance)
        if debug_failure:
            raise debug_failure
        compiled = describe_ptx(output.ptx, declarations, resources)
        if typed:
            debug_ptx = debug().ptx.decode(errors="replace")
            kernels = _indexing.with_own_indices(compiled.kernels, debug_ptx, self._library_folders)
            compiled = compiled._replace(kernels=kernels)
        return compiled._replace(cubin=output.cubin, log=output.log, instance=output.instance)

    def _failure(
        self, output: _nvrtc.Output, options: list[str], instance: str | None
    ) -> CompileError:
        return _diagnostics.with_log(self._explain(output, options, instance), output.log)

    def _explain(self, output: _nvrtc.Output, options: list[str], instance: str | None) -> str:
        lines = [f"could not compile {instance or self.name}:"]
        errors = _diagnostics.only_errors(output.log)
        lines.append(_diagnostics.retell(errors, self.name, self.source) or str(output.failure))
        if assembler := re.search(r"ptx input, line (\d+)", output.log):
            unassembled = self._start(_nvrtc.for_ptx(options), instance)
            ptx = unassembled().ptx.decode(errors="replace")
            if line := _ptx.source_line(ptx, int(assembler[1]), self.name):
                number, text = _diagnostics.quote_line(self.source, line)
                lines.append(f"That PTX comes from {self.name}({number}):\n  {text}\n  ^")
        if "open source file" in output.log:
            lines.append(
                "Pass the folder of a header of yours in include_dirs. For one of CUDA's, "
                "`gpukern info` shows what was found. The host's C++ library is not available."
            )
        if hint := _diagnostics.placeholder_hint(self.source, errors):
            lines.append(hint)
        if given := self.options.for_compiler:
            lines.append(f"NVRTC's options (not nvcc's): {' '.join(given)}")
        return "\n".join(lines)
