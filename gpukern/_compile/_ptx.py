"""What PTX says about its kernels: their parameters, and how they may be launched."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gpukern import _regex

_NAME = r"[A-Za-z_$%][\w$]*"
# PTX can run to megabytes. Patterns that cross all of it start with a literal, which is quickest.
_STRING = _regex.lazy(r'"[^"\n]*"')
_COMMENT = _regex.lazy(r"/(?:/[^\n]*|\*.*?\*/)", re.DOTALL)
_FUNCTION = _regex.lazy(
    rf"\.(?P<kind>entry|func)\b(?:\s*\.attribute\([^;{{]*?\)\s*\))?\s*(?:\([^()]*\)\s*)?"
    rf"(?P<name>{_NAME})\s*(?:\((?P<parameters>[^()]*)\))?(?P<directives>[^{{;]*)(?P<end>[{{;])"
)
_VARIABLE = _regex.lazy(
    r"\.(?<![\w.]\.)(?P<extern>extern\s+\.)?(?P<space>global|const|shared)\s+"
    rf"(?P<type>(?:\.\w+(?:\([^()]*\))?\s+|\d+\s+)+)"
    rf"(?P<name>{_NAME})\s*(?P<extent>\[)?[^;=]*(?P<value>=[^;]*)?;"
)
_WORD = _regex.lazy(rf"(?<![\w.]){_NAME}(?:\.[xyz]\b)?")
_PUNCTUATION = str.maketrans(dict.fromkeys("[](){},;+-", " "))
_SPECIAL_REGISTER = _regex.lazy(r"%(?:n?tid|n?ctaid|laneid|lanemask|warpid|cluster)[\w.]*")
# The one that is left out reduces a huge argument of sinf and its like, by pi / 2^65.
_FLOAT64 = _regex.lazy(
    r"\b(?:add|sub|mul|fma|mad|div|rcp|r?sqrt)(?:\.\w+)*\.f64\b(?![^;]*0d3BF921FB54442D19)"
)
_DIRECT_CALL = _regex.lazy(rf"\bcall(?:\.uni)?\b\s*(?:\([^()]*\)\s*,\s*)?{_NAME}")
_FILE = _regex.lazy(r'\.file\s+(\d+)\s+"([^"]*)"')
_LOCATION = _regex.lazy(r"\.loc\s+(\d+).*")
_INDEX = _regex.lazy(r"%(?:tid|ctaid)\b")
_OUR_SHARED_MEMORY = ("_ZZN2gk", "_ZN2gk")


class Entry(NamedTuple):
    parameters: tuple[tuple[str, int], ...]  # a PTX type such as "f32" or "b8[16]", and the size
    launch_bounds: int
    required_block: tuple[int, ...]
    thread_indices: int  # bit d is set if it reads the index along x, y or z
    block_indices: int
    block_extents: int  # likewise for blockDim
    grid_extents: int
    has_shared_arrays: bool
    computes_float64: bool
    calls_pointers: bool
    variables: tuple[str, ...]  # the symbols of those that it uses
    own_indices: int | None = None  # those of either kind that it reads outside libraries, if known


class Storage(NamedTuple):
    in_constant_memory: bool
    alignment: int
    targets: tuple[str, ...]
    address_offsets: tuple[int, ...]


class Contents(NamedTuple):
    entries: dict[str, Entry]
    variables: dict[str, Storage]


def body_end(text: str, start: int) -> int:
    depth, position = 1, start
    while (end := text.find("}", position)) >= 0:
        depth += text.count("{", position, end) - 1
        if depth == 0:
            return end
        position = end + 1
    return len(text)


def without_comments(ptx: str) -> str:
    pattern = f"({_STRING.pattern})|{_COMMENT.pattern}"
    return re.sub(pattern, lambda match: match[1] or " ", ptx, flags=re.DOTALL)


def functions(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """The head of each function that is defined, and where its body ends."""
    position = 0
    while function := _FUNCTION.search(text, position):
        position = function.end()
        if function["end"] == "{":
            position = body_end(text, position)
            yield function, position


def _storage(variable: re.Match[str], targets: set[str]) -> Storage:
    _, size = parameter(variable["type"])
    alignment = re.search(r"\.align\s+(\d+)", variable["type"])
    offsets: list[int] = []
    # In an array of bytes, an address is eight elements.
    for index, element in enumerate(variable["value"].split(",") if targets else ()):
        if _WORD.search(element) and (not offsets or index * size >= offsets[-1] + 8):
            offsets.append(index * size)
    return Storage(
        variable["space"] == "const",
        int(alignment[1]) if alignment else size,
        tuple(sorted(targets)),
        tuple(offsets),
    )


def parameter(declaration: str) -> tuple[str, int]:
    scalar = re.search(r"\.([bsuf])(8|16|32|64|128)\b", declaration)
    name, size = (scalar[1] + scalar[2], int(scalar[2]) // 8) if scalar else ("b64", 8)
    count = re.search(r"\[\s*(\d+)\s*\]", declaration)
    return (f"{name}[{count[1]}]", size * int(count[1])) if count else (name, size)


def _extents(directive: str, text: str) -> tuple[int, ...]:
    match = re.search(rf"\.{directive}\s+(\d+(?:\s*,\s*\d+){{0,2}})", text)
    return (*map(int, match[1].split(",")), 1, 1)[:3] if match else (0, 0, 0)


def _axes(words: set[str], register: str) -> int:
    if register in words:
        return 0b111
    return sum(1 << d for d, axis in enumerate("xyz") if f"{register}.{axis}" in words)


def _reachable(start: str, mentions: dict[str, set[str]], callable_: list[str]) -> set[str]:
    """What is mentioned in a function, and in all that it names or may call through a pointer."""
    words, pending = {start}, [start]
    while pending:
        found = mentions.get(pending.pop(), set())
        if ".callprototype" in found:
            found = found.union(callable_)
        pending += found - words
        words |= found
    return words


def read(ptx: str) -> Contents:
    text = _COMMENT.sub(" ", _STRING.sub('""', ptx.partition("\t.section")[0]))
    mentions: dict[str, set[str]] = {}
    shared_arrays, variables = set(), {}
    for variable in _VARIABLE.finditer(text):
        name = variable["name"]
        mentions[name] = set(_WORD.findall(variable["value"] or "")) - {"generic"}
        if variable["extern"]:
            continue
        if variable["space"] != "shared":
            variables[name] = _storage(variable, mentions[name])
        elif variable["extent"] and not name.startswith(_OUR_SHARED_MEMORY):
            shared_arrays.add(name)

    ends = dict(functions(text))
    names = {*mentions, *(function["name"] for function in ends)}
    calls_pointers = ".callprototype" in text
    addressed = set().union(*mentions.values())
    for function, end in ends.items():
        body = text[function.end() : end]
        words = names.intersection(body.translate(_PUNCTUATION).split())
        words.update(_SPECIAL_REGISTER.findall(body))
        if ".callprototype" in body:
            words.add(".callprototype")
        if ".f64" in body and _FLOAT64.search(body):
            words.add(".f64")
        mentions[function["name"]] = words
        if calls_pointers:
            addressed.update(_DIRECT_CALL.sub("", body).translate(_PUNCTUATION).split())
    callable_ = [function["name"] for function in ends if function["name"] in addressed]

    entries = {}
    for function in (function for function in ends if function["kind"] == "entry"):
        words = _reachable(function["name"], mentions, callable_)
        declarations = filter(str.strip, (function["parameters"] or "").split(","))
        required = _extents("reqntid", function["directives"])
        bounds = required if required[0] else _extents("maxntid", function["directives"])
        in_warp = any(word.startswith(("%laneid", "%lanemask", "%warpid")) for word in words)
        in_cluster = any(word.startswith("%cluster") for word in words)
        entries[function["name"]] = Entry(
            parameters=tuple(map(parameter, declarations)),
            launch_bounds=math.prod(bounds),
            required_block=required,
            thread_indices=_axes(words, "%tid") | in_warp,
            block_indices=0b111 if in_cluster else _axes(words, "%ctaid"),
            block_extents=_axes(words, "%ntid"),
            grid_extents=0b111 if in_cluster else _axes(words, "%nctaid"),
            has_shared_arrays=not shared_arrays.isdisjoint(words),
            computes_float64=".f64" in words,
            calls_pointers=".callprototype" in words,
            variables=tuple(x for x in variables if x in words),
        )
    return Contents(entries, variables)


def without_indices_from(ptx: str, folders: tuple[str, ...]) -> str:
    """PTX with line numbers, as if the files in these folders read no thread or block index."""
    theirs = {number for number, path in _FILE.findall(ptx) if path.startswith(folders)}
    start, *pieces = _LOCATION.split(ptx.partition("\t.section")[0])
    kept = [
        _INDEX.sub("0", code) if file in theirs else code
        for file, code in zip(pieces[::2], pieces[1::2], strict=True)
    ]
    return "".join([start, *kept])


def source_line(ptx: str, line: int, file_name: str) -> int | None:
    """The line of the named source file that a line of PTX came from."""
    number = re.search(rf'\.file\s+(\d+)\s+"[^"]*{re.escape(file_name)}"', ptx)
    before = "\n".join(ptx.split("\n")[:line])
    lines = re.findall(rf"\.loc\s+{number[1]} (\d+)", before) if number else []
    return int(lines[-1]) if lines else None
