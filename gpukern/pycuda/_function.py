"""Modules and their functions."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

import gpukern as gk
from gpukern import _core
from gpukern._compile import (
    Build,
    Compiled,
    KernelInfo,
    Program,
    Unit,
    describe_cubin,
    describe_ptx,
)
from gpukern.pycuda._arguments import ArgumentHandler, Parameter, guessed_type, prepared_dtypes
from gpukern.pycuda._constants import function_attribute
from gpukern.pycuda._context import Event, Stream, native_stream
from gpukern.pycuda._errors import TEXTURES, LogicError, RefusedLaunch, refuse
from gpukern.pycuda._memory import DeviceAllocation, TypedMemory

_CONSTANT = re.compile(rb"^(?:\.\w+ )*\.const [^;=]*?([\w$]+)(?:\[\d*\])* *[;=]", re.MULTILINE)


class _Program(Program):
    """Its kernels take integers for pointers, and bytes for structs."""

    def __init__(self, code: Unit | Compiled) -> None:
        super().__init__(code)
        self.parameters: dict[str, list[Parameter]] = {}  # by the kernel's name

    def declare(self, build: Build, symbol: str, name: str) -> KernelInfo:
        info = build.compiled.kernels[symbol]
        declared = info.declared
        if declared is None:
            declared = tuple(("", guessed_type(*slot)) for slot in build.parameter_slots(symbol))
        parameters = self.parameters[name] = [
            Parameter(name, label or f"#{i + 1}", ctype)
            for i, (label, ctype) in enumerate(declared)
        ]
        pairs = zip(declared, parameters, strict=True)
        return info._replace(declared=tuple((label, x.native_type()) for (label, _), x in pairs))


class Function(_core.Launcher):
    """A kernel. Call it to launch it:

        function(*args, block, grid=(1, 1), shared=0, stream=None, time_kernel=False)

    With `time_kernel`, the call waits and returns seconds. Attributes read in lower case:
    `function.num_regs`.
    """

    def __init__(self, program: _Program, name: str) -> None:
        self._program = program
        self._kernel = program.kernel(name, gk.current_device())
        self._parameters = program.parameters[self._kernel.name]
        # See csrc/python/kernel/pycuda.c.
        self._usual: tuple[set[object], ...] = tuple(set() for _ in self._parameters)
        self._usual_prepared: tuple[set[object], ...] = tuple(set() for _ in self._parameters)
        self._prepared: list[np.dtype[Any]] | None = None
        self._hints: dict[function_attribute, int] = {}
        classes = (DeviceAllocation, TypedMemory, Stream)
        general = (Function._call, Function._prepared_call, Function._prepared_async_call)
        super().__init__(self._kernel, self._usual, self._usual_prepared, *classes, *general)

    def _require_count(self, count: int, verb: str) -> None:
        if count != (wanted := len(self._parameters)):
            arguments = "argument" if wanted == 1 else "arguments"
            were = "was" if count == 1 else "were"
            raise TypeError(
                f"{self._kernel.signature} takes {wanted} {arguments}, but {count} {were} {verb}"
            )

    def _launch(self, values: list[Any], grid: Any, block: Any, shared: Any, stream: Any) -> None:
        try:
            self._kernel(
                *values, grid=grid, block=block, shared=shared, stream=native_stream(stream)
            )
        except gk.LaunchError as error:
            raise RefusedLaunch(*error.args) from None

    def _call(
        self,
        *args: Any,
        block: Any = None,
        grid: Any = None,
        shared: int = 0,
        stream: Stream | None = None,
        texrefs: Sequence[Any] = (),
        time_kernel: bool = False,
    ) -> float | None:
        if texrefs:
            refuse(TEXTURES, "texrefs=")
        if block is None:
            raise ValueError(f"{self._kernel.name}: a launch needs block=(x, y, z)")
        self._require_count(len(args), "given")
        values = list(map(Parameter.convert, self._parameters, args, self._usual))
        handlers = [arg for arg in args if isinstance(arg, ArgumentHandler)]
        for handler in handlers:
            handler.pre_call(stream)
        if time_kernel:
            gk.synchronize()
        start = time.perf_counter()
        self._launch(values, 1 if grid is None else grid, block, shared, stream)
        if time_kernel:
            gk.synchronize()
        seconds = time.perf_counter() - start
        if handlers and (queue := native_stream(stream)):
            queue.synchronize()
        for handler in handlers:
            handler.post_call(stream)
        return seconds if time_kernel else None

    def prepare(self, arg_types: Iterable[Any], texrefs: Sequence[Any] | None = None) -> Self:
        """State the arguments' types, as in "PPif", for `prepared_call`. Returns the function."""
        if texrefs:
            refuse(TEXTURES, "texrefs=")
        dtypes = prepared_dtypes(arg_types)
        self._require_count(len(dtypes), "prepared")
        if dtypes != self._prepared:
            self._prepared = dtypes
            for usual in self._usual_prepared:
                usual.clear()
        return self

    def _prepared_async_call(
        self, grid: Any, block: Any, stream: Stream | None, *args: Any, shared_size: int = 0
    ) -> None:
        if self._prepared is None:
            raise LogicError(f"{self._kernel.name}: call prepare() before a prepared call")
        self._require_count(len(args), "given")
        values = map(
            Parameter.convert, self._parameters, args, self._usual_prepared, self._prepared
        )
        if any(isinstance(arg, ArgumentHandler) for arg in args):
            raise TypeError(f"{self._kernel.name}: a prepared call cannot take In, Out or InOut")
        self._launch(list(values), grid, block, shared_size, stream)

    def _prepared_call(self, grid: Any, block: Any, *args: Any, shared_size: int = 0) -> None:
        self._prepared_async_call(grid, block, None, *args, shared_size=shared_size)

    def prepared_timed_call(
        self, grid: Any, block: Any, *args: Any, shared_size: int = 0
    ) -> Callable[[], float]:
        """As `prepared_call`. Returns a function that waits, and gives the kernel's seconds."""
        start = Event().record()
        self.prepared_call(grid, block, *args, shared_size=shared_size)
        end = Event().record()
        return lambda: end.time_since(start) / 1e3

    def get_attribute(self, attr: int) -> int:
        """The value of a `function_attribute`."""
        which, used, device = function_attribute(attr), self._kernel.attributes, gk.current_device()
        if which == function_attribute.CONST_SIZE_BYTES:
            build = self._program.build(device)
            symbols = _CONSTANT.findall(build.compiled.ptx)
            return sum(build.raw_variable(symbol.decode()).size for symbol in symbols)
        major, minor = device.compute_capability
        shared_limit = device.attributes["max_shared_memory_per_block_optin"]
        values = {
            "MAX_THREADS_PER_BLOCK": used["max_threads_per_block"],
            "SHARED_SIZE_BYTES": used["static_shared_bytes"],
            "LOCAL_SIZE_BYTES": used["local_bytes"],
            "NUM_REGS": used["registers"],
            "PTX_VERSION": 10 * major + minor,
            "BINARY_VERSION": 10 * major + minor,
            "MAX_DYNAMIC_SHARED_SIZE_BYTES": shared_limit - used["static_shared_bytes"],
            "PREFERRED_SHARED_MEMORY_CARVEOUT": -1,
        }
        return self._hints.get(which, values[which.name])

    def set_attribute(self, attr: int, value: int) -> None:
        """Only noted: a launch opts in to as much shared memory as it asks for."""
        if (which := function_attribute(attr)) < function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES:
            raise LogicError(f"{which} cannot be set")
        self._hints[which] = value

    def set_cache_config(self, config: int) -> None:
        """A hint, which is not passed on."""

    def set_shared_config(self, config: int) -> None:
        """A hint, which is not passed on."""

    def __getattr__(self, name: str) -> int:
        if name.upper() not in function_attribute.__members__:
            raise AttributeError(f"a Function has no attribute {name!r}")
        return self.get_attribute(function_attribute[name.upper()])


