"""The user's events, as they are given."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from gpukern.ode._inputs import real_number


class Event:
    """Something to locate during a solve: the times at which a function passes through 0.

    `source` is a Python function `event(t, y, *args)`, or CUDA C that defines
    `__device__ double event(double t, gk::State y, ...)`, which may take the first of the solve's
    `args`, or all. `terminal` ends the solve at the first occurrence, or if it is a number, at that
    occurrence. A positive `direction` counts only rises through 0, and a negative one only falls.
    By default those two are the function's attributes, as in SciPy.

    `action(t, y, *args)` gives the state from which the solve goes on after each occurrence. It may
    also be CUDA C that defines `__device__ void action(double t, T *y, ...)`, which changes y.
    """

    action: str | Callable[..., Any] | None = None  # Earlier pickles have none.

    def __init__(
        self,
        source: str | Callable[..., Any],
        terminal: bool | int | None = None,
        direction: float | None = None,
        action: str | Callable[..., Any] | None = None,
    ) -> None:
        if not isinstance(source, str) and not callable(source):
            raise TypeError(f"an event is a function or CUDA C, not {type(source).__name__}")
        if action is not None and not isinstance(action, str) and not callable(action):
            raise TypeError(f"an action is a function or CUDA C, not {type(action).__name__}")
        if terminal is None:
            terminal = getattr(source, "terminal", None)
        if direction is None:
            direction = getattr(source, "direction", None)
        self.source, self.action = source, action
        self.terminal = False if terminal is None else terminal
        self.direction = 0 if direction is None else direction
        count = real_number("terminal", self.terminal)
        if not 0 <= count < 2**31 or count != math.floor(count):
            raise ValueError(f"terminal must be a bool or a count, not {terminal}")
        real_number("direction", self.direction)


def listed_events(events: Any) -> list[Event]:
    """`events` is None, one, or any number."""
    if events is None:
        return []
    is_one = isinstance(events, str) or callable(events) or not isinstance(events, Iterable)
    given = [events] if is_one else list(events)
    if any(isinstance(event, str) for event in given):
        raise TypeError("give an event in CUDA C as gk.ode.Event(source)")
    return [event if isinstance(event, Event) else Event(event) for event in given]


def has_actions(events: Iterable[Event], global_error: bool) -> bool:
    is_any = any(event.action is not None for event in events)
    if is_any and global_error:
        raise ValueError(
            "global_error cannot be estimated across actions, whose times move with the error. "
            "Compare with a solve at tighter tolerances"
        )
    return is_any
