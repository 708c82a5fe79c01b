"""The user's equations, in CUDA C or as a Python function. Nothing here knows of a method."""

from gpukern.ode._system._cuda import describe, layouts
from gpukern.ode._system._description import (
    Call,
    Equations,
    Form,
    Gauge,
    Problem,
    Sharing,
    Sources,
    Survey,
    System,
    Traced,
)
from gpukern.ode._system._eager import EagerFunction
from gpukern.ode._system._equations import read_equations, with_observer
from gpukern.ode._system._events import Event, has_actions, listed_events
from gpukern.ode._system._refusal import OBSERVED_ON_HOST, Refusal
from gpukern.ode._system._sources import (
    JAC_NAMESPACE,
    filled_in,
    headers_of,
    in_namespace,
    problem_for,
    read_sources,
    unit,
    with_jac,
)

__all__ = [
    "JAC_NAMESPACE",
    "OBSERVED_ON_HOST",
    "Call",
    "EagerFunction",
    "Equations",
    "Event",
    "Form",
    "Gauge",
    "Problem",
    "Refusal",
    "Sharing",
    "Sources",
    "Survey",
    "System",
    "Traced",
    "describe",
    "filled_in",
    "has_actions",
    "headers_of",
    "in_namespace",
    "layouts",
    "listed_events",
    "problem_for",
    "read_equations",
    "read_sources",
    "unit",
    "with_jac",
    "with_observer",
]
