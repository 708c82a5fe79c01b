"""The CUDA C of a traced right-hand side or event, in the forms that the solver takes."""

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._emit import _indices, _keeping, _parameters, _sides, _switches
from gpukern._trace._emit._functions import cost, type_name
from gpukern._trace._emit._indices import Index
from gpukern._trace._emit._lowering import lower
from gpukern._trace._emit._parameters import Parameter
from gpukern._trace._emit._passes import Passes
from gpukern._trace._emit._singularities import has_poles, saturations
from gpukern._trace._emit._writer import MAX_UNROLLED_LENGTH, Reader, Writer
from gpukern._trace._graph import Node, Op, Structure, in_order
from gpukern._trace._run import Untraceable

TIME, STATE = 0, 1  # the numbers of those arguments
# One thread takes a system of up to this size, unless spelling out its arrays would take more
# instructions than this, which compile slowly.
MAX_WHOLE_SIZE, MAX_SPELLED_OUT = 16, 1000
# Likewise for the real terms of its sums. Those of a 4 x 4 density matrix compile for 7 s.
MAX_TERMS, TERMS_OF_SPARSE_ROW = 300, 8
MAX_LEADER_LENGTH = 32  # of a sum in an event or an observable
# Of the 4 kB for a kernel's parameters.
MOST_PARAMETERS, MOST_PARAMETERS_OF_EVENT, MOST_PARAMETERS_OF_OBSERVABLE = 100, 4, 16


class Kind(enum.Enum):
    WHOLE = enum.auto()  # void rhs(t, y, dy, ...)
    COMPONENT = enum.auto()  # T rhs(i, t, y, ...)
    # void prepare(team, t, y, shared, ...), then T rhs(i, t, y, shared, ...)
    PREPARED = enum.auto()
    EVENT = enum.auto()  # double event(t, y, ...)


class Teamwork(NamedTuple):
    """What `prepare` asks of a team."""

    barriers: int
    widest: int  # the most threads that a pass has work for
    work: float  # instructions in a whole evaluation
    bytes: int  # of memory, for each member


class Model(NamedTuple):
    kind: Kind
    text: str
    headers: tuple[str, ...]  # in kernels/, to come before the text
    parameters: tuple[Parameter, ...]  # the `...` of each function
    instructions: int
    has_loop: bool
    uses_time: bool
    has_poles: bool  # or branch points, in the state
    has_poles_in_time: bool
    has_switches: bool = False  # and so `bool is_same_piece(double t, double later, ...)`
    # With either of the next two, there is a `uint3 sides_of(first, stride, all, t, y, ...)`.
    has_jumps: bool = False  # in the state
    saturates: bool = False
    saturates_if_positive: bool = False  # That may change while no component is negative.
    reach: int | None = None
    teamwork: Teamwork | None = None
    gives: tuple[int, np.dtype[Any]] | None = None  # so many values, if it is an observable


class _Inputs:
    """How the functions of one model read its leaves."""

    def __init__(self, root: Node, most_parameters: int) -> None:
        order = in_order([root])
        leaves = [x for x in order if not x.inputs]
        arguments = {x.detail: x for x in leaves if x.op is Op.INPUT}
        self.time, self.state = arguments.get(TIME), arguments.get(STATE)
        self.has_poles = has_poles(order, self.state)
        self.has_poles_in_time = has_poles(order, self.time)
        others = [x for x in leaves if x not in (self.time, self.state)]
        self.parameters, self._readers = _parameters.lay_out(others, most_parameters)
        self.direction: Node | None = None  # of a derivative, which gets element j from v(j)

    def readers(self, read_state: Reader) -> dict[Node, Reader]:
        own = {self.time: _parameters.variable("t"), self.state: read_state}
        own[self.direction] = lambda writer, index: f"v({writer.index(index)})"
        return self._readers | {node: reader for node, reader in own.items() if node}

    def function(self, start: str, leading: Sequence[str], body: Writer) -> str:
        """`start` is all that comes before the parameters."""
        types = ["class Team"] if "Team &team" in leading else []
        if self.direction:
            types, leading = [*types, "class V"], [*leading, "V v"]
        lines = [f"template <{', '.join(types)}>\n{start}(" if types else f"{start}("]
        for parameter in (*leading, *(x.declaration for x in self.parameters)):
            if len(lines[-1].rpartition("\n")[2]) + len(parameter) > 96:
                lines[-1] = lines[-1].rstrip()
                lines.append(" " * 8)
            lines[-1] += parameter + ", "
        return "\n".join(lines).removesuffix(", ") + f") {{\n{body.text}\n}}\n"


