"""What an array and its views share. It is a real array until something traced is written to it."""

import weakref
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpukern._trace import _graph
from gpukern._trace._graph import Node, Region, part_dtype
from gpukern._trace._run import refuse
from gpukern._trace._values._contents import Contents
from gpukern._trace._values._regions import halved, scaled

Host = NDArray[Any]

DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfdFD")
MAX_DEFERRED = 8  # writes of known numbers to new memory, beyond which it is worth a table


def checked(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype not in DTYPES:
        refuse(f"it computes with values of type {dtype}")
    return dtype


def refuse_outer_write(name: str = "") -> NoReturn:
    refuse(f"it writes to {name or 'an array that exists outside the function'}")


def _address(host: Host) -> int:
    return int(host.__array_interface__["data"][0])


def root_of(host: Host) -> Host:
    base = host.base
    while base is not None:
        if isinstance(base, np.ndarray):
            host = base
        base = getattr(base, "base", None)
    return host


def _without_repeats(host: Host) -> Host:
    if 0 not in host.strides:
        return host
    return host[tuple(slice(None) if stride else slice(1) for stride in host.strides)]


def _parts(node: Node) -> list[Node]:
    return [_graph.elementwise(name, [node], part_dtype(node.dtype)) for name in ("real", "imag")]


def _interleaved(node: Node) -> Node:
    real, imag = _parts(node)
    places = scaled(Region.whole(node.shape), 2)
    pieces = [(places, real), (places._replace(offset=1), imag)]
    return _graph.assemble((2 * node.size,), pieces)


class Memory:
    """Regions count its elements. Where a real array views complex memory, or the reverse, they
    count real numbers."""

    __slots__ = (
        "__weakref__",
        "_constants",
        "_twins",
        "contents",
        "deferred",
        "dtype",
        "has_known_order",
        "is_outer",
        "loans",
        "name",
        "root",
    )

    def __init__(self, dtype: np.dtype[Any], root: Host | None, contents: Contents | None) -> None:
        self.dtype, self.root, self.contents = dtype, root, contents
        self.is_outer, self.name = False, ""  # The name is for the refusal of a write.
        # Whether NumPy would lay the axes out as we do. It decides if reshape() gives a view.
        self.has_known_order = True
        # Numbers still to be written to the root, the first of them everywhere. np.zeros(n) with a
        # few of them enters the graph as those numbers, and not as a table.
        self.deferred: list[tuple[Host, Host]] | None = None
        self.loans: list[weakref.ref[Host]] = []  # real views that other code was given
        self._constants: dict[Any, Node] = {}
        self._twins: list[weakref.ref[Memory]] = []

    def settle(self) -> None:
        deferred, self.deferred = self.deferred, None
        for host, number in deferred or ():
            host[...] = number

    def region_of(self, host: Host) -> Region:
        assert self.root is not None
        unit = self.dtype.itemsize
        if host.dtype != self.dtype:
            if part_dtype(host.dtype) != part_dtype(self.dtype):
                refuse(f"it views an array of {self.dtype} as {host.dtype}")
            unit = part_dtype(self.dtype).itemsize
        offset = 0 if host is self.root else (_address(host) - _address(self.root)) // unit
        return Region(offset, host.shape, tuple(stride // unit for stride in host.strides))

    def constant(self, host: Host) -> Node:
        """A view of known memory as it is now."""
        checked(host.dtype)
        if self.deferred:
            return self._read(self._deferred_contents(), self.region_of(host), host.dtype)
        compact = _without_repeats(host)
        key = (_address(compact), compact.shape, compact.strides, compact.dtype)
        node = self._constants.get(key)
        if node is None or not (self.is_outer or node.detail.tobytes() == compact.tobytes()):
            node = _graph.constant(compact if self.is_outer else compact.copy())
            self._constants[key] = node
        return node if compact is host else _graph.broadcast(node, host.shape)

    def _deferred_contents(self) -> Contents:
        assert self.deferred
        (root, number), *later = self.deferred
        contents = Contents(_graph.broadcast(_graph.constant(number), root.shape))
        for host, number in later:
            contents.write(self.region_of(host), _graph.constant(number))
        return contents

    def _turn_traced(self) -> Contents:
        assert self.root is not None
        checked(self.dtype)
        if any(loan() is not None for loan in self.loans):
            refuse("it changes an array that it has also handed to code that is not traced")
        if self.deferred:
            self.contents, self.deferred = self._deferred_contents(), None
            return self.contents
        flat = self.root.ravel("K")
        shape = self.root.shape if self.root.flags.c_contiguous else flat.shape
        if flat.view(np.uint8).any():
            self.contents = Contents(_graph.constant(flat.reshape(shape).copy()))
        else:
            self.contents = Contents(_graph.broadcast(_graph.constant(0, self.dtype), shape))
        return self.contents

    def twin(self, other: "Memory") -> None:
        """In NumPy the other may be this memory or a copy. A write to one spoils the other."""
        self._twins = self._twins or [weakref.ref(self)]
        self._twins.append(weakref.ref(other))
        other._twins = self._twins

    def _usable_contents(self) -> Contents:
        assert self.contents is not None
        if self.contents is _SPOILED:
            refuse(
                "it writes to a reshaped array and also uses the original, and whether they share "
                "memory depends on how NumPy orders the axes (call .copy() before reshaping)"
            )
        return self.contents

    def read(self, region: Region, dtype: np.dtype[Any]) -> Node:
        return self._read(self._usable_contents(), region, dtype)

    def _read(self, contents: Contents, region: Region, dtype: np.dtype[Any]) -> Node:
        if dtype == self.dtype:
            return contents.read(region)
        if dtype.kind == "c":
            parts = [contents.read(region), contents.read(scaled(region, 1, 1))]
            return _graph.elementwise("complex", parts, dtype)
        if pairs := halved(region):
            name = "imag" if region.offset % 2 else "real"
            return _graph.elementwise(name, [contents.read(pairs)], dtype)
        return _graph.view(_interleaved(contents.whole()), region)

    def write(self, region: Region, node: Node) -> None:
        """The node has the dtype of the view that is written to, and its shape or ()."""
        if self.is_outer:
            refuse_outer_write(self.name)
        contents = self._turn_traced() if self.contents is None else self._usable_contents()
        for reference in self._twins:
            if (twin := reference()) is not None and twin is not self:
                twin.contents = _SPOILED
        if node.dtype == self.dtype:
            contents.write(region, node)
        elif node.dtype.kind == "c":
            for shift, part in enumerate(_parts(node)):
                contents.write(scaled(region, 1, shift), part)
        elif pairs := halved(region):
            parts = _parts(contents.read(pairs))
            parts[region.offset % 2] = node
            contents.write(pairs, _graph.elementwise("complex", parts, self.dtype))
        else:
            before = contents.whole()
            numbers = Contents(_interleaved(before))
            numbers.write(region, node)
            firsts = scaled(Region.whole(before.shape), 2)
            parts = [_graph.view(numbers.whole(), scaled(firsts, 1, shift)) for shift in (0, 1)]
            self.contents = Contents(_graph.elementwise("complex", parts, self.dtype))


_SPOILED = Contents(_graph.constant(0))
_by_root: "weakref.WeakValueDictionary[int, Memory]" = weakref.WeakValueDictionary()


def memory_of(host: Host, *, is_outer: bool = False) -> Memory:
    """Memory that is new to us is the function's own, unless it is read-only or borrowed."""
    root = root_of(host)
    memory = _by_root.get(id(root))
    if memory is None:
        memory = _by_root[id(root)] = Memory(root.dtype, root, None)
        memory.is_outer = is_outer or not host.flags.writeable or not root.flags.owndata
    return memory
