"""Naming the likely mistake behind an error, or behind a slope that is not finite."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile import definitions
from gpukern._core import DeviceArray
from gpukern.ode._inputs import Each, State, Vary
from gpukern.ode._job import Status, describe_end

# What Python, NumPy and we say when an array has another size than a function expects.
_ABOUT_SIZES = re.compile(
    r"unpack|shape|broadcast|out of (bounds|range)|uses component|y has|unassigned|sequence"
    r"|ambiguous|mismatch|scalar|disagree|give the members|number, not (numpy|list|gpukern)"
)


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, np.ndarray | DeviceArray):
        return tuple(value.shape)
    return (len(value),) if isinstance(value, list | range) else ()


def _likely_mistakes(y0: State, args: Sequence[Any]) -> Iterator[str]:
    counts = {x for each in args if isinstance(each, Each) for x in _shape(each.values)[:1]}
    rows, size = y0.shape if y0.ndim == 2 else (None, None)
    transposed = (
        f"y0 has shape {y0.shape}, which is {rows} members of {size} components each. If the "
        "members are its columns, pass y0.T."
    )
    if counts == {size} and size != rows:
        yield transposed
        return
    members = counts or ({rows} if rows else None)
    lengths = {k: shape[0] for k, x in enumerate(args) if (shape := _shape(x)) and shape[0] > 1}
    shared = [k for k, length in lengths.items() if members is None or length in members]
    for place in shared:
        yield (
            f"Every member gets all {lengths[place]} entries of args[{place}]. To give each "
            "member one, wrap it in gk.ode.Each."
        )
    if not counts and not shared and rows != size:
        yield transposed


def _buried_eaches(args: Sequence[Any]) -> Iterator[str]:
    for place, argument in enumerate(args):
        if isinstance(argument, Vary):
            continue
        holder = getattr(argument, "__dict__", argument)
        items = holder.values() if isinstance(holder, dict) else holder
        if isinstance(holder, dict | list | tuple) and Each in map(type, items):
            yield f"args[{place}] has an Each inside it. Pass each Each as an item of args itself."


class InEnsemble(NamedTuple):
    """A context that adds notes to an error about sizes, which the user's own code may raise."""

    y0: State
    args: Sequence[Any]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_plain = isinstance(error, ValueError | TypeError | IndexError)
        if error is not None and is_plain and _ABOUT_SIZES.search(str(error)):
            for note in _likely_mistakes(self.y0, self.args):
                error.add_note(note)
        if isinstance(error, Exception):
            for note in _buried_eaches(self.args):
                error.add_note(note)


def _slope_and_body(source: str | None) -> tuple[str, str] | None:
    """The name of dy and the code that assigns it, for CUDA C that computes all components."""
    for rhs in definitions(source or ""):
        if rhs.name == "rhs" and rhs.result == "void" and len(rhs.parameters) >= 3:
            return rhs.parameters[2][1] or "dy", rhs.body
    return None


def _is_never_assigned(name: str, body: str, component: int) -> bool:
    """That is known only if the array is used at fixed places alone."""
    places = re.findall(rf"\b{re.escape(name)}\b\s*(?:\[\s*(\d+)\s*\])?", body)
    return bool(places) and all(x and int(x) != component for x in places)


def explain_end(control: Any, form: str | None, source: str | None, members: int = 0) -> str:
    """As describe_end. The solver gives NaN to the components that CUDA C leaves out."""
    message = describe_end(control)
    if control["status"] not in (Status.BAD_SLOPE, Status.NOT_FINITE):
        return message
    if form == "traced" and not members:
        return f"{message} If Python would raise there, as beyond a table, trace=False shows why."
    if form != "cuda" or not (found := _slope_and_body(source)):
        return message
    worst, name = int(control["worst"]), found[0]
    if not _is_never_assigned(*found, worst):
        return f"{message} That also happens if rhs does not assign {name}[{worst}]."
    message += f" rhs never assigns {name}[{worst}]"
    if members == 0 or members != worst:
        return f"{message}."
    return f"{message}. If the members are the columns of y0, pass y0.T."
