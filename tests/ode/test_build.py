"""What a solver costs to compile and to hold, and whether other cards can run it."""

import numpy as np
import pytest
from ode.problems import CHAIN, beyond_registers, chain, chain_start, component
from scipy import integrate
from support import sweep

import gpukern as gk
from gpukern import _libraries
from gpukern.ode import _build, _system
from gpukern.ode._build import Task
from gpukern.ode._methods import find_method
from gpukern.ode._strategy import Store, Team

HIDDEN = CHAIN.replace("i + 1", "(i + 1) % y.size()")


def problem(source, size, dtype=complex, events=()):
    y = gk.zeros(size, dtype)
    return _system.problem_for(_system.read_sources(source, y, None, events), y)


@pytest.mark.parametrize(
    ("term", "size", "task", "copies"),
    [
        ("y.wrap(i + 1)", 100, Task(), 7),  # six stages, and the start
        ("y.wrap(i + 1)", 100, Task(interpolates=True, dense=True), 8),  # and the check for pulses
        ("sin(y[i]) * cos(y.wrap(i + 1))", 100, Task(), 2),  # The stages share one.
        ("pow(y[i], y.wrap(i + 1))", 100, Task(), 3),  # A pole adds the test of signs.
        ("y.wrap(i + 1)", 300_000, Task(), 16),  # A thread has two components, and no first slope.
    ],
)
@pytest.mark.slow
def test_the_copies_of_the_right_hand_side(term, size, task, copies):
    source = component(f'[&] {{ asm volatile("// a copy"); return {term}; }}()')
    with gk.Device("cpu"):
        system = _system.describe(problem(source, size, float))
        unit = _build.blueprint(system, find_method("RK45"), task, 132).unit
    assert unit.compile((9, 0), typed=False, cubin=False).ptx.count(b"// a copy") == copies


# A compute capability, the multiprocessors of one card, and the threads and shared bytes of each.
# From 8.0 on, a block takes 1 KiB more.
CARDS = {
    "T4": ((7, 5), 40, 1024, 64 << 10),
    "RTX 3060": ((8, 6), 28, 1536, 100 << 10),
    "H100": ((9, 0), 132, 2048, 228 << 10),
    "RTX 5070": ((12, 0), 48, 1536, 100 << 10),
}
GRIDS = {
    "slices": (CHAIN, 20_000, Store.SLICED),
    "tiles": (CHAIN, 200_000, Store.TILED),
    "registers": (HIDDEN, 20_000, Store.RESIDENT),
    "memory": (HIDDEN, 200_000, Store.STREAMING),
}
# Every grid on the card that has the least room, and one on each of the others.
SAMPLE = [("T4", grid) for grid in GRIDS]
SAMPLE += [("RTX 3060", "registers"), ("H100", "tiles"), ("RTX 5070", "slices")]
OTHERS = [(card, grid) for card in CARDS for grid in GRIDS if (card, grid) not in SAMPLE]


@pytest.mark.parametrize(("card", "grid"), sweep(SAMPLE, OTHERS))
@pytest.mark.slow
def test_grids_assemble_for_other_cards_and_fit_them(card, grid):
    source, size, store = GRIDS[grid]
    capability, processors, most_threads, shared_bytes = CARDS[card]
    if 10 * capability[0] + capability[1] not in _libraries.compiler().architectures:
        pytest.skip("NVRTC is older than the card")
    with gk.Device("cpu"):
        system = _system.describe(problem(source, size))
        plan = _build.blueprint(system, find_method("RK45"), Task(), processors, _build.Part.STEPS)
    used = plan.unit.compile(capability, typed=False).kernels["gk_solve"].resources
    strategy, reserved = plan.strategy, 1024 if capability >= (8, 0) else 0
    fitting = processors * min(
        most_threads // strategy.threads,
        65536 // (strategy.threads * 8 * -(-used.registers // 8)),
        shared_bytes // (256 * -(-(used.static_shared_bytes + reserved) // 256)),
    )
    assert (strategy.team, strategy.store) == (Team.GRID, store)
    assert processors <= fitting
    assert strategy.within(fitting).blocks <= fitting
    assert used.spill_store_bytes < 200


