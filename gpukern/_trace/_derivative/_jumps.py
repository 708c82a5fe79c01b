"""Whether a function jumps at a place that some of its arguments move.

A tangent is that of the side taken, and so misses what the move of such a place adds up to. Most
comparisons only join two sides that meet, as in `x if x > 0 else 0.1 * x`. To tell, the graph is
followed from both sides of each, with its operands equal. Arithmetic is done, and any other result
is a random number. So sides that agree do so for all states.
"""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._derivative._algebra import is_inexact
from gpukern._trace._derivative._poles import Poles, find_poles
from gpukern._trace._emit import STATE, TIME
from gpukern._trace._graph import (
    COMPLEX_CUTS,
    EQUALITIES,
    ORDERS,
    SAWS,
    STAIRS,
    Fold,
    Graph,
    Node,
    Op,
    Structure,
    dependents,
    in_order,
)

_OF_SIGN = {"sign", "signbit", "heaviside", "copysign"}
_TESTS = {"isnan", "isinf", "isfinite", "fmax", "fmin"}  # These put a number in place of a NaN.
_FLAT = {"where", "maximum", "minimum", "fmax", "fmin"}  # They can stay at one value for a while.
# None of these levels off, so that different inputs could not round to one result.
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "negative", "positive", "square"} | {
    *("whole_power", "absolute", "fabs", "sin", "cos", "reciprocal")
}
_ROUNDING = 1e-12
_SIZES = (1, 1e-18, 1e18)  # of the random numbers, since in a sum a large term hides a small one


class _Suspect(NamedTuple):
    node: Node
    is_search: bool  # a step of the search in a table


def _uncast(node: Node) -> Node:
    while node.function == "cast" and is_inexact(node.inputs[0]) and is_inexact(node):
        node = node.inputs[0]
    return node


def _is_modulus(node: Node) -> bool:
    """Of a real number, which unlike a complex one passes through 0."""
    node = _uncast(node)
    if node.function == "sqrt":
        square = node.inputs[0]
        is_product = square.function == "multiply" and square.inputs[0] is square.inputs[1]
        return is_product or square.function in ("square", "whole_power")
    is_absolute = node.function in ("absolute", "fabs")
    return is_absolute and node.inputs[0].dtype.kind == "f"


def _search_indices(order: Sequence[Node]) -> set[Node]:
    """Those that _library/_tables.py computes."""
    found: set[Node] = set()
    for node in order:
        operands = node.inputs[1:] if node.function == "where" else node.inputs
        if node.dtype == np.int32 and node.op is not Op.INPUT and found.issuperset(operands):
            found.add(node)
    return found


class _Survey:
    """What can be told without the values of the constants."""

    def __init__(self, structure: Structure, varied: Collection[int]) -> None:
        (self.root,) = structure.roots()
        self.order = order = in_order([self.root])
        arguments = [x for x in order if x.op is Op.INPUT]
        self.moving = dependents(order, [x for x in arguments if x.detail in (STATE, *varied)])
        self.varying = dependents(order, [x for x in arguments if x.detail in varied])
        self.changing = dependents(order, [x for x in arguments if x.detail in (STATE, TIME)])
        self._flat = dependents(order, [x for x in self.moving if x.function in _FLAT])
        limited = [x for x in self.moving if x.function in COMPLEX_CUTS]
        self._may_be_nan = dependents(order, limited)
        self._indices = _search_indices(order)
        self.suspects = list(self._suspects())
        self.poles = find_poles(order, self.moving & self.changing)

    def is_entry(self, node: Node) -> bool:
        """Of a table, at an index from a search."""
        return node.op is Op.GATHER and node.inputs[1] in self._indices

    def _reads_table(self, node: Node) -> bool:
        is_order = node.function in ORDERS
        return is_order and self.is_entry(_uncast(node.inputs[1]))

    def _may_jump(self, node: Node) -> bool:
        name, operands = node.detail.name, [x for x in node.inputs if is_inexact(x)]
        if self.moving.isdisjoint(operands) or node.detail.is_seamless or self._reads_table(node):
            return False
        if name in _TESTS:
            return node in self.changing and not self._may_be_nan.isdisjoint(operands)
        if node not in self.changing:  # It stays on its side for the whole solve, unless at a tie.
            return name in EQUALITIES or (node.dtype.kind == "b" and name not in ORDERS)
        if name in EQUALITIES:  # A guard against 0 / 0 holds for an instant, or is a lasting tie.
            return self.moving.issuperset(operands) or not self._flat.isdisjoint(operands)
        if name == "copysign":
            return node.inputs[1] in self.moving
        if name == "divide":  # as in v / abs(v)
            return _is_modulus(node.inputs[1]) and node.inputs[1] in self.moving & self.changing
        has_cut = name == "arctan2" or (name in COMPLEX_CUTS and node.dtype.kind == "c")
        return has_cut or not is_inexact(node) or name in _OF_SIGN | STAIRS | SAWS

    def _suspects(self) -> Iterator[_Suspect]:
        for node in self.order:
            if node.op is not Op.MAP or node not in self.moving:
                continue
            if node.function == "where" and node in self._indices:
                test = node.inputs[0]
                if self._reads_table(test) and test in self.moving and test in self.changing:
                    yield _Suspect(node, is_search=True)
            elif self._may_jump(node):
                yield _Suspect(node, is_search=False)


