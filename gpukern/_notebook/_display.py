"""The text and HTML that IPython shows for our objects."""

import html
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpukern._core import Device, DeviceArray, Kernel, max_error
from gpukern._errors import CompileError, Error
from gpukern._units import format_bytes

if TYPE_CHECKING:
    from gpukern._module import Module
    from gpukern._timing._profile import Profile
    from gpukern.ode import EnsembleSolution, Solution

TABLE_EDGE = 4  # rows or columns at each end of a long table
# The edges of an array of many dimensions can still be most of it.
MAX_SUMMARY_ELEMENTS = 10_000
MAX_FAILURES = 3


class _Html(str):
    """Markup. Any other string is text, and is escaped where it meets markup."""


def _tag(name: str, *children: object, left: bool = False) -> _Html:
    inside = "".join(x if isinstance(x, _Html) else html.escape(str(x)) for x in children)
    style = ' style="text-align: left"' * left
    return _Html(f"<{name}{style}>{inside}</{name}>")


def _table(rows: Iterable[Sequence[object]], header: Sequence[object] = ()) -> _Html:
    """Each row starts with its label."""
    head = [_tag("thead", _tag("tr", *(_tag("th", x) for x in header)))] if header else []
    body = [
        _tag("tr", _tag("th", label, left=True), *(_tag("td", x) for x in cells))
        for label, *cells in rows
    ]
    return _tag("table", *head, _tag("tbody", *body))


def _facts(facts: Mapping[str, object]) -> _Html:
    rows = [
        _tag("tr", _tag("th", name, left=True), _tag("td", value, left=True))
        for name, value in facts.items()
    ]
    return _tag("table", _tag("tbody", *rows))


def _page(kind: str, summary: object, *body: _Html) -> _Html:
    return _tag("div", _tag("p", _tag("strong", kind), " ", summary), *body)


def _attributes(attributes: Mapping[str, float | None]) -> dict[str, str]:
    """Those that are known."""
    return {
        name.replace("_", " "): f"{value:.0%}" if name == "occupancy" else f"{value:,}"
        for name, value in attributes.items()
        if value is not None
    }


def _edges(array: DeviceArray, edge: int) -> NDArray[Any]:
    """Fetches `edge` items from both ends of each long axis, and leaves one gap between them."""
    ends = (slice(edge), slice(-edge, None))
    pieces = [ends if extent > 2 * edge else (slice(None),) for extent in array.shape]
    host = np.zeros([min(extent, 2 * edge + 1) for extent in array.shape], array.dtype)
    for corner in itertools.product(*pieces):
        host[corner] = array[corner].get()
    # NumPy chooses digits and widths by all the values, so a gap repeats its neighbour.
    for axis, extent in enumerate(array.shape):
        if extent > 2 * edge:
            along = np.moveaxis(host, axis, 0)
            along[edge] = along[edge - 1]
    return host


def array_str(array: DeviceArray) -> str:
    """Printing an array, say while reporting a fault, must not fail for want of its values."""
    try:
        return array_text(array)
    except Error:
        return repr(array)


def array_text(array: DeviceArray) -> str:
    """What `str` gives for the same NumPy array. It fetches only the elements that it shows."""
    options = np.get_printoptions()
    if array.size <= options["threshold"]:
        return str(array.get())
    edge, leading = max(options["edgeitems"], 1), 0
    shown = [min(extent, 2 * edge) for extent in array.shape]
    while math.prod(shown[leading:]) > MAX_SUMMARY_ELEMENTS and leading < array.ndim - 1:
        leading += 1
    text = np.array2string(_edges(array[(0,) * leading], edge), threshold=0, edgeitems=edge)
    return f"[{'0, ' * leading}...] =\n{text}" if leading else text


def pretty_array(array: DeviceArray, printer: Any, cycle: bool) -> None:
    printer.text(repr(array))
    for line in array_text(array).split("\n"):
        printer.break_()
        printer.text(line)


def _labels(extent: int) -> list[int | None]:
    """The indices that a table shows, with None for the gap."""
    if extent <= 2 * TABLE_EDGE:
        return list(range(extent))
    return [*range(TABLE_EDGE), None, *range(extent - TABLE_EDGE, extent)]


def _array_table(array: DeviceArray) -> _Html:
    matrix = array if array.ndim == 2 else array[None]
    values, (rows, columns) = _edges(matrix, TABLE_EDGE), map(_labels, matrix.shape)
    # One call formats them all alike.
    joined = np.array2string(values.ravel(), 2**31, separator="\0", threshold=values.size)
    texts = np.array(joined[1:-1].split("\0"), object).reshape(values.shape)
    body = [
        [
            "⋮" if i is None else i if array.ndim == 2 else "",
            *(
                "⋮" if i is None else "…" if j is None else text.strip()
                for j, text in zip(columns, line, strict=True)
            ),
        ]
        for i, line in zip(rows, texts, strict=True)
    ]
    return _table(body, ["", *("…" if j is None else j for j in columns)])


