"""Where a Jacobian may be other than zero, and what follows from that for a linear solver."""

from gpukern.ode._patterns._bands import Band, band_of
from gpukern.ode._patterns._colouring import colouring_of
from gpukern.ode._patterns._pattern import MAX_ENTRIES, Pattern
from gpukern.ode._patterns._sites import Sites, sites_of

__all__ = [
    "MAX_ENTRIES",
    "Band",
    "Pattern",
    "Sites",
    "band_of",
    "colouring_of",
    "sites_of",
]
