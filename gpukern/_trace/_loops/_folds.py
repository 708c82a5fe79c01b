"""Computing chains of one form together, with their terms of each form along an axis."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Fold, Node
from gpukern._trace._loops._chains import LONG, Chain, Kind
from gpukern._trace._loops._lanes import Lanes
from gpukern._trace._loops._rules import mapped


class Part(NamedTuple):
    """Terms of one form: those of the first chain, then those of the next."""

    terms: list[Node]
    negated: list[bool]
    counts: list[int]  # for each chain
    position: int  # of the first in its chain

    @property
    def is_rectangle(self) -> bool:
        return len(set(self.counts)) == 1


def _columns(part: Part, positions: list[int]) -> list[Part]:
    """A few terms in each chain are more likely a stencil than a loop."""
    width = part.counts[0]
    if width >= LONG or not part.is_rectangle:
        return [part]
    ones = [1] * len(part.counts)
    return [
        Part(part.terms[k::width], part.negated[k::width], ones, positions[k]) for k in range(width)
    ]


def parts_of(chains: Sequence[Chain], forms: dict[Node, int]) -> list[Part]:
    parts: dict[int, Part] = {}
    positions: dict[int, list[int]] = {}  # in the first chain
    first_is_apart = chains[0].kind is not Kind.SUM
    for lane, chain in enumerate(chains):
        for position, term in enumerate(chain.terms):
            form = -1 if first_is_apart and not position else forms[term]
            if not lane:
                if form not in parts:
                    parts[form] = Part([], [], [0] * len(chains), position)
                positions.setdefault(form, []).append(position)
            part = parts[form]
            part.terms.append(term)
            part.negated.append(chain.negated[position])
            part.counts[lane] += 1
    columns = [x for form, part in parts.items() for x in _columns(part, positions[form])]
    return sorted(columns, key=lambda part: part.position)


def _ragged_sums(part: Part, terms: Lanes, signs: list[bool]) -> Node:
    """A sparse matrix picks each chain's terms, which were computed once however many use them."""
    x, rows = terms
    if rows is None:
        x, rows = terms.stacked(1), np.zeros(len(signs), np.intp)
    starts = np.array([0, *itertools.accumulate(part.counts)], np.int32)
    real = _graph.part_dtype(x.dtype)
    matrix = starts, rows.astype(np.int32), np.where(signs, -1, 1).astype(real)
    starts_node, columns, values = map(_graph.constant, matrix)
    return _graph.sparse_product(starts_node, columns, values, x)


def _sums(part: Part, terms: Lanes, signs: list[bool]) -> Node:
    if not part.is_rectangle:
        return _ragged_sums(part, terms, signs)
    x = terms.stacked(len(signs))
    if any(signs):
        column = np.array(signs).reshape(-1, *[1] * len(terms.shape))
        x = _graph.where(_graph.constant(column), _graph.elementwise("negative", [x], x.dtype), x)
    lines = _graph.reshape(x, (len(part.counts), part.counts[0], *terms.shape))
    return _graph.reduce(Fold.SUM, lines, [1])


def _extremes(kind: Kind, part: Part, terms: Lanes) -> Node:
    counts = np.array(part.counts)[:, None]
    width = max(part.counts)
    if terms.rows is not None:  # A chain's last term fills its line.
        picks = np.cumsum(counts, axis=0) - counts + np.minimum(np.arange(width), counts - 1)
        terms = Lanes(terms.node, terms.rows[picks.ravel()])
    x = _graph.reshape(terms.stacked(counts.size * width), (counts.size, width, *terms.shape))
    fold = Fold.MAX if kind in (Kind.MAXIMUM, Kind.GREATEST) else Fold.MIN
    if kind in (Kind.GREATEST, Kind.LEAST) and x.dtype.kind == "f":
        loser = _graph.constant(-np.inf if fold is Fold.MAX else np.inf, x.dtype)
        x = _graph.where(_graph.elementwise("isnan", [x], bool), loser, x)
    return _graph.reduce(fold, x, [1])


def _folded_part(kind: Kind, part: Part, terms: Lanes) -> tuple[Lanes, bool]:
    """Also says whether the result is to be subtracted."""
    is_negated = all(part.negated)
    signs = [False] * len(part.negated) if is_negated else part.negated
    if len(part.terms) == len(part.counts) and not any(signs):
        return terms, is_negated
    result = _sums(part, terms, signs) if kind is Kind.SUM else _extremes(kind, part, terms)
    if len(part.counts) == 1:
        return Lanes(_graph.reshape(result, terms.shape)), is_negated
    return Lanes.along_first_axis(result), is_negated


def folded(kind: Kind, parts: Sequence[Part], values: Sequence[Lanes]) -> Lanes:
    count, dtype = len(parts[0].counts), values[0].node.dtype

    def apply(name: str, *operands: Lanes, result: np.typing.DTypeLike = dtype) -> Lanes:
        shape = max((x.shape for x in operands), key=len)
        return mapped(_graph.Function(name), shape, np.dtype(result), count, operands)

    total, is_negated = _folded_part(kind, parts[0], values[0])
    if is_negated:
        total = apply("negative", total)
    for part, terms in zip(parts[1:], values[1:], strict=True):
        term, is_negated = _folded_part(kind, part, terms)
        if kind in (Kind.GREATEST, Kind.LEAST):
            total = apply("where", apply(kind.value, term, total, result=bool), term, total)
        else:
            total = apply("subtract" if is_negated else kind.value, total, term)
    return total
