"""Which function of ours serves for each of NumPy's, SciPy's and Python's on traced values."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from gpukern._trace._run import current

Implementation = Callable[..., Any]
F = TypeVar("F", bound=Implementation)

_by_function: dict[Any, Implementation] = {}
_by_name: dict[str, Implementation] = {}  # of modules that may never be imported
unconditional: dict[Any, Implementation] = {}


def implements(*functions: Any, always: bool = False) -> Callable[[F], F]:
    """Each is a function, a ufunc or its method (np.add.at), or a name such as "scipy.fft.fft".

    Ours gets the user's arguments as they are, but for the keyword `out`, if one of them is traced.
    With `always` it gets all calls.
    """

    def register(implementation: F) -> F:
        for function in functions:
            table = _by_name if isinstance(function, str) else _by_function
            table[function] = implementation
            if always:
                unconditional[function] = implementation
        return implementation

    return register


def _named(name: str) -> Any:
    """None unless its module has been imported."""
    module, _, attribute = name.rpartition(".")
    return vars(sys.modules[module]).get(attribute) if module in sys.modules else None


def implementation_of(function: Any) -> Implementation | None:
    if function not in _by_function:
        for name in list(_by_name):
            if (found := _named(name)) is not None and (ours := _by_name.pop(name, None)):
                _by_function[found] = ours
    return _by_function.get(function)


def forwarding(function: Any, implementation: Implementation, *leading: Any) -> None:
    """Registers one of a family, which gets `leading` before the user's arguments."""
    implements(function)(functools.partial(implementation, *leading))


def count_operation() -> None:
    if run := current.get(None):
        run.count_operation()
