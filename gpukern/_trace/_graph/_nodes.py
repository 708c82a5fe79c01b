"""The primitives that a traced function is made of."""

import enum
import functools
import math
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]


class Op(enum.Enum):
    """What a node computes from its `inputs` and its `detail`. Flat indices are in C order."""

    INPUT = enum.auto()  # the function's argument number `detail`
    CONSTANT = enum.auto()  # `detail`, a NumPy or device array: data for a run, not for a compile
    MAP = enum.auto()  # the Function `detail` of inputs that have the node's shape, or ()
    VIEW = enum.auto()  # the input's elements in the Region `detail`
    ROLL = enum.auto()  # np.roll of the input; `detail` is (axis, shift)
    GATHER = enum.auto()  # of (x, flat indices); those out of range are clamped
    # Each input, of its Region's shape or (), written in turn to that Region of `detail`. Together
    # they cover the node.
    ASSEMBLE = enum.auto()
    REDUCE = enum.auto()  # the Fold `detail` along the input's last axis
    SCAN = enum.auto()  # cumulative sums along the last axis
    SPARSE = enum.auto()  # of (row starts, columns, values, x): a CSR matrix times x's first axis
    # Of (x, roots of unity), along the last axis, with no scaling. `detail` says if it is inverse.
    FFT = enum.auto()


class Function(NamedTuple):
    """One of NumPy's ufuncs or of scipy.special's, by name, or one of ours: "cast", "where",
    "real", "imag", "complex", "whole_power" and, in a derivative, "times_i" and "finite_or_zero".
    "marked" gives its first input, and asks that a step end wherever its second one changes.
    """

    name: str
    exponent: int = 0  # of "whole_power"
    is_seamless: bool = False  # of a comparison: it only chooses how a result is computed


class Placed(Function):
    """It equals the plain Function, and also has the file and the line that asked for it."""

    place: tuple[str, int] | None


class Fold(enum.Enum):
    """Each but the last has the name of its ufunc."""

    SUM = "add"
    PRODUCT = "multiply"
    MAX = "maximum"
    MIN = "minimum"
    # For derivatives: the mean of the complex numbers that have the largest real part.
    PEAK = "peak"


@functools.lru_cache(maxsize=256)
def _strides_of(shape: Shape) -> tuple[int, ...]:
    return tuple(math.prod(shape[k + 1 :]) for k in range(len(shape)))


class Region(NamedTuple):
    """The flat indices offset + k0 * strides[0] + k1 * strides[1] + ..., for each k in `shape`."""

    offset: int
    shape: Shape
    strides: tuple[int, ...]

    @staticmethod
    def whole(shape: Shape, offset: int = 0) -> "Region":
        return Region(offset, shape, _strides_of(shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def merged(self) -> "Region":
        """The same indices in the same order, with as few axes as possible."""
        shape: list[int] = []
        strides: list[int] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if length == 1:
                continue
            if shape and strides[-1] == length * stride:
                shape[-1], strides[-1] = shape[-1] * length, stride
            else:
                shape.append(length)
                strides.append(stride)
        return Region(self.offset, tuple(shape), tuple(strides))

    def is_run(self) -> bool:
        """Whether the indices are consecutive."""
        return self.strides == _strides_of(self.shape) or self.merged().strides in ((), (1,))

    def is_nested(self) -> bool:
        """Whether each axis steps over all the finer ones, as in any slice of an array. Then no
        index is repeated, and division finds the place of each."""
        span = 0
        for stride, length in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if length > 1 and stride <= span:
                return False
            span += stride * (length - 1)
        return True

    def bounds(self) -> tuple[int, int]:
        """The lowest and the highest index."""
        low = high = self.offset
        for length, stride in zip(self.shape, self.strides, strict=True):
            reach = (length - 1) * stride
            low, high = low + min(reach, 0), high + max(reach, 0)
        return low, high

    def view_of(self, flat: np.typing.NDArray[Any]) -> np.typing.NDArray[Any]:
        """Its elements of a contiguous NumPy array."""
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat, self.offset * flat.itemsize, strides)

    def indices(self) -> np.typing.NDArray[np.intp]:
        flat = np.array(self.offset, np.intp)
        for length, stride in zip(self.shape, self.strides, strict=True):
            flat = np.add.outer(flat, np.arange(length) * stride)
        return flat


class Node:
    """An array that never changes. The functions in _making.py make them."""

    __slots__ = ("detail", "dtype", "inputs", "op", "shape")

    def __init__(
        self, op: Op, inputs: tuple["Node", ...], shape: Shape, dtype: np.dtype[Any], detail: Any
    ) -> None:
        self.op, self.inputs, self.shape, self.dtype, self.detail = op, inputs, shape, dtype, detail

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def function(self) -> str:
        """The name of a MAP's Function, and otherwise empty."""
        return self.detail.name if self.op is Op.MAP else ""

    def with_inputs(self, inputs: tuple["Node", ...]) -> "Node":
        if inputs == self.inputs:
            return self
        return Node(self.op, inputs, self.shape, self.dtype, self.detail)

    def __repr__(self) -> str:
        detail = "" if self.op is Op.CONSTANT and self.shape else f" {self.detail}"
        return f"<{self.op.name}{detail}: {self.dtype} {self.shape}>"


def in_order(roots: Iterable[Node], done: Container[Node] = ()) -> list[Node]:
    """All that the roots depend on, each after its inputs, as far as those that are `done`. Graphs
    are too deep for recursion."""
    order: dict[Node, None] = {}
    pending = [x for x in roots if x not in done][::-1]
    while pending:
        node = pending[-1]
        missing = [x for x in node.inputs if x not in order and x not in done]
        if missing:
            pending += missing[::-1]
        else:
            order[pending.pop()] = None
    return list(order)


def dependents(order: Iterable[Node], sources: Iterable[Node]) -> set[Node]:
    """The sources, and all that depends on them. `order` is from `in_order`."""
    found = set(sources)
    for node in order:
        if not found.isdisjoint(node.inputs):
            found.add(node)
    return found


def part_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Of the real part."""
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype
