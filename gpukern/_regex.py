"""Regular expressions that are compiled when first used.

Compiling them all would take a fifth of `import gpukern`, and few are used by a program whose
kernels are in the cache.
"""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self._given = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._given), name)
        setattr(self, name, value)
        return value


def lazy(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As re.compile. Use the result's methods, since the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))
