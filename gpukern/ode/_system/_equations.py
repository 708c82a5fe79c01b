"""Deciding how each of the user's functions is run: as written, traced, or by calling it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpukern._compile import Rendering, wake_compiler
from gpukern._core import DeviceArray, current_device
from gpukern.ode._inputs import State
from gpukern.ode._system._cuda import describe
from gpukern.ode._system._description import Equations, Problem, Sources
from gpukern.ode._system._events import Event
from gpukern.ode._system._refusal import Refusal
from gpukern.ode._system._sources import read_sources, with_written_actions, with_written_observer


def _writes_to_memory(sources: Sources, y0: State) -> bool:
    """Whether the user's CUDA C may change an array that a trace would take as constant."""
    if not isinstance(sources.rhs, Rendering) and not sources.written:
        return False
    device = y0.device if isinstance(y0, DeviceArray) else current_device()
    return describe(Problem(sources, device, y0.dtype, y0.shape[-1], None)).survey.has_stores


def _with_actions(
    equations: Equations, events: Sequence[Event], y0: State, params: Mapping[str, Any] | None
) -> Equations:
    """Adds those in CUDA C. Either the kernel or the host has all actions, and all events."""
    actions = [event.action for event in events if event.action is not None]
    if not actions:
        return equations
    places = equations.device_events
    written = {i: x for i, place in enumerate(places) if isinstance(x := events[place].action, str)}
    is_all_compiled = len(equations.sources.actions) + len(written) == len(actions)
    has_written = any(isinstance(x, str) for x in actions)
    if 0 < len(places) < len(events) or (has_written and not is_all_compiled):
        why = f", as here, where {equations.refusal.error()}" if equations.refusal else ""
        raise TypeError(
            "with actions, events and actions in CUDA C cannot be mixed with those that must be "
            f"called on the host{why}. Write them all in Python, or all in CUDA C"
        )
    if not written:
        return equations
    return equations._replace(sources=with_written_actions(equations.sources, written, y0, params))


def read_equations(
    fun: Any,
    span: tuple[float, float],
    y0: State,
    args: Sequence[Any],
    params: Mapping[str, Any] | None,
    trace: bool | None,
    events: Sequence[Event] = (),
    vectorized: bool = False,
    observe: Any = None,
) -> Equations:
    """The Python functions are traced all or none, since one with effects may change the others."""
    if trace not in (None, True, False):
        raise TypeError(f"trace must be None, True or False, not {trace!r}")
    sources = read_sources(fun, y0, params, events)
    if isinstance(observe, str):
        sources = with_written_observer(sources, observe, y0, params)
    elif observe is not None and not callable(observe):
        raise TypeError(
            "observe is one function, which may return several values, or CUDA C; not "
            f"{type(observe).__name__}"
        )
    device_events = tuple(i for i, event in enumerate(events) if isinstance(event.source, str))
    written = Equations(sources, args, device_events)
    given = (fun, *(x for event in events for x in (event.source, event.action)))
    functions = [x for x in given if callable(x)]
    if not functions or (trace is not None and not trace):
        return _with_actions(written, events, y0, params)

    wake_compiler()  # while the tracer is imported
    from gpukern.ode._system._tracing import traced

    outcome = traced(written, fun, events, span, y0, vectorized)
    if isinstance(outcome, Equations):
        outcome = _with_actions(outcome, events, y0, params)
        if not _writes_to_memory(outcome.sources, y0):
            return outcome
        outcome = Refusal.of(functions[0], "the solve's CUDA C writes to memory")
    if trace:
        raise outcome.error()
    return _with_actions(written._replace(refusal=outcome), events, y0, params)


def with_observer(
    equations: Equations,
    observe: Any,
    span: tuple[float, float],
    y0: State,
    trace: bool | None,
    events: Sequence[Event] = (),
) -> tuple[Equations, Callable[..., Any] | None, Refusal | None]:
    """Traces an `observe` in Python. Otherwise it comes back, to be called, with any reason that
    the user has not yet been told."""
    # The kernel would go on past such an event, and overwrite the last state.
    stops_on_host = any(
        x.terminal or x.action
        for place, x in enumerate(events)
        if place not in equations.device_events
    )
    if isinstance(observe, str) and stops_on_host:
        raise TypeError(
            "observe in CUDA C cannot go with a terminal event that is called on the host, nor one "
            "with an action. Write observe in Python, or the event so that it is compiled"
        )
    if not callable(observe):
        return equations, None, None
    if trace is not None and not trace:
        return equations, observe, None
    outcome: Equations | Refusal
    if equations.refusal or stops_on_host:
        outcome = Refusal.of(observe, "another of the solve's functions is called on the host")
    elif _writes_to_memory(equations.sources, y0):
        outcome = Refusal.of(observe, "the solve's CUDA C writes to memory")
    else:
        from gpukern.ode._system._tracing import traced_observer

        outcome = traced_observer(equations, observe, span, y0)
    if isinstance(outcome, Equations):
        return outcome, None, None
    if trace:
        raise outcome.error()
    return equations, observe, outcome
