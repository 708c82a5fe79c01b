"""Finding the line of the user's code that a refusal is about."""

import contextlib
import functools
import sys
import traceback
import types
from collections.abc import Iterable, Iterator
from typing import Any

from gpukern._trace import _graph
from gpukern._trace._run import Untraceable
from gpukern._trace._world import is_users

MAX_WRAPPERS = 20


class ReturnsNone(Exception):
    pass


def _users_place(frames: Iterable[tuple[types.FrameType, int]]) -> tuple[str, int] | None:
    """The frames are innermost first. The user's own file tells more than a library's."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames if is_users(frame)]
    own = [place for place in places if "-packages" not in place[0]]
    return next(iter(own or places), None)


def _current_place() -> tuple[str, int] | None:
    return _users_place(traceback.walk_stack(sys._getframe()))


@contextlib.contextmanager
def noting_lines() -> Iterator[None]:
    """The graphs that are traced meanwhile know which line made each of their functions."""
    token = _graph.locator.set(_current_place)
    try:
        yield
    finally:
        _graph.locator.reset(token)


def place_here(refusal: Untraceable) -> None:
    if place := _current_place():
        refusal.file, refusal.line = place


def place_at_definition(refusal: Untraceable, function: Any) -> None:
    """Unless it has a place."""
    for _ in range(MAX_WRAPPERS):
        if refusal.line:
            return
        if type(function) is types.FunctionType and not hasattr(function, "__wrapped__"):
            code = function.__code__
            refusal.file, refusal.line = code.co_filename, code.co_firstlineno
        elif type(function) is types.MethodType:
            function = function.__func__
        elif type(function) is functools.partial:
            function = function.func
        elif "__wrapped__" in dir(function):
            function = function.__wrapped__
        else:
            function = type(function).__call__


def refusal_for(error: BaseException) -> Untraceable:
    if isinstance(error, Untraceable):
        return error
    if isinstance(error, ReturnsNone):
        return Untraceable("it can return None")
    name = type(error).__name__
    is_plain = all(type(x) is str for x in error.args)  # A stand-in cannot be printed.
    text = str(error).partition("\n")[0] if is_plain else ""
    refusal = Untraceable(f"it can raise {name}: {text}" if text else f"it can raise {name}")
    if place := _users_place(reversed(list(traceback.walk_tb(error.__traceback__)))):
        refusal.file, refusal.line = place
    return refusal
