"""Rewriting a graph into one that means the same and runs faster."""

from collections.abc import Sequence

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import COMPLEX_CUTS, Fold, Function, Node, Op, Slot, in_order

SCAN_CHUNK = 32  # the most that one thread sums up in turn
ROW_CHUNK = 512
FEW_ROWS = 256  # Fewer long rows than this leave most of a grid idle.

# The sign of a zero chooses the side of a cut, in these and in the COMPLEX_CUTS. Complex arithmetic
# that skips a part which is zero can change that sign.
_REAL_CUTS = {"arctan2", "copysign", "signbit"}


def _apply(name: str, like: Node, *inputs: Node) -> Node:
    """Unlike those of a trace, these may be a real and a complex input."""
    is_real = name != "times_i" and all(x.dtype.kind != "c" for x in inputs)
    dtype = np.finfo(like.dtype).dtype if is_real else like.dtype
    return Node(Op.MAP, inputs, max(x.shape for x in inputs), dtype, Function(name))


def _widened(x: Node, like: Node) -> Node:
    if x.dtype == like.dtype:
        return x
    return Node(Op.MAP, (x,), x.shape, like.dtype, Function("cast"))


def _if_real(node: Node) -> Node:
    """The real number that a complex one was made of, or itself."""
    if node.function == "cast" and node.dtype.kind == "c" and node.inputs[0].dtype.kind != "c":
        return _graph.cast(node.inputs[0], np.finfo(node.dtype).dtype)
    return node


def _product(node: Node, a: Node, b: Node) -> Node:
    turns = sum(x.function == "times_i" for x in (a, b))
    factors = (x.inputs[0] if x.function == "times_i" else _if_real(x) for x in (a, b))
    product = _apply("multiply", node, *factors)
    if turns == 1:
        return _apply("times_i", node, product)
    return _widened(_apply("negative", node, product) if turns else product, node)


def _without_zero_parts(node: Node) -> Node:
    """A complex node, knowing which of its inputs are real or imaginary."""
    if node.op is Op.CONSTANT and isinstance(node.detail, Slot) and node.detail.is_imaginary:
        return _apply(
            "times_i", node, _graph.elementwise("imag", [node], np.finfo(node.dtype).dtype)
        )
    if node.op in (Op.VIEW, Op.ROLL) and (real := _if_real(node.inputs[0])).dtype.kind != "c":
        return _widened(Node(node.op, (real,), node.shape, real.dtype, node.detail), node)
    if node.function == "multiply":
        return _product(node, *node.inputs)
    if node.function in ("add", "subtract", "divide"):
        a, b = map(_if_real, node.inputs)
        if node.function == "divide" and a.function == "times_i" and b.dtype.kind != "c":
            return _apply("times_i", node, _apply("divide", node, a.inputs[0], b))
        return _widened(_apply(node.detail.name, node, a, b), node)
    if node.function == "exp" and node.inputs[0].function == "times_i":
        (angle,) = node.inputs[0].inputs
        if angle.dtype.kind != "c":
            return _on_unit_circle(angle)
    return node


def _in_chunks(x: Node, chunk: int, filler: Node) -> Node:
    """With its last axis padded, and split in two."""
    *rest, length = x.shape
    if padding := -length % chunk:
        x = _graph.concatenate([x, _graph.broadcast(filler, (*rest, padding))], len(rest))
    return _graph.reshape(x, (*rest, x.shape[-1] // chunk, chunk))


def _part(x: Node, start: int, stop: int) -> Node:
    """x[..., start:stop]"""
    strides = _graph.Region.whole(x.shape).strides
    return _graph.view(x, _graph.Region(start, (*x.shape[:-1], stop - start), strides))


def _scan_in_levels(x: Node) -> Node:
    *rest, length = x.shape
    if length <= SCAN_CHUNK:
        return _graph.cumulative_sum(x, len(rest))
    zero = _graph.constant(0, x.dtype)
    inner = _graph.cumulative_sum(_in_chunks(x, SCAN_CHUNK, zero), len(rest) + 1)
    chunks = inner.shape[-2]
    ends = _graph.reshape(_part(inner, SCAN_CHUNK - 1, SCAN_CHUNK), (*rest, chunks))
    earlier = [_graph.broadcast(zero, (*rest, 1)), _scan_in_levels(_part(ends, 0, chunks - 1))]
    starts = _graph.reshape(_graph.concatenate(earlier, len(rest)), (*rest, chunks, 1))
    sums = _graph.elementwise("add", [starts, inner], x.dtype)
    return _part(_graph.reshape(sums, (*rest, chunks * SCAN_CHUNK)), 0, length)


def _reduction_in_levels(node: Node) -> Node:
    (x,), fold = node.inputs, node.detail
    length, axis = x.shape[-1], len(node.shape)
    if not 1 < node.size < FEW_ROWS or length < 8 * ROW_CHUNK:
        return node
    is_extreme = fold in (Fold.MAX, Fold.MIN, Fold.PEAK)
    filler = _part(x, 0, 1) if is_extreme else _graph.constant(fold is Fold.PRODUCT, x.dtype)
    partials = _graph.reduce(fold, _in_chunks(x, ROW_CHUNK, filler), [axis + 1])
    return _graph.reduce(fold, partials, [axis])


def _has_cut(node: Node) -> bool:
    return node.function in (COMPLEX_CUTS if node.dtype.kind == "c" else _REAL_CUTS)


def _is_squared_modulus(node: Node) -> bool:
    is_square = node.function == "square" or (
        node.function == "whole_power" and node.detail.exponent == 2
    )
    return is_square and node.inputs[0].function == "absolute" and node.dtype.kind == "f"


def _angles_of(name: str, order: Sequence[Node]) -> set[Node]:
    return {
        x.inputs[0] for x in order if x.function == name and x.dtype in (np.float32, np.float64)
    }


def _on_unit_circle(angle: Node) -> Node:
    dtype = np.promote_types(angle.dtype, np.complex64)
    return Node(Op.MAP, (angle,), angle.shape, dtype, Function("unit_circle"))


def lower(roots: Sequence[Node], *, for_team: bool) -> list[Node]:
    """`for_team` also cuts long sums into pieces for many threads. Leaves stay the same nodes."""
    order = in_order(roots)
    before_cut = set(in_order(filter(_has_cut, order)))
    paired_angles = _angles_of("sin", order) & _angles_of("cos", order)
    points: dict[Node, Node] = {}  # by angle, since its sine and cosine cost no more than one
    lowered: dict[Node, Node] = {}
    for original in order:
        node = original.with_inputs(tuple(lowered[x] for x in original.inputs))
        if _is_squared_modulus(node):
            modulus = node.inputs[0]
            node = Node(Op.MAP, modulus.inputs, node.shape, node.dtype, Function("squared_modulus"))
        elif node.function in ("sin", "cos") and original.inputs[0] in paired_angles:
            point = points.setdefault(node.inputs[0], _on_unit_circle(node.inputs[0]))
            part = Function("imag" if node.function == "sin" else "real")
            node = Node(Op.MAP, (point,), node.shape, node.dtype, part)
        elif node.op is Op.SCAN and for_team:
            node = _scan_in_levels(node.inputs[0])
        elif node.op is Op.REDUCE and for_team:
            node = _reduction_in_levels(node)
        elif node.dtype.kind == "c" and original not in before_cut:
            node = _without_zero_parts(node)
        lowered[original] = node
    return [lowered[root] for root in roots]
