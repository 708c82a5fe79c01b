"""Large ensembles of small systems, each library with its best method. Results stay on the GPU."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import finished, on_gpu
from benchmarks.problems import scipy
from tests.ode.stiff_problems import PUBLISHED, hires, pollution, robertson

cubie, sympy = on_gpu("cubie"), on_gpu("sympy")
SAMPLES = 5  # members that are checked
FLOOR = 1e-6  # Errors are relative to a component's magnitude plus this.


def lorenz(t: Any, y: Any, p: Any) -> list[Any]:
    return [10 * (y[1] - y[0]), y[0] * (14 * (p - 0.5) - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


class Sweep(NamedTuple):
    """The slope's last argument goes from 0.5 to 2."""

    slope: Callable[..., Any]
    start: list[float]
    end: float
    members: int
    our_method: str = "Rodas5P"
    cubies_method: str = "rodas5p"
    rtol: float = 1e-6
    atol: float = 1e-10

    @property
    def values(self) -> NDArray[np.float64]:
        return np.linspace(0.5, 2, self.members)

    @property
    def sample(self) -> NDArray[np.intp]:
        return np.linspace(0, self.members - 1, SAMPLES).astype(np.intp)


SWEEPS = {
    "Lorenz": Sweep(lorenz, [1, 0, 0], 1.0, 2**20, "DOP853", "vern7", 1e-8, 1e-8),
    "Robertson": Sweep(robertson, [1, 0, 0], 1e5, 2**20),
    "HIRES": Sweep(hires, PUBLISHED["HIRES"][1], PUBLISHED["HIRES"][0], 2**18),
    "pollution": Sweep(pollution, PUBLISHED["pollution"][1], 60.0, 2**17),
}


def _with_gpukern(sweep: Sweep, events: Any = None) -> Run:
    """Each run gives a function that fetches the end states."""
    y0, each = gk.asarray(sweep.start, float), gk.ode.Each(gk.asarray(sweep.values))
    options: dict[str, Any] = {"method": sweep.our_method, "rtol": sweep.rtol, "atol": sweep.atol}
    options |= {"args": (each,), "events": events}

    def run() -> Any:
        ensemble = gk.ode.solve_ensemble(sweep.slope, (0, sweep.end), y0, **options)
        return lambda: ensemble.y[:, :, -1].get()

    return finished(run)


class _WithCubie:
    """Its first run builds the solver and uploads the inputs, which later ones use."""

    def __init__(self, name: str, sweep: Sweep) -> None:
        self._name, self._sweep = name, sweep
        self._solver: Any = None
        self._ends: Any = None

    def __call__(self) -> Any:
        solver, end = self._solver, self._sweep.end
        if solver is None:
            self._solve_first()
        else:
            inputs = solver.device_initial_values, solver.device_parameters
            solver.solve(*inputs, duration=end, on_device=True).stream.synchronize()
        return lambda: self._ends

    def _solve_first(self) -> None:
        sweep = self._sweep
        states = {f"s{i:02}": float(value) for i, value in enumerate(sweep.start)}
        slopes = sweep.slope(0, sympy.symbols(list(states)), sympy.Symbol("p"))
        system = cubie.create_ODE_system(
            [f"d{state} = {slope}" for state, slope in zip(states, slopes, strict=True)],
            precision=np.float64,
            states=states,
            parameters={"p": 1.0},
            name=self._name,
        )
        options = {"rtol": sweep.rtol, "atol": sweep.atol, "save_every": sweep.end}
        if sweep.cubies_method == "rodas5p":  # Its default limits on the step are too narrow.
            options |= {"dt": 1e-6, "dt_min": 1e-14, "dt_max": sweep.end}
        self._solver = cubie.Solver(
            system, algorithm=sweep.cubies_method, output_types=["state"], **options
        )
        starts = {state: np.full(sweep.members, value) for state, value in states.items()}
        result = self._solver.solve(starts, {"p": sweep.values}, duration=sweep.end)
        self._ends = np.array(result.time_domain_array[-1]).T


def _expected(sweep: Sweep) -> NDArray[np.float64]:
    solve = functools.partial(
        scipy.solve_ivp, sweep.slope, (0, sweep.end), sweep.start, "LSODA", rtol=1e-12, atol=1e-18
    )
    return np.array([solve(args=(p,)).y[:, -1] for p in sweep.values[sweep.sample]])


def _workload(name: str, sweep: Sweep) -> Workload:
    """A result is 1 plus its relative errors."""
    expected = _expected(sweep)

    def fetch(ends: Callable[[], Any]) -> Any:
        return 1 + (ends()[sweep.sample] - expected) / (abs(expected) + FLOOR)

    runs = {OURS: _with_gpukern(sweep)} | ({"CuBIE": _WithCubie(name, sweep)} if cubie else {})
    label = f"{name}, 2^{sweep.members.bit_length() - 1} members, {sweep.our_method}"
    return Workload(label, 1.0, runs, 1e-4, fetch=fetch, shows_errors=True)


def _with_event(method: str) -> Workload:
    sweep = SWEEPS["Lorenz"]._replace(our_method=method)
    return replace(
        _workload("Lorenz", sweep),
        name=f"an event that never fires: Lorenz, 2^20 members, {method}",
        contenders={OURS: _with_gpukern(sweep, lambda t, y, p: y[2] - 1000)},
        references={"with no event": _with_gpukern(sweep)},
    )


def workloads() -> Iterator[Workload]:
    if not scipy:
        print("The ensembles need SciPy, for their reference solutions.")
        return
    for name, sweep in SWEEPS.items():
        warm = _workload(name, sweep)
        yield replace(warm, name=f"first ensemble: {warm.name}", runs_once=True)
        yield replace(warm, name=f"warm ensemble: {warm.name}")
    yield from map(_with_event, ("RK45", "DOP853"))
