"""gk.ode.Vary: a solve of the state together with its derivatives by some of `args`.

They obey equations of their own, which come from the traces. So the solver is called again for
that larger system, and its result is taken apart.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpukern._array import asarray, share_array, zeros
from gpukern._core import DeviceArray
from gpukern.ode import _grids, _inputs, _spans
from gpukern.ode._inputs import Each, State, Vary
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._solution import Solution
from gpukern.ode._system import Event, listed_events

MAX_VARIED = 1024  # The work for each grows with their number.
_WORST = re.compile(r"(?<=component )(is )?(\d+)")

Call = dict[str, Any]  # the arguments of solve_ivp or solve_ensemble, by name


def _is_varied(value: Any) -> bool:
    return isinstance(value.values if isinstance(value, Each) else value, Vary)


def is_wanted(args: Sequence[Any]) -> bool:
    return any(map(_is_varied, args))


def _numbers(value: Any) -> Any:
    _inputs.refuse_mask("Vary", value)
    shared = share_array(value)
    array = np.asarray(value if shared is None else shared)
    if array.dtype.kind == "c":
        raise TypeError("Vary takes real numbers; pass the real and imaginary parts as two of args")
    if array.dtype.kind not in "iuf" or array.dtype == np.float16:
        given = type(value).__name__ if array.dtype.kind == "O" else array.dtype
        raise TypeError(f"Vary takes a real number or an array of them, not {given}")
    if type(value) in (int, float):
        return float(value)
    return array.astype(np.float32 if array.dtype == np.float32 else float)[()]


def _unwrapped(value: Any) -> Any:
    """Vary and Each may be nested either way."""
    inner = value.values.value if isinstance(value, Each) else value.value
    if not isinstance(value, Each) and not isinstance(inner, Each):
        return _numbers(inner)
    rows = np.asarray(_numbers(inner.values if isinstance(inner, Each) else inner))
    if not rows.ndim:
        raise ValueError("Each needs an array with an entry for each member, not one value")
    return Each(rows)


def unwrapped(args: Sequence[Any]) -> list[Any]:
    return [_unwrapped(x) if _is_varied(x) else x for x in args]


def _places(args: Sequence[Any]) -> list[int]:
    return [k for k, x in enumerate(args) if _is_varied(x)]


def _scales(values: Sequence[Any]) -> Any:
    """Of the solver's columns, which are along the last axis."""
    rows = [
        x.values.reshape(len(x.values), math.prod(x.values.shape[1:]))
        if isinstance(x, Each)
        else np.ravel(x)
        for x in values
    ]
    leading = max(x.shape[:-1] for x in rows)
    joined = np.concatenate([np.broadcast_to(x, (*leading, x.shape[-1])) for x in rows], axis=-1)
    if not 1 <= joined.shape[-1] <= MAX_VARIED:
        raise ValueError(f"Vary takes 1 to {MAX_VARIED} values in all, not {joined.shape[-1]}")
    return np.maximum(abs(joined), 1)


