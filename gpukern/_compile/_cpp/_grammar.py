"""What one declaration declares and uses, by tree-sitter's grammar of CUDA."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from gpukern._compile._cpp._macros import Macros, words
from gpukern._compile._cpp._outline import Declaration, Shape
from gpukern._compile._source_text import PARENTHESES

# Recovery from errors can take quadratic time, so of a longer text only the words are read.
MAX_PARSED = 20_000

_WORD = re.compile(r"\b[^\W\d]\w*")
_ARGUMENTS = re.compile(rf"\s*{PARENTHESES}")
_CALLED = re.compile(r"\b([^\W\d]\w*)\s*\(")

_KEYWORDS = {
    *("template", "typename", "class", "struct", "typedef", "extern", "static", "inline", "const"),
    *("void", "bool", "char", "short", "int", "long", "unsigned", "float", "double"),
}
_NAMES = ("identifier", "type_identifier", "field_identifier", "namespace_identifier")
_SPECIAL_NAMES = ("operator_name", "operator_cast", "destructor_name")
_TEMPLATE_NAMES = ("template_type", "template_function", "template_method")
_TYPES = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_NAMED = ("alias_declaration", "namespace_alias_definition", "concept_definition")
_PARAMETERS = (
    *("parameter_declaration", "optional_parameter_declaration", "variadic_parameter_declaration"),
)
_TYPE_PARAMETERS = (
    *("type_parameter_declaration", "optional_type_parameter_declaration"),
    "variadic_type_parameter_declaration",
)
_DECLARING = ("declaration", "for_range_loop", "type_definition", *_PARAMETERS)
_SCOPES = (
    *("compound_statement", "for_statement", "for_range_loop", "if_statement", "while_statement"),
    *("switch_statement", "lambda_expression"),
)


class Parameter(NamedTuple):
    type: str  # its declaration without its name or default, as in `const float *`
    name: str


class Head(NamedTuple):
    """What a declaration says outside its body."""

    names: frozenset[str] = frozenset()  # without scopes; all its words, if it cannot be read
    owner: str = ""  # the class or namespace before the name, as in `void Grid::clear()`
    result: str = ""
    parameters: tuple[Parameter, ...] | None = None  # of a function
    is_special: bool = False  # an operator or a destructor, which is called without its name
    is_specialised: bool = False  # the name has template arguments
    is_instantiation: bool = False
    is_readable: bool = True


class Uses(NamedTuple):
    names: set[str]
    members: set[str]  # after a dot or an arrow


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _without_specifiers(code: str, macros: Macros) -> str:
    """The grammar knows few of CUDA's, and none of the source's macros for them."""
    pieces, place = [], 0
    for word in _WORD.finditer(code):
        if word[0] in macros.specifiers and word.start() >= place:
            pieces.append(code[place : word.start()])
            arguments = word[0] in macros.take_arguments and _ARGUMENTS.match(code, word.end())
            place = (arguments or word).end()
    return " ".join([*pieces, code[place:]])


def _parse(code: str, macros: Macros, is_member: bool) -> Node | None:
    """The node that holds the declaration."""
    if len(code) > MAX_PARSED:
        return None
    text = _without_specifiers(code, macros).replace('R"', '"')  # It is emptied like any string.
    source = f"struct {{ {text} }};" if is_member else text
    root = Parser(_language()).parse(source.encode(errors="replace")).root_node
    if is_member and not root.has_error:
        return root.named_children[0].child_by_field_name("body")
    return root


class _Declarator(NamedTuple):
    name: Node | None
    owner: str
    function: Node | None  # the part that makes the name a function's
    is_specialised: bool


def _declarator(node: Node | None) -> _Declarator:
    """Follows a declarator, or a type's name, to the name within."""
    owner, function, is_specialised = "", None, False
    while node and node.type not in (*_NAMES, *_SPECIAL_NAMES):
        if node.type == "qualified_identifier":
            scope = node.child_by_field_name("scope")
            owner = _text(scope and (scope.child_by_field_name("name") or scope))
        elif node.type in _TEMPLATE_NAMES:
            is_specialised = True
        elif node.type != "parenthesized_declarator":
            function = node if node.type == "function_declarator" else None
        inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
        is_wrapper = node.type.endswith("_declarator") and not node.type.startswith("abstract")
        node = inner or (node.named_children[-1] if is_wrapper and node.named_children else None)
    return _Declarator(node, owner, function, is_specialised)


