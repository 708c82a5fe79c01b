"""Finding the unknowns that belong to one point of a grid, such as its concentrations."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern.ode._patterns._pattern import Pattern

MAX_BLOCK = 32  # unknowns of a site
# Couplings between different unknowns of different sites, for each one within a site.
MOST_STRAY = 0.02


class Sites(NamedTuple):
    """The unknowns as an array of shape (fields, count, width). Fields that are concatenated lie
    along the first axis; those that are interleaved, and a complex number's parts, along the last.
    """

    fields: int
    count: int  # type: ignore[assignment]
    width: int

    @property
    def block(self) -> int:
        """How many unknowns a site has."""
        return self.fields * self.width

    def interleaved(self, unknowns: NDArray[Any]) -> NDArray[Any]:
        """Their places once those of each site are together."""
        if self.fields == 1:
            return unknowns
        field, rest = np.divmod(unknowns, self.count * self.width)
        site, part = np.divmod(rest, self.width)
        return np.asarray((site * self.fields + field) * self.width + part)


def _divisors(number: int, most: int) -> list[int]:
    return [k for k in range(1, min(most, number) + 1) if number % k == 0]


def layouts(size: int, parts: int) -> Iterator[Sites]:
    """All that there may be, where a component has so many real parts."""
    for together in _divisors(size // parts, MAX_BLOCK // parts):
        width = together * parts
        for fields in _divisors(size // width, MAX_BLOCK // width):
            yield Sites(fields, size // (fields * width), width)


def _couplings_within(pattern: Pattern, sites: Sites, parts: int) -> int:
    """In the sample. It is 0 unless neighbours are coupled like with like, as diffusion does."""
    (row_site, row), (column_site, column) = (
        np.divmod(sites.interleaved(x) // parts, sites.block // parts) for x in pattern.sample
    )
    within = np.count_nonzero((row != column) & (row_site == column_site))
    stray = np.count_nonzero((row != column) & (row_site != column_site))
    return int(within) if stray <= MOST_STRAY * within else 0


@functools.lru_cache(maxsize=8)
def sites_of(pattern: Pattern, parts: int = 1) -> Sites:
    """`parts` is 2 for a complex state. If the pattern shows no sites, each component is one."""
    if pattern.is_full:
        return Sites(1, pattern.size // parts, parts)
    scores = {x: _couplings_within(pattern, x, parts) for x in layouts(pattern.size, parts)}
    chain_score = 2 * parts * len(np.unique(pattern.sample[0]))

    def is_better(other: Sites, sites: Sites) -> bool:
        # A larger block with the same reactions has only taken in some neighbours. One that parts
        # the smaller's unknowns, and is coupled no more than a chain, is a short row of the grid.
        includes = other.fields % sites.fields == 0 and other.width % sites.width == 0
        is_row = not includes and scores[other] <= 1.05 * chain_score
        is_larger = other.block > sites.block and other.count > MAX_BLOCK
        return is_larger and scores[other] > 1.1 * scores[sites] and not is_row

    for sites in sorted(scores, key=lambda x: x.block):
        if scores[sites] and not any(is_better(other, sites) for other in scores):
            return sites
    return Sites(1, pattern.size // parts, parts)
