"""Writing the statements that compute one element of a node."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

import numpy as np

from gpukern._trace._emit import _functions, _indices
from gpukern._trace._emit._functions import fold_type, type_name
from gpukern._trace._emit._indices import Index, Place, Term, Test
from gpukern._trace._graph import Node, Op, Region
from gpukern._trace._run import Untraceable

MAX_STATEMENTS = 20_000  # in one function
MAX_UNROLLED_LENGTH = 64  # of a reduction whose place is known
MAX_SEARCHED_PIECES = 16
# Of long functions in one body, which is 100 sines. Further ones are calls, since the compiler's
# time grows with the square of their number: 30 s for 900 sines.
MAX_INLINED_INSTRUCTIONS = 6000
INT_MAX = 2**31 - 1

# Gives the C++ for an element of a node that is in memory or in a variable.
Reader = Callable[["Writer", Index], str]
# It yields each node and index that it needs, and is sent that element. Graphs are too deep for
# recursion.
Steps = Generator[tuple[Node, Index], str, str]

ZERO = Index(0)


class Writer:
    """The body of one function. `held` has its inputs, its constants and all else that it reads."""

    def __init__(
        self,
        held: Mapping[Node, Reader],
        most_unrolled: int = MAX_UNROLLED_LENGTH,
        most_inlined: int = MAX_INLINED_INSTRUCTIONS,
    ) -> None:
        self._held, self._most_unrolled, self._most_inlined = held, most_unrolled, most_inlined
        self._lines: list[str] = []
        self._names: collections.ChainMap[Any, str] = collections.ChainMap()  # of what is in scope
        self._numbers = itertools.count()
        self._in_long_functions = 0  # instructions
        self._owners: dict[Node, np.typing.NDArray[np.intp]] = {}
        self.tests: list[Test] = []  # that hold at this point
        self.headers = {_functions.BASICS}
        self.instructions = 0  # about how many the text has
        self.has_loop = False

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def line(self, text: str) -> None:
        if len(self._lines) >= MAX_STATEMENTS:
            raise Untraceable(f"its code would have more than {MAX_STATEMENTS:,} statements")
        self._lines.append("    " * len(self._names.maps) + text)

    @contextlib.contextmanager
    def block(self, opening: str, closing: str = "}") -> Iterator[None]:
        if opening.startswith("else"):
            self._lines[-1] += f" {opening} {{"
        else:
            self.line(f"{opening} {{")
        self._names = self._names.new_child()
        yield
        self._names = self._names.parents
        self.line(closing)

    def new_name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def _define(self, ctype: str, prefix: str, value: str) -> str:
        if value.isidentifier():
            return value
        name = self.new_name(prefix)
        self.line(f"const {ctype} {name} = {value};")
        return name

    def index(self, index: Index) -> str:
        """It as a C++ expression."""
        reach = abs(index.constant) + sum(
            abs(factor) * max(-term.low, term.high) for term, factor in index.multiples.items()
        )
        suffix = "LL" if reach > INT_MAX else ""
        text = ""
        for term, factor in index.multiples.items():
            scale = "" if abs(factor) == 1 and not suffix else f"{abs(factor)}{suffix} * "
            text += f" {'-' if factor < 0 else '+'} {scale}{self._term(term)}"
        if index.constant or not text:
            text += f" {'-' if index.constant < 0 else '+'} {abs(index.constant)}"
        return text[3:] if text.startswith(" + ") else f"-{text[3:]}"

    def _term(self, term: Term) -> str:
        if isinstance(term, _indices.Variable):
            return term.name
        if term not in self._names:
            assert isinstance(term, _indices.Narrowed | _indices.Quotient | _indices.Remainder)
            value = self.index(term.of)
            if not isinstance(term, _indices.Narrowed):
                unsigned = "uint64_t" if term.of.high > INT_MAX else "unsigned"
                sign = "/" if isinstance(term, _indices.Quotient) else "%"
                value = f"{unsigned}({value}) {sign} {term.divisor}"
                self.instructions += 3
            ctype = "long long" if term.high > INT_MAX else "int"
            self._names[term] = self._define(ctype, "j", value)
        return self._names[term]

    def element(self, node: Node, index: Index = ZERO) -> str:
        """The name of a variable with the element at this flat index."""
        pending = [self._steps(node, index)]
        answer: str | None = None
        while pending:
            try:
                wanted = next(pending[-1]) if answer is None else pending[-1].send(answer)
            except StopIteration as stop:
                pending.pop()
                answer = stop.value
            else:
                pending.append(self._steps(*wanted))
                answer = None
        assert answer is not None
        return answer

    def computed(self, node: Node, index: Index = ZERO) -> str:
        """The same for a node that is held, in the code that fills it."""
        steps, answer = self._compute(node, index), None
        try:
            while True:
                answer = self.element(*(next(steps) if answer is None else steps.send(answer)))
        except StopIteration as stop:
            return str(stop.value)

    def _steps(self, node: Node, index: Index) -> Steps:
        key = node, index if node.size > 1 else ZERO
        if key not in self._names:
            if node in self._held:
                self.instructions += 1
                name = self._define(type_name(node.dtype), "v", self._held[node](self, key[1]))
            else:
                name = yield from self._compute(*key)
            self._names[key] = name
        return self._names[key]

    def _compute(self, node: Node, index: Index) -> Steps:
        ctype = type_name(node.dtype)
        match node.op:
            case Op.CONSTANT:  # Only a real number that we have added is not held.
                number = float(node.detail.real)
                return f"{ctype}({int(number) if number.is_integer() else number!r})"
            case Op.MAP:
                operands = []
                for x in node.inputs:
                    operands.append((yield x, index))
                return self._define(ctype, "v", self._mapped(node, operands))
            case Op.VIEW:
                return (yield node.inputs[0], _indices.within(node.detail, index))
            case Op.ROLL:
                axis, shift = node.detail
                stride = Region.whole(node.shape).strides[axis]
                return (
                    yield node.inputs[0], _indices.rolled(index, node.shape[axis], stride, shift)
                )
            case Op.GATHER:
                x, indices = node.inputs
                place = yield indices, index
                name = self._define("int", "j", f"gk::trace::clamped<{x.size}>({place})")
                return (yield x, Index.variable(name, x.size))
            case Op.ASSEMBLE:
                return (yield from self._assemble(node, index))
            case Op.REDUCE:
                return (yield from self._reduce(node, index))
            case Op.SPARSE:
                return (yield from self._sparse_row(node, index))
        raise AssertionError(f"{node} must be held")

    def _mapped(self, node: Node, operands: list[str]) -> str:
        self.instructions += _functions.cost(node)
        if _functions.is_long(node):
            self._in_long_functions += _functions.cost(node)
            if self._in_long_functions > self._most_inlined:
                self.headers.add(_functions.library(node))
                return _functions.call(node, operands)
        self.headers.add(_functions.header(node))
        return _functions.expression(node, operands)

    def _candidates(self, node: Node, index: Index) -> range:
        """The pieces that may have the index, from the last. A search for each element of a long
        list would take quadratic time."""
        regions = node.detail
        if not index.is_constant or not MAX_SEARCHED_PIECES < len(regions) > node.size / 64:
            return range(len(regions))[::-1]
        if node not in self._owners:
            self._owners[node] = np.zeros(node.size, np.intp)
            for number, region in enumerate(regions):
                self._owners[node][region.indices()] = number
        owner = int(self._owners[node][index.constant])
        return range(owner, owner + 1)

    def _condition(self, place: Place) -> str:
        parts = []
        for tested, low, high in place.tests:
            text = self.index(tested)
            if low == high:
                parts.append(f"{text} == {low}")
                continue
            if tested.low < low:
                parts.append(f"{text} >= {low}")
            if tested.high > high:
                parts.append(f"{text} < {high + 1}")
        self.instructions += len(parts) + 1
        return " && ".join(parts)

    def _assemble(self, node: Node, index: Index) -> Steps:
        cases = []
        for number in self._candidates(node, index):
            if place := _indices.locate(node.detail[number], index):
                cases.append((place, node.inputs[number]))
                if not place.tests:
                    break
        if not cases:  # This branch is never taken.
            return f"{type_name(node.dtype)}(0)"
        if len(cases) == 1:
            return (yield cases[0][1], cases[0][0].position)
        conditions = [self._condition(place) for place, _ in cases[:-1]]
        openings = [f"if ({conditions[0]})", *(f"else if ({x})" for x in conditions[1:]), "else"]
        name, outer_tests = self.new_name("v"), self.tests
        self.line(f"{type_name(node.dtype)} {name};")
        for opening, (place, piece) in zip(openings, cases, strict=True):
            self.tests = outer_tests + place.tests
            with self.block(opening):
                value = yield piece, place.position
                self.line(f"{name} = {value};")
        self.tests = outer_tests
        return name

    def _reduce(self, node: Node, index: Index) -> Steps:
        x, total = node.inputs[0], self.new_name("total")
        length = x.shape[-1]
        self.line(f"{fold_type(node.detail, node.dtype)} {total} = {{}};")
        if length <= (self._most_unrolled if index.is_constant else 3):
            for k in range(length):
                value = yield x, index * length + k
                self.line(f"{total}.add({value});")
                self.instructions += 1
        else:
            self.has_loop, k_name = True, self.new_name("k")
            ctype = "long long" if length > INT_MAX else "int"
            with self.block(f"for ({ctype} {k_name} = 0; {k_name} < {length}; ++{k_name})"):
                value = yield x, index * length + Index.variable(k_name, length)
                self.line(f"{total}.add({value});")
        ctype = type_name(node.dtype)
        return self._define(ctype, "v", f"gk::cast<{ctype}>({total}.value)")

    def _sparse_row(self, node: Node, index: Index) -> Steps:
        starts, columns, values, x = node.inputs
        width = node.size // node.shape[0]
        first = yield starts, index // width
        stop = yield starts, index // width + 1
        name, k_name = self.new_name("v"), self.new_name("k")
        self.has_loop = True
        self.line(f"{type_name(node.dtype)} {name} = 0;")
        with self.block(f"for (int {k_name} = {first}; {k_name} < {stop}; ++{k_name})"):
            entry = Index.variable(k_name, values.size)
            column = Index.variable((yield columns, entry), x.shape[0])
            factor = yield values, entry
            value = yield x, column * width + index % width
            self.line(f"{name} += {factor} * {value};")
        return name
