"""Random numbers that are the same everywhere, which NumPy's generators do not promise."""

import zlib

import numpy as np


class Draws:
    """Arrays of `count` numbers. The label is the seed."""

    def __init__(self, label, count):
        self.count = count
        self._position = zlib.crc32(label.encode()) << 32

    def bits(self, width=64):
        """SplitMix64 of a counter."""
        x = np.arange(self._position, self._position + self.count, dtype=np.uint64)
        self._position += self.count
        x *= 0x9E3779B97F4A7C15
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
        x = (x ^ x >> 27) * 0x94D049BB133111EB
        return (x ^ x >> 31) >> 64 - width

    def below(self, limit):
        return self.bits() % limit

    def between(self, low, high):
        """Floats. Each step is one correctly rounded operation."""
        return low + (high - low) * (self.bits(53).astype(np.float64) / 2**53)

    def among(self, values):
        return np.array(values, np.uint64)[self.below(len(values))]

    def mix(self, *arrays):
        """At each position, the element of one of the arrays."""
        return np.stack(arrays)[self.below(len(arrays)), np.arange(self.count)]

    def ragged(self, width):
        """Bits that often end in a run of zeros or ones, as ties and long carries need."""
        bits, tail = self.bits(width), (1 << self.below(width)) - 1
        return self.mix(bits, bits & ~tail, bits & ~tail, bits | tail)
