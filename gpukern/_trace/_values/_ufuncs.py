"""NumPy's elementwise functions, with its rules for dtypes, `out` and `where`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Fold, Node, Shape
from gpukern._trace._run import current, refuse
from gpukern._trace._values._conversion import (
    as_array,
    as_operand,
    dtype_key,
    known,
    node_of,
    operand_node,
)
from gpukern._trace._values._memory import checked, refuse_outer_write
from gpukern._trace._values._registry import forwarding, implements
from gpukern._trace._values._selections import spread_selections
from gpukern._trace._values._stand_ins import Array, Selection, result_from

ORDERING = _graph.ORDERS | {"maximum", "minimum", "fmax", "fmin"}
COMPARISONS = _graph.ORDERS | _graph.EQUALITIES
# The table in kernels/math/operations.cuh, but for those with two results.
NAMES = """
    add subtract multiply divide floor_divide remainder fmod power float_power negative positive
    absolute fabs sign conjugate square reciprocal sqrt cbrt exp exp2 expm1 log log2 log10 log1p
    logaddexp sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh arctan2 hypot
    deg2rad rad2deg rint floor ceil trunc isnan isinf isfinite signbit copysign heaviside ldexp
    equal not_equal less greater less_equal greater_equal maximum minimum fmax fmin logical_and
    logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor invert left_shift
    right_shift
""".split()  # noqa: SIM905
SYNONYMS = {np.radians: np.deg2rad, np.degrees: np.rad2deg}

Dtypes = tuple[np.dtype[Any], ...]


@functools.cache
def _loop(ufunc: np.ufunc, keys: tuple[Any, ...], dtype: Any, casting: Any) -> Dtypes:
    """The dtypes that NumPy computes in: of the inputs, and then of the result."""
    if ufunc.__name__ in COMPARISONS and all(np.dtype(key).kind in "biu" for key in keys):
        keys = tuple(map(np.dtype, keys))  # A Python integer is compared by its value.
    elif ufunc.__name__.startswith("logical"):
        return (np.dtype(bool),) * (ufunc.nin + 1)
    fixed: Any = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,)}
    loop = ufunc.resolve_dtypes((*keys, None), casting=casting, **fixed)
    if ufunc.__name__ in ORDERING and loop[0].kind == "c":
        refuse("it asks which of two complex numbers is the larger")
    return tuple(map(checked, loop))


def _require_whole_result(exponents: Node) -> None:
    if _graph.is_known(exponents):
        if (exponents.detail < 0).any():
            raise ValueError("Integers to negative integer powers are not allowed.")
    elif exponents.size and (run := current.get(None)):
        least = _graph.reduce(Fold.MIN, exponents, range(len(exponents.shape)))
        zero = _graph.constant(0, least.dtype)
        run.require(_graph.elementwise("greater_equal", [least, zero], bool))


def compute(
    ufunc: np.ufunc, operands: Sequence[Any], dtype: Any = None, casting: str = "same_kind"
) -> Node:
    """The operands are from as_operand()."""
    loop = _loop(ufunc, tuple([dtype_key(x) for x in operands]), dtype, casting)
    nodes = [operand_node(x, loop[k]) for k, x in enumerate(operands)]
    if ufunc is np.power and loop[1].kind == "i":
        _require_whole_result(nodes[1])
    return _graph.elementwise(ufunc.__name__, nodes, loop[-1])


def fitted(node: Node, shape: Shape) -> Node:
    """Broadcast to the shape, unless it is a scalar."""
    if not node.shape or node.shape == shape:
        return node
    if np.broadcast_shapes(node.shape, shape) != shape:
        raise ValueError(f"could not broadcast from shape {node.shape} into shape {shape}")
    return _graph.broadcast(node, shape)


def _deliver(name: str, result: Any, out: Any, where: Any, casting: Any) -> Any:
    if not isinstance(out, Array | Selection):
        if type(out) is np.ndarray:
            refuse_outer_write()
        raise TypeError("return arrays must be of ArrayType")
    if result.dtype != out.dtype and not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(
            f"Cannot cast ufunc {name!r} output from {result.dtype!r} to {out.dtype!r} with "
            f"casting rule {casting!r}"
        )
    if type(out) is Selection:
        (_, result), _ = spread_selections([out, result])
        out.node = _graph.broadcast(node_of(result, out.dtype), out.node.shape)
        return out
    node = fitted(node_of(result, checked(out.dtype)), out.shape)
    if where is not True:
        node = _graph.where(fitted(mask_of(where), out.shape), node, out.to_node())
    out.store(node)
    return out


def mask_of(where: Any) -> Node:
    mask = node_of(where)
    if mask.dtype != bool:
        raise TypeError(f"Cannot cast array data from {mask.dtype!r} to dtype('bool')")
    return mask


def apply(
    ufunc: np.ufunc,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    if len(args) == ufunc.nin + 1 and out is None:
        args, out = args[:-1], args[-1]
    if len(args) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__}() takes {ufunc.nin} inputs but {len(args)} were given")
    if type(out) is tuple:
        (out,) = out
    operands, select = spread_selections([as_operand(x) for x in args])
    node = compute(ufunc, operands, None if dtype is None else np.dtype(known(dtype)), casting)
    if out is None and where is not True:
        if node.dtype.kind not in "fc" or select:
            refuse(f"it calls np.{ufunc.__name__} with `where` and no `out`")
        node = _graph.where(mask_of(where), node, _graph.constant(np.nan, node.dtype))
    result = select(node) if select else result_from(node, *operands, where)
    if out is None:
        return result
    if type(out) is Selection and where is not True:
        out.to_node()
    return _deliver(ufunc.__name__, result, out, where, casting)


def _outer(ufunc: np.ufunc, a: Any, b: Any, *, dtype: Any = None) -> Any:
    a, b = as_array(a), as_array(b)
    return apply(ufunc, a[(..., *[None] * b.ndim)], b, dtype=dtype)


def _implement(ufunc: np.ufunc, computed_as: np.ufunc | None = None) -> None:
    """For one that the graph has as a Function of the same name."""
    ours = functools.partial(apply, computed_as or ufunc)
    vars(ours)["takes_out"] = True
    implements(ufunc)(ours)
    if ufunc.nin == 2:
        forwarding(ufunc.outer, _outer, ufunc)


for _name in NAMES:
    _implement(getattr(np, _name))
for _synonym, _ufunc in SYNONYMS.items():
    _implement(_synonym, _ufunc)


@implements(np.divmod)
def _divmod(a: Any, b: Any) -> Any:
    return apply(np.floor_divide, a, b), apply(np.remainder, a, b)


@implements(np.modf)
def _modf(x: Any) -> Any:
    x = apply(np.copysign, x, x)  # in the dtype of the results
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole
