"""Binary floating-point formats, handled as bits because NumPy lacks some of them."""

import math
from typing import NamedTuple

import numpy as np


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int

    @property
    def bias(self):
        return (1 << self.exponent_bits - 1) - 1

    @property
    def sign(self):
        return 1 << self.exponent_bits + self.fraction_bits

    @property
    def infinity(self):
        return self.sign - (1 << self.fraction_bits)

    @property
    def dtype(self):
        return np.dtype(f"uint{self.sign.bit_length()}")

    def encode(self, magnitude):
        """The bits of a positive number, rounded down; infinity if it is too large."""
        exponent = max(math.frexp(magnitude)[1] - 1, 1 - self.bias)
        significand = int(math.ldexp(magnitude, self.fraction_bits - exponent))
        return min((exponent + self.bias - 1 << self.fraction_bits) + significand, self.infinity)

    def decode(self, bits):
        if self == BFLOAT:
            return SINGLE.decode(bits.astype(np.uint32) << 16)
        with np.errstate(invalid="ignore"):  # Widening a signalling NaN sets the flag.
            return bits.astype(self.dtype).view(f"f{self.dtype.itemsize}").astype(np.float64)

    def is_nan(self, bits):
        return bits & self.sign - 1 > self.infinity

    def with_one_nan(self, bits):
        return np.where(self.is_nan(bits), self.sign - 1, bits)

    def ulps_between(self, first, second):
        a, b = (bits.astype(np.uint64) & self.sign - 1 for bits in (first, second))
        return np.where((first ^ second) & self.sign, a + b, np.maximum(a, b) - np.minimum(a, b))


HALF, BFLOAT, SINGLE, DOUBLE = Format(5, 10), Format(8, 7), Format(8, 23), Format(11, 52)
OF_DTYPE = {"float16": HALF, "float32": SINGLE, "float64": DOUBLE}
