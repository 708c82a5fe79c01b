"""One run of a function on stand-ins: what they and the function's surroundings report to."""

import contextvars
from collections.abc import Callable, Collection
from typing import Any, NoReturn, Protocol

from gpukern._trace._graph import Node


class Untraceable(BaseException):
    """The function must be called as it is. `except Exception` in its code does not catch this."""

    def __init__(self, reason: str, *, uses_device: bool = False) -> None:
        """`reason` follows "it cannot be traced, since". `uses_device` says that it launches
        kernels or treats y as a device array, and so was not meant to be traced."""
        super().__init__(reason)
        self.reason, self.uses_device = reason, uses_device
        self.file, self.line = "<unknown>", 0  # in the user's code; the tracer fills them in


class Transparent:
    """A wrapper of ours around a function, which a trace sees through."""

    __wrapped__: Any

    def substituted(self, substitute: Callable[[Any], Any]) -> Any:
        """What is called in its place. `substitute` gives that for the function."""
        raise NotImplementedError


class Run(Protocol):
    def decide(self, condition: Node) -> bool:
        """Which way this run goes at a bool of shape ()."""

    def require(self, condition: Node) -> None:
        """The real call would raise unless this bool of shape () holds. The result is NaN then."""

    def join(self, call: Callable[[], Any], given: Collection[Node], *, may_require: bool) -> Any:
        """One result for all paths through a call that changes nothing. `given` are the nodes that
        it is given. It raises CannotJoin unless the paths give numbers of like types."""

    def note_refusal(self, refusal: Untraceable) -> None:
        """It stands even if a bare `except` swallows it."""

    def count_operation(self) -> None:
        """Refuses once there have been too many."""


current: contextvars.ContextVar[Run] = contextvars.ContextVar("gpukern's trace")


def refuse(reason: str, *, uses_device: bool = False) -> NoReturn:
    refusal = Untraceable(reason, uses_device=uses_device)
    if run := current.get(None):
        run.note_refusal(refusal)
    raise refusal
