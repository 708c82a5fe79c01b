"""The classic mistakes that a profile can see."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpukern._core import Kernel
from gpukern._units import format_bytes, format_seconds

# Cards made for computing have a ratio of 2 or 3, and the others 32 or 64.
_SLOW_FLOAT64_RATIO = 8
# With fewer launches than this, an idle device is more likely due to other work in the block.
_MANY_LAUNCHES = 1000


class Tally(NamedTuple):
    """Operations that were alike, added up."""

    kind: str
    name: str
    calls: int
    seconds: float
    bytes: int | None = None
    kernel: Kernel | None = None
    blocks: int = 0
    threads: int = 0  # in a block


def _plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _about_shape(name: str, launches: Sequence[Tally], limits: Mapping[str, int]) -> Iterator[str]:
    """Each remark quotes the shape that took the longest."""
    warp, processors = limits["warp_size"], limits["multiprocessor_count"]
    launches = sorted(launches, key=lambda tally: -tally.seconds)
    # One thread alone is a choice, and is reported as a small launch.
    if ragged := [x.threads for x in launches if x.threads % warp and x.threads * x.blocks > 1]:
        lanes = ragged[0] + -ragged[0] % warp
        yield (
            f"{name} has blocks of {_plural(ragged[0], 'thread')}, which is no multiple of {warp}, "
            f"so {lanes - ragged[0]} of every {lanes} lanes idle. Use a multiple, or let "
            "size= choose."
        )
    small = [x for x in launches if x.blocks < processors]
    # A last small pass, as in a reduction, is no mistake.
    if small and 2 * sum(x.seconds for x in small) >= sum(x.seconds for x in launches):
        yield (
            f"{name} is too small for the device: {_plural(small[0].blocks, 'block')} of "
            f"{_plural(small[0].threads, 'thread')} for {processors} multiprocessors. Spread the "
            "work over more blocks, or do more of it in one launch."
        )


def _about_code(kernel: Kernel, limits: Mapping[str, int]) -> Iterator[str]:
    info = kernel._traits.info
    stores, loads = kernel._traits.spill_store_bytes, kernel._traits.spill_load_bytes
    if stores or loads:
        yield (
            f"{kernel.name} spills registers to memory ({stores} bytes of stores and {loads} of "
            "loads in its code). Keep fewer values alive at once, or loosen __launch_bounds__ or "
            "--maxrregcount."
        )
    ratio = limits["float32_to_float64_speed_ratio"]
    if ratio >= _SLOW_FLOAT64_RATIO and info.entry and info.entry.computes_float64:
        yield (
            f"{kernel.name} computes in float64, which this device does {ratio} times slower than "
            "float32. If float32 will do, mind the literals too: 0.1 is a double, and 0.1f is not."
        )


def _about_copies(tallies: Sequence[Tally]) -> Iterator[str]:
    copies = [x for x in tallies if x.kind in ("upload", "download")]
    copying = sum(x.seconds for x in copies)
    computing = sum(x.seconds for x in tallies if x.kind in ("kernel", "graph"))
    if 0 < computing < copying:
        yield (
            f"Copies to and from the host ({format_bytes(sum(x.bytes or 0 for x in copies))} in "
            f"{format_seconds(copying)}) outweigh the kernels ({format_seconds(computing)}). Keep "
            "the data on the device between kernels."
        )


def _about_idling(tallies: Sequence[Tally], seconds: float) -> Iterator[str]:
    launches = sum(x.calls for x in tallies if x.kind == "kernel")
    busy = sum(x.seconds for x in tallies if x.kind != "compile")
    seconds -= sum(x.seconds for x in tallies if x.kind == "compile")
    if launches >= _MANY_LAUNCHES and 2 * busy < seconds:
        yield (
            f"Compiles aside, the {launches:,} launches and the copies fill only "
            f"{format_seconds(busy)} of {format_seconds(seconds)}; the rest went to Python or to "
            "other libraries. Fuse operations with gk.fuse, replay them with gk.Graph, or give "
            "solve_ivp a right-hand side that it can trace."
        )


def find_mistakes(
    tallies: Sequence[Tally], limits: Mapping[str, int], seconds: float = 0
) -> list[str]:
    """Only what the user can change is mentioned.

    `limits` are the device's attributes, and `seconds` is how long the profile was open.
    """
    launches: dict[Kernel, list[Tally]] = {}
    for tally in sorted(tallies, key=lambda tally: -tally.seconds):
        if tally.kernel:
            launches.setdefault(tally.kernel, []).append(tally)
    remarks: list[str] = []
    for kernel, own in launches.items():
        if kernel._traits.user_launches:
            remarks += _about_shape(kernel.name, own, limits)
        if kernel._traits.user_wrote and not kernel.name.startswith("gk."):  # as gk.var is
            remarks += _about_code(kernel, limits)
    return [*dict.fromkeys(remarks), *_about_copies(tallies), *_about_idling(tallies, seconds)]
