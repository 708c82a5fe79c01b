"""The objects that a traced function computes with. _protocols.py gives them their operators.

They claim the class of what they stand for, so isinstance(x, np.ndarray) and isinstance(x, float)
can be true of them. Ask isinstance(x, StandIn) first.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Region, Shape
from gpukern._trace._run import Identity, keeps, refuse
from gpukern._trace._values._contents import Contents
from gpukern._trace._values._memory import Host, Memory, refuse_outer_write
from gpukern._trace._values._regions import descends, long_axes

PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


class Substitute:
    """Whatever the user's code holds in place of a real object."""

    __slots__ = ()

    def is_traced(self) -> bool:
        return False

    def unwrapped(self) -> Any:
        """The real object, unless it is traced."""
        raise NotImplementedError


class Overriding(Substitute):
    """It decides what a function means when it is an argument, as np.matrix does."""

    __slots__ = ()

    def override(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError


class StandIn(Substitute):
    __slots__ = ()

    dtype: np.dtype[Any]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...
        def __iter__(self) -> Iterator[Any]: ...

    def is_traced(self) -> bool:
        return True

    def unwrapped(self) -> Any:
        refuse("it needs the value of something that is computed from its arguments")

    def to_node(self) -> Node:
        raise NotImplementedError


class Scalar(StandIn):
    """A traced NumPy scalar, or a Python number, whose dtype gives way to an array's."""

    __slots__ = ("dtype", "is_python", "node")

    shape: Shape = ()
    ndim = 0
    size = 1

    def __init__(self, node: Node, is_python: bool = False) -> None:
        self.node, self.dtype, self.is_python = node, node.dtype, is_python

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return PYTHON_TYPES[self.dtype.kind] if self.is_python else self.dtype.type

    def to_node(self) -> Node:
        return self.node


class Array(StandIn):
    """A view of a Memory. `host` is the same view of the real array, if it began as one."""

    __slots__ = ("_node", "_region", "_shape", "dtype", "host", "is_writeable", "memory")

    _region: Region | None
    host: Host | None

    def __init__(
        self, memory: Memory, place: Region | Host, dtype: np.dtype[Any], is_writeable: bool = True
    ) -> None:
        self.memory, self.dtype, self.is_writeable = memory, dtype, is_writeable
        self._node: Node | None = None  # kept if it cannot change
        self.move_to(place)

    def move_to(self, place: Region | Host) -> None:
        self._region, self.host = (place, None) if isinstance(place, Region) else (None, place)
        self._shape: Shape = place.shape
        self._node = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def shape(self) -> Shape:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = self.reshape(shape)
        if reshaped.memory is not self.memory:
            refuse("it assigns to the shape of an array that is not contiguous")
        self.move_to(reshaped.region if reshaped.host is None else reshaped.host)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def region(self) -> Region:
        if self._region is None:
            assert self.host is not None
            self._region = self.memory.region_of(self.host)
        return self._region

    def is_traced(self) -> bool:
        return self.memory.contents is not None

    def unwrapped(self) -> Any:
        if self.memory.contents is not None:
            return StandIn.unwrapped(self)
        if self.memory.deferred:
            self.memory.settle()
        return self.host

    def to_node(self) -> Node:
        if self.memory.contents is not None:
            return self.memory.read(self.region, self.dtype)
        assert self.host is not None
        node = self._node or self.memory.constant(self.host)
        if self.memory.is_outer:
            self._node = node
        return node

    def at(self, region: Region, dtype: np.dtype[Any] | None = None) -> "Array":
        """Another view of traced memory."""
        return Array(self.memory, region, self.dtype if dtype is None else dtype, self.is_writeable)

    def check_writeable(self) -> None:
        if self.memory.is_outer:
            refuse_outer_write(self.memory.name)
        if not self.is_writeable:
            raise ValueError("assignment destination is read-only")

    def store(self, node: Node, region: Region | None = None) -> None:
        """The node has this dtype, and the shape of the Region or ()."""
        self.check_writeable()
        region = region or self.region
        if region.shape and region.size and not region.is_nested():
            refuse("it writes to an array whose elements overlap")
        self.memory.write(region, node)

    def is_in_c_order(self) -> bool:
        """If so, what NumPy computes from it is in C order too."""
        if long_axes(self._shape) < 2:
            return True
        strides = self.region.strides if self.host is None else self.host.strides
        return self.memory.has_known_order and descends(self._shape, strides)


class Selection(StandIn):
    """x[mask] for a traced mask. Its length is unknown, so it keeps all of x, and the mask, which
    has x's shape and spans `axes` of it."""

    __slots__ = ("axes", "dtype", "mask", "node", "positions")

    def __init__(self, node: Node, mask: Node, axes: range) -> None:
        self.node, self.dtype, self.mask, self.axes = node, node.dtype, mask, axes
        # From np.nonzero(): a node that holds each element's index along an axis, and the axis.
        self.positions: tuple[Node, int] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def to_node(self) -> Node:
        refuse("it uses x[mask] in a way that needs its length, which depends on the arguments")


def new_array(node: Node, in_c_order: bool = False) -> Array:
    """In memory of its own. `in_c_order` says that NumPy's would surely be."""
    memory = Memory(node.dtype, None, Contents(node))
    memory.has_known_order = in_c_order or long_axes(node.shape) < 2
    return Array(memory, Region.whole(node.shape), node.dtype)


def python_number(node: Node) -> Any:
    """The node has the dtype of one of Python's types."""
    number = Scalar(node, True)
    return bool(number) if node.dtype.kind == "b" and keeps(Identity.TRUTHS) else number


def stand_in(node: Node, python: bool = False) -> Any:
    """A new Array or, for shape (), a Scalar: one of NumPy's or, with `python`, a Python number."""
    if node.shape:
        return new_array(node)
    if python:
        kind = node.dtype.kind.replace("u", "i")
        return python_number(_graph.cast(node, PYTHON_TYPES[kind]))
    return Scalar(node)


def are_in_c_order(*values: Any) -> bool:
    for x in values:
        if type(x) is Array and not x.is_in_c_order():
            return False
        if type(x) is np.ndarray and not descends(x.shape, x.strides):
            return False
    return True


def array_from(node: Node, *sources: Any) -> Array:
    """The result of a function that keeps the order in memory of its sources."""
    return new_array(node, len(node.shape) < 2 or are_in_c_order(*sources))


def result_from(node: Node, *sources: Any) -> Any:
    return array_from(node, *sources) if node.shape else Scalar(node)
