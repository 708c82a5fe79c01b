"""The C++ of one stage: a body for the kernels in kernels/array, and the parameters it takes."""

import enum
import functools
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._array import MAX_ELEMENTWISE_ARRAYS
from gpukern._compile import KERNELS
from gpukern._trace._emit import Index, Reader, Writer, type_name
from gpukern._trace._fuse._stages import Form, Stage
from gpukern._trace._fuse._walking import Walk, is_broadcast, split_axes
from gpukern._trace._graph import Fold, Node, Op, Region, Shape

_FRAMES = {
    Form.ELEMENTS: "array/elementwise.cuh",
    Form.TOTALS: "array/reduce_all.cuh",
    Form.LINES: "array/reduce_axes.cuh",
    Form.SCAN: "array/scan.cuh",
}
_HEADER = "trace/fused.cuh"
MANY_NUMBERS = 256  # in a table, as a long loop makes
EXTENT_DTYPE = np.dtype(np.complex128)  # The widest, so that each thread takes one element.


class Use(enum.Enum):
    NUMBER = enum.auto()
    POINTER = enum.auto()  # to an array that the code indexes
    TARGET = enum.auto()  # the same, to write to
    INPUT = enum.auto()  # an array that the kernel walks over
    OUTPUT = enum.auto()
    EXTENT = enum.auto()  # an input that is not read, and only gives the walk its shape


class Parameter(NamedTuple):
    use: Use
    node: Node
    region: Region | None = None  # of an INPUT that must be given as a view

    @property
    def dtype(self) -> np.dtype[Any]:
        return EXTENT_DTYPE if self.use is Use.EXTENT else self.node.dtype

    @property
    def is_walked(self) -> bool:
        return self.use in (Use.INPUT, Use.OUTPUT, Use.EXTENT)

    def declaration(self, name: str) -> str:
        forms = {Use.POINTER: "const {} *", Use.TARGET: "{} *", Use.OUTPUT: "{} &"}
        return forms.get(self.use, "{} ").format(type_name(self.dtype)) + name


def _fold_type(node: Node) -> str:
    """Sums and products have 64 bits, as those of gk.sum() and gk.prod() do."""
    if node.detail in (Fold.MAX, Fold.MIN):
        return f"gk::Extreme<{type_name(node.dtype)}, {str(node.detail is Fold.MAX).lower()}>"
    return f"gk::{'Product' if node.detail is Fold.PRODUCT else 'Sum'}<{_term_type(node)}>"


def _term_type(node: Node) -> str:
    if node.detail in (Fold.MAX, Fold.MIN):
        return type_name(node.dtype)
    return {"f": "double", "c": "gk::complex<double>"}.get(node.dtype.kind, "uint64_t")


def _nested(form: str, items: Sequence[str]) -> str:
    return functools.reduce(lambda rest, item: form.format(item, rest), reversed(items))


def _function(heading: str, lines: Sequence[str]) -> list[str]:
    return ["", f"__device__ {heading} const {{", *(f"    {line}" for line in lines), "}"]


def _lines(writer: Writer) -> list[str]:
    return textwrap.dedent(writer.text).splitlines()


