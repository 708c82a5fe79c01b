"""A NaN of our own, which stands in the elements of np.empty that a function has not assigned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BITS = 0x7FFD_6B5A << 32  # Arithmetic keeps them, and so does single precision.
UNASSIGNED = float(np.uint64(_BITS).view(float))
_SPARE_BLOCKS, _MOST_SPARE_BYTES = 4, 1 << 16


def mark_free_memory(size: int, dtype: np.dtype[Any]) -> None:
    """NumPy reuses the blocks that it freed last, so the next np.empty of this size is likely to
    have the mark."""
    if size * dtype.itemsize <= _MOST_SPARE_BYTES:
        blocks = [np.empty(size, dtype) for _ in range(_SPARE_BLOCKS)]
        for block in blocks:
            block.view(block.real.dtype).fill(UNASSIGNED)


def describe_unassigned(result: NDArray[Any]) -> str | None:
    """It follows a function's name. None if no element has the mark."""
    if result.dtype.kind not in "fc":
        return None
    with np.errstate(invalid="ignore"):
        bits = np.abs(result.real.astype(float)).reshape(-1).view(np.uint64)
    if not (places := np.flatnonzero(bits == _BITS)).size:
        return None
    others = f" and {places.size - 1} more" if places.size > 1 else ""
    return (
        f"leaves component {places[0]}{others} of the {result.size} in its result unassigned, as "
        "np.empty made it"
    )
