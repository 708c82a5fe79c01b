"""Solves in a process of their own, which starts with empty caches and times itself."""

import functools
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Run, Timed
from benchmarks.problems import ATOL, RTOL, Problem

EVENT = "__device__ double event(double t, gk::State y) { return y[0].real(); }"


class Solver(NamedTuple):
    solve: Callable[[], Any]  # waits for the device
    fetch: Callable[[Any], Any]  # what is checked of its result


# Each imports its library, starts the device and uploads the problem, none of which is timed.
Setup = Callable[[Problem], Solver]


def _with_gpukern(problem: Problem, fun: Any, args: Sequence[Any], **options: Any) -> Solver:
    import gpukern as gk
    from gpukern.ode import solve_ivp

    y0, end = gk.asarray(problem.start), problem.end
    options |= {"t_eval": [end], "args": args, "rtol": RTOL, "atol": ATOL, "trace": True}
    gk.synchronize()

    def solve() -> Any:
        solution = solve_ivp(fun, (0, end), y0, **options)
        gk.synchronize()
        return solution

    return Solver(solve, lambda solution: solution.y.get()[problem.checked, 0])


def from_numpy(problem: Problem) -> Solver:
    """Its arrays and matrices are on the host, so each solve uploads them."""
    return _with_gpukern(problem, functools.partial(problem.slope, np), problem.args)


def from_cuda(problem: Problem, **options: Any) -> Solver:
    import gpukern as gk

    args: list[Any] = []
    for arg in problem.args:
        if isinstance(arg, float):
            args.append(arg)
        else:
            args += map(gk.asarray, (arg.indptr.astype("i4"), arg.indices.astype("i4"), arg.data))
    return _with_gpukern(problem, problem.source, args, **options)


def with_every_feature(problem: Problem) -> Solver:
    """What is checked is the end state, the state half way, and the times of the event."""
    from gpukern.ode import Event

    solver = from_cuda(problem, method="DOP853", events=Event(EVENT), dense_output=True)

    def fetch(solution: Any) -> Any:
        half_way = solution.sol(problem.end / 2).get()[problem.checked]
        return np.concatenate([solver.fetch(solution), half_way, solution.t_events[0]])

    return Solver(solver.solve, fetch)


def with_diffrax(problem: Problem) -> Solver:
    os.environ |= {
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "JAX_ENABLE_X64": "true",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    warnings.filterwarnings("ignore", "Complex dtype support")
    import diffrax
    import jax
    from jax.experimental.sparse import BCSR

    args = [x if isinstance(x, float) else BCSR.from_scipy_sparse(x) for x in problem.args]
    y0 = jax.numpy.asarray(problem.start)
    jax.block_until_ready((y0, args))

    def integrate(y: Any) -> Any:
        term = diffrax.ODETerm(lambda t, y, _: problem.slope(jax.numpy, t, y, *args))
        controller = diffrax.PIDController(rtol=RTOL, atol=ATOL)
        return diffrax.diffeqsolve(
            term, diffrax.Dopri5(), 0.0, problem.end, None, y, stepsize_controller=controller
        ).ys

    compiled = jax.jit(integrate)
    return Solver(
        lambda: compiled(y0).block_until_ready(), lambda ys: np.asarray(ys)[0, problem.checked]
    )


_solvers: list[Solver] = []  # in a fresh process, its only one


def _prepare(setup: Setup, make_problem: Callable[[], Problem], caches: str) -> None:
    os.environ |= {"GPUKERN_CACHE_DIR": f"{caches}/gpukern", "CUDA_CACHE_PATH": f"{caches}/cuda"}
    _solvers.append(setup(make_problem()))


def _solve() -> Timed:
    (solver,) = _solvers
    start = time.perf_counter()
    solution = solver.solve()
    return Timed(time.perf_counter() - start, solver.fetch(solution))


class Process(NamedTuple):
    prepared: Future[None]
    solve: Run


@contextmanager
def process(setup: Setup, make_problem: Callable[[], Problem]) -> Iterator[Process]:
    """Starts a process, which prepares in the background and then idles between its solves."""
    with (
        tempfile.TemporaryDirectory() as caches,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        prepared = pool.submit(_prepare, setup, make_problem, caches)
        yield Process(prepared, lambda: pool.submit(_solve).result())
