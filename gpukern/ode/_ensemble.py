"""solve_ensemble"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpukern.ode import _grids, _inputs, _mistakes, _spans, _system, _vary
from gpukern.ode._arguments import listed
from gpukern.ode._batch import Plan, solve_batch
from gpukern.ode._build import mass_matrix
from gpukern.ode._inputs import Each
from gpukern.ode._members import EnsembleSolution
from gpukern.ode._methods import Tableau, first_method, method_name
from gpukern.ode._system import Event, Refusal

RANKS = tuple(range(1, 10))  # of y0, which may have the axes of a grid
IN_TURN = "So the members are solved one after another, which is far slower"


def _lay_out(
    fun: Any,
    t_span: Any,
    y: _inputs.State,
    args: Sequence[Any],
    params: Mapping[str, Any] | None,
    trace: bool | None,
) -> _grids.Shape:
    def works(shape: _grids.Shape) -> bool:
        if trace is not None and not trace:
            return False
        try:
            _system.read_equations(
                fun, _inputs.time_span(t_span), y, _grids.in_line(args, shape), params, True
            )
        except (TypeError, ValueError):
            return False
        return True

    return _grids.members_shape(fun, y, t_span if _spans.has_each(t_span) else (), args, works)


def _left_to_call(events: Sequence[Event], equations: _system.Equations) -> tuple[Event, ...]:
    """What is compiled need not reach an executor's workers, and may not pickle."""

    def lighter(place: int, event: Event) -> Event:
        source = "" if place in equations.device_events else event.source
        action = "" if event.action is not None and equations.sources.actions else event.action
        return Event(source, event.terminal, event.direction, action)

    return tuple(itertools.starmap(lighter, enumerate(events)))


def _solve_varied(call: dict[str, Any]) -> EnsembleSolution:
    y = _inputs.checked_state(call["y0"], RANKS, "(N,) or (members, N)")
    args = _vary.unwrapped(call["args"])
    with _mistakes.InEnsemble(y, args):
        shape = _lay_out(call["fun"], call["t_span"], y, args, call["params"], call["trace"])
        return _vary.solve_many(solve_ensemble, call, y, shape)


def solve_ensemble(
    fun: str | Callable[..., Any],
    t_span: Sequence[float | Each],
    y0: Any,
    method: str | type | Tableau = "RK45",
    t_eval: ArrayLike | None = None,
    *,
    args: Iterable[Any] | None = None,
    events: Event | Callable[..., Any] | Iterable[Event | Callable[..., Any]] | None = None,
    max_events: int = 16,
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
    global_error: bool = False,
    step_limit: int = 1_000_000,
    params: Mapping[str, Any] | None = None,
    trace: bool | None = None,
    progress: bool | None = None,
    executor: Any = None,
    batch_size: int | None = None,
) -> EnsembleSolution:
    """Solve one model for many members at once, each with its own steps, arguments and status.

    A member's failure leaves the others alone. Parameters that are not listed here are as for
    solve_ivp.

    Parameters
    ----------
    fun
        The model of one member.
    t_span
        The start and the end. Either may be an Each.
    y0
        Of shape (members, N), or (N,) if all start alike.
    t_eval
        The times to keep. By default only the end is kept.
    args
        An argument in an Each has a value for each member or, for an array or a pointer, a row.
        The others are shared. An Each with the shape of a grid, as from np.meshgrid, gives results
        with that shape in place of the members.
    max_events
        How many occurrences of each event to keep for each member. All are counted.
    executor
        A Dask client or a concurrent.futures.Executor. Its workers then solve the members, each on
        its own current device. On devices of one model, the result has the same bits as without.
    batch_size
        The most members that a worker gets at a time.

    Returns
    -------
    EnsembleSolution

    Examples
    --------
    >>> import gpukern as gk
    >>> rates = gk.ode.Each([0.0, 1.0, 2.0])
    >>> sweep = gk.ode.solve_ensemble(lambda t, y, k: -k * y, (0, 1), [1.0], args=(rates,))
    >>> print(sweep.y[:, 0, -1].round(2))
    [1.   0.37 0.14]
    """
    if _vary.is_wanted(args := listed(args, may_have_each=True)):
        return _solve_varied(dict(locals()))
    y = _inputs.checked_state(y0, RANKS, "(N,) or (members, N)")
    listed_events, naming_mistakes = _system.listed_events(events), _mistakes.InEnsemble(y, args)
    with naming_mistakes:
        shape = _lay_out(fun, t_span, y, args, params, trace)
    members, y, args = math.prod(shape), _grids.state_in_line(y, shape), _grids.in_line(args, shape)
    if _spans.has_each(t_span):
        spans, span = _spans.read_spans(_grids.in_line(t_span, shape), members)
    else:
        spans, span = None, _inputs.time_span(t_span)
    if not 0 <= operator.index(max_events) < 2**31:
        raise ValueError(f"max_events must be from 0 to 2^31 - 1, not {max_events}")
    _system.has_actions(listed_events, global_error)
    times = np.array([span[1]]) if t_eval is None else _inputs.output_times(t_eval, *span)
    name, hints = method_name(method), _inputs.JacobianOptions(jac, jac_sparsity, lband, uband)
    shortest = min_step if name == "auto" else None
    options = _inputs.step_options(
        y, span, rtol, atol, first_step, max_step, step_limit, breakpoints, shortest
    )
    with naming_mistakes:
        equations = _system.read_equations(
            fun, span, y, args, params, trace, listed_events, observe=observe
        )
    equations, called_observer, observer_refusal = _system.with_observer(
        equations, observe, span, y, trace, listed_events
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
        events=_left_to_call(listed_events, equations),
        device_events=equations.device_events,
        max_events=operator.index(max_events),
        global_error=bool(global_error),
        ends_are_times=t_eval is None and isinstance(t_span[1], Each),
    )
    arguments = equations.args if plan.takes_turns or called_observer else equations.needed_args
    if plan.takes_turns and not plan.function and (refusal or trace is None or trace):
        refusal = refusal or Refusal.of(plan.called_for_events[0], "there are too many events")
        refusal.warn(IN_TURN)
        refusal = None
    if observer_refusal:
        observer_refusal.warn(_system.OBSERVED_ON_HOST)
    if executor is not None:
        from gpukern.ode import _spread

        if refusal:
            refusal.warn()
        with naming_mistakes:
            solution = _spread.solve_on(
                executor, plan, y, arguments, members, batch_size, progress, spans
            )
    elif batch_size is not None:
        raise TypeError("batch_size goes with executor")
    else:
        start = _inputs.start_from(y)
        with naming_mistakes:
            solution = solve_batch(plan, start, arguments, members, progress, refusal, spans)
    return solution if len(shape) == 1 else solution._as_grid(shape)
