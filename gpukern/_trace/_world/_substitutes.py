"""Choosing the substitute for a thing that a function reads from outside."""

import collections
import functools
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._core import DeviceArray
from gpukern._trace import _values
from gpukern._trace._run import Transparent, refuse
from gpukern._trace._world import (
    _catalogue,
    _classes,
    _containers,
    _jitting,
    _results,
    _special,
    _vectorizing,
)
from gpukern._trace._world._caches import CachedFunction
from gpukern._trace._world._catalogue import Kind, module_of
from gpukern._trace._world._foreign import Foreign
from gpukern._trace._world._functions import Function
from gpukern._trace._world._modules import Module
from gpukern._trace._world._world import PLAIN, World

_Pair = collections.namedtuple("_Pair", "first second")
_INDEXERS = frozenset(map(id, (np.r_, np.c_, np.s_, np.index_exp, np.mgrid, np.ogrid)))
# Instances of these hold nothing that can change.
_FIXED = (
    np.dtype,
    np.finfo,
    np.iinfo,
    operator.itemgetter,
    operator.attrgetter,
    type(sys.float_info),
    types.GenericAlias,
    types.UnionType,
    type(vars(_Pair)["first"]),
)
_ROUTINES = (types.BuiltinFunctionType, type(np.sum))


def _foreign(world: World, module: str, name: str, *, is_instance: bool = False) -> Foreign:
    uses_device = _catalogue.is_for_device(module) or "dlpack" in name
    world.uses_device |= uses_device
    reason = _catalogue.reason_against(module, name, is_instance=is_instance)
    return Foreign(reason, uses_device=uses_device)


def _foreign_instance(world: World, real: Any) -> Foreign:
    return _foreign(world, module_of(type(real)), type(real).__name__, is_instance=True)


def _listed(world: World, real: Any, module: str) -> Any:
    """For a function or a class whose code is not followed."""
    if special := _special.BY_ID.get(id(real)):
        return special(world)
    if real.__name__ == "prange" and module.startswith("numba."):
        return range
    match _catalogue.kind_of(module, real.__name__):
        case Kind.HARMLESS:
            return real
        case Kind.NUMERICAL:
            return _values.replacement(real)
    return _foreign(world, module, real.__name__)


def _function(world: World, real: types.FunctionType) -> Any:
    # A decorator's wrapper claims the module of what it wraps, so its globals are asked too.
    home, claimed = str(real.__globals__.get("__name__")), module_of(real)
    if _catalogue.is_open(home) or real.__code__.co_qualname.startswith("namedtuple.<locals>"):
        return Function(world, real)
    if real.__code__.co_qualname.startswith("errstate.__call__") and home.startswith("numpy."):
        return _special.under_errstate(world, real)
    if _catalogue.is_open(claimed) or "<locals>" in real.__qualname__:
        return _foreign(world, home, real.__name__)
    return _listed(world, real, claimed)


def _method(world: World, real: Any) -> Any:
    owner = world.substitute(real.__self__)
    if type(owner) is Foreign:
        return owner
    if type(real) is types.MethodType and not isinstance(owner, _values.Substitute):
        return types.MethodType(world.substitute(real.__func__), owner)
    name = getattr(real, "__name__", "")
    if getattr(real.__self__, name, None) != real:
        return _foreign_instance(world, real)
    return lambda *args, **keywords: getattr(owner, name)(*args, **keywords)


def _routine(world: World, real: Any) -> Any:
    owner = getattr(real, "__self__", None)
    if owner is None or type(owner) is types.ModuleType:
        return _listed(world, real, module_of(real))
    return _method(world, real)


def _descriptor(world: World, real: Any) -> Any:
    """Such as dict.get. The audits see what one of these changes."""
    is_plain = real.__objclass__ in (dict, list, tuple, set, str, object)
    return real if is_plain else _foreign(world, module_of(real.__objclass__), real.__name__)


def _ufunc(world: World, real: np.ufunc) -> Any:
    """np.frompyfunc and Numba make them too, of any code."""
    for name in ("numpy", "scipy.special", "scipy.special._ufuncs"):
        if name in sys.modules and vars(sys.modules[name]).get(real.__name__) is real:
            return _values.replacement(real)
    return _foreign(world, "", real.__name__)


