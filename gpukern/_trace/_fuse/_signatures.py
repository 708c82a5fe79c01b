"""Which of a call's values are traced and which are fixed, and the versions for those."""

import contextlib
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from gpukern._trace._fuse._calls import FlatCall, Layout, is_array, is_in_c_order, is_plain
from gpukern._trace._fuse._versions import AS_IT_IS, Builder, Version
from gpukern._trace._graph import Node, Op, in_order
from gpukern._trace._run import Identity, Untraceable
from gpukern._trace._tracer import Trace, Variable, trace

MAX_VERSIONS = 64

_INTEGERS = frozenset([int, *(np.dtype(code).type for code in "bBhHiIlLqQ")])
_INEXACT = frozenset([float, complex, *(np.dtype(code).type for code in "fdFD")])

Places = frozenset[int]  # among the values


def _variable(value: Any) -> Variable:
    if not is_array(value):
        return Variable((), type(value), not isinstance(value, np.generic))
    if value.dtype.type not in _INTEGERS | _INEXACT | {np.bool_}:
        raise Untraceable(f"it is given an array of {value.dtype}")
    dtype = value.dtype.newbyteorder("=")
    return Variable(value.shape or (1,), dtype, is_in_c_order=is_in_c_order(value))


def _makes_inexact(node: Node) -> bool:
    return node.function == "cast" and node.dtype.kind in "fc"


def _used_as_integers(traced: Trace) -> Places:
    """Python's never wrap, and raise errors where they do not fit. That takes their values."""
    users = [node for node in in_order(traced.roots) if not _makes_inexact(node)]
    used = [*traced.roots, *(x for user in users for x in user.inputs)]
    numbers = [x for x in used if x.op is Op.INPUT and not x.shape]
    return frozenset(x.detail for x in numbers if x.dtype.kind in "iu")


def _may_compare_arrays(traced: Trace) -> bool:
    """An argument has a stand-in of its own, even if it is the very array that another has."""
    kinds = [(x.shape, x.dtype) for x in traced.variables.values() if x.shape]
    if Identity.OBJECTS in traced.identities_tested:
        return any(traced.arrays[kind] > 1 for kind in kinds)
    has_twin = any(traced.arrays[kind] > kinds.count(kind) for kind in kinds)
    return has_twin and Identity.OUTER in traced.identities_tested


def _identity(value: Any) -> Hashable:
    """Unlike ==, it tells 0.0 from -0.0, and finds a NaN again."""
    if isinstance(value, np.generic):
        return value.tobytes()
    return value if isinstance(value, type) else repr(value)


class Signature:
    """Calls with one layout, whose arrays have the same shapes, dtypes, devices and contiguity, and
    whose other values have the same types. A number is fixed only if tracing needs its value."""

    def __init__(
        self,
        function: Any,
        name: str,
        layout: Layout,
        values: Sequence[Any],
        *,
        for_any_shape: bool,
    ) -> None:
        def places(test: Any) -> Places:
            return frozenset(k for k, value in enumerate(values) if test(value))

        self._function = FlatCall(function, layout, places(lambda x: is_array(x) and not x.shape))
        self._builder = Builder(self._function, name, for_any_shape=for_any_shape)
        self._integers = places(lambda x: type(x) in _INTEGERS)
        self._inexact = places(lambda x: type(x) in _INEXACT)
        self._options = places(is_plain) - self._integers - self._inexact
        self._objects = places(lambda x: not is_array(x) and not is_plain(x))
        self._fixed = self._options  # The objects are too.
        # Objects are not in the key, so that those that the caller has dropped do not pile up.
        self._versions: dict[Hashable, tuple[Version, list[Any]]] = {}
        self._refused: set[Hashable] = set()
        self.only: Version | None = None  # if one serves whatever the values are

    @property
    def table_bytes(self) -> int:
        return sum(version.table_bytes for version, _ in list(self._versions.values()))

    @staticmethod
    def _key(values: Sequence[Any], places: Iterable[int]) -> Hashable:
        return tuple([(k, _identity(values[k])) for k in places])

    def note_refusal(self, values: Sequence[Any]) -> None:
        """Calls with the same options are not traced again."""
        if len(self._refused) >= MAX_VERSIONS:
            self._refused.clear()
        self._refused.add(self._key(values, self._options))

    def version_for(self, values: Sequence[Any]) -> Version:
        """It raises Untraceable, unless that has been noted."""
        objects = [values[k] for k in self._objects]
        version, given = self._versions.get(self._key(values, self._fixed), (None, []))
        if version and all(map(operator.is_, given, objects)) and version.is_current():
            return version
        if self._refused and self._key(values, self._options) in self._refused:
            return AS_IT_IS
        traced, fixed = self._trace(values)
        version = self._builder.build(traced, values)
        if len(self._versions) >= MAX_VERSIONS:
            self._versions.clear()
        self._fixed = fixed
        self._versions[self._key(values, fixed)] = version, objects
        serves_all = not objects and (not fixed or (version is AS_IT_IS and not self._options))
        self.only = version if serves_all else None
        return version

    def _trace(self, values: Sequence[Any]) -> tuple[Trace, Places]:
        fixed = self._fixed
        for more in (self._integers, self._inexact):
            if not more <= fixed:
                with contextlib.suppress(Untraceable):
                    return self._trace_with(values, fixed)
                fixed |= more
        return self._trace_with(values, fixed)

    def _trace_with(self, values: Sequence[Any], fixed: Places) -> tuple[Trace, Places]:
        real = fixed | self._objects
        given = [x if k in real else _variable(x) for k, x in enumerate(values)]
        traced = trace(self._function, given, several=True)
        if _may_compare_arrays(traced):
            raise Untraceable("it may ask with `is` whether an argument is another of its arrays")
        if self._integers - fixed and (more := _used_as_integers(traced)):
            return self._trace_with(values, fixed | more)
        return traced, fixed
