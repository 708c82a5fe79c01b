"""What ptxas, the last stage of NVRTC, reports about kernels. The driver cannot tell spills."""

import re
from collections.abc import Sequence

from gpukern import _regex
from gpukern._compile._results import Resources

VERBOSE = "--ptxas-options=-v"

_ASKS_FOR_REPORT = _regex.lazy(r"(?:--ptxas-options|-Xptxas)\b.*?[=,\s](?:-v|--verbose)\b")
_REPORT_LINE = _regex.lazy(r"^(?:ptxas info\s*:.*|.*bytes stack frame.*)\n?", re.MULTILINE)
_KERNEL = _regex.lazy(r"Compiling entry function '([^']+)'")
_SPILLS = _regex.lazy(r"(\d+) bytes spill stores, (\d+) bytes spill loads")
_REGISTERS = _regex.lazy(r"Used (\d+) registers")
_SHARED = _regex.lazy(r"(\d+) bytes smem")


def resources(log: str) -> dict[str, Resources]:
    """By each kernel's symbol.

    The report on a kernel is followed by those on the functions that it calls, whose spills count
    too.
    """
    _, *pieces = _KERNEL.split(log)
    found = {}
    for symbol, report in zip(pieces[::2], pieces[1::2], strict=True):
        if registers := _REGISTERS.search(report):
            shared, spills = _SHARED.search(report), _SPILLS.findall(report)
            found[symbol] = Resources(
                registers=int(registers[1]),
                static_shared_bytes=int(shared[1]) if shared else 0,
                spill_store_bytes=sum(int(stores) for stores, _ in spills),
                spill_load_bytes=sum(int(loads) for _, loads in spills),
            )
    return found


def as_asked(log: str, options: Sequence[str]) -> str:
    """The log without the report, unless these options ask for it."""
    return log if any(map(_ASKS_FOR_REPORT.match, options)) else _REPORT_LINE.sub("", log)
