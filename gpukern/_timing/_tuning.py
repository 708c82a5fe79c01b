"""Kernel.tune"""

import contextlib
import itertools
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from gpukern import _core
from gpukern._array import share_array
from gpukern._core import DeviceArray, Event, Kernel, Stream
from gpukern._errors import Error, LaunchError
from gpukern._nested import map_values
from gpukern._timing._scratch import Scratch

Config = dict[str, Any]

_EXTENTS = [2**i for i in range(11)]
# Every block is timed in the first rounds. The later ones, while time lasts, settle close races.
_FULL_ROUNDS, _MOST_ROUNDS, _SECONDS = 3, 20, 0.25
_CLOSE_RACE = 1.25
# The first candidate stays unless another is faster by more than noise.
_NOISE = 1.02


def _arrays_in(arguments: Sequence[Any]) -> list[DeviceArray]:
    arrays = []

    def note(value: Any) -> None:
        if (array := share_array(value)) is not None:
            arrays.append(array)

    map_values(note, tuple(arguments))
    return arrays


def _other_blocks(
    kernel: Kernel, automatic: Config, size: Any, options: Config
) -> list[tuple[int, ...]]:
    """Shapes of powers of two. Along an axis where the code may assume an extent, it stays."""
    entry = kernel._traits.info.entry
    if entry is None or entry.has_shared_arrays or entry.required_block[0]:
        return []
    free = entry.thread_indices & entry.block_extents
    if not options["grid_stride"]:
        free &= entry.block_indices
    lengths = [*size, 1, 1][:3]
    choices = [
        [x for x in _EXTENTS if x < 2 * length or x == extent]
        if free >> d & 1 and length > 1
        else [extent]
        for d, (length, extent) in enumerate(zip(lengths, automatic["block"], strict=True))
    ]
    # A fixed amount of shared memory may be too little for more threads.
    fixed = automatic["shared"] and not callable(options["shared"])
    most = math.prod(automatic["block"]) if fixed else _EXTENTS[-1]
    narrowest = min(8, max(choices[0]))  # Less along x wastes most of each memory transaction.
    return [
        block
        for block in itertools.product(*choices)
        if 32 <= math.prod(block) <= most and block[0] >= narrowest
    ]


def _candidates(
    kernel: Kernel, size: Any, blocks: Iterable[Any] | None, options: Config
) -> list[Config]:
    configs, refusal = [], None
    if blocks is None:
        try:
            configs.append(kernel.launch_config(size, **options))
        except TypeError as error:
            if "block= too" not in str(error):
                raise
            raise TypeError(
                f"{kernel.name} may assume the size or shape of its block, so tune() needs "
                "blocks=, a list of those that it is right for"
            ) from None
        blocks = _other_blocks(kernel, configs[0], size, options) if "grid" in configs[0] else []
    elif not isinstance(blocks, Iterable) or not (blocks := list(blocks)):
        raise ValueError("blocks must list at least one block, as in [128, 256] or [(32, 8)]")
    for block in blocks:
        try:
            config = kernel.launch_config(size, block=block, **options)
        except LaunchError as error:
            refusal = error
        else:
            if config not in configs:
                configs.append(config)
    if refusal and not configs:
        raise refusal
    return configs


def _fastest(kernel: Kernel, scratch: Scratch, configs: list[Config]) -> Config:
    start, end = Event(), Event()
    best = dict.fromkeys(range(len(configs)), math.inf)
    deadline = time.perf_counter() + _SECONDS
    for rounds in range(1, _MOST_ROUNDS + 1):
        for i in list(best):
            scratch.reset()
            start.record()
            try:
                kernel(*scratch.arguments, **configs[i])
            except LaunchError:  # Its grid is too large to be cooperative.
                del best[i]
                if not best:
                    raise
            else:
                best[i] = min(best[i], end.record().seconds_since(start))
        if rounds >= _FULL_ROUNDS:
            record = min(best.values())
            best = {i: seconds for i, seconds in best.items() if seconds <= _CLOSE_RACE * record}
            if len(best) == 1 or time.perf_counter() > deadline:
                break
    return configs[min(best, key=lambda i: best[i] * (_NOISE if i else 1))]


def tune(
    kernel: Kernel,
    /,
    *arguments: Any,
    size: Any,
    blocks: Iterable[Any] | None = None,
    shared: Any = 0,
    grid_stride: bool = False,
    cooperative: bool = False,
    stream: Stream | None = None,
) -> Config:
    if size is None:
        raise TypeError("tune() needs a size")
    kernel(*arguments, size=0, stream=stream)  # This checks the arguments, and launches nothing.
    arrays = _arrays_in(arguments)
    with stream or (arrays[0].device if arrays else _core.current_device()):
        kernel = kernel._on_current_device()
        size = kernel._extents(size, [] if grid_stride else arrays)
        configs = _candidates(kernel, size, blocks, {"shared": shared, "grid_stride": grid_stride})
        if cooperative:
            configs = [config | {"cooperative": True} for config in configs]
        if len(configs) == 1:
            return configs[0]
        Event().record()  # Inside a Graph this raises, before anything is captured.
        scratch = Scratch(kernel, arguments)
        try:
            chosen = _fastest(kernel, scratch, configs)
        except BaseException:
            with contextlib.suppress(Error):  # After a fault, a GPU refuses everything.
                scratch.reset()
            raise
        scratch.reset()
        Event().record().synchronize()
        return chosen
