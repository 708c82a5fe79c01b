"""Arithmetic on indices, with their ranges, so that most divisions cancel before they are code."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from gpukern._trace._graph import Region


@dataclass(frozen=True)
class Term:
    """An integer from `low` to `high`."""

    low: int
    high: int


@dataclass(frozen=True)
class Variable(Term):
    name: str


@dataclass(frozen=True)
class Quotient(Term):
    of: "Index"  # which is not negative
    divisor: int


@dataclass(frozen=True)
class Remainder(Term):
    of: "Index"  # which is not negative
    divisor: int


@dataclass(frozen=True)
class Narrowed(Term):
    """An index inside the `if` that has tested its range."""

    of: "Index"


class Index:
    """A constant plus multiples of terms."""

    __slots__ = ("_hash", "constant", "high", "low", "multiples")

    def __init__(self, constant: int, multiples: Iterable[tuple[Term, int]] = ()) -> None:
        self.multiples: dict[Term, int] = {}
        for term, factor in multiples:
            if term.low == term.high:
                constant += factor * term.low
            elif total := self.multiples.pop(term, 0) + factor:
                self.multiples[term] = total
        self.constant = self.low = self.high = constant
        for term, factor in self.multiples.items():
            self.low += min(factor * term.low, factor * term.high)
            self.high += max(factor * term.low, factor * term.high)
        self._hash = hash((constant, frozenset(self.multiples.items())))

    @staticmethod
    def of(term: Term) -> "Index":
        return Index(0, [(term, 1)])

    @staticmethod
    def variable(name: str, count: int) -> "Index":
        return Index.of(Variable(0, count - 1, name))

    @property
    def is_constant(self) -> bool:
        return not self.multiples

    @property
    def lone_term(self) -> Term | None:
        if self.constant or list(self.multiples.values()) != [1]:
            return None
        return next(iter(self.multiples))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Index):
            return NotImplemented
        return (self.constant, self.multiples) == (other.constant, other.multiples)

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.constant + other, self.multiples.items())
        multiples = [*self.multiples.items(), *other.multiples.items()]
        return Index(self.constant + other.constant, multiples)

    def __sub__(self, other: "Index | int") -> "Index":
        return self + other * -1

    def __mul__(self, factor: int) -> "Index":
        return Index(self.constant * factor, ((x, k * factor) for x, k in self.multiples.items()))

    def _split(self, divisor: int) -> tuple["Index", "Index"]:
        """Gives q and r, where it is q * divisor + r, and r starts within one divisor of 0."""
        multiples = self.multiples.items()
        rest = Index(self.constant, ((x, k) for x, k in multiples if k % divisor))
        shift = rest.low // divisor
        whole = Index(shift, ((x, k // divisor) for x, k in multiples if not k % divisor))
        return whole, rest - shift * divisor

    def __floordiv__(self, divisor: int) -> "Index":
        whole, rest = self._split(divisor)
        if isinstance(term := rest.lone_term, Quotient):
            return whole + term.of // (term.divisor * divisor)
        return whole + Index.of(Quotient(0, rest.high // divisor, rest, divisor))

    def __mod__(self, divisor: int) -> "Index":
        rest = self._split(divisor)[1]
        if rest.high < divisor:
            return rest
        for term, factor in rest.multiples.items():
            if isinstance(term, Remainder) and term.divisor * factor % divisor == 0:
                return (rest + (term.of - Index.of(term)) * factor) % divisor
        return Index.of(Remainder(0, divisor - 1, rest, divisor))


def within(region: Region, position: Index) -> Index:
    """The region's flat index at a position in C order."""
    region = region.merged()
    flat = Index(region.offset)
    inner = Region.whole(region.shape).strides
    for length, stride, step in zip(region.shape, region.strides, inner, strict=True):
        flat += position // step % length * stride
    return flat


def rolled(flat: Index, length: int, stride: int, shift: int) -> Index:
    """Where np.roll finds its element, along an axis with this length and stride."""
    period = length * stride
    return flat // period * period + (flat + (length - shift) * stride) % period


class Test(NamedTuple):
    """Whether low <= index <= high."""

    tested: Index
    low: int
    high: int


class Place(NamedTuple):
    """If all the tests hold, a flat index is at this position of a region."""

    tests: list[Test]
    position: Index


def locate(region: Region, flat: Index) -> Place | None:
    """The reverse of `within`, for a nested region. None if the index is never in it."""
    region = region.merged()
    axes = zip(region.strides, region.shape, Region.whole(region.shape).strides, strict=True)
    offset, position, rising = region.offset, Index(0), []
    for stride, length, weight in axes:
        if stride < 0:
            offset += stride * (length - 1)
            position += weight * (length - 1)
        rising.append((abs(stride), length, weight if stride > 0 else -weight))

    span = sum(stride * (length - 1) for stride, length, _ in rising)
    tests = []
    for stride, length, weight in sorted(rising, reverse=True):
        span -= stride * (length - 1)
        first, offset = divmod(offset, stride)
        if offset + span >= stride:  # The finer axes run on into the next of these.
            flat, offset = flat - offset, 0
        digit, flat = flat // stride, flat % stride
        tests.append(Test(digit, first, first + length - 1))
        position += _narrowed(digit - first, length) * weight
    tests.append(Test(flat, offset, offset))
    if any(x.tested.high < x.low or x.tested.low > x.high for x in tests):
        return None
    return Place([x for x in tests if x.tested.low < x.low or x.tested.high > x.high], position)


def _narrowed(index: Index, count: int) -> Index:
    low, high = max(index.low, 0), min(index.high, count - 1)
    return index if (low, high) == (index.low, index.high) else Index.of(Narrowed(low, high, index))


def _spelled_out(index: Index) -> Index:
    """With no Narrowed or Remainder at the top, so that equal parts of two indices cancel."""
    total = Index(index.constant)
    for term, factor in index.multiples.items():
        if isinstance(term, Narrowed):
            total += _spelled_out(term.of) * factor
        elif isinstance(term, Remainder):
            total += (_spelled_out(term.of) - term.of // term.divisor * term.divisor) * factor
        else:
            total += Index.of(term) * factor
    return total


def _without_quotients(index: Index) -> Index:
    """The reverse, for where a roll has left the start of a line and a place in it."""
    total = Index(index.constant)
    for term, factor in index.multiples.items():
        if isinstance(term, Quotient) and factor % term.divisor == 0:
            total += (term.of - term.of % term.divisor) * (factor // term.divisor)
        else:
            total += Index.of(term) * factor
    return total


def distances(index: Index, site: Index, size: int, tests: Iterable[Test]) -> tuple[int, int]:
    """The least and the most that index - site can be where the tests hold, but for a multiple of
    `size`."""
    difference = _spelled_out(index) - site
    multiples = ((x, k) for x, k in difference.multiples.items() if k % size)
    difference = Index(difference.constant, multiples)
    candidates = [difference, index - site, _without_quotients(index) - site]
    for tested, low, high in tests:  # A boundary's reads are at fixed places.
        if (tested - site).is_constant:
            start = (tested - site).constant
            candidates.append(index - Index.of(Variable(low - start, high - start, "site")))
    best = min(candidates, key=lambda x: x.high - x.low)
    turns = round((best.low + best.high) / (2 * size))
    return best.low - turns * size, best.high - turns * size
