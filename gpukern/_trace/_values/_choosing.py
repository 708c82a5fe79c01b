"""Choosing between values, element by element."""

from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._run import refuse
from gpukern._trace._values._conversion import (
    as_array,
    as_operand,
    common_dtype,
    is_traced,
    node_of,
    operand_node,
)
from gpukern._trace._values._registry import implements
from gpukern._trace._values._selections import spread_selections
from gpukern._trace._values._stand_ins import Selection, array_from, result_from
from gpukern._trace._values._ufuncs import mask_of

_BOOL = np.dtype(bool)


def as_strong(value: Any) -> Any:
    """np.asarray(value), or x[mask] as it is: a Python number no longer gives way."""
    return value if type(value) is Selection else as_array(value)


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(as_array(condition))
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    operands, select = spread_selections([as_operand(x) for x in (condition, *choices)])
    dtype = common_dtype(*operands[1:])
    sides = [operand_node(x, dtype) for x in operands[1:]]
    node = _graph.where(operand_node(operands[0], _BOOL), *sides)
    return select(node) if select else array_from(node, *operands)


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("list of cases must be same length as list of conditions, and not empty")
    choices = [as_operand(x) for x in (*choicelist, default)]
    dtype = common_dtype(*choices)
    node = operand_node(choices.pop(), dtype)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        node = _graph.where(mask_of(condition), operand_node(choice, dtype), node)
    return array_from(node)


@implements(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **keywords: Any) -> Any:
    x, conditions = as_array(x), as_array(condlist).astype(bool)
    if not conditions.ndim or (conditions.ndim == 1 and x.ndim):
        conditions = conditions[None]
    masks = [np.atleast_1d(mask) for mask in conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(np.atleast_1d(~conditions.any(0)))
    if len(funclist) != len(masks):
        raise ValueError(
            f"with {len(masks)} condition(s), as many functions or one more are needed"
        )
    points = np.atleast_1d(x)
    result = array_from(_graph.broadcast(_graph.constant(0, x.dtype), points.shape), x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif is_traced(mask) or mask.any():
            result[mask] = piece(points[mask], *args, **keywords)
    return result.reshape(x.shape)


@implements(np.ndarray.clip)
def _clip_method(a: Any, min: Any = None, max: Any = None) -> Any:
    limits = {ufunc: x for ufunc, x in [(np.maximum, min), (np.minimum, max)] if x is not None}
    operands, select = spread_selections([as_strong(a), *map(as_operand, limits.values())])
    dtype = common_dtype(*operands)
    if dtype.kind == "c":
        refuse("it clips complex numbers")
    node = operand_node(operands[0], dtype)
    for ufunc, limit in zip(limits, operands[1:], strict=True):
        node = _graph.elementwise(ufunc.__name__, [node, operand_node(limit, dtype)], dtype)
    return select(node) if select else result_from(node, *operands)


@implements(np.clip)
def _clip(a: Any, a_min: Any = ..., a_max: Any = ..., *, min: Any = None, max: Any = None) -> Any:
    if a_min is ... and a_max is ...:
        return _clip_method(a, min, max)
    if a_min is ... or a_max is ... or min is not None or max is not None:
        raise TypeError("clip() takes both `a_min` and `a_max`, or else `min` and `max`")
    return _clip_method(a, a_min, a_max)


@implements(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = as_array(x).copy("K") if copy else as_array(x)
    if result.dtype.kind in "fc":
        for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            largest = np.finfo(part.dtype).max
            cases = [np.isnan(part), part == np.inf, part == -np.inf]
            high, low = (
                largest if posinf is None else posinf,
                -largest if neginf is None else neginf,
            )
            for case, value in zip(cases, (nan, high, low), strict=True):
                _copyto(part, value, where=case)
    return result if result.ndim else result[()]


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src = as_operand(src)
    if not isinstance(dst, np.ndarray):
        raise TypeError("copyto() argument 1 must be a numpy.ndarray")
    if not np.can_cast(common_dtype(dst, src), dst.dtype, casting):
        refuse(f"it calls np.copyto with values that {dst.dtype} may not hold")
    if where is not True:
        node = _graph.where(mask_of(where), node_of(src, dst.dtype), node_of(dst))
        src = array_from(node)
    dst[...] = src


@implements(np.putmask)
def _putmask(a: Any, mask: Any, values: Any) -> None:
    values = as_array(values)
    if values.size not in (1, a.size):
        refuse("it calls np.putmask with values that have to be repeated")
    values = values.reshape(a.shape if values.size > 1 else ())
    _copyto(a, values, where=as_array(mask).astype(bool).reshape(a.shape))
