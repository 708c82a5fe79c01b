"""The user's functions for a state that carries its sensitivities, from their traces."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpukern import _trace
from gpukern._trace import Graph, NoRule, Untraceable, Variable, Variation, Varied
from gpukern.ode._inputs import Each, State
from gpukern.ode._system._refusal import Refusal
from gpukern.ode._system._tracing import Derived, Tracing, refusal_of

Function = Callable[..., Any]


@contextmanager
def _explaining(function: Function) -> Iterator[None]:
    try:
        yield
    except Untraceable as error:
        reason = refusal_of(function, error).error()
        raise TypeError(f"gk.ode.Vary takes its derivatives from a trace, but {reason}") from None
    except NoRule as error:
        name = Refusal.of(function, "").name
        raise TypeError(f"gk.ode.Vary has no derivative for {error}, which {name} uses") from None


def _variable(value: Any) -> Variable:
    """Python's numbers leave a single-precision state as it is."""
    if isinstance(value, Each):
        return Variable(value.values.shape[1:], value.values.dtype)
    if type(value) is float:
        return Variable((), np.dtype(float), is_python=True)
    return Variable(value.shape, value.dtype)


class Varying:
    """`args` have no Vary any more; `varied` are the places of those that had."""

    def __init__(
        self,
        fun: Function,
        span: tuple[float, float],
        y0: State,
        args: Sequence[Any],
        varied: Sequence[int],
        vectorized: bool,
    ) -> None:
        variables = {k + 2: _variable(args[k]) for k in varied}
        self._values = {k: args[k - 2] for k in variables if not isinstance(args[k - 2], Each)}
        self._numbers, self._shape = frozenset(variables), y0.shape[-1:]
        described = (Varied(k, x.shape, np.dtype(x.dtype)) for k, x in variables.items())
        self._variation = Variation(y0.shape[-1], y0.dtype, tuple(described))
        self._fun = fun
        with _explaining(fun):
            self._tracing = Tracing(span, y0, args, variables)
        self._rhs_shape = (*self._shape, 1) if vectorized else self._shape
        self._rhs = self._trace_rhs()

    def _trace_rhs(self) -> Graph:
        shape = self._rhs_shape
        slope = functools.partial(_trace.as_slope, shape=shape, dtype=self._variation.dtype)
        return self._graph(self._fun, slope, shape)

    def _graph(
        self, function: Function, convert: Callable[..., Any], shape: tuple[int, ...] = ()
    ) -> Graph:
        with _explaining(function):
            return self._tracing.graph(function, shape or self._shape, convert)

    def _refuse_jump(self, function: Function, graph: Graph, retrace: Callable[[], Graph]) -> None:
        if not (cause := _trace.moving_jump(graph, self._numbers, self._values)):
            return
        with _trace.noting_lines():
            place = _trace.place_of_jump(retrace(), self._numbers, self._values)
        definition = Refusal.of(function, "")
        file, line = place or (definition.file, definition.line)
        raise ValueError(
            f"{definition.name} may jump, at {cause} ({file}, line {line}), and gk.ode.Vary moves "
            "that place, so the sensitivities would be wrong. Write a corner with np.maximum, "
            "np.minimum or abs, smooth the jump, or let an event's action make it"
        )

    def right_hand_side(self) -> Derived:
        self._refuse_jump(self._fun, self._rhs, self._trace_rhs)
        with _explaining(self._fun):
            return Derived(self._fun, _trace.extended(self._variation, self._rhs))

    def event(self, function: Function) -> Derived:
        level = self._graph(function, _trace.as_level)
        return Derived(function, _trace.extended(self._variation, level, has_columns=False))

    def _at_event(self, event: Function, result: Graph | None, *, goes_on: bool) -> Graph:
        level = self._graph(event, _trace.as_level)
        self._refuse_jump(event, level, lambda: self._graph(event, _trace.as_level))
        with _explaining(event):
            return _trace.at_event(self._variation, self._rhs, level, result, goes_on=goes_on)

    def action(self, event: Function, function: Function) -> Derived:
        if _trace.has_rivals(self._graph(event, _trace.as_level).structure):
            raise ValueError(
                f"{Refusal.of(event, '').name} takes the largest or smallest of several "
                "components. Those that act together would each need their own time's derivative, "
                "so with gk.ode.Vary give each its own event"
            )
        with _explaining(function):
            state = self._tracing.action_graph(function)
        return Derived(function, self._at_event(event, state, goes_on=True))

    def reads_state(self, event: Function) -> bool:
        return _trace.reads_state(self._graph(event, _trace.as_level).structure)

    def observer(self, function: Function) -> Derived:
        values = self._graph(function, _trace.as_values)
        with _explaining(function):
            return Derived(function, _trace.extended(self._variation, values))

    def at_stop(self, event: Function, observe: Function | None) -> Callable[[float, Any], Any]:
        """From the extended state at a terminal event, to the observables or else the state, with
        columns that follow the event."""
        values = self._graph(observe, _trace.as_values) if observe else None
        graph = self._at_event(event, values, goes_on=False)
        return lambda t, state: _trace.evaluated(graph, {0: t, 1: state, **self._values})
