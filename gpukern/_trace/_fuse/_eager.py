"""A function of NumPy's or SciPy's on device arrays, run from what the tracer knows of it."""

from collections.abc import Callable, Sequence
from typing import Any

from gpukern._trace._fuse._fused import Fused
from gpukern._trace._run import Untraceable
from gpukern._trace._values import implementation_of

# Is given the function, its args and keywords, and why it is not traced.
Otherwise = Callable[[Callable[..., Any], Any, dict[str, Any], str], Any]


class Eager(Fused):
    """A program may call it with ever new shapes, as it would any function of arrays."""

    for_any_shape = True

    def __init__(self, function: Callable[..., Any], otherwise: Otherwise) -> None:
        super().__init__(function)
        self._otherwise = otherwise

    @staticmethod
    def knows(function: Callable[..., Any]) -> bool:
        return implementation_of(function) is not None

    def _call_unfused(self, args: Any, keywords: dict[str, Any]) -> Any:
        return self._otherwise(self.__wrapped__, args, keywords, "it cannot be traced")

    def _call_refused(
        self, refusal: Untraceable, values: Sequence[Any], args: Any, keywords: dict[str, Any]
    ) -> Any:
        return self._otherwise(self.__wrapped__, args, keywords, refusal.reason)
