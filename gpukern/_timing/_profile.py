"""gpukern.profile"""

import threading
import time
from collections.abc import Iterable
from typing import NamedTuple, Self

from gpukern import _core, _html
from gpukern._compile import listen, listeners
from gpukern._core import Device, Kernel
from gpukern._errors import Error
from gpukern._timing._advice import Tally, find_mistakes
from gpukern._units import format_bytes, format_seconds

_TRANSFERS = {
    "upload": "host to device",
    "download": "device to host",
    "copy": "device to device",
    "fill": "with one byte",
    "graph": "replay",
}

# A device has one recorder, which its open profiles share.
_lock = threading.RLock()
_open: dict[Device, list["_Log"]] = {}


class ProfileRow(NamedTuple):
    """The work of one kind and name in a Profile: how often, for how long, and on how many bytes.

    `kind` is "kernel", "upload", "download", "copy", "fill", "graph" or "compile". `bytes` is None
    for what is no copy or fill.
    """

    kind: str
    name: str
    calls: int
    seconds: float
    bytes: int | None


class _Log:
    """What one profile has seen so far."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.tallies: list[Tally] = []
        # These stay alive, so that no other kernel's function gets the same address.
        self.kernels: dict[int, Kernel] = {}

    def add_kernel(self, kernel: Kernel) -> None:
        if kernel._traits.build.device is self.device:
            self.kernels.setdefault(kernel._function, kernel)

    def add_compile(self, name: str, seconds: float) -> None:
        self.tallies.append(Tally("compile", name, 1, seconds))

    def add_work(self, work: Iterable[tuple[str, int, int, int, int, int, float]]) -> None:
        for kind, function, blocks, threads, calls, size, seconds in work:
            if kind == "kernel":
                kernel = self.kernels[function]
                tally = Tally(kind, kernel.name, calls, seconds, None, kernel, blocks, threads)
            else:
                tally = Tally(kind, _TRANSFERS[kind], calls, seconds, size or None)
            self.tallies.append(tally)


def _collect(device: Device) -> None:
    work = _core.collect_tallies(device)
    for log in _open[device]:
        log.add_work(work)


def _open_log(device: Device) -> _Log:
    log = _Log(device)
    with _lock:
        listen(log)  # First, so that it knows every kernel that is recorded.
        try:
            if _open.get(device):
                _collect(device)
            else:
                _core.start_recording(device)
        except BaseException:
            listeners.remove(log)
            raise
        _open.setdefault(device, []).append(log)
    return log


def _close_log(log: _Log) -> None:
    with _lock:
        logs = _open[log.device]
        try:
            if len(logs) == 1:
                _core.stop_recording(log.device)
            _collect(log.device)
        finally:
            logs.remove(log)
            listeners.remove(log)


def _add_up(tallies: Iterable[Tally]) -> tuple[ProfileRow, ...]:
    rows: dict[tuple[str, str], ProfileRow] = {}
    for kind, name, calls, seconds, size, *_ in tallies:
        row = rows.get((kind, name)) or ProfileRow(kind, name, 0, 0, None)
        size = None if size is None else size + (row.bytes or 0)
        rows[kind, name] = ProfileRow(kind, name, row.calls + calls, row.seconds + seconds, size)
    return tuple(sorted(rows.values(), key=lambda row: -row.seconds))


class Profile:
    """Where the time went on one device; see `profile`. Printing it gives a table.

    When its `with` block ends, `rows` has a ProfileRow for each kernel, kind of copy and compile,
    the longest first, and `advice` a sentence for each mistake that it saw. `seconds` is how long
    the block took, until its work on `device` was done.
    """

    def __init__(self, device: Device | str | None = None) -> None:
        self.device = _core.current_device() if device is None else Device(device)
        self.rows: tuple[ProfileRow, ...] = ()
        self.advice: tuple[str, ...] = ()
        self.seconds = 0.0
        self._log: _Log | None = None
        self._start: float | None = None

    def __enter__(self) -> Self:
        if self._start is not None:
            raise RuntimeError("a profile records one block; call gk.profile() for another")
        self._log = _open_log(self.device)
        self._start = time.perf_counter()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        log, self._log = self._log, None
        if log is None or self._start is None:
            raise RuntimeError("the profile is not open")
        try:
            _close_log(log)
        except Error:
            if failure is None:  # After a fault, this would only hide the first report of it.
                raise
        self.seconds = time.perf_counter() - self._start
        self.rows = _add_up(log.tallies)
        self.advice = tuple(find_mistakes(log.tallies, self.device.attributes, self.seconds))

    def _title(self) -> str:
        if self._log or self._start is None:
            return f"Profile of {self.device}, which is filled in when its `with` block ends"
        return f"Profile of {self.device} ({self.device.name}): {format_seconds(self.seconds)}"

    def _table(self) -> list[tuple[str, ...]]:
        """A header and the rows, as text. The columns after the first two are numbers."""
        table: list[tuple[str, ...]] = [("kind", "name", "calls", "total", "each", "bytes", "rate")]
        for kind, name, calls, seconds, size in self.rows:
            times = format_seconds(seconds), format_seconds(seconds / calls)
            rate = f"{format_bytes(size / seconds)}/s" if size and seconds > 0 else ""
            table.append(
                (kind, name, f"{calls:,}", *times, format_bytes(size) if size else "", rate)
            )
        return table

    def __repr__(self) -> str:
        table = self._table() if self.rows else []
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map("{:{}{}}".format, row, "<<>>>>>", widths)).rstrip() for row in table]
        return "\n".join([self._title(), *lines, *(f"* {text}" for text in self.advice)])

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        table = [_html.table(rows, header)] if rows else []
        advice = _html.tag("ul", *(_html.tag("li", text) for text in self.advice))
        return str(_html.tag("div", _html.tag("p", self._title()), *table, advice))


def profile(device: Device | str | None = None) -> Profile:
    """`with gk.profile() as p:` times the block's kernels, copies and compiles; then `print(p)`.

    It sees the work of every thread and stream on `device`, by default the current one, and waits
    for that work when the block ends. Profiles may nest.
    """
    return Profile(device)


Profile.__module__ = ProfileRow.__module__ = "gpukern"
