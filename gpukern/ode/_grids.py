"""How many members an ensemble has, and whether they form a grid, as from np.meshgrid."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpukern._compile import definitions
from gpukern._core import DeviceArray
from gpukern.ode._inputs import Each, State, contiguous

Shape = tuple[int, ...]

MAX_MEMBERS = 2**31 - 1
_OF_NUMBERS = {"const", "double", "float", "int", "long", "unsigned", "bool", "T"}


def _shape(each: Each) -> Shape:
    values = each.values
    return tuple(values.shape) if hasattr(values, "shape") else np.shape(values)


def _declared_grid(source: str, args: Sequence[Any]) -> Shape | None:
    """An Each for a parameter that is one number can have no rows."""
    rhs = next((x for x in definitions(source) if x.name == "rhs"), None)
    for (written, _), value in zip(rhs.parameters[3:] if rhs else (), args, strict=False):
        is_number = isinstance(value, Each) and _OF_NUMBERS.issuperset(written.split())
        if is_number and math.prod(_shape(value)[1:]) > 1:
            return _shape(value)
    return None


def members_shape(
    fun: Any, y0: State, t_span: Sequence[Any], args: Sequence[Any], works: Callable[[Shape], bool]
) -> Shape:
    """`works` tells whether a Python function can be traced for members of that shape."""
    shapes = [_shape(x) for x in args if isinstance(x, Each)]
    known = [_shape(x) for x in t_span if isinstance(x, Each)]
    if () in (*shapes, *known):
        raise ValueError("Each needs an array with an entry for each member, not one value")
    known += [y0.shape[:-1]] if y0.ndim > 1 else []
    if not shapes and not known:
        raise ValueError("give the members, through y0 of shape (members, N) or Each")
    least = min(shapes, key=len, default=())
    shape = known[0] if known else least[:1]
    if not known and len(least) > 1:
        if isinstance(fun, str):
            shape = _declared_grid(fun, args) or shape
        elif all(x[: len(least)] == least for x in shapes) and not works(shape) and works(least):
            shape = least
    found = {*known, *(x[: len(shape)] for x in shapes)}
    if len(found) > 1:
        counts = [x[0] if len(x) == 1 else x for x in sorted(found)]
        raise ValueError(f"y0 and the Each arguments disagree on the members: {counts}")
    if math.prod(shape) > MAX_MEMBERS:
        raise ValueError("give up to 2^31 - 1 members, through y0 of shape (members, N) or Each")
    return shape


def _in_line(array: State, shape: Shape) -> State:
    line = (math.prod(shape), *array.shape[len(shape) :])
    if isinstance(array, DeviceArray):
        return (
            array.reshape(line)
            if array._contiguous
            else contiguous(array).reshape(line)._readonly_view()
        )
    flat = array.reshape(line)
    if not np.may_share_memory(flat, array):
        flat.flags.writeable = False  # What the solve wrote to a copy would be lost.
    return flat


def in_line(values: Sequence[Any], shape: Shape) -> Sequence[Any]:
    """With the grid's axes of each Each as one."""
    if len(shape) == 1:
        return values
    return [Each(_in_line(x._rows(), shape)) if isinstance(x, Each) else x for x in values]


def state_in_line(y0: State, shape: Shape) -> State:
    return y0 if y0.ndim <= 2 else _in_line(y0, shape)
