"""The steps of a fused call: its arrays, views and launches."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from gpukern import _array, _core
from gpukern._array import MAX_PARAMETERS, Argument, Kind, Role
from gpukern._core import Device, DeviceArray
from gpukern._trace._emit import lower
from gpukern._trace._fuse._bodies import EXTENT_DTYPE, Body, Parameter, Use
from gpukern._trace._fuse._stages import Form, Schedule, Stage, state_bytes, without_reshapes
from gpukern._trace._fuse._steps import Run, Steps
from gpukern._trace._fuse._walking import for_pointer, view_of
from gpukern._trace._graph import Node, Op, Shape, Slot, Structure, broadcast, in_order
from gpukern._trace._run import Untraceable

MAX_STAGES = 256

_KINDS = {Form.ELEMENTS: Kind.ELEMENTWISE, Form.SCAN: Kind.SCAN}
_ROLES = {Use.INPUT: Role.INPUT, Use.EXTENT: Role.INPUT, Use.OUTPUT: Role.OUTPUT}


def _extent(shape: Shape, device: Device) -> DeviceArray:
    element = _core.empty(1, EXTENT_DTYPE, device=device)
    return _core.restride(element, 0, EXTENT_DTYPE, shape, [0] * len(shape))


def _argument(parameter: Parameter) -> Argument:
    use = parameter.use
    is_pointer = use in (Use.POINTER, Use.TARGET)
    return Argument(_ROLES.get(use, Role.MEMBER), parameter.dtype, is_pointer, use is Use.TARGET)


def _folded(stage: Stage, body: Body) -> tuple[Shape, Any]:
    """The shape of the kernel's result, and its axis=."""
    shape, rank = body.walk.shape, body.line_rank
    if stage.form is Form.TOTALS:
        return stage.conclusions[0].shape or (1,), None
    if stage.form is Form.LINES:
        return shape[:-rank], tuple(range(-rank, 0))
    return (shape, -1) if len(shape) > rank else ((math.prod(shape),), None)


