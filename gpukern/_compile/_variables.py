"""Sharing a module's variables with template instances, each of which is loaded with its own."""

import re
from typing import TYPE_CHECKING

from gpukern._compile import _ptx, _symbols, _types
from gpukern._core import Device, DeviceArray
from gpukern._errors import CompileError

if TYPE_CHECKING:
    from gpukern._compile._program import Build

# Variables of the compiler's, such as strings and virtual tables, and of libcu++.
NOT_THE_USERS = re.compile(r"\$|\.|__cuda|__unnamed|_ZT|_ZZ?N4cuda")

# The owner's bytes, the instance's, and whether a kernel can write them; see KernelObject in C.
Mirror = tuple[DeviceArray, DeviceArray, bool]


def _may_change(symbol: str, ctype: _types.CType | None) -> bool:
    if ctype is None:  # A function's static variable has no declaration here.
        return symbol.startswith("_Z") and not NOT_THE_USERS.match(symbol)
    return not _types.is_const(ctype)


def _holds_function(ctype: _types.CType) -> bool:
    element, _ = _types.split_arrays(ctype)
    if element["kind"] == "pointer":
        return element["element"]["name"] == "function"
    return any(_holds_function(member) for _, _, member in element.get("members", ()))


class Owners:
    """A variable belongs to the module or, if that lacks it, to the first instance that uses it."""

    def __init__(self) -> None:
        self._owners: dict[tuple[Device, str], tuple[Build, str]] = {}

    def mirrors(
        self, module: "Build", instance: "Build", name: str, entry: _ptx.Entry
    ) -> tuple[Mirror, ...]:
        """The copies that must surround a launch of the instance."""
        for symbol in module.compiled.variables:
            self._owners.setdefault((module.device, _symbols.identity(symbol)), (module, symbol))
        types = instance.compiled.variables
        used = [*entry["variables"], *entry["address_variables"]]
        mirrors = []
        for symbol in (symbol for symbol in used if _may_change(symbol, types[symbol])):
            ctype = types[symbol]
            if symbol in entry["address_variables"] or (ctype and _holds_function(ctype)):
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
                mirrors.append((*pair, entry["variables"][symbol]))
        return tuple(mirrors)
