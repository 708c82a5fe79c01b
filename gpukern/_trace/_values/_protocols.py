"""How stand-ins answer Python and NumPy: their operators, attributes and special methods.

These are set on the classes from here, since they need the code that makes stand-ins.
"""

import functools
import operator
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from gpukern._core import DeviceArray
from gpukern._trace import _graph
from gpukern._trace._run import current, refuse
from gpukern._trace._values._calls import call, call_ours, call_real
from gpukern._trace._values._conversion import NUMBERS, as_array, is_traced, known, wrap
from gpukern._trace._values._indexing import get_item, set_item
from gpukern._trace._values._operators import (
    ARITHMETIC,
    COMPARISONS,
    UNARY,
    operate,
    operate_on_one,
)
from gpukern._trace._values._registry import implementation_of
from gpukern._trace._values._stand_ins import Array, Scalar, Selection, StandIn, Substitute

F = TypeVar("F", bound=Callable[..., Any])

_USUAL_OPERANDS = NUMBERS | {Scalar, Array, np.float64}
_OPERANDS = (StandIn, np.generic, np.ndarray, list, tuple, range, DeviceArray)
# Methods that take the same arguments as NumPy's function of the same name.
_AS_FUNCTIONS = """
    all any argmax argmin cumprod cumsum diagonal dot max mean min prod ravel repeat
    round squeeze std sum swapaxes take trace var
""".split()  # noqa: SIM905
_VIEW_METHODS = ("reshape", "transpose", "swapaxes", "squeeze")
_DEVICE_PROTOCOLS = ("__dlpack__", "__dlpack_device__", "__cuda_array_interface__")


def _special(*classes: type, name: str = "") -> Callable[[F], F]:
    """Makes `_len` the classes' `__len__`."""

    def install(function: F) -> F:
        for cls in classes:
            setattr(cls, f"__{name or function.__name__.lstrip('_')}__", function)
        return function

    return install


def _binary(name: str, ufunc: np.ufunc, reflected: bool) -> Callable[[Any, Any], Any]:
    real = getattr(operator, f"__{name}__")

    def method(self: StandIn, other: Any) -> Any:
        a, b = (other, self) if reflected else (self, other)
        if type(other) not in _USUAL_OPERANDS and not issubclass(type(other), _OPERANDS):
            if isinstance(other, Substitute):
                return NotImplemented
            if self.is_traced():
                if type(self) is Scalar and (other is None or isinstance(other, str)):
                    return NotImplemented
                if name in ("eq", "ne") or reflected:
                    refuse(f"it does arithmetic with a {type(other).__name__}")
                return NotImplemented
        if self.is_traced() or is_traced(other) or type(other) is DeviceArray:
            return operate(ufunc, a, b)
        return wrap(real(known(a), known(b)))

    return method


