"""The user's equations: their sources, what their functions declare, and their arguments."""

import enum
import functools
import math
import operator
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile._compiler import Unit
from gpukern._compile._includes import Includes, Snapshot, read_source
from gpukern._compile._template import C_TYPES, Rendering, expand, render
from gpukern._compile._types import CType, Function, declaration, is_const
from gpukern._core import Device, DeviceArray, Kernel
from gpukern._errors import CompileError
from gpukern._libraries import KERNELS
from gpukern.ode._inputs import State
from gpukern.ode._tableau import Tableau

FOLDER = KERNELS / "ode"
MAX_EVENTS = 64
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
_FILE_NAME = re.compile(r"[^\n{]+\.cuh?")

_FORMS = """A right-hand side defines one function, as either of
  __device__ %(T)s rhs(int i, double t, gk::State y, ...)          // component i
  __device__ void rhs(double t, const %(T)s *y, %(T)s *dy, ...)    // all components
and an event defines
  __device__ double event(double t, gk::State y, ...)"""


class Event:
    """Something to locate during a solve: the times at which a function passes through 0.

    `source` defines `__device__ double event(double t, gk::State y, ...)`, which may take the
    first of the solve's `args`, or all. `terminal` ends the solve at the first occurrence, or if
    it is a number, at that occurrence. A positive `direction` counts only rises through 0, and a
    negative one only falls.
    """

    def __init__(self, source: str, terminal: bool | int = False, direction: float = 0) -> None:
        if not isinstance(source, str):
            raise TypeError(f"an event's source is CUDA C, not {type(source).__name__}")
        if (
            not 0
            <= operator.index(int(terminal) if isinstance(terminal, np.bool_) else terminal)
            < 2**31
        ):
            raise ValueError(f"terminal must be a bool or a count, not {terminal}")
        if math.isnan(direction):
            raise ValueError("direction is NaN")
        self.source, self.terminal, self.direction = source, terminal, direction


class Each:
    """An argument of solve_ensemble with a value, or a row of values, for each member."""

    def __init__(self, values: Any) -> None:
        self.values = values


class Form(enum.Enum):
    COMPONENT = enum.auto()
    WHOLE = enum.auto()
    PYTHON = enum.auto()


class Sources(NamedTuple):
    """The user's code, filled in. It needs no files, and belongs to no device."""

    rhs: Rendering | None
    events: tuple[str, ...]
    headers: Snapshot


class Equations(NamedTuple):
    """All that decides what the user's source means. Compiles are remembered by it."""

    device: Device
    rhs: Rendering | None  # None for a Python function
    events: tuple[str, ...]
    dtype: np.dtype[Any]
    size: int
    method: Tableau
    reach: int | None
    headers: Snapshot  # the user's, so that editing one is noticed


class Call(NamedTuple):
    """One of the user's functions."""

    name: str
    leading: list[str]  # what the solver passes first, in C++
    parameters: list[tuple[str, CType]]  # the rest, which take `args`


class System(NamedTuple):
    form: Form
    rhs: Call | None
    events: list[Call]
    job: CType


@functools.lru_cache(maxsize=128)
def _expand_plainly(source: str, dtype: np.dtype[Any], size: int) -> Rendering:
    return expand(source.removeprefix("\ufeff"), {"T": dtype, "N": size})


def _expand(source: str, y: State, params: Mapping[str, Any] | None) -> Rendering:
    if not params:
        return _expand_plainly(source, y.dtype, y.shape[-1])
    if "T" in params or "N" in params:
        raise ValueError("params cannot set T or N: they come from y0")
    return expand(source.removeprefix("\ufeff"), {**params, "T": y.dtype, "N": y.shape[-1]})


def _check_right_hand_side(fun: Any) -> None:
    if isinstance(fun, os.PathLike) or (isinstance(fun, str) and _FILE_NAME.fullmatch(fun)):
        raise TypeError(
            f"the right-hand side is the text of CUDA C, not a file's name; pass "
            f"Path({os.fspath(fun)!r}).read_text()"
        )
    if isinstance(fun, Kernel):
        raise TypeError(
            f"the right-hand side cannot be a kernel. Launch {fun.name} from a Python function "
            f"f(t, y) that returns the slope, or pass source text. {_FORMS}"
        )
    if not isinstance(fun, str) and not callable(fun):
        raise TypeError(f"the right-hand side is CUDA C or a function, not {type(fun).__name__}")


def _headers(texts: Sequence[str]) -> Snapshot:
    if not (including := [text for text in texts if "include" in text]):
        return Snapshot()
    includes = Includes([])
    for text in including:
        includes.gather(text, os.curdir)
    return includes.snapshot()


def sources(
    fun: Any, y: State, params: Mapping[str, Any] | None, events: Sequence[Event] = ()
) -> Sources:
    _check_right_hand_side(fun)
    if len(events) > MAX_EVENTS:
        raise ValueError(f"there may be {MAX_EVENTS} events, not {len(events)}")
    rhs = _expand(fun, y, params) if isinstance(fun, str) else None
    texts = tuple(_expand(event.source, y, params).text for event in events)
    return Sources(rhs, texts, _headers((rhs.text if rhs else "", *texts)))


def on_device(given: Sources, y: DeviceArray, method: Tableau, reach: Any) -> Equations:
    if reach is not None and (reach := operator.index(reach)) < 0:
        raise ValueError(f"reach must not be negative, but is {reach}")
    size = y.shape[-1]
    reach = reach if reach is None else min(reach, size)
    return Equations(y.device, given.rhs, given.events, y.dtype, size, method, reach, given.headers)


