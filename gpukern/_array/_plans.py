"""What the C core is told once about an operation and its operands' types; see plan.h there."""

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._compile import C_TYPES, CType, Parameter, ParameterKind, Program, typed_parameter
from gpukern._core import Device, Kernel

DType = np.dtype[Any]


class Form(enum.IntEnum):
    FLAT = 0
    TILED = 1
    ACROSS_LINES = 2
    WITHIN_LINES = 3


class Access(enum.IntEnum):
    """How a kernel reaches an operand."""

    BY_ELEMENT = 1
    BY_VECTOR = 2
    UNIFORM = 3
    NO_MEMORY = 4
    FLAT_INDEX = 5


class Role(enum.IntEnum):
    """What an argument of a user's kernel is."""

    INPUT = 1
    OUTPUT = 2
    MEMBER = 3  # of the body: a scalar, a struct or a pointer


_ACCESS_NAMES: dict[int, str] = {Access.BY_VECTOR: "vector", Access.UNIFORM: "uniform"}


class Layout(NamedTuple):
    """As gk_layout in csrc/python/compute/plan.h."""

    device: Device
    form: int  # a Form
    width: int
    unroll: int
    walks: tuple[tuple[int, int, int], ...]  # the count of operands, the rank, and if it is narrow
    accesses: bytes  # an Access for each operand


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
    # Of a user's kernel: each argument's Role, the body's members, and whether it reads the flat
    # index.
    roles: bytes = b""
    members: Parameter | None = None
    indexed: bool = False


def body_struct(types: Mapping[str, CType]) -> Parameter:
    """A Plan's `members`, by their names. The count of elements comes before them."""
    members, size = [], 8
    for name, ctype in types.items():
        offset = size + -size % ctype.alignment
        members.append(typed_parameter(name, ctype, None, offset))
        size = offset + ctype.size
    return Parameter(ParameterKind.STRUCT, "", "", None, 0, size, tuple(members))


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
            "gk::FlatIndex" if access == Access.FLAT_INDEX else next(remaining),
            f"gk::Access::{_ACCESS_NAMES.get(access, 'element')}",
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
    program: Program, name: str, body: str, types: Sequence[str], outputs: Iterable[int]
) -> Callable[..., Kernel]:
    """`outputs` are the numbers of the operands that it writes."""
    mask = sum(1 << k for k in outputs)

    def expression(layout: Layout) -> str:
        shape = (layout.form == Form.TILED, *_walks(layout), layout.width, layout.unroll)
        return instance("elementwise", body, f"{mask}u", *shape, *_operands(layout, types))

    return _builder(program, name, expression)


def reduction_builder(
    program: Program, name: str, map_: str, fold: str, types: Sequence[str], result: str
) -> Callable[..., Kernel]:
    def expression(layout: Layout) -> str:
        chunks = (layout.width, layout.unroll, *_operands(layout, types))
        if layout.form == Form.FLAT:
            return instance("reduce_all", map_, fold, result, *_walks(layout), *chunks)
        lines = (layout.form == Form.ACROSS_LINES, *_walks(layout))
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
