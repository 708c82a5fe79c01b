"""The functions that a source or a template defines, without compiling it."""

import functools
from typing import NamedTuple

from gpukern._compile._source_text import logical_lines
from gpukern._compile._template import with_names_for_placeholders


class Definition(NamedTuple):
    name: str
    result: str  # empty, like the parameters, if a macro makes the declaration unreadable
    parameters: tuple[tuple[str, str], ...]  # their types, with a space between tokens, and names
    body: str  # without comments, directives and the contents of literals
    on_device: bool


@functools.lru_cache(maxsize=32)
def definitions(source: str) -> tuple[Definition, ...]:
    """Those outside classes, in all branches of each #if, and then those that are only declared.

    `%(T)s` reads as the name `T`.
    """
    from gpukern._compile import _cpp

    lines = logical_lines(with_names_for_placeholders(source))
    macros = _cpp.Macros(x.rest for x in _cpp.directives(lines) if x.keyword == "define")
    code = _cpp.without_directives(lines)
    found = []
    for declaration in _cpp.outline(code, macros):
        if declaration.shape not in (_cpp.Shape.FUNCTION, _cpp.Shape.OTHER):
            continue
        head = _cpp.read_head(code, declaration, macros, is_member=False)
        if declaration.shape is _cpp.Shape.FUNCTION or head.parameters is not None:
            body = code[slice(*declaration.body)]
            marks = macros.on_device & _cpp.words(code[declaration.start : declaration.body[0]])
            found += [
                Definition(name, head.result, head.parameters or (), body, bool(marks))
                for name in sorted(head.names)
            ]
    return tuple(sorted(found, key=lambda x: not x.body))
