"""The user's CUDA C: checking and filling in its text, and joining it to ours."""

import functools
import operator
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpukern._compile import KERNELS, Rendering, Unit, expand, read_source, render, snapshot
from gpukern._core import DeviceArray, Kernel
from gpukern.ode._inputs import State
from gpukern.ode._system._description import Problem, Sources, Traced
from gpukern.ode._system._events import Event

FOLDER = KERNELS / "ode"
MAX_EVENTS = 64
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
_FILE_NAME = re.compile(r"[^\n{]+\.cuh?")

FORMS = """A right-hand side defines one function, as either of
  __device__ %(T)s rhs(int i, double t, gk::State y, ...)          // component i
  __device__ void rhs(double t, const %(T)s *y, %(T)s *dy, ...)    // all components
and an event defines either of
  __device__ double event(double t, gk::State y, ...)
  __device__ double event(int i, double t, gk::State y, ...)       // summed over i"""
JAC_FORMS = """A Jacobian defines one function, as either of
  __device__ %(T)s jac(int i, int j, double t, gk::State y, ...)   // df_i/dy_j
  __device__ void jac(double t, const %(T)s *y, %(T)s *J, ...)     // all of it, by rows"""
ACTION_FORMS = """An action defines one function, as any of
  __device__ void action(double t, %(T)s *y, ...)                      // changes y
  __device__ void action(double t, const %(T)s *y, %(T)s *next, ...)   // changes a copy of y
  __device__ %(T)s action(int i, double t, gk::State y, ...)           // component i"""
JAC_NAMESPACE = "gk_jacobian"
OBSERVER_NAMESPACE = "gk_observer"
OBSERVER = f"{OBSERVER_NAMESPACE}::observe"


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
            f"f(t, y) that returns the slope, or pass source text. {FORMS}"
        )
    if not isinstance(fun, str) and not callable(fun):
        raise TypeError(f"the right-hand side is CUDA C or a function, not {type(fun).__name__}")


def read_sources(
    fun: Any, y: State, params: Mapping[str, Any] | None, events: Sequence[Event] = ()
) -> Sources:
    """Of the events, those in CUDA C."""
    _check_right_hand_side(fun)
    written = [event for event in events if isinstance(event.source, str)]
    if len(written) > MAX_EVENTS:
        raise ValueError(f"there may be {MAX_EVENTS} events in CUDA C, not {len(written)}")
    rhs = _expand(fun, y, params) if isinstance(fun, str) else None
    texts = tuple(_expand(str(event.source), y, params).text for event in written)
    return Sources(rhs, texts, snapshot((rhs.text if rhs else "", *texts)))


def with_written_actions(
    sources: Sources, actions: Mapping[int, str], y: State, params: Mapping[str, Any] | None
) -> Sources:
    """`actions` are by their events' places in `sources`."""
    texts = tuple((number, _expand(text, y, params).text) for number, text in actions.items())
    return _with_headers(sources._replace(actions=(*sources.actions, *texts)))


def with_jac(sources: Sources, jac: str, y: State, params: Mapping[str, Any] | None) -> Sources:
    return _with_headers(sources._replace(jac=_expand(jac, y, params).text))


def with_written_observer(
    sources: Sources, observe: str, y: State, params: Mapping[str, Any] | None
) -> Sources:
    return _with_headers(sources._replace(observer=_expand(observe, y, params).text))


def _with_headers(sources: Sources) -> Sources:
    rhs = sources.rhs.text if isinstance(sources.rhs, Rendering) else ""
    return sources._replace(headers=snapshot((rhs, *sources.written)))


def problem_for(sources: Sources, y: DeviceArray, reach: Any = None) -> Problem:
    size = y.shape[-1]
    if reach is not None:
        if operator.index(reach) < 0:
            raise ValueError(f"reach must not be negative, but is {reach}")
        reach = min(operator.index(reach), size)
    return Problem(sources, y.device, y.dtype, size, reach)


def event_name(number: int, function: str = "event") -> str:
    return f"gk_event_{number}::{function}"


def action_name(number: int, action: str | Traced) -> str:
    return f"gk_action_{number}::{'action' if isinstance(action, str) else 'rhs'}"


def filled_in(name: str, values: Mapping[str, Any] | None = None) -> dict[str, str]:
    """One of our files, by its path."""
    return {str(FOLDER / name): render(read_source(FOLDER / name), values or None)}


def in_namespace(name: str, text: str) -> str:
    return f"namespace {name} {{\n#line 1\n{text}\n}}"


def headers_of(traced: Traced) -> dict[str, str]:
    return {str(KERNELS / x): read_source(KERNELS / x) for x in traced.headers}


def unit(
    problem: Problem,
    before: Mapping[str, str],
    after: Mapping[str, str],
    options: Sequence[str] = (),
) -> Unit:
    """The user's code, between our files. Those before it are safe from its macros and names."""
    sources = problem.sources
    constants = {
        "T": problem.dtype,
        "N": problem.size,
        "REACH": -1 if problem.reach is None else problem.reach,
        "EVENT_COUNT": len(sources.events),
    }
    rhs = sources.rhs if isinstance(sources.rhs, Rendering) else expand("", None)
    others = {(f"<event {i}>", f"gk_event_{i}"): x for i, x in enumerate(sources.events)}
    others |= {(f"<action {i}>", f"gk_action_{i}"): x for i, x in sources.actions}
    others |= {("<jac>", JAC_NAMESPACE): sources.jac} if sources.jac is not None else {}
    if sources.observer is not None:
        others["<observe>", OBSERVER_NAMESPACE] = sources.observer
    written = {names: x for names, x in others.items() if isinstance(x, str)}
    # Names such as h and F are both common macros and ours.
    headers = (text for _, text in sources.headers.texts)
    macros = _DEFINE.findall("\n".join([rhs.text, *written.values(), *headers]))
    following = {file: in_namespace(name, text) for (file, name), text in written.items()}
    following["<end of macros>"] = "".join(f"#undef {name}\n" for name in macros)
    preceding = {**filled_in("problem.cuh", constants), **filled_in("state.cuh"), **before}
    if isinstance(sources.rhs, Traced):
        preceding |= headers_of(sources.rhs)
        following["<traced rhs>"] = sources.rhs.text
    for (file, name), traced in others.items():
        if isinstance(traced, Traced):
            preceding |= headers_of(traced)
            following[file] = in_namespace(name, traced.text)
    return Unit(
        rhs,
        options=options,
        before=preceding,
        after={**following, **after},
        snapshot=sources.headers,
        ours=not rhs.text and not written,
        minimal=True,
    )
