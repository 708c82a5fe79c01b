"""The passes in which a team fills the kept nodes, before any component's slope."""

import math
from collections.abc import Iterator, Mapping, Sequence

from gpukern._trace._emit import _parameters
from gpukern._trace._emit._functions import fold_type, type_name
from gpukern._trace._emit._indices import Index
from gpukern._trace._emit._writer import Reader, Writer
from gpukern._trace._graph import Fold, Node, Op, in_order
from gpukern._trace._run import Untraceable

HEADER = "trace/passes.cuh"
FFT_HEADER = "trace/fft.cuh"
MAX_KEPT_ELEMENTS = 2**30
TOTAL_BYTES = 32  # that a team totals at once
MIN_TOTAL_LENGTH = 17  # Each thread does a shorter one for itself.
ALIGNMENT = 16


def _is_total(node: Node) -> bool:
    return node.op is Op.REDUCE and node.size == 1 and node.inputs[0].size >= MIN_TOTAL_LENGTH


def _is_array(node: Node) -> bool:
    return node.size > 1


def _total_bytes(node: Node) -> int:
    """At most those of its fold in kernels/trace/elements.cuh."""
    value = 16 if node.dtype.kind == "c" else 8
    return value if node.detail is Fold.SUM else value + 8


def _rounds(kept: Sequence[Node]) -> list[list[Node]]:
    """What is in one round needs no array or total of the same round."""
    is_kept = set(kept)
    ready: dict[Node, int] = {}  # the round from which each node can be read
    rounds: dict[int, list[Node]] = {}
    for node in in_order(kept):
        ready[node] = max((ready[x] for x in node.inputs), default=0)
        if node in is_kept:
            rounds.setdefault(ready[node], []).append(node)
            ready[node] += _is_array(node) or _is_total(node)
    return [rounds[number] for number in sorted(rounds)]


def _groups(totals: Sequence[Node]) -> Iterator[list[Node]]:
    """Those that can share a loop and a meeting of the team."""
    by_length: dict[int, list[Node]] = {}
    for node in totals:
        group = by_length.setdefault(node.inputs[0].size, [])
        if sum(map(_total_bytes, [*group, node])) > TOTAL_BYTES:
            yield group.copy()
            group.clear()
        group.append(node)
    yield from by_length.values()


def _radices(length: int) -> list[int]:
    """Powers of 2 come first; see kernels/trace/fft.cuh."""
    radices = []
    for radix in (4, 2, 3, 5):
        while length % radix == 0:
            radices.append(radix)
            length //= radix
    return radices


