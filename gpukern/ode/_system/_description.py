"""What is known about the user's equations."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile import CType, Rendering, Snapshot
from gpukern._core import Device


class Sources(NamedTuple):
    """The user's code, filled in. It needs no files, and belongs to no device."""

    rhs: Rendering | None  # None for a Python function
    events: tuple[str, ...]
    headers: Snapshot  # the user's, so that editing one is noticed

    @property
    def rhs_text(self) -> str | None:
        return self.rhs.text if self.rhs else None


class Problem(NamedTuple):
    """All that decides what the user's code means. Compiles are remembered by it."""

    sources: Sources
    device: Device
    dtype: np.dtype[Any]
    size: int
    reach: int | None  # as promised


class Form(enum.Enum):
    COMPONENT = enum.auto()
    WHOLE = enum.auto()
    PYTHON = enum.auto()


class Call(NamedTuple):
    """One of the user's functions."""

    name: str
    leading: tuple[str, ...]  # what the solver passes first, in C++
    parameters: tuple[tuple[str, CType], ...]  # the rest, which take `args`
    has_raw_state: bool  # a pointer, and not only a gk::State


class Survey(NamedTuple):
    """What the compiled code shows, whatever its arguments will be."""

    # The farthest that rhs can read, if that is certain and evaluating it twice does no harm.
    reach: int | None = None
    sums_in_loop: bool = False  # or otherwise reads numbers in one, as for a row of a matrix
    instructions: int = 0  # of rhs
    time_users: frozenset[int] = frozenset([0])  # 0 for rhs, and from 1 for the events
    has_effects: bool = False  # rhs writes or prints
    has_stores: bool = False  # in rhs or an event, to memory that outlives the call
    written_variables: tuple[str, ...] = ()


class System(NamedTuple):
    problem: Problem
    form: Form
    rhs: Call | None
    events: tuple[Call, ...]
    survey: Survey
    layouts: Mapping[str, CType]  # of the structs in kernels/ode/job.cuh, by name in lower case

    @property
    def calls(self) -> tuple[Call, ...]:
        return (self.rhs, *self.events) if self.rhs else self.events
