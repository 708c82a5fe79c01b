"""Parting a band's unknowns into groups, for kernels/ode/linear/band.cuh."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern._compile import C_TYPES
from gpukern.ode import _strategy
from gpukern.ode._linear._offer import Need, Offer
from gpukern.ode._patterns import Pattern, band_of, sites_of
from gpukern.ode._strategy import Demand, Strategy
from gpukern.ode._system import filled_in
from gpukern.ode._workspace import Workspace

MOST_NARROW_WIDTH, MOST_NARROW_WIDTH_IN_ENSEMBLE = 4, 8  # of a group
MOST_WIDTH = 32
# Wider groups take ten times the memory of GMRES, and are faster only where its preconditioner has
# no reactions to remove. On an H200 that is 4 times for the heat equation on 40 x 40 points, but a
# seventh for a Brusselator on 24 x 24.
MOST_WIDTH_OF_ONE_FIELD, MOST_UNKNOWNS_OF_ONE_FIELD = 48, 2**14
MOST_ENTRIES = 2**26  # in each of the five matrices
LEAST_GROUPS = 4
MOST_UNKNOWNS_OF_BLOCK = 2048  # On an H200 the grid is as fast there, and 1.5 times at twice that.
MOST_WIDE_ENTRIES_OF_BLOCK = 8192  # in each matrix. On an H200 the grid is as fast there.
BATCH_ENTRIES = 2048  # in each matrix, of the wide groups that a block inverts at once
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


def groups_for(pattern: Pattern, parts: int, most_width: int = MOST_WIDTH) -> Groups | None:
    """The narrowest. Where they fall in step with sites, they may be narrower than the band."""
    band = band_of(pattern, parts)
    reach = max(band.lower, band.upper)
    widest = min(reach + 1, most_width, pattern.size // LEAST_GROUPS, MOST_ENTRIES // pattern.size)
    widths = range(reach // 2 + 1, widest + 1)
    if not widths:
        return None
    order = band.sites.interleaved(np.arange(pattern.size))
    for width in widths:
        groups = _parted(order, width, band.is_periodic)
        if groups.suit(*pattern.sample) and groups.suit(pattern.rows(), pattern.columns):
            return groups
    return None


def _groups_that_pay(need: Need) -> Groups | None:
    if not (pattern := need.matrix):
        return None
    if need.demand.is_ensemble or need.needs_pivoting or need.unknowns > MOST_UNKNOWNS_OF_ONE_FIELD:
        return groups_for(pattern, need.parts)
    groups = groups_for(pattern, need.parts, MOST_WIDTH_OF_ONE_FIELD)
    is_dear = groups and groups.width > MOST_WIDTH and sites_of(pattern, need.parts).block > 1
    return None if is_dear else groups


def _for_narrow(demand: Demand, unknowns: int) -> Strategy:
    if demand.is_ensemble:  # The first level has work for half the unknowns.
        return _strategy.for_block(demand, _strategy.block_threads(demand, math.ceil(unknowns / 2)))
    if unknowns <= MOST_UNKNOWNS_OF_BLOCK:
        return _strategy.for_lone_block(demand, unknowns)
    return _strategy.for_grid(demand)


def _for_wide(demand: Demand, groups: Groups) -> Strategy:
    length = len(groups.places)
    entries = length * groups.width
    if demand.is_ensemble:
        return _strategy.for_block(demand, _strategy.block_threads(demand, length))
    if entries <= MOST_WIDE_ENTRIES_OF_BLOCK:
        return _strategy.for_block(demand, _strategy.block_threads(demand, entries))
    grid = _strategy.for_grid(demand)
    # A block for each group that the first level eliminates.
    return grid._replace(blocks=max(grid.blocks, min(groups.number // 2, demand.processors)))


def _factor_numbers(width: int, groups: int) -> int:
    return 5 * width * (groups * width | 1)


def _bench(workspace: Workspace, scalar: np.dtype[Any], groups: Groups) -> str:
    """How many wide groups a block inverts at once in shared memory, and where."""
    share = math.ceil(groups.number // 2 / max(workspace.strategy.blocks, 1))
    for batch in range(min(share, max(BATCH_ENTRIES // groups.width**2, 1)), 0, -1):
        if bench := workspace.shared(scalar, _factor_numbers(groups.width, batch)):
            return f"{batch}, {bench}"
    return "0, void"


def offer(need: Need) -> Offer | None:
    n, demand = need.unknowns, need.demand
    if need.needs_pivoting and n <= MOST_UNKNOWNS_TO_PIVOT:
        return None
    if not (groups := _groups_that_pay(need)):
        return None
    width, length = groups.width, len(groups.places)
    is_wide = width > (MOST_NARROW_WIDTH_IN_ENSEMBLE if demand.is_ensemble else MOST_NARROW_WIDTH)
    strategy = _for_wide(demand, groups) if is_wide else _for_narrow(demand, n)

    def write(workspace: Workspace, scalar: np.dtype[Any]) -> str:
        vectors = workspace.near(scalar, 2 * (2 * length + width * groups.number.bit_length()))
        shared_before = workspace.shared_bytes
        # A function that is called ends a launch with each evaluation.
        take = workspace.in_memory if demand.is_on_host else workspace.near
        matrices = take(scalar, _factor_numbers(width, groups.number))
        shape = (
            f"{C_TYPES[scalar.name]}, {width}, {groups.number}, {str(groups.is_periodic).lower()}"
        )
        if not is_wide:
            work = f"NarrowGroups<{shape}>"
        elif workspace.shared_bytes > shared_before:  # The matrices are as near as they can be.
            work = f"WideGroups<{shape}, 0, void>"
        else:
            work = f"WideGroups<{shape}, {_bench(workspace, scalar, groups)}>"
        arrays = f"{workspace.table(groups.places)}, {matrices}, {vectors}"
        return f"band::CyclicReduction<band::{work}, {shape}, {arrays}>"

    header = "linear/wide_groups.cuh" if is_wide else "linear/narrow_groups.cuh"
    return Offer(strategy, filled_in(header) | filled_in("linear/band.cuh"), write)
