"""The shape that a stage walks over, and how each array that it reads follows that walk."""

import functools
import itertools
import math
from collections.abc import Container, Iterable, Sequence

import numpy as np

from gpukern import _core
from gpukern._core import DeviceArray
from gpukern._trace._emit import Index
from gpukern._trace._graph import Node, Op, Region, Shape


def _alike(terms: Iterable[Node], held: Container[Node]) -> list[Node]:
    """The nodes that are read at the terms' own flat index."""
    found = dict.fromkeys(terms)
    pending = list(found)
    while pending:
        node = pending.pop()
        if node not in held and (
            node.op is Op.MAP or (node.op is Op.VIEW and node.detail.is_run())
        ):
            new = dict.fromkeys(x for x in node.inputs if x.size == node.size and x not in found)
            found |= new
            pending += new
    return list(found)


def split_axes(shape: Shape, terms: Iterable[Node], held: Container[Node]) -> list[Shape]:
    """Each axis as several, where the terms were flattened from them. A broadcast or a slice is
    then a stride again."""
    strides = Region.whole(shape).strides
    cuts = {math.prod(shape), *strides}
    for node in _alike(terms, held):
        for cut in Region.whole(node.shape).strides:
            if all(cut % other == 0 or other % cut == 0 for other in cuts):
                cuts.add(cut)
    axes = []
    for length, stride in zip(shape, strides, strict=True):
        own = sorted((cut for cut in cuts if stride <= cut <= stride * length), reverse=True)
        axes.append(tuple(a // b for a, b in itertools.pairwise(own)) or (1,))
    return axes


class Walk:
    """`index` is a thread's flat index, in terms of a variable for each axis."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self._strides = shape, Region.whole(shape).strides
        variables = [Index.variable(f"at{k}", length) for k, length in enumerate(shape)]
        self._terms = [variable.lone_term for variable in variables]
        self.index = sum(map(Index.__mul__, variables, self._strides), Index(0))

    def region_at(self, index: Index, size: int) -> Region | None:
        """If the index is linear in the walk's. It must stay in range even for a thread that
        would not use the element, since that is loaded in advance."""
        if index.low < 0 or index.high >= size:
            return None
        if not set(self._terms).issuperset(index.multiples):
            return None
        strides = tuple(index.multiples.get(term, 0) if term else 0 for term in self._terms)
        return Region(index.constant, self.shape, strides)

    def declarations(self) -> list[str]:
        """Of the variables, from the flat index `i`."""
        is_narrow = math.prod(self.shape) < 2**31
        ctype, flat = ("int", "unsigned(i)") if is_narrow else ("long long", "i")
        return [
            f"const {ctype} at{k} = {flat} / {stride}{f' % {length}' if k else ''};"
            for k, (length, stride) in enumerate(zip(self.shape, self._strides, strict=True))
            if length > 1
        ]


def is_broadcast(shape: Shape, region: Region) -> bool:
    """Whether an array of this shape, broadcast, is its elements in the Region."""
    own = Region.whole((1,) * (len(region.shape) - len(shape)) + shape)
    if region.offset or len(own.shape) > len(region.shape):
        return False
    axes = zip(own.shape, own.strides, region.shape, region.strides, strict=True)
    return all(step == 0 if n == 1 else (n, stride) == (m, step) for n, stride, m, step in axes)


@functools.lru_cache(maxsize=1024)
def _in_memory(
    region: Region, shape: Shape, strides: Sequence[int]
) -> tuple[int, list[int]] | None:
    """The offset and the strides in bytes, unless some step carries from one axis to another."""
    first = np.array(np.unravel_index(region.offset, shape))
    moves = np.array([np.unravel_index(region.offset + x, shape) for x in region.strides]) - first
    spans = moves * (np.array(region.shape) - 1)[:, None]
    lowest, highest = (first + pick(spans, 0).sum(0) for pick in (np.minimum, np.maximum))
    if (lowest < 0).any() or (highest >= shape).any():
        return None
    return int(first @ strides), (moves @ strides).tolist()


def view_of(region: Region, array: DeviceArray) -> DeviceArray:
    """The Region is of its flat indices."""
    if not array._contiguous:
        if place := _in_memory(region, array.shape, array.strides):
            return _core.restride(array, place[0], array.dtype, region.shape, place[1])
        array = array.copy()
    size = array.itemsize
    strides = [stride * size for stride in region.strides]
    return _core.restride(array, region.offset * size, array.dtype, region.shape, strides)


def for_pointer(array: DeviceArray) -> DeviceArray:
    is_fit = array._contiguous and array._address % array.itemsize == 0
    return array if is_fit else array.copy()