def _read_anywhere(writer: Writer, index: Index) -> str:
    if index.is_constant:
        return f"y[{index.constant}]"
    return f"gk::ode::in_range(y, {writer.index(index)})"


class _SiteReader:
    """Reads the state for component i, and notes how far."""

    def __init__(self, size: int) -> None:
        self.site, self.reach, self._size = Index.variable("i", size), 0, size

    def __call__(self, writer: Writer, index: Index) -> str:
        low, high = _indices.distances(index, self.site, self._size, writer.tests)
        self.reach = max(self.reach, -low, high)
        if low != high or index.is_constant:
            return _read_anywhere(writer, index)
        return f"y.wrap({writer.index(self.site + low)})" if low else "y[i]"


def _alone(
    root: Node, readers: Mapping[Node, Reader], most_unrolled: int = MAX_UNROLLED_LENGTH
) -> Writer:
    """For one thread. Scalars come first, so that no loop computes them again."""
    writer = Writer(readers, most_unrolled)
    for node in in_order([root]):
        if node.size == 1 and node.op in (Op.MAP, Op.REDUCE):
            writer.element(node)
    return writer


def _terms(node: Node) -> int:
    if node.op not in (Op.REDUCE, Op.SPARSE):
        return 0
    terms = node.inputs[0].size if node.op is Op.REDUCE else TERMS_OF_SPARSE_ROW * node.size
    return 4 * terms if node.dtype.kind == "c" else terms


