"""Python functions as CUDA C. Only this part of the solver imports the tracer."""

import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukern import _trace
from gpukern._compile import C_TYPES, CType, number_type, pointer_to
from gpukern._errors import warn_of_imaginary_parts
from gpukern._trace import Graph, Kind, Model, Parameter, Structure, Untraceable, Variable
from gpukern.ode._inputs import Each, State, are_python_ints
from gpukern.ode._system import _latest
from gpukern.ode._system._description import (
    Call,
    Equations,
    Form,
    Gauge,
    Sharing,
    Sources,
    Survey,
    Traced,
)
from gpukern.ode._system._events import Event
from gpukern.ode._system._refusal import FOR_COMPLEX, Refusal, is_about_complex

MAX_TRACED_EVENTS = 16  # Their constants share the 4 kB of a kernel's parameters.
MAX_DENSE_JAC = 1024  # the size up to which a sparse result is traced, as a dense one
_COPY_OF_STATE = "y, which is a copy: unlike in SciPy, that does not change the solution"
# By a model's kind: its form, and what the solver passes first.
_CALLS = {
    Kind.WHOLE: (Form.WHOLE, ("t", "y", "more")),
    Kind.COMPONENT: (Form.COMPONENT, ("i", "t", "y")),
    Kind.PREPARED: (Form.PREPARED, ("i", "t", "y", "more")),
    Kind.EVENT: (Form.WHOLE, ("t", "y")),
}
_SHARINGS = {
    Kind.WHOLE: Sharing.ALONE,
    Kind.COMPONENT: Sharing.EACH,
    Kind.PREPARED: Sharing.PREPARED,
}


@dataclass
class _Written:
    traced: Traced | None  # None for an event beyond MAX_TRACED_EVENTS
    parameters: tuple[Parameter, ...] = ()
    checked: set[int] = field(default_factory=set)  # the hashes of the code that has given it


class Derived:
    """A function of a state that carries its sensitivities. It is a graph already."""

    def __init__(self, original: Callable[..., Any], graph: Graph) -> None:
        self.__wrapped__, self.graph = original, graph
        self.__name__ = Refusal.of(original, "").name

    def __call__(self, t: float, y: Any, *args: Any) -> Any:
        """For an event or an action on the host."""
        return _trace.evaluated(self.graph, dict(enumerate([t, y, *args])))


def _ctype(parameter: Parameter) -> CType:
    dtype = parameter.dtype
    number = number_type(C_TYPES[dtype.name], f"{dtype.kind}{dtype.itemsize}")
    return pointer_to(number._replace(const=True)) if parameter.is_pointer else number


def as_traced(model: Model, first_argument: int = 0) -> Traced:
    form, leading = _CALLS[model.kind]
    parameters = tuple((x.name, _ctype(x)) for x in model.parameters)
    survey = Survey(
        reach=model.reach,
        sums_in_loop=model.has_loop,
        instructions=model.instructions,
        time_users=frozenset([0] if model.uses_time else []),
        has_poles=model.has_poles,
        has_poles_in_time=model.has_poles_in_time,
        has_jumps=model.has_jumps,
        saturates=model.saturates,
        saturates_if_positive=model.saturates_if_positive,
    )
    call = Call("rhs", leading, parameters, False, first_argument)
    if model.gives:
        memory = model.teamwork.bytes if model.teamwork else 0
        call = call._replace(gauge=Gauge(_SHARINGS[model.kind], *model.gives, bytes=memory))
    return Traced(model.text, first_argument, call, survey, model.headers, form, model.teamwork)


@functools.lru_cache(maxsize=128)
def _write(
    write: Callable[[Structure], Model | None], structure: Structure, first_argument: int
) -> _Written:
    if (model := write(structure)) is None:
        return _Written(None)
    return _Written(as_traced(model, first_argument), model.parameters)


def _nothing(structure: Structure) -> None:
    return None


def _code_hash(function: Any) -> int:
    """A faulty trace may have the structure of another function's, which has passed its check."""
    while type(function) is functools.partial:
        function = function.func
    code = getattr(function, "__code__", None) if inspect.isroutine(function) else None
    return hash(code or id(type(function)))


_DTYPES_OF_ROWS = frozenset(np.dtype(name) for name in C_TYPES if name != "float16")


def _rows(each: Each) -> State:
    rows = each._rows()
    if rows.dtype.kind not in "biufc" or rows.dtype.newbyteorder("=") not in _DTYPES_OF_ROWS:
        raise Untraceable(f"an Each has the dtype {rows.dtype}")
    return rows


def _densely(jac: Callable[..., Any]) -> Callable[..., Any]:
    def dense(t: float, y: Any, *args: Any) -> Any:
        result = jac(t, y, *args)
        return result.toarray() if hasattr(result, "toarray") else result

    return _followable(dense)


def _on_own_state(action: Callable[..., Any]) -> Callable[..., Any]:
    def on_copy(t: float, y: Any, *args: Any) -> Any:
        return action(t, y.copy(), *args)

    return _followable(on_copy)


