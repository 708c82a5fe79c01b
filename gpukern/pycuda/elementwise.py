"""Kernels made from an operation on element `i`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

import gpukern as gk
from gpukern._compile import KERNELS, read_source
from gpukern.pycuda._array import GPUArray, require_array
from gpukern.pycuda._context import Stream
from gpukern.pycuda._dtypes import Argument, ScalarArg, VectorArg, parse_arguments
from gpukern.pycuda._errors import TEXTURES, placeholder, refuse
from gpukern.pycuda._function import Function
from gpukern.pycuda._occupancy import splay
from gpukern.pycuda.compiler import SourceModule

__all__ = ["ElementwiseKernel", "ScalarArg", "VectorArg", "get_elwise_kernel", "get_elwise_module"]

_RANGE = [ScalarArg(np.intp, name) for name in ("start", "stop", "step")]


get_linear_combination_kernel = placeholder(TEXTURES, "get_linear_combination_kernel")


def get_elwise_module(
    arguments: Iterable[Argument],
    operation: str,
    name: str = "kernel",
    keep: bool = False,
    options: Iterable[str] | None = None,
    preamble: str = "",
    loop_prep: str = "",
    after_loop: str = "",
    *,
    use_range: bool = False,
) -> SourceModule:
    """An ElementwiseKernel's module. `arguments` include `n`, or `start`, `stop` and `step`."""
    parts = {
        "arguments": ", ".join(x.declarator() for x in arguments),
        "operation": f"{operation}\n",  # It may end in a comment.
        "name": name,
        "ranged": use_range,
        "preamble": preamble,
        "loop_prep": f"{loop_prep}\n",
        "after_loop": f"{after_loop}\n",
    }
    source = gk.render(read_source(KERNELS / "pycuda" / "elementwise.cu"), parts)
    return SourceModule(source, options=options, keep=keep, no_extern_c=True)


def get_elwise_kernel(
    arguments: str | Iterable[Argument],
    operation: str,
    name: str = "kernel",
    keep: bool = False,
    options: Iterable[str] | None = None,
    *,
    use_range: bool = False,
    **code: str,
) -> Function:
    """An ElementwiseKernel's prepared function. `n`, or a range's three numbers, come last."""
    given = parse_arguments(arguments) + (_RANGE if use_range else [ScalarArg(np.uintp, "n")])
    module = get_elwise_module(given, operation, name, keep, options, use_range=use_range, **code)
    return module.get_function(name).prepare([x.struct_char for x in given])


class _Signature:
    """The parameters of a generated kernel, whose first array gives the number of indices."""

    def __init__(self, name: str, arguments: str | Iterable[Argument]) -> None:
        self._name, self.parameters = name, parse_arguments(arguments)
        self._vectors = [i for i, x in enumerate(self.parameters) if isinstance(x, VectorArg)]
        if not self._vectors:
            raise ValueError(f"{name} needs a pointer argument to take its size from")

    def first_array(self, args: Sequence[Any]) -> GPUArray:
        if len(args) != len(self.parameters):
            raise TypeError(f"{self._name} takes {len(self.parameters)} arguments, not {len(args)}")
        for i in self._vectors:
            require_array(args[i])._require_contiguous()
        return require_array(args[self._vectors[0]])


class ElementwiseKernel:
    """Runs `operation` for each index `i` below `n`, the size of the first array.

    `arguments` are C declarations. `preamble` comes before the kernel, and each thread runs
    `loop_prep` and `after_loop` around its share of the indices.
    """

    def __init__(
        self,
        arguments: str | Iterable[Argument],
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: Iterable[str] | None = None,
        *,
        preamble: str = "",
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        self._arguments = arguments if isinstance(arguments, str) else list(arguments)
        self._name = name
        code: Any = {"preamble": preamble, "loop_prep": loop_prep, "after_loop": after_loop}
        # A dtype may be registered, and a context made, between now and the first call.
        self._build: Callable[..., Function] = functools.partial(
            get_elwise_kernel, self._arguments, operation, name, keep, options, **code
        )
        self._functions: dict[tuple[gk.Device, bool], Function] = {}

    @functools.cached_property
    def _signature(self) -> _Signature:
        return _Signature(self._name, self._arguments)

    def __call__(
        self, *args: Any, range: Any = None, slice: Any = None, stream: Stream | None = None
    ) -> None:
        """`range`, or a `slice` of the first array, limits the indices."""
        size = self._signature.first_array(args).size
        bounds = _bounds(size, range, slice)
        key = (gk.current_device(), bounds is not None)
        if key not in self._functions:
            self._functions[key] = self._build(use_range=bounds is not None)
        if count := size if bounds is None else len(bounds):
            limits = (size,) if bounds is None else (bounds.start, bounds.stop, bounds.step)
            self._functions[key].prepared_async_call(*splay(count), stream, *args, *limits)

    def get_texref(self, name: str, use_range: bool = False) -> NoReturn:
        """Textures are not supported."""
        refuse(TEXTURES, "get_texref")


def _bounds(size: int, given: Any, part: slice | None) -> range | None:
    if given is not None and part is not None:
        raise TypeError("pass range= or slice=, not both")
    if given is not None:
        return range(given.start or 0, given.stop, 1 if given.step is None else given.step)
    return None if part is None else range(size)[part]
