"""The kinds of operand, each with its edge cases and its random values."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from conformance.draws import Draws
from conformance.formats import BFLOAT, DOUBLE, HALF, SINGLE, Format

CASES = 4096
WARP = 32


class Kind(NamedTuple):
    bits: int  # Of its register; 1 for a predicate.
    edges: list[int]  # The most telling first. None at all if a warp's lanes belong together.
    draw: Callable[[Draws], np.ndarray]
    format: Format | None = None


def _kind(bits, edges, draw, format=None):
    edges = list(dict.fromkeys(edge % (1 << bits) for edge in edges))
    return Kind(bits, edges, lambda d: d.mix(d.among(edges), draw(d), draw(d), draw(d)), format)


def _integers(bits):
    top = 1 << bits - 1
    edges = [0, 1, -1, top, top - 1, 2, -2, top + 1, 3, 1 << bits // 2, (1 << bits // 2) - 1]
    # The limits of narrower integers, and the last integers that each float holds exactly.
    powers = [1 << n for n in (7, 8, 15, 16, 23, 24, 31, 32, 11, 12, 25, 53, 54) if n < bits]
    edges += [sign * (x + step) for step in (0, -1, 1, 3) for x in powers for sign in (1, -1)]
    edges += [65504, 65519, 65520]

    def draw(d):
        short = d.ragged(bits) >> d.below(bits)
        return d.mix(d.bits(bits), d.ragged(bits), short, -short & 2 * top - 1)

    return _kind(bits, edges, draw)


def _landmarks():
    """Where a conversion or a function changes its behaviour."""
    yield from (0.5, 2, 1.5, 2.5, 3, 1 / 3, math.pi, math.pi / 2, 126, 149, 2.0**126, 2.0**127)
    yield from (448, 464, 57344, 61440, 2**-6, 2**-9, 2**-10, 2**-16, 2**-17)  # 8-bit floats
    for bits in (7, 8, 15, 16, 31, 32, 63, 64):
        yield from (2**bits, 2**bits - 0.5)
    for format in (HALF, BFLOAT, SINGLE):
        ulp, normal = 2.0**-format.fraction_bits, 2.0 ** (1 - format.bias)
        yield from (1 + ulp / 2, 1 + 3 * ulp / 2, ulp / 2, 1 / ulp, (2 - ulp / 2) * 2**format.bias)
        yield from (normal, normal * (1 - ulp / 2), normal * (1 - ulp / 4), normal * ulp / 2)


def _floats(format):
    sign, infinity, normal = format.sign, format.infinity, 1 << format.fraction_bits
    one, nan = format.encode(1), infinity + normal // 2
    edges = [0, sign, one, sign + one, infinity, nan, 1, sign + infinity, normal, one - 1]
    edges += [infinity - 1, sign + normal - 1, one + 1]
    magnitudes = [1, normal - 1, normal, normal + 1, one - 1, one - 2, one + 1, infinity - 1]
    magnitudes += [
        nan,
        infinity + 1,
        normal // 2,
        format.encode(2.0 ** -(format.fraction_bits + 1)),
    ]
    magnitudes += [max(format.encode(x) + step, 0) for step in (0, -1, 1) for x in _landmarks()]
    edges += [magnitude + negative for magnitude in magnitudes for negative in (0, sign)]

    def draw(d):
        highest = 2 * format.bias

        def around(middle, reach):
            reach = min(reach, format.bias)
            return d.below(2 * reach + 1) + (middle - reach)

        exponent = d.mix(
            *(around(format.bias, reach) for reach in (1, 3, format.fraction_bits + 2, 70)),
            around(format.bias, format.bias),
            d.mix(d.below(3), highest - d.below(3), around(format.bias // 2, 2)),
        )
        return d.below(2) * sign | exponent * normal | d.ragged(format.fraction_bits)

    return _kind(sign.bit_length(), edges, draw, format)


def _packed(part, count):
    """Each part meets every edge, beside neighbours that differ from it."""

    def join(parts):
        return sum(value << i * part.bits for i, value in enumerate(parts))

    edges = [join(part.edges[i - n] for n in range(count)) for i in range(len(part.edges))]
    return _kind(
        count * part.bits, edges, lambda d: join(part.draw(d) for _ in range(count)), part.format
    )


def _per_warp(values):
    return np.repeat(values[::WARP], WARP)


def _members(d):
    """Splits each warp into up to four groups, and gives each lane the mask of its own."""
    group = (d.bits() % (_per_warp(d.below(4)) + 1)).reshape(-1, WARP)
    together = (group[:, :, None] == group[:, None, :]).astype(np.uint64)
    return (together << np.arange(WARP, dtype=np.uint64)).sum(axis=2).ravel()


def _alike(bits):
    """Values that often repeat within a warp, and that in some warps are all the same."""

    def draw(d):
        flips = d.among([0, 0, 1, 1 << bits - 1]) * _per_warp(d.below(2))
        return _per_warp(d.bits(bits)) ^ flips

    return Kind(bits, [], draw)


def _angles(limit):
    single = _floats(SINGLE)

    def is_specified(bits):
        return not limit < abs(SINGLE.decode(np.array(bits))) < math.inf

    def draw(d):
        return d.between(-limit, limit).astype(np.float32).view(np.uint32).astype(np.uint64)

    return _kind(32, filter(is_specified, single.edges), draw, SINGLE)


_COUNTS = [0, 1, 31, 32, 33, 64, 255, 63, 8, 16, 15, 17, 65, 256, 257, 7, 24, 1 << 16, 1 << 31, -1]
_FLOATS = {"f16": HALF, "bf16": BFLOAT, "f32": SINGLE, "tf32": SINGLE, "f64": DOUBLE}

KINDS = {
    "pred": Kind(1, [0, 1], lambda d: d.bits(1)),
    # PTX keeps a byte in a 16-bit register.
    **{f"{c}{bits}": _integers(max(bits, 16)) for c in "bus" for bits in (8, 16, 32, 64)},
    **{name: _floats(format) for name, format in _FLOATS.items()},
    **{f"{name}x2": _packed(_floats(_FLOATS[name]), 2) for name in ("f16", "bf16")},
    **dict.fromkeys(["u16x2", "s16x2"], _packed(_integers(16), 2)),
    **dict.fromkeys(["e4m3x2", "e5m2x2"], _kind(16, range(0, 1 << 16, 257), lambda d: d.bits(16))),
    "bytes": _packed(_integers(8), 4),
    "count": _kind(32, _COUNTS, lambda d: d.below(70)),
    "field": _kind(32, [count for count in _COUNTS if 0 <= count < 256], lambda d: d.below(70)),
    "lane": _kind(32, [0, 31, 1, 16], lambda d: d.below(WARP)),
    "offset": _kind(32, [0, 1, -1, 2, -2, 32, -32], lambda d: (d.below(33) - 16) % (1 << 32)),
    "turn": _angles(2 * math.pi),
    "turns": _angles(100 * math.pi),
    "members": Kind(32, [], _members),
    "segments": Kind(
        32, [], lambda d: _per_warp(d.among([0, 16, 24, 28, 30, 31]) << 8 | d.below(2) * 31)
    ),
    "opinion": _alike(1),
    "alike32": _alike(32),
    "alike64": _alike(64),
}


def _combinations(kinds, most):
    each = int(most ** (1 / len(kinds)))
    return np.array(list(itertools.product(*(kind.edges[:each] for kind in kinds))), np.uint64)


@functools.cache
def cases(names):
    """A row of operands for each case. The first rows alone are a fair sample."""
    kinds, draws = [KINDS[name] for name in names], Draws(" ".join(names), CASES)
    rows = np.stack([kind.draw(draws) for kind in kinds], axis=1)
    if all(kind.edges for kind in kinds):
        for start, most in ((0, 350), (CASES - 2400, 2400)):
            edges = _combinations(kinds, most)
            rows[start : start + len(edges)] = edges
    return rows
