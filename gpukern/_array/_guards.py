"""Rows of one allocation with gaps between them, so that overrunning a row is a fault."""

import numpy as np

from gpukern._core import Device, DeviceArray, current_device, empty, guard_rows

_GAP_UNIT = 256  # keeps the first row as aligned as any allocation
_LONGEST_GAP = 4096


def guard_bytes(device: Device, row_bytes: int) -> int:
    """The gap after each row: about a row's length, or 0 if the device checks no accesses."""
    if not device._checks_accesses:
        return 0
    units = max(1, -(-row_bytes // _GAP_UNIT))
    return min(units * _GAP_UNIT, _LONGEST_GAP)


def guarded_rows(rows: int, row_bytes: int) -> DeviceArray:
    """New bytes of shape (rows, row_bytes + gap), whose gaps no kernel may access.

    A fault counts elements in the dtype of the view that the kernel was given.
    """
    gap = guard_bytes(current_device(), row_bytes)
    shape = (rows, row_bytes + gap)
    if not gap or rows <= 0:
        return empty(shape, np.uint8)
    whole = empty(gap + rows * shape[1], np.uint8)  # with a gap before the first row too
    guard_rows(whole, row_bytes, gap)
    return whole[gap:].reshape(shape)
