"""gpukern.ode.EnsembleSolution"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _pickling
from gpukern._array._creation import asarray
from gpukern._core import DeviceArray
from gpukern.ode._engine import Status, describe_end

# How a member's solve ended. Pickles hold it, unlike the solver's Control, which may change.
ENDING = np.dtype(
    [
        *[("t", "f8"), ("step", "f8"), ("nfev", "i8")],
        *[("status", "i4"), ("attempts", "i4"), ("worst", "i4")],
    ]
)


class EnsembleSolution:
    """What solve_ensemble returns.

    `y` has shape (members, N, len(t)), and is NaN at the times that a failed member did not reach.
    It, `status` and `nfev` are NumPy arrays if `y0` was one, and otherwise device arrays.
    """

    def __init__(
        self,
        t: NDArray[np.float64],
        y: Any,
        records: Any,
        count_evaluations: Callable[[Any], Any] = operator.itemgetter("nfev"),
    ) -> None:
        """`records` has an ENDING for each member or, on a device until needed, a Control."""
        self.t, self.y = t, y
        self._records, self._count = records, count_evaluations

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
        return self._place(np.ascontiguousarray(self._count(np.asarray(self._records))))

    @property
    def success(self) -> bool:
        """Whether every member reached the end."""
        return not self._records.size or bool(self._records["status"].max() == Status.FINISHED)

    def explain(self, member: int) -> str:
        """How one member's solve ended: for a failure, the time, cause and worst component."""
        return describe_end(np.asarray(self._records[member])[()])

    def _endings(self) -> NDArray[Any]:
        records = np.asarray(self._records)
        endings = np.empty(len(records), ENDING)
        for name in ENDING.names or ():
            endings[name] = self._count(records) if name == "nfev" else records[name]
        return endings

    def __getstate__(self) -> _pickling.State:
        own = ("t", "y", "status", "nfev", "_records", "_count")
        state = {"t": self.t, "y": self.y, "endings": self._endings()}
        return _pickling.stamp(state | {"attributes": _pickling.added_attributes(self, *own)})

    def __setstate__(self, state: _pickling.State) -> None:
        state = _pickling.unstamp(state, "EnsembleSolution")
        EnsembleSolution.__init__(self, state["t"], state["y"], state["endings"])
        vars(self).update(state["attributes"])

    def __repr__(self) -> str:
        return f"<EnsembleSolution of shape {self.y.shape}>"

    def _repr_html_(self) -> str:
        from gpukern._notebook import _display

        return _display.to_html(self)