_survey = functools.lru_cache(maxsize=32)(_Survey)


def _any_numbers(argument: Node) -> Any:
    return np.random.default_rng(argument.detail).uniform(0.5, 1.5, argument.shape)


def _sample(
    graph: Graph, values: dict[int, Any], nodes: Sequence[Node], guess: Callable[[Node], Any]
) -> list[Any]:
    """The nodes' values, with a guess for each argument that is not among the `values`."""
    guesses = {x.detail: guess(x) for x in in_order(nodes) if x.op is Op.INPUT}
    return _graph.evaluate(nodes, guesses | values, _graph.with_constants(graph.constants))


class _Sides:
    """The values of the nodes on the two sides of one suspect."""

    def __init__(self, survey: _Survey, graph: Graph, values: dict[int, Any], size: float) -> None:
        self._survey, self._constants, self._size = survey, graph.constants, size
        self._sample = functools.partial(_sample, graph, values)
        self._random = np.random.default_rng(0)
        self._values: dict[Node, Any] = {}  # of those that are the same on both

    def _any(self, node: Node) -> Any:
        """It serves for all elements."""
        has_size = is_inexact(node) and node in self._survey.changing
        return np.float64(self._random.uniform(0.5, 1.5) * (self._size if has_size else 1))

    def _result(self, node: Node, inputs: Sequence[Any]) -> Any:
        if node.op is Op.CONSTANT:
            value = np.asarray(self._constants[node.detail.number])
            return value.astype(np.promote_types(value.dtype, float))
        if node.op is not Op.MAP:
            return self._any(node)
        if node.function == "cast" and is_inexact(node):
            return inputs[0]
        if node.function == "where":  # A side that is NaN stands for an error.
            share, first, second = inputs
            mixed = second + share * (first - second)
            return np.where(np.isnan(first), second, np.where(np.isnan(second), first, mixed))
        if node.detail.name in _ARITHMETIC and is_inexact(node):
            return _graph.value_of(node, inputs, {})
        if node.detail.name in ("sqrt", "power", "float_power"):
            return _graph.value_of(node, [abs(inputs[0]), *inputs[1:]], {})
        return self._any(node)

    def _value(self, node: Node) -> Any:
        for x in in_order([node], self._values):
            self._values[x] = self._result(x, [self._values[k] for k in x.inputs])
        return self._values[node]

    def _start(self, node: Node) -> tuple[Any, Any]:
        name, (first, second) = node.detail.name, self._random.uniform(0.5, 1.5, 2)
        if name in ORDERS | EQUALITIES:
            moved, other = sorted(node.inputs, key=lambda x: x not in self._survey.changing)
            if moved in in_order([other]):
                moved, other = other, moved
            self._values[_uncast(moved)] = self._value(other)
        elif name == "copysign":
            self._values[node.inputs[1]] = np.zeros(())
            return first * self._value(node.inputs[0]), second * self._value(node.inputs[0])
        elif name in _OF_SIGN:
            self._values[_uncast(node.inputs[0])] = np.zeros(())
        elif name == "arctan2":
            second = first + 2 * np.pi
        elif name in SAWS:
            second = first + self._value(node.inputs[1])
        return first, second

    def _is_smooth_table(self, search: Node) -> bool:
        """A knot that is repeated makes a step."""
        table = _uncast(_uncast(search.inputs[0].inputs[1]).inputs[0])
        return bool(np.diff(self._sample([table], _any_numbers)[0]).all())

    def differ(self, suspect: _Suspect) -> bool:
        apart = {suspect.node: self._start(suspect.node)}
        is_smooth = suspect.is_search and self._is_smooth_table(suspect.node)
        for node in self._survey.order:
            if node in apart or not any(x in apart for x in node.inputs):
                continue
            if is_smooth and self._survey.is_entry(node) and node.inputs[0] not in apart:
                continue
            inputs = [apart.get(x) or (self._value(x),) * 2 for x in node.inputs]
            first, second = (self._result(node, side) for side in zip(*inputs, strict=True))
            is_periodic = node.function in ("sin", "cos")
            allowed = _ROUNDING * (1 if is_periodic else abs(first))
            if np.all(abs(first - second) <= allowed):
                self._values[node] = first
            else:
                apart[node] = first, second
        return self._survey.root in apart


