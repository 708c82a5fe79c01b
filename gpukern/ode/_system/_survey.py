"""Reading the PTX of one call of each of the user's functions; see kernels/ode/survey.cuh."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpukern._compile import Compiled
from gpukern.ode._system._description import Call, Problem, Survey
from gpukern.ode._system._sources import filled_in, unit

_READ = re.compile(r"// gk_distance (\S+);")
_TIME = re.compile(r"// gk_time (\d+);")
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


def compile_calls(problem: Problem, event_names: Sequence[str]) -> Compiled:
    calls = {
        "TRY_RHS": "try_rhs<&::rhs>(&::rhs);" if problem.sources.rhs else "",
        "TRY_EVENTS": "".join(
            f"try_event<&::{name}, {number}>(&::{name});"
            for number, name in enumerate(event_names, 1)
        ),
    }
    survey = unit(problem, filled_in("survey.cuh"), filled_in("survey.cu", calls), ["-DGK_SURVEY"])
    return survey.compile(problem.device.compute_capability, typed=False, cubin=False)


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


def _written(ptx: str, symbols: Sequence[str]) -> list[str]:
    """Those whose address, or a register that is computed from it, is used other than to load."""
    derived: dict[str, set[str]] = defaultdict(set)
    stored: set[str] = set()
    for opcode, operands in _INSTRUCTION.findall(ptx):
        names = _OPERAND.findall(operands)
        if opcode.startswith(("st.", "red.", "atom.")):
            stored.update(name for name in names if not name.startswith(("%f", "%p")))
        elif not opcode.startswith(("ld.", "setp.")):
            for name in names[1:]:
                derived[name].add(names[0])

    def is_written(symbol: str) -> bool:
        reached, pending = {symbol}, [symbol]
        while pending:
            found = derived[pending.pop()] - reached
            reached |= found
            pending += found
        return not reached.isdisjoint(stored)

    return [symbol for symbol in symbols if is_written(symbol)]


def _written_variables(compiled: Compiled, ptx: str) -> tuple[str, ...]:
    variables = {
        symbol: variable
        for symbol, variable in compiled.variables.items()
        if variable.is_the_users and not variable.in_constant_memory
    }
    # A variable that holds an address may lead to any other.
    if any(variable.targets for variable in compiled.variables.values()):
        written = list(variables)
    else:
        written = _written(ptx, list(variables))
    return tuple(variables[symbol].name for symbol in written)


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
    distances, reach = _distances(of_rhs), None
    has_effects = _STORE.search(of_rhs) or _PRINT.search(of_rhs)
    if rhs and not rhs.has_raw_state and distances is not None and not has_effects:
        reach = max((min(x % size, -x % size) for x in distances), default=0)
    return Survey(
        reach=reach,
        sums_in_loop=any(_READ.search(x) or _DATA_LOAD.search(x) for x in _loop_bodies(of_rhs)),
        instructions=len(_INSTRUCTION.findall(of_rhs)),
        time_users=frozenset(time_users if rhs else time_users | {0}),
        has_stores=has_stores,
        written_variables=_written_variables(compiled, ptx) if has_stores else (),
    )
