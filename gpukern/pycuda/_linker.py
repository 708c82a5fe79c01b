"""Linking PTX."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gpukern as gk
from gpukern._compile import Compiled, link
from gpukern.pycuda import _errors
from gpukern.pycuda._constants import jit_input_type
from gpukern.pycuda._function import Module, describe_code

_DEVICE_RUNTIME = re.compile(r"uses ((?:__)?cuda[A-Z]\w+), which nothing defines")


class Linker:
    """Joins pieces of PTX into a module. The driver's JIT `options` are not passed on."""

    def __init__(
        self,
        message_handler: Callable[[bool, str, str], object] | None = None,
        options: Any = None,
        log_verbose: bool = False,
    ) -> None:
        self._message_handler = message_handler
        self._inputs: list[tuple[str, Compiled]] = []

    def _add(self, name: str, compiled: Compiled) -> None:
        self._inputs.append((f"input {len(self._inputs) + 1} ({name})", compiled))

    def add_data(self, data: Any, input_type: int, name: str = "unknown") -> None:
        """Add PTX, as text or bytes."""
        code = data.encode() if isinstance(data, str) else bytes(memoryview(data))
        if jit_input_type(input_type) != jit_input_type.PTX or code.startswith(b"\x7fELF"):
            _errors.refuse("linking machine code (add the source or the PTX instead)", name)
        self._add(name, describe_code(code, name))

    def add_file(self, filename: str | os.PathLike[str], input_type: int) -> None:
        """Add a file of PTX. The device runtime's library is taken, and left out."""
        if Path(filename).name != "libcudadevrt.a":
            self.add_data(Path(filename).read_bytes(), input_type, os.fspath(filename))

    def link_module(self) -> Module:
        """Link what was added, and load it on the current device."""
        if not self._inputs:
            raise _errors.LogicError("there is nothing to link: add a source or PTX first")
        report = self._message_handler or (lambda *messages: None)
        try:
            module = Module(link(self._inputs, gk.current_device().compute_capability))
        except gk.CompileError as error:
            report(False, "", str(error))
            if call := _DEVICE_RUNTIME.search(str(error)):
                _errors.refuse(_errors.DYNAMIC_PARALLELISM, f"`{call[1]}`")
            raise _errors.LinkError(f"could not link: {error}", stderr=str(error)) from None
        report(True, "", "")
        return module
