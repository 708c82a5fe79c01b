"""Parting a graph into launches."""

import collections
import dataclasses
import enum
from collections.abc import Iterable, Sequence

from gpukern._trace._emit import choose_kept
from gpukern._trace._graph import Fold, Node, Op, in_order

MAX_BYTES = 64  # of a reduction's state, and of what it gives the host
MAX_OUTPUTS = 8  # of a stage's arrays, and of its conclusions
FEW_TOTALS = 8
FEW_PIECES = 32
LARGE = 2**20  # From this size on, a launch for a costly scalar takes less than repeating it.


class Form(enum.Enum):
    ELEMENTS = enum.auto()
    TOTALS = enum.auto()  # reductions of all elements
    LINES = enum.auto()  # one reduction along the last axis
    SCAN = enum.auto()
    PIECES = enum.auto()  # an assembly, with a launch for each piece


@dataclasses.dataclass
class Stage:
    form: Form
    folds: list[Node] = dataclasses.field(default_factory=list)  # its REDUCE or SCAN nodes
    arrays: list[Node] = dataclasses.field(default_factory=list)  # stored element by element
    # These two are computed from what it has folded, for the device and for the host.
    conclusions: list[Node] = dataclasses.field(default_factory=list)
    answers: list[Node] = dataclasses.field(default_factory=list)


def without_reshapes(node: Node) -> Node:
    while _is_reshape(node):
        node = node.inputs[0]
    return node


def _is_reshape(node: Node) -> bool:
    return node.op is Op.VIEW and node.size == node.inputs[0].size and node.detail.is_run()


def _is_total(node: Node) -> bool:
    return node.op is Op.REDUCE and node.size == 1


def state_bytes(node: Node) -> int:
    """At most those of its fold in kernels/math/folds.cuh."""
    return (16 if node.dtype.kind == "c" else 8) + (8 if node.detail is Fold.PRODUCT else 0)


def _as_many_as_fit(nodes: Iterable[Node], sizes: Iterable[int]) -> list[Node]:
    chosen, room = [], MAX_BYTES
    for node, size in zip(nodes, sizes, strict=True):
        if size <= room:
            chosen.append(node)
            room -= size
    return chosen


def _kept(roots: Sequence[Node], order: Sequence[Node]) -> set[Node]:
    is_large = any(node.size >= LARGE for node in order)
    kept = {x for x in choose_kept(roots).kept if x.size > 1 or is_large or _is_total(x)}
    totals = list(filter(_is_total, order))
    # A short total could be a loop, but that would be compiled for each length.
    return kept.union(totals) if len(totals) <= FEW_TOTALS else kept


def _has_shapes_in_code(node: Node) -> bool:
    """Whether computing it in passing, and not in a stage of its own, would put them there."""
    is_assembly = node.op is Op.ASSEMBLE and len(node.inputs) <= FEW_PIECES
    return node.size > 1 and (is_assembly or node.op is Op.REDUCE)


