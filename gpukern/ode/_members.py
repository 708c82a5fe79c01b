"""gpukern.ode.EnsembleSolution"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _html, _pickling
from gpukern._array import asarray
from gpukern._core import DeviceArray
from gpukern.ode._job import Status, describe_end
from gpukern.ode._solution import UNKNOWN_ORIGIN, describe_states, describe_times

MAX_FAILURES_SHOWN = 3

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
    endings = np.zeros(len(records), ENDING)
    for name in set(ENDING.names or ()) & set(records.dtype.names or ()):
        endings[name] = records[name]
    return endings


class EnsembleSolution:
    """What solve_ensemble returns.

    `y` has shape (members, N, len(t)), and is NaN at the times that a failed member did not reach.
    It, `status` and the counts are NumPy arrays if `y0` was one, and otherwise device arrays.
    With `observe`, `observed` is the same of shape (members, K, len(t)), and `y` has the last time.
    `form`, `source` and `method` are as in a Solution.
    """

    sensitivities: Any = None  # (members, N, P, len(t)), with a Vary among args
    observed_sensitivities: Any = None

    def __init__(
        self,
        t: NDArray[np.float64],
        y: Any,
        records: Any,
        *,
        form: str | None = None,
        source: str | None = None,
        method: str | None = None,
        observed: Any = None,
    ) -> None:
        """`records` has an ENDING for each member or, on a device until needed, a Control."""
        self.t, self.y, self._records = t, y, records
        self.form, self.source, self.method = form, source, method
        self.observed = observed

    def _place(self, values: NDArray[Any]) -> Any:
        return asarray(values, device=self.y.device) if isinstance(self.y, DeviceArray) else values

    @functools.cached_property
    def status(self) -> Any:
        """For each member, 0 if it reached the end and -1 if it failed."""
        failed = np.asarray(self._records["status"]) != Status.FINISHED
        return self._place(-failed.astype(np.int32))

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
        """Whether every member reached the end."""
        return not self._records.size or bool(self._records["status"].max() == Status.FINISHED)

    def explain(self, member: int) -> str:
        """How one member's solve ended: for a failure, the time, cause and worst component."""
        return describe_end(np.asarray(self._records[member])[()])

    def _endings(self) -> NDArray[Any]:
        return _as_endings(np.asarray(self._records))

    def __getstate__(self) -> _pickling.State:
        origin = {name: getattr(self, name) for name in UNKNOWN_ORIGIN}
        own = ("t", "y", "status", "nfev", "njev", "nlu", "_records", *origin)
        state = {"t": self.t, "y": self.y, "endings": self._endings(), **origin}
        return _pickling.stamp(state | {"attributes": _pickling.added_attributes(self, *own)})

    def __setstate__(self, state: _pickling.State) -> None:
        state = UNKNOWN_ORIGIN | _pickling.unstamp(state, "EnsembleSolution")
        origin = {name: state[name] for name in UNKNOWN_ORIGIN}
        endings = _as_endings(state["endings"])
        EnsembleSolution.__init__(self, state["t"], state["y"], endings, **origin)
        vars(self).update(state["attributes"])

    def __repr__(self) -> str:
        return f"<EnsembleSolution of shape {self.y.shape}>"

    def _repr_html_(self) -> str:
        failed, nfev = np.flatnonzero(np.asarray(self.status)), np.asarray(self.nfev)
        facts = {"t": describe_times(self.t), "y": describe_states(self.y)}
        if self.observed is not None:
            facts["observed"] = describe_states(self.observed)
        if nfev.size:
            each = f"{nfev.min():,} to {nfev.max():,} a member"
            facts["evaluations"] = f"{each}, {nfev.sum():,} in all"
        for member in failed[:MAX_FAILURES_SHOWN].tolist():
            facts[f"member {member}"] = self.explain(member)
        outcome = f"{len(failed):,} failed" if failed.size else "all finished"
        summary = f"of {len(nfev):,} members: {outcome}"
        return _html.page("EnsembleSolution", summary, _html.facts(facts))
