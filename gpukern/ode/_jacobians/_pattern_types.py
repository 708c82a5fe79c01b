"""A Pattern in C++; see kernels/ode/jacobians/patterns.cuh."""

import numpy as np

from gpukern.ode._patterns import Pattern, colouring_of
from gpukern.ode._workspace import Workspace


def pattern_type(
    pattern: Pattern, workspace: Workspace, *, literal: bool, coloured: bool = True
) -> str:
    """With `literal`, a row that is known at compile time has entries that are."""
    if pattern.is_full:
        return f"FullPattern<{str(literal).lower()}>"
    colours = colouring_of(pattern) if coloured else np.zeros(1, np.int32)
    arrays, count = (pattern.starts, pattern.columns, colours), colours.max() + 1
    if not literal:
        return f"TabledPattern<{', '.join(map(workspace.table, arrays))}, {count}>"
    lists = ", ".join(f"Literal<{', '.join(map(str, x.tolist()))}>" for x in arrays)
    return f"LiteralPattern<{lists}, {count}, {pattern.longest_row}>"
