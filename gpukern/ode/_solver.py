"""Building the solver's kernel for one problem, and binding the user's arguments to it."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array._creation import asarray
from gpukern._array._interop import share_array
from gpukern._compile._program import Program
from gpukern._compile._types import CType, declaration, to_dtype
from gpukern._core import Kernel
from gpukern.ode import _strategy, _system
from gpukern.ode._inputs import contiguous
from gpukern.ode._strategy import Strategy
from gpukern.ode._survey import survey
from gpukern.ode._system import Call, Each, Equations, Form, System

_COUNT = CType(kind="number", name="long long", size=8, alignment=8, dtype="i8")
_SOURCES = {
    Form.COMPONENT: "ByComponent<decltype(rhs)>{rhs}",
    Form.WHOLE: "Whole<decltype(rhs)>{{}, rhs}",
    Form.PYTHON: "FromHost{{}, job.supplied}",
}


class Task(NamedTuple):
    """What else a kernel is compiled for. Values, tolerances and times are not among it."""

    max_norm: bool = False
    dense: bool = False
    one_step: bool = False
    ensemble: bool = False
    per_member: tuple[bool, ...] = ()  # for each of `args`


class Solver(NamedTuple):
    problem: Equations
    system: System
    strategy: Strategy
    kernel: Kernel
    blank_job: dict[str, Any]
    records: dict[str, np.dtype[Any]]  # what each of the Job's pointers points to


def _calls(system: System) -> list[Call]:
    return [system.rhs, *system.events] if system.rhs else system.events


def _glue(
    system: System, per_member: Sequence[bool]
) -> tuple[dict[str, str], list[tuple[str, CType]]]:
    """The placeholders that pass `args` to each function, and the kernel's parameters for them."""
    texts: list[str] = []
    declared: list[tuple[str, CType]] = []
    calls = []
    for call in _calls(system):
        arguments = list(call.leading)
        for i, (label, ctype) in enumerate(call.parameters):
            name, cpp = f"a{len(texts)}", f"Parameter<&::{call.name}, {len(arguments)}>"
            label = label or f"args[{i}]"
            if not (i < len(per_member) and per_member[i]):
                # Otherwise each thread would copy a struct that it indexes.
                texts.append(f"const {'__grid_constant__ ' * ('dtype' not in ctype)}{cpp} {name}")
                declared.append((label, ctype))
                arguments.append(name)
            elif ctype["kind"] == "pointer":
                texts += [f"{cpp} {name}", f"long long {name}_bytes"]
                declared += [(label, ctype), ("row_bytes", _COUNT)]
                arguments.append(f"({cpp})((const char *){name} + member * {name}_bytes)")
            else:
                element = ctype.copy()
                element["const"] = True
                pointer = CType(
                    kind="pointer", name="*", size=8, alignment=8, dtype="u8", element=element
                )
                texts.append(f"const {cpp} *__restrict__ {name}")
                declared.append((label, pointer))
                arguments.append(f"{name}[member]")
        calls.append(f"::{call.name}({', '.join(arguments)})")
    events = calls[1:] if system.rhs else calls
    values = {
        "PARAMETERS": "".join(f", {text}" for text in texts),
        "RHS_CALL": calls[0] if system.rhs else "0",
        "EVENT_CALLS": "".join(f"event == {i} ? {call} : " for i, call in enumerate(events)),
    }
    return values, declared


def _choose(
    problem: Equations, system: System, task: Task, glue: dict[str, str]
) -> tuple[Equations, Strategy]:
    """The problem comes back with a reach, if its code shows one that is of use."""
    alone = not task.ensemble and problem.size > _strategy.MAX_LONE_BLOCK
    if not alone or not system.rhs or system.form != Form.COMPONENT:
        return problem, _strategy.choose(problem, system.form, task.ensemble)
    if local := _strategy.choose_local(problem):
        return problem, local
    found = survey(problem, glue, takes_state="y" in system.rhs.leading)
    if problem.reach is None and (
        local := _strategy.choose_local(near := problem._replace(reach=found.reach))
    ):
        return near, local
    return problem, _strategy.choose(problem, system.form, False, found.sums_in_loop)


