"""What the solutions' `plot` and `plot_errors` draw."""

import dataclasses
import math
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These are gk.ode's, which import this file.
Solution = Any
Steps = Any

MAX_LINES = 10  # matplotlib has that many colours
MAX_MEMBERS = 100  # with lines, by default
MAX_PIXELS = 1000  # along each side of an image
SMOOTH_POINTS = 500


def _new_axes(rows: int, height: float) -> "list[Axes]":
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        error.add_note("Plots need matplotlib: pip install 'gpukern[notebook]'")
        raise
    _, grid = pyplot.subplots(
        rows, sharex=True, squeeze=False, figsize=(7, height), layout="constrained"
    )
    return list(grid[:, 0])


def _add_legend(ax: "Axes", **options: Any) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **options)


def _bin_width(count: int) -> int:
    return max(1, -(-count // MAX_PIXELS))


def _outliers(bins: Any) -> Any:
    """Along axis 1, the value that is farthest from the mean."""
    low, high, mean = bins.min(axis=1), bins.max(axis=1), bins.mean(axis=1)
    return np.where(high - mean >= mean - low, high, low)


def _binned(values: Any) -> Any:
    """At most MAX_PIXELS rows, on the device if the real `values` are. No narrow peak is lost."""
    width = _bin_width(len(values))
    if width == 1:
        return values
    whole = len(values) // width * width
    parts = [values[:whole].reshape(-1, width, *values.shape[1:])]
    if whole < len(values):
        parts.append(values[None, whole:])
    return np.concatenate([_outliers(part) for part in parts])


def _places(count: int) -> NDArray[np.intp]:
    """Where each bin starts."""
    return np.arange(0, count, _bin_width(count))


def _chosen(components: int | Iterable[int], size: int, kind: str = "component") -> list[int]:
    listed: Any = components if isinstance(components, Iterable) else [components]
    chosen = [operator.index(i) for i in listed]
    if not chosen:
        raise ValueError(f"{kind}s is empty, so there is nothing to plot")
    whole = "a system" if kind == "component" else "an ensemble"
    for i in chosen:
        if not -size <= i < size:
            raise IndexError(f"there is no {kind} {i} in {whole} of {size}")
    return [i % size for i in chosen]


def _name(solution: Solution) -> str:
    return "y" if solution.observed is None else "observed"


def _draw_parts(ax: "Axes", x: NDArray[Any], y: NDArray[Any], label: str) -> None:
    marker = "o" if len(x) == 1 else ""
    if np.iscomplexobj(y):
        (line,) = ax.plot(x, y.real, marker=marker, label=f"Re {label}")
        ax.plot(x, y.imag, "--", marker=marker, color=line.get_color(), label=f"Im {label}")
    else:
        ax.plot(x, y, marker=marker, label=label)


def _draw_lines(ax: "Axes", solution: Solution, components: Sequence[int]) -> None:
    t, y = solution.t, solution.y
    # An interpolant gives every component at once, which is too much for a large system.
    if solution.sol is not None and 1 < len(t) < SMOOTH_POINTS and len(y) <= MAX_PIXELS:
        t = np.union1d(t, np.linspace(t[0], t[-1], SMOOTH_POINTS))
        y = solution.sol(t)
    for i in components:
        _draw_parts(ax, t, np.asarray(y[i]), f"{_name(solution)}[{i}]")
    for event, times in enumerate(solution.t_events or ()):
        for occurrence, time in enumerate(times):
            label = "" if occurrence else f"event {event}"
            ax.axvline(time, color="0.5", linestyle=":", linewidth=1, label=label)
    ax.set(xlabel="t", ylabel=_name(solution))
    if len(components) <= MAX_LINES:
        _add_legend(ax)


def _draw_state(ax: "Axes", solution: Solution) -> None:
    state = solution.y[:, 0]
    values = np.asarray(_binned(state.real))
    if state.dtype.kind == "c":
        values = values + 1j * np.asarray(_binned(state.imag))
    _draw_parts(ax, _places(len(state)), values, _name(solution))
    ax.set(xlabel="component", ylabel=f"{_name(solution)} at t = {solution.t[0]:g}")
    _add_legend(ax)


def _draw_mesh(ax: "Axes", x: NDArray[Any], values: Any, label: str) -> None:
    """A matrix, or its modulus, in bins. `x` has a place for each bin of columns."""
    if values.dtype.kind == "c":
        values, label = abs(values), f"|{label}|"
    image = np.asarray(_binned(_binned(values).T)).T
    mesh = ax.pcolormesh(x, _places(len(values)), image, shading="nearest", rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=label)


def _draw_image(ax: "Axes", solution: Solution) -> None:
    t = solution.t[_places(len(solution.t))]
    _draw_mesh(ax, t, solution.y, _name(solution))
    ax.set(xlabel="t", ylabel="component", xlim=sorted(t[[0, -1]]))


def plot(solution: Solution, components: int | Iterable[int] | None, ax: "Axes | None") -> "Axes":
    if solution.observed is not None:
        solution = dataclasses.replace(solution, y=solution.observed, sol=None)
    size, times = solution.y.shape
    chosen = None if components is None else _chosen(components, size)
    if not times:
        raise ValueError(f"the solution has no times to plot. {solution.message}")
    if ax is None:
        (ax,) = _new_axes(1, 3.5)
    if chosen or size <= MAX_LINES:
        _draw_lines(ax, solution, chosen or range(size))
    elif solution.t[0] == solution.t[-1]:
        _draw_state(ax, solution)
    else:
        _draw_image(ax, solution)
    return ax


def _parts(y: Any, label: str) -> list[tuple[Any, str, str]]:
    """Real values, each with a style of line and a label."""
    if y.dtype.kind == "c":
        return [(y.real, "-", f"Re {label}"), (y.imag, "--", f"Im {label}")]
    return [(y, "-", label)]


def plot_ensemble(
    ensemble: Solution,
    components: int | Iterable[int] | None,
    members: int | Iterable[int] | None,
    ax: "Axes | None",
) -> "Axes":
    y, name = (ensemble.y, "y") if ensemble.observed is None else (ensemble.observed, "observed")
    *grid, size, times = y.shape
    count = math.prod(grid)
    chosen = _chosen(range(min(size, MAX_LINES)) if components is None else components, size)
    rows = None if members is None else _chosen(members, count, "member")
    if not times or not count:
        raise ValueError(f"the ensemble has no {'members' if times else 'times'} to plot")
    if ax is None:
        (ax,) = _new_axes(1, 3.5)
    if times == 1 and len(grid) == 2 and rows is None:
        _draw_mesh(ax, _places(grid[1]), y[:, :, chosen[0], 0], f"{name}[{chosen[0]}]")
        ax.set(xlabel="second index", ylabel="first index")
        return ax
    y = y.reshape(count, size, times)
    if times > 1 and rows is None:
        rows = np.linspace(0, count - 1, min(count, MAX_MEMBERS)).round().astype(int).tolist()
    for number, i in enumerate(chosen):
        values = y[:, i] if rows is None else np.asarray(np.take(y[:, i], rows, 0))
        for part, style, label in _parts(values, f"{name}[{i}]"):
            if times > 1:
                alpha = max(len(part) ** -0.5, 0.2)
                lines = ax.plot(ensemble.t, part.T, style, color=f"C{number}", alpha=alpha)
            else:
                x, part = (rows, part) if rows else (_places(count), np.asarray(_binned(part)))
                lines = ax.plot(x, part, f".{style}", markersize=3, color=f"C{number}")
            lines[0].set_label(label)
    ax.set(xlabel="t" if times > 1 else "member", ylabel=name)
    _add_legend(ax)
    return ax


def _use_log_scale(ax: "Axes", values: NDArray[Any]) -> None:
    """Unless it could show none of the values."""
    if np.any(np.isfinite(values) & (values > 0)):
        ax.set_yscale("log", nonpositive="mask")


def _draw_attempts(ax: "Axes", steps: Steps, values: NDArray[Any], line: str) -> None:
    good, bad = steps.accepted, ~steps.accepted
    ax.plot(steps.t[good], values[good], line, markersize=3, label=f"{good.sum():,} accepted")
    ax.plot(steps.t[bad], values[bad], "x", color="C3", label=f"{bad.sum():,} rejected")


def _draw_local_errors(ax: "Axes", steps: Steps) -> None:
    _draw_attempts(ax, steps, steps.error, ".")
    marks = [ax.axhline(1, color="0.5", linestyle="--", linewidth=1, label="tolerance")]
    _use_log_scale(ax, steps.error)
    if (t := steps.t[~np.isfinite(steps.error)]).size:
        edge = ax.get_xaxis_transform()
        marks += ax.plot(t, np.ones_like(t), "^", color="C3", transform=edge, clip_on=False)
        marks[-1].set_label("not finite")
    ax.set_ylabel("local error / tolerance")
    _add_legend(ax, handles=marks)


def _draw_global_error(ax: "Axes", solution: Solution) -> None:
    largest = np.asarray(abs(solution.global_error).max(axis=0))
    places = _places(len(largest))
    largest = np.maximum.reduceat(largest, places) if places.size else largest
    t = solution.t if solution.observed is None else solution.t[-1:]
    ax.plot(t[places], largest, ".-", markersize=3)
    _use_log_scale(ax, largest)
    ax.set_ylabel("largest global error")


def plot_errors(solution: Solution, axes: "Iterable[Axes] | None") -> "list[Axes]":
    count = 2 if solution.global_error is None else 3
    panels = _new_axes(count, 0.5 + 1.8 * count) if axes is None else list(axes)
    if len(panels) != count:
        raise ValueError(f"this solution's errors need {count} axes, not {len(panels)}")
    steps = solution.steps
    _draw_attempts(panels[0], steps, abs(steps.h), ".-")
    _use_log_scale(panels[0], abs(steps.h))
    panels[0].set_ylabel("step size")
    _add_legend(panels[0])
    _draw_local_errors(panels[1], steps)
    if solution.global_error is not None:
        _draw_global_error(panels[2], solution)
    panels[-1].set_xlabel("t")
    return panels
