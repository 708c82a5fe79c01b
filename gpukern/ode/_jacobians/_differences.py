"""The provider of kernels/ode/jacobians/differences.cuh."""

from dataclasses import dataclass

import numpy as np

from gpukern.ode._glue import Glue
from gpukern.ode._jacobians._provider import Code, Provider
from gpukern.ode._patterns import Pattern
from gpukern.ode._strategy import Team
from gpukern.ode._system import Form, System, filled_in
from gpukern.ode._workspace import Workspace

# Of a pattern that is made from a reach. With more, only products are of use.
MOST_DIAGONALS, MOST_ENTRIES_OF_ANY_WIDTH = 65, 2**22
MOST_COPIED_BYTES = 2048  # of a state, for each thread


def _pattern_of_reads(system: System) -> Pattern:
    """By component. It is full unless the code shows what each reads, or the user has promised."""
    size, reach, survey = system.problem.size, system.problem.reach, system.survey
    if system.form != Form.COMPONENT:
        return Pattern(size)
    most = max(MOST_DIAGONALS, MOST_ENTRIES_OF_ANY_WIDTH // size)
    if survey.distances is not None and len(survey.distances) <= most:
        return Pattern.of_diagonals(size, survey.distances, is_periodic=survey.wraps)
    reach = survey.reach if reach is None else reach
    if reach is None or 2 * reach + 1 > most:
        return Pattern(size)
    return Pattern.banded(size, reach, reach, is_periodic=True)


def pattern_for(system: System, given: Pattern | None) -> Pattern:
    """Over the real unknowns. The user's is by component."""
    pattern = given or _pattern_of_reads(system)
    return pattern.of_parts() if system.problem.dtype.kind == "c" else pattern


def _suits_each_thread(system: System, workspace: Workspace) -> bool:
    """Whether each of a block's threads can evaluate the right-hand side by itself."""
    problem = system.problem
    is_small = problem.size * problem.dtype.itemsize <= MOST_COPIED_BYTES
    is_whole = system.form == Form.WHOLE and not system.survey.has_effects
    return is_whole and is_small and workspace.strategy.team == Team.BLOCK


@dataclass(frozen=True)
class Differences:
    pattern: Pattern | None = None  # the user's, by component

    def provider(self, system: System) -> Provider:
        pattern = pattern_for(system, self.pattern)

        def write(workspace: Workspace, glue: Glue) -> Code:
            room = workspace.near(np.finfo(system.problem.dtype).dtype, 2 * pattern.size)
            name = "DifferencesAtOnce" if _suits_each_thread(system, workspace) else "Differences"
            return Code(f"{name}<{room}>()", filled_in("jacobians/differences.cuh"), {})

        return Provider(pattern, write, is_exact=self.pattern is None)
