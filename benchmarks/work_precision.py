"""Draws the time that each method takes for the error that it leaves.

    python -m benchmarks.work_precision [folder]

It writes work-precision.svg and the points, as work-precision.json, to the folder, which is docs by
default. With no GPU the problems are tiny, and the times mean nothing.
"""

import argparse
import functools
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpukern as gk
from benchmarks import problems
from tests.ode.stiff_problems import PUBLISHED, hires

SLOW_SECONDS = 0.3  # A method gets no tighter tolerance after a solve that took this long.
SAMPLE_SECONDS = 0.03  # A point is the best of the solves that fit in this, and of one at least.
COLOURS = {
    **{"RK23": "#999999", "RK45": "#0072b2", "Tsit5": "#56b4e9", "DOP853": "#009e73"},
    **{"Rodas5P": "#d55e00", "Radau": "#cc79a7", "BDF": "#e69f00", "RKC2": "#785ef0"},
    "auto": "#000000",
}

Solve = Callable[[str, float], gk.DeviceArray]  # from a method and rtol to the end state


class Panel(NamedTuple):
    title: str
    solve: Solve
    expected: Callable[[], NDArray[Any]]
    methods: Sequence[str]
    tolerances: Sequence[float]
    floor: float  # An error is relative to the component's magnitude plus this.


class Point(NamedTuple):
    rtol: float
    error: float
    seconds: float


def _sweep(
    slope: Callable[..., Any], end: float, start: Any, values: NDArray[Any], floor: float
) -> Solve:
    y0, each = gk.asarray(start, float), gk.ode.Each(gk.asarray(values))

    def solve(method: str, rtol: float) -> Any:
        options: dict[str, Any] = {"rtol": rtol, "atol": rtol * floor, "progress": False}
        return gk.ode.solve_ensemble(slope, (0, end), y0, method, args=(each,), **options).y

    return solve


def orbits(members: int) -> Panel:
    """After three whole turns, each is where it began."""

    def kepler(t: float, y: Any, mass: Any) -> list[Any]:
        squared = y[0] ** 2 + y[1] ** 2
        pull = -mass / (squared * np.sqrt(squared))
        return [y[2], y[3], pull * y[0], pull * y[1]]

    eccentricity = np.linspace(0, 0.6, members)
    start = np.zeros((members, 4))
    start[:, 0], start[:, 3] = 1 - eccentricity, np.sqrt((1 + eccentricity) / (1 - eccentricity))
    return Panel(
        f"Not stiff: {members:,} Kepler orbits",
        _sweep(kepler, 6 * np.pi, start, np.ones(members), 1),
        lambda: start[..., None],
        ["RK23", "RK45", "Tsit5", "DOP853", "auto"],
        [10.0**-digits for digits in range(5, 14)],
        floor=1,
    )


def reactions(members: int) -> Panel:
    end, start, _ = PUBLISHED["HIRES"]
    solve = _sweep(hires, end, start, np.linspace(0.5, 2, members), 1e-4)
    return Panel(
        f"Stiff: {members:,} HIRES reactions",
        solve,
        lambda: solve("Radau", 1e-13).get(),
        ["RK45", "Rodas5P", "Radau", "BDF", "auto"],
        [10.0**-digits for digits in range(3, 11)],
        floor=1e-4,
    )


def diffusion(side: int) -> Panel:
    slope, start, end = problems.brusselator(side)
    fun, y0 = functools.partial(slope, np), gk.asarray(start)

    def solve(method: str, rtol: float) -> Any:
        options: dict[str, Any] = {"rtol": rtol, "atol": rtol, "progress": False}
        return gk.ode.solve_ivp(fun, (0, end), y0, method, [end], **options).y

    return Panel(
        f"Diffusion: a {side} x {side} Brusselator",
        solve,
        lambda: solve("RK45", 1e-12).get(),
        ["RK45", "RKC2", "BDF", "auto"],
        [10.0**-digits for digits in range(3, 10)],
        floor=1,
    )


def panels() -> list[Panel]:
    if gk.current_device().kind == "cuda":
        return [orbits(2**17), reactions(2**14), diffusion(128)]
    return [orbits(4), reactions(2), diffusion(8)]


def _compile(panel_number: int, method: str) -> None:
    """Fills the disk cache, in another process. What "auto" compiles depends on the tolerance."""
    panel = panels()[panel_number]
    for rtol in panel.tolerances[:: 2 if method == "auto" else len(panel.tolerances)]:
        panel.solve(method, rtol)


def _time(panel: Panel, method: str, rtol: float) -> tuple[float, gk.DeviceArray]:
    start = time.perf_counter()
    state = panel.solve(method, rtol)
    gk.synchronize()
    return time.perf_counter() - start, state


def _curve(panel: Panel, method: str, expected: NDArray[Any]) -> list[Point]:
    points = []
    panel.solve(method, panel.tolerances[0])  # It loads the kernels.
    for rtol in panel.tolerances:
        seconds, state = _time(panel, method, rtol)
        for _ in range(min(5, int(SAMPLE_SECONDS / seconds))):
            seconds = min(seconds, _time(panel, method, rtol)[0])
        if state.size != expected.size or not np.isfinite(state.get()).all():
            print(f"{panel.title}: {method} fails at rtol {rtol:g}")
            continue
        error = np.max(abs(state.get() - expected) / (abs(expected) + panel.floor))
        points.append(Point(rtol, float(error), seconds))
        if seconds > SLOW_SECONDS:
            break
    return points


def compile_all() -> None:
    jobs = [(number, method) for number, panel in enumerate(panels()) for method in panel.methods]
    workers = min(len(jobs), len(os.sched_getaffinity(0)))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_compile, *zip(*jobs, strict=True)))


def measure() -> dict[str, dict[str, list[Point]]]:
    compile_all()
    curves = {}
    for panel in panels():
        expected = panel.expected()
        curves[panel.title] = {method: _curve(panel, method, expected) for method in panel.methods}
    return curves


def draw(curves: dict[str, dict[str, list[Point]]], path: Path) -> None:
    import matplotlib as mpl  # The workers do without.
    from matplotlib.figure import Figure

    fonts: Any = {"svg.fonttype": "none", "font.size": 9, "axes.titlesize": 9}
    with mpl.rc_context({**fonts, "svg.hashsalt": "work"}):
        figure = Figure(figsize=(9, 3.5), layout="constrained")
        for axes, (title, methods) in zip(figure.subplots(1, 3), curves.items(), strict=True):
            for method, points in methods.items():
                _, errors, seconds = np.reshape(points, (-1, 3)).T
                style = "--" if method == "auto" else "o-"
                axes.loglog(errors, 1e3 * seconds, style, c=COLOURS[method], ms=3, label=method)
            axes.set(title=title, xlabel="largest error at the end", ylabel="milliseconds")
            axes.invert_xaxis()
            axes.yaxis.set_major_formatter("{x:g}")
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(ncols=3, loc="upper center", bbox_to_anchor=(0.45, -0.2), frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.work_precision")
    default = Path(__file__).parents[1] / "docs"
    parser.add_argument("folder", nargs="?", type=Path, default=default)
    folder = parser.parse_args().folder
    curves = measure()
    points = json.dumps({"device": gk.current_device().name, "curves": curves})
    (folder / "work-precision.json").write_text(points + "\n")
    draw(curves, folder / "work-precision.svg")


if __name__ == "__main__":
    main()
