"""The launches of math.cu, which have an answer for each function."""

import math
import re

import numpy as np
from conformance import tolerances
from conformance.answers import Answer
from conformance.corpus.launches import FOLDER, Launch, Result
from conformance.draws import Draws

ROWS = re.findall(r"^ +(EXACT|CLOSE)\((.*)\);$", (FOLDER / "math.cu").read_text(), re.MULTILINE)
CASES = 96


def _arguments(dtype, is_fast):
    """The rows x, y, z and unit."""
    limits, draws = np.finfo(dtype), Draws(f"library {dtype}", CASES)
    edges = [0.0, -0.0, math.inf, -math.inf, math.nan, 1, -1, 0.5, -0.5, 2, -2.5, 3]
    extremes = [limits.smallest_subnormal, -limits.smallest_normal, limits.max, 88.5, -100, 709.5]

    def reals():
        moderate = draws.between(-6.25, 6.25)
        # Fast sines and powers lose accuracy without bound as their arguments grow.
        if is_fast:
            return moderate
        wide = np.ldexp(draws.between(-1, 1), draws.below(100).astype(int) - 40)
        return draws.mix(moderate, moderate, draws.between(-40, 40), wide)

    rows = np.stack([reals(), reals(), reals(), draws.between(-1, 1)])
    special = edges if is_fast else edges + extremes
    rows[[0, 3], : len(special)] = special
    rows[1, len(special) - 6 : 2 * len(special) - 6] = special
    rows[:2, -4:] = [[0, math.inf, 1, math.inf], [0, 0, math.nan, -math.inf]]
    return rows.astype(dtype)


class LibraryLaunch(Launch):
    def __init__(self, c_type, dtype, fast_math):
        is_fast = fast_math and c_type == "float"  # The option leaves double precision alone.
        self.bounds = tolerances.LIBRARY[c_type] | (tolerances.FAST_LIBRARY if is_fast else {})
        arguments = _arguments(dtype, is_fast), Result(dtype, len(ROWS) * CASES)
        super().__init__(f"call_{c_type}_library", *arguments, grid=1, block=CASES)

    def answers(self, module):
        operands, (results,) = self.arguments[0], self.results(module).values()
        bits, answers = operands.view(f"u{operands.itemsize}").T, {}
        for (kind, expression), row in zip(ROWS, results.reshape(-1, CASES), strict=True):
            bound = self.bounds.get(expression.partition("(")[0], tolerances.LIBRARY_DEFAULT)
            answer = Answer.of_array(row, bound if kind == "CLOSE" else None, bits)
            answers[f"{operands.dtype} {expression}"] = answer
        return answers


def launches(*, fast_math):
    return [
        LibraryLaunch("float", "float32", fast_math),
        LibraryLaunch("double", "float64", fast_math),
    ]
