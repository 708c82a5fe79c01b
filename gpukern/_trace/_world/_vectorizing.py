"""np.vectorize. Its function is traced once, for an element that stands for them all."""

import itertools
from typing import Any

import numpy as np

from gpukern._trace import _graph, _helpers, _values
from gpukern._trace._run import current, refuse
from gpukern._trace._world._foreign import Foreign
from gpukern._trace._world._functions import fixed_nodes
from gpukern._trace._world._world import World

_numbers = itertools.count(-1, -1)  # for elements, apart from those of arguments


def _cast(result: Any, dtype: np.dtype[Any]) -> Any:
    node = _values.node_of(result)
    if node.shape or (node.dtype.kind == "c" and dtype.kind != "c"):
        refuse("it uses np.vectorize on a function whose results are not numbers of one kind")
    return _values.Scalar(_graph.cast(node, dtype))


def _as_python(element: _graph.Node) -> Any:
    """NumPy hands the elements over as Python's numbers."""
    is_known = _graph.is_known(element)
    return element.detail.item() if is_known else _values.stand_in(element, python=True)


class Vectorized:
    __slots__ = ("_function", "_otypes", "_world")

    def __init__(self, world: World, pyfunc: Any, otypes: Any = None, **options: Any) -> None:
        if options.get("excluded") or options.get("signature") or options.get("cache"):
            refuse("it uses np.vectorize with `excluded`, `signature` or `cache`")
        self._world, self._function, self._otypes = world, pyfunc, _values.known(otypes)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if not _values.is_traced((args, keywords)):
            real = np.vectorize(self._function, self._otypes)
            return _values.wrap(real(*_values.known(args), **_values.known(keywords)))
        nodes = [_values.node_of(x) for x in args]
        shape = np.broadcast_shapes(*[x.shape for x in nodes])
        given = fixed_nodes(self._world, [self._function])
        if keywords or given is None or 0 in shape or len(self._otypes or "d") != 1:
            refuse("it uses np.vectorize in an unusual way")
        dtype = np.dtype(self._otypes[0]) if self._otypes else self._dtype_of_first(args)
        elements = [_graph.argument(next(_numbers), (), x.dtype) if x.shape else x for x in nodes]
        arrays = {
            element: _graph.broadcast(node, shape)
            for element, node in zip(elements, nodes, strict=True)
            if node.shape
        }
        try:
            result = current.get().join(
                lambda: _cast(self._function(*map(_as_python, elements)), dtype),
                given,
                may_require=False,
            )
            node = _helpers.for_all_elements(result.to_node(), arrays)
        except _helpers.CannotJoin:
            refuse("it uses np.vectorize on a function that does more than compute with numbers")
        return _values.as_array(_values.stand_in(_graph.broadcast(node, shape)))

    def _dtype_of_first(self, args: tuple[Any, ...]) -> np.dtype[Any]:
        """NumPy gives all results the type of the first, so that is a path of the caller's."""
        firsts = [_values.as_array(x).ravel()[0] for x in args]
        return _values.node_of(self._function(*firsts)).dtype


def vectorized(world: World, real: Any) -> Any:
    names = ("pyfunc", "otypes", "excluded", "signature", "cache")
    function, otypes, *options = (world.substitute(world.reads.attribute(real, x)) for x in names)
    if any(options) or type(otypes) is Foreign:
        return Foreign("it uses np.vectorize with `excluded`, `signature` or `cache`")
    return Vectorized(world, function, otypes)
