"""Reading the PTX of one call of each of the user's functions; see kernels/ode/survey.cuh."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpukern._compile import Compiled, Rendering
from gpukern.ode._system._description import Call, Problem, Survey
from gpukern.ode._system._sources import OBSERVER, filled_in, unit

FIRST_ACTION = 1000  # among a Survey's time_users
_READ = re.compile(r"// gk_distance (\S+);")
_TIME = re.compile(r"// gk_time (\d+);")
_STATE = re.compile(r"// gk_state (\S+);")
# A logarithm and a power have one of these inside.
_POLE = re.compile(r"\b(?:div|rcp|r?sqrt|lg2)\.\S*f(?:32|64)\b")
_EVENTS_KERNEL = re.compile(r"\.entry gk_survey_events\b.*?^}$", re.DOTALL | re.MULTILINE)
_INSTRUCTION = re.compile(r"^\s+(?:@\S+ )?([a-z][\w.:]*)\s([^;]*);", re.MULTILINE)
_OPERAND = re.compile(r"[%\w$]+")
_LABEL_OR_BRANCH = re.compile(r"^(?P<label>\$\w+):|\bbra(?:\.uni)?\s+(?P<target>\$\w+);", re.M)
# Through a pointer among the arguments, whatever it loads, or of floats from a variable. The loops
# in sin and its like load integers from a variable.
_DATA_LOAD = re.compile(r"\bld(?:\.v\d)?\.[bfsu]\d+\s|\bld\.(?!param|local)\S*\.f(?:32|64)")
_STORE = re.compile(r"\s(?:st\.(?!local|param)|(?:red|atom)\.)")
_PRINT = re.compile(r"\bvprintf\b")
_COLLECTIVE = re.compile(
    r"\s(?:bar|barrier|shfl|vote|redux|match|activemask)\.|\.shared\b"
    r"|%(?:n?tid|n?ctaid|laneid|warpid)\b"
)


def compile_calls(
    problem: Problem,
    event_names: Sequence[str],
    jac: str | None = None,
    actions: Sequence[str] = (),
) -> Compiled:
    calls = {
        "TRY_RHS": "try_rhs<&::rhs>(&::rhs);" if isinstance(problem.sources.rhs, Rendering) else "",
        "TRY_EVENTS": "".join(
            f"try_event<&::{name}, {number}>(&::{name});"
            for number, name in enumerate(event_names, 1)
        ),
    }
    if jac:
        calls["TRY_EVENTS"] += f"try_jac<&::{jac}, {len(event_names) + 1}>(&::{jac});"
    if isinstance(problem.sources.observer, str):
        calls["TRY_EVENTS"] += f"try_observer<&::{OBSERVER}>(&::{OBSERVER});"
    for number, name in enumerate(actions, FIRST_ACTION):
        calls["TRY_EVENTS"] += f"try_action<&::{name}, {number}>(&::{name});"
    survey = unit(problem, filled_in("survey.cuh"), filled_in("survey.cu", calls), ["-DGK_SURVEY"])
    return survey.compile(problem.device.compute_capability, typed=False, cubin=False)


def _functions(ptx: str) -> list[str]:
    """Each has registers of its own."""
    return re.split(r"^}$", ptx, flags=re.MULTILINE)


def _reach(distances: frozenset[int], size: int) -> int:
    return max((min(x % size, -x % size) for x in distances), default=0)


def _all_distances(ptx: str) -> frozenset[int] | None:
    found: set[int] = set()
    for function in _functions(ptx):
        if (distances := _distances(function)) is None:
            return None
        found.update(distances)
    return frozenset(found)


def _distances(ptx: str) -> list[int] | None:
    """From component i to each that is read; None unless the compiler has worked out every one."""
    constants: dict[str, list[str]] = defaultdict(list)  # what each register is set to
    for opcode, operands in _INSTRUCTION.findall(ptx):
        register, _, value = operands.strip().partition(", ")
        constants[register].append(value if opcode.startswith("mov.") else "")
    distances = []
    for operand in _READ.findall(ptx):
        for value in constants.get(operand, [operand]):
            if not re.fullmatch(r"-?\d+", value):
                return None
            distances.append(int(value))
    return distances


def _loop_bodies(ptx: str) -> Iterator[str]:
    labels = {}
    for match in _LABEL_OR_BRANCH.finditer(ptx):
        if match["label"]:
            labels[match["label"]] = match.end()
        elif match["target"] in labels:
            yield ptx[labels[match["target"]] : match.start()]


def _is_written(function: str, symbol: str, *, through_it: bool) -> bool:
    """Whether the symbol's address, or one that is computed from it, is used other than to load.

    `through_it` follows the addresses that are loaded from it too.
    """
    derived: dict[str, set[str]] = defaultdict(set)
    stored: set[str] = set()
    for opcode, operands in _INSTRUCTION.findall(function):
        names = _OPERAND.findall(operands)
        if opcode.startswith(("st.", "red.", "atom.")):
            stored.update(names)
        elif not opcode.startswith("ld.") or (through_it and "64" in opcode):
            for name in names[1:]:
                derived[name].add(names[0])
    reached, pending = {symbol}, [symbol]
    while pending:
        # A float or a predicate is no address.
        found = {x for x in derived[pending.pop()] - reached if not x.startswith(("%f", "%p"))}
        reached |= found
        pending += found
    return not reached.isdisjoint(stored)


def _has_poles(function: str) -> bool:
    """In a function that rhs calls, any argument may depend on the state."""
    pending = _STATE.findall(function)
    if not pending or not _POLE.search(function):
        return ".entry" not in function and bool(_POLE.search(function))
    derived: dict[str, set[str]] = defaultdict(set)
    divisors: set[str] = set()
    for opcode, operands in _INSTRUCTION.findall(function):
        names = _OPERAND.findall(operands)
        split = len(_OPERAND.findall(operands.partition("}")[0])) if "{" in operands[:2] else 1
        targets, sources = names[:split], names[split:]
        if opcode.startswith("st."):  # Locals and the arguments of calls count as one register.
            targets = ["memory"]
        elif opcode.startswith(("ld.local", "ld.param")):
            sources.append("memory")
        for name in sources:
            derived[name].update(targets)
        if _POLE.match(opcode):
            divisors.add(names[-1])
    reached = set(pending)
    while pending:
        found = derived[pending.pop()] - reached
        reached |= found
        pending += found
    return not reached.isdisjoint(divisors)


def _written_variables(compiled: Compiled, ptx: str) -> tuple[str, ...]:
    functions = _functions(ptx)
    written: list[str] = []
    for symbol, variable in compiled.variables.items():
        users = [function for function in functions if symbol in function]
        if variable.targets and any(_is_written(x, symbol, through_it=True) for x in users):
            written += [target for target in variable.targets if target in compiled.variables]
        if any(_is_written(function, symbol, through_it=False) for function in users):
            written.append(symbol)
    variables = [compiled.variables[symbol] for symbol in written]
    return tuple(x.name for x in variables if x.is_the_users and not x.in_constant_memory)


def read(compiled: Compiled, size: int, rhs: Call | None) -> Survey:
    ptx = compiled.ptx.decode(errors="replace").partition("\t.section")[0]
    ptx = re.sub(r"^\s*\.(?:file|loc)\s.*$", "", ptx, flags=re.MULTILINE)
    if _COLLECTIVE.search(ptx):
        raise TypeError(
            "rhs and events cannot use threadIdx, blockIdx, __shared__, barriers, shuffles or "
            "gk::block_reduce: the solver chooses which threads call them, and how often. To sum "
            "over the state, loop over y, or write the right-hand side in Python with gk.sum"
        )
    has_stores = bool(_STORE.search(ptx))
    time_users = {int(number) for number in _TIME.findall(ptx)}
    of_rhs = _EVENTS_KERNEL.sub("", ptx)
    has_effects = bool(_STORE.search(of_rhs) or _PRINT.search(of_rhs))
    may_have_reach = rhs and not rhs.has_raw_state and not has_effects
    distances = _all_distances(of_rhs) if may_have_reach else None
    has_poles = not rhs or any(map(_has_poles, _functions(of_rhs)))
    return Survey(
        reach=None if distances is None else _reach(distances, size),
        sums_in_loop=any(_READ.search(x) or _DATA_LOAD.search(x) for x in _loop_bodies(of_rhs)),
        instructions=len(_INSTRUCTION.findall(of_rhs)),
        time_users=frozenset(time_users if rhs else time_users | {0}),
        has_poles=has_poles,
        has_poles_in_time=has_poles,
        has_effects=has_effects,
        has_stores=has_stores,
        written_variables=_written_variables(compiled, ptx) if has_stores else (),
        distances=distances,
        wraps="// gk_wraps" in of_rhs,
    )
