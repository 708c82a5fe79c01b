"""Building the kernel that joins a system, a method and a store."""

import enum
import functools
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._array import asarray, guard_bytes
from gpukern._compile import CType, Program, Unit, in_background, number_type, to_dtype
from gpukern._core import Device, DeviceArray, Kernel
from gpukern._errors import DeviceError
from gpukern.ode import _gauges, _strategy, _system
from gpukern.ode._glue import Glue, glue
from gpukern.ode._inputs import Norm, State
from gpukern.ode._methods import Method, Tableau, require_mass
from gpukern.ode._strategy import Demand, Store, Strategy, Team
from gpukern.ode._system import Form, Problem, System, filled_in
from gpukern.ode._workspace import Workspace

if TYPE_CHECKING:
    from gpukern.ode._algebra import Algebra
    from gpukern.ode._mass import Mass, MassShape

# Up to this many instructions for each component, every stage gets its own copy of the right-hand
# side. Beyond it they share one, which compiles several times sooner and is a few percent slower.
CHEAP_INSTRUCTIONS = 120
CHEAP_INSTRUCTIONS_IN_ENSEMBLE = 500  # whose time goes to solving
MOST_CHEAP_COMPONENTS = 16  # of a function for all; those of more share this allowance
# A stiff ensemble with fewer would feel its trip through memory, as any other ensemble would.
LEAST_COMPONENTS_TO_START_APART = 8
OWN_SHARED_BYTES = 4096  # at most, for a block's totals
MOST_KEPT_TABLE_BYTES = 256 << 10  # on the device, by a solver in the cache
# The default norm lets no component's error exceed this many times the tolerance.
MOST_HIDDEN = 10


class Task(NamedTuple):
    """What else a kernel is compiled for. Values and tolerances are not among it."""

    norm: Norm = Norm.BOUNDED_RMS
    interpolates: bool = False  # some output time is before the end
    dense: bool = False  # each step's polynomial is wanted
    one_step: bool = False
    ensemble: bool = False
    per_member: tuple[bool, ...] = ()  # for each of `args`
    has_breakpoints: bool = False
    mass: "MassShape | None" = None
    has_actions: bool = False  # on the device or the host
    has_spans: bool = False  # Each member has its own, or its own mesh.
    global_error: bool = False  # One kernel serves both of its solves.
    # A step of a small system is short enough to gain by knowing these.
    goes_forward: bool = False
    has_scalar_tolerances: bool = False


def mass_matrix(mass: Any, y0: State, method: str | type | Tableau) -> "Mass | None":
    """The user's, checked. A solve with none does not wait for the imports that this takes."""
    if mass is None:
        return None
    from gpukern.ode._mass import read_mass

    require_mass(method)
    return read_mass(mass, y0)


class Part(enum.Flag):
    """What a kernel does of a solve."""

    START = enum.auto()
    STEPS = enum.auto()
    ALL = START | STEPS


class Solver(NamedTuple):
    system: System
    method: Method
    task: Task
    strategy: Strategy
    starter: Kernel | None  # launched once before `kernel`, if that only steps
    kernel: Kernel
    load_again: Callable[[], Kernel]  # with its variables as the source starts them
    work_vectors: int  # for each member
    memory_bytes: int  # likewise, for the method
    scratch_bytes: int
    mark_bytes: int  # for each component; see kernels/ode/descents.cuh
    intermediate_bytes: int  # for each member, of a trace's kept arrays in global memory
    array_bytes: int  # likewise, for an implicit method's matrices
    shared_bytes: int  # for those of either that are in shared memory
    tables: DeviceArray | NDArray[np.uint8] | None  # Each run uploads those that are large.
    records: dict[str, np.dtype[Any]]  # the structs of kernels/ode/job.cuh

    def fresh_kernel(self) -> Kernel:
        """One that no earlier solve has left anything in."""
        return self.load_again() if self.system.survey.written_variables else self.kernel


def _choose(
    system: System, method: Method, task: Task, processors: int
) -> tuple[Problem, Strategy, "Algebra | None"]:
    """The problem comes back with the reach that its code shows, if that is of use."""
    problem = system.problem
    reach = system.survey.reach if problem.reach is None else problem.reach
    has_halo = method.is_local and not method.is_implicit
    demand = Demand(
        size=problem.size,
        itemsize=problem.dtype.itemsize,
        live_vectors=method.live_vectors,
        processors=processors,
        halo=None if reach is None or not has_halo else reach * (method.depth + 1),
        needs_one_thread=system.form == Form.WHOLE,
        is_on_host=system.form == Form.PYTHON,
        is_heavy=system.survey.sums_in_loop,
        is_ensemble=task.ensemble,
        is_one_step=task.one_step,
        teamwork=system.teamwork,
        needs_warps=system.form == Form.PREPARED,
        parks_vectors=method.parks_vectors,
    )
    if method.is_implicit:
        from gpukern.ode import _algebra

        algebra = _algebra.choose(system, method, demand, task.mass)
        return problem, algebra.offer.strategy, algebra
    strategy = _strategy.choose(demand)
    is_local = strategy.store in (Store.SLICED, Store.TILED)
    return (problem._replace(reach=reach) if is_local else problem), strategy, None


