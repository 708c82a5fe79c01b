"""Estimating the global error: solve again with each step halved, and compare (Richardson)."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray, typed_kernel, zeros
from gpukern._core import DeviceArray
from gpukern._errors import users_stacklevel
from gpukern.ode import _inputs
from gpukern.ode._build import Task
from gpukern.ode._engine import Engine
from gpukern.ode._job import Job, Status, describe_end
from gpukern.ode._methods import Method, for_leg
from gpukern.ode._path import Path
from gpukern.ode._recording import Recording


def _follow_mesh(job: Job, mesh: DeviceArray, longest: int) -> None:
    job.mesh, job.mesh_count = mesh, longest
    job.keeps_method = True  # so that there is no second try
    job.first_step, job.min_step = 1, 0  # No first step need be chosen.
    job.step_limit = min(longest + 4 * max(job.step_limit, 1_000_000), _inputs.MAX_STEPS)


def _compared(
    fine: DeviceArray, coarse: DeviceArray, order: int, controls: NDArray[Any]
) -> DeviceArray:
    if (failed := controls[controls["status"] != Status.FINISHED]).size:
        reason = describe_end(failed[0])
        warnings.warn(
            f"global_error is partly NaN. With halved steps: {reason}",
            stacklevel=users_stacklevel(),
        )
    kernel = typed_kernel(fine.device, "ode/vectors.cu", "estimate_error", fine.dtype)
    kernel(fine, coarse, 1 / (1 - 0.5**order), fine.size, size=fine.size, grid_stride=True)
    return fine


def of_path(
    path: Path,
    job: Job,
    y0: DeviceArray,
    method: Method,
    task: Task,
    new_engine: Callable[[Method, Task], Engine],
    progress: bool | None,
) -> DeviceArray:
    """`job` is a new one like the path's. The engine is to have no events."""
    ends, coarse = path.ends, path.states
    times = path.t[len(path.t) - len(coarse) :]  # `observe` keeps only the last
    if len(ends) == 1:
        return zeros(coarse.shape, coarse.dtype)
    mesh = np.column_stack([ends[:-1] + np.diff(ends) / 2, ends[1:]]).reshape(-1)
    mesh = mesh[np.diff(mesh, prepend=ends[0]) != 0]  # A step of one ulp has no middle.
    _follow_mesh(job, asarray(mesh), len(mesh))
    job.t_end = ends[-1]
    interpolates = _inputs.needs_interpolation(times, ends[0], ends[-1])
    methods = [for_leg(leg.method) for leg in path.legs] or [method]
    engine = new_engine(methods[0], task._replace(interpolates=interpolates, dense=False))
    recording = Recording(engine, job, y0, path.legs)
    fine = recording.keep_times(times)[0]
    fine.fill(math.nan)  # for the times that it does not get to
    recording.run(progress, "global error")
    return _compared(fine, coarse, min(x.order for x in methods), engine.fetch_controls())


def of_members(
    coarse: DeviceArray,
    controls: NDArray[Any],
    spans: NDArray[Any],
    method: Method,
    solve: Callable[[NDArray[Any], Callable[[Job], None], bool], tuple[Job, Engine]],
) -> DeviceArray:
    """`solve(spans, adjust, has_events)` runs the members again. Only the first solve has shown how
    many steps each takes, so it is repeated for their times."""
    spans, counts = spans.copy(), 2 * controls["accepted"].astype(np.int64)
    spans["first_mesh"], spans["mesh_room"] = np.cumsum(counts) - counts, counts
    mesh, longest = zeros(int(counts.sum()) + 1, np.float64), int(counts.max(initial=0))
    by_stiff_method = zeros(mesh.size, np.bool_) if method.may_switch else None

    def record(job: Job) -> None:
        job.halves, job.by_stiff_method = mesh, by_stiff_method

    def follow(job: Job) -> None:
        _follow_mesh(job, mesh, longest)
        job.by_stiff_method = by_stiff_method

    job, _ = solve(spans, record, True)
    assert job.spans is not None
    spans = job.spans.get()
    last = mesh.get()[spans["first_mesh"] + spans["mesh_count"] - 1]
    spans["t_end"] = np.where(spans["mesh_count"] > 0, last, spans["t0"])
    spans["time_count"] = controls["outputs"]
    job, engine = solve(spans, follow, False)
    assert job.out is not None
    return _compared(job.out, coarse, method.order, engine.fetch_controls()[counts > 0])
