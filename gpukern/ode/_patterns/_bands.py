"""Finding an order of the unknowns in which a pattern is a narrow band."""

import functools
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gpukern.ode._patterns._pattern import Pattern
from gpukern.ode._patterns._sites import Sites, layouts

MOST_TRIED = 4  # orders, on the whole pattern


class Band(NamedTuple):
    """With the unknowns at sites.interleaved(), each entry is at most `lower` columns before the
    diagonal or `upper` after it. In a periodic band, the last column comes before the first."""

    lower: int
    upper: int
    is_periodic: bool
    sites: Sites

    @property
    def cost(self) -> int:
        """The width, which closing a ring doubles."""
        return (self.lower + self.upper) * (2 if self.is_periodic else 1)


def _band(sites: Sites, rows: NDArray[Any], columns: NDArray[Any]) -> Band:
    size = sites.count * sites.block
    offsets = sites.interleaved(columns) - sites.interleaved(rows)
    plain = Band(-int(offsets.min()), int(offsets.max()), False, sites)
    if max(plain.lower, plain.upper) <= size // 2:
        return plain
    offsets = (offsets + size // 2) % size - size // 2
    periodic = Band(-int(offsets.min()), int(offsets.max()), True, sites)
    return periodic if periodic.cost < plain.cost else plain


@functools.lru_cache(maxsize=8)
def band_of(pattern: Pattern, parts: int = 1) -> Band:
    """The narrowest, which may still be as wide as the matrix. `parts` is 2 for a complex state."""
    if pattern.is_full:
        return Band(
            pattern.size - 1, pattern.size - 1, False, Sites(1, pattern.size // parts, parts)
        )
    orders = [x for x in layouts(pattern.size, parts) if x.fields > 1 or x.width == parts]
    rows = pattern.rows()
    best = _band(orders[0], rows, pattern.columns)
    guesses = sorted((_band(x, *pattern.sample) for x in orders[1:]), key=lambda x: x.cost)
    for guess in guesses[:MOST_TRIED]:
        if guess.cost < best.cost:
            best = min(best, _band(guess.sites, rows, pattern.columns), key=lambda x: x.cost)
    return best
