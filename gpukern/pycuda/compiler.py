"""Compiling CUDA C, with NVRTC in nvcc's place."""

import contextlib
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gpukern as gk
from gpukern._compile import KERNELS, Compiled, Edit, Rendering, Unit, without_comments_and_strings
from gpukern.pycuda import _errors, _nvcc
from gpukern.pycuda._errors import CompileError
from gpukern.pycuda._function import Module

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
_UNSUPPORTED = {
    _errors.TEXTURES: re.compile(r"\b(?:texture|surface)\s*<|\bfp_(?:tex|surf)\w+"),
    _errors.DYNAMIC_PARALLELISM: re.compile(r"<<<"),
    _errors.MANAGED_MEMORY: re.compile(r"\b__managed__\b"),
}


def _native_options(options: Iterable[str] | None, arch: str | None = None) -> list[str]:
    """NVRTC's options for nvcc's, with what every PyCUDA source can see."""
    if isinstance(options, str):
        raise TypeError("options must be a list of strings, not one string")
    given = [*(DEFAULT_NVCC_FLAGS if options is None else options), f"-arch={arch}"]
    translated = _nvcc.translate(given, gk.current_device().compute_capability)
    return [f"--pre-include={_HEADERS / 'implicit.h'}", *translated, f"-I{_HEADERS}"]


@contextlib.contextmanager
def _explaining(source: str) -> Iterator[None]:
    """Raises PyCUDA's CompileError, or names the unsupported feature that is the likely cause."""
    try:
        yield
    except gk.CompileError as error:
        code = without_comments_and_strings(source)
        for feature, pattern in _UNSUPPORTED.items():
            if found := pattern.search(code):
                raise _errors.UnsupportedError(_errors.lacks(feature, f"`{found[0]}`")) from error
        raise CompileError(str(error), stderr=str(error)) from None


def _unit(source: str, options: list[str], no_extern_c: bool, include_dirs: Any) -> Unit:
    if not isinstance(source, str):
        raise TypeError(f"the source must be a str, not {type(source).__name__}")
    source = source.removeprefix("\ufeff")
    if _COMPLEX_HEADER.search(source):  # Read first, before the source defines macros such as T.
        options = ["--pre-include=pycuda-complex.hpp", *options]
    text = Rendering(source, source, ())
    if not no_extern_c:
        # As edits of a template, so that messages have the line numbers of the user's text.
        start, end = len(_OPENING), len(_OPENING) + len(source)
        edits = Edit(0, 0, 0, start), Edit(len(source), len(source), end, end + len(_CLOSING))
        text = Rendering(source, _OPENING + source + _CLOSING, edits)
    return Unit(text, None, options, include_dirs or (), prelude=False)


def _report(unit: Unit, compiled: Compiled, keep: bool) -> None:
    if log := unit.warnings(compiled):
        _errors.warn(f"the source compiled, with these messages:\n{log}")
    if keep:
        folder = Path(tempfile.mkdtemp(prefix="gpukern-"))
        (folder / "kernel.cu").write_text(unit.source.text, encoding="utf-8")
        (folder / "kernel.ptx").write_bytes(compiled.ptx)
        (folder / "kernel.cubin").write_bytes(compiled.cubin)
        print(f"The compiler's files are in {folder}", file=sys.stderr)


def compile(
    source: str,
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
    with _explaining(source):
        unit = _unit(source, _native_options(options, arch), no_extern_c, include_dirs)
        compiled = unit.compile(device.compute_capability, typed=False)
    _report(unit, compiled, keep)
    binary = target != "ptx" and device._runs_cubin
    return compiled.cubin if binary and compiled.cubin else compiled.ptx


class SourceModule(Module):
    """CUDA C, compiled for the current device.

    The source is wrapped in `extern "C"` unless `no_extern_c`. `options` are nvcc's. `keep` writes
    the source, PTX and cubin to a new folder. `nvcc`, `code` and `cache_dir` are ignored.
    """

    def __init__(
        self,
        source: str,
        nvcc: str = "nvcc",
        options: Iterable[str] | None = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: Any = None,
        include_dirs: Iterable[str] | None = None,
    ) -> None:
        with _explaining(source):
            unit = _unit(source, _native_options(options, arch), no_extern_c, include_dirs)
            super().__init__(unit)
        _report(unit, self._home.compiled, keep)

    @property
    def module(self) -> Module:
        """The loaded module, which is this object."""
        return self


DynamicModule = _errors.placeholder(_errors.DYNAMIC_PARALLELISM, "DynamicModule")
DynamicSourceModule = _errors.placeholder(_errors.DYNAMIC_PARALLELISM, "DynamicSourceModule")
