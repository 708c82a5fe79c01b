"""Copies of Python functions, whose globals, cells, defaults and builtins are substitutes."""

import builtins
import contextlib
import functools
import sys
import types
from typing import Any, NoReturn

from gpukern._trace import _values
from gpukern._trace._graph import Node
from gpukern._trace._helpers import CannotJoin
from gpukern._trace._run import Untraceable, current, refuse
from gpukern._trace._world._catalogue import is_standard
from gpukern._trace._world._code import identities_tested, objection_to
from gpukern._trace._world._reads import MISSING
from gpukern._trace._world._world import PLAIN, World

MAX_CALL_DEPTH = 100


class Names(dict[str, Any]):
    """A copy's builtins. Its globals are all but empty, so the real ones are looked up here too:
    unlike globals, builtins may be any mapping."""

    __slots__ = ("real_builtins", "real_globals", "world")

    def __init__(self, world: World, function: Any) -> None:
        self.world = world
        self.real_globals, self.real_builtins = function.__globals__, function.__builtins__
        self["__import__"] = self._import
        world.to_clear.append(self)

    def __missing__(self, name: str) -> Any:
        value = self.world.reads.item(self.real_globals, name)
        if value is MISSING:
            value = self.world.reads.item(self.real_builtins, name)
        if value is MISSING:
            raise KeyError(name)
        value = self[name] = self.world.substitute(value)
        return value

    def _import(
        self, name: str, _globals: Any = None, _locals: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        """The import is real. It happens only once, so the function would do no more than this."""
        module = builtins.__import__(name, self.real_globals, None, names, level)
        for key in name, module.__name__:  # A module that is taken out of these is run anew.
            self.world.reads.item(sys.modules, key)
        return self.world.substitute(module)


def is_users(frame: types.FrameType) -> bool:
    """Whether it runs a copy, of code that neither the standard library has nor generated."""
    if type(frame.f_builtins) is not Names or frame.f_code.co_qualname.startswith("__create_fn__"):
        return False
    package = str(frame.f_globals["__name__"]).partition(".")[0]
    return not is_standard(package) and not package.startswith("namedtuple_")


def _cell(world: World, real: types.CellType) -> types.CellType:
    try:
        contents = world.reads.attribute(real, "cell_contents")
    except ValueError:  # It is empty, and may be filled later.
        world.reads.is_incomplete = True
        return types.CellType()
    return types.CellType(world.substitute(contents))


def _copy(world: World, real: types.FunctionType) -> types.FunctionType:
    read = world.reads.attribute
    code = read(real, "__code__")
    if objection := objection_to(code):
        refusal = Untraceable(objection.reason)
        refusal.file, refusal.line = code.co_filename, objection.line
        current.get().note_refusal(refusal)
        raise refusal
    world.identities_tested |= identities_tested(code)
    scope = {"__name__": real.__globals__.get("__name__"), "__builtins__": Names(world, real)}
    defaults = world.substitute(read(real, "__defaults__"))
    cells = tuple(_cell(world, cell) for cell in real.__closure__ or ())
    copy = types.FunctionType(code, scope, real.__name__, defaults, cells)
    if code.co_kwonlyargcount and (named := read(real, "__kwdefaults__")):
        copy.__kwdefaults__ = dict(world.substitute(named))
    return copy


def fixed_nodes(world: World, values: list[Any]) -> set[Node] | None:
    """The nodes in these values, or None if one of them could be changed by what it is given to."""
    nodes, pending, seen = set(), list(values), set()
    while pending:
        value = pending.pop()
        cls = type(value)
        if cls is _values.Scalar:
            nodes.add(value.node)
        elif cls in PLAIN or id(value) in world.originals or id(value) in seen:
            continue
        elif cls is tuple:
            pending += value
        elif cls is types.MethodType:
            pending += value.__func__, value.__self__
        elif cls is types.FunctionType and not objection_to(value.__code__):
            seen.add(id(value))
            pending += [cell.cell_contents for cell in value.__closure__ or ()]
            pending += *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
            pending += vars(value).values()
        elif cls is not _values.Array or not value.memory.is_outer:
            return None
    return nodes


class Function:
    """The copy is made on the first call. It is hidden, since a function takes any attribute."""

    __slots__ = ("_copy", "_real", "_world")
    _copy: Any
    _real: Any
    _world: World

    def __init__(self, world: World, real: types.FunctionType) -> None:
        object.__setattr__(self, "_world", world)
        object.__setattr__(self, "_real", real)
        object.__setattr__(self, "_copy", None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        world, copy = self._world, self._copy
        if copy is None:
            copy = _copy(world, self._real)
            object.__setattr__(self, "_copy", copy)
        if world.depth >= MAX_CALL_DEPTH:
            refuse(f"its calls are nested more than {MAX_CALL_DEPTH} deep")
        world.depth += 1
        try:
            if world.joins_paths and world.depth > 1:
                given = fixed_nodes(world, [*args, *kwargs.values()])
                with contextlib.suppress(CannotJoin):
                    if given is not None:
                        call = functools.partial(copy, *args, **kwargs)
                        return current.get().join(call, given, may_require=True)
            return copy(*args, **kwargs)
        finally:
            world.depth -= 1

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name in ("__name__", "__qualname__"):
            return getattr(self._real, name)
        value = self._world.reads.attribute(self._real, name)
        if value is MISSING:
            raise AttributeError(f"'function' object has no attribute {name!r}")
        return self._world.substitute(value)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        refuse(f"it assigns to {self._real.__name__}.{name}")

    __delattr__ = __setattr__

    def __reduce__(self) -> str:
        return str(self._real.__name__)  # To the copy module, a name means "itself".
