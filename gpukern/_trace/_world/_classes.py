"""Mirrors of the user's classes, whose methods are copies.

An instance that the function makes is an ordinary one of the mirror. One that exists outside it
gets an empty instance of the mirror, which reads the real one's attributes and refuses to change.
"""

import abc
import enum
import functools
import types
import typing
from collections.abc import Callable
from typing import Any, NoReturn

from gpukern._trace._run import refuse
from gpukern._trace._world._caches import CachedProperty
from gpukern._trace._world._catalogue import is_open
from gpukern._trace._world._containers import (
    OuterDict,
    OuterList,
    fill_dict,
    fill_list,
    substitutes,
)
from gpukern._trace._world._foreign import Foreign
from gpukern._trace._world._reads import MISSING
from gpukern._trace._world._world import World

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # in type.__flags__
_METACLASSES = (type, abc.ABCMeta, enum.EnumType, type(typing.Protocol))
# A class with one of these is an array of its own kind, or does more than a mirror could show.
_UNMIRRORED = frozenset(
    {"__array__", "__array_ufunc__", "__array_function__", "__array_interface__"}
    | {"__array_priority__", "__array_wrap__", "__cuda_array_interface__", "__getattribute__"}
)
_LEFT_OUT = frozenset(
    {"__dict__", "__weakref__", "__slots__", "__set_name__", "__init_subclass__", "__del__"}
    | {"__annotations__", "__orig_bases__", "__parameters__", "__abstractmethods__", "_abc_impl"}
    | {"__annotate_func__", "__annotations_cache__", "__static_attributes__"}
)
_AS_THEY_ARE = ("__dataclass_fields__", "__dataclass_params__")  # for dataclasses' functions
_ENUM_INTERNALS = ("_member_map_", "_value2member_map_", "_member_type_", "_new_member_")


class Mirror(type):
    _gk_world: World

    def __setattr__(cls, name: str, value: object = None) -> NoReturn:
        refuse(f"it assigns to {cls.__name__}.{name}")

    __delattr__ = __setattr__

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        real = cls._gk_world.original(cls)
        if issubclass(real, enum.Enum) or hasattr(real, "__del__"):
            refuse(f"it makes a {cls.__name__}")
        return super().__call__(*args, **kwargs)


