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

__all__ = [
    "Method",
    "Tableau",
    "find_method",
    "first_method",
    "for_leg",
    "method_name",
    "require_mass",
]


def _built_in_explicit(name: str) -> Method:
    return explicit_method(TABLEAUS[name]())


AUTO_METHODS = ("RK45", "RKC2", "Rodas5P", "BDF")


@functools.cache
def for_leg(name: str) -> Method:
    """One of AUTO_METHODS, as "auto" runs it."""
    degree = max(_named(other).degree for other in AUTO_METHODS)
    return _named(name)._replace(leg_name=name, others_degree=degree)


def _auto(name: str) -> Method:
    return for_leg("RK45")


# Each function gets the name, and is called when that is first used.
_MAKERS: dict[str, Callable[[str], Method]] = {
    **dict.fromkeys(TABLEAUS, _built_in_explicit),
    "RKC2": rkc,
    "Rodas5P": rodas,
    "Radau": radau,
    "BDF": bdf,
    "auto": _auto,
    "LSODA": _auto,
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
    return "auto" if name == "LSODA" else name


def require_mass(method: str | type | Tableau) -> None:
    if not find_method(method).takes_mass and method_name(method) != "auto":
        raise ValueError(
            f'mass needs method="Rodas5P", "Radau" or "auto", not {method_name(method)}'
        )


def find_method(method: str | type | Tableau) -> Method:
    return explicit_method(method) if isinstance(method, Tableau) else _named(method_name(method))


def first_method(method: str | type | Tableau, has_mass: bool) -> Method:
    """With a mass matrix, "auto" has nothing to switch to."""
    if has_mass and method_name(method) == "auto":
        return for_leg("Rodas5P")
    return find_method(method)
