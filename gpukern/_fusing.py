"""gk.fuse and the eager functions, which import the tracer when they are first used."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

P = ParamSpec("P")


def fuse(function: Callable[P, Any], /) -> Callable[P, Any]:
    """Runs a NumPy function of device arrays in as few launches as its reductions allow.

    It returns new device arrays and NumPy scalars, one or a tuple of them. Numbers, and whatever
    the function reads from outside, may change between calls. A function that cannot be traced is
    called as it is, with a PerformanceWarning that says why.

    Examples
    --------
    >>> import gpukern as gk
    >>> distance = gk.fuse(lambda a, b: abs(a - b).max())
    >>> print(distance(gk.asarray([1.0, 5.0]), gk.asarray([2.0, 2.0])))
    3.0
    """
    if not callable(function):
        raise TypeError(f"fuse() takes a function, not {type(function).__name__}")
    from gpukern._trace import Fused

    return Fused(function)


@functools.lru_cache(maxsize=1024)
def eager(function: Callable[..., Any], otherwise: Callable[..., Any]) -> Callable[..., Any] | None:
    """What runs a function of NumPy's or SciPy's on device arrays, if the tracer knows it."""
    from gpukern._trace import Eager

    return Eager(function, otherwise) if Eager.knows(function) else None
