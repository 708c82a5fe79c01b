"""Adaptive solves with Dormand and Prince's 5(4), from and to device memory."""

import functools
import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpukern as gk
from benchmarks import problems
from benchmarks.harness import OURS, Run, Workload
from benchmarks.peers import on_gpu, torch
from benchmarks.problems import ATOL, CHAIN, PERIOD, RTOL, scipy

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "true")
warnings.filterwarnings("ignore", "Complex dtype support")
jax, diffrax, torchdiffeq = on_gpu("jax"), on_gpu("diffrax"), on_gpu("torchdiffeq")

# The chain with an index from which no reach can be found, as for a system that has none.
HIDDEN_REACH = CHAIN.replace("y.wrap(i + 1)", "y[i + 1 < y.size() ? i + 1 : 0]")


def _with_diffrax(slope: Any, end: float, y0: Any) -> Any:
    term, controller = diffrax.ODETerm(slope), diffrax.PIDController(rtol=RTOL, atol=ATOL)
    solution = diffrax.diffeqsolve(
        term, diffrax.Dopri5(), 0.0, end, None, y0, stepsize_controller=controller
    )
    return solution.ys[0]


def _chain(size: int) -> Workload:
    """Each contender returns one period of the end state, to be checked."""
    chain = problems.chain(size)
    host, end = chain.start, chain.end
    y0, slope = gk.asarray(host), functools.partial(chain.slope, np)
    options: dict[str, Any] = {"t_eval": [end], "rtol": RTOL, "atol": ATOL}

    def ours(source: str = CHAIN) -> Any:
        return gk.ode.solve_ivp(source, (0, end), y0, **options).y[:PERIOD, 0].get()

    def traced(t: Any, y: Any, _: None) -> Any:
        return chain.slope(jax.numpy, t, y)

    contenders: dict[str, Run] = {OURS: ours}
    if size <= 100_000:
        contenders["SciPy"] = lambda: scipy.solve_ivp(slope, (0, end), host, **options).y[
            :PERIOD, 0
        ]
    if diffrax:
        start = jax.numpy.asarray(host)
        solve = jax.jit(lambda y: _with_diffrax(traced, end, y)[:PERIOD])
        contenders["diffrax"] = lambda: np.asarray(solve(start))
    if torchdiffeq and PERIOD < size <= 100_000:
        tensor, times = torch.from_numpy(host).cuda(), torch.tensor([0, end], dtype=float).cuda()
        contenders["torchdiffeq"] = lambda: (
            torchdiffeq.odeint(
                functools.partial(chain.slope, torch), tensor, times, rtol=RTOL, atol=ATOL
            )[-1, :PERIOD]
            .cpu()
            .numpy()
        )
    return Workload(
        f"chain, N = {size:,}",
        chain.expected(),
        contenders,
        tolerance=1e-3,
        references={"reach hidden": lambda: ours(HIDDEN_REACH)} if size > PERIOD else {},
        need_no_warm_up=("SciPy",),
        shows_errors=True,
    )


def workloads() -> Iterator[Workload]:
    if not scipy:
        print("The ODE workloads need SciPy, for their reference solutions.")
        return
    yield from map(_chain, (PERIOD, 1000, 100_000, 4_000_000))