class _Program:
    def __init__(
        self, steps: Steps, roots: list[Node], name: str, device: Device, *, for_any_shape: bool
    ) -> None:
        self._for_any_shape = for_any_shape
        self._steps, self._name, self._device = steps, name, steps.fixed(device)
        # The variable of each node that can be read, and the shape of the array there.
        self._variables: dict[Node, str] = {}
        self._held: dict[Node, Shape] = {}
        for node in in_order(roots):
            if node.op is Op.INPUT:
                self._hold(node, steps.values[node.detail], node.shape)
            elif isinstance(node.detail, Slot):
                self._hold(node, steps.constants[node.detail.number], node.shape)
        self._stored: dict[Node, tuple[str, Shape]] = {}
        self._answers: dict[Node, str] = {}
        self._returned: set[Node] = set()

    def _hold(self, node: Node, variable: str, shape: Shape) -> None:
        self._variables[node], self._held[node] = variable, shape

    def _empty(self, node: Node, shape: Shape) -> str:
        arguments = map(self._steps.fixed, (shape, node.dtype))
        return self._steps.call(_core.empty, *arguments, device=self._device)

    def _store(self, node: Node, shape: Shape) -> str:
        self._stored[node] = self._empty(node, shape), shape
        return self._stored[node][0]

    def _value(self, parameter: Parameter, body: Body) -> str:
        steps, (use, node, region) = self._steps, parameter
        match use:
            case Use.OUTPUT:
                return self._store(node, body.walk.shape)
            case Use.TARGET:
                return self._store(node, node.shape or (1,))
            case Use.EXTENT:
                return steps.call(_extent, steps.fixed(body.walk.shape), self._device)
            case Use.POINTER if not node.inputs:
                return steps.call(for_pointer, self._variables[node])
            case Use.INPUT if region:
                return steps.call(view_of, steps.fixed(region), self._variables[node])
        return self._variables[node]

    def _kernel(self, stage: Stage) -> tuple[Callable[..., Any], Body]:
        body = Body(stage, self._held, for_any_shape=self._for_any_shape)
        if len(body.parameters) > MAX_PARAMETERS:
            raise Untraceable(f"a launch would take more than {MAX_PARAMETERS} arrays and numbers")
        kernel = _array.kernel_around(
            body.source,
            self._name,
            _KINDS.get(stage.form, Kind.REDUCTION),
            tuple(map(_argument, body.parameters)),
            body.result,
            state_bytes=max(sum(map(state_bytes, stage.folds)), 8),
            is_indexed=body.is_indexed,
        )
        return kernel, body

    def add_pieces(self, node: Node) -> None:
        """Each piece of an assembly is a launch that writes to a view of it."""
        steps, whole = self._steps, self._store(node, node.shape or (1,))
        for region, piece in zip(node.detail, node.inputs, strict=True):
            values = piece if piece.shape else broadcast(piece, region.shape)
            kernel, body = self._kernel(Stage(Form.ELEMENTS, arrays=[values]))
            place = steps.call(view_of, steps.fixed(region), whole)
            place = steps.call(DeviceArray.reshape, place, steps.fixed(body.walk.shape))
            given = [
                place if x.use is Use.OUTPUT else self._value(x, body) for x in body.parameters
            ]
            steps.call(kernel, *given)
        self._hold(node, *self._stored[node])

    def add_stage(self, stage: Stage, kept: set[Node]) -> None:
        steps, (kernel, body) = self._steps, self._kernel(stage)
        given = [self._value(parameter, body) for parameter in body.parameters]
        if stage.form is Form.ELEMENTS:
            steps.call(kernel, *given)
        elif not body.answers:
            shape, axis = _folded(stage, body)
            out = self._store(stage.conclusions[0], shape)
            steps.call(kernel, *given, axis=steps.fixed(axis), out=out)
        elif len(body.answers) == 1:
            self._answers[body.answers[0]] = steps.call(kernel, *given)
        else:
            record = steps.call(kernel, *given)
            for field, node in enumerate(body.answers):
                self._answers[node] = steps.call(operator.itemgetter(field), record)
        for node in (*stage.arrays, *stage.conclusions):
            if node in kept:
                self._hold(node, *self._stored[node])

    def result(self, root: Node) -> str:
        if not root.shape:
            return self._answers[root]
        if not root.size:
            return self._empty(root, root.shape)
        steps, node = self._steps, without_reshapes(root)
        variable, shape = self._stored[node]
        if node in self._returned:  # Two results never share memory.
            variable = steps.call(DeviceArray.copy, variable)
        self._returned.add(node)
        if shape == root.shape:
            return variable
        return steps.call(DeviceArray.reshape, variable, steps.fixed(root.shape))


@functools.lru_cache(maxsize=256)
def program_for(
    structure: Structure,
    values: int,
    name: str,
    device: Device,
    *,
    is_tuple: bool,
    for_any_shape: bool,
) -> Callable[..., Run]:
    """Gives a function of the constants, which gives that of a call's `values` values."""
    roots = lower(structure.roots(), for_team=False)
    outputs = [without_reshapes(root) for root in roots if root.shape and root.size]
    schedule = Schedule(
        outputs, [root for root in roots if not root.shape], for_any_shape=for_any_shape
    )
    if len(schedule.stages) > MAX_STAGES:
        raise Untraceable(f"it would take more than {MAX_STAGES} launches")
    steps = Steps(values, sum(isinstance(line.detail, Slot) for line in structure.lines))
    program = _Program(steps, roots, name, device, for_any_shape=for_any_shape)
    for stage in schedule.stages:
        if stage.form is Form.PIECES:
            program.add_pieces(stage.conclusions[0])
        else:
            program.add_stage(stage, schedule.kept)
    return steps.compile([program.result(root) for root in roots], name, is_tuple=is_tuple)
