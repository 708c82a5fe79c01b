"""gk.Elementwise, gk.Reduction and gk.Scan: our kernels around a user's expressions."""

import os
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core
from gpukern._array import _declarations
from gpukern._array._planner import Kind, Planner
from gpukern._compile import C_TYPES, list_of_strings
from gpukern._core import DeviceArray, Stream

Folders = Iterable[str | os.PathLike[str]]


class _Generated:
    def _start(
        self,
        kind: Kind,
        name: str,
        parameters: str,
        texts: dict[str, str],
        options: Iterable[str],
        include_dirs: Folders,
        dtype: DTypeLike | None = None,
        exclusive: bool = False,
    ) -> None:
        for label, text in {"name": name, **texts}.items():
            if not isinstance(text, str):
                raise TypeError(f"{label} must be a str, not {type(text).__name__}")
        declarations = _declarations.parse(parameters)
        if kind != Kind.ELEMENTWISE and (outputs := [x for x in declarations if x.is_output]):
            raise ValueError(f"only an Elementwise has outputs like {outputs[0]}; pass out=")
        result = None if dtype is None else np.dtype(dtype)
        if result is not None and not result.names and result.name not in C_TYPES:
            raise TypeError(f"device arrays cannot have the dtype {result}")
        planner = Planner(
            kind,
            name,
            declarations,
            {label: text.removeprefix("\ufeff") for label, text in texts.items()},
            list_of_strings("options", options),
            list(map(os.path.abspath, list_of_strings("include_dirs", include_dirs))),
            result,
            exclusive,
        )
        self._run = _core.make_generated(name, kind, planner.plan)
        self._summary = f"{name}({' '.join(parameters.split())})"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} cannot be pickled; make it from its strings where it is needed")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._summary}>"


class Elementwise(_Generated):
    """A kernel that runs `operation` once for each element of its broadcast arguments.

    In `parameters`, `T x` is an element of an array, or a scalar; `T& y` an element of an output;
    and `const T* p` a contiguous array that is indexed by hand. `i` is the flat index and `n` the
    count. A type that is one capital letter is that of the arrays it is used for.

    `preamble` is source that the operation can use; `options` and `include_dirs` are as for a
    Module. It is compiled when first called, for those dtypes.
    """

    def __init__(
        self,
        parameters: str,
        operation: str,
        *,
        name: str = "elementwise",
        preamble: str = "",
        options: Iterable[str] = (),
        include_dirs: Folders = (),
    ) -> None:
        texts = {"operation": operation, "preamble": preamble}
        self._start(Kind.ELEMENTWISE, name, parameters, texts, options, include_dirs)

    def __call__(
        self, *arguments: Any, size: int | None = None, stream: Stream | None = None
    ) -> Any:
        """Returns the output, or a tuple of several. `size` is for a call with only pointers."""
        return self._run(*arguments, size=size, stream=stream)


class Reduction(_Generated):
    """Combines the value of `map` at every element, two at a time, with `reduce`.

    `parameters` and the other options are as for an Elementwise. `reduce` is an associative and
    commutative expression of `a` and `b`, and `identity` the value that it leaves others alone
    with. The values have `dtype` or, by default, the type that `reduce` makes of `map`'s.
    """

    def __init__(
        self,
        parameters: str,
        *,
        map: str,
        reduce: str,
        identity: str,
        dtype: DTypeLike | None = None,
        name: str = "reduction",
        preamble: str = "",
        options: Iterable[str] = (),
        include_dirs: Folders = (),
    ) -> None:
        texts = {"map": map, "reduce": reduce, "identity": identity, "preamble": preamble}
        self._start(Kind.REDUCTION, name, parameters, texts, options, include_dirs, dtype)

    def __call__(
        self,
        *arguments: Any,
        axis: int | tuple[int, ...] | None = None,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        size: int | None = None,
        stream: Stream | None = None,
    ) -> Any:
        """Returns a NumPy scalar or, with `axis`, `out` or `keepdims`, a device array."""
        return self._run(
            *arguments, axis=axis, out=out, keepdims=keepdims, size=size, stream=stream
        )


class Scan(_Generated):
    """Gives each element the combination of `map`'s values up to it, as cumsum does for a sum.

    The arguments are as for a Reduction, but `reduce` need not be commutative: `a` comes before
    `b`. With `exclusive`, an element's own value is left out; only then is `identity` needed.
    """

    def __init__(
        self,
        parameters: str,
        *,
        map: str,
        reduce: str,
        identity: str | None = None,
        dtype: DTypeLike | None = None,
        exclusive: bool = False,
        name: str = "scan",
        preamble: str = "",
        options: Iterable[str] = (),
        include_dirs: Folders = (),
    ) -> None:
        texts = {"map": map, "reduce": reduce, "preamble": preamble}
        if identity is not None:
            texts["identity"] = identity
        elif exclusive:
            raise ValueError("an exclusive scan needs an identity, which is its first element")
        self._start(
            Kind.SCAN, name, parameters, texts, options, include_dirs, dtype, bool(exclusive)
        )

    def __call__(
        self,
        *arguments: Any,
        axis: int | None = None,
        out: DeviceArray | None = None,
        size: int | None = None,
        stream: Stream | None = None,
    ) -> DeviceArray:
        """Scans along `axis`, or through the flattened elements. `out` may be an input."""
        result: DeviceArray = self._run(*arguments, axis=axis, out=out, size=size, stream=stream)
        return result
