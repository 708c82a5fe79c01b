"""What ptxas, the last stage of NVRTC, reports about kernels. The driver cannot tell spills."""

import re
from collections.abc import Sequence

VERBOSE = "--ptxas-options=-v"

_ASKS_FOR_REPORT = re.compile(r"(?:--ptxas-options|-Xptxas)\b.*?[=,\s](?:-v|--verbose)\b")
_REPORT_LINE = re.compile(r"^(?:ptxas info\s*:.*|.*bytes stack frame.*)\n?", re.MULTILINE)
_KERNEL = re.compile(r"Compiling entry function '([^']+)'")
_SPILLS = re.compile(r"(\d+) bytes spill stores, (\d+) bytes spill loads")


def spills(log: str) -> dict[str, tuple[int, int]]:
    """For each kernel's symbol, the bytes that its code stores and loads for lack of registers.

    The report on a kernel is followed by those on the functions that it calls, which count too.
    """
    _, *pieces = _KERNEL.split(log)
    totals = {}
    for symbol, report in zip(pieces[::2], pieces[1::2], strict=True):
        if found := _SPILLS.findall(report):
            totals[symbol] = sum(int(x) for x, _ in found), sum(int(x) for _, x in found)
    return totals


def as_asked(log: str, options: Sequence[str]) -> str:
    """The log without the report, unless these options ask for it."""
    return log if any(map(_ASKS_FOR_REPORT.match, options)) else _REPORT_LINE.sub("", log)
