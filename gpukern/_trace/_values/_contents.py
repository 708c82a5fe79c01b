"""The contents of traced memory: a node, and the writes made since.

Writes gather until the whole is needed, so that a loop over n sites costs O(n) and makes one node.
"""

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Op, Region
from gpukern._trace._values._regions import place_in

FEW_WRITES = 8  # which are searched one by one; more have a table
FEW_ELEMENTS = 16  # which are read one by one if several writes made them


def _element(node: Node, index: int) -> Node:
    if node.op is Op.VIEW and not any(node.detail.strides):
        return _element(node.inputs[0], node.detail.offset)
    if _graph.is_known(node) and node.shape:
        return _graph.constant(node.detail.flat[index])
    return _graph.view(node, Region(index, (), ()))


class Contents:
    __slots__ = ("_base", "_marked", "_writers", "_writes")

    def __init__(self, node: Node) -> None:
        self._start_from(node)

    def _start_from(self, node: Node) -> None:
        self._base = node
        self._writes: list[tuple[Region, Node]] = []
        # For each element, how many writes there were up to its last, among the first `_marked`.
        self._writers: NDArray[np.int32] | None = None
        self._marked = 0

    def whole(self) -> Node:
        if self._writes:
            latest: dict[Region, Node] = {}
            for region, node in self._writes:
                latest.pop(region, None)
                latest[region] = node
            pieces, base = list(latest.items()), self._base
            if not self._is_covered(list(latest)):
                is_uniform = base.op is Op.VIEW and not any(base.detail.strides)
                rest = _element(base, 0) if is_uniform else base
                pieces.insert(0, (Region.whole(base.shape), rest))
            self._start_from(_graph.assemble(base.shape, pieces))
        return self._base

    def _is_covered(self, regions: list[Region]) -> bool:
        """By runs, which is quick to tell."""
        reached = 0
        for start, size in sorted((r.offset, r.size) for r in regions if not r.shape or r.is_run()):
            if start > reached:
                return False
            reached = max(reached, start + size)
        return reached == self._base.size

    def write(self, region: Region, node: Node) -> None:
        """The Region is nested, and the node has its shape or ()."""
        size = region.size
        if size == self._base.size and region.is_run():
            self._start_from(_graph.assemble(self._base.shape, [(region, node)]) if size else node)
        elif size:
            self._writes.append((region, node))

    def read(self, region: Region) -> Node:
        if not region.shape:
            return self._read_element(region.offset)
        if not self._writes or region.size >= self._base.size or not region.size:
            return _graph.view(self.whole(), region)
        writer = self._sole_writer(region)
        if writer == 0:
            return _graph.view(self._base, region)
        if writer is not None:
            written, node = self._writes[writer - 1]
            if not node.shape:
                return _graph.broadcast(node, region.shape)
            if written == region:
                return node
        if region.size <= FEW_ELEMENTS and len(self._writes) > FEW_WRITES:
            elements = [self._read_element(k) for k in region.indices().ravel().tolist()]
            return _graph.reshape(_graph.stack(elements), region.shape)
        return _graph.view(self.whole(), region)

    def _read_element(self, index: int) -> Node:
        candidates = self._writes
        if len(candidates) > FEW_WRITES:
            writer = int(self._table()[index])
            candidates = [candidates[writer - 1]] if writer else []
        for region, node in reversed(candidates):
            if not region.shape:
                if region.offset == index:
                    return node
            elif (place := place_in(region, index)) is not None:
                return _element(node, place) if node.shape else node
        return _element(self._base, index)

    def _sole_writer(self, region: Region) -> int | None:
        """The write that made all of the Region, counted from 1, or 0 if none touched it."""
        if len(self._writes) > FEW_WRITES:
            writers = region.view_of(self._table())
            first = int(writers.flat[0])
            return first if (writers == first).all() else None
        low, high = region.bounds()
        for number in range(len(self._writes), 0, -1):
            written = self._writes[number - 1][0]
            if written == region:
                return number
            start, end = written.bounds()
            if start <= high and low <= end:
                return None
        return 0

    def _table(self) -> NDArray[np.int32]:
        if self._writers is None:
            self._writers = np.zeros(self._base.size, np.int32)
        for number in range(self._marked, len(self._writes)):
            region = self._writes[number][0]
            if region.shape:
                region.view_of(self._writers)[...] = number + 1
            else:
                self._writers[region.offset] = number + 1
        self._marked = len(self._writes)
        return self._writers
