"""The dense solvers: thread_lu.cuh and block_lu.cuh in kernels/ode/linear."""

from typing import Any

import numpy as np

from gpukern._compile import C_TYPES
from gpukern.ode import _strategy
from gpukern.ode._linear._offer import Need, Offer
from gpukern.ode._system import filled_in
from gpukern.ode._workspace import Workspace

MOST_UNKNOWNS = 1024
# GMRES is far faster for a larger grid: 20 times for a Brusselator of 800 unknowns, on an H200.
MOST_UNKNOWNS_OF_STENCIL = 512
MOST_DIAGONALS_OF_STENCIL = 32
MOST_UNKNOWNS_OF_THREAD = 8
MOST_UNKNOWNS_OF_THREAD_IN_ENSEMBLE = 32  # which has other work for the rest of a warp


def offer_thread(need: Need) -> Offer | None:
    n, demand = need.unknowns, need.demand
    most = MOST_UNKNOWNS_OF_THREAD_IN_ENSEMBLE if demand.is_ensemble else MOST_UNKNOWNS_OF_THREAD
    if n > most or not demand.suits_thread:
        return None

    def write(workspace: Workspace, scalar: np.dtype[Any]) -> str:
        sizes = [(scalar, n * n), (scalar, n), (np.dtype(np.int32), n)]
        arrays = ", ".join(workspace.near(*size) for size in sizes)
        return f"ThreadLU<{C_TYPES[scalar.name]}, {arrays}>"

    return Offer(_strategy.for_thread(demand), filled_in("linear/thread_lu.cuh"), write)


def _threads(unknowns: int) -> int:
    return 32 if unknowns <= 32 else 128 if unknowns <= 64 else 256 if unknowns <= 256 else 512


def _is_large_stencil(need: Need) -> bool:
    if need.unknowns <= MOST_UNKNOWNS_OF_STENCIL or need.needs_pivoting or need.demand.is_ensemble:
        return False
    if not (matrix := need.matrix):
        return False
    offsets = matrix.columns // need.parts - matrix.rows() // need.parts
    return len(np.unique(offsets)) <= MOST_DIAGONALS_OF_STENCIL


def offer_block(need: Need) -> Offer | None:
    n = need.unknowns
    if n > MOST_UNKNOWNS or _is_large_stencil(need):
        return None
    strategy = _strategy.for_block(need.demand, _threads(n))
    if need.demand.is_ensemble:  # Its blocks mostly wait, so several should share a processor.
        strategy = strategy._replace(resident_blocks=_strategy.MAX_THREADS // strategy.threads)
    pitch = n | 1  # So a row, like a column, lies in all banks of shared memory.

    def write(workspace: Workspace, scalar: np.dtype[Any]) -> str:
        vector = workspace.near(scalar, n)
        # A function that is called ends a launch with each evaluation.
        take = workspace.in_memory if need.demand.is_on_host else workspace.near
        rows, matrix = take(np.int32, 2 * n), take(scalar, n * pitch)
        scalars = C_TYPES[scalar.name]
        return f"BlockLU<{strategy.threads}, {scalars}, {pitch}, {matrix}, {vector}, {rows}>"

    return Offer(strategy, filled_in("linear/block_lu.cuh"), write)
