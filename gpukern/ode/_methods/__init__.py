"""The methods, by name."""

import functools
import sys
from collections.abc import Callable

from gpukern.ode._methods._built_in import TABLEAUS
from gpukern.ode._methods._chebyshev import rkc
from gpukern.ode._methods._explicit import explicit_method
from gpukern.ode._methods._implicit import bdf, radau, rodas
from gpukern.ode._methods._method import Method
from gpukern.ode._methods._tableau import Tableau

__all__ = ["Method", "Tableau", "find_method", "method_name", "require_mass"]


def _built_in_explicit(name: str) -> Method:
    return explicit_method(TABLEAUS[name]())


# Each function gets the name, and is called when that is first used.
_MAKERS: dict[str, Callable[[str], Method]] = {
    **dict.fromkeys(TABLEAUS, _built_in_explicit),
    "RKC2": rkc,
    "Rodas5P": rodas,
    "Radau": radau,
    "BDF": bdf,
}


@functools.cache
def _named(name: str) -> Method:
    return _MAKERS[name](name)


def _is_scipys(method: type) -> bool:
    """A subclass may step in another way, so it does not count."""
    return getattr(sys.modules.get("scipy.integrate"), method.__name__, None) is method


def method_name(method: str | type | Tableau) -> str:
    if isinstance(method, Tableau):
        return method._name
    name = method.__name__ if isinstance(method, type) and _is_scipys(method) else method
    if not isinstance(name, str) or name not in _MAKERS:
        raise ValueError(
            f"method must be one of {', '.join(_MAKERS)}, or a gk.ode.Tableau, not {method!r}"
        )
    return name


def require_mass(method: str | type | Tableau) -> None:
    if not find_method(method).takes_mass:
        raise ValueError(f'mass needs method="Rodas5P" or "Radau", not {method_name(method)}')


def find_method(method: str | type | Tableau) -> Method:
    return explicit_method(method) if isinstance(method, Tableau) else _named(method_name(method))
