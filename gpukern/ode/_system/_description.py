"""What is known about the user's equations."""

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpukern._compile import CType, Rendering, Snapshot
from gpukern._core import Device
from gpukern.ode._system._refusal import Refusal

if TYPE_CHECKING:
    from gpukern._trace import Structure, Teamwork


class Form(enum.Enum):
    COMPONENT = enum.auto()
    PREPARED = enum.auto()  # by component, after a pass for what they have in common
    WHOLE = enum.auto()
    PYTHON = enum.auto()


class Sharing(enum.Enum):
    """How a team computes a function of the whole state; see kernels/ode/observers.cuh."""

    ALONE = enum.auto()
    SUMS = enum.auto()  # of a term for each component
    EACH = enum.auto()  # value by value
    PREPARED = enum.auto()  # the same, after passes for what they have in common


class Gauge(NamedTuple):
    """What such a function gives."""

    sharing: Sharing
    length: int
    dtype: np.dtype[Any]
    returns: bool = False  # its one value or term, instead of filling an array
    bytes: int = 0  # for the arrays that its passes keep


class Call(NamedTuple):
    """One of the user's functions."""

    name: str
    leading: tuple[str, ...]  # what the solver passes first, in C++
    parameters: tuple[tuple[str, CType], ...]  # the rest, which take `args`
    has_raw_state: bool  # a pointer, and not only a gk::State
    first_argument: int = 0  # where in `args` its own start
    gauge: Gauge | None = None  # if the team calls it together


class Survey(NamedTuple):
    """What the compiled code shows, whatever its arguments will be."""

    # The farthest that rhs can read, if that is certain and evaluating it twice does no harm.
    reach: int | None = None
    sums_in_loop: bool = False  # or otherwise reads numbers in one, as for a row of a matrix
    instructions: int = 0  # of rhs
    time_users: frozenset[int] = frozenset([0])  # 0 for rhs, and from 1 for the events
    # rhs may divide by what depends on the state, or take a root, a power or a logarithm of that
    has_poles: bool = True
    has_poles_in_time: bool = True  # the same of the time, if it uses that
    has_jumps: bool = False  # These three are a trace's; see its Model.
    saturates: bool = False
    saturates_if_positive: bool = False
    has_effects: bool = False  # rhs writes or prints
    has_stores: bool = False  # in rhs or an event, to memory that outlives the call
    written_variables: tuple[str, ...] = ()
    # From component i to each that it reads, where there is a reach and the code is the user's.
    distances: frozenset[int] | None = None
    wraps: bool = True  # They may be taken periodically.


@dataclass(frozen=True)
class Traced:
    """The CUDA C of a Python function, which needs no compile to be understood."""

    text: str
    first_argument: int
    call: Call = field(compare=False)
    survey: Survey = field(compare=False)
    headers: tuple[str, ...] = field(compare=False)  # in kernels/
    form: Form = field(compare=False)
    teamwork: "Teamwork | None" = field(compare=False)


class Sources(NamedTuple):
    """The user's code, filled in. It needs no files, and belongs to no device."""

    rhs: Rendering | Traced | None  # None for a Python function that is not traced
    events: tuple[str | Traced, ...]
    headers: Snapshot  # the user's, so that editing one is noticed
    first_argument: int = 0  # The constants of traced functions come before the user's `args`.
    jac: str | Traced | None = None  # the user's, if it is compiled
    jacobian: Hashable = None  # for an implicit method: a Recipe of gpukern/ode/_jacobians
    observer: str | Traced | None = None  # `observe`, if it is compiled
    actions: tuple[tuple[int, str | Traced], ...] = ()  # each with its place among `events`

    @property
    def written(self) -> list[str]:
        """The user's CUDA C besides the right-hand side."""
        parts = (*self.events, *dict(self.actions).values(), self.jac, self.observer)
        return [x for x in parts if isinstance(x, str)]

    @property
    def rhs_text(self) -> str | None:
        return self.rhs.text if self.rhs else None


class Equations(NamedTuple):
    sources: Sources
    args: Sequence[Any]  # for the sources; the user's own start at sources.first_argument
    # For each of sources.events, its place among those given. The others are called on the host.
    device_events: tuple[int, ...]
    refusal: Refusal | None = None  # why the Python functions are not traced, if that was tried
    graph: "tuple[Structure, Sequence[Any]] | None" = None  # of a traced rhs, and its constants
    jac: Any = None  # the user's, if it is on the host: its constant entries, or a CalledJac

    @property
    def form(self) -> str | None:
        """As Solution.form names it. None for a function that is called."""
        if self.sources.rhs is None:
            return None
        return "traced" if isinstance(self.sources.rhs, Traced) else "cuda"

    @property
    def needed_args(self) -> Sequence[Any]:
        """Without the user's own, which may not even pickle, if all that takes them is traced."""
        sources = self.sources
        is_all_traced = self.form == "traced" and not sources.written
        return self.args[: sources.first_argument] if is_all_traced else self.args


class Problem(NamedTuple):
    """All that decides what the user's code means. Compiles are remembered by it."""

    sources: Sources
    device: Device
    dtype: np.dtype[Any]
    size: int
    reach: int | None  # as promised


class System(NamedTuple):
    problem: Problem
    form: Form
    rhs: Call | None
    events: tuple[Call, ...]
    survey: Survey
    has_switches: bool = False  # the right-hand side's source defines is_same_piece
    jac: Call | None = None
    actions: tuple[Call, ...] = ()
    observer: Call | None = None

    @property
    def observed(self) -> Gauge | None:
        return self.observer.gauge if self.observer else None

    @property
    def is_traced(self) -> bool:
        return isinstance(self.problem.sources.rhs, Traced)

    @property
    def teamwork(self) -> "Teamwork | None":
        rhs = self.problem.sources.rhs
        return rhs.teamwork if isinstance(rhs, Traced) else None

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(
            x for x in (self.rhs, *self.events, *self.actions, self.jac, self.observer) if x
        )