def _in_place(name: str, ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    real = getattr(operator, f"__i{name}__")

    def method(self: Array | Selection, other: Any) -> Any:
        if isinstance(other, Substitute) and not isinstance(other, StandIn):
            refuse(f"it updates an array in place with a {other.__class__.__name__}")
        if type(self) is Array:
            self.check_writeable()
        if self.is_traced() or is_traced(other):
            return call_ours(ufunc, (self, other), {"out": self})
        return call_real(real, (self, other), {})

    return method


def _unary(name: str, ufunc: np.ufunc) -> Callable[[Any], Any]:
    real = getattr(operator, name)
    return lambda x: operate_on_one(ufunc, x) if x.is_traced() else wrap(real(x.unwrapped()))


for _name, _ufunc in ARITHMETIC.items():
    _special(StandIn, name=_name)(_binary(_name, _ufunc, reflected=False))
    _special(StandIn, name=f"r{_name}")(_binary(_name, _ufunc, reflected=True))
    _special(Array, Selection, name=f"i{_name}")(_in_place(_name, _ufunc))
for _name, _ufunc in COMPARISONS.items():
    _special(StandIn, name=_name)(_binary(_name, _ufunc, reflected=False))
for _name, _ufunc in UNARY.items():
    _special(StandIn, name=_name)(_unary(_name, _ufunc))
_special(StandIn, name="divmod")(lambda a, b: (a // b, a % b))
_special(StandIn, name="rdivmod")(lambda b, a: (a // b, a % b))
_special(Array, name="getitem")(get_item)
_special(Array, name="setitem")(set_item)


def _needing_value(real: Callable[..., Any], reason: str) -> Callable[..., Any]:
    return lambda x, *args: refuse(reason) if x.is_traced() else real(x.unwrapped(), *args)


_AS_NUMBER = "it hands a value that is computed from its arguments to code that needs a number"
_AS_TEXT = "it prints or formats a value that is computed from its arguments"
for _name, _real, _reason in [
    ("float", float, _AS_NUMBER),
    ("complex", complex, _AS_NUMBER),
    ("int", int, _AS_NUMBER),
    ("index", operator.index, "it uses a value computed from its arguments as an index or a count"),
    ("hash", hash, "it uses a value that is computed from its arguments as a key"),
    ("repr", repr, _AS_TEXT),
    ("str", str, _AS_TEXT),
    ("format", format, _AS_TEXT),
    ("reduce_ex", np.ndarray.__reduce_ex__, "it pickles a value computed from its arguments"),
]:
    _special(StandIn, name=_name)(_needing_value(_real, _reason))  # type: ignore[arg-type]


@_special(StandIn)
def _bool(x: StandIn) -> bool:
    if not x.is_traced():
        return bool(x.unwrapped())
    node = x.to_node()
    if node.size != 1:
        raise ValueError(
            "The truth value of an array with more than one element is ambiguous. "
            "Use a.any() or a.all()"
        )
    if (run := current.get(None)) is None:
        refuse("it keeps a value that is computed from its arguments")
    return run.decide(_graph.cast(_graph.reshape(node, ()), bool))


@_special(StandIn)
def _array(x: StandIn, dtype: Any = None, copy: bool | None = None) -> Any:
    if x.is_traced():
        refuse("it hands a value computed from its arguments to code that needs a real array")
    host = x.unwrapped()
    if not x.memory.is_outer:
        # Views of this view keep it alive, so we can tell if any is left.
        host = np.lib.stride_tricks.as_strided(host)
        x.memory.loans = [
            *(loan for loan in x.memory.loans if loan() is not None),
            weakref.ref(host),
        ]
    return np.array(host, dtype, copy=copy)


@_special(StandIn)
def _array_ufunc(_: StandIn, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
    if method == "__call__" and "out" in keywords and len(keywords["out"]) == 1:
        keywords["out"] = keywords["out"][0]
    return call(ufunc if method == "__call__" else getattr(ufunc, method), args, keywords)


@_special(StandIn)
def _array_function(_: StandIn, function: Any, types: Any, args: Any, keywords: Any) -> Any:
    return call(function, args, keywords)


@_special(StandIn)
def _copy(x: StandIn, memo: Any = None) -> Any:
    return x if type(x) is Scalar else x.copy("K")


_special(StandIn, name="deepcopy")(_copy)


@_special(Array)
def _len(x: Array) -> int:
    if not x.shape:
        raise TypeError("len() of unsized object")
    return x.shape[0]


@_special(Array)
def _iter(x: Array) -> Iterator[Any]:
    if not x.shape:
        raise TypeError("iteration over a 0-d array")
    return (get_item(x, k) for k in range(x.shape[0]))


@_special(Array)
def _contains(x: Array, value: Any) -> bool:
    return bool(np.any(x == value))


for _name in ("len", "iter", "getitem", "setitem", "contains"):
    _special(Selection, name=_name)(lambda x, *_: x.to_node())


@_special(Scalar)
def _getitem(x: Scalar, key: Any) -> Any:
    if x.is_python or type(key) is int:
        # An IndexError would let Python iterate over it as over an empty sequence.
        refuse("it indexes a number, or iterates over one")
    return get_item(as_array(x), key)


@_special(Scalar)
def _round(x: Scalar, digits: Any = None) -> Any:
    return call_ours(round, (x, digits), {})


def _refuse_attribute(name: str) -> NoReturn:
    refuse(f"it uses .{name} of a value that is computed from its arguments")


def _method(x: StandIn, name: str, /, *args: Any, **keywords: Any) -> Any:
    """Whether the array is traced is asked at the call, and of the arguments too."""
    if not is_traced((x, args, keywords)):
        if name in _VIEW_METHODS and x.memory.deferred and x.host is x.memory.root:
            return wrap(getattr(x.host, name)(*known(args), **known(keywords)))
        return call_real(getattr(np.ndarray, name), (x, *args), keywords)
    function = getattr(np if name in _AS_FUNCTIONS else np.ndarray, name, None)
    if function is None or not implementation_of(function):
        _refuse_attribute(name)
    if type(x) is Scalar and x.is_python:  # Only conjugate() comes here.
        return operate_on_one(np.conjugate, x)
    return call_ours(function, (x, *args), keywords)


@_special(StandIn)
def _getattr(x: StandIn, name: str) -> Any:
    if name in _DEVICE_PROTOCOLS or (hasattr(DeviceArray, name) and not hasattr(np.ndarray, name)):
        is_private = name.startswith("_") and name not in _DEVICE_PROTOCOLS
        if type(x) is Array and x.is_traced() and not is_private:
            refuse(f"it uses .{name}, as of a device array", uses_device=True)
    if name.startswith("_") or not hasattr(x.__class__, name):
        raise AttributeError(f"{x.__class__.__name__!r} object has no attribute {name!r}")
    member = getattr(np.ndarray, name, None)
    if callable(getattr(x.__class__, name)):
        return functools.partial(_method, x, name)
    if (x.is_traced() or name == "flat") and implementation_of(member):
        return call_ours(member, (x,), {})
    if x.is_traced() or name in ("base", "data", "ctypes"):
        _refuse_attribute(name)
    return wrap(getattr(x.unwrapped(), name))


def _part(name: str) -> property:
    def assign(x: Array, value: Any) -> None:
        if name == "imag" and x.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        getattr(x, name)[...] = value

    return property(lambda x: _getattr(x, name), assign)


for _name in ("real", "imag"):
    setattr(Array, _name, _part(_name))
