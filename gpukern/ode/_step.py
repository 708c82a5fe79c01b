"""One embedded step, for a loop of the user's own."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from gpukern._array import zeros
from gpukern._core import DeviceArray, empty
from gpukern.ode import _inputs, _system
from gpukern.ode._arguments import Arguments, listed
from gpukern.ode._build import Solver, Task, build
from gpukern.ode._engine import Engine
from gpukern.ode._job import Space
from gpukern.ode._methods import Tableau, find_method
from gpukern.ode._strategy import Store, Team

_MOST_STEPPERS = 128


class _Stepper:
    """Takes steps on the device without waiting, once a first one has shown no misuse of y."""

    def __init__(self, solver: Solver) -> None:
        self._solver, self._threads = solver, solver.strategy.threads
        # Most small systems need no memory but their registers.
        in_registers = solver.strategy.store in (Store.PRIVATE, Store.RESIDENT)
        is_alone = solver.strategy.team != Team.GRID
        needs_more = solver.system.survey.written_variables or solver.system.teamwork
        self._is_bare = in_registers and is_alone and not needs_more
        self._summary = zeros(1, solver.records["summary"])

    def queue(self, y: DeviceArray, own: tuple[Any, ...], args: Sequence[Any]) -> None:
        if not self._is_bare:
            engine = Engine(self._solver, y, args)
            engine.queue(own)
            engine.finish()
            return
        arguments = Arguments(self._solver.system, args)
        space = vars(Space(y0=y, y0_stride=0, work=None, scratch=None, summary=self._summary))
        self._solver.kernel(space, *own, *arguments.values, grid=1, block=self._threads)
        arguments.give_back()


_steppers: dict[Hashable, _Stepper] = {}


def _quick_key(fun: Any, y: DeviceArray, method: Any, reach: Any, params: Any) -> Hashable | None:
    """All that decides the kernel, if that can be told without filling in the source."""
    is_plain = isinstance(method, str | type | Tableau) and (reach is None or type(reach) is int)
    if not is_plain or not isinstance(fun, str) or "include" in fun:
        return None
    if params and not all(type(value) in (int, float, bool) for value in params.values()):
        return None
    values = repr(dict(params)) if params else ""  # 1, 1.0 and True are spelled differently.
    return fun, y.device, y.dtype, y.size, method, reach, values


def step(
    fun: str | Callable[..., Any],
    t: float,
    y: Any,
    h: float,
    method: str | type | Tableau = "RK45",
    args: Iterable[Any] | None = None,
    *,
    reach: int | None = None,
    params: Mapping[str, Any] | None = None,
    trace: bool | None = None,
) -> tuple[Any, Any]:
    """Take one step of size h from y at t. Returns the new state and its local error vector.

    `fun` and the rest are as for solve_ivp. The error is the new state minus the embedded one;
    DOP853 blends its two estimates per component. `gk.error_norm(err, y, y_new)` weighs it. The
    results are NumPy arrays if `y` is one, and otherwise device arrays. With those, unless `fun`
    cannot be traced, only the first call waits for the device.
    """
    start = _inputs.initial_state(y, (1,), "(N,)", "y")
    t, h = _inputs.real_number("t", t), _inputs.real_number("h", h)
    args = listed(args, may_have_vary=False)
    if not math.isfinite(t + h):
        raise ValueError(f"t and h must be finite, not {t} and {h}")
    if h and t + h == t:
        raise ValueError(f"h = {h} is too small to change t = {t}")
    state = start.y
    with state.device:
        result, error = empty(state.size, state.dtype), empty(state.size, state.dtype)
        own = (t, t + h, result, error)
        key = _quick_key(fun, state, method, reach, params)
        if not start.on_host and (stepper := _steppers.get(key)):
            stepper.queue(state, own, args)
            return result, error

        if find_method(method).is_implicit or not find_method(method).is_local:
            raise ValueError(
                f"gk.ode.step takes the explicit methods that have a tableau, not {method!r}. For "
                "one step of that, call solve_ivp over (t, t + h) with first_step=abs(h)"
            )
        equations = _system.read_equations(fun, (t, t + h), state, args, params, trace)
        problem = _system.problem_for(equations.sources, state, reach)
        key = key or (problem, find_method(method))
        if not start.on_host and (stepper := _steppers.get(key)):
            stepper.queue(state, own, equations.args)
            return result, error

        solver, eager = build(problem, find_method(method), Task(one_step=True)), None
        if equations.form is None:
            assert callable(fun)
            eager = _system.EagerFunction(fun, args, start.on_host, equations.refusal)
        Engine(solver, state, equations.args, eager).run(own)
        if not eager and not start.on_host:
            if len(_steppers) >= _MOST_STEPPERS:
                _steppers.clear()
            _steppers[key] = _Stepper(solver)
        return start.deliver(result), start.deliver(error)
