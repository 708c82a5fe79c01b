"""The table, filled. That waits for its first use, to keep `import gpukern` quick."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from gpukern._array._numpy._table import FUNCTIONS, Entry


@functools.cache
def entries() -> Mapping[Callable[..., Any], Entry]:
    # Each of these adds its functions.
    from gpukern._array._numpy import (  # noqa: F401
        _arranging,
        _calculating,
        _making,
        _multiplying,
        _reducing,
        _selecting,
        _viewing,
    )

    return FUNCTIONS
