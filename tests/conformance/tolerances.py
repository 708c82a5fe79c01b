"""Every tolerance of the conformance tests. What has none here must agree bit for bit.

The one exception is the sign and payload of a NaN that floating-point arithmetic returns, which PTX
leaves open: any NaN equals any other, and no number. Moves, selections, loads, stores and shuffles
must keep even those.
"""

from typing import NamedTuple


class Tolerance(NamedTuple):
    """Two numbers agree if they are within either bound."""

    ulps: int = 0
    absolute: float = 0


# The CPU device computes these almost exactly, so the bounds are the GPU's own errors.
INSTRUCTIONS = {
    "div.f32": Tolerance(2),
    "rcp.f32": Tolerance(1),
    "sqrt.f32": Tolerance(1),
    "rsqrt.f32": Tolerance(2),
    "ex2.f32": Tolerance(2),
    "lg2.f32": Tolerance(4, 2**-22),
    "tanh.f32": Tolerance(2**13),  # A relative error of 2^-11.
    "sine within 2 pi": Tolerance(0, 2**-20.5),
    "sine within 100 pi": Tolerance(0, 2**-14.7),
    "rsqrt.f64": Tolerance(2),
    "upper word of f64": Tolerance(1 << 32),
    "16 bits": Tolerance(1),
}

# The math library is built on those instructions, ptxas fuses some of its products and sums, and
# its code changes between NVRTC versions.
LIBRARY_DEFAULT = Tolerance(4)
LIBRARY = {
    # Near their zeros, these are only accurate in absolute terms.
    "float": dict.fromkeys(["j0", "j1", "jn", "y0", "y1", "yn", "lgamma"], Tolerance(8, 2.2e-6)),
    "double": dict.fromkeys(["j0", "j1", "jn", "y0", "y1", "yn", "lgamma"], Tolerance(8, 5e-12)),
}
# What --use_fast_math turns into bare instructions, for arguments up to 2 pi.
FAST_LIBRARY = {
    **dict.fromkeys(["sin", "cos", "sine_of_pair", "cosine_of_pair"], Tolerance(0, 2**-20.5)),
    **dict.fromkeys(["log", "log2", "log10"], INSTRUCTIONS["lg2.f32"]),
    "tan": Tolerance(2**9, 2**-20),  # A quotient of two absolute errors.
    "pow": Tolerance(32),  # The exponent multiplies the logarithm's error.
    "tanh": INSTRUCTIONS["tanh.f32"],
}

# Whole kernels whose results are of order one, and whose sums cancel.
KERNELS = {
    "float16": Tolerance(1, 2**-11),
    "float32": Tolerance(16, 4e-6),
    "float64": Tolerance(16, 1e-14),
}