def _followable(function: Any) -> Callable[..., Any]:
    """The tracer follows no function whose globals are those of gpukern."""
    return types.FunctionType(
        function.__code__, {"__name__": "__main__"}, closure=function.__closure__
    )


class Tracing:
    """The functions of one solve. `values` collects what their CUDA C takes."""

    def __init__(
        self,
        span: tuple[float, float],
        y0: State,
        args: Sequence[Any],
        varied: Mapping[int, Variable] | None = None,
    ) -> None:
        self._varied = varied or {}  # by the number of the argument
        self._t0, self._bounds, self._y0, self._args = span[0], (min(span), max(span)), y0, args
        self._rows = {k: _rows(x) for k, x in enumerate(args, 2) if isinstance(x, Each)}
        self._shape = y0.shape[-1:]  # of one state
        self.values: list[Any] = []
        self.recorded: dict[_latest.Role, _latest.Recorded] = {}

    def graph(
        self,
        function: Callable[..., Any],
        shape: tuple[int, ...],
        convert: Callable[[_trace.Node], _trace.Node],
    ) -> Graph:
        """Checked, but not written."""
        self._traced("graph", function, shape, convert, _nothing)
        recorded = self.recorded.pop("graph")
        return Graph(recorded.structure, recorded.constants)

    def right_hand_side(self, fun: Callable[..., Any], vectorized: bool) -> Traced:
        size, dtype = self._y0.shape[-1], self._y0.dtype
        shape = (size, 1) if vectorized else (size,)
        slope = functools.partial(_trace.as_slope, shape=shape, dtype=dtype)
        traced = self._traced("rhs", fun, shape, slope, _trace.right_hand_side)
        assert traced
        return traced

    def event(self, place: int, function: Callable[..., Any], is_wanted: bool) -> Traced | None:
        """None if it has no effects, but is to be called on the host all the same."""
        write = _trace.event if is_wanted else _nothing
        return self._traced(("event", place), function, self._shape, _trace.as_level, write)

    def action(self, place: int, function: Callable[..., Any], is_wanted: bool) -> Traced | None:
        """Likewise."""
        write = _trace.action if is_wanted else _nothing
        role, called = ("action", place), _on_own_state(function)
        return self._traced(role, function, self._shape, self._as_state, write, called)

    def action_graph(self, function: Callable[..., Any]) -> Graph:
        self.action(0, function, is_wanted=False)
        recorded = self.recorded.pop(("action", 0))
        return Graph(recorded.structure, recorded.constants)

    def _as_state(self, result: _trace.Node) -> _trace.Node:
        if result.shape != self._shape and result.size * self._shape[0] != 1:
            raise Untraceable(f"it returns the shape {result.shape}")
        return _trace.as_slope(result, self._shape, self._y0.dtype)

    def jac(self, function: Callable[..., Any], check: Callable[[tuple[int, ...]], None]) -> Traced:
        def flattened(result: _trace.Node) -> _trace.Node:
            return _trace.as_slope(result, (result.size, 1), self._y0.dtype)

        given = _densely(function) if self._y0.shape[-1] <= MAX_DENSE_JAC else function
        traced = self._traced("jac", given, self._shape, flattened, _trace.vector)
        assert traced
        trace = self.recorded["jac"].trace
        assert trace
        root = trace.roots[0]
        check((1, 1) if root.size == 1 else root.shape)
        return traced

    def observer(self, function: Callable[..., Any]) -> Traced:
        traced = self._traced(
            "observer", function, self._shape, _trace.as_values, _trace.observable
        )
        assert traced
        return traced

    def _traced(
        self,
        role: _latest.Role,
        function: Callable[..., Any],
        shape: tuple[int, ...],
        convert: Callable[[_trace.Node], _trace.Node],
        write: Callable[[Structure], Model | None],
        wrapper: Callable[..., Any] | None = None,
    ) -> Traced | None:
        """A `wrapper` is called in the function's place."""
        called = wrapper or function
        time = Variable((), np.dtype(float), True, self._bounds)
        arguments = [time, Variable(shape, self._y0.dtype, name=_COPY_OF_STATE)]
        arguments += self._args
        for k, rows in self._rows.items():
            dtype = rows.dtype.newbyteorder("=")
            arguments[k] = Variable(rows.shape[1:], dtype, are_python_ints(rows))
        for k, variable in self._varied.items():
            arguments[k] = variable
        recorded = _latest.recall(role, function, arguments)
        if isinstance(function, Derived):
            recorded = _latest.Recorded(function, arguments, None, *function.graph)
        elif not recorded:
            new = _trace.trace(called, arguments)
            parts = _trace.separate([convert(new.roots[0])])
            recorded = _latest.Recorded(function, arguments, new, *parts)
        _, _, trace, structure, constants = self.recorded[role] = recorded
        written = _write(write, structure, len(self.values))
        code = _code_hash(function)
        if trace and code not in written.checked and (start := self._first_arguments(shape)):
            _trace.check(trace, called, start)
            written.checked.add(code)
        if trace and structure.drops_imaginary_parts:
            dtype = self._y0.dtype  # which may be why np.zeros_like(y) is real
            advice = "" if dtype.kind == "c" else f". y0 is {dtype}; {FOR_COMPLEX}"
            warn_of_imaginary_parts(Refusal.of(function, "").name, advice)
        given = dict(enumerate(self._args, 2))
        self.values += [x.value(constants, given) for x in written.parameters]
        return written.traced

    def _first_arguments(self, shape: tuple[int, ...]) -> list[Any] | None:
        """Those of the first member's first call, if there is a member."""
        if not self._y0.size or not all(map(len, self._rows.values())):
            return None
        y = self._y0 if self._y0.ndim == 1 else self._y0[0]
        arguments = [self._t0, np.array(y).reshape(shape), *self._args]
        for k, rows in self._rows.items():
            arguments[k] = np.array(rows[:1])[0]
        return arguments


