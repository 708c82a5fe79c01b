"""The forward derivative of a graph: one rule for each primitive."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._derivative import _functions
from gpukern._trace._derivative._algebra import (
    GUARD,
    Algebra,
    Value,
    is_inexact,
    is_polynomial,
)
from gpukern._trace._derivative._functions import NoRule, Tangents
from gpukern._trace._graph import Fold, Node, Op, in_order


def _each_term(total: Node, terms: Node) -> Node:
    """The result of a reduction, for each of its terms."""
    return _graph.broadcast(_graph.reshape(total, (*total.shape, 1)), terms.shape)


def _of_product(algebra: Algebra, x: Node, dx: Node) -> Node:
    """Each term's partial derivative is the product of the others, of which some may be 0."""
    last = [len(x.shape) - 1]
    is_zero = Value(algebra, x).call("equal", 0, dtype=bool).node
    own_zeros = _graph.cast(is_zero, np.int32)
    all_zeros = _each_term(_graph.reduce(Fold.SUM, own_zeros, last), x)
    nonzero = algebra.call("where", is_zero, algebra.number(1, x.dtype), x)
    others = algebra.call(
        "divide", _each_term(_graph.reduce(Fold.PRODUCT, nonzero, last), x), nonzero
    )
    has_no_other_zero = algebra.call("equal", own_zeros, all_zeros, dtype=bool)
    partials = algebra.call("where", has_no_other_zero, others, algebra.number(0, x.dtype))
    return _graph.reduce(Fold.SUM, algebra.times(dx, algebra.finite(partials)), last)


def _of_extreme(algebra: Algebra, fold: Fold, x: Node, dx: Node) -> Node:
    """One fold carries each term with its tangent. Comparing the terms with their maximum would
    compute them twice, and the compiler may round the two differently."""
    heights = x if fold is Fold.MAX else algebra.negative(x)
    pairs = algebra.call("complex", heights, dx, dtype=np.promote_types(x.dtype, np.complex64))
    return algebra.call("imag", _graph.reduce(Fold.PEAK, pairs, [len(x.shape) - 1]), dtype=x.dtype)


def _of_sparse(algebra: Algebra, node: Node, tangents: Tangents) -> Node:
    starts, columns, values, x = node.inputs
    terms = []
    if dvalues := tangents[2]:
        dvalues = algebra.spread(dvalues, values)
        terms.append(node.with_inputs((starts, columns, dvalues, algebra.finite(x))))
    if dx := tangents[3]:
        terms.append(
            node.with_inputs((starts, columns, algebra.finite(values), algebra.spread(dx, x)))
        )
    return algebra.plus(*terms) if len(terms) == 2 else terms[0]


def _rule(algebra: Algebra, node: Node, tangents: Tangents) -> Node | None:
    """The node's tangent from those of its inputs. None is zero, and a scalar stands for all."""
    if not is_inexact(node) or not any(tangents):
        return None
    if node.op is Op.MAP:
        return _functions.of_function(algebra, node, tangents)
    if node.op is Op.SPARSE:
        return _of_sparse(algebra, node, tangents)
    if node.op is Op.ASSEMBLE:
        zero = algebra.number(0, node.dtype)
        return algebra.once(node.with_inputs(tuple(dx or zero for dx in tangents)))
    x, dx = node.inputs[0], tangents[0]
    assert dx
    if not dx.shape and node.op in (Op.VIEW, Op.ROLL, Op.GATHER):
        return dx
    dx = algebra.spread(dx, x)
    if node.op is not Op.REDUCE or node.detail is Fold.SUM:
        return algebra.once(node.with_inputs((dx, *node.inputs[1:])))  # The rest are linear in x.
    if node.detail is Fold.PRODUCT:
        return _of_product(algebra, x, dx)
    if node.dtype.kind == "c":
        raise NoRule("the largest of complex numbers")
    return _of_extreme(algebra, node.detail, x, dx)


def sources(node: Node) -> tuple[Node, ...]:
    """The nodes whose tangents `tangent_of` takes."""
    z = _functions.squared_modulus_of(node)
    return (z,) if z else node.inputs


def tangent_of(algebra: Algebra, node: Node, tangents: Tangents) -> Node | None:
    if z := _functions.squared_modulus_of(node):
        return tangents[0] and _functions.of_squared_modulus(algebra, z, tangents[0])
    return _rule(algebra, node, tangents)


def moving_inputs(node: Node, moving: Container[Node]) -> list[int]:
    """The places of those inputs through which a change in the `moving` nodes gets to this one."""
    places = [k for k, x in enumerate(node.inputs) if x in moving] if is_inexact(node) else []
    return [k for k in places if node.op is not Op.MAP or _functions.carries(node, k)]


def moved_by(leaf: Node | None, order: Sequence[Node]) -> set[Node]:
    """The nodes that have a tangent if the leaf has."""
    moving = {leaf} if leaf else set()
    for node in order:
        if moving_inputs(node, moving):
            moving.add(node)
    return moving


def guarded(algebra: Algebra, results: Sequence[Node]) -> list[Node]:
    """Products of finite slopes can still overflow, and constants be infinite. In a polynomial,
    that would spoil the function too."""
    order = in_order(results)
    is_steep = _graph.dependents(order, [x for x in order if not is_polynomial(x)])
    return [algebra.call(GUARD, x) if x in is_steep and x.function != GUARD else x for x in results]


def unguarded(
    algebra: Algebra, root: Node, seeds: Mapping[Node, Node], frozen: Container[Node] = ()
) -> Node:
    """The root's tangent, or a scalar for all of it. `seeds` has that of any nodes, such as
    arguments or constants, with their dtypes. The `frozen` nodes have none. It raises NoRule."""
    tangents: dict[Node, Node | None] = {}
    for node in in_order([root]):
        if node in seeds or node in frozen:
            tangents[node] = seeds.get(node)
        else:
            tangents[node] = tangent_of(algebra, node, [tangents[x] for x in sources(node)])
    return tangents[root] or algebra.number(0, root.dtype)


def forward(
    algebra: Algebra, root: Node, seeds: Mapping[Node, Node], frozen: Container[Node] = ()
) -> Node:
    """The same with the root's shape, and 0 where it would not be finite."""
    (result,) = guarded(algebra, [unguarded(algebra, root, seeds, frozen)])
    return algebra.spread(result, root)
