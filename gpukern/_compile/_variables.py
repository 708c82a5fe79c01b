"""One copy of each variable, though a template instance is loaded apart from its module.

A variable belongs to the module or, if that lacks it, to the first instance that uses it. Other
instances reach a `__device__` variable by its address. Constant memory cannot be shared in that
way, but no kernel writes it, so a copy before each launch is the same.
"""

import contextvars
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpukern._background import fork_safe_lock
from gpukern._compile import _redirect, _symbols, _types
from gpukern._compile._build import Build
from gpukern._compile._results import Compiled, Variable
from gpukern._compile._unit import Unit
from gpukern._core import DeviceArray
from gpukern._errors import CompileError

_claiming = fork_safe_lock()


class Owner(NamedTuple):
    build: Build
    variable: Variable

    def memory(self) -> DeviceArray:
        return self.build.raw_variable(self.variable.symbol)


def _fill_table(table: DeviceArray, variables: Iterable[DeviceArray]) -> None:
    table.view(np.uint64).set(np.array([memory.ptr for memory in variables], np.uint64))
    table.device.synchronize()  # The first launch may be on any stream.


def _used(compiled: Compiled, symbol: str) -> list[Variable]:
    entry = compiled.kernels[symbol].entry
    variables = [compiled.variables[x] for x in entry.variables] if entry else []
    return [variable for variable in variables if variable.is_the_users]


def _pointees(variable: Variable) -> list[_types.CType]:
    return list(_types.pointees(variable.ctype)) if variable.ctype else []


def _is_writable(variable: Variable | None) -> bool:
    return bool(variable and variable.may_change and not variable.in_constant_memory)


def _points_into_its_code(variable: Variable, compiled: Compiled) -> bool:
    """Whether it holds a function's address or a constant's, which other code cannot use."""
    targets = [compiled.variables.get(symbol) for symbol in variable.targets]
    return any(x is None or x.in_constant_memory for x in targets) or any(
        x.name == "function" for x in _pointees(variable)
    )


class Variables:
    """Those of a module and its instances, on one device."""

    def __init__(self, module: Build) -> None:
        self.module = module
        self.owners = {  # by the identity of a symbol
            _symbols.identity(symbol): Owner(module, variable)
            for symbol, variable in module.compiled.variables.items()
        }
        self.instances: list[str] = []  # the names of those that own any

    def _owner(self, symbol: str) -> Owner | None:
        return self.owners.get(_symbols.identity(symbol))

    def _to_share(self, instance: Compiled) -> Iterator[Variable]:
        """Those that the instance uses, less the ones for which any copy will do."""
        kernel = instance.kernels[str(instance.instance)]
        for variable in _used(instance, str(instance.instance)):
            writable = [x for x in variable.targets if _is_writable(instance.variables.get(x))]
            if not variable.may_change and not writable:
                continue
            if _points_into_its_code(variable, instance):
                raise CompileError(f"it uses {variable.name}, which holds an address in the module")
            if kernel.entry and kernel.entry.calls_pointers and _pointees(variable):
                raise CompileError(
                    f"it uses {variable.name}, which may lead to a function of the module"
                )
            if not self._owner(variable.symbol) and any(map(self._owner, writable)):
                raise CompileError(f"it adds {variable.name}, which points into the module")
            yield variable

    def _require_no_folding(self, instance: Compiled, shared: list[Variable]) -> None:
        """The optimiser may have replaced a static that the module's own kernels only read."""
        ours = set(map(_symbols.identity, self.module.compiled.kernels))
        for symbol in instance.kernels:
            for variable in _used(instance, symbol) if _symbols.identity(symbol) in ours else ():
                owner = self._owner(variable.symbol)
                if variable in shared and (owner is None or owner.build is not self.module):
                    raise CompileError(f"the module was optimised without {variable.name}")

    def join(
        self, name: str, unit: Unit, instance: Compiled, load: Callable[[Compiled], Build]
    ) -> Build:
        """Load an instance so that it shares the variables."""
        with _claiming:
            try:
                shared = list(self._to_share(instance))
                self._require_no_folding(instance, shared)
                owners = {x: owner for x in shared if (owner := self._owner(x.symbol))}
                borrowed = {
                    x.symbol: owner.memory()
                    for x, owner in owners.items()
                    if not x.in_constant_memory
                }
                if borrowed:
                    instance = self._redirected(unit, instance, list(borrowed))
            except CompileError as reason:
                raise CompileError(
                    f"{name} cannot be compiled on demand, since {reason}. Instantiate the "
                    f"template in the source: template __global__ void {name}(...);"
                ) from None
            build = load(instance)
            if borrowed:
                table = build.raw_variable(_redirect.TABLE)
                # In a context of its own, so that an open Graph does not capture the upload.
                contextvars.Context().run(_fill_table, table, borrowed.values())
            constants = tuple(
                (build.raw_variable(variable.symbol), owner.memory())
                for variable, owner in owners.items()
                if variable.in_constant_memory
            )
            build = build._replace(borrowed=borrowed, constants=constants)
            if new := [variable for variable in shared if variable not in owners]:
                self.owners |= {_symbols.identity(x.symbol): Owner(build, x) for x in new}
                self.instances.append(name)
            return build

    def _redirected(self, unit: Unit, instance: Compiled, symbols: list[str]) -> Compiled:
        ptx = _redirect.redirected(instance.ptx.decode(errors="replace"), symbols)
        capability = self.module.device.compute_capability
        cubin = unit.assemble(capability, ptx) if instance.cubin else b""
        return instance._replace(ptx=ptx.encode(), cubin=cubin)
