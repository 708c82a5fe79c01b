"""The declarations in C++ text, for what the compiler cannot be asked.

`outline` cuts the text into declarations by its brackets, and tree-sitter parses each by itself. So
one that a macro makes unreadable does not spoil its neighbours. All of it takes *code*, which is
what `logical_lines` gives, without directives. Importing this takes 20 ms, so do it on need.
"""

from gpukern._compile._cpp._directives import Directive, directives, without_directives
from gpukern._compile._cpp._grammar import Head, Parameter, Uses, read_head, read_uses
from gpukern._compile._cpp._macros import Macros, words
from gpukern._compile._cpp._outline import Declaration, Shape, outline

__all__ = [
    "Declaration",
    "Directive",
    "Head",
    "Macros",
    "Parameter",
    "Shape",
    "Uses",
    "directives",
    "outline",
    "read_head",
    "read_uses",
    "without_directives",
    "words",
]
