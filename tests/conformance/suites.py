"""Everything that is compared, in suites that each take one compile."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from conformance.corpus import inputs, launches, library
from conformance.instructions import (
    arithmetic,
    comparisons,
    conversions,
    floating,
    forms,
    memory,
    syntax,
    warps,
)


class Suite(NamedTuple):
    items: list  # Forms or launches.
    run: Callable[[list], dict]  # Gives the current device's answers for some of the items.

    def answers(self):
        return self.run(self.items)


def _builds(file, items, *builds):
    return {
        f"{file} {options}".strip(): Suite(
            items, functools.partial(launches.run, file, options.split())
        )
        for options in builds
    }


_TABLES = [
    *(arithmetic.integers, arithmetic.carries, arithmetic.video, arithmetic.bits),
    *(floating.floats, floating.halves, floating.approximations),
    *(conversions.between_integers, conversions.to_integers),
    *(conversions.from_integers, conversions.between_floats),
    *(comparisons.predicates, comparisons.selections),
    *(warps.warps, memory.atomics, memory.accesses, syntax.operand_styles),
]
INSTRUCTIONS = {table.__name__: Suite(list(table()), forms.run) for table in _TABLES}

CORPUS = {
    **_builds("memory.cu", inputs.MEMORY, "", "-G"),
    **_builds("control.cu", inputs.CONTROL, "", "-G"),
    **_builds("integers.cu", inputs.INTEGERS, "--device-int128", "--device-int128 -G"),
    **_builds("warps.cu", inputs.WARPS, "", "-G"),
    **_builds("atomics.cu", inputs.ATOMICS, "", "-G"),
    **_builds("calls.cu", inputs.CALLS, "", "-G"),
    **_builds("runtime.cu", inputs.RUNTIME, "", "-G"),
    **_builds("numerics.cu", inputs.NUMERICS, "", "-G", "--use_fast_math"),
    **_builds("half.cu", inputs.HALF, "", "-G"),
    **_builds("math.cu", library.launches(fast_math=False), ""),
    **_builds("math.cu", library.launches(fast_math=True), "--use_fast_math"),
    **_builds("groups.cu", inputs.GROUPS + inputs.GRID, ""),
    # CUDA 13.0 with -G, through nvcc too, builds a synchronize_grid that is wrong on an H100.
    **_builds("groups.cu", inputs.GROUPS, "-G"),
    **_builds("cub.cu", inputs.CUB, ""),
    **_builds("curand.cu", inputs.CURAND, ""),
}

SUITES = INSTRUCTIONS | CORPUS