class Schedule:
    """`outputs` are to end on the device, and `answers`, which are scalars, on the host."""

    def __init__(
        self, outputs: Sequence[Node], answers: Sequence[Node], *, for_any_shape: bool
    ) -> None:
        roots = [*outputs, *answers]
        order = in_order(roots)
        self.kept = _kept(roots, order)  # Later stages read these, and compute all else anew.
        apart = set(filter(_has_shapes_in_code, order)) if for_any_shape else set()
        self.kept |= apart
        self._in_pieces = {node for node in apart if node.op is Op.ASSEMBLE}
        self._lines = self._conclude_lines(order, set(roots))
        self._needs: dict[Node, frozenset[Node]] = {}  # the nearest nodes that are kept
        for node in order:
            parts = [{x} if x in self.kept else self._needs[x] for x in node.inputs]
            self._needs[node] = frozenset().union(*parts)
        self._pending = dict.fromkeys(x for x in order if x in self.kept or x in outputs)
        self._done: set[Node] = set()
        self.stages: list[Stage] = []
        while self._pending:
            self.stages.append(self._next_stage())
        self._place_answers(list(dict.fromkeys(answers)))
        self._drop_unread(set(outputs))

    def _conclude_lines(self, order: Sequence[Node], roots: set[Node]) -> dict[Node, Node]:
        """What depends on just one element of a reduction, as a mean does, is kept in its place.
        Gives the reduction for each."""
        users = collections.defaultdict(set)
        for node in order:
            for x in node.inputs:
                users[x].add(node)
        lines = {}
        for fold in [x for x in order if x in self.kept and x.op is Op.REDUCE and x.size > 1]:
            top = fold
            self.kept.remove(fold)
            while len(users[top]) == 1 and top not in roots and top not in self.kept:
                (user,) = users[top]
                is_map = user.op is Op.MAP and all(x is top or x.size == 1 for x in user.inputs)
                if not is_map and not _is_reshape(user):
                    break
                top = user
            self.kept.add(top)
            lines[top] = fold
        return lines

    def _ready(self) -> list[Node]:
        return [node for node in self._pending if self._needs[node] <= self._done]

    def _take(self, nodes: list[Node]) -> list[Node]:
        for node in nodes:
            del self._pending[node]
        self._done.update(nodes)
        return nodes

    def _is_folded(self, node: Node) -> bool:
        is_kept_total = _is_total(node) and node in self.kept
        return is_kept_total or node.op is Op.SCAN or node in self._lines

    def _next_stage(self) -> Stage:
        """Arrays come last, when most of them can share a launch."""
        ready = self._ready()
        if assemblies := [node for node in ready if node in self._in_pieces]:
            return Stage(Form.PIECES, conclusions=self._take(assemblies[:1]))
        folded = list(filter(self._is_folded, ready))
        plain = [node for node in ready if not self._is_folded(node)]
        if totals := list(filter(_is_total, folded)):
            return self._totals(totals, plain)
        if folded:
            (node,) = self._take(folded[:1])
            form = Form.SCAN if node.op is Op.SCAN else Form.LINES
            return Stage(form, [self._lines.get(node, node)], conclusions=[node])
        shape = next((x for x in plain if x in self.kept), plain[0]).shape
        arrays = [node for node in plain if node.shape == shape][:MAX_OUTPUTS]
        return Stage(Form.ELEMENTS, arrays=self._take(arrays))

    def _totals(self, totals: list[Node], plain: list[Node]) -> Stage:
        size = totals[0].inputs[0].size
        alike = [node for node in totals if node.inputs[0].size == size]
        folds = self._take(_as_many_as_fit(alike, map(state_bytes, alike)))
        more: list[Node] = []
        while scalars := [x for x in self._ready() if x.size == 1 and not self._is_folded(x)]:
            if len(more) == MAX_OUTPUTS:
                break
            more += self._take(scalars[:1])
        # Only now are the arrays done: a conclusion cannot read what other blocks have stored.
        arrays = self._take([x for x in plain if x.size == size > 1][:MAX_OUTPUTS])
        return Stage(Form.TOTALS, folds, arrays, folds + more)

    def _reads(self, node: Node) -> frozenset[Node]:
        """Of an answer, which may itself be kept."""
        return frozenset([node]) if node in self.kept else self._needs[node]

    def _place_answers(self, answers: list[Node]) -> None:
        """The host waits for a stage that has any, so they come from the last one that can."""
        available: set[Node] = set()
        last: Stage | None = None
        ready: list[Node] = []
        for stage in self.stages:
            available.update(stage.conclusions)
            if stage.form is Form.TOTALS:
                last, ready = stage, [x for x in answers if self._reads(x) <= available]
            available.update(stage.arrays)
        while answers:
            if last is None:
                last, ready = Stage(Form.TOTALS), answers
                self.stages.append(last)
            last.answers = _as_many_as_fit(ready, [x.dtype.itemsize for x in ready])
            answers = [x for x in answers if x not in last.answers]
            last = None

    def _drop_unread(self, wanted: set[Node]) -> None:
        for stage in reversed(self.stages):
            own = stage.conclusions
            stage.conclusions = [node for node in own if node in wanted]
            for node in (*stage.folds, *stage.arrays, *own):
                wanted |= self._needs[node]
            for node in stage.answers:
                wanted |= self._reads(node)
