"""From a Tableau to the constants of kernels/ode/methods/tableau.cuh."""

import functools
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from gpukern.ode._methods._method import Method
from gpukern.ode._methods._tableau import Tableau, Vector


def _stability_limit(a: Vector, last: int) -> float:
    """How far along the negative real axis h times a rate may be."""
    powers, growth = np.ones(len(a)), [1.0]
    for _ in range(last):
        growth.append(a[last] @ powers)
        powers = a @ powers
    x = np.arange(1, 20_000) / 100
    return float(x[np.argmax(abs(polynomial.polyval(-x, growth)) > 1)])


def _slope_change(tableau: Tableau, nodes: Vector) -> Vector:
    """Weights for a difference of slopes that comes only from a difference of states."""
    last, unit = tableau._last, np.eye(len(nodes))
    if same_time := np.flatnonzero(nodes[:last] == 1).tolist():
        return np.asarray(unit[last] - unit[same_time[-1]])
    return np.asarray(tableau._error)  # The smooth part cancels in it.


def braces(values: Any) -> str:
    return str(np.asarray(values).tolist()).replace("[", "{").replace("]", "}")


@functools.lru_cache(maxsize=32)
def explicit_method(tableau: Tableau) -> Method:
    a, last, interpolant = tableau._a, tableau._last, tableau._polynomial
    slopes = len(a)
    nodes = np.clip(a.sum(axis=1), 0, 1)
    nodes[nodes > 1 - 1e-13] = 1
    blends = tableau._coarse_error.size > 0
    coarse_error = tableau._coarse_error if blends else np.zeros(slopes)
    change = _slope_change(tableau, nodes)
    rows = [*a, tableau._error, coarse_error, change, change @ a, *interpolant]
    is_used_later = np.any([*a[last:], tableau._error, coarse_error, *interpolant], axis=0)
    idle = [s for s in range(1, last) if not is_used_later[s]]
    constants = {
        "LAST": last,
        "SLOPES": slopes,
        "IDLE_SLOPE": idle[0] if idle else slopes,
        "INTERPOLANT_SLOPES": sum(1 << s for s in range(slopes) if interpolant[:, s].any()),
        # Blending two estimates gives one of order 7 from those of 5 and 3.
        "ERROR_ORDER": tableau._order - 1 if blends else min(tableau._order, tableau._error_order),
        "DEGREE": len(interpolant),
        "BLENDS_ERRORS": blends,
        "STABILITY_LIMIT": _stability_limit(a, last),
        "NODES": braces(nodes),
        "WEIGHTS": braces(rows),
    }
    return Method(
        namespace="explicit_rk",
        headers=(("tableau.cuh", tuple(constants.items())), ("explicit.cuh", ())),
        order=tableau._order,
        degree=len(interpolant),
        live_vectors=slopes + 2,
        depth=slopes,
        misjudges_jumps=True,
    )
