"""Deciding how each of the user's functions is run: as written, traced, or by calling it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpukern._core import DeviceArray, current_device
from gpukern.ode._inputs import State
from gpukern.ode._system._cuda import describe
from gpukern.ode._system._description import Problem, Sources, Traced
from gpukern.ode._system._events import Event
from gpukern.ode._system._refusal import Refusal
from gpukern.ode._system._sources import read_sources


class Equations(NamedTuple):
    sources: Sources
    args: Sequence[Any]  # for the sources; the user's own start at sources.first_argument
    # For each of sources.events, its place among those given. The others are called on the host.
    device_events: tuple[int, ...]
    refusal: Refusal | None = None  # why the Python functions are not traced, if that was tried

    @property
    def form(self) -> str | None:
        """As Solution.form names it. None for a function that is called."""
        if self.sources.rhs is None:
            return None
        return "traced" if isinstance(self.sources.rhs, Traced) else "cuda"


def _writes_to_memory(sources: Sources, y0: State) -> bool:
    """Whether the user's CUDA C may change an array that a trace would take as constant."""
    if sources.rhs is None and not any(isinstance(x, str) for x in sources.events):
        return False
    device = y0.device if isinstance(y0, DeviceArray) else current_device()
    return describe(Problem(sources, device, y0.dtype, y0.shape[-1], None)).survey.has_stores


def read_equations(
    fun: Any,
    t0: float,
    y0: State,
    args: Sequence[Any],
    params: Mapping[str, Any] | None,
    trace: bool | None,
    events: Sequence[Event] = (),
    vectorized: bool = False,
    t_end: float | None = None,
) -> Equations:
    """The Python functions are traced all or none, since one with effects may change the others."""
    if trace not in (None, True, False):
        raise TypeError(f"trace must be None, True or False, not {trace!r}")
    sources = read_sources(fun, y0, params, events)
    device_events = tuple(i for i, event in enumerate(events) if isinstance(event.source, str))
    if isinstance(fun, str) or (trace is not None and not trace):
        return Equations(sources, args, device_events)

    from gpukern.ode._system._tracing import traced

    outcome = traced(sources, fun, t0, y0, args, vectorized, t_end)
    if not isinstance(outcome, Refusal):
        if not _writes_to_memory(outcome[0], y0):
            return Equations(*outcome, device_events)
        outcome = Refusal.of(fun, "an event in CUDA C writes to memory")
    if trace:
        raise outcome.error()
    return Equations(sources, args, device_events, outcome)