def _is_never_tied(node: Node, graph: Graph, values: dict[int, Any]) -> bool:
    """For an equality or a truth value that is the same for the whole solve."""
    order = in_order([node])
    if any(x.op is Op.INPUT and x.detail not in values for x in order):
        return False
    operands = _graph.evaluate(node.inputs, values, _graph.with_constants(graph.constants))
    if node.detail.name in EQUALITIES:
        return bool(np.all(operands[0] != operands[1]))
    return all(np.all(x != 0) for x in operands)


def _is_lasting_tie(node: Node, survey: _Survey, graph: Graph, values: dict[int, Any]) -> bool:
    """As `p * t == 0` is at p = 0. Some member may have that, if p is a varied Each."""
    if node.function not in EQUALITIES or node.detail.is_seamless:
        return False
    if node not in survey.changing or node not in survey.varying or not is_inexact(node.inputs[0]):
        return False

    def guess(argument: Node) -> Any:
        is_varied = argument in survey.varying
        return np.zeros(argument.shape) if is_varied else _any_numbers(argument)

    is_tied = np.equal(*_sample(graph, values, node.inputs, guess))
    is_always_tied = np.equal(*_sample(graph, {}, node.inputs, _any_numbers))
    return bool(np.any(is_tied & ~is_always_tied))


def _is_power_of_zero(node: Node, survey: _Survey, graph: Graph) -> bool:
    """As in `0 ** max(t - p, 0)`, which is 1 or 0."""
    if node.function not in ("power", "float_power"):
        return False
    base, exponent = map(_uncast, node.inputs)
    while base.op is Op.VIEW:
        base = _uncast(base.inputs[0])
    if base.op is not Op.CONSTANT or not (
        exponent in survey.moving and exponent in survey.changing
    ):
        return False
    return not np.all(np.asarray(graph.constants[base.detail.number]))


def _name_of(suspect: _Suspect) -> str:
    name = suspect.node.detail.name
    if suspect.is_search:
        return "a search in a table"
    if name == "cast":
        return "a conversion to an integer"
    if name == "divide":
        return "a division by abs()"
    if name in _TESTS:
        return "a test for NaN"
    return "a comparison" if suspect.node.dtype.kind == "b" else f"np.{name}"


def _jumps(survey: _Survey, graph: Graph, values: dict[int, Any]) -> Iterator[tuple[str, Node]]:
    """What each is called, and the node that makes it."""
    for suspect in survey.suspects:
        if suspect.node not in survey.changing:
            if not _is_never_tied(suspect.node, graph, values):
                yield "a test of a parameter for equality", suspect.node
        elif any(_Sides(survey, graph, values, size).differ(suspect) for size in _SIZES):
            yield _name_of(suspect), suspect.node
    for node in survey.order:
        if _is_power_of_zero(node, survey, graph):
            yield "a power of 0", node
        if _is_lasting_tie(node, survey, graph, values):
            yield "a test of a parameter for equality", node
    for pole in filter(Poles(survey.order, graph.constants, values).makes_jump, survey.poles):
        advice = "if x cannot, write np.maximum(x, 1e-30)"
        yield f"a denominator that may pass through 0 ({advice})", survey.poles[pole]


@np.errstate(all="ignore")
def moving_jump(graph: Graph, varied: frozenset[int], values: dict[int, Any]) -> str | None:
    """What may make such a jump, if anything. The state moves with the `varied` arguments. `values`
    has those of the arguments that are the same for all members."""
    jumps = _jumps(_survey(graph.structure, varied), graph, values)
    return next((cause for cause, _ in jumps), None)


@np.errstate(all="ignore")
def place_of_jump(
    graph: Graph, varied: frozenset[int], values: dict[int, Any]
) -> tuple[str, int] | None:
    """The file and the line of that jump, in a graph that was traced while `noting_lines`."""
    survey = _Survey(graph.structure, varied)  # The cached one has an equal graph without lines.
    jumps = _jumps(survey, graph, values)
    return next((getattr(node.detail, "place", None) for _, node in jumps), None)


def _of_state(structure: Structure) -> set[Node]:
    order = in_order(structure.roots())
    return dependents(order, [x for x in order if x.op is Op.INPUT and x.detail == STATE])


def reads_state(structure: Structure) -> bool:
    return bool(_of_state(structure))


def has_rivals(structure: Structure) -> bool:
    """Whether it chooses among values that each depend on the state, and so may tie."""
    moving = _of_state(structure)
    return any(
        (x.op is Op.REDUCE and x.detail in (Fold.MAX, Fold.MIN) and is_inexact(x))
        or (x.function in _FLAT and moving.issuperset(x.inputs[-2:]))
        for x in moving
    )
