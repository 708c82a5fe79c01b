"""Modules and their functions."""

import copy
import functools
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

import gpukern as gk
from gpukern._compile import (
    Compiled,
    KernelInfo,
    Parameter,
    Program,
    Unit,
    describe_cubin,
    describe_ptx,
)
from gpukern.pycuda._arguments import (
    ArgumentHandler,
    NeedsSteps,
    Rules,
    guessed_type,
    prepared_dtypes,
    without_steps,
)
from gpukern.pycuda._constants import function_attribute
from gpukern.pycuda._context import Context, Event, Stream, native_stream
from gpukern.pycuda._errors import TEXTURES, LogicError, RefusedLaunch, refuse

_CONSTANT = re.compile(rb"^(?:\.\w+ )*\.const [^;=]*?([\w$]+)(?:\[\d*\])* *[;=]", re.MULTILINE)


class _Program(Program):
    """Its kernels take arguments by PyCUDA's rules."""

    _stated: Sequence[np.dtype[Any]] | None = None

    def prepared(self, dtypes: Sequence[np.dtype[Any]]) -> Self:
        """The same loaded code, for a kernel whose arguments have these types."""
        twin = copy.copy(self)
        twin._stated = dtypes
        return twin

    def parameters(
        self, name: str, info: KernelInfo, slots: Sequence[tuple[str, int]]
    ) -> list[Parameter]:
        declared = info.declared or [("", guessed_type(*slot)) for slot in slots]
        stated = [None] * len(declared) if self._stated is None else self._stated
        if len(stated) != len(declared):
            arguments = "argument" if len(declared) == 1 else "arguments"
            were = "was" if len(stated) == 1 else "were"
            raise TypeError(
                f"{name} takes {len(declared)} {arguments}, but {len(stated)} {were} prepared"
            )
        return [
            Rules(name, label or f"#{i + 1}", ctype, stated[i]).native()
            for i, (label, ctype) in enumerate(declared)
        ]


class Function:
    """A kernel. Call it to launch it. Attributes read in lower case: `function.num_regs`."""

    def __init__(self, program: _Program, name: str) -> None:
        self._program, self._name = program, name
        self._kernel = program.kernel(name, gk.current_device())
        self._prepared: gk.Kernel | None = None
        self._dtypes: list[np.dtype[Any]] | None = None
        self._hints: dict[function_attribute, int] = {}

    def __call__(
        self,
        *args: Any,
        block: Any = None,
        grid: Any = None,
        shared: int = 0,
        stream: Stream | None = None,
        texrefs: Sequence[Any] = (),
        time_kernel: bool = False,
    ) -> float | None:
        """Launch it. With `time_kernel`, the call waits and returns seconds."""
        if texrefs:
            refuse(TEXTURES, "texrefs=")
        if block is None:
            raise ValueError(f"{self._kernel.name}: a launch needs block=(x, y, z)")
        try:
            if not time_kernel:
                self._kernel._launch_here(args, 1 if grid is None else grid, block, shared, stream)
                return None
        except NeedsSteps:  # Looking for handlers first would slow every launch.
            pass
        except gk.LaunchError as error:
            raise RefusedLaunch(*error.args) from None
        return self._call_in_steps(args, stream, time_kernel, block=block, grid=grid, shared=shared)

    def _call_in_steps(
        self, args: tuple[Any, ...], stream: Stream | None, timed: bool, **settings: Any
    ) -> float | None:
        """The handlers' copies are left out of the time."""
        wait = (native_stream(stream) or Context).synchronize
        handlers = [arg for arg in args if isinstance(arg, ArgumentHandler)]
        later = [handler.post_call for handler in handlers if hasattr(handler, "post_call")]
        for handler in handlers:
            if hasattr(handler, "pre_call"):
                handler.pre_call(stream)
        arguments = list(map(without_steps, args))
        if timed:
            gk.synchronize()
        start = time.perf_counter()
        Function.__call__(self, *arguments, stream=stream, **settings)
        if timed or later:
            wait()
        seconds = time.perf_counter() - start
        for step in later:
            step(stream)
        return seconds if timed else None

    def prepare(self, arg_types: Iterable[Any], texrefs: Sequence[Any] | None = None) -> Self:
        """State the arguments' types, as in "PPif", for `prepared_call`. Returns the function."""
        if texrefs:
            refuse(TEXTURES, "texrefs=")
        if (dtypes := prepared_dtypes(arg_types)) != self._dtypes:
            self._prepared = self._program.prepared(dtypes).kernel(self._name, gk.current_device())
            self._dtypes = dtypes
        return self

    def _refuse_unprepared(self) -> NoReturn:
        raise LogicError(f"{self._kernel.name}: call prepare() before a prepared call")

    def prepared_call(self, grid: Any, block: Any, *args: Any, shared_size: int = 0) -> None:
        """Launch with arguments of the types that `prepare` was given."""
        kernel = self._prepared or self._refuse_unprepared()
        try:
            kernel._launch_here(args, grid, block, shared_size, None)
        except gk.LaunchError as error:
            raise RefusedLaunch(*error.args) from None

    def prepared_async_call(
        self, grid: Any, block: Any, stream: Stream | None, *args: Any, shared_size: int = 0
    ) -> None:
        """As `prepared_call`, on a stream."""
        kernel = self._prepared or self._refuse_unprepared()
        try:
            kernel._launch_here(args, grid, block, shared_size, stream)
        except gk.LaunchError as error:
            raise RefusedLaunch(*error.args) from None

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


# Not a __getattr__, which would slow every launch's look-ups.
for _attribute in function_attribute:
    _getter = functools.partial(Function.get_attribute, attr=_attribute)
    setattr(Function, _attribute.name.lower(), property(_getter, doc="See `get_attribute`."))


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


def describe_code(code: bytes, name: str) -> Compiled:
    if code.startswith(b"\x7fELF"):
        return describe_cubin(code, name)
    if b".version" not in code:
        raise LogicError(f"{name} is neither PTX nor a cubin")
    text = code.rstrip(b"\0").decode("utf-8-sig", "replace")
    # The driver refuses other characters, even in comments.
    return describe_ptx(text.encode("ascii", "replace"))


def module_from_buffer(
    buffer: Any, options: Any = (), message_handler: Callable[..., object] | None = None
) -> Module:
    """Load PTX or a cubin. The driver's JIT `options` are not passed on."""
    code = buffer.encode() if isinstance(buffer, str) else bytes(memoryview(buffer))
    module = Module(describe_code(code, "the buffer"))
    if message_handler:
        message_handler(True, "", "")
    return module


def module_from_file(filename: str | os.PathLike[str]) -> Module:
    """Load a file of PTX, or a cubin."""
    return Module(describe_code(Path(filename).read_bytes(), os.fspath(filename)))
