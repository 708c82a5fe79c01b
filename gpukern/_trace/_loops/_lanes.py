"""The values that one place in a loop's body has in the loop's turns, which are its lanes."""

from typing import NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Region, Shape
from gpukern._trace._loops._patterns import Offsets, read


class Lanes(NamedTuple):
    """Lane k has node[rows[k]]. With no `rows`, every lane has the node itself."""

    node: Node
    rows: Offsets | None = None

    @staticmethod
    def along_first_axis(node: Node) -> "Lanes":
        return Lanes(node, np.arange(node.shape[0]))

    @property
    def is_shared(self) -> bool:
        return self.rows is None

    @property
    def shape(self) -> Shape:
        """In one lane."""
        return self.node.shape if self.rows is None else self.node.shape[1:]

    def stacked(self, count: int) -> Node:
        """The `count` lanes along a new first axis."""
        if self.rows is None:
            return _graph.broadcast(self.node, (count, *self.shape))
        row = Region.whole(self.shape)
        return read(self.node, row, self.rows * row.size)

    def operand(self, count: int, shape: Shape) -> Node:
        """As an input of a MAP or an ASSEMBLE, which take scalars for any `shape`."""
        if self.rows is None and not self.shape:
            return self.node
        if self.rows is None or self.shape == shape:
            return self.stacked(count)
        return read(self.node, Region(0, shape, (0,) * len(shape)), self.rows)
