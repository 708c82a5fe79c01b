"""Writing out a small sparse LU, for kernels/ode/linear/unrolled_lu.cuh."""

from typing import Any, NamedTuple

import numpy as np

from gpukern._compile import C_TYPES
from gpukern.ode import _strategy
from gpukern.ode._linear._offer import Need, Offer
from gpukern.ode._patterns import Pattern
from gpukern.ode._strategy import WARP, Store, Strategy, Team
from gpukern.ode._system import filled_in
from gpukern.ode._workspace import Workspace

# With its fill-in. Far more would leave the registers, and compile for a long time.
MOST_ENTRIES = 200
# Up to this many, each stage of an ensemble gets its own copy of the solve. With 94, that takes a
# sixth off the steps, and adds a third to the compile.
MOST_CHEAP_ENTRIES = 120
# A thread has 255 registers of 4 bytes, and needs some for the time and the step control.
REGISTER_BYTES = 880
# Of vectors and matrices, for a method that has a complex one too. With 620, NVRTC takes seconds,
# and with 850, minutes.
MOST_NUMBERS = 640


class _Step(NamedTuple):
    """Of the elimination."""

    pivot: int
    rows: list[int]  # still to be eliminated, with an entry in the pivot's column
    columns: list[int]  # likewise in its row


def _eliminate(pattern: Pattern) -> list[_Step]:
    """Each step takes the diagonal entry that makes the least work (Markowitz, 1957)."""
    places, left, steps = set(pattern.places()), list(range(pattern.size)), []

    def step_at(pivot: int) -> _Step:
        others = [x for x in left if x != pivot]
        rows = [row for row in others if (row, pivot) in places]
        return _Step(pivot, rows, [column for column in others if (pivot, column) in places])

    while left:
        step = min(map(step_at, left), key=lambda step: len(step.rows) * len(step.columns))
        left.remove(step.pivot)
        places.update((row, column) for row in step.rows for column in step.columns)
        steps.append(step)
    return steps


def _code(pattern: Pattern, steps: list[_Step], has_mass: bool) -> dict[str, object]:
    names = {place: f"w[{entry}]" for entry, place in enumerate(pattern.places())}
    factor = []
    for entry, ((row, column), name) in enumerate(names.items()):
        diagonal = f"shift * system.mass({row}) " if has_mass else "shift "
        factor.append(f"{name} = {diagonal if row == column else ''}- system.jacobian({entry});")
    terms: list[list[str]] = [[] for _ in steps]  # each pivot's values along the way
    forward: list[str] = []
    backward: list[str] = []
    for pivot, rows, columns in steps:
        inverse = names[pivot, pivot]
        if terms[pivot]:
            factor.append(f"shows_growth |= is_strengthened({inverse}, {terms[pivot][0]});")
        sizes = " + ".join(f"magnitude({term})" for term in terms[pivot])
        factor.append(f"invert({inverse}, {pivot}, {sizes or 0});")
        for row in rows:
            multiple = names[row, pivot]
            factor.append(f"{multiple} *= {inverse};")
            forward.append(f"x[{row}] -= {multiple} * x[{pivot}];")
            for column in columns:
                if row == column:
                    terms[row].append(f"before{row}_{pivot}")
                    factor.append(f"const Scalar {terms[row][-1]} = {names[row, row]};")
                operator = "-=" if (row, column) in names else "= -"
                name = names.setdefault((row, column), f"w[{len(names)}]")
                factor.append(f"{name} {operator} {multiple} * {names[pivot, column]};")
        known = "".join(f" - {names[pivot, column]} * x[{column}]" for column in columns)
        backward.insert(0, f"x[{pivot}] = (x[{pivot}]{known}) * {inverse};")
    return {
        "ENTRY_COUNT": len(names),
        "FACTOR": "\n".join(factor),
        "SUBSTITUTE": "\n".join(forward + backward),
    }


def _write(workspace: Workspace, scalar: np.dtype[Any]) -> str:
    return f"UnrolledLU<{C_TYPES[scalar.name]}>"


def offer(need: Need) -> Offer | None:
    demand = need.demand
    if need.needs_pivoting or need.jacobian.entries > MOST_ENTRIES or not demand.suits_thread:
        return None
    strategy = _strategy.for_thread(demand)
    if strategy.store == Store.STREAMING:
        return None
    steps = _eliminate(need.jacobian)
    entries = sum(1 + len(step.rows) + len(step.columns) for step in steps)
    if entries > MOST_ENTRIES:
        return None
    if need.has_complex_shift and 3 * entries + demand.live_vectors * need.unknowns > MOST_NUMBERS:
        return None
    numbers = entries / need.unknowns + demand.live_vectors  # for each component
    if demand.parks_vectors and numbers * demand.size * demand.itemsize > REGISTER_BYTES:
        strategy = Strategy(Team.THREAD, Store.PARKED, min(strategy.threads, WARP), demand.size)
    code = _code(need.jacobian, steps, need.mass is not None)
    is_cheap = demand.is_ensemble and entries <= MOST_CHEAP_ENTRIES
    header = filled_in("linear/unrolled_lu.cuh", code)
    return Offer(strategy, header, _write, is_literal=True, is_cheap=is_cheap)
