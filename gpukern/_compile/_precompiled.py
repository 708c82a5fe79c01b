"""What PTX or a cubin holds."""

import io
from collections.abc import Mapping
from types import MappingProxyType

from gpukern._compile import _ptx, _symbols
from gpukern._compile._results import Compiled, KernelInfo, Resources, Variable
from gpukern._compile._types import Declarations
from gpukern._errors import CompileError

# Only a kernel has a bank of constants, for its parameters.
_PARAMETER_BANK = ".nv.constant0."


def describe_ptx(
    ptx: bytes,
    declarations: Declarations | None = None,
    resources: Mapping[str, Resources] = MappingProxyType({}),
) -> Compiled:
    contents = _ptx.read(ptx.decode(errors="replace"))
    kernels = {}
    for symbol, entry in contents.entries.items():
        name, declared = _symbols.qualified_name(symbol), None
        if declarations is not None:
            function = declarations.functions.get(_symbols.identity(symbol))
            if function is None or len(function.parameters) != len(entry.parameters):
                raise CompileError(f"{name} has another declaration when compiled with -G")
            name, declared = function.name, function.parameters
        kernels[symbol] = KernelInfo(name, entry, declared, resources.get(symbol))
    types = declarations.variables if declarations else {}
    variables = {
        symbol: Variable(
            symbol,
            _symbols.qualified_name(symbol),
            types.get(_symbols.identity(symbol)) if types else None,
            *storage,
        )
        for symbol, storage in contents.variables.items()
    }
    return Compiled(ptx, b"", "", MappingProxyType(kernels), MappingProxyType(variables))


def describe_cubin(cubin: bytes, name: str) -> Compiled:
    """Also checks that the file is whole: the driver is not told its length."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        file = ELFFile(io.BytesIO(cubin))
        sections = list(file.iter_sections())
        ends = [x["p_offset"] + x["p_filesz"] for x in file.iter_segments()]
        ends += [x["sh_offset"] + x["sh_size"] for x in sections if x["sh_type"] == "SHT_PROGBITS"]
        if file["e_machine"] != "EM_CUDA" or max(ends, default=0) > len(cubin):
            raise ELFError("it is cut short, or for another processor")
        tables = [x for x in sections if isinstance(x, SymbolTableSection)]
        symbols = [symbol for table in tables for symbol in table.iter_symbols()]
    except ELFError as error:
        raise CompileError(f"{name} is not a cubin: {error}") from None
    banks = [x.name for x in sections if x.name.startswith(_PARAMETER_BANK)]
    kernels = {
        symbol: KernelInfo(_symbols.qualified_name(symbol), entry=None, declared=None)
        for symbol in (bank.removeprefix(_PARAMETER_BANK) for bank in banks)
    }
    variables = {
        x.name: Variable(x.name, _symbols.qualified_name(x.name))
        for x in symbols
        if x["st_info"]["type"] == "STT_OBJECT" and x["st_size"]
    }
    return Compiled(b"", cubin, "", MappingProxyType(kernels), MappingProxyType(variables))