def _is_cheap(system: System, task: Task) -> bool:
    if system.form == Form.PYTHON or system.survey.sums_in_loop:
        return False
    components = min(system.problem.size, MOST_CHEAP_COMPONENTS) if system.form == Form.WHOLE else 1
    most = CHEAP_INSTRUCTIONS_IN_ENSEMBLE if task.ensemble else CHEAP_INSTRUCTIONS
    return system.survey.instructions <= most * components


def _watches_poles(system: System, task: Task) -> bool:
    """The test of signs keeps a state from most poles, but has no hold on algebraic unknowns."""
    has_constraints = task.mass is not None and task.mass.has_constraints
    return system.survey.saturates if has_constraints else system.survey.saturates_if_positive


def _settings(
    system: System, algebra: "Algebra | None", task: Task, part: Part, workspace: Workspace
) -> dict[str, Any]:
    """For kernels/ode/settings.cuh."""
    problem, itemsize = system.problem, system.problem.dtype.itemsize
    gap = guard_bytes(problem.device, problem.size * itemsize)
    can_hide = task.norm == Norm.BOUNDED_RMS and problem.size > MOST_HIDDEN**2
    share_of_peak = MOST_HIDDEN**-2 if can_hide else 0
    return {
        "SHARE_OF_MEAN": 0 if task.norm == Norm.MAX else 1,
        "SHARE_OF_PEAK": 1 if task.norm == Norm.MAX else share_of_peak,
        "PITCH": problem.size + gap // itemsize,
        "SHOWS_ACCESSES": gap > 0 and any(call.has_raw_state for call in system.calls),
        "TAKES_START": Part.START in part,
        "TAKES_STEPS": Part.STEPS in part,
        "IS_IMPLICIT": algebra is not None,
        "HAS_CONSTRAINTS": task.mass is not None and task.mass.has_constraints,
        "IS_ENSEMBLE": task.ensemble,
        "ARRAY_BYTES": workspace.member_bytes,
        "LOCAL_BYTES": workspace.local_bytes,
        "IS_ON_HOST": system.form == Form.PYTHON,
        "IS_CHEAP": _is_cheap(system, task) and (algebra is None or algebra.offer.is_cheap),
        "USES_TIME": 0 in system.survey.time_users,
        "HAS_POLES": system.survey.has_poles and not task.one_step,
        "HAS_POLES_IN_TIME": 0 in system.survey.time_users and system.survey.has_poles_in_time,
        "WATCHES_POLES": _watches_poles(system, task),
        "HAS_EFFECTS": system.survey.has_effects,
        "SOURCE_FILLS_OUTPUT": system.form in (Form.PYTHON, Form.WHOLE)
        or workspace.strategy.team == Team.THREAD,
        "INTERPOLATES": task.interpolates,
        "KEEPS_POLYNOMIALS": task.dense,
        "HAS_PIECES": task.has_breakpoints or system.has_switches,
        "HAS_SWITCHES": system.has_switches,
        "HAS_TEAM_EVENTS": any(call.gauge for call in system.events),
        "OBSERVED": system.observed.dtype if system.observed else problem.dtype,
        "OBSERVED_COUNT": system.observed.length if system.observed else 0,
        "HAS_ACTIONS": task.has_actions,
        "HAS_SPANS": task.has_spans,
        "MAY_FOLLOW_MESH": task.global_error or task.has_spans,
        "GOES_FORWARD": task.goes_forward,
        "HAS_SCALAR_TOLERANCES": task.has_scalar_tolerances,
    }


def _shared_room(system: System, strategy: Strategy) -> int:
    """The shared memory that is left beside the store's buffers."""
    problem = system.problem
    has_buffers = strategy.store == Store.RESIDENT and strategy.team == Team.BLOCK
    buffers = 2 * problem.size * problem.dtype.itemsize if has_buffers else 0
    most: int = problem.device.attributes["max_shared_memory_per_block_optin"]
    return most - OWN_SHARED_BYTES - buffers


