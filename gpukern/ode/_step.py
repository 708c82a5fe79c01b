"""One embedded step, for a loop of the user's own."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpukern._core import empty
from gpukern.ode import _engine, _inputs, _solver, _system
from gpukern.ode._methods import find_method
from gpukern.ode._tableau import Tableau


def step(
    fun: str | Callable[..., Any],
    t: float,
    y: Any,
    h: float,
    method: str | Tableau = "RK45",
    args: Sequence[Any] | None = None,
    *,
    reach: int | None = None,
    params: Mapping[str, Any] | None = None,
) -> tuple[Any, Any]:
    """Take one step of size h from y at t. Returns the new state and its local error vector.

    `fun` and the rest are as for solve_ivp. The error is the new state minus the embedded one;
    DOP853 blends its two estimates per component. `gk.error_norm(err, y, y_new)` weighs it. The
    results are NumPy arrays if `y` is one, and otherwise device arrays.
    """
    start = _inputs.initial_state(y, (1,), "(N,)", "y")
    t, h = _inputs.real_number("t", t), _inputs.real_number("h", h)
    if not math.isfinite(t + h):
        raise ValueError(f"t and h must be finite, not {t} and {h}")
    if h and t + h == t:
        raise ValueError(f"h = {h} is too small to change t = {t}")
    problem = _system.equations(fun, start.y, find_method(method), params, reach)
    with start.y.device:
        arguments = _solver.upload(args)
        _engine.refuse_each(arguments)
        solver = _solver.build(problem, _solver.Task(one_step=True))
        engine = _engine.Engine(solver, fun, arguments, start.y)
        out = empty((2, start.y.size), start.y.dtype)
        engine.job.update(t0=t, t_end=t + h, out=out)
        while engine.launch()["request_count"]:
            continue
        new, error = start.deliver(out)
    return new, error
