"""What a source's macros may expand to. They are never expanded, so the work stays linear."""

import re
from collections import defaultdict
from collections.abc import Iterable

from gpukern._compile._source_text import PARENTHESES

_ON_DEVICE = ("__global__", "__device__", "__constant__", "__shared__", "__managed__")
# These take parentheses, and are no function.
_ATTRIBUTES = (
    *("__attribute__", "__declspec", "__align__", "__builtin_align__", "alignas", "_Pragma"),
    *("__launch_bounds__", "__cluster_dims__", "__maxnreg__"),
)
# These say nothing of the names that a declaration has.
_SPECIFIERS = (
    *_ON_DEVICE,
    *_ATTRIBUTES,
    *("__host__", "__forceinline__", "__noinline__", "__inline__", "__grid_constant__"),
    *("__restrict__", "register", "CUDART_CB", "CUDA_CB"),
)
_KEYWORDS = ("inline", "static", "extern", "constexpr")

_WORD = re.compile(r"\b[^\W\d]\w*")
_TOKEN = re.compile(r"\w+|\S")
_DEFINITION = re.compile(r"\s*(?P<name>\w+)(?:\((?P<parameters>[^()]*)\))?(?P<body>.*)")
_ATTRIBUTE_OR_STRING = re.compile(rf"""\b(?:{"|".join(_ATTRIBUTES)})\s*{PARENTHESES}|"[^"]*\"""")


def words(code: str) -> set[str]:
    return set(_WORD.findall(code))


class Macros:
    """`definitions` are what follows each `#define`. A macro may have several."""

    def __init__(self, definitions: Iterable[str] = ()) -> None:
        self.words: dict[str, set[str]] = {}  # those in its bodies, less its parameters
        self.bodies: dict[str, list[str]] = defaultdict(list)
        self.take_arguments = set(_ATTRIBUTES)
        self._users: dict[str, set[str]] = defaultdict(set)
        plain_users: dict[str, set[str]] = defaultdict(set)
        for match in filter(None, map(_DEFINITION.match, definitions)):
            name, body = match["name"], match["body"]
            own = words(match["parameters"] or "")
            self.words.setdefault(name, set()).update(words(body) - own)
            self.bodies[name].append(body)
            if match["parameters"] is not None:
                self.take_arguments.add(name)
            for token in set(_TOKEN.findall(body)) - own:
                self._users[token].add(name)
            for token in _TOKEN.findall(_ATTRIBUTE_OR_STRING.sub(" ", body)):
                plain_users[token].add(name)
        others = plain_users.keys() - self.words.keys() - {*_SPECIFIERS, *_KEYWORDS}
        self.specifiers = {*_SPECIFIERS, *self.words} - _leading_to(others, plain_users)
        self.on_device = self.leading_to(_ON_DEVICE)
        self.on_host = self.leading_to(["__host__"]) - self.on_device
        self.whole_declarations = self.leading_to(";{}") - set(";{}")
        # These stand between declarations as a #pragma does, and may bear on all that follows.
        of_declarations = {*_SPECIFIERS, *_KEYWORDS, "template", "struct", "class"} - {"_Pragma"}
        self.pragmas = self.leading_to(["_Pragma"]) - self.leading_to(of_declarations)

    def leading_to(self, tokens: Iterable[str]) -> set[str]:
        """These tokens, and the macros whose expansions may have one."""
        return _leading_to(tokens, self._users)


def _leading_to(tokens: Iterable[str], users: dict[str, set[str]]) -> set[str]:
    found = set(tokens)
    waiting = list(found)
    while waiting:
        new = users.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