def _parameter(node: Node) -> Parameter:
    text, declarator = node.text or b"", node.child_by_field_name("declarator")
    if node.child_by_field_name("default_value"):
        text = text.partition(b"=")[0]
    if name := _declarator(declarator).name:
        text = text[: name.start_byte - node.start_byte] + text[name.end_byte - node.start_byte :]
    return Parameter(" ".join(re.findall(r"\w+|\S", text.decode(errors="replace"))), _text(name))


def _innermost(node: Node) -> Node:
    """The declaration within `template <...>`, `extern "C"` or `friend`."""
    wrappers = ("template_declaration", "linkage_specification", "friend_declaration")
    while node.type in wrappers and node.named_children:
        node = node.named_children[-1]
    return node


def _declared(node: Node) -> Iterator[Node | None]:
    """Its declarators, and the names of the types and enumerators that it defines."""
    declarators = [x for x in node.children_by_field_name("declarator") if not x.is_missing]
    yield from declarators
    kind = node if node.type in _TYPES else node.child_by_field_name("type")
    if kind and kind.type in _TYPES and (not declarators or kind.child_by_field_name("body")):
        yield kind.child_by_field_name("name")
        if kind.type == "enum_specifier" and (body := kind.child_by_field_name("body")):
            yield from (each.child_by_field_name("name") for each in body.named_children)
    if node.type in _NAMED:
        yield node.child_by_field_name("name")
    if node.type == "using_declaration" and all(x.type != "namespace" for x in node.children):
        yield node.named_children[-1]


def _unreadable(declaration: Declaration, code: str, macros: Macros) -> Head:
    names = words(code)
    if "operator" in names:
        return Head(is_special=True, is_readable=False)
    if declaration.shape is Shape.FUNCTION:
        names = set(_CALLED.findall(code)) or names
    return Head(frozenset(names - macros.specifiers - _KEYWORDS), is_readable=False)


def read_head(code: str, declaration: Declaration, macros: Macros, is_member: bool) -> Head:
    opening, closing = declaration.body
    braces = "{}" if closing > opening else ""
    text = code[declaration.start : opening] + braces + code[closing : declaration.end]
    root = _parse(text, macros, is_member)
    if not root or root.has_error or len(root.named_children) != 1:
        return _unreadable(declaration, text, macros)
    node = _innermost(root.named_children[0])
    declarators = [x for x in map(_declarator, _declared(node)) if x.name]
    if not declarators:
        return (
            Head()
            if node.type != "expression_statement"
            else _unreadable(declaration, text, macros)
        )
    first = declarators[0]
    listed = first.function and first.function.child_by_field_name("parameters")
    return Head(
        names=frozenset(_text(x.name) for x in declarators),
        owner=first.owner if node.type != "using_declaration" else "",
        result=_text(node.child_by_field_name("type")),
        parameters=tuple(map(_parameter, listed.named_children)) if listed else None,
        is_special=first.name is not None and first.name.type in _SPECIAL_NAMES,
        is_specialised=first.is_specialised,
        is_instantiation=node.type == "template_instantiation",
    )


def _bound(node: Node) -> Iterator[Node | None]:
    """The names that a node adds to its scope."""
    if node.type in _TYPE_PARAMETERS:
        yield next((x for x in node.children if x.type == "type_identifier"), None)
    elif node.type in _DECLARING:
        for declarator in map(_declarator, node.children_by_field_name("declarator")):
            if not declarator.function and not declarator.owner:
                yield declarator.name


def read_uses(code: str, macros: Macros, is_member: bool) -> Uses:
    """The names that a declaration takes from outside. Where that is unclear, there are more."""
    root = _parse(code, macros, is_member)
    if not root:
        return Uses(words(code), set())
    uses, seen = Uses(set(), set()), set()
    local: Counter[str] = Counter()
    scopes: list[list[str]] = [[]]
    binders: set[int] = set()
    waiting: list[Node | None] = [root]
    while waiting:
        if (node := waiting.pop()) is None:
            local.subtract(scopes.pop())
        elif node.type in _NAMES:
            seen.add(name := _text(node))
            if node.id in binders:
                scopes[-1].append(name)
                local[name] += 1
            elif node.type == "field_identifier":
                uses.members.add(name)
            elif not local[name]:
                uses.names.add(name)
        else:
            if node.type == "qualified_identifier":  # No local name hides one with a scope.
                uses.names.add(_text(_declarator(node).name))
            if node.type in _SCOPES:
                scopes.append([])
                waiting.append(None)
            if not node.has_error:
                binders.update(name.id for name in _bound(node) if name)
            waiting += reversed(node.named_children)
    uses.names.update(words(code) - seen)  # Such as macros that were left out, and size_t.
    return uses
