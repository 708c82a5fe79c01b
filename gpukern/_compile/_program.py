"""One piece of code, compiled and loaded for each device that needs it."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpukern import _core, _devices
from gpukern._compile import _activity, _diagnostics, _parameters, _ptx, _symbols, _types
from gpukern._compile._compiler import Compiled, KernelInfo, Unit
from gpukern._compile._variables import NOT_THE_USERS, Mirror, Owners
from gpukern._core import Device, DeviceArray, Image, Kernel
from gpukern._errors import CompileError, DeviceError
from gpukern._libraries import KERNELS

Index = tuple[int, int, int]

# A cubin shows none of its code, so anything is possible.
_UNKNOWN_CODE = _ptx.Entry(
    parameters=[],
    launch_bounds=0,
    required_block=[0, 0, 0],
    thread_indices=0b111,
    block_indices=0b111,
    block_extents=0b111,
    grid_extents=0b111,
    has_shared_arrays=True,
    computes_float64=False,
    variables={},
    address_variables=[],
)


class Build(NamedTuple):
    device: Device
    compiled: Compiled
    image: Image

    def raw_variable(self, symbol: str) -> DeviceArray:
        address, size = self.image.find_variable(symbol)
        return _core.borrow_memory(self.device, self.image, address, np.uint8, size, None, False)


class Traits(NamedTuple):
    """What a Kernel keeps for its attributes, for profiles and for tuning."""

    build: Build
    info: KernelInfo
    mirrors: tuple[Mirror, ...]
    user_wrote: bool  # some of its code
    user_launches: bool  # and so chooses its grid and block

    @property
    def spill_store_bytes(self) -> int | None:
        return self.info["spills"][0] if "spills" in self.info else None

    @property
    def spill_load_bytes(self) -> int | None:
        return self.info["spills"][1] if "spills" in self.info else None


def pointees(ctype: _types.CType) -> Iterator[_types.CType]:
    """The types that the pointers in a value point to."""
    element, _ = _types.split_arrays(ctype)
    if element["kind"] == "pointer":
        yield element["element"]
    for _, _, member in element.get("members", ()):
        yield from pointees(member)


def _signature(info: KernelInfo, slots: Sequence[tuple[str, int]], names: bool = True) -> str:
    if info["declared"] is None:
        parameters = [ptx_type for ptx_type, _ in slots]
    else:
        parameters = [_types.declaration(ctype, name * names) for name, ctype in info["declared"]]
    return f"{info['name']}({', '.join(parameters)})"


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
    uses = Counter(info["name"] for info in compiled.kernels.values())
    return {
        symbol: info["name"]
        if uses[info["name"]] == 1
        else symbol
        if info["declared"] is None
        else _signature(info, (), names=False)
        for symbol, info in compiled.kernels.items()
    }


class Program:
    """Kernels keep their program alive, and it holds none of them, so no cycle forms."""

    def __init__(self, code: Unit | Compiled) -> None:
        self.code = code
        self._builds: dict[Device, Build] = {}
        self._names: dict[Device, tuple[dict[str, str], _Spellings]] = {}
        self._owners = Owners()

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

    def build(self, device: Device) -> Build:
        if device not in self._builds:
            code = self.code
            compiled = code.compile(device.compute_capability) if isinstance(code, Unit) else code
            self._builds.setdefault(device, self._load(device, compiled))
        return self._builds[device]

    def instantiate(self, expression: str, device: Device, *, typed: bool = True) -> Build:
        """A build of its own, with one more template instance, or of a kernel named in full."""
        assert isinstance(self.code, Unit)
        # The assembler takes a third of a compile. A user's kernel gets its checks on any device.
        cubin = typed or device._runs_cubin
        compiled = self.code.compile(
            device.compute_capability, expression, typed=typed, cubin=cubin
        )
        if compiled.instance not in compiled.kernels:
            raise KeyError(f"{expression} is not a __global__ function")
        return self._load(device, compiled)

    def kernel(self, name: str, device: Device) -> Kernel:
        build = self.build(device)
        kernels = build.compiled.kernels
        if device not in self._names:
            names = kernel_names(build.compiled)
            spelled = {symbol: [names[symbol], info["name"]] for symbol, info in kernels.items()}
            self._names[device] = names, _Spellings(spelled)
        names, spellings = self._names[device]
        found = spellings.find(name)
        if len(found) == 1:
            return self.make_kernel(build, found[0], names[found[0]], user_launches=True)
        if found:
            raise KeyError(f"{name} is ambiguous; choose from {', '.join(names[x] for x in found)}")
        missing = KeyError(
            f"no kernel is named {name}. The module has: {', '.join(names.values()) or 'none'}. "
            "A template is named with its arguments, as in reduce<float, 256>"
        )
        if "<" not in name or not isinstance(self.code, Unit):
            raise missing
        try:
            instance = self.instantiate(name, device)
        except CompileError as error:
            if f'identifier "{name.partition("<")[0].strip()}" is undefined' in str(error):
                raise missing from None
            raise
        symbol = str(instance.compiled.instance)
        if symbol in kernels:  # It was there, under another spelling.
            return self.make_kernel(build, symbol, name, user_launches=True)
        return self.make_kernel(instance, symbol, name, owner=build, user_launches=True)

    def make_kernel(
        self,
        build: Build,
        symbol: str,
        name: str,
        owner: Build | None = None,
        *,
        user_launches: bool = False,
    ) -> Kernel:
        """`owner` is the build whose variables the kernel must see, if that is another."""
        info = build.compiled.kernels[symbol]
        entry = info["entry"] or _UNKNOWN_CODE
        slots = entry["parameters"]
        if info["entry"] is None:
            slots = [(f"b8[{size}]", size) for size in build.image.parameter_sizes(symbol)]
        mirrors = self._owners.mirrors(owner, build, name, entry) if owner else ()
        ours = isinstance(self.code, Unit) and self.code.name.startswith(str(KERNELS))
        kernel = _core.make_kernel(
            image=build.image,
            symbol=symbol,
            name=name,
            signature=_signature(info, slots),
            parameters=_parameters.plan(slots, info["declared"]),
            origin=self,
            traits=Traits(build, info, mirrors, not ours, user_launches),
            mirrors=mirrors,
            launch_bounds=entry["launch_bounds"],
            required_block=tuple(entry["required_block"]),
            thread_indices=entry["thread_indices"],
            block_indices=entry["block_indices"],
            needs_block=entry["has_shared_arrays"],
            fixed_block_axes=_ptx.fixed_block_axes(entry),
            needs_two_dimensions=_ptx.is_two_dimensional(entry),
            needs_configuration=bool(entry["thread_indices"] | entry["block_indices"]),
        )
        _activity.report_kernel(kernel)
        return kernel

    def variable(self, name: str, device: Device) -> DeviceArray:
        build = self.build(device)
        variables = build.compiled.variables
        names = {
            symbol: [_symbols.qualified_name(symbol)]
            for symbol, ctype in variables.items()
            if (ctype or not isinstance(self.code, Unit)) and not NOT_THE_USERS.match(symbol)
        }
        found = _Spellings(names).find(name)
        if len(found) != 1:
            present = ", ".join(names[symbol][0] for symbol in found or names) or "none"
            problem = "is ambiguous" if found else "is no __device__ or __constant__ variable"
            raise KeyError(f"{name} {problem}. The module has: {present}")
        raw, ctype = build.raw_variable(found[0]), variables[found[0]]
        if ctype is None:
            return raw
        element, shape = _types.split_arrays(ctype)
        dtype, const = _types.to_dtype(element), _types.is_const(ctype)
        return _core.borrow_memory(device, build.image, raw.ptr, dtype, shape, None, const)

    def _describe_line(self, frames: Sequence[tuple[bytes, int]]) -> str:
        """The innermost frame that is in the user's own text."""
        places = [(os.fsdecode(file), line) for file, line in frames if line > 0]
        if not isinstance(self.code, Unit):
            return "line {1} of {0}".format(*places[0]) if places else ""
        unit = self.code
        for file, line in sorted(places, key=lambda place: place[0].startswith(str(KERNELS))):
            if file.endswith(unit.name):
                return "line {}: {}".format(*_diagnostics.quote_line(unit.source, line))
            for name in filter(file.endswith, unit.headers):
                text = "".join(unit.headers[name].split("\n")[line - 1 : line]).strip()
                return f"line {line} of {name}: {text}"
        return ""

    def describe_site(
        self, block: Index, thread: Index, frames: Sequence[tuple[bytes, int]]
    ) -> str:
        """A line for a KernelFault's message."""
        line = self._describe_line(frames)
        return f"\n  {line}{' ' * 8 * bool(line)}block {block}, thread {thread}"