def _in_class(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def _is_data_descriptor(value: object) -> bool:
    return hasattr(type(value), "__set__") or hasattr(type(value), "__delete__")


def _own_attributes(real: object) -> dict[str, Any]:
    return object.__getattribute__(real, "__dict__") if type(real).__dictoffset__ else {}


def _slot(real: object, slot: Any, default: Any) -> Any:
    try:
        return slot.__get__(real)
    except AttributeError:
        return default


def _get_attribute(self: Any, name: str) -> Any:
    world = type(self)._gk_world
    real = world.originals.get(id(self), MISSING)
    if real is not MISSING:
        own = _own_attributes(real)
        if name == "__dict__":
            return world.substitute(own)
        shared = _in_class(type(real), name)
        if type(shared) is types.MemberDescriptorType:  # a slot
            value = world.reads.attribute(real, shared, _slot)
        else:
            value = MISSING if _is_data_descriptor(shared) else world.reads.item(own, name)
        if value is not MISSING:
            return world.substitute(value)
    return object.__getattribute__(self, name)


def _guarded(change: Callable[..., None]) -> Callable[..., None]:
    def guard(self: Any, name: str, *value: Any) -> None:
        if id(self) in type(self)._gk_world.originals:
            refuse(f"it assigns to the attribute {name} of an object that exists outside it")
        change(self, name, *value)

    return guard


class Mirrored:
    """The last base of each mirror."""

    __getattribute__ = _get_attribute
    __setattr__ = _guarded(object.__setattr__)
    __delattr__ = _guarded(object.__delattr__)

    def __getstate__(self) -> dict[str, Any]:
        """For the copy module, which would otherwise find an outer instance empty."""
        world = typing.cast(Mirror, type(self))._gk_world
        bases = type(world.original(self)).__mro__
        slots = [x for base in bases for x in vars(base).items()]
        names = [name for name, x in slots if type(x) is types.MemberDescriptorType]
        return self.__dict__ | {name: getattr(self, name) for name in names if hasattr(self, name)}


class _Numbers(enum.IntEnum):
    ONE = 1


class _Member:
    name = property(lambda self: self._name_)
    value = property(lambda self: self._value_)


class _Namespace:
    def __eq__(self, other: object) -> NoReturn:
        refuse("it compares namespaces")


class _Tuple(tuple[Any, ...]):
    __getattribute__ = _get_attribute


class _List(OuterList):
    __getattribute__ = _get_attribute


class _Dict(OuterDict):
    __getattribute__ = _get_attribute

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        refuse(f"it copies a {type(self).__name__}")


# What stands for a base that is not the user's. None is for one that adds nothing.
_BASES: dict[Any, type | None] = {
    **dict.fromkeys([object, abc.ABC, typing.Generic, typing.Protocol]),
    **{tuple: _Tuple, list: _List, dict: _Dict, enum.Enum: _Member},
    types.SimpleNamespace: _Namespace,
}


def is_namespace(cls: type) -> bool:
    is_of_argparse = cls.__module__ == "argparse" and cls.__name__ == "Namespace"
    return cls is types.SimpleNamespace or is_of_argparse


def only_names_numbers(cls: type) -> bool:
    """Whether it is an IntEnum with no code of the user's, which needs no mirror."""
    if cls.__bases__ != (enum.IntEnum,):
        return False
    added = vars(cls).keys() - vars(_Numbers).keys()
    return added <= typing.cast(enum.EnumType, cls).__members__.keys()


def can_mirror(cls: type) -> bool:
    return type(cls) in _METACLASSES and all(
        base in _BASES
        or (
            base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
            and is_open(str(base.__module__))
            and _UNMIRRORED.isdisjoint(vars(base))
        )
        for base in cls.__mro__
    )


def _member(world: World, name: str, value: Any) -> Any:
    kind, substitute = type(value), world.substitute
    if kind is property:
        return property(substitute(value.fget), substitute(value.fset), substitute(value.fdel), "")
    if kind is staticmethod or kind is classmethod:
        function = substitute(value.__func__)
        return function if type(function) is Foreign else kind(function)  # It would read its name.
    if kind is functools.cached_property:
        return CachedProperty(world, substitute(value.func), name)
    if name in ("__setattr__", "__delattr__"):
        return _guarded(substitute(value))
    return value if name in _AS_THEY_ARE else substitute(value)


def _namespace(real: type) -> dict[str, Any]:
    found = {
        name: value
        for name, value in vars(real).items()
        if name not in _LEFT_OUT and type(value) is not types.MemberDescriptorType
    }
    if issubclass(real, enum.Enum):
        found = {name: x for name, x in found.items() if name not in _ENUM_INTERNALS}
        found |= real.__members__
    return found


def _new_mirror(world: World, name: str, bases: list[type | None]) -> Mirror:
    return Mirror(name, (*filter(None, bases), Mirrored), {"_gk_world": world})


def mirror(world: World, real: type) -> Mirror:
    bases = [_BASES[x] if x in _BASES else world.substitute(x) for x in real.__bases__]
    if world.has_substitute(real):  # A base refers to it.
        return typing.cast(Mirror, world.substitute(real))
    cls = world.remember(real, _new_mirror(world, real.__name__, bases))
    world.reads.attribute(real, "__mro__")
    world.reads.items(vars(real).keys)
    world.reads.items(vars(real).values)
    # Methods come first: the rest may hold instances, and a dict of those needs their hashes.
    members = sorted(_namespace(real).items(), key=lambda x: type(x[1]) is not types.FunctionType)
    for name, value in members:
        type.__setattr__(cls, name, _member(world, name, value))
    return cls


def outer_instance(world: World, real: Any) -> Any:
    kind = type(real)
    if is_namespace(kind):
        cls: Any = _new_mirror(world, kind.__name__, [_Namespace])
    else:
        cls = world.substitute(kind)
    if world.has_substitute(real):  # Its class refers to it.
        return world.substitute(real)
    world.reads.items(lambda: (type(real), _own_attributes(real) if kind.__dictoffset__ else None))
    if issubclass(kind, tuple):
        instance: Any = tuple.__new__(cls, substitutes(world, tuple.__iter__(real)))
    elif issubclass(kind, list):
        fill_list(world, real, instance := world.remember(real, list.__new__(cls)))
    elif issubclass(kind, dict):
        fill_dict(world, real, instance := world.remember(real, dict.__new__(cls)))
    else:
        instance = object.__new__(cls)

    def audit() -> None:
        for name in object.__getattribute__(instance, "__dict__"):
            refuse(f"it assigns to the attribute {name} of an object that exists outside it")

    world.audits.append(audit)
    return instance
