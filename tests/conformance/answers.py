"""What a device computed for one instruction form or kernel, and how two such answers compare."""

from typing import NamedTuple

import numpy as np
from conformance.formats import OF_DTYPE, Format
from conformance.tolerances import Tolerance

SHOWN = 4


class Answer(NamedTuple):
    bits: np.ndarray  # A row for each case, with every NaN made the same one.
    format: Format | None = None
    tolerance: Tolerance | None = None
    operands: np.ndarray | None = None  # Their bits, a row for each case; for messages.

    @classmethod
    def of_array(cls, array, tolerance=None, operands=None):
        bits, format = array.view(f"u{array.itemsize}"), OF_DTYPE.get(array.dtype.name)
        bits = format.with_one_nan(bits) if format else bits
        return cls(bits.reshape(-1, 1), format, tolerance, operands)

    def _agrees(self, expected):
        same = self.bits == expected
        if self.tolerance is None:
            return same
        format, (ulps, absolute) = self.format, self.tolerance
        ours, theirs = format.decode(self.bits), format.decode(expected)
        with np.errstate(invalid="ignore", over="ignore"):
            near = abs(ours - theirs) < absolute
        # Equal numbers with different bits are the two zeros.
        near |= (format.ulps_between(self.bits, expected) <= ulps) & (ours != theirs)
        return same | near & np.isfinite(ours) & np.isfinite(theirs)

    def difference(self, expected):
        """How this departs from the GPU's bits, in words; None if it does not."""
        if self.bits.shape != expected.shape:
            return f"{len(self.bits)} results, but the GPU gave {len(expected)}"
        wrong = np.flatnonzero(~self._agrees(expected).all(axis=1))
        if not wrong.size:
            return None
        lines = [f"{wrong.size} of {len(expected)} differ; {self.tolerance or 'no tolerance'}"]
        for i in wrong[:SHOWN]:
            case = f"element {i}" if self.operands is None else _hexadecimal(self.operands[i])
            lines.append(f"{case} -> {self._show(self.bits[i])}, GPU {self._show(expected[i])}")
        return "\n    ".join(lines)

    def _show(self, row):
        return _hexadecimal(row) + (f" {self.format.decode(row).tolist()}" if self.format else "")


def _hexadecimal(row):
    return " ".join(map(hex, row.tolist()))


def differences(answers, compare):
    """A report on the answers for which `compare(name, answer)` has something to say."""
    found = ((name, compare(name, answer)) for name, answer in answers.items())
    return "\n".join(f"{name}: {difference}" for name, difference in found if difference)