class Module:
    """Compiled code, loaded on the current device."""

    def __init__(self, code: Unit | Compiled) -> None:
        self._program = _Program(code)
        self._home = self._program.build(gk.current_device())

    def get_function(self, name: str) -> Function:
        """The kernel with this plain or mangled name."""
        try:
            return Function(self._program, name)
        except KeyError as error:
            raise LogicError(*error.args) from None

    def get_global(self, name: str) -> tuple[int, int]:
        """The address and the size in bytes of a `__device__` or `__constant__` variable."""
        try:
            variable = self._program.variable(name, gk.current_device())
        except KeyError as error:
            raise LogicError(*error.args) from None
        return variable.ptr, variable.nbytes

    def get_texref(self, name: str) -> NoReturn:
        """Textures are not supported."""
        refuse(TEXTURES, "get_texref")

    def get_surfref(self, name: str) -> NoReturn:
        """Surfaces are not supported."""
        refuse(TEXTURES, "get_surfref")


def _load(code: bytes, name: str) -> Module:
    if code.startswith(b"\x7fELF"):
        return Module(describe_cubin(code, name))
    if b".version" not in code:
        raise LogicError(f"{name} is neither PTX nor a cubin")
    text = code.rstrip(b"\0").decode("utf-8-sig", "replace")
    # The driver refuses other characters, even in comments.
    return Module(describe_ptx(text.encode("ascii", "replace")))


def module_from_buffer(
    buffer: Any, options: Any = (), message_handler: Callable[..., object] | None = None
) -> Module:
    """Load PTX or a cubin. The driver's JIT `options` are not passed on."""
    module = _load(
        buffer.encode() if isinstance(buffer, str) else bytes(memoryview(buffer)), "the buffer"
    )
    if message_handler:
        message_handler(True, "", "")
    return module


def module_from_file(filename: str | os.PathLike[str]) -> Module:
    """Load a file of PTX, or a cubin."""
    return _load(Path(filename).read_bytes(), os.fspath(filename))