class Body:
    """`held` has the shape in memory of each leaf, and of each node that an earlier stage kept.
    Unless its code indexes an array itself, the source has no shapes, and so serves for all."""

    def __init__(self, stage: Stage, held: Mapping[Node, Shape], *, for_any_shape: bool) -> None:
        self._stage, self._held = stage, held
        # One element is quicker to read through a pointer, but its index is then in the code.
        self._walks_over_one = for_any_shape
        self.parameters: dict[Parameter, str] = {}  # with their names
        self._headers = {_FRAMES[stage.form], _HEADER}
        self.line_rank = 0  # how many of the walk's last axes are folded
        self.walk = Walk(self._shape())
        self._room = MAX_ELEMENTWISE_ARRAYS - len(stage.arrays) - 1  # for inputs
        self._extents: list[Shape] = []
        # From the widest, so that none needs padding.
        self.answers = sorted(stage.answers, key=lambda node: -node.dtype.itemsize)
        self.is_indexed = False
        functions = self._call()
        self._walks_over_one = False  # A conclusion has no walk.
        if stage.form in (Form.TOTALS, Form.LINES):
            functions += self._conclusion()
        self.source = self._source(functions)

    def _shape(self) -> Shape:
        stage = self._stage
        terms = [*stage.arrays, *(node.inputs[0] for node in stage.folds)]
        if not terms:
            return (1,)
        if stage.form is Form.TOTALS:
            return split_axes((terms[-1].size,), terms, self._held)[0]
        axes = split_axes(terms[0].shape or (1,), terms, self._held)
        if stage.form is Form.SCAN and len(axes) > 1:  # It takes one axis, or all.
            axes[-1] = terms[0].shape[-1:]
        self.line_rank = len(axes[-1])
        return tuple(length for lengths in axes for length in lengths)

    def _name(self, use: Use, node: Node, region: Region | None = None) -> str:
        return self.parameters.setdefault(Parameter(use, node, region), f"p{len(self.parameters)}")

    def _read(self, node: Node, writer: Writer, index: Index) -> str:
        if not node.shape and node.op in (Op.INPUT, Op.CONSTANT):
            return self._name(Use.NUMBER, node)
        region = self.walk.region_at(index, node.size)
        if index.is_constant and not self._walks_over_one:
            region = None
        if region is None or len(self._extents) == self._room:
            is_number = index.is_constant and node.op is Op.CONSTANT and node.size > MANY_NUMBERS
            load = "load_unseen" if is_number else "load"
            return f"gk::trace::{load}({self._name(Use.POINTER, node)}, {writer.index(index)})"
        as_it_is = is_broadcast(self._held[node], region)
        self._extents.append(self._held[node] if as_it_is else region.shape)
        return self._name(Use.INPUT, node, None if as_it_is else region)

    def _readers(self) -> dict[Node, Reader]:
        return {node: functools.partial(self._read, node) for node in self._held}

    def _call(self) -> list[str]:
        stage, writer, index = self._stage, Writer(self._readers()), self.walk.index
        for node in stage.arrays:
            value = writer.element(node, index)
            if stage.form is Form.ELEMENTS:
                writer.line(f"{self._name(Use.OUTPUT, node)} = {value};")
            else:
                writer.line(f"gk::trace::store({self._name(Use.TARGET, node)}, i, {value});")
                self.is_indexed = True
        if stage.form is not Form.ELEMENTS:
            terms = [
                f"gk::cast<{_term_type(node)}>({writer.element(node.inputs[0], index)})"
                for node in stage.folds
            ]
            writer.line(f"return {_nested('gk::trace::pair({}, {})', terms or ['0'])};")
            if np.broadcast_shapes(*self._extents) != self.walk.shape:
                self._name(Use.EXTENT, (stage.folds or stage.answers)[0])
        self._headers |= writer.headers
        opening = self.walk.declarations() if re.search(r"\bat\d", writer.text) else []
        elements = [x.declaration(name) for x, name in self.parameters.items() if x.is_walked]
        if opening or self.is_indexed:
            self.is_indexed = True
            elements.append("gk::FlatIndex flat")
            opening.insert(0, "const long long i = flat.value;")
        return _function(f"auto operator()({', '.join(elements)})", opening + _lines(writer))

    def _conclusion(self) -> list[str]:
        stage, readers = self._stage, self._readers()
        for k, node in enumerate(stage.folds):
            path = ["totals", *["second"] * k]  # through the nested pairs
            if k < len(stage.folds) - 1:
                path.append("first")
            total = f"gk::cast<{type_name(node.dtype)}>({'.'.join(path)})"
            readers[node] = lambda writer, index, total=total: total  # type: ignore[misc]
        writer = Writer(readers)
        if stage.form is Form.LINES:
            writer.line(f"return {writer.element(stage.conclusions[0])};")
        else:
            self._conclude_totals(writer)
        self._headers |= writer.headers
        return _function("auto conclude(Totals totals)", _lines(writer))

    def _conclude_totals(self, writer: Writer) -> None:
        stage = self._stage
        # With no answer, the kernel's own result is the first conclusion.
        for node in stage.conclusions[0 if self.answers else 1 :]:
            writer.line(f"*{self._name(Use.TARGET, node)} = {writer.element(node)};")
        if self.answers and (stage.arrays or stage.conclusions):
            writer.line("__threadfence(); // The host takes the answer for the kernel's end.")
        values = [writer.element(node) for node in self.answers or stage.conclusions[:1]]
        writer.line(f"return Result{{{', '.join(values)}}};")

    @property
    def result(self) -> np.dtype[Any] | None:
        """Several answers are the fields of a record."""
        if len(self.answers) > 1:
            return np.dtype([(f"f{k}", x.dtype) for k, x in enumerate(self.answers)], align=True)
        return next((node.dtype for node in self.answers or self._stage.conclusions), None)

    def _types(self) -> list[str]:
        if self.result is None:
            return []
        fold = _nested(
            "gk::trace::Both<{}, {}>", [*map(_fold_type, self._stage.folds)] or ["gk::Sum<int>"]
        )
        if self.result.names:
            fields = [f"{type_name(node.dtype)} f{k};" for k, node in enumerate(self.answers)]
            result = f"struct Result {{ {' '.join(fields)} }};"
        else:
            result = f"using Result = {type_name(self.result)};"
        return [f"using Fold = {fold};", "using Totals = gk::trace::Finished<Fold>;", result, ""]

    def _source(self, functions: list[str]) -> str:
        members = [
            f"{x.declaration(name)};" for x, name in self.parameters.items() if not x.is_walked
        ]
        lines = [
            *(f'#include "{KERNELS / header}"' for header in sorted(self._headers)),
            "",
            *self._types(),
            "struct Body {",
            *(f"    {line}" for line in ["long long n;", *members, *functions]),
            "};",
        ]
        if self._stage.form in (Form.TOTALS, Form.LINES):
            lines.append("template <> constexpr bool gk::concludes<Body> = true;")
        return "\n".join(lines) + "\n"
