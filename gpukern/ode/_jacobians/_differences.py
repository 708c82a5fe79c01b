"""The provider of kernels/ode/jacobians/differences.cuh."""

from typing import Any

import numpy as np

from gpukern.ode._glue import Glue
from gpukern.ode._jacobians._provider import Code, Provider
from gpukern.ode._patterns import Pattern
from gpukern.ode._system import filled_in
from gpukern.ode._workspace import Workspace


def differences(pattern: Pattern, dtype: np.dtype[Any]) -> Provider:
    def write(workspace: Workspace, glue: Glue) -> Code:
        room = workspace.lasting(np.finfo(dtype).dtype, 2 * pattern.size)
        return Code(f"Differences<{room}>()", filled_in("jacobians/differences.cuh"), {})

    return Provider(pattern, write)
