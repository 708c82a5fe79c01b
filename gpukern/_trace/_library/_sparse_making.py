"""Making a sparse matrix of traced values.

SciPy is given the number of each value instead, and so tells where each one goes.
"""

import importlib
from typing import Any

import numpy as np

from gpukern._trace import _graph
from gpukern._trace._graph import Node
from gpukern._trace._library._linear_maps import Entries
from gpukern._trace._library._matrices import plain
from gpukern._trace._library._operands import must_know
from gpukern._trace._library._sparse import Sparse
from gpukern._trace._run import refuse
from gpukern._trace._values import implements, known, node_of

_PATTERN = "the pattern of a sparse matrix"


def _scipy(name: str) -> Any:
    return getattr(importlib.import_module("scipy.sparse"), name)


def _numbered(nodes: list[Node]) -> list[Any]:
    """From 1, since SciPy drops zeros."""
    starts = np.cumsum([1.0, *(node.size for node in nodes)])
    return [k + np.arange(x.size).reshape(x.shape) for k, x in zip(starts, nodes, strict=False)]


def _filled(pattern: Any, nodes: list[Node], dtype: Any, cls: type | None = None) -> Sparse:
    dtype = np.result_type(*(x.dtype for x in nodes)) if dtype is None else np.dtype(known(dtype))
    if dtype.kind not in "fc" or pattern.ndim != 2:
        refuse("it makes a sparse matrix of integers that vary, or one with other than two axes")
    flat = [_graph.reshape(_graph.cast(node, dtype), (node.size,)) for node in nodes]
    places = pattern.tocoo()
    values = _graph.take(_graph.concatenate(flat), places.data.astype(np.intp) - 1)
    entries = Entries(pattern.shape, places.row, places.col, values)
    return Sparse(cls or type(pattern), pattern.shape, dtype, entries)


def _of_diagonals(name: str, diagonals: Any, offsets: Any, dtype: Any, **options: Any) -> Sparse:
    offsets, options = must_know((offsets, options), _PATTERN)
    nodes = [node_of(x) for x in (diagonals if np.ndim(offsets) else [diagonals])]
    numbers = _numbered(nodes) if np.ndim(offsets) else _numbered(nodes)[0]
    return _filled(_scipy(name)(numbers, offsets=offsets, **options), nodes, dtype)


@implements("scipy.sparse.diags")
def diags(
    diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = None
) -> Sparse:
    return _of_diagonals("diags", diagonals, offsets, dtype, shape=shape, format=format)


@implements("scipy.sparse.diags_array")
def diags_array(
    diagonals: Any, /, *, offsets: Any = 0, dtype: Any = None, **options: Any
) -> Sparse:
    return _of_diagonals("diags_array", diagonals, offsets, dtype, **options)


@implements("scipy.sparse.spdiags")
def spdiags(data: Any, *args: Any, **options: Any) -> Sparse:
    nodes, (args, options) = [node_of(data)], must_know((args, options), _PATTERN)
    return _filled(_scipy("spdiags")(*_numbered(nodes), *args, **options), nodes, None)


def _register_class(name: str) -> None:
    @implements(f"scipy.sparse.{name}")
    def make(arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False) -> Any:
        cls, shape = _scipy(name), must_know(shape, _PATTERN)
        if type(arg1) is Sparse:
            if shape not in (None, arg1.shape):
                refuse("it gives another shape to a sparse matrix that varies")
            return (arg1 if dtype is None else arg1.astype(dtype)).as_class(cls)
        data, *places = arg1 if type(arg1) is tuple else [plain(arg1)]
        nodes = [node_of(data)]
        (numbers,) = _numbered(nodes)
        given = (numbers, *must_know(places, _PATTERN)) if places else numbers
        # The other formats would add up the numbers of values that share a place.
        is_listed = len(places) == 1 and not name.startswith("dia")
        maker = _scipy("coo_array") if is_listed else cls
        return _filled(maker(given, shape=shape), nodes, dtype, cls)


for _format in ("csr", "csc", "coo", "dia"):
    for _kind in ("matrix", "array"):
        _register_class(f"{_format}_{_kind}")
