"""Between real objects, stand-ins and nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._core import DeviceArray
from gpukern._trace import _graph
from gpukern._trace._graph import Node, part_dtype
from gpukern._trace._run import refuse
from gpukern._trace._values._memory import Host, checked, memory_of
from gpukern._trace._values._stand_ins import Array, Scalar, StandIn, Substitute, new_array

NUMBERS = frozenset({bool, int, float, complex})
PLAIN = NUMBERS | {str, type(None), type(...), type, *np.sctypeDict.values()}
MAX_DEPTH = 64  # of lists within lists; NumPy has no more axes

# Each gives a Substitute for an object that it knows, and NotImplemented for any other.
adopters: list[Callable[[Any], Any]] = []


def _items(value: Any) -> Any:
    """What may hold stand-ins within it."""
    cls = type(value)
    if issubclass(cls, (list, tuple)):
        return value
    if cls is dict:
        return value.values()
    if cls is slice:
        return value.start, value.stop, value.step
    return value.flat if cls is np.ndarray and value.dtype == object else ()


def is_traced(value: Any, depth: int = 0) -> bool:
    cls = type(value)
    if cls in PLAIN:
        return False
    if issubclass(cls, Substitute):
        return bool(value.is_traced())
    if depth > MAX_DEPTH:
        refuse(f"it uses lists that are nested more than {MAX_DEPTH} deep")
    for item in _items(value):  # noqa: SIM110, since a generator takes twice as long
        if type(item) not in PLAIN and is_traced(item, depth + 1):
            return True
    return False


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    """A container stays the same object if nothing in it changes."""
    cls: Any = type(value)
    if cls is not dict and not issubclass(cls, (list, tuple)):
        return value
    old = value.values() if cls is dict else value
    new = [item if type(item) in PLAIN else convert(item) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    if cls is dict:
        return dict(zip(value, new, strict=True))
    if hasattr(cls, "_make"):
        return cls._make(new)
    return new if issubclass(cls, list) else tuple(new)


def known(value: Any) -> Any:
    """The real object. It refuses if any of it is traced."""
    cls = type(value)
    if cls in PLAIN:
        return value
    return value.unwrapped() if issubclass(cls, Substitute) else _mapped(known, value)


def _adopted(value: Any) -> Any:
    for adopt in adopters:
        if (adopted := adopt(value)) is not NotImplemented:
            return adopted
    return NotImplemented


def wrap(result: Any) -> Any:
    """What the user's code gets for the result of a real function. An array in it that is new
    and can be written to is taken for the function's own."""
    cls = type(result)
    if cls in PLAIN or issubclass(cls, Substitute):
        return result
    if cls is np.ndarray:
        if result.dtype == object:
            return result  # It can hold stand-ins as it is.
        return Array(memory_of(result), result, result.dtype, result.flags.writeable)
    adopted = _adopted(result)
    return _mapped(wrap, result) if adopted is NotImplemented else adopted


def _plain(array: Host) -> Host:
    if type(array) not in (np.ndarray, np.memmap):
        refuse(f"it uses a {type(array).__name__}, which does not compute as a plain array does")
    return array.view(np.ndarray)


def outer(array: Host | DeviceArray) -> Array:
    """For an array that exists outside the function. It is not copied, and a write refuses."""
    if isinstance(array, DeviceArray):
        checked(array.dtype)
        result = new_array(_graph.constant(array))
        result.memory.is_outer = True
        return result
    host = _plain(array)
    host.flags.writeable = False
    return Array(memory_of(host, is_outer=True), host, host.dtype, False)


def number_node(number: Any, dtype: np.dtype[Any]) -> Node:
    """A Python number. One that is real stays visible as such in complex arithmetic."""
    if dtype.kind == "c" and type(number) is not complex:
        return _graph.cast(_graph.constant(number, part_dtype(dtype)), dtype)
    return _graph.constant(number, dtype)


def _nested(items: Any, dtype: np.dtype[Any] | None) -> Node:
    nodes = [node_of(item, dtype) for item in items]
    if len({node.shape for node in nodes}) > 1:
        raise ValueError(
            "setting an array element with a sequence. The requested array has an inhomogeneous "
            "shape."
        )
    if len(dtypes := {node.dtype for node in nodes}) > 1:
        # NumPy promotes in turn, and the order can matter.
        dtype = nodes[0].dtype
        for node in nodes:
            dtype = np.promote_types(dtype, node.dtype)
        nodes = [_graph.cast(node, dtype) for node in nodes]
    return _graph.stack(nodes) if dtypes else _graph.constant([])


def node_of(value: Any, dtype: np.dtype[Any] | None = None) -> Node:
    """Of np.asarray(value, dtype)."""
    cls = type(value)
    if issubclass(cls, StandIn):
        if dtype is None:
            return value.to_node()  # type: ignore[no-any-return]
        if cls is Scalar and value.__class__ is complex and dtype.kind not in "bc":
            raise TypeError("float() argument must be a string or a real number, not 'complex'")
        return _graph.cast(value.to_node(), checked(dtype))
    if cls is DeviceArray:
        return node_of(outer(value), dtype)
    if issubclass(cls, np.ndarray):
        value = _plain(value)
        if value.dtype == object:
            return node_of(value.tolist(), dtype)
    elif issubclass(cls, (list, tuple)) and is_traced(value):
        return _nested(value, dtype)
    elif cls not in PLAIN and not issubclass(cls, (list, tuple, range)):
        refuse(f"it uses a {value.__class__.__name__} as an array")
    array = np.array(known(value), dtype)
    checked(array.dtype)
    return _graph.constant(array)


def as_array(value: Any) -> Array:
    """np.asarray(value), as an Array."""
    if type(value) is Array:
        return value
    if type(value) is DeviceArray or (type(value) is np.ndarray and value.dtype != object):
        if type(value) is np.ndarray and value.flags.writeable:
            return wrap(value.copy("K"))  # type: ignore[no-any-return]
        return outer(value)
    node = node_of(value)
    if _graph.is_known(node):
        return wrap(node.detail.copy())  # type: ignore[no-any-return]
    return new_array(node, in_c_order=True)


def dtype_key(value: Any) -> Any:
    """What NumPy promotes by: a dtype, or the type of a Python number, which gives way."""
    cls = value.__class__ if type(value) is Scalar else type(value)
    if cls is float or cls is int or cls is complex:
        return cls
    return np.dtype(bool) if cls is bool else value.dtype


def as_operand(value: Any) -> Any:
    """A number, a NumPy scalar or a stand-in."""
    cls = type(value)
    return value if cls in NUMBERS or issubclass(cls, (StandIn, np.generic)) else as_array(value)


def operand_node(value: Any, dtype: np.dtype[Any]) -> Node:
    """Of what as_operand() gave."""
    if type(value) in NUMBERS:
        return number_node(value, dtype)
    if dtype.char in "bBhHILQ" and dtype_key(value) is int:
        refuse(f"it computes in {dtype} with a Python integer that may not fit")
    node = value.to_node() if isinstance(value, StandIn) else node_of(value)
    return node if node.dtype is dtype else _graph.cast(node, dtype)


def common_dtype(*operands: Any) -> np.dtype[Any]:
    """np.result_type() of what as_operand() gave."""
    keys = map(dtype_key, operands)
    return checked(np.result_type(*(key() if type(key) is type else key for key in keys)))
