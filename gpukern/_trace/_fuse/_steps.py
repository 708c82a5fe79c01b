"""A fused call as straight-line Python, which is quicker than a loop over its steps."""

from collections.abc import Callable, Sequence
from typing import Any

Run = Callable[[Sequence[Any]], Any]


class Steps:
    """Variables are known by their names. The first are the call's values, and the constants."""

    def __init__(self, values: int, constants: int) -> None:
        self.values = [f"value{k}" for k in range(values)]
        self.constants = [f"constant{k}" for k in range(constants)]
        self._objects: dict[str, Any] = {}
        self._steps: dict[str, tuple[str, set[str]]] = {}  # each one's call, and what that reads

    def fixed(self, value: Any) -> str:
        name = f"fixed{len(self._objects)}"
        self._objects[name] = value
        return name

    def call(self, function: Callable[..., Any], /, *arguments: str, **keywords: str) -> str:
        """Gives the variable that has the result."""
        name, given = f"step{len(self._steps)}", [*arguments, *map("=".join, keywords.items())]
        text = f"{self.fixed(function)}({', '.join(given)})"
        self._steps[name] = text, {*arguments, *keywords.values()}
        return name

    def _lines(self, results: Sequence[str]) -> list[str]:
        """An array is dropped after its last use, so that the next can have its memory."""
        lines: list[str] = []
        alive = set(results)
        for name, (text, reads) in reversed(self._steps.items()):
            dead = {x for x in reads - alive if x in self._steps}
            if dead and lines:
                lines.append(f"del {', '.join(sorted(dead))}")
            lines.append(f"{name} = {text}" if name in alive else text)
            alive |= dead
        return lines[::-1]

    def compile(self, results: Sequence[str], name: str, *, is_tuple: bool) -> Callable[..., Run]:
        """Gives a function of the constants, which gives that of the values."""
        returned = f"({''.join(f'{x}, ' for x in results)})" if is_tuple else results[0]
        body = [f"[{', '.join(self.values)}] = values", *self._lines(results), f"return {returned}"]
        lines = [
            f"def bind({', '.join(self.constants)}):",
            "    def run(values):",
            *(f"        {line}" for line in body),
            "    return run",
        ]
        scope = dict(self._objects)
        exec(compile("\n".join(lines), f"<fused {name}>", "exec"), scope)
        bind: Callable[..., Run] = scope["bind"]
        return bind
