"""A system of no components, which SciPy solves in one step and no kernel is built for."""

from typing import Any

import numpy as np

from gpukern._core import empty
from gpukern.ode._dense import Interpolant
from gpukern.ode._inputs import Start
from gpukern.ode._job import Status, describe_end
from gpukern.ode._solution import Solution, Steps, Vector


def empty_solution(
    start: Start,
    span: tuple[float, float],
    times: Vector | None,
    method: str,
    *,
    dense: bool,
    global_error: bool,
) -> Solution:
    def nothing(*shape: int) -> Any:
        return empty(shape, start.y.dtype, device=start.y.device)

    t, none = np.array(span) if times is None else times, np.empty(0)
    ends = np.array([span[0], span[1] if span[1] != span[0] else np.nextafter(span[0], np.inf)])
    return Solution(
        t=t,
        y=start.deliver(nothing(0, t.size)),
        sol=Interpolant(ends, span[1], nothing(1, 1, 0), start.on_host) if dense else None,
        t_events=None,
        y_events=None,
        nfev=0,
        status=0,
        message=describe_end({"status": Status.FINISHED}),
        steps=Steps(t=none, h=none, error=none, accepted=np.empty(0, bool)),
        global_error=start.deliver(nothing(0, t.size)) if global_error else None,
        method=method,
        methods=((span[0], method),),
    )
