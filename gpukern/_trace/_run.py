"""One run of a function on stand-ins: what they and the function's surroundings report to."""

import contextvars
import enum
from collections.abc import Callable, Collection
from typing import Any, NoReturn, Protocol

from gpukern._trace._graph import Node


class Untraceable(BaseException):
    """The function must be called as it is. `except Exception` in its code does not catch this."""

    def __init__(self, reason: str, *, uses_device: bool = False, is_pitfall: bool = False) -> None:
        """`reason` follows "it cannot be traced, since". `uses_device` says that it launches
        kernels or treats y as a device array, and so was not meant to be traced.
        `is_pitfall` says that a call by the solver would not mean what SciPy's does."""
        super().__init__(reason)
        self.reason, self.uses_device, self.is_pitfall = reason, uses_device, is_pitfall
        self.mistake: str | None = None  # follows the function's name, if no call could serve
        self.file, self.line = "<unknown>", 0  # in the user's code; the tracer fills them in


class Identity(enum.Flag):
    """What a function may ask about with `is`, which no stand-in can answer."""

    NONE = 0
    TRUTHS = enum.auto()  # `flag is True`
    EXTREMES = enum.auto()  # `max(a, b) is a`
    OBJECTS = enum.auto()  # `a is b`
    OUTER = enum.auto()  # `a is marker`, for a global or an attribute


class Transparent:
    """A wrapper of ours around a function, which a trace sees through."""

    __wrapped__: Any

    def substituted(self, substitute: Callable[[Any], Any]) -> Any:
        """What is called in its place. `substitute` gives that for the function."""
        raise NotImplementedError


class Run(Protocol):
    def decide(self, condition: Node) -> bool:
        """Which way this run goes at a bool of shape ()."""

    def keeps(self, identity: Identity) -> bool:
        """Whether such a value must be the very object, and so needs a path of its own."""

    def require(self, condition: Node) -> None:
        """The real call would raise unless this bool of shape () holds. The result is NaN then."""

    def expect(self, condition: Node) -> None:
        """As `require`, where a NaN stands in already, though a comparison could lose it. It is
        ignored in a fused function, and within a helper that is being joined."""

    def join(self, call: Callable[[], Any], given: Collection[Node], *, may_require: bool) -> Any:
        """One result for all paths through a call that changes nothing. `given` are the nodes that
        it is given. It raises CannotJoin unless the paths give numbers of like types."""

    def note_refusal(self, refusal: Untraceable) -> None:
        """It stands even if a bare `except` swallows it."""

    def count_operation(self) -> None:
        """Refuses once there have been too many."""


current: contextvars.ContextVar[Run] = contextvars.ContextVar("gpukern's trace")


def keeps(identity: Identity) -> bool:
    run = current.get(None)
    return run is not None and run.keeps(identity)


def refuse(reason: str, *, uses_device: bool = False, is_pitfall: bool = False) -> NoReturn:
    refusal = Untraceable(reason, uses_device=uses_device, is_pitfall=is_pitfall)
    if run := current.get(None):
        run.note_refusal(refusal)
    raise refusal