def _class(world: World, real: type) -> Any:
    module = module_of(real)
    if issubclass(real, BaseException) and not _catalogue.is_open(module):
        return real
    if not _catalogue.is_open(module):
        return _listed(world, real, module)
    if _classes.only_names_numbers(real):
        return real
    if _classes.can_mirror(real):
        return _classes.mirror(world, real)
    return _foreign(world, module, real.__name__)


def _array(world: World, real: Any) -> Any:
    if real.dtype == object:
        return _containers.outer_objects(world, real)
    if real.dtype.hasobject:
        return Foreign("it uses an array of records that hold objects")
    world.reads.array(real)
    return world.keeping_shape(_values.outer(real))


def _device_array(world: World, real: DeviceArray) -> Any:
    world.uses_device = True
    if real.dtype.kind not in "biufc" or real.dtype == np.float16:
        return Foreign(f"it uses a device array of {real.dtype}", uses_device=True)
    return world.keeping_shape(_values.outer(real.get() if world.is_on_host else real))


def _partial(world: World, real: "functools.partial[Any]") -> Any:
    function, args = world.substitute(real.func), world.substitute(real.args)
    copy = functools.partial(function, *args, **world.substitute(real.keywords))
    keywords = dict(copy.keywords)

    def audit() -> None:
        is_same = all(copy.keywords.get(name) is x for name, x in keywords.items())
        if vars(copy) or len(copy.keywords) != len(keywords) or not is_same:
            refuse("it changes a functools.partial that exists outside it")

    world.audits.append(audit)
    return copy


def _instance(world: World, real: Any) -> Any:
    cls, module = type(real), module_of(type(real))
    if issubclass(cls, _FIXED) or _classes.only_names_numbers(cls) or module == typing.__name__:
        return real
    if issubclass(cls, Transparent):
        return real.substituted(world.substitute)
    if _results.is_result(cls):
        return _results.Result(world, real)
    if id(real) in _INDEXERS:
        return _values.replacement(real)
    # SciPy has functions of these two types.
    is_of_uarray = module == "uarray" and cls.__name__ == "_Function"
    if cls.__name__ == "cython_function_or_method" or is_of_uarray:
        return _listed(world, real, module_of(real))
    for adopt in _values.adopters:
        if (adopted := adopt(real)) is not NotImplemented:
            world.reads.whole(real)
            return adopted
    if module.startswith("numba.") and not _catalogue.is_for_device(module):
        return _jitting.jitted(world, real) or _foreign_instance(world, real)
    if _classes.is_namespace(cls) or (_catalogue.is_open(module) and _classes.can_mirror(cls)):
        return _classes.outer_instance(world, real)
    return _foreign_instance(world, real)


_BY_TYPE: dict[type, Callable[[World, Any], Any]] = {
    types.FunctionType: _function,
    types.ModuleType: Module,
    types.MethodType: _method,
    types.MethodWrapperType: _method,
    **dict.fromkeys(_ROUTINES, _routine),
    types.MethodDescriptorType: _descriptor,
    types.WrapperDescriptorType: _descriptor,
    np.ufunc: _ufunc,
    np.ndarray: _array,
    np.memmap: _array,
    np.vectorize: _vectorizing.vectorized,
    DeviceArray: _device_array,
    tuple: lambda world, real: tuple(_containers.substitutes(world, real)),
    frozenset: lambda world, x: (
        x if PLAIN.issuperset(map(type, x)) else _foreign_instance(world, x)
    ),
    slice: lambda world, x: slice(*_containers.substitutes(world, (x.start, x.stop, x.step))),
    list: _containers.outer_list,
    set: _containers.outer_set,
    dict: _containers.outer_dict,
    collections.OrderedDict: _containers.outer_dict,
    collections.defaultdict: _containers.outer_dict,
    functools.partial: _partial,
    type(functools.cache(len)): CachedFunction,
}


def _make(world: World, real: Any) -> Any:
    if make := _BY_TYPE.get(type(real)):
        return make(world, real)
    if issubclass(type(real), types.ModuleType) and "__getattr__" not in vars(type(real)):
        return Module(world, real)
    return _class(world, real) if issubclass(type(real), type) else _instance(world, real)


def new_world(*, is_on_host: bool = False, joins_paths: bool = False) -> World:
    return World(_make, is_on_host=is_on_host, joins_paths=joins_paths)
