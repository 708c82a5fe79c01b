"""Adaptive ODE solving and error estimation, with the step loop on the device."""

from gpukern.ode._dense import Interpolant
from gpukern.ode._ensemble import solve_ensemble
from gpukern.ode._inputs import Each, Vary
from gpukern.ode._ivp import solve_ivp
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._methods import Tableau
from gpukern.ode._solution import Solution, Steps
from gpukern.ode._step import step
from gpukern.ode._system import Event

__all__ = [
    "Each",
    "EnsembleSolution",
    "Event",
    "Interpolant",
    "Solution",
    "Steps",
    "Tableau",
    "Vary",
    "solve_ensemble",
    "solve_ivp",
    "step",
]

# Reprs and pickles name a class by its module, and only this one is public.
for _class in (Each, EnsembleSolution, Event, Interpolant, Solution, Steps, Tableau, Vary):
    _class.__module__ = __name__
