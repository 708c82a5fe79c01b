"""What the C core is told once about an operation and its operands' types; see plan.h there."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile import C_TYPES, Parameter, Program
from gpukern._core import Device, Kernel

DType = np.dtype[Any]

_ACCESSES = {"v": "vector", "u": "uniform"}


class Layout(NamedTuple):
    """As gk_layout in csrc/python/compute/plan.h."""

    device: Device
    form: str
    width: int
    unroll: int
    walks: tuple[tuple[int, int, int], ...]  # the count of operands, the rank, and if it is narrow
    accesses: str


class Plan(NamedTuple):
    """Read in this order by the C core."""

    build: Callable[..., Kernel]  # given the fields of a Layout
    results: tuple[DType, ...] = ()
    state_bytes: int = 0  # at least those of a reduction's or a scan's state, in whole words
    # Of a ufunc: the dtype that each scalar input is converted to, a test of its second input and
    # its stream, and whether it compares integers.
    scalars: tuple[DType | None, ...] = ()
    check: Callable[[Any, Any], None] | None = None
    compares: bool = False
    # Of a user's kernel: whether each argument is an 'i'nput, an 'o'utput or a 'm'ember of the
    # body, those members, and whether it reads the flat index.
    roles: bytes = b""
    members: Parameter | None = None
    indexed: bool = False


def stored_type(dtype: DType | None) -> str:
    """The type of an array's elements in kernels/math/elements.cuh."""
    if dtype is None:
        return "gk::Absent"
    if dtype.names:
        return f"gk::Record<{dtype.itemsize}>"
    return "gk::Half" if dtype == np.float16 else C_TYPES[dtype.name]


def computed_type(dtype: DType) -> str:
    return "float" if dtype == np.float16 else stored_type(dtype)


def instance(template: str, *arguments: object) -> str:
    texts = (str(x).lower() if isinstance(x, bool) else str(x) for x in arguments)
    return f"gk::{template}<{', '.join(texts)}>"


def _walks(layout: Layout) -> list[str]:
    return [
        instance("Walk", count, rank, "int" if narrow else "long long")
        for count, rank, narrow in layout.walks
        if count
    ]


def _operands(layout: Layout, types: Sequence[str]) -> list[str]:
    """The C core may have added the flat index."""
    remaining = iter(types)
    return [
        instance(
            "Operand",
            k,
            "gk::FlatIndex" if access == "i" else next(remaining),
            f"gk::Access::{_ACCESSES.get(access, 'element')}",
        )
        for k, access in enumerate(layout.accesses)
    ]


def _builder(
    program: Program, name: str, expression: Callable[[Layout], str]
) -> Callable[..., Kernel]:
    def build(device: Device, *fields: Any) -> Kernel:
        return program.load(expression(Layout(device, *fields)), device, name)

    return build


def elementwise_builder(
    program: Program, name: str, body: str, types: Sequence[str], outputs: int
) -> Callable[..., Kernel]:
    """`outputs` has a bit for each operand that is one."""

    def expression(layout: Layout) -> str:
        shape = (layout.form == "t", *_walks(layout), layout.width, layout.unroll)
        return instance("elementwise", body, f"{outputs}u", *shape, *_operands(layout, types))

    return _builder(program, name, expression)


def reduction_builder(
    program: Program, name: str, map_: str, fold: str, types: Sequence[str], result: str
) -> Callable[..., Kernel]:
    def expression(layout: Layout) -> str:
        chunks = (layout.width, layout.unroll, *_operands(layout, types))
        if layout.form == "f":
            return instance("reduce_all", map_, fold, result, *_walks(layout), *chunks)
        lines = (layout.form == "a", *_walks(layout))
        return instance("reduce_axes", map_, fold, result, *lines, *chunks)

    return _builder(program, name, expression)


def scan_builder(
    program: Program,
    name: str,
    map_: str,
    fold: str,
    types: Sequence[str],
    result: str,
    *,
    exclusive: bool = False,
) -> Callable[..., Kernel]:
    def expression(layout: Layout) -> str:
        *inputs, out = _operands(layout, [*types, result])
        shape = (*_walks(layout), layout.width)
        return instance("scan", map_, fold, out, exclusive, *shape, *inputs)

    return _builder(program, name, expression)
