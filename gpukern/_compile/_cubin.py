"""What a cubin file holds."""

import io

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from gpukern._compile import _symbols
from gpukern._compile._compiler import Compiled, KernelInfo
from gpukern._errors import CompileError

# Only a kernel has a bank of constants, for its parameters.
_PARAMETER_BANK = ".nv.constant0."


def describe(cubin: bytes, name: str) -> Compiled:
    """Also checks that the file is whole: the driver is not told its length."""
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
        symbol: KernelInfo(name=_symbols.qualified_name(symbol), entry=None, declared=None)
        for symbol in (bank.removeprefix(_PARAMETER_BANK) for bank in banks)
    }
    variables = [x.name for x in symbols if x["st_info"]["type"] == "STT_OBJECT" and x["st_size"]]
    return Compiled(b"", cubin, "", kernels, dict.fromkeys(variables))