def _shared_bytes(system: System, strategy: Strategy) -> int:
    """Those of a trace's kept arrays, if they fit."""
    if not system.teamwork or strategy.team != Team.BLOCK:
        return 0
    return system.teamwork.bytes if system.teamwork.bytes <= _shared_room(system, strategy) else 0


def _intermediate_bytes(system: System, strategy: Strategy) -> int:
    return system.teamwork.bytes - _shared_bytes(system, strategy) if system.teamwork else 0


def _source(system: System, strategy: Strategy, joined: Glue) -> str:
    """The C++ for one of those in kernels/ode/sources.cuh."""
    if system.form == Form.PYTHON:
        return "FromHost(space)"
    if system.form == Form.WHOLE:
        return f"AllAtOnce<decltype(rhs), {int(not system.is_traced)}>{{{{}}, rhs}}"
    if system.form == Form.PREPARED:
        call = f"::prepare(team, t, y, shared{joined.placeholders['RHS_ARGUMENTS']})"
        fill = f"[&](Store::Team &team, double t, State y, ::Shared &shared) {{ {call}; }}"
        return f"prepared<::Shared, {_intermediate_bytes(system, strategy)}>({fill}, rhs)"
    kind = "OneAfterAnother" if strategy.team == Team.THREAD else "ByComponent"
    return f"{kind}<decltype(rhs)>{{{{}}, rhs}}"


class Blueprint(NamedTuple):
    unit: Unit
    strategy: Strategy
    glue: Glue
    workspace: Workspace


def blueprint(
    system: System, method: Method, task: Task, processors: int, part: Part = Part.ALL
) -> Blueprint:
    """The source of a solver, for a device with so many multiprocessors."""
    problem, strategy, algebra = _choose(system, method, task, processors)
    joined = glue(system, task.per_member)
    shared = _shared_bytes(system, strategy), _shared_room(system, strategy)
    workspace = Workspace(strategy, *shared, is_literal=bool(algebra and algebra.offer.is_literal))
    code = algebra.write(workspace, joined) if algebra else None
    source = _source(system, strategy, joined)
    gauges = _gauges.placeholders(system, joined, workspace)
    settings = _settings(system, algebra, task, part, workspace)
    settings |= {
        "KEPT_DEGREE": method.kept_degree,
        "MAY_SWITCH": method.may_switch,
        "WATCHES_JUMPS": method.misjudges_jumps and system.survey.has_jumps and not task.one_step,
    }
    before = filled_in("job.cuh") | filled_in("settings.cuh", settings)
    before |= filled_in("parameters.cuh") | filled_in(f"stores/{strategy.store.name.lower()}.cuh")
    if code:
        before |= code.before
    for name, constants in method.headers:
        before |= filled_in(os.path.join("methods", name), dict(constants))
    if not task.one_step:
        before |= filled_in("driver.cuh")
    if system.events:
        before |= filled_in("roots.cuh")
    if system.actions or any(call.gauge for call in system.calls):
        before |= filled_in("observers.cuh")
    parts = {
        "METHOD": method.namespace,
        "STORE": strategy.cpp_type("chosen::Needs"),
        "DEPTH": method.depth,
        "DEGREE": method.degree,
    }
    before |= filled_in("parts.cuh", parts)
    values = {
        **joined.placeholders,
        **gauges,
        "THREADS": strategy.threads,
        "RESIDENT_BLOCKS": strategy.resident_blocks,
        "SOURCE": f"differentiable({source}, {code.expression})" if code else source,
    }
    entry = filled_in("step.cu" if task.one_step else "solve.cu", values)
    after = {**code.after, **entry} if code else entry
    return Blueprint(_system.unit(problem, before, after), strategy, joined, workspace)


def _own_parameters(layouts: Mapping[str, CType], task: Task) -> list[tuple[str, CType]]:
    """Knowing them spares a debug compile of the whole solver."""
    space, job = layouts["space"], layouts["job"]
    if not task.one_step:
        return [("space", space), ("job", job)]
    time = number_type("double", "f8")
    vector = next(member.ctype for member in job.members if member.name == "out")
    return [("space", space), ("from", time), ("to", time), ("results", vector), ("errors", vector)]


def _constant(kernel: Kernel, name: str) -> int:
    """The initial value of one of the kernel's variables. PTX leaves out one of 0."""
    found = re.search(rf" {name}(?: = (\d+))?;".encode(), kernel._traits.build.compiled.ptx)
    assert found
    return int(found[1] or 0)


