"""gpukern.ode.EnsembleSolution"""

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _html, _pickling
from gpukern._array import asarray
from gpukern._core import DeviceArray
from gpukern.ode import _plots
from gpukern.ode._job import Status
from gpukern.ode._mistakes import explain_end
from gpukern.ode._occurrences import padded
from gpukern.ode._solution import UNKNOWN_ORIGIN, describe_states, describe_times

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_FAILURES_SHOWN = 3
# The arrays that a solution may have besides y, or else None. Each has the members first.
OPTIONAL = (
    *("global_error", "observed", "sensitivities", "observed_sensitivities"),
    *("event_counts", "_event_times", "_event_states"),
)

# How a member's solve ended. Pickles hold it, unlike the solver's Control, which may change.
ENDING = np.dtype(
    [
        *[("t", "f8"), ("step", "f8"), ("nfev", "i8")],
        *[("status", "i4"), ("attempts", "i4"), ("worst", "i4")],
        *[("njev", "i4"), ("nlu", "i4")],
    ]
)


def _as_endings(records: NDArray[Any]) -> NDArray[Any]:
    """Pickles from before the implicit methods lack their counts."""
    endings = np.zeros(records.shape, ENDING)
    for name in set(ENDING.names or ()) & set(records.dtype.names or ()):
        endings[name] = records[name]
    return endings


