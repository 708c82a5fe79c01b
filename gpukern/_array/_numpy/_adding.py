"""np.add.at and np.subtract.at. Each element's terms are summed first, with 64 bits."""

from typing import Any

import numpy as np

from gpukern._array._counting import tally
from gpukern._array._creation import arange, empty_like
from gpukern._array._moving import Selection, broadcast_values, gather, last_of_each, scatter
from gpukern._array._numpy._table import as_numbers
from gpukern._array._subscripts import require_writable, selection_of
from gpukern._array._ufuncs import copy_where
from gpukern._array._views import device_array
from gpukern._core import DeviceArray


def _totals(selection: Selection, terms: DeviceArray) -> DeviceArray:
    """Of the terms that go to each element of the selection's view. That of no terms is -0."""
    view = selection.view
    bins = gather(selection._replace(view=arange(view.size).reshape(view.shape)))
    totals = tally(bins, view.size, None, terms, -0.0).reshape(view.shape)
    return totals.astype(view.dtype) if view.dtype.kind in "biu" else totals


def _has_effect(totals: DeviceArray) -> DeviceArray:
    """Even +0 changes a -0."""
    if totals.dtype.kind == "c":
        return _has_effect(totals.real) | _has_effect(totals.imag)
    return totals.view(np.int64) != -(2**63) if totals.dtype.kind == "f" else totals != 0


def add_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any) -> None:
    array = device_array(f"{ufunc.__name__}.at", a)
    require_writable(array)
    with array.device:
        selection, terms = selection_of(array, indices), as_numbers(b)
        dtype = ufunc.resolve_dtypes((array.dtype, terms.dtype, None))[-1]
        if terms.dtype.kind in "fc" and not np.can_cast(dtype, array.dtype, "same_kind"):
            raise TypeError(f"{ufunc.__name__}.at() cannot add {terms.dtype} to {array.dtype}")
        if ufunc is np.subtract:
            terms = -terms.astype(dtype if array.dtype.kind in "fc" else np.uint64, copy=False)
        if not (terms := broadcast_values(terms, selection.shape)).size:
            return
        view, first, _, positions, _ = selection
        if view.size <= terms.size:
            totals = _totals(selection, terms)
            copy_where(_has_effect(totals), view + totals, view)
            return
        # In a larger array, the last selection of each element takes all its terms.
        lasts = empty_like(positions)
        kept = selection._replace(positions=last_of_each(selection, lasts), is_distinct=True)
        selected = Selection(gather(selection), first, first + positions.ndim, lasts)
        sums = selected.view + _totals(selected, terms)
        scatter(kept, sums.astype(array.dtype, copy=False))
