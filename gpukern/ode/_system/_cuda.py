"""Making a System of CUDA C, from what its functions declare and what their code does."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpukern._compile import (
    C_TYPES,
    CType,
    Function,
    Rendering,
    Snapshot,
    declaration,
    in_background,
    is_const,
    without_comments_and_strings,
)
from gpukern._errors import CompileError
from gpukern.ode._system import _survey
from gpukern.ode._system._description import (
    Call,
    Form,
    Gauge,
    Problem,
    Sharing,
    Sources,
    Survey,
    System,
    Traced,
)
from gpukern.ode._system._observer import OBSERVER_FORMS, read_gauge
from gpukern.ode._system._sources import (
    ACTION_FORMS,
    FORMS,
    JAC_FORMS,
    JAC_NAMESPACE,
    OBSERVER,
    OBSERVER_NAMESPACE,
    action_name,
    event_name,
    filled_in,
    unit,
)

JAC = f"{JAC_NAMESPACE}::jac"
# Or a number from two parts, as in T(0, 1).
_COMPLEX = re.compile(r"\bcomplex\b|(?:%\(T\)s|\bdouble|\bfloat)\([^(),]+,[^(),]+\)")
_SAME_PIECE = re.compile(r"\bbool\s+is_same_piece\s*\(")


def _points_to_state(ctype: CType, dtype: np.dtype[Any]) -> bool:
    return ctype.kind == "pointer" and bool(ctype.inner.dtype) and ctype.inner.dtype == dtype


def _by_value(ctype: CType) -> CType:
    return ctype.inner if ctype.kind == "pointer" and ctype.name == "&" else ctype


def _is_number(ctype: CType, kinds: str) -> bool:
    return ctype.kind == "number" and ctype.dtype[0] in kinds


def _short_name(function: Function) -> str:
    return function.name.rpartition("::")[2]


def _for_complex(code: str, problem: Problem) -> str | None:
    """Advice, if the code is written for a complex state and y0 is real."""
    if problem.dtype.kind != "c" and _COMPLEX.search(code):
        return "For a complex model, make y0 complex."
    return None


def _call(function: Function, roles: Sequence[str], problem: Problem) -> Call:
    """`roles` are the leading parameters: some of i, j, t, y, and dy, J or values."""
    label = _short_name(function)
    forms = {"jac": JAC_FORMS, "observe": OBSERVER_FORMS, "action": ACTION_FORMS}.get(label, FORMS)
    parameters = tuple((name, _by_value(ctype)) for name, ctype in function.parameters)
    if len(parameters) < len(roles):
        raise TypeError(f"{label} must start with the parameters {', '.join(roles)}. {forms}")
    leading, has_raw_state = [], False
    for role, (given, ctype) in zip(roles, parameters, strict=False):
        is_raw = _points_to_state(ctype, problem.dtype)
        suits = {
            **dict.fromkeys("ij", _is_number(ctype, "iu") and ctype.size >= 4),
            "t": _is_number(ctype, "f"),
            "y": ctype.name == "State" or (is_raw and is_const(ctype.inner)),
            **dict.fromkeys(("dy", "J", "next"), is_raw and not is_const(ctype.inner)),
            "values": True,  # read_gauge has checked it
        }
        if not suits[role]:
            advice = _for_complex(declaration(ctype, given), problem) or forms
            raise TypeError(
                f"{label}'s parameter `{declaration(ctype, given)}` cannot be its {role}; y0 is "
                f"{problem.dtype}, so T is {C_TYPES[problem.dtype.name]}. {advice}"
            )
        passed = {"y": "StateAccess::pointer(y)" if is_raw else "y", "dy": "more"}
        passed |= {"J": "more", "j": "v"}  # as in kernels/ode/jacobians/given.cuh
        passed["values"] = "more"
        leading.append(passed.get(role, role))
        has_raw_state |= is_raw
    own, first = parameters[len(roles) :], problem.sources.first_argument
    return Call(function.name, tuple(leading), own, has_raw_state, first)


def _right_hand_side(function: Function, problem: Problem) -> tuple[Form, Call]:
    result = function.result
    if result.kind == "void":
        return Form.WHOLE, _call(function, ("t", "y", "dy"), problem)
    if _is_number(result, "c") and problem.dtype.kind != "c":
        raise TypeError(f"rhs returns {result.name}, but y0 is {problem.dtype}; make y0 complex")
    precision = np.finfo(problem.dtype).bits
    if not _is_number(result, "fc") or np.finfo(np.dtype(result.dtype)).bits < precision:
        raise TypeError(
            f"rhs returns {declaration(result)}, which cannot hold {problem.dtype}. {FORMS}"
        )
    return Form.COMPONENT, _call(function, ("i", "t", "y"), problem)


def _event(function: Function, problem: Problem) -> Call:
    first = function.parameters[0][1] if function.parameters else None
    is_summed = first is not None and first.kind == "number" and first.dtype == "i4"
    call = _call(function, ("i", "t", "y") if is_summed else ("t", "y"), problem)
    if is_summed:
        _refuse_narrow_time(function, call)
        call = call._replace(gauge=Gauge(Sharing.SUMS, 1, np.dtype(float), returns=True))
    if not _is_number(function.result, "f"):
        raise TypeError(f"an event must return a real number that passes through 0. {FORMS}")
    return call


def _action(function: Function, problem: Problem) -> Call:
    if function.result.kind != "void":
        if not _is_number(function.result, "fc" if problem.dtype.kind == "c" else "f"):
            given = declaration(function.result)
            raise TypeError(f"action returns {given}, but y0 is {problem.dtype}. {ACTION_FORMS}")
        return _call(function, ("i", "t", "y"), problem)
    state = function.parameters[1][1] if len(function.parameters) > 1 else None
    is_in_place = state and _points_to_state(state, problem.dtype) and not is_const(state.inner)
    return _call(function, ("t", "next") if is_in_place else ("t", "y", "next"), problem)


def _jac(function: Function, problem: Problem) -> Call:
    result = function.result
    if result.kind == "void":
        return _call(function, ("t", "y", "J"), problem)
    if not _is_number(result, "fc" if problem.dtype.kind == "c" else "f"):
        raise TypeError(
            f"jac returns {declaration(result)}, but y0 is {problem.dtype}. {JAC_FORMS}"
        )
    return _call(function, ("i", "j", "t", "y"), problem)


def _refuse_narrow_time(function: Function, call: Call) -> None:
    given, ctype = function.parameters[call.leading.index("t")]
    if _by_value(ctype).size < 8:
        raise TypeError(
            f"{_short_name(function)}'s parameter `{declaration(ctype, given)}` would round the "
            "time, so that it stands still within small steps; declare it as `double t`"
        )


def _observer(function: Function, problem: Problem) -> Call:
    gauge, roles = read_gauge(function)
    call = _call(function, roles, problem)._replace(gauge=gauge)
    _refuse_narrow_time(function, call)
    return call


def _declarations(problem: Problem, names: Sequence[str]) -> Mapping[str, Function]:
    addresses = "".join(f"*addresses++ = (void *)&::{name}; " for name in names)
    forms = f"{FORMS}\n{JAC_FORMS}" if JAC in names else FORMS
    forms = f"{forms}\n{OBSERVER_FORMS}" if OBSERVER in names else forms
    if any(name.endswith("::action") for name in names):
        forms += f"\n{ACTION_FORMS}"
    probe = unit(problem, {}, filled_in("probe.cuh", {"ADDRESSES": addresses}))
    try:
        functions = probe.functions(problem.device.compute_capability, names)
    except CompileError as error:
        if "probe.cuh" in str(error).partition("error:")[0]:
            raise CompileError(f"{error}\n{forms}") from None
        if advice := _for_complex(str(error), problem):
            error.add_note(f"y0 is {problem.dtype}. {advice}")
        raise
    if missing := [name for name in names if name not in functions]:
        raise TypeError(f"{missing[0].rpartition('::')[2]} is not a plain function. {forms}")
    return functions


def _describe_written(problem: Problem) -> System:
    """All that the user wrote in CUDA C, and nothing else."""
    sources = problem.sources
    event_names = [event_name(i) for i, x in enumerate(sources.events) if isinstance(x, str)]
    has_rhs = isinstance(sources.rhs, Rendering)
    names = ["rhs", *event_names] if has_rhs else event_names
    jac_name = JAC if isinstance(sources.jac, str) else None
    names = [*names, jac_name] if jac_name else names
    names = [*names, OBSERVER] if isinstance(sources.observer, str) else names
    action_names = [action_name(i, x) for i, x in sources.actions if isinstance(x, str)]
    names = [*names, *action_names]
    if not names:
        return System(problem, Form.PYTHON, None, (), Survey())
    # The declarations give the clearer errors, so those of this compile wait.
    code = in_background(
        lambda: _survey.compile_calls(problem, event_names, jac_name, action_names)
    )
    functions = _declarations(problem, names)

    form, rhs = _right_hand_side(functions["rhs"], problem) if has_rhs else (Form.PYTHON, None)
    events = tuple(_event(functions[name], problem) for name in event_names)
    jac = _jac(functions[JAC], problem) if jac_name else None
    observer = _observer(functions[OBSERVER], problem) if OBSERVER in names else None
    actions = tuple(_action(functions[name], problem) for name in action_names)
    survey = _survey.read(code(), problem.size, rhs)
    for number, call in enumerate((rhs, *events, jac)):
        if call and number in survey.time_users:
            _refuse_narrow_time(functions[call.name], call)
    for number, call in enumerate(actions, _survey.FIRST_ACTION):
        if number in survey.time_users:
            _refuse_narrow_time(functions[call.name], call)
    return System(problem, form, rhs, events, survey, jac=jac, observer=observer, actions=actions)


def _traced_event(call: Call, number: int) -> Call:
    """One for the whole team has the functions of a right-hand side."""
    return call._replace(name=event_name(number, "rhs" if call.gauge else "event"))


@functools.lru_cache(maxsize=128)
def _describe(problem: Problem) -> System:
    system, rhs = _describe_written(problem), problem.sources.rhs
    if rhs and _SAME_PIECE.search(without_comments_and_strings(rhs.text)):
        system = system._replace(has_switches=True)
    if isinstance(jac := problem.sources.jac, Traced):
        system = system._replace(jac=jac.call._replace(name=f"{JAC_NAMESPACE}::rhs"))
    if isinstance(observer := problem.sources.observer, Traced):
        system = system._replace(observer=observer.call._replace(name=f"{OBSERVER_NAMESPACE}::rhs"))
    written = iter(system.actions)
    actions = tuple(
        x.call._replace(name=action_name(i, x)) if isinstance(x, Traced) else next(written)
        for i, x in problem.sources.actions
    )
    system, written = system._replace(actions=actions), iter(system.events)
    events = tuple(
        _traced_event(x.call, i) if isinstance(x, Traced) else next(written)
        for i, x in enumerate(problem.sources.events)
    )
    if not isinstance(rhs, Traced):
        return system._replace(events=events)
    survey = rhs.survey._replace(
        has_stores=system.survey.has_stores, written_variables=system.survey.written_variables
    )
    return system._replace(form=rhs.form, rhs=rhs.call, events=events, survey=survey)


def describe(problem: Problem) -> System:
    sources = problem.sources._replace(jacobian=None)
    system = _describe(problem._replace(sources=sources, reach=None))
    is_written = system.form == Form.COMPONENT and not system.is_traced
    if problem.reach is not None and (not is_written or not system.rhs or system.rhs.has_raw_state):
        raise TypeError("reach needs a right-hand side for one component that takes gk::State y")
    return system._replace(problem=problem)


@functools.lru_cache(maxsize=32)
def _layouts(problem: Problem) -> Mapping[str, CType]:
    probe = unit(problem, filled_in("job.cuh"), filled_in("layouts.cuh"))
    return dict(probe.functions(problem.device.compute_capability, [])["gk_layouts"].parameters)


def layouts(system: System) -> Mapping[str, CType]:
    """Those of the structs in kernels/ode/job.cuh, by name in lower case."""
    nothing = Sources(None, ("",) * len(system.events), Snapshot())
    return _layouts(system.problem._replace(sources=nothing, size=1, reach=None))
