"""The substitute for all that is not known to be pure. It can be passed around, but not used."""

from typing import Any, NoReturn

from gpukern._trace._run import refuse

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_USES = (
    "call getattribute setattr delattr bool eq ne lt le gt ge len iter next reversed contains "
    "getitem setitem delitem enter exit neg pos abs invert int float complex index round trunc "
    "floor ceil repr str format dir array array_ufunc array_function"
)


class Foreign:
    __slots__ = ("reason", "uses_device")

    def __init__(self, reason: str, *, uses_device: bool = False) -> None:
        object.__setattr__(self, "reason", reason)
        object.__setattr__(self, "uses_device", uses_device)


def _refuse_use(self: Foreign, /, *args: Any, **kwargs: Any) -> NoReturn:
    read = object.__getattribute__
    refuse(read(self, "reason"), uses_device=read(self, "uses_device"))


for _name in (*_USES.split(), *(side + x for x in _OPERATORS.split() for side in ("", "r"))):
    setattr(Foreign, f"__{_name}__", _refuse_use)
