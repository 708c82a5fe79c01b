"""Where to sample events on the host, so that no root hides between two samples.

The rules are those of kernels/ode/roots.cuh, which gives the reasons.
"""

import math
import sys
from collections.abc import Callable, Container

SHARE_OF_SPAN, SHARE_OF_ELAPSED = 1 / 32, 1 / 8  # the longest interval
FIRST_SHARE, SHORTEST_SHARE = 2.0**-12, 2.0**-20  # of a step

Levels = list[float]  # one for each event


class Sampler:
    """It follows the functions along one solve, as closely as they bend."""

    def __init__(self, count: int, t0: float, t_end: float) -> None:
        self._t0, self._span = t0, abs(t_end - t0)
        self._slopes, self._noises = [math.nan] * count, [0.0] * count
        self._stride = self._last_width = 0.0

    def start_again(self) -> None:
        """After the state has jumped."""
        self._slopes = [math.nan] * len(self._slopes)
        self._stride = self._last_width = 0.0

    def next_sample(
        self,
        step: tuple[float, float],
        t: float,
        before: Levels,
        levels_at: Callable[[float], Levels],
        ignored: Container[int] = (),
    ) -> tuple[float, Levels]:
        """The time and the levels that follow those at t, within a step."""
        start, end = step
        resolution = 4 * sys.float_info.epsilon * max(abs(start), abs(end))
        shortest = SHORTEST_SHARE * abs(end - start) + resolution
        longest = min(SHARE_OF_SPAN * self._span, SHARE_OF_ELAPSED * abs(end - self._t0))
        self._stride = self._stride or FIRST_SHARE * abs(end - start)
        while True:
            width, rest = max(min(self._stride, longest), shortest), end - t
            if abs(rest) <= width:
                later = end
            else:  # The last two are equal, so that neither is a sliver.
                later = t + (math.copysign(width, rest) if abs(rest) > 2 * width else rest / 2)
            after, width = levels_at(later), abs(later - t)
            if not width:
                return later, after
            if self._is_resolved(before, after, width, width > 2 * shortest, ignored):
                break
        self._slopes = [(b - a) / width for a, b in zip(before, after, strict=True)]
        self._last_width = width
        if later == end:
            self._noises = [noise / 2 for noise in self._noises]
        return later, after

    def _is_resolved(
        self, before: Levels, after: Levels, width: float, may_shrink: bool, ignored: Container[int]
    ) -> bool:
        """It sets the stride."""
        is_fine = is_ample = True
        for event, (a, b) in enumerate(zip(before, after, strict=True)):
            if event in ignored:
                continue
            miss = abs(b - a - self._slopes[event] * width)
            has_landed = b == 0 != a and miss > max(SHORTEST_SHARE * abs(a), self._noises[event])
            if has_landed and not may_shrink:
                self._noises[event] = 16 * miss
            if may_shrink and (math.isnan(a) != math.isnan(b) or has_landed):
                is_fine = False
            crosses = a > 0 >= b or a < 0 <= b
            bend = miss * width / (width + self._last_width) if crosses else miss
            clearance = abs(b - a if crosses else b)
            if bend > self._noises[event] and 8 * bend > clearance:
                is_ample = False
                if 2 * bend > clearance and may_shrink:
                    is_fine = False
                elif 2 * bend > clearance:
                    self._noises[event] = 16 * bend
        if not is_fine:
            self._stride = width / 4
        else:
            self._stride = 2 * width if is_ample else min(self._stride, 2 * width)
        return is_fine
