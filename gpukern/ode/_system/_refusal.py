"""Telling the user that a function is not traced, and why."""

import inspect
import warnings
from typing import Any, NamedTuple

from gpukern._errors import PerformanceWarning

CALLED = (
    "It is called for each evaluation instead, which is far slower; trace=False does that with no "
    "warning"
)
OBSERVED_ON_HOST = (
    "The state is downloaded at every output time instead, and it is called with that; "
    "trace=False does that with no warning"
)
FOR_COMPLEX = "for a complex model, make y0 complex"
_WARNED: dict[Any, Any] = {}  # so that a loop of steps shows a warning once


def warn_at(file: str, line: int, message: str) -> None:
    warnings.warn_explicit(message, PerformanceWarning, file, line, registry=_WARNED)


def is_about_complex(message: str) -> bool:
    """Whether it is that of Python's TypeError for a `complex` where a float is needed."""
    return message.endswith("a real number, not 'complex'")


class Refusal(NamedTuple):
    name: str  # of the function
    reason: str
    file: str
    line: int
    uses_device: bool = False  # It was written for device arrays, and so not to be traced.

    @staticmethod
    def of(function: Any, reason: str) -> "Refusal":
        """At the function's first line."""
        name = getattr(function, "__name__", type(function).__name__)
        code = getattr(inspect.unwrap(function), "__code__", None)
        place = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
        return Refusal(name, reason, *place)

    def error(self) -> TypeError:
        place = f"{self.file}, line {self.line}"
        return TypeError(f"{self.name} cannot be traced, since {self.reason} ({place})")

    def warn(self, outcome: str = CALLED) -> None:
        warn_at(
            self.file,
            self.line,
            f"{self.name} cannot be traced, since {self.reason}. {outcome}",
        )
