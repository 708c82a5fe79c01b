"""A declaration of the program, and what has become of it."""

import enum
from dataclasses import dataclass, field

from gpukern._compile._cpp import Declaration, Head, Shape, Uses


class Remains(enum.Enum):
    NAME = enum.auto()  # for pointers to it
    NAMESPACE = enum.auto()  # with its types and constants, as in `Solver::BLOCK`


@dataclass(eq=False)
class Item:
    declaration: Declaration
    head: Head
    head_words: set[str]
    parent: "Item | None"
    is_virtual: bool = False
    on_device: bool = False
    is_disabled: bool = False  # a function without its body
    is_dropped: bool = False
    remains: Remains | None = None  # of a class
    errors: list[str] = field(default_factory=list)  # for which it failed
    uses: Uses | None = None

    @property
    def is_function(self) -> bool:
        return self.declaration.shape is Shape.FUNCTION or self.head.parameters is not None

    @property
    def may_be_constant(self) -> bool:
        """Whether nvcc lets device code use it though it is not marked."""
        is_constant = not self.head_words.isdisjoint(("const", "constexpr", "typedef", "using"))
        return (
            "constexpr" in self.head_words
            if self.is_function
            else (is_constant or not self.head.names)
        )

    @property
    def outermost(self) -> "Item":
        return self.parent.outermost if self.parent else self

    @property
    def scope(self) -> str:
        """The innermost class or namespace that it belongs to."""
        if self.parent:
            return min(self.parent.head.names, default="")
        return self.head.owner or self.declaration.namespace

    @property
    def signature(self) -> object:
        """The same for a function's declaration and its definition."""
        types = [x.type for x in self.head.parameters or () if x.type != "void"]
        scope = min(self.parent.head.names, default="") if self.parent else self.head.owner
        return scope, self.head.names, *types
