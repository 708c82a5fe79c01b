"""Which declarations the device's code needs.

Whatever is marked for the device stays, so its errors are always reported. The rest stays if that
names it, and so on. Names are compared without regard to types, which keeps too much: a kernel's
host wrapper may have its name. So what stays only by its name may *fail*. Then a function keeps its
place among the overloads but cannot be called, and anything else goes with all of that name. Either
way, device code that does use it gets an error, and never something else in its place. A plain
class that fails leaves `Remains`, which have no layout that could be wrong.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpukern._compile._cpp import (
    Declaration,
    Head,
    Shape,
    Uses,
    outline,
    read_head,
    read_uses,
    words,
)
from gpukern._compile._host_code._branches import Stream
from gpukern._compile._host_code._items import Item, Remains

_ONLY_IN_DEVICE_CODE = {"threadIdx", "blockIdx", "__syncthreads", "__shared__"}
_MISSPELT = re.compile(r"\b(?:_+(?:global|device)_*|(?:global|device)_+)\s")
_KERNEL_WITH_BODY = re.compile(r"\b__global__\b(?:(?!__global__)[^;{}])*+\{")
_CALLED_UNNAMED = (".begin", ".end", ".get")  # by loops over a range, and by structured bindings
_TAKES_NO_ROOM = {"typedef", "using", "static", "friend", "static_assert"}
_LIKE_A_MACRO = re.compile(r"([A-Z][A-Z\d_]+)\s*\(")
_TYPES_AND_STATICS = {"typedef", "using", "static", "struct", "class", "union", "enum"}
_PLAIN_CLASS = re.compile(r"(?:struct|class)\s+(\w+)\s*\{\}\s*;")
_FORWARD_DECLARATION = re.compile(r"(?:struct|class)\s+\w+\s*;")


class Selection:
    def __init__(self, stream: Stream, roots: Iterable[str]) -> None:
        self._code, self._macros = stream.code, stream.macros
        self._virtual = self._macros.leading_to(["virtual", "override", "final"])
        self.items = list(self._read(outline(self._code, self._macros), None))
        self._mark_device_code()
        self.roots = {*roots, *_CALLED_UNNAMED}
        self.by_name: dict[str, list[Item]] = defaultdict(list)
        for item in self.items:
            for name in item.head.names:
                self.by_name[name].append(item)
        if any("##" in body for bodies in self._macros.bodies.values() for body in bodies):
            self.roots.update(self._rivals())
        self._types = {
            name
            for item in self.items
            if item.declaration.shape is Shape.CLASS
            for name in item.head.names
        }
        self._templates = {
            name for item in self.items if not item.head.is_specialised for name in item.head.names
        }
        self.kept: set[Item] = set()
        self.wanted: set[str] = set()  # names, and those of members after a dot
        self._just_reduced: set[Item] = set()  # to their remains, since the last update

    def _rivals(self) -> Iterator[str]:
        """Names that would lead to marked code, without an error, if a macro put them together and
        their other declarations were left out."""
        for name, items in self.by_name.items():
            has_rival = any(x.may_be_constant and not x.on_device for x in items)
            if has_rival and any(x.on_device for x in items):
                yield name

    def text(self, item: Item) -> str:
        return self._code[item.declaration.start : item.declaration.end]

    def _own_code(self, declaration: Declaration) -> str:
        """Without its body."""
        opening, closing = declaration.body
        return (
            f"{self._code[declaration.start : opening]}{{}}{self._code[closing : declaration.end]}"
        )

    def _read(self, declarations: list[Declaration], parent: Item | None) -> Iterator[Item]:
        for declaration in declarations:
            head = Head()
            if declaration.shape not in (Shape.MACRO, Shape.BROKEN):
                head = read_head(self._code, declaration, self._macros, parent is not None)
            item = Item(declaration, head, words(self._own_code(declaration)), parent)
            item.is_virtual = not self._virtual.isdisjoint(item.head_words)
            yield item
            yield from self._read(declaration.members, item)

    def _is_marked(self, item: Item) -> bool:
        shape, markers = item.declaration.shape, self._macros.on_device
        if shape is Shape.BROKEN or not markers.isdisjoint(item.head_words):
            return True
        if shape is not Shape.FUNCTION:
            return False
        if not item.head.is_readable and _MISSPELT.search(self._own_code(item.declaration)):
            return True
        if _KERNEL_WITH_BODY.search(self.text(item)):  # A brace before it is not closed.
            return True
        found = words(self.text(item))
        has_device_lambda = not markers.isdisjoint(found - _ONLY_IN_DEVICE_CODE)
        if has_device_lambda or _ONLY_IN_DEVICE_CODE.isdisjoint(found):
            return False
        return not _ONLY_IN_DEVICE_CODE.isdisjoint(self._uses(item).names)

    def _mark_device_code(self) -> None:
        for item in self.items:
            item.on_device = self._is_marked(item)
        functions = [item for item in self.items if item.is_function]
        marked = {item.signature for item in functions if item.on_device}
        for item in functions:
            item.on_device |= item.head.parameters is not None and item.signature in marked
        on_host = {
            name
            for item in functions
            if not item.on_device and not item.head.is_instantiation
            for name in item.head.names
        }
        on_device = {name for item in functions if item.on_device for name in item.head.names}
        for item in functions:
            if item.head.is_instantiation:
                item.on_device |= item.head.names <= on_device and not item.head.names & on_host
            elif not item.on_device and self._says_host(item):
                item.is_disabled = True
        is_cut_short = False  # by a brace too many, after which the rest of a kernel is outside it
        for item in reversed(self.items):
            is_broken = item.declaration.shape is Shape.BROKEN
            is_cut_short = is_broken or (is_cut_short and not item.is_function)
            item.on_device |= is_cut_short
            if item.on_device and item.parent:
                item.parent.on_device = True

    def _says_host(self, item: Item) -> bool:
        return not self._macros.on_host.isdisjoint(item.head_words)

    def _uses(self, item: Item) -> Uses:
        declaration, is_member = item.declaration, item.parent is not None
        if declaration.shape is Shape.CLASS or item.is_disabled:
            return read_uses(self._own_code(declaration), self._macros, is_member)
        if declaration.shape in (Shape.MACRO, Shape.BROKEN):
            return Uses(words(self.text(item)), set())
        item.uses = item.uses or read_uses(self.text(item), self._macros, is_member)
        return item.uses

    def _needs(self, item: Item) -> list[Item | str]:
        """What must be kept or wanted, besides one of its names."""
        if item.parent:
            return [item.parent]
        return [item.head.owner] if item.head.owner in self._types and not item.on_device else []

    def _goes_by_name(self, item: Item) -> bool:
        """If not, the code could depend on it without naming it."""
        names = item.head.names
        if item.on_device or item.head.is_special or not names:
            return False
        if not item.is_function and not self._macros.pragmas.isdisjoint(item.head_words):
            return False
        if not item.is_function and not self._macros.words.keys().isdisjoint(names):
            is_type = item.declaration.shape is Shape.CLASS or "enum" in item.head_words
            if is_type or item.may_be_constant:
                return False  # A macro gives its names, as in a list of enumerators.
        if item.head.is_specialised:
            return names <= self._templates  # A library may use one of its own templates.
        if item.parent:
            is_constructor = not item.head.result and item.head.is_readable
            is_method = item.is_function and not self._is_unknown_macro(item)
            return is_method and not (is_constructor or item.is_virtual)
        return True

    def _keys(self, item: Item) -> Iterator[str]:
        yield from item.head.names
        if item.parent or item.head.owner:
            yield from (f".{name}" for name in item.head.names)

    def update(self) -> None:
        """Find `kept` and `wanted` again."""
        self.kept, self.wanted, self._just_reduced = set(), set(), set()
        waiting: dict[Item | str, list[Item]] = defaultdict(list)
        ready: list[Item | str] = list(self.roots)
        for item in self.items:
            if item.is_dropped:
                continue
            if self._goes_by_name(item):
                for key in self._keys(item):
                    waiting[key].append(item)
            else:
                ready.append(item)
        while ready:
            next_one = ready.pop()
            if next_one in self.kept or next_one in self.wanted:
                continue
            if isinstance(next_one, str):
                self.wanted.add(next_one)
                ready += self._macros.words.get(next_one.removeprefix("."), ())
            elif lacks := [x for x in self._needs(next_one) if not self._has(x)]:
                waiting[lacks[0]].append(next_one)
                continue
            else:
                self.kept.add(next_one)
                ready += self._wants(next_one)
            ready += waiting.pop(next_one, ())

    def keep_all(self) -> None:
        for item in self.items:
            item.on_device = True
        self.update()

    def around(self, place: int) -> list[Item]:
        """Those that stay at a place in the code, from the innermost."""
        found = [x for x in self.items if x.declaration.start <= place < x.declaration.end]
        return [item for item in reversed(found) if item in self.kept]

    def host_variable(self, full_name: str) -> Item | None:
        """What declares it, unless a declaration for the device could be the one."""
        *scopes, name = full_name.split("::")
        found = [x for x in self.by_name.get(name, ()) if x in self.kept and not x.is_function]
        found = [x for x in found if not x.parent or "static" in x.head_words]
        found = [x for x in found if x.scope == "".join(scopes[-1:])] or found
        if not found:  # A macro may declare it.
            names = self._macros.leading_to([name])
            macros = (x for x in self.items if x.declaration.shape is Shape.MACRO)
            found = [x for x in macros if x in self.kept and x.head_words & names]
        return found[0] if found and not any(x.on_device for x in found) else None

    def _has(self, need: Item | str) -> bool:
        return need in self.kept or need in self.wanted

    def _wants(self, item: Item) -> Iterator[str]:
        """Not its own name, or every kernel would bring in a host function of that name."""
        names, members = self._uses(item)
        head, declaration = item.head, item.declaration
        own = head.names
        if head.is_specialised or head.owner or not head.is_readable:
            own = frozenset()
        elif not item.is_disabled:
            own -= words(self._code[slice(*declaration.body)])
        yield from names - own
        yield from (f".{name}" for name in members - own)
        if declaration.shape is Shape.CLASS or item.is_virtual:
            yield from head.names  # for its specialisations, or for what overrides it

    def fail(self, item: Item, in_body: bool, error: str) -> bool:
        """Take it out of the device's reach for an error, and say whether that changed anything."""
        if item.outermost in self._just_reduced:  # The error may be in what it has lost.
            return False
        while item.parent and not item.on_device and self._is_part_of_class(item, in_body):
            item, in_body = item.parent, False
        if item.on_device or self._may_hide_a_specialisation(item):
            return False
        item.errors.append(error)
        if item.declaration.shape is Shape.FUNCTION and in_body:
            was_disabled, item.is_disabled = item.is_disabled, True
            return not was_disabled
        plain = not item.parent and _PLAIN_CLASS.fullmatch(self._own_code(item.declaration))
        if plain and not item.remains:
            self._leave_remains(item, plain[1])
            return True
        namesakes = [] if item.is_function or item.parent else self._namesakes(item)
        if any(other.on_device for other in namesakes) or self._may_be_probed(item):
            return False
        for other in (item, *namesakes):
            other.is_dropped, other.errors = True, item.errors
        return True

    def _leave_remains(self, item: Item, name: str) -> None:
        users = (x for x in self.kept if x.on_device or x.may_be_constant)
        code = [self.text(x) for x in users if x.head.owner != name]
        code += [body for x in self.wanted for body in self._macros.bodies.get(x, ())]
        is_scope = bool(re.search(rf"\b{name}\s*::", "\n".join(code)))
        item.remains = Remains.NAMESPACE if is_scope else Remains.NAME
        self._just_reduced.add(item)
        for member in (x for x in self.items if x.parent is item):
            names = member.head_words
            is_usable = member.may_be_constant or not member.is_function
            is_shared = not names.isdisjoint(_TYPES_AND_STATICS) and "friend" not in names
            member.is_dropped |= not (is_scope and is_usable and is_shared)
        for other in self.by_name[name] if is_scope else ():
            other.is_dropped |= bool(_FORWARD_DECLARATION.fullmatch(self.text(other)))

    def _namesakes(self, item: Item) -> list[Item]:
        """Those that could take its place: an outer variable, or the template it specialises."""
        is_plain = item.head.is_readable and not item.head.is_instantiation
        if not is_plain and item.declaration.shape is not Shape.CLASS:
            return []
        found = (other for name in item.head.names for other in self.by_name[name])
        return [other for other in found if not other.is_function and not other.parent]

    def _is_part_of_class(self, item: Item, in_body: bool) -> bool:
        """Whether the class would be another without it."""
        if item.is_function:
            return (item.is_virtual or self._is_unknown_macro(item)) and not in_body
        is_named = not self.wanted.isdisjoint(self._keys(item))
        has_layout = not (item.parent and item.parent.remains)
        is_template = bool(re.match(r"template\b", self.text(item)))
        takes_room = not is_template and _TAKES_NO_ROOM.isdisjoint(item.head_words)
        return is_named or (has_layout and takes_room)

    def _is_unknown_macro(self, member: Item) -> bool:
        """One from a header that is left out looks like a method, but may declare data."""
        call = _LIKE_A_MACRO.match(self._code, member.declaration.start)
        return bool(call and call[1] not in self._macros.words and call[1] != member.scope)

    def _may_be_probed(self, item: Item) -> bool:
        """Whether a template may ask if a function exists, and take its absence for an answer."""
        return item.is_function and any(
            other is not item
            and not other.head_words.isdisjoint(("decltype", "requires"))
            and not item.head.names.isdisjoint(other.head_words - other.head.names)
            for other in self.kept
        )

    def _may_hide_a_specialisation(self, item: Item) -> bool:
        return item.declaration.shape is Shape.MACRO and all(
            self._macros.leading_to([word]) & item.head_words for word in ("template", "struct")
        )