def _array(array: DeviceArray) -> _Html:
    summary = f"{array.dtype} {array.shape} on {array.device}, {format_bytes(array.nbytes)}"
    if array.ndim in (1, 2) and array.size and array.dtype.kind in "biufc":
        return _page("DeviceArray", summary, _array_table(array))
    return _page("DeviceArray", summary, _tag("pre", array_text(array)))


def _device(device: Device) -> _Html:
    free, total = device.memory_info()
    facts = {
        "compute capability": "{}.{}".format(*device.compute_capability),
        "multiprocessors": device.attributes["multiprocessor_count"],
        "memory": f"{format_bytes(free)} free of {format_bytes(total)}",
    }
    rest = _tag("details", _tag("summary", "attributes"), _facts(_attributes(device.attributes)))
    return _page("Device", f"{device}: {device.name}", _facts(facts), rest)


def _kernel(kernel: Kernel) -> _Html:
    return _page("Kernel", _tag("code", kernel.signature), _facts(_attributes(kernel.attributes)))


def _module(module: "Module") -> _Html:
    rows: list[list[object]] = []
    for name in module.kernels:
        try:
            kernel = module[name]
            used = kernel.attributes
        except CompileError as refusal:  # It needs something that this device lacks.
            rows.append([_tag("code", name), refusal])
            continue
        memory = (f"{used[space]:,}" for space in ("static_shared_bytes", "local_bytes"))
        rows.append([_tag("code", kernel.signature), used["registers"], *memory])
    if not rows:
        return _page("Module", "with no kernels")
    return _tag("div", _table(rows, ["", "registers", "shared bytes", "local bytes"]))


def _profile(profile: "Profile") -> _Html:
    header, *rows = profile._table()
    table = [_table(rows, header)] if rows else []
    advice = _tag("ul", *(_tag("li", text) for text in profile.advice))
    return _tag("div", _tag("p", profile._title()), *table, advice)


def _times(t: NDArray[np.float64]) -> str:
    if len(t) < 2:
        return f"{t[0]:g}" if len(t) else "none"
    return f"{len(t):,} times from {t[0]:g} to {t[-1]:g}"


def _states(y: Any) -> str:
    return f"{y.dtype} {y.shape}" + (f" on {y.device}" if isinstance(y, DeviceArray) else "")


def _solution(solution: "Solution") -> _Html:
    steps, error = solution.steps, solution.global_error
    sizes = abs(steps.h[steps.accepted])
    facts = {
        "t": _times(solution.t),
        "y": _states(solution.y),
        "steps": f"{len(sizes):,} accepted, {len(steps) - len(sizes):,} rejected",
        "evaluations": f"{solution.nfev:,}",
    }
    if sizes.size:
        facts["step sizes"] = f"{sizes.min():.3g} to {sizes.max():.3g}"
    for event, times in enumerate(solution.t_events or ()):
        facts[f"event {event}"] = _times(times)
    if error is not None and error.size:
        largest = max_error(error) if isinstance(error, DeviceArray) else abs(error).max()
        facts["largest global error"] = f"{largest:.3g} (estimated)"
    outcome = "Solution" if solution.success else "Failed solution"
    return _page(outcome, solution.message, _facts(facts))


def _ensemble(ensemble: "EnsembleSolution") -> _Html:
    failed, nfev = np.flatnonzero(np.asarray(ensemble.status)), np.asarray(ensemble.nfev)
    facts = {"t": _times(ensemble.t), "y": _states(ensemble.y)}
    if nfev.size:
        facts["evaluations"] = f"{nfev.min():,} to {nfev.max():,} a member, {nfev.sum():,} in all"
    for member in failed[:MAX_FAILURES].tolist():
        facts[f"member {member}"] = ensemble.explain(member)
    outcome = f"{len(failed):,} failed" if failed.size else "all finished"
    return _page("EnsembleSolution", f"of {len(nfev):,} members: {outcome}", _facts(facts))


# By name, so that showing an array does not import the solver.
_PAGES: dict[str, Any] = {
    "Device": _device,
    "DeviceArray": _array,
    "EnsembleSolution": _ensemble,
    "Kernel": _kernel,
    "Module": _module,
    "Profile": _profile,
    "Solution": _solution,
}


def to_html(obj: object) -> str:
    """What `_repr_html_` gives."""
    name = next(base.__name__ for base in type(obj).__mro__ if base.__name__ in _PAGES)
    return str(_PAGES[name](obj))
