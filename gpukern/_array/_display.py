"""An array's values as text and as HTML."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _html
from gpukern._core import DeviceArray
from gpukern._errors import Error
from gpukern._units import format_bytes

TABLE_EDGE = 4  # rows or columns at each end of a long table
# The edges of an array of many dimensions can still be most of it.
MAX_SUMMARY_ELEMENTS = 10_000


def _edges(array: DeviceArray, edge: int) -> NDArray[Any]:
    """Fetches `edge` items from both ends of each long axis, and leaves one gap between them."""
    ends = (slice(edge), slice(-edge, None))
    pieces = [ends if extent > 2 * edge else (slice(None),) for extent in array.shape]
    host = np.zeros([min(extent, 2 * edge + 1) for extent in array.shape], array.dtype)
    for corner in itertools.product(*pieces):
        host[corner] = array[(*corner, ...)].get()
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
    text = np.array2string(_edges(array[(*[0] * leading, ...)], edge), threshold=0, edgeitems=edge)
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


def _array_table(array: DeviceArray) -> _html.Html:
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
    return _html.table(body, ["", *("…" if j is None else j for j in columns)])


def array_html(array: DeviceArray) -> str:
    summary = f"{array.dtype} {array.shape} on {array.device}, {format_bytes(array.nbytes)}"
    if array.ndim in (1, 2) and array.size and array.dtype.kind in "biufc":
        body = _array_table(array)
    else:
        body = _html.tag("pre", array_text(array))
    return str(_html.page("DeviceArray", summary, body))
