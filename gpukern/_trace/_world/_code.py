"""What a function's bytecode gives away: what no substitute could notice while it runs."""

import dis
import functools
import itertools
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from gpukern._trace._run import Identity

# No number raises these, so a handler for them runs on stand-ins just when it would on numbers.
HARMLESS_TO_CATCH = {"KeyError", "ImportError", "ModuleNotFoundError", "NameError", "StopIteration"}

_GLOBAL_WRITES = ("STORE_GLOBAL", "DELETE_GLOBAL")
_CELL_WRITES = ("STORE_DEREF", "DELETE_DEREF")
_OF_INTEREST = frozenset(dis.opmap[x] for x in (*_GLOBAL_WRITES, *_CELL_WRITES, "PUSH_EXC_INFO"))
_PADDING = ("EXTENDED_ARG", "NOP", "NOT_TAKEN")
_CATCHES = "it handles exceptions, which arithmetic on the device does not raise"


class Objection(NamedTuple):
    reason: str
    line: int


def _is_harmless(steps: list[dis.Instruction], start: int) -> bool:
    """Whether the handler at `start` is a `with`'s, or has only harmless `except` clauses."""
    place = start
    while steps[place].opname not in ("WITH_EXCEPT_START", "RERAISE"):
        while steps[place].opname == "LOAD_GLOBAL" and steps[place].argval in HARMLESS_TO_CATCH:
            place += 1
        place += steps[place].opname == "BUILD_TUPLE"
        if steps[place].opname != "CHECK_EXC_MATCH":
            return False
        next_clause = steps[place + 1].argval
        place = next(k for k, step in enumerate(steps) if step.offset >= next_clause)
    return True


def _objections(code: CodeType, outer_cells: frozenset[str]) -> Iterator[Objection]:
    if code.co_name in ("__exit__", "__del__"):
        yield Objection(f"it has an object with {code.co_name}", code.co_firstlineno)
    if not _OF_INTEREST.isdisjoint(code.co_code[::2]):
        steps = [x for x in dis.get_instructions(code) if x.opname not in _PADDING]
        for place, step in enumerate(steps):
            if step.opname in _GLOBAL_WRITES:
                yield Objection(f"it assigns to the global {step.argval}", _line(code, step))
            elif step.opname in _CELL_WRITES and step.argval in outer_cells:
                yield Objection(f"it assigns to the nonlocal {step.argval}", _line(code, step))
            elif step.opname == "PUSH_EXC_INFO" and not _is_harmless(steps, place + 1):
                yield Objection(_CATCHES, _line(code, steps[place + 1]))
    if (
        not {"True_", "False_"}.isdisjoint(code.co_names)
        and dis.opmap["IS_OP"] in code.co_code[::2]
    ):
        yield Objection("it may compare with np.True_ or np.False_ by `is`", code.co_firstlineno)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _objections(inner, outer_cells.intersection(inner.co_freevars))


def _line(code: CodeType, step: dis.Instruction) -> int:
    return (step.positions and step.positions.lineno) or code.co_firstlineno


@functools.lru_cache(maxsize=1024)
def identities_tested(code: CodeType) -> Identity:
    """Judged by the right side of each `is`. A global or an attribute is no traced number."""
    found = Identity.NONE
    if dis.opmap["IS_OP"] in code.co_code[::2]:
        steps = [x for x in dis.get_instructions(code) if x.opname not in _PADDING]
        for right in [a for a, b in itertools.pairwise(steps) if b.opname == "IS_OP"]:
            if right.opname == "LOAD_CONST" and type(right.argval) is bool:
                found |= Identity.TRUTHS
            elif right.opname in ("LOAD_GLOBAL", "LOAD_ATTR"):
                found |= Identity.OUTER
            elif right.opname != "LOAD_CONST":
                found |= Identity.TRUTHS | Identity.OBJECTS
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found |= identities_tested(inner)
    if Identity.OBJECTS in found and not {"min", "max"}.isdisjoint(code.co_names):
        found |= Identity.EXTREMES
    return found


@functools.lru_cache(maxsize=1024)
def objection_to(code: CodeType) -> Objection | None:
    """The functions that it defines count too."""
    return next(_objections(code, frozenset(code.co_freevars)), None)
