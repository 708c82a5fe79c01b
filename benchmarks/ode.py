"""Adaptive solves with Dormand and Prince's 5(4), from and to device memory."""

import functools
import itertools
import os
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks.harness import OURS, Run, Workload, optional
from benchmarks.peers import on_gpu, torch

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "true")
warnings.filterwarnings("ignore", "Complex dtype support")
jax, diffrax, torchdiffeq = on_gpu("jax"), on_gpu("diffrax"), on_gpu("torchdiffeq")
scipy = optional("scipy.integrate")

CHAIN = """
__device__ %(T)s rhs(int i, double t, gk::State y) {
    return %(T)s(0, 1) * (y.wrap(i - 1) + y.wrap(i + 1) + norm(y[i]) * y[i]);
}"""
# The same, with an index from which no reach can be found, as for a system that has none.
HIDDEN_REACH = CHAIN.replace("y.wrap(i + 1)", "y[i + 1 < y.size() ? i + 1 : 0]")
LORENZ = """
__device__ void rhs(double t, const double *y, double *dy, double rho) {
    dy[0] = 10 * (y[1] - y[0]);
    dy[1] = y[0] * (rho - y[2]) - y[1];
    dy[2] = y[0] * y[1] - 8.0 / 3 * y[2];
}"""
END, RTOL, ATOL = 5.0, 1e-8, 1e-10
PERIOD = 100  # of the chain's start, and so of its solution
_unused_numbers = itertools.count(time.time_ns())


def _chain_start(size: int) -> NDArray[Any]:
    j = np.arange(size) % PERIOD
    return np.asarray((1 + np.cos(2 * np.pi * j / 50) / 2) * np.exp(2j * np.pi * j / 20))


def _chain_slope(module: Any, t: Any, y: Any, *_: Any) -> Any:
    return 1j * (module.roll(y, 1) + module.roll(y, -1) + (y.real**2 + y.imag**2) * y)


def _lorenz_slope(t: Any, y: Any, rho: Any) -> Any:
    return [10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


def _converged(slope: Any, end: float, y0: Any, *args: Any) -> Any:
    tight = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-15}
    return scipy.solve_ivp(slope, (0, end), y0, args=args, **tight).y[:, -1]


def _with_diffrax(slope: Any, end: float, y0: Any, args: Any, rtol: float, atol: float) -> Any:
    term, controller = diffrax.ODETerm(slope), diffrax.PIDController(rtol=rtol, atol=atol)
    solution = diffrax.diffeqsolve(
        term, diffrax.Dopri5(), 0.0, end, None, y0, args, stepsize_controller=controller
    )
    return solution.ys[0]


def _chain(size: int, speedup: float | None, *, cold: bool = False) -> Workload:
    """Each contender returns one period of the end state, to be checked."""
    host = _chain_start(size)
    y0, slope = gk.asarray(host), functools.partial(_chain_slope, np)
    options: dict[str, Any] = {"t_eval": [END], "rtol": RTOL, "atol": ATOL}

    def ours(reach: int | None = None, source: str = CHAIN) -> Any:
        source = f"{source} // {next(_unused_numbers)}" if cold else source
        return gk.ode.solve_ivp(source, (0, END), y0, reach=reach, **options).y[:PERIOD, 0].get()

    contenders: dict[str, Run] = {OURS: ours}
    if size <= 100_000:
        contenders["SciPy"] = lambda: scipy.solve_ivp(slope, (0, END), host, **options).y[
            :PERIOD, 0
        ]
    if diffrax and not cold:
        start, traced = jax.numpy.asarray(host), functools.partial(_chain_slope, jax.numpy)
        solve = jax.jit(lambda y: _with_diffrax(traced, END, y, None, RTOL, ATOL)[:PERIOD])
        contenders["diffrax"] = lambda: np.asarray(solve(start))
    if torchdiffeq and speedup and size <= 100_000:
        tensor, times = torch.from_numpy(host).cuda(), torch.tensor([0, END], dtype=float).cuda()
        contenders["torchdiffeq"] = lambda: (
            torchdiffeq.odeint(
                functools.partial(_chain_slope, torch), tensor, times, rtol=RTOL, atol=ATOL
            )[-1, :PERIOD]
            .cpu()
            .numpy()
        )
    return Workload(
        f"chain, N = {size:,}" + ", compile included" * cold,
        _converged(slope, END, host[:PERIOD]),
        contenders,
        speedup,
        tolerance=1e-3,
        references={"reach hidden": lambda: ours(None, HIDDEN_REACH)} if speedup else {},
        need_no_warm_up=("SciPy",),
        shows_errors=True,
    )


def _lorenz() -> Workload:
    """Each contender returns the last member's end state."""
    host = np.linspace(0, 21, 2**20)
    y0, rho = gk.asarray([1.0, 0, 0]), gk.ode.Each(gk.asarray(host))

    def ours() -> Any:
        ensemble = gk.ode.solve_ensemble(LORENZ, (0, 1), y0, args=(rho,), rtol=1e-8, atol=1e-8)
        return ensemble.y[-1, :, 0].get()

    contenders: dict[str, Run] = {OURS: ours}
    if diffrax:
        arrays = jax.numpy

        def member(value: Any) -> Any:
            def slope(t: Any, y: Any, rho: Any) -> Any:
                return arrays.stack(_lorenz_slope(t, y, rho))

            return _with_diffrax(slope, 1.0, arrays.array([1.0, 0, 0]), value, 1e-8, 1e-8)

        solve, values = jax.jit(jax.vmap(member)), arrays.asarray(host)
        contenders["diffrax"] = lambda: np.asarray(solve(values)[-1])
    expected = _converged(_lorenz_slope, 1, [1, 0, 0], 21)
    name = "Lorenz ensemble, 2^20 members"
    return Workload(name, expected, contenders, 100, tolerance=1e-6, shows_errors=True)


def workloads() -> Iterator[Workload]:
    if not scipy:
        print("The ODE workloads need SciPy, for their reference solutions.")
        return
    yield _chain(PERIOD, None)
    yield _chain(1000, 40)
    yield _chain(10_000, None, cold=True)
    yield _chain(100_000, 10)
    large = _chain(4_000_000, 5)
    yield large
    large.name, large.speedup, large.references = "the same with `reach=1`", 40, {}
    large.contenders[OURS] = functools.partial(large.contenders[OURS], 1)  # type: ignore[call-arg]
    yield large
    yield _lorenz()
