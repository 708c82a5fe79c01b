"""The iterative solver of kernels/ode/linear/gmres.cuh, which takes any size and any pattern."""

from typing import Any

import numpy as np

from gpukern._compile import C_TYPES
from gpukern.ode import _strategy
from gpukern.ode._linear import _dense
from gpukern.ode._linear._offer import Need, Offer
from gpukern.ode._patterns import Sites, sites_of
from gpukern.ode._strategy import Store, Strategy, Team
from gpukern.ode._system import filled_in
from gpukern.ode._workspace import Workspace

RESTART = 20
NOTE_NUMBERS = 700  # in double precision, for each block's own copy of the small problem
MOST_UNKNOWNS_OF_BLOCK = 2048


def _refuse_without_pattern(need: Need) -> None:
    too_many = f"more than {_dense.MOST_UNKNOWNS:,} real unknowns, as here ({need.unknowns:,})"
    if need.needs_pivoting:
        raise ValueError(
            f"with {too_many}, a `mass` that is singular or not diagonal needs a sparse Jacobian; "
            "pass jac_sparsity, or lband and uband"
        )
    if need.demand.is_on_host and not need.can_wait:
        raise ValueError(
            f"with {too_many}, and a function that is called for each evaluation, this method "
            'needs a sparse Jacobian; pass jac_sparsity, or use method="BDF"'
        )


def _preconditioner(workspace: Workspace, scalar: np.dtype[Any], sites: Sites | None) -> str:
    if not sites:
        return "ShiftAlone"
    inverses = workspace.in_memory(scalar, sites.count * sites.block**2)
    return f"SiteBlocks<{C_TYPES[scalar.name]}, {', '.join(map(str, sites))}, {inverses}>"


def offer(need: Need) -> Offer:
    n, demand, matrix = need.unknowns, need.demand, need.matrix
    if not matrix:
        _refuse_without_pattern(need)
    known = matrix or need.local
    sites = sites_of(known, need.parts) if known else None
    if demand.is_ensemble or n <= MOST_UNKNOWNS_OF_BLOCK:
        threads = _strategy.block_threads(demand, demand.size)
        strategy = Strategy(Team.BLOCK, Store.STREAMING, threads)
    else:
        strategy = _strategy.for_grid(demand, in_memory=True)
    blocks = max(strategy.blocks, 1)

    def write(workspace: Workspace, scalar: np.dtype[Any]) -> str:
        wide = np.promote_types(scalar, np.float64)
        note_bytes = NOTE_NUMBERS * wide.itemsize
        parts = [
            C_TYPES[scalar.name],
            RESTART,
            str(matrix is not None).lower(),
            _preconditioner(workspace, scalar, sites),
            workspace.in_memory(scalar, (RESTART + 3) * n),
            workspace.in_memory(np.finfo(scalar).dtype, n),
            workspace.in_memory(wide, RESTART * blocks),
            # A function that is called ends a launch with each evaluation.
            workspace.in_memory(np.uint8, blocks * note_bytes)
            if demand.is_on_host
            else workspace.of_each_block(np.uint8, note_bytes),
            note_bytes,
        ]
        return f"GMRES<{', '.join(map(str, parts))}>"

    header = filled_in("linear/gmres.cuh")
    return Offer(strategy, header, write, reads_entries=sites is not None, reads_local=not matrix)
