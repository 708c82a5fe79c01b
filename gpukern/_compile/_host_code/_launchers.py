"""The host's functions within a macro that defines device code too, as a kernel and its launcher.

Errors show only where such a macro is used, and not which part of it they are in. So a function
goes from its definition only if it is not marked, and does what only the host can.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from gpukern._compile._cpp import Declaration, Directive, Shape, outline, words
from gpukern._compile._host_code._branches import File, Stream
from gpukern._compile._host_code._selection import Selection

Span = tuple[File, int, int]

_BEFORE_BODY = re.compile(r"\s*(?P<name>\w+)(?:\([^()]*\))?")
_HOSTS_WORK = re.compile(r"<<\s*<|\bcuda[A-Z]\w*\s*\(|\bstd\s*::\s*c(?:out|err)\b")
_CALL = re.compile(r"\s*\w+\s*\(")  # of an argument, which may stand for more declarations
_NO_LAUNCHERS = {"if", "else", "for", "while", "switch", "virtual", "override", "final"}


def _with_members(declarations: list[Declaration]) -> Iterator[Declaration]:
    for declaration in declarations:
        yield declaration
        yield from _with_members(declaration.members)


def launchers(stream: Stream, selection: Selection) -> list[Span]:
    macros = stream.macros
    marks = macros.on_device & macros.specifiers
    on_host = macros.leading_to(
        name for name, bodies in macros.bodies.items() if any(map(_HOSTS_WORK.search, bodies))
    )
    definitions: dict[str, list[tuple[File, Directive, int]]] = defaultdict(list)
    for file, directive in stream.directives:
        if directive.keyword == "define" and (match := _BEFORE_BODY.match(directive.rest)):
            definitions[match["name"]].append((file, directive, match.end()))

    def is_launcher(head: str, body: str) -> bool:
        names = words(head)
        is_plain = names.isdisjoint(_NO_LAUNCHERS) and not _CALL.match(head)
        is_hosts = bool(_HOSTS_WORK.search(body)) or not on_host.isdisjoint(words(body))
        return is_plain and is_hosts and names.isdisjoint(macros.on_device)

    uses = [
        item.head_words
        for item in selection.items
        if item.declaration.shape is Shape.MACRO and item.on_device
    ]
    found: list[Span] = []
    while uses:
        if not marks.isdisjoint(names := uses.pop()):
            return []  # A mark that is an argument could go to any function.
        for file, directive, skipped in (x for name in names for x in definitions.pop(name, ())):
            code = directive.rest[skipped:]
            shift = directive.end - len(code)
            for each in _with_members(outline(code, macros)):
                head, body = code[each.start : each.body[0]], code[slice(*each.body)]
                if each.shape is Shape.MACRO:
                    uses.append(words(head))
                elif each.shape is Shape.FUNCTION and is_launcher(head, body):
                    found.append((file, shift + each.start, shift + each.end))
    return found
