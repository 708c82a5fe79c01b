"""What solve_ivp returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core, _html, _pickling
from gpukern.ode import _plots
from gpukern.ode._dense import Interpolant

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Vector = NDArray[np.float64]

# What the solutions in pickles before format 3 lack.
UNKNOWN_ORIGIN: _pickling.State = {"form": None, "source": None, "method": None}


def describe_times(t: Vector) -> str:
    if len(t) < 2:
        return f"{t[0]:g}" if len(t) else "none"
    return f"{len(t):,} times from {t[0]:g} to {t[-1]:g}"


def describe_states(y: Any) -> str:
    place = "" if isinstance(y, np.ndarray) else f" on {y.device}"
    return f"{y.dtype} {y.shape}{place}"


class _Record:
    """It is pickled as its fields."""

    def __getstate__(self) -> _pickling.State:
        return _pickling.stamp(vars(self))

    def __setstate__(self, state: _pickling.State) -> None:
        vars(self).update(_pickling.unstamp(state, type(self).__name__))


@dataclass(frozen=True, eq=False, kw_only=True)
class Steps(_Record):
    """Every attempted step: its start `t`, signed size `h` and error norm, as NumPy arrays.

    An attempt is `accepted` if its `error` is below 1.
    """

    t: Vector
    h: Vector
    error: Vector
    accepted: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.t)


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution(_Record, Mapping[str, Any]):
    """What solve_ivp returns. As with SciPy's result, `sol["y"]` is `sol.y`.

    States are device arrays if `y0` was one, and otherwise NumPy arrays. An attribute that the
    solve did not ask for is None.

    Attributes
    ----------
    t
        The times.
    y
        The states, of shape (N, times). With `observe`, only the last of them.
    status
        0 at the end of the span, 1 after a terminal event and -1 after a failure.
    message
        How it ended. For a failure, the time, the cause and the worst component.
    sol
        With `dense_output`, an Interpolant.
    t_events, y_events
        For each event, its times and the states at them.
    global_error
        An estimate of `y` minus the true solution.
    observed
        The K values of `observe`, of shape (K, times).
    sensitivities, observed_sensitivities
        The derivatives of `y` and of `observed` by the P values that are in a Vary. Their shapes
        are (N, P, times) and (K, P, times).
    steps
        Every attempted step, as Steps.
    nfev, njev, nlu
        The numbers of evaluations, Jacobians and factorisations.
    form
        How the model ran: "traced", "cuda", or called with "numpy" or "device" arrays.
    source
        Its CUDA C, as traced or with the placeholders filled in.
    method, methods
        The method's name; and the time and the name of each method that "auto" took up.
    """

    t: Vector
    y: Any
    sol: Interpolant | None
    t_events: list[Vector] | None
    y_events: list[Any] | None
    nfev: int
    status: int
    message: str
    steps: Steps
    global_error: Any
    sensitivities: Any = None
    observed_sensitivities: Any = None
    njev: int = 0
    nlu: int = 0
    form: str | None = None
    source: str | None = None
    method: str | None = None
    methods: tuple[tuple[float, str], ...] = ()
    observed: Any = None

    # A Mapping would compare the arrays, and have no hash.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __setstate__(self, state: _pickling.State) -> None:
        absent = dict.fromkeys(["observed", "sensitivities", "observed_sensitivities"])
        super().__setstate__(UNKNOWN_ORIGIN | {"methods": ()} | absent | state)

    @property
    def success(self) -> bool:
        """Whether it reached the end of the span or a terminal event."""
        return self.status >= 0

    def __getitem__(self, name: str) -> Any:
        if name != "success" and name not in vars(self):
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter([*vars(self), "success"])

    def __len__(self) -> int:
        return len(vars(self)) + 1

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """It is one item of an array, as a dict is. NumPy would take it for a list of its keys."""
        if dtype is not None and np.dtype(dtype) != object:
            raise TypeError(f"a Solution is no array of {np.dtype(dtype)}; its states are in .y")
        if copy not in (None, True):
            raise ValueError("an array that holds a Solution is new, so copy must be None or True")
        holder = np.empty((), object)
        holder[()] = self
        return holder

    def plot(
        self, components: int | Iterable[int] | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the solution against time with matplotlib, on `ax` or in a new figure.

        Each of `components` is a line; by default all are, up to 10. A larger system is an image
        of y, or of its modulus; with only one time, it is drawn against the component's number.
        With `observe`, its values take the place of the components. Returns the Axes.
        """
        return _plots.plot(self, components, ax)

    def plot_errors(self, *, axes: "Iterable[Axes] | None" = None) -> "list[Axes]":
        """Draw every attempt's step size and error norm against time, with the rejections marked.

        With `global_error=True`, a third panel has the largest estimate among the components.
        `axes` has an Axes for each panel; by default they are in a new figure. Returns them.
        """
        return _plots.plot_errors(self, axes)

    def _repr_html_(self) -> str:
        steps, error = self.steps, self.global_error
        sizes = abs(steps.h[steps.accepted])
        facts = {
            "t": describe_times(self.t),
            "y": describe_states(self.y),
            "steps": f"{len(sizes):,} accepted, {len(steps) - len(sizes):,} rejected",
            "evaluations": f"{self.nfev:,}",
        }
        if self.observed is not None:
            facts["observed"] = describe_states(self.observed)
        if sizes.size:
            facts["step sizes"] = f"{sizes.min():.3g} to {sizes.max():.3g}"
        for event, times in enumerate(self.t_events or ()):
            facts[f"event {event}"] = describe_times(times)
        if error is not None and error.size:
            largest = abs(error).max() if isinstance(error, np.ndarray) else _core.max_error(error)
            facts["largest global error"] = f"{largest:.3g} (estimated)"
        outcome = "Solution" if self.success else "Failed solution"
        return _html.page(outcome, self.message, _html.facts(facts))

    def __repr__(self) -> str:
        return (
            f"<Solution of shape {self.y.shape} after {len(self.steps)} attempts: {self.message}>"
        )
