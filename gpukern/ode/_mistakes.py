"""Naming the likely mistake behind an error, or behind a slope that is not finite."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile import without_comments_and_strings
from gpukern._core import DeviceArray
from gpukern.ode._inputs import Each, State, Vary
from gpukern.ode._job import Status, describe_end

# What Python, NumPy and we say when an array has another size than a function expects.
_ABOUT_SIZES = re.compile(
    r"unpack|shape|broadcast|out of (bounds|range)|uses component|y has|unassigned|sequence"
    r"|ambiguous|mismatch|scalar|disagree|give the members|number, not (numpy|list|gpukern)"
)
_WHOLE = re.compile(r"\bvoid\s+rhs\s*\([^,]*,[^,]*,[^,)]*?(\w+)\s*(?:\[\w*\]\s*)?[,)]")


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
    if counts == {size} != {rows}:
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


def _is_never_assigned(source: str | None, component: int) -> str | None:
    """The name of dy, for CUDA C that computes all components and uses it only at fixed places."""
    code = without_comments_and_strings(source or "")
    if not (found := _WHOLE.search(code)):
        return None
    places = re.findall(rf"\b{found[1]}\b\s*(?:\[\s*(\d+)\s*\])?", code[found.end() :])
    return found[1] if all(x and int(x) != component for x in places) else None


def explain_end(control: Any, form: str | None, source: str | None, members: int = 0) -> str:
    """As describe_end. The solver gives NaN to the components that CUDA C leaves out."""
    message = describe_end(control)
    if form != "cuda" or control["status"] not in (Status.BAD_SLOPE, Status.NOT_FINITE):
        return message
    worst = int(control["worst"])
    if name := _is_never_assigned(source, worst):
        message += f" rhs never assigns {name}[{worst}]"
        if not 0 < members == worst:
            return f"{message}."
        return f"{message}. If the members are the columns of y0, pass y0.T."
    if found := _WHOLE.search(without_comments_and_strings(source or "")):
        return f"{message} That also happens if rhs does not assign {found[1]}[{worst}]."
    return message