@functools.lru_cache(maxsize=128)
def build(problem: Equations, task: Task) -> Solver:
    system = _system.describe(problem)
    glue, declared = _glue(system, task.per_member)
    problem, strategy = _choose(problem, system, task, glue)
    values = {
        **glue,
        "THREADS": strategy.threads,
        "RESIDENT_BLOCKS": strategy.resident_blocks,
        "STORE": strategy.cpp_type,
        "SOURCE": _SOURCES[system.form],
        "MAX_NORM": task.max_norm,
        "DENSE": task.dense,
        "ONE_STEP": task.one_step,
    }
    program = Program(_system.unit(problem, "solve.cu", values))
    # The parameters are known, which spares a debug compile of the whole solver.
    loaded = program.instantiate("gk::ode::gk_solve", problem.device, typed=False)
    info = loaded.compiled.kernels["gk_solve"]
    info["declared"] = [("job", system.job), *declared]
    if info["entry"]:  # Time is always a double, which a profile should not blame on the user.
        info["entry"]["computes_float64"] = np.finfo(problem.dtype).bits == 64
    kernel = program.make_kernel(loaded, "gk_solve", "rhs" if _calls(system) else "gk.ode")
    members = system.job["members"]
    blank = {name: None if ctype["kind"] == "pointer" else 0 for name, _, ctype in members}
    records = {name: to_dtype(x["element"]) for name, _, x in members if x["kind"] == "pointer"}
    return Solver(problem, system, strategy, kernel, blank, records)


def listed(args: Sequence[Any] | None) -> list[Any]:
    if args is not None and not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple, such as (x,), not {type(args).__name__}")
    return list(args or ())


def upload(args: Sequence[Any] | None) -> list[Any]:
    """`args`, with NumPy arrays moved to the current device."""
    return [asarray(x) if isinstance(x, np.ndarray) and x.ndim else x for x in listed(args)]


def _convert(host: NDArray[Any], label: str, ctype: CType) -> NDArray[Any]:
    """Host values as the parameter's type, where a single number would be converted."""
    if ctype["kind"] != "number":
        return host
    wanted = np.dtype(ctype["dtype"])
    takes = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[wanted.kind]
    if host.dtype.kind not in takes:
        return host
    with np.errstate(over="ignore"):
        converted = host.astype(wanted)
    changed = converted != host if wanted.kind in "iu" else np.isinf(converted) != np.isinf(host)
    if changed.any():
        raise OverflowError(f"Each for `{declaration(ctype, label)}` has values that do not fit")
    return converted


def _per_member(each: Each, label: str, ctype: CType) -> list[Any]:
    array = share_array(each.values)
    if array is None:
        array = asarray(_convert(np.asarray(each.values), label, ctype))
    row_bytes = array.itemsize * math.prod(array.shape[1:])
    if ctype["kind"] == "pointer":
        return [contiguous(array), row_bytes]
    if row_bytes != ctype["size"] and (array.ndim > 1 or ctype["kind"] != "number"):
        raise ValueError(
            f"Each for `{declaration(ctype, label)}` needs one entry of {ctype['size']} bytes for "
            f"each member, not {array.dtype} of shape {array.shape}"
        )
    return [contiguous(array)]


def bind(system: System, args: Sequence[Any]) -> list[Any]:
    """The kernel's arguments after the Job."""
    bound: list[Any] = []
    for call in _calls(system):
        count, name = len(call.parameters), call.name.rpartition("::")[2]
        if count > len(args) or (call is system.rhs and count < len(args)):
            wanted = ", ".join(declaration(ctype, label) for label, ctype in call.parameters)
            raise TypeError(f"{name} takes {count} of args ({wanted}), but args has {len(args)}")
        for value, (label, ctype) in zip(args, call.parameters, strict=False):
            bound += _per_member(value, label, ctype) if isinstance(value, Each) else [value]
    return bound
