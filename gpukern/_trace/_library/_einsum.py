"""np.einsum's notation."""

import collections
import operator
import re
from collections.abc import Hashable, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from gpukern._trace._graph import Node
from gpukern._trace._library._contraction import Operand, contract
from gpukern._trace._library._operands import deliver, must_know, refuse_options
from gpukern._trace._values import implements, node_of, stand_in

_LETTERS = ascii_uppercase + ascii_lowercase
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def _as_text(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """For the form in which a list of numbers follows each operand."""

    def term(numbers: Any) -> str:
        numbers = must_know(numbers, "the subscripts of np.einsum")
        return "".join("..." if k is ... else _LETTERS[operator.index(k)] for k in numbers)

    result = "->" + term(arguments[-1]) if len(arguments) % 2 else ""
    return ",".join(map(term, arguments[1::2])) + result, arguments[:-1:2]


def _split(term: str) -> tuple[str, bool, str]:
    if not (parts := _TERM.fullmatch(term)):
        raise ValueError(f"invalid subscripts {term!r} in einstein sum")
    return parts[1], bool(parts[2]), parts[3]


def _operand(term: str, node: Node) -> Operand:
    """The axes of an ellipsis are numbered back from its end, as they broadcast."""
    before, has_ellipsis, after = _split(term)
    unnamed = len(node.shape) - len(before) - len(after)
    if unnamed < 0 or (unnamed and not has_ellipsis):
        raise ValueError(f"subscripts {term!r} do not fit an operand of shape {node.shape}")
    labels: list[Hashable] = [*before, *range(-unnamed, 0), *after]
    if len(set(zip(labels, node.shape, strict=True))) > len(set(labels)):
        raise ValueError(f"dimensions for collapsing index don't match in {term!r}")
    return Operand(node, labels)


def _result(term: str | None, operands: Sequence[Operand]) -> list[Hashable]:
    counts = collections.Counter(label for operand in operands for label in operand.labels)
    unnamed = sorted(label for label in counts if isinstance(label, int))
    if term is None:
        return [*unnamed, *sorted(x for x in counts if isinstance(x, str) and counts[x] == 1)]
    before, has_ellipsis, after = _split(term)
    labels: list[Hashable] = [*before, *unnamed, *after]
    if (unnamed and not has_ellipsis) or len(set(labels) & set(counts)) < len(labels):
        raise ValueError(f"output subscripts {term!r} do not fit the operands of einstein sum")
    return labels


@implements(np.einsum)
def einsum(*arguments: Any, out: Any = None, optimize: Any = False, **options: Any) -> Any:
    refuse_options("np.einsum", **options)
    is_text = isinstance(arguments[0], str)
    text, arrays = (arguments[0], arguments[1:]) if is_text else _as_text(arguments)
    terms, arrow, output = text.replace(" ", "").partition("->")
    operands = [
        _operand(*pair) for pair in zip(terms.split(","), map(node_of, arrays), strict=True)
    ]
    result = _result(output if arrow else None, operands)
    if len(operands) == 1 and result and set(result) == set(operands[0].labels):
        return deliver(_view(arrays[0], operands[0], result), out)
    return deliver(stand_in(contract(operands, result)), out)


def _view(array: Any, operand: Operand, result: list[Hashable]) -> Any:
    """What sums nothing shares the operand's memory."""
    labels = list(operand.labels)
    array = stand_in(operand.node) if isinstance(array, list | tuple) else array
    for label in result:
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            array = np.diagonal(array, axis1=first, axis2=second)
            labels = [x for k, x in enumerate(labels) if k not in (first, second)] + [label]
    return np.transpose(array, [labels.index(label) for label in result])
