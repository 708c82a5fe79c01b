"""The pieces of an ASSEMBLE: which may change places, and writing many of them at once."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Region, Shape
from gpukern._trace._loops._lanes import Lanes
from gpukern._trace._loops._patterns import Offsets, repeated, runs

MIN_LANES = 4  # Fewer pieces of one form stay apart.
MAX_LAYERS = 6  # Pieces that lie deeper under others stay apart, in their order.


def layers(regions: Sequence[Region], size: int) -> list[list[int]]:
    """The numbers of the pieces that can be seen, in layers to be written one after another.
    No two pieces in a layer overlap."""
    found: list[list[int]] = []
    rest = list(range(len(regions)))
    while len(rest) >= MIN_LANES and len(found) < MAX_LAYERS:
        owners = np.full(size, len(regions), np.int32)
        for k in rest:
            if regions[k].shape:
                regions[k].view_of(owners)[...] = k
            else:
                owners[regions[k].offset] = k
        seen = np.bincount(owners).tolist() + [0] * len(regions)
        found.append([k for k in rest if seen[k] == math.prod(regions[k].shape)])
        rest = [k for k in rest if 0 < seen[k] < math.prod(regions[k].shape)]
    return [[k] for k in rest] + found[::-1]


class Group(NamedTuple):
    """Pieces of one form, whose Regions differ only in their offsets."""

    numbers: list[int]
    inner: Region
    offsets: Offsets


def _parted(numbers: list[int], regions: Sequence[Region]) -> list[Group]:
    numbers.sort(key=lambda k: regions[k].offset)
    inner = regions[numbers[0]]._replace(offset=0)
    offsets = np.array([regions[k].offset for k in numbers], np.intp)
    if len(numbers) < MIN_LANES:
        parts = [slice(k, k + 1) for k in range(len(numbers))]
    else:  # A site with its own expression leaves a hole, whose sides are regular.
        parts = (not repeated(inner, offsets) and runs(offsets)) or [slice(None)]
    return [Group(numbers[part], inner, offsets[part]) for part in parts]


def groups(node: Node, forms: dict[Node, int]) -> list[list[Group]]:
    """For each layer."""
    regions, result = node.detail, []
    for layer in layers(regions, node.size):
        alike: dict[Any, list[int]] = {}
        for k in layer:
            alike.setdefault((forms[node.inputs[k]], regions[k][1:]), []).append(k)
        result.append([group for same in alike.values() for group in _parted(same, regions)])
    return result


def _scattered(
    shape: Shape, under: list[tuple[Region, Node]], indices: list[Offsets], values: list[Node]
) -> Node:
    """One table serves all the irregular groups of a layer."""
    flat = _graph.concatenate([_graph.reshape(x, (x.size,)) for x in values])
    places = np.full(math.prod(shape), -1, np.int32)
    places[np.concatenate(indices, axis=None)] = np.arange(flat.size)
    chosen = _graph.take(flat, np.maximum(places, 0).reshape(shape))
    if not under:
        return chosen
    if under[0][0].size < places.size:  # They need not cover it.
        under = [(Region.whole(shape), _graph.constant(0, flat.dtype)), *under]
    is_chosen = _graph.constant(places.reshape(shape) >= 0)
    return _graph.where(is_chosen, chosen, _graph.assemble(shape, under))


def assembled(node: Node, plan: list[list[Group]], count: int, values: Sequence[Lanes]) -> Lanes:
    """`count` nodes like this one. A group's values are its pieces in one node, then the next."""
    is_shared = count == 1 or all(x.is_shared for x in values)
    shape = node.shape if is_shared else (count, *node.shape)
    starts = np.arange(1 if is_shared else count) * node.size
    pieces: list[tuple[Region, Node]] = []
    remaining = iter(values)
    for layer in plan:
        regular, indices, irregular = [], [], []
        for group, value in zip(layer, remaining, strict=False):
            if is_shared and len(group.numbers) == 1:
                regular.append((node.detail[group.numbers[0]], value.node))
                continue
            offsets = np.add.outer(starts, group.offsets).ravel()
            piece = value.operand(offsets.size, group.inner.shape)
            if region := repeated(group.inner, offsets):
                piece = _graph.reshape(piece, region.shape) if piece.shape else piece
                regular.append((region, piece))
            else:
                indices.append(np.add.outer(offsets, group.inner.indices()))
                irregular.append(_graph.broadcast(piece, indices[-1].shape))
        if irregular:
            pieces = [(Region.whole(shape), _scattered(shape, pieces, indices, irregular))]
        pieces += regular
    result = _graph.assemble(shape, pieces)
    return Lanes(result) if is_shared else Lanes.along_first_axis(result)