def _fitted(strategy: Strategy, kernel: Kernel, problem: Problem) -> Strategy:
    """With no more blocks than the device runs at once, which only the built kernel tells."""
    if strategy.team != Team.GRID:
        return strategy
    with problem.device:
        threads = strategy.blocks * strategy.threads
        fitting = kernel.launch_config(threads, block=strategy.threads, grid_stride=True)["grid"][0]
    return strategy.within(fitting)


def _refuse_old_device(device: Device) -> None:
    if device.compute_capability < (7, 0):
        major, minor = device.compute_capability
        raise DeviceError(f"gk.ode needs compute capability 7.0, and {device} has {major}.{minor}")


def _refuse_shared_variables(system: System, method: Method, task: Task) -> None:
    written = system.survey.written_variables
    if written and task.ensemble:
        raise TypeError(
            f"rhs may write to the variable `{written[0]}`, which all members would share. Give "
            "each its own through a pointer parameter and gk.ode.Each"
        )
    if written and method.may_switch:
        raise TypeError(
            f'rhs may write to the variable `{written[0]}`, which method="auto" would reset at '
            "each change of method. Keep it in an array among args"
        )


def _loader(system: System, task: Task, plan: Blueprint) -> Callable[..., Kernel]:
    return functools.partial(
        Program(plan.unit).load,
        "gk::ode::gk_step" if task.one_step else "gk::ode::gk_solve",
        system.problem.device,
        "rhs" if system.calls else "gk.ode",
        declared=lambda: [*_own_parameters(_system.layouts(system), task), *plan.glue.declared],
        # Time is always a double, which a profile should not blame on the user.
        computes_float64=np.finfo(system.problem.dtype).bits == 64,
    )


def _may_start_apart(system: System, method: Method, task: Task) -> bool:
    """Two kernels would not share variables, and an action is followed by a start."""
    if task.one_step or task.has_actions or system.survey.written_variables:
        return False
    is_by_component = system.form in (Form.COMPONENT, Form.PREPARED)
    if not task.ensemble:
        return is_by_component
    has_long_steps = method.is_implicit and system.problem.size >= LEAST_COMPONENTS_TO_START_APART
    # An ensemble's events are set up with its start.
    return has_long_steps and not system.events and (is_by_component or system.is_traced)


def _gains_by_starting_apart(device: Device) -> bool:
    """Two compiles at once take a quarter off the wait for a cubin. For PTX alone they save less
    than the second one's fixed cost."""
    return device._runs_cubin


def _kept_tables(workspace: Workspace, device: Device) -> DeviceArray | NDArray[np.uint8] | None:
    tables = np.frombuffer(workspace.tables, np.uint8)
    if tables.size > MOST_KEPT_TABLE_BYTES:
        return tables
    return asarray(tables, device=device) if tables.size else None


@functools.lru_cache(maxsize=128)
def build(problem: Problem, method: Method, task: Task) -> Solver:
    device = problem.device
    _refuse_old_device(device)
    system = _system.describe(problem)
    _refuse_shared_variables(system, method, task)
    processors = device.attributes["multiprocessor_count"]
    is_split = _may_start_apart(system, method, task) and _gains_by_starting_apart(device)
    plan = blueprint(system, method, task, processors, Part.STEPS if is_split else Part.ALL)

    def load_starter() -> Kernel | None:
        layouts = functools.partial(_system.layouts, system)
        if not is_split:
            layouts()
            return None
        # What it is to output makes no difference to the start, so solves share that kernel.
        plain = Task(task.norm, has_breakpoints=task.has_breakpoints, mass=task.mass)
        first = blueprint(system, method, task if task.ensemble else plain, processors, Part.START)
        return _loader(system, task, first)(meanwhile=layouts)

    # Python runs one thread at a time, so the longest compile begins before all other work.
    begin_rest = functools.cache(lambda: in_background(load_starter))
    load = _loader(system, task, plan)
    kernel = load(meanwhile=begin_rest)
    strategy = _fitted(plan.strategy, kernel, problem)
    if starter := begin_rest()():
        strategy = _fitted(strategy, starter, problem)
    vectors, memory, scratch = (
        _constant(kernel, name)
        for name in ("gk_work_vectors", "gk_memory_bytes", "gk_scratch_bytes")
    )
    records = {name: to_dtype(x) for name, x in _system.layouts(system).items()}
    return Solver(
        *(system, method, task, strategy, starter, kernel, load, vectors, memory, scratch),
        mark_bytes=_constant(kernel, "gk_mark_bytes"),
        intermediate_bytes=_intermediate_bytes(system, strategy),
        array_bytes=plan.workspace.member_bytes,
        shared_bytes=plan.workspace.shared_bytes,
        tables=_kept_tables(plan.workspace, device),
        records=records,
    )