class _Extended:
    """Its own `call` is that for the larger system. `places` are those of the varied args."""

    def __init__(
        self, call: Call, y0: State, span: tuple[float, float], places: Sequence[int]
    ) -> None:
        if not callable(call["fun"]) or call["trace"] not in (None, True):
            given = "trace=False" if callable(call["fun"]) else "a right-hand side in CUDA C"
            raise TypeError(
                f"gk.ode.Vary takes its derivatives from the trace of a Python function, so it "
                f"cannot go with {given}"
            )
        from gpukern.ode._system._varying import Varying

        args = call["args"]
        self._scales = _scales([args[k] for k in places])
        self.size, self.count = y0.shape[-1], self._scales.shape[-1] + 1
        self.functions = Varying(call["fun"], span, y0, args, places, call.get("vectorized", False))
        self.call = call | self._tolerances(call, y0)
        self.call |= {"fun": self.functions.right_hand_side(), "trace": True}
        self.call |= dict.fromkeys(_inputs.JacobianOptions._fields)  # A trace needs none.
        self.call["y0"] = self._start(y0)
        if call["mass"] is not None:
            from gpukern.ode._mass import Repeated

            self.call["mass"] = Repeated(call["mass"], self.count)
        if isinstance(call["observe"], str):
            raise TypeError("with gk.ode.Vary, observe must be a Python function, and not CUDA C")
        if callable(call["observe"]):
            self.call["observe"] = self.functions.observer(call["observe"])
        self.events = listed_events(call["events"])
        if self.events:
            self.call["events"] = list(map(self._event, self.events))

    def _start(self, y0: State) -> State:
        shape = (*y0.shape[:-1], self.count * self.size)
        if shape[-1] > _inputs.MAX_COMPONENTS:
            raise ValueError(f"the state and its sensitivities are {shape[-1]} numbers, over 2^30")
        on_device = isinstance(y0, DeviceArray)
        start = zeros(shape, y0.dtype, device=y0.device) if on_device else np.zeros(shape, y0.dtype)
        start[..., : self.size] = y0
        return start

    def _tolerances(self, call: Call, y0: State) -> Call:
        """In a mean over them all, the errors of the state or of one column could hide."""
        share = 1 if call["norm"] == "max" else self.count**-0.5
        rtol, atol = _inputs.tolerances(y0, call["rtol"], call["atol"])
        shares = {"rtol": np.maximum(rtol * share, _inputs.least_rtol(y0)), "atol": atol * share}
        return {name: np.tile(x, self.count) if np.ndim(x) else x for name, x in shares.items()}

    def _event(self, event: Event) -> Event:
        source, action = event.source, event.action
        if isinstance(source, str) or isinstance(action, str):
            raise TypeError(
                "with gk.ode.Vary, events must be Python functions, and not CUDA C; so must actions"
            )
        if action and self.call["mass"] is not None:
            raise ValueError("gk.ode.Vary cannot go with both mass and an action")
        extended = action and self.functions.action(source, action)
        return Event(self.functions.event(source), event.terminal, event.direction, extended)

    def rivals(self) -> list[tuple[int, int]]:
        """The pairs of events where, at one time, the first one's action could take the second off
        its root. The derivative of that one's time would then be wrong."""
        acting = {k: x.source for k, x in enumerate(self.events) if x.action and callable(x.source)}
        pairs = itertools.combinations(acting, 2)
        reading = {k for k in list(acting)[1:] if self.functions.reads_state(acting[k])}
        return [pair for pair in pairs if pair[1] in reading]

    def values(self, extended: Any, axis: int = -2) -> Any:
        """Without their columns, which follow along that axis. It keeps no more alive."""
        if extended is None or extended.ndim < 2:
            return extended
        first = slice(extended.shape[axis] // self.count)
        return extended[(..., first, *[slice(None)] * (-1 - axis))].copy()

    def parts(self, solution: Solution | EnsembleSolution) -> dict[str, Any]:
        """The fields that change, of those that both kinds of result have."""
        observed = solution.observed
        return {
            "y": self.values(solution.y),
            "sensitivities": self._sensitivities(solution.y),
            "global_error": self.values(solution.global_error),
            "observed": self.values(observed),
            "observed_sensitivities": None if observed is None else self._sensitivities(observed),
        }

    def _sensitivities(self, extended: Any) -> Any:
        """From (..., rows * (1 + P), times) to (..., rows, P, times)."""
        *members, length, times = extended.shape
        parts = extended.reshape((*members, self.count, length // self.count, times))
        scales = self._scales[..., None, :, None].astype(np.finfo(extended.dtype).dtype)
        if isinstance(extended, DeviceArray):
            scales = asarray(scales, device=extended.device)
        return parts[..., 1:, :, :].swapaxes(-3, -2) / scales


def _refuse_coincidence(pair: tuple[int, int], t_events: Sequence[Any]) -> None:
    """Each event's times are along the last axis, and NaN is none."""
    times = np.concatenate([np.asarray(t_events[k]) for k in pair], axis=-1)
    order = np.argsort(times)
    times, is_second = np.take_along_axis(times, order, -1), order >= t_events[pair[0]].shape[-1]
    coincide = np.diff(is_second) & (np.diff(times) <= 1e-12 * abs(times[..., 1:]))
    if coincide.any():
        raise ValueError(
            f"events {pair[0]} and {pair[1]} both act at t = {times[..., 1:][coincide][0]}, where "
            "gk.ode.Vary cannot tell how each moves. Make them one event with one action"
        )


def _follow_stop(system: _Extended, solution: Solution, stops: dict[int, list[Any]]) -> None:
    """The last output is at the terminal event, whose time has its own derivatives."""
    assert solution.t_events
    ends = [k for k in stops if solution.t[-1] in solution.t_events[k][-1:]]
    place = next(k for k in ends if len(solution.t_events[k]) >= system.events[k].terminal)
    state = np.array(solution.y[:, -1])
    for output, follow in zip((solution.y, solution.observed), stops[place], strict=False):
        values = follow(solution.t[-1], state)
        first = len(values) // system.count
        output[first:, -1] = values[first:]


def solve_one(solve: Callable[..., Solution], call: Call) -> Solution:
    y0, span = _inputs.checked_state(call["y0"], (1,), "(N,)"), _inputs.time_span(call["t_span"])
    system = _Extended(call | {"args": unwrapped(call["args"])}, y0, span, _places(call["args"]))
    outputs = [None, call["observe"]] if callable(call["observe"]) else [None]
    stops = {
        place: [system.functions.at_stop(event.source, observe) for observe in outputs]
        for place, event in enumerate(system.events)
        if event.terminal and call["t_eval"] is None and callable(event.source)
    }
    if stops and call["mass"] is not None:
        raise ValueError("with gk.ode.Vary and mass, a terminal event needs t_eval")
    solution = solve(**system.call)
    for pair in system.rivals():
        _refuse_coincidence(pair, solution.t_events or ())
    if stops and solution.status == 1:
        _follow_stop(system, solution, stops)
    y_events = solution.y_events and [system.values(x, -1) for x in solution.y_events]
    return dataclasses.replace(
        solution,
        **system.parts(solution),
        sol=solution.sol and solution.sol._of_first(system.size),
        y_events=y_events,
        message=_WORST.sub(lambda x: f"{x[1] or ''}{int(x[2]) % system.size}", solution.message),
    )


def solve_many(
    solve: Callable[..., EnsembleSolution], call: Call, y0: State, shape: _grids.Shape
) -> EnsembleSolution:
    """`shape` is that of the members."""
    t_span, args = call["t_span"], _grids.in_line(unwrapped(call["args"]), shape)
    if _spans.has_each(t_span):
        t_span = _grids.in_line(t_span, shape)
        span = _spans.read_spans(t_span, math.prod(shape))[1]
    else:
        span = _inputs.time_span(t_span)
    in_line = call | {"args": args, "t_span": t_span}
    system = _Extended(in_line, _grids.state_in_line(y0, shape), span, _places(call["args"]))
    solution = solve(**system.call)
    for pair in system.rivals():
        if np.asarray(solution.event_counts)[:, pair].max(initial=0) > call["max_events"]:
            raise ValueError(
                "with gk.ode.Vary and several actions, max_events must cover all their "
                "occurrences, to show that no two are at one time"
            )
        _refuse_coincidence(pair, solution.t_events or ())
    arrays = solution._arrays() | system.parts(solution)
    arrays["_event_states"] = system.values(solution._event_states, -1)
    records = solution._records
    if not solution.success:
        records = solution._endings()
        records["worst"] %= system.size
    origin = {"form": solution.form, "source": solution.source, "method": solution.method}
    result = EnsembleSolution(
        solution.t, arrays, records, max_events=solution._max_events, **origin
    )
    return result if len(shape) == 1 else result._as_grid(shape)
