"""What the host and the solver's kernel tell each other, as in kernels/ode/job.cuh."""

import enum
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpukern._core import DeviceArray


class Status(enum.IntEnum):
    """Pickles of ensembles hold these numbers, so they stay."""

    RUNNING = 0
    FINISHED = 1
    STOPPED_BY_EVENT = 2
    BAD_STATE = 3
    BAD_SLOPE = 4
    STEP_TOO_SMALL = 5
    NOT_FINITE = 6
    TOO_MANY_STEPS = 7
    STIFF = 8
    SINGULAR = 9
    UNCONVERGED = 10
    NEWTON_FAILED = 11
    INCONSISTENT = 12
    STIFF_TOO_SMALL = 13
    STIFF_NOT_FINITE = 14
    OSCILLATORY = 15
    HIGH_INDEX = 16
    BELOW_MIN_STEP = 17
    SWITCHING = 18
    OUT_OF_TIME = 19
    PILED_UP = 20
    BAD_ACTION = 21
    RAN_AWAY = 22
    STIFF_RAN_AWAY = 23
    WRONG_JACOBIAN = 24


class Kind(enum.IntEnum):
    """Of the method that a member wants next."""

    EXPLICIT = 0
    STABILISED = 1  # any that is for stiff problems
    IMPLICIT = 2


@dataclass
class Space:
    y0: DeviceArray
    y0_stride: int
    work: DeviceArray | None
    scratch: DeviceArray | None
    summary: DeviceArray
    intermediates: DeviceArray | None = None
    tables: DeviceArray | None = None
    arrays: DeviceArray | None = None
    locals: None = None
    mass: DeviceArray | None = None
    jacobian: DeviceArray | None = None
    supplied: int = 0
    resume: bool = False


class Tolerances(NamedTuple):
    rtol: float
    atol: float
    rtols: DeviceArray | None
    atols: DeviceArray | None


@dataclass(kw_only=True)
class Job:
    members: int
    t0: float
    t_end: float
    first_step: float = 0  # to have it chosen
    max_step: float = math.inf
    tolerances: Tolerances
    step_limit: int
    mesh_count: int = 0
    mesh: DeviceArray | None = None
    slice: int = 0
    controls: DeviceArray | None = None
    memories: DeviceArray | None = None
    marks: DeviceArray | None = None

    times: DeviceArray | None = None
    time_count: int = -1
    out: DeviceArray | None = None
    member_stride: int = 0
    component_stride: int = 0
    time_stride: int = 0
    starts: DeviceArray | None = None
    polynomials: DeviceArray | None = None
    step_room: int = -1

    observed: DeviceArray | None = None
    first_observed: DeviceArray | None = None

    log: DeviceArray | None = None
    log_room: int = -1

    may_end_early: bool = False
    scans: DeviceArray | None = None
    occurrences: DeviceArray | None = None
    event_states: DeviceArray | None = None
    event_room: int = 0

    breakpoint_count: int = 0
    breakpoints: DeviceArray | None = None
    pieces: DeviceArray | None = None

    legs: DeviceArray | None = None
    handover: DeviceArray | None = None
    is_later_leg: bool = False
    is_second_try: bool = False
    keeps_method: bool = False
    leg_end: float = math.nan
    min_step: float = 0

    is_mending: bool = False

    first_scan: DeviceArray | None = None
    event_counts: DeviceArray | None = None
    event_times: DeviceArray | None = None

    acted: DeviceArray | None = None
    acts_on_host: bool = False

    spans: DeviceArray | None = None
    halves: DeviceArray | None = None
    by_stiff_method: DeviceArray | None = None


_CAUSES = {
    Status.BAD_STATE: "y0 is not finite in component {worst}",
    Status.BAD_SLOPE: "the right-hand side is not finite at the start, in component {worst}",
    Status.STEP_TOO_SMALL: "the step size fell to the spacing of numbers near t. The solution may "
    "be singular there, or the tolerances too tight; the worst component is {worst}",
    Status.NOT_FINITE: "every further step, however small, gives values that are not finite, first "
    "in component {worst}",
    Status.TOO_MANY_STEPS: "step_limit was reached, after {attempts} attempts; the worst component "
    "is {worst}",
    Status.STIFF: "the problem looks stiff. Stability holds the steps near {step:.3g}, too small "
    'to finish within step_limit; use method="auto". The worst component is {worst}',
    Status.STIFF_TOO_SMALL: "the problem looks stiff, which can throw an explicit method off the "
    'solution, and the step size fell to the spacing of numbers near t. Use method="auto"; if that '
    "fails too, the solution may be singular there. The worst component is {worst}",
    Status.STIFF_NOT_FINITE: "the problem looks stiff, which can throw an explicit method off the "
    'solution; use method="auto". Every further step, however small, gives values that are not '
    "finite, first in component {worst}",
    Status.OUT_OF_TIME: "the span is endless, no terminal event has occurred, and the next step "
    "would overflow",
    Status.PILED_UP: "event {worst} and its action pile up at this time, as do the bounces of a "
    "ball that comes to rest. To go on, let the action change to a state in which it ceases",
    Status.BAD_ACTION: "an event's action gave a state that is not finite in component {worst}",
    Status.RAN_AWAY: "component {worst} became negative while it was too small for the tolerances "
    "to control, and is running away, though it would not fall at 0. Use a smaller atol",
    Status.STIFF_RAN_AWAY: "the problem looks stiff, which can throw an explicit method off the "
    "solution. Component {worst} has become negative and is running away, though it would not "
    'fall at 0. Use method="auto", or a smaller atol',
    Status.WRONG_JACOBIAN: "`jac`, or the pattern that `jac_sparsity`, `lband` or `uband` gives, "
    "disagrees with the right-hand side in row {worst}, and the steps have fallen to {step:.3g}, "
    "too small to finish within step_limit. Correct it, or leave it out",
    Status.BELOW_MIN_STEP: "the tolerances need a step below min_step; the worst component is "
    "{worst}",
    Status.OSCILLATORY: "the problem oscillates with little damping, and RKC2 makes such modes "
    'grow and drift; it is for diffusion. Use method="auto". The worst component is {worst}',
    Status.SINGULAR: "the matrix of the implicit step is singular in component {worst}, however "
    "small the step. With `mass`, the constraints may not fix the algebraic unknowns (index 1)",
    Status.UNCONVERGED: "the iterative linear solver does not converge, however small the step; "
    "the worst component is {worst}",
    Status.NEWTON_FAILED: "Newton's iteration does not converge, however small the step. The "
    "solution may be singular there, or `jac` wrong; the worst component is {worst}",
    Status.HIGH_INDEX: "the constraints that a singular `mass` sets do not fix component {worst} "
    "here. Either the system's index is above 1, or their derivative happens to be singular at "
    "this state; then start the algebraic unknowns nearer their values",
    Status.INCONSISTENT: "the state does not meet the constraints that a singular `mass` sets, and "
    "Newton's iteration finds none near it that does; the worst component is {worst}",
}


def describe_end(control: Any) -> str:
    """Why a solve ended, from its Control."""
    status = Status(int(control["status"]))
    if status == Status.FINISHED:
        return "The solver reached the end of the span."
    if status == Status.STOPPED_BY_EVENT:
        return f"A terminal event occurred at t = {control['t']}."
    fields = {name: control[name] for name in ("worst", "attempts", "step")}
    return f"The solve failed at t = {control['t']}: {_CAUSES[status].format(**fields)}."