def _suits_one_thread(root: Node) -> bool:
    order = in_order([root])
    if any(node.op in (Op.SCAN, Op.FFT) for node in order):
        return False
    if any(x.op is Op.GATHER and x.inputs[0].op is Op.REDUCE for x in order):
        return False  # Its loops would nest.
    maps = [x for x in order if x.op is Op.MAP]
    of_scalars = sum(cost(x) for x in maps if x.size == 1)
    of_arrays = sum(cost(x) * x.size for x in maps if x.size > 1)
    of_arrays += sum(x.inputs[0].size for x in order if x.op is Op.REDUCE)
    lookups = [x for x in order if x.op is Op.GATHER and x.inputs[1].op is not Op.CONSTANT]
    of_arrays += sum(_keeping.LOAD_COST * x.size for x in lookups if x.size > 1)
    of_arrays += sum(x.inputs[2].size * x.size // x.shape[0] for x in order if x.op is Op.SPARSE)
    if root.size <= MAX_WHOLE_SIZE:
        has_few_terms = sum(map(_terms, order)) <= max(MAX_TERMS, of_scalars)
        return has_few_terms and of_arrays <= max(MAX_SPELLED_OUT, of_scalars)
    # Where each component has an expression of its own, a team's threads would only take turns.
    return root.size <= sum(x.size == 1 for x in maps) and of_arrays <= of_scalars


def _suits_leader(root: Node) -> bool:
    """The same for a function that the rest of a team would wait for."""
    lengths = (x.inputs[0].shape[-1] for x in in_order([root]) if x.op is Op.REDUCE)
    return max(lengths, default=0) <= MAX_LEADER_LENGTH and _suits_one_thread(root)


def _model(
    kind: Kind, inputs: _Inputs, functions: Iterable[str], bodies: Sequence[Writer]
) -> Model:
    text, headers = "\n".join(functions), sorted({name for x in bodies for name in x.headers})
    if "finite_or_zero" in text or "Peak<" in text:
        headers.append("trace/derivatives.cuh")
    return Model(
        kind,
        text,
        tuple(headers),
        inputs.parameters,
        instructions=sum(body.instructions for body in bodies),
        has_loop=any(body.has_loop for body in bodies),
        uses_time=inputs.time is not None,
        has_poles=inputs.has_poles,
        has_poles_in_time=inputs.has_poles_in_time,
    )


def _whole(root: Node, inputs: _Inputs) -> Model:
    body = _alone(root, inputs.readers(_read_anywhere))
    for i in range(root.size):
        body.line(f"dy[{i}] = {body.element(root, Index(i))};")
    leading = ["double t", "gk::State y", f"{type_name(root.dtype)} *dy"]
    return _model(
        Kind.WHOLE, inputs, [inputs.function("__device__ void rhs", leading, body)], [body]
    )


def _by_component(root: Node, inputs: _Inputs, *, has_sites: bool = True) -> Model:
    """Without sites, y is the whole state, and the reach means nothing."""
    keeping = _keeping.choose([root])
    passes, site_reader = Passes(keeping.kept), _SiteReader(root.size)
    body = Writer(inputs.readers(site_reader if has_sites else _read_anywhere) | passes.readers)
    body.line(f"return {body.element(root, site_reader.site)};")
    start = f"__device__ {type_name(root.dtype)} rhs"
    leading = ["int i", "double t", "gk::State y"]
    if not keeping.kept:
        model = _model(Kind.COMPONENT, inputs, [inputs.function(start, leading, body)], [body])
        return model._replace(reach=site_reader.reach)

    early_reads = []  # Whether each is of a component that the same thread has just written.

    def read_in_pass(writer: Writer, index: Index) -> str:
        if not passes.has_met:
            early_reads.append(index == passes.loop_index)
        return _read_anywhere(writer, index)

    preparation = passes.write(inputs.readers(read_in_pass))
    starts_apart = passes.has_met and all(early_reads) and not passes.bytes
    is_local = not passes.has_met and not early_reads
    members = [
        f"static constexpr bool reads_state = {str(not is_local).lower()};",
        f"static constexpr bool needs_exchange = {str(not starts_apart).lower()};",
        "unsigned char *memory;",
        *passes.members,
    ]
    functions = [
        "// What all components have in common.\nstruct Shared {\n    "
        + "\n    ".join(members)
        + "\n};\n",
        inputs.function(
            "__device__ __forceinline__ void prepare",
            ["Team &team", "double t", "gk::State y", "Shared &shared"],
            preparation,
        ),
        inputs.function(start, [*leading, "const Shared &shared"], body),
    ]
    barriers = passes.barriers + (0 if starts_apart else 1)
    return _model(Kind.PREPARED, inputs, functions, [preparation, body])._replace(
        reach=site_reader.reach if is_local else None,
        teamwork=None
        if is_local
        else Teamwork(barriers, passes.widest, keeping.work, passes.bytes),
    )


def _with_switches(model: Model, root: Node, inputs: _Inputs) -> Model:
    later = _graph.argument(TIME, (), float)
    test = inputs.time and _switches.same_piece(root, inputs.time, later, inputs.state)
    if not test:
        return model
    readers = inputs.readers(_read_anywhere) | {later: _parameters.variable("later")}
    body = _alone(test, readers, most_unrolled=4)  # A solver has several copies of it.
    body.line(f"return {body.element(test)};")
    text = inputs.function("__device__ bool is_same_piece", ["double t", "double later"], body)
    headers = tuple(sorted({*model.headers, *body.headers}))
    return model._replace(text=f"{model.text}\n{text}", headers=headers, has_switches=True)


def _with_sides(model: Model, root: Node, inputs: _Inputs, *, has_jumps: bool = True) -> Model:
    if not inputs.state:
        return model
    poles = saturations(root, inputs.time, inputs.state) if inputs.has_poles else []
    levels = _sides.levels_of_jumps(root, inputs.state) if has_jumps else []
    if not poles and not levels:
        return model
    body = Writer(inputs.readers(_read_anywhere), most_inlined=0)
    is_alone = model.kind is Kind.WHOLE
    body.line("uint3 sides = {};")
    _sides.add_poles(body, poles, is_alone)
    try:
        _sides.add_jumps(body, levels, is_alone)
        body.line("return sides;")
    except Untraceable:  # Without the arrays that `prepare` keeps, the code may be too long.
        if not levels:
            raise
        return _with_sides(model, root, inputs, has_jumps=False)
    leading = ["int first", "int stride", "bool all", "double t", "gk::State y"]
    text = inputs.function("__device__ __forceinline__ uint3 sides_of", leading, body)
    return model._replace(
        text=f"{model.text}\n{text}",
        headers=tuple(sorted({*model.headers, *body.headers})),
        saturates=bool(poles),
        saturates_if_positive=any(x.subtracts for x in poles),
        has_jumps=bool(levels),
    )


def right_hand_side(structure: Structure) -> Model:
    """The structure's one output is the slope, with the state's shape and dtype."""
    (root,) = structure.roots()
    inputs = _Inputs(root, MOST_PARAMETERS)
    is_whole = _suits_one_thread(root)
    (lowered,) = lower([root], for_team=not is_whole)
    model = (_whole if is_whole else _by_component)(lowered, inputs)
    return _with_sides(_with_switches(model, root, inputs), root, inputs)


def derived(
    root: Node, result: Node, direction: Node | None = None, *, is_whole: bool
) -> tuple[Model, bool]:
    """A vector of the same leaves as the right-hand side `root`, such as a derivative of it. Its
    functions have the same names and parameters, and `V v` before the `...` if it has a direction.
    Also gives whether `prepare` reads v."""
    inputs = _Inputs(root, MOST_PARAMETERS)
    inputs.direction = direction
    (lowered,) = lower([result], for_team=not is_whole)
    if is_whole:
        return _whole(lowered, inputs), False
    model = _by_component(lowered, inputs, has_sites=False)._replace(reach=None)
    return model, direction in in_order(_keeping.choose([lowered]).kept)


def matrix(root: Node, entries: Sequence[Node]) -> Model:
    """`void jacobian(t, y, put, ...)`, which calls put(number, value) for each of these scalars.
    They have the same leaves as the right-hand side `root`."""
    inputs = _Inputs(root, MOST_PARAMETERS)
    body = Writer(inputs.readers(_read_anywhere))
    for number, entry in enumerate(lower(entries, for_team=False)):
        body.line(f"put({number}, {body.element(entry)});")
    start = "template <class Put>\n__device__ __forceinline__ void jacobian"
    text = inputs.function(start, ["double t", "gk::State y", "Put put"], body)
    return _model(Kind.WHOLE, inputs, [text], [body])


def vector(structure: Structure) -> Model:
    """Like a right-hand side, for an output of any length."""
    (root,) = structure.roots()
    return derived(root, root, is_whole=_suits_one_thread(root))[0]


def observable(structure: Structure, most_parameters: int = MOST_PARAMETERS_OF_OBSERVABLE) -> Model:
    """The same for a few values of the whole state. Even a team of one thread may `prepare`."""
    (root,) = structure.roots()
    inputs, is_whole = _Inputs(root, most_parameters), _suits_leader(root)
    (lowered,) = lower([root], for_team=not is_whole)
    model = _whole(lowered, inputs) if is_whole else _by_component(lowered, inputs, has_sites=False)
    return model._replace(reach=None, gives=(root.size, root.dtype))


def action(structure: Structure) -> Model:
    """The output is a state."""
    return observable(structure, MOST_PARAMETERS_OF_EVENT)


def event(structure: Structure) -> Model:
    """The output is a float64 of shape (). Too much for one thread, it is an observable."""
    if not _suits_leader(structure.roots()[0]):
        return observable(structure, MOST_PARAMETERS_OF_EVENT)
    (root,) = lower(structure.roots(), for_team=False)
    inputs = _Inputs(root, MOST_PARAMETERS_OF_EVENT)
    body = _alone(root, inputs.readers(_read_anywhere))
    body.line(f"return {body.element(root)};")
    text = inputs.function("__device__ double event", ["double t", "gk::State y"], body)
    return _model(Kind.EVENT, inputs, [text], [body])
