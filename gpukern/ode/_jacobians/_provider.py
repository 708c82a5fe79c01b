"""All that the host knows of a Jacobian's provider."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpukern.ode._glue import Glue
from gpukern.ode._patterns import Pattern
from gpukern.ode._workspace import Workspace


class Code(NamedTuple):
    expression: str  # that makes the provider, in the body of kernels/ode/solve.cu
    before: Mapping[str, str]  # files by name, to come before the user's source...
    after: Mapping[str, str]  # ...and after it


class Provider(NamedTuple):
    pattern: Pattern
    write: Callable[[Workspace, Glue], Code]  # once the team and the store are chosen
