"""Tracing a function: running a copy of it on stand-ins, once for each path through it."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpukern._trace import _graph, _places, _run, _values
from gpukern._trace._branches import Paths
from gpukern._trace._graph import Node, Shape
from gpukern._trace._loops import reroll
from gpukern._trace._merging import Likeness, merge
from gpukern._trace._run import Untraceable, refuse
from gpukern._trace._world import Reads, World, new_world

MAX_OPERATIONS = 500_000  # on traced values, on all paths together
MAX_NODES = 500_000  # of the finished graph

Roots = tuple[Node, ...]


class Variable(NamedTuple):
    """An argument that is traced. With `is_python` it is a Python number, as t is."""

    shape: Shape
    dtype: DTypeLike
    is_python: bool = False


class Trace:
    __slots__ = ("has_branches", "is_current", "is_tuple", "roots", "variables")

    def __init__(
        self,
        roots: list[Node],
        reads: Reads,
        variables: dict[int, Variable],
        *,
        is_tuple: bool,
        has_branches: bool,
    ) -> None:
        self.roots = roots
        # Whether tracing the same function with the very same arguments would give the same graph,
        # with the same values in its constants on the host. Those on the device are references.
        self.is_current: Callable[[], bool] = reads.are_current
        self.variables = variables  # by the number of the argument
        self.is_tuple = is_tuple  # whether the roots are the items of a tuple that was returned
        self.has_branches = has_branches


def _stand_in(number: int, variable: Variable) -> Any:
    node = _graph.argument(number, tuple(variable.shape), variable.dtype)
    value = _values.stand_in(node, variable.is_python)
    if node.shape:
        value.memory.is_outer = value.memory.has_known_order = True
    return value


def _root(result: Any) -> Node:
    if result is None:
        refuse("it returns None")
    if isinstance(result, _values.Overriding):
        result = result.override(np.asarray, (result,), {})
    return _values.node_of(result)


def _nan_unless(root: Node, condition: Node) -> Node:
    if root.dtype.kind not in "fc":
        refuse("it can raise an error, and its result has no NaN to show that with")
    return _graph.where(condition, root, _graph.constant(np.nan, root.dtype))


class Tracer:
    """The Run of one trace."""

    def __init__(self, world: World, *, several: bool) -> None:
        self._world, self._several = world, several
        self._likeness = Likeness()
        self._paths: Paths[Roots] = Paths(self._likeness)
        self._operations = 0
        self._requirements: list[Node] = []  # of the current run
        self._refusal: Untraceable | None = None
        self.is_tuple: bool | None = None
        self.has_branches = False

    def decide(self, condition: Node) -> bool:
        self.has_branches = True
        return self._paths.decide(condition)

    def require(self, condition: Node) -> None:
        self._requirements.append(condition)

    def note_refusal(self, refusal: Untraceable) -> None:
        if not refusal.line:
            _places.place_in_stack(refusal, sys._getframe())
        self._refusal = self._refusal or refusal

    def count_operation(self) -> None:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            refuse(f"it does more than {MAX_OPERATIONS:,} operations")

    def _run(self, function: Any, arguments: Sequence[Any]) -> Roots:
        self._requirements = []
        result = function(*arguments)
        if self._refusal:
            raise self._refusal
        for audit in self._world.audits:
            audit()
        is_tuple = self._several and isinstance(result, tuple)
        if self.is_tuple not in (None, is_tuple):
            refuse("it returns a tuple on some paths only")
        self.is_tuple = is_tuple
        roots = map(_root, result if is_tuple else [result])
        return tuple(functools.reduce(_nan_unless, self._requirements, root) for root in roots)

    def _merge(self, condition: Node, true: Roots, false: Roots) -> Roots:
        if [x.shape for x in true] != [x.shape for x in false]:
            refuse("the shape of its result depends on the values of its arguments")
        dtypes = [np.promote_types(a.dtype, b.dtype) for a, b in zip(true, false, strict=True)]
        sides = [list(map(_graph.cast, side, dtypes)) for side in (true, false)]
        return merge(self._likeness, condition, *sides)

    def roots_of(self, function: Any, arguments: Sequence[Any]) -> list[Node]:
        world, token = self._world, _run.current.set(self)
        try:
            copy = world.substitute(function)
            given = [
                _stand_in(k, x) if type(x) is Variable else world.substitute(x)
                for k, x in enumerate(arguments)
            ]
            with np.errstate(all="ignore"):
                return list(self._paths.follow(lambda: self._run(copy, given), self._merge))
        except (Untraceable, Exception, SystemExit) as error:
            refusal = self._refusal or _places.refusal_for(error)
            refusal.uses_device |= world.uses_device
            _places.place_at_definition(refusal, function)
            raise refusal from (None if refusal is error else error)
        finally:
            _run.current.reset(token)
            world.close()


def trace(function: Any, arguments: Sequence[Any], several: bool = False) -> Trace:
    """Each argument is a Variable or a real object. With `several`, each item of a tuple that is
    returned is a root. It raises Untraceable, and the function has then had no effect."""
    world = new_world()
    tracer = Tracer(world, several=several)
    roots = reroll(tracer.roots_of(function, arguments))
    variables = {k: x for k, x in enumerate(arguments) if type(x) is Variable}
    is_tuple, has_branches = bool(tracer.is_tuple), tracer.has_branches
    return Trace(roots, world.reads, variables, is_tuple=is_tuple, has_branches=has_branches)