def refusal_of(function: Any, error: Untraceable) -> Refusal:
    """It raises where calling the function instead would hide a mistake."""
    refusal = Refusal.of(function, error.reason)
    refusal = refusal._replace(file=error.file, line=error.line) if error.line else refusal
    if error.mistake:
        place = f"{refusal.file}, line {refusal.line}"
        raise ValueError(f"{refusal.name} {error.mistake} ({place})") from None
    if is_about_complex(error.reason):
        return refusal._replace(reason=f"{error.reason}; {FOR_COMPLEX}")
    return refusal


def traced(
    written: Equations,
    fun: Any,
    events: Sequence[Event],
    span: tuple[float, float],
    y0: State,
    vectorized: bool,
    *,
    compiles_events: bool = True,
) -> Equations | Refusal:
    """Adds the Python functions to what is written in CUDA C."""
    sources, places, function = written.sources, written.device_events, fun
    try:
        tracing = Tracing(span, y0, written.args)
        if callable(fun):
            sources = sources._replace(rhs=tracing.right_hand_side(fun, vectorized))
        for place, event in enumerate(events):
            function = event.source
            is_wanted = compiles_events and len(places) < MAX_TRACED_EVENTS
            if callable(function) and (found := tracing.event(place, function, is_wanted)):
                sources = sources._replace(events=(*sources.events, found))
                places = (*places, place)
        actions = {}
        for place, event in enumerate(events):
            if callable(function := event.action):
                actions[place] = tracing.action(place, function, len(places) == len(events))
    except Untraceable as error:
        refusal = refusal_of(function, error)
        if error.is_pitfall:
            raise refusal.error() from None
        return refusal._replace(uses_device=error.uses_device and function is fun)
    is_parted = len(written.device_events) < len(places) < len(events)
    if is_parted and any(event.action for event in events):
        return traced(written, fun, events, span, y0, vectorized, compiles_events=False)
    if actions and all(actions.values()):
        found_actions = tuple((places.index(place), x) for place, x in actions.items() if x)
        sources = sources._replace(actions=found_actions)
    _latest.replace(tracing.recorded, spared="observer")
    sources = sources._replace(first_argument=len(tracing.values))
    rhs = tracing.recorded.get("rhs")
    graph = (rhs.structure, rhs.constants) if rhs else None
    return Equations(sources, [*tracing.values, *written.args], places, graph=graph)


def _continued(equations: Equations, span: tuple[float, float], y0: State) -> Tracing:
    """For one more function, whose values follow those of the earlier ones."""
    first = equations.sources.first_argument
    tracing = Tracing(span, y0, equations.args[first:])
    tracing.values += equations.args[:first]
    return tracing


def _extended(equations: Equations, sources: Sources, values: Sequence[Any]) -> Equations:
    args = [*values, *equations.args[equations.sources.first_argument :]]
    return equations._replace(sources=sources._replace(first_argument=len(values)), args=args)


def traced_jac(
    equations: Equations,
    jac: Callable[..., Any],
    span: tuple[float, float],
    y0: State,
    check: Callable[[tuple[int, ...]], None],
) -> Equations | Refusal:
    """Adds the user's `jac`, whose result is flattened. `check` gets its shape."""
    try:
        tracing = _continued(equations, span, y0)
        sources = equations.sources._replace(jac=tracing.jac(jac, check))
    except Untraceable as error:
        return refusal_of(jac, error)
    return _extended(equations, sources, tracing.values)


def traced_observer(
    equations: Equations, observe: Callable[..., Any], span: tuple[float, float], y0: State
) -> Equations | Refusal:
    try:
        tracing = _continued(equations, span, y0)
        sources = equations.sources._replace(observer=tracing.observer(observe))
    except Untraceable as error:
        if error.is_pitfall:
            raise refusal_of(observe, error).error() from None
        return refusal_of(observe, error)
    _latest.add(tracing.recorded)
    return _extended(equations, sources, tracing.values)
