"""Compiling CUDA C, with NVRTC in nvcc's place."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn, Self

import gpukern as gk
from gpukern._compile import KERNELS, Compiled, Edit, Rendering, Unit, without_comments_and_strings
from gpukern.pycuda import _errors, _nvcc
from gpukern.pycuda._errors import CompileError, LogicError
from gpukern.pycuda._function import Function, Module
from gpukern.pycuda._linker import Linker

__all__ = [
    "DEFAULT_NVCC_FLAGS",
    "CompileError",
    "DynamicModule",
    "DynamicSourceModule",
    "SourceModule",
    "compile",
]

DEFAULT_NVCC_FLAGS = shlex.split(os.environ.get("PYCUDA_DEFAULT_NVCC_FLAGS", ""))

_HEADERS = KERNELS / "pycuda"
_OPENING, _CLOSING = 'extern "C" {\n', "\n}\n"
_COMPLEX_HEADER = re.compile(r"^[ \t]*#\s*include\s*.pycuda-(?:complex|helpers)\.hpp", re.MULTILINE)
_TEXTURE = re.compile(r"\b(?:texture|surface)\s*<|\bfp_(?:tex|surf)\w+")


def _native_options(
    options: Iterable[str] | None, arch: str | None = None, for_linking: bool = False
) -> list[str]:
    """NVRTC's options for nvcc's, with what every PyCUDA source can see."""
    if isinstance(options, str):
        raise TypeError("options must be a list of strings, not one string")
    given = [*(DEFAULT_NVCC_FLAGS if options is None else options), f"-arch={arch}"]
    translated = _nvcc.translate(given, gk.current_device().compute_capability, for_linking)
    return [f"--pre-include={_HEADERS / 'implicit.h'}", *translated, f"-I{_HEADERS}"]


@contextlib.contextmanager
def _explaining(source: str) -> Iterator[None]:
    """Raises PyCUDA's CompileError, or names the unsupported feature that is the likely cause."""
    try:
        yield
    except gk.CompileError as error:
        if "kernel launch" in str(error):  # The source does not tell: host code has <<< too.
            lack = _errors.lacks(_errors.DYNAMIC_PARALLELISM, "`<<<` in device code")
            raise _errors.UnsupportedError(lack) from error
        if found := _TEXTURE.search(without_comments_and_strings(source)):
            lack = _errors.lacks(_errors.TEXTURES, f"`{found[0]}`")
            raise _errors.UnsupportedError(lack) from error
        raise CompileError(str(error), stderr=str(error)) from None


def _text_of(source: object) -> str:
    """Generators of code, such as cgen and Cheetah, give an object that prints as the source."""
    if isinstance(source, bytes | bytearray) or type(source).__str__ is object.__str__:
        raise TypeError(f"the source must be a str or have __str__, not {type(source).__name__}")
    return str(source).removeprefix("\ufeff")


def _unit(source: str, options: list[str], no_extern_c: bool, include_dirs: Any) -> Unit:
    if _COMPLEX_HEADER.search(source):  # Read first, before the source defines macros such as T.
        options = ["--pre-include=pycuda-complex.hpp", *options]
    text = Rendering(source, source, ())
    if not no_extern_c:
        # As edits of a template, so that messages have the line numbers of the user's text.
        start, end = len(_OPENING), len(_OPENING) + len(source)
        edits = Edit(0, 0, 0, start), Edit(len(source), len(source), end, end + len(_CLOSING))
        text = Rendering(source, _OPENING + source + _CLOSING, edits)
    return Unit(text, None, options, include_dirs or (), prelude=False, whole_program=True)


def _folder_with_source(unit: Unit) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="gpukern-"))
    (folder / "kernel.cu").write_text(unit.source.text, encoding="utf-8", errors="replace")
    print(f"*** compiler output in {folder}")  # Programs look for this line of PyCUDA's.
    return folder


def _compile(
    build: Callable[[Unit], Compiled],
    source: object,
    options: list[str],
    keep: bool,
    no_extern_c: bool,
    include_dirs: Any,
) -> Compiled:
    text = _text_of(source)
    with _explaining(text):
        unit = _unit(text, options, no_extern_c, include_dirs)
        folder = _folder_with_source(unit) if keep else None  # It is most wanted after an error.
        compiled = build(unit)
    for name, content in {"kernel.ptx": compiled.ptx, "kernel.cubin": compiled.cubin}.items():
        if folder and content:
            (folder / name).write_bytes(content)
    if log := unit.warnings(compiled):
        _errors.warn(f"the source compiled, with these messages:\n{log}")
    return compiled


