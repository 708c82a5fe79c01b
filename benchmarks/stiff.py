"""One large stiff system: Brusselators on a line and on a square, from array code."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks import problems
from benchmarks.harness import OURS, Run, Workload
from benchmarks.ode import diffrax, jax
from benchmarks.problems import converged, scipy

TOLERANCES: dict[str, Any] = {"rtol": 1e-6, "atol": 1e-6}
Slope = Callable[..., Any]  # of the array module, t and y


def _with_gpukern(
    slope: Slope, start: NDArray[Any], end: float, method: str, **options: Any
) -> Run:
    fun, y0 = functools.partial(slope, np), gk.asarray(start)
    options = TOLERANCES | options
    return lambda: gk.ode.solve_ivp(fun, (0, end), y0, method, [end], **options).y[:, 0].get()


def _with_diffrax(slope: Slope, start: NDArray[Any], end: float) -> Run:
    """On these problems its explicit method is far quicker than its implicit ones."""
    term = diffrax.ODETerm(lambda t, y, _: slope(jax.numpy, t, y))
    options = {"stepsize_controller": diffrax.PIDController(**TOLERANCES), "max_steps": 10**6}

    @jax.jit  # type: ignore[untyped-decorator]
    def solve(y: Any) -> Any:
        return diffrax.diffeqsolve(term, diffrax.Dopri5(), 0.0, end, None, y, **options).ys[0]

    y0 = jax.numpy.asarray(start)
    compiled = solve.lower(y0).compile()
    return lambda: np.asarray(compiled(y0))


def line(sites: int = 500) -> Workload:
    x, end = np.arange(1, sites + 1) / (sites + 1), 10.0
    start = np.stack([1 + np.sin(2 * np.pi * x) / 2, np.full(sites, 3.0)], 1).ravel()

    def slope(module: Any, t: Any, y: Any) -> Any:
        def spread(w: Any, edge: float) -> Any:
            return (sites + 1) ** 2 / 50 * module.diff(w, 2, prepend=edge, append=edge)

        u, v = y[::2], y[1::2]
        slopes = [1 + u * u * v - 4 * u + spread(u, 1), 3 * u - u * u * v + spread(v, 3)]
        return module.stack(slopes, 1).ravel()

    def with_scipy(**tolerances: float) -> Any:
        options = {"method": "LSODA", "lband": 2, "uband": 2}
        return converged(slope, end, start, **options, **tolerances).y[:, 0]

    solver = functools.partial(_with_gpukern, slope, start, end)
    return Workload(
        f"Brusselator on a line, {start.size:,} unknowns, Rodas5P",
        with_scipy(rtol=1e-11, atol=1e-11),
        {OURS: solver("Rodas5P"), "SciPy": functools.partial(with_scipy, **TOLERANCES)},
        tolerance=1e-4,
        references={method: solver(method) for method in ("Radau", "BDF", "auto")},
        shows_errors=True,
    )


def square(side: int) -> Workload:
    slope, start, end = problems.brusselator(side)
    solver = functools.partial(_with_gpukern, slope, start, end)
    contenders = {OURS: solver("RKC2")}
    if diffrax:
        contenders["diffrax"] = _with_diffrax(slope, start, end)
    # Stability keeps an explicit method's steps tiny, and so its error.
    expected = solver("RK45", rtol=1e-9, atol=1e-9)()
    return Workload(
        f"Brusselator on a square, {side} x {side} x 2, RKC2",
        expected,
        contenders,
        tolerance=1e-4,
        references={method: solver(method) for method in ("BDF", "auto")},
        need_no_warm_up=("diffrax",) if side > 256 else (),  # It takes half a minute.
        shows_errors=True,
    )


def _not_stiff(name: str, problem: problems.Problem) -> Workload:
    """What "auto" costs where it has no need to change methods."""

    def solver(method: str) -> Run:
        options = {"rtol": problems.RTOL, "atol": problems.ATOL, "args": problem.args}
        return _with_gpukern(problem.slope, problem.start, problem.end, method, **options)

    return Workload(
        f'`"auto"` with no stiffness: {name}',
        problem.expected(),
        {OURS: solver("auto")},
        tolerance=1e-4,
        references={"RK45": solver("RK45")},
        fetch=lambda end: end[problem.checked],
    )


def workloads() -> Iterator[Workload]:
    if not scipy:
        print("The stiff workloads need SciPy, for their reference solutions.")
        return
    warm = line()
    yield replace(warm, name=f"first solve: {warm.name}", references={}, runs_once=True)
    yield warm
    yield from map(square, (128, 512))
    yield _not_stiff("Lorenz, 3 float64", problems.lorenz())
    yield _not_stiff("chain, 1,000 complex128", problems.chain())
