"""All that the host knows of a Jacobian's provider."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from gpukern.ode._glue import Glue
from gpukern.ode._patterns import Pattern
from gpukern.ode._system import System
from gpukern.ode._workspace import Workspace


class Code(NamedTuple):
    expression: str  # that makes the provider, in the body of kernels/ode/solve.cu
    before: Mapping[str, str]  # files by name, to come before the user's source...
    after: Mapping[str, str]  # ...and after it


class Provider(NamedTuple):
    pattern: Pattern
    write: Callable[[Workspace, Glue], Code]  # once the team and the store are chosen
    is_exact: bool = True  # or else it rests on the user's word, and may leave something out
    is_constant: bool = False
    needs_colours: bool = True
    needs_warps: bool = False  # so that a team of one thread will not do
    # With the same products, but with a pattern and entries that leave out the wide couplings.
    local: "Provider | None" = None


class Recipe(Protocol):
    """What Sources.jacobian holds. It can be hashed and pickled, and has no values in it."""

    def __hash__(self) -> int: ...
    def provider(self, system: System) -> Provider: ...
