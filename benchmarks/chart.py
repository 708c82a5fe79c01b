"""Draws docs/speed.svg from the table in docs/performance.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# The start of a row's name, and its label.
ROWS = {
    "launch: 3 arrays": "a checked launch",
    "`a + b`, 1,024 float32": "a + b, 1,024 floats",
    "`max(z.real)`": "max of 1,000 real parts",
    "max, 2^28": "max of 2²⁸ floats",
    "error norm, 1,000": "error norm of 1,000 complex values",
    "download 1 GiB, pageable": "download of 1 GiB",
    "warm solve from NumPy: chain": "1,000 coupled complex ODEs in NumPy",
    "first solve from NumPy: chain": "their first solve, with its compile",
    "chain, N = 4,000,000": "4,000,000 of them in CUDA C",
    "warm solve from NumPy: sparse": "a sparse Lindblad equation in NumPy",
    "warm ensemble: Robertson": "a million small stiff systems in NumPy",
    "Brusselator on a line": "1,000 stiff ODEs in NumPy",
    "Brusselator on a square, 128": "32,768 stiff ODEs in NumPy",
}


def main() -> None:
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    rows = [next(x for x in lines if x.startswith(f"| {name}")).split(" | ") for name in ROWS]
    speedups = [float(row[3].removesuffix("x")) for row in rows]
    peers = [re.split(r" [\d(]| from", row[2])[0] for row in rows]

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ROWS.values()), [x - 1 for x in speedups], left=1, color="#2a78b5")
    labels = [f"{speedup:.3g}x {peer}" for speedup, peer in zip(speedups, peers, strict=True)]
    axes.bar_label(bars, labels, padding=4)
    axes.set(xscale="log", xlim=(1, 5 * max(speedups)), xlabel="times as fast as the best peer")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
