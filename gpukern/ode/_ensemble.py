"""solve_ensemble"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpukern.ode import _inputs, _system, _vary
from gpukern.ode._arguments import listed
from gpukern.ode._batch import Plan, solve_batch
from gpukern.ode._build import mass_matrix
from gpukern.ode._inputs import Each
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._methods import Tableau, first_method, method_name

MAX_MEMBERS = 2**31 - 1


def _count_members(y0: _inputs.State, args: Sequence[Any]) -> int:
    shapes = [
        x.values.shape if hasattr(x.values, "shape") else np.shape(x.values)
        for x in args
        if isinstance(x, Each)
    ]
    if () in shapes:
        raise ValueError("Each needs an array with an entry for each member, not one value")
    counts = {shape[0] for shape in shapes} | {*y0.shape[:-1]}
    if len(counts) > 1:
        raise ValueError(f"y0 and the Each arguments disagree on the members: {sorted(counts)}")
    if not counts or max(counts) > MAX_MEMBERS:
        raise ValueError("give up to 2^31 - 1 members, through y0 of shape (members, N) or Each")
    return int(counts.pop())


def solve_ensemble(
    fun: str | Callable[..., Any],
    t_span: Sequence[float],
    y0: Any,
    method: str | type | Tableau = "RK45",
    t_eval: ArrayLike | None = None,
    *,
    args: Iterable[Any] | None = None,
    rtol: ArrayLike = 1e-3,
    atol: ArrayLike = 1e-6,
    first_step: float | None = None,
    max_step: float = math.inf,
    breakpoints: ArrayLike | None = (),
    observe: str | Callable[..., Any] | None = None,
    mass: Any = None,
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: int | None = None,
    uband: int | None = None,
    min_step: float | None = None,
    norm: Literal["rms", "max"] | None = None,
    step_limit: int = 1_000_000,
    params: Mapping[str, Any] | None = None,
    trace: bool | None = None,
    progress: bool | None = None,
    executor: Any = None,
    batch_size: int | None = None,
) -> EnsembleSolution:
    """Solve many systems at once, each with its own steps, parameters and status.

    `y0` has shape (members, N), or (N,) if all start alike. An argument wrapped in `Each` has a
    value for each member; for an array or a pointer, a row. `t_eval` is the end time by default.
    `fun` is written for one member; it and the rest are as for solve_ivp. A member's failure
    leaves the others alone.

    `executor` is a Dask client or a concurrent.futures.Executor. Its workers then solve the
    members, up to `batch_size` at a time, each on its own current device. On devices of one model,
    the result has the same bits as without it.
    """
    if _vary.is_wanted(args := listed(args, may_have_each=True)):
        return _vary.solve_many(solve_ensemble, dict(locals()))
    y = _inputs.checked_state(y0, (1, 2), "(N,) or (members, N)")
    span = _inputs.time_span(t_span)
    times = _inputs.output_times([span[1]] if t_eval is None else t_eval, *span)
    name, hints = method_name(method), _inputs.JacobianOptions(jac, jac_sparsity, lband, uband)
    shortest = min_step if name == "auto" else None
    options = _inputs.step_options(
        y, span, rtol, atol, first_step, max_step, step_limit, breakpoints, shortest
    )
    members = _count_members(y, args)
    equations = _system.read_equations(fun, span, y, args, params, trace, observe=observe)
    equations, called_observer, observer_refusal = _system.with_observer(
        equations, observe, span, y, trace
    )
    chosen = first_method(method, has_mass=mass is not None)
    # Otherwise "auto" differentiates only once it needs to, which a worker cannot.
    is_due = hints.are_given or executor is not None
    if takes_hints := chosen.is_implicit or (name == "auto" and is_due):
        from gpukern.ode._jacobians import Context, with_jacobian

        context = Context(span, y, params, trace, name)
        equations = with_jacobian(equations, hints, context)
    _inputs.warn_of_unused_options(name, takes_hints, hints, min_step)
    # Even a function that is written for the device loses much when members take turns.
    refusal = equations.refusal and equations.refusal._replace(uses_device=False)
    plan = Plan(
        sources=equations.sources,
        method=chosen,
        norm=_inputs.find_norm(norm),
        options=options,
        times=times,
        method_name=name,
        form=equations.form or "numpy",
        function=fun if callable(fun) and equations.form is None else None,
        mass=mass_matrix(mass, y, method),
        jac=equations.jac,
        graph=equations.graph if executor is None else None,
        observer=called_observer,
    )
    arguments = equations.args if called_observer else equations.needed_args
    if observer_refusal:
        observer_refusal.warn(_system.OBSERVED_LATER)
    if executor is not None:
        from gpukern.ode import _spread

        if refusal:
            refusal.warn()
        return _spread.solve_on(executor, plan, y, arguments, members, batch_size, progress)
    if batch_size is not None:
        raise TypeError("batch_size goes with executor")
    return solve_batch(plan, _inputs.start_from(y), arguments, members, progress, refusal)
