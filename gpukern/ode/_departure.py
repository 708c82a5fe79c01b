"""How a function on the host leaves the root at which an action came.

kernels/ode/departure.cuh does the same on the device, and gives the reasons.
"""

import enum
import math
from dataclasses import dataclass

LARGE = 2.0**-10  # a share of a function's scale
BLURRED = 2.0**-14  # a share of a step, in single precision


class Progression(enum.Enum):
    STAYING = enum.auto()
    GONE = enum.auto()
    FALLEN_THROUGH = enum.auto()


def is_at_root(side: int, before: float, after: float, slack: float, scale: float) -> bool:
    """Whether an action has left a function where it was, given its values before and after."""
    if side == 0 or 4 * abs(before) > scale:
        return False
    return after == before or (after * side >= 0 and abs(after) <= 16 * abs(before) + slack)


@dataclass
class Departure:
    side: int  # to which it was crossing
    start: float  # the time of the action
    origin: float  # its value there
    visible: float  # a share of its scale that is more than its rounding
    first: float = 0  # the size of the first change that showed
    elapsed: float = 0  # at the last sample that counted, as is the next
    change: float = 0

    def follow(self, t: float, sample: float, scale: float, blur: float) -> Progression:
        """Until the time `blur` has elapsed, rounding can pass for a steady motion."""
        change, elapsed = (sample - self.origin) * self.side, abs(t - self.start)
        size, counts = abs(change), elapsed >= 2 * self.elapsed
        if math.isnan(change):
            return Progression.GONE
        if size > 4 * abs(self.origin):
            if self.first == 0 and size > self.visible * scale:
                return Progression.GONE
            is_clear = self.first > 0 and size > 256 * self.first and counts and elapsed >= blur
            if is_clear or size > LARGE * scale:
                is_steady = (
                    self.change > 0 and change / self.change < (elapsed / self.elapsed) ** 1.5
                )
                return Progression.GONE if change < 0 or is_steady else Progression.FALLEN_THROUGH
        self.first = self.first or size
        if counts:
            self.elapsed, self.change = elapsed, change
        return Progression.STAYING