def equations(
    fun: Any,
    y: DeviceArray,
    method: Tableau,
    params: Mapping[str, Any] | None,
    reach: Any,
    events: Sequence[Event] = (),
) -> Equations:
    return on_device(sources(fun, y, params, events), y, method, reach)


def unit(
    problem: Equations, file: str, values: Mapping[str, Any], options: Sequence[str] = ()
) -> Unit:
    """The user's source, followed by one of ours with its placeholders filled in."""
    constants = {
        **problem.method._constants,
        "T": problem.dtype,
        "N": problem.size,
        "REACH": -1 if problem.reach is None else problem.reach,
        "EVENT_COUNT": len(problem.events),
    }
    before = {
        str(FOLDER / name): render(read_source(FOLDER / name), constants)
        for name in ("problem.cuh", "state.cuh", "job.cuh", "entry.cuh")
    }
    after = {
        f"<event {i}>": f"namespace gk_event_{i} {{\n#line 1\n{text}\n}}"
        for i, text in enumerate(problem.events)
    }
    source = problem.rhs or expand("", None)
    # Names such as h and F are both common macros and ours.
    headers = (text for _, text in problem.headers.texts)
    macros = _DEFINE.findall("\n".join([source.text, *problem.events, *headers]))
    after["<end of macros>"] = "".join(f"#undef {name}\n" for name in macros)
    after[str(FOLDER / file)] = render(read_source(FOLDER / file), values)
    return Unit(source, options=options, before=before, after=after, snapshot=problem.headers)


def _points_to_state(ctype: CType, dtype: np.dtype[Any]) -> bool:
    element = ctype.get("element")
    return element is not None and "dtype" in element and np.dtype(element["dtype"]) == dtype


def _by_value(ctype: CType) -> CType:
    return ctype["element"] if ctype["kind"] == "pointer" and ctype["name"] == "&" else ctype


def _is_number(ctype: CType, kinds: str) -> bool:
    return ctype["kind"] == "number" and ctype["dtype"][0] in kinds


def _call(function: Function, roles: Sequence[str], problem: Equations) -> Call:
    """`roles` are the leading parameters: some of i, t, y and dy."""
    name, parameters = function["name"], [(x, _by_value(y)) for x, y in function["parameters"]]
    label = name.rpartition("::")[2]
    if len(parameters) < len(roles):
        raise TypeError(f"{label} must start with the parameters {', '.join(roles)}. {_FORMS}")
    leading = []
    for role, (given, ctype) in zip(roles, parameters, strict=False):
        is_state = _points_to_state(ctype, problem.dtype)
        suits = {
            "i": _is_number(ctype, "iu") and ctype["size"] >= 4,
            "t": _is_number(ctype, "f"),
            "y": ctype["name"] == "State" or (is_state and is_const(ctype["element"])),
            "dy": is_state and not is_const(ctype["element"]),
        }
        if not suits[role]:
            raise TypeError(
                f"{label}'s parameter `{declaration(ctype, given)}` cannot be its {role}; y0 is "
                f"{problem.dtype}, so T is {C_TYPES[problem.dtype.name]}. {_FORMS}"
            )
        leading.append("StateAccess::pointer(y)" if role == "y" and is_state else role)
    return Call(name, leading, parameters[len(roles) :])


def _right_hand_side(function: Function, problem: Equations) -> tuple[Form, Call]:
    result = function["result"]
    if result["kind"] == "void":
        return Form.WHOLE, _call(function, ("t", "y", "dy"), problem)
    if _is_number(result, "c") and problem.dtype.kind != "c":
        raise TypeError(f"rhs returns {result['name']}, but y0 is {problem.dtype}; make y0 complex")
    precision = np.finfo(problem.dtype).bits
    if not _is_number(result, "fc") or np.finfo(np.dtype(result["dtype"])).bits < precision:
        raise TypeError(
            f"rhs returns {declaration(result)}, which cannot hold {problem.dtype}. {_FORMS}"
        )
    return Form.COMPONENT, _call(function, ("i", "t", "y"), problem)


@functools.lru_cache(maxsize=128)
def describe(problem: Equations) -> System:
    names = ["rhs"] * bool(problem.rhs)
    names += [f"gk_event_{i}::event" for i in range(len(problem.events))]
    probe = unit(
        problem,
        "probe.cuh",
        {"TAKE_ADDRESSES": "".join(f"*addresses++ = (void *)&{x}; " for x in names)},
    )
    try:
        functions = probe.functions(problem.device.compute_capability, names)
    except CompileError as error:
        if "probe.cuh" in str(error).partition("error:")[0]:
            raise CompileError(f"{error}\n{_FORMS}") from None
        raise
    if missing := [name for name in names if name not in functions]:
        raise TypeError(f"{missing[0].rpartition('::')[2]} is not a plain function. {_FORMS}")
    form, rhs = _right_hand_side(functions["rhs"], problem) if problem.rhs else (Form.PYTHON, None)
    if problem.reach is not None and (form != Form.COMPONENT or not rhs or "y" not in rhs.leading):
        raise TypeError("reach needs a right-hand side for one component that takes gk::State y")
    events = [_call(functions[name], ("t", "y"), problem) for name in names if name != "rhs"]
    if not all(_is_number(functions[event.name]["result"], "f") for event in events):
        raise TypeError(f"an event must return a real number that passes through 0. {_FORMS}")
    return System(form, rhs, events, functions["gk_layouts"]["parameters"][0][1])
