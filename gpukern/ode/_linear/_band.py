"""Parting a band's unknowns into groups, for kernels/ode/linear/band.cuh."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._compile import C_TYPES
from gpukern.ode import _strategy
from gpukern.ode._linear._offer import Need, Offer
from gpukern.ode._patterns import Pattern, band_of
from gpukern.ode._system import filled_in
from gpukern.ode._workspace import Workspace

MOST_WIDTH = 32  # of a group. A thread keeps one of its rows in registers.
MOST_ENTRIES = 2**26  # in each of the five matrices
LEAST_GROUPS = 4
MOST_UNKNOWNS_OF_BLOCK = 2048  # On an H200 the grid is as fast there, and 1.5 times at twice that.
# Up to this size, a mass matrix is left to a solver that can take its pivots from any row.
MOST_UNKNOWNS_TO_PIVOT = 256


class Groups(NamedTuple):
    width: int
    places: NDArray[np.int32]  # of the unknowns, and then those that are left empty
    is_periodic: bool

    @property
    def number(self) -> int:
        return len(self.places) // self.width

    def suit(self, rows: NDArray[Any], columns: NDArray[Any]) -> bool:
        """Whether those entries only couple neighbours."""
        groups = self.places // self.width
        apart = abs(groups[rows] - groups[columns])
        return bool(np.all((apart <= 1) | (self.is_periodic & (apart == self.number - 1))))


def _parted(order: NDArray[Any], width: int, is_periodic: bool) -> Groups:
    """An open band ends with its empty places. In a ring, entries would reach across such a gap, so
    each of the first groups has one."""
    size, gaps = len(order), -len(order) % width
    empty = np.arange(1, gaps + 1) * width - 1 if is_periodic else size + np.arange(gaps)
    empty = np.minimum(empty, size + np.arange(gaps))
    places = np.concatenate([np.delete(np.arange(size + gaps), empty)[order], empty])
    return Groups(width, places.astype(np.int32), is_periodic)


def groups_for(pattern: Pattern, parts: int) -> Groups | None:
    """The narrowest. Where they fall in step with sites, they may be narrower than the band."""
    band = band_of(pattern, parts)
    reach = max(band.lower, band.upper)
    widest = min(reach + 1, MOST_WIDTH, pattern.size // LEAST_GROUPS, MOST_ENTRIES // pattern.size)
    widths = range(reach // 2 + 1, widest + 1)
    if not widths:
        return None
    order = band.sites.interleaved(np.arange(pattern.size))
    for width in widths:
        groups = _parted(order, width, band.is_periodic)
        if groups.suit(*pattern.sample) and groups.suit(pattern.rows(), pattern.columns):
            return groups
    return None


def offer(need: Need) -> Offer | None:
    n, demand = need.unknowns, need.demand
    if need.needs_pivoting and n <= MOST_UNKNOWNS_TO_PIVOT:
        return None
    if not (pattern := need.matrix) or not (groups := groups_for(pattern, need.parts)):
        return None
    if demand.is_ensemble:  # The first level has work for half the unknowns.
        strategy = _strategy.for_block(demand, _strategy.block_threads(demand, math.ceil(n / 2)))
    elif n <= MOST_UNKNOWNS_OF_BLOCK:
        strategy = _strategy.for_lone_block(demand, n)
    else:
        strategy = _strategy.for_grid(demand)
    length = len(groups.places)

    def write(workspace: Workspace, scalar: np.dtype[Any]) -> str:
        vectors = workspace.near(
            scalar, 2 * (2 * length + groups.width * groups.number.bit_length())
        )
        # A function that is called ends a launch with each evaluation.
        take = workspace.in_memory if demand.is_on_host else workspace.near
        matrices = take(scalar, 5 * groups.width * (length | 1))
        shape = f"{groups.width}, {groups.number}, {str(groups.is_periodic).lower()}"
        arrays = f"{workspace.table(groups.places)}, {matrices}, {vectors}"
        return f"CyclicReduction<{C_TYPES[scalar.name]}, {shape}, {arrays}>"

    return Offer(strategy, filled_in("linear/band.cuh"), write)
