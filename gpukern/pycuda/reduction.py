"""Reductions made from C expressions, on gk.Reduction."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern.pycuda._array import Allocator, GPUArray, empty_as, require_array
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda._dtypes import Argument, VectorArg, dtype_to_ctype
from gpukern.pycuda._errors import warn
from gpukern.pycuda.compiler import _explaining, _native_options
from gpukern.pycuda.elementwise import _Signature

__all__ = ["ReductionKernel"]


def _state_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Given a complex dtype, gpukern would combine gk::complex values, and not pycuda::complex."""
    if dtype.kind != "c":
        return dtype
    return np.dtype([(part, np.finfo(dtype).dtype) for part in ("real", "imag")])


def _settings(
    dtype: np.dtype[Any], map_: str, reduce: str, preamble: str, options: Iterable[str] | None
) -> dict[str, Any]:
    """What gk.Reduction and gk.Scan take alike. Every value is converted to `out_type`."""
    return {
        "map": f"out_type(({map_}\n))",
        "reduce": f"out_type(({reduce}\n))",
        "dtype": _state_dtype(dtype),
        "preamble": f"{preamble}\nusing out_type = {dtype_to_ctype(dtype)};",
        "options": [*_native_options(options), "--pre-include=pycuda-complex.hpp"],
    }


def _elements(name: str, array: Any, dtype: np.dtype[Any]) -> gk.DeviceArray:
    if require_array(array).dtype != dtype:
        warn(f"{name} takes {dtype}, and is given {array.dtype}, whose bytes it will reinterpret")
    flat: gk.DeviceArray = array._flat(dtype)
    return flat


class ReductionKernel:
    """Folds `map_expr`, for each index `i` of the first array, with `reduce_expr` of `a` and `b`.

    `arguments` are C declarations. `map_expr` is `in[i]` by default.
    """

    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: Any,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | Iterable[Argument] | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: Iterable[str] | None = None,
        preamble: str = "",
    ) -> None:
        self.dtype_out = np.dtype(dtype_out)
        self._name, self._signature = name, _Signature(name, arguments or [])
        self._source = f"{preamble}\n{map_expr}"
        self._reduction = gk.Reduction(
            ", ".join(x.declarator() for x in self._signature.parameters),
            identity=str(neutral),
            name=name,
            **_settings(self.dtype_out, map_expr or "in[i]", reduce_expr, preamble, options),
        )

    def __call__(
        self,
        *args: Any,
        stream: Stream | None = None,
        out: GPUArray | None = None,
        allocator: Allocator | None = None,
    ) -> GPUArray:
        """Returns a 0-d array, or `out` with the result as its first element."""
        model, values = self._signature.first_array(args), list(args)
        for i, parameter in enumerate(self._signature.parameters):
            if isinstance(parameter, VectorArg):
                label = f"{self._name}: argument '{parameter.name}'"
                values[i] = _elements(label, args[i], parameter.dtype)
            elif isinstance(args[i], np.ndarray):
                values[i] = args[i][()]
        if out is None:
            out = empty_as(model, self.dtype_out, (), allocator)
        elif require_array(out).dtype != self.dtype_out or not out.size:
            raise ValueError(f"out needs an element of {self.dtype_out}")
        first = out._native()[*[0] * out.ndim, ...].view(_state_dtype(self.dtype_out))
        with _explaining(self._source):
            self._reduction(*values, size=model.size, out=first, stream=native_stream(stream))
        return out