def compile(
    source: object,
    nvcc: str = "nvcc",
    options: Iterable[str] | None = None,
    keep: bool = False,
    no_extern_c: bool = False,
    arch: str | None = None,
    code: str | None = None,
    cache_dir: Any = None,
    include_dirs: Iterable[str] | None = None,
    target: str = "cubin",
) -> bytes:
    """Code for `module_from_buffer`: a cubin, or PTX if asked for or if the device runs none."""
    if target not in ("cubin", "ptx", "fatbin"):
        raise ValueError(f"target must be 'cubin', 'ptx' or 'fatbin', not {target!r}")
    device = gk.current_device()

    def build(unit: Unit) -> Compiled:
        return unit.compile(device.compute_capability, typed=False)

    native = _native_options(options, arch, for_linking=target == "ptx")
    compiled = _compile(build, source, native, keep, no_extern_c, include_dirs)
    binary = target != "ptx" and device._runs_cubin
    return compiled.cubin if binary and compiled.cubin else compiled.ptx


class SourceModule(Module):
    """CUDA C, compiled for the current device.

    The source is wrapped in `extern "C"` unless `no_extern_c`. `options` are nvcc's. `keep` writes
    the source, PTX and cubin to a new folder. `nvcc`, `code` and `cache_dir` are ignored.
    """

    def __init__(
        self,
        source: object,
        nvcc: str = "nvcc",
        options: Iterable[str] | None = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: Any = None,
        include_dirs: Iterable[str] | None = None,
    ) -> None:
        def load(unit: Unit) -> Compiled:
            Module.__init__(self, unit)
            return self._home.compiled

        _compile(load, source, _native_options(options, arch), keep, no_extern_c, include_dirs)

    @property
    def module(self) -> Module:
        """The loaded module, which is this object."""
        return self


class DynamicModule:
    """Links several sources, or pieces of PTX, into one module. Add them, and then call `link`.

    A source whose functions or variables others use needs `-rdc=true`. The settings are those of
    `SourceModule` and `Linker`.
    """

    def __init__(
        self,
        nvcc: str = "nvcc",
        link_options: Any = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: Any = None,
        include_dirs: Iterable[str] | None = None,
        message_handler: Callable[[bool, str, str], object] | None = None,
        log_verbose: bool = False,
        cuda_libdir: str | None = None,
    ) -> None:
        self.linker = Linker(message_handler, link_options, log_verbose)
        self.module: Module | None = None
        self.keep, self.no_extern_c, self.arch = keep, no_extern_c, arch
        self.include_dirs = include_dirs

    def _open_linker(self) -> Linker:
        if self.module is not None:
            raise LogicError("this module is linked already")
        return self.linker

    def _linked(self) -> Module:
        if self.module is None:
            raise LogicError("call link() before the module is used")
        return self.module

    def add_source(
        self, source: object, nvcc_options: Iterable[str] | None = None, name: str = "kernel.ptx"
    ) -> Self:
        """Compile CUDA C, and add it. `name` is for messages."""
        linker = self._open_linker()

        def build(unit: Unit) -> Compiled:
            return unit.compile(gk.current_device().compute_capability, cubin=False)

        options = _native_options(nvcc_options, self.arch, for_linking=True)
        settings = self.keep, self.no_extern_c, self.include_dirs
        linker._add(name, _compile(build, source, options, *settings))
        return self

    def add_data(self, data: Any, input_type: int, name: str = "unknown") -> Self:
        """Add PTX, as text or bytes."""
        self._open_linker().add_data(data, input_type, name)
        return self

    def add_file(self, filename: str | os.PathLike[str], input_type: int) -> Self:
        """Add a file of PTX."""
        self._open_linker().add_file(filename, input_type)
        return self

    def add_stdlib(self, libname: str) -> Self:
        """Takes only "cudadevrt", which code without dynamic parallelism does not need."""
        if libname != "cudadevrt":
            _errors.refuse("linking machine code", f"the library {libname}")
        return self

    def link(self) -> Self:
        """Link what was added, and load it on the current device."""
        self.module = self._open_linker().link_module()
        return self

    def get_function(self, name: str) -> Function:
        """The kernel with this plain or mangled name."""
        return self._linked().get_function(name)

    def get_global(self, name: str) -> tuple[int, int]:
        """The address and the size in bytes of a `__device__` or `__constant__` variable."""
        return self._linked().get_global(name)

    def get_texref(self, name: str) -> NoReturn:
        """Textures and surfaces are not supported."""
        _errors.refuse(_errors.TEXTURES, f"the reference {name}")

    get_surfref = get_texref


class DynamicSourceModule(DynamicModule):
    """As `SourceModule`: one source has nothing to be linked to."""

    def __init__(
        self,
        source: object,
        nvcc: str = "nvcc",
        options: Iterable[str] | None = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: Any = None,
        include_dirs: Iterable[str] | None = None,
        cuda_libdir: str | None = None,
    ) -> None:
        settings = keep, no_extern_c, arch, code, cache_dir, include_dirs
        super().__init__(nvcc, None, *settings)
        self.module = SourceModule(source, nvcc, options, *settings)
