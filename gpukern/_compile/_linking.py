"""Linking relocatable code, by joining its PTX into one text that any device can load.

The driver's linker gives only a cubin, and refuses the PTX of an NVRTC that is newer than itself.
"""

import graphlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from gpukern._compile import _ptx_items, _symbols
from gpukern._compile._precompiled import describe_ptx
from gpukern._compile._ptx_items import Item
from gpukern._compile._results import Compiled
from gpukern._compile._template import Rendering
from gpukern._compile._unit import Unit
from gpukern._errors import CompileError

# What the driver itself gives to all code.
_SYSTEM = re.compile(r"(?:vprintf|malloc|free|__assertfail)$|__cuda_syscall")
# Most instructions' names are followed by a dot. The others, and strings, are matched only to be
# passed over.
_DOTLESS = r"^[ \t]*(?:@!?[%\w]+\s+)?(?:(?:ret|exit|trap|brkpt)\s*;|(?:call|bra)\s)"
_SYMBOL = re.compile(rf'{_DOTLESS}|"[^"\n]*"|(?<![\w.$%])[A-Za-z_$][\w$]*(?![\w$.])', re.MULTILINE)
_FILE_NUMBER = re.compile(r"((?:\.file|\.loc|\binlined_at)\s+)(\d+)")
_STRING_LABEL = re.compile(r"([\w$]+):")
_ALIGNMENT = re.compile(r"\.align\s+(\d+)")
_VARIABLES = ("global", "const", "shared")


class _Part:
    """One input, whose private names and file numbers are made to differ from the others'."""

    def __init__(self, name: str, compiled: Compiled) -> None:
        self.name, self.compiled = name, compiled
        self.items = list(_ptx_items.items(compiled.ptx.decode(errors="replace"), name))
        self.renamed: dict[str, str] = {}

    def public_names(self) -> set[str]:
        return {item.name for item in self.items if item.linkage != "private"}

    def _private_names(self) -> list[str]:
        public = self.public_names()
        names = [item.name for item in self.items if item.name and item.name not in public]
        for item in self.items:
            if item.kind == ".debug_str":
                names += _STRING_LABEL.findall(item.text)
        return list(dict.fromkeys(names))

    def set_apart(self, number: int, taken: set[str], files: "itertools.count[int]") -> None:
        private = self._private_names()
        self.renamed = {name: f"{name}$part{number}" for name in private if name in taken}
        taken.update(private)
        numbers = {x.text.split()[1]: next(files) for x in self.items if x.kind == "file"}

        def edit(text: str) -> str:
            text = _SYMBOL.sub(lambda word: self.renamed.get(word[0], word[0]), text)
            return _FILE_NUMBER.sub(lambda use: f"{use[1]}{numbers.get(use[2], use[2])}", text)

        self.items = [
            x._replace(name=self.renamed.get(x.name, x.name), text=edit(x.text), head=edit(x.head))
            for x in self.items
        ]


def _agree(declared: Item, defined: Item) -> bool:
    is_open = ((0,),) in (declared.sizes, defined.sizes)
    return declared.kind == defined.kind and (is_open or declared.sizes == defined.sizes)


def _alignment(item: Item) -> int:
    found = _ALIGNMENT.search(item.text)
    return int(found[1]) if found else 1


def _resolve(symbol: str, uses: Sequence[tuple[_Part, Item]]) -> tuple[_Part, Item]:
    """The one item that stands for a symbol."""
    name = _symbols.qualified_name(symbol)
    definitions = [(part, item) for part, item in uses if item.is_definition]
    strong = [(part, item) for part, item in definitions if item.linkage not in ("weak", "common")]
    if len(strong) > 1:
        raise CompileError(f"{name} is defined in both {strong[0][0].name} and {strong[1][0].name}")
    if not definitions and uses[0][1].kind == "shared":  # It is the launch's dynamic memory.
        return max(uses, key=lambda use: _alignment(use[1]))
    home, chosen = (strong or definitions or uses)[0]
    for part, item in uses:
        if not _agree(item, chosen):
            raise CompileError(f"{part.name} and {home.name} declare {name} differently")
    return home, chosen


