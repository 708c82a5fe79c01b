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
from benchmarks.problems import ATOL, CHAIN, LORENZ, PERIOD, RTOL, scipy

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "true")
warnings.filterwarnings("ignore", "Complex dtype support")
jax, diffrax, torchdiffeq = on_gpu("jax"), on_gpu("diffrax"), on_gpu("torchdiffeq")

# The chain with an index from which no reach can be found, as for a system that has none.
HIDDEN_REACH = CHAIN.replace("y.wrap(i + 1)", "y[i + 1 < y.size() ? i + 1 : 0]")


def _with_diffrax(slope: Any, end: float, y0: Any, args: Any, rtol: float, atol: float) -> Any:
    term, controller = diffrax.ODETerm(slope), diffrax.PIDController(rtol=rtol, atol=atol)
    solution = diffrax.diffeqsolve(
        term, diffrax.Dopri5(), 0.0, end, None, y0, args, stepsize_controller=controller
    )
    return solution.ys[0]


def _chain(size: int) -> Workload:
    """Each contender returns one period of the end state, to be checked."""
    chain = problems.chain(size)
    host, end = chain.start, chain.end
    y0, slope = gk.asarray(host), functools.partial(chain.slope, np)
    options: dict[str, Any] = {"t_eval": [end], "rtol": RTOL, "atol": ATOL}

    def ours(reach: int | None = None, source: str = CHAIN) -> Any:
        return gk.ode.solve_ivp(source, (0, end), y0, reach=reach, **options).y[:PERIOD, 0].get()

    def traced(t: Any, y: Any, _: None) -> Any:
        return chain.slope(jax.numpy, t, y)

    contenders: dict[str, Run] = {OURS: ours}
    if size <= 100_000:
        contenders["SciPy"] = lambda: scipy.solve_ivp(slope, (0, end), host, **options).y[
            :PERIOD, 0
        ]
    if diffrax:
        start = jax.numpy.asarray(host)
        solve = jax.jit(lambda y: _with_diffrax(traced, end, y, None, RTOL, ATOL)[:PERIOD])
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
        references={"reach hidden": lambda: ours(None, HIDDEN_REACH)} if size > PERIOD else {},
        need_no_warm_up=("SciPy",),
        shows_errors=True,
    )


def _lorenz() -> Workload:
    """Each contender returns the last member's end state."""
    host, last = np.linspace(0, 21, 2**20), problems.lorenz(rho=21.0, end=1.0)
    y0, rho = gk.asarray([1.0, 0, 0]), gk.ode.Each(gk.asarray(host))

    never = gk.ode.Event("__device__ double event(double t, gk::State y) { return y[2] - 1000; }")

    def ours(fun: Any = LORENZ, events: Any = None) -> Any:
        options: dict[str, Any] = {"args": (rho,), "events": events, "rtol": 1e-8, "atol": 1e-8}
        ensemble = gk.ode.solve_ensemble(fun, (0, 1), y0, **options)
        return ensemble.y[-1, :, 0].get()

    contenders: dict[str, Run] = {OURS: ours}
    if diffrax:
        arrays = jax.numpy

        def member(value: Any) -> Any:
            slope = functools.partial(last.slope, arrays)
            return _with_diffrax(slope, 1.0, arrays.array([1.0, 0, 0]), value, 1e-8, 1e-8)

        solve, values = jax.jit(jax.vmap(member)), arrays.asarray(host)
        contenders["diffrax"] = lambda: np.asarray(solve(values)[-1])
    name = "Lorenz ensemble, 2^20 members"
    references: dict[str, Run] = {
        "from NumPy": functools.partial(ours, functools.partial(last.slope, np)),
        "with an event that never fires": functools.partial(ours, events=never),
    }
    return Workload(
        name, last.expected(), contenders, 1e-6, references=references, shows_errors=True
    )


def workloads() -> Iterator[Workload]:
    if not scipy:
        print("The ODE workloads need SciPy, for their reference solutions.")
        return
    for size in (PERIOD, 1000, 100_000):
        yield _chain(size)
    large = _chain(4_000_000)
    yield large
    large.name, large.references = "the same with `reach=1`", {}
    large.contenders[OURS] = functools.partial(large.contenders[OURS], 1)  # type: ignore[call-arg]
    yield large
    yield _lorenz()
