"""`gpukern demo`: the errors of 1,000 complex ODEs, beside NumPy and an exact solution."""

import functools
import math
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import gpukern as gk
from gpukern._compile import KERNELS, read_source

SIZE = 1000
RTOL, ATOL = 1e-8, 1e-10


def _microseconds(function: Callable[[], Any], repeat: int = 101) -> float:
    return 1e6 * statistics.median(timeit.repeat(function, number=1, repeat=repeat))


def _measure_errors() -> bool:
    random = np.random.default_rng(0)
    errors, before, change = random.normal(size=(3, SIZE, 2)).view(complex)[..., 0]
    errors, after = 1e-9 * errors, before + 0.01 * change

    device = gk.current_device()
    print(f"{SIZE:,} complex128 errors on {device} ({device.name})\n")
    err, y0, y1, worst = gk.asarray(errors), gk.asarray(before), gk.asarray(after), gk.empty(1)
    get_error = gk.Module.load(KERNELS / "demo.cu", {"T": err.dtype, "N": err.size})["get_error"]

    def one_thread() -> Any:
        get_error(worst, err)
        return worst.get()[0]

    def numpy_norm() -> Any:
        scale = ATOL + RTOL * np.maximum(abs(before), abs(after))
        return np.sqrt(np.mean((abs(errors) / scale) ** 2))

    jobs: list[tuple[str, Callable[[], Any], Callable[[], Any]]] = [
        ("get_error, a one-thread kernel", one_thread, errors.real.max),
        ("gk.max(err.real)", lambda: gk.max(err.real), errors.real.max),
        ("gk.max_error(err)", lambda: gk.max_error(err), lambda: abs(errors).max()),
        (
            "gk.error_norm(err, y0, y1)",
            lambda: gk.error_norm(err, y0, y1, rtol=RTOL, atol=ATOL),
            numpy_norm,
        ),
    ]
    print(f"{'':32}{'gpukern':>16}{'NumPy':>16}{'gpukern':>14}{'NumPy':>12}")
    agree = True
    for name, ours, reference in jobs:
        result, expected = ours(), reference()
        agree &= math.isclose(result, expected, rel_tol=1e-13)
        print(
            f"{name:32}{result:16.9g}{expected:16.9g}"
            f"{_microseconds(ours):11.1f} us{_microseconds(reference):9.1f} us"
        )
    print("\nTimes are medians, until the result is on the host. NumPy's data is there already.")
    return agree


def _chain(t: float, y: Any) -> Any:
    return 1j * (np.roll(y, 1) + np.roll(y, -1))


def _solve_chain() -> bool:
    end, agree = 10.0, True
    y0 = np.exp(-(((np.arange(SIZE) - SIZE / 2) / 5) ** 2) + 1j * np.arange(SIZE))
    # Each Fourier mode only turns.
    exact = np.fft.ifft(
        np.fft.fft(y0) * np.exp(2j * end * np.cos(2 * np.pi * np.fft.fftfreq(SIZE)))
    )

    def solve(fun: Any, global_error: bool = False) -> gk.ode.Solution:
        return gk.ode.solve_ivp(
            fun, (0, end), y0, t_eval=[end], rtol=RTOL, atol=ATOL, global_error=global_error
        )

    print(f"\n{SIZE:,} coupled complex ODEs, y[j]' = i (y[j-1] + y[j+1]), to t = {end:g}\n")
    print(f"{'written in':12}{'RK45 steps':>12}{'time':>14}{'estimated error':>18}{'true':>12}")
    for form, fun in (("NumPy", _chain), ("CUDA C", read_source(KERNELS / "demo_chain.cu"))):
        solution = solve(fun, global_error=True)
        estimated, true = abs(solution.global_error).max(), abs(solution.y[:, 0] - exact).max()
        milliseconds = _microseconds(functools.partial(solve, fun), 5) / 1000
        print(
            f"{form:12}{len(solution.steps):12}{milliseconds:11.2f} ms{estimated:18.3g}{true:12.3g}"
        )
        agree &= bool(true / 3 < estimated < 3 * true)
    return agree


def run() -> bool:
    """Prints the results and times; returns whether they are right."""
    agree = _measure_errors() & _solve_chain()
    print("\nThe results agree." if agree else "\nThe results DIFFER.")
    return agree
