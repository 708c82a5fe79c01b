"""Sharing a module's variables with template instances, each of which is loaded with its own."""

from gpukern._compile import _ptx, _symbols, _types
from gpukern._compile._build import Build, Mirror
from gpukern._compile._results import Variable
from gpukern._core import Device
from gpukern._errors import CompileError


def _may_change(variable: Variable) -> bool:
    if variable.ctype is None:  # A function's static variable has no declaration here.
        return variable.symbol.startswith("_Z") and variable.is_the_users
    return not _types.is_const(variable.ctype)


def _holds_function(ctype: _types.CType) -> bool:
    return any(target.name == "function" for target in _types.pointees(ctype))


class Owners:
    """A variable belongs to the module or, if that lacks it, to the first instance that uses it."""

    def __init__(self) -> None:
        self._owners: dict[tuple[Device, str], tuple[Build, str]] = {}

    def mirrors(
        self, module: Build, instance: Build, name: str, entry: _ptx.Entry
    ) -> tuple[Mirror, ...]:
        """The copies that must surround a launch of the instance."""
        for symbol in module.compiled.variables:
            self._owners.setdefault((module.device, _symbols.identity(symbol)), (module, symbol))
        mirrors = []
        for variable in filter(
            _may_change, map(instance.compiled.variables.__getitem__, entry.variables)
        ):
            symbol, ctype = variable.symbol, variable.ctype
            if variable.starts_with_address or (ctype and _holds_function(ctype)):
                raise CompileError(
                    f"{name} uses {_symbols.qualified_name(symbol)}, which holds an address in the "
                    "module and is not const, so an instance that is compiled on demand cannot "
                    "share it. Instantiate the template in the source: "
                    f"template __global__ void {name}(...);"
                )
            key = (module.device, _symbols.identity(symbol))
            owner, original = self._owners.setdefault(key, (instance, symbol))
            if owner is not instance:
                pair = owner.raw_variable(original), instance.raw_variable(symbol)
                mirrors.append((*pair, not variable.in_constant_memory))
        return tuple(mirrors)