def _needed(resolved: Mapping[str, tuple[_Part, Item]], items: Sequence[Item]) -> dict[str, Item]:
    """The kernels and variables, and all that they use. Other code may use what is missing."""
    pending = [x for _, x in resolved.values() if x.is_definition and x.kind != "func"]
    pending += [x for x in items if x.kind == "alias"]
    aliases = {_SYMBOL.findall(x.text)[0] for x in pending if x.kind == "alias"}
    reached = {x.name for x in pending}
    while pending:
        for symbol in sorted(resolved.keys() & set(_SYMBOL.findall(pending.pop().text)) - reached):
            part, item = resolved[symbol]
            is_given = item.kind == "shared" or symbol in aliases or _SYSTEM.match(symbol)
            if not item.is_definition and not is_given:
                raise CompileError(
                    f"{part.name} uses {_symbols.qualified_name(symbol)}, which nothing defines. "
                    "The source that has it needs -rdc=true, and must declare it alike: both in "
                    'extern "C", or neither'
                )
            reached.add(symbol)
            pending.append(item)
    return {symbol: item for symbol, (_, item) in resolved.items() if symbol in reached}


def _in_order_of_need(variables: Mapping[str, Item]) -> list[Item]:
    """A variable that starts with another's address must follow that one."""
    needs = {
        name: [x for x in _SYMBOL.findall(item.text) if x in variables and x != name]
        for name, item in variables.items()
    }
    try:
        return [variables[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        names = " and ".join(map(_symbols.qualified_name, error.args[1][1:]))
        raise CompileError(f"{names} start with each other's addresses") from None


def _newest(kind: str, items: Iterable[Item]) -> str:
    """The highest version or target, or the empty string."""
    values = [re.split(r"[\s,]+", item.text)[1] for item in items if item.kind == kind]
    return max(values, key=lambda x: ([int(n) for n in re.findall(r"\d+", x)], x), default="")


def _joined(items: Sequence[Item], chosen: Mapping[str, Item]) -> str:
    def linkage(item: Item) -> str:
        return "" if item.linkage == "private" else f".{item.linkage} "

    variables = {name: x for name, x in chosen.items() if x.kind in _VARIABLES}
    functions = [x for x in chosen.values() if x.head]
    declared = {x.name for x in items if x.head and (x.kind == "func" or not x.is_definition)}
    lines = [f".version {_newest('version', items)}", f".target {_newest('target', items)}"]
    lines.append(".address_size 64")
    lines += [f"{linkage(x)}{x.head};" for x in functions if x.name in declared]
    lines += [linkage(x) + x.text for x in _in_order_of_need(variables)]
    lines += [linkage(x) + x.text for x in functions if x.is_definition]
    # Of the debugging sections, only the names of inlined functions are needed.
    for kind in ("alias", "pragma", "file", ".debug_str"):
        lines += [f"\t{x.text}" for x in items if x.kind == kind]
    return "\n".join(lines) + "\n"


def link(inputs: Sequence[tuple[str, Compiled]], capability: tuple[int, int]) -> Compiled:
    """One piece of code from several with PTX. Each has a name for messages."""
    parts = [_Part(name, compiled) for name, compiled in inputs]
    taken, files = set().union(*(part.public_names() for part in parts)), itertools.count(1)
    uses: dict[str, list[tuple[_Part, Item]]] = {}
    for number, part in enumerate(parts):
        part.set_apart(number, taken, files)
        for item in part.items:
            if item.name:
                uses.setdefault(item.name, []).append((part, item))
    resolved = {symbol: _resolve(symbol, found) for symbol, found in uses.items()}
    items = [item for part in parts for item in part.items]
    ptx = _joined(items, _needed(resolved, items))

    # Assembling also checks the code, which the CPU device needs as much as a GPU.
    is_special = re.fullmatch(r"sm_{}{}[af]".format(*capability), _newest("target", items))
    options = [f"-arch={is_special[0]}"] if is_special else []
    assembler = Unit(Rendering("", "", ()), options=options, prelude=False)
    linked = describe_ptx(ptx.encode())._replace(cubin=assembler.assemble(capability, ptx))

    kernels = dict(linked.kernels)
    for part in parts:
        for symbol, known in part.compiled.kernels.items():
            symbol = part.renamed.get(symbol, symbol)
            if resolved[symbol][0] is part:
                kernels[symbol] = kernels[symbol]._replace(name=known.name, declared=known.declared)
    return linked._replace(kernels=MappingProxyType(kernels))
