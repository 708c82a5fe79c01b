"""What is known on a path from the branches taken so far.

After `t < 1`, `t < 2` needs no branch. So a train of n pulses has 2n + 1 paths and not 3^n, and
`if t < 1: ... elif t >= 1: ...` has no third path but that of a NaN.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op
from gpukern._trace._merging import Likeness

_MIRRORED = {"less": "greater", "less_equal": "greater_equal", "equal": "equal"}
_MIRRORED |= {"not_equal": "not_equal", "greater": "less", "greater_equal": "less_equal"}


class _Range(NamedTuple):
    """It includes its ends."""

    low: float = -math.inf
    high: float = math.inf
    has_nan: bool = True

    def has_numbers(self) -> bool:
        return self.low <= self.high

    def where(self, name: str, bound: float, holds: bool) -> "_Range":
        """It covers the part in which a comparison with a finite bound holds, or fails."""
        if name == "not_equal":
            name, holds = "equal", not holds
        low, high = self.low, self.high
        below, above = math.nextafter(bound, -math.inf), math.nextafter(bound, math.inf)
        match name, holds:
            case ("less", True) | ("greater_equal", False):
                high = min(high, below)
            case ("less_equal", True) | ("greater", False):
                high = min(high, bound)
            case ("greater", True) | ("less_equal", False):
                low = max(low, above)
            case ("greater_equal", True) | ("less", False):
                low = max(low, bound)
            case "equal", True:
                low, high = max(low, bound), min(high, bound)
            case _:
                low, high = above if low == bound else low, below if high == bound else high
        return _Range(low, high, self.has_nan and not holds)


def _shows_non_finite(condition: Node, answer: bool) -> bool:
    """Whether only a NaN or an infinity gives that answer, as in `np.isnan(y).any()`."""
    while True:
        name = condition.function
        if name in ("isnan", "isinf", "isfinite"):
            return not answer if name == "isfinite" else answer
        # Whatever `any` or `all` of some bools gives, one of them has that value.
        is_among = condition.op is Op.REDUCE and condition.inputs[0].size
        if name in ("logical_not", "invert"):
            answer = not answer
        elif condition.op is not Op.VIEW and not is_among:
            return False
        condition = condition.inputs[0]
        if condition.dtype != bool:
            return False


class Knowledge:
    def __init__(self, likeness: Likeness, outer: "Knowledge | None" = None) -> None:
        self._likeness = likeness
        self._answers: dict[int, bool] = dict(outer._answers) if outer else {}  # by kind
        self._ranges: dict[Hashable, _Range] = dict(outer._ranges) if outer else {}
        self.needs_nan = False  # whether only a NaN or an infinity leads this way
        # What the caller has promised of some arguments, and whether only breaking that leads here.
        self._bounds: dict[Hashable, tuple[float, float]] = outer._bounds if outer else {}
        self.is_out_of_bounds = False

    def promise(self, argument: Node, bounds: tuple[float, float]) -> None:
        """It rules out no branch, or the graph would change with the bounds."""
        self._bounds[self._likeness.kind_of(argument)] = bounds

    def _comparison(self, condition: Node) -> tuple[Hashable, str, float] | None:
        """A quantity, and how it is compared with a number. Of two values it is their order."""
        if condition.function not in _MIRRORED:
            return None
        name, (a, b), kind_of = condition.detail.name, condition.inputs, self._likeness.kind_of
        if a.dtype.kind != "f" or b.dtype != a.dtype:
            return None
        if not _graph.is_known(b) and (_graph.is_known(a) or kind_of(a) > kind_of(b)):
            name, a, b = _MIRRORED[name], b, a
        if _graph.is_known(b) and math.isfinite(bound := float(b.detail)):
            return kind_of(a), name, bound
        return (kind_of(a), kind_of(b)), name, 0.0

    def answer(self, condition: Node) -> bool | None:
        """None if it may go either way."""
        answer = self._answers.get(self._likeness.kind_of(condition))
        if answer is None and (comparison := self._comparison(condition)):
            quantity, name, bound = comparison
            for holds in (True, False):
                part = self._ranges.get(quantity, _Range()).where(name, bound, holds)
                if not part.has_numbers() and not part.has_nan:
                    return not holds
        return answer

    def learn(self, condition: Node, answer: bool) -> None:
        self._answers[self._likeness.kind_of(condition)] = answer
        self.needs_nan |= _shows_non_finite(condition, answer)
        if comparison := self._comparison(condition):
            quantity, name, bound = comparison
            part = self._ranges.get(quantity, _Range()).where(name, bound, answer)
            self._ranges[quantity] = part
            self.needs_nan |= not part.has_numbers()
            low, high = self._bounds.get(quantity, (-math.inf, math.inf))
            self.is_out_of_bounds |= part.high < low or part.low > high