class Passes:
    """Lays out `struct Shared`, which has the kept nodes, and writes the code that fills it."""

    def __init__(self, kept: Sequence[Node]) -> None:
        self._kept = kept
        self.members: list[str] = []  # of the struct
        self.readers: dict[Node, Reader] = {}
        self.bytes = 0  # of the arrays
        self.barriers = 0
        self.widest = 0  # the most threads that a pass has work for
        self.loop_index: Index | None = None  # while a team's threads take every so many
        self.has_met = False  # whether the code so far has a barrier
        self._names: dict[Node, str] = {}
        for number, node in enumerate(kept):
            if node.size > MAX_KEPT_ELEMENTS:
                raise Untraceable(f"it needs an intermediate array of shape {node.shape}")
            if _is_array(node):
                self._names[node] = self._array(f"array{number}", node)
                self.readers[node] = _parameters.memory(self._names[node])
            else:
                self.members.append(f"{type_name(node.dtype)} value{number};")
                self._names[node] = f"shared.value{number}"
                self.readers[node] = _parameters.variable(self._names[node])
        transforms = [x for x in kept if x.op is Op.FFT and len(_radices(x.shape[-1])) > 1]
        if transforms:
            largest = max(transforms, key=lambda x: x.size * x.dtype.itemsize)
            self._array("spare", largest)

    def _array(self, name: str, like: Node) -> str:
        ctype = type_name(like.dtype)
        self.members.append(
            f"__device__ auto {name}() const {{ return ({ctype} *)(memory + {self.bytes}); }}"
        )
        self.bytes += ALIGNMENT * math.ceil(like.size * like.dtype.itemsize / ALIGNMENT)
        return f"shared.{name}()"

    def write(self, inputs: Mapping[Node, Reader]) -> Writer:
        writer = Writer({**inputs, **self.readers})
        for nodes in _rounds(self._kept):
            arrays, totals = list(filter(_is_array, nodes)), list(filter(_is_total, nodes))
            for node in nodes:
                if not _is_array(node) and not _is_total(node):
                    writer.line(f"{self._names[node]} = {writer.computed(node)};")
            uses_spare = False
            for node in arrays:
                if uses_spare and node.op is Op.FFT:
                    self._meet(writer, "team.barrier();")
                uses_spare |= node.op is Op.FFT
                self._write_array(writer, node)
            for group in _groups(totals):
                self._write_totals(writer, group)
            if arrays and not totals:
                self._meet(writer, "team.barrier();")
        return writer

    def _meet(self, writer: Writer, statement: str) -> None:
        writer.line(statement)
        writer.headers.add(HEADER)
        self.barriers += 1
        self.has_met = True

    def _loop(self, count: int) -> tuple[str, Index]:
        self.widest = max(self.widest, count)
        self.loop_index = Index.variable("k", count)
        return f"for (int k = team.rank(); k < {count}; k += team.count())", self.loop_index

    def _write_totals(self, writer: Writer, group: Sequence[Node]) -> None:
        length, name = group[0].inputs[0].size, writer.new_name("totals")
        if length > MAX_KEPT_ELEMENTS:
            raise Untraceable("it sums more than 2^30 terms at once")
        folds = ", ".join(fold_type(x.detail, x.dtype) for x in group)
        writer.line(f"gk::trace::Totals<{folds}> {name} = {{}};")
        opening, k = self._loop(length)
        with writer.block(opening):
            writer.line(
                f"{name}.add({', '.join([writer.element(x.inputs[0], k) for x in group])});"
            )
        self.loop_index = None
        self._meet(writer, f"team.total({name}).store({', '.join(self._names[x] for x in group)});")

    def _write_array(self, writer: Writer, node: Node) -> None:
        target = self._names[node]
        if node.op not in (Op.REDUCE, Op.SCAN, Op.FFT):
            opening, k = self._loop(node.size)
            with writer.block(opening):
                writer.line(f"gk::trace::store({target}, k, {writer.computed(node, k)});")
            self.loop_index = None
            return

        x = node.inputs[0]
        length = x.shape[-1]
        rows = x.size // length
        if node.op is Op.REDUCE:
            call = (
                f"fold_rows<{fold_type(node.detail, node.dtype)}, {rows}, {length}>(team, {target}"
            )
            self.widest = max(self.widest, rows * min(max(length // 4, 1), 32))
        elif node.op is Op.SCAN:
            call = f"sum_up_rows<{rows}, {length}>(team, {target}"
            self.widest = max(self.widest, rows)
        else:
            call = self._transform(writer, node, rows)
        with writer.block(f"gk::trace::{call}, [&](int row, int k)", "});"):
            index = Index.variable("row", rows) * length + Index.variable("k", length)
            writer.line(f"return {writer.element(x, index)};")

    def _transform(self, writer: Writer, node: Node, rows: int) -> str:
        length, roots = node.shape[-1], node.inputs[1]
        radices = _radices(length)
        writer.headers.add(FFT_HEADER)
        writer.instructions += 100 * len(set(radices))
        self.barriers += len(radices) - 1
        self.widest = max(self.widest, node.size // min(radices))
        root = writer.new_name("root")
        with writer.block(f"auto {root} = [&](int k)", "};"):
            writer.line(f"return {writer.element(roots, Index.variable('k', length))};")
        spare = "shared.spare()" if len(radices) > 1 else "nullptr"
        sign = 1 if node.detail else -1
        return f"fft<{rows}, {length}, {sign}>(team, {self._names[node]}, {spare}, {root}"