def test_a_large_state_leaves_a_grid_the_shared_memory_to_invert_wide_groups():
    source = component("y.wrap(i - 6) - y[i] + y.wrap(i + 6)")
    with gk.Device("cpu"):
        system = _system.describe(problem(source, 30_000, float))
        plan = _build.blueprint(system, find_method("Rodas5P"), Task(), 132)
    assert (plan.strategy.team, plan.strategy.store) == (Team.GRID, Store.RESIDENT)
    assert plan.workspace.shared_bytes >= 5 * 6 * 6 * 8


def test_a_grid_is_no_larger_than_the_device_runs_at_once(device, monkeypatch):
    """The choice is made for more blocks than fit, as it is for tiles on a T4."""
    blueprint = _build.blueprint
    monkeypatch.setattr(_build, "blueprint", lambda *x: blueprint(*x[:3], x[3] * 9, *x[4:]))
    y0 = np.ones(40 * beyond_registers(device))
    sol = gk.ode.solve_ivp(component("-y.wrap(i - 3)"), (0, 0.1), y0, t_eval=[0.1])
    np.testing.assert_allclose(sol.y, np.exp(-0.1), rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize(
    ("source", "size"),
    sweep([(CHAIN, 50), (CHAIN, None)], [(CHAIN, 900), (HIDDEN, None)]),
    ids={CHAIN: "near", HIDDEN: "far"}.get,
)
@pytest.mark.slow
def test_one_kernel_may_start_a_solve_for_another(device, monkeypatch, source, size):
    monkeypatch.setattr(_build, "_gains_by_starting_apart", lambda device: True)
    source, y0 = source + "// apart", chain_start(size or beyond_registers(device))
    ours = gk.ode.solve_ivp(source, (0, 0.3), y0, args=(1,))
    theirs = integrate.solve_ivp(chain, (0, 0.3), y0, args=(1,))
    assert ours.nfev == theirs.nfev
    np.testing.assert_allclose(ours.y, theirs.y, rtol=0, atol=1e-9, equal_nan=False)
    empty = gk.ode.solve_ivp(source, (1, 1), y0, t_eval=[1], args=(1,))
    np.testing.assert_array_equal(empty.y[:, 0], y0)
    failed = gk.ode.solve_ivp(source, (0, 1), y0 * 1e200, t_eval=[1], args=(1,))
    assert "not finite at the start, in component 0" in failed.message


@pytest.mark.parametrize(("dtype", "most"), [("c16", 10), ("c8", 11)])
def test_a_solve_holds_at_most_four_vectors_more_than_its_slopes(device, dtype, most):
    solver = _build.build(
        problem(HIDDEN, beyond_registers(device), dtype), find_method("RK45"), Task()
    )
    assert (solver.strategy.store, solver.work_vectors) == (Store.STREAMING, most)


def test_only_a_solver_with_events_is_given_the_search_for_roots():
    def has_search(events):
        y0 = gk.zeros(3)
        equations = _system.read_equations(lambda t, y: -y, (0, 1), y0, (), None, True, events)
        system = _system.describe(_system.problem_for(equations.sources, y0))
        unit = _build.blueprint(system, find_method("RK45"), Task(), 132).unit
        return any(name.endswith("roots.cuh") for name in unit.headers)

    assert not has_search([])
    assert has_search([gk.ode.Event(lambda t, y: y[0] - 0.5)])


def test_a_lone_thread_starts_with_scipys_step():
    """With more than four components, it sums their norms in a loop."""
    source = """__device__ void rhs(double t, const double *y, double *dy, double last) {
        for (int i = 0; i < 6; ++i) dy[i] = -(i + 1) * y[i];
        dy[5] *= last;
    }"""
    y0, atol = np.array([1, 0.1, 30, 2, 0.5, 4]), np.logspace(-8, -3, 6)
    ours = gk.ode.solve_ivp(source, (0, 1), y0, args=(1,), atol=atol)
    theirs = integrate.solve_ivp(lambda t, y: -np.arange(1, 7) * y, (0, 1), y0, atol=atol)
    np.testing.assert_allclose(ours.t, theirs.t, rtol=1e-9, equal_nan=False)
    failed = gk.ode.solve_ivp(source, (0, 1), y0, args=(np.inf,), atol=atol)
    assert "not finite at the start, in component 5" in failed.message
