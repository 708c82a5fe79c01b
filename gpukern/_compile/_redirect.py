"""Rewriting PTX so that it uses variables that another piece of code holds."""

import re
from collections.abc import Sequence

from gpukern import _regex
from gpukern._compile import _ptx, _symbols
from gpukern._errors import CompileError

TABLE = "__gk_addresses"
_START = _regex.lazy(r"\.address_size\s+64")


def _in_body(body: str, symbol: str, index: int) -> str:
    name = rf"(?<![\w.$%]){re.escape(symbol)}(?![\w$])"
    register = f"%gk_address{index}"
    body, accesses = re.subn(rf"\[\s*{name}", f"[{register}", body)
    body, moves = re.subn(
        rf"(\b(?:mov|cvta\.global)\.[ub]64\s+[%\w$]+\s*,\s*){name}(?=\s*;)", rf"\1{register}", body
    )
    # At the start of a statement, the name is an instruction's.
    if re.search(rf"(?:[,(]|\.\w+\s)\s*{name}", body):
        raise CompileError(f"its PTX names {_symbols.qualified_name(symbol)} in an unknown way")
    if not accesses and not moves:
        return body
    load = f"ld.global.nc.u64 {register}, [{TABLE}+{8 * index}];"
    return f"\n\t.reg .b64 {register};\n\t{load}{body}"


def redirected(ptx: str, symbols: Sequence[str]) -> str:
    """The code finds these global variables through TABLE, which is to hold their addresses."""
    text = _ptx.without_comments(ptx)
    pieces, position = [], 0
    for function, end in _ptx.functions(text):
        body = text[function.end() : end]
        for index, symbol in enumerate(symbols):
            if symbol in body:
                body = _in_body(body, symbol, index)
        pieces += [text[position : function.end()], body]
        position = end
    table = f"\n.visible .global .align 8 .u64 {TABLE}[{len(symbols)}];"
    return _START.sub(lambda start: start[0] + table, "".join([*pieces, text[position:]]), count=1)


def as_source(ptx: str) -> str:
    """CUDA C that compiles to this PTX, between two empty functions.

    NVRTC takes no PTX, and the driver refuses that of a newer NVRTC. Inline PTX reaches NVRTC's
    assembler unread, though, so it can close its function and go on at the top level.
    """
    inline = f"ret;\n}}\n{_START.split(ptx, maxsplit=1)[1]}\n.func __gk_end()\n{{\n"
    return f'extern "C" __global__ void __gk_start() {{ asm volatile(R"gk_ptx({inline})gk_ptx"); }}'
