"""One piece of code, compiled and loaded for each device that needs it."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Sequence

from gpukern import _core, _devices
from gpukern._compile import _activity, _indexing, _parameters, _types
from gpukern._compile._build import Build, Traits
from gpukern._compile._results import Compiled, KernelInfo
from gpukern._compile._types import CType
from gpukern._compile._unit import Unit
from gpukern._compile._variables import Variables
from gpukern._core import Device, DeviceArray, Image, Kernel
from gpukern._errors import CompileError, DeviceError
from gpukern._libraries import KERNELS

Index = tuple[int, int, int]
Frames = Sequence[tuple[bytes, int]]  # files and lines, from the innermost
Site = tuple[Index, Index, Frames]  # a block, a thread, and where it was


def _signature(info: KernelInfo, slots: Sequence[tuple[str, int]]) -> str:
    if info.declared is None:
        parameters = [ptx_type for ptx_type, _ in slots]
    else:
        parameters = [_types.declaration(ctype, name) for name, ctype in info.declared]
    return f"{info.name}({', '.join(parameters)})"


class _Spellings:
    """Finds the symbols that a name spells in full or, failing that, without their namespaces."""

    def __init__(self, spellings: dict[str, list[str]]) -> None:
        self._full: dict[str, dict[str, None]] = {}
        self._short: dict[str, dict[str, None]] = {}
        for symbol, names in spellings.items():
            for name in (symbol, *names):
                rest = "".join(name.split())
                self._full.setdefault(rest, {})[symbol] = None
                while rest := rest.partition("::")[2]:
                    self._short.setdefault(rest, {})[symbol] = None

    def find(self, name: str) -> list[str]:
        name = "".join(name.split())
        return list(self._full.get(name) or self._short.get(name, {}))


def kernel_names(compiled: Compiled) -> dict[str, str]:
    """A name for each symbol. Overloads are told apart by their parameters, if those are known."""
    names = {symbol: info.name for symbol, info in compiled.kernels.items()}
    if len(set(names.values())) == len(names):
        return names
    uses = Counter(names.values())
    for symbol, info in compiled.kernels.items():
        if uses[info.name] == 1:
            continue
        if info.declared is None:
            names[symbol] = symbol
        else:
            types = ", ".join(_types.declaration(ctype) for _, ctype in info.declared)
            names[symbol] = f"{info.name}({types})"
    return names


class Program:
    """Kernels keep their program alive, and it holds none of them, so no cycle forms."""

    def __init__(self, code: Unit | Compiled) -> None:
        self.code = code
        self._builds: dict[Device, Build] = {}
        self._names: dict[Device, tuple[dict[str, str], _Spellings]] = {}
        self._variables: dict[Device, Variables] = {}

    def _load(self, device: Device, compiled: Compiled) -> Build:
        code = compiled.cubin if device._runs_cubin and compiled.cubin else compiled.ptx
        if compiled.cubin and not code:
            raise DeviceError(f"a cubin needs a GPU; on {device}, load the source or the PTX")
        try:
            return Build(device, compiled, Image(device, code))
        except (CompileError, DeviceError) as error:
            ours = isinstance(self.code, Unit) and device.kind == "cuda"
            if ours and (mismatch := _devices.compiler_mismatch()):
                raise type(error)(f"{error}\n{mismatch}") from None
            raise

    @property
    def devices(self) -> list[Device]:
        """Those that it is loaded on, from the first."""
        return list(self._builds)

    def build(self, device: Device) -> Build:
        if device not in self._builds:
            code = self.code
            compiled = code.compile(device.compute_capability) if isinstance(code, Unit) else code
            self._builds.setdefault(device, self._load(device, compiled))
        return self._builds[device]

    def variables(self, device: Device) -> Variables:
        if device not in self._variables:
            self._variables.setdefault(device, Variables(self.build(device)))
        return self._variables[device]

    def _instantiate(
        self,
        expression: str,
        device: Device,
        *,
        typed: bool = True,
        meanwhile: Callable[[], object] | None = None,
    ) -> Compiled:
        """The code with one more template instance, or with a kernel that is named in full."""
        assert isinstance(self.code, Unit)
        # The assembler takes a third of a compile. A user's kernel gets its checks on any device.
        cubin = typed or device._runs_cubin
        compiled = self.code.compile(
            device.compute_capability, expression, typed=typed, cubin=cubin, meanwhile=meanwhile
        )
        if compiled.instance not in compiled.kernels:
            raise KeyError(f"{expression} is not a __global__ function")
        return compiled

    def load(
        self,
        expression: str,
        device: Device,
        name: str,
        *,
        typed: bool = False,
        declared: Callable[[], Sequence[tuple[str, CType]]] | None = None,
        computes_float64: bool | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> Kernel:
        """A kernel that we launch, by its full C++ name, with variables of its own.

        `name` is for messages and profiles. Its arguments are checked against its declaration if
        it is `typed`, which costs a second compile, or against what `declared` gives once it is
        compiled. `computes_float64` replaces what a profile would conclude from its code.
        `meanwhile` is as for Unit.compile.
        """
        compiled = self._instantiate(expression, device, typed=typed, meanwhile=meanwhile)
        build = self._load(device, compiled)
        symbol = str(build.compiled.instance)
        info = build.compiled.kernels[symbol]
        if declared is not None:
            parameters = tuple(declared())
            sizes = [size for _, size in build.parameter_slots(symbol)]
            if [ctype.size for _, ctype in parameters] != sizes:
                raise CompileError(f"{name} has parameters of {sizes} bytes, not those declared")
            info = info._replace(declared=parameters)
        if computes_float64 is not None and info.entry:
            info = info._replace(entry=info.entry._replace(computes_float64=computes_float64))
        return self._make_kernel(build, symbol, name, info, user_launches=False)

    def kernel(self, name: str, device: Device) -> Kernel:
        """A kernel that the user launches, by any name that Module takes."""
        build = self.build(device)
        kernels = build.compiled.kernels
        if device not in self._names:
            names = kernel_names(build.compiled)
            spelled = {symbol: [names[symbol], info.name] for symbol, info in kernels.items()}
            self._names[device] = names, _Spellings(spelled)
        names, spellings = self._names[device]
        found = spellings.find(name)
        if len(found) == 1:
            return self._users_kernel(build, found[0], names[found[0]])
        if found:
            raise KeyError(f"{name} is ambiguous; choose from {', '.join(names[x] for x in found)}")
        missing = KeyError(
            f"no kernel is named {name}. The module has: {', '.join(names.values()) or 'none'}. "
            "A template is named with its arguments, as in reduce<float, 256>"
        )
        if "<" not in name or not isinstance(self.code, Unit):
            raise missing
        try:
            instance = self._instantiate(name, device)
        except CompileError as error:
            if f'identifier "{name.partition("<")[0].strip()}" is undefined' in str(error):
                raise missing from None
            raise
        symbol = str(instance.instance)
        if symbol not in kernels:  # If it is, that was another spelling.
            load = functools.partial(self._load, device)
            build = self.variables(device).join(name, self.code, instance, load)
        return self._users_kernel(build, symbol, name)

    def parameters(
        self, name: str, info: KernelInfo, slots: Sequence[tuple[str, int]]
    ) -> list[_parameters.Parameter]:
        """How a kernel's arguments are checked and converted. A subclass may loosen it."""
        return _parameters.checked(slots, info.declared)

    def _users_kernel(self, build: Build, symbol: str, name: str) -> Kernel:
        info = build.compiled.kernels[symbol]
        return self._make_kernel(build, symbol, name, info, user_launches=True)

    def _make_kernel(
        self, build: Build, symbol: str, name: str, info: KernelInfo, *, user_launches: bool
    ) -> Kernel:
        entry = info.entry or _indexing.UNKNOWN_CODE
        slots = build.parameter_slots(symbol)
        ours = isinstance(self.code, Unit) and self.code.ours
        kernel = _core.make_kernel(
            image=build.image,
            symbol=symbol,
            name=name,
            signature=_signature(info, slots),
            parameters=_parameters.plan(slots, self.parameters(name, info, slots)),
            origin=self,
            traits=Traits(build, info, not ours, user_launches),
            constants=build.constants,
            launch_bounds=entry.launch_bounds,
            required_block=entry.required_block,
            thread_indices=entry.thread_indices,
            block_indices=entry.block_indices,
            axes=_indexing.axes(entry),
            indexing=_indexing.indexing(entry),
            needs_block=entry.has_shared_arrays,
            fixed_block_axes=_indexing.fixed_block_axes(entry),
            needs_two_dimensions=_indexing.is_two_dimensional(entry),
            needs_configuration=bool(entry.thread_indices | entry.block_indices),
        )
        _activity.report_kernel(kernel)
        return kernel

    def variable(self, name: str, device: Device) -> DeviceArray:
        build = self.build(device)
        variables = build.compiled.variables
        names = {
            symbol: [variable.name]
            for symbol, variable in variables.items()
            if (variable.ctype or not isinstance(self.code, Unit)) and variable.is_the_users
        }
        found = _Spellings(names).find(name)
        if len(found) != 1:
            present = ", ".join(names[symbol][0] for symbol in found or names) or "none"
            problem = "is ambiguous" if found else "is no __device__ or __constant__ variable"
            raise KeyError(f"{name} {problem}. The module has: {present}")
        raw, ctype = build.raw_variable(found[0]), variables[found[0]].ctype
        if ctype is None:
            return raw
        element, shape = _types.split_arrays(ctype)
        dtype, const = _types.to_dtype(element), _types.is_const(ctype)
        return _core.borrow_memory(device, build.image, raw.ptr, dtype, shape, None, const)

    def _describe_line(self, frames: Frames) -> str:
        """The innermost frame that is in the user's own text."""
        places = [(os.fsdecode(file), line) for file, line in frames if line > 0]
        if not isinstance(self.code, Unit):
            return "line {1} of {0}".format(*places[0]) if places else ""
        for file, line in sorted(places, key=lambda place: place[0].startswith(str(KERNELS))):
            if quoted := self.code.quote(file, line):
                return quoted
        return ""

    def describe_site(self, site: Site) -> str:
        """A line for a KernelFault's message."""
        block, thread, frames = site
        place = f"block {block}, thread {thread}"
        line = self._describe_line(frames)
        return f"\n  {line}        {place}" if line else f"\n  {place}"
