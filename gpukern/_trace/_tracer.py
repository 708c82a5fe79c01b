"""Tracing a function: running a copy of it on stand-ins, once for each path through it."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpukern._trace import _graph, _places, _run, _values
from gpukern._trace._branches import MAX_PATHS, NO_RESULT, Paths
from gpukern._trace._graph import Node, Shape
from gpukern._trace._helpers import CannotJoin, joined
from gpukern._trace._loops import reroll
from gpukern._trace._merging import Likeness, merge
from gpukern._trace._run import Identity, Untraceable, refuse
from gpukern._trace._world import World, mentions_device, new_world

MAX_OPERATIONS = 500_000  # on traced values, on all paths together
MAX_NODES = 100_000  # of the finished graph
FEW_PATHS = 16  # beyond which it is worth joining the paths through helpers

Roots = tuple[Node, ...]


class Variable(NamedTuple):
    """An argument that is traced. With `is_python` it is a Python number, as t is."""

    shape: Shape
    dtype: DTypeLike
    is_python: bool = False
    # Of a real number. The function may fail beyond them, as a schedule does after its last time.
    bounds: tuple[float, float] | None = None
    is_in_c_order: bool = True  # Otherwise its strides are not known.
    name: str = ""  # of an array, in the refusal of a write to it


class Trace:
    __slots__ = (
        "arrays",
        "has_branches",
        "identities_tested",
        "is_current",
        "is_light",
        "is_tuple",
        "roots",
        "variables",
    )

    def __init__(
        self,
        roots: list[Node],
        world: World,
        variables: dict[int, Variable],
        *,
        is_tuple: bool,
        has_branches: bool,
    ) -> None:
        self.roots = roots
        # Whether tracing the same function with the very same arguments would give the same graph,
        # with the same values in its constants on the host. Those on the device are references.
        self.is_current: Callable[[], bool] = world.reads.are_current
        # Whether it may stay current, and refers to little memory.
        self.is_light = not world.reads.is_incomplete and not world.uses_device
        self.identities_tested, self.arrays = world.identities_tested, world.arrays
        self.variables = variables  # by the number of the argument
        self.is_tuple = is_tuple  # whether the roots are the items of a tuple that was returned
        self.has_branches = has_branches


def _stand_in(world: World, number: int, variable: Variable) -> Any:
    node = _graph.argument(number, tuple(variable.shape), variable.dtype)
    value = _values.stand_in(node, variable.is_python)
    if node.shape:
        value.memory.is_outer, value.memory.has_known_order = True, variable.is_in_c_order
        value.memory.name = variable.name
        world.keeping_shape(value)
    return value


def _root(result: Any) -> Node:
    if isinstance(result, _values.Overriding):
        result = result.override(np.asarray, (result,), {})
    return _values.node_of(result)


def _both(a: Node, b: Node) -> Node:
    return _graph.elementwise("logical_and", [a, b], bool)


class Tracer:
    """The Run of one trace."""

    def __init__(
        self,
        world: World,
        *,
        several: bool,
        max_paths: int = MAX_PATHS,
        kept: Identity = Identity.NONE,
    ) -> None:
        self._kept, self.lost = kept, Identity.NONE
        self.world, self._several = world, several
        self._likeness = Likeness()
        self.paths = self._deciding = Paths(self._likeness, max_paths)
        self._operations = 0
        self._refusal: Untraceable | None = None
        self.is_tuple: bool | None = None
        self.has_joined = False  # the paths through some helper

    def decide(self, condition: Node) -> bool:
        self.count_operation()
        return self._deciding.decide(condition)

    def keeps(self, identity: Identity) -> bool:
        if identity not in self._kept:
            self.lost |= identity
        return identity in self._kept

    def require(self, condition: Node) -> None:
        self._deciding.requirements.append(condition)

    def expect(self, condition: Node) -> None:
        if self._deciding is self.paths and not self._several:
            self.require(condition)

    def join(self, call: Callable[[], Any], given: Collection[Node], *, may_require: bool) -> Any:
        outer = self._deciding
        paths = self._deciding = Paths(self._likeness, MAX_PATHS, outer)
        try:
            result = joined(paths, self._likeness, call, given)
        finally:
            self._deciding = outer
        if paths.requirements and not may_require:
            raise CannotJoin
        outer.requirements += paths.requirements
        outer.relies_on_bounds |= paths.relies_on_bounds
        self.has_joined |= paths.count > 1
        return result

    def note_refusal(self, refusal: Untraceable) -> None:
        if not refusal.line:
            _places.place_here(refusal)
        self._refusal = self._refusal or refusal

    def count_operation(self) -> None:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            refuse(f"it does more than {MAX_OPERATIONS:,} operations")

    def is_exhausted(self) -> bool:
        return self._operations > MAX_OPERATIONS or self.paths.count > MAX_PATHS

    def _or_nan(self, condition: Node, roots: Roots, *, when: bool = True) -> Roots:
        """Where the real call would raise, the result is NaN."""
        if any(root.dtype.kind not in "fc" for root in roots):
            if self._several:
                refuse("it can raise an error, and its result has no NaN to show that with")
            roots = (_graph.cast(roots[0], float),)  # A slope or a level becomes one anyway.
        pairs = [(root, _graph.constant(np.nan, root.dtype)) for root in roots]
        return tuple(_graph.where(condition, *(pair if when else pair[::-1])) for pair in pairs)

    def _run(self, function: Any, arguments: Sequence[Any]) -> Roots:
        result = function(*arguments)
        if result is None:
            raise _places.ReturnsNone
        is_tuple = self._several and issubclass(type(result), tuple)
        if self.is_tuple not in (None, is_tuple):
            refuse("it returns a tuple on some paths only")
        self.is_tuple = is_tuple
        roots = tuple(map(_root, result if is_tuple else [result]))
        if by_kind := {self._likeness.kind_of(x): x for x in self.paths.requirements}:
            roots = self._or_nan(functools.reduce(_both, by_kind.values()), roots)
        if self._refusal:
            raise self._refusal
        for audit in self.world.audits:
            audit()
        return roots

    def _merge(self, condition: Node, true: Roots, false: Roots) -> Roots:
        if true is NO_RESULT or false is NO_RESULT:
            when = false is NO_RESULT
            return self._or_nan(condition, true if when else false, when=when)
        if [x.shape for x in true] != [x.shape for x in false]:
            refuse("the shape of its result depends on the values of its arguments")
        dtypes = [np.promote_types(a.dtype, b.dtype) for a, b in zip(true, false, strict=True)]
        sides = [list(map(_graph.cast, side, dtypes)) for side in (true, false)]
        return merge(self._likeness, condition, sides[0], sides[1])

    def roots_of(self, function: Any, arguments: Sequence[Any]) -> list[Node]:
        world, token = self.world, _run.current.set(self)
        try:
            copy = world.substitute(function)
            given = [
                _stand_in(world, k, x) if type(x) is Variable else world.substitute(x)
                for k, x in enumerate(arguments)
            ]
            for x, value in zip(arguments, given, strict=True):
                if type(x) is Variable and x.bounds:
                    self.paths.promise(value.node, x.bounds)
            with np.errstate(all="ignore"):
                roots = self.paths.follow(lambda: self._run(copy, given), self._merge)
            if self._refusal:
                raise self._refusal
            world.reads.is_incomplete |= self.paths.relies_on_bounds
            return list(roots)
        except (Untraceable, Exception, SystemExit) as error:
            refusal = self._refusal or _places.refusal_for(error)
            refusal.uses_device |= world.uses_device or mentions_device(function)
            _places.place_at_definition(refusal, function)
            raise refusal from (None if refusal is error else error)
        finally:
            _run.current.reset(token)
            world.close()


def _follow(
    function: Any, arguments: Sequence[Any], several: bool, kept: Identity
) -> tuple[Tracer, list[Node]]:
    """Joined paths give a number that is traced, which cannot serve as a count or a key, and which
    has one type for all paths. So they are the second choice."""
    tracer = Tracer(new_world(), several=several, max_paths=FEW_PATHS, kept=kept)
    try:
        return tracer, tracer.roots_of(function, arguments)
    except Untraceable:
        if tracer.paths.count <= FEW_PATHS:
            raise
    tracer = Tracer(new_world(joins_paths=True), several=several, kept=kept)
    try:
        return tracer, tracer.roots_of(function, arguments)
    except Untraceable:
        if not tracer.has_joined or tracer.is_exhausted():
            raise
    tracer = Tracer(new_world(), several=several, kept=kept)
    return tracer, tracer.roots_of(function, arguments)


def trace(function: Any, arguments: Sequence[Any], several: bool = False) -> Trace:
    """Each argument is a Variable or a real object. With `several`, each item of a tuple that is
    returned is a root. It raises Untraceable, and the function has then had no effect."""
    kept = Identity.NONE
    tracer, roots = _follow(function, arguments, several, kept)
    while missed := tracer.lost & tracer.world.identities_tested:
        kept |= missed
        tracer, roots = _follow(function, arguments, several, kept)
    roots = reroll(roots)
    if len(_graph.in_order(roots)) > MAX_NODES:
        refusal = Untraceable(f"its graph has more than {MAX_NODES:,} nodes")
        _places.place_at_definition(refusal, function)
        raise refusal
    return Trace(
        roots,
        tracer.world,
        {k: x for k, x in enumerate(arguments) if type(x) is Variable},
        is_tuple=bool(tracer.is_tuple),
        has_branches=tracer.paths.count > 1 or tracer.has_joined,
    )