class EnsembleSolution:
    """What solve_ensemble returns.

    Its arrays are on the device if `y0` was, and otherwise NumPy's. Members that form a grid have
    its axes in place of their own. An attribute that the solve did not ask for is None.

    Attributes
    ----------
    t
        The times.
    y
        The states, of shape (members, N, times); NaN at the times that a member did not reach.
        With `observe`, only the last of them.
    global_error, observed, sensitivities, observed_sensitivities
        As in a Solution, with the members first.
    event_counts
        The number of all occurrences, of shape (members, events).
    form, source, method
        As in a Solution.
    """

    y: Any
    global_error: Any = None
    observed: Any = None
    sensitivities: Any = None  # (members, N, P, len(t)), with a Vary among args
    observed_sensitivities: Any = None
    event_counts: Any = None
    _event_times: Any = None  # by member, event and number, as far as any member has one
    _event_states: Any = None

    def __init__(
        self,
        t: NDArray[np.float64],
        arrays: Mapping[str, Any],
        records: Any,
        *,
        max_events: int = 0,
        form: str | None = None,
        source: str | None = None,
        method: str | None = None,
    ) -> None:
        """`arrays` are y and any that are OPTIONAL. `records` has an ENDING for each member or, on
        a device until needed, a Control."""
        self.t, self._records, self._max_events = t, records, max_events
        vars(self).update(arrays)
        self.form, self.source, self.method = form, source, method

    def _arrays(self) -> dict[str, Any]:
        return {name: x for name in ("y", *OPTIONAL) if (x := getattr(self, name)) is not None}

    def _as_grid(self, shape: tuple[int, ...]) -> "EnsembleSolution":
        for name, x in (self._arrays() | {"_records": self._records}).items():
            setattr(self, name, x.reshape(*shape, *x.shape[1:]))
        self.t = self.t if self.t.ndim == 1 else self.t.reshape(*shape, 1)
        return self

    def _place(self, values: NDArray[Any]) -> Any:
        return asarray(values, device=self.y.device) if isinstance(self.y, DeviceArray) else values

    @functools.cached_property
    def status(self) -> Any:
        """For each member, 0 at the end, 1 after a terminal event and -1 after a failure."""
        status = np.asarray(self._records["status"])
        has_stopped = status == Status.STOPPED_BY_EVENT
        return self._place(
            np.where(has_stopped, 1, -1 * (status != Status.FINISHED)).astype(np.int32)
        )

    @functools.cached_property
    def t_events(self) -> list[Any] | None:
        """For each event, its first times: of shape (members, max_events), padded with NaN."""
        return self._by_event(self._event_times)

    @functools.cached_property
    def y_events(self) -> list[Any] | None:
        """For each event, the states then, before any action: (members, max_events, N)."""
        return self._by_event(self._event_states)

    def _by_event(self, array: Any) -> list[Any] | None:
        if array is None:
            return None
        axis = self._records.ndim
        of_events = (array[(*[slice(None)] * axis, k)] for k in range(array.shape[axis]))
        return [padded(x, axis, self._max_events) for x in of_events]

    @functools.cached_property
    def nfev(self) -> Any:
        """For each member, the evaluations of the right-hand side."""
        return self._count("nfev")

    @functools.cached_property
    def njev(self) -> Any:
        """For each member, the Jacobians that were taken."""
        return self._count("njev")

    @functools.cached_property
    def nlu(self) -> Any:
        """For each member, the matrices that were factored."""
        return self._count("nlu")

    def _count(self, name: str) -> Any:
        return self._place(np.ascontiguousarray(np.asarray(self._records[name])))

    @property
    def success(self) -> bool:
        """Whether every member reached the end or a terminal event."""
        return not self._records.size or bool(
            self._records["status"].max() <= Status.STOPPED_BY_EVENT
        )

    @property
    def message(self) -> str:
        """How many members ended in each way, and why the first failed one did."""
        status = np.asarray(self.status)
        ways = {0: "reached the end", 1: "stopped at a terminal event", -1: "failed"}
        counts = {way: np.count_nonzero(status == code) for code, way in ways.items()}
        parts = [f"{count:,} {way}" for way, count in counts.items() if count]
        message = f"Of {status.size:,} members, {', '.join(parts) or 'none failed'}."
        for member in np.argwhere(status < 0)[:1].tolist():
            message += f" Member {', '.join(map(str, member))}: {self.explain(tuple(member))}"
        return message

    def explain(self, member: int | tuple[int, ...]) -> str:
        """How one member's solve ended: for a failure, the time, cause and worst component."""
        record = np.asarray(self._records[member])[()]
        message = explain_end(record, self.form, self.source, self._records.size)
        # See kernels/ode/stiffness.cuh.
        is_explicit = self.method != "auto" and not record["nlu"]
        if is_explicit and record["status"] in (Status.STEP_TOO_SMALL, Status.NOT_FINITE):
            message += ' A stiff problem can cause this too; for one, use method="auto".'
        return message

    def plot(
        self,
        components: int | Iterable[int] | None = None,
        *,
        members: int | Iterable[int] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw `components`, by default the first 10, with matplotlib, on `ax` or in a new figure.

        Each of `members` has a line against time; by default up to 100 do, evenly chosen. With only
        one time, the values are drawn against the member's number, or for a grid of two axes, the
        first of `components` is an image. Returns the Axes.
        """
        return _plots.plot_ensemble(self, components, members, ax)

    def _endings(self) -> NDArray[Any]:
        return _as_endings(np.asarray(self._records))

    def __getstate__(self) -> _pickling.State:
        origin = {name: getattr(self, name) for name in UNKNOWN_ORIGIN}
        own = ("t", "y", "status", "nfev", "njev", "nlu", "_records", *origin)
        own += ("t_events", "y_events", "_max_events", *OPTIONAL)
        arrays = {name.lstrip("_"): x for name, x in self._arrays().items()}
        state = {"t": self.t, **arrays, "endings": self._endings(), **origin}
        state["max_events"] = self._max_events
        return _pickling.stamp(state | {"attributes": _pickling.added_attributes(self, *own)})

    def __setstate__(self, state: _pickling.State) -> None:
        state = UNKNOWN_ORIGIN | _pickling.unstamp(state, "EnsembleSolution")
        origin = {name: state[name] for name in UNKNOWN_ORIGIN}
        endings = _as_endings(state["endings"])
        arrays = {x: state[x.lstrip("_")] for x in ("y", *OPTIONAL) if x.lstrip("_") in state}
        room = state.get("max_events", 0)
        EnsembleSolution.__init__(self, state["t"], arrays, endings, max_events=room, **origin)
        vars(self).update(state["attributes"])

    def __repr__(self) -> str:
        return f"<EnsembleSolution of shape {self.y.shape}>"

    def _repr_html_(self) -> str:
        failed, nfev = np.argwhere(np.asarray(self.status) < 0), np.asarray(self.nfev)
        times = describe_times(self.t) if self.t.ndim == 1 else "each member's end"
        facts = {"t": times, "y": describe_states(self.y)}
        if self.observed is not None:
            facts["observed"] = describe_states(self.observed)
        if nfev.size:
            each = f"{nfev.min():,} to {nfev.max():,} a member"
            facts["evaluations"] = f"{each}, {nfev.sum():,} in all"
        if self.event_counts is not None and nfev.size:
            for event, counts in enumerate(np.asarray(self.event_counts).reshape(nfev.size, -1).T):
                facts[f"event {event}"] = f"{counts.min():,} to {counts.max():,} times a member"
        for member in failed[:MAX_FAILURES_SHOWN].tolist():
            facts[f"member {', '.join(map(str, member))}"] = self.explain(tuple(member))
        outcome = f"{len(failed):,} failed" if failed.size else "all finished"
        summary = f"of {nfev.size:,} members: {outcome}"
        return _html.page("EnsembleSolution", summary, _html.facts(facts))
