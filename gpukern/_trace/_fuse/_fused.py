"""What gk.fuse makes of a function."""

import functools
import sys
import types
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from gpukern._core import DeviceArray
from gpukern._errors import PerformanceWarning
from gpukern._trace import _places
from gpukern._trace._fuse._calls import flatten, is_array, is_in_c_order, is_plain
from gpukern._trace._fuse._signatures import Signature
from gpukern._trace._run import Transparent, Untraceable

MAX_SIGNATURES = 256
MAX_TABLE_BYTES = 2**30  # of all but the newest signature, such as the factors of their FFTs


def _kind(value: Any) -> Any:
    if not is_array(value):
        return type(value)
    device = value.device if type(value) is DeviceArray else None
    return value.shape, value.dtype, device, is_in_c_order(value)


class Fused(Transparent):
    # Whether to spend launches on keeping shapes out of the code, so that new ones compile nothing.
    for_any_shape = False

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._name = str(getattr(function, "__name__", type(function).__name__))
        self._signatures: dict[Hashable, Signature] = {}
        self._warned: set[tuple[str, int]] = set()

    def substituted(self, substitute: Callable[[Any], Any]) -> Any:
        return substitute(self.__wrapped__)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        values: Sequence[Any] = (*args, *keywords.values()) if keywords else args
        kinds: list[Any] = [*keywords]
        for x in values:  # A comprehension, or _kind(), would cost a call.
            is_ours = type(x) is DeviceArray
            kinds.append((x.shape, x.dtype, x.device, x._contiguous) if is_ours else type(x))
        signature = self._signatures.get(tuple(kinds))
        if signature is None:
            signature, values = self._signature_for(tuple(kinds), args, keywords)
        version = signature.only
        if version is None or not version.is_current():
            try:
                version = signature.version_for(values)
            except Untraceable as error:
                version, refusal = None, error
            if version is None:
                result = self._call_refused(refusal, values, args, keywords)
                signature.note_refusal(values)
                return result
        return version.run(values) if version.run else self._call_unfused(args, keywords)

    def _call_unfused(self, args: Any, keywords: dict[str, Any]) -> Any:
        return self.__wrapped__(*args, **keywords)

    def _signature_for(
        self, kinds: Hashable, args: Sequence[Any], keywords: dict[str, Any]
    ) -> tuple[Signature, list[Any]]:
        layout, values = flatten(args, keywords)
        given = (*args, *keywords.values())
        are_values = all(type(x) is DeviceArray or is_plain(x) for x in given)
        key = kinds if are_values else (layout, *map(_kind, values))
        if (signature := self._signatures.get(key)) is None:
            held = sum(x.table_bytes for x in list(self._signatures.values()))
            if len(self._signatures) >= MAX_SIGNATURES or held > MAX_TABLE_BYTES:
                self._signatures.clear()
            signature = Signature(
                self.__wrapped__, self._name, layout, values, for_any_shape=self.for_any_shape
            )
            self._signatures[key] = signature
        return signature, values

    def _call_refused(
        self, refusal: Untraceable, values: Sequence[Any], args: Any, keywords: dict[str, Any]
    ) -> Any:
        """The call comes first: if it fails too, it is the error that matters."""
        _places.place_at_definition(refusal, self.__wrapped__)
        message = f"{self._name}() is not fused, since {refusal.reason}"
        is_on_device = refusal.uses_device or any(type(x) is DeviceArray for x in values)
        try:
            result = self.__wrapped__(*args, **keywords)
        except Exception as error:
            if is_on_device and repr(refusal.__cause__) != repr(error):
                error.add_note(f"{message} ({refusal.file}, line {refusal.line})")
            raise
        place = refusal.file, refusal.line
        if is_on_device and place not in self._warned:
            self._warned.add(place)
            warnings.warn_explicit(message, PerformanceWarning, *place)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name, as a function is, if that name is this object's."""
        found: Any = sys.modules.get(self.__module__)
        name = getattr(self, "__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Fused, (self.__wrapped__,))

    def __repr__(self) -> str:
        return f"<fused {self._name}>"
