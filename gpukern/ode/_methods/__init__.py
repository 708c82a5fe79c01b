"""The methods, by name."""

import functools
from collections.abc import Callable

from gpukern.ode._methods._built_in import TABLEAUS
from gpukern.ode._methods._explicit import explicit_method
from gpukern.ode._methods._method import Method
from gpukern.ode._methods._tableau import Tableau

__all__ = ["Method", "Tableau", "find_method"]


def _built_in_explicit(name: str) -> Method:
    return explicit_method(TABLEAUS[name]())


# Each function gets the name, and is called when that is first used.
_MAKERS: dict[str, Callable[[str], Method]] = dict.fromkeys(TABLEAUS, _built_in_explicit)


@functools.cache
def _named(name: str) -> Method:
    return _MAKERS[name](name)


def find_method(method: str | Tableau) -> Method:
    if isinstance(method, Tableau):
        return explicit_method(method)
    if not isinstance(method, str) or method not in _MAKERS:
        raise ValueError(
            f"method must be one of {', '.join(_MAKERS)}, or a gk.ode.Tableau, not {method!r}. "
            "All are explicit: there is none for stiff problems"
        )
    return _named(method)
