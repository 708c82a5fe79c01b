"""Spots that divide: the Gray-Scott reaction-diffusion model, with a tiled kernel.

    u' = Du laplace(u) - u v^2 + F (1 - u)
    v' = Dv laplace(v) + u v^2 - (F + k) v

The kernel is in gray_scott.cu, and its tests in test_gray_scott.py.

    python gray_scott.py [--size N] [--steps N] [--plot FILE]
"""

import argparse
import functools
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.integrate import solve_ivp

import gpukern as gk
from gpukern.testing import assert_allclose

TILE = (32, 8)


class Rates(NamedTuple):
    """Passed to the kernel as its struct of the same members."""

    diffusion_u: float = 0.16
    diffusion_v: float = 0.08
    feed: float = 0.035
    kill: float = 0.062


@functools.cache
def stage_kernel(dtype: np.dtype, tile: tuple[int, int]) -> gk.Kernel:
    """The kernel, compiled for a dtype and a tile of (width, height) cells."""
    params = {"T": dtype, "TILE_X": tile[0], "TILE_Y": tile[1]}
    return gk.Module.load(Path(__file__).with_suffix(".cu"), params)["stage"]


def advance(
    state: gk.DeviceArray, rates: Rates, dt: float, steps: int, tile: tuple[int, int] = TILE
) -> None:
    """Take steps of Heun's method in place. `state` has the shape (2, height, width)."""
    limit = 1 / (4 * max(rates.diffusion_u, rates.diffusion_v))
    if dt > limit:
        raise ValueError(f"dt = {dt} is unstable: diffusion allows at most {limit:.3g}")
    _, height, width = state.shape
    stage = stage_kernel(state.dtype, tile)
    guess = gk.empty_like(state)
    for _ in range(steps):  # a launch's size is (x, y): the reverse of NumPy's shape
        stage(guess, state, 0, state, dt, rates, width, height, size=(width, height), block=tile)
        stage(state, state, 0.5, guess, dt, rates, width, height, size=(width, height), block=tile)


def seeded(height: int, width: int, dtype: DTypeLike = np.float64) -> NDArray[np.floating]:
    """u = 1 and v = 0, but for a scattering of squares in which the reaction starts."""
    state = np.zeros((2, height, width), dtype)
    state[0] = 1
    random = np.random.default_rng(0)
    for y, x in random.integers((height, width), size=(1 + height * width // 2000, 2)):
        square = np.ix_(np.arange(y, y + 8) % height, np.arange(x, x + 8) % width)
        state[0][square], state[1][square] = 0.5, 0.25
    return state


def reference(state: NDArray[np.floating], rates: Rates, duration: float) -> NDArray[np.float64]:
    """The state after `duration`, by NumPy and SciPy."""

    def slope(t: float, flat: NDArray[np.float64]) -> NDArray[np.float64]:
        u, v = fields = flat.reshape(state.shape)
        spread = sum(np.roll(fields, s, axis) for s in (1, -1) for axis in (1, 2)) - 4 * fields
        du = rates.diffusion_u * spread[0] - u * v**2 + rates.feed * (1 - u)
        dv = rates.diffusion_v * spread[1] + u * v**2 - (rates.feed + rates.kill) * v
        return np.ravel([du, dv])

    start = state.ravel().astype(np.float64)
    solution = solve_ivp(slope, (0, duration), start, "DOP853", [duration], rtol=1e-10, atol=1e-12)
    return solution.y.reshape(state.shape)


def main() -> None:
    """Check the kernel on a small grid, then grow a pattern on a large one."""
    on_cpu = gk.current_device() == "cpu"
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=64 if on_cpu else 2048)
    parser.add_argument("--steps", type=int, default=500 if on_cpu else 10_000)
    parser.add_argument("--plot", metavar="FILE", help="save a picture of v, with matplotlib")
    options = parser.parse_args()
    rates = Rates()

    start = seeded(30, 50, np.float32)
    state, exact = gk.asarray(start), gk.asarray(reference(start, rates, 5))
    advance(state, rates, 0.05, 100)
    print(f"largest error at t = 5: {gk.max_error(state, exact):.1e}, against SciPy's DOP853")
    assert_allclose(state, exact, rtol=0, atol=1e-5)

    print(f"{options.size} x {options.size} cells on {gk.current_device().name}")
    state = gk.asarray(seeded(options.size, options.size, np.float32))
    u, v = state  # views, which follow the state
    print(f"{'t':>6} {'mean u':>8} {'mean v':>8} {'std v':>8} {'max v':>8} {'v > 0.2':>8}")
    batch, seconds = max(options.steps // 5, 1), 0.0
    for done in range(0, options.steps, batch):
        steps, began = min(batch, options.steps - done), time.perf_counter()
        advance(state, rates, 1.0, steps)
        gk.synchronize()  # launches only queue the work
        seconds += time.perf_counter() - began
        print(
            f"{done + steps:6} {u.mean():8.4f} {v.mean():8.4f} {gk.std(v):8.4f} {v.max():8.4f}",
            f"{(v > 0.2).mean():8.1%}",
        )
    # A step reads the state, writes and reads the guess, and reads and writes the state.
    print(f"{seconds:.3f} s, {5 * state.nbytes * options.steps / seconds / 1e9:,.2f} GB/s")

    if options.plot:
        from matplotlib import pyplot

        pyplot.imsave(options.plot, v.get(), cmap="magma")


if __name__ == "__main__":
    main()
